//! Puts values from the bin or the log back. That is a change made here, so it travels like any other.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use branchline_model::{Change, Edit, Effect, Key, Link, Row, Stamp, Tracked, Value, match_names};
use branchline_store::{Lock, Mode};

use super::arrival::Arrival;
use super::job::{Job, State};
use super::settle::{Occasion, carry_out};
use crate::catalog::{Catalog, Synced};
use crate::fold::fold;
use crate::listing::past_events;
use crate::session::{Scope, Session};
use crate::state::history::{Batch, Event};
use crate::state::neighbour::Neighbour;
use crate::state::records::Shelf;
use crate::state::waiting::Reason;
use crate::work::Work;
use crate::{Error, Kind, Restored, Result, Selection, Step, Watch};

/// The values that one row is to get back, by slot, and the first item that they come from.
struct Undo {
    id: u64,
    key: Row,
    values: BTreeMap<usize, Value>,
    /// They are all that the row had, so it can be inserted again.
    whole: bool,
    /// The row was deleted, so one that has its key now is another.
    deleted: bool,
}

pub fn restore(session: &mut Session, catalog: &Catalog, selection: &Selection, watch: &dyn Watch) -> Result<Restored> {
    let (mut undos, mut restored, mut found) = (BTreeMap::new(), Restored::default(), BTreeSet::new());
    // A run's losing edits never took effect here, so undoing the run leaves them out.
    for shelf in [Shelf::Bin, Shelf::Log].into_iter().take(if selection.ids.is_some() { 2 } else { 1 }) {
        past_events(session, shelf, selection, &mut |_, batch, events| {
            for (id, event) in events {
                found.insert(id);
                if let Err(why) = add(&mut undos, catalog, batch, id, event) {
                    restored.refused.push((id, why.into()));
                }
            }
            Ok(true)
        })?;
    }
    let unknown = selection.ids.iter().flatten().find(|id| !found.contains(id)).map(|id| format!("no item {id}"));
    if let Some(what) =
        unknown.or(selection.run.filter(|_| found.is_empty()).map(|run| format!("nothing from run {run}")))
    {
        return Err(Error::Usage(format!("The bin has {what}. `branchline bin list` shows what it has.")));
    }
    fold(session, catalog, watch)?;
    let (mut open, mut run): (Vec<_>, _) = (undos.iter().collect(), None);
    // A row may need one from a later part.
    loop {
        let (mut refused, before) = (Vec::new(), restored.rows);
        for part in open.chunks(session.pace().rows) {
            let reasons;
            (reasons, run) = session.transact(catalog, Mode::Apply, Scope::Tables, |work| undo(work, part, run))?;
            restored.rows += reasons.iter().filter(|reason| reason.is_none()).count() as u64;
            refused.extend(part.iter().zip(reasons).filter_map(|(undo, reason)| Some((*undo, reason?))));
            watch.step(Step::Retried { rows: restored.rows })?;
        }
        if refused.is_empty() || restored.rows == before {
            restored.refused.extend(refused.into_iter().map(|((_, undo), why)| (undo.id, why)));
            return Ok(restored);
        }
        open = refused.into_iter().map(|(undo, _)| undo).collect();
    }
}

/// Events come oldest first, and the oldest value of a column is the one to go back to.
fn add(
    undos: &mut BTreeMap<(usize, Key), Undo>,
    catalog: &Catalog,
    batch: &Batch,
    id: u64,
    event: Event,
) -> Result<(), &'static str> {
    let names: Vec<&String> = catalog.tables.iter().map(|table| &table.name).collect();
    let table = match_names(&[&batch.table], &names).pop().flatten().map(|at| &catalog.tables[at]);
    let (table, mut key) = (table.ok_or("Its table no longer syncs.")?, event.key);
    table.fit_key(&mut key, catalog.engine).map_err(|_| "Its table has another key now.")?;
    if event.other.1.is_empty() && event.kind != Kind::Deletion {
        return Err("It is a deletion that was not carried out, so it has no values.");
    }
    let (slots, columns): (Vec<usize>, Vec<&String>) = table.columns().map(|(slot, it)| (slot, &it.name)).unzip();
    let places = match_names(&batch.columns, &columns);
    let undo = undos.entry((table.at, Key::of(&key))).or_insert(Undo {
        id,
        key,
        values: BTreeMap::new(),
        whole: false,
        deleted: false,
    });
    undo.deleted |= event.kind == Kind::Deletion;
    undo.whole |= event.slot.is_none() && event.kind != Kind::Overwritten;
    for (old, value) in event.other.1 {
        if let Some(place) = places.get(old).copied().flatten() {
            undo.values.entry(slots[place]).or_insert(value);
        }
    }
    Ok(())
}

type Outcome = (Vec<Option<String>>, Option<u64>);

/// Says for each row why it could not be restored, and names the run.
fn undo(work: &mut Work<'_>, undos: &[(&(usize, Key), &Undo)], run: Option<u64>) -> Result<Outcome> {
    let (catalog, mut jobs) = (work.catalog, Vec::new());
    for undos in undos.chunk_by(|a, b| a.0.0 == b.0.0) {
        let (table, keys) = (&catalog.tables[undos[0].0.0], undos.iter().map(|it| &it.0.1).collect::<Vec<_>>());
        let (tracked, rows) = (work.tracked(table, &keys)?, work.rows(table, &keys, Lock::Update)?);
        for (((_, undo), ours), row) in undos.iter().zip(tracked).zip(rows) {
            jobs.push(job(work, table, undo, ours, row));
        }
    }
    let mut occasion = Occasion::apart(Link::Upstream, Neighbour::default(), None, run);
    carry_out(work, &mut occasion, &mut jobs)?;
    let why = |reason: &Reason| match reason {
        Reason::Misfit { column, cause } => format!("Column {column}: {cause}."),
        // Nothing follows by itself here.
        Reason::Refused { cause, .. } => cause.split_inclusive(". ").next().unwrap_or_default().trim().into(),
        Reason::Asked(_) => "It needs a decision.".into(),
    };
    Ok((jobs.iter().map(|job| job.reason().map(why)).collect(), occasion.run))
}

fn job<'a>(work: &mut Work<'_>, table: &'a Synced, undo: &Undo, ours: Option<Tracked>, row: Option<Row>) -> Job<'a> {
    let stamp = work.stamp(work.now);
    let edit = |(slot, value): (&usize, &Value)| Edit {
        slot: *slot,
        value: value.clone(),
        stamp,
        base: Stamp::NONE,
        confirmed: None,
        counter: None,
    };
    let change =
        Change { key: undo.key.clone(), stamp, edits: undo.values.iter().map(edit).collect(), ..Change::default() };
    let mut job = Job::new(table, Cow::Owned(Arrival::new(table, work.catalog.engine, change, |_| {})), None);
    (job.undoes, job.ours, job.row) = (true, ours, row);
    let edits = job.arrival.change.edits.iter().enumerate();
    let differing: Vec<usize> =
        edits.filter(|(_, it)| job.before(table.key_width() + it.slot) != Some(&it.value)).map(|it| it.0).collect();
    match (job.arrival.misfit.as_deref(), &job.row) {
        (Some(misfit), _) => job.wait(misfit.clone()),
        (_, Some(_)) if differing.is_empty() => job.state = State::Done,
        (_, Some(_)) if undo.deleted => job.wait(Reason::refused("Another row has its key now.")),
        (_, Some(_)) => job.merged.effect = Effect::Update(differing),
        (_, None) if undo.whole => job.merged.effect = Effect::Insert,
        (_, None) => job.wait(Reason::refused("Its row has been deleted since, and must be restored first.")),
    }
    if job.state == State::Open {
        let places = 0..table.key_width() + table.slots.len();
        let row: Row = places.map(|place| job.after(place).cloned().unwrap_or(Value::Null)).collect();
        let new = work.compare(table, job.ours.as_ref(), Some(&table.sight(&row)), &work.no_clue());
        let tombstone = job.ours.as_ref().filter(|ours| !ours.alive());
        job.merged.tracked = tombstone.zip(new.clone()).map(|(old, new)| old.revived(new)).or(new);
    }
    job
}
