//! A downstream node's side of a run: greet, upload, download, and greet again.

use std::sync::Arc;
use std::time::Instant;

use branchline_model::Link;
use branchline_tables::{Position, Welcome};
use chrono::Utc;

use super::compare::asking;
use super::outcome::{held_upstream, notable};
use super::protocol::{Ask, Verdict};
use super::session::Begun;
use super::{Carrier, Order, Work};
use crate::domain::Domain;
use crate::error::Blame;
use crate::history::{self, Lately};
use crate::node::Node;
use crate::{Compared, Error, ErrorKind, Event, Events, Plan, Result, Run, Transfer, Way};

/// An application that never pauses must not keep `sync` from ending.
const MOST_ROUNDS: usize = 8;
/// A package that is discarded this often has a cause that another try will not cure.
const MOST_DISCARDS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ways {
    Only(Way),
    Both,
}

/// `upload`, `download` or `sync`.
pub(crate) async fn run_once(node: &Node, domain: &Domain, ways: Ways, plan: Plan, events: &Events) -> Result<Run> {
    domain.enrolment()?;
    let (transfer_size, started) =
        (plan.transfer_size.as_deref().map(str::parse).transpose().blame("transfer_size")?, Utc::now());
    let run = async {
        let begun = Begun::new(node, &domain.name, None, events).await?;
        let order =
            Order { only: plan.only, dry_run: plan.dry_run, ..begun.session.order(&begun.domain, transfer_size) };
        let run = async {
            let mut rounds = Rounds::greeted(&begun, order, events).await?;
            rounds.adopt().await?;
            rounds.exchange(ways).await?;
            let held = if rounds.waiting_upstream > 0 { held_upstream(&begun).await? } else { Vec::new() };
            let (run, Positions { upstream, .. }) = rounds.finish().await?;
            let left_out = begun.domain.with(move |replica| Ok(replica.left_out(&upstream)?)).await?;
            if !left_out.is_empty() {
                let tables = left_out.join(", ");
                events.note(format!(
                    "Not synced, though {} has them: {tables}. `branchline doctor` says why.",
                    run.upstream
                ));
            }
            Ok(Run { held_upstream: held, ..notable(&begun.domain, run, started).await? })
        };
        begun.close_on_error(run.await).await
    };
    let outcome = run.await;
    if !outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Usage) {
        tokio::task::block_in_place(|| Lately::note(domain, &outcome));
    }
    outcome
}

/// How much each end had of the other's changes when a run ended.
pub(super) struct Positions {
    pub here: Position,
    pub upstream: Position,
}

pub(super) struct Rounds<'a> {
    pub carrier: Carrier<'a>,
    order: Order,
    report: Run,
    /// This and the next two are as of the last greeting.
    pub upstream: Position,
    waiting_upstream: u64,
    /// Rows have been given new names on the wire, under which they are yet to be uploaded.
    renamed: bool,
}

impl<'a> Rounds<'a> {
    pub async fn greeted(begun: &'a Begun, order: Order, events: &'a Events) -> Result<Self> {
        let Begun { domain, session, turn } = begun;
        let (connection, turn) = (&session.connection, Arc::clone(turn));
        let work = Work { domain, events, connection: Some(connection), sender: None, turn };
        let carrier = Carrier { work, connection, link: Link::Upstream, folder: domain.folder() };
        let report = Run { dry_run: order.dry_run, upstream: session.admitted.server.clone(), ..Run::default() };
        let mut rounds =
            Self { carrier, order, report, upstream: Position::default(), waiting_upstream: 0, renamed: false };
        rounds.greet().await.map(|()| rounds)
    }

    pub async fn greet(&mut self) -> Result<()> {
        let (domain, connection) = (self.carrier.work.domain, self.carrier.connection);
        loop {
            let greeting = domain.with(|replica| Ok(replica.greeting()?)).await?;
            let asked = Instant::now();
            connection.send(&Ask::Greet(greeting)).await?;
            let welcome: Welcome = connection.receive().await?;
            let round_trip = asked.elapsed();
            self.upstream = welcome.position().clone();
            let accepted = domain.with(move |replica| Ok(replica.accept(&welcome, round_trip)?)).await?;
            self.waiting_upstream = accepted.waiting_upstream;
            self.renamed |= accepted.renamed;
            if !accepted.more {
                return Ok(());
            }
        }
    }

    /// Compares the tables that were filled before joining, so that only what differs moves.
    pub async fn adopt(&mut self) -> Result<()> {
        let (upstream, dry_run) = (self.upstream.clone(), self.order.dry_run);
        let compared = asking(&self.carrier, move |replica, ask, watch| replica.adopt(&upstream, dry_run, ask, watch));
        self.report.adoption = compared.await?.into_iter().map(Compared::from).collect();
        if self.report.adoption.is_empty() || dry_run {
            return Ok(());
        }
        let Work { domain, events, .. } = self.carrier.work;
        for table in &self.report.adoption {
            history::record(domain, history::RUN, &format!("Compared with {}. {table}.", self.report.upstream));
        }
        events.send(Event::Adoption(self.report.adoption.clone())).await;
        self.greet().await
    }

    pub async fn exchange(&mut self, ways: Ways) -> Result<()> {
        for _ in 0..MOST_ROUNDS {
            let mut moved = false;
            self.renamed = false;
            for way in [Way::Upload, Way::Download] {
                if ways == Ways::Both || ways == Ways::Only(way) {
                    moved |= self.carry(way).await?;
                }
            }
            // Only a greeting tells this node what upstream has confirmed, what lost, and what waits there.
            self.greet().await?;
            let more = (moved && ways == Ways::Both) || (self.renamed && ways != Ways::Only(Way::Download));
            if !more || self.order.dry_run {
                self.report.unready = self.upstream.unready();
                let whole = ways == Ways::Both && self.order.only.is_empty() && self.report.unready.is_empty();
                self.report.level = !moved && !more && whole;
                break;
            }
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<(Run, Positions)> {
        let (here, connection) = (self.position().await?, self.carrier.connection);
        connection.send(&Ask::Finish).await?;
        connection.receive::<()>().await?;
        let status = self.carrier.work.domain.with(|replica| Ok(replica.status()?)).await?;
        self.report.waiting = status.waiting + status.waiting_upstream;
        self.report.waiting_upstream = status.waiting_upstream;
        Ok((self.report, Positions { here, upstream: self.upstream }))
    }

    async fn position(&self) -> Result<Position> {
        self.carrier.work.domain.with(|replica| Ok(replica.position(Link::Upstream)?)).await
    }

    /// Carries packages one way until a fresh one is applied. Returns whether any row moved.
    async fn carry(&mut self, way: Way) -> Result<bool> {
        let (mut moved, mut discards) = (false, 0);
        loop {
            let carried = if way == Way::Upload {
                self.carrier.connection.send(&Ask::Upload).await?;
                self.carrier.send(self.upstream.clone(), self.order.clone()).await?
            } else {
                self.carrier.connection.send(&Ask::Download(self.position().await?, self.order.clone())).await?;
                self.carrier.receive().await?
            };
            match carried.verdict {
                Verdict::Applied(applied) => {
                    let total = if way == Way::Upload { &mut self.report.upload } else { &mut self.report.download };
                    add(total, carried.transfer);
                    self.report.outdated += applied.outdated;
                    moved |= carried.transfer.rows + applied.rows > 0;
                    if !carried.resumed {
                        return Ok(moved);
                    }
                }
                Verdict::Discarded(reason) if discards + 1 == MOST_DISCARDS => return Err(Error::failed(reason)),
                Verdict::Discarded(_) => discards += 1,
            }
            self.greet().await?;
        }
    }
}

fn add(total: &mut Transfer, more: Transfer) {
    total.rows += more.rows;
    total.bytes += more.bytes;
    total.batches += more.batches;
    total.batches_moved += more.batches_moved;
}
