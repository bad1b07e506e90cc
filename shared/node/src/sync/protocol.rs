//! The messages between two nodes. Changing one means raising [`branchline_link::PROTOCOL`].

use branchline_link::Manifest;
use branchline_model::NodeId;
use branchline_tables::{Applied, Charter, Greeting, Packed, Position, Query};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::Order;
use crate::Step;
use crate::token::Claim;

/// In a hello, in place of a domain, none of which can have this name. The caller is an administrator: it sends its
/// password, is answered with a [`LoggedIn`] or an error, and then makes one request.
pub(crate) const MANAGEMENT: &str = "";

#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    pub domain: String,
    /// Of the program.
    pub version: String,
    /// With one, the answer is [`Invited`]; without, [`Admitted`].
    pub invitation: Option<[u8; 16]>,
}

/// The code now belongs to the caller's key. The caller answers with [`Settled`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Invited {
    pub domain: u64,
    pub name: String,
    pub certificate: Vec<u8>,
    pub charter: Charter,
    /// The server's own id, and what its database now has as this node's probe.
    pub server: NodeId,
    pub probe: u64,
    /// The revoked nodes whose place this one takes.
    pub replaces: Vec<NodeId>,
    /// The nodes from which those were split, directly or not.
    pub originals: Vec<NodeId>,
}

/// Answered with `()`.
#[derive(Serialize, Deserialize)]
pub(crate) enum Settled {
    Joined,
    /// The join failed and was undone, so the code may be used again.
    Released,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Admitted {
    pub server: String,
    /// For a node that sets none of its own.
    pub transfer_size: u64,
    pub renewed_certificate: Option<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Ask {
    /// Starts a run. Answered with the new token's number, or with none if the caller is a copy.
    Begin(Claim),
    /// From a copy, with a self-signed certificate of its new key. Answered with [`Split`].
    Split(Vec<u8>),
    /// Answered with a `Welcome`.
    Greet(Greeting),
    /// An [`Offer`] follows.
    Upload,
    /// Answered with an [`Offer`].
    Download(Position, Order),
    /// Answered with an [`Awaited`] `Reply`.
    Query(Query),
    /// Answered with the first few of the caller's rows that wait for review.
    Held,
    /// Ends the run. Answered with `()`.
    Finish,
    /// Each end sends one [`Wake`]: when it has news, or else when the other's arrives.
    Wait(Position),
}

/// Who a copy is from now on.
#[derive(Serialize, Deserialize)]
pub(crate) struct Split {
    pub node: NodeId,
    pub name: String,
    pub certificate: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Wake;

/// An answer that takes long, and the progress before it.
#[derive(Serialize, Deserialize)]
pub(crate) enum Awaited<T> {
    Step(Step),
    Ready(T),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Offer {
    pub packed: Packed,
    pub content: Content,
    pub transfer_size: u64,
    /// It was made for an earlier run, so a fresh one must follow.
    pub resumed: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Content {
    Nothing,
    /// A package without rows, which only moves cursors.
    Inline(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Its batches follow.
    Spooled(Manifest),
    /// A dry run: nothing follows, not even a [`Verdict`].
    Measured {
        bytes: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Verdict {
    Applied(Applied),
    /// The package is stale or damaged, for this reason. Both ends drop it.
    Discarded(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LoggedIn {
    pub server: String,
    pub user: String,
}

/// A message of the API, whose tagged enums only a format with names can carry.
pub(crate) struct Json<T>(pub T);

impl<T: Serialize> Serialize for Json<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&serde_json::to_string(&self.0).map_err(ser::Error::custom)?)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Json<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_json::from_str(&String::deserialize(deserializer)?).map(Self).map_err(de::Error::custom)
    }
}
