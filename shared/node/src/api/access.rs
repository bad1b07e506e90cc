//! Who reaches whom: a branch its upstream, and an administrator a server elsewhere.

use branchline_link::Invitation;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use specta::Type;

use super::NodeState;
use crate::Result;
use crate::error::Blame;
use crate::sync::protocol::MANAGEMENT;

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Connected {
    /// Its name.
    pub server: String,
    pub address: String,
    /// This node's own, or else upstream's.
    pub transfer_size: u64,
}

/// Where a code leads.
#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Destination {
    pub address: String,
    /// `None` for an administrator's code.
    pub domain: Option<String>,
}

impl Destination {
    pub fn of(code: &str) -> Result<Self> {
        let Invitation { address, domain, .. } = code.parse().blame("code")?;
        Ok(Self { address, domain: Some(domain).filter(|domain| domain != MANAGEMENT) })
    }
}

/// Somebody who may manage this node from elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Administrator {
    pub name: String,
    pub state: NodeState,
    /// Of the invitation.
    pub expires: DateTime<Utc>,
}

/// A server that is managed from here.
#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Remote {
    pub name: String,
    pub address: String,
    pub user: String,
}
