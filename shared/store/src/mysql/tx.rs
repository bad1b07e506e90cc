//! A transaction: how it begins and ends, and what it has checked so far.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use branchline_crash::Point;
use branchline_model::{Row, Table, TableName, Value};

use super::catalog::Catalog;
use super::change::Change;
use super::definition::{self, Definition};
use super::fault::Outcome;
use super::hints::Taken;
use super::lasting::Lasting;
use super::session::Session;
use super::undo::Seen;
use super::{records, sql};
use crate::free::Given;
use crate::{Error, Hint, Lock, Lookup, Mode, Record, Refusal, Result, Target, Tx, Write};

pub struct Transaction<'a> {
    pub session: &'a mut Session,
    cache: &'a mut Option<Arc<Catalog>>,
    pub mode: Mode,
    ended: bool,
    /// The tables as they are now. No migration can change them before the transaction ends.
    present: HashMap<String, Table>,
    /// The catalog has been read during this transaction.
    refreshed: bool,
    taken: Taken,
    /// What has been changed in tables without transactions, oldest first.
    pub undo_log: Vec<Change>,
    pub lasting: Lasting,
    pub seen: Seen,
    pub given: Given,
    /// The free ids that have been given but not inserted.
    pub unused_ids: HashMap<TableName, HashSet<i64>>,
}

impl<'a> Transaction<'a> {
    pub fn begin(
        session: &'a mut Session,
        cache: &'a mut Option<Arc<Catalog>>,
        mode: Mode,
        targets: &[&Target],
    ) -> Outcome<Self> {
        if mode != Mode::Read {
            session.lock()?;
        }
        let mut tx = Self {
            session,
            cache,
            mode,
            ended: false,
            present: HashMap::new(),
            refreshed: false,
            taken: Taken::default(),
            undo_log: Vec::new(),
            lasting: Lasting::default(),
            seen: Seen::default(),
            given: Given::default(),
            unused_ids: HashMap::new(),
        };
        if mode != Mode::Read {
            tx.recover()?;
        }
        // READ COMMITTED takes no gap locks, which would block the application's inserts.
        let level = if mode == Mode::Apply { "READ COMMITTED" } else { "REPEATABLE READ" };
        let access = if mode == Mode::Read { "READ ONLY" } else { "READ WRITE" };
        let mut start = vec![format!("SET TRANSACTION ISOLATION LEVEL {level}"), format!("START TRANSACTION {access}")];
        // Opening a table keeps migrations off it. That comes before the snapshot, in which a table that has been
        // replaced since would read as empty.
        let held = targets.iter().filter(|target| !tx.spoils_savepoints(&target.table));
        start.extend(held.map(|target| format!("SELECT 1 FROM {} LIMIT 0", sql::name(&target.table.name.name))));
        tx.session.rows_of(&start)?;
        if mode != Mode::Apply && !records::installed(tx.session)? {
            let first = targets.iter().find(|target| target.table.transactional);
            let read = first.map(|target| format!("SELECT 1 FROM {} LIMIT 1", sql::name(&target.table.name.name)));
            tx.session.rows_of(read.as_slice())?;
        }
        Ok(tx)
    }

    /// Once a transaction has opened an Aria table it can set no savepoint, until it rolls back to an earlier one.
    pub fn spoils_savepoints(&self, table: &Table) -> bool {
        self.mode == Mode::Apply && !table.transactional && table.native.contains(" ENGINE=Aria")
    }

    /// Fails if one of these columns has gone or changed its type since the caller read the schema.
    pub fn check(&mut self, table: &Table, columns: &[&[usize]]) -> Outcome<()> {
        let name = &table.name.name;
        if !self.present.contains_key(name) {
            let shown = self.session.row(format!("SHOW CREATE TABLE {}", sql::name(name)))?;
            let native = definition::native(shown.bytes(1).unwrap_or_default());
            let present = Definition::parse(&native).map(|it| it.table(name, &native, self.session.server.mariadb));
            self.present.extend(present.map(|present| (name.clone(), present)));
        }
        let present = self.present.get(name).filter(|present| present.transactional == table.transactional);
        for column in sql::columns(table, &columns.concat())? {
            let now = present.and_then(|present| present.columns.iter().find(|now| now.name == column.name));
            if now.is_none_or(|now| now.declared != column.declared) {
                return Err(Error::SchemaChanged(format!("{name}, column {}, has changed.", column.name)).into());
            }
        }
        Ok(())
    }

    /// The catalog as last read, unless it and the caller disagree about one of these tables.
    pub fn catalog<'t>(&mut self, mut targets: impl Iterator<Item = &'t Target>) -> Outcome<Arc<Catalog>> {
        if let Some(catalog) = self.cache {
            let agrees = |target: &Target| {
                catalog.table(&target.table.name.name) == Some(&target.table)
                    && (target.id == 0 || catalog.capture(&target.table).is_some())
            };
            if self.refreshed || targets.all(agrees) {
                return Ok(catalog.clone());
            }
        }
        self.refreshed = true;
        self.fresh_catalog()
    }

    pub fn fresh_catalog(&mut self) -> Outcome<Arc<Catalog>> {
        Catalog::refresh(self.session, self.cache)
    }

    fn allow(&self, allowed: bool) -> Result<()> {
        let misuse = || Error::Failed(format!("A transaction of kind {:?} cannot write this. Report it.", self.mode));
        allowed.then_some(()).ok_or_else(misuse)
    }

    fn end(&mut self, statement: &str) -> Outcome<()> {
        self.ended = true;
        self.session.restore(statement)
    }
}

impl Tx for Transaction<'_> {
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
        Ok(self.taken.count(self.session, targets, limit)?)
    }

    fn take_hints(&mut self, target: &Target, limit: usize) -> Result<Vec<Hint>> {
        self.allow(self.mode != Mode::Read)?;
        Ok(self.taken.take(self.session, target, limit)?)
    }

    fn scan(
        &mut self,
        target: &Target,
        columns: &[usize],
        after: Option<&[Value]>,
        limit: usize,
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Result<()> {
        self.check(&target.table, &[columns, &target.key])?;
        Ok(self.aside(&target.table, |tx| tx.read_in_order(target, columns, after, limit, each))?)
    }

    fn find(
        &mut self,
        target: &Target,
        columns: &[usize],
        lookup: Lookup<'_>,
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Result<()> {
        let table = &target.table;
        self.check(table, &[columns, lookup.by])?;
        let sought: Vec<&[&Value]> = lookup.values.chunks_exact(lookup.by.len().max(1)).collect();
        if lookup.lock != Lock::None && !table.transactional && !target.key.is_empty() {
            return Ok(self.aside(table, |tx| tx.read_and_remember(target, columns, lookup.by, &sought, each))?);
        }
        Ok(self.aside(table, |tx| tx.read(table, columns, lookup.by, &sought, lookup.lock, each))?)
    }

    fn write(&mut self, writes: &[Write<'_>]) -> Result<Result<(), Refusal>> {
        self.allow(self.mode == Mode::Apply)?;
        match writes.iter().all(|write| write.target.table.transactional) {
            true => self.write_racing(writes),
            false => Point::Commit.around(|| self.write_racing(writes)),
        }
    }

    fn free_keys(&mut self, target: &Target, count: usize) -> Result<Vec<i64>> {
        self.check(&target.table, &[&target.key])?;
        let mut ids = Vec::new();
        self.aside(&target.table, |tx| tx.find_free_keys(target, count).map(|found| ids = found))?;
        Ok(ids)
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.commit_saved(|tx| Point::Commit.around(|| tx.end("COMMIT")))?;
        self.taken.delete_after_commit(self.session);
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    /// Errors have nowhere to go. After one the connection is closed, so the server rolls back and unlocks. Rows
    /// that could not be undone are left to the next writer, as after a crash.
    fn drop(&mut self) {
        if !self.ended {
            if self.undo_log.is_empty()
                || self.session.execute("ROLLBACK; START TRANSACTION").and_then(|()| self.undo(0)).is_ok()
            {
                let _ = self.forget_saved(0);
            }
            let _ = self.end("ROLLBACK");
        }
        if self.mode != Mode::Read {
            let _ = self.session.unlock();
        }
    }
}
