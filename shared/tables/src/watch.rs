//! How the caller follows long work, and stops it.

use branchline_store::Tx;

use crate::{Recovered, Result};

/// Counts are running totals for the table named.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// Rows were compared with tracking.
    Checked { table: &'a str, rows: u64 },
    /// Rows were put in the package. Every table is reported at least once, also with none.
    Packed { table: &'a str, rows: u64 },
    /// This many of the package's rows are committed.
    Applied { rows: u64 },
    /// This many rows that had waited are committed.
    Retried { rows: u64 },
}

pub trait Watch: Sync {
    /// An error, usually [`Error::Stopped`](crate::Error::Stopped), ends the work. What is committed stays.
    fn step(&self, _step: Step<'_>) -> Result<()> {
        Ok(())
    }

    /// What the scan of a table has found so far.
    fn found(&self, _so_far: &Recovered) {}

    /// Called inside each transaction that applies a package, just before it commits. An error rolls it back.
    fn before_commit(&self, _tx: &mut dyn Tx) -> Result<()> {
        Ok(())
    }
}

/// Nobody is watching.
impl Watch for () {}
