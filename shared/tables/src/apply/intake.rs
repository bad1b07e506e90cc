//! Reads a package into parts that each fit one transaction, trusting nothing in it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::Arc;

use branchline_model::{Engine, Link, Seq};

use super::arrival::{Arrival, Arrivals};
use super::inlet::{Chunk, Inlet};
use super::load::Load;
use crate::catalog::{Catalog, Synced};
use crate::pace::Pace;
use crate::package::format::{Frame, FrameReader, Section, Start, damaged};
use crate::state::head::Point;
use crate::state::history::Names;
use crate::state::revision::NewRows;
use crate::{Error, Result};

const PART_BYTES: usize = 16 << 20;
/// A load with fewer rows is not worth a transaction of its own.
const FEWEST_LOADED: usize = 2000;

/// Has either arrivals or a load.
#[derive(Default)]
pub struct Part<'a> {
    pub arrivals: Arrivals,
    pub load: Option<Load<'a>>,
    /// Of the tables that it has rows of, by position in the catalog.
    pub inlets: BTreeMap<usize, Arc<Inlet<'a>>>,
    pub names: Names,
    /// By position in the catalog and slot.
    pub rounded: BTreeSet<(usize, usize)>,
    /// By table id, the deletions that later parts hold.
    pub coming: BTreeMap<u32, u64>,
    /// Its own rows.
    pub length: usize,
    /// The package's rows, up to the end of this part.
    pub rows: u64,
    pub end: Option<Vec<(u32, u64, Point)>>,
}

/// What the next part should be like.
#[derive(Clone, Copy)]
pub struct Plan {
    pub pace: Pace,
    /// The number that its commit will probably have.
    pub seq: Seq,
    /// The table whose last load was not as foreseen.
    pub declined: Option<usize>,
}

pub struct Intake<'a, R: Read> {
    pub start: Start,
    reader: FrameReader<R>,
    catalog: &'a Catalog,
    link: Link,
    inlets: BTreeMap<u32, Arc<Inlet<'a>>>,
    coming: BTreeMap<u32, u64>,
    rows: u64,
}

/// The part being filled.
struct Filling<'a> {
    plan: Plan,
    part: Part<'a>,
    load: Option<Load<'a, NewRows>>,
    bytes: usize,
    /// A load with fewer rows does not end the part.
    fewest: usize,
}

impl<'a, R: Read> Intake<'a, R> {
    pub fn open(package: R, catalog: &'a Catalog, link: Link) -> Result<Self> {
        let mut reader = FrameReader::new(package)?;
        let Frame::Start(start) = reader.read()? else { return Err(damaged("it has no start")) };
        Ok(Self { start, reader, catalog, link, inlets: BTreeMap::new(), coming: BTreeMap::new(), rows: 0 })
    }

    /// Gives `each` the parts after the first `committed` rows, for as long as it answers with a plan for the next.
    pub fn read(mut self, committed: u64, plan: Plan, mut each: impl FnMut(Part<'a>) -> Option<Plan>) -> Result<()> {
        // An ordinary package must stay one part.
        let mut filling = Filling::new(plan, plan.pace.rows);
        loop {
            let (id, chunk) = match self.reader.read()? {
                Frame::Rows { table, chunk } => (table, Chunk::new(chunk)),
                Frame::Start(_) => return Err(damaged("it starts twice")),
                Frame::Table(section) => {
                    self.admit(section)?;
                    continue;
                }
                Frame::Deletions(counts) => {
                    self.expect_deletions(counts);
                    continue;
                }
                Frame::End(cursors, names) => {
                    each(Part { end: Some(cursors), names, coming: BTreeMap::new(), ..self.finish(filling)? });
                    return Ok(());
                }
            };
            let inlet = self.inlets.get(&id).ok_or_else(|| damaged("rows come before their table"))?.clone();
            for (at, change) in inlet.changes(&chunk)?.enumerate() {
                let change = change?;
                let deletes = change.lineage.dead && change.moved_to.is_none();
                if self.rows >= committed {
                    let mut rounded = Vec::new();
                    let arrival = inlet.arrival(change, |slot| rounded.push((inlet.table.at, slot)));
                    if !filling.make_room(&inlet, &arrival)? {
                        let Some(plan) = each(self.finish(filling)?) else { return Ok(()) };
                        filling = Filling::new(plan, FEWEST_LOADED);
                    }
                    filling.part.rounded.extend(rounded);
                    filling.push((self.catalog, self.link), &inlet, arrival, (&chunk, at));
                }
                if deletes {
                    self.coming.entry(id).and_modify(|count| *count = count.saturating_sub(1));
                }
                self.rows += 1;
            }
        }
    }

    fn finish(&self, Filling { mut part, load, .. }: Filling<'a>) -> Result<Part<'a>> {
        part.arrivals.iter_mut().for_each(|(at, list)| sort(list, &self.catalog.tables[*at], self.catalog.engine));
        Ok(Part { load: load.map(Load::finish).transpose()?, coming: self.coming.clone(), rows: self.rows, ..part })
    }

    fn expect_deletions(&mut self, counts: Vec<(u32, u64)>) {
        self.coming.clear();
        for (table, count) in counts {
            let sum = self.coming.entry(table).or_default();
            *sum = sum.saturating_add(count);
        }
    }

    fn admit(&mut self, section: Section) -> Result<()> {
        let table = self.catalog.table(section.table).filter(|table| table.receives(self.link));
        let table = table.ok_or(Error::StalePackage)?;
        let slots: BTreeSet<usize> = section.slots.iter().copied().filter(|it| table.writable(*it).is_some()).collect();
        if slots.len() != section.slots.len() || section.key.len() != table.target.key.len() {
            return Err(Error::StalePackage);
        }
        self.inlets.insert(section.table, Arc::new(Inlet::new(self.catalog, table, section, self.start.engine)));
        Ok(())
    }
}

impl<'a> Filling<'a> {
    fn new(plan: Plan, fewest: usize) -> Self {
        Self { plan, part: Part::default(), load: None, bytes: 0, fewest }
    }

    /// Says whether this row can join the part. A short load that cannot take it becomes arrivals.
    fn make_room(&mut self, inlet: &Arc<Inlet<'a>>, arrival: &Arrival) -> Result<bool> {
        match &self.load {
            _ if self.bytes >= PART_BYTES => return Ok(false),
            Some(load) if Arc::ptr_eq(&load.inlet, inlet) && load.takes(arrival) => {
                return Ok(self.part.length < self.plan.pace.new_rows());
            }
            Some(_) if self.part.length >= self.fewest => return Ok(false),
            Some(load) => {
                self.part.arrivals.insert(load.inlet.table.at, load.arrivals()?);
                self.load = None;
            }
            None => {}
        }
        Ok(self.part.length < self.plan.pace.rows)
    }

    fn push(
        &mut self,
        (catalog, link): (&Catalog, Link),
        inlet: &Arc<Inlet<'a>>,
        arrival: Arrival,
        place: (&Chunk, usize),
    ) {
        let at = inlet.table.at;
        if self.part.length == 0 && self.plan.declined != Some(at) {
            self.load = Load::begin(catalog, inlet, self.plan.seq).filter(|load| load.takes(&arrival));
        }
        self.part.inlets.entry(at).or_insert_with(|| inlet.clone());
        (self.part.length, self.bytes) = (self.part.length + 1, self.bytes + arrival.change.size());
        match &mut self.load {
            Some(load) => {
                // Growing step by step would copy them all.
                load.reserve(if self.part.length == FEWEST_LOADED { self.plan.pace.new_rows() } else { 0 });
                load.push(arrival, link, place);
            }
            None => self.part.arrivals.entry(at).or_default().push(arrival),
        }
    }
}

/// Sorts by key, and joins changes to one row, which a package of several rounds may have.
fn sort(arrivals: &mut Vec<Arrival>, table: &Synced, engine: Engine) {
    if arrivals.is_sorted_by(|a, b| a.key < b.key) {
        return;
    }
    arrivals.sort_by(|a, b| a.key.cmp(&b.key));
    arrivals.dedup_by(|later, earlier| {
        let same = later.key == earlier.key;
        if same {
            std::mem::swap(later, earlier);
            earlier.absorb(std::mem::take(&mut later.change), table, engine);
        }
        same
    });
}
