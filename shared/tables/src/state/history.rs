//! The log of edits that lost, the bin of values that sync replaced, and the names of the nodes in them.

use std::collections::HashMap;

use branchline_model::{NodeId, Row, Stamp, Value};
use serde::{Deserialize, Serialize};

use super::head::Head;
use super::records::{Records, Shelf, decode, encode, last_number};
use crate::{Error, Kind, Result};

/// Values by slot, and the edit that set them.
pub type Values = (Stamp, Vec<(usize, Value)>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub kind: Kind,
    pub key: Row,
    /// The slot whose edit lost, unless a whole row or a deletion did.
    pub slot: Option<usize>,
    /// In the bin, only what undoing needs: the new values of counters, or the columns of a deleted row's new key.
    pub kept: Values,
    pub other: Values,
}

impl Event {
    pub fn moved_to(&self) -> Option<Row> {
        let moved = self.kind == Kind::Deletion && !self.kept.1.is_empty();
        moved.then(|| self.kept.1.iter().map(|(_, value)| value.clone()).collect())
    }
}

/// What one commit did to one table. It carries its own names, so that it outlives migrations and can travel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub at: i64,
    pub run: u64,
    pub table: String,
    pub key: Vec<String>,
    /// By slot.
    pub columns: Vec<String>,
    pub events: Vec<Event>,
}

impl Batch {
    /// Adds it to the log or the bin. Its events are numbered from the id in its address.
    pub fn shelve(&self, records: &mut Records<'_>, head: &mut Head, shelf: Shelf) -> Result<()> {
        if !self.events.is_empty() {
            records.put(shelf.at(&[head.item_ids(self.events.len())]), self.packed()?);
        }
        Ok(())
    }

    pub fn packed(&self) -> Result<Vec<u8>> {
        Ok(zstd::bulk::compress(&encode(self)?, 1)?)
    }

    /// The one whose first event has this id, unless it has been pruned.
    pub fn load(records: &mut Records<'_>, shelf: Shelf, first: u64) -> Result<Option<Self>> {
        let address = shelf.at(&[first]);
        let packed = records.get(std::slice::from_ref(&address))?.pop().flatten();
        packed.map(|packed| Ok(Self::read(&address, &packed)?.1)).transpose()
    }

    /// The batch in a record, with the id of its first event.
    pub fn read(address: &[u8], packed: &[u8]) -> Result<(u64, Self)> {
        let bytes = zstd::decode_all(packed).map_err(|error| Error::DamagedTracking(error.to_string()))?;
        Ok((last_number(address), decode(&bytes)?))
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.events.iter().flat_map(|event| [event.kept.0.node, event.other.0.node])
    }
}

/// Log entries on their way to the downstream node that they concern.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// Random, so that it is acknowledged rightly even after a restore.
    pub token: u64,
    pub batch: Batch,
}

impl Notice {
    pub fn post(records: &mut Records<'_>, to: NodeId, batch: Batch) -> Result<()> {
        let (at, token) = (batch.at as u64, fastrand::u64(..));
        records.save(Shelf::Outbox.at(&[to.0, at, token]), &Self { token, batch })
    }
}

pub type Names = HashMap<NodeId, String>;

/// The names of those of `nodes` that have one here.
pub fn names(records: &mut Records<'_>, nodes: impl IntoIterator<Item = NodeId>) -> Result<Names> {
    let mut nodes: Vec<NodeId> = nodes.into_iter().collect();
    nodes.sort_unstable();
    nodes.dedup();
    let found = records.get(&nodes.iter().map(|node| Shelf::Name.at(&[node.0])).collect::<Vec<_>>())?;
    let named = |(node, name): (NodeId, Option<Vec<u8>>)| Some((node, String::from_utf8_lossy(&name?).into_owned()));
    Ok(nodes.into_iter().zip(found).filter_map(named).collect())
}

pub fn set_name(records: &mut Records<'_>, node: NodeId, name: &str) {
    records.put(Shelf::Name.at(&[node.0]), name.into());
}

/// Takes a neighbour's word for the names of nodes that are new here.
pub fn learn_names(records: &mut Records<'_>, told: &Names) -> Result<()> {
    let known = names(records, told.keys().copied())?;
    told.iter().filter(|(node, _)| !known.contains_key(node)).for_each(|(node, name)| set_name(records, *node, name));
    Ok(())
}
