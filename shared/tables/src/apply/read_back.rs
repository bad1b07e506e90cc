//! Looks at what the database made of the rows just written, where that can differ from what it was given.

use std::collections::BTreeMap;

use branchline_model::{Effect, Fill, Key, Link, Print, Row, Value, respelled};
use branchline_store::Lock;

use super::job::{Job, State};
use super::settle::Occasion;
use super::statement::{Skipped, execute, skipped, update};
use crate::Result;
use crate::catalog::Synced;
use crate::work::Work;

/// Whether the database may change any row of this table on the way in.
pub fn rewrites(work: &Work<'_>, occasion: &Occasion, table: &Synced) -> bool {
    table.columns().any(|(_, column)| column.fill == Fill::Generated)
        || skipped(table, &occasion.neighbour).len() < table.target.table.triggers.len()
        || (work.catalog.by_scan && !table.target.table.triggers.is_empty())
}

/// Those of one table's jobs whose rows the database may have completed, respelled or changed.
pub fn uncertain(work: &Work<'_>, occasion: &Occasion, jobs: &[Job<'_>]) -> Vec<usize> {
    let table = jobs[0].table;
    let always = rewrites(work, occasion, table);
    let (width, loose) = (table.columns().count(), table.columns().any(|(_, column)| respelled(column)));
    let uncertain = |job: &Job<'_>| {
        let written = job.state == State::Done && matches!(job.merged.effect, Effect::Insert | Effect::Update(_));
        let respells = || job.written().any(|edit| table.column(edit.slot).is_some_and(respelled));
        written && (always || (job.inserts() && job.arrival.change.edits.len() < width) || (loose && respells()))
    };
    (0..jobs.len()).filter(|at| uncertain(&jobs[*at])).collect()
}

/// Another spelling of a value is no change. Any other difference is a change made here.
pub fn read_back(work: &mut Work<'_>, occasion: &Occasion, jobs: &mut [Job<'_>], chosen: &[usize]) -> Result<()> {
    let table = jobs[0].table;
    let keys: Vec<&Key> = chosen.iter().map(|at| jobs[*at].key()).collect();
    let mut rows = work.rows(table, &keys, Lock::None)?;
    if occasion.link == Link::Upstream && put_stamps_back(work, table, chosen.iter().map(|at| &jobs[*at]), &rows)? {
        rows = work.rows(table, &keys, Lock::None)?;
    }
    let clue = work.no_clue();
    for (at, row) in chosen.iter().zip(rows) {
        let job = &mut jobs[*at];
        let Some(mut tracked) = job.merged.tracked.take() else { continue };
        let sight = row.map(|row| table.sight(&row));
        for edit in job.written().filter(|edit| table.column(edit.slot).is_some_and(respelled)) {
            let print = sight.as_ref().and_then(|sight| *sight.prints.get(edit.slot)?);
            tracked.cell_mut(edit.slot).print = print.unwrap_or(Print::NULL);
        }
        job.merged.tracked = Some(work.compare(table, Some(&tracked), sight.as_ref(), &clue).unwrap_or(tracked));
    }
    Ok(())
}

/// Where triggers at both ends stamp a column, each would answer the other's stamp for ever. So upstream's stands.
/// Says whether it wrote anything.
fn put_stamps_back<'j>(
    work: &mut Work<'_>,
    table: &'j Synced,
    jobs: impl Iterator<Item = &'j Job<'j>>,
    rows: &[Option<Row>],
) -> Result<bool> {
    let mut slots: BTreeMap<usize, Vec<(&Job<'_>, &Value)>> = BTreeMap::new();
    for (job, row) in jobs.zip(rows).filter(|_| !table.target.table.triggers.is_empty()) {
        let Some(cells) = row.as_ref().map(|row| table.cells(row)) else { continue };
        let overridden = job.written().filter(|edit| cells.get(edit.slot) != Some(&edit.value));
        // A number is a stamp, such as a version, only if nothing else arrived with it.
        let alone = overridden.clone().count() == job.written().count();
        for edit in overridden.filter(|edit| is_time(&edit.value) || (alone && is_number(&edit.value))) {
            slots.entry(edit.slot).or_default().push((job, &edit.value));
        }
    }
    let all = Skipped::from([(table.at, table.target.table.triggers.iter().map(|it| it.name.clone()).collect())]);
    for (slot, rows) in &slots {
        // If it is refused, the trigger's value stands as a change made here.
        let _ = execute(work, &[update(table, *slot, rows.iter().copied())], &all)?;
    }
    Ok(!slots.is_empty())
}

fn is_time(value: &Value) -> bool {
    match value {
        Value::Date(_) | Value::DateTime(_) | Value::Instant(_) => true,
        Value::Text(text) => {
            text.split_once('-').is_some_and(|(year, _)| year.len() == 4 && year.parse::<u16>().is_ok())
        }
        _ => false,
    }
}

fn is_number(value: &Value) -> bool {
    matches!(value, Value::Int(_) | Value::Float(_) | Value::Decimal(_))
}
