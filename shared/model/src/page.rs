//! The tracking of some 64 neighbouring keys as one blob.
//!
//! Rows are coded against the page's header and never against each other, so one row is read or replaced without
//! decoding the rest.

use std::ops::Range;

use crate::bytes::{Damaged, Decoded, Nodes, Reader, flag, put_bytes, put_delta, put_uint};
use crate::{Cell, Counter, Key, Lineage, Link, Mark, Print, Seq, Stamp, Tracked};

/// A page is cut into pieces of this many rows once it has half as many again.
const ROWS: usize = 64;
/// Or of this many bytes, so that a page of wide rows still fits one of the database's own pages.
const BYTES: usize = 5 * 1024;
/// A page that is cut forgets the nodes of its other pieces once it lists this many.
const FEW_NODES: usize = 8;

// The upper bits of a row's flags.
const UNIFORM: u8 = 0x10;
const MOVED: u8 = 0x20;
const CONTENT: u8 = 0x40;
const COUNTERS: u8 = 0x80;

// A mark's flags: what differs from the mark that it is coded against.
const STAMP: u8 = 1;
const BASE_IS_STAMP: u8 = 2;
const BASE: u8 = 4;
const DOWN: u8 = 8;
const UP_IS_DOWN: u8 = 0x10;
const UP: u8 = 0x20;
const VIA: u8 = 0x40;
const ECHO: u8 = 0x80;

#[derive(Clone, Debug, Default)]
pub struct Page {
    nodes: Nodes,
    /// The mark of the first row stored, which most others resemble.
    common: Mark,
    bodies: Vec<u8>,
    rows: Vec<(Key, Range<usize>)>,
}

impl Page {
    pub fn last_key(&self) -> Option<&Key> {
        self.rows.last().map(|(key, _)| key)
    }

    fn find(&self, key: &Key) -> Result<usize, usize> {
        match self.rows.last() {
            Some((last, _)) if last < key => Err(self.rows.len()),
            _ => self.rows.binary_search_by(|(known, _)| known.cmp(key)),
        }
    }

    pub fn get(&self, key: &Key) -> Result<Option<Tracked>, Damaged> {
        self.find(key).ok().map(|at| self.read(&self.rows[at].1)).transpose()
    }

    pub fn rows(&self) -> impl Iterator<Item = Result<(&Key, Tracked), Damaged>> {
        self.rows.iter().map(|(key, body)| Ok((key, self.read(body)?)))
    }

    pub fn set(&mut self, key: Key, row: &Tracked) {
        if self.rows.is_empty() {
            self.common = row.mark;
        }
        let start = self.bodies.len();
        self.write(row);
        let body = start..self.bodies.len();
        match self.find(&key) {
            Ok(at) => self.rows[at].1 = body,
            Err(at) => self.rows.insert(at, (key, body)),
        }
    }

    /// Moves the rows after `last` to a page of their own, unless it has a row from `first` to `last`.
    pub fn split_around(&mut self, first: &Key, last: &Key) -> Option<Self> {
        let at = self.find(first).err().filter(|at| self.find(last) == Err(*at))?;
        let rows = self.rows.split_off(at);
        Some(Self { nodes: self.nodes.clone(), common: self.common, bodies: self.bodies.clone(), rows })
    }

    /// The page as one blob or, if it has grown too large, as several, each with its first key.
    pub fn encode(&self) -> Result<Vec<(Key, Vec<u8>)>, Damaged> {
        let size = |(key, body): &(Key, Range<usize>)| key.bytes().len() + body.len();
        let whole = self.rows.len() < ROWS * 3 / 2 && self.rows.iter().map(size).sum::<usize>() < BYTES * 3 / 2;
        let (mut blobs, mut rest) = (Vec::new(), self.rows.as_slice());
        while let Some((first, _)) = rest.first() {
            let mut bytes = 0;
            let fits = rest.iter().take(ROWS).take_while(|row| {
                bytes += size(row);
                bytes <= BYTES
            });
            let piece;
            (piece, rest) = rest.split_at(if whole { rest.len() } else { fits.count().max(1) });
            let blob = if whole || self.nodes.0.len() < FEW_NODES {
                self.blob(piece)
            } else {
                let mut fresh = Self::default();
                for (key, body) in piece {
                    fresh.set(key.clone(), &self.read(body)?);
                }
                fresh.blob(&fresh.rows)
            };
            blobs.push((first.clone(), blob));
        }
        Ok(blobs)
    }

    fn blob(&self, rows: &[(Key, Range<usize>)]) -> Vec<u8> {
        let (mut nodes, mut common) = (self.nodes.clone(), Vec::new());
        put_mark(&mut common, &mut nodes, &self.common, &Mark::default());
        let mut out = Vec::with_capacity(BYTES);
        nodes.encode(&mut out);
        out.append(&mut common);
        let mut previous: &[u8] = &[];
        for (key, body) in rows {
            key.encode_after(previous, &mut out);
            put_bytes(&mut out, &self.bodies[body.clone()]);
            previous = key.bytes();
        }
        out
    }

    pub fn decode(blob: Vec<u8>) -> Result<Self, Damaged> {
        let mut from = Reader(&blob);
        let nodes = Nodes::decode(&mut from)?;
        let common = read_mark(&mut from, &nodes, &Mark::default())?;
        let mut rows: Vec<(Key, Range<usize>)> = Vec::with_capacity(ROWS);
        while !from.0.is_empty() {
            let key = Key::decode_after(rows.last().map_or(&[], |(key, _)| key.bytes()), &mut from)?;
            let length = from.bytes()?.len();
            let end = blob.len() - from.0.len();
            rows.push((key, end - length..end));
        }
        Ok(Self { nodes, common, bodies: blob, rows })
    }

    fn write(&mut self, row: &Tracked) {
        let (out, nodes) = (&mut self.bodies, &mut self.nodes);
        let uniform = row.cells.iter().all(|cell| cell.mark == row.mark);
        put_mark(out, nodes, &row.mark, &self.common);
        let flags = flag(UNIFORM, uniform)
            | flag(MOVED, row.moved_to.is_some())
            | flag(CONTENT, !row.content.is_empty())
            | flag(COUNTERS, !row.counters.is_empty());
        row.lineage.encode(flags, row.mark.stamp, nodes, out);
        put_uint(out, row.cells.len() as u64);
        let mut previous = &row.mark;
        for cell in &row.cells {
            cell.print.encode(out);
            if !uniform {
                put_mark(out, nodes, &cell.mark, previous);
                previous = &cell.mark;
            }
        }
        if let Some(key) = &row.moved_to {
            put_bytes(out, key.bytes());
        }
        if !row.content.is_empty() {
            put_bytes(out, Key::of(&row.content).bytes());
        }
        for (slot, counter) in &row.counters {
            put_uint(out, *slot as u64);
            counter.encode(out);
        }
    }

    fn read(&self, body: &Range<usize>) -> Decoded<Tracked> {
        let from = &mut Reader(&self.bodies[body.clone()]);
        let mark = read_mark(from, &self.nodes, &self.common)?;
        let (lineage, flags) = Lineage::decode(mark.stamp, &self.nodes, from)?;
        let count = from.count()?;
        let (mut cells, mut previous) = (Vec::with_capacity(count), mark);
        for _ in 0..count {
            let print = Print::decode(from)?;
            if flags & UNIFORM == 0 {
                previous = read_mark(from, &self.nodes, &previous)?;
            }
            cells.push(Cell { mark: previous, print });
        }
        let moved_to = if flags & MOVED != 0 { Some(Key::from_bytes(from.bytes()?)) } else { None };
        let content = if flags & CONTENT != 0 { Key::from_bytes(from.bytes()?).values()? } else { Vec::new() };
        let mut counters = Vec::new();
        while flags & COUNTERS != 0 && !from.0.is_empty() {
            counters.push((from.small()?, Counter::decode(from)?));
        }
        Ok(Tracked { lineage, mark, cells, moved_to, content, counters })
    }
}

fn put_mark(out: &mut Vec<u8>, nodes: &mut Nodes, mark: &Mark, near: &Mark) {
    let flags = flag(STAMP, mark.stamp != near.stamp)
        | if mark.base == mark.stamp { BASE_IS_STAMP } else { flag(BASE, mark.base != near.base) }
        | flag(DOWN, mark.down != near.down)
        | if mark.up == mark.down { UP_IS_DOWN } else { flag(UP, mark.up != near.up) }
        | flag(VIA, mark.via != near.via)
        | flag(ECHO, mark.echo);
    out.push(flags);
    if flags & STAMP != 0 {
        nodes.put_stamp(out, mark.stamp, near.stamp);
    }
    if flags & BASE != 0 {
        nodes.put_stamp(out, mark.base, near.base);
    }
    if flags & DOWN != 0 {
        put_delta(out, mark.down.0 as i64, near.down.0 as i64);
    }
    if flags & UP != 0 {
        put_uint(out, mark.up.0);
    }
    if flags & VIA != 0 {
        match mark.via {
            None => out.push(0),
            Some(Link::Upstream) => out.push(1),
            Some(Link::Downstream(node)) => {
                out.push(2);
                nodes.put(out, node);
            }
        }
    }
}

fn read_mark(from: &mut Reader<'_>, nodes: &Nodes, near: &Mark) -> Decoded<Mark> {
    let flags = from.byte()?;
    let has = |bit: u8| flags & bit != 0;
    let mut stamp_if = |bit: u8, near: Stamp| if has(bit) { nodes.stamp(from, near) } else { Ok(near) };
    let stamp = stamp_if(STAMP, near.stamp)?;
    let base = if has(BASE_IS_STAMP) { stamp } else { stamp_if(BASE, near.base)? };
    let down = if has(DOWN) { Seq(from.delta(near.down.0 as i64)? as u64) } else { near.down };
    let up = match (has(UP_IS_DOWN), has(UP)) {
        (true, _) => down,
        (_, true) => Seq(from.uint()?),
        _ => near.up,
    };
    let via = match has(VIA).then(|| from.byte()).transpose()? {
        None => near.via,
        Some(0) => None,
        Some(1) => Some(Link::Upstream),
        Some(_) => Some(Link::Downstream(nodes.get(from)?)),
    };
    Ok(Mark { stamp, base, down, up, via, echo: has(ECHO) })
}
