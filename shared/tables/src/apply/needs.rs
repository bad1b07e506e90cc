//! Which jobs must be written before which, and which cannot be written at all while other rows stand in the way.

use std::collections::{BTreeSet, HashMap};

use branchline_model::{Key, Link, Row};

use super::job::{Job, job_at, whole_key};
use crate::Result;
use crate::catalog::{Reference, Synced};
use crate::relatives::{children, spelled};
use crate::state::waiting::{Queue, Reason};
use crate::work::Work;

/// For each of some rows, the positions among them of those that it needs first.
pub type Needs = Vec<Vec<usize>>;

/// The rows of each table, with their positions.
fn by_table<'a, 'r>(jobs: &'r [Job<'a>], rows: &[usize]) -> Vec<(&'a Synced, Vec<(usize, &'r Job<'a>)>)> {
    let mut tables: Vec<(&Synced, Vec<_>)> = Vec::new();
    for (position, job) in rows.iter().map(|at| &jobs[*at]).enumerate() {
        match tables.last_mut() {
            Some((table, members)) if table.at == job.table.at => members.push((position, job)),
            _ => tables.push((job.table, vec![(position, job)])),
        }
    }
    tables
}

/// A row is deleted after its children. One with a child that stays is blocked: the database must never cascade.
pub fn of_deletions(work: &mut Work<'_>, jobs: &mut [Job<'_>], rows: &[usize]) -> Result<Needs> {
    let (catalog, mut needs, mut blocked) = (work.catalog, vec![Vec::new(); rows.len()], HashMap::new());
    for (table, members) in by_table(jobs, rows) {
        for reference in catalog.children_of(table).filter(|it| !it.soft) {
            let Some(places) = &reference.parent.places else {
                blocked
                    .extend(members.iter().filter(|_| reference.on_delete).map(|(position, _)| (*position, reference)));
                continue;
            };
            let values =
                |job: &Job<'_>| reference.child.fitted(places.iter().map(|at| job.before(*at)), catalog.engine);
            let parents: Vec<(usize, Row)> = members.iter().filter_map(|(at, job)| Some((*at, values(job)?))).collect();
            children(work, reference, &parents, &mut |parent, key| {
                let child = reference.child.table.and_then(|table| job_at(jobs, table, &key));
                match child.and_then(|child| rows.binary_search(&child).ok()) {
                    Some(child) => needs[parent].push(child),
                    None => blocked.extend([(parent, reference)]),
                }
            })?;
        }
    }
    for (position, reference) in blocked {
        let child = &reference.child.target.table.name;
        jobs[rows[position]].block(Reason::refused(format!(
            "Rows of {child} still refer to it. It is deleted once they are gone, or you can reject the deletion."
        )));
    }
    Ok(needs)
}

/// A row is written after the parents that it refers to, and after the row that gives up a unique value to it.
pub fn of_writes(work: &Work<'_>, jobs: &[Job<'_>], rows: &[usize]) -> Needs {
    let (catalog, mut needs, tables) = (work.catalog, vec![Vec::new(); rows.len()], by_table(jobs, rows));
    let mut link = |takers: &[(usize, &Job<'_>)],
                    givers: HashMap<Key, usize>,
                    sought: &dyn Fn(&Job<'_>) -> Option<Key>| {
        for (position, job) in takers.iter().filter(|_| !givers.is_empty()) {
            needs[*position].extend(sought(job).and_then(|key| givers.get(&key)).filter(|giver| *giver != position));
        }
    };
    for (table, members) in &tables {
        for reference in catalog.parents_of(table).filter(|reference| catalog.circular(reference)) {
            let parents = tables.iter().find(|(table, _)| Some(table.at) == reference.parent.table);
            let (Some((_, parents)), Some(places)) = (parents, &reference.parent.places) else { continue };
            let new = parents.iter().filter(|(_, job)| job.sets(places));
            let givers = new.filter_map(|(at, job)| Some((whole_key(places.iter().map(|it| job.after(*it)))?, *at)));
            link(members, givers.collect(), &|job| parent_values(work, reference, job).map(|it| Key::of(&it)));
        }
        for places in table.unique_indexes().filter_map(|columns| table.places(columns)) {
            let changed = members.iter().filter(|(_, job)| !job.inserts() && job.sets(&places));
            let givers =
                changed.filter_map(|(at, job)| Some((whole_key(places.iter().map(|it| job.before(*it)))?, *at)));
            link(members, givers.collect(), &|job| whole_key(places.iter().map(|it| job.after(*it))));
        }
    }
    needs
}

/// The parent that a job makes its row refer to, as the parent's columns hold it.
pub fn parent_values(work: &Work<'_>, reference: &Reference, job: &Job<'_>) -> Option<Row> {
    let places = reference.child.places.as_ref().filter(|places| job.sets(places))?;
    reference.parent.fitted(places.iter().map(|place| job.after(*place)), work.catalog.engine)
}

pub fn missing_parent(reference: &Reference, values: &Row, why: &str) -> Reason {
    let cause = format!("It refers to {} ({}), which {why}", reference.parent.target.table.name, spelled(values));
    Reason::Refused { column: Some(reference.child.column_names()), cause }
}

/// Blocks rows whose parent waits. The database would accept them if it has another row under the parent's key, and
/// a line would join the wrong sale. `troubled` are the tables that have jobs which are held up.
pub fn block_orphans(
    work: &mut Work<'_>,
    link: Link,
    jobs: &mut [Job<'_>],
    rows: &[usize],
    troubled: &BTreeSet<usize>,
) -> Result<()> {
    let catalog = work.catalog;
    let tables: BTreeSet<usize> = rows.iter().map(|at| jobs[*at].table.at).collect();
    for reference in tables.iter().flat_map(|at| catalog.parents_of(&catalog.tables[*at])).filter(|it| it.to_key) {
        let Some(parent) = reference.parent.table.map(|at| &catalog.tables[at]) else { continue };
        let queued = work.head.counts(link, parent.id()).total() > 0;
        if !queued && !troubled.contains(&parent.at) {
            continue;
        }
        let (mut orphans, mut unknown) = (Vec::new(), Vec::new());
        for at in rows.iter().copied().filter(|at| Some(jobs[*at].table.at) == reference.child.table) {
            let Some(values) = parent_values(work, reference, &jobs[at]) else { continue };
            let key = Key::of(&values);
            match job_at(jobs, parent.at, &key) {
                Some(other) if jobs[other].stranger() && jobs[at].past.knows(jobs[other].past) => {
                    orphans.push((at, values))
                }
                None if queued => unknown.push((key, (at, values))),
                _ => {}
            }
        }
        let waiting = Queue { table: parent.id(), link }.get(&mut work.records, unknown.iter().map(|(key, _)| key))?;
        for ((_, (at, values)), parent) in unknown.into_iter().zip(waiting) {
            orphans.extend(parent.filter(|it| it.stranger && jobs[at].past.knows(it.past)).map(|_| (at, values)));
        }
        for (at, values) in orphans {
            jobs[at].block(missing_parent(reference, &values, "is waiting too. It follows when that row is settled."));
        }
    }
    Ok(())
}
