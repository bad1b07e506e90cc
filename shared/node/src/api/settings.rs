//! What `branchline.toml` says, and the rules that hold for each table.

pub use branchline_model::{Capture, Deletions, TableRules};
use serde::{Deserialize, Serialize};
use specta::Type;

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Settings {
    pub name: String,
    pub listen: Option<String>,
    pub domains: Vec<DomainSettings>,
}

/// `None` is the default.
#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct DomainSettings {
    pub domain: String,
    pub database: String,
    /// Empty at head office.
    pub upstream: Vec<String>,
    pub transfer_size: Option<u64>,
    pub deletions: Option<Deletions>,
    pub capture: Capture,
    pub bin_days: Option<u32>,
    pub live: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Tables {
    /// Anywhere else, only a table's `deletions` and `triggers` can be set.
    pub head_office: bool,
    pub tables: Vec<Table>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Table {
    pub name: String,
    pub synced: bool,
    pub columns: Vec<String>,
    pub key: Vec<String>,
    pub rules: TableRules,
}
