//! A transaction. SQLite has one writer at a time, so its write lock is the domain's lock and every row's lock too.

use std::ops::{Deref, Range};
use std::sync::Arc;

use branchline_crash::Point;
use branchline_model::{Row, Value};
use rusqlite::{Connection, OptionalExtension};

use super::capture::{self, hint_table};
use super::catalog::Catalog;
use super::{RECORDS, free, read, write};
use crate::free::Given;
use crate::{Error, Hint, Lookup, Mode, Record, Refusal, Result, Target, Tx, Write};

/// A connection inside a transaction, which is rolled back unless committed.
pub(super) struct Open<'a>(&'a Connection);

impl<'a> Open<'a> {
    pub(super) fn begin(db: &'a Connection, writes: bool) -> Result<Self> {
        // With IMMEDIATE, an application that has begun to read would fail when it went on to write. EXCLUSIVE makes
        // us the one to fail. In WAL mode the two are the same.
        db.prepare_cached(if writes { "BEGIN EXCLUSIVE" } else { "BEGIN" })?.execute([])?;
        Ok(Self(db))
    }

    pub(super) fn commit(self) -> Result<()> {
        Point::Commit.around(|| self.prepare_cached("COMMIT")?.execute([]))?;
        Ok(())
    }
}

impl Deref for Open<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if !self.is_autocommit() {
            // If this fails nothing was committed either, and the next BEGIN reports it.
            let _ = self.execute_batch("ROLLBACK");
        }
    }
}

pub(super) struct SqliteTx<'a> {
    pub db: Open<'a>,
    pub catalog: Arc<Catalog>,
    pub mode: Mode,
    pub given: Given,
}

impl SqliteTx<'_> {
    fn writer(&self) -> Result<&Connection> {
        // After some failures SQLite rolls back by itself, and a further statement would commit alone.
        if self.mode == Mode::Read || self.db.is_autocommit() {
            return Err(Error::Failed("Cannot write to SQLite outside a write transaction.".into()));
        }
        Ok(&self.db)
    }

    fn gives_hints(&self, target: &Target) -> bool {
        self.catalog.our_tables.contains_key(&hint_table(target))
    }
}

fn sql_limit(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(i64::MAX)
}

impl Tx for SqliteTx<'_> {
    fn get(&mut self, keys: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>> {
        let mut select = self.db.prepare_cached(&format!("SELECT content FROM {RECORDS} WHERE key = ?1"))?;
        keys.iter().map(|key| Ok(select.query_row([key], |row| row.get(0)).optional()?)).collect()
    }

    fn range(&mut self, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Record>> {
        let sql = format!("SELECT key, content FROM {RECORDS} WHERE key >= ?1 AND key < ?2 ORDER BY key LIMIT ?3");
        let mut select = self.db.prepare_cached(&sql)?;
        let records = select.query_map((keys.start, keys.end, sql_limit(limit)), |row| row.try_into())?;
        Ok(records.collect::<rusqlite::Result<_>>()?)
    }

    fn put(&mut self, records: &[Record]) -> Result<()> {
        let sql = format!("INSERT INTO {RECORDS} VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET content = ?2");
        let mut upsert = self.writer()?.prepare_cached(&sql)?;
        for (key, content) in records {
            upsert.execute((key, content))?;
        }
        Ok(())
    }

    fn remove(&mut self, keys: &[&[u8]]) -> Result<()> {
        let mut delete = self.writer()?.prepare_cached(&format!("DELETE FROM {RECORDS} WHERE key = ?1"))?;
        for key in keys {
            delete.execute([key])?;
        }
        Ok(())
    }

    fn count_hints(&mut self, targets: &[&Target], limit: usize) -> Result<Vec<(u32, usize)>> {
        let mut counts = Vec::new();
        for target in targets.iter().filter(|target| self.gives_hints(target)) {
            let sql = format!("SELECT count(*) FROM (SELECT 1 FROM {} LIMIT ?1)", hint_table(target));
            let count: i64 = self.db.prepare_cached(&sql)?.query_row([sql_limit(limit)], |row| row.get(0))?;
            if count > 0 {
                counts.push((target.id, usize::try_from(count).unwrap_or(limit)));
            }
        }
        Ok(counts)
    }

    fn take_hints(&mut self, target: &Target, limit: usize) -> Result<Vec<Hint>> {
        if !self.gives_hints(target) {
            return Ok(Vec::new());
        }
        let (hints, last) = capture::oldest(&self.db, target, sql_limit(limit))?;
        if let Some(last) = last {
            let sql = format!("DELETE FROM {} WHERE rowid <= ?1", hint_table(target));
            self.writer()?.prepare_cached(&sql)?.execute([last])?;
        }
        Ok(hints)
    }

    fn scan(
        &mut self,
        target: &Target,
        columns: &[usize],
        after: Option<&[Value]>,
        limit: usize,
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Result<()> {
        let reader = read::Reader { db: &self.db, entry: self.catalog.entry(target)?, key: &target.key, columns };
        reader.scan(after, sql_limit(limit), each)
    }

    fn find(
        &mut self,
        target: &Target,
        columns: &[usize],
        lookup: Lookup<'_>,
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Result<()> {
        let reader = read::Reader { db: &self.db, entry: self.catalog.entry(target)?, key: &target.key, columns };
        reader.find(lookup.by, lookup.values, each)
    }

    fn write(&mut self, writes: &[Write<'_>]) -> Result<Result<(), Refusal>> {
        write::all_or_none(self.writer()?, &self.catalog, writes)
    }

    fn free_keys(&mut self, target: &Target, count: usize) -> Result<Vec<i64>> {
        free::keys(&self.db, self.catalog.entry(target)?, target, count, &mut self.given)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.db.commit()
    }
}
