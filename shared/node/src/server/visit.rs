//! Upstream's side of a connection: it answers what an admitted node asks.

use std::sync::Arc;

use branchline_link::{Caller, Connection, Fingerprint};
use branchline_model::Link;
use branchline_tables::{Peer, Position};
use tokio::task::block_in_place;

use super::Server;
use super::admit::{in_good_standing, unknown_node};
use crate::domain::Domain;
use crate::error::blocking;
use crate::roster::{Member, Roster};
use crate::sync::protocol::{Ask, Awaited};
use crate::sync::{Carrier, Work, held_from, news, wake_each_other};
use crate::token::Claim;
use crate::upkeep::write_decisions;
use crate::visitors::{Turn, Visitor};
use crate::{Error, ErrorKind, Events, Result, history};

pub(super) struct Visit<'a> {
    pub server: &'a Server,
    pub connection: &'a Connection,
    pub visitor: &'a Visitor,
    pub domain: Domain,
    pub member: Member,
    pub key: Fingerprint,
    pub version: String,
    pub run: Option<Running>,
}

pub(super) struct Running {
    turn: Arc<Turn>,
    /// As of its last greeting.
    position: Option<Position>,
    sent: u64,
    received: u64,
}

impl Visit<'_> {
    pub async fn serve(mut self) {
        let (revoked, refusal) = (self.visitor.revoked.clone(), self.member.refusal());
        let error = tokio::select! {
            biased;
            () = revoked.cancelled() => refusal,
            Err(error) = self.answer_all() => error,
        };
        let hung_up = self.connection.cutter().is_cancelled();
        if self.run.is_some() || !hung_up {
            self.end_run();
            self.report(history::ERROR, &format!("{}: {error}", self.member.name));
        }
        let verb = if error.kind == ErrorKind::Refused { "Refused by" } else { "At" };
        let reason = format!("{verb} {}: {error}", self.domain.node_name());
        self.connection.close_with(error.kind.fault(), &reason).await;
    }

    async fn answer_all(&mut self) -> Result<std::convert::Infallible> {
        self.note_contact(None).await?;
        loop {
            let ask = self.connection.receive().await?;
            self.answer(ask).await?;
        }
    }

    async fn answer(&mut self, ask: Ask) -> Result<()> {
        let (link, unheard) = (Link::Downstream(self.member.node), Events::unheard());
        match ask {
            Ask::Begin(claim) => self.begin(claim).await?,
            Ask::Split(certificate) => {
                let caller = Caller::new(certificate).ok_or_else(|| self.connection.unexpected())?;
                self.connection.send(&self.server.split(&self.domain, &self.member, &caller).await?).await?;
            }
            Ask::Greet(greeting) => {
                self.run.as_mut().ok_or_else(|| self.connection.unexpected())?.position =
                    Some(greeting.position().clone());
                self.refresh().await?;
                let peer = Peer { node: self.member.node, name: self.member.name.clone() };
                let welcome = self.domain.with(move |replica| Ok(replica.welcome(&peer, &greeting)?)).await?;
                self.connection.send(&welcome).await?;
            }
            Ask::Upload => {
                let carried = self.carrier(&unheard)?.receive().await?;
                self.run.iter_mut().for_each(|run| run.received += carried.delivered());
            }
            Ask::Download(position, order) => {
                let carried = self.carrier(&unheard)?.send(position, order).await?;
                self.run.iter_mut().for_each(|run| run.sent += carried.delivered());
            }
            Ask::Query(query) => {
                let work = self.carrier(&unheard)?.work;
                let reply = work.run(move |replica, watch| Ok(replica.answer(link, &query, watch)?)).await?;
                self.connection.send(&Awaited::Ready(reply)).await?;
            }
            Ask::Held => {
                self.run.as_ref().ok_or_else(|| self.connection.unexpected())?;
                let name = self.member.name.clone();
                self.connection.send(&self.domain.with(move |replica| held_from(replica, &name)).await?).await?;
            }
            Ask::Finish => {
                // The run has worked, and upkeep tries this again.
                if let Err(error) = write_decisions(&self.domain).await {
                    self.server.log.note(format!("{}: {error}", self.domain.name));
                }
                let position = self.run.as_mut().and_then(|run| run.position.take());
                self.note_contact(position).await?;
                self.end_run();
                self.connection.send(&()).await?;
            }
            Ask::Wait(position) => {
                wake_each_other(self.connection, news(&self.server.node, &self.domain, link, position)).await?;
            }
        }
        Ok(())
    }

    /// A copy gets no run, so it can neither read nor write as its original.
    async fn begin(&mut self, claim: Claim) -> Result<()> {
        self.end_run();
        let (visitor, folder) = (self.visitor, Roster::of(&self.domain).folder(self.member.node));
        // Judged before the turn is taken, so that a copy does not cut its original's run.
        let judging = visitor.judging.lock().await;
        let head_office = self.domain.membership.enrolment.is_none();
        if head_office && block_in_place(|| claim.has_met_a_twin(&folder, self.domain.membership.node)) {
            self.server.part_from_twin(&self.domain, &self.member.name).await?;
            self.refresh().await?;
        }
        let number = block_in_place(|| claim.judge(&folder, self.domain.membership.node))?;
        if number.is_some() {
            let turn = visitor.take_turn(self.connection.cutter()).await.into();
            self.run = Some(Running { turn, position: None, sent: 0, received: 0 });
        }
        drop(judging);
        Ok(self.connection.send(&number).await?)
    }

    /// Each greeting sees the settings, and the roster, as they are now.
    async fn refresh(&mut self) -> Result<()> {
        let (node, name) = (&self.server.node, &self.domain.name);
        let config = node.latest();
        if !config.domains.contains_key(name) {
            return Err(Error::refused(format!("unknown domain {:?}. It is no longer served there.", name.0)));
        }
        self.domain = node.domain(&config, name)?;
        in_good_standing(&self.domain, self.member.node, self.key).await?.map(drop).ok_or_else(unknown_node)
    }

    fn carrier<'a>(&'a self, events: &'a Events) -> Result<Carrier<'a>> {
        let (node, connection) = (self.member.node, self.connection);
        let turn = Arc::clone(&self.run.as_ref().ok_or_else(|| connection.unexpected())?.turn);
        let work = Work { domain: &self.domain, events, connection: Some(connection), sender: Some(node), turn };
        Ok(Carrier { work, connection, link: Link::Downstream(node), folder: Roster::of(&self.domain).folder(node) })
    }

    async fn note_contact(&self, position: Option<Position>) -> Result<()> {
        let (roster, node, version) = (Roster::of(&self.domain), self.member.node, self.version.clone());
        blocking(move || roster.save_contact(node, version, position)).await
    }

    fn end_run(&mut self) {
        if let Some(run) = self.run.take().filter(|run| run.sent + run.received > 0) {
            self.report(history::RUN, &history::summary(&self.member.name, run.sent, run.received));
        }
    }

    fn report(&self, kind: &str, line: &str) {
        self.server.report(&self.domain, kind, line);
    }
}
