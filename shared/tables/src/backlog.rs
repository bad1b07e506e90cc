//! How much waits to go over each link, and since when.

use branchline_model::{Link, Seq};

use crate::state::journal;
use crate::state::records::Shelf;
use crate::work::Work;
use crate::{Backlog, Result};

/// A link with how far it has come in each table, by the table's position in the catalog.
pub type Cursors = (Link, Vec<(usize, Seq)>);

/// Reads each table's journal once, however many links there are.
pub fn backlogs(work: &mut Work<'_>, links: &[Cursors]) -> Result<Vec<Backlog>> {
    let (catalog, hints) = (work.catalog, work.hinted(i32::MAX as usize)?);
    let mut readers = vec![Vec::new(); catalog.tables.len()];
    for (at, (link, cursors)) in links.iter().enumerate() {
        let sent = cursors.iter().filter(|(table, _)| catalog.tables[*table].sends(*link));
        sent.for_each(|(table, after)| readers[*table].push((at, *link, *after)));
    }
    let mut due: Vec<(u64, Option<Seq>)> = vec![(0, None); links.len()];
    let mut add = |at: usize, rows: u64, seq: Option<Seq>| {
        let (total, oldest) = &mut due[at];
        (*total, *oldest) = (*total + rows, oldest.iter().copied().chain(seq.filter(|_| rows > 0)).min());
    };
    for (table, mut readers) in catalog.tables.iter().zip(readers) {
        let hinted = hints.iter().find(|(id, _)| *id == table.id()).map_or(0, |(_, count)| *count as u64);
        readers.iter().for_each(|(at, ..)| add(*at, hinted, None));
        let tally = work.head.tally(table.id());
        readers.retain(|(.., after)| *after < tally.point.seq);
        let untold = readers.iter().filter(|(.., after)| *after < tally.trimmed);
        untold.for_each(|(at, ..)| add(*at, tally.rows.max(1), Some(tally.trimmed)));
        let Some(earliest) = readers.iter().map(|(.., after)| *after).min() else { continue };
        journal::reaches(&mut work.records, table.id(), earliest, |seq, reach| {
            let behind = readers.iter().filter(|(.., after)| *after < seq);
            behind.for_each(|(at, link, _)| add(*at, reach.rows(*link), Some(seq)));
        })?;
    }
    let backlog = |(rows, oldest): (u64, Option<Seq>)| {
        let commit: Option<Option<(u64, i64)>> =
            oldest.map(|seq| work.records.load(Shelf::History.at(&[seq.0]))).transpose()?;
        Ok(Backlog { rows, since: commit.map(|it| it.map_or(i64::MIN, |(_, at)| at.saturating_sub(work.head.offset))) })
    };
    due.into_iter().map(backlog).collect()
}
