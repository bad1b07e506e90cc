//! The tray: a shape for each state, and a menu. Until somebody logs in, its actions only open the window.

use branchline_node::{self as node, Command, Events, Plan, Reply, Request, Result};
use tauri::async_runtime::spawn;
use tauri::image::Image;
use tauri::menu::{MenuBuilder, MenuItem};
use tauri::tray::{MouseButton, TrayIcon, TrayIconBuilder, TrayIconEvent};
use tauri::{AppHandle, Wry, include_image};

use crate::alerts::notify;
use crate::desktop::Desktop;
use crate::events::{Navigate, Screen, tell};
use crate::overview::{Overview, Server, Verdict};
use crate::window::{self, Closing};

const OPEN: &str = "open";
const SERVER: &str = "server";
const SYNC: &str = "sync";
const REVIEW: &str = "review";
const QUIT: &str = "quit";
const START: &str = "Start Server Service";
const STOP: &str = "Stop Server Service";

pub struct Tray {
    icon: TrayIcon,
    state: MenuItem<Wry>,
    server: MenuItem<Wry>,
    sync: MenuItem<Wry>,
    quit: MenuItem<Wry>,
    shown: Option<Look>,
}

#[derive(Clone, Copy, PartialEq)]
struct Look {
    verdict: Verdict,
    server: Server,
    has_domains: bool,
    has_upstream: bool,
}

fn face(verdict: Verdict) -> (Image<'static>, &'static str) {
    match verdict {
        Verdict::Error => (include_image!("src-tauri/icons/tray/error.png"), "Cannot sync"),
        Verdict::Review => (include_image!("src-tauri/icons/tray/review.png"), "Needs review"),
        Verdict::Stopped => (include_image!("src-tauri/icons/tray/stopped.png"), "Stopped"),
        Verdict::Offline => (include_image!("src-tauri/icons/tray/offline.png"), "Offline"),
        Verdict::Syncing => (include_image!("src-tauri/icons/tray/syncing.png"), "Syncing"),
        Verdict::Level => (include_image!("src-tauri/icons/tray/level.png"), "Level"),
    }
}

impl Tray {
    pub fn create(app: &AppHandle) -> tauri::Result<Self> {
        let item = |id: &str, text: &str, enabled| MenuItem::with_id(app, id, text, enabled, None::<&str>);
        let (state, quit) = (item("state", "Starting", false)?, item(QUIT, "Quit", true)?);
        let (server, sync) = (item(SERVER, START, false)?, item(SYNC, "Sync now", false)?);
        let menu = MenuBuilder::new(app).item(&state).separator().text(OPEN, "Open").item(&server).item(&sync);
        let toggle = server.clone();
        let icon = TrayIconBuilder::new()
            .icon(face(Verdict::Stopped).0)
            .menu(&menu.text(REVIEW, "Review").separator().item(&quit).build()?)
            .show_menu_on_left_click(!cfg!(windows))
            .on_menu_event(move |app, event| {
                // What the person read counts, even if the server has started or stopped since.
                spawn(choose(app.clone(), event.id.0, toggle.text().is_ok_and(|text| text == STOP)));
            })
            .on_tray_icon_event(|icon, event| {
                if cfg!(windows) && matches!(event, TrayIconEvent::Click { button: MouseButton::Left, .. }) {
                    window::show(icon.app_handle());
                }
            })
            .build(app)?;
        Ok(Self { icon, state, server, sync, quit, shown: None })
    }

    pub fn show(&mut self, overview: &Overview) {
        let domains = overview.settings.as_ref().map_or(&[][..], |settings| &settings.domains);
        let (has_domains, has_upstream) = (!domains.is_empty(), domains.iter().any(|it| !it.upstream.is_empty()));
        let look = Look { verdict: overview.verdict, server: overview.server, has_domains, has_upstream };
        // What could not be drawn is tried again at the next look.
        if self.shown != Some(look) {
            self.shown = self.draw(look).ok().map(|()| look);
        }
    }

    fn draw(&self, look: Look) -> tauri::Result<()> {
        let ((image, state), stopped) = (face(look.verdict), look.server == Server::Stopped);
        self.icon.set_icon(Some(image))?;
        self.icon.set_tooltip(Some(format!("Branchline: {state}")))?;
        self.state.set_text(state)?;
        self.server.set_text(if stopped { START } else { STOP })?;
        self.server.set_enabled(look.has_domains)?;
        self.sync.set_enabled(look.has_upstream)?;
        self.quit.set_text(match look.server {
            Server::App => "Quit (syncing stops)",
            Server::Attached => "Quit (syncing goes on)",
            Server::Stopped | Server::Remote => "Quit",
        })
    }
}

async fn choose(app: AppHandle, item: String, offers_stop: bool) {
    let desktop = Desktop::of(&app);
    desktop.gate.touch();
    let outcome = match item.as_str() {
        QUIT if desktop.is_open() || !desktop.is_needed() => window::close(&app, Closing::Quit).await,
        _ if !desktop.is_open() => return window::show(&app),
        SERVER if offers_stop => desktop.stop_server().await,
        SERVER => desktop.start_server().await,
        SYNC => desktop.attend(None, true, sync_all(desktop)).await,
        REVIEW => return open(&app, Screen::Review),
        _ => return window::show(&app),
    };
    if let Err(error) = outcome {
        notify(&app, if desktop.is_open() { &error.message } else { "That did not work. Open Branchline to see why." });
    }
}

/// The tray is about this machine, whichever server the window showed last.
fn open(app: &AppHandle, screen: Screen) {
    Desktop::of(app).show_remote(None);
    window::show(app);
    tell(app, Navigate { screen });
}

/// One domain that fails does not keep the others from their turn.
async fn sync_all(desktop: &Desktop) -> Result<()> {
    let mut outcome = Ok(());
    desktop.changed.notify_one();
    let Reply::Settings(settings) = desktop.ask(None, Command::Settings).await? else { return outcome };
    for domain in settings.domains.into_iter().filter(|domain| !domain.upstream.is_empty()) {
        let request = Request { domain: Some(domain.domain), command: Command::Sync(Plan::default()) };
        outcome = outcome.and(node::call(&desktop.home, request, Events::unheard()).await.map(drop));
    }
    outcome
}
