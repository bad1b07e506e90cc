//! What `run` would write to a terminal. A service has none, nor has the app.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use crate::{Event, Home};

pub const STARTS: &str = "Starting as a service, version";
const LISTENS: &str = "Listening on";
const ROTATE_AT: u64 = 1 << 20;

pub fn path(home: &Home) -> PathBuf {
    home.state().join("service.log")
}

/// Also to standard error, which systemd keeps in its journal. A log that cannot be written stops nothing.
pub fn write(home: &Home, text: &str) {
    let (path, text) = (path(home), text.replace(char::is_control, " "));
    let _ = writeln!(io::stderr(), "{text}");
    if path.metadata().is_ok_and(|file| file.len() > ROTATE_AT) {
        let _ = fs::rename(&path, path.with_extension("old.log"));
    }
    let line = format!("{}  {text}\n", chrono::Local::now().format("%F %T"));
    let _ = File::options().append(true).create(true).open(path).and_then(|mut file| file.write_all(line.as_bytes()));
}

/// Keeps what a `run` without a terminal has to say.
pub fn log_event(home: &Home, event: Event) {
    match event {
        Event::Listening { address } => write(home, &format!("{LISTENS} {address}.")),
        Event::Note(text) => write(home, &text),
        _ => {}
    }
}

pub fn last_line(home: &Home) -> Option<String> {
    Some(fs::read_to_string(path(home)).ok()?.lines().last()?.to_owned())
}

/// Since it last started.
pub fn has_listened(home: &Home) -> bool {
    let text = fs::read_to_string(path(home)).unwrap_or_default();
    text.rsplit_once(STARTS).is_none_or(|(_, since)| since.contains(LISTENS))
}
