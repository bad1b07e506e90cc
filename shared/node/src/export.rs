//! Lists as CSV files that a spreadsheet opens safely.

use std::io::{self, Write};

use chrono::{DateTime, SecondsFormat, Utc};

use crate::{Fields, Item, Version};

/// Without it, Excel takes the file for the system's old code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";
const HEADING: [&str; 14] = [
    "id",
    "kind",
    "table",
    "key",
    "at",
    "run",
    "column",
    "cause",
    "kept_node",
    "kept_at",
    "kept_values",
    "other_node",
    "other_at",
    "other_values",
];

pub struct Csv<W: Write>(csv::Writer<W>);

impl<W: Write> Csv<W> {
    pub fn begin(mut out: W) -> io::Result<Self> {
        out.write_all(BYTE_ORDER_MARK.as_bytes())?;
        // A spreadsheet may split at semicolons or tabs too, and so find a formula in the middle of a bare cell.
        let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(out);
        writer.write_record(HEADING).map_err(cause)?;
        Ok(Self(writer))
    }

    /// Keys and values are JSON objects, so that NULL and empty text stay apart.
    pub fn add(&mut self, item: &Item) -> io::Result<()> {
        let time = |at: DateTime<Utc>| at.to_rfc3339_opts(SecondsFormat::Secs, true);
        let json = |fields: &Fields| serde_json::to_string(fields).unwrap_or_default();
        let version = |it: &Option<Version>| {
            it.as_ref().map(|it| [it.node.clone(), time(it.at), json(&it.values)]).unwrap_or_default()
        };
        let cells = [
            item.id.to_string(),
            item.kind.clone(),
            item.table.clone().unwrap_or_default(),
            json(&item.key),
            time(item.at),
            item.run.map(|run| run.to_string()).unwrap_or_default(),
            item.column.clone().unwrap_or_default(),
            item.cause.clone(),
        ];
        let cells = cells.into_iter().chain(version(&item.kept)).chain(version(&item.other));
        self.0.write_record(cells.map(harmless)).map_err(cause)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A spreadsheet would run such a cell as a formula, and takes one that starts with an apostrophe for text.
fn harmless(cell: String) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

/// Keeps the kind of a failed write, by which a closed pipe is told from a full disk.
fn cause(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
