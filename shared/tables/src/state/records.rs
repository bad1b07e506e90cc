//! Branchline's own records within one transaction: where each kind is, and writing them in sets and of any size.

use std::collections::{BTreeMap, HashMap};

use branchline_model::Link;
use branchline_store::{MAX_RECORD, Mode, Record, Tx};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Error, Result};

pub type Address = Vec<u8>;

/// The first byte of a record's key. `n` is left to the caller of [`Replica::records`](crate::Replica::records).
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Shelf {
    Head = b'a',
    Bin = b'b',
    /// The random mark and the time of each commit, by sequence number.
    History = b'h',
    /// See [`Store::incarnations`](branchline_store::Store::incarnations).
    Incarnations = b'i',
    Journal = b'j',
    Link = b'k',
    Log = b'l',
    Name = b'm',
    /// Log entries that a downstream node has yet to fetch.
    Outbox = b'o',
    Page = b'p',
    Roster = b'r',
    /// Both ways between a row's id here and its name.
    Translation = b't',
    Waiting = b'w',
    /// The pieces of a record that is too large for one.
    Piece = b'x',
}

impl Shelf {
    pub fn at(self, numbers: &[u64]) -> Address {
        [self as u8].into_iter().chain(numbers.iter().flat_map(|number| number.to_be_bytes())).collect()
    }
}

/// A link's place in an address.
pub fn link_number(link: Link) -> u64 {
    match link {
        Link::Upstream => 0,
        Link::Downstream(node) => node.0,
    }
}

// A record's last byte.
const WHOLE: u8 = 0;
const IN_PIECES: u8 = 1;

pub struct Records<'a> {
    pub tx: Box<dyn Tx + 'a>,
    /// Something was written, here or straight through `tx`. Otherwise there is nothing to commit.
    pub written: bool,
    /// Changes are only collected, to learn whether there are any, and never sent to the database.
    pub read_only: bool,
    pending: BTreeMap<Address, Option<Vec<u8>>>,
    /// How many pieces each large record has. A record is always read before it is replaced.
    pieces: HashMap<Address, u64>,
}

impl<'a> Records<'a> {
    pub fn new(tx: Box<dyn Tx + 'a>, mode: Mode) -> Self {
        Self { tx, written: false, read_only: mode == Mode::Read, pending: BTreeMap::new(), pieces: HashMap::new() }
    }

    pub fn get(&mut self, addresses: &[Address]) -> Result<Vec<Option<Vec<u8>>>> {
        if addresses.is_empty() {
            return Ok(Vec::new());
        }
        if addresses.iter().any(|address| self.pending.contains_key(address)) {
            self.flush()?;
        }
        let found = self.tx.get(&addresses.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        let whole = |(stored, address): (Option<_>, &Address)| stored.map(|it| self.whole(address, it)).transpose();
        found.into_iter().zip(addresses).map(whole).collect()
    }

    /// The first `limit` records from `start` on whose addresses begin with `prefix`.
    pub fn range(&mut self, prefix: &[u8], start: &[u8], limit: usize) -> Result<Vec<Record>> {
        self.flush()?;
        let mut end = prefix.to_vec();
        while end.pop_if(|byte| *byte == 0xff).is_some() {}
        end.last_mut().into_iter().for_each(|byte| *byte += 1);
        let found = self.tx.range(start.max(prefix)..&end, limit)?;
        found.into_iter().map(|(address, stored)| self.whole(&address, stored).map(|it| (address, it))).collect()
    }

    /// Visits the records from `start` on, `step` at a time, until `each` returns false.
    pub fn visit(
        &mut self,
        prefix: &[u8],
        start: &[u8],
        step: usize,
        mut each: impl FnMut(&mut Self, Record) -> Result<bool>,
    ) -> Result<()> {
        let mut start = start.to_vec();
        loop {
            let found = self.range(prefix, &start, step)?;
            let next = found.last().filter(|_| found.len() == step).map(|(address, _)| following(address));
            for record in found {
                if !each(self, record)? {
                    return Ok(());
                }
            }
            let Some(next) = next else { return Ok(()) };
            start = next;
        }
    }

    pub fn put(&mut self, address: Address, mut content: Vec<u8>) {
        self.remove_pieces(&address);
        content.extend(seal(&content));
        if content.len() < MAX_RECORD {
            content.push(WHOLE);
        } else {
            let count = content.len().div_ceil(MAX_RECORD) as u64;
            for (number, piece) in (0..).zip(content.chunks(MAX_RECORD)) {
                self.pending.insert(piece_address(&address, number), Some(piece.to_vec()));
            }
            self.pieces.insert(address.clone(), count);
            content = [&count.to_be_bytes()[..], &[IN_PIECES]].concat();
        }
        self.pending.insert(address, Some(content));
    }

    pub fn remove(&mut self, address: Address) {
        self.remove_pieces(&address);
        self.pending.insert(address, None);
    }

    pub fn remove_all(&mut self, prefix: &[u8]) -> Result<()> {
        self.visit(prefix, prefix, 1000, |records, (address, _)| {
            records.remove(address);
            Ok(true)
        })
    }

    pub fn load<T: DeserializeOwned>(&mut self, address: Address) -> Result<Option<T>> {
        self.get(&[address])?.pop().flatten().map(|bytes| decode(&bytes)).transpose()
    }

    pub fn save<T: Serialize>(&mut self, address: Address, value: &T) -> Result<()> {
        self.put(address, encode(value)?);
        Ok(())
    }

    /// Flushes if much is pending, so that memory stays flat.
    pub fn relieve(&mut self) -> Result<()> {
        if self.pending.len() >= 1000 { self.flush() } else { Ok(()) }
    }

    /// Whether anything has been put or removed.
    pub fn changed(&self) -> bool {
        self.written || !self.pending.is_empty()
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.read_only {
            return Ok(());
        }
        let (mut put, mut removed) = (Vec::new(), Vec::new());
        for (address, content) in std::mem::take(&mut self.pending) {
            self.written = true;
            match content {
                Some(content) => put.push((address, content)),
                None => removed.push(address),
            }
        }
        if !removed.is_empty() {
            self.tx.remove(&removed.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        }
        if !put.is_empty() {
            self.tx.put(&put)?;
        }
        Ok(())
    }

    /// Commits if anything was written: on SQLite even an empty commit can disturb the application.
    pub fn commit(mut self) -> Result<()> {
        self.flush()?;
        if self.written {
            self.tx.commit()?;
        }
        Ok(())
    }

    fn whole(&mut self, address: &[u8], mut stored: Vec<u8>) -> Result<Vec<u8>> {
        let damaged = || Error::DamagedTracking("a record is incomplete".into());
        if stored.pop().ok_or_else(damaged)? == WHOLE {
            return unsealed(stored);
        }
        let count = u64::from_be_bytes(stored.try_into().map_err(|_| damaged())?);
        let mut content = Vec::new();
        for number in 0..count {
            content.extend(self.tx.get(&[&piece_address(address, number)])?.pop().flatten().ok_or_else(damaged)?);
        }
        self.pieces.insert(address.to_vec(), count);
        unsealed(content)
    }

    fn remove_pieces(&mut self, address: &[u8]) {
        for number in 0..self.pieces.remove(address).unwrap_or(0) {
            self.pending.insert(piece_address(address, number), None);
        }
    }
}

/// The number that an address ends with.
pub fn last_number(address: &[u8]) -> u64 {
    address.last_chunk().copied().map_or(0, u64::from_be_bytes)
}

/// A checksum follows every content, since few databases check their own pages.
fn seal(content: &[u8]) -> [u8; 4] {
    (xxhash_rust::xxh3::xxh3_64(content) as u32).to_le_bytes()
}

fn unsealed(mut sealed: Vec<u8>) -> Result<Vec<u8>> {
    let sound = sealed.split_last_chunk().filter(|(content, sum)| seal(content) == **sum);
    let length = sound.ok_or_else(|| Error::DamagedTracking("a record's checksum is wrong".into()))?.0.len();
    sealed.truncate(length);
    Ok(sealed)
}

/// The lowest address above this one.
pub fn following(address: &[u8]) -> Address {
    [address, &[0]].concat()
}

fn piece_address(address: &[u8], number: u64) -> Address {
    let digest = xxh3_128(address);
    Shelf::Piece.at(&[(digest >> 64) as u64, digest as u64, number])
}

pub fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| Error::DamagedTracking(error.to_string()))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| Error::DamagedTracking(error.to_string()))
}

/// A digest of anything that can be stored.
pub fn digest<T: Serialize>(value: &T) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&postcard::to_stdvec(value).unwrap_or_default())
}
