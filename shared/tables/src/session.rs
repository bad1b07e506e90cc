//! One connection's transactions: taking turns, giving way to the application, and following migrations.

use std::collections::BTreeMap;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};
use std::thread::sleep;
use std::time::{Duration, Instant};

use branchline_model::{Capture, NodeId};
use branchline_store::{Mode, Store, Target};
use parking_lot::{FairMutex, Mutex};

use crate::catalog::Catalog;
use crate::choice::choose;
use crate::pace::{Pace, Stretch};
use crate::references::infer;
use crate::state::head::{Head, Tally};
use crate::state::records::{Records, Shelf, digest};
use crate::state::roster::{Roster, Upkeep, Verdict};
use crate::work::Work;
use crate::{Error, Identity, Result, Settings};

/// How long a busy database is tried again before the run fails.
const PATIENCE: Duration = Duration::from_secs(30);

/// Writers in one process queue here, since the database's own lock is never waited for and so is not fair.
type Turn = Arc<FairMutex<Stretch>>;
type Turns = HashMap<(u64, NodeId), Weak<FairMutex<Stretch>>>;
static TURNS: LazyLock<Mutex<Turns>> = LazyLock::new(Mutex::default);

pub struct Session {
    pub store: Box<dyn Store>,
    pub identity: Identity,
    pub settings: Settings,
    /// With the schema's version. `None` once it is known to be out of date.
    pub catalog: Option<(u64, Arc<Catalog>)>,
    turn: Turn,
    reading: Stretch,
    /// How long the last transaction took.
    last: Duration,
}

/// Whether a transaction touches the application's tables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Records,
    Tables,
}

impl Session {
    pub fn new(store: Box<dyn Store>, identity: &Identity, settings: Settings) -> Self {
        let mut turns = TURNS.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&(identity.domain, identity.node)).and_then(Weak::upgrade);
        let turn = turn.unwrap_or_else(|| Arc::new(FairMutex::new(Stretch::new(store.engine()))));
        turns.insert((identity.domain, identity.node), Arc::downgrade(&turn));
        let (last, reading) = (Duration::ZERO, Stretch::new(store.engine()));
        Self { store, identity: identity.clone(), settings, catalog: None, turn, reading, last }
    }

    /// For a new series of transactions.
    pub fn pace(&self) -> Pace {
        Pace::new(self.store.engine())
    }

    /// Sizes the next transaction by the last one, which did `rows` or else all that its pace allowed.
    pub fn paced(&self, pace: &mut Pace, rows: Option<usize>) {
        pace.learn(rows.unwrap_or(pace.rows), self.last);
    }

    /// Runs `attempt` in this node's turn if it `writes`, and again while the database is busy.
    pub fn patiently<T>(&mut self, writes: bool, mut attempt: impl FnMut(&mut dyn Store) -> Result<T>) -> Result<T> {
        patiently(|| {
            let mut turn = writes.then(|| self.turn.lock());
            let result;
            (result, self.last) = turn.as_deref_mut().unwrap_or(&mut self.reading).run(|| attempt(self.store.as_mut()));
            result
        })
    }

    /// One transaction on the records alone, whatever the tables look like. `work` may be run again.
    pub fn records<T>(&mut self, mode: Mode, mut work: impl FnMut(&mut Records<'_>, Head) -> Result<T>) -> Result<T> {
        let identity = self.identity.clone();
        self.patiently(mode != Mode::Read, |store| {
            let (mut records, head) = begin(store, mode, &[], &identity)?;
            let result = work(&mut records, head)?;
            records.commit().map(|()| result)
        })
    }

    /// One transaction. `work` may be run again.
    pub fn transact<T>(
        &mut self,
        catalog: &Catalog,
        mode: Mode,
        scope: Scope,
        mut work: impl FnMut(&mut Work<'_>) -> Result<T>,
    ) -> Result<T> {
        let targets = if scope == Scope::Tables { catalog.targets() } else { Vec::new() };
        let identity = self.identity.clone();
        let result = self.patiently(mode != Mode::Read, |store| {
            let clock = if mode == Mode::Read { 0 } else { store.now()? };
            let (records, head) = begin(store, mode, &targets, &identity)?;
            if head.generation != catalog.generation {
                return Err(changed());
            }
            let mut open = Work::new(records, head, catalog, mode, clock)?;
            let result = work(&mut open)?;
            open.commit().map(|()| result)
        });
        if result.as_ref().is_err_and(Error::is_schema_change) {
            self.catalog = None;
        }
        result
    }

    /// For work on records that seldom changes any: it takes the domain's lock only if a first run did.
    pub fn read_first<T>(&mut self, catalog: &Catalog, mut work: impl FnMut(&mut Work<'_>) -> Result<T>) -> Result<T> {
        match self.transact(catalog, Mode::Read, Scope::Records, |open| Ok((work(open)?, open.records.changed())))? {
            (result, false) => Ok(result),
            (_, true) => self.transact(catalog, Mode::Fold, Scope::Records, work),
        }
    }

    /// Runs `job` on the present catalog, and again if a migration overtakes it.
    pub fn with_catalog<T>(&mut self, mut job: impl FnMut(&mut Self, &Catalog) -> Result<T>) -> Result<T> {
        let mut tries = 0;
        loop {
            tries += 1;
            match self.catalog().and_then(|catalog| job(self, &catalog)) {
                Err(error) if error.is_schema_change() && tries < 5 => self.catalog = None,
                result => return result,
            }
        }
    }

    /// The catalog as it is now, with roster and triggers brought up to date.
    pub fn catalog(&mut self) -> Result<Arc<Catalog>> {
        for _ in 0..5 {
            let version = self.patiently(false, |store| Ok(store.schema_version()?))?;
            match &self.catalog {
                Some((known, catalog)) if *known == version => return Ok(catalog.clone()),
                _ => self.catalog = None,
            }
            match self.read_catalog() {
                Err(error) if error.is_schema_change() => {}
                read => self.catalog = read?.map(|catalog| (version, Arc::new(catalog))),
            }
        }
        Err(changed())
    }

    pub fn roster(&mut self) -> Result<(Roster, Head)> {
        self.records(Mode::Read, |records, head| Ok((records.load(Shelf::Roster.at(&[]))?.unwrap_or_default(), head)))
    }

    /// Changes the roster, and with it every connection's catalog.
    pub fn amend(&mut self, change: impl Fn(&mut Roster, &mut Head)) -> Result<()> {
        self.catalog = None;
        self.records(Mode::Fold, |records, mut head| {
            let mut roster: Roster = records.load(Shelf::Roster.at(&[]))?.unwrap_or_default();
            change(&mut roster, &mut head);
            save_roster(records, head, &roster, &Upkeep::default(), 0).map(drop)
        })
    }

    /// Adds to what is decided for these tables.
    pub fn decide(&mut self, verdicts: &[(String, Verdict)]) -> Result<()> {
        self.amend(|roster, _| {
            for (table, verdict) in verdicts {
                let decided = roster.decided.entry(table.clone()).or_default();
                *decided = decided.or(*verdict);
            }
        })
    }

    /// `None` if another connection changed the roster meanwhile.
    fn read_catalog(&mut self) -> Result<Option<Catalog>> {
        // In this order, so that a roster is never replaced by one made from an older schema.
        let (stored, head) = self.roster()?;
        let (schema, clock) = self.patiently(false, |store| Ok((store.schema()?, store.now()?)))?;
        let (mut roster, mut upkeep, rules) = (stored.clone(), Upkeep::default(), self.settings.rules.clone());
        roster.follow_renames(&schema);
        if roster.upstream.is_none() {
            let tables = choose(&schema, &rules, &roster).tables;
            self.patiently(false, |store| infer(store, &tables, &mut roster))?;
        }
        let mut choice = choose(&schema, &rules, &roster);
        // A mistyped exclusion would send what was meant to stay.
        if let Some((_, mistake)) = choice.unknown.iter().find(|(name, _)| !stored.named.contains(name)) {
            return Err(Error::Usage(format!("{} {}", mistake.what, mistake.remedy.as_deref().unwrap_or_default())));
        }
        roster.named.append(&mut choice.named);
        let mut catalog = Catalog::build(&schema, choice.tables, &mut roster, &mut upkeep);
        catalog.digest = digest(&(&schema, &rules, &roster.upstream, &roster.decided));
        catalog.by_scan = self.settings.capture == Capture::Scan;
        catalog.generation = head.generation;
        if roster != stored {
            let saved = self.records(Mode::Fold, |records, head| {
                let current = head.generation == catalog.generation;
                current.then(|| save_roster(records, head, &roster, &upkeep, clock)).transpose()
            })?;
            let Some(generation) = saved else { return Ok(None) };
            catalog.generation = generation;
        }
        let targets: Vec<Target> = catalog.targets().into_iter().filter(|_| !catalog.by_scan).cloned().collect();
        self.patiently(true, |store| Ok(store.capture(&targets)?))?;
        self.scan_remade(&targets).map(|()| Some(catalog))
    }

    /// Asks for a scan of each table that has been made again, as when it alone is loaded from a dump.
    fn scan_remade(&mut self, targets: &[Target]) -> Result<()> {
        let numbers = self.patiently(false, |store| Ok(store.incarnations(targets)?))?;
        let now: BTreeMap<u32, u64> = targets.iter().map(|target| target.id).zip(numbers).collect();
        let known = |records: &mut Records<'_>| -> Result<BTreeMap<u32, u64>> {
            Ok(records.load(Shelf::Incarnations.at(&[]))?.unwrap_or_default())
        };
        if self.records(Mode::Read, |records, _| known(records))? == now {
            return Ok(());
        }
        self.records(Mode::Fold, |records, mut head| {
            for (id, _) in known(records)?.iter().filter(|(id, was)| now.get(id).is_some_and(|is| is != *was)) {
                head.tables.entry(*id).and_modify(Tally::want_scan);
            }
            records.save(Shelf::Incarnations.at(&[]), &now)?;
            head.save(records)
        })
    }
}

/// Returns the new generation.
fn save_roster(records: &mut Records<'_>, mut head: Head, roster: &Roster, upkeep: &Upkeep, clock: i64) -> Result<u64> {
    for id in &upkeep.added {
        head.tally(*id).fresh_since = Some(clock + head.offset);
    }
    upkeep.added.iter().chain(&upkeep.altered).for_each(|id| head.tally(*id).want_scan());
    for id in &upkeep.retired {
        head.tables.remove(id);
        head.waiting.retain(|(_, table), _| table != id);
        for shelf in [Shelf::Page, Shelf::Journal, Shelf::Waiting, Shelf::Translation] {
            records.remove_all(&shelf.at(&[(*id).into()]))?;
        }
    }
    // Random, so that a restored database cannot pass for the one that a connection last saw.
    head.generation = fastrand::u64(..);
    // Read first, in case it is stored in pieces.
    records.get(&[Shelf::Roster.at(&[])])?;
    records.save(Shelf::Roster.at(&[]), roster)?;
    head.save(records).map(|()| head.generation)
}

/// Runs `attempt` again, after a random and growing delay, while the database is busy.
pub fn patiently<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let (mut since, mut delay) = (None, Duration::from_millis(2));
    loop {
        match attempt() {
            Err(error) if error.is_busy() && since.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {
                sleep(delay.mul_f64(fastrand::f64()));
                delay = (delay * 3 / 2).min(Duration::from_millis(100));
            }
            result => return result,
        }
    }
}

fn begin<'a>(
    store: &'a mut dyn Store,
    mode: Mode,
    targets: &[&Target],
    identity: &Identity,
) -> Result<(Records<'a>, Head)> {
    let mut records = Records::new(store.begin(mode, targets)?, mode);
    let head = Head::load(&mut records)?.ok_or_else(untracked)?;
    check_owner(&head.identity, identity).map(|()| (records, head))
}

pub fn check_owner(owner: &Identity, identity: &Identity) -> Result<()> {
    if (owner.domain, owner.node) == (identity.domain, identity.node) {
        return Ok(());
    }
    let whose = if owner.domain == identity.domain { "" } else { " of another domain" };
    Err(Error::Usage(format!(
        "This database is already tracked by the node \"{}\"{whose}. Check the database URL, or run `branchline leave` in that node's home.",
        owner.name
    )))
}

pub fn untracked() -> Error {
    Error::Usage(
        "This database holds no tracking of Branchline's. Check the database URL, or restore a backup of the whole database. \
         Otherwise run `branchline leave --force`, then `init` or `join` again."
            .into(),
    )
}

pub fn changed() -> Error {
    branchline_store::Error::SchemaChanged("The tables keep changing. Sync again when the migration is over.".into())
        .into()
}
