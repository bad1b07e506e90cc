//! Compares a whole table with its tracking, one short transaction at a time.

use branchline_model::{Key, Row, Tracked, Value};
use branchline_store::Mode;

use super::hints::{fold_hints, fold_table};
use super::{Clue, Folded, Unscanned, fold_keyless};
use crate::catalog::{Catalog, Synced};
use crate::pace::Pace;
use crate::session::{Scope, Session};
use crate::state::head::Scan;
use crate::state::revision::{NewRows, Revision, key_digest};
use crate::work::{Work, key_twice};
use crate::{Recovered, Result, Step, Watch};

/// A step also ends after reading this many bytes.
const BYTES: usize = 16 << 20;

/// Takes each row that a scan reads, with its tracking.
pub type Sink<'a> = Option<&'a mut dyn FnMut(&Tracked, Row)>;

#[derive(Default)]
pub struct Stepped {
    rows: u64,
    found: Recovered,
    next: Option<Scan>,
    /// The sink has had every row whose tracking this step changed.
    pub complete: bool,
    /// The rows were not all new, so nothing was done. The sink must forget them.
    pub missed: bool,
}

/// How one scan goes on from step to step.
pub struct Stride {
    pace: Pace,
    /// In a first scan, no step has met tracking or keys that its engine sorts another way.
    all_new: bool,
}

impl Stride {
    pub fn new(session: &Session) -> Self {
        Self { pace: session.pace(), all_new: true }
    }

    pub fn learn(&mut self, session: &Session, stepped: &Stepped) {
        session.paced(&mut self.pace, None);
        self.all_new &= !stepped.missed;
    }
}

/// Scans until `wanted` scans are done. Returns what it found, and the tables that then want one.
pub fn finish(
    session: &mut Session,
    catalog: &Catalog,
    table: &Synced,
    wanted: u64,
    watch: &dyn Watch,
) -> Result<(Recovered, Unscanned)> {
    let (mut total, mut rows, mut stride) =
        (Recovered { table: table.name.clone(), ..Recovered::default() }, 0, Stride::new(session));
    loop {
        let (stepped, unscanned) = session.transact(catalog, Mode::Fold, Scope::Tables, |work| {
            // Another connection may have finished it.
            let behind = |work: &mut Work<'_>| {
                let tally = work.head.tally(table.id());
                tally.scans_done < wanted.min(tally.scans_wanted)
            };
            let stepped = if behind(work) { step(work, table, &stride, None)? } else { Default::default() };
            Ok((stepped, (!behind(work)).then(|| work.unscanned())))
        })?;
        let found = &stepped.found;
        (total.new, total.modified) = (total.new + found.new, total.modified + found.modified);
        (total.deleted, rows) = (total.deleted + found.deleted, rows + stepped.rows);
        watch.step(Step::Checked { table: &table.name, rows })?;
        watch.found(&total);
        match unscanned {
            Some(unscanned) => return Ok((total, unscanned)),
            None => stride.learn(session, &stepped),
        }
    }
}

/// Takes the table's scan one transaction further.
pub fn step(work: &mut Work<'_>, table: &Synced, stride: &Stride, sink: Sink<'_>) -> Result<Stepped> {
    let limit = stride.pace.rows;
    // Hints first, because they know when and how a row changed. Those of every table, or another connection could
    // package a line that this finds without its order.
    if !fold_hints(work, limit)? {
        fold_table(work, table, limit)?;
    }
    let hinted = work.head.tally(table.id()).point == work.point;
    let read = |work: &mut Work<'_>, from| match work.head.tally(table.id()).fresh_since {
        Some(since) if stride.all_new => read_new(work, table, from, (stride.pace.new_rows(), since), sink),
        _ => read_rows(work, table, from, limit, sink),
    };
    let mut stepped = match work.head.tally(table.id()).scan.clone() {
        _ if table.keyless() => {
            fold_keyless(work, table, &[]).map(|(rows, found)| Stepped { rows, found, ..Stepped::default() })?
        }
        None => read(work, (None, 0))?,
        Some(Scan::Rows { after, keys_sum }) => read(work, (Some(after), keys_sum))?,
        Some(Scan::Keys { from }) => find_gone(work, table, &from, limit)?,
    };
    if stepped.missed {
        return Ok(stepped);
    }
    let tally = work.head.tally(table.id());
    stepped.complete &= !hinted && tally.point == work.point;
    tally.scan = stepped.next.take();
    if tally.scan.is_none() {
        (tally.scans_done, tally.fresh_since) = (tally.scans_done + 1, None);
    } else {
        work.records.tx.more_follows()?;
    }
    Ok(stepped)
}

/// Gives `each` about `limit` rows after a key, and returns the key to go on from if there may be more.
pub fn read_on(
    work: &mut Work<'_>,
    table: &Synced,
    after: Option<&[Value]>,
    mut limit: usize,
    mut each: impl FnMut(Row),
) -> Result<Option<Row>> {
    let (mut last, mut bytes, width) = (Row::new(), 0, table.target.key.len());
    let mut unnamed = Vec::new();
    loop {
        let mut count = 0;
        work.records.tx.scan(&table.target, &table.read, after, limit, &mut |row| {
            count += 1;
            let key = row.get(..width).unwrap_or_default();
            if !key.iter().any(Value::is_null) {
                bytes += row.iter().map(Value::size).sum::<usize>();
                key.clone_into(&mut last);
                if table.named.is_empty() { each(table.spread(row)) } else { unnamed.push(row) }
            }
            bytes < BYTES || table.keyless()
        })?;
        work.name_rows(&table.named, &table.read, &mut unnamed.iter_mut().collect::<Vec<_>>())?;
        unnamed.drain(..).for_each(|row| each(table.spread(row)));
        let more = !table.keyless() && (count == limit || bytes >= BYTES);
        // Rows with NULL in their key cannot be told apart and are passed over, however many come first.
        if !more || !last.is_empty() {
            return Ok(more.then_some(last));
        }
        limit *= 2;
    }
}

/// As [`read_rows`], for rows that were there when tracking began at `since`. Each is dealt with as it arrives.
fn read_new(
    work: &mut Work<'_>,
    table: &Synced,
    (after, keys_sum): (Option<Row>, u64),
    (limit, since): (usize, i64),
    mut sink: Sink<'_>,
) -> Result<Stepped> {
    let (mut rows, mut rising, clue) =
        (NewRows::new(work.point.seq), true, Clue { at: since, found: true, ..Clue::default() });
    let moment = work.moment(table, &clue);
    let after = read_on(work, table, after.as_deref(), limit, |row| {
        let key = table.key_of(&row);
        rising &= rows.takes(&key);
        if let Some(tracked) = moment.fold(table, None, Some(&table.sight(&row)), &clue).filter(|_| rising) {
            rows.push(key, &tracked);
            sink.iter_mut().zip([row]).for_each(|(sink, row)| sink(&tracked, row));
        }
    })?;
    let pages = rows.finish()?;
    if !rising || !work.add(table, &pages, |_| Ok(true))? {
        return Ok(Stepped { missed: true, ..Stepped::default() });
    }
    let (found, next) = (pages.totals.counts, next(work, table, after, keys_sum.wrapping_add(pages.totals.keys_sum)));
    Ok(Stepped { rows: found.new, found, next, complete: true, missed: false })
}

fn next(work: &mut Work<'_>, table: &Synced, after: Option<Row>, keys_sum: u64) -> Option<Scan> {
    match after {
        Some(after) => Some(Scan::Rows { after, keys_sum }),
        None if keys_sum == work.head.tally(table.id()).keys_sum => None,
        None => Some(Scan::Keys { from: Key::default() }),
    }
}

fn read_rows(
    work: &mut Work<'_>,
    table: &Synced,
    (after, mut keys_sum): (Option<Row>, u64),
    limit: usize,
    mut sink: Sink<'_>,
) -> Result<Stepped> {
    let mut seen = Vec::with_capacity(limit);
    let after = read_on(work, table, after.as_deref(), limit, |row| {
        seen.push((table.key_of(&row), table.sight(&row), if sink.is_some() { row } else { Row::new() }));
    })?;
    if !seen.is_sorted_by(|a, b| a.0 < b.0) {
        seen.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        if let Some(pair) = seen.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(key_twice(table, &pair[0].0));
        }
    }
    let mut tracked = work.tracked(table, &seen.iter().map(|it| &it.0).collect::<Vec<_>>())?;
    let since = work.head.tally(table.id()).fresh_since;
    let (change, first_sight) = (work.no_clue(), since.map(|at| Clue { at, found: true, ..Clue::default() }));
    let mut changed = Vec::new();
    for (at, ((key, sight, _), old)) in seen.iter().zip(&mut tracked).enumerate() {
        keys_sum = keys_sum.wrapping_add(key_digest(key));
        let clue = first_sight.as_ref().filter(|_| old.is_none()).unwrap_or(&change);
        if let Some(row) = work.compare(table, old.as_ref(), Some(sight), clue) {
            changed.push((at, old.replace(row).is_some_and(|old| old.alive())));
        }
    }
    let revision =
        |(at, was_alive): (usize, bool)| Some(Revision { key: &seen[at].0, was_alive, row: tracked[at].as_ref()? });
    let (rows, found) =
        (seen.len() as u64, work.revise(table, &changed.into_iter().filter_map(revision).collect::<Vec<_>>())?);
    if let Some(sink) = &mut sink {
        seen.into_iter().zip(tracked).for_each(|((.., row), tracked)| sink(&tracked.unwrap_or_default(), row));
    }
    Ok(Stepped { rows, found, next: next(work, table, after, keys_sum), complete: true, missed: false })
}

fn find_gone(work: &mut Work<'_>, table: &Synced, from: &Key, limit: usize) -> Result<Stepped> {
    let (mut rows, next) = work.walk(table, from, limit)?;
    rows.retain(|(_, row)| row.alive());
    let sights = work.sights(table, &rows.iter().map(|(key, _)| key).collect::<Vec<_>>())?;
    let (clue, mut folded) = (work.no_clue(), Vec::new());
    for ((key, old), sight) in rows.into_iter().zip(sights) {
        let row = work.compare(table, Some(&old), sight.as_ref(), &clue);
        folded.extend(row.map(|row| Folded { key, was_alive: true, row }));
    }
    Ok(Stepped {
        found: work.store_folded(table, &folded)?,
        next: next.map(|from| Scan::Keys { from }),
        ..Stepped::default()
    })
}
