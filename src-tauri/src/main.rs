//! The `branchline-desktop` program: a window and a tray icon on the node's API.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

mod alerts;
mod commands;
mod desktop;
mod events;
mod files;
mod overview;
#[cfg(debug_assertions)]
mod pages;
mod stream;
mod tray;
mod watch;
mod window;

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use branchline_node::Home;
use tauri::utils::assets::AssetKey;

use crate::desktop::Desktop;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if let Some(code) = branchline_node::service_main() {
        return code;
    }
    let Err(error) = open() else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "{error}");
    ExitCode::FAILURE
}

fn open() -> Result<(), Box<dyn Error>> {
    let chosen = std::env::var_os("BRANCHLINE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let (home, mut context): (_, tauri::Context) = (Home::locate(chosen.as_deref())?, tauri::generate_context!());
    #[cfg(debug_assertions)]
    pages::read_from_folder(&mut context);
    if !tauri::is_dev() && context.assets().get(&AssetKey::from("index.html")).is_none() {
        return Err("This program was built without its pages. Run `npm run build`, then build it again.".into());
    }
    // One window for each home, so that several homes work side by side.
    if Home::locate(None).ok().as_ref() != Some(&home) {
        let digest = xxhash_rust::xxh3::xxh3_64(home.path().as_os_str().as_encoded_bytes());
        context.config_mut().identifier += &format!(".home{digest:x}");
    }
    let api = commands::api();
    let app = tauri::Builder::default()
        .plugin(tauri_plugin_single_instance::init(|app, _, _| window::show(app)))
        .plugin(tauri_plugin_dialog::init())
        .plugin(tauri_plugin_notification::init())
        .manage(Desktop::new(home))
        .invoke_handler(commands::behind_login(api.invoke_handler()))
        .setup(move |app| {
            api.mount_events(app);
            window::create(app.handle())?;
            watch::start(app.handle().clone(), tray::Tray::create(app.handle())?);
            Ok(())
        });
    app.build(context)?.run(window::follow);
    Ok(())
}
