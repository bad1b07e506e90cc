//! Gives rows names that no other row can have. Their ids stay as they are.
//!
//! The name follows from id and birth, so every node that has the row arrives at the same one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use branchline_model::{Key, Stamp, Tracked, Value, alias, id_at_birth};
use branchline_store::{Lock, Lookup};

use super::{Clue, Folded};
use crate::Result;
use crate::catalog::Synced;
use crate::work::Work;

/// The name that a tracked row gets if its id collides.
pub fn next_name(name: &Value, birth: Stamp) -> Option<Value> {
    let id = if let Value::Int(id) = name { Some(*id) } else { id_at_birth(name) };
    id.map(|id| alias(id, birth))
}

/// Renames those of these keys, with their tracking, whose rows have these births. Says whether there were any.
pub fn rename_tracked(work: &mut Work<'_>, table: &Synced, births: &BTreeSet<(Key, Stamp)>) -> Result<bool> {
    let tracked = births.iter().zip(work.tracked(table, &births.iter().map(|(key, _)| key).collect::<Vec<_>>())?);
    let rows: Vec<(&Key, Tracked)> = tracked
        .filter_map(|((key, birth), row)| Some((key, row.filter(|it| it.alive() && it.lineage.birth == *birth)?)))
        .collect();
    let named: Vec<_> = rows.iter().map(|(key, row)| ((*key).clone(), row.lineage.birth)).collect();
    let renamed = rename(work, table, &named, |_, old, birth| next_name(old, birth).filter(|new| new != old))?;
    let moves = rows.into_iter().filter_map(|(old, row)| Some((old.clone(), renamed.get(old)?.clone(), row)));
    move_tracking(work, table, moves.collect()).map(|()| !renamed.is_empty())
}

/// Takes each row's tracking from its old key to its new one, which may be the same, and folds both.
fn move_tracking(work: &mut Work<'_>, table: &Synced, rows: Vec<(Key, Key, Tracked)>) -> Result<()> {
    let (mut moved, mut clues, clue) = (Vec::new(), BTreeMap::new(), work.no_clue());
    for (old, new, row) in rows {
        if old != new {
            clues.insert(old, Clue { moved_to: Some(new.clone()), ..clue.clone() });
            moved.push(Folded { key: new.clone(), was_alive: false, row: row.renamed(work.point.seq) });
        }
        clues.insert(new, clue.clone());
    }
    moved.sort_by(|a, b| a.key.cmp(&b.key));
    work.store_folded(table, &moved)?;
    work.fold_keys(table, &clues)
}

/// Gives rows of a translated table, each a key and a birth, the `name` made from id, old name and birth. Returns
/// each old key with its new one. Folding those two is left to the caller.
pub fn rename(
    work: &mut Work<'_>,
    table: &Synced,
    rows: &[(Key, Stamp)],
    name: impl Fn(i64, &Value, Stamp) -> Option<Value>,
) -> Result<HashMap<Key, Key>> {
    let olds: Vec<Value> = rows.iter().map(|(key, _)| key.values()).collect::<Result<Vec<_>, _>>()?.concat();
    let ids = work.ids_of(olds.iter().map(|name| (table.at, name)))?;
    let dependents = dependents(work, table, &olds)?;
    let mut names = HashMap::new();
    for ((key, birth), old) in rows.iter().zip(&olds) {
        let Some(id) = ids.get(&(table.at, key.clone())) else { continue };
        // A restored node may have been sent its own row under that name already.
        if let Some(name) = name(*id, old, *birth)
            && work.ids_of([(table.at, &name)])?.is_empty()
        {
            work.pair(table, *id, &name, Some(old))?;
            names.insert(key.clone(), name);
        }
    }
    for (child, keys) in dependents.into_iter().map(|(at, keys)| (&work.catalog.tables[at], keys)) {
        let tracked = work.tracked(child, &keys.iter().collect::<Vec<_>>())?;
        let mut moves = Vec::new();
        // The others have hints of their own, which know more.
        for (key, row) in
            keys.into_iter().zip(tracked).filter_map(|(key, row)| Some((key, row.filter(Tracked::alive)?)))
        {
            let values = key.values()?;
            let new = Key::of(values.iter().zip(&child.target.key).map(|(value, column)| {
                names.get(&Key::of([value])).filter(|_| child.named.contains(&(*column, table.at))).unwrap_or(value)
            }));
            moves.extend((child.at != table.at || new == key).then_some((key, new, row)));
        }
        move_tracking(work, child, moves)?;
    }
    Ok(names.into_iter().map(|(old, name)| (old, Key::of([&name]))).collect())
}

/// By position in the catalog, the sorted keys of the rows that refer to any of these names.
fn dependents(work: &mut Work<'_>, table: &Synced, names: &[Value]) -> Result<BTreeMap<usize, Vec<Key>>> {
    let (mut found, values) = (BTreeMap::<usize, Vec<Key>>::new(), names.iter().collect::<Vec<_>>());
    for child in work.catalog.tables.iter().filter(|_| !names.is_empty()) {
        let own_key = |column: usize| child.at == table.at && child.target.key == [column];
        for (column, _) in child.named.iter().filter(|(column, root)| *root == table.at && !own_key(*column)) {
            let (keys, lookup) =
                (found.entry(child.at).or_default(), Lookup { by: &[*column], values: &values, lock: Lock::None });
            if child.keyless() {
                work.head.tally(child.id()).want_scan();
                continue;
            }
            work.find((&child.target, &child.named), &child.target.key, lookup, &mut |key| {
                keys.push(Key::of(&key));
                true
            })?;
            keys.sort_unstable();
            keys.dedup();
        }
    }
    Ok(found)
}
