//! MySQL's cascades fire no trigger. Where one changes a row's own key, the hint that it would have left is made
//! here from its parent's, so that the old key is not taken for a deletion.

use std::collections::{BTreeMap, BTreeSet};

use branchline_model::{Engine, Key, Row, Value};
use branchline_store::{Hint, Lock, Lookup};

use crate::Result;
use crate::catalog::{Catalog, Reference, Synced};
use crate::work::Work;

/// The most rows of a table that one transaction follows. A scan finds any others, as deleted and new.
const MOST_ROWS: usize = 100_000;

/// The keys that one transaction has seen change, by position in the catalog and oldest first.
#[derive(Default)]
pub struct Moves(BTreeMap<usize, Vec<Move>>);

struct Move {
    old: Row,
    new: Row,
    at: i64,
}

/// A foreign key along which a parent's new key becomes part of its children's.
struct Path<'a> {
    reference: &'a Reference,
    moves: &'a [Move],
    /// For each of its columns, the place in the parent's key.
    in_parent: Vec<usize>,
}

enum Event<'a> {
    Own(Hint),
    /// Of one path: the values of its columns before and after.
    Cascade(&'a [usize], Row, Row),
}

impl Moves {
    pub fn note(&mut self, catalog: &Catalog, table: &Synced, hints: Vec<Hint>) {
        let moves = hints.into_iter().filter_map(|hint| match hint {
            Hint::Row { old: Some(old), new: Some(new), at } if old != new => Some(Move { old, new, at }),
            _ => None,
        });
        if catalog.engine == Engine::Mysql && catalog.children_of(table).any(|reference| reference.on_update) {
            self.0.insert(table.at, moves.collect());
        }
    }

    pub fn reach(&self, catalog: &Catalog, table: &Synced) -> bool {
        !self.paths(catalog, table).is_empty()
    }

    fn paths<'a>(&'a self, catalog: &'a Catalog, table: &Synced) -> Vec<Path<'a>> {
        let path = |reference: &'a Reference| {
            let (parent, child) = (&reference.parent, &reference.child);
            let moves = self.0.get(&parent.table?).filter(|moves| !moves.is_empty())?;
            let in_parent = places(&parent.columns, &parent.target.key)?;
            let in_key = child.columns.iter().any(|column| table.target.key.contains(column));
            (reference.on_update && in_key).then_some(Path { reference, moves, in_parent })
        };
        catalog.parents_of(table).filter(|_| !self.0.is_empty()).filter_map(path).collect()
    }

    /// The table's `own` hints, and among them those of the cascades. It starts from the children that the new
    /// parents have now, and undoes one change after another, so that it knows which there were at each moment.
    pub fn complete(&self, work: &mut Work<'_>, table: &Synced, own: Vec<Hint>) -> Result<Vec<Hint>> {
        let paths = self.paths(work.catalog, table);
        if paths.is_empty() {
            return Ok(own);
        }
        let (mut columns, width) = (table.target.key.clone(), table.target.key.len());
        columns.extend(
            paths.iter().flat_map(|path| &path.reference.child.columns).filter(|it| !table.target.key.contains(it)),
        );
        let layouts: Vec<_> = paths.iter().filter_map(|path| places(&path.reference.child.columns, &columns)).collect();
        let (mut children, mut events) = (Children::new(&layouts), Vec::new());
        for (path, layout) in paths.iter().zip(&layouts) {
            let (end, engine) = (&path.reference.child, work.catalog.engine);
            let values = |key: &Row| end.fitted(path.in_parent.iter().map(|at| key.get(*at)), engine);
            let moves: Vec<_> =
                path.moves.iter().filter_map(|it| Some((it.at, values(&it.old)?, values(&it.new)?))).collect();
            let values: Vec<&Value> = moves.iter().flat_map(|(_, _, new)| new).collect();
            if !values.is_empty() {
                let lookup = Lookup { by: &end.columns, values: &values, lock: Lock::None };
                work.find((&table.target, &table.named), &columns, lookup, &mut |row| {
                    children.insert(Key::of(&row[..width.min(row.len())]), row);
                    children.rows.len() < MOST_ROWS
                })?;
            }
            events.extend(moves.into_iter().map(|(at, old, new)| (at, Event::Cascade(layout, old, new))));
        }
        events.extend(own.into_iter().map(|hint| {
            let (Hint::Row { at, .. } | Hint::Scan { at }) = hint;
            (at, Event::Own(hint))
        }));
        events.sort_by_key(|(at, _)| *at);

        let mut hints = Vec::new();
        for (at, event) in events.into_iter().rev() {
            match event {
                Event::Own(hint) => {
                    if let Hint::Row { old, new, .. } = &hint {
                        let later = new.as_ref().and_then(|new| children.remove(&Key::of(new))).unwrap_or_default();
                        if let Some(old) = old {
                            children.insert(
                                Key::of(old),
                                old.iter().cloned().chain(later.into_iter().skip(width)).collect(),
                            );
                        }
                    }
                    hints.push(hint);
                }
                Event::Cascade(layout, old, new) => {
                    for mut row in children.take_those_of(layout, &new) {
                        let later = row[..width].to_vec();
                        layout.iter().zip(&old).for_each(|(at, value)| row[*at] = value.clone());
                        hints.push(Hint::Row { old: Some(row[..width].to_vec()), new: Some(later), at });
                        children.insert(Key::of(&row[..width]), row);
                    }
                }
            }
        }
        hints.reverse();
        Ok(hints)
    }
}

fn places(columns: &[usize], among: &[usize]) -> Option<Vec<usize>> {
    columns.iter().map(|column| among.iter().position(|it| it == column)).collect()
}

/// Rows by their key, and by their parent along each path. A row is its key, then any other columns of the paths.
struct Children<'a> {
    rows: BTreeMap<Key, Row>,
    families: BTreeMap<&'a [usize], BTreeSet<(Key, Key)>>,
}

impl<'a> Children<'a> {
    fn new(layouts: &'a [Vec<usize>]) -> Self {
        Self { rows: BTreeMap::new(), families: layouts.iter().map(|it| (it.as_slice(), BTreeSet::new())).collect() }
    }

    fn insert(&mut self, key: Key, row: Row) {
        self.remove(&key);
        for (layout, family) in &mut self.families {
            family.extend(parent(layout, &row).map(|parent| (parent, key.clone())));
        }
        self.rows.insert(key, row);
    }

    fn remove(&mut self, key: &Key) -> Option<Row> {
        let row = self.rows.remove(key)?;
        for (layout, family) in &mut self.families {
            parent(layout, &row).map(|parent| family.remove(&(parent, key.clone())));
        }
        Some(row)
    }

    fn take_those_of(&mut self, layout: &[usize], parent: &Row) -> Vec<Row> {
        let parent = Key::of(parent);
        let from = self.families.get(layout).into_iter().flat_map(|it| it.range((parent.clone(), Key::default())..));
        let keys: Vec<Key> = from.take_while(|(it, _)| *it == parent).map(|(_, key)| key.clone()).collect();
        keys.iter().filter_map(|key| self.remove(key)).collect()
    }
}

/// `None` if the row is known only from a hint, which lacks some of those columns.
fn parent(layout: &[usize], row: &Row) -> Option<Key> {
    layout.iter().map(|at| row.get(*at)).collect::<Option<Vec<_>>>().map(Key::of)
}
