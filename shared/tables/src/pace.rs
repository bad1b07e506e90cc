//! Keeps long work from locking the application out: how much one transaction does, and the pauses between them.

use std::thread::sleep;
use std::time::{Duration, Instant};

use branchline_model::Engine;

/// On a server, work of up to this size is one transaction.
const MOST_ROWS: usize = 20_000;
/// Larger work goes on in parts of this size, of which several are in memory at once.
const FURTHER_ROWS: usize = 10_000;
/// Rows that are new take a fraction of that memory.
const NEW_ROWS: usize = 30_000;
/// On SQLite, where every transaction holds up the application, one starts at this size and aims at this time.
const FIRST_ROWS: usize = 2500;
const FEWEST_ROWS: usize = 200;
const AIM: Duration = Duration::from_millis(150);
/// SQLite is left alone for a pause after each stretch of work. A waiting writer looks every 100 ms, so it gets in.
const STRETCH: Duration = Duration::from_millis(280);
const PAUSE: Duration = Duration::from_millis(110);

/// The size of each transaction in one series.
#[derive(Clone, Copy)]
pub struct Pace {
    pub rows: usize,
    timed: bool,
}

impl Pace {
    pub fn new(engine: Engine) -> Self {
        let timed = engine == Engine::Sqlite;
        Self { rows: if timed { FIRST_ROWS } else { MOST_ROWS }, timed }
    }

    /// For the transactions after the first.
    pub fn further(self) -> Self {
        Self { rows: self.rows.min(FURTHER_ROWS), ..self }
    }

    /// The size of a transaction whose rows are all new.
    pub fn new_rows(self) -> usize {
        if self.timed { self.rows } else { NEW_ROWS }
    }

    /// Learns from a transaction that did `rows`.
    pub fn learn(&mut self, rows: usize, took: Duration) {
        if !self.timed {
            self.rows = FURTHER_ROWS;
        } else if rows > 0 {
            let fitting = (rows as f64 * AIM.as_secs_f64() / took.as_secs_f64().max(1e-4)) as usize;
            self.rows = fitting.clamp(FEWEST_ROWS, FURTHER_ROWS.min(self.rows * 2));
        }
    }
}

/// When a series of transactions began and last worked.
pub struct Stretch {
    pauses: bool,
    began: Instant,
    ended: Instant,
}

impl Stretch {
    pub fn new(engine: Engine) -> Self {
        Self { pauses: engine == Engine::Sqlite, began: Instant::now(), ended: Instant::now() }
    }

    /// Runs one transaction, after a pause if one is due, and times it.
    pub fn run<T>(&mut self, transaction: impl FnOnce() -> T) -> (T, Duration) {
        if self.ended.elapsed() >= PAUSE || self.began.elapsed() >= STRETCH {
            if self.pauses {
                sleep(PAUSE.saturating_sub(self.ended.elapsed()));
            }
            self.began = Instant::now();
        }
        let (start, result) = (Instant::now(), transaction());
        self.ended = Instant::now();
        (result, self.ended - start)
    }
}
