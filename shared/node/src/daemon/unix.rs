//! What systemd and launchd share. The service runs as the home's owner, so that every file in the home stays theirs.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use service_manager::{
    RestartPolicy, ServiceInstallCtx, ServiceLabel, ServiceManager, ServiceStatus, ServiceStatusCtx,
};

use super::launchd::{self, Launchd};
use super::main::{privileged_arguments, serve_until, service_arguments, stop_signal};
use super::systemd::Systemd;
use super::{Manager, name};
use crate::{Home, ServiceAction, Startup};

pub(super) fn manager(home: &Home, _owner: Option<&str>) -> Box<dyn Manager> {
    let job = Job { home: home.clone(), name: name(home) };
    if cfg!(target_os = "macos") { Box::new(Launchd(job)) } else { Box::new(Systemd::of(job)) }
}

pub(super) fn serve(home: Home, _owner: Option<&str>) -> u8 {
    serve_until(&home, stop_signal())
}

/// Linux has no prompt for this, and needs none for a user's own service.
pub(super) fn with_rights(home: &Home, action: ServiceAction) -> io::Result<()> {
    if !cfg!(target_os = "macos") {
        return need_root();
    }
    launchd::as_administrator(&std::env::current_exe()?, &privileged_arguments(home, action, None))
}

pub(super) fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

pub(super) fn need_root() -> io::Result<()> {
    let denied =
        || io::Error::new(io::ErrorKind::PermissionDenied, "only root may change a service of the whole machine");
    is_root().then_some(()).ok_or_else(denied)
}

/// Runs a program of the system. Its error is what it said.
pub(super) fn call(command: &mut Command) -> io::Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?;
    let said = || io::Error::other(format!("{program} says: {}", String::from_utf8_lossy(&output.stderr).trim()));
    output.status.success().then_some(()).ok_or_else(said)
}

pub(super) struct Job {
    pub home: Home,
    pub name: String,
}

impl Job {
    pub fn label(&self) -> ServiceLabel {
        ServiceLabel { qualifier: None, organization: None, application: self.name.clone() }
    }

    pub fn owner(&self) -> io::Result<u32> {
        Ok(self.home.state().metadata()?.uid())
    }

    /// The program, then its arguments.
    pub fn words(&self) -> io::Result<Vec<String>> {
        let words = [std::env::current_exe()?.into()].into_iter().chain(service_arguments(&self.home, None));
        let plain = |word: std::ffi::OsString| {
            let unfit = format!("a service cannot be given the path {word:?}. Rename that folder");
            let text = word.into_string().ok().filter(|text| !text.contains(char::is_control));
            text.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, unfit))
        };
        words.map(plain).collect()
    }

    pub fn running(&self, manager: &dyn ServiceManager) -> io::Result<bool> {
        Ok(manager.status(ServiceStatusCtx { label: self.label() })? == ServiceStatus::Running)
    }

    /// `contents` is the whole file, since the library's own neither quotes paths nor restarts as we need.
    pub fn install(&self, manager: &dyn ServiceManager, contents: String, startup: Startup) -> io::Result<()> {
        manager.install(ServiceInstallCtx {
            label: self.label(),
            contents: Some(contents),
            autostart: startup == Startup::Automatic,
            program: Default::default(),
            args: Vec::new(),
            username: None,
            working_directory: None,
            environment: None,
            restart_policy: RestartPolicy::Never,
        })
    }
}
