//! The rules that an administrator sets, spelled as in `branchline.toml`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use specta::Type;

/// Rules by table name. They are set where the domain is served and flow downstream.
pub type Rules = BTreeMap<String, TableRules>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(default, deny_unknown_fields)]
pub struct TableRules {
    pub direction: Direction,
    pub exclude_columns: Vec<String>,
    pub conflicts: Conflicts,
    /// Overrides the node's rule for this table.
    pub deletions: Option<Deletions>,
    /// The columns that identify a row, for a table with no primary key.
    pub key: Vec<String>,
    pub triggers: Triggers,
    pub zero_dates: ZeroDates,
    /// Columns whose changes add up.
    pub counters: Vec<String>,
    pub key_collisions: KeyCollisions,
    pub differences: Differences,
    /// By column, the table whose keys it holds, where the schema does not say. An empty name is none.
    pub references: BTreeMap<String, String>,
}

/// What happens when two nodes give one generated key to two rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum KeyCollisions {
    #[default]
    Review,
    /// A node stores a row whose key is taken under a free one.
    Translate,
}

/// What it means that two nodes had different rows under one key before they were enrolled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Differences {
    #[default]
    Review,
    /// They are the same record, and upstream's values stand.
    Upstream,
    /// Each node's own, to be kept apart by translation.
    Own,
}

/// How a node learns of its application's changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Capture {
    #[default]
    Triggers,
    /// Every sync reads every table.
    Scan,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[default]
    Both,
    Up,
    Down,
    None,
}

/// Who wins when two nodes edit one column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Conflicts {
    #[default]
    Newest,
    Upstream,
    Downstream,
    Review,
}

/// What happens to an incoming deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Deletions {
    Review,
    /// Applied, unless one sender deletes a great many rows.
    Guarded,
    Apply,
    Ignore,
}

/// Whether the application's own triggers run on incoming rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Triggers {
    /// They run, unless the sender has them too.
    #[default]
    Auto,
    Run,
    Skip,
}

/// What happens to a date such as `0000-00-00` on an engine that has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum ZeroDates {
    #[default]
    Hold,
    Null,
}
