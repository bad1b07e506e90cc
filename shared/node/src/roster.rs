//! The nodes below this one, from their invitation on.
//!
//! They are records in the database, so that they commit with the data. The home has a copy of each node that has
//! joined or was revoked, so that restoring an old database can neither undo a revocation nor revive a spent code.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use branchline_link::{Fingerprint, Holder, files};
use branchline_model::NodeId;
use branchline_store::{Mode, Tx};
use branchline_tables::{self as tables, Position};
use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::LONGEST_NAME;
use crate::domain::Domain;
use crate::{Error, Result};

const FORMAT: u8 = 1;
const CONTACT: &str = "contact";
const VISIT: &str = "visit";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub node: NodeId,
    pub name: String,
    pub attributes: BTreeMap<String, String>,
    /// Of the invitation's secret.
    pub invitation: Fingerprint,
    pub expires: DateTime<Utc>,
    /// `None` until it has joined.
    pub key: Option<Fingerprint>,
    pub revoked: bool,
    /// The node of which it began as a copy.
    pub split_from: Option<NodeId>,
    /// Random, and new with each try to join. A database that has it is this very one, and no dump of it.
    pub probe: u64,
}

/// An invitation fixes its node's id, so a join that is repeated is the same node.
pub(crate) fn invited_as(invitation: Fingerprint) -> NodeId {
    NodeId(invitation.0.first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes)).max(1))
}

/// What a node last told this one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Contact {
    pub at: DateTime<Utc>,
    pub version: String,
    /// As of the end of its last whole run.
    pub position: Option<Position>,
}

#[derive(Clone)]
pub(crate) struct Roster {
    folder: PathBuf,
}

impl Roster {
    pub fn of(domain: &Domain) -> Self {
        Self { folder: domain.folder().join("nodes") }
    }

    /// Runs `work` in one transaction. An error that it returns changes nothing, as long as it has saved nothing.
    pub async fn with<T: Send + 'static>(
        domain: &Domain,
        mode: Mode,
        mut work: impl FnMut(&Self, &mut dyn Tx) -> tables::Result<Result<T>> + Send + 'static,
    ) -> Result<T> {
        let roster = Self::of(domain);
        domain.with(move |replica| replica.records(mode, |tx| work(&roster, tx))?).await
    }

    /// Holds the node's copy, its contact and its spool.
    pub fn folder(&self, node: NodeId) -> PathBuf {
        self.folder.join(node.0.to_string())
    }

    pub fn get(&self, tx: &mut dyn Tx, node: NodeId) -> tables::Result<Option<Member>> {
        self.with_copy(node, record_of(tx, node)?)
    }

    pub fn with_folders(&self) -> impl Iterator<Item = NodeId> {
        let folders = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        folders.filter_map(|folder| folder.file_name().to_string_lossy().parse().ok().map(NodeId))
    }

    /// By name.
    pub fn all(&self, tx: &mut dyn Tx) -> tables::Result<Vec<Member>> {
        let mut records: BTreeMap<_, _> = self.with_folders().map(|node| (node, None)).collect();
        records.extend(recorded(tx)?.into_iter().map(|member| (member.node, Some(member))));
        let members = records.into_iter().filter_map(|(node, record)| self.with_copy(node, record).transpose());
        let mut members = members.collect::<tables::Result<Vec<_>>>()?;
        members.sort_by_key(|member| (member.name.to_lowercase(), member.revoked));
        Ok(members)
    }

    fn with_copy(&self, node: NodeId, record: Option<Member>) -> tables::Result<Option<Member>> {
        let copy: Option<Member> = files::load(&self.folder(node).join("member.json")).map_err(in_home)?;
        Ok(match (record, copy) {
            (Some(record), Some(copy)) => {
                Some(Member { key: record.key.or(copy.key), revoked: record.revoked || copy.revoked, ..record })
            }
            (record, copy) => record.or(copy),
        })
    }

    pub fn save(&self, tx: &mut dyn Tx, member: &Member) -> tables::Result<()> {
        tx.put(&[(record_key(member.node), encode(member)?)])?;
        self.save_copy(member).map_err(in_home)
    }

    /// Needs no database lock, so a revocation holds from this moment, however long a run keeps that lock.
    pub fn save_copy(&self, member: &Member) -> branchline_link::Result<()> {
        let folder = self.folder(member.node);
        if member.key.is_none() && !member.revoked {
            return files::remove(&folder);
        }
        files::create_folder(&folder)?;
        files::save(&folder.join("member.json"), member)
    }

    /// The end of the node's last whole run, or else its first connection. One that cannot be read is only a missing
    /// line in `status`.
    pub fn contact(&self, node: NodeId) -> Option<Contact> {
        self.read_contact(node, CONTACT)
    }

    /// The last connection that came after a contact, whether or not it led to a run.
    pub fn visit(&self, node: NodeId) -> Option<Contact> {
        self.read_contact(node, VISIT)
    }

    fn read_contact(&self, node: NodeId, file: &str) -> Option<Contact> {
        decode(&files::read(&self.folder(node).join(file)).ok()??).ok()
    }

    pub fn save_contact(&self, node: NodeId, version: String, position: Option<Position>) -> Result<()> {
        let earlier = position.is_none().then(|| self.contact(node)).flatten();
        let file = if earlier.is_some() { VISIT } else { CONTACT };
        // A node that redials again and again is not worth a write to disk each time.
        let recent = |earlier: Contact| (Utc::now() - earlier.at).num_minutes() == 0;
        if earlier.is_some_and(|earlier| recent(earlier) || self.visit(node).is_some_and(recent)) {
            return Ok(());
        }
        files::create_folder(&self.folder(node))?;
        Ok(files::write(&self.folder(node).join(file), &encode(&Contact { at: Utc::now(), version, position })?)?)
    }
}

/// The database's own record, whatever the home says.
pub(crate) fn record_of(tx: &mut dyn Tx, node: NodeId) -> tables::Result<Option<Member>> {
    tx.get(&[&record_key(node)])?.pop().flatten().as_deref().map(decode).transpose()
}

fn recorded(tx: &mut dyn Tx) -> tables::Result<Vec<Member>> {
    tx.range(b"nm".as_slice()..b"nn".as_slice(), i32::MAX as usize)?.iter().map(|(_, record)| decode(record)).collect()
}

/// For a database that gets a new home, and so a new authority: the nodes below need new invitations. Should the old
/// home turn up, its copies of their records still let them in.
pub(crate) fn lapse_all(tx: &mut dyn Tx) -> tables::Result<()> {
    for member in recorded(tx)?.into_iter().filter(|member| member.key.is_some() && !member.revoked) {
        tx.put(&[(record_key(member.node), encode(&Member { key: None, expires: Utc::now(), ..member })?)])?;
    }
    Ok(())
}

/// For a copy of another node's database, whose nodes are not this one's.
pub(crate) fn forget_all(tx: &mut dyn Tx) -> tables::Result<()> {
    let keys: Vec<_> = recorded(tx)?.iter().map(|member| record_key(member.node)).collect();
    Ok(tx.remove(&keys.iter().map(Vec::as_slice).collect::<Vec<_>>())?)
}

/// The members that `is_root` picks, then all that were split from them.
pub(crate) fn with_splits(members: Vec<Member>, is_root: impl Fn(&Member) -> bool) -> Vec<Member> {
    let (mut found, mut rest): (Vec<_>, Vec<_>) = members.into_iter().partition(is_root);
    while let Some(at) = rest.iter().position(|it| found.iter().any(|known| Some(known.node) == it.split_from)) {
        found.push(rest.remove(at));
    }
    found
}

/// `name`, or else the first of `name-2`, `name-3` and so on that is not taken.
pub(crate) fn free_name(name: &str, taken: impl Fn(&str) -> bool) -> String {
    let stem: String = name.chars().take(LONGEST_NAME - 6).collect();
    let mut names = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{stem}-{number}")));
    names.find(|name| !taken(name)).unwrap_or(stem.clone())
}

impl Member {
    /// One that got its certificate with no invitation that is on record.
    pub fn uninvited(node: NodeId, name: String, key: Fingerprint, split_from: Option<NodeId>) -> Self {
        let (attributes, expires) = (BTreeMap::new(), Utc::now());
        // No secret has this fingerprint.
        let invitation = Fingerprint([0; 32]);
        Self { node, name, attributes, invitation, expires, key: Some(key), revoked: false, split_from, probe: 0 }
    }

    pub fn holder(&self, domain: &Domain) -> Holder {
        let split_from = self.split_from.map(|node| node.0);
        Holder { domain: domain.membership.domain, node: self.node.0, name: self.name.clone(), split_from }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.trim().to_lowercase()
    }

    pub fn refusal(&self) -> Error {
        Error::refused(format!(
            "the node {} was revoked. Its data stays. Ask for a new invitation, and run `branchline join` with it here.",
            self.name
        ))
    }
}

fn record_key(node: NodeId) -> Vec<u8> {
    [b"nm".as_slice(), &node.0.to_be_bytes()].concat()
}

pub(crate) fn encode<T: Serialize>(content: &T) -> tables::Result<Vec<u8>> {
    postcard::to_stdvec(&(FORMAT, content)).map_err(|error| tables::Error::DamagedTracking(error.to_string()))
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> tables::Result<T> {
    match postcard::from_bytes(bytes) {
        Ok((FORMAT, content)) => Ok(content),
        _ => Err(tables::Error::DamagedTracking("a node's record cannot be read".into())),
    }
}

fn in_home(error: branchline_link::Error) -> tables::Error {
    branchline_store::Error::Failed(error.to_string()).into()
}
