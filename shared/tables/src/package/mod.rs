//! Writes everything that one neighbour has not had yet.
//!
//! An ordinary package is read in one transaction, so it shows the database at one moment. A large one takes many
//! short ones, and then a further round for what changed meanwhile.

mod encoder;
pub mod format;
mod round;
mod route;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::mpsc::{SyncSender, sync_channel};

use branchline_model::{Audience, Link, Seq, Tracked, find_table};
use branchline_store::Mode;

use self::encoder::{Chunks, Encoder, Piece};
use self::format::{Frame, Start};
use self::round::{Flow, Round};
use self::route::Route;
use crate::catalog::Catalog;
use crate::fold::{Stride, fold, look_for_unhinted, scan_step};
use crate::position::{Pair, Position, unready};
use crate::session::{Scope, Session};
use crate::state::history::names;
use crate::state::neighbour::Neighbour;
use crate::work::Work;
use crate::{Error, Packed, Result, Step, Watch};

/// A database that is never still gets its last changes in the next package.
const ROUNDS: usize = 3;

pub fn package(
    session: &mut Session,
    catalog: &Catalog,
    (link, position): (Link, &Position),
    only: &[String],
    out: &mut (dyn Write + Send),
    watch: &dyn Watch,
) -> Result<Packed> {
    let chosen = only.iter().map(|name| table_named(catalog, name)).collect::<Result<Vec<_>>>()?;
    let (pairs, first, neighbour) = session.transact(catalog, Mode::Read, Scope::Records, |work| {
        let mut pairs = outgoing(work, catalog, link, position)?;
        pairs.retain(|pair| only.is_empty() || chosen.contains(&pair.table.at));
        let fresh = pairs.iter().any(|it| work.head.tally(it.table.id()).fresh_since.is_some());
        // Rows of an older table would come after their children.
        let alone = pairs.iter().all(|it| work.head.tally(it.table.id()).point.seq == Seq(0));
        Ok((pairs, fresh && alone, Neighbour::load(&mut work.records, link)?))
    })?;
    if !first {
        look_for_unhinted(session, catalog)?;
        fold(session, catalog, watch)?;
    }
    let (routes, idle) = session.transact(catalog, Mode::Read, Scope::Records, |work| {
        let routes = pairs.iter().map(|pair| Route::new(work, link, pair, &neighbour)).collect::<Result<Vec<_>>>()?;
        Ok((routes, !first && pairs.iter().all(|pair| level(work, pair) && pair.stand.wanted.is_empty())))
    })?;

    let mut counts = vec![0; routes.len()];
    if !idle {
        let (id, domain, unfinished) = (fastrand::u64(1..), session.identity.domain, neighbour.unfinished());
        let mut encoder = Encoder::new(out, link, &routes)?;
        encoder.frames.write(&Frame::Start(Start {
            id,
            domain,
            position: position.digest(),
            engine: catalog.engine,
            unfinished,
        }))?;
        let routes = std::thread::scope(|scope| {
            let (pieces, received) = sync_channel::<Vec<Piece>>(0);
            let encoding = scope.spawn(|| received.into_iter().flatten().try_for_each(|piece| encoder.write(piece)));
            let read = Reader { session, catalog, routes, pieces, counts: &mut counts, watch }.read(first);
            encoding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(read)
        })?;
        let names = session.records(Mode::Read, |records, _| names(records, encoder.nodes.iter().copied()))?;
        let moved = routes.iter().filter(|it| {
            it.pair.stand.cursor.point(it.pair.layout) != Some(it.from) || !it.pair.stand.wanted.is_empty()
        });
        encoder
            .frames
            .write(&Frame::End(moved.map(|it| (it.section.table, it.pair.layout, it.from)).collect(), names))?;
        encoder.frames.finish()?;
    }
    let tables: BTreeMap<String, u64> = pairs.iter().map(|pair| pair.table.name.clone()).zip(counts).collect();
    for (table, _) in tables.iter().filter(|(_, rows)| **rows == 0) {
        watch.step(Step::Packed { table, rows: 0 })?;
    }
    Ok(Packed { rows: tables.values().sum(), tables: tables.into_iter().collect(), idle })
}

/// The database's side of making a package.
struct Reader<'a, 'r> {
    session: &'a mut Session,
    catalog: &'a Catalog,
    routes: Vec<Route<'r>>,
    pieces: SyncSender<Vec<Piece>>,
    /// Rows by route.
    counts: &'a mut [u64],
    watch: &'a dyn Watch,
}

impl<'r> Reader<'_, 'r> {
    fn read(mut self, first: bool) -> Result<Vec<Route<'r>>> {
        for at in (0..self.routes.len()).filter(|_| first) {
            self.first_scan(at)?;
        }
        for number in 0..ROUNDS {
            if first || number > 0 {
                fold(self.session, self.catalog, self.watch)?;
            }
            if self.round()? == 1 {
                break;
            }
        }
        Ok(self.routes)
    }

    /// Sends a table's rows as tracking sees them for the first time, which spares reading them twice.
    fn first_scan(&mut self, at: usize) -> Result<()> {
        let (table, mut stride) = (self.routes[at].pair.table, Stride::new(self.session));
        while !table.keyless() && !self.routes[at].everything {
            let route = &self.routes[at];
            let audience = Audience { link: route.link, after: route.from.seq, everything: false, slots: &route.slots };
            let step = self.session.transact(self.catalog, Mode::Fold, Scope::Tables, |work| {
                if work.head.tally(table.id()).fresh_since.is_none() {
                    return Ok(None);
                }
                let mut chunks = Chunks::default();
                // No row can wait for a table that was never scanned.
                let mut sink = |tracked: &Tracked, row| {
                    if audience.wants(tracked) {
                        chunks.push((table, &audience), tracked, row, None);
                    }
                };
                Ok(Some((scan_step(work, table, &stride, Some(&mut sink))?, work.point.seq, chunks)))
            })?;
            let Some((stepped, seq, chunks)) = step else { break };
            self.routes[at].sent.extend(stepped.complete.then_some(seq));
            if !stepped.missed {
                self.send(vec![Piece::Chunks(at, chunks)])?;
            }
            stride.learn(self.session, &stepped);
        }
        Ok(())
    }

    /// Returns how many transactions it took.
    fn round(&mut self) -> Result<usize> {
        let (mut round, mut mode, mut pace, mut steps) = (None, Mode::Read, self.session.pace(), 0);
        loop {
            let flow = self.session.transact(self.catalog, mode, Scope::Tables, |work| {
                Round::step(round.clone(), work, &self.routes, pace.rows)
            })?;
            // A row changed since the fold, and tracking must describe exactly what is sent.
            let Flow::Packed(next, pieces) = flow else {
                mode = Mode::Fold;
                continue;
            };
            self.send(pieces)?;
            steps += 1;
            if next.finished() {
                self.routes.iter_mut().zip(next.reach).for_each(|(route, point)| route.advance(point));
                return Ok(steps);
            }
            round = Some(next);
            self.session.paced(&mut pace, None);
        }
    }

    fn send(&mut self, pieces: Vec<Piece>) -> Result<()> {
        for piece in &pieces {
            let (route, rows) = match piece {
                Piece::Rows(rows) => (rows.route, rows.rows.len()),
                Piece::Chunks(route, chunks) => (*route, chunks.rows()),
                Piece::Frame(_) => continue,
            };
            self.counts[route] += rows as u64;
            if rows > 0 {
                self.watch
                    .step(Step::Packed { table: &self.routes[route].pair.table.name, rows: self.counts[route] })?;
            }
        }
        // The encoder hangs up only with an error of its own, which is the one that is reported.
        self.pieces.send(pieces).map_err(|_| Error::Stopped("The package could not be written.".into()))
    }
}

fn outgoing<'a>(
    work: &mut Work<'_>,
    catalog: &'a Catalog,
    link: Link,
    position: &'a Position,
) -> Result<Vec<Pair<'a>>> {
    let unready = unready(work, link)?;
    let flows =
        |Pair { table, stand, .. }: &Pair<'_>| table.sends(link) && !stand.unready && !unready.contains(&table.id());
    Ok(position.pairs(catalog, link).into_iter().filter(flows).collect())
}

fn level(work: &mut Work<'_>, pair: &Pair<'_>) -> bool {
    pair.stand.cursor.point(pair.layout) == Some(work.head.tally(pair.table.id()).point)
}

pub fn has_news(work: &mut Work<'_>, link: Link, position: &Position) -> Result<bool> {
    let behind = !outgoing(work, work.catalog, link, position)?.iter().all(|pair| level(work, pair));
    Ok(behind || !work.unscanned().is_empty() || !work.hinted(1)?.is_empty())
}

/// The position in the catalog of the table that a user named.
pub fn table_named(catalog: &Catalog, name: &str) -> Result<usize> {
    let names: Vec<&String> = catalog.tables.iter().map(|table| &table.name).collect();
    find_table(name, &names).ok_or_else(|| {
        Error::Usage(format!("No table named \"{name}\" is synced here. `branchline doctor` lists those that are not."))
    })
}
