//! One node's copy of a domain's tables, through one connection: all that this crate offers.
//!
//! A run is a [`Greeting`] answered by a [`Welcome`], a package each way, and a last greeting, from which downstream
//! learns what was confirmed and what lost. Every call blocks. Any number of replicas of one database may work at
//! once, in one process or several.

use std::io::{Read, Write};
use std::time::Duration;

use branchline_model::{Differences, KeyCollisions, Link, Seq, TableName, TableRules, find_table, loose_name};
use branchline_store::{Finding, Mode, Store, Tx};

use crate::backlog::backlogs;
use crate::choice::{choose, ruled};
use crate::compare::query::{self, Ask, Query, Reply};
use crate::fold::{fold, look_for_unhinted, want_scans};
use crate::handshake::{self, Charter, Greeting, Welcome};
use crate::position::Position;
use crate::session::{Scope, Session, check_owner, patiently, untracked};
use crate::state::head::Head;
use crate::state::history::set_name;
use crate::state::neighbour::{Cursor, Neighbour};
use crate::state::records::{Records, Shelf};
use crate::state::roster::Roster;
use crate::work::Work;
use crate::{
    Accepted, Applied, Backlog, Compared, Decided, Decision, Error, Explanation, Identity, Item, NamedRow, Packed,
    Peer, Recovered, Restored, Result, Ruled, Selection, Settings, Status, Watch, apply, compare, decide, doctor,
    explain, listing, package, tidy,
};

pub struct Replica(Session);

/// Whose tracking the database holds, if any.
pub fn owner(store: &mut dyn Store) -> Result<Option<Identity>> {
    patiently(|| match store.installed()? {
        true => Ok(Head::load(&mut Records::new(store.begin(Mode::Read, &[])?, Mode::Read))?.map(|head| head.identity)),
        false => Ok(None),
    })
}

impl Replica {
    /// Begins tracking at head office. It reads no rows, can be repeated, and leaves nothing behind if it fails.
    pub fn install(store: Box<dyn Store>, identity: &Identity, settings: Settings) -> Result<Self> {
        Self::begin(Session::new(store, identity, settings), Roster::default(), 0)
    }

    /// Creates the tables that are missing, and begins tracking. Also returns what it could not create faithfully.
    pub fn join(
        mut store: Box<dyn Store>,
        identity: &Identity,
        settings: Settings,
        charter: &Charter,
    ) -> Result<(Self, Vec<Finding>)> {
        // The charter has been on its way for a while. The first greeting measures properly.
        let offset =
            Some(charter.clock.saturating_sub(store.now()?)).filter(|it| it.unsigned_abs() > 60_000_000).unwrap_or(0);
        owner(store.as_mut())?.iter().try_for_each(|owner| check_owner(owner, identity))?;
        let findings = patiently(|| {
            let schema = store.schema()?;
            let here = schema.tables.iter().map(|it| &it.name).chain(schema.left_alone.iter().map(|it| &it.name));
            let here: Vec<String> = here.map(|name| loose_name(&name.flat())).collect();
            let theirs = charter.schema.tables.iter().map(|table| table.name.clone());
            let missing: Vec<TableName> = theirs.filter(|name| !here.contains(&loose_name(&name.flat()))).collect();
            let mut findings =
                if missing.is_empty() { Vec::new() } else { store.create_tables(&charter.schema, &missing)? };
            let unmatched = choose(&store.schema()?, &settings.rules, &Roster::below(charter.shapes.clone())).findings;
            findings.extend(unmatched);
            Ok(findings)
        })?;
        let roster = Roster::below(charter.shapes.clone());
        Self::begin(Session::new(store, identity, settings), roster, offset).map(|replica| (replica, findings))
    }

    fn begin(mut session: Session, roster: Roster, offset: i64) -> Result<Self> {
        let (identity, tracked) = (session.identity.clone(), owner(session.store.as_mut())?);
        tracked.iter().try_for_each(|owner| check_owner(owner, &identity))?;
        session.patiently(true, |store| Ok(store.install()?))?;
        session.patiently(true, |store| {
            let mut records = Records::new(store.begin(Mode::Fold, &[])?, Mode::Fold);
            if let Some(head) = Head::load(&mut records)? {
                return check_owner(&head.identity, &identity);
            }
            Head::new(identity.clone(), offset).save(&mut records)?;
            records.save(Shelf::Roster.at(&[]), &roster)?;
            set_name(&mut records, identity.node, &identity.name);
            records.commit()
        })?;
        if let Err(error) = session.with_catalog(|_, _| Ok(())) {
            if tracked.is_none() {
                // The first error is the one to tell, and `leave` can finish this.
                let _ = session.patiently(true, |store| Ok(store.uninstall()?));
            }
            return Err(error);
        }
        Ok(Self(session))
    }

    /// Opens tracking that is this node's.
    pub fn open(mut store: Box<dyn Store>, identity: &Identity, settings: Settings) -> Result<Self> {
        check_owner(&owner(store.as_mut())?.ok_or_else(untracked)?, identity)?;
        Ok(Self(Session::new(store, identity, settings)))
    }

    /// Gives tracking of the same domain to a new node: a clone, or a node whose home was lost. Unsent changes, the
    /// review and the bin stay, and both ends of the link upstream then offer everything.
    pub fn take_over(mut store: Box<dyn Store>, identity: &Identity, settings: Settings) -> Result<Self> {
        let old = owner(store.as_mut())?.ok_or_else(untracked)?;
        check_owner(&old, &Identity { node: old.node, ..identity.clone() })?;
        let mut session = Session::new(store, &old, settings);
        session.records(Mode::Fold, |records, mut head| {
            if old.node != identity.node {
                let cursors = head.tables.keys().map(|table| (*table, Cursor::Lost)).collect();
                let Neighbour { habits, notices, .. } = Neighbour::load(records, Link::Upstream)?;
                Neighbour { cursors, habits, notices, ..Neighbour::default() }.save(records, Link::Upstream)?;
            }
            set_name(records, identity.node, &identity.name);
            head.identity = identity.clone();
            head.save(records)
        })?;
        Ok(Self(Session::new(session.store, identity, session.settings)))
    }

    pub fn set_settings(&mut self, settings: Settings) {
        if self.0.settings != settings {
            (self.0.settings, self.0.catalog) = (settings, None);
        }
    }

    pub fn charter(&mut self) -> Result<Charter> {
        self.0.with_catalog(handshake::charter)
    }

    pub fn greeting(&mut self) -> Result<Greeting> {
        self.0.with_catalog(handshake::greeting)
    }

    pub fn welcome(&mut self, peer: &Peer, greeting: &Greeting) -> Result<Welcome> {
        self.0.with_catalog(|session, catalog| handshake::welcome(session, catalog, peer, greeting))
    }

    /// Call as soon as the welcome arrives, since it sets the clock.
    pub fn accept(&mut self, welcome: &Welcome, round_trip: Duration) -> Result<Accepted> {
        handshake::follow(&mut self.0, welcome, round_trip)?;
        self.0.with_catalog(|session, catalog| handshake::accept(session, catalog, welcome))
    }

    /// What this node has of all that comes by `link`.
    pub fn position(&mut self, link: Link) -> Result<Position> {
        self.read(|work| Neighbour::load(&mut work.records, link).and_then(|it| Position::read(work, link, &it)))
    }

    /// The tables of `upstream` that do not sync with this node, although no rule here says so.
    pub fn left_out(&mut self, upstream: &Position) -> Result<Vec<String>> {
        let catalog = self.0.catalog()?;
        let off = self.0.settings.rules.iter().filter(|(_, it)| it.direction == branchline_model::Direction::None);
        let off: Vec<&String> = off.map(|(name, _)| name).collect();
        Ok(upstream.unpaired(&catalog).into_iter().filter(|name| find_table(name, &off).is_none()).collect())
    }

    /// Cheap: whether a package for that position might carry something.
    pub fn has_news(&mut self, link: Link, position: &Position) -> Result<bool> {
        self.read(|work| package::has_news(work, link, position))
    }

    /// Writes what the neighbour at `position` lacks, of the tables named in `only` or else of all.
    pub fn package(
        &mut self,
        link: Link,
        position: &Position,
        only: &[String],
        out: &mut (dyn Write + Send),
        watch: &dyn Watch,
    ) -> Result<Packed> {
        let catalog = self.0.catalog()?;
        package::package(&mut self.0, &catalog, (link, position), only, out, watch).map_err(stale_after_migration)
    }

    /// Given the same package again, it goes on after the parts that are committed.
    pub fn apply(&mut self, link: Link, package: &mut (dyn Read + Send), watch: &dyn Watch) -> Result<Applied> {
        let catalog = self.0.catalog()?;
        apply::apply(&mut self.0, &catalog, link, package, watch).map_err(stale_after_migration)
    }

    /// Tries the rows that wait from `link` again, if anything may have released them.
    pub fn retry(&mut self, link: Link, watch: &dyn Watch) -> Result<Applied> {
        self.0.with_catalog(|session, catalog| apply::retry(session, catalog, link, (false, None), watch))
    }

    pub fn status(&mut self) -> Result<Status> {
        self.read(|work| {
            let (catalog, upstream) = (work.catalog, Neighbour::load(&mut work.records, Link::Upstream)?);
            let cursors: Vec<_> =
                catalog.tables.iter().map(|table| (table.at, upstream.confirmed(table.id()).seq)).collect();
            let link = catalog.has_upstream.then_some((Link::Upstream, cursors));
            let unsent = link.map(|link| backlogs(work, &[link])).transpose()?.and_then(|mut it| it.pop());
            let Backlog { rows: unsent, since: unsent_since } = unsent.unwrap_or_default();
            Ok(Status {
                tables: catalog.tables.len() as u64,
                rows: catalog.tables.iter().map(|table| work.head.tally(table.id()).rows).sum(),
                unsent,
                unsent_since,
                waiting: work.waiting(None),
                waiting_upstream: upstream.waiting_there,
            })
        })
    }

    /// What is yet to go over each link, whose node was last seen at that position.
    pub fn backlogs(&mut self, links: &[(Link, Position)]) -> Result<Vec<Backlog>> {
        self.read(|work| {
            let cursors = |(link, position): &(Link, Position)| {
                let pairs = position.pairs(work.catalog, *link).into_iter();
                let reached =
                    pairs.map(|it| (it.table.at, it.stand.cursor.point(it.layout).map_or(Seq(0), |at| at.seq)));
                (*link, reached.collect())
            };
            backlogs(work, &links.iter().map(cursors).collect::<Vec<_>>())
        })
    }

    /// Every table of the database, by name.
    pub fn tables(&mut self) -> Result<Vec<Ruled>> {
        let (roster, _) = self.0.roster()?;
        let schema = patiently(|| Ok(self.0.store.schema()?))?;
        Ok(ruled(&schema, &self.0.settings.rules, &roster))
    }

    /// As [`examine`](crate::examine), and what differs from upstream's tables as of the last contact.
    pub fn findings(&mut self) -> Result<Vec<Finding>> {
        let (roster, head) = self.0.roster()?;
        doctor::findings(self.0.store.as_mut(), &self.0.settings.rules, roster, Some(&head))
    }

    /// Items stream to `each`, which returns false to stop.
    pub fn review(&mut self, selection: &Selection, each: &mut dyn FnMut(Item) -> bool) -> Result<()> {
        let catalog = self.0.catalog()?;
        listing::review(&mut self.0, &catalog, selection, each)
    }

    pub fn log(&mut self, selection: &Selection, each: &mut dyn FnMut(Item) -> bool) -> Result<()> {
        let catalog = self.0.catalog()?;
        listing::history(&mut self.0, &catalog, Shelf::Log, selection, each)
    }

    pub fn bin(&mut self, selection: &Selection, each: &mut dyn FnMut(Item) -> bool) -> Result<()> {
        let catalog = self.0.catalog()?;
        listing::history(&mut self.0, &catalog, Shelf::Bin, selection, each)
    }

    pub fn decide(&mut self, selection: &Selection, decision: Decision, watch: &dyn Watch) -> Result<Decided> {
        self.0.with_catalog(|session, catalog| decide::decide(session, catalog, selection, decision, watch))
    }

    /// Puts back items of the bin, or losing values from the log.
    pub fn restore(&mut self, selection: &Selection, watch: &dyn Watch) -> Result<Restored> {
        self.0.with_catalog(|session, catalog| apply::restore(session, catalog, selection, watch))
    }

    /// The rules that decisions have set and the settings do not have: table, key and value.
    pub fn decided(&mut self) -> Result<Vec<(String, &'static str, &'static str)>> {
        let (decided, mut rules) = (self.0.roster()?.0.decided, Vec::new());
        for (table, verdict) in decided {
            let stated = self.0.settings.rules.iter().find(|(name, _)| find_table(name, &[&table]).is_some());
            let (table, stated) =
                stated.map_or((table, TableRules::default()), |(name, it)| (name.clone(), it.clone()));
            if verdict.translate && stated.key_collisions == KeyCollisions::Review {
                rules.push((table.clone(), "key_collisions", "translate"));
            }
            match (stated.differences, verdict.differences) {
                (Differences::Review, Differences::Upstream) => rules.push((table, "differences", "upstream")),
                (Differences::Review, Differences::Own) => rules.push((table, "differences", "own")),
                _ => {}
            }
        }
        Ok(rules)
    }

    /// Upstream's side of [`Replica::adopt`], [`Replica::verify`] and [`Replica::explain`].
    pub fn answer(&mut self, link: Link, query: &Query, watch: &dyn Watch) -> Result<Reply> {
        self.0.with_catalog(|session, catalog| query::answer(session, catalog, link, query, watch))
    }

    /// Call before a run's first package. Compares tables that were filled before joining and have not synced yet,
    /// so that only what differs moves.
    pub fn adopt(
        &mut self,
        upstream: &Position,
        dry_run: bool,
        ask: Ask<'_>,
        watch: &dyn Watch,
    ) -> Result<Vec<Compared>> {
        self.0.with_catalog(|session, catalog| compare::adopt(session, catalog, upstream, dry_run, ask, watch))
    }

    /// Compares the real rows with upstream's. With `repair`, the next sync carries those that differ.
    pub fn verify(
        &mut self,
        upstream: &Position,
        only: &[String],
        repair: bool,
        ask: Ask<'_>,
        watch: &dyn Watch,
    ) -> Result<Vec<Compared>> {
        self.0.with_catalog(|session, catalog| compare::verify(session, catalog, (upstream, only), repair, ask, watch))
    }

    /// `key` is as typed, or empty for the table itself. Without `ask`, only this end is told.
    pub fn explain(&mut self, table: &str, key: &[String], ask: Option<Ask<'_>>) -> Result<Explanation> {
        let catalog = self.0.catalog()?;
        explain::explain(&mut self.0, &catalog, table, key, ask)
    }

    /// One row as it is here and upstream. `key` is as typed.
    pub fn both_rows(&mut self, table: &str, key: &[String], ask: Ask<'_>) -> Result<[NamedRow; 2]> {
        let catalog = self.0.catalog()?;
        explain::both_rows(&mut self.0, &catalog, table, key, ask)
    }

    /// Folds pending hints, and prunes the journal, the log and the bin. Cheap when there is nothing to do.
    pub fn tidy(&mut self, watch: &dyn Watch) -> Result<()> {
        self.0.with_catalog(|session, catalog| tidy::tidy(session, catalog, watch))
    }

    /// Puts back missing triggers, and scans every table for changes that no hint reported.
    pub fn recover(&mut self, watch: &dyn Watch) -> Result<Vec<Recovered>> {
        self.0.catalog = None;
        self.0.with_catalog(|session, catalog| {
            want_scans(session, catalog)?;
            let mut found: Vec<Recovered> = fold(session, catalog, watch)?.into_values().collect();
            found.sort_by(|a, b| a.table.cmp(&b.table));
            Ok(found)
        })
    }

    /// One transaction on the caller's own records, whose keys start with `n`. `work` may be run again.
    pub fn records<T>(&mut self, mode: Mode, mut work: impl FnMut(&mut dyn Tx) -> Result<T>) -> Result<T> {
        self.0.records(mode, |records, _| {
            records.written = mode != Mode::Read;
            work(records.tx.as_mut())
        })
    }

    /// Removes everything of Branchline's. Without `force`, it refuses while rows are unsent or wait.
    pub fn leave(mut self, force: bool) -> Result<()> {
        if !force {
            // Unfolded hints would count as unsent even if they changed nothing.
            self.0.with_catalog(|session, catalog| {
                catalog
                    .has_upstream
                    .then(|| look_for_unhinted(session, catalog).and_then(|()| fold(session, catalog, &())))
                    .transpose()
            })?;
            let Status { unsent, waiting, waiting_upstream, .. } = self.status()?;
            let held = waiting + waiting_upstream;
            if unsent + held > 0 {
                return Err(Error::Usage(format!(
                    "Rows would be left behind: {unsent} unsent and {held} waiting for review. Sync and settle them first, or add --force."
                )));
            }
        }
        self.0.patiently(true, |store| Ok(store.uninstall()?))
    }

    fn read<T>(&mut self, mut work: impl FnMut(&mut Work<'_>) -> Result<T>) -> Result<T> {
        self.0.with_catalog(|session, catalog| session.transact(catalog, Mode::Read, Scope::Records, &mut work))
    }
}

/// Half a package cannot be taken back, so the caller starts again.
fn stale_after_migration(error: Error) -> Error {
    if error.is_schema_change() { Error::StalePackage } else { error }
}
