//! One table's way in: from the changes in a chunk to arrivals.

use std::sync::Arc;

use branchline_model::{Change, Engine, read_chunk};

use super::arrival::Arrival;
use crate::Result;
use crate::catalog::{Catalog, Synced};
use crate::package::format::{CHUNK_ROWS, Section, damaged};

pub type Chunk = Arc<Vec<u8>>;

pub struct Inlet<'a> {
    pub table: &'a Synced,
    pub section: Section,
    engine: Engine,
    /// The sender's, if its key has other types.
    unlike: Option<Engine>,
}

impl<'a> Inlet<'a> {
    pub fn new(catalog: &Catalog, table: &'a Synced, section: Section, sender: Engine) -> Self {
        let alike = table.key_columns().zip(&section.key).all(|(a, b)| (&a.kind, a.affinity) == (&b.kind, b.affinity));
        Self { table, section, engine: catalog.engine, unlike: (!alike).then_some(sender) }
    }

    pub fn changes(&self, chunk: &[u8]) -> Result<impl Iterator<Item = Result<Change>>> {
        let changes = read_chunk(chunk, self.table.key_width(), self.section.slots.len(), CHUNK_ROWS);
        Ok(changes.map_err(damaged)?.map(|change| change.map_err(damaged)))
    }

    /// `rounded` is told of each slot in which a value loses fractions of a second.
    pub fn arrival(&self, mut change: Change, rounded: impl FnMut(usize)) -> Arrival {
        change.offered = self.section.offered;
        for edit in &mut change.edits {
            edit.slot = self.section.slots.get(edit.slot).copied().unwrap_or(usize::MAX);
        }
        if !self.section.slots.is_sorted() {
            change.edits.sort_unstable_by_key(|edit| edit.slot);
        }
        let sent = self.unlike.map(|sender| (change.key.clone(), sender));
        let mut arrival = Arrival::new(self.table, self.engine, change, rounded);
        if let Some((sent, sender)) = sent {
            arrival.check_way_back(self.table, sent, &self.section.key, sender);
        }
        arrival
    }
}
