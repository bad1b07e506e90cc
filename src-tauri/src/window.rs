//! The one window, and what closing it means.

use std::error::Error;

use branchline_node::Result;
use serde::Deserialize;
use specta::Type;
use tauri::async_runtime::spawn;
use tauri::{AppHandle, Manager, RunEvent, Url, WebviewWindow, WebviewWindowBuilder, WindowEvent};

use crate::desktop::Desktop;
use crate::events::{CloseRequested, tell};

#[derive(Clone, Copy, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Closing {
    /// Everything goes on, without the window.
    Tray,
    /// A server inside the app stops. One outside it goes on.
    Quit,
    /// That one stops too.
    Stop,
}

pub fn create(app: &AppHandle) -> Result<(), Box<dyn Error>> {
    let config = app.config().app.windows.first().ok_or("tauri.conf.json has no window.")?;
    let vite = app.config().build.dev_url.as_ref().filter(|_| tauri::is_dev()).map(Url::origin);
    let ours = move |url: &Url| {
        url.scheme() == "tauri" || url.host_str() == Some("tauri.localhost") || Some(url.origin()) == vite
    };
    WebviewWindowBuilder::from_config(app, config)?.on_navigation(ours).build()?;
    Ok(())
}

pub fn main(app: &AppHandle) -> Option<WebviewWindow> {
    app.get_webview_window("main")
}

pub fn show(app: &AppHandle) {
    // A window manager may refuse any of these, and then there is nothing more to try.
    let _ = main(app).map(|window| (window.show(), window.unminimize(), window.set_focus()));
}

pub fn follow(app: &AppHandle, event: RunEvent) {
    #[cfg(target_os = "macos")]
    if let RunEvent::Reopen { .. } = event {
        show(app);
    }
    if let RunEvent::WindowEvent { event: WindowEvent::CloseRequested { api, .. }, .. } = event {
        api.prevent_close();
        spawn(ask_before_closing(app.clone()));
    }
}

/// Nobody who is not logged in can end a sync by closing the window.
async fn ask_before_closing(app: AppHandle) -> Result<()> {
    let desktop = Desktop::of(&app);
    if desktop.is_open() {
        tell(&app, CloseRequested);
        return Ok(());
    }
    close(&app, if desktop.is_needed() { Closing::Tray } else { Closing::Quit }).await
}

pub async fn close(app: &AppHandle, how: Closing) -> Result<()> {
    let desktop = Desktop::of(app);
    if let Closing::Stop = how {
        desktop.stop_server().await?;
    }
    let _ = main(app).map(|window| window.hide());
    if let Closing::Quit | Closing::Stop = how {
        desktop.wind_down().await;
        app.exit(0);
    }
    Ok(())
}
