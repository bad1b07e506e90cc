//! `run`: listens, keeps live domains in step, answers local commands, and follows `branchline.toml`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::config::{Config, DomainName, Listen};
use crate::home::Lock;
use crate::local::Desk;
use crate::node::Node;
use crate::server::Server;
use crate::sync::keep_live;
use crate::upkeep::keep_up;
use crate::{Error, ErrorKind, Event, Events, Home, Result};

const RELOAD_EVERY: Duration = Duration::from_millis(500);

type Task = AbortOnDropHandle<()>;

/// Works until it is dropped or told to stop, or until the node has left its last domain. Only mistakes that it finds at the start
/// end it: later ones go to `log`, and it carries on.
pub async fn run(home: Home, log: Events) -> Result<()> {
    let node = Node::new(home, true);
    let config = node.reload()?;
    let names = node.chosen(&config, None)?;
    check_databases(&node, &config, &names, &log).await?;
    let _only_one = Lock::try_take(&node.home.run_lock())?.ok_or_else(|| {
        let home = node.home.path().display();
        Error::usage(format!("`branchline run` is already active for {home}. See `branchline status`."))
    })?;
    let desk = Desk::open(Arc::clone(&node))?;
    let mut service = Service { node: &node, log: &log, server: None, live: HashMap::new(), upkeep: HashMap::new() };
    service.follow(&config).await?;
    if service.server.is_none() && service.live.is_empty() {
        log.note("Nothing is live and `listen` is not set, so this node only waits for commands.");
    }
    log.send(Event::Started).await;
    let mut changes = node.config.subscribe();
    let why = loop {
        if node.stop.run_until_cancelled(timeout(RELOAD_EVERY, changes.changed())).await.is_none() {
            break "Stopped by a command.";
        }
        let followed = match node.reload() {
            Ok(config) if config.domains.is_empty() && !node.home.has_domains() => {
                break "This node has left its last domain, so `run` ends.";
            }
            Ok(config) => service.follow(&config).await,
            Err(error) => Err(error),
        };
        let trouble = followed.err();
        let before = node.trouble.send_replace(trouble.clone());
        if let Some(error) = trouble.as_ref().filter(|_| trouble != before) {
            log.note(format!("{error} Until then the earlier settings stay in force."));
        }
    };
    log.note(why);
    service.end().await;
    desk.close().await;
    Ok(())
}

/// A database that is down may come up, and one wrong domain must not stop the others.
async fn check_databases(node: &Node, config: &Config, names: &[DomainName], log: &Events) -> Result<()> {
    let mut errors = Vec::new();
    for name in names {
        let opened = async { node.domain(config, name)?.with(|_| Ok(())).await };
        errors.extend(opened.await.err().map(|error| (name, error)));
    }
    if errors.len() == names.len() && errors.iter().all(|(_, error)| error.kind == ErrorKind::Usage) {
        return errors.into_iter().try_for_each(|(_, error)| Err(error));
    }
    errors.iter().for_each(|(name, error)| log.note(format!("{name}: {error}")));
    Ok(())
}

struct Service<'a> {
    node: &'a Arc<Node>,
    log: &'a Events,
    server: Option<(Listen, Task)>,
    live: HashMap<DomainName, Task>,
    upkeep: HashMap<DomainName, Task>,
}

impl Service<'_> {
    /// Returns once the port is free.
    async fn end(self) {
        if let Some((_, task)) = self.server {
            task.abort();
            let _ = task.await;
        }
    }

    /// Starts and stops whatever makes the process match `config`.
    async fn follow(&mut self, config: &Config) -> Result<()> {
        self.live.retain(|name, _| config.domains.get(name).is_some_and(|domain| domain.is_live()));
        for (name, _) in config.domains.iter().filter(|(_, domain)| domain.is_live()) {
            let start = || Task::new(tokio::spawn(keep_live(Arc::clone(self.node), name.clone(), self.log.clone())));
            self.live.entry(name.clone()).or_insert_with(start);
        }
        self.upkeep.retain(|name, _| config.domains.contains_key(name));
        for name in config.domains.keys() {
            let start = || Task::new(tokio::spawn(keep_up(Arc::clone(self.node), name.clone(), self.log.clone())));
            self.upkeep.entry(name.clone()).or_insert_with(start);
        }
        let Some(listen) = &config.listen else {
            self.server = None;
            return Ok(());
        };
        // The old listener stays until the new one works, unless it holds the very port that is wanted.
        if let Some((_, task)) = self.server.take_if(|(old, _)| old != listen && old.port() == listen.port()) {
            task.abort();
            let _ = task.await;
        }
        if self.server.as_ref().is_none_or(|(old, _)| old != listen) {
            let serving = Server::bind(Arc::clone(self.node), listen, self.log.clone()).await?;
            self.server = Some((listen.clone(), Task::new(tokio::spawn(serving))));
        }
        Ok(())
    }
}
