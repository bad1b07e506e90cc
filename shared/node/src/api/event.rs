//! What a request reports while it works.

use serde::{Deserialize, Serialize};
use specta::Type;
use tokio::sync::mpsc;

use super::{Compared, Item, RecoveredTable};

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
#[serde(tag = "event", content = "content", rename_all = "snake_case")]
pub enum Event {
    Step(Step),
    /// Comes before the first batch of each package that has rows.
    Totals(Totals),
    /// The receiver has this much of the package that the last totals described.
    Arrived {
        batches: u64,
        bytes: u64,
    },
    /// How the rows that were here before joining compare with upstream's. Comes before any of them moves.
    Adoption(Vec<Compared>),
    /// What `recover` has found in one table so far.
    Found(RecoveredTable),
    Item(Box<Item>),
    Listening {
        address: String,
    },
    /// `run` has got past everything that could keep it from starting.
    Started,
    /// A line for the administrator.
    Note(String),
}

/// Long work, at either end of the link.
#[derive(Clone, Debug, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Checking { table: String, rows: u64 },
    Applying { rows: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    Upload,
    Download,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Totals {
    pub way: Way,
    /// Every table that was checked, with the rows that it has to send.
    pub tables: Vec<(String, u64)>,
    pub rows: u64,
    pub bytes: u64,
    pub transfer_size: u64,
    pub batches: u64,
}

/// Where events go. A listener that has gone is no error: the work is stopped by dropping its future.
#[derive(Clone)]
pub struct Events(mpsc::Sender<Event>);

impl Events {
    /// A slow listener holds up a listing, so that memory stays flat.
    const QUEUE: usize = 256;

    pub fn channel() -> (Self, mpsc::Receiver<Event>) {
        let (sender, receiver) = mpsc::channel(Self::QUEUE);
        (Self(sender), receiver)
    }

    pub fn unheard() -> Self {
        Self::channel().0
    }

    pub(crate) async fn send(&self, event: Event) {
        let _ = self.0.send(event).await;
    }

    /// For progress and log lines, which must never hold up the work. A listener that is far behind misses them.
    pub(crate) fn offer(&self, event: Event) {
        let _ = self.0.try_send(event);
    }

    pub(crate) fn note(&self, text: impl Into<String>) {
        self.offer(Event::Note(text.into()));
    }

    /// From a blocking thread. Returns whether anybody still listens.
    pub(crate) fn list(&self, item: Item) -> bool {
        self.0.blocking_send(Event::Item(Box::new(item))).is_ok()
    }
}
