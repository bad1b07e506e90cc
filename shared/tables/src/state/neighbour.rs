//! What this node remembers of one link: its cursors, the package it is applying, and recent deletions.

use std::collections::{BTreeMap, BTreeSet};

use branchline_model::{Key, Link, MICROS_PER_SECOND, Seq, Stamp, Trigger, loose_name};
use serde::{Deserialize, Serialize};

use super::head::Point;
use super::records::{Address, Records, Shelf, digest, link_number};
use crate::Result;

const MINUTE: i64 = 60 * MICROS_PER_SECOND;

/// How far into a neighbour's history this node has applied one table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cursor {
    #[default]
    Start,
    /// `layout` is a digest of the table at both ends. When that changes, the cursor starts again.
    At { point: Point, layout: u64 },
    /// This node has forgotten things, and wants every row again, also those that it once sent itself.
    Lost,
}

impl Cursor {
    /// The point, if it holds for this layout.
    pub fn point(self, of: u64) -> Option<Point> {
        match self {
            Self::At { point, layout } if layout == of => Some(point),
            _ => None,
        }
    }
}

/// What the neighbour's database does by itself to one table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Habits {
    /// This node's slots that are computed or stamped there.
    pub automatic: Vec<usize>,
    /// Digests of the names and bodies of its triggers.
    pub triggers: Vec<u64>,
}

impl Habits {
    /// A trigger is the same at two nodes if it has the same name or the same body.
    pub fn signs(trigger: &Trigger) -> [u64; 2] {
        let body: String = trigger.body.split_whitespace().collect();
        [digest(&(0, loose_name(&trigger.name))), digest(&(1, body.to_lowercase()))]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub package: u64,
    /// How many of its rows are committed.
    pub rows: u64,
    pub finished: bool,
    /// Names its items in the log and the bin, once it has any.
    pub run: Option<u64>,
    /// It deletes too much, so all its deletions go to review.
    pub guarded: bool,
}

/// When waiting rows were last tried, and in what state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tried {
    pub at: i64,
    pub seq: Seq,
    pub catalog: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Neighbour {
    pub cursors: BTreeMap<u32, Cursor>,
    pub habits: BTreeMap<u32, Habits>,
    pub progress: Progress,
    pub tried: Tried,
    /// By table, the mark that last showed a restore, so that each is answered once.
    pub restores: BTreeMap<u32, u64>,
    /// By table and minute.
    pub deleted: BTreeMap<(u32, i64), u64>,
    /// By table, how far it had applied this node's changes at the last contact.
    pub confirmed: BTreeMap<u32, Point>,
    /// By table, rows from this downstream node whose ids collide here or further up, with their births.
    pub contested: BTreeMap<u32, Vec<(Key, Stamp)>>,
    /// By table, a digest of those that the last welcome named.
    pub told: BTreeMap<u32, u64>,
    // The rest is about upstream only.
    /// The tables whose first rows need no comparison with upstream's any more.
    pub adopted: BTreeSet<u32>,
    /// By table, keys that a comparison has shown to differ.
    pub wanted: BTreeMap<u32, Vec<Key>>,
    /// The tokens of the log entries last fetched from it.
    pub notices: Vec<u64>,
    pub waiting_there: u64,
}

fn sent_address() -> Address {
    Shelf::Link.at(&[link_number(Link::Upstream), 0])
}

impl Neighbour {
    pub fn load(records: &mut Records<'_>, link: Link) -> Result<Self> {
        Ok(records.load(Shelf::Link.at(&[link_number(link)]))?.unwrap_or_default())
    }

    pub fn save(&self, records: &mut Records<'_>, link: Link) -> Result<()> {
        records.save(Shelf::Link.at(&[link_number(link)]), self)
    }

    pub fn confirmed(&self, table: u32) -> Point {
        self.confirmed.get(&table).copied().unwrap_or_default()
    }

    /// By table, how far this node's changes have left it for upstream, which may since have forgotten them.
    pub fn sent(&self, records: &mut Records<'_>) -> Result<BTreeMap<u32, Seq>> {
        let mut sent: BTreeMap<u32, Seq> = records.load(sent_address())?.unwrap_or_default();
        for (table, point) in &self.confirmed {
            sent.entry(*table).and_modify(|seq| *seq = point.seq.max(*seq)).or_insert(point.seq);
        }
        Ok(sent)
    }

    /// Call before a restored upstream takes back what it had confirmed of a table.
    pub fn keep_sent(&self, records: &mut Records<'_>, table: u32) -> Result<()> {
        if self.confirmed(table) == Point::default() {
            return Ok(());
        }
        self.sent(records).and_then(|sent| records.save(sent_address(), &sent))
    }

    /// Whether part of a package is committed and the rest is not.
    pub fn unfinished(&self) -> bool {
        self.progress.rows > 0 && !self.progress.finished
    }

    pub fn deleted_within_the_hour(&self, table: u32, now: i64) -> u64 {
        self.deleted.range((table, now / MINUTE - 60)..=(table, i64::MAX)).map(|(_, count)| count).sum()
    }

    pub fn note_deletions(&mut self, table: u32, count: u64, now: i64) {
        self.deleted.retain(|(_, minute), _| *minute >= now / MINUTE - 60);
        *self.deleted.entry((table, now / MINUTE)).or_default() += count;
    }
}
