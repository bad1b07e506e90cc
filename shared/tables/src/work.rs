//! One transaction on the tracking: it keeps pages, journal and head in step, and commits them together.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use branchline_model::{Key, Link, Row, Seq, Stamp, Tracked, Value};
use branchline_store::{Lock, Lookup, Mode};

use crate::catalog::{Catalog, Synced};
use crate::state::head::{Head, Point};
use crate::state::journal;
use crate::state::neighbour::Neighbour;
use crate::state::pages::{Pages, Stretch};
use crate::state::records::{Records, Shelf};
use crate::state::revision::{NewPages, Revision, Totals};
use crate::{Error, Recovered, Result};

pub struct Work<'a> {
    pub records: Records<'a>,
    pub head: Head,
    pub catalog: &'a Catalog,
    pub mode: Mode,
    /// This commit's, if it changes any tracking.
    pub point: Point,
    /// Head office's clock. Not read in [`Mode::Read`].
    pub now: i64,
    /// Roll back instead of committing.
    pub abandoned: bool,
    /// [`Neighbour::sent`], where there is an upstream and any table has counters.
    pub sent: Option<BTreeMap<u32, Seq>>,
    stored: Head,
    pages: BTreeMap<u32, Pages>,
    journal: BTreeMap<u32, journal::Entry>,
}

impl<'a> Work<'a> {
    pub fn new(mut records: Records<'a>, head: Head, catalog: &'a Catalog, mode: Mode, clock: i64) -> Result<Self> {
        let counts =
            catalog.has_upstream && mode != Mode::Read && catalog.tables.iter().any(|it| !it.counters.is_empty());
        Ok(Self {
            sent: counts.then(|| Neighbour::load(&mut records, Link::Upstream)?.sent(&mut records)).transpose()?,
            point: Point { seq: Seq(head.seq.0 + 1), mark: fastrand::u64(..) },
            now: clock + head.offset,
            stored: head.clone(),
            records,
            head,
            catalog,
            mode,
            abandoned: false,
            pages: BTreeMap::new(),
            journal: BTreeMap::new(),
        })
    }

    /// The stamp of an edit made here.
    pub fn stamp(&self, time: i64) -> Stamp {
        Stamp { time, node: self.head.identity.node }
    }

    /// Whether a neighbour's cursor names a commit that this database remembers.
    pub fn knows(&mut self, table: &Synced, neighbour: &Neighbour, point: Point) -> Result<bool> {
        Ok(point == Point::default()
            || point == self.head.tally(table.id()).point
            || point == neighbour.confirmed(table.id())
            || self
                .records
                .load(Shelf::History.at(&[point.seq.0]))?
                .is_some_and(|(mark, _): (u64, i64)| mark == point.mark))
    }

    /// The rows that wait here, from one link or from all.
    pub fn waiting(&self, link: Option<Link>) -> u64 {
        let counted =
            |(from, table): &(Link, u32)| link.is_none_or(|link| link == *from) && self.catalog.table(*table).is_some();
        self.head.waiting.iter().filter(|(queue, _)| counted(queue)).map(|(_, counts)| counts.total()).sum()
    }

    fn pages(&mut self, table: &Synced) -> Result<(&mut Pages, &mut Records<'a>)> {
        let pages = match self.pages.entry(table.id()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(Pages::open(&mut self.records, table.id())?),
        };
        Ok((pages, &mut self.records))
    }

    /// `keys` are sorted.
    pub fn tracked(&mut self, table: &Synced, keys: &[&Key]) -> Result<Vec<Option<Tracked>>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let (pages, records) = self.pages(table)?;
        pages.get(records, keys)
    }

    pub fn walk(&mut self, table: &Synced, from: &Key, limit: usize) -> Result<Stretch> {
        let (pages, records) = self.pages(table)?;
        pages.walk(records, from, limit)
    }

    /// `revisions` are sorted. Returns how many rows they add, change and remove.
    pub fn revise(&mut self, table: &Synced, revisions: &[Revision<'_>]) -> Result<Recovered> {
        let mut totals = Totals::default();
        if !revisions.is_empty() {
            revisions.iter().for_each(|revision| totals.add(*revision, self.point.seq));
            self.count(table, &totals);
            let (pages, records) = self.pages(table)?;
            pages.set(records, &revisions.iter().map(|it| (it.key, it.row)).collect::<Vec<_>>())?;
        }
        Ok(totals.counts)
    }

    /// Stores `new` if it is meant for this commit, no key within its range is tracked, and `write` then succeeds.
    /// Says whether it did.
    pub fn add(
        &mut self,
        table: &Synced,
        new: &NewPages,
        write: impl FnOnce(&mut Self) -> Result<bool>,
    ) -> Result<bool> {
        let Some((first, _)) = new.blobs.first() else { return Ok(true) };
        let (seq, (pages, records)) = (self.point.seq, self.pages(table)?);
        let Some(gap) = pages.gap(records, first, &new.last)?.filter(|_| new.seq == seq) else { return Ok(false) };
        if !write(self)? {
            return Ok(false);
        }
        self.count(table, &new.totals);
        let (pages, records) = self.pages(table)?;
        pages.fill(records, gap, &new.blobs).map(|()| true)
    }

    fn count(&mut self, table: &Synced, totals: &Totals) {
        self.head.seq = self.point.seq;
        self.journal.entry(table.id()).or_default().extend(&totals.journal);
        let tally = self.head.tally(table.id());
        (tally.point, tally.found) = (self.point, tally.found + totals.found);
        tally.rows = (tally.rows + totals.counts.new).saturating_sub(totals.counts.deleted);
        tally.keys_sum = tally.keys_sum.wrapping_add(totals.keys_sum);
    }

    /// Gives `each` the real rows under the sorted `keys`, with their positions there, until it returns false.
    pub fn each_row(
        &mut self,
        table: &Synced,
        keys: &[&Key],
        lock: Lock,
        mut each: impl FnMut(usize, Row) -> bool,
    ) -> Result<()> {
        if table.keyless() {
            let rows = self.tracked(table, keys)?.into_iter().enumerate();
            let mut living = rows.filter_map(|(at, row)| Some((at, row.filter(Tracked::alive)?.content)));
            living.all(|(at, content)| {
                let added = table.entry.slots.iter().skip(content.len()).map(|slot| slot.unset.clone());
                each(at, [Value::Null].into_iter().chain(content).chain(added).collect())
            });
            return Ok(());
        }
        let values = keys.iter().map(|key| key.values()).collect::<Result<Vec<_>, _>>()?;
        let values: Vec<&Value> = values.iter().flatten().collect();
        if values.is_empty() {
            return Ok(());
        }
        let (mut seen, mut twice, mut next) = (vec![false; keys.len()], None, 0);
        let lookup = Lookup { by: &table.target.key, values: &values, lock };
        self.find((&table.target, &table.named), &table.read, lookup, &mut |row| {
            let key = table.key_of(&row);
            // An engine may also give a row whose key only compares equal, as `ABC` does to `abc`.
            let found = if keys.get(next) == Some(&&key) { Ok(next) } else { keys.binary_search(&&key) };
            let Ok(at) = found else { return true };
            next = at + 1;
            if std::mem::replace(&mut seen[at], true) {
                twice = Some(key);
                return true;
            }
            each(at, table.spread(row))
        })?;
        twice.filter(|_| !table.key_is_unique()).map_or(Ok(()), |key| Err(key_twice(table, &key)))
    }

    /// The real rows under the sorted `keys`.
    pub fn rows(&mut self, table: &Synced, keys: &[&Key], lock: Lock) -> Result<Vec<Option<Row>>> {
        let mut rows = vec![None; keys.len()];
        self.each_row(table, keys, lock, |at, row| {
            rows[at] = Some(row);
            true
        })?;
        Ok(rows)
    }

    /// Makes this commit's changes visible to readers of the journal.
    pub fn save_journal(&mut self) -> Result<()> {
        self.journal.iter().try_for_each(|(table, entry)| entry.save(&mut self.records, *table, self.point.seq))
    }

    pub fn commit(mut self) -> Result<()> {
        if self.abandoned || self.mode == Mode::Read {
            return Ok(());
        }
        if self.head.seq == self.point.seq {
            self.save_journal()?;
            self.records.save(Shelf::History.at(&[self.point.seq.0]), &(self.point.mark, self.now))?;
        }
        if self.head != self.stored {
            self.head.save(&mut self.records)?;
        }
        self.records.commit()
    }
}

pub fn key_twice(table: &Synced, key: &Key) -> Error {
    let values: Vec<String> = key.values().unwrap_or_default().iter().map(Value::to_string).collect();
    Error::Usage(format!(
        "Table {} has several rows whose key ({}) is ({}). Remove the extra rows, or set `key` to columns that tell them apart.",
        table.name,
        table.key_names().join(", "),
        values.join(", ")
    ))
}
