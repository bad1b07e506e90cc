//! How far behind each link is, now and over time.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use specta::Type;

/// A branch that syncs each night is silent only once it has missed a run.
const SILENT_AFTER: TimeDelta = TimeDelta::hours(26);

/// The age of the oldest change that waits. Best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Band {
    Level,
    Minutes,
    Hours,
    Days,
    /// It has not synced lately, so nobody knows what waits at its end.
    Silent,
}

impl Band {
    pub(crate) fn of(last_sync: Option<DateTime<Utc>>, behind_since: Option<DateTime<Utc>>) -> Self {
        let now = Utc::now();
        match behind_since.map(|since| now - since) {
            _ if last_sync.is_none_or(|at| now - at > SILENT_AFTER) => Self::Silent,
            None => Self::Level,
            Some(age) if age.num_hours() < 1 => Self::Minutes,
            Some(age) if age.num_days() < 1 => Self::Hours,
            Some(_) => Self::Days,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Type)]
pub struct Lag {
    pub start: DateTime<Utc>,
    pub step_seconds: u32,
    /// By node, the worst band of each step up to now: `0` level, `1` minutes, `2` hours, `3` days, `s` silent, and
    /// `-` for not known. The link upstream is under this node's own name.
    pub nodes: BTreeMap<String, String>,
}
