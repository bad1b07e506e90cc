//! What this crate takes from its caller and tells it.

use branchline_model::{Capture, Deletions, NodeId, Rules, Stamp, TableRules, Value};
use serde::{Deserialize, Serialize};

/// Whose tracking this is. A database that is tracked for another node or domain does not open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Chosen at random when the domain is first served.
    pub domain: u64,
    pub node: NodeId,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// Head office's are the domain's. Below it, a node's own `deletions` and `triggers` count over those from
    /// upstream, and so does whatever it excludes.
    pub rules: Rules,
    /// `None` is `review` for what comes from upstream and `guarded` for what comes from downstream.
    pub deletions: Option<Deletions>,
    pub capture: Capture,
    /// How long the bin and the log keep an item. `None` is 90.
    pub bin_days: Option<u32>,
}

/// A downstream node, as its certificate names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub node: NodeId,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packed {
    /// With no rows, a package only moves cursors and is a few bytes a table.
    pub rows: u64,
    /// Every table that was checked, with its rows.
    pub tables: Vec<(String, u64)>,
    /// Nothing at all was written, and nothing need be sent.
    pub idle: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applied {
    pub rows: u64,
    /// Values that lost to another edit.
    pub outdated: u64,
    /// Rows from this link that wait here, from this package or earlier ones.
    pub waiting: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accepted {
    /// Upstream has more of its log for this node: greet it again.
    pub more: bool,
    /// Rows from this node that wait upstream.
    pub waiting_upstream: u64,
    /// Rows whose ids collided upstream have got names of their own, under which they can be uploaded.
    pub renamed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub tables: u64,
    pub rows: u64,
    /// Rows that upstream has not confirmed, and hints not yet folded, so at most this many. 0 at head office.
    pub unsent: u64,
    /// As [`Backlog::since`].
    pub unsent_since: Option<i64>,
    pub waiting: u64,
    /// As of the last contact.
    pub waiting_upstream: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    /// At most this many.
    pub rows: u64,
    /// When the oldest was folded, in microseconds by this node's clock. `None` if none is folded yet, and
    /// `i64::MIN` if it is older than the journal.
    pub since: Option<i64>,
}

/// A table of the database, with the rules that hold for it here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ruled {
    pub name: String,
    pub synced: bool,
    pub columns: Vec<String>,
    pub key: Vec<String>,
    pub rules: TableRules,
}

/// Column names with their values, if there is such a row.
pub type NamedRow = Option<Vec<(String, Value)>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    // In review. `Deletion` is also in the bin, once it is carried out.
    Deletion,
    KeyCollision,
    Conflict,
    Difference,
    Held,
    /// In the log: an edit that lost.
    Outdated,
    /// In the bin: values that an incoming edit replaced.
    Overwritten,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Deletion => "deletion",
            Self::KeyCollision => "key_collision",
            Self::Conflict => "conflict",
            Self::Difference => "difference",
            Self::Held => "held",
            Self::Outdated => "outdated",
            Self::Overwritten => "overwritten",
        }
    }
}

/// One line of the review, the log or the bin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: u64,
    /// In the log and the bin: the same for all that one package or one decision did.
    pub run: Option<u64>,
    pub kind: Kind,
    pub table: String,
    /// Column names with their values.
    pub key: Vec<(String, Value)>,
    /// Microseconds since 1970 UTC.
    pub at: i64,
    /// The column at fault, or the one whose edit lost.
    pub column: Option<String>,
    /// Why it is listed and what to do, as sentences.
    pub cause: String,
    /// What stands: this node's row, or the edit that won.
    pub kept: Option<Version>,
    /// What waits, lost or was replaced.
    pub other: Option<Version>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// The name of the node that made it.
    pub node: String,
    pub stamp: Stamp,
    /// Empty for a deletion.
    pub values: Vec<(String, Value)>,
}

/// Which items. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// An id that is not there is an error that changes nothing.
    pub ids: Option<Vec<u64>>,
    pub run: Option<u64>,
    pub table: Option<String>,
    pub kind: Option<Kind>,
    pub since: Option<i64>,
    /// An approval that would also delete rows that are not chosen is an error that changes nothing.
    pub exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Approve,
    Reject,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decided {
    pub settled: u64,
    /// Further items that the decision covered, because their rows depend on the chosen ones.
    pub dependents: u64,
    /// Chosen items that still wait; the review says why.
    pub unsettled: u64,
    /// Everything that still waits here.
    pub waiting: u64,
}

/// What `recover` found in one table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recovered {
    pub table: String,
    pub new: u64,
    pub modified: u64,
    pub deleted: u64,
}

/// How one table's real rows compare with upstream's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Compared {
    pub table: String,
    pub equal: u64,
    pub only_here: u64,
    pub only_upstream: u64,
    pub different: u64,
    /// A few keys that are not equal, each with the side that has it.
    pub examples: Vec<(Side, Vec<(String, Value)>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Here,
    Upstream,
    Both,
}

/// Sentences about a table or a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    pub here: Vec<String>,
    pub upstream: Option<Vec<String>>,
    /// At this node.
    pub state: RowState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowState {
    /// No key was given.
    Table,
    Living,
    Tombstone,
    Unknown,
    NotSynced,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Restored {
    pub rows: u64,
    /// Item ids, each with the reason.
    pub refused: Vec<(u64, String)>,
}
