//! Stores what became of one table's jobs: tracking, waiting rows, the bin and the log.

use std::collections::BTreeMap;

use branchline_model::{Change, Edit, Effect, Link, Loss, NodeId, Question, Stamp, Tracked, Value};

use super::job::{Job, State};
use super::read_back::{read_back, uncertain};
use super::settle::Occasion;
use crate::fold::fold_keyless;
use crate::state::history::{Batch, Event, Notice, Values};
use crate::state::records::Shelf;
use crate::state::revision::Revision;
use crate::state::waiting::{Past, Queue, Reason, Waiting};
use crate::work::Work;
use crate::{Kind, Result};

/// Returns how many edits lost.
pub fn record(work: &mut Work<'_>, occasion: &mut Occasion, jobs: &mut [Job<'_>]) -> Result<u64> {
    let outdated = keep_history(work, occasion, jobs)?;
    track(work, occasion, jobs)?;
    for job in jobs.iter().filter(|job| job.waited.is_some() || (job.state != State::Done && !job.undoes)) {
        let new = job.reason().map(|reason| waiting(work, occasion, job, reason));
        let queue = Queue { table: job.table.id(), link: occasion.link };
        queue.replace(&mut work.records, &mut work.head, job.waited.as_deref(), new.as_ref())?;
    }
    Ok(outdated)
}

fn track(work: &mut Work<'_>, occasion: &Occasion, jobs: &mut [Job<'_>]) -> Result<()> {
    let (table, uncertain) = (jobs[0].table, uncertain(work, occasion, jobs));
    if table.keyless() {
        jobs.iter_mut().for_each(remember_content);
    } else {
        read_back(work, occasion, jobs, &uncertain)?;
    }
    let done = jobs.iter().filter(|job| job.state == State::Done);
    let revisions = done.filter_map(|job| {
        Some(Revision { key: job.key(), was_alive: job.was_alive(), row: job.merged.tracked.as_ref()? })
    });
    work.revise(table, &revisions.collect::<Vec<_>>())?;
    if table.keyless() && !uncertain.is_empty() {
        fold_keyless(work, table, &uncertain.iter().map(|at| jobs[*at].key()).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn remember_content(job: &mut Job<'_>) {
    let value = |slot: usize| {
        let incoming = || job.arrival.change.edit(slot).map(|edit| &edit.value);
        job.after(job.table.key_width() + slot).or_else(incoming).cloned().unwrap_or(Value::Null)
    };
    let content = (0..job.table.slots.len()).map(value).collect();
    if let Some(row) = job.merged.tracked.as_mut().filter(|row| row.alive()) {
        row.content = content;
    }
}

fn waiting(work: &mut Work<'_>, occasion: &Occasion, job: &Job<'_>, reason: &Reason) -> Waiting {
    let mut change = job.arrival.change.clone();
    for edit in &mut change.edits {
        edit.confirmed.get_or_insert(occasion.confirmed(job.table));
    }
    // An id stands for one question, so that a decision cannot fall on another than the one that was shown.
    let same = job.waited.as_deref().filter(|old| {
        let other_question = matches!(reason, Reason::Asked(_)) && old.reason != *reason;
        old.change.lineage == change.lineage && !other_question
    });
    let (id, since) = same.map_or_else(|| (work.head.item_ids(1), work.now), |old| (old.id, old.since));
    Waiting {
        id,
        since,
        reason: reason.clone(),
        answer: job.answer.filter(|_| !matches!(reason, Reason::Asked(_))),
        past: if matches!(reason, Reason::Asked(Question::Deletion { .. })) { Past::Reviewed } else { job.past },
        stranger: job.stranger(),
        astray: job.arrival.astray,
        change,
    }
}

/// Puts what was replaced in the bin, and what lost in the log here and at each downstream node concerned.
fn keep_history(work: &mut Work<'_>, occasion: &mut Occasion, jobs: &[Job<'_>]) -> Result<u64> {
    let link = occasion.link;
    let (mut bin, mut log, mut notices) = (Vec::new(), Vec::new(), BTreeMap::<NodeId, Vec<Event>>::new());
    log.extend(jobs.iter().filter_map(forgotten));
    for job in jobs.iter().filter(|job| job.state == State::Done) {
        bin.extend(replaced(job));
        for (event, loser) in job.merged.losses.iter().map(|loss| lost(job, *loss)) {
            for told in [Some(link), loser.filter(|loser| *loser != link)] {
                if let Some(Link::Downstream(node)) = told {
                    notices.entry(node).or_default().push(event.clone());
                }
            }
            log.push(event);
        }
    }
    if bin.is_empty() && log.is_empty() {
        return Ok(0);
    }
    let run = *occasion.run.get_or_insert_with(|| work.head.item_ids(1));
    let (table, at, outdated) = (jobs[0].table, work.now, log.len() as u64);
    let batch = |events| Batch {
        at,
        run,
        table: table.name.clone(),
        key: table.key_names(),
        columns: table.slot_names(),
        events,
    };
    for (shelf, events) in [(Shelf::Bin, bin), (Shelf::Log, log)].into_iter().filter(|(_, it)| !it.is_empty()) {
        batch(events).shelve(&mut work.records, &mut work.head, shelf)?;
    }
    for (node, events) in notices {
        events.chunks(1000).try_for_each(|events| Notice::post(&mut work.records, node, batch(events.to_vec())))?;
    }
    Ok(outdated)
}

/// This node's values in some slots, as they were before the job.
fn ours(job: &Job<'_>, slots: impl Iterator<Item = usize> + Clone) -> Values {
    let stamp = |ours: &Tracked| match ours.alive() {
        true => slots.clone().map(|slot| ours.cell(slot).mark.stamp).max().unwrap_or(ours.mark.stamp),
        false => ours.mark.stamp,
    };
    let stamp = job.ours.as_ref().map_or(Stamp::NONE, stamp);
    let cells = job.row.as_ref().map_or(&[][..], |row| job.table.cells(row));
    (stamp, slots.filter_map(|slot| Some((slot, cells.get(slot)?.clone()))).collect())
}

fn our_row(job: &Job<'_>) -> Values {
    ours(job, (0..job.table.slots.len()).filter(|slot| job.table.column(*slot).is_some()))
}

fn replaced(job: &Job<'_>) -> Option<Event> {
    let change = &job.arrival.change;
    let (kind, other, kept) = match job.merged.effect {
        Effect::Update(_) => {
            let counted = job.written().filter(|edit| job.table.counters.contains(&edit.slot));
            let counted = counted.map(|edit| (edit.slot, edit.value.clone())).collect();
            (Kind::Overwritten, ours(job, job.written().map(|edit| edit.slot)), counted)
        }
        Effect::Delete => {
            (Kind::Deletion, our_row(job), change.moved_to.iter().flatten().cloned().enumerate().collect())
        }
        Effect::None | Effect::Insert => return None,
    };
    Some(Event { kind, key: change.key.clone(), slot: None, kept: (change.latest(), kept), other })
}

/// Waiting values that a restored sender has forgotten, and has now replaced without knowing.
fn forgotten(job: &Job<'_>) -> Option<Event> {
    let change = &job.arrival.change;
    let Waiting { change: old, past, .. } = job.waited.as_deref().filter(|old| !old.change.lineage.dead)?;
    let unknown = change.offered || *past == Past::Forgotten;
    let other_row = !old.lineage.stands_for(&change.lineage) && !change.lineage.follows(&old.lineage);
    let replaced = |old: &&Edit| unknown && change.edit(old.slot).is_some_and(|new| new.stamp != old.stamp);
    let gone = old.edits.iter().filter(|old| other_row || replaced(old));
    let values =
        |change: &Change| gone.clone().filter_map(|it| Some((it.slot, change.edit(it.slot)?.value.clone()))).collect();
    let (kept, other): (Values, Values) = ((change.latest(), values(change)), (old.latest(), values(old)));
    (!other.1.is_empty()).then(|| Event { kind: Kind::Outdated, key: change.key.clone(), slot: None, kept, other })
}

/// The log's entry, and the link by which this node's losing value had come.
fn lost(job: &Job<'_>, loss: Loss) -> (Event, Option<Link>) {
    let change = &job.arrival.change;
    let event = |slot, kept, other| Event { kind: Kind::Outdated, key: change.key.clone(), slot, kept, other };
    match loss {
        Loss::Theirs(at) | Loss::Ours(at) => {
            let edit = &change.edits[at];
            let (theirs, ours) =
                ((edit.stamp, vec![(edit.slot, edit.value.clone())]), ours(job, [edit.slot].into_iter()));
            match loss {
                Loss::Ours(_) => {
                    (event(Some(edit.slot), theirs, ours), job.ours.as_ref().and_then(|it| it.cell(edit.slot).mark.via))
                }
                _ => (event(Some(edit.slot), ours, theirs), None),
            }
        }
        Loss::TheirDeletion => (event(None, our_row(job), (change.stamp, Vec::new())), None),
        Loss::TheirRow => {
            let values = change.edits.iter().map(|edit| (edit.slot, edit.value.clone())).collect();
            (event(None, our_row(job), (change.latest(), values)), None)
        }
    }
}
