//! One table's tracking: pages of neighbouring keys, found through a root and one level of directories.

use std::collections::{BTreeMap, BTreeSet};

use branchline_model::{Key, Page, Tracked};
use serde::{Deserialize, Serialize};

use super::records::{Address, Records, Shelf, decode};
use crate::{Error, Result};

/// A directory is cut into pieces of this many pages once it has half as many again.
const DIRECTORY: usize = 256;
/// About this many pages are loaded at a time and kept, so memory stays flat.
const CACHED: usize = 2048;
const ROOT: u64 = 0;

/// Ids, each with the lowest key that belongs there. The first takes all lower keys too.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Index(Vec<(Key, u64)>);

impl Index {
    fn place(&self, key: &Key) -> usize {
        self.0.partition_point(|(first, _)| first <= key).saturating_sub(1)
    }

    /// Cuts sorted keys by the id under which they belong.
    fn runs<'k, 'a>(&self, mut keys: &'k [&'a Key]) -> Result<Vec<(u64, &'k [&'a Key])>> {
        let mut runs = Vec::new();
        while let Some(first) = keys.first() {
            let at = self.place(first);
            let length =
                self.0.get(at + 1).map_or(keys.len(), |(next, _)| keys.partition_point(|key| *key < next).max(1));
            runs.push((self.0.get(at).ok_or_else(missing)?.1, keys.split_off(..length).ok_or_else(missing)?));
        }
        Ok(runs)
    }

    /// Lists the further pieces of something that was cut.
    fn add(&mut self, pieces: Vec<(Key, u64)>) {
        let at = pieces.first().map_or(0, |(key, _)| self.place(key) + 1);
        self.0.splice(at..at, pieces);
    }
}

/// So many keys in a row are on one page.
struct Run {
    directory: u64,
    page: u64,
    length: usize,
}

#[derive(Serialize, Deserialize)]
struct Root {
    index: Index,
    last_id: u64,
}

pub struct Pages {
    table: u32,
    root: Root,
    /// Nothing is stored yet.
    empty: bool,
    directories: BTreeMap<u64, Index>,
    pages: BTreeMap<u64, Page>,
    /// Changed pages, each with its directory.
    dirty: BTreeMap<u64, u64>,
}

/// A range of keys without tracking, and the rows of its page on either side.
pub struct Gap {
    run: Run,
    before: Page,
    after: Page,
}

/// Some rows in order, and where the rest begin.
pub type Stretch = (Vec<(Key, Tracked)>, Option<Key>);

impl Pages {
    pub fn open(records: &mut Records<'_>, table: u32) -> Result<Self> {
        let stored: Option<Root> = records.load(address(table, ROOT))?;
        let (empty, only) = (stored.is_none(), |id| Index(vec![(Key::default(), id)]));
        let root = stored.unwrap_or(Root { index: only(1), last_id: 2 });
        let (directories, pages, dirty) = Default::default();
        let mut this = Self { table, root, empty, directories, pages, dirty };
        if empty {
            this.directories.insert(1, only(2));
            this.pages.insert(2, Page::default());
        }
        Ok(this)
    }

    /// `keys` are sorted.
    pub fn get(&mut self, records: &mut Records<'_>, mut keys: &[&Key]) -> Result<Vec<Option<Tracked>>> {
        let mut rows = Vec::with_capacity(keys.len());
        while !keys.is_empty() {
            for Run { page, length, .. } in self.locate(records, keys)? {
                let (page, run) =
                    (self.pages.get(&page).ok_or_else(missing)?, keys.split_off(..length).ok_or_else(missing)?);
                let (within, end) = (run.partition_point(|key| page.last_key() >= Some(key)), rows.len() + length);
                run[..within].iter().try_for_each(|key| page.get(key).map(|row| rows.push(row)))?;
                rows.resize_with(end, || None);
            }
        }
        Ok(rows)
    }

    /// `keys` are sorted.
    pub fn set(&mut self, records: &mut Records<'_>, rows: &[(&Key, &Tracked)]) -> Result<()> {
        let (keys, mut done): (Vec<&Key>, _) = (rows.iter().map(|(key, _)| *key).collect(), 0);
        while done < keys.len() {
            for Run { directory, page, length } in self.locate(records, &keys[done..])? {
                self.dirty.insert(page, directory);
                let page = self.pages.get_mut(&page).ok_or_else(missing)?;
                rows[done..done + length].iter().for_each(|(key, row)| page.set((*key).clone(), row));
                done += length;
            }
            self.flush(records, BTreeSet::new())?;
            records.relieve()?;
        }
        Ok(())
    }

    pub fn gap(&mut self, records: &mut Records<'_>, first: &Key, last: &Key) -> Result<Option<Gap>> {
        let Ok([run]) = <[Run; 1]>::try_from(self.locate(records, &[first, last])?) else { return Ok(None) };
        let mut before = self.pages.get(&run.page).ok_or_else(missing)?.clone();
        Ok(before.split_around(first, last).map(|after| Gap { run, before, after }))
    }

    /// `blobs` are pages, each with its first key.
    pub fn fill(&mut self, records: &mut Records<'_>, gap: Gap, blobs: &[(Key, Vec<u8>)]) -> Result<()> {
        let blobs = gap.before.encode()?.into_iter().chain(blobs.iter().cloned()).chain(gap.after.encode()?);
        self.pages.remove(&gap.run.page);
        self.store(records, (gap.run.page, gap.run.directory), blobs.collect())?;
        self.flush(records, BTreeSet::from([gap.run.directory]))
    }

    /// Up to `limit` rows from a key on. There may be fewer although more follow.
    pub fn walk(&mut self, records: &mut Records<'_>, from: &Key, limit: usize) -> Result<Stretch> {
        let directory = self.locate(records, &[from])?.first().ok_or_else(missing)?.directory;
        let index = self.directories.get(&directory).ok_or_else(missing)?;
        let rest = index.0.get(index.place(from)..).unwrap_or_default();
        let (taken, rest) = rest.split_at(rest.len().min(limit / 64 + 1));
        let ids: Vec<u64> = taken.iter().map(|(_, id)| *id).collect();
        let next = rest.first().or(self.root.index.0.get(self.root.index.place(from) + 1)).map(|(key, _)| key.clone());
        self.fetch(records, ids.iter().copied().collect())?;
        let mut rows = Vec::with_capacity(limit.min(ids.len() * 64));
        for id in ids {
            for row in self.pages.get(&id).ok_or_else(missing)?.rows() {
                let (key, row) = row?;
                if rows.len() == limit {
                    return Ok((rows, Some(key.clone())));
                } else if key >= from {
                    rows.push((key.clone(), row));
                }
            }
        }
        Ok((rows, next))
    }

    /// Loads the pages of the first of some sorted keys, and of as many more as fit the cache.
    fn locate(&mut self, records: &mut Records<'_>, keys: &[&Key]) -> Result<Vec<Run>> {
        if self.pages.len() > CACHED {
            self.pages.clear();
        }
        let directories = self.root.index.runs(keys)?;
        let absent: Vec<u64> =
            directories.iter().map(|(id, _)| *id).filter(|id| !self.directories.contains_key(id)).collect();
        for (id, blob) in absent.iter().zip(self.blobs(records, &absent)?) {
            self.directories.insert(*id, decode(&blob)?);
        }
        let mut runs = Vec::new();
        for (directory, keys) in directories {
            let pages = self.directories.get(&directory).ok_or_else(missing)?.runs(keys)?;
            runs.extend(pages.into_iter().map(|(page, keys)| Run { directory, page, length: keys.len() }));
            if runs.len() >= CACHED {
                break;
            }
        }
        self.fetch(records, runs.iter().map(|run| run.page).collect())?;
        Ok(runs)
    }

    fn fetch(&mut self, records: &mut Records<'_>, ids: BTreeSet<u64>) -> Result<()> {
        let absent: Vec<u64> = ids.into_iter().filter(|id| !self.pages.contains_key(id)).collect();
        for (id, blob) in absent.iter().zip(self.blobs(records, &absent)?) {
            self.pages.insert(*id, Page::decode(blob)?);
        }
        Ok(())
    }

    fn blobs(&self, records: &mut Records<'_>, ids: &[u64]) -> Result<Vec<Vec<u8>>> {
        let addresses: Vec<Address> = ids.iter().map(|id| address(self.table, *id)).collect();
        records.get(&addresses)?.into_iter().map(|blob| blob.ok_or_else(missing)).collect()
    }

    /// Replaces a page of a directory by one or more. Says whether the directory has grown.
    fn store(
        &mut self,
        records: &mut Records<'_>,
        (id, directory): (u64, u64),
        blobs: Vec<(Key, Vec<u8>)>,
    ) -> Result<bool> {
        let (count, mut pieces) = (blobs.len(), Vec::new());
        for (number, (first, blob)) in blobs.into_iter().enumerate() {
            let piece = if number == 0 { id } else { self.new_id() };
            if count > 1 && number + 1 == count {
                // A load goes on in the last piece, so that one is not fetched again.
                self.pages.remove(&id);
                self.pages.insert(piece, Page::decode(blob.clone())?);
            }
            records.put(address(self.table, piece), blob);
            pieces.extend((number > 0).then_some((first, piece)));
        }
        self.directories.get_mut(&directory).ok_or_else(missing)?.add(pieces);
        Ok(std::mem::take(&mut self.empty) || count > 1)
    }

    /// Stores the pages that have changed, and the directories that have `grown`.
    fn flush(&mut self, records: &mut Records<'_>, mut grown: BTreeSet<u64>) -> Result<()> {
        for (id, directory) in std::mem::take(&mut self.dirty) {
            let blobs = self.pages.get(&id).ok_or_else(missing)?.encode()?;
            grown.extend(self.store(records, (id, directory), blobs)?.then_some(directory));
        }
        for id in &grown {
            let mut index = self.directories.remove(id).ok_or_else(missing)?;
            while index.0.len() > DIRECTORY * 3 / 2 {
                let (piece, last) = (self.new_id(), Index(index.0.split_off(index.0.len() - DIRECTORY)));
                self.root.index.add(last.0.first().map(|(first, _)| (first.clone(), piece)).into_iter().collect());
                records.save(address(self.table, piece), &last)?;
                self.directories.insert(piece, last);
            }
            records.save(address(self.table, *id), &index)?;
            self.directories.insert(*id, index);
        }
        if grown.is_empty() { Ok(()) } else { records.save(address(self.table, ROOT), &self.root) }
    }

    fn new_id(&mut self) -> u64 {
        self.root.last_id += 1;
        self.root.last_id
    }
}

fn address(table: u32, id: u64) -> Address {
    Shelf::Page.at(&[table.into(), id])
}

fn missing() -> Error {
    Error::DamagedTracking("a page is missing".into())
}
