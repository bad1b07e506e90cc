//! What an engine must provide. `tests/` holds every engine to it with one suite.

use std::ops::Range;
use std::sync::Arc;

use branchline_model::{Engine, Row, Schema, Table, TableName, Value};

use crate::{Refusal, Result};

/// The longest key of a record.
pub const MAX_RECORD_KEY: usize = 64;
/// The largest record, well under every engine's default packet limit.
pub const MAX_RECORD: usize = 512 * 1024;

/// A key and its content, in the one table where Branchline keeps all its state. Keys sort bytewise.
pub type Record = (Vec<u8>, Vec<u8>);

/// An application's table as Branchline addresses it.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// Names the table's triggers and hints, so that its own name may be anything. 0 if it is not tracked.
    pub id: u32,
    pub table: Arc<Table>,
    /// The columns that identify a row, which need not be the primary key. Empty if nothing does.
    pub key: Vec<usize>,
}

/// One connection.
pub trait Store: Send {
    fn engine(&self) -> Engine;

    /// The clock that times hints, in microseconds since 1970 UTC.
    fn now(&mut self) -> Result<i64>;

    /// A cheap number that changes whenever [`Store::schema`] would, or one of our triggers is lost.
    fn schema_version(&mut self) -> Result<u64>;

    fn schema(&mut self) -> Result<Schema>;

    /// What about this server or account would go wrong. Changes nothing.
    fn findings(&mut self, schema: &Schema) -> Result<Vec<Finding>>;

    /// Creates the `missing` tables of another database's `source`, with keys, indexes, defaults and foreign keys but
    /// no triggers: faithfully on the same engine, else by the type map, and under [`TableName::flat`] names where
    /// there are no schemas. A foreign key to any other table is kept if that table exists here under a matching
    /// name. Creates all or none, and returns what it had to leave out.
    fn create_tables(&mut self, source: &Schema, missing: &[TableName]) -> Result<Vec<Finding>>;

    fn installed(&mut self) -> Result<bool>;

    /// Creates the place for records, if it is not there.
    fn install(&mut self) -> Result<()>;

    /// Makes exactly these tables give hints: adds and repairs triggers, and removes ours from every other table.
    /// Writes nothing if all is in place. A table whose triggers it had to add or repair gets a [`Hint::Scan`], so
    /// that a crash cannot lose the gap.
    ///
    /// Where triggers are forbidden it fails with [`crate::Error::NoTriggers`], and adds nothing. Everything but
    /// hints works without them.
    fn capture(&mut self, targets: &[Target]) -> Result<()>;

    /// For each captured table, a number that changes when the table is made again. A dump of it brings our triggers
    /// along, and loads its rows before them.
    fn incarnations(&mut self, targets: &[Target]) -> Result<Vec<u64>>;

    /// Removes every object of ours, also after a half-finished install, and nothing else.
    fn uninstall(&mut self) -> Result<()>;

    /// Starts a transaction that will touch `targets`, and keeps migrations off them until it ends.
    fn begin<'a>(&'a mut self, mode: Mode, targets: &[&Target]) -> Result<Box<dyn Tx + 'a>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// One snapshot. Takes no domain lock and writes nothing.
    Read,
    /// Takes the domain's lock, then one snapshot. Writes records and takes hints.
    Fold,
    /// Takes the domain's lock and sees the latest commits. Also writes rows.
    Apply,
}

/// Rolls back when dropped. After any `Err` it can only be dropped.
///
/// Lists of keys, rows and records may have any length: the engine cuts them to its own limits.
pub trait Tx {
    /// The records with these keys, in the same order.
    fn get(&mut self, keys: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>>;

    /// The first `limit` records in a range of keys, in order.
    fn range(&mut self, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Record>>;

    /// Inserts or replaces records. No key is listed twice.
    fn put(&mut self, records: &[Record]) -> Result<()>;

    fn remove(&mut self, keys: &[&[u8]]) -> Result<()>;

    /// How many hints each of `targets` has, counted up to `limit` each. Tables without any are left out. Needs
    /// no mention of them in [`Store::begin`].
    fn count_hints(&mut self, targets: &[&Target], limit: usize) -> Result<Vec<(u32, usize)>>;

    /// Deletes and returns up to `limit` visible hints of a table, oldest first as far as the engine knows. Hints of
    /// open transactions stay.
    fn take_hints(&mut self, target: &Target, limit: usize) -> Result<Vec<Hint>>;

    /// `columns` of the next `limit` rows after the key `after`, in the engine's own order of `target.key`. A table
    /// without a key gives all its rows at once. Rows stream to `each`, which returns false to stop early.
    fn scan(
        &mut self,
        target: &Target,
        columns: &[usize],
        after: Option<&[Value]>,
        limit: usize,
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Result<()>;

    /// `columns` of the rows that the lookup matches, in any order. Rows stream to `each`, which returns false to
    /// stop early.
    fn find(
        &mut self,
        target: &Target,
        columns: &[usize],
        lookup: Lookup<'_>,
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Result<()>;

    /// Does all the writes, in order, or none of them, and the transaction stays usable either way. Every
    /// constraint, deferred or not, holds when it returns. Sequences are moved past inserted keys.
    ///
    /// Several writes in one call are a cycle: foreign keys among them are checked only after the last.
    ///
    /// The rows written need leave no hints, but whatever triggers and cascades change must.
    fn write(&mut self, writes: &[Write<'_>]) -> Result<Result<(), Refusal>>;

    /// `count` ids, ascending, for a table whose key is one integer column. No row has them, and the application's
    /// generator has handed them to nobody. Another call gives further ones. Needs [`Mode::Apply`].
    ///
    /// Only a sequence sets ids aside, so one that this transaction does not insert may go to the application later.
    fn free_keys(&mut self, target: &Target, count: usize) -> Result<Vec<i64>>;

    /// This transaction is one part of longer work, which can do it again. So its commit need not wait for the disk:
    /// the next one that does covers it.
    fn more_follows(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()>;
}

/// "This key may have changed."
#[derive(Clone, Debug, PartialEq)]
pub enum Hint {
    /// An insert has only `new`, a delete only `old`, and an update both, which differ if the key changed. Keys are
    /// the values that reading the row gives. `at` is the time of the statement, by [`Store::now`]'s clock.
    Row { old: Option<Row>, new: Option<Row>, at: i64 },
    /// Any row may have changed: the table has no key, was truncated, or its key could not be read.
    Scan { at: i64 },
}

/// Rows whose `by` columns equal one of the `values`, by the engine's own comparison.
#[derive(Clone, Copy, Debug)]
pub struct Lookup<'a> {
    pub by: &'a [usize],
    /// `by.len()` values for each row sought. They have been fitted to those columns, and none is NULL.
    pub values: &'a [&'a Value],
    pub lock: Lock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    None,
    /// Others may still add children.
    Update,
    /// Nobody may add children.
    Delete,
}

/// One statement's worth of rows. Values have been fitted to their columns.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    pub target: &'a Target,
    pub verb: Verb,
    /// The columns to set. A delete has none, unless the table has no key.
    pub columns: &'a [usize],
    /// Row after row, laid out as [`Verb`] says.
    pub values: &'a [&'a Value],
    /// The application's triggers on this table that must have no effect on tracked tables. Where only the
    /// rights to capture would allow that, the write is refused, though on MySQL a trigger may stamp its own row.
    pub skip_triggers: &'a [String],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Each row is its `columns`. Never replaces a row, and stores a serial or identity column as given, even 0.
    Insert,
    /// Each row is its present key, then its `columns`, which may include key columns.
    Update,
    /// Each row is its key. In a table without a key it is its `columns`, and removes one row with exactly those
    /// values, NULLs included. A row that is already gone is no error.
    Delete,
}

impl Write<'_> {
    /// How many values make one row.
    pub fn width(&self) -> usize {
        match self.verb {
            Verb::Insert => self.columns.len(),
            Verb::Update | Verb::Delete => self.target.key.len() + self.columns.len(),
        }
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, &Value> {
        self.values.chunks_exact(self.width().max(1))
    }
}

/// Something that `doctor` reports.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub table: Option<String>,
    pub what: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Sync cannot work until it is put right.
    Problem,
    Warning,
    Note,
}
