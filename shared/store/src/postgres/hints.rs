//! Counts and takes hints.

use branchline_model::{Row, Value};

use super::binary::Wire;
use super::capture::hint_table;
use super::fault::Outcome;
use super::session::Session;
use super::sql::{bounded, list};
use super::text;
use crate::{Hint, Target};

const COLUMNS: &str = "to_json(old_key)::text, to_json(new_key)::text, at";

pub fn count(session: &mut Session, ids: &[u32], limit: usize) -> Outcome<Vec<(u32, usize)>> {
    let limit = bounded(limit);
    let counts =
        ids.iter().map(|id| format!("(SELECT count(*) FROM (SELECT FROM {} LIMIT {limit}) h)", hint_table(*id)));
    let counts: Vec<usize> = session.value(&format!("SELECT ARRAY[{}]::int8[]", list(counts)))?;
    Ok(ids.iter().copied().zip(counts).filter(|(_, count)| *count > 0).collect())
}

pub fn take(session: &mut Session, target: &Target, limit: usize) -> Outcome<Vec<Hint>> {
    let (hints, limit) = (hint_table(target.id), bounded(limit));
    let first = format!("ARRAY(SELECT ctid FROM {hints} LIMIT {limit})");
    let sql = format!("DELETE FROM {hints} WHERE ctid = ANY ({first}) RETURNING {COLUMNS}");
    let mut hints = Vec::new();
    session.stream(&sql, Vec::new(), &[Wire::Text, Wire::Text, Wire::Timestamptz], &mut |row| {
        if let [old, new, Value::Instant(at)] = &row[..] {
            hints.push(match (key(target, old), key(target, new)) {
                (Some(old), Some(new)) if old.is_some() || new.is_some() => Hint::Row { old, new, at: *at },
                _ => Hint::Scan { at: *at },
            });
        }
        true
    })?;
    // New hints fill the space of those taken.
    hints.sort_by_key(|(Hint::Row { at, .. } | Hint::Scan { at })| *at);
    Ok(hints)
}

/// `None` if the key is not one of the table as it is now, and `Some(None)` if there is none.
fn key(target: &Target, stored: &Value) -> Option<Option<Row>> {
    let Value::Text(json) = stored else { return Some(None) };
    let parts: Vec<Option<String>> = serde_json::from_str(json).ok()?;
    if parts.len() != target.key.len() {
        return None;
    }
    let values = parts.iter().zip(&target.key).map(|(part, at)| match part {
        Some(part) => text::parse(part, &target.table.columns.get(*at)?.kind),
        None => Some(Value::Null),
    });
    values.collect::<Option<Row>>().map(Some)
}
