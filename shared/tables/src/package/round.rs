//! One pass over all that is due: living rows with parents first, then deletions with children first.

use std::collections::VecDeque;
use std::sync::Arc;

use branchline_model::{Audience, Key, Mark, Row, Seq, Value};
use branchline_store::{Lock, Mode};

use super::encoder::{Piece, Rows};
use super::format::{CHUNK_ROWS, Frame};
use super::route::{Outgoing, Route};
use crate::Result;
use crate::fold::{Folded, fold_hints};
use crate::state::head::Point;
use crate::state::journal;
use crate::work::Work;

/// A chunk aims at this many bytes of values, and is begun again with fewer rows at eight times as many.
const CHUNK_BYTES: usize = 4 << 20;
/// Rows of unknown size are first read this many at a time.
const FIRST_ROWS: usize = 500;
/// With more changed keys than this, the pages are walked instead of the journal.
const JOURNAL_KEYS: usize = 600_000;

#[derive(Clone)]
enum Source {
    /// Sorted keys, from this one on.
    Keys(Arc<Vec<Key>>, usize),
    /// The pages, from this key on.
    Walk(Key),
}

#[derive(Clone)]
struct Task {
    route: usize,
    everything: bool,
    start: Source,
    source: Source,
    /// How many rows to take next.
    rows: usize,
    /// This is the second pass, for the tombstones.
    burying: bool,
    tombstones: u64,
    /// Those of them that are not from a changed key.
    deletions: u64,
}

#[derive(Clone)]
pub struct Round {
    /// For each route, the point that the neighbour will have reached.
    pub reach: Vec<Point>,
    tasks: VecDeque<Task>,
    /// Tasks that met tombstones.
    burials: Vec<Task>,
}

pub enum Flow {
    Packed(Round, Vec<Piece>),
    /// A row differs from its tracking, and this transaction cannot fold it.
    Dirty,
}

/// What one transaction has read.
#[derive(Default)]
struct Output {
    pieces: Vec<Piece>,
    rows: usize,
    bytes: usize,
}

impl Round {
    pub fn finished(&self) -> bool {
        self.tasks.is_empty() && self.burials.is_empty()
    }

    /// Does one transaction's worth, about `part` rows.
    pub fn step(round: Option<Self>, work: &mut Work<'_>, routes: &[Route<'_>], part: usize) -> Result<Flow> {
        if work.mode == Mode::Fold {
            fold_hints(work, part)?;
        }
        let mut round = round.map_or_else(|| Self::plan(work, routes), Ok)?;
        let mut output = Output::default();
        while !round.finished() && output.rows < part && output.bytes < 4 * CHUNK_BYTES {
            let Some(mut task) = round.tasks.pop_front() else {
                let counts = round.burials.iter().map(|task| (routes[task.route].section.table, task.deletions));
                output.pieces.push(Piece::Frame(Frame::Deletions(counts.collect())));
                round.tasks.extend(round.burials.drain(..).rev());
                continue;
            };
            task.rows = task.rows.min(part);
            match task.read(work, &routes[task.route], &mut output)? {
                None => return Ok(Flow::Dirty),
                Some(true) => round.tasks.push_front(task),
                Some(false) if task.burying || task.tombstones == 0 => {}
                Some(false) => {
                    round.burials.push(Task { burying: true, source: task.start.clone(), rows: CHUNK_ROWS, ..task });
                }
            }
        }
        Ok(Flow::Packed(round, output.pieces))
    }

    fn plan(work: &mut Work<'_>, routes: &[Route<'_>]) -> Result<Self> {
        work.save_journal()?;
        let (mut reach, mut tasks, mut room) = (Vec::new(), VecDeque::new(), JOURNAL_KEYS);
        for (at, route) in routes.iter().enumerate() {
            let mut add = |source: Source, everything| {
                let (start, rows) = (source.clone(), FIRST_ROWS);
                tasks.push_back(Task {
                    route: at,
                    everything,
                    start,
                    source,
                    rows,
                    burying: false,
                    tombstones: 0,
                    deletions: 0,
                });
            };
            let (table, after) = (route.pair.table.id(), route.from.seq);
            let point = work.head.tally(table).point;
            reach.push(point);
            if !route.wanted.is_empty() {
                add(Source::Keys(Arc::new(route.wanted.clone()), 0), true);
            }
            if point == route.from && !route.everything {
                continue;
            }
            let unread = after == Seq(0) && route.sent.is_empty();
            let first_load = unread && journal::count(&mut work.records, table, route.link, after)? > 0;
            let walk = route.everything || first_load || after < work.head.tally(table).trimmed;
            match if walk {
                None
            } else {
                journal::keys(&mut work.records, table, route.link, after, &route.sent, room)?
            } {
                None => add(Source::Walk(Key::default()), route.everything),
                Some(keys) if keys.is_empty() => {}
                Some(keys) => {
                    room = room.saturating_sub(keys.len()).max(CHUNK_ROWS);
                    add(Source::Keys(Arc::new(keys), 0), false);
                }
            }
        }
        Ok(Self { reach, tasks, burials: Vec::new() })
    }
}

impl Task {
    /// Reads the next chunk, and says whether there is more. `None` is [`Flow::Dirty`].
    fn read(&mut self, work: &mut Work<'_>, route: &Route<'_>, output: &mut Output) -> Result<Option<bool>> {
        let (after, everything) = (route.from.seq, self.everything);
        let audience = Audience { link: route.link, after, everything, slots: &route.slots };
        let (mut rows, next) = self.take(work, route)?;
        let looked_at = rows.len();
        // A row that was asked for may have come from the asker since.
        let fresh_from_there =
            |mark: &Mark| mark.via == Some(route.link) && mark.down > after && !mark.due(route.link, after);
        rows.retain(|it| {
            audience.wants(&it.tracked) && (route.everything || !it.tracked.marks().all(fresh_from_there))
        });
        if !self.burying {
            let Some(bytes) = fill(work, route, &mut rows)? else {
                self.rows = (self.rows / 8).max(1);
                return Ok(Some(true));
            };
            if !refold(work, route, &mut rows)? {
                return Ok(None);
            }
            for dead in rows.iter().filter(|it| !it.tracked.alive()) {
                self.tombstones += 1;
                self.deletions += u64::from(dead.tracked.moved_to.is_none());
            }
            self.rows = (rows.len().max(1) * CHUNK_BYTES / bytes.max(1)).clamp(1, CHUNK_ROWS);
            output.bytes += bytes;
        }
        rows.retain(|it| it.tracked.alive() != self.burying);
        // Rows that are only looked at cost less, but must bound the transaction too.
        output.rows += rows.len().max(looked_at / 8);
        if !rows.is_empty() {
            // A row that was asked for goes whole, or it would be asked for again and again.
            let waiting = if everything && !route.everything { Vec::new() } else { route.waiting(work, &rows)? };
            output.pieces.push(Piece::Rows(Rows { route: self.route, after, everything, rows, waiting }));
        }
        Ok(Some(next.map(|next| self.source = next).is_some()))
    }

    /// The tracking of the next rows, and where the rest begin.
    fn take(&self, work: &mut Work<'_>, route: &Route<'_>) -> Result<(Vec<Outgoing>, Option<Source>)> {
        let unread = |(key, tracked)| Outgoing { key, tracked, row: Row::new() };
        match &self.source {
            Source::Walk(from) => {
                let (rows, next) = work.walk(route.pair.table, from, self.rows)?;
                Ok((rows.into_iter().map(unread).collect(), next.map(Source::Walk)))
            }
            Source::Keys(all, from) => {
                let keys: Vec<&Key> = all.iter().skip(*from).take(self.rows).collect();
                let (tracked, end) = (work.tracked(route.pair.table, &keys)?, from + keys.len());
                let rows = keys.into_iter().zip(tracked).filter_map(|(key, row)| Some((key.clone(), row?)));
                Ok((rows.map(unread).collect(), (end < all.len()).then(|| Source::Keys(all.clone(), end))))
            }
        }
    }
}

/// Reads the real rows of the living. Returns their size, or `None` if they are too large together.
fn fill(work: &mut Work<'_>, route: &Route<'_>, rows: &mut [Outgoing]) -> Result<Option<usize>> {
    let living = rows.iter_mut().filter(|it| it.tracked.alive());
    let (keys, mut rows): (Vec<&Key>, Vec<&mut Row>) = living.map(|it| (&it.key, &mut it.row)).unzip();
    let (mut bytes, fits) = (0, |bytes: usize| bytes <= 8 * CHUNK_BYTES || keys.len() == 1);
    work.each_row(route.pair.table, &keys, Lock::None, |at, row| {
        bytes += row.iter().map(Value::size).sum::<usize>();
        *rows[at] = row;
        fits(bytes)
    })?;
    Ok(fits(bytes).then_some(bytes))
}

/// Makes tracking describe exactly the rows that were read. Says whether this transaction could.
fn refold(work: &mut Work<'_>, route: &Route<'_>, rows: &mut [Outgoing]) -> Result<bool> {
    let (table, clue, mut folded) = (route.pair.table, work.no_clue(), Vec::new());
    for it in rows.iter_mut().filter(|it| it.tracked.alive()) {
        let sight = (!it.row.is_empty()).then(|| table.sight(&it.row));
        let Some(row) = work.compare(table, Some(&it.tracked), sight.as_ref(), &clue) else { continue };
        if work.mode == Mode::Read {
            return Ok(false);
        }
        it.tracked = row.clone();
        folded.push(Folded { key: it.key.clone(), was_alive: true, row });
    }
    work.store_folded(table, &folded).map(|_| true)
}
