//! Carries out an administrator's decision. The answer is stored with each row first, so a crash cannot lose it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use branchline_model::{Answer, Differences, Key, Link, Question, Row};
use branchline_store::{Lock, Mode};

use crate::apply::retry;
use crate::catalog::{Catalog, Synced};
use crate::listing::Filter;
use crate::relatives::rows_with;
use crate::session::{Scope, Session, changed};
use crate::state::roster::Verdict;
use crate::state::waiting::{Queue, Reason, Waiting};
use crate::work::Work;
use crate::{Decided, Decision, Error, Result, Selection, Watch};

/// Waiting rows by link and position in the catalog, each with its id.
type Rows = BTreeMap<(Link, usize), BTreeMap<Key, u64>>;

pub fn decide(
    session: &mut Session,
    catalog: &Catalog,
    selection: &Selection,
    decision: Decision,
    watch: &dyn Watch,
) -> Result<Decided> {
    let (mut covered, mut deletions, mut verdicts) = (Rows::new(), Rows::new(), BTreeMap::new());
    let some = *selection != Selection::default();
    let place = |_: &mut Work<'_>, table: &Synced, link: Link, waiting: Vec<Waiting>| {
        let place = |it: Waiting| {
            ((link, table.at), Key::of(&it.change.key), it.id, is_deletion(&it), verdict(table, &it, decision))
        };
        Ok(waiting.into_iter().map(place).collect())
    };
    Filter::new(selection).waiting(session, catalog, place, &mut |(queue, key, id, deletion, verdict)| {
        if let Some(verdict) = verdict {
            let decided: &mut Verdict = verdicts.entry(catalog.tables[queue.1].name.clone()).or_default();
            *decided = decided.or(verdict);
        }
        if deletion && some {
            deletions.entry(queue).or_default().insert(key.clone(), id);
        }
        covered.entry(queue).or_default().insert(key, id);
        true
    })?;
    let mut found: Vec<u64> = covered.values().flat_map(|rows| rows.values().copied()).collect();
    found.sort_unstable();
    let is_chosen = |id: &&u64| found.binary_search(id).is_ok();
    if let Some(id) = selection.ids.iter().flatten().find(|id| !is_chosen(id)) {
        return Err(Error::Usage(format!(
            "No item {id} waits for review. `branchline review list` shows those that do."
        )));
    }

    if some {
        let chosen = covered.iter().map(|(queue, rows)| (*queue, rows.len())).collect();
        // Children cannot outlive a deleted row. A row that is kept needs its parents, and keeps its children.
        cover(session, catalog, &mut covered, &mut deletions, Relatives::Children)?;
        if decision == Decision::Reject {
            cover(session, catalog, &mut covered, &mut deletions, Relatives::Parents)?;
        } else if selection.exact {
            refuse_unchosen(catalog, &covered, &chosen)?;
        }
    }
    let (amended, translates) = (!verdicts.is_empty(), verdicts.values().any(|it| it.translate));
    // First, or a crash could settle one row and forget what that says about its table.
    if amended {
        session.decide(&Vec::from_iter(verdicts))?;
    }
    let catalog = &same_tables(catalog, session.catalog()?)?;
    store_answers(session, catalog, &covered, decision)?;
    let links: BTreeSet<Link> = match amended {
        true => session.records(Mode::Read, |_, head| Ok(head.waiting.keys().map(|it| it.0).collect()))?,
        false => covered.keys().map(|(link, _)| *link).collect(),
    };
    links.into_iter().try_for_each(|link| retry(session, catalog, link, (true, None), watch).map(drop))?;

    let mut unsettled = BTreeSet::new();
    for ((link, at), rows) in &covered {
        for keys in rows.keys().collect::<Vec<_>>().chunks(session.pace().rows) {
            let queue = Queue { table: catalog.tables[*at].id(), link: *link };
            let waiting = session.records(Mode::Read, |records, _| queue.get(records, keys.iter().copied()))?;
            // Downstream, the next greeting settles a collision and what waits for it.
            let stays = |it: &Waiting| *link != Link::Upstream || !translates || !follows(&catalog.tables[*at], it);
            unsettled.extend(
                keys.iter().zip(waiting).filter(|(_, it)| it.as_ref().is_some_and(stays)).map(|(key, _)| rows[*key]),
            );
        }
    }
    let (all, stuck) = (covered.values().map(BTreeMap::len).sum::<usize>(), unsettled.iter().filter(is_chosen).count());
    Ok(Decided {
        settled: (found.len() - stuck) as u64,
        dependents: (all - found.len() - (unsettled.len() - stuck)) as u64,
        unsettled: stuck as u64,
        waiting: session.transact(catalog, Mode::Read, Scope::Records, |work| Ok(work.waiting(None)))?,
    })
}

fn refuse_unchosen(catalog: &Catalog, covered: &Rows, chosen: &BTreeMap<(Link, usize), usize>) -> Result<()> {
    let more = covered.iter().map(|(queue, rows)| (queue.1, rows.len() - chosen.get(queue).unwrap_or(&0)));
    let more = more.filter(|(_, rows)| *rows > 0).map(|(at, rows)| format!("{rows} of {}", catalog.tables[at].name));
    match more.collect::<Vec<_>>().join(", ") {
        more if more.is_empty() => Ok(()),
        more => Err(Error::Usage(format!(
            "Nothing was deleted, because rows that refer to these are not checked: {more}. Check them too, or leave out their parents."
        ))),
    }
}

/// The `new` catalog, if positions in the `old` one hold for it.
fn same_tables(old: &Catalog, new: Arc<Catalog>) -> Result<Arc<Catalog>> {
    let same = old.tables.iter().map(Synced::id).eq(new.tables.iter().map(Synced::id));
    same.then_some(new).ok_or_else(changed)
}

/// What a decision about this row says about its whole table.
fn verdict(table: &Synced, waiting: &Waiting, decision: Decision) -> Option<Verdict> {
    let (translate, differences) = match (&waiting.reason, decision) {
        (Reason::Asked(Question::Collision), Decision::Approve) if table.serial_key || table.translated() => {
            (true, Differences::Review)
        }
        (Reason::Asked(Question::Difference), Decision::Approve) => (false, Differences::Upstream),
        (Reason::Asked(Question::Difference), Decision::Reject) => (true, Differences::Own),
        _ => return None,
    };
    (table.has_id() || !translate).then_some(Verdict { translate, differences })
}

fn follows(table: &Synced, waiting: &Waiting) -> bool {
    !table.named.is_empty() && !is_deletion(waiting) && !matches!(waiting.reason, Reason::Misfit { .. })
}

fn is_deletion(waiting: &Waiting) -> bool {
    waiting.change.lineage.dead
}

/// The row with the decision in it, ready to be tried, or `None` if the decision changes nothing.
fn answered(table: &Synced, waiting: &Waiting, decision: Decision) -> Option<Waiting> {
    let answer = if decision == Decision::Approve { Answer::Approve } else { Answer::Reject };
    let question = match waiting.reason {
        // Two sales with one id are two sales. No decision may let one replace the other.
        Reason::Asked(Question::Collision) if table.serial_key || table.translated() => return None,
        Reason::Asked(Question::Difference) if table.rules.differences == Differences::Own => return None,
        Reason::Asked(Question::Collision | Question::Difference) if answer == Answer::Reject => return None,
        Reason::Asked(Question::Incomplete) | Reason::Misfit { .. } => return None,
        Reason::Asked(question) => question,
        Reason::Refused { .. } if is_deletion(waiting) => {
            waiting.answer.map_or(Question::Deletion { edited: false }, |(question, _)| question)
        }
        Reason::Refused { .. } => return None,
    };
    let reason = Reason::refused("It is decided, and the next sync carries that out.");
    Some(Waiting { answer: Some((question, answer)), reason, ..waiting.clone() })
}

/// Answers those of `rows` that still wait under the same id.
fn store_answers(session: &mut Session, catalog: &Catalog, rows: &Rows, decision: Decision) -> Result<()> {
    for ((link, at), rows) in rows {
        let table = &catalog.tables[*at];
        let queue = Queue { table: table.id(), link: *link };
        for part in rows.iter().collect::<Vec<_>>().chunks(session.pace().rows) {
            session.transact(catalog, Mode::Fold, Scope::Records, |work| {
                let waiting = queue.get(&mut work.records, part.iter().map(|(key, _)| *key))?;
                let mut same = waiting.into_iter().zip(part).filter_map(|(it, (_, id))| it.filter(|it| it.id == **id));
                same.try_for_each(|old| match answered(table, &old, decision) {
                    Some(new) => queue.replace(&mut work.records, &mut work.head, Some(&old), Some(&new)),
                    None => Ok(()),
                })
            })?;
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Relatives {
    Children,
    Parents,
}

/// Adds to both sets every waiting deletion that can be reached from `deletions` in one direction.
fn cover(
    session: &mut Session,
    catalog: &Catalog,
    covered: &mut Rows,
    deletions: &mut Rows,
    way: Relatives,
) -> Result<()> {
    let mut frontier = deletions.clone();
    while let Some(((link, at), rows)) = frontier.pop_first() {
        for keys in rows.keys().collect::<Vec<_>>().chunks(session.pace().rows) {
            let found = session.transact(catalog, Mode::Read, Scope::Tables, |work| {
                waiting_relatives(work, link, &catalog.tables[at], keys, way)
            })?;
            for (table, key, id) in found {
                if deletions.entry((link, table)).or_default().insert(key.clone(), id).is_none() {
                    covered.entry((link, table)).or_default().insert(key.clone(), id);
                    frontier.entry((link, table)).or_default().insert(key, id);
                }
            }
        }
    }
    Ok(())
}

fn waiting_relatives(
    work: &mut Work<'_>,
    link: Link,
    table: &Synced,
    keys: &[&Key],
    way: Relatives,
) -> Result<Vec<(usize, Key, u64)>> {
    let (catalog, mut found) = (work.catalog, Vec::new());
    let mut rows = None;
    for reference in &catalog.references {
        let (near, far) = match way {
            Relatives::Children => (&reference.parent, &reference.child),
            Relatives::Parents => (&reference.child, &reference.parent),
        };
        let (Some(other), Some(places)) = (far.table.map(|at| &catalog.tables[at]), &near.places) else { continue };
        if near.table != Some(table.at) || work.head.counts(link, other.id()).total() == 0 {
            continue;
        }
        if rows.is_none() {
            rows = Some(work.rows(table, keys, Lock::None)?);
        }
        let values = |row: &Row| far.fitted(places.iter().map(|place| row.get(*place)), catalog.engine);
        let sought: Vec<Row> = rows.iter().flatten().flatten().filter_map(values).collect();
        let mut relatives = BTreeSet::new();
        rows_with(work, far, &sought, |_, key| relatives.extend([Key::of(key)]))?;
        let waiting = Queue { table: other.id(), link }.get(&mut work.records, &relatives)?;
        let doomed = relatives
            .into_iter()
            .zip(waiting)
            .filter_map(|(key, it)| Some((other.at, key, it.filter(is_deletion)?.id)));
        found.extend(doomed);
    }
    Ok(found)
}
