//! The keys that each commit changed, by table, so that a package costs only its own changes.

use std::collections::BTreeSet;

use branchline_model::{Key, Link, NodeId, Seq, Tracked};
use serde::{Deserialize, Serialize};

use super::records::{Records, Shelf, decode, last_number};
use crate::Result;

/// Whom one commit's changes to one table concern.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Reach {
    /// Rows for upstream.
    up: u64,
    /// Rows for downstream nodes.
    down: u64,
    /// The node that they all came from, which need not look.
    except: Option<NodeId>,
}

impl Reach {
    pub fn rows(&self, link: Link) -> u64 {
        match link {
            Link::Upstream => self.up,
            Link::Downstream(node) if self.except == Some(node) => 0,
            Link::Downstream(_) => self.down,
        }
    }

    fn add(&mut self, other: Self) {
        if other.down > 0 {
            self.except = other.except.filter(|_| self.down == 0 || self.except == other.except);
        }
        (self.up, self.down) = (self.up + other.up, self.down + other.down);
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    reach: Reach,
    #[serde(with = "serde_bytes")]
    keys: Vec<u8>,
}

/// The entry of the commit being made.
#[derive(Default)]
pub struct Entry {
    stored: Stored,
    last: Key,
}

impl Entry {
    pub fn add(&mut self, key: &Key, row: &Tracked, seq: Seq) {
        let mut reach = Reach::default();
        for mark in row.marks() {
            let except = match mark.via {
                Some(Link::Downstream(node)) if !mark.echo => Some(node),
                _ => None,
            };
            reach.add(Reach { up: (mark.up == seq).into(), down: (mark.down == seq).into(), except });
        }
        if reach.up + reach.down > 0 {
            self.stored.reach.add(Reach { up: reach.up.min(1), down: reach.down.min(1), ..reach });
            key.encode_after(self.last.bytes(), &mut self.stored.keys);
            self.last.clone_from(key);
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.stored.reach.add(other.stored.reach);
        self.stored.keys.extend_from_slice(&other.stored.keys);
        self.last.clone_from(&other.last);
    }

    pub fn save(&self, records: &mut Records<'_>, table: u32, seq: Seq) -> Result<()> {
        records.save(Shelf::Journal.at(&[table.into(), seq.0]), &self.stored)
    }
}

fn visit(
    records: &mut Records<'_>,
    table: u32,
    after: Seq,
    mut each: impl FnMut(Seq, Stored) -> Result<bool>,
) -> Result<()> {
    let start = Shelf::Journal.at(&[table.into(), after.0.saturating_add(1)]);
    records.visit(&Shelf::Journal.at(&[table.into()]), &start, 200, |_, (address, bytes)| {
        each(Seq(last_number(&address)), decode(&bytes)?)
    })
}

/// The sorted keys that may be due over `link`, or `None` if there are more than `limit`.
/// The commits in `sent` are passed over.
pub fn keys(
    records: &mut Records<'_>,
    table: u32,
    link: Link,
    after: Seq,
    sent: &BTreeSet<Seq>,
    limit: usize,
) -> Result<Option<Vec<Key>>> {
    let mut keys = Vec::new();
    let tidy = |keys: &mut Vec<Key>| {
        keys.sort();
        keys.dedup();
    };
    let mut too_many = false;
    visit(records, table, after, |seq, entry| {
        if entry.reach.rows(link) > 0 && !sent.contains(&seq) {
            keys.append(&mut Key::decode_list(&entry.keys)?);
        }
        if keys.len() > limit {
            tidy(&mut keys);
            too_many = keys.len() > limit / 2;
        }
        Ok(!too_many)
    })?;
    tidy(&mut keys);
    Ok((!too_many).then_some(keys))
}

/// Removes the entries that are no later than `until`.
pub fn trim(records: &mut Records<'_>, table: u32, until: Seq) -> Result<()> {
    records.visit(&Shelf::Journal.at(&[table.into()]), &[], 50, |records, (address, _)| {
        let old = last_number(&address) <= until.0;
        if old {
            records.remove(address);
        }
        Ok(old)
    })
}

/// Gives `each` the commits after this one, oldest first.
pub fn reaches(records: &mut Records<'_>, table: u32, after: Seq, mut each: impl FnMut(Seq, Reach)) -> Result<()> {
    visit(records, table, after, |seq, entry| {
        each(seq, entry.reach);
        Ok(true)
    })
}

/// At most this many rows are due over `link`.
pub fn count(records: &mut Records<'_>, table: u32, link: Link, after: Seq) -> Result<u64> {
    let mut rows = 0;
    reaches(records, table, after, |_, reach| rows += reach.rows(link)).map(|()| rows)
}
