//! What the tasks of one process share: the configuration, each domain's pool, and who is connected.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use branchline_tables::Identity;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::config::{Config, DomainName};
use crate::domain::Domain;
use crate::pool::Pool;
use crate::visitors::Visitors;
use crate::{Error, Home, Result};

pub(crate) struct Node {
    pub home: Home,
    /// Whether this process is `run`.
    pub running: bool,
    /// The last configuration that was valid.
    pub config: watch::Sender<Arc<Config>>,
    /// Why `run` cannot follow the latest one.
    pub trouble: watch::Sender<Option<Error>>,
    /// Ends `run`.
    pub stop: CancellationToken,
    pub visitors: Visitors,
    pools: Mutex<HashMap<DomainName, Arc<Pool>>>,
}

impl Node {
    pub fn new(home: Home, running: bool) -> Arc<Self> {
        let (config, trouble, stop, visitors, pools) = Default::default();
        Arc::new(Self { home, running, config, trouble, stop, visitors, pools })
    }

    /// Reads `branchline.toml` again.
    pub fn reload(&self) -> Result<Arc<Config>> {
        let fresh = Arc::new(Config::read(&self.home.config())?);
        // An editor empties the file for a moment while it saves.
        if self.running && *fresh == Config::default() && self.home.has_domains() {
            return Err(Error::usage(format!("{} is missing or empty. Put it back.", self.home.config().display())));
        }
        self.pools().retain(|name, _| fresh.domains.contains_key(name));
        self.config.send_if_modified(|config| std::mem::replace(config, Arc::clone(&fresh)) != fresh);
        Ok(fresh)
    }

    /// For background work, which carries on under the old settings while the file has a mistake. `run` reports it.
    pub fn latest(&self) -> Arc<Config> {
        self.reload().unwrap_or_else(|_| Arc::clone(&self.config.borrow()))
    }

    fn pools(&self) -> MutexGuard<'_, HashMap<DomainName, Arc<Pool>>> {
        self.pools.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The domain that is named, or all of them. There is at least one.
    pub fn chosen(&self, config: &Config, named: Option<&str>) -> Result<Vec<DomainName>> {
        let wanted = |name: &&DomainName| named.is_none_or(|named| named == name.0);
        let names: Vec<DomainName> = config.domains.keys().filter(wanted).cloned().collect();
        match named {
            _ if !names.is_empty() => Ok(names),
            Some(named) if !config.domains.is_empty() => {
                Err(Error::usage(format!("This node has no domain {named:?}. It has: {}.", listed(config))))
            }
            _ => Err(Error::usage(format!(
                "No domain is set up in {}. Start with `branchline init --db URL` at head office or \
                 `branchline join CODE --db URL` at a branch, or pass the right --home.",
                self.home.path().display()
            ))),
        }
    }

    /// The domain that a request means.
    pub fn only(&self, named: Option<&str>) -> Result<Domain> {
        let config = self.reload()?;
        match self.chosen(&config, named)?.as_slice() {
            [name] => self.domain(&config, name),
            _ => Err(Error::usage(format!("This node has several domains: {}. Pass --domain NAME.", listed(&config)))),
        }
    }

    pub fn domain(&self, config: &Config, name: &DomainName) -> Result<Domain> {
        let wrong = |what: &str| Error::usage(format!("{}: [domains.{name}] {what}", self.home.config().display()));
        let section = config.domains.get(name).ok_or_else(|| wrong("is no longer there."))?;
        let membership = self.home.membership(name)?.ok_or_else(|| {
            wrong(
                "was never set up in this home. Give it its old name back, or run `branchline init` or `join` for it.",
            )
        })?;
        let node_name = match (&membership.enrolment, section.upstream.is_empty()) {
            (None, true) => config.name(),
            (Some(enrolment), false) => &enrolment.name,
            (None, false) => return Err(wrong("is served here, so it cannot have an upstream. Remove that line.")),
            (Some(_), true) => return Err(wrong("was joined, so it needs upstream = [\"HOST:PORT\"]. Put that back.")),
        };
        let identity = Identity { domain: membership.domain, node: membership.node, name: node_name.to_owned() };
        let location = &section.database.0;
        let mut pools = self.pools();
        let kept = pools.get(name).filter(|pool| pool.location == *location && pool.identity == identity).cloned();
        let former = membership.former.clone();
        let pool = kept
            .unwrap_or_else(|| Pool::new(self.home.clone(), name.clone(), location.clone(), identity, former).into());
        pools.insert(name.clone(), Arc::clone(&pool));
        Ok(Domain { name: name.clone(), config: section.clone(), membership, pool })
    }
}

fn listed(config: &Config) -> String {
    config.domains.keys().map(|name| name.0.as_str()).collect::<Vec<_>>().join(", ")
}
