//! Brings tracking up to date with the real rows.

mod cascade;
mod hints;
mod keyless;
mod rename;
mod scan;
mod witness;

use std::collections::BTreeMap;

use branchline_model::{Engine, Key, Seq, Sighting, Stamp, Tracked};
use branchline_store::{Lock, Mode};

pub use hints::fold_hints;
pub use keyless::{fold_keyless, spelling};
pub use rename::{next_name, rename_tracked};
pub use scan::{Stride, read_on, step as scan_step};

use crate::catalog::{Catalog, Sight, Synced};
use crate::session::{Scope, Session};
use crate::state::revision::Revision;
use crate::work::Work;
use crate::{Recovered, Result, Watch};

/// What is known of a change besides the row itself.
#[derive(Clone, Debug, Default)]
pub struct Clue {
    /// By head office's clock.
    pub at: i64,
    /// When it was inserted, if a hint says.
    pub born: Option<i64>,
    pub reinserted: bool,
    pub found: bool,
    pub moved_to: Option<Key>,
}

/// A key whose real row differs from its tracking.
pub struct Folded {
    pub key: Key,
    pub was_alive: bool,
    pub row: Tracked,
}

/// By position in the catalog.
pub type Tallies = BTreeMap<usize, Recovered>;

/// The tables that want a scan, each with the number of scans that will then be done.
type Unscanned = Vec<(usize, u64)>;

/// What a fold needs to know of its transaction.
struct Moment {
    stamp: Stamp,
    seq: Seq,
    /// The table's changes up to here have left this node.
    sent: Seq,
}

impl Moment {
    fn fold(&self, table: &Synced, old: Option<&Tracked>, sight: Option<&Sight>, clue: &Clue) -> Option<Tracked> {
        let sighting = sight.map(|Sight { prints, amounts }| Sighting {
            prints,
            unset: &table.unset,
            heirs: &table.entry.heirs,
            reinserted: clue.reinserted && table.serial_key,
            found: clue.found,
            born: clue.born.unwrap_or(clue.at),
            amounts,
            sent: self.sent,
        });
        let mut new = Tracked::fold(old, sighting, self.stamp, self.seq);
        if let Some(tombstone) = new.as_mut().filter(|new| !new.alive()) {
            tombstone.moved_to.clone_from(&clue.moved_to);
        }
        new
    }
}

impl Work<'_> {
    fn moment(&self, table: &Synced, clue: &Clue) -> Moment {
        let sent = self.sent.as_ref().map_or(Seq(u64::MAX), |sent| sent.get(&table.id()).copied().unwrap_or_default());
        Moment { stamp: self.stamp(clue.at), seq: self.point.seq, sent }
    }

    /// The clue to a change that no hint reported.
    pub fn no_clue(&self) -> Clue {
        Clue { at: self.now, ..Clue::default() }
    }

    /// The key's tracking after this sight of its row, if that differs.
    pub fn compare(
        &mut self,
        table: &Synced,
        old: Option<&Tracked>,
        sight: Option<&Sight>,
        clue: &Clue,
    ) -> Option<Tracked> {
        let new = self.moment(table, clue).fold(table, old, sight, clue);
        if let Some(old) = old.filter(|old| old.alive() && (new.is_some() || clue.reinserted)) {
            self.follow_cascades(table, old, new.as_ref().unwrap_or(old), clue);
        }
        new
    }

    /// MySQL's cascades fire no trigger, so the tables that they may have reached are scanned.
    fn follow_cascades(&mut self, table: &Synced, old: &Tracked, new: &Tracked, clue: &Clue) {
        let catalog = self.catalog;
        for reference in catalog.children_of(table).filter(|_| catalog.engine == Engine::Mysql) {
            let slots = reference.parent.places.iter().flatten().filter_map(|at| at.checked_sub(table.key_width()));
            let edited = new.alive() && { slots }.any(|slot| old.cell(slot).print != new.cell(slot).print);
            let reached = (reference.on_delete && (clue.reinserted || !new.alive()))
                || (reference.on_update && (edited || clue.moved_to.is_some()));
            if let Some(child) = reference.child.table.filter(|_| reached) {
                self.head.tally(catalog.tables[child].id()).want_scan();
            }
        }
    }

    /// The real rows under the sorted `keys`.
    fn sights(&mut self, table: &Synced, keys: &[&Key]) -> Result<Vec<Option<Sight>>> {
        let mut sights = Vec::from_iter(keys.iter().map(|_| None));
        self.each_row(table, keys, Lock::None, |at, row| {
            sights[at] = Some(table.sight(&row));
            true
        })?;
        Ok(sights)
    }

    pub fn fold_keys(&mut self, table: &Synced, clues: &BTreeMap<Key, Clue>) -> Result<()> {
        let keys: Vec<&Key> = clues.keys().collect();
        let (tracked, sights) = (self.tracked(table, &keys)?, self.sights(table, &keys)?);
        let exists = |key: &Key| keys.binary_search(&key).is_ok_and(|at| sights[at].is_some());
        let mut folded = Vec::new();
        for (((key, clue), old), sight) in clues.iter().zip(tracked).zip(&sights) {
            // A key may have changed several times since the last fold.
            let moves = std::iter::successors(clue.moved_to.as_ref(), |key| clues.get(*key)?.moved_to.as_ref());
            let moved_to = moves.take(16).find(|key| exists(key)).cloned();
            let clue = Clue { moved_to, found: clue.found && old.is_none(), ..*clue };
            // A row that went before the first scan still needs its tombstone, or a copy would bring it back.
            let unseen = Sight { prints: Vec::new(), amounts: Vec::new() };
            let found =
                (clue.found && sight.is_none()).then(|| self.compare(table, None, Some(&unseen), &clue)).flatten();
            if let Some(row) = self.compare(table, old.as_ref().or(found.as_ref()), sight.as_ref(), &clue) {
                folded.push(Folded { key: key.clone(), was_alive: old.as_ref().is_some_and(Tracked::alive), row });
            }
        }
        self.store_folded(table, &folded).map(drop)
    }

    /// Stores what a fold found, which is sorted, and counts it.
    pub fn store_folded(&mut self, table: &Synced, folded: &[Folded]) -> Result<Recovered> {
        let revisions = folded.iter().map(|it| Revision { key: &it.key, was_alive: it.was_alive, row: &it.row });
        self.revise(table, &revisions.collect::<Vec<_>>())
    }

    /// The tables with hints, each with their number up to `limit`.
    pub fn hinted(&mut self, limit: usize) -> Result<Vec<(u32, usize)>> {
        Ok(if self.catalog.by_scan {
            Vec::new()
        } else {
            self.records.tx.count_hints(&self.catalog.targets(), limit)?
        })
    }

    pub fn unscanned(&self) -> Unscanned {
        let wanted = |table: &Synced| {
            let tally = self.head.tables.get(&table.id()).filter(|tally| tally.needs_scan())?;
            Some((table.at, tally.scans_wanted))
        };
        self.catalog.tables.iter().filter_map(wanted).collect()
    }
}

/// Makes the next fold scan every table.
pub fn want_scans(session: &mut Session, catalog: &Catalog) -> Result<()> {
    session.transact(catalog, Mode::Fold, Scope::Records, |work| {
        catalog.tables.iter().for_each(|table| work.head.tally(table.id()).want_scan());
        Ok(())
    })
}

/// Makes the next fold scan the tables whose changes no hint may have reported.
pub fn look_for_unhinted(session: &mut Session, catalog: &Catalog) -> Result<()> {
    if catalog.by_scan {
        return want_scans(session, catalog);
    }
    for at in session.transact(catalog, Mode::Read, Scope::Records, witness::missing)? {
        let limit = session.pace().rows;
        session
            .transact(catalog, Mode::Fold, Scope::Tables, |work| witness::replace(work, &catalog.tables[at], limit))?;
    }
    Ok(())
}

/// Folds all that was committed before the call, and returns what only scans found. Writes nothing when idle.
pub fn fold(session: &mut Session, catalog: &Catalog, watch: &dyn Watch) -> Result<Tallies> {
    let (hints, mut scans) = session.transact(catalog, Mode::Read, Scope::Records, |work| {
        Ok((work.hinted(i32::MAX as usize)?.iter().map(|(_, count)| count).sum::<usize>(), work.unscanned()))
    })?;
    // An application that writes faster than this must not keep the fold from ending.
    let (mut pace, mut taken) = (session.pace(), 0);
    while hints > 0 && taken < hints + 2 * pace.rows {
        let drained;
        (drained, scans) = session.transact(catalog, Mode::Fold, Scope::Tables, |work| {
            Ok((fold_hints(work, pace.rows)?, work.unscanned()))
        })?;
        if drained {
            break;
        }
        taken += pace.rows;
        session.paced(&mut pace, None);
    }
    let mut tallies = Tallies::new();
    while let Some((at, wanted)) = scans.iter().copied().find(|(at, _)| !tallies.contains_key(at)) {
        let found;
        (found, scans) = scan::finish(session, catalog, &catalog.tables[at], wanted, watch)?;
        tallies.insert(at, found);
    }
    Ok(tallies)
}
