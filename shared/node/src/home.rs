//! A node's folder: `branchline.toml` for the administrator, and `state/`, which only the owner may enter.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use branchline_link::{Authority, Fingerprint, Keep, Key, Secrets, files};
use branchline_model::NodeId;
use branchline_store::Location;
use serde::{Deserialize, Serialize};

use crate::config::DomainName;
use crate::{Error, Events, Result};

const AUTHORITY: &str = "authority key";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

/// Who this node is in one domain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Membership {
    pub domain: u64,
    pub node: NodeId,
    /// `None` at head office.
    pub enrolment: Option<Enrolment>,
    /// Earlier ids of this node. Tracking that still has one, such as a restored backup's, is taken over.
    pub former: Vec<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Enrolment {
    /// What upstream calls this node, and the domain.
    pub name: String,
    pub domain: String,
    pub pin: Fingerprint,
    pub certificate: Vec<u8>,
    /// Counts this home's enrolments, each of which has a key of its own.
    pub generation: u32,
}

impl Membership {
    /// Whether tracking under this id is this node's.
    pub fn has_been(&self, node: NodeId) -> bool {
        self.node == node || self.former.contains(&node)
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> {
        self.former.iter().copied().chain([self.node])
    }
}

impl Home {
    /// `path`, or else the platform's data folder. It need not exist yet.
    pub fn locate(path: Option<&Path>) -> Result<Self> {
        let standard = || directories::ProjectDirs::from("", "", "branchline").map(|dirs| dirs.data_local_dir().into());
        let path = path.map(Path::to_owned).or_else(standard).and_then(|path| std::path::absolute(path).ok());
        match path {
            Some(path) if path.is_file() => {
                Err(Error::usage(format!("{} is a file. Pass --home the folder of branchline.toml.", path.display())))
            }
            Some(path) => Ok(Self(path)),
            None => Err(Error::usage("Cannot tell where to keep this node's files. Pass --home DIR.")),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn config(&self) -> PathBuf {
        self.0.join("branchline.toml")
    }

    pub(crate) fn state(&self) -> PathBuf {
        self.0.join("state")
    }

    /// Only one `run` can hold it.
    pub(crate) fn run_lock(&self) -> PathBuf {
        self.state().join("run.lock")
    }

    pub(crate) fn administrators(&self) -> PathBuf {
        self.state().join("administrators.json")
    }

    fn domains(&self) -> PathBuf {
        self.state().join("domains")
    }

    pub(crate) fn folder(&self, domain: &DomainName) -> PathBuf {
        self.domains().join(&domain.0)
    }

    pub(crate) fn turn_file(&self, domain: &DomainName) -> PathBuf {
        self.folder(domain).join("run.lock")
    }

    pub(crate) fn membership(&self, domain: &DomainName) -> Result<Option<Membership>> {
        Ok(files::load(&self.folder(domain).join("identity.json"))?)
    }

    pub(crate) fn save_membership(&self, domain: &DomainName, membership: &Membership) -> Result<()> {
        files::create_folder(&self.folder(domain))?;
        Ok(files::save(&self.folder(domain).join("identity.json"), membership)?)
    }

    pub(crate) fn secrets(&self) -> Secrets {
        Secrets::at(self.state().join("secrets.json"))
    }

    pub(crate) fn key(&self, name: &str) -> Result<Key> {
        let missing = || {
            Error::usage(format!("The {name} is missing from {}. Restore it from a backup.", self.state().display()))
        };
        Ok(Key::from_secret(&self.secrets().get(name)?.ok_or_else(missing)?)?)
    }

    fn ensure_key(&self, name: &str, keep: Keep) -> Result<()> {
        if self.secrets().get(name)?.is_none() {
            self.secrets().set(name, &Key::generate()?.to_secret(), keep)?;
        }
        Ok(())
    }

    pub(crate) fn authority(&self) -> Result<Authority> {
        Ok(Authority::new(self.key(AUTHORITY)?)?)
    }

    /// The key with which this node dials upstream.
    pub(crate) fn node_key(&self, domain: &DomainName, generation: u32) -> Result<Key> {
        self.key(&node_key(domain, generation))
    }

    /// Every node gets an authority, so that adding `listen` is all it takes to make a branch a relay.
    pub(crate) fn ensure_authority(&self, keep: Keep) -> Result<()> {
        self.ensure_key(AUTHORITY, keep)
    }

    pub(crate) fn ensure_node_key(&self, domain: &DomainName, generation: u32, keep: Keep) -> Result<Key> {
        self.ensure_key(&node_key(domain, generation), keep)?;
        self.node_key(domain, generation)
    }

    /// The key after that of `generation`, which is kept where that one is.
    pub(crate) fn next_node_key(&self, domain: &DomainName, generation: u32) -> Result<Key> {
        self.ensure_node_key(domain, generation + 1, self.secrets().keep_of(&node_key(domain, generation))?)
    }

    /// The one step that makes this home another node, whose key is already stored.
    pub(crate) fn enrol(&self, domain: &DomainName, membership: &Membership) -> Result<()> {
        self.save_membership(domain, membership)?;
        let earlier = membership.enrolment.as_ref().and_then(|enrolment| enrolment.generation.checked_sub(1));
        Ok(earlier.into_iter().try_for_each(|earlier| self.secrets().disown(&node_key(domain, earlier)))?)
    }

    /// Stores the password that is in `location`, or notes that there is none.
    pub(crate) fn keep_password(&self, domain: &DomainName, location: &Location, keep: Keep) -> Result<()> {
        match location.clone().take_password() {
            Some(secret) => Ok(self.secrets().set(&password(domain), &secret, keep)?),
            None => Ok(self.secrets().remove(&password(domain))?),
        }
    }

    /// A location from `branchline.toml`, ready to open. A relative path starts at the home.
    pub(crate) fn complete(&self, domain: &DomainName, location: &Location) -> Result<Location> {
        let mut location = location.clone();
        if let Location::Sqlite(path) = &mut location {
            *path = self.0.join(&path);
        } else if let Some(secret) = self.secrets().get(&password(domain))? {
            location.set_password(&secret);
        }
        Ok(location)
    }

    /// Removes a domain's state and secrets, and with the last domain the authority and its administrators.
    pub(crate) fn forget(&self, domain: &DomainName) -> Result<()> {
        self.secrets().remove(&password(domain))?;
        let enrolment = self.membership(domain).ok().flatten().and_then(|membership| membership.enrolment);
        for generation in 0..=enrolment.map_or(0, |enrolment| enrolment.generation + 1) {
            self.secrets().remove(&node_key(domain, generation))?;
        }
        files::remove(&self.folder(domain))?;
        if !self.has_domains() {
            self.secrets().remove(AUTHORITY)?;
            files::remove(&self.administrators())?;
            files::remove(&self.domains())?;
        }
        Ok(())
    }

    pub(crate) fn has_domains(&self) -> bool {
        fs::read_dir(self.domains()).is_ok_and(|mut entries| entries.next().is_some())
    }
}

fn password(domain: &DomainName) -> String {
    format!("database password of {domain}")
}

fn node_key(domain: &DomainName, generation: u32) -> String {
    if generation == 0 { format!("node key of {domain}") } else { format!("node key {generation} of {domain}") }
}

/// Keeps other processes, and other tasks of this one, out until it is dropped or the process dies.
pub(crate) struct Lock(#[expect(dead_code, reason = "held until it is dropped")] File);

impl Lock {
    fn with<T>(path: &Path, lock: impl FnOnce(File) -> io::Result<T>) -> Result<T> {
        let locked = File::options().write(true).create(true).truncate(false).open(path).and_then(lock);
        locked
            .map_err(|error| Error::failed(format!("Cannot lock {}: {error}. Check its permissions.", path.display())))
    }

    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        Self::with(path, |file| match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        })
    }

    /// Blocks. `lock` is [`File::lock`] or [`File::lock_shared`].
    pub fn wait(path: &Path, lock: fn(&File) -> io::Result<()>) -> Result<Self> {
        Self::with(path, |file| lock(&file).map(|()| Self(file)))
    }

    pub async fn take(path: &Path, events: &Events) -> Result<Self> {
        let mut tries = 0_u64;
        loop {
            if let Some(lock) = Self::try_take(path)? {
                return Ok(lock);
            }
            tries += 1;
            if tries == 40 {
                events.note("Waiting for another command of this node to finish.");
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }
}
