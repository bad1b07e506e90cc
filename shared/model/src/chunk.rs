//! Some thousand changes to one table, stored column by column so that like bytes sit together and compress well.

use crate::bytes::{Damaged, Decoded, Nodes, Reader, flag, put_bytes, put_delta, put_uint};
use crate::{Change, Counter, Edit, Key, Lineage, NodeId, Stamp, Value};

// The upper bits of a change's flags.
const WHOLE: u8 = 0x10;
/// Every column is there, stamped like the row, and all are new or none is.
const UNIFORM: u8 = 0x20;
const ALL_NEW: u8 = 0x40;
const MOVED: u8 = 0x80;

// An edit's flags. A column without an edit has none.
const PRESENT: u8 = 1;
const OTHER_STAMP: u8 = 2;
const NO_BASE: u8 = 4;
const OTHER_BASE: u8 = 8;
const COUNTED: u8 = 0x10;

/// Builds one chunk.
#[derive(Debug)]
pub struct ChunkWriter {
    rows: usize,
    nodes: Nodes,
    previous: Stamp,
    heads: Vec<u8>,
    key_width: usize,
    /// The key's columns, then the others.
    columns: Vec<ColumnWriter>,
}

impl ChunkWriter {
    pub fn new(key_width: usize, width: usize) -> Self {
        let columns = (0..key_width + width).map(|_| ColumnWriter::default()).collect();
        Self { rows: 0, nodes: Nodes::default(), previous: Stamp::NONE, heads: Vec::new(), key_width, columns }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The nodes whose stamps are in it.
    pub fn nodes(&self) -> &[NodeId] {
        &self.nodes.0
    }

    /// Adds a change, whose edits are in order. `key` stands in for its own.
    pub fn push(&mut self, key: &[Value], change: &Change) {
        let (out, nodes) = (&mut self.heads, &mut self.nodes);
        let (keys, columns) = self.columns.split_at_mut(self.key_width);
        let all = |base: Stamp| change.edits.iter().all(|edit| edit.stamp == change.stamp && edit.base == base);
        let complete = change.edits.len() == columns.len() && change.edits.iter().all(|edit| edit.counter.is_none());
        let all_new = complete && all(Stamp::NONE);
        let uniform = all_new || (complete && all(change.stamp));
        nodes.put_stamp(out, change.stamp, self.previous);
        self.previous = change.stamp;
        let flags = flag(WHOLE, change.whole)
            | flag(UNIFORM, uniform)
            | flag(ALL_NEW, all_new)
            | flag(MOVED, change.moved_to.is_some());
        change.lineage.encode(flags, change.stamp, nodes, out);
        if let Some(key) = &change.moved_to {
            put_bytes(out, Key::of(key).bytes());
        }
        keys.iter_mut().zip(key).for_each(|(column, value)| column.push(value));

        let mut edits = change.edits.iter().peekable();
        for (place, column) in columns.iter_mut().enumerate() {
            let Some(edit) = edits.next_if(|edit| edit.slot == place) else {
                out.push(0);
                continue;
            };
            if !uniform {
                let base = if edit.base == Stamp::NONE { NO_BASE } else { flag(OTHER_BASE, edit.base != edit.stamp) };
                out.push(
                    PRESENT
                        | flag(OTHER_STAMP, edit.stamp != change.stamp)
                        | base
                        | flag(COUNTED, edit.counter.is_some()),
                );
                if edit.stamp != change.stamp {
                    nodes.put_stamp(out, edit.stamp, column.stamp);
                    column.stamp = edit.stamp;
                }
                if base == OTHER_BASE {
                    nodes.put_stamp(out, edit.base, change.stamp);
                }
                edit.counter.iter().for_each(|counter| counter.encode(out));
            }
            column.push(&edit.value);
        }
        self.rows += 1;
    }

    pub fn finish(self) -> Vec<u8> {
        let streams = || self.columns.iter().flat_map(|column| [&column.tags, &column.numbers, &column.bytes]);
        let mut out =
            Vec::with_capacity(self.heads.len() + streams().map(|stream| stream.len() + 8).sum::<usize>() + 64);
        self.nodes.encode(&mut out);
        put_bytes(&mut out, &self.heads);
        streams().for_each(|stream| put_bytes(&mut out, stream));
        out
    }
}

/// The changes in a chunk, one at a time. Past `limit` of them, it counts as damaged.
pub fn read_chunk(
    chunk: &[u8],
    key_width: usize,
    width: usize,
    limit: usize,
) -> Decoded<impl Iterator<Item = Decoded<Change>>> {
    let mut from = Reader(chunk);
    let (nodes, heads) = (Nodes::decode(&mut from)?, Reader(from.bytes()?));
    let columns = (0..key_width + width).map(|_| ColumnReader::new(&mut from)).collect::<Decoded<_>>()?;
    let mut reader = ChunkReader { nodes, previous: Stamp::NONE, heads, key_width, columns };
    Ok((0..=limit).map_while(move |number| match reader.heads.0 {
        [] => None,
        _ if number == limit => Some(Err(Damaged("a chunk has too many rows"))),
        _ => Some(reader.next()),
    }))
}

struct ChunkReader<'a> {
    nodes: Nodes,
    previous: Stamp,
    heads: Reader<'a>,
    key_width: usize,
    columns: Vec<ColumnReader<'a>>,
}

impl ChunkReader<'_> {
    fn next(&mut self) -> Decoded<Change> {
        let (nodes, heads) = (&self.nodes, &mut self.heads);
        let (keys, columns) = self.columns.split_at_mut(self.key_width);
        let stamp = nodes.stamp(heads, self.previous)?;
        self.previous = stamp;
        let (lineage, flags) = Lineage::decode(stamp, nodes, heads)?;
        let moved_to = if flags & MOVED != 0 { Some(Key::from_bytes(heads.bytes()?).values()?) } else { None };
        let mut key = Vec::with_capacity(keys.len());
        for column in keys {
            key.push(column.next()?);
        }
        let mut edits = Vec::with_capacity(if flags & WHOLE != 0 { columns.len() } else { 1 });
        for (slot, column) in columns.iter_mut().enumerate() {
            let has =
                if flags & UNIFORM != 0 { PRESENT | flag(NO_BASE, flags & ALL_NEW != 0) } else { heads.byte()? };
            if has == 0 {
                continue;
            }
            if has & OTHER_STAMP != 0 {
                column.stamp = nodes.stamp(heads, column.stamp)?;
            }
            let own = if has & OTHER_STAMP != 0 { column.stamp } else { stamp };
            let base = match has & (NO_BASE | OTHER_BASE) {
                0 => own,
                OTHER_BASE => nodes.stamp(heads, stamp)?,
                _ => Stamp::NONE,
            };
            let counter = if has & COUNTED != 0 { Some(Box::new(Counter::decode(heads)?)) } else { None };
            edits.push(Edit { slot, value: column.next()?, stamp: own, base, confirmed: None, counter });
        }
        Ok(Change { key, lineage, stamp, whole: flags & WHOLE != 0, edits, moved_to, offered: false })
    }
}

/// Each value is a tag, and then a number (its distance from the last, or a length) or bytes or both.
#[derive(Debug, Default)]
struct ColumnWriter {
    tags: Vec<u8>,
    numbers: Vec<u8>,
    bytes: Vec<u8>,
    number: i64,
    stamp: Stamp,
}

impl ColumnWriter {
    fn push(&mut self, value: &Value) {
        match value {
            Value::Null => self.tags.push(0),
            Value::Bool(value) => self.tags.push(1 + u8::from(*value)),
            Value::Int(value) => self.number(3, *value),
            Value::Date(days) => self.number(4, i64::from(*days)),
            Value::Time(micros) => self.number(5, *micros),
            Value::DateTime(micros) => self.number(6, *micros),
            Value::Instant(micros) => self.number(7, *micros),
            Value::Decimal(text) => self.string(8, text.as_bytes()),
            Value::Text(text) => self.string(9, text.as_bytes()),
            Value::Bytes(bytes) => self.string(10, bytes),
            Value::RawText(bytes) => self.string(11, bytes),
            Value::Float(value) => self.fixed(12, &value.to_le_bytes()),
            Value::Uuid(bytes) => self.fixed(13, bytes),
        }
    }

    fn number(&mut self, tag: u8, value: i64) {
        self.tags.push(tag);
        put_delta(&mut self.numbers, value, self.number);
        self.number = value;
    }

    fn string(&mut self, tag: u8, bytes: &[u8]) {
        put_uint(&mut self.numbers, bytes.len() as u64);
        self.fixed(tag, bytes);
    }

    fn fixed(&mut self, tag: u8, bytes: &[u8]) {
        self.tags.push(tag);
        self.bytes.extend_from_slice(bytes);
    }
}

struct ColumnReader<'a> {
    tags: Reader<'a>,
    numbers: Reader<'a>,
    bytes: Reader<'a>,
    number: i64,
    stamp: Stamp,
}

impl<'a> ColumnReader<'a> {
    fn new(from: &mut Reader<'a>) -> Decoded<Self> {
        let mut stream = || from.bytes().map(Reader);
        Ok(Self { tags: stream()?, numbers: stream()?, bytes: stream()?, number: 0, stamp: Stamp::NONE })
    }

    #[inline(always)]
    fn next(&mut self) -> Decoded<Value> {
        Ok(match self.tags.byte()? {
            0 => Value::Null,
            1 => Value::Bool(false),
            2 => Value::Bool(true),
            3 => Value::Int(self.number()?),
            4 => Value::Date(self.number()? as i32),
            5 => Value::Time(self.number()?),
            6 => Value::DateTime(self.number()?),
            7 => Value::Instant(self.number()?),
            8 => Value::Decimal(self.text()?),
            9 => Value::Text(self.text()?),
            10 => Value::Bytes(self.string()?),
            11 => Value::RawText(self.string()?),
            12 => Value::Float(f64::from_le_bytes(self.bytes.array()?)),
            13 => Value::Uuid(self.bytes.array()?),
            _ => return Err(Damaged("a value has an unknown tag")),
        })
    }

    fn number(&mut self) -> Decoded<i64> {
        self.number = self.numbers.delta(self.number)?;
        Ok(self.number)
    }

    fn string(&mut self) -> Decoded<Vec<u8>> {
        self.bytes.take(self.numbers.small()?).map(<[u8]>::to_vec)
    }

    fn text(&mut self) -> Decoded<String> {
        String::from_utf8(self.string()?).map_err(|_| Damaged("text is not UTF-8"))
    }
}
