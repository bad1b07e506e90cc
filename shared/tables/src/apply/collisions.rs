//! Once a table's ids are translated, the rows that wait with a colliding id get the names that their makers will
//! give them, and so do the references to them. They can then be applied without another contact.

use std::collections::HashMap;

use branchline_model::{Differences, Key, Link, Question, Value};

use crate::Result;
use crate::catalog::Synced;
use crate::fold::next_name;
use crate::state::neighbour::Neighbour;
use crate::state::waiting::{Past, Queue, Reason, Waiting};
use crate::work::Work;

/// The translated tables in which rows from `link` may collide.
pub fn tables<'a>(work: &Work<'a>, link: Link) -> Vec<&'a Synced> {
    let asked = |table: &&Synced| table.translated() && work.head.counts(link, table.id()).asked > 0;
    work.catalog.tables.iter().filter(asked).filter(|_| link != Link::Upstream).collect()
}

/// Says whether there were any.
pub fn rename(work: &mut Work<'_>, link: Link) -> Result<bool> {
    let (mut neighbour, mut any) = (Neighbour::load(&mut work.records, link)?, false);
    for table in tables(work, link) {
        let mut names = HashMap::new();
        Queue { table: table.id(), link }.visit(
            &mut work.records,
            &[],
            |_, Waiting { reason, stranger, past, change, .. }| {
                let (collides, birth) =
                    (matches!(reason, Reason::Asked(Question::Collision | Question::Difference)), change.lineage.birth);
                if let Some(name) = change
                    .key
                    .first()
                    .filter(|_| collides && (stranger || table.rules.differences == Differences::Own))
                    .and_then(|old| next_name(old, birth))
                {
                    neighbour.contested.entry(table.id()).or_default().push((Key::of(&change.key), birth));
                    names.insert(Key::of(&change.key), (name, past));
                }
                true
            },
        )?;
        for other in work.catalog.tables.iter().filter(|_| !names.is_empty()) {
            let columns: Vec<usize> = other.named.iter().filter(|(_, root)| *root == table.at).map(|it| it.0).collect();
            let places: Vec<usize> = columns.chunks(1).filter_map(|column| other.places(column)).flatten().collect();
            rename_in(work, Queue { table: other.id(), link }, (&places, other.key_width()), &names)?;
            any = true;
        }
    }
    any.then(|| neighbour.save(&mut work.records, link)).transpose().map(|_| any)
}

fn rename_in(
    work: &mut Work<'_>,
    queue: Queue,
    (places, width): (&[usize], usize),
    names: &HashMap<Key, (Value, Past)>,
) -> Result<()> {
    let mut changed = Vec::new();
    queue.visit(&mut work.records, &[], |_, old| {
        let mut change = old.change.clone();
        let edits = change.edits.iter_mut().map(|edit| (width + edit.slot, &mut edit.value));
        for (_, value) in change.key.iter_mut().enumerate().chain(edits).filter(|(place, _)| places.contains(place)) {
            let known = names.get(&Key::of([&*value])).filter(|(_, past)| old.past.knows(*past));
            known.into_iter().for_each(|(name, _)| value.clone_from(name));
        }
        if change != old.change {
            // A row that only refers to a renamed one may still collide by its own id.
            let same_key = change.key == old.change.key;
            let reason =
                if same_key { old.reason.clone() } else { Reason::refused("It gets a free id at the next sync.") };
            changed.push((Waiting { change, reason, ..old.clone() }, old));
        }
        !places.is_empty()
    })?;
    changed.iter().try_for_each(|(new, old)| queue.replace(&mut work.records, &mut work.head, Some(old), Some(new)))
}
