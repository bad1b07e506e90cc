//! Applies a package: one transaction if it is ordinary, else parts that each commit with the place to resume from.

mod arrival;
mod collisions;
mod inlet;
mod intake;
mod job;
mod load;
mod needs;
mod read_back;
mod record;
mod restore;
mod retry;
mod screen;
mod settle;
mod spare;
mod statement;
mod undo;
mod write;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::mpsc::{channel, sync_channel};
use std::time::{Duration, Instant};

use branchline_model::{Link, Seq};
use branchline_store::Mode;
use parking_lot::Mutex;

pub use self::restore::restore;
pub use self::retry::retry;

use self::arrival::Arrivals;
use self::intake::{Intake, Part, Plan};
use self::job::Job;
use self::settle::{Occasion, settle};
use crate::catalog::Catalog;
use crate::fold::fold;
use crate::package::format::Start;
use crate::position::Position;
use crate::session::{Scope, Session};
use crate::state::history::learn_names;
use crate::state::neighbour::{Cursor, Neighbour, Progress};
use crate::state::records::digest;
use crate::work::Work;
use crate::{Applied, Error, Result, Step, Watch};

/// After meeting the application's locks for this long, a part goes on without the rows that are locked.
const LOCKED: Duration = Duration::from_secs(3);

pub fn apply(
    session: &mut Session,
    catalog: &Catalog,
    link: Link,
    package: &mut (dyn Read + Send),
    watch: &dyn Watch,
) -> Result<Applied> {
    let intake = Intake::open(package, catalog, link)?;
    let (start, mut pace) = (intake.start, session.pace());
    let (mut progress, waiting, seq) = session.transact(catalog, Mode::Read, Scope::Records, |work| {
        let neighbour = Neighbour::load(&mut work.records, link)?;
        Ok((resume(work, &neighbour, &start)?, work.waiting(Some(link)), work.point.seq))
    })?;
    let mut applied = Applied { waiting, ..Applied::default() };
    if progress.finished {
        return Ok(applied);
    }
    let (committed, mut held_up) = (progress.rows, progress.rows > 0);
    let first = Plan { pace, seq, declined: None };
    let plan = &Mutex::new(Plan { pace: pace.further(), seq: Seq(seq.0 + 1), ..first });
    std::thread::scope(|scope| -> Result<()> {
        // The next part is decoded while the database takes this one. That thread also frees the last one.
        let ((sender, parts), (spent, bin)) = (sync_channel(0), channel::<Part<'_>>());
        let reading = scope.spawn(move || {
            intake.read(committed, first, |part| {
                sender.send(part).ok()?;
                bin.try_iter().for_each(drop);
                Some(*plan.lock())
            })
        });
        for (number, part) in parts.into_iter().enumerate() {
            if number == 0 && part.length > 0 {
                fold(session, catalog, watch)?;
            }
            let done = apply_part(session, catalog, (link, &start), &part, progress, watch)?;
            held_up |= done.settled.rows < part.length as u64;
            session.paced(&mut pace, Some(part.length));
            // The part after this one is already decoded.
            let (seq, declined) = (Seq(done.seq.0 + 2), done.declined.or(plan.lock().declined));
            *plan.lock() = Plan { pace, seq, declined };
            progress = done.progress;
            applied = Applied { rows: part.rows, outdated: applied.outdated + done.settled.outdated, ..done.settled };
            watch.step(Step::Applied { rows: part.rows })?;
            let _ = spent.send(part);
        }
        reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    if applied.waiting > 0 {
        let retried = retry(session, catalog, link, (held_up, progress.run), watch)?;
        (applied.outdated, applied.waiting) = (applied.outdated + retried.outdated, retried.waiting);
    }
    Ok(applied)
}

/// How far this package has been applied, if it still can be.
fn resume(work: &Work<'_>, neighbour: &Neighbour, start: &Start) -> Result<Progress> {
    let begun = Some(neighbour.progress).filter(|progress| progress.package == start.id);
    let current =
        start.domain == work.head.identity.domain && start.position == Position::of(work.catalog, neighbour).digest();
    match begun {
        Some(progress) if progress.finished || current => Ok(progress),
        None if current => Ok(Progress { package: start.id, ..Progress::default() }),
        _ => Err(Error::StalePackage),
    }
}

/// What became of one part.
struct Done {
    settled: Applied,
    progress: Progress,
    seq: Seq,
    /// Its table, if it was a load and its rows were not as foreseen.
    declined: Option<usize>,
}

/// Also returns [`Done::declined`].
fn settle_part(work: &mut Work<'_>, occasion: &mut Occasion, part: &Part<'_>) -> Result<(Applied, Option<usize>)> {
    let (decoded, mut declined);
    let arrivals = match &part.load {
        Some(load) if load.write(work, occasion)? => {
            return Ok((Applied { rows: part.length as u64, ..Applied::default() }, None));
        }
        Some(load) => {
            let at = load.inlet.table.at;
            (decoded, declined) = (Arrivals::from([(at, load.arrivals()?)]), Some(at));
            // Another commit came between, which says nothing about the next rows.
            declined.take_if(|_| load.tracking.seq != work.point.seq);
            &decoded
        }
        None => {
            declined = None;
            &part.arrivals
        }
    };
    let jobs = Job::arrive(work, &work.catalog.tables, occasion.link, arrivals)?;
    Ok((settle(work, occasion, jobs)?, declined))
}

fn apply_part(
    session: &mut Session,
    catalog: &Catalog,
    (link, start): (Link, &Start),
    part: &Part<'_>,
    progress: Progress,
    watch: &dyn Watch,
) -> Result<Done> {
    let (deletions, mut first_lock) = (session.settings.deletions, None::<Instant>);
    let (mode, scope) = if part.length == 0 { (Mode::Fold, Scope::Records) } else { (Mode::Apply, Scope::Tables) };
    session.transact(catalog, mode, scope, |work| {
        let mut neighbour = Neighbour::load(&mut work.records, link)?;
        // Another process may be applying to the same link.
        if resume(work, &neighbour, start)? != progress {
            return Err(Error::StalePackage);
        }
        neighbour.progress = progress;
        let mut confirmed = BTreeMap::new();
        for (table, section) in part.inlets.values().map(|inlet| (inlet.table, &inlet.section)) {
            confirmed.insert(
                table.at,
                if work.knows(table, &neighbour, section.confirmed)? { section.confirmed.seq } else { Seq(0) },
            );
            neighbour.habits.insert(table.id(), section.habits.clone());
        }
        neighbour.habits.retain(|_, habits| *habits != Default::default());
        let (coming, locked) = (Some(part.coming.clone()), first_lock.is_some_and(|since| since.elapsed() > LOCKED));
        let mut occasion = Occasion {
            link,
            neighbour,
            deletions,
            confirmed,
            upload_unfinished: start.unfinished,
            coming,
            locked,
            run: progress.run,
        };
        let (settled, declined) =
            settle_part(work, &mut occasion, part).inspect_err(|_| first_lock = first_lock.or(Some(Instant::now())))?;

        let mut neighbour = occasion.neighbour;
        neighbour.progress =
            Progress { rows: part.rows, finished: part.end.is_some(), run: occasion.run, ..neighbour.progress };
        for (table, layout, point) in part.end.iter().flatten().filter(|(table, ..)| catalog.table(*table).is_some()) {
            neighbour.cursors.insert(*table, Cursor::At { point: *point, layout: *layout });
            neighbour.wanted.remove(table);
        }
        // The sender was told of these in the greeting before it made this package.
        neighbour
            .contested
            .retain(|table, rows| part.end.is_none() || neighbour.told.get(table) != Some(&digest(rows)));
        neighbour.save(&mut work.records, link)?;
        learn_names(&mut work.records, &part.names)?;
        for (at, slot) in &part.rounded {
            work.head.tally(catalog.tables[*at].id()).rounded.insert(*slot);
        }
        if part.end.is_none() {
            work.records.tx.more_follows()?;
        }
        watch.before_commit(work.records.tx.as_mut())?;
        let settled = Applied { waiting: work.waiting(Some(link)), ..settled };
        Ok(Done { settled, progress: neighbour.progress, seq: work.point.seq, declined })
    })
}
