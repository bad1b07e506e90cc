//! While `run` is active, commands go through it, over a local socket that only the home's owner can open.
//!
//! Each connection carries lines of JSON: the caller's version, one request, then events and one outcome.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use branchline_link::{files, random};
use branchline_store::Location;
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener, Stream};
use interprocess::local_socket::{GenericFilePath, ListenerOptions};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::error::Blame;
use crate::home::Lock;
use crate::node::Node;
use crate::{Command, Error, Event, Events, Home, Reply, Request, Result, VERSION, commands};

/// The most that every Unix allows for a socket's path.
const LONGEST_PATH: usize = 100;
/// How long a `run` that ends waits for the commands that are under way.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub(crate) enum Said {
    Event(Event),
    Outcome(Result<Reply>),
}

/// Carries out a request: in `run` if that is active, and otherwise in this process.
pub async fn call(home: &Home, mut request: Request, events: Events) -> Result<Reply> {
    anchor_database(&mut request.command)?;
    // `run` cannot outlive its own stopping to tell of it.
    let stream = if matches!(request.command, Command::Service { .. }) { None } else { connect(home).await };
    let Some(stream) = stream else {
        return commands::handle(&Node::new(home.clone(), false), request, &events).await;
    };
    let converse = async {
        write_line(&stream, &VERSION).await?;
        write_line(&stream, &request).await?;
        let mut lines = BufReader::new(&stream).lines();
        loop {
            match serde_json::from_str(&lines.next_line().await?.unwrap_or_default())? {
                Said::Event(event) => events.send(event).await,
                Said::Outcome(outcome) => return io::Result::Ok(outcome),
            }
        }
    };
    let stopped = "`branchline run` stopped while it worked on this command. Nothing is lost; run the command again.";
    let reply = converse.await.unwrap_or_else(|_| Err(Error::unreachable(stopped)))?;
    if matches!(reply, Reply::Stopped { .. }) {
        drop(stream);
        // Once this is free, so are the port and the socket. A service manager may be quicker to take it again.
        if let Ok(lock) = tokio::time::timeout(2 * LAST_ANSWERS, Lock::take(&home.run_lock(), &Events::unheard())).await
        {
            drop(lock?);
        }
    }
    Ok(reply)
}

/// A relative SQLite path starts at the caller's folder, which `run` does not share.
fn anchor_database(command: &mut Command) -> Result<()> {
    let url = match command {
        Command::Init(crate::Init { database, .. }) | Command::Join(crate::Join { database, .. }) => database,
        Command::Database { url, .. }
        | Command::Doctor { database: Some(url) }
        | Command::Leave { database: Some(url), .. } => url,
        _ => return Ok(()),
    };
    if let Location::Sqlite(path) = url.parse().blame("database")? {
        *url = Location::Sqlite(std::path::absolute(&path).unwrap_or(path)).to_string();
    }
    Ok(())
}

/// Names the socket of the active `run`, or of one that was killed.
fn signpost(home: &Home) -> PathBuf {
    home.state().join("socket.json")
}

async fn connect(home: &Home) -> Option<Stream> {
    // A home that was copied has its original's signpost.
    let (owner, socket): (PathBuf, PathBuf) = files::load(&signpost(home)).ok()??;
    let ours = owner == home.path().canonicalize().ok()?;
    Stream::connect(ours.then_some(socket)?.to_fs_name::<GenericFilePath>().ok()?).await.ok()
}

pub async fn is_active(home: &Home) -> bool {
    connect(home).await.is_some()
}

async fn write_line(mut stream: &Stream, content: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(content)?;
    line.push(b'\n');
    stream.write_all(&line).await
}

/// The listening end.
pub(crate) struct Desk {
    accepting: AbortOnDropHandle<()>,
    callers: TaskTracker,
    _stop_callers: DropGuard,
    _signpost: Signpost,
}

struct Signpost(PathBuf, #[expect(dead_code, reason = "held until it is dropped")] Option<TempDir>);

impl Drop for Signpost {
    fn drop(&mut self) {
        // One that stays leads nowhere, like that of a killed process.
        let _ = files::remove(&self.0);
    }
}

impl Desk {
    /// The caller holds the lock that only one `run` can have.
    pub fn open(node: Arc<Node>) -> Result<Self> {
        let home = &node.home;
        let cannot = |error| {
            Error::failed(format!(
                "Cannot open a local socket for {}: {error}. Check its rights.",
                home.path().display()
            ))
        };
        let (mut socket, mut elsewhere) = (home.state().join("run.sock"), None);
        if cfg!(windows) {
            socket = format!(r"\\.\pipe\branchline-{:x}", u128::from_le_bytes(random()?)).into();
        } else if socket.as_os_str().len() > LONGEST_PATH {
            let folder = elsewhere.insert(TempDir::with_prefix("branchline").map_err(cannot)?).path().join("private");
            files::create_folder(&folder)?;
            socket = folder.join("run.sock");
        } else {
            files::remove(&socket)?;
        }
        let listener = listen(&socket).map_err(cannot)?;
        files::save(&signpost(home), &(home.path().canonicalize().map_err(cannot)?, socket))?;
        let (callers, _signpost) = (TaskTracker::new(), Signpost(signpost(home), elsewhere));
        let stop = CancellationToken::new();
        let accepting = AbortOnDropHandle::new(tokio::spawn(accept(listener, node, callers.clone(), stop.clone())));
        Ok(Self { accepting, callers, _stop_callers: stop.drop_guard(), _signpost })
    }

    /// Lets the commands that are under way give their answers.
    pub async fn close(self) {
        self.accepting.abort();
        self.callers.close();
        let _ = tokio::time::timeout(LAST_ANSWERS, self.callers.wait()).await;
    }
}

fn listen(socket: &Path) -> io::Result<Listener> {
    let options = ListenerOptions::new().name(socket.to_fs_name::<GenericFilePath>()?);
    #[cfg(windows)]
    let options = crate::daemon::open_to_owner(options)?;
    let listener = options.create_tokio()?;
    // Its folder is private already, unless the home was copied without its permissions.
    #[cfg(unix)]
    std::fs::set_permissions(socket, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(listener)
}

async fn accept(listener: Listener, node: Arc<Node>, callers: TaskTracker, stop: CancellationToken) {
    loop {
        match listener.accept().await {
            Ok(stream) => {
                drop(callers.spawn(stop.clone().run_until_cancelled_owned(answer(stream, Arc::clone(&node)))))
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

/// A caller that hangs up stops its command, as it would in a process of its own.
async fn answer(stream: Stream, node: Arc<Node>) -> io::Result<()> {
    let mut lines = BufReader::new(&stream).lines();
    let version: String = serde_json::from_str(&lines.next_line().await?.unwrap_or_default())?;
    let request = lines.next_line().await?.unwrap_or_default();
    let request = if version == VERSION {
        serde_json::from_str(&request).map_err(|_| Error::usage("The request cannot be read."))
    } else {
        Err(Error::usage(format!(
            "`branchline run` is version {VERSION} and this command is {version}. Restart `branchline run`."
        )))
    };
    let stream = &stream;
    tokio::select! {
        said = relay(&node, request, |said| async move { write_line(stream, &said).await }) => said,
        _ = lines.next_line() => Ok(()),
    }
}

/// Carries out a request for a caller elsewhere, who is told each event and then the outcome.
pub(crate) async fn relay<E, F: Future<Output = Result<(), E>>>(
    node: &Arc<Node>,
    request: Result<Request>,
    say: impl Fn(Said) -> F,
) -> Result<(), E> {
    let (events, mut heard) = Events::channel();
    let work = async move { commands::handle(node, request?, &events).await };
    let forward = async {
        while let Some(event) = heard.recv().await {
            say(Said::Event(event)).await?;
        }
        Ok(())
    };
    let (outcome, ()) = tokio::try_join!(async { Ok(work.await) }, forward)?;
    say(Said::Outcome(outcome)).await
}
