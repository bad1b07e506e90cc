//! Puts values from the bin or the log back. That is a change made here, so it travels like any other.
//!
//! It goes from the newest item to the oldest. That is the order that constraints allow, so a run of any size is
//! undone a part at a time.

use std::collections::{BTreeMap, BTreeSet};

use branchline_model::{Amount, Key, MICROS_PER_SECOND, Row, find_table, match_names};
use branchline_store::Mode;

use super::undo::{Arrived, Undo, undo};
use crate::catalog::{Catalog, Synced};
use crate::fold::fold;
use crate::listing::past_events;
use crate::session::{Scope, Session};
use crate::state::history::{Batch, Event};
use crate::state::records::Shelf;
use crate::{Error, Kind, Restored, Result, Selection, Step, Watch};

/// By position in the catalog, and key.
type Undos = BTreeMap<(usize, Key), Undo>;

struct Restorer<'a> {
    session: &'a mut Session,
    catalog: &'a Catalog,
    watch: &'a dyn Watch,
    next: Undos,
    /// What is left to the end, because it may depend on an older item.
    last: Undos,
    run: Option<u64>,
    restored: Restored,
}

pub fn restore(session: &mut Session, catalog: &Catalog, selection: &Selection, watch: &dyn Watch) -> Result<Restored> {
    let batches = chosen(session, selection)?;
    fold(session, catalog, watch)?;
    let (next, last, run, restored) = Default::default();
    let mut it = Restorer { session, catalog, watch, next, last, run, restored };
    for (first, (shelf, chosen)) in batches.into_iter().rev() {
        if it.next.len() >= it.session.pace().rows {
            it.carry_out()?;
        }
        let Some(batch) = it.session.records(Mode::Read, |records, _| Batch::load(records, shelf, first))? else {
            continue;
        };
        it.add(first, &batch, &chosen);
    }
    loop {
        let open = it.next.len() + it.last.len();
        it.next.append(&mut it.last);
        let refused = it.carry_out()?;
        if refused.is_empty() || refused.len() == open {
            it.restored.refused.extend(refused);
            it.restored.refused.sort_by_key(|(id, _)| *id);
            it.restored.refused.dedup_by_key(|(id, _)| *id);
            return Ok(it.restored);
        }
    }
}

/// By its first id, each batch's shelf and the places of its chosen events.
fn chosen(session: &mut Session, selection: &Selection) -> Result<BTreeMap<u64, (Shelf, Vec<u32>)>> {
    let (mut batches, mut unknown) = (BTreeMap::new(), BTreeSet::from_iter(selection.ids.iter().flatten()));
    // A run's losing edits never took effect here, so undoing the run leaves them out.
    for shelf in [Shelf::Bin, Shelf::Log].into_iter().take(if selection.ids.is_some() { 2 } else { 1 }) {
        past_events(session, shelf, selection, &mut |_, (first, _), events| {
            events.iter().for_each(|(id, _)| _ = unknown.remove(id));
            batches.insert(first, (shelf, events.iter().map(|(id, _)| (id - first) as u32).collect()));
            Ok(true)
        })?;
    }
    let no_run = selection.run.filter(|_| batches.is_empty()).map(|run| format!("nothing from run {run}"));
    match unknown.first().map(|id| format!("no item {id}")).or(no_run) {
        Some(what) => Err(Error::Usage(format!("The bin has {what}. `branchline bin list` shows what it has."))),
        None => Ok(batches),
    }
}

impl Restorer<'_> {
    /// Returns the items that were refused, whose rows are then in `last`.
    fn carry_out(&mut self) -> Result<Vec<(u64, String)>> {
        let (mut undos, mut refused) = (std::mem::take(&mut self.next).into_iter().peekable(), Vec::new());
        while undos.peek().is_some() {
            let part: Vec<_> = undos.by_ref().take(self.session.pace().rows).collect();
            let run = self.run;
            let reasons;
            (reasons, self.run) =
                self.session.transact(self.catalog, Mode::Apply, Scope::Tables, |work| undo(work, &part, run))?;
            for ((key, undo), reason) in part.into_iter().zip(reasons) {
                match reason {
                    None => self.restored.rows += u64::from(undo.arrived.is_none()),
                    Some(why) => {
                        refused.push((undo.id, why));
                        self.last.insert(key, undo);
                    }
                }
            }
            self.watch.step(Step::Retried { rows: self.restored.rows })?;
        }
        Ok(refused)
    }

    fn add(&mut self, first: u64, batch: &Batch, chosen: &[u32]) {
        let catalog = self.catalog;
        let names: Vec<&String> = catalog.tables.iter().map(|table| &table.name).collect();
        let table = find_table(&batch.table, &names).map(|at| &catalog.tables[at]);
        let (slots, columns): (Vec<usize>, Vec<&String>) =
            table.into_iter().flat_map(Synced::columns).map(|(slot, it)| (slot, &it.name)).unzip();
        let slots: Vec<_> = match_names(&batch.columns, &columns).into_iter().map(|at| Some(slots[at?])).collect();
        for (at, event) in chosen.iter().rev().filter_map(|at| Some((*at, batch.events.get(*at as usize)?))) {
            let added = table
                .ok_or("Its table no longer syncs.")
                .and_then(|table| self.add_event(table, &slots, (first, at), event, batch.at));
            self.restored.refused.extend(added.err().map(|why| (first + u64::from(at), why.into())));
        }
    }

    /// `slots` are the table's, by those of the batch. The oldest value of a column is the one to go back to.
    fn add_event(
        &mut self,
        table: &Synced,
        slots: &[Option<usize>],
        (first, at): (u64, u32),
        event: &Event,
        applied: i64,
    ) -> Result<(), &'static str> {
        let (id, engine) = (first + u64::from(at), self.catalog.engine);
        let fitted = |mut key: Row| table.fit_key(&mut key, engine).ok().map(|()| key);
        let key = fitted(event.key.clone()).ok_or("Its table has another key now.")?;
        if event.other.1.is_empty() && event.kind != Kind::Deletion {
            return Err("It is a deletion that was not carried out, so it has no values.");
        }
        if let Some(new) =
            event.moved_to().and_then(fitted).filter(|new| !self.next.contains_key(&(table.at, Key::of(new))))
        {
            // The mover's clock may be a little ahead.
            let arrived =
                Arrived { from: key.clone(), moved: event.kept.0, by: applied.saturating_add(MICROS_PER_SECOND) };
            let place = self.last.entry((table.at, Key::of(&new)));
            place.or_insert(Undo { id, key: new, arrived: Some(arrived), ..Undo::default() });
        }
        let place = (table.at, Key::of(&key));
        let newer = self.last.remove(&place);
        let undo = self.next.entry(place).or_insert(newer.unwrap_or_default());
        // A key that had a row before another moved there gets that row back.
        (undo.id, undo.key, undo.arrived) = (id, key, None);
        undo.deleted |= event.kind == Kind::Deletion;
        undo.whole |= event.slot.is_none() && event.kind != Kind::Overwritten;
        for (old, value) in &event.other.1 {
            let Some(slot) = slots.get(*old).copied().flatten() else { continue };
            let new = event.kept.1.iter().find(|(it, _)| it == old && event.kind == Kind::Overwritten);
            let change = new.and_then(|(_, new)| Some(Amount::of(new)?.minus(Amount::of(value)?)));
            let newer = undo.values.get(&slot).map_or(Some(Amount::default()), |(_, change)| *change);
            undo.values.insert(slot, (value.clone(), change.zip(newer).map(|(a, b)| a.plus(b))));
        }
        undo.counted.extend((event.kind == Kind::Overwritten && !event.kept.1.is_empty()).then_some((first, at)));
        Ok(())
    }
}
