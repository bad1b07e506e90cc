//! A real store on a machine whose clock and crashes the simulation controls.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use branchline_model::{Engine, Row, Schema, TableName, Value};
use branchline_store::{Error, Finding, Hint, Lookup, Mode, Record, Refusal, Result, Store, Target, Tx, Write};

#[derive(Default)]
pub struct Machine {
    pub clock: AtomicI64,
    /// When the application last wrote, which stands in for the real time in hints.
    pub last_write: AtomicI64,
    /// Counts down before and after each commit, and the machine crashes on reaching 0.
    pub fuse: AtomicI64,
}

impl Machine {
    fn burn(&self) -> Result<()> {
        if self.fuse.fetch_sub(1, Relaxed) == 1 { Err(Error::Unreachable("crashed".into())) } else { Ok(()) }
    }
}

pub struct On<T>(pub Arc<Machine>, pub T);

macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {
        $(fn $name(&mut self, $($argument: $kind),*) -> Result<$result> {
            self.1.$name($($argument),*)
        })*
    };
}

impl Store for On<Box<dyn Store>> {
    forward! {
        fn schema_version() -> u64;
        fn schema() -> Schema;
        fn findings(schema: &Schema) -> Vec<Finding>;
        fn create_tables(source: &Schema, missing: &[TableName]) -> Vec<Finding>;
        fn installed() -> bool;
        fn install() -> ();
        fn capture(targets: &[Target]) -> ();
        fn incarnations(targets: &[Target]) -> Vec<u64>;
        fn uninstall() -> ();
    }

    fn engine(&self) -> Engine {
        self.1.engine()
    }

    fn now(&mut self) -> Result<i64> {
        Ok(self.0.clock.load(Relaxed))
    }

    fn begin<'a>(&'a mut self, mode: Mode, targets: &[&Target]) -> Result<Box<dyn Tx + 'a>> {
        Ok(Box::new(On(self.0.clone(), self.1.begin(mode, targets)?)))
    }
}

impl Tx for On<Box<dyn Tx + '_>> {
    forward! {
        fn get(keys: &[&[u8]]) -> Vec<Option<Vec<u8>>>;
        fn range(keys: Range<&[u8]>, limit: usize) -> Vec<Record>;
        fn put(records: &[Record]) -> ();
        fn remove(keys: &[&[u8]]) -> ();
        fn count_hints(targets: &[&Target], limit: usize) -> Vec<(u32, usize)>;
        fn scan(target: &Target, columns: &[usize], after: Option<&[Value]>, limit: usize, each: &mut dyn FnMut(Row) -> bool) -> ();
        fn find(target: &Target, columns: &[usize], lookup: Lookup<'_>, each: &mut dyn FnMut(Row) -> bool) -> ();
        fn free_keys(target: &Target, count: usize) -> Vec<i64>;
        fn write(writes: &[Write<'_>]) -> Result<(), Refusal>;
    }

    fn take_hints(&mut self, target: &Target, limit: usize) -> Result<Vec<Hint>> {
        let mut hints = self.1.take_hints(target, limit)?;
        for hint in &mut hints {
            let (Hint::Row { at, .. } | Hint::Scan { at }) = hint;
            *at = self.0.last_write.load(Relaxed);
        }
        Ok(hints)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.0.burn()?;
        self.1.commit()?;
        self.0.burn()
    }
}
