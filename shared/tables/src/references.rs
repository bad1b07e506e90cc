//! Which columns hold other tables' ids, where the schema says so and where only names and data do.

use std::collections::BTreeSet;
use std::sync::Arc;

use branchline_model::{Fill, Kind, Value, find_table, loose_name};
use branchline_store::{Lock, Lookup, Mode, Store, Target};

use crate::Result;
use crate::choice::Chosen;
use crate::state::roster::Roster;

/// A guess is judged by this many rows, and holds if four in five of their values are ids of the other table.
const SAMPLE: usize = 500;

/// The position of the table that a rule names.
pub fn table_named(tables: &[Chosen<'_>], name: &str) -> Option<usize> {
    let names: Vec<String> = tables.iter().map(|it| it.table.name.to_string()).collect();
    find_table(name, &names)
}

/// The table whose ids a column holds by the rules. The outer `None` is that they do not say.
fn stated<'a>(table: &'a Chosen<'_>, column: usize) -> Option<&'a String> {
    table.rules.references.iter().find(|(name, _)| table.column(name) == Some(column)).map(|(_, parent)| parent)
}

/// Adds to each table's `references` what was inferred, and every column that foreign keys lead to a generated id
/// from. Rules flow downstream, so a node whose database declares fewer keys still translates the same columns.
pub fn complete(tables: &mut [Chosen<'_>], roster: &Roster) {
    for ((name, column), parent) in &roster.inferred {
        let table = tables.iter_mut().find(|it| it.table.name.to_string() == *name);
        if let Some((table, parent)) = table.zip(parent.as_ref())
            && table.table.column(column).is_some_and(|at| stated(table, at).is_none() && !declared(table, at))
        {
            table.rules.references.insert(column.clone(), parent.clone());
        }
    }
    loop {
        let mut more = Vec::new();
        for (at, child) in tables.iter().enumerate() {
            for key in &child.table.foreign_keys {
                let Some(parent) = tables.iter().find(|it| it.table.name == key.parent) else { continue };
                for (ours, theirs) in key.columns.iter().zip(&key.parent_columns) {
                    let Some(theirs) = parent.table.column(theirs) else { continue };
                    let own = (parent.has_id() && parent.key == [theirs]).then(|| parent.table.name.to_string());
                    let root = stated(parent, theirs).filter(|root| !root.is_empty()).cloned().or(own);
                    more.extend(root.filter(|_| stated(child, *ours).is_none()).map(|root| (at, *ours, root)));
                }
            }
        }
        if more.is_empty() {
            return;
        }
        for (at, column, root) in more {
            tables[at].rules.references.insert(tables[at].table.columns[column].name.clone(), root);
        }
    }
}

fn declared(table: &Chosen<'_>, column: usize) -> bool {
    table.table.foreign_keys.iter().any(|key| key.columns.contains(&column))
}

/// The table whose ids a column finally holds, through any tables that share their key with another.
pub fn root(tables: &[Chosen<'_>], table: usize, column: usize) -> Option<usize> {
    let step = |(table, column): &(usize, usize)| {
        let parent = table_named(tables, stated(&tables[*table], *column)?).filter(|at| tables[*at].has_id())?;
        Some((parent, tables[parent].key[0]))
    };
    let (table, column) = std::iter::successors(Some((table, column)), step).take(tables.len() + 1).last()?;
    (tables[table].has_id() && tables[table].key == [column]).then_some(table)
}

/// Judges by their data the columns that look like foreign keys and have not been judged.
pub fn infer(store: &mut dyn Store, tables: &[Chosen<'_>], roster: &mut Roster) -> Result<()> {
    let generated = |it: &&Chosen<'_>| it.has_id() && it.table.columns[it.key[0]].fill == Fill::Serial;
    let parents: Vec<(&Chosen<'_>, Vec<String>)> =
        tables.iter().filter(generated).map(|it| (it, spellings(it))).collect();
    for child in tables {
        for (at, column) in child.table.columns.iter().enumerate() {
            let place = (child.table.name.to_string(), column.name.clone());
            let number = matches!(column.kind, Kind::Int { .. } | Kind::Any) && column.fill == Fill::Plain;
            if !number || declared(child, at) || stated(child, at).is_some() || roster.inferred.contains_key(&place) {
                continue;
            }
            let name = loose_name(&column.name);
            let fit = |(parent, spellings): &(&Chosen<'_>, Vec<String>)| {
                let itself = parent.table.name == child.table.name;
                let endings = spellings.iter().filter(|it| name.ends_with(*it) && !(itself && child.key == [at]));
                endings.map(String::len).chain((itself && name == "parentid").then_some(name.len())).max()
            };
            let near = |parent: &Chosen<'_>| parent.table.name.schema == child.table.name.schema;
            let best = parents.iter().filter_map(|it| Some(((fit(it)?, near(it.0)), it.0))).max_by_key(|(fit, _)| *fit);
            if let Some((_, parent)) = best {
                let holds = borne_out(store, child, at, parent)?;
                roster.inferred.insert(place, holds.then(|| parent.table.name.to_string()));
            }
        }
    }
    Ok(())
}

/// How the name of a column that refers to this table may end: `orderid` and `ordersid` for `tbl_orders`.
fn spellings(table: &Chosen<'_>) -> Vec<String> {
    let (name, key) = (&table.table.name.name, loose_name(&table.table.columns[table.key[0]].name));
    let stems = [Some(name.as_str()), name.split_once('_').map(|(_, rest)| rest), name.strip_prefix("tbl")];
    let forms = stems.into_iter().flatten().map(loose_name).flat_map(|stem| {
        let singular =
            [("ies", "y"), ("es", ""), ("s", "")].map(|(end, by)| Some(format!("{}{by}", stem.strip_suffix(end)?)));
        singular.into_iter().flatten().chain([stem])
    });
    let own = (key.len() > 4).then(|| key.clone());
    forms
        .filter(|stem| !stem.is_empty())
        .flat_map(|stem| [format!("{stem}id"), format!("{stem}{key}")])
        .chain(own)
        .collect()
}

fn borne_out(store: &mut dyn Store, child: &Chosen<'_>, column: usize, parent: &Chosen<'_>) -> Result<bool> {
    let [child, parent] =
        [child, parent].map(|it| Target { id: 0, table: Arc::new(it.table.clone()), key: it.key.clone() });
    let (mut tx, mut ids, mut rows, mut found) = (store.begin(Mode::Read, &[&child, &parent])?, BTreeSet::new(), 0, 0);
    tx.scan(&child, &[column], None, SAMPLE, &mut |row| {
        // Applications write 0 or -1 for "none".
        ids.extend(row.iter().filter_map(|it| if let Value::Int(id @ 1..) = it { Some(*id) } else { None }));
        rows += 1;
        rows < SAMPLE
    })?;
    let possible = |id: &i64| matches!(parent.table.columns[parent.key[0]].kind, Kind::Int { max, .. } if id.unsigned_abs() <= max);
    let values: Vec<Value> = ids.iter().copied().filter(possible).map(Value::Int).collect();
    let lookup = Lookup { by: &parent.key, values: &values.iter().collect::<Vec<_>>(), lock: Lock::None };
    tx.find(&parent, &parent.key, lookup, &mut |_| {
        found += 1;
        true
    })?;
    Ok(found * 5 >= ids.len() * 4)
}
