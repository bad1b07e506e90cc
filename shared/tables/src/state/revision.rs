//! New tracking on its way into one table's pages, and what it adds to the journal and the tally.

use branchline_model::{Key, Page, Seq, Tracked};
use xxhash_rust::xxh3::xxh3_64;

use super::journal;
use crate::{Recovered, Result};

/// A key's new tracking.
#[derive(Clone, Copy)]
pub struct Revision<'a> {
    pub key: &'a Key,
    pub was_alive: bool,
    pub row: &'a Tracked,
}

/// What some revisions come to.
#[derive(Default)]
pub struct Totals {
    pub counts: Recovered,
    /// Rows that were there when tracking began.
    pub found: u64,
    /// What they add to the sum of key digests.
    pub keys_sum: u64,
    pub journal: journal::Entry,
}

impl Totals {
    pub fn add(&mut self, Revision { key, was_alive, row }: Revision<'_>, seq: Seq) {
        self.journal.add(key, row, seq);
        self.found += u64::from(!was_alive && row.lineage.found && row.mark.via.is_none());
        match (was_alive, row.alive()) {
            (false, true) => {
                self.counts.new += 1;
                self.keys_sum = self.keys_sum.wrapping_add(key_digest(key));
            }
            (true, false) => {
                self.counts.deleted += 1;
                self.keys_sum = self.keys_sum.wrapping_sub(key_digest(key));
            }
            _ => self.counts.modified += 1,
        }
    }
}

pub fn key_digest(key: &Key) -> u64 {
    xxh3_64(key.bytes())
}

/// Rows with rising keys, taken to be new without a look at the pages. Each is encoded as it comes, so a first load
/// keeps little in memory. [`Work::add`](crate::work::Work::add) finds out whether they really are new.
pub struct NewRows {
    /// The commit that they are meant for.
    pub seq: Seq,
    page: Page,
    totals: Totals,
}

/// [`NewRows`], cut into pages.
pub struct NewPages {
    pub seq: Seq,
    /// Each with its first key.
    pub blobs: Vec<(Key, Vec<u8>)>,
    pub last: Key,
    pub totals: Totals,
}

impl NewRows {
    pub fn new(seq: Seq) -> Self {
        Self { seq, page: Page::default(), totals: Totals::default() }
    }

    pub fn takes(&self, key: &Key) -> bool {
        self.page.last_key() < Some(key)
    }

    pub fn push(&mut self, key: Key, row: &Tracked) {
        self.totals.add(Revision { key: &key, was_alive: false, row }, self.seq);
        self.page.set(key, row);
    }

    pub fn finish(self) -> Result<NewPages> {
        let last = self.page.last_key().cloned().unwrap_or_default();
        Ok(NewPages { seq: self.seq, blobs: self.page.encode()?, last, totals: self.totals })
    }
}
