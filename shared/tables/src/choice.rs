//! Which tables sync, under which key and rules, and why any other does not.

use std::collections::BTreeSet;

use branchline_model::{
    Direction, KeyCollisions, Kind, Rules, Schema, Table, TableRules, Triggers, find_table, match_names, match_tables,
};
use branchline_store::{Finding, Severity};

use crate::state::roster::{Roster, Shape, Verdict};
use crate::{Ruled, references};

pub struct Chosen<'a> {
    pub table: &'a Table,
    pub key: Vec<usize>,
    pub excluded: Vec<usize>,
    pub rules: TableRules,
}

#[derive(Default)]
pub struct Choice<'a> {
    pub tables: Vec<Chosen<'a>>,
    /// Tables that do not sync although no rule says so.
    pub findings: Vec<Finding>,
    /// What the rules name that is there.
    pub named: BTreeSet<String>,
    /// What they name that is not.
    pub unknown: Vec<(String, Finding)>,
}

pub fn finding(severity: Severity, table: &str, what: String, remedy: &str) -> Finding {
    Finding { severity, table: Some(table.into()), what, remedy: (!remedy.is_empty()).then(|| remedy.into()) }
}

fn unknown(table: &str, kind: &str, name: &str) -> Finding {
    let what = format!("A rule names the {kind} \"{name}\", which the database does not have.");
    finding(Severity::Problem, table, what, "Correct the name or remove the rule.")
}

impl Chosen<'_> {
    /// Whether its key is one integer.
    pub fn has_id(&self) -> bool {
        matches!(self.key[..], [column] if matches!(self.table.columns[column].kind, Kind::Int { .. }))
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        match_names(&[name], &self.table.columns.iter().map(|it| &it.name).collect::<Vec<_>>()).pop().flatten()
    }
}

/// Head office chooses by its own rules. Any other node follows `upstream`, and may only hold back more.
pub fn choose<'a>(schema: &'a Schema, rules: &Rules, roster: &Roster) -> Choice<'a> {
    let upstream = roster.upstream.as_deref();
    let mut choice = Choice::default();
    let names: Vec<String> = schema.tables.iter().map(|table| table.name.to_string()).collect();
    let ruled: Vec<&String> = rules.keys().collect();
    let mut own: Vec<Option<&TableRules>> = vec![None; names.len()];
    for ((name, rules), at) in rules.iter().zip(match_tables(&ruled, &names)) {
        choice.name(name, None, at.is_some());
        at.into_iter().for_each(|at| own[at] = Some(rules));
    }
    let shapes = upstream.unwrap_or_default();
    let paired = match_names(&names, &shapes.iter().map(|shape| &shape.name).collect::<Vec<_>>());
    for (at, table) in schema.tables.iter().enumerate() {
        let own = own[at].cloned().unwrap_or_default();
        match (upstream, paired[at]) {
            _ if own.direction == Direction::None => {}
            (None, _) => choice.add(table, own, None),
            (Some(_), Some(shape)) => choice.add(table, own, Some(&shapes[shape])),
            (Some(_), None) => {
                let what = "Upstream has no table of this name, so it stays here.".into();
                choice.findings.push(finding(Severity::Note, &names[at], what, ""));
            }
        }
    }
    for (_, shape) in shapes.iter().enumerate().filter(|(at, _)| !paired.contains(&Some(*at))) {
        let what = "Upstream has this table, and no single table here matches its name.".into();
        choice.findings.push(finding(Severity::Warning, &shape.name, what, "Create it here, and it will sync."));
    }
    for (table, parent) in rules.iter().flat_map(|(table, rules)| rules.references.values().map(move |it| (table, it)))
    {
        let found = find_table(parent, &names).is_some();
        if !parent.is_empty() && !found {
            choice.unknown.push((parent.clone(), unknown(table, "table", parent)));
        }
        choice.named.extend(found.then(|| parent.clone()));
    }
    for it in &mut choice.tables {
        let decided = roster.decided.get(&it.table.name.to_string()).copied().unwrap_or_default();
        let Verdict { translate, differences } = Verdict::of(&it.rules).or(decided);
        it.rules.differences = differences;
        it.rules.key_collisions =
            if translate && it.has_id() { KeyCollisions::Translate } else { KeyCollisions::Review };
    }
    references::complete(&mut choice.tables, roster);
    choice
}

/// Every table, whether or not it is chosen.
pub fn ruled(schema: &Schema, rules: &Rules, roster: &Roster) -> Vec<Ruled> {
    let (chosen, stated) = (choose(schema, rules, roster).tables, Vec::from_iter(rules.keys()));
    let describe = |table: &Table| {
        let (name, chosen) = (table.name.to_string(), chosen.iter().find(|it| it.table.name == table.name));
        let own = || find_table(&name, &stated).and_then(|at| rules.get(stated[at]).cloned()).unwrap_or_default();
        let (key, rules) = chosen.map_or_else(|| (own_key(table), own()), |it| (it.key.clone(), it.rules.clone()));
        let columns: Vec<String> = table.columns.iter().map(|column| column.name.clone()).collect();
        let key = key.into_iter().map(|at| columns[at].clone()).collect();
        Ruled { name, synced: chosen.is_some(), columns, key, rules }
    };
    let mut tables: Vec<Ruled> = schema.tables.iter().map(describe).collect();
    tables.sort_by(|a, b| a.name.cmp(&b.name));
    tables
}

impl<'a> Choice<'a> {
    fn name(&mut self, table: &str, column: Option<&str>, found: bool) {
        let name = column.map_or_else(|| table.into(), |column| format!("{table}.{column}"));
        if found {
            self.named.insert(name);
        } else {
            let mistake = unknown(table, if column.is_some() { "column" } else { "table" }, &name);
            self.unknown.push((name, mistake));
        }
    }

    fn add(&mut self, table: &'a Table, own: TableRules, shape: Option<&Shape>) {
        let name = table.name.to_string();
        let columns: Vec<&String> = table.columns.iter().map(|column| &column.name).collect();
        let find = |names: &[String]| match_names(names, &columns);
        for names in [&own.exclude_columns, &own.key, &own.counters, &own.references.keys().cloned().collect()] {
            names.iter().zip(find(names)).for_each(|(column, at)| self.name(&name, Some(column), at.is_some()));
        }
        let mut rules = shape.map_or_else(|| own.clone(), |shape| shape.rules.clone());
        if shape.is_some() {
            rules.exclude_columns.extend(own.exclude_columns);
            rules.deletions = own.deletions.or(rules.deletions);
            rules.triggers = if own.triggers == Triggers::Auto { rules.triggers } else { own.triggers };
        }
        let stated = shape.map(|shape| &shape.key).or(Some(&rules.key).filter(|key| !key.is_empty()));
        let Some(key) = stated.map_or_else(|| Some(own_key(table)), |key| find(key).into_iter().collect()) else {
            let what = format!(
                "It lacks a column of its key ({}), so it does not sync.",
                stated.map_or(String::new(), |key| key.join(", "))
            );
            return self.findings.push(finding(Severity::Problem, &name, what, "Give it the same key at both ends."));
        };
        let excluded: Vec<usize> = rules.exclude_columns.chunks(1).flat_map(find).flatten().collect();
        if excluded.iter().any(|column| key.contains(column)) {
            let what = "exclude_columns names a column of its key, so it does not sync.".into();
            return self.findings.push(finding(
                Severity::Problem,
                &name,
                what,
                "Exclude the whole table or less of it.",
            ));
        }
        self.tables.push(Chosen { table, key, excluded, rules });
    }
}

/// The primary key, else the narrowest unique index that has no room for NULL, else none.
fn own_key(table: &Table) -> Vec<usize> {
    if !table.primary_key.is_empty() {
        return table.primary_key.clone();
    }
    let required = |column: &usize| !table.columns[*column].nullable;
    let usable = table.indexes.iter().filter(|index| index.unique && index.plain && index.columns.iter().all(required));
    usable.map(|index| index.columns.clone()).min_by_key(|columns| (columns.len(), columns.clone())).unwrap_or_default()
}
