//! One transaction.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use branchline_crash::Point;
use branchline_model::{Row, Value};
use serde::Deserialize;

use super::capture::hint_table_id;
use super::install::{DOMAIN_LOCK, OUR_TABLES};
use super::relation::Relation;
use super::session::{LATEST, SNAPSHOT, Session, USUAL_NAMES};
use super::sql::{list, literal, qualified};
use super::{hints, read, records, sequences, write};
use crate::free::Given;
use crate::{Error, Hint, Lookup, Mode, Record, Refusal, Result, Target, Tx, Write};

pub struct PostgresTx<'a> {
    session: &'a mut Session,
    open: bool,
    /// The ids that have a table of hints.
    hinted: HashSet<u32>,
    unicode: bool,
    given: Given,
}

/// What the transaction finds when it starts.
#[derive(Deserialize)]
struct Start {
    /// For each target, the type of each column.
    columns: Vec<Option<HashMap<String, String>>>,
    ours: Vec<String>,
    unicode: bool,
}

impl<'a> PostgresTx<'a> {
    pub fn begin(session: &'a mut Session, mode: Mode, targets: &[&Target]) -> Result<Self> {
        let mut script = Session::opening(match mode {
            Mode::Read => SNAPSHOT,
            // At SERIALIZABLE, merely reading hints could abort the application.
            Mode::Fold => "REPEATABLE READ",
            Mode::Apply => LATEST,
        });
        // Locks come before the first query. A table that is rewritten after the snapshot would read as empty.
        if mode != Mode::Read {
            script += &format!("; LOCK {DOMAIN_LOCK} IN EXCLUSIVE MODE NOWAIT");
        }
        for target in targets {
            script += &format!("; LOCK {} IN ACCESS SHARE MODE NOWAIT", Relation::of(&target.table)?.rows());
        }
        let query = format!(
            "SELECT ARRAY(SELECT (SELECT json_object_agg(attname, format_type(atttypid, atttypmod)) FROM pg_attribute
                                  WHERE attrelid = target AND attnum > 0 AND NOT attisdropped)
                          FROM unnest(ARRAY[{}]::regclass[]) AS target) AS columns,
                    ARRAY({OUR_TABLES}) AS ours, getdatabaseencoding() = 'UTF8' AS unicode",
            list(targets.iter().map(|target| literal(&qualified(&target.table.name))))
        );
        let mut tx = Self { session, open: true, hinted: HashSet::new(), unicode: true, given: Given::default() };
        for start in tx.session.select_between::<Start>(&script, &query, USUAL_NAMES)? {
            targets
                .iter()
                .zip(start.columns)
                .try_for_each(|(target, types)| check(target, &types.unwrap_or_default()))?;
            tx.hinted.extend(start.ours.iter().filter_map(|name| hint_table_id(name)));
            tx.unicode = start.unicode;
        }
        Ok(tx)
    }
}

/// Binary values mean something else in a column of another type.
fn check(target: &Target, types: &HashMap<String, String>) -> Result<()> {
    match target.table.columns.iter().find(|column| types.get(&column.name) != Some(&column.declared)) {
        Some(column) => {
            Err(Error::SchemaChanged(format!("The column {} of {} has changed.", column.name, target.table.name)))
        }
        None => Ok(()),
    }
}

impl Tx for PostgresTx<'_> {
    fn get(&mut self, keys: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>> {
        Ok(records::get(self.session, keys)?)
    }

    fn range(&mut self, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Record>> {
        Ok(records::range(self.session, keys, limit)?)
    }

    fn put(&mut self, records: &[Record]) -> Result<()> {
        Ok(records::put(self.session, records)?)
    }

    fn remove(&mut self, keys: &[&[u8]]) -> Result<()> {
        Ok(records::remove(self.session, keys)?)
    }

    fn count_hints(&mut self, targets: &[&Target], limit: usize) -> Result<Vec<(u32, usize)>> {
        let ids: Vec<u32> = targets.iter().map(|target| target.id).filter(|id| self.hinted.contains(id)).collect();
        Ok(hints::count(self.session, &ids, limit)?)
    }

    fn take_hints(&mut self, target: &Target, limit: usize) -> Result<Vec<Hint>> {
        Ok(if self.hinted.contains(&target.id) { hints::take(self.session, target, limit)? } else { Vec::new() })
    }

    fn scan(
        &mut self,
        target: &Target,
        columns: &[usize],
        after: Option<&[Value]>,
        limit: usize,
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Result<()> {
        Ok(read::scan(self.session, target, columns, after, limit, each)?)
    }

    fn find(
        &mut self,
        target: &Target,
        columns: &[usize],
        lookup: Lookup<'_>,
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Result<()> {
        Ok(read::find(self.session, target, columns, lookup, self.unicode, each)?)
    }

    fn write(&mut self, writes: &[Write<'_>]) -> Result<Result<(), Refusal>> {
        Ok(write::write(self.session, writes)?)
    }

    fn free_keys(&mut self, target: &Target, count: usize) -> Result<Vec<i64>> {
        Ok(sequences::free_keys(self.session, target, count, &mut self.given)?)
    }

    fn more_follows(&mut self) -> Result<()> {
        Ok(self.session.run("SET LOCAL synchronous_commit = off")?)
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        // After an error, COMMIT alone would roll back and report success.
        Point::Commit.around(|| self.session.run("SELECT; COMMIT"))?;
        self.open = false;
        Ok(())
    }
}

impl Drop for PostgresTx<'_> {
    fn drop(&mut self) {
        if self.open {
            self.session.roll_back();
        }
    }
}
