//! `status`, `doctor` and `recover`: how things stand. None of them needs the link.

use std::sync::Arc;

use branchline_model::Rules;
use branchline_store::{Create, Location};
use branchline_tables::{self as tables, Backlog, Watch};

use super::fleet::behind_since;
use super::nodes;
use crate::domain::Domain;
use crate::error::blocking;
use crate::history::Lately;
use crate::node::Node;
use crate::sync::Work;
use crate::upkeep::clear_interrupted;
use crate::{Band, DomainStatus, Event, Events, Finding, Lag, Recovered, Reply, Result, Status};

pub(super) async fn status(node: &Node, named: Option<&str>) -> Result<Reply> {
    let config = node.reload()?;
    let names = node.chosen(&config, named)?;
    let mut domains = Vec::new();
    for name in &names {
        domains.push(match async { domain_status(node, &node.domain(&config, name)?).await }.await {
            Ok(status) => status,
            // One broken domain must not hide the others.
            Err(error) if names.len() > 1 => DomainStatus {
                domain: name.0.clone(),
                problem: Some(error.message),
                problem_kind: Some(error.kind),
                ..DomainStatus::default()
            },
            Err(error) => return Err(error),
        });
    }
    let listen = config.listen.as_ref().map(|listen| listen.0.clone());
    let problem = node.trouble.borrow().as_ref().map(|error| error.message.clone());
    Ok(Reply::Status(Status { name: config.name().to_owned(), running: node.running, listen, problem, domains }))
}

/// Notes how far behind each link is now, and returns that history.
pub(crate) async fn lag(node: &Node, domain: &Domain) -> Result<Lag> {
    let status = domain_status(node, domain).await?;
    Ok(tokio::task::block_in_place(|| crate::lag::record(domain, &status)))
}

async fn domain_status(node: &Node, domain: &Domain) -> Result<DomainStatus> {
    let status = domain.with(|replica| Ok(replica.status()?)).await?;
    let lately = Lately::of(domain);
    let behind_since = behind_since(node, Backlog { rows: status.unsent, since: status.unsent_since }, lately.run);
    Ok(DomainStatus {
        domain: domain.name.0.clone(),
        database: domain.config.database.to_string(),
        upstream: domain.config.upstream.iter().map(|address| address.0.clone()).collect(),
        tables: status.tables,
        unsent: status.unsent,
        waiting: status.waiting,
        waiting_upstream: status.waiting_upstream,
        last_run: lately.run,
        last_level: lately.level,
        problem: lately.problem,
        problem_kind: lately.problem_kind,
        behind_since,
        band: domain.membership.enrolment.is_some().then(|| Band::of(lately.run, behind_since)),
        nodes: nodes::list(node, domain).await?,
    })
}

pub(super) async fn examine(url: &str) -> Result<Reply> {
    let location: Location = url.parse()?;
    let examine = move || Ok(tables::examine(&mut *location.open(Create::Never)?, &Rules::new())?);
    Ok(Reply::Findings(Finding::sorted(blocking(examine).await?)))
}

pub(super) async fn doctor(domain: &Domain) -> Result<Reply> {
    Ok(Reply::Findings(Finding::sorted(domain.with(|replica| Ok(replica.findings()?)).await?)))
}

pub(super) async fn recover(node: &Node, domain: &Domain, events: &Events) -> Result<Reply> {
    let work = Work::local(domain, events, Arc::new(domain.turn(events).await?));
    // First, since a full disk may be what interrupted the work.
    tokio::task::block_in_place(|| clear_interrupted(node, domain))?;
    let events = events.clone();
    let found = work.run(move |replica, watch| Ok(replica.recover(&Counting(watch, &events))?)).await?;
    let mut all = Recovered { new: 0, modified: 0, deleted: 0, tables: Vec::new() };
    for it in found {
        (all.new, all.modified, all.deleted) = (all.new + it.new, all.modified + it.modified, all.deleted + it.deleted);
        all.tables.push(it.into());
    }
    Ok(Reply::Recovered(all))
}

/// Also tells what `recover` finds, as it goes.
struct Counting<'a>(&'a dyn Watch, &'a Events);

impl Watch for Counting<'_> {
    fn step(&self, step: tables::Step<'_>) -> tables::Result<()> {
        self.0.step(step)
    }

    fn found(&self, so_far: &tables::Recovered) {
        self.1.offer(Event::Found(so_far.clone().into()));
    }
}
