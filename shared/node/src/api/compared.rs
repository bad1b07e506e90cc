//! What a comparison with upstream has found.

use std::fmt;

use branchline_tables as tables;
use serde::{Deserialize, Serialize};
use specta::Type;

use super::Fields;

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Verified {
    pub tables: Vec<Compared>,
    pub differences: u64,
    /// Differences that `--repair` found, and that are gone.
    pub repaired: u64,
    /// Rows that wait for review, here or upstream, and may be the cause.
    pub waiting: u64,
    pub upstream: String,
}

/// The rows of one table.
#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Compared {
    pub table: String,
    pub equal: u64,
    pub only_here: u64,
    pub only_upstream: u64,
    pub different: u64,
    pub examples: Vec<Example>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Example {
    pub difference: Difference,
    pub key: Fields,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Difference {
    OnlyHere,
    OnlyUpstream,
    Different,
}

impl Compared {
    pub fn differences(&self) -> u64 {
        self.only_here + self.only_upstream + self.different
    }
}

impl fmt::Display for Compared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, equal, only_here, only_upstream, different, .. } = self;
        write!(f, "{table}: {equal} equal, {only_here} only here, {only_upstream} only upstream, {different} different")
    }
}

impl From<tables::Compared> for Compared {
    fn from(
        tables::Compared { table, equal, only_here, only_upstream, different, examples }: tables::Compared,
    ) -> Self {
        let example = |(side, key): (_, Vec<_>)| {
            let difference = match side {
                tables::Side::Here => Difference::OnlyHere,
                tables::Side::Upstream => Difference::OnlyUpstream,
                tables::Side::Both => Difference::Different,
            };
            Example { difference, key: key.into() }
        };
        Self {
            table,
            equal,
            only_here,
            only_upstream,
            different,
            examples: examples.into_iter().map(example).collect(),
        }
    }
}

/// One row at both ends. `None` where it is missing, or where upstream does not send that table.
#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Rows {
    pub here: Option<Fields>,
    pub upstream: Option<Fields>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Explained {
    /// At this node.
    pub state: RowState,
    /// Sentences.
    pub here: Vec<String>,
    pub upstream: Option<Vec<String>>,
    /// Why upstream could not be asked.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum RowState {
    /// No row was named.
    Table,
    Living,
    Tombstone,
    Unknown,
    NotSynced,
}

impl From<tables::Explanation> for Explained {
    fn from(tables::Explanation { here, upstream, state }: tables::Explanation) -> Self {
        let state = match state {
            tables::RowState::Table => RowState::Table,
            tables::RowState::Living => RowState::Living,
            tables::RowState::Tombstone => RowState::Tombstone,
            tables::RowState::Unknown => RowState::Unknown,
            tables::RowState::NotSynced => RowState::NotSynced,
        };
        Self { state, here, upstream, problem: None }
    }
}
