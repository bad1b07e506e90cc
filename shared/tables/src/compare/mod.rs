//! Compares real rows with upstream's: sums of digests by bucket, then the rows of the buckets that differ.

mod adopt;
mod lens;
pub mod query;

use std::cmp::Ordering;

use branchline_model::{Fill, Key, Link, Seq, Stamp, Tracked};
use branchline_store::Mode;

pub use self::adopt::adopt;

use self::lens::{Entry, View};
use self::query::{Answer, Ask, Query, Question, Summary, unexpected};
use crate::catalog::{Catalog, Synced};
use crate::fold::{fold, want_scans};
use crate::package::table_named;
use crate::position::{Pair, Position};
use crate::session::{Scope, Session};
use crate::state::neighbour::{Cursor, Neighbour};
use crate::state::revision::Revision;
use crate::{Compared, Result, Side, Watch};

/// One query asks for about this many rows.
const ENTRIES: u64 = 300_000;
const EXAMPLES: usize = 20;

struct Comparison {
    summary: Summary,
    /// This node's last commit before it.
    seq: Seq,
    equal: u64,
    /// As this node spells them, each with the side that has it.
    keys: Vec<(Key, Side)>,
    /// Rows that only upstream has, and that are not in `keys`.
    unlisted: u64,
}

struct Comparer<'a> {
    session: &'a mut Session,
    catalog: &'a Catalog,
    ask: Ask<'a>,
    watch: &'a dyn Watch,
}

impl Comparer<'_> {
    fn ask(&mut self, pair: &Pair<'_>, question: Question) -> Result<Answer> {
        Ok((self.ask)(Query { table: pair.stand.shape.id, question })?.0)
    }

    /// With `scan`, upstream first looks for changes that it missed. Unless `list_all`, a bucket is only counted if
    /// nothing of it is here.
    fn compare(&mut self, pair: &Pair<'_>, scan: bool, list_all: impl Fn(u64, u64) -> bool) -> Result<Comparison> {
        let (catalog, table) = (self.catalog, pair.table);
        let stored = |slot: usize| table.column(slot).is_some_and(|it| it.fill != Fill::Generated);
        let shared = pair.columns.iter().filter(|(slot, theirs)| stored(*slot) && !theirs.generated);
        let (ours, slots): (Vec<usize>, Vec<usize>) = shared.map(|(slot, theirs)| (*slot, theirs.slot)).unzip();
        let columns = table.key_columns().chain(ours.iter().filter_map(|slot| table.column(*slot))).cloned().collect();
        let (rows, seq) =
            self.session.records(Mode::Read, |_, mut head| Ok((head.tally(table.id()).rows, head.seq)))?;
        let question = Question::Buckets { slots: slots.clone(), columns, engine: catalog.engine, rows, scan };
        let Answer::Buckets(summary) = self.ask(pair, question)? else { return Err(unexpected()) };
        let (view, count) = (View { slots: ours, lenses: summary.lenses.clone() }, summary.buckets.len());
        let buckets = view.buckets(self.session, (catalog, table), count, self.watch)?;
        let total = |buckets: &[(u64, u64)]| buckets.iter().fold(0, |sum: u64, (_, rows)| sum.saturating_add(*rows));
        let list_all = list_all(total(&buckets), total(&summary.buckets));

        let (mut equal, mut unlisted, mut rounds) = (0, 0_u64, Vec::<(u64, Vec<usize>)>::new());
        for (at, (here, there)) in buckets.iter().zip(&summary.buckets).enumerate() {
            match rounds.last_mut().filter(|(rows, _)| *rows < ENTRIES) {
                _ if here == there => equal += here.1,
                _ if here.1 == 0 && !list_all => unlisted = unlisted.saturating_add(there.1),
                Some((rows, chosen)) => {
                    *rows = rows.saturating_add(here.1.max(there.1));
                    chosen.push(at);
                }
                None => rounds.push((here.1.max(there.1), vec![at])),
            }
        }
        let mut comparison = Comparison { summary, seq, equal, keys: Vec::new(), unlisted };
        for (_, chosen) in rounds {
            let here = view.entries(self.session, (catalog, table), (count, &chosen), self.watch)?;
            let question =
                Question::Entries { view: View { slots: slots.clone(), ..view.clone() }, buckets: count, chosen };
            let Answer::Entries(there) = self.ask(pair, question)? else { return Err(unexpected()) };
            comparison.add(here, there, |key| table.own_key(key, catalog));
        }
        if !table.receives(Link::Upstream) {
            comparison.keys.retain(|(_, side)| *side != Side::Upstream);
            comparison.unlisted = 0;
        }
        comparison.keys.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(comparison)
    }

    fn report(&mut self, table: &Synced, comparison: &Comparison) -> Result<Compared> {
        let count = |side| comparison.keys.iter().filter(|it| it.1 == side).count() as u64;
        let shown = comparison.keys.iter().filter(|_| !table.keyless()).take(EXAMPLES);
        let mut keys = shown.map(|(key, _)| key.values()).collect::<Result<Vec<_>, _>>()?;
        self.session.transact(self.catalog, Mode::Read, Scope::Records, |work| {
            work.show_ids(&table.named, &table.target.key, &mut keys.iter_mut().collect::<Vec<_>>())
        })?;
        let examples =
            comparison.keys.iter().zip(keys).map(|(it, key)| (it.1, table.key_names().into_iter().zip(key).collect()));
        Ok(Compared {
            table: table.name.clone(),
            equal: comparison.equal,
            only_here: count(Side::Here),
            only_upstream: count(Side::Upstream).saturating_add(comparison.unlisted),
            different: count(Side::Both),
            examples: examples.collect(),
        })
    }

    /// Makes the rows that differ travel. Edits that are on their way stand, and otherwise upstream's values do.
    fn repair(&mut self, table: &Synced, comparison: &Comparison) -> Result<()> {
        for keys in comparison.keys.chunks(self.session.pace().rows).filter(|_| !table.keyless()) {
            self.session.transact(self.catalog, Mode::Fold, Scope::Records, |work| {
                let (confirmed, seq) =
                    (Neighbour::load(&mut work.records, Link::Upstream)?.confirmed(table.id()), work.point.seq);
                let mut rows = work.tracked(table, &keys.iter().map(|(key, _)| key).collect::<Vec<_>>())?;
                for (row, (_, side)) in rows.iter_mut().zip(keys) {
                    match (row.as_mut(), side) {
                        (Some(row), Side::Both) => {
                            let settled = row.cells.iter_mut().filter(|cell| cell.mark.up <= confirmed.seq);
                            settled.for_each(|cell| cell.mark.stamp = Stamp::ADOPTED);
                        }
                        (Some(row), _) => row.mark.resend(Link::Upstream, seq),
                        (None, _) => {}
                    }
                }
                fn revision<'a>(((key, _), row): (&'a (Key, Side), &'a Option<Tracked>)) -> Option<Revision<'a>> {
                    row.as_ref().map(|row| Revision { key, was_alive: row.alive(), row })
                }
                work.revise(table, &keys.iter().zip(&rows).filter_map(revision).collect::<Vec<_>>())
            })?;
        }
        self.amend_upstream(|upstream| match table.keyless() {
            true => upstream.cursors.extend([(table.id(), Cursor::Lost)]),
            false => upstream.wanted.extend([(table.id(), comparison.keys.iter().map(|it| it.0.clone()).collect())]),
        })
    }

    fn amend_upstream(&mut self, change: impl Fn(&mut Neighbour)) -> Result<()> {
        self.session.records(Mode::Fold, |records, _| {
            let mut upstream = Neighbour::load(records, Link::Upstream)?;
            change(&mut upstream);
            upstream.wanted.retain(|_, keys| !keys.is_empty());
            upstream.save(records, Link::Upstream)
        })
    }
}

impl Comparison {
    /// Both lists are sorted.
    fn add(&mut self, here: Vec<Entry>, there: Vec<Entry>, own_key: impl Fn(&Key) -> Option<Key>) {
        let (mut here, mut there) = (here.into_iter().peekable(), there.into_iter().peekable());
        while here.peek().is_some() || there.peek().is_some() {
            let order = match (here.peek(), there.peek()) {
                (Some(a), Some(b)) => a.identity.cmp(&b.identity),
                (a, _) => {
                    if a.is_some() {
                        Ordering::Less
                    } else {
                        Ordering::Greater
                    }
                }
            };
            match (here.next_if(|_| order.is_le()), there.next_if(|_| order.is_ge())) {
                (Some(a), Some(b)) if a.content == b.content => self.equal += 1,
                (Some(a), b) => self.keys.push((a.key, if b.is_some() { Side::Both } else { Side::Here })),
                (None, b) => match b.and_then(|b| own_key(&b.key)) {
                    Some(key) => self.keys.push((key, Side::Upstream)),
                    None => self.unlisted += 1,
                },
            }
        }
    }
}

pub fn verify(
    session: &mut Session,
    catalog: &Catalog,
    (upstream, only): (&Position, &[String]),
    repair: bool,
    ask: Ask<'_>,
    watch: &dyn Watch,
) -> Result<Vec<Compared>> {
    let chosen = only.iter().map(|name| table_named(catalog, name)).collect::<Result<Vec<_>>>()?;
    if repair {
        want_scans(session, catalog).and_then(|()| fold(session, catalog, watch))?;
    }
    let (mut comparer, mut reports) = (Comparer { session, catalog, ask, watch }, Vec::new());
    for pair in
        upstream.pairs(catalog, Link::Upstream).iter().filter(|it| only.is_empty() || chosen.contains(&it.table.at))
    {
        let comparison = comparer.compare(pair, repair, |_, _| true)?;
        if repair && !comparison.keys.is_empty() {
            comparer.repair(pair.table, &comparison)?;
        }
        reports.push(comparer.report(pair.table, &comparison)?);
    }
    reports.sort_by(|a, b| a.table.cmp(&b.table));
    Ok(reports)
}
