//! The `branchline` program: each command is one request to the node's API.

mod args;
mod items;
mod management;
mod output;
mod progress;
mod report;
mod runs;
mod service;
mod words;

use std::process::ExitCode;
use std::time::Duration;

use branchline_node::{Command, Error, Events, Gate, Home, RemoteLogin, Request, Result, stop_signal, wind_down};
use clap::Parser;
use tokio::runtime::Runtime;

use crate::args::{Action, Cli};
use crate::management::LoginCommand;
use crate::output::{Output, Style};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Output that nobody reads keeps a stopping process alive for this long at most.
const LAST_WORDS: Duration = Duration::from_secs(10);

fn main() -> ExitCode {
    if let Some(code) = branchline_node::service_main() {
        return code;
    }
    match execute(Cli::parse()) {
        Ok(code) => code.into(),
        Err(error) => {
            output::aside(&error.message);
            error.kind.exit_code().into()
        }
    }
}

fn execute(Cli { home, domain, json, csv, remote, action }: Cli) -> Result<u8> {
    let home = || Home::locate(home.as_deref());
    let no_list = || Error::usage("--csv is for `log`, `review list` and `bin list`. Leave it out, or use --json.");
    let ask = |command: Command| {
        let mut output = Output::new(json, Style::Command);
        output.labels = items::labels(&command);
        if csv {
            command.is_list().then(|| output.list_as_csv()).ok_or_else(no_list)?;
        }
        let login = remote.clone().map(|name| management::password().map(|password| RemoteLogin { name, password }));
        let (home, login, request) =
            (home()?, login.transpose()?, Request { domain: domain.clone(), command: command.clone() });
        let Some(reply) =
            attend(&mut output, |events| branchline_node::call_at(&home, login.as_ref(), request, events))?
        else {
            return output.cut_short().map(|()| 0);
        };
        output.reply(&command, &reply).map(|()| reply.exit_code())
    };
    match action {
        Action::Ask(command) => return ask(command.into_request()?),
        Action::Manage(command) => return ask(command.into_request()?),
        _ if csv => return Err(no_list()),
        _ if remote.is_some() => return Err(Error::usage("This command works only here. Leave out --remote.")),
        Action::Demo => {
            let mut output = Output::new(json, if json { Style::Command } else { Style::Story });
            let demo = attend(&mut output, branchline_node::demo)?.ok_or_else(|| Error::failed("Stopped."))?;
            output.finish(&demo, &report::demo(&demo))?;
        }
        Action::Run if domain.is_some() => {
            return Err(Error::usage("`run` serves every domain of this node. Leave out --domain."));
        }
        Action::Run => {
            let home = home()?;
            attend(&mut Output::new(json, Style::Service), |log| branchline_node::run(home, log))?;
        }
        Action::Login(LoginCommand::Reset) => {
            let existed = Gate::new(home()?).reset()?;
            let text =
                if existed { "The app's next start creates a new administrator." } else { "This home has no login." };
            Output::new(json, Style::Command).finish(&serde_json::json!({ "reset": existed }), text)?;
        }
    }
    Ok(0)
}

/// Shows the work's events until it ends. `None` if it was stopped, or if nobody reads its list any more.
fn attend<T, F: Future<Output = Result<T>>>(output: &mut Output, work: impl FnOnce(Events) -> F) -> Result<Option<T>> {
    let runtime = Runtime::new().map_err(|error| Error::failed(format!("Cannot start: {error}.")))?;
    let (events, mut heard) = Events::channel();
    let outcome = std::thread::scope(|scope| {
        // A thread of its own, so that a slow reader of the output holds up neither the link nor Ctrl-C.
        let (done, mut finished) = tokio::sync::oneshot::channel::<()>();
        let (gone, unread) = tokio::sync::oneshot::channel::<()>();
        let handle = runtime.handle();
        scope.spawn(move || {
            let _gone = gone;
            let mut next = async || tokio::select! { biased; event = heard.recv() => event, _ = &mut finished => None };
            while handle.block_on(next()).is_some_and(|event| output.event(event)) {}
        });
        let _done = done;
        runtime.block_on(async {
            let work = work(events.clone());
            tokio::select! {
                biased;
                () = stop_signal() => {
                    // Output that nobody reads must not keep the process alive.
                    std::thread::spawn(|| {
                        std::thread::sleep(LAST_WORDS);
                        std::process::exit(1);
                    });
                    Ok(None)
                }
                outcome = work => outcome.map(Some),
                _ = unread => Ok(None),
            }
        })
    });
    wind_down(runtime);
    outcome
}
