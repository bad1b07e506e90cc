//! One transaction of a restore.

use std::borrow::Cow;
use std::collections::BTreeMap;

use branchline_model::{Amount, Change, Edit, Effect, Key, Link, Row, Stamp, Tracked, Value};
use branchline_store::Lock;

use super::arrival::Arrival;
use super::job::{Job, State, job_at};
use super::settle::{Occasion, carry_out, spell_sum};
use crate::Result;
use crate::catalog::Synced;
use crate::fold::Clue;
use crate::state::history::Batch;
use crate::state::neighbour::Neighbour;
use crate::state::records::Shelf;
use crate::state::waiting::Reason;
use crate::work::Work;

/// What one row is to get back.
#[derive(Default)]
pub struct Undo {
    /// The oldest item that it comes from.
    pub id: u64,
    pub key: Row,
    /// By slot: the old value, and for a counter how much was added to that.
    pub values: BTreeMap<usize, (Value, Option<Amount>)>,
    /// They are all that the row had, so it can be inserted again.
    pub whole: bool,
    /// The row was deleted, so one that has its key now is another.
    pub deleted: bool,
    /// The items with changes to counters, each as its batch's first id and its place there.
    pub counted: Vec<(u64, u32)>,
    /// The row came here from another key, to which it returns.
    pub arrived: Option<Arrived>,
}

pub struct Arrived {
    pub from: Row,
    pub moved: Stamp,
    /// A row that was made after this time is another.
    pub by: i64,
}

/// Says for each row why it could not be restored, and names the run. The rows are sorted.
pub fn undo(
    work: &mut Work<'_>,
    undos: &[((usize, Key), Undo)],
    run: Option<u64>,
) -> Result<(Vec<Option<String>>, Option<u64>)> {
    let (catalog, mut jobs) = (work.catalog, Vec::new());
    for undos in undos.chunk_by(|a, b| a.0.0 == b.0.0) {
        let (table, keys) = (&catalog.tables[undos[0].0.0], undos.iter().map(|it| &it.0.1).collect::<Vec<_>>());
        let lock = if undos.iter().any(|(_, it)| it.arrived.is_some()) { Lock::Delete } else { Lock::Update };
        let (tracked, rows) = (work.tracked(table, &keys)?, work.rows(table, &keys, lock)?);
        for (((_, undo), ours), row) in undos.iter().zip(tracked).zip(rows) {
            jobs.push(job(work, table, undo, ours, row));
        }
    }
    for (at, arrived) in undos.iter().enumerate().filter_map(|(at, (_, it))| Some((at, it.arrived.as_ref()?))) {
        give_up_key(work, &mut jobs, at, arrived)?;
    }
    let mut occasion = Occasion::apart(Link::Upstream, Neighbour::default(), None, run);
    carry_out(work, &mut occasion, &mut jobs)?;
    let done = undos.iter().zip(&jobs).filter(|(_, job)| job.state == State::Done);
    spend(work, done.flat_map(|((_, undo), _)| undo.counted.iter().copied()).collect())?;
    let why = |reason: &Reason| match reason {
        Reason::Misfit { column, cause } => format!("Column {column}: {cause}."),
        // Nothing follows by itself here.
        Reason::Refused { cause, .. } => cause.split_inclusive(". ").next().unwrap_or_default().trim().into(),
        Reason::Asked(_) => "It needs a decision.".into(),
    };
    Ok((jobs.iter().map(|job| job.reason().map(why)).collect(), occasion.run))
}

/// Leaves these items with no change to any counter, so that restoring them again takes nothing back twice.
fn spend(work: &mut Work<'_>, mut items: Vec<(u64, u32)>) -> Result<()> {
    items.sort_unstable();
    for items in items.chunk_by(|a, b| a.0 == b.0) {
        let Some(mut batch) = Batch::load(&mut work.records, Shelf::Bin, items[0].0)? else { continue };
        for (_, at) in items {
            let Some(event) = batch.events.get_mut(*at as usize) else { continue };
            let counted = event.other.1.iter().filter(|(slot, _)| event.kept.1.iter().any(|(it, _)| it == slot));
            event.kept.1 = counted.cloned().collect();
        }
        work.records.put(Shelf::Bin.at(&[items[0].0]), batch.packed()?);
    }
    Ok(())
}

fn job<'a>(work: &mut Work<'_>, table: &'a Synced, undo: &Undo, ours: Option<Tracked>, row: Option<Row>) -> Job<'a> {
    let stamp = work.stamp(work.now);
    let less = |slot: usize, added: Option<Amount>| {
        let now = table.cells(row.as_ref().filter(|_| table.counters.contains(&slot))?).get(slot)?;
        Some(spell_sum(Amount::of(now)?.minus(added?), table.column(slot)?, now))
    };
    let edit = |(slot, (old, added)): (&usize, &(Value, Option<Amount>))| Edit {
        slot: *slot,
        value: less(*slot, *added).unwrap_or_else(|| old.clone()),
        stamp,
        base: Stamp::NONE,
        confirmed: None,
        counter: None,
    };
    let mut change =
        Change { key: undo.key.clone(), stamp, edits: undo.values.iter().map(edit).collect(), ..Change::default() };
    (change.lineage.dead, change.moved_to) = (undo.arrived.is_some(), undo.arrived.as_ref().map(|it| it.from.clone()));
    let mut job = Job::new(table, Cow::Owned(Arrival::new(table, work.catalog.engine, change, |_| {})), None);
    (job.undoes, job.ours, job.row) = (true, ours, row);
    let edits = job.arrival.change.edits.iter().enumerate();
    let differing: Vec<usize> =
        edits.filter(|(_, it)| job.before(table.key_width() + it.slot) != Some(&it.value)).map(|it| it.0).collect();
    match (job.arrival.misfit.as_deref(), &job.row) {
        _ if undo.arrived.is_some() => job.state = State::Done,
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

/// Makes a job remove its row, if that is the one that arrived and it returns to its old key.
fn give_up_key(work: &mut Work<'_>, jobs: &mut [Job<'_>], at: usize, arrived: &Arrived) -> Result<()> {
    let (table, old) = (jobs[at].table, Key::of(&arrived.from));
    let made = jobs[at].ours.as_ref().filter(|it| it.alive() && jobs[at].row.is_some()).map(|it| it.mark.stamp);
    if !made.is_some_and(|it| it.node == arrived.moved.node && (arrived.moved.time..=arrived.by).contains(&it.time)) {
        return Ok(());
    }
    let returns = match job_at(jobs, table.at, &old) {
        Some(other) => jobs[other].reason().is_none(),
        None => work.tracked(table, &[&old])?.pop().flatten().is_some_and(|it| it.alive() && it.lineage.life > 0),
    };
    let (job, clue) = (&mut jobs[at], Clue { moved_to: Some(old), ..work.no_clue() });
    if returns {
        (job.state, job.merged.effect) = (State::Open, Effect::Delete);
        job.merged.tracked = work.compare(table, job.ours.as_ref(), None, &clue);
    } else {
        job.wait(Reason::refused("It stays under its new key."));
    }
    Ok(())
}
