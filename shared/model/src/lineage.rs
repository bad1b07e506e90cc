//! Which row a key holds: its birth, how often it was kept after a deletion, and the births it replaced.

use serde::{Deserialize, Serialize};

use crate::bytes::{Decoded, Nodes, Reader, flag, put_uint};
use crate::{NodeId, Stamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// The node that inserted the row, and when. With no node, it is whichever row upstream had at that time.
    pub birth: Stamp,
    /// The row was already there when tracking began, so it may be a copy of another node's.
    pub found: bool,
    /// Keeping a deleted row starts the next life. A number, so two nodes that keep it start the same one.
    pub life: u32,
    /// A tombstone.
    pub dead: bool,
    /// For each node, its latest birth under this key that is known to be gone. Its earlier ones are gone too.
    pub former: Vec<Stamp>,
}

const DEAD: u8 = 1;
const FOUND: u8 = 2;
const OTHER_BIRTH: u8 = 4;
const HISTORY: u8 = 8;

impl Lineage {
    /// Orders the states of one birth: each life is followed by its death, and that by the next life.
    pub fn age(&self) -> (u32, bool) {
        (self.life, self.dead)
    }

    /// Whether this row was adopted as a copy of upstream's, and `other` is the one that upstream had then.
    pub fn copy_of(&self, other: &Self) -> bool {
        let was_there = other.birth.time <= self.birth.time || other.birth.node == NodeId(0);
        self.birth.node == NodeId(0) && other.birth != self.birth && was_there && !other.former.contains(&self.birth)
    }

    /// Whether this is the row `other`, under its birth or as an adopted copy.
    pub fn stands_for(&self, other: &Self) -> bool {
        self.birth == other.birth || self.copy_of(other)
    }

    /// This state of an adopted row, under the birth of its original, whose lineage last `changed` then.
    pub(crate) fn as_copy_of(&self, original: &Self, changed: Stamp) -> Self {
        let kept_since = !original.dead && changed.time > self.birth.time;
        let life = original.life.saturating_sub(kept_since.into()).max(self.life);
        let mut new = Self { life, dead: self.dead, ..original.clone() };
        new.note_gone(&self.former);
        new
    }

    /// Whether `other` is gone and this row took its key. An adopted row is gone if its original is.
    pub fn follows(&self, other: &Self) -> bool {
        let original_gone = || self.former.iter().any(|gone| gone.time <= other.birth.time);
        self.replaces(other.birth) || (other.birth.node == NodeId(0) && original_gone())
    }

    pub fn replaces(&self, birth: Stamp) -> bool {
        self.former.iter().any(|gone| (gone.node == birth.node || gone.node == NodeId(0)) && gone.time >= birth.time)
    }

    /// Notes that `other` is gone, with all that it replaced. Says whether any of that was news.
    pub fn replace(&mut self, other: &Self) -> bool {
        self.note_gone(other.former.iter().chain([&other.birth]))
    }

    /// As [`Lineage::replace`]. A lineage from upstream already names the original of an adopted row.
    pub(crate) fn succeed(&mut self, other: &Self, from_upstream: bool) -> bool {
        let named = from_upstream && other.birth.node == NodeId(0) && self.follows(other);
        if named { self.note_gone(&other.former) } else { self.replace(other) }
    }

    fn note_gone<'a>(&mut self, births: impl IntoIterator<Item = &'a Stamp>) -> bool {
        let mut news = false;
        for gone in births {
            let this_or_later = gone.node == self.birth.node && gone.time >= self.birth.time;
            if !this_or_later && !self.replaces(*gone) {
                self.former.retain(|known| known.node != gone.node);
                self.former.push(*gone);
                news = true;
            }
        }
        news
    }

    /// Whether both rows were there when the later of two nodes began tracking, so one may be a copy of the other.
    pub fn enrolled_with(&self, other: &Self) -> bool {
        // An adopted row is one of upstream's, and the time of its adoption says nothing about any other row.
        let saw =
            |a: &Self, b: &Self| a.found && (b.found || (b.birth.time <= a.birth.time && a.birth.node != NodeId(0)));
        saw(self, other) || saw(other, self)
    }

    /// Writes a flags byte whose upper four bits are `more`, then whatever `near` does not tell.
    pub(crate) fn encode(&self, more: u8, near: Stamp, nodes: &mut Nodes, out: &mut Vec<u8>) {
        let (other_birth, history) = (self.birth != near, self.life > 0 || !self.former.is_empty());
        out.push(
            more | flag(DEAD, self.dead)
                | flag(FOUND, self.found)
                | flag(OTHER_BIRTH, other_birth)
                | flag(HISTORY, history),
        );
        if other_birth {
            nodes.put_stamp(out, self.birth, near);
        }
        if history {
            put_uint(out, self.life.into());
            put_uint(out, self.former.len() as u64);
            self.former.iter().for_each(|gone| nodes.put_stamp(out, *gone, self.birth));
        }
    }

    pub(crate) fn decode(near: Stamp, nodes: &Nodes, from: &mut Reader<'_>) -> Decoded<(Self, u8)> {
        let flags = from.byte()?;
        let birth = if flags & OTHER_BIRTH != 0 { nodes.stamp(from, near)? } else { near };
        let mut lineage = Self { birth, found: flags & FOUND != 0, dead: flags & DEAD != 0, ..Self::default() };
        if flags & HISTORY != 0 {
            lineage.life = from.small()?;
            lineage.former = (0..from.count()?).map(|_| nodes.stamp(from, birth)).collect::<Decoded<_>>()?;
        }
        Ok((lineage, flags))
    }
}
