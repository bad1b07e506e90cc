//! What two neighbours tell each other before and after packages: tables, rules, clock, positions and lost edits.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use branchline_model::{Key, Link, NodeId, Question, Schema, Stamp, Tracked};
use branchline_store::Mode;
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Synced};
use crate::fold::{fold, rename_tracked};
use crate::position::{Pair, Position};
use crate::session::{Scope, Session};
use crate::state::head::Point;
use crate::state::history::{Batch, Names, Notice, learn_names, names, set_name};
use crate::state::neighbour::{Cursor, Neighbour, Tried};
use crate::state::records::{Shelf, decode, digest};
use crate::state::roster::{Shape, Verdict};
use crate::state::waiting::{Queue, Reason};
use crate::work::Work;
use crate::{Accepted, Peer, Result};

/// One welcome carries about this many bytes of log entries.
const NOTICE_BYTES: usize = 2 << 20;
/// A clock is corrected only by more than this and the round trip, so that jitter causes no writes.
const CLOCK_SLACK: Duration = Duration::from_millis(200);

/// What a node needs to join.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Charter {
    /// Only the tables that sync.
    pub(crate) schema: Schema,
    pub(crate) shapes: Vec<Shape>,
    pub(crate) clock: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Greeting {
    position: Position,
    /// The tokens of the log entries last fetched.
    notices: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Welcome {
    position: Position,
    /// Head office's.
    clock: i64,
    notices: Vec<Notice>,
    more: bool,
    names: Names,
    waiting: u64,
}

impl Greeting {
    /// Downstream's.
    pub fn position(&self) -> &Position {
        &self.position
    }
}

impl Welcome {
    /// Upstream's.
    pub fn position(&self) -> &Position {
        &self.position
    }
}

pub(crate) fn charter(session: &mut Session, catalog: &Catalog) -> Result<Charter> {
    let mut tables = Vec::new();
    for synced in &catalog.tables {
        let mut table = synced.target.table.as_ref().clone();
        // No value will arrive for an excluded column.
        for (_, column) in table.columns.iter_mut().enumerate().filter(|(at, _)| !synced.read.contains(at)) {
            column.nullable |= column.default.is_none();
        }
        tables.push(table);
    }
    tables.sort_by(|a, b| a.name.cmp(&b.name));
    let offset = session.records(Mode::Read, |_, head| Ok(head.offset))?;
    Ok(Charter {
        schema: Schema { engine: catalog.engine, tables, left_alone: Vec::new() },
        shapes: catalog.tables.iter().map(|table| table.shape()).collect(),
        clock: session.store.now()? + offset,
    })
}

pub(crate) fn greeting(session: &mut Session, catalog: &Catalog) -> Result<Greeting> {
    session.transact(catalog, Mode::Read, Scope::Records, |work| {
        let upstream = Neighbour::load(&mut work.records, Link::Upstream)?;
        Ok(Greeting { position: Position::of(catalog, &upstream), notices: upstream.notices })
    })
}

pub(crate) fn welcome(session: &mut Session, catalog: &Catalog, peer: &Peer, greeting: &Greeting) -> Result<Welcome> {
    let link = Link::Downstream(peer.node);
    // A decision made further down holds for the whole domain.
    let news_found = greeting.position.pairs(catalog, link).into_iter().filter_map(|Pair { table, stand, .. }| {
        let (ours, theirs) = (Verdict::of(&table.rules), Verdict::of(&stand.shape.rules));
        (ours.or(theirs) != ours && (table.has_id() || !theirs.translate)).then(|| (table.name.clone(), theirs))
    });
    let (news, amended): (Vec<_>, Arc<Catalog>);
    news = news_found.collect();
    let catalog = if news.is_empty() {
        catalog
    } else {
        amended = session.decide(&news).and_then(|()| session.catalog())?;
        &amended
    };
    let (mut welcome, offset) = session.read_first(catalog, |work| {
        let before = Neighbour::load(&mut work.records, link)?;
        let mut neighbour = before.clone();
        note_position(work, link, &greeting.position, &mut neighbour)?;
        let (notices, more) = outbox(work, peer.node, &greeting.notices)?;
        let mentioned = notices.iter().flat_map(|notice| notice.batch.nodes());
        let names = names(&mut work.records, mentioned.chain([peer.node, work.head.identity.node]))?;
        let (position, waiting) = (Position::read(work, link, &neighbour)?, work.waiting(Some(link)));
        neighbour.told = neighbour.contested.iter().map(|(table, rows)| (*table, digest(rows))).collect();
        if names.get(&peer.node) != Some(&peer.name) {
            set_name(&mut work.records, peer.node, &peer.name);
        }
        if neighbour != before {
            neighbour.save(&mut work.records, link)?;
        }
        Ok((Welcome { position, clock: 0, notices, more, names, waiting }, work.head.offset))
    })?;
    welcome.clock = session.store.now()? + offset;
    Ok(welcome)
}

/// Removes the log entries that the node has fetched, and returns the next ones and whether more follow.
fn outbox(work: &mut Work<'_>, node: NodeId, fetched: &[u64]) -> Result<(Vec<Notice>, bool)> {
    let (mut notices, mut done, mut bytes, prefix) = (Vec::new(), Vec::new(), 0, Shelf::Outbox.at(&[node.0]));
    work.records.visit(&prefix, &[], 16, |_, (address, stored)| {
        let notice: Notice = decode(&stored)?;
        if fetched.contains(&notice.token) {
            done.push(address);
        } else {
            bytes += stored.len();
            notices.push(notice);
        }
        Ok(bytes < NOTICE_BYTES)
    })?;
    done.into_iter().for_each(|address| work.records.remove(address));
    Ok((notices, bytes >= NOTICE_BYTES))
}

/// Takes upstream's tables and rules. Afterwards the catalog may be another.
pub(crate) fn follow(session: &mut Session, welcome: &Welcome, round_trip: Duration) -> Result<()> {
    let clock = session.store.now()?;
    let measured = welcome.clock.saturating_add(round_trip.as_micros() as i64 / 2).saturating_sub(clock);
    let shapes = Some(welcome.position.tables.iter().map(|stand| stand.shape.clone()).collect());
    let (roster, head) = session.roster()?;
    // Clocks are taken to agree, or to differ as much as last time, unless the measurement rules that out.
    let possible = |offset: &i64| u128::from(measured.abs_diff(*offset)) <= (round_trip + CLOCK_SLACK).as_micros();
    let offset = [0, head.offset].into_iter().find(possible).unwrap_or(measured);
    if offset == head.offset && roster.upstream == shapes {
        return Ok(());
    }
    session.amend(|roster, head| {
        roster.upstream.clone_from(&shapes);
        head.offset = offset;
    })
}

pub(crate) fn accept(session: &mut Session, catalog: &Catalog, welcome: &Welcome) -> Result<Accepted> {
    let renamed = settle_contests(session, catalog, welcome)?;
    session.read_first(catalog, |work| {
        let before = Neighbour::load(&mut work.records, Link::Upstream)?;
        let mut upstream = Neighbour { waiting_there: welcome.waiting, ..before.clone() };
        note_position(work, Link::Upstream, &welcome.position, &mut upstream)?;
        if renamed {
            upstream.tried = Tried::default();
        }
        learn_names(&mut work.records, &welcome.names)?;
        let mut run = None;
        for notice in welcome.notices.iter().filter(|notice| !before.notices.contains(&notice.token)) {
            let run = *run.get_or_insert_with(|| work.head.item_ids(1));
            Batch { run, ..notice.batch.clone() }.shelve(&mut work.records, &mut work.head, Shelf::Log)?;
        }
        if !welcome.notices.is_empty() {
            upstream.notices = welcome.notices.iter().map(|notice| notice.token).collect();
        }
        if upstream != before {
            upstream.save(&mut work.records, Link::Upstream)?;
        }
        Ok(Accepted { more: welcome.more, waiting_upstream: welcome.waiting, renamed })
    })
}

/// Names the rows whose ids collide upstream, or passes them on to the node below that made them. Says whether it
/// named any.
fn settle_contests(session: &mut Session, catalog: &Catalog, welcome: &Welcome) -> Result<bool> {
    let mut renamed = false;
    for Pair { table, stand, .. } in
        welcome.position.pairs(catalog, Link::Upstream).into_iter().filter(|it| it.table.translated())
    {
        let mut births =
            session.transact(catalog, Mode::Read, Scope::Records, |work| uncontested(work, table, welcome))?;
        births.extend(stand.contested.iter().cloned());
        if births.is_empty() {
            continue;
        }
        fold(session, catalog, &())?;
        renamed |= session.transact(catalog, Mode::Fold, Scope::Tables, |work| {
            let mut makers: BTreeMap<Option<Link>, Vec<(Key, Stamp)>> = BTreeMap::new();
            for ((key, birth), row) in births.iter().zip(work.tracked(table, &births.keys().collect::<Vec<_>>())?) {
                if let Some(row) = row.filter(|row| row.alive() && row.lineage.birth == *birth) {
                    let below =
                        row.mark.via.filter(|via| *via != Link::Upstream && birth.node != work.head.identity.node);
                    makers.entry(below).or_default().push((key.clone(), *birth));
                }
            }
            let own = makers.remove(&None).unwrap_or_default().into_iter().collect();
            for (link, rows) in makers.into_iter().filter_map(|(link, rows)| Some((link?, rows))) {
                let mut below = Neighbour::load(&mut work.records, link)?;
                let known = below.contested.entry(table.id()).or_default();
                let all: BTreeMap<Key, Stamp> = known.iter().cloned().chain(rows).collect();
                if !all.iter().eq(known.iter().map(|(key, birth)| (key, birth))) {
                    *known = all.into_iter().collect();
                    below.save(&mut work.records, link)?;
                }
            }
            rename_tracked(work, table, &own)
        })?;
    }
    Ok(renamed)
}

/// The rows here whose collision upstream will never contest: it was restored and may have forgotten the other row,
/// or it took this one for a copy.
fn uncontested(work: &mut Work<'_>, table: &Synced, welcome: &Welcome) -> Result<BTreeMap<Key, Stamp>> {
    let mut offered = BTreeMap::new();
    if work.head.counts(Link::Upstream, table.id()).asked > 0 {
        Queue { table: table.id(), link: Link::Upstream }.visit(&mut work.records, &[], |_, waiting| {
            let collides = matches!(waiting.reason, Reason::Asked(Question::Collision | Question::Difference));
            offered
                .extend((collides && waiting.stranger).then(|| (Key::of(&waiting.change.key), waiting.change.offered)));
            true
        })?;
    }
    let confirmed = Neighbour::load(&mut work.records, Link::Upstream)?.confirmed(table.id()).seq;
    let settled =
        |row: &Tracked| welcome.waiting == 0 && row.mark.via != Some(Link::Upstream) && row.mark.up <= confirmed;
    let rows = work.tracked(table, &offered.keys().collect::<Vec<_>>())?;
    let birth = |((key, offered), row): ((Key, bool), Option<Tracked>)| {
        Some((key, row.filter(|row| offered || settled(row))?.lineage.birth))
    };
    Ok(offered.into_iter().zip(rows).filter_map(birth).collect())
}

/// Notes how far the neighbour has come. A cursor that names a commit unknown here means that this database was
/// restored. It has then also lost what it received since the backup, some of which the neighbour would never send
/// back unasked.
fn note_position(work: &mut Work<'_>, link: Link, theirs: &Position, neighbour: &mut Neighbour) -> Result<()> {
    for Pair { table, stand, layout, .. } in theirs.pairs(work.catalog, link) {
        let (id, mut confirmed) = (table.id(), stand.cursor.point(layout).unwrap_or_default());
        let lost = match stand.cursor {
            Cursor::At { point, .. } if !work.knows(table, neighbour, point)? => {
                confirmed = Point::default();
                neighbour.restores.insert(id, point.mark) != Some(point.mark)
            }
            // A node that has taken over another's tracking is new here, and yet has rows from here.
            Cursor::Lost => !neighbour.cursors.contains_key(&id),
            _ => false,
        };
        if lost {
            neighbour.cursors.insert(id, Cursor::Lost);
            // The neighbour's next cursor must be one that the backup does not know, in case it is restored again.
            (work.head.seq, work.head.tally(id).point) = (work.point.seq, work.point);
        }
        if stand.cursor == Cursor::Lost {
            Queue { table: id, link }.note_restore(&mut work.records)?;
            if link == Link::Upstream && !table.counters.is_empty() {
                neighbour.keep_sent(&mut work.records, id)?;
            }
        }
        neighbour.confirmed.insert(id, confirmed);
    }
    Ok(())
}
