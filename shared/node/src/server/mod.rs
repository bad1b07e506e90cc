//! The one port on which every domain of this node is served.

mod admit;
mod copies;
mod manage;
mod twin;
mod visit;

use std::collections::{HashSet, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use branchline_link::{Acceptor, Authority, Fault};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, Semaphore};
use tokio::task::{AbortHandle, JoinSet};

use crate::config::{DomainName, Listen};
use crate::domain::Domain;
use crate::error::blocking;
use crate::node::Node;
use crate::sync::protocol::Hello;
use crate::{Error, Event, Events, Result, history};

const MOST_CLIENTS: usize = 2000;
/// Callers that have not yet said hello. One more pushes out the oldest, so silent ones cannot keep a branch out.
const MOST_STRANGERS: usize = 256;

pub(crate) struct Server {
    node: Arc<Node>,
    authority: Authority,
    log: Events,
    clients: Semaphore,
    /// The domains whose head office has found that it is a copy.
    parted: Mutex<HashSet<DomainName>>,
}

impl Server {
    /// Binds now. The future serves until it is dropped, and its connections end with it.
    pub async fn bind(node: Arc<Node>, listen: &Listen, log: Events) -> Result<impl Future<Output = ()> + use<>> {
        let home = node.home.clone();
        let authority = blocking(move || home.authority()).await?;
        let acceptor = Acceptor::new(&authority)?;
        let cannot = |error: io::Error| {
            let config = node.home.config();
            let error = match (error.kind(), listen.port()) {
                (io::ErrorKind::AddrInUse, Some(port)) => format!("port {port} is in use by another program"),
                _ => error.to_string(),
            };
            Error::usage(format!("Cannot listen on {listen}: {error}. Change `listen` in {}.", config.display()))
                .at("listen")
        };
        // The usual soft limit is too low for every client. Where it cannot be raised, `serve` copes.
        let _ = rlimit::increase_nofile_limit(4 * MOST_CLIENTS as u64);
        let listener = TcpListener::bind(&listen.0).await.map_err(cannot)?;
        log.send(Event::Listening { address: listener.local_addr().map_err(cannot)?.to_string() }).await;
        let (clients, parted) = (Semaphore::new(MOST_CLIENTS), Mutex::default());
        Ok(Arc::new(Self { node, authority, log, clients, parted }).serve(listener, acceptor))
    }

    fn report(&self, domain: &Domain, kind: &str, line: &str) {
        history::record(domain, kind, line);
        self.log.note(format!("{}: {line}", domain.name));
    }

    async fn serve(self: Arc<Self>, listener: TcpListener, acceptor: Acceptor) {
        let (mut handshakes, mut visits) = (JoinSet::new(), JoinSet::new());
        let mut strangers = VecDeque::<AbortHandle>::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => {
                    strangers.retain(|stranger| !stranger.is_finished());
                    // Accepting fails when the process is out of file handles, which a stranger can give back.
                    if accepted.is_err() || strangers.len() >= MOST_STRANGERS {
                        strangers.pop_front().inspect(AbortHandle::abort);
                    }
                    let Ok((socket, _)) = accepted else {
                        tokio::time::sleep(Duration::from_millis(50)).await;
                        continue;
                    };
                    let acceptor = acceptor.clone();
                    strangers.push_back(handshakes.spawn(async move { acceptor.accept::<Hello>(socket).await }));
                }
                Some(greeted) = handshakes.join_next() => {
                    let Ok(Some((connection, caller, hello))) = greeted else { continue };
                    let server = Arc::clone(&self);
                    visits.spawn(async move {
                        match server.clients.try_acquire() {
                            Ok(_place) => server.attend(&connection, &caller, hello).await,
                            Err(_) => {
                                let reason = format!("The server is busy with {MOST_CLIENTS} nodes. Try again later.");
                                connection.close_with(Fault::Refused, &reason).await;
                            }
                        }
                    });
                }
                Some(_) = visits.join_next() => {}
            }
        }
    }
}
