//! What a node asks its upstream besides packages, and upstream's answers. Upstream keeps nothing between two.

use branchline_model::{Column, Engine, Key, Link, Value};
use branchline_store::Mode;
use serde::{Deserialize, Serialize};

use super::lens::{Entry, Lens, View};
use crate::catalog::Catalog;
use crate::explain::{describe, named_row};
use crate::fold::fold;
use crate::session::{Scope, Session};
use crate::state::head::Point;
use crate::state::records::{Address, decode, following, last_number};
use crate::translate::pairs_prefix;
use crate::{Error, NamedRow, Result, Watch};

const BUCKET_ROWS: u64 = 64;
const MOST_BUCKETS: u64 = 1 << 18;
const PAIRS: usize = 50_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    /// Upstream's id.
    pub(crate) table: u32,
    pub(crate) question: Question,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Question {
    /// Ids and their names, from an address on.
    Pairs(Address),
    /// `columns` are the asker's, for the key and then for each of upstream's `slots`.
    Buckets {
        slots: Vec<usize>,
        columns: Vec<Column>,
        engine: Engine,
        rows: u64,
        scan: bool,
    },
    Entries {
        view: View,
        buckets: usize,
        chosen: Vec<usize>,
    },
    Explain(Option<Key>),
    Row(Key),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply(pub(crate) Answer);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Answer {
    Pairs(Vec<(i64, Value)>, Option<Address>),
    Buckets(Summary),
    Entries(Vec<Entry>),
    Explain(Vec<String>),
    Row(NamedRow),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub lenses: Vec<Lens>,
    pub buckets: Vec<(u64, u64)>,
    /// Every change up to here is in the rows that were read.
    pub point: Point,
    pub clock: i64,
}

/// Carries a query to upstream's [`Replica::answer`](crate::Replica::answer).
pub type Ask<'a> = &'a mut dyn FnMut(Query) -> Result<Reply>;

pub(crate) fn unexpected() -> Error {
    Error::Stopped("Upstream answered another question than it was asked. Upgrade both nodes to one version.".into())
}

pub fn answer(session: &mut Session, catalog: &Catalog, link: Link, query: &Query, watch: &dyn Watch) -> Result<Reply> {
    let table =
        catalog.table(query.table).ok_or_else(|| Error::Stopped("A table changed meanwhile. Try again.".into()))?;
    Ok(Reply(match &query.question {
        Question::Pairs(start) => session.records(Mode::Read, |records, _| {
            let found = records.range(&pairs_prefix(table), start, if table.sends(link) { PAIRS } else { 0 })?;
            let next = found.last().filter(|_| found.len() == PAIRS).map(|(address, _)| following(address));
            let pairs = found.iter().map(|(address, name)| Ok((last_number(address) as i64, decode(name)?)));
            Ok(Answer::Pairs(pairs.collect::<Result<_>>()?, next))
        })?,
        Question::Buckets { slots, columns, engine, rows, scan } => {
            if *scan {
                session.transact(catalog, Mode::Fold, Scope::Records, |work| {
                    work.head.tally(table.id()).want_scan();
                    Ok(())
                })?;
            }
            fold(session, catalog, watch)?;
            let (tally, offset) =
                session.records(Mode::Read, |_, mut head| Ok((head.tally(table.id()).clone(), head.offset)))?;
            let ours = table.key_columns().chain(slots.iter().filter_map(|slot| table.column(*slot)));
            let lenses = ours.zip(columns).map(|(a, b)| Lens::between((a, catalog.engine), (b, *engine))).collect();
            let (view, count) =
                (View { slots: slots.clone(), lenses }, (tally.rows.max(*rows) / BUCKET_ROWS).min(MOST_BUCKETS));
            let (clock, buckets) =
                (session.store.now()? + offset, view.buckets(session, (catalog, table), count as usize, watch)?);
            Answer::Buckets(Summary { lenses: view.lenses, buckets, point: tally.point, clock })
        }
        Question::Entries { view, buckets, chosen } => {
            let mut entries = view.entries(session, (catalog, table), (*buckets, chosen), watch)?;
            // A node that only uploads a table does not learn the keys of other nodes' rows.
            entries.iter_mut().filter(|_| !table.sends(link)).for_each(|entry| entry.key = Key::default());
            Answer::Entries(entries)
        }
        Question::Explain(_) if !table.sends(link) => Answer::Explain(vec!["This table is only uploaded.".into()]),
        Question::Explain(key) => {
            let key = key.as_ref().map(|key| table.own_key(key, catalog).unwrap_or_default());
            Answer::Explain(describe(session, catalog, table, key.as_ref(), Some(link))?.0)
        }
        Question::Row(key) => {
            let key = table.own_key(key, catalog).filter(|_| table.sends(link) && !table.keyless());
            let read = |key| session.transact(catalog, Mode::Read, Scope::Tables, |work| named_row(work, table, &key));
            Answer::Row(key.map(read).transpose()?.flatten())
        }
    }))
}
