//! A part that is nothing but new rows of one table, as most of a first load is.
//!
//! Its rows are merged and their pages built before its transaction begins, which then only has to write them. If
//! anything is not as foreseen, the rows are decoded again and become jobs like any others.

use std::ops::Range;
use std::sync::Arc;

use branchline_model::{Link, Seq, Value, merge_new, respelled};
use branchline_store::Verb;

use super::arrival::Arrival;
use super::inlet::{Chunk, Inlet};
use super::read_back::rewrites;
use super::settle::Occasion;
use super::statement::{Skipped, execute, skipped, start};
use crate::Result;
use crate::catalog::Catalog;
use crate::state::revision::{NewPages, NewRows};
use crate::work::Work;

/// `T` is its tracking, which is [`NewRows`] while it is being filled.
pub struct Load<'a, T = NewPages> {
    pub inlet: Arc<Inlet<'a>>,
    pub tracking: T,
    /// Row after row: the key, then every column.
    values: Vec<Value>,
    /// Where the rows are in the package.
    source: Vec<(Chunk, Range<usize>)>,
}

impl<'a> Load<'a, NewRows> {
    /// `None` for a table whose rows need more than inserting.
    pub fn begin(catalog: &Catalog, inlet: &Arc<Inlet<'a>>, seq: Seq) -> Option<Self> {
        let (table, width) = (inlet.table, inlet.section.slots.len());
        let plain = !table.keyless()
            && !table.translated()
            && table.counters.is_empty()
            && table.columns().count() == width
            && !table.columns().any(|(_, column)| respelled(column))
            && !catalog.parents_of(table).any(|reference| catalog.circular(reference));
        plain.then(|| Self {
            inlet: inlet.clone(),
            tracking: NewRows::new(seq),
            values: Vec::new(),
            source: Vec::new(),
        })
    }

    pub fn reserve(&mut self, rows: usize) {
        let width = self.inlet.table.key_width() + self.inlet.section.slots.len();
        self.values.reserve((rows * width.min(32)).saturating_sub(self.values.len()));
    }

    pub fn takes(&self, arrival: &Arrival) -> bool {
        let change = &arrival.change;
        change.whole
            && !change.lineage.dead
            && change.edits.len() == self.inlet.section.slots.len()
            && arrival.misfit.is_none()
            && self.tracking.takes(&arrival.key)
    }

    /// Adds a row that it takes, and which is at this place in a chunk.
    pub fn push(&mut self, Arrival { key, change, .. }: Arrival, link: Link, (chunk, at): (&Chunk, usize)) {
        self.tracking.push(key, &merge_new(&change, link, self.tracking.seq).unwrap_or_default());
        self.values.extend(change.key);
        self.values.extend(change.edits.into_iter().map(|edit| edit.value));
        match self.source.last_mut() {
            Some((last, rows)) if Arc::ptr_eq(last, chunk) => rows.end = at + 1,
            _ => self.source.push((chunk.clone(), at..at + 1)),
        }
    }

    pub fn finish(self) -> Result<Load<'a>> {
        Ok(Load { inlet: self.inlet, tracking: self.tracking.finish()?, values: self.values, source: self.source })
    }
}

impl<T> Load<'_, T> {
    pub fn arrivals(&self) -> Result<Vec<Arrival>> {
        let mut arrivals = Vec::new();
        for (chunk, rows) in &self.source {
            for change in self.inlet.changes(chunk)?.take(rows.end).skip(rows.start) {
                arrivals.push(self.inlet.arrival(change?, |_| {}));
            }
        }
        Ok(arrivals)
    }
}

impl Load<'_> {
    /// Writes all the rows or none, and says which.
    pub fn write(&self, work: &mut Work<'_>, occasion: &Occasion) -> Result<bool> {
        let (catalog, table) = (work.catalog, self.inlet.table);
        let parents = catalog.parents_of(table).filter_map(|reference| reference.parent.table);
        let waits = |at: usize| work.head.counts(occasion.link, catalog.tables[at].id()).total() > 0;
        if occasion.locked || parents.chain([table.at]).any(waits) || rewrites(work, occasion, table) {
            return Ok(false);
        }
        work.add(table, &self.tracking, |work| {
            let mut insert = start(table, Verb::Insert, &Vec::from_iter(table.columns().map(|(slot, _)| slot)), 0);
            insert.values.extend(&self.values);
            Ok(execute(work, &[insert], &Skipped::from([(table.at, skipped(table, &occasion.neighbour))]))?.is_ok())
        })
    }
}
