//! Incoming changes that are not applied yet. A key has at most one for each link, outside its tracking.

use branchline_model::{Answer, Change, Key, Link, Question};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::head::{Counts, Head};
use super::records::{Address, Records, Shelf, decode, link_number};
use crate::Result;

/// So much of a key is in its address, which keeps the review in the order of keys.
const KEY_START: usize = 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub id: u64,
    pub since: i64,
    pub reason: Reason,
    pub answer: Option<(Question, Answer)>,
    pub past: Past,
    /// It is not the row that this node has under the key, so rows that refer to it wait too.
    pub stranger: bool,
    /// Its key would fit here, but go back to the sender as another.
    pub astray: bool,
    pub change: Change,
}

/// What has happened to a change while it waited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Past {
    #[default]
    Nothing,
    /// If it deletes the row, that takes a decision whatever the rule says by then.
    Reviewed,
    /// Its sender was restored and has not offered it again.
    Forgotten,
}

impl Past {
    /// Whether a row with this past can refer to a `parent` from the same sender. One that has forgotten a row means
    /// another by its key.
    pub fn knows(self, parent: Self) -> bool {
        parent != Self::Forgotten || self == Self::Forgotten
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    Asked(Question),
    /// A column cannot hold its value.
    Misfit {
        column: String,
        cause: String,
    },
    /// The database or another row stands in its way.
    Refused {
        column: Option<String>,
        cause: String,
    },
}

impl Reason {
    pub fn refused(cause: impl Into<String>) -> Self {
        Self::Refused { column: None, cause: cause.into() }
    }

    fn count<'a>(&self, counts: &'a mut Counts) -> &'a mut u64 {
        match self {
            Self::Asked(Question::Incomplete) => &mut counts.incomplete,
            Self::Asked(_) => &mut counts.asked,
            Self::Misfit { .. } => &mut counts.misfit,
            Self::Refused { .. } => &mut counts.refused,
        }
    }
}

/// The rows of one table that came by one link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Queue {
    pub table: u32,
    pub link: Link,
}

impl Queue {
    pub fn prefix(self) -> Address {
        Shelf::Waiting.at(&[self.table.into(), link_number(self.link)])
    }

    pub fn address(self, key: &Key) -> Address {
        let (mut address, bytes) = (self.prefix(), key.bytes());
        address.extend(bytes.iter().take(KEY_START));
        if bytes.len() >= KEY_START {
            address.extend(xxh3_128(bytes).to_be_bytes());
        }
        address
    }

    pub fn get<'k>(
        self,
        records: &mut Records<'_>,
        keys: impl IntoIterator<Item = &'k Key>,
    ) -> Result<Vec<Option<Waiting>>> {
        let addresses: Vec<Address> = keys.into_iter().map(|key| self.address(key)).collect();
        records.get(&addresses)?.into_iter().map(|bytes| bytes.map(|bytes| decode(&bytes)).transpose()).collect()
    }

    /// Visits the rows from the address `start` on, until `each` returns false.
    pub fn visit(
        self,
        records: &mut Records<'_>,
        start: &[u8],
        mut each: impl FnMut(Address, Waiting) -> bool,
    ) -> Result<()> {
        records.visit(&self.prefix(), start, 200, |_, (address, bytes)| Ok(each(address, decode(&bytes)?)))
    }

    /// Notes that the sender was restored, and so may no longer know these changes.
    pub fn note_restore(self, records: &mut Records<'_>) -> Result<()> {
        records.visit(&self.prefix(), &[], 200, |records, (address, bytes)| {
            let old: Waiting = decode(&bytes)?;
            let mut new = old.clone();
            if self.link == Link::Upstream || old.change.lineage.dead {
                // So it goes back once it is applied. A node below is sent every living row that has waited anyway.
                new.change.offered = true;
            } else if !old.change.offered {
                new.past = Past::Forgotten;
            }
            if new != old {
                records.save(address, &new)?;
            }
            Ok(true)
        })
    }

    /// Stores `new` in place of `old`, and keeps the head's counts right.
    pub fn replace(
        self,
        records: &mut Records<'_>,
        head: &mut Head,
        old: Option<&Waiting>,
        new: Option<&Waiting>,
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let mut counts = head.counts(self.link, self.table);
        if let Some(old) = old {
            let count = old.reason.count(&mut counts);
            *count = count.saturating_sub(1);
            records.remove(self.address(&Key::of(&old.change.key)));
        }
        if let Some(new) = new {
            *new.reason.count(&mut counts) += 1;
            records.save(self.address(&Key::of(&new.change.key)), new)?;
        }
        match counts.total() {
            0 => head.waiting.remove(&(self.link, self.table)),
            _ => head.waiting.insert((self.link, self.table), counts),
        };
        Ok(())
    }
}
