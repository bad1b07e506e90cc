//! One incoming change on its way through a transaction.

use std::borrow::Cow;

use branchline_model::{Answer, Differences, Edit, Effect, Key, Link, Merged, Question, Row, Tracked, Value};

use super::arrival::{Arrival, Arrivals};
use crate::Result;
use crate::catalog::Synced;
use crate::state::waiting::{Past, Queue, Reason, Waiting};
use crate::work::Work;

/// Jobs are kept in the order of the catalog, and of keys within a table.
pub struct Job<'a> {
    pub table: &'a Synced,
    pub arrival: Cow<'a, Arrival>,
    /// What waited under this key until now. It is part of `arrival`.
    pub waited: Option<Box<Waiting>>,
    pub answer: Option<(Question, Answer)>,
    pub past: Past,
    /// It comes from the bin, so if it fails it is reported and does not wait.
    pub undoes: bool,
    pub ours: Option<Tracked>,
    /// The real row, locked.
    pub row: Option<Row>,
    pub merged: Merged,
    pub state: State,
    /// Equal for jobs that one statement can do, once they are ready to be written.
    pub shape: Shape,
}

/// Sorts inserts before updates, which may refer to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub deletes: bool,
    pub updates: bool,
    /// Stands for the table and the columns.
    pub number: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Open,
    /// Another job may yet clear its way.
    Blocked(Box<Reason>),
    Waits(Box<Reason>),
    Done,
}

impl<'a> Job<'a> {
    pub fn new(table: &'a Synced, arrival: Cow<'a, Arrival>, waited: Option<Waiting>) -> Self {
        // A decision is about the row as it was shown.
        let same = waited.as_ref().filter(|waited| {
            waited.change.lineage == arrival.change.lineage && waited.change.latest() == arrival.change.latest()
        });
        let (answer, past) = same.map_or((None, Past::Nothing), |waited| (waited.answer, waited.past));
        let past = if past == Past::Forgotten && arrival.change.offered { Past::Nothing } else { past };
        let (waited, merged) = (waited.map(Box::new), Merged::default());
        Self {
            table,
            arrival,
            waited,
            answer,
            past,
            undoes: false,
            ours: None,
            row: None,
            merged,
            state: State::Open,
            shape: Shape::default(),
        }
    }

    /// The jobs for part of a package.
    pub fn arrive(work: &mut Work<'_>, tables: &'a [Synced], link: Link, arrivals: &'a Arrivals) -> Result<Vec<Self>> {
        let mut jobs = Vec::with_capacity(arrivals.values().map(Vec::len).sum());
        for (table, arrivals) in arrivals.iter().map(|(at, arrivals)| (&tables[*at], arrivals)) {
            let queued = if work.head.counts(link, table.id()).total() > 0 { arrivals.len() } else { 0 };
            let keys = arrivals.iter().take(queued).map(|arrival| &arrival.key);
            let mut waiting = Queue { table: table.id(), link }.get(&mut work.records, keys)?.into_iter();
            for arrival in arrivals {
                let (mut arrival, waited) = (Cow::Borrowed(arrival), waiting.next().flatten());
                if let Some(waited) = &waited {
                    arrival.to_mut().absorb(waited.change.clone(), table, work.catalog.engine);
                }
                jobs.push(Self::new(table, arrival, waited));
            }
        }
        Ok(jobs)
    }

    /// The jobs for those of these rows, each a position in the catalog and a key, that still wait.
    pub fn recall(work: &mut Work<'_>, tables: &'a [Synced], link: Link, rows: &[(usize, Key)]) -> Result<Vec<Self>> {
        let mut jobs = Vec::with_capacity(rows.len());
        for (table, rows) in rows.chunk_by(|a, b| a.0 == b.0).map(|rows| (&tables[rows[0].0], rows)) {
            let waiting = Queue { table: table.id(), link }.get(&mut work.records, rows.iter().map(|(_, key)| key))?;
            for waited in waiting.into_iter().flatten().filter(|waited| !waited.astray) {
                let arrival = Arrival::new(table, work.catalog.engine, waited.change.clone(), |_| {});
                jobs.push(Self::new(table, Cow::Owned(arrival), Some(waited)));
            }
        }
        jobs.sort_by(|a, b| a.order().cmp(&b.order()));
        jobs.dedup_by(|a, b| a.order() == b.order());
        Ok(jobs)
    }

    pub fn key(&self) -> &Key {
        &self.arrival.key
    }

    pub fn order(&self) -> (usize, &Key) {
        (self.table.at, self.key())
    }

    pub fn was_alive(&self) -> bool {
        self.ours.as_ref().is_some_and(Tracked::alive)
    }

    pub fn deletes(&self) -> bool {
        self.merged.effect == Effect::Delete
    }

    pub fn inserts(&self) -> bool {
        self.merged.effect == Effect::Insert
    }

    pub fn wait(&mut self, reason: Reason) {
        self.state = State::Waits(Box::new(reason));
    }

    pub fn block(&mut self, reason: Reason) {
        self.state = State::Blocked(Box::new(reason));
    }

    pub fn reason(&self) -> Option<&Reason> {
        match &self.state {
            State::Blocked(reason) | State::Waits(reason) => Some(reason),
            State::Open | State::Done => None,
        }
    }

    /// Whether it is held up, and is not the row that this node has under the key.
    pub fn stranger(&self) -> bool {
        let theirs = &self.arrival.change.lineage;
        let known = self.ours.as_ref().is_some_and(|ours| ours.alive() && ours.lineage.birth == theirs.birth);
        let own = self.table.rules.differences == Differences::Own;
        self.reason().is_some_and(|reason| own || *reason != Reason::Asked(Question::Difference))
            && !theirs.dead
            && !known
    }

    /// The edits that go into the real row.
    pub fn written(&self) -> impl Iterator<Item = &Edit> + Clone {
        let edits = self.arrival.change.edits.iter().enumerate();
        let wanted = |at: &usize| match &self.merged.effect {
            Effect::Insert => true,
            Effect::Update(edits) => edits.contains(at),
            Effect::None | Effect::Delete => false,
        };
        edits.filter(move |(at, _)| wanted(at)).map(|(_, edit)| edit)
    }

    /// Whether it gives the row new values in any of these places.
    pub fn sets(&self, places: &[usize]) -> bool {
        self.inserts() || self.written().any(|edit| places.contains(&(self.table.key_width() + edit.slot)))
    }

    /// The value in a place before this job.
    pub fn before(&self, place: usize) -> Option<&Value> {
        self.arrival.change.key.get(place).or_else(|| self.row.as_ref()?.get(place))
    }

    /// The value in a place once this job is done.
    pub fn after(&self, place: usize) -> Option<&Value> {
        let edit = self.written().find(|edit| self.table.key_width() + edit.slot == place);
        edit.map(|edit| &edit.value).or_else(|| self.before(place))
    }
}

/// The job for a key of a table.
pub fn job_at(jobs: &[Job<'_>], table: usize, key: &Key) -> Option<usize> {
    jobs.binary_search_by(|job| job.order().cmp(&(table, key))).ok()
}

/// Values as one key, unless any is unknown or NULL, which equals nothing.
pub fn whole_key<'v>(values: impl IntoIterator<Item = Option<&'v Value>>) -> Option<Key> {
    let values: Option<Vec<&Value>> = values.into_iter().map(|value| value.filter(|it| !it.is_null())).collect();
    values.map(Key::of)
}
