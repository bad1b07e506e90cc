//! Our records, many to a statement.

use std::ops::Range;

use branchline_model::Value;

use super::binary::{Array, Wire};
use super::fault::Outcome;
use super::install::RECORDS;
use super::session::Session;
use super::sql::{STATEMENT_BYTES, batches, bounded};
use crate::Record;

const PUT_BYTES: usize = 192 << 10;

pub fn get(session: &mut Session, keys: &[&[u8]]) -> Outcome<Vec<Option<Vec<u8>>>> {
    let sql = format!("SELECT (SELECT content FROM {RECORDS} WHERE key = wanted) FROM unnest($1) AS wanted");
    let mut found = Vec::with_capacity(keys.len());
    for keys in batches(keys, 1, |key| key.len()) {
        let rows = session.rows(&sql, vec![Array::of_bytes(keys.iter().copied())?], &[Wire::Bytea])?;
        found.extend(rows.into_iter().map(|mut row| bytes(row.pop())));
    }
    Ok(found)
}

pub fn range(session: &mut Session, keys: Range<&[u8]>, limit: usize) -> Outcome<Vec<Record>> {
    let limit = bounded(limit);
    let sql =
        format!("SELECT content, key FROM {RECORDS} WHERE key >= $1[1] AND key < $1[2] ORDER BY key LIMIT {limit}");
    let rows = session.rows(&sql, vec![Array::of_bytes([keys.start, keys.end].into_iter())?], &[Wire::Bytea; 2])?;
    Ok(rows.into_iter().filter_map(|mut row| bytes(row.pop()).zip(bytes(row.pop()))).collect())
}

pub fn put(session: &mut Session, records: &[Record]) -> Outcome<()> {
    let sql = format!(
        "INSERT INTO {RECORDS} SELECT unnest($1), unnest($2) ON CONFLICT (key) DO UPDATE SET content = excluded.content"
    );
    // Both ends copy a statement several times, which is much cheaper while it fits the processor's cache.
    batches(records, 1, |(key, content)| (key.len() + content.len()) * (STATEMENT_BYTES / PUT_BYTES)).try_for_each(
        |records| {
            let keys = Array::of_bytes(records.iter().map(|(key, _)| key.as_slice()))?;
            let contents = Array::of_bytes(records.iter().map(|(_, content)| content.as_slice()))?;
            session.execute(&sql, vec![keys, contents]).map(drop)
        },
    )
}

pub fn remove(session: &mut Session, keys: &[&[u8]]) -> Outcome<()> {
    let sql = format!("DELETE FROM {RECORDS} WHERE key = ANY ($1)");
    batches(keys, 1, |key| key.len())
        .try_for_each(|keys| session.execute(&sql, vec![Array::of_bytes(keys.iter().copied())?]).map(drop))
}

fn bytes(value: Option<Value>) -> Option<Vec<u8>> {
    if let Value::Bytes(bytes) = value? { Some(bytes) } else { None }
}
