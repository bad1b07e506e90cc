//! Turns rows into frames, on a thread of its own while the database reads the next ones.

use std::collections::BTreeSet;
use std::io::Write;

use branchline_model::{Audience, ChunkWriter, Link, NodeId, Row, Seq, Tracked, Value};

use super::format::{CHUNK_ROWS, Frame, FrameWriter, Section};
use super::route::{Outgoing, Route};
use crate::Result;
use crate::catalog::Synced;
use crate::state::waiting::Waiting;

pub enum Piece {
    Frame(Frame),
    Rows(Rows),
    /// Of the route with this number.
    Chunks(usize, Chunks),
}

/// Sorted rows of one table.
pub struct Rows {
    pub route: usize,
    pub after: Seq,
    pub everything: bool,
    pub rows: Vec<Outgoing>,
    /// For each row, if there are any: the neighbour's change to it that waits here.
    pub waiting: Vec<Option<Waiting>>,
}

pub struct Encoder<'a, W: Write> {
    pub frames: FrameWriter<W>,
    /// Those whose stamps are in the package.
    pub nodes: BTreeSet<NodeId>,
    link: Link,
    /// By route. A section is taken when it is written.
    tables: Vec<(&'a Synced, u32, Vec<usize>, Option<Section>)>,
}

impl<'a, W: Write> Encoder<'a, W> {
    pub fn new(out: W, link: Link, routes: &[Route<'a>]) -> Result<Self> {
        let tables =
            routes.iter().map(|it| (it.pair.table, it.section.table, it.slots.clone(), Some(it.section.clone())));
        Ok(Self { frames: FrameWriter::new(out)?, nodes: BTreeSet::new(), link, tables: tables.collect() })
    }

    pub fn write(&mut self, piece: Piece) -> Result<()> {
        let (route, chunks) = match piece {
            Piece::Frame(frame) => return self.frames.write(&frame),
            Piece::Chunks(route, chunks) => (route, chunks),
            Piece::Rows(rows) => (rows.route, self.pack(rows)?),
        };
        let (_, id, _, section) = &mut self.tables[route];
        for chunk in chunks.0 {
            section.take().map_or(Ok(()), |section| self.frames.write(&Frame::Table(section)))?;
            self.nodes.extend(chunk.nodes());
            self.frames.write(&Frame::Rows { table: *id, chunk: chunk.finish() })?;
        }
        Ok(())
    }

    fn pack(&self, Rows { route, after, everything, rows, waiting }: Rows) -> Result<Chunks> {
        let (table, _, slots, _) = &self.tables[route];
        let audience = Audience { link: self.link, after, everything, slots };
        let (mut chunks, mut waiting) = (Chunks::default(), waiting.into_iter());
        for Outgoing { key, tracked, mut row } in rows {
            if row.is_empty() {
                row = key.values()?;
            } else if table.keyless() {
                row.splice(..1, key.values()?);
            }
            chunks.push((table, &audience), &tracked, row, waiting.next().flatten().as_ref());
        }
        Ok(chunks)
    }
}

/// Rows of one table, encoded.
#[derive(Default)]
pub struct Chunks(Vec<ChunkWriter>);

impl Chunks {
    /// `row` begins with the key. `waiting` is the audience's change to it that waits here.
    pub fn push(
        &mut self,
        (table, audience): (&Synced, &Audience<'_>),
        tracked: &Tracked,
        mut row: Row,
        waiting: Option<&Waiting>,
    ) {
        let width = table.key_width();
        let take = |slot| row.get_mut(width + slot).map_or(Value::Null, |it| std::mem::replace(it, Value::Null));
        let mut change = audience.change(tracked, take);
        waiting.inspect(|waiting| change.spare(&waiting.change, audience.slots));
        if self.0.last().is_none_or(|chunk| chunk.rows() == CHUNK_ROWS) {
            self.0.push(ChunkWriter::new(width, audience.slots.len()));
        }
        self.0.last_mut().into_iter().for_each(|chunk| chunk.push(&row, &change));
    }

    pub fn rows(&self) -> usize {
        self.0.iter().map(ChunkWriter::rows).sum()
    }
}
