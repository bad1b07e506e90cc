//! Takes a set of jobs from arrival to the end: lock and fold their rows, merge, write, and record what happened.

use std::collections::BTreeMap;

use branchline_model::{
    Amount, Answer, Column, Context, Deletions, Effect, Engine, Key, Kind, Link, Merged, Print, Question, Seq, Stamp,
    Tracked, Value, fit, id_at_birth, merge,
};
use branchline_store::Lock;

use super::job::{Job, State, job_at};
use super::record::record;
use super::write::Writer;
use crate::catalog::Synced;
use crate::fold::{Folded, next_name, rename_tracked};
use crate::state::neighbour::Neighbour;
use crate::state::waiting::{Past, Reason};
use crate::work::Work;
use crate::{Applied, Result};

/// `guarded` lets one sender delete this many rows of a table within an hour,
const MANY: u64 = 1000;
/// or fewer than this many, or up to a fifth of it.
const SOME: u64 = 10;

/// What the jobs of one transaction have in common.
pub struct Occasion {
    pub link: Link,
    pub neighbour: Neighbour,
    /// This node's rule, where a table has none.
    pub deletions: Option<Deletions>,
    /// By position in the catalog.
    pub confirmed: BTreeMap<usize, Seq>,
    pub upload_unfinished: bool,
    /// By table id, the deletions that later parts of the package hold. `None` when waiting rows are tried again.
    pub coming: Option<BTreeMap<u32, u64>>,
    /// Some row stays locked, so no row is touched and all wait, to be tried in smaller sets.
    pub locked: bool,
    /// Names the items that go to the log and the bin, once there are any.
    pub run: Option<u64>,
}

impl Occasion {
    /// For work that is no part of a package.
    pub fn apart(link: Link, neighbour: Neighbour, deletions: Option<Deletions>, run: Option<u64>) -> Self {
        let confirmed = BTreeMap::new();
        Self { link, neighbour, deletions, confirmed, upload_unfinished: true, coming: None, locked: false, run }
    }

    pub fn confirmed(&self, table: &Synced) -> Seq {
        // An edit that is never sent is never confirmed, and must not shield the row for ever.
        if table.sends(self.link) { self.confirmed.get(&table.at).copied().unwrap_or_default() } else { Seq(u64::MAX) }
    }

    fn rule(&self, table: &Synced) -> Deletions {
        let usual = if self.link == Link::Upstream { Deletions::Review } else { Deletions::Guarded };
        table.rules.deletions.or(self.deletions).unwrap_or(usual)
    }
}

/// [`Applied::rows`] counts the jobs that are done.
pub fn settle(work: &mut Work<'_>, occasion: &mut Occasion, mut jobs: Vec<Job<'_>>) -> Result<Applied> {
    for jobs in jobs.chunk_by(|a, b| a.table.at == b.table.at).filter(|jobs| jobs[0].table.translated()) {
        rename_tracked(work, jobs[0].table, &jobs.iter().filter_map(earlier_name).collect())?;
    }
    for jobs in jobs.chunk_by_mut(|a, b| a.table.at == b.table.at) {
        look(work, occasion, jobs)?;
        judge(work, occasion, jobs)?;
    }
    rule_on_deletions(work, occasion, &mut jobs)?;
    for job in jobs.iter_mut().filter(|job| job.state == State::Open) {
        if occasion.locked {
            job.wait(Reason::refused("The application keeps it locked. It is tried again at every sync."));
        } else if job.merged.effect == Effect::None {
            job.state = State::Done;
        }
    }
    carry_out(work, occasion, &mut jobs)
}

/// Writes the jobs that are open, and records what became of all.
pub fn carry_out(work: &mut Work<'_>, occasion: &mut Occasion, jobs: &mut [Job<'_>]) -> Result<Applied> {
    Writer::new(work, occasion, jobs).write_all()?;
    let mut applied = Applied::default();
    for jobs in jobs.chunk_by_mut(|a, b| a.table.at == b.table.at) {
        applied.rows += jobs.iter().filter(|job| job.state == State::Done).count() as u64;
        applied.outdated += record(work, occasion, jobs)?;
    }
    Ok(applied)
}

/// If the job shows that its row has been renamed: the key that it may still have here, and its birth.
fn earlier_name(job: &Job<'_>) -> Option<(Key, Stamp)> {
    let change = &job.arrival.change;
    let (old, new) = match (&change.key[..], change.moved_to.as_deref()) {
        ([old], Some([new])) => (old.clone(), new),
        ([new], None) => (Value::Int(id_at_birth(new)?), new),
        _ => return None,
    };
    (next_name(&old, change.lineage.birth)? == *new).then(|| (Key::of([&old]), change.lineage.birth))
}

/// Whether the job's real row must be read. A new key is taken to be free, since inserting it fails if it is not.
fn needs_row(job: &Job<'_>) -> bool {
    !job.arrival.homeless && (job.was_alive() || job.waited.is_some())
}

/// Gives the jobs of one table their tracking and their locked rows.
fn look(work: &mut Work<'_>, occasion: &Occasion, jobs: &mut [Job<'_>]) -> Result<()> {
    let table = jobs[0].table;
    let tracked = work.tracked(table, &jobs.iter().map(Job::key).collect::<Vec<_>>())?;
    for (job, ours) in jobs.iter_mut().zip(tracked).filter(|(job, _)| !job.arrival.homeless) {
        job.ours = ours.map(|ours| if ours.alive() { ours.widened(&table.unset) } else { ours });
    }
    for (lock, dead) in [(Lock::Update, false), (Lock::Delete, true)].into_iter().filter(|_| !occasion.locked) {
        let mut chosen: Vec<_> =
            jobs.iter_mut().filter(|job| job.arrival.change.lineage.dead == dead && needs_row(job)).collect();
        let rows = work.rows(table, &chosen.iter().map(|job| job.key()).collect::<Vec<_>>(), lock)?;
        chosen.iter_mut().zip(rows).for_each(|(job, row)| job.row = row);
    }
    Ok(())
}

/// Folds the rows of one table's jobs, so that an unsent edit is seen, and merges.
fn judge(work: &mut Work<'_>, occasion: &Occasion, jobs: &mut [Job<'_>]) -> Result<()> {
    let table = jobs[0].table;
    let theirs = occasion.neighbour.habits.get(&table.id()).map_or(&[][..], |habits| &habits.automatic);
    let automatic = |slot| theirs.contains(&slot) || table.automatic[slot];
    let automatic: Vec<bool> = (0..table.slots.len()).map(automatic).collect();
    let context = Context {
        link: occasion.link,
        seq: work.point.seq,
        now: work.stamp(work.now),
        conflicts: table.rules.conflicts,
        serial_key: table.serial_key,
        automatic: &automatic,
        counters: &table.counters,
        differences: table.rules.differences,
        waited: false,
        confirmed: occasion.confirmed(table),
        upload_unfinished: occasion.upload_unfinished,
        answer: None,
    };
    let merged = |job: &Job<'_>| {
        let context = Context { waited: job.waited.is_some(), answer: job.answer, ..context };
        merge(job.ours.as_ref(), &job.arrival.change, &context)
    };
    let (clue, mut folded) = (work.no_clue(), Vec::new());
    for job in jobs {
        if needs_row(job) && !occasion.locked && !table.keyless() {
            let sight = job.row.as_ref().map(|row| table.sight(row));
            if let Some(row) = work.compare(table, job.ours.as_ref(), sight.as_ref(), &clue) {
                folded.push(Folded { key: job.key().clone(), was_alive: job.was_alive(), row: row.clone() });
                job.ours = Some(row);
            }
        }
        match (job.arrival.misfit.as_deref(), job.arrival.change.lineage.dead) {
            // No row can be here under a key that does not fit.
            (Some(_), true) => job.state = State::Done,
            (Some(misfit), false) => job.wait(misfit.clone()),
            (None, _) => match merged(job) {
                Ok(merged) => job.merged = merged,
                Err(question) => job.wait(Reason::Asked(question)),
            },
        }
        if !table.counters.is_empty() {
            write_sums(job, work.catalog.engine);
        }
    }
    work.store_folded(table, &folded).map(drop)
}

/// Makes each counter's sum the value to write.
fn write_sums(job: &mut Job<'_>, engine: Engine) {
    let table = job.table;
    for (at, sum) in std::mem::take(&mut job.merged.sums) {
        let edit = &mut job.arrival.to_mut().change.edits[at];
        let Some(column) = table.column(edit.slot) else { continue };
        let mut value = spell_sum(sum, column, &edit.value);
        if let Err(cause) = fit(&mut value, column, engine) {
            return job.wait(Reason::Refused {
                column: Some(column.name.clone()),
                cause: format!("With this change its sum {cause}."),
            });
        }
        job.merged.tracked.iter_mut().for_each(|row| row.cell_mut(edit.slot).print = Print::of(&value));
        edit.value = value;
    }
    for slot in &table.counters {
        let amount = job.after(table.key_width() + slot).and_then(Amount::of);
        job.merged.tracked.iter_mut().filter(|row| row.alive()).for_each(|row| row.remember_amount(*slot, amount));
    }
}

/// A sum in the form of a counter's other values, such as `like`. It has yet to be fitted.
pub fn spell_sum(sum: Amount, column: &Column, like: &Value) -> Value {
    let float = sum.value().to_string().parse::<f64>().unwrap_or_default();
    match (&column.kind, like) {
        (Kind::Float { single: true }, _) if column.affinity.is_none() => Value::Float((float as f32).into()),
        (_, Value::Float(_)) => Value::Float(float),
        _ => sum.value(),
    }
}

/// Sends deletions to review, or drops them, as the rules say.
fn rule_on_deletions(work: &mut Work<'_>, occasion: &mut Occasion, jobs: &mut [Job<'_>]) -> Result<()> {
    let review = Reason::Asked(Question::Deletion { edited: false });
    let mut guarded: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    for (at, _) in moved(work, jobs)?.into_iter().enumerate().filter(|(_, moved)| !moved) {
        let job = &mut jobs[at];
        let approved = matches!(job.answer, Some((_, Answer::Approve)));
        let asked = matches!(job.reason(), Some(Reason::Asked(Question::Deletion { .. })));
        let theirs = &job.arrival.change.lineage;
        let replaced = !theirs.dead && job.ours.as_ref().is_some_and(|it| it.alive() && theirs.follows(&it.lineage));
        match occasion.rule(job.table) {
            _ if approved => {}
            Deletions::Ignore if replaced && job.state == State::Open => job.wait(Reason::Asked(Question::Collision)),
            Deletions::Ignore if job.deletes() || (asked && theirs.dead) => {
                (job.merged, job.state) = (Merged::default(), State::Done);
            }
            _ if !job.deletes() => {}
            Deletions::Review => job.wait(review.clone()),
            _ if job.past == Past::Reviewed => job.wait(review.clone()),
            Deletions::Guarded => guarded.entry(job.table.id()).or_default().push(at),
            Deletions::Apply | Deletions::Ignore => {}
        }
    }
    let Some(coming) = occasion.coming.as_ref().filter(|_| !guarded.is_empty()) else { return Ok(()) };
    for table in &work.catalog.tables {
        let now = guarded.get(&table.id()).map_or(0, |jobs| jobs.len() as u64);
        let package = now.saturating_add(coming.get(&table.id()).copied().unwrap_or(0));
        let earlier = occasion.neighbour.deleted_within_the_hour(table.id(), work.now);
        let (all, rows) = (package.saturating_add(earlier), work.head.tally(table.id()).rows + earlier);
        let too_many = package > 0 && (all > MANY || (all >= SOME && all > rows / 5));
        occasion.neighbour.progress.guarded |= too_many && occasion.rule(table) == Deletions::Guarded;
    }
    for (table, chosen) in guarded {
        occasion.neighbour.note_deletions(table, chosen.len() as u64, work.now);
        if occasion.neighbour.progress.guarded {
            chosen.into_iter().for_each(|at| jobs[at].wait(review.clone()));
        }
    }
    Ok(())
}

/// For each job, whether it only removes the old key of a row that lives on here under its new one.
fn moved(work: &mut Work<'_>, jobs: &[Job<'_>]) -> Result<Vec<bool>> {
    let mut moved = vec![false; jobs.len()];
    let mut elsewhere: BTreeMap<usize, Vec<(Key, usize)>> = BTreeMap::new();
    for (at, job) in jobs.iter().enumerate().filter(|(_, job)| job.deletes()) {
        let Some(key) = job.arrival.change.moved_to.as_ref().map(Key::of) else { continue };
        match job_at(jobs, job.table.at, &key).map(|new| &jobs[new]) {
            Some(new) => moved[at] = new.state == State::Open && !new.arrival.change.lineage.dead,
            None => elsewhere.entry(job.table.at).or_default().push((key, at)),
        }
    }
    for (table, mut keys) in elsewhere {
        keys.sort();
        let tracked =
            work.tracked(&work.catalog.tables[table], &keys.iter().map(|(key, _)| key).collect::<Vec<_>>())?;
        for ((_, at), row) in keys.iter().zip(tracked) {
            let mover = jobs[*at].arrival.change.stamp.node;
            moved[*at] = row.filter(Tracked::alive).is_some_and(|row| row.lineage.birth.node == mover);
        }
    }
    Ok(moved)
}
