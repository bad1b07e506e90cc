//! What a receiver has of each table, and how its tables pair with the sender's.

use std::collections::BTreeSet;

use branchline_model::{Direction, Key, Link, Question, Stamp, match_names};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::catalog::{Catalog, Synced};
use crate::state::neighbour::{Cursor, Neighbour};
use crate::state::records::digest;
use crate::state::roster::{Shape, ShapeColumn};
use crate::state::waiting::{Queue, Reason};
use crate::work::Work;

/// Rows of which only some columns arrived are asked for this many a table at a time.
const WANTED: usize = 20_000;

/// What a receiver has, and so where a package for it starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    pub(crate) tables: Vec<Stand>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stand {
    pub shape: Shape,
    pub cursor: Cursor,
    /// Keys to send whole: only some of their columns arrived, or a comparison showed them to differ.
    pub wanted: Vec<Key>,
    /// A digest of those from a comparison.
    asked: u64,
    /// Rows from downstream whose ids collide, with their births. Whoever made them is to name them.
    pub contested: Vec<(Key, Stamp)>,
    /// See [`unready`].
    pub unready: bool,
}

/// One table at both ends.
pub(crate) struct Pair<'a> {
    pub table: &'a Synced,
    pub stand: &'a Stand,
    /// This node's slots, each with the column that the neighbour has for it.
    pub columns: Vec<(usize, &'a ShapeColumn)>,
    /// The same at both ends.
    pub layout: u64,
}

/// The tables that do not sync over `link` yet, because this is a relay that has not had them from upstream. Until
/// then it cannot tell whether a row, its own or one from below, is a copy of upstream's.
pub(crate) fn unready(work: &mut Work<'_>, link: Link) -> Result<BTreeSet<u32>> {
    if link == Link::Upstream || !work.catalog.has_upstream {
        return Ok(BTreeSet::new());
    }
    let Neighbour { cursors, adopted, .. } = Neighbour::load(&mut work.records, Link::Upstream)?;
    let ready = |table: &Synced| {
        let compared = !table.receives(Link::Upstream) && adopted.contains(&table.id());
        compared || table.entry.rebuilt || cursors.contains_key(&table.id())
    };
    Ok(work.catalog.tables.iter().filter(|table| !ready(table)).map(Synced::id).collect())
}

impl Position {
    /// The tables that a relay cannot sync yet.
    pub fn unready(&self) -> Vec<String> {
        self.tables.iter().filter(|stand| stand.unready).map(|stand| stand.shape.name.clone()).collect()
    }

    /// A package can be applied as long as this is what it was when the package was made.
    pub fn digest(&self) -> u64 {
        digest(&self.tables.iter().map(|stand| (&stand.shape, stand.cursor, stand.asked)).collect::<Vec<_>>())
    }

    /// This node's own, without the rows that it wants.
    pub(crate) fn of(catalog: &Catalog, neighbour: &Neighbour) -> Self {
        let stand = |table: &Synced| {
            let first = if table.entry.rebuilt { Cursor::Lost } else { Cursor::Start };
            let cursor = neighbour.cursors.get(&table.id()).copied().unwrap_or(first);
            let asked = neighbour.wanted.get(&table.id()).map_or(0, digest);
            Stand { shape: table.shape(), cursor, wanted: Vec::new(), asked, contested: Vec::new(), unready: false }
        };
        Self { tables: catalog.tables.iter().map(stand).collect() }
    }

    pub(crate) fn read(work: &mut Work<'_>, link: Link, neighbour: &Neighbour) -> Result<Self> {
        let mut position = Self::of(work.catalog, neighbour);
        let closed = unready(work, link)?;
        for (table, Stand { wanted, contested, unready, .. }) in work.catalog.tables.iter().zip(&mut position.tables) {
            *unready = closed.contains(&table.id());
            if work.head.counts(link, table.id()).incomplete > 0 {
                Queue { table: table.id(), link }.visit(&mut work.records, &[], |_, waiting| {
                    wanted.extend(
                        (waiting.reason == Reason::Asked(Question::Incomplete)).then(|| Key::of(&waiting.change.key)),
                    );
                    wanted.len() < WANTED
                })?;
            }
            wanted.extend(neighbour.wanted.get(&table.id()).into_iter().flatten().cloned());
            contested.extend(neighbour.contested.get(&table.id()).into_iter().flatten().cloned());
        }
        Ok(position)
    }

    /// This node's tables that the neighbour at `link`, whose position this is, has under the same key.
    pub(crate) fn pairs<'a>(&'a self, catalog: &'a Catalog, link: Link) -> Vec<Pair<'a>> {
        let ours: Vec<&String> = catalog.tables.iter().map(|table| &table.name).collect();
        let theirs: Vec<&String> = self.tables.iter().map(|stand| &stand.shape.name).collect();
        let paired = catalog.tables.iter().zip(match_names(&ours, &theirs));
        paired.filter_map(|(table, at)| Pair::new(table, &self.tables[at?], link)).collect()
    }

    /// Upstream's tables that this node lacks, or has under another key.
    pub(crate) fn unpaired(&self, catalog: &Catalog) -> Vec<String> {
        let paired: Vec<u32> = self.pairs(catalog, Link::Upstream).iter().map(|it| it.stand.shape.id).collect();
        let others = self.tables.iter().filter(|stand| !stand.unready && !paired.contains(&stand.shape.id));
        others.map(|stand| stand.shape.name.clone()).collect()
    }
}

impl<'a> Pair<'a> {
    fn new(table: &'a Synced, stand: &'a Stand, link: Link) -> Option<Self> {
        let shape = &stand.shape;
        if !match_names(&table.key_names(), &shape.key).into_iter().eq((0..shape.key.len()).map(Some)) {
            return None;
        }
        let ours: Vec<&String> = table.columns().map(|(_, column)| &column.name).collect();
        let theirs: Vec<&String> = shape.columns.iter().map(|column| &column.name).collect();
        let paired = table.columns().zip(match_names(&ours, &theirs));
        let columns: Vec<_> = paired.filter_map(|((slot, _), at)| Some((slot, &shape.columns[at?]))).collect();

        fn upstream_first<T>(link: Link, ours: T, theirs: T) -> (T, T) {
            if link == Link::Upstream { (theirs, ours) } else { (ours, theirs) }
        }
        let mut slots: Vec<_> = columns.iter().map(|(slot, column)| upstream_first(link, *slot, column.slot)).collect();
        slots.sort_unstable();
        let direction = upstream_first(link, table.rules.direction, shape.rules.direction).0;
        let layout = digest(&(upstream_first(link, table.id(), shape.id), slots, direction));
        Some(Self { table, stand, columns, layout })
    }

    /// The keys that the neighbour wants whole, as this node spells them, sorted.
    pub fn wanted(&self, catalog: &Catalog) -> Vec<Key> {
        let mut keys: Vec<Key> = self.stand.wanted.iter().filter_map(|key| self.table.own_key(key, catalog)).collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }
}

impl Synced {
    /// A neighbour's key as this node spells it.
    pub(crate) fn own_key(&self, key: &Key, catalog: &Catalog) -> Option<Key> {
        let mut values = key.values().ok()?;
        self.fit_key(&mut values, catalog.engine).ok().map(|()| Key::of(&values))
    }

    pub(crate) fn sends(&self, to: Link) -> bool {
        self.rules.direction != if to == Link::Upstream { Direction::Down } else { Direction::Up }
    }

    pub(crate) fn receives(&self, from: Link) -> bool {
        self.rules.direction != if from == Link::Upstream { Direction::Up } else { Direction::Down }
    }
}
