//! Runs and errors, for `log` and `status`. They are kept in the home, because the database may be what failed.
//!
//! A history that cannot be written never fails the run that it describes.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use branchline_link::files;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::domain::Domain;
use crate::{ErrorKind, Fields, Item, Result, Run};

/// At this size the file replaces the one before it, so the history holds some 5,000 to 10,000 entries.
const ROTATE_AT: u64 = 1 << 20;
const KEPT_FOR: Duration = Duration::from_secs(365 * 86_400);
const FILES: [&str; 2] = ["history-1.old.jsonl", "history-1.jsonl"];

pub(crate) const RUN: &str = "run";
pub(crate) const ERROR: &str = "error";

#[derive(Serialize, Deserialize)]
struct Entry {
    at: DateTime<Utc>,
    kind: String,
    text: String,
}

pub(crate) fn record(domain: &Domain, kind: &str, text: &str) {
    let [old, current] = FILES.map(|name| domain.folder().join(name));
    let append = || {
        if current.metadata().is_ok_and(|file| file.len() > ROTATE_AT) {
            fs::rename(&current, &old)?;
        }
        // The break comes first, so that an entry which a crash cut short spoils no other.
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, &Entry { at: Utc::now(), kind: kind.to_owned(), text: text.to_owned() })?;
        File::options().append(true).create(true).open(&current)?.write_all(&line)
    };
    let _ = append();
}

/// Drops a file in which every entry is over a year old.
pub(crate) fn prune(domain: &Domain) {
    let paths = FILES.map(|name| domain.folder().join(name));
    paths.iter().filter(|path| files::is_older(path, KEPT_FOR)).for_each(|path| drop(files::remove(path)));
}

/// Oldest first. An entry's id is its time in microseconds.
pub(crate) fn items(domain: &Domain) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for name in FILES {
        let text = files::read(&domain.folder().join(name))?.unwrap_or_default();
        let entries = text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        items.extend(entries.map(|Entry { at, kind, text }| Item {
            id: at.timestamp_micros().unsigned_abs(),
            kind,
            table: None,
            key: Fields::default(),
            at,
            run: None,
            column: None,
            cause: text,
            kept: None,
            other: None,
        }));
    }
    Ok(items)
}

/// How the runs against upstream have gone lately.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Lately {
    pub run: Option<DateTime<Utc>>,
    pub level: Option<DateTime<Utc>>,
    pub problem: Option<String>,
    pub problem_kind: Option<ErrorKind>,
}

impl Lately {
    const FILE: &str = "lately.json";

    pub fn of(domain: &Domain) -> Self {
        files::load(&domain.folder().join(Self::FILE)).ok().flatten().unwrap_or_default()
    }

    /// Notes how a run ended. Returns a line if that is news: rows moved, or trouble began, changed or ended.
    pub fn note(domain: &Domain, outcome: &Result<Run>) -> Option<String> {
        let mut lately = Self::of(domain);
        lately.problem_kind = outcome.as_ref().err().map(|error| error.kind);
        let news = match outcome {
            Ok(run) if run.dry_run => return None,
            Ok(run) => {
                lately.run = Some(Utc::now());
                lately.level = if run.level { lately.run } else { lately.level };
                let recovered = lately.problem.take().is_some();
                let text = summary(&run.upstream, run.upload.rows, run.download.rows);
                (recovered || run.upload.rows + run.download.rows > 0).then_some((RUN, text))
            }
            Err(error) => {
                let before = lately.problem.replace(error.message.clone());
                (before != lately.problem).then(|| (ERROR, error.message.clone()))
            }
        };
        let _ = files::save(&domain.folder().join(Self::FILE), &lately);
        news.inspect(|(kind, text)| record(domain, kind, text)).map(|(_, text)| text)
    }
}

pub(crate) fn summary(peer: &str, sent: u64, received: u64) -> String {
    format!("Synced with {peer}. Rows sent: {sent}, received: {received}.")
}
