//! Reads and deletes hints, without ever touching one that an open transaction of the application holds.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use branchline_model::{Column, Row};

use super::fault::Outcome;
use super::session::{Cells, Session};
use super::sql;
use super::triggers::{Capture, hint_table, writable};
use super::values::{date_time, unpack};
use crate::{Hint, Target};

/// Neighbouring ids are deleted in blocks of this many, which keeps the lists short.
const BLOCK: usize = 32;
/// Ids or blocks in one statement. Each is a `SELECT` for the server to parse.
const LIST: usize = 250;

/// The hints that a transaction has taken from tables without transactions. They could not be rolled back, so they
/// are deleted only after the commit. Such a table has one writer at a time, so the last id says which they are.
#[derive(Default)]
pub struct Taken(BTreeMap<u32, i64>);

impl Taken {
    fn remaining(&self, id: u32) -> String {
        format!("FROM {} WHERE id>{}", hint_table(id), self.0.get(&id).unwrap_or(&0))
    }

    pub fn count(&self, session: &mut Session, targets: &[&Target], limit: usize) -> Outcome<Vec<(u32, usize)>> {
        let count = |target: &&Target| {
            format!("SELECT COUNT(*) FROM (SELECT 1 {} LIMIT {limit}) AS hints", self.remaining(target.id))
        };
        let rows = session.rows_of(&targets.iter().map(count).collect::<Vec<_>>())?;
        let counts = targets.iter().zip(rows).map(|(target, cells)| (target.id, cells.parse(0).unwrap_or(0)));
        Ok(counts.filter(|(_, count)| *count > 0).collect())
    }

    /// The oldest hints, and their ids.
    fn oldest(&self, session: &mut Session, target: &Target, limit: usize) -> Outcome<(Vec<Hint>, Vec<i64>)> {
        let key = sql::columns(&target.table, &target.key)?;
        let (mut hints, mut ids) = (Vec::new(), Vec::new());
        let query = format!("SELECT id, at, old_key, new_key {} ORDER BY id LIMIT {limit}", self.remaining(target.id));
        session.until(query, |cells| {
            let at = date_time(&cells.text(1)).unwrap_or(0);
            hints.push(sides(&cells, 2, &key).map_or(Hint::Scan { at }, |(old, new)| Hint::Row { old, new, at }));
            ids.extend(cells.parse::<i64>(0));
            ControlFlow::<()>::Continue(())
        })?;
        Ok((hints, ids))
    }

    pub fn take(&mut self, session: &mut Session, target: &Target, limit: usize) -> Outcome<Vec<Hint>> {
        let (hints, ids) = self.oldest(session, target, limit)?;
        match ids.last() {
            Some(&last) if !target.table.transactional => drop(self.0.insert(target.id, last)),
            _ => delete(session, target.id, &ids)?,
        }
        Ok(hints)
    }

    pub fn delete_after_commit(&self, session: &mut Session) {
        for (&id, last) in &self.0 {
            // A hint that stays is only looked at twice.
            let _ = session.execute(format!("DELETE FROM {} WHERE id<={last}", hint_table(id)));
        }
    }
}

/// Two states of one row. `None` is no row.
pub type Sides = (Option<Row>, Option<Row>);

/// The old and new row or key, from the cell at `at` and the next. `None` if the trigger could not read them.
fn sides(cells: &Cells, at: usize, columns: &[&Column]) -> Option<Sides> {
    let side = |at| cells.bytes(at).map_or(Some(None), |packed| unpack(packed, columns).map(Some));
    Some((side(at)?, side(at + 1)?)).filter(|(old, new)| old.is_some() || new.is_some())
}

/// Deletes by joining from a list, one lookup for each id. `IN` and ranges may scan, and so block on the hints of
/// open transactions.
pub fn delete(session: &mut Session, table: u32, ids: &[i64]) -> Outcome<()> {
    let (mut blocks, mut singles) = (Vec::new(), Vec::new());
    for run in ids.chunk_by(|a, b| a.checked_add(1) == Some(*b)) {
        let whole = run.chunks_exact(BLOCK);
        singles.extend(whole.remainder());
        blocks.extend(whole.filter_map(<[i64]>::first));
    }
    let list = |numbers: &[i64]| {
        numbers.iter().map(|number| format!("SELECT {number} AS n")).collect::<Vec<_>>().join(" UNION ALL ")
    };
    let hints = hint_table(table);
    for (starts, length) in [(blocks, BLOCK), (singles, 1)] {
        let steps = list(&(0..length as i64).collect::<Vec<_>>());
        for starts in starts.chunks(LIST) {
            session.execute(format!(
                "DELETE {hints} FROM ({}) AS start STRAIGHT_JOIN ({steps}) AS step \
                 STRAIGHT_JOIN {hints} FORCE INDEX (PRIMARY) ON {hints}.id=start.n+step.n",
                list(starts)
            ))?;
        }
    }
    Ok(())
}

/// A row that an application's trigger changed during one of our own statements.
pub struct Effect<'c> {
    pub capture: &'c Capture,
    pub hint: i64,
    /// Old and new: whole rows where the capture has them, else keys. `None` if the hint does not say.
    pub sides: Option<Sides>,
}

/// Follows the hints that this connection leaves in some tables.
pub struct Watch<'c>(Vec<(&'c Capture, i64)>);

impl<'c> Watch<'c> {
    pub fn start(session: &mut Session, captures: impl IntoIterator<Item = &'c Capture>) -> Outcome<Self> {
        let captures: Vec<&Capture> = captures.into_iter().collect();
        let last = captures.iter().map(|capture| format!("SELECT MAX(id) FROM {}", hint_table(capture.target.id)));
        let last = session.rows_of(&last.collect::<Vec<_>>())?;
        Ok(Self(captures.into_iter().zip(last.iter().map(|cells| cells.parse(0).unwrap_or(0))).collect()))
    }

    /// What has happened since the last call, oldest first within each table.
    pub fn effects(&mut self, session: &mut Session) -> Outcome<Vec<Effect<'c>>> {
        let mut effects = Vec::new();
        for (capture, last) in &mut self.0 {
            let Target { id, table, key } = &capture.target;
            let (cells, columns) = match capture.whole_rows {
                true => ("old_row, new_row", sql::columns(table, &writable(table))?),
                false => ("old_key, new_key", sql::columns(table, key)?),
            };
            let hints = hint_table(*id);
            let query =
                format!("SELECT id, {cells} FROM {hints} WHERE id>{last} AND writer=CONNECTION_ID() ORDER BY id");
            for cells in session.rows(query)? {
                *last = cells.parse(0).unwrap_or(*last);
                effects.push(Effect { capture, hint: *last, sides: sides(&cells, 1, &columns) });
            }
        }
        Ok(effects)
    }
}
