//! Installs and controls a home's `run` as a service of the operating system.

#[cfg(unix)]
mod launchd;
mod log;
mod main;
#[cfg(unix)]
mod systemd;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io;
use std::time::{Duration, Instant};

use branchline_link::Fingerprint;
use tokio::task::block_in_place;

pub use self::log::log_event;
pub use self::main::{service_main, stop_signal, wind_down};
#[cfg(windows)]
pub(crate) use self::windows::open_to_owner;

#[cfg(unix)]
use self::unix as platform;
#[cfg(windows)]
use self::windows as platform;
use crate::config::Config;
use crate::local::is_active;
use crate::node::Node;
use crate::setup::Setup;
use crate::{Error, Events, Home, Result, ServiceAction, ServiceState, Startup};

/// A service that is still running after this long is left to finish starting by itself.
const STARTING: Duration = Duration::from_secs(20);
/// Longer than a stopping process allows itself.
const STOPPING: Duration = Duration::from_secs(20);
/// Between a failure and the next start.
const RESTART: Duration = Duration::from_secs(15);

/// One home's service. An error of the kind `PermissionDenied` means that only an administrator may do that.
trait Manager: Send + Sync {
    fn title(&self) -> &'static str;
    /// `None` if it is not installed.
    fn startup(&self) -> io::Result<Option<Startup>>;
    fn running(&self) -> io::Result<bool>;
    fn install(&self, startup: Startup) -> io::Result<()>;
    fn uninstall(&self) -> io::Result<()>;
    fn start(&self) -> io::Result<()>;
    /// Returns once it has stopped.
    fn stop(&self) -> io::Result<()>;
}

/// Several homes work side by side, so each has a service of its own.
fn name(home: &Home) -> String {
    let path = home.path().canonicalize().unwrap_or_else(|_| home.path().into());
    let [a, b, c, d, ..] = Fingerprint::of(path.as_os_str().as_encoded_bytes()).0;
    format!("branchline-{:08x}", u32::from_be_bytes([a, b, c, d]))
}

/// The part of an action that may need an administrator's rights.
fn carry_out(manager: &dyn Manager, action: ServiceAction) -> io::Result<()> {
    match action {
        ServiceAction::Status => Ok(()),
        ServiceAction::InstallAutomatic => manager.install(Startup::Automatic),
        ServiceAction::InstallManual => manager.install(Startup::Manual),
        ServiceAction::Start => manager.start(),
        ServiceAction::Stop => manager.stop(),
        ServiceAction::Uninstall => manager.stop().and_then(|()| manager.uninstall()),
    }
}

/// For a manager that only asks its service to stop.
fn wait_until_stopped(manager: &dyn Manager) -> io::Result<()> {
    let start = Instant::now();
    while manager.running()? {
        if start.elapsed() > STOPPING {
            return Err(io::Error::other("it is still running"));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

struct Daemon<'a> {
    home: &'a Home,
    manager: Box<dyn Manager>,
    ask_for_rights: bool,
}

pub(crate) async fn control(
    home: &Home,
    action: ServiceAction,
    ask_for_rights: bool,
    events: &Events,
) -> Result<ServiceState> {
    let daemon = Daemon { home, manager: platform::manager(home, None), ask_for_rights };
    let before = daemon.state()?;
    match action {
        ServiceAction::InstallAutomatic | ServiceAction::InstallManual => daemon.install(action, events).await?,
        ServiceAction::Start if before.startup.is_none() => {
            return Err(Error::usage(format!(
                "No service is installed for {}. Run `branchline service install --startup automatic` first.",
                home.path().display()
            )));
        }
        ServiceAction::Start if !before.running && is_active(home).await => {
            return Err(Error::usage(format!(
                "`branchline run` or the app is already serving {}. Stop that first.",
                home.path().display()
            )));
        }
        ServiceAction::Start => daemon.start().await?,
        ServiceAction::Stop if before.startup.is_some() => daemon.order(action)?,
        ServiceAction::Uninstall if before.startup.is_some() => {
            daemon.order(action)?;
            home.secrets().allow_keychain()?;
        }
        _ => return Ok(before),
    }
    daemon.state()
}

impl Daemon<'_> {
    fn state(&self) -> Result<ServiceState> {
        let read = || {
            let startup = self.manager.startup()?;
            Ok((startup, startup.is_some() && self.manager.running()?))
        };
        let (startup, running) = block_in_place(read).map_err(|error| self.failed("report on", &error))?;
        let (manager, log) = (self.manager.title().into(), log::path(self.home).display().to_string());
        Ok(ServiceState { name: name(self.home), manager, startup, running, log })
    }

    fn order(&self, action: ServiceAction) -> Result<()> {
        let done = block_in_place(|| match carry_out(&*self.manager, action) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && self.ask_for_rights => {
                platform::with_rights(self.home, action)
            }
            other => other,
        });
        let verb = match action {
            ServiceAction::Start => "start",
            ServiceAction::Stop => "stop",
            ServiceAction::Uninstall => "uninstall",
            _ => "install",
        };
        done.map_err(|error| self.failed(verb, &error))
    }

    fn failed(&self, verb: &str, error: &io::Error) -> Error {
        let why = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        let what = format!("Cannot {verb} the service {}", name(self.home));
        match error.kind() {
            io::ErrorKind::PermissionDenied => Error::usage(format!(
                "{what}: {why}. Run the command as an administrator, with --home {}.",
                self.home.path().display()
            )),
            io::ErrorKind::InvalidInput => Error::usage(format!("{what}: {why}.")),
            _ => Error::failed(format!(
                "{what} with {}: {}. Without a service, keep `branchline run` active by other means.",
                self.manager.title(),
                why.trim_end_matches('.')
            )),
        }
    }

    /// The secrets leave the keychain only once there is a service that needs them to.
    async fn install(&self, action: ServiceAction, events: &Events) -> Result<()> {
        let (node, secrets) = (Node::new(self.home.clone(), false), self.home.secrets());
        node.chosen(&*node.reload()?, None)?;
        let moving = block_in_place(|| secrets.check_keychain())?;
        self.order(action)?;
        secrets.forbid_keychain()?;
        if moving {
            let _setup = Setup::begin(self.home, events).await?;
            block_in_place(|| secrets.move_to_file())?;
            events.note("The secrets have moved from your keychain to state/secrets.json, which only you and the service can read.");
        }
        Ok(())
    }

    async fn start(&self) -> Result<()> {
        self.order(ServiceAction::Start)?;
        let (start, listens) = (Instant::now(), Config::read(&self.home.config()).is_ok_and(|it| it.listen.is_some()));
        // `run` opens its local socket before its port, which may be taken.
        let is_up = async || is_active(self.home).await && (!listens || log::has_listened(self.home));
        while !is_up().await && start.elapsed() < STARTING {
            tokio::time::sleep(Duration::from_millis(200)).await;
            if !self.state()?.running {
                let why = log::last_line(self.home).unwrap_or_else(|| format!("Ask {} why.", self.manager.title()));
                return Err(Error::failed(format!("The service {} did not stay up: {why}", name(self.home))));
            }
        }
        Ok(())
    }
}
