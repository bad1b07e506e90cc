//! What a front end can ask of a node. Values are as the user typed them, so that both front ends get the same checks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use specta::Type;

/// Not `Debug`, because it may hold a password or an invitation.
#[derive(Clone, Serialize, Deserialize, Type)]
pub struct Request {
    /// Needed only where a home has several.
    pub domain: Option<String>,
    pub command: Command,
}

#[derive(Clone, Serialize, Deserialize, Type)]
#[serde(tag = "command", content = "with", rename_all = "snake_case")]
pub enum Command {
    Init(Init),
    Invite(Invite),
    Join(Join),
    /// Points the domain at its database's new address or password.
    Database {
        url: String,
        keychain: bool,
    },
    Upload(Plan),
    Download(Plan),
    Sync(Plan),
    Status,
    Log(Filter),
    Doctor {
        database: Option<String>,
    },
    NodeList,
    NodeSet {
        node: String,
        attributes: Vec<String>,
    },
    NodeRevoke {
        node: String,
    },
    ReviewList(Filter),
    ReviewApprove(Choice),
    ReviewReject(Choice),
    BinList(Filter),
    /// Items of the bin or the log. Without ids, the filter must name a run.
    BinRestore(Choice),
    Verify {
        repair: bool,
        only: Vec<String>,
    },
    /// Without a key, the table itself.
    Explain {
        table: String,
        key: Vec<String>,
    },
    Recover,
    /// Always about this machine. With `ask_for_rights`, Windows and macOS show their prompt for an administrator.
    Service {
        action: super::ServiceAction,
        ask_for_rights: bool,
    },
    /// `database` names one whose home is lost.
    Leave {
        force: bool,
        database: Option<String>,
    },
    /// Dials upstream and moves nothing. An address that works is kept.
    Connect {
        server: Option<String>,
    },
    /// One row here and upstream.
    Compare {
        table: String,
        key: Vec<String>,
    },
    /// Needs no database, and no domain.
    Settings,
    /// Keys of the domain or of one table, as `branchline.toml` spells them. `None` removes one.
    Set {
        table: Option<String>,
        values: BTreeMap<String, Option<Setting>>,
    },
    Tables,
    Lag,
    /// Ends the active `run`, if there is one.
    Stop,
    /// Lets somebody manage this node from elsewhere. It replaces any administrator of that name.
    AdminInvite {
        name: String,
        address: Option<String>,
        expires: Option<String>,
    },
    AdminList,
    AdminRevoke {
        name: String,
    },
    /// Takes up an administrator's invitation, and chooses the password for that server.
    RemoteAdd {
        code: String,
        server: Option<String>,
        password: String,
        keychain: bool,
    },
    RemoteList,
    RemoteForget {
        name: String,
    },
}

impl Command {
    /// Whether its items come as events.
    pub fn is_list(&self) -> bool {
        matches!(self, Self::Log(_) | Self::ReviewList(_) | Self::BinList(_))
    }
}

#[derive(Clone, Serialize, Deserialize, Type)]
#[serde(untagged)]
pub enum Setting {
    Flag(bool),
    Text(String),
    List(Vec<String>),
    Map(BTreeMap<String, String>),
}

#[derive(Clone, Default, Serialize, Deserialize, Type)]
pub struct Init {
    pub database: String,
    pub listen: Option<String>,
    pub exclude: Vec<String>,
    /// Whether secrets go to the keychain, if there is one.
    pub keychain: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, Type)]
pub struct Invite {
    pub node: String,
    /// Each is `NAME=VALUE`.
    pub attributes: Vec<String>,
    pub address: Option<String>,
    pub replace: bool,
    /// A span of time, such as `12h`.
    pub expires: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, Type)]
pub struct Join {
    pub code: String,
    pub database: String,
    pub server: Option<String>,
    pub listen: Option<String>,
    pub deletions: Option<String>,
    pub keychain: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, Type)]
pub struct Plan {
    /// Bytes, with or without a unit.
    pub transfer_size: Option<String>,
    pub dry_run: bool,
    /// Empty for every table.
    pub only: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, Type)]
pub struct Filter {
    pub table: Option<String>,
    pub kind: Option<String>,
    /// A date, a time, or a span back from now.
    pub since: Option<String>,
    /// For the bin and the log.
    pub run: Option<u64>,
    /// Text that is somewhere in the item, in any case.
    pub search: Option<String>,
    /// A list sends only this many items, and counts them all. It plays no part in a choice.
    pub limit: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize, Type)]
pub struct Choice {
    /// `None` for everything that the filter lets through.
    pub ids: Option<Vec<u64>>,
    pub filter: Filter,
    /// Refuse an approval that would also delete rows that are not chosen, because they refer to one that is.
    pub exact: bool,
}
