//! Root installs a unit of the machine. Anyone else installs one of their own, which lingering keeps up without a login.

use std::io;
use std::path::PathBuf;
use std::process::Command;

use service_manager::{
    ServiceManager, ServiceStartCtx, ServiceStopCtx, ServiceUninstallCtx, SystemdServiceManager,
    systemd_global_dir_path, systemd_user_dir_path,
};

use super::unix::{Job, call, is_root, need_root};
use super::{Manager, RESTART};
use crate::Startup;

pub(super) struct Systemd {
    job: Job,
    manager: SystemdServiceManager,
}

impl Systemd {
    /// The home's owner sees a unit that root has installed for them.
    pub fn of(job: Job) -> Self {
        let system = Self { job, manager: SystemdServiceManager::system() };
        let ours = is_root() || system.file().is_ok_and(|file| file.exists());
        if ours { system } else { Self { manager: SystemdServiceManager::user(), ..system } }
    }

    fn folder(&self) -> io::Result<PathBuf> {
        if self.manager.user { systemd_user_dir_path() } else { Ok(systemd_global_dir_path()) }
    }

    fn file(&self) -> io::Result<PathBuf> {
        Ok(self.folder()?.join(self.unit_name()))
    }

    fn unit_name(&self) -> String {
        format!("{}.service", self.job.name)
    }

    fn target(&self) -> &'static str {
        if self.manager.user { "default.target" } else { "multi-user.target" }
    }

    fn allowed(&self) -> io::Result<()> {
        if self.manager.user { Ok(()) } else { need_root() }
    }

    fn systemctl(&self, words: &[&str]) -> io::Result<()> {
        call(Command::new("systemctl").args(self.manager.user.then_some("--user")).args(words))
    }

    fn unit(&self) -> io::Result<String> {
        let quoted = |(at, word): (usize, &String)| {
            let word = word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
            // Variables are expanded in the arguments, but not in the program's path.
            format!("\"{}\"", if at == 0 { word } else { word.replace('$', "$$") })
        };
        let command: Vec<String> = self.job.words()?.iter().enumerate().map(quoted).collect();
        let (network, user) = match self.manager.user {
            true => ("", String::new()),
            false => {
                ("Wants=network-online.target\nAfter=network-online.target\n", format!("User={}\n", self.job.owner()?))
            }
        };
        Ok(format!(
            "[Unit]\nDescription=Branchline\n{network}StartLimitIntervalSec=0\n\n\
             [Service]\nType=exec\n{user}ExecStart={}\nRestart=on-failure\nRestartSec={}\n\n\
             [Install]\nWantedBy={}\n",
            command.join(" "),
            RESTART.as_secs(),
            self.target()
        ))
    }
}

impl Manager for Systemd {
    fn title(&self) -> &'static str {
        if self.manager.user { "systemd --user" } else { "systemd" }
    }

    fn startup(&self) -> io::Result<Option<Startup>> {
        let enabled = self.folder()?.join(format!("{}.wants", self.target())).join(self.unit_name()).is_symlink();
        Ok(self.file()?.exists().then_some(if enabled { Startup::Automatic } else { Startup::Manual }))
    }

    fn running(&self) -> io::Result<bool> {
        self.job.running(&self.manager)
    }

    fn install(&self, startup: Startup) -> io::Result<()> {
        let (unit, before) = (self.allowed().and_then(|()| self.unit())?, self.startup()?);
        // Where systemd is not in charge, this fails before anything is written.
        self.systemctl(&["daemon-reload"])?;
        if self.manager.user {
            call(Command::new("loginctl").args(["--no-ask-password", "enable-linger"])).map_err(|error| {
                let why = format!("you may not keep a service running after logging out ({error})");
                io::Error::new(io::ErrorKind::PermissionDenied, why)
            })?;
        }
        if before == Some(Startup::Automatic) && startup == Startup::Manual {
            self.systemctl(&["disable", &self.unit_name()])?;
        }
        self.job.install(&self.manager, unit, startup)?;
        self.systemctl(&["daemon-reload"])
    }

    fn uninstall(&self) -> io::Result<()> {
        self.allowed()?;
        self.manager.uninstall(ServiceUninstallCtx { label: self.job.label() })?;
        self.systemctl(&["daemon-reload"])
    }

    fn start(&self) -> io::Result<()> {
        self.allowed().and_then(|()| self.manager.start(ServiceStartCtx { label: self.job.label() }))
    }

    fn stop(&self) -> io::Result<()> {
        self.allowed().and_then(|()| self.manager.stop(ServiceStopCtx { label: self.job.label() }))
    }
}
