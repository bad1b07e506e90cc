//! A daemon, since an agent runs only while its user is logged in. Only root may install one.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::User;
use plist::{Dictionary, Value};
use service_manager::{LaunchdServiceManager, ServiceManager, ServiceStartCtx, ServiceStopCtx, ServiceUninstallCtx};

use super::unix::{Job, call, need_root};
use super::{Manager, RESTART, wait_until_stopped};
use crate::Startup;

pub(super) struct Launchd(pub Job);

impl Launchd {
    fn file(&self) -> PathBuf {
        format!("/Library/LaunchDaemons/{}.plist", self.0.name).into()
    }
}

fn property_list(name: &str, words: Vec<String>, user: String, startup: Startup) -> io::Result<String> {
    let mut job = Dictionary::from_iter([
        ("Label", Value::from(name)),
        ("ProgramArguments", Value::Array(words.into_iter().map(Value::from).collect())),
        ("UserName", user.into()),
        ("RunAtLoad", (startup == Startup::Automatic).into()),
        ("ThrottleInterval", RESTART.as_secs().into()),
    ]);
    // It implies RunAtLoad, so a service that is started by hand must do without.
    if startup == Startup::Automatic {
        job.insert("KeepAlive".into(), Dictionary::from_iter([("SuccessfulExit", false)]).into());
    }
    let mut xml = Vec::new();
    Value::from(job).to_writer_xml(&mut xml).map_err(io::Error::other)?;
    String::from_utf8(xml).map_err(io::Error::other)
}

/// The words reach the script as arguments, so none of them is read as code.
pub(super) fn as_administrator(program: &Path, arguments: &[OsString]) -> io::Result<()> {
    const SCRIPT: &str = r#"on run argv
set theCommand to ""
repeat with theWord in argv
set theCommand to theCommand & " " & quoted form of (theWord as text)
end repeat
do shell script theCommand with administrator privileges
end run"#;
    call(Command::new("/usr/bin/osascript").args(["-e", SCRIPT, "--"]).arg(program).args(arguments))
}

impl Manager for Launchd {
    fn title(&self) -> &'static str {
        "launchd"
    }

    fn startup(&self) -> io::Result<Option<Startup>> {
        let job = self.file().exists().then(|| Value::from_file(self.file())).transpose().map_err(io::Error::other)?;
        let at_load = |job: &Value| job.as_dictionary()?.get("RunAtLoad")?.as_boolean();
        Ok(job.map(|job| if at_load(&job) == Some(true) { Startup::Automatic } else { Startup::Manual }))
    }

    fn running(&self) -> io::Result<bool> {
        self.0.running(&LaunchdServiceManager::system())
    }

    fn install(&self, startup: Startup) -> io::Result<()> {
        need_root()?;
        let user =
            User::from_uid(self.0.owner()?.into())?.ok_or_else(|| io::Error::other("the home's owner has no name"))?;
        let contents = property_list(&self.0.name, self.0.words()?, user.name, startup)?;
        self.0.install(&LaunchdServiceManager::system(), contents, startup)
    }

    fn uninstall(&self) -> io::Result<()> {
        need_root()?;
        LaunchdServiceManager::system().uninstall(ServiceUninstallCtx { label: self.0.label() })
    }

    fn start(&self) -> io::Result<()> {
        need_root()?;
        LaunchdServiceManager::system().start(ServiceStartCtx { label: self.0.label() })
    }

    fn stop(&self) -> io::Result<()> {
        need_root()?;
        if self.running()? {
            LaunchdServiceManager::system().stop(ServiceStopCtx { label: self.0.label() })?;
        }
        wait_until_stopped(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_automatic_service_starts_by_itself_and_a_path_stays_text() {
        for (startup, automatic) in [(Startup::Automatic, true), (Startup::Manual, false)] {
            let xml = property_list("b", vec!["/A & <b>".into()], "ann".into(), startup).unwrap();
            let job: Dictionary = plist::from_bytes(xml.as_bytes()).unwrap();
            assert_eq!((job["RunAtLoad"].as_boolean(), job.contains_key("KeepAlive")), (Some(automatic), automatic));
            assert_eq!(job["ProgramArguments"], Value::Array(vec!["/A & <b>".into()]));
        }
    }
}
