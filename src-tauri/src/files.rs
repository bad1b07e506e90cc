//! File pickers and exports. The page never names a file to write: the person does, in the system's own dialog.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use branchline_node::{self as node, Csv, Error, Event, Events, Request, Result, blocking};
use serde::Serialize;
use specta::Type;
use tauri::{AppHandle, Wry};
use tauri_plugin_dialog::{DialogExt, FileDialogBuilder, FilePath};
use tempfile::NamedTempFile;

use crate::desktop::Desktop;
use crate::window;

#[derive(Serialize, Type)]
pub struct Exported {
    pub path: String,
    pub items: u64,
}

type Dialog = FileDialogBuilder<Wry>;

async fn pick(
    app: &AppHandle,
    ask: impl FnOnce(Dialog) -> Option<FilePath> + Send + 'static,
) -> Result<Option<PathBuf>> {
    let dialog = window::main(app).iter().fold(app.dialog().file(), |dialog, window| dialog.set_parent(window));
    blocking(move || Ok(ask(dialog).and_then(|path| path.into_path().ok()))).await
}

pub async fn pick_database(app: &AppHandle, create: bool) -> Result<Option<String>> {
    let picked = pick(app, move |dialog| match create {
        true => dialog.set_title("Name the new SQLite database").set_file_name("branch.db").blocking_save_file(),
        false => dialog.set_title("Choose a SQLite database").blocking_pick_file(),
    });
    Ok(picked.await?.map(|path| path.display().to_string()))
}

pub async fn export(app: &AppHandle, list: Request, ids: Option<Vec<u64>>, name: String) -> Result<Option<Exported>> {
    if !list.command.is_list() {
        return Err(Error::usage("Only the log, the review and the bin can be exported."));
    }
    let name = Path::new(&name).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let ask = |dialog: Dialog| {
        dialog.set_title("Export").set_file_name(name).add_filter("CSV", &["csv"]).blocking_save_file()
    };
    let Some(path) = pick(app, ask).await? else { return Ok(None) };
    // The dialog may have stood open for longer than the app stays unlocked.
    let desktop = Desktop::of(app);
    desktop.gate.admit()?;
    write_list(desktop, list, ids, path).await.map(Some)
}

/// The file appears only once it is whole.
async fn write_list(desktop: &Desktop, list: Request, ids: Option<Vec<u64>>, path: PathBuf) -> Result<Exported> {
    let (shown, (events, mut heard)) = (path.display().to_string(), Events::channel());
    let cannot = |error: io::Error| Error::failed(format!("Cannot write {shown}: {error}. Choose another folder."));
    let file = NamedTempFile::new_in(path.parent().unwrap_or(&path)).map_err(cannot)?;
    let ids: Option<HashSet<u64>> = ids.map(HashSet::from_iter);
    let write = move || {
        let (mut csv, mut items) = (Csv::begin(file.as_file())?, 0);
        while let Some(event) = heard.blocking_recv() {
            if let Event::Item(item) = event
                && ids.as_ref().is_none_or(|ids| ids.contains(&item.id))
            {
                csv.add(&item)?;
                items += 1;
            }
        }
        csv.finish()?;
        Ok((file, items))
    };
    let remote = desktop.remote();
    let (listed, written) =
        tokio::join!(node::call_at(&desktop.home, remote.as_ref(), list, events), blocking(move || Ok(write())));
    let (file, items) = written?.map_err(cannot)?;
    listed?;
    file.persist(path).map_err(|error| cannot(error.error))?;
    Ok(Exported { path: shown, items })
}
