//! Turns jobs into the store's writes.

use std::collections::{BTreeMap, HashMap};

use branchline_model::{Fill, Triggers, Value};
use branchline_store::{Refusal, Verb, Write};

use super::job::{Job, Shape};
use crate::Result;
use crate::catalog::Synced;
use crate::state::neighbour::{Habits, Neighbour};
use crate::work::Work;

#[derive(Clone)]
pub struct Statement<'v> {
    pub table: &'v Synced,
    pub verb: Verb,
    pub columns: Vec<usize>,
    pub values: Vec<&'v Value>,
}

/// By position in the catalog, the application's triggers that must not take effect.
pub type Skipped = BTreeMap<usize, Vec<String>>;

/// A trigger that the sender has too has had its effect there, and that effect arrives by itself.
pub fn skipped(table: &Synced, neighbour: &Neighbour) -> Vec<String> {
    let theirs = neighbour.habits.get(&table.id()).map_or(&[][..], |habits| &habits.triggers);
    let skip = table.target.table.triggers.iter().filter(|trigger| match table.rules.triggers {
        Triggers::Auto => Habits::signs(trigger).iter().any(|sign| theirs.contains(sign)),
        Triggers::Run => false,
        Triggers::Skip => true,
    });
    skip.map(|trigger| trigger.name.clone()).collect()
}

/// Does all the statements or none.
pub fn execute(work: &mut Work<'_>, statements: &[Statement<'_>], skipped: &Skipped) -> Result<Result<(), Refusal>> {
    let mut writes = Vec::new();
    for Statement { table, verb, columns, values } in statements {
        let skip_triggers = skipped.get(&table.at).map_or(&[][..], Vec::as_slice);
        writes.push((*table, Write { target: &table.target, verb: *verb, columns, values, skip_triggers }));
    }
    work.write(&writes)
}

pub fn set_shapes(jobs: &mut [Job<'_>]) {
    let (mut numbers, mut last, mut columns) = (HashMap::new(), (Vec::new(), 0), Vec::new());
    for job in jobs {
        columns.clear();
        columns.extend([job.table.at, known_slots(job)]);
        job.written().for_each(|edit| columns.push(edit.slot));
        if columns != last.0 {
            let next = numbers.len();
            last = (columns.clone(), *numbers.entry(columns.clone()).or_insert(next));
        }
        job.shape = Shape { deletes: job.deletes(), updates: !job.inserts(), number: last.1 };
    }
}

/// How many slots of a row without a key are remembered, by which alone it can be found.
fn known_slots(job: &Job<'_>) -> usize {
    job.ours.as_ref().map_or(0, |ours| ours.content.len())
}

/// One statement for each stretch of jobs with the same shape.
pub fn statements<'v>(jobs: &'v [Job<'v>], rows: &[usize]) -> Vec<Statement<'v>> {
    let mut all = Vec::new();
    for rows in rows.chunk_by(|a, b| jobs[*a].shape == jobs[*b].shape) {
        let (first, members) = (&jobs[rows[0]], || rows.iter().map(|at| &jobs[*at]));
        let table = first.table;
        let written: Vec<usize> = first.written().map(|edit| edit.slot).collect();
        let writable = || (0..table.slots.len()).filter(|slot| table.writable(*slot).is_some());
        if first.inserts() {
            let mut statement = start(table, Verb::Insert, &written, rows.len());
            for job in members() {
                statement.values.extend(own_key(job).iter().chain(job.arrival.change.edits.iter().map(|it| &it.value)));
            }
            all.push(statement);
        } else if table.keyless() {
            let known: Vec<usize> = writable().filter(|slot| *slot < known_slots(first)).collect();
            all.push(filled(table, Verb::Delete, &known, members(), Job::before));
            if !first.deletes() {
                all.push(filled(table, Verb::Insert, &writable().collect::<Vec<_>>(), members(), Job::after));
            }
        } else if first.deletes() {
            all.push(filled(table, Verb::Delete, &[], members(), Job::before));
        } else {
            // A column that stamps itself is always set, or it would differ from the sender's.
            let stamped = |slot: &usize| table.column(*slot).is_some_and(|column| column.fill == Fill::OnUpdate);
            let slots: Vec<usize> = writable().filter(|slot| written.contains(slot) || stamped(slot)).collect();
            all.push(filled(table, Verb::Update, &slots, members(), Job::after));
        }
    }
    all
}

/// One update that gives `old`'s row the key and values that `new` would insert.
pub fn key_change<'v>(old: &'v Job<'v>, new: &'v Job<'v>) -> Statement<'v> {
    let mut statement = statements(std::slice::from_ref(new), &[0]).remove(0);
    statement.verb = Verb::Update;
    statement.values.splice(..0, own_key(old));
    statement
}

/// An update of one slot in rows that are each a job and a value.
pub fn update<'v>(
    table: &'v Synced,
    slot: usize,
    rows: impl Iterator<Item = (&'v Job<'v>, &'v Value)>,
) -> Statement<'v> {
    let mut statement = start(table, Verb::Update, &[slot], 0);
    rows.for_each(|(job, value)| statement.values.extend(own_key(job).iter().chain([value])));
    statement
}

fn own_key<'v>(job: &'v Job<'_>) -> &'v [Value] {
    if job.table.keyless() { &[] } else { &job.arrival.change.key }
}

pub fn start<'v>(table: &'v Synced, verb: Verb, slots: &[usize], rows: usize) -> Statement<'v> {
    let key = table.target.key.iter().copied().filter(|_| verb == Verb::Insert);
    let columns = key.chain(slots.iter().filter_map(|slot| table.slots[*slot])).collect();
    Statement { table, verb, columns, values: Vec::with_capacity(rows * (table.key_width() + slots.len())) }
}

fn filled<'v>(
    table: &'v Synced,
    verb: Verb,
    slots: &[usize],
    jobs: impl Iterator<Item = &'v Job<'v>>,
    value: impl Fn(&'v Job<'v>, usize) -> Option<&'v Value>,
) -> Statement<'v> {
    let mut statement = start(table, verb, slots, 0);
    for job in jobs {
        let values = slots.iter().map(|slot| value(job, table.key_width() + slot).unwrap_or(&Value::Null));
        statement.values.extend(own_key(job).iter().chain(values));
    }
    statement
}
