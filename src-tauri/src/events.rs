//! What the window is told unasked.

use branchline_node::Session;
use serde::Serialize;
use specta::Type;
use tauri::AppHandle;
use tauri_specta::Event;

use crate::overview::Overview;

/// The app has locked itself.
#[derive(Clone, Serialize, Type, Event)]
pub struct SessionChanged(pub Session);

#[derive(Clone, Serialize, Type, Event)]
pub struct OverviewChanged(pub Overview);

/// The window asks what is to happen, and answers with `close`.
#[derive(Clone, Serialize, Type, Event)]
pub struct CloseRequested;

#[derive(Clone, Serialize, Type, Event)]
pub struct Navigate {
    pub screen: Screen,
}

#[derive(Clone, Copy, Serialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Screen {
    Review,
}

pub fn tell(app: &AppHandle, event: impl Event + Serialize + Clone) {
    // It fails only once the window is gone.
    let _ = event.emit(app);
}
