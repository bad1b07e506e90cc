//! The processes that a service manager, or a prompt for an administrator's rights, starts. Either front end can be one.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::value::{Error as NameError, StrDeserializer};
use tokio::runtime::Runtime;

use super::{carry_out, log, platform};
use crate::{Error, Events, Home, ServiceAction};

/// How long a stopping process waits for its transactions to roll back. Leaving earlier is safe too.
const WIND_DOWN: Duration = Duration::from_secs(5);

/// Installed services keep these arguments, so they must never change. `owner` is the home's, on Windows.
pub(super) fn service_arguments(home: &Home, owner: Option<&str>) -> Vec<OsString> {
    arguments(home, &["run", "--service"], owner)
}

pub(super) fn privileged_arguments(home: &Home, action: ServiceAction, owner: Option<&str>) -> Vec<OsString> {
    let action = serde_json::to_value(action).unwrap_or_default();
    arguments(home, &["service", "--privileged", action.as_str().unwrap_or_default()], owner)
}

fn arguments(home: &Home, words: &[&str], owner: Option<&str>) -> Vec<OsString> {
    let words = words.iter().copied().chain(owner).map(OsString::from);
    ["--home".into(), home.path().into()].into_iter().chain(words).collect()
}

/// If this process was started as a service or to install one: does that work, and returns how to exit. A front end
/// calls it before it reads its own arguments or opens a window.
pub fn service_main() -> Option<ExitCode> {
    let all: Vec<OsString> = std::env::args_os().skip(1).collect();
    let [_, path, words @ ..] = all.as_slice() else { return None };
    let words: Vec<&str> = words.iter().map(|word| word.to_str()).collect::<Option<_>>()?;
    let home = || Home::locate(Some(Path::new(path))).ok().filter(|_| all[0] == "--home");
    let code = match words[..] {
        ["run", "--service", ref owner @ ..] => platform::serve(home()?, owner.first().copied()),
        ["service", "--privileged", action, ref owner @ ..] => {
            let (home, action) = (home()?, ServiceAction::deserialize(StrDeserializer::<NameError>::new(action)).ok()?);
            let done = carry_out(&*platform::manager(&home, owner.first().copied()), action);
            done.inspect_err(|error| eprintln!("{error}")).is_err().into()
        }
        _ => return None,
    };
    Some(code.into())
}

/// Runs until `stop`, and returns the exit code.
pub(super) fn serve_until(home: &Home, stop: impl Future<Output = ()>) -> u8 {
    let (events, mut heard) = Events::channel();
    let note = |event| log::log_event(home, event);
    log::write(home, &format!("{} {}.", log::STARTS, crate::VERSION));
    let outcome =
        Runtime::new().map_err(|error| Error::failed(format!("Cannot start: {error}."))).and_then(|runtime| {
            let outcome = runtime.block_on(async {
                let logging = async {
                    while let Some(event) = heard.recv().await {
                        note(event);
                    }
                };
                tokio::select! {
                    biased;
                    () = stop => Ok(()),
                    outcome = crate::run(home.clone(), events.clone()) => outcome,
                    () = logging => Ok(()),
                }
            });
            wind_down(runtime);
            outcome
        });
    std::iter::from_fn(|| heard.try_recv().ok()).for_each(note);
    log::write(home, outcome.as_ref().map_or_else(|error| error.message.as_str(), |()| "Stopped."));
    outcome.map_or_else(|error| error.kind.exit_code(), |()| 0)
}

/// The work's tasks have been told to stop. One that is still busy would panic if the timers stopped before it.
pub fn wind_down(runtime: Runtime) {
    let start = Instant::now();
    while runtime.metrics().num_alive_tasks() > 0 {
        if start.elapsed() > WIND_DOWN {
            return std::mem::forget(runtime);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    runtime.shutdown_timeout(WIND_DOWN.saturating_sub(start.elapsed()));
}

/// SIGTERM or Ctrl-C.
pub async fn stop_signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = terminate.recv() => {}, Ok(()) = tokio::signal::ctrl_c() => {} };
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
