//! A domain's connections to its database: a few, however many nodes are connected.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use branchline_model::NodeId;
use branchline_store::{Create, Location, Store};
use branchline_tables::{Identity, Replica, Settings, owner};
use tokio::sync::Semaphore;

use crate::config::DomainName;
use crate::error::blocking;
use crate::home::Lock;
use crate::{Error, ErrorKind, Home, Result};

/// Small hosted databases allow some twenty connections, and the application needs most of them.
const CONNECTIONS: u32 = 6;

pub(crate) struct Pool {
    pub home: Home,
    pub domain: DomainName,
    pub location: Location,
    pub identity: Identity,
    former: Vec<NodeId>,
    idle: Mutex<Vec<Replica>>,
    slots: Arc<Semaphore>,
}

impl Pool {
    pub fn new(home: Home, domain: DomainName, location: Location, identity: Identity, former: Vec<NodeId>) -> Self {
        Self {
            home,
            domain,
            location,
            identity,
            former,
            idle: Mutex::default(),
            slots: Semaphore::new(CONNECTIONS as _).into(),
        }
    }

    pub fn connect(&self) -> Result<Box<dyn Store>> {
        self.home.complete(&self.domain, &self.location)?.open(Create::Never).map_err(|error| match error {
            branchline_store::Error::Setup(why) => {
                Error::usage(format!("{why} To change what is stored, run `branchline database URL`."))
            }
            other => other.into(),
        })
    }

    /// Opens this node's tracking, and takes over any that still bears one of its former ids.
    pub fn open(&self, mut store: Box<dyn Store>, settings: Settings) -> Result<Replica> {
        let outdated = |owner: Identity| owner.domain == self.identity.domain && self.former.contains(&owner.node);
        if !self.former.is_empty() && owner(&mut *store)?.is_some_and(outdated) {
            return Ok(Replica::take_over(store, &self.identity, settings)?);
        }
        Ok(Replica::open(store, &self.identity, settings)?)
    }

    fn idle<T>(&self, work: impl FnOnce(&mut Vec<Replica>) -> T) -> T {
        work(&mut self.idle.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Runs `work` on a blocking thread. It runs again on a new connection if a kept one turns out to be dead.
    pub async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        settings: Settings,
        mut work: impl FnMut(&mut Replica) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = Arc::clone(&self.slots).acquire_owned().await.map_err(|_| self.gone())?;
        let pool = Arc::clone(self);
        blocking(move || {
            let _using = (slot, Lock::wait(&pool.lock_file(), File::lock_shared)?);
            let mut attempt = |mut replica: Replica| {
                let result = work(&mut replica);
                match result.as_ref().map_err(|error| error.kind) {
                    Err(ErrorKind::Unreachable | ErrorKind::Failed | ErrorKind::Usage) => {
                        drop(pool.idle(std::mem::take))
                    }
                    _ => pool.idle(|idle| idle.push(replica)),
                }
                result
            };
            if let Some(mut replica) = pool.idle(Vec::pop) {
                replica.set_settings(settings.clone());
                match attempt(replica) {
                    Err(Error { kind: ErrorKind::Unreachable, .. }) => {}
                    other => return other,
                }
            }
            attempt(pool.open(pool.connect()?, settings)?)
        })
        .await
    }

    /// Runs `work` while no other connection is at work. If it succeeds, none opens again.
    pub async fn close_with(self: &Arc<Self>, work: impl FnOnce(&Self) -> Result<()> + Send + 'static) -> Result<()> {
        let slots = Arc::clone(&self.slots).acquire_many_owned(CONNECTIONS).await.map_err(|_| self.gone())?;
        let pool = Arc::clone(self);
        blocking(move || {
            let _alone = (slots, Lock::wait(&pool.lock_file(), File::lock)?);
            pool.idle(Vec::clear);
            work(&pool).inspect(|()| pool.slots.close())
        })
        .await
    }

    /// Keeps other processes out while tracking is removed: even a `status` would put the triggers back.
    fn lock_file(&self) -> PathBuf {
        self.home.folder(&self.domain).join("pool.lock")
    }

    fn gone(&self) -> Error {
        Error::usage(format!("This node has left the domain {}.", self.domain))
    }
}
