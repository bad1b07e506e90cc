//! What one node tells a neighbour about one row.

use serde::{Deserialize, Serialize};

use crate::{Counter, Lineage, Link, Row, Seq, Stamp, Tracked, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub key: Row,
    pub lineage: Lineage,
    /// Who last changed `lineage`, and when.
    pub stamp: Stamp,
    /// Every column that the two nodes share is here. A tombstone is always whole, with NULL for each value.
    pub whole: bool,
    pub edits: Vec<Edit>,
    /// The row's new key, if this tombstone comes from a changed key.
    pub moved_to: Option<Row>,
    /// Offered again after a restore, when neither end can trust what it knows of the other.
    pub offered: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// In a chunk, the column's place in the package. Elsewhere, this node's slot.
    pub slot: usize,
    pub value: Value,
    pub stamp: Stamp,
    /// Going up: the last stamp that the sender shared with upstream. Equal to `stamp` if this is no new edit.
    pub base: Stamp,
    /// [`Context::confirmed`](crate::Context::confirmed) as it was on arrival, if the edit has had to wait.
    pub confirmed: Option<Seq>,
    /// The totals that make up `value`, if it is a counter that anyone has added to.
    pub counter: Option<Box<Counter>>,
}

/// Whom a change is for, and how much they have.
#[derive(Clone, Copy, Debug)]
pub struct Audience<'a> {
    pub link: Link,
    pub after: Seq,
    /// Send the row whole, whatever the cursor says and wherever it came from.
    pub everything: bool,
    /// The slots that both nodes have. An edit is numbered by its place here.
    pub slots: &'a [usize],
}

impl Audience<'_> {
    pub fn wants(&self, row: &Tracked) -> bool {
        self.wants_whole(row)
            || (row.alive() && self.slots.iter().any(|slot| row.cell(*slot).mark.due(self.link, self.after)))
    }

    fn wants_whole(&self, row: &Tracked) -> bool {
        self.everything || row.mark.due(self.link, self.after)
    }

    /// What the audience has not had of `row`. `value` gives a slot's present value, and `key` is left empty.
    pub fn change(&self, row: &Tracked, mut value: impl FnMut(usize) -> Value) -> Change {
        let whole = self.wants_whole(row);
        let edit = |(place, slot): (usize, &usize)| {
            let mark = row.cell(*slot).mark;
            Edit {
                slot: place,
                stamp: mark.stamp,
                base: if self.link == Link::Upstream && mark.due(self.link, self.after) {
                    mark.base
                } else {
                    mark.stamp
                },
                confirmed: None,
                counter: row.stored_counter(*slot).filter(|it| row.alive() && !it.is_plain()).cloned().map(Box::new),
                value: if row.alive() { value(*slot) } else { Value::Null },
            }
        };
        let slots = self.slots.iter().enumerate();
        let edits = match whole {
            true => slots.map(edit).collect(),
            false => slots.filter(|(_, slot)| row.cell(**slot).mark.due(self.link, self.after)).map(edit).collect(),
        };
        let moved_to = row.moved_to.as_ref().and_then(|key| key.values().ok());
        Change { lineage: row.lineage.clone(), stamp: row.mark.stamp, whole, edits, moved_to, ..Change::default() }
    }
}

impl Change {
    pub fn edit(&self, slot: usize) -> Option<&Edit> {
        self.edits
            .get(slot)
            .filter(|edit| edit.slot == slot)
            .or_else(|| self.edits.iter().find(|edit| edit.slot == slot))
    }

    /// The newest edit in it.
    pub fn latest(&self) -> Stamp {
        self.edits.iter().map(|edit| edit.stamp).fold(self.stamp, Stamp::max)
    }

    pub fn size(&self) -> usize {
        self.key.iter().chain(self.edits.iter().map(|edit| &edit.value)).map(Value::size).sum()
    }

    /// Leaves out the columns in which the audience has edits that are `waiting` here. It takes those for confirmed,
    /// and would let this change overwrite them. It gets these columns when its edits are merged.
    pub fn spare(&mut self, waiting: &Self, slots: &[usize]) {
        if !self.lineage.dead && !waiting.lineage.dead && waiting.lineage.stands_for(&self.lineage) {
            let count = self.edits.len();
            let waits = |edit: &Edit| slots.get(edit.slot).and_then(|slot| waiting.edit(*slot)).is_some();
            self.edits.retain(|edit| !waits(edit));
            self.whole &= self.edits.len() == count;
        }
    }

    /// Adds an `earlier` change that came by the same link and has not been applied.
    pub fn absorb(&mut self, earlier: Self) {
        let same_row = earlier.lineage.stands_for(&self.lineage);
        let same_life = same_row && earlier.lineage.age() == self.lineage.age();
        let continues = same_life && !self.whole;
        self.whole |= continues && earlier.whole;
        self.offered |= earlier.offered;
        for old in earlier.edits {
            let later = self.edits.iter_mut().find(|edit| edit.slot == old.slot && same_row);
            if let Some((counter, old)) = later.and_then(|edit| edit.counter.as_mut()).zip(old.counter.as_ref()) {
                counter.absorb(old);
                continue;
            }
            match self.edits.iter_mut().find(|edit| edit.slot == old.slot) {
                // The sender took the edit for delivered, but this node has yet to merge it.
                Some(edit) if edit.stamp == old.stamp || edit.base == old.stamp => edit.base = old.base,
                // The sender was restored from a backup that is older than the edit.
                Some(edit) if same_life && self.offered && old.stamp > edit.stamp => *edit = old,
                // A value that is only handed back is no answer to an edit.
                Some(edit) if same_life && edit.stamp == edit.base && old.stamp != old.base => *edit = old,
                None if continues => self.edits.push(old),
                _ => {}
            }
        }
        self.edits.sort_unstable_by_key(|edit| edit.slot);
    }
}
