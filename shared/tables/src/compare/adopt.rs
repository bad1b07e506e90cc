//! A table that was filled before joining: rows that equal upstream's count as received, so only the rest moves.

use branchline_model::{Key, Link};
use branchline_store::Mode;

use super::query::{Answer, Ask, Question, unexpected};
use super::{Comparer, Comparison};
use crate::catalog::Catalog;
use crate::fold::{Folded, fold, read_on};
use crate::position::{Pair, Position};
use crate::session::{Scope, Session};
use crate::state::neighbour::{Cursor, Neighbour};
use crate::{Compared, Result, Watch};

pub fn adopt(
    session: &mut Session,
    catalog: &Catalog,
    upstream: &Position,
    dry_run: bool,
    ask: Ask<'_>,
    watch: &dyn Watch,
) -> Result<Vec<Compared>> {
    let known = session.records(Mode::Read, |records, _| Neighbour::load(records, Link::Upstream))?;
    let mut pairs = upstream.pairs(catalog, Link::Upstream);
    pairs.retain(|Pair { table, stand, .. }| {
        let untouched = stand.cursor == Cursor::Start && !known.cursors.contains_key(&table.id());
        untouched && !stand.unready && !table.entry.rebuilt && !known.adopted.contains(&table.id())
    });
    let (mut comparer, mut reports) = (Comparer { session, catalog, ask, watch }, Vec::new());
    if pairs.is_empty() {
        return Ok(reports);
    }
    pairs.iter().filter(|pair| pair.table.translated()).try_for_each(|pair| comparer.learn_names(pair))?;
    fold(comparer.session, catalog, watch)?;
    let mut head = comparer.session.records(Mode::Read, |_, head| Ok(head))?;
    for pair in pairs.iter().filter(|pair| head.tally(pair.table.id()).found > 0) {
        // Where most rows are missing here, a plain first load is cheaper than asking for them by key.
        let most = |here: u64, there: u64| here >= there / 2;
        let comparison = comparer.compare(pair, false, most)?;
        let report = comparer.report(pair.table, &comparison)?;
        // Rows without a key get the same keys at both ends, and so merge by themselves.
        if !dry_run && !pair.table.keyless() {
            let there = report.equal + report.different + report.only_upstream;
            comparer.take_as_received(pair, &comparison, comparison.unlisted == 0 && most(report.equal, there))?;
        }
        reports.push(report);
    }
    if !dry_run {
        comparer.amend_upstream(|upstream| upstream.adopted.extend(pairs.iter().map(|pair| pair.table.id())))?;
    }
    Ok(reports)
}

impl Comparer<'_> {
    /// A copy of upstream's table has upstream's ids, so it must call its rows what upstream calls them.
    fn learn_names(&mut self, pair: &Pair<'_>) -> Result<()> {
        let (catalog, table) = (self.catalog, pair.table);
        let filled = self.session.transact(catalog, Mode::Read, Scope::Tables, |work| {
            Ok(work.head.tally(table.id()).point == Default::default()
                && read_on(work, table, None, 1, drop)?.is_some())
        })?;
        let mut next = filled.then(Vec::new);
        while let Some(start) = next {
            let Answer::Pairs(pairs, more) = self.ask(pair, Question::Pairs(start))? else { return Err(unexpected()) };
            for pairs in pairs.chunks(self.session.pace().rows) {
                self.session.transact(catalog, Mode::Fold, Scope::Records, |work| {
                    pairs.iter().try_for_each(|(id, name)| work.pair(table, *id, name, None))
                })?;
            }
            next = more;
        }
        Ok(())
    }

    /// Adopts the equal rows. With `skip`, the first download is replaced by a list of the others.
    fn take_as_received(&mut self, pair: &Pair<'_>, comparison: &Comparison, skip: bool) -> Result<()> {
        let (table, mut from, mut pace) = (pair.table, Some(Key::default()), self.session.pace());
        while let Some(start) = from.filter(|_| comparison.equal > 0) {
            from = self.session.transact(self.catalog, Mode::Fold, Scope::Records, |work| {
                let (rows, next) = work.walk(table, &start, pace.rows)?;
                let (time, seq) = (comparison.summary.clock, work.point.seq);
                let equal = rows.into_iter().filter(|(key, row)| {
                    // A row that changed after the comparison is no longer known to be equal.
                    let compared =
                        row.alive() && row.lineage.found && row.marks().all(|mark| mark.down <= comparison.seq);
                    compared && comparison.keys.binary_search_by(|(other, _)| other.cmp(key)).is_err()
                });
                let adopted = equal.map(|(key, row)| Folded { key, was_alive: true, row: row.adopted(time, seq) });
                work.store_folded(table, &adopted.collect::<Vec<_>>()).map(|_| next)
            })?;
            self.session.paced(&mut pace, None);
        }
        self.amend_upstream(|upstream| {
            upstream.adopted.insert(table.id());
            if skip && table.receives(Link::Upstream) {
                upstream
                    .cursors
                    .insert(table.id(), Cursor::At { point: comparison.summary.point, layout: pair.layout });
                // Also those that are only here, since upstream may have deleted them.
                upstream.wanted.insert(table.id(), comparison.keys.iter().map(|(key, _)| key.clone()).collect());
            }
        })
    }
}
