//! The items of the review, the log and the bin, in words.

use branchline_node::{Cell, Command, Fields, Item};

use crate::words::time;

/// A longer value is cut short. `--json` has all of it.
const LONGEST_VALUE: usize = 80;

pub const WAITING: [&str; 2] = ["Here", "Incoming"];
pub const PAST: [&str; 2] = ["Kept", "Gone"];

/// What a command's items call their two versions.
pub fn labels(command: &Command) -> [&'static str; 2] {
    match command {
        Command::ReviewList(_) => WAITING,
        _ => PAST,
    }
}

pub fn item(item: &Item, [kept, other]: [&str; 2]) -> String {
    let (at, kind, cause) = (time(item.at), &item.kind, &item.cause);
    let Some(table) = &item.table else { return format!("{at}  {kind}  {cause}") };
    let column = item.column.iter().map(|column| format!(", column {column}")).collect::<String>();
    let run = item.run.iter().map(|run| format!("  run {run}")).collect::<String>();
    let key = if item.key.0.is_empty() { String::new() } else { format!(", {}", fields(&item.key)) };
    let mut text = format!("{}  {at}{run}  {kind}  {table}{key}{column}\n    {cause}", item.id);
    for (label, version) in [(kept, &item.kept), (other, &item.other)] {
        let Some(version) = version else { continue };
        let values = if version.values.0.is_empty() { "deleted".into() } else { fields(&version.values) };
        text += &format!("\n    {label} ({}, {}): {values}", version.node, time(version.at));
    }
    text
}

/// Decimals and floats come as text, and read better without quotes.
fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(f64::is_finite)
}

pub fn fields(fields: &Fields) -> String {
    let field = |(column, cell): &(String, Cell)| match cell {
        Cell::Null | Cell::Bool(_) | Cell::Integer(_) => format!("{column}={cell}"),
        Cell::Text(text) => match text.char_indices().nth(LONGEST_VALUE) {
            Some((end, _)) => format!("{column}={:?}...", &text[..end]),
            None if is_number(text) => format!("{column}={text}"),
            None => format!("{column}={text:?}"),
        },
    };
    fields.0.iter().map(field).collect::<Vec<_>>().join(" ")
}
