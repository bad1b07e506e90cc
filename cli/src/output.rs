//! Results go to standard output, and progress and errors to standard error. Neither panics when it is closed.

use std::io::{self, ErrorKind, Write};

use branchline_node::{Command, Csv, Error, Event, Reply, Result};
use serde::Serialize;

use crate::progress::Progress;
use crate::{items, report, runs, words};

/// Where notes go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Command,
    /// To standard error, with the time.
    Service,
    /// To standard output, because they are the result.
    Story,
}

pub struct Output {
    json: bool,
    style: Style,
    progress: Progress,
    /// See [`items::labels`].
    pub labels: [&'static str; 2],
    /// With `--csv`, where the items go.
    csv: Option<Csv<io::Stdout>>,
    listed: u64,
    broken: Option<io::Error>,
}

/// A line on standard error, if anybody reads that.
pub fn aside(text: &str) {
    let _ = writeln!(io::stderr(), "{}", words::printable(text));
}

impl Output {
    pub fn new(json: bool, style: Style) -> Self {
        Self { json, style, progress: Progress::new(), labels: ["", ""], csv: None, listed: 0, broken: None }
    }

    pub fn list_as_csv(&mut self) {
        self.csv = Csv::begin(io::stdout()).map_err(|error| self.broken = Some(error)).ok();
    }

    fn print(&mut self, text: &str) {
        if self.broken.is_none() {
            self.broken = io::stdout().write_all(text.as_bytes()).err();
        }
    }

    fn print_lines(&mut self, text: &str) {
        self.print(&format!("{}\n", words::printable(text)));
    }

    /// Returns whether there is any point in going on.
    pub fn event(&mut self, event: Event) -> bool {
        match event {
            Event::Step(step) => self.progress.step(&step),
            Event::Totals(totals) => self.progress.totals(totals),
            Event::Arrived { batches, bytes } => self.progress.arrived(batches, bytes),
            Event::Adoption(tables) => self.progress.line(&runs::adoption(&tables).join("\n")),
            Event::Item(item) => {
                if let Some(csv) = &mut self.csv {
                    self.broken = csv.add(&item).err();
                } else if self.json {
                    let lead = if self.listed == 0 { "[" } else { "," };
                    self.print(&format!("{lead}\n  {}", serde_json::to_string(&item).unwrap_or_default()));
                } else {
                    self.print_lines(&items::item(&item, self.labels));
                }
                self.listed += 1;
                return self.broken.is_none();
            }
            Event::Listening { address } => self.note(&format!("Listening on {address}.")),
            Event::Found(_) | Event::Started => {}
            Event::Note(text) => self.note(&text),
        }
        true
    }

    fn note(&mut self, text: &str) {
        match self.style {
            Style::Command => aside(text),
            Style::Service => aside(&format!("{} {text}", words::time(chrono::Utc::now()))),
            Style::Story => self.print_lines(text),
        }
    }

    pub fn reply(&mut self, command: &Command, reply: &Reply) -> Result<()> {
        if let Some(csv) = self.csv.take() {
            self.broken = csv.finish().err();
            return self.written();
        }
        if self.json && matches!(reply, Reply::Listed { .. }) {
            self.print(if self.listed == 0 { "[]\n" } else { "\n]\n" });
            return self.written();
        }
        let document = serde_json::to_value(reply).unwrap_or_default();
        self.finish(&document["content"], &report::reply(command, reply))?;
        report::advice(command, reply).inspect(|advice| aside(advice));
        Ok(())
    }

    pub fn finish(&mut self, document: &impl Serialize, text: &str) -> Result<()> {
        self.progress.clear();
        if self.json {
            self.print(&(serde_json::to_string_pretty(document).unwrap_or_default() + "\n"));
        } else if !text.is_empty() {
            self.print_lines(text);
        }
        self.written()
    }

    /// The command has no reply: it was stopped, or its list was no longer read.
    pub fn cut_short(&mut self) -> Result<()> {
        match self.broken {
            Some(_) => self.written(),
            None => Err(Error::failed("Stopped. Nothing is lost; run the command again to carry on.")),
        }
    }

    /// A reader that has seen enough, such as `head`, is no error. A full disk is.
    fn written(&mut self) -> Result<()> {
        match self.broken.take().or_else(|| io::stdout().flush().err()) {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::failed(format!("Cannot write the result: {error}.")))
            }
            _ => Ok(()),
        }
    }
}
