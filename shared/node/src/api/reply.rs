//! How a request ended. The content of each reply is the document that `--json` prints.

use std::collections::BTreeMap;
use std::fmt;

use branchline_store as store;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use specta::Type;

use super::{Administrator, Band, Compared, Connected, Explained, Item, Lag, Remote, Rows, Settings, Tables, Verified};
use crate::ErrorKind;

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
#[serde(tag = "reply", content = "content", rename_all = "snake_case")]
pub enum Reply {
    Serving(Enrolled),
    Joined(Enrolled),
    Invited(Invited),
    Database {
        domain: String,
        database: String,
    },
    Run(Box<Run>),
    Status(Status),
    /// The items have come as events.
    Listed {
        items: u64,
    },
    Findings(Vec<Finding>),
    Nodes(Vec<Downstream>),
    Node(Downstream),
    Decided(Decided),
    Restored(Restored),
    Verified(Verified),
    Explained(Explained),
    Recovered(Recovered),
    Service(super::ServiceState),
    Left {
        database: String,
        upstream_knows_it_as: Option<String>,
    },
    Connected(Connected),
    Rows(Rows),
    Settings(Settings),
    Tables(Tables),
    Lag(Lag),
    Stopped {
        was_running: bool,
    },
    Administrators(Vec<Administrator>),
    Remotes(Vec<Remote>),
}

impl Reply {
    /// 0, or 5 if something waits for the administrator, or 1 if `doctor` found that sync cannot work.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Run(run) if run.waiting > 0 => 5,
            Self::Decided(decided) if decided.unsettled > 0 => 5,
            Self::Restored(restored) if !restored.refused.is_empty() => 5,
            Self::Verified(verified) if verified.differences > 0 => 5,
            Self::Findings(findings) if findings.iter().any(|finding| finding.severity == Severity::Problem) => 1,
            _ => 0,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Enrolled {
    pub domain: String,
    pub node: String,
    pub database: String,
    pub tables: u64,
    pub listen: Option<String>,
    /// The path of `branchline.toml`.
    pub configuration: String,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Invited {
    pub code: String,
    pub node: String,
    pub address: String,
    pub expires: DateTime<Utc>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Type)]
pub struct Run {
    pub upload: Transfer,
    pub download: Transfer,
    /// What waits for review here and, of this node's rows, upstream.
    pub waiting: u64,
    pub waiting_upstream: u64,
    /// Edits that lost to another one in this run.
    pub outdated: u64,
    /// Every table was checked both ways, and neither end had anything left to send.
    pub level: bool,
    /// Tables that did not sync, because upstream is a relay that has not had them yet.
    pub unready: Vec<String>,
    pub dry_run: bool,
    pub upstream: String,
    /// The tables that were filled before joining, at their first run.
    pub adoption: Vec<Compared>,
    /// This and the next three are the first few, with long values cut short.
    pub outdated_items: Vec<Item>,
    /// Proposed here.
    pub deletions: Vec<Item>,
    /// Whatever else waits here.
    pub errors: Vec<Alike>,
    pub held_upstream: Vec<Item>,
}

/// Waiting rows of one table, kind and column.
#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Alike {
    pub rows: u64,
    pub first: Item,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Type)]
pub struct Transfer {
    pub rows: u64,
    pub files: u64,
    pub bytes: u64,
    /// Those of the whole package.
    pub batches: u64,
    /// Those that this run carried.
    pub batches_moved: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Status {
    pub name: String,
    /// Whether `run` is active.
    pub running: bool,
    pub listen: Option<String>,
    /// Why `run` cannot follow the latest settings.
    pub problem: Option<String>,
    pub domains: Vec<DomainStatus>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Type)]
pub struct DomainStatus {
    pub domain: String,
    pub database: String,
    /// Empty at head office.
    pub upstream: Vec<String>,
    pub tables: u64,
    /// At most this many rows have yet to reach upstream.
    pub unsent: u64,
    pub waiting: u64,
    pub waiting_upstream: u64,
    pub last_run: Option<DateTime<Utc>>,
    pub last_level: Option<DateTime<Utc>>,
    /// Why the last run failed, or why the database cannot be read now.
    pub problem: Option<String>,
    pub problem_kind: Option<ErrorKind>,
    /// This and the next are about the link upstream.
    pub behind_since: Option<DateTime<Utc>>,
    pub band: Option<Band>,
    pub nodes: Vec<Downstream>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Downstream {
    pub name: String,
    pub state: NodeState,
    /// The node of which it began as a clone or a restored snapshot.
    pub split_from: Option<String>,
    pub attributes: BTreeMap<String, String>,
    pub last_contact: Option<DateTime<Utc>>,
    pub version: Option<String>,
    /// At most this many rows have yet to reach it. `None` before its first run.
    pub backlog: Option<u64>,
    /// The end of its last whole run.
    pub last_sync: Option<DateTime<Utc>>,
    /// When the oldest change of the backlog was found.
    pub behind_since: Option<DateTime<Utc>>,
    /// `None` unless it has joined and is not revoked.
    pub band: Option<Band>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    Invited,
    /// Its invitation was never used, or was from a home that is lost.
    Expired,
    Joined,
    Connected,
    Revoked,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Finding {
    pub severity: Severity,
    pub table: Option<String>,
    pub what: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Sync cannot work until it is put right.
    Problem,
    Warning,
    Note,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.iter().try_for_each(|table| write!(f, "{table}: "))?;
        f.write_str(&self.what)?;
        self.remedy.iter().try_for_each(|remedy| write!(f, " {remedy}"))
    }
}

impl Finding {
    pub(crate) fn note(what: impl Into<String>) -> Self {
        Self { severity: Severity::Note, table: None, what: what.into(), remedy: None }
    }

    /// Worst first.
    pub(crate) fn sorted(findings: Vec<store::Finding>) -> Vec<Self> {
        let convert = |store::Finding { severity, table, what, remedy }| {
            let severity = match severity {
                store::Severity::Problem => Severity::Problem,
                store::Severity::Warning => Severity::Warning,
                store::Severity::Note => Severity::Note,
            };
            Self { severity, table, what, remedy }
        };
        let mut findings: Vec<Self> = findings.into_iter().map(convert).collect();
        findings.sort_by_key(|finding| finding.severity);
        findings
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Decided {
    pub settled: u64,
    /// Further items that the decision covered, because their rows depend on the chosen ones.
    pub dependents: u64,
    /// Chosen items that still wait.
    pub unsettled: u64,
    pub waiting: u64,
    /// What the decision has also set, for a whole table at every node.
    pub rules: Vec<TableRule>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct TableRule {
    pub table: String,
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Restored {
    pub rows: u64,
    pub refused: Vec<NotRestored>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct NotRestored {
    pub id: u64,
    pub cause: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Recovered {
    pub new: u64,
    pub modified: u64,
    pub deleted: u64,
    pub tables: Vec<RecoveredTable>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct RecoveredTable {
    pub table: String,
    pub new: u64,
    pub modified: u64,
    pub deleted: u64,
}

impl From<branchline_tables::Recovered> for RecoveredTable {
    fn from(branchline_tables::Recovered { table, new, modified, deleted }: branchline_tables::Recovered) -> Self {
        Self { table, new, modified, deleted }
    }
}
