//! Everything that the page can call. Each is a thin call into the node's API, and none blocks the window.

use std::time::Duration;

use branchline_node::{
    self as node, Command, Demo, Destination, Event, Gate, RemoteLogin, Reply, Request, Result, Session, blocking,
};
use tauri::ipc::{Channel, Invoke};
use tauri::{AppHandle, Manager};
use tauri_specta::{Builder, collect_commands, collect_events};

use crate::desktop::Desktop;
use crate::events::{CloseRequested, Navigate, OverviewChanged, SessionChanged};
use crate::files::{self, Exported};
use crate::overview::Overview;
use crate::stream::batched;
use crate::window::{self, Closing};

/// Every other command needs the login, so a new one is safe by default.
const BEFORE_LOGIN: [&str; 3] = ["session", "create_administrator", "log_in"];
/// A slower database's status follows as an event.
const PATIENCE: Duration = Duration::from_millis(600);

pub fn api() -> Builder<tauri::Wry> {
    Builder::new()
        .commands(collect_commands![
            session,
            create_administrator,
            log_in,
            lock,
            touch,
            change_password,
            set_idle_minutes,
            overview,
            start_server,
            stop_server,
            manage,
            request,
            demo,
            cancel,
            read_invitation,
            pick_database,
            export_csv,
            close,
        ])
        .events(collect_events![SessionChanged, OverviewChanged, CloseRequested, Navigate])
        .dangerously_cast_bigints_to_number()
        .disable_serde_phases()
}

pub fn behind_login(handle: impl Fn(Invoke) -> bool + Send + Sync) -> impl Fn(Invoke) -> bool + Send + Sync {
    move |invoke| match Desktop::of(invoke.message.webview_ref().app_handle()).gate.admit() {
        Err(locked) if !BEFORE_LOGIN.contains(&invoke.message.command()) => {
            invoke.resolver.reject(locked);
            true
        }
        _ => handle(invoke),
    }
}

async fn at_gate(app: &AppHandle, ask: impl FnOnce(&Gate) -> Result<Session> + Send + 'static) -> Result<Session> {
    let gate = Desktop::of(app).gate.clone();
    blocking(move || ask(&gate)).await
}

#[tauri::command]
#[specta::specta]
async fn session(app: AppHandle) -> Result<Session> {
    at_gate(&app, Gate::session).await
}

#[tauri::command]
#[specta::specta]
async fn create_administrator(app: AppHandle, user: String, password: String) -> Result<Session> {
    at_gate(&app, move |gate| gate.create_administrator(&user, &password)).await
}

#[tauri::command]
#[specta::specta]
async fn log_in(app: AppHandle, user: String, password: String) -> Result<Session> {
    at_gate(&app, move |gate| gate.log_in(&user, &password)).await
}

#[tauri::command]
#[specta::specta]
async fn lock(app: AppHandle) -> Result<Session> {
    Desktop::of(&app).gate.lock();
    Desktop::of(&app).show_remote(None);
    at_gate(&app, Gate::session).await
}

/// The person has pressed a key or used the pointer. No other command puts off the lock.
#[tauri::command]
#[specta::specta]
async fn touch(app: AppHandle) -> Result<()> {
    Desktop::of(&app).gate.touch();
    Ok(())
}

#[tauri::command]
#[specta::specta]
async fn change_password(app: AppHandle, old: String, password: String) -> Result<Session> {
    at_gate(&app, move |gate| gate.change_password(&old, &password)).await
}

#[tauri::command]
#[specta::specta]
async fn set_idle_minutes(app: AppHandle, minutes: u32) -> Result<Session> {
    at_gate(&app, move |gate| gate.set_idle_minutes(minutes)).await
}

#[tauri::command]
#[specta::specta]
async fn overview(app: AppHandle) -> Result<Overview> {
    let desktop = Desktop::of(&app);
    let overview = Overview::of(desktop, desktop.remote(), PATIENCE).await;
    desktop.changed.notify_one();
    Ok(overview)
}

/// On this machine, whichever server the window shows.
#[tauri::command]
#[specta::specta]
async fn start_server(app: AppHandle) -> Result<Overview> {
    Desktop::of(&app).start_server().await?;
    overview(app).await
}

/// On this machine, whichever server the window shows.
#[tauri::command]
#[specta::specta]
async fn stop_server(app: AppHandle) -> Result<Overview> {
    Desktop::of(&app).stop_server().await?;
    overview(app).await
}

/// Turns the window to a server elsewhere, or with no name back to this machine.
#[tauri::command]
#[specta::specta]
async fn manage(app: AppHandle, name: Option<String>, password: String) -> Result<Overview> {
    let (desktop, login) = (Desktop::of(&app), name.map(|name| RemoteLogin { name, password }));
    if login.is_some() {
        desktop.ask(login.as_ref(), Command::Settings).await?;
    }
    desktop.gate.admit()?;
    desktop.show_remote(login);
    overview(app).await
}

/// `id` is for `cancel`. The last batch of events is empty, and the reply may overtake it.
#[tauri::command]
#[specta::specta]
async fn request(app: AppHandle, id: u32, request: Request, events: Channel<Vec<Event>>) -> Result<Reply> {
    let (desktop, works) = (Desktop::of(&app), !only_looks(&request.command));
    let remote = desktop.remote();
    let work = |events| desktop.attend(Some(id), works, node::call_at(&desktop.home, remote.as_ref(), request, events));
    batched(work, move |batch| drop(events.send(batch))).await
}

fn only_looks(command: &Command) -> bool {
    use Command::*;
    command.is_list()
        || matches!(
            command,
            Status
                | Settings
                | Tables
                | Lag
                | NodeList
                | AdminList
                | RemoteList
                | Doctor { .. }
                | Service { action: node::ServiceAction::Status, .. }
        )
}

#[tauri::command]
#[specta::specta]
async fn demo(app: AppHandle, id: u32, events: Channel<Vec<Event>>) -> Result<Demo> {
    let work = |events| Desktop::of(&app).attend(Some(id), false, node::demo(events));
    batched(work, move |batch| drop(events.send(batch))).await
}

#[tauri::command]
#[specta::specta]
async fn cancel(app: AppHandle, id: u32) -> Result<()> {
    Desktop::of(&app).cancel(id);
    Ok(())
}

#[tauri::command]
#[specta::specta]
async fn read_invitation(code: String) -> Result<Destination> {
    Destination::of(&code)
}

/// Null if the person chose none.
#[tauri::command]
#[specta::specta]
async fn pick_database(app: AppHandle, create: bool) -> Result<Option<String>> {
    files::pick_database(&app, create).await
}

/// Asks where, and writes the list's items, or those of them that `ids` names. Null if the person chose no file.
#[tauri::command]
#[specta::specta]
async fn export_csv(
    app: AppHandle,
    list: Request,
    ids: Option<Vec<u64>>,
    file_name: String,
) -> Result<Option<Exported>> {
    files::export(&app, list, ids, file_name).await
}

#[tauri::command]
#[specta::specta]
async fn close(app: AppHandle, how: Closing) -> Result<()> {
    window::close(&app, how).await
}

#[cfg(test)]
mod tests {
    /// It brings them up to date as it fails.
    #[test]
    fn the_bindings_are_fresh() {
        let (path, fresh) =
            (concat!(env!("CARGO_MANIFEST_DIR"), "/ui/src/bindings.ts"), tempfile::NamedTempFile::new().unwrap());
        super::api().export(specta_typescript::Typescript::default(), fresh.path()).unwrap();
        let fresh = std::fs::read_to_string(fresh.path()).unwrap();
        if std::fs::read_to_string(path).ok().as_ref() != Some(&fresh) {
            std::fs::write(path, fresh).unwrap();
            panic!("ui/src/bindings.ts was stale, and has been written anew. Commit it.");
        }
    }
}
