//! Folds the keys that triggers have reported.

use std::collections::BTreeMap;

use branchline_model::{Key, Row, Value, alias};
use branchline_store::Hint;

use super::Clue;
use super::cascade::Moves;
use super::rename::rename;
use crate::Result;
use crate::catalog::Synced;
use crate::work::Work;

/// Takes and folds up to `limit` hints. Says whether that was all of them.
pub fn fold_hints(work: &mut Work<'_>, limit: usize) -> Result<bool> {
    let hinted = work.hinted(1)?;
    Ok(fold_tables(work, |table| hinted.iter().any(|(id, _)| *id == table.id()), limit)? < limit)
}

/// Returns how many hints it took.
pub fn fold_table(work: &mut Work<'_>, table: &Synced, limit: usize) -> Result<usize> {
    fold_tables(work, |it| it.at == table.at, limit)
}

/// Also folds the tables into whose keys a changed key has cascaded, since only its hint tells how.
fn fold_tables(work: &mut Work<'_>, wanted: impl Fn(&Synced) -> bool, limit: usize) -> Result<usize> {
    let (catalog, mut moves, mut taken) = (work.catalog, Moves::default(), 0);
    for table in &catalog.tables {
        let room = match moves.reach(catalog, table) {
            true => limit,
            false if taken < limit && wanted(table) => limit - taken,
            false => continue,
        };
        let own = work.take_hints(table, room)?;
        taken += own.len();
        let mut hints = moves.complete(work, table, own)?;
        let mut clues = clues(work, table, &hints);
        if table.translated() {
            name_new_rows(work, table, &mut clues, &mut hints)?;
        }
        work.fold_keys(table, &clues)?;
        moves.note(catalog, table, hints);
    }
    Ok(taken)
}

/// Another node may hand out the same id, so a new row gets a name of its own before anyone hears of it. Only head
/// office's rows go by their ids, unless another row has done so before.
fn name_new_rows(
    work: &mut Work<'_>,
    table: &Synced,
    clues: &mut BTreeMap<Key, Clue>,
    hints: &mut [Hint],
) -> Result<()> {
    let inserted: Vec<&Key> =
        clues.iter().filter(|(_, clue)| clue.born.is_some() && !clue.found).map(|(key, _)| key).collect();
    let rows = inserted.iter().zip(work.tracked(table, &inserted)?).zip(work.sights(table, &inserted)?);
    let new = rows.filter(|((_, old), sight)| {
        sight.is_some() && old.as_ref().map_or(work.catalog.has_upstream, |old| !old.alive())
    });
    let births: Vec<_> =
        new.map(|((key, _), _)| ((*key).clone(), work.stamp(clues[*key].born.unwrap_or_default()))).collect();
    let renamed = rename(work, table, &births, |id, _, birth| Some(alias(id, birth)))?;
    let follow = |key: Key| renamed.get(&key).cloned().unwrap_or(key);
    let old = std::mem::take(clues).into_iter();
    clues.extend(old.map(|(key, clue)| (follow(key), Clue { moved_to: clue.moved_to.map(follow), ..clue })));
    for hint in hints {
        let Hint::Row { old, new, .. } = hint else { continue };
        for row in [old, new].into_iter().flatten() {
            *row = follow(Key::of(&*row)).values()?;
        }
    }
    Ok(())
}

fn clues(work: &mut Work<'_>, table: &Synced, hints: &[Hint]) -> BTreeMap<Key, Clue> {
    let offset = work.head.offset;
    let tally = work.head.tally(table.id());
    let key = |row: &Option<Row>| row.as_ref().filter(|row| !row.iter().any(Value::is_null)).map(Key::of);
    let mut clues: BTreeMap<Key, Clue> = BTreeMap::new();
    for hint in hints {
        let (old, new, at) = match hint {
            Hint::Row { old, new, at } if !table.keyless() => (key(old), key(new), at.saturating_add(offset)),
            _ => {
                tally.want_scan();
                continue;
            }
        };
        if let Some(key) = old.clone() {
            // A row that is changed before it is inserted was there when tracking began.
            let clue = clues.entry(key).or_insert(Clue {
                found: tally.fresh_since.is_some(),
                born: tally.fresh_since,
                ..Clue::default()
            });
            clue.at = clue.at.max(at);
            if old != new {
                (clue.reinserted, clue.moved_to) = (true, new.clone());
            }
        }
        if let Some(key) = new.filter(|new| Some(new) != old.as_ref()) {
            // The witness can only be inserted if it went without a hint.
            if tally.witness.as_ref() == Some(&key) && !clues.contains_key(&key) {
                tally.want_scan();
            }
            let clue = clues.entry(key).or_default();
            (clue.at, clue.born) = (clue.at.max(at), clue.born.filter(|_| clue.found).or(Some(at)));
        }
    }
    clues
}
