//! The background: keeps the tray and the window up to date, and tells the window when the app locks.

use std::time::{Duration, Instant};

use branchline_node::blocking;
use tauri::AppHandle;
use tauri::async_runtime::spawn;
use tokio::time::sleep;

use crate::alerts::{Alerts, notify};
use crate::desktop::Desktop;
use crate::events::{OverviewChanged, SessionChanged, tell};
use crate::overview::Overview;
use crate::tray::Tray;

/// While somebody is logged in, and while nobody is.
const LOOK_EVERY: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(5)];
/// A look that is slow, as at a large fleet, is followed by this many times as long a rest.
const REST: u32 = 4;
const PATIENCE: Duration = Duration::from_secs(60);
const CHECK_LOCK_EVERY: Duration = Duration::from_millis(500);

pub fn start(app: AppHandle, tray: Tray) {
    spawn(follow_lock(app.clone()));
    spawn(follow_node(app, tray));
}

async fn follow_lock(app: AppHandle) {
    let (desktop, mut was_open) = (Desktop::of(&app), false);
    loop {
        sleep(CHECK_LOCK_EVERY).await;
        let open = desktop.is_open();
        if std::mem::replace(&mut was_open, open) && !open {
            desktop.show_remote(None);
            let gate = desktop.gate.clone();
            if let Ok(session) = blocking(move || gate.session()).await {
                tell(&app, SessionChanged(session));
            }
        }
    }
}

async fn follow_node(app: AppHandle, mut tray: Tray) {
    let (desktop, mut alerts) = (Desktop::of(&app), Alerts::default());
    loop {
        let keep_looking = async {
            let mut told = None;
            loop {
                let began = Instant::now();
                let here = Overview::of(desktop, None, PATIENCE).await;
                tray.show(&here);
                // In the middle of a set-up, a run or a decision, things look worse than they will end.
                if !desktop.is_working() {
                    alerts.news(&here, began).iter().for_each(|text| notify(&app, text));
                }
                let shown = match desktop.remote() {
                    Some(remote) => Overview::of(desktop, Some(remote), PATIENCE).await,
                    None => here,
                };
                let open = desktop.is_open();
                let text = serde_json::to_string(&shown).ok().filter(|_| open);
                if std::mem::replace(&mut told, text) != told && open {
                    tell(&app, OverviewChanged(shown));
                }
                sleep(LOOK_EVERY[usize::from(!open)].max(PATIENCE.min(began.elapsed() * REST))).await;
            }
        };
        // A look that began before a change must not be shown after it.
        tokio::select! {
            biased;
            () = desktop.changed.notified() => {}
            () = keep_looking => {}
        }
    }
}
