//! Reads the schema, with the facts that only this engine needs.

use std::collections::{BTreeMap, HashMap};

use branchline_model::{
    Action, Column, DefaultValue, Engine, Fill, ForeignKey, Index, Kind, LeftAlone, Schema, Table, TableName, Trigger,
    Value,
};
use rusqlite::Connection;

use super::native::Native;
use super::sql::{Token, backquote, is_built_in_collation, position, starts, tokens};
use super::{PREFIX, error, types, values};
use crate::{Error, Result, Target};

/// SQLite ignores the case of ASCII letters in names, so every map here is by lower-case name.
pub(super) struct Catalog {
    pub version: u64,
    pub tables: BTreeMap<String, Entry>,
    /// The triggers on each table or view, ours among them, oldest first.
    pub triggers: HashMap<String, Vec<Trigger>>,
    /// For each table, the tables that refer to it and which of their foreign keys does.
    children: HashMap<String, Vec<(String, usize)>>,
    /// The definitions of our tables.
    pub our_tables: BTreeMap<String, String>,
    pub left_alone: Vec<LeftAlone>,
}

pub(super) struct Entry {
    pub table: Table,
    /// The primary key and every unique index that covers whole columns of all rows.
    pub uniques: Vec<Unique>,
    /// The other unique indexes, partial or on expressions: the definition, and the collation of each term.
    pub computed_uniques: Vec<(String, Vec<String>)>,
    /// A name of the rowid that no column has taken.
    pub rowid: Option<&'static str>,
    /// A constraint says `ON CONFLICT`.
    pub resolves_conflicts: bool,
    /// A foreign key is checked only at commit.
    pub defers: bool,
    /// The parents of foreign keys that SQLite cannot enforce. These keys are not in `table`.
    pub broken_references: Vec<String>,
}

/// Columns, each with the collation that the index compares it by.
pub(super) type Unique = Vec<(usize, String)>;

pub(super) const VIRTUAL_TABLE: &str = "virtual table";

pub(super) fn cookie(db: &Connection) -> rusqlite::Result<i64> {
    db.prepare_cached("PRAGMA schema_version")?.query_row([], |row| row.get(0))
}

pub(super) fn version(db: &Connection) -> Result<u64> {
    Ok(cookie(db)?.cast_unsigned())
}

/// Where each table stands in the schema. One that is made again goes to the end, which is no move for the last.
pub(super) fn places(db: &Connection, targets: &[Target]) -> Result<Vec<u64>> {
    let sql = "SELECT name, rowid FROM sqlite_schema WHERE type = 'table'";
    let places: BTreeMap<String, i64> = query(db, sql, [], |row| row.try_into())?.into_iter().collect();
    Ok(targets.iter().map(|it| places.get(&it.table.name.name).map_or(0, |at| at.cast_unsigned())).collect())
}

fn query<T>(
    db: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
    each: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    db.prepare_cached(sql)?.query_map(parameters, each)?.collect()
}

impl Catalog {
    pub(super) fn read(db: &Connection, version: u64) -> Result<Self> {
        let mut catalog = Self {
            version,
            tables: BTreeMap::new(),
            triggers: HashMap::new(),
            children: HashMap::new(),
            our_tables: BTreeMap::new(),
            left_alone: Vec::new(),
        };
        let mut natives: HashMap<String, Native> = HashMap::new();
        let objects =
            "SELECT type, name, lower(tbl_name), sql FROM main.sqlite_master WHERE sql NOTNULL ORDER BY rowid";
        let text = |row: &rusqlite::Row<'_>, at: usize| row.get_ref(at).map(|value| values::read(value).to_string());
        for (what, name, table, sql) in
            query(db, objects, [], |row| Ok((text(row, 0)?, text(row, 1)?, text(row, 2)?, text(row, 3)?)))?
        {
            match what.as_str() {
                "trigger" => catalog.triggers.entry(table).or_default().push(Trigger { name, body: sql }),
                "index" => natives.entry(table).or_default().indexes.push(sql),
                _ => natives.entry(table).or_default().table = sql,
            }
        }

        let listed: Vec<(String, String, bool, bool)> = query(
            db,
            "SELECT name, type, wr, strict FROM pragma_table_list WHERE schema = 'main' ORDER BY name",
            [],
            |row| row.try_into(),
        )?;
        // SQLite knows which tables belong to a virtual table only if it has the module. Else their names must tell.
        let modules: Vec<String> = query(db, "SELECT name FROM pragma_module_list", [], |row| row.get(0))?;
        let foreign_prefixes: Vec<String> = (listed.iter().filter(|(_, what, ..)| what == "virtual"))
            .map(|(name, ..)| name.to_ascii_lowercase())
            .filter(|name| {
                let words = tokens(natives.get(name).map_or("", |native| &native.table));
                !modules.iter().any(|module| position(&words, &["USING", module]).is_some())
            })
            .map(|name| name + "_")
            .collect();

        for (name, what, without_rowid, strict) in listed {
            let lower = name.to_ascii_lowercase();
            let native = natives.remove(&lower).unwrap_or_default();
            let what = match what.as_str() {
                _ if lower.starts_with("sqlite_") => continue,
                "table" if name.starts_with(PREFIX) => {
                    catalog.our_tables.insert(name, native.table);
                    continue;
                }
                "table" if !foreign_prefixes.iter().any(|prefix| lower.starts_with(prefix)) => {
                    let mut entry = read_table(db, name, &native, without_rowid, strict)?;
                    let all = catalog.triggers.get(&lower).into_iter().flatten();
                    entry.table.triggers = all.filter(|trigger| !trigger.name.starts_with(PREFIX)).cloned().collect();
                    catalog.tables.insert(lower, entry);
                    continue;
                }
                "view" => "view",
                "virtual" => VIRTUAL_TABLE,
                _ => "part of a virtual table",
            };
            catalog.left_alone.push(LeftAlone { name: TableName::plain(name), what: what.into() });
        }
        catalog.read_foreign_keys(db)?;
        Ok(catalog)
    }

    fn read_foreign_keys(&mut self, db: &Connection) -> Result<()> {
        for name in self.tables.keys().cloned().collect::<Vec<_>>() {
            let parts: Vec<(i64, String, String, Option<String>, String, String)> = query(
                db,
                "SELECT id, `table`, `from`, `to`, on_delete, on_update FROM pragma_foreign_key_list(?1, 'main')
                 ORDER BY id DESC, seq",
                [&name],
                |row| row.try_into(),
            )?;
            for parts in parts.chunk_by(|a, b| a.0 == b.0) {
                let Some((_, parent_name, _, _, on_delete, on_update)) = parts.first() else { continue };
                let parent = self.tables.get(&parent_name.to_ascii_lowercase()).and_then(|parent| {
                    let named: Option<Vec<usize>> = parts.iter().map(|part| parent.column(part.3.as_ref()?)).collect();
                    let implicit = parts.iter().all(|part| part.3.is_none());
                    let columns = if implicit { parent.table.primary_key.clone() } else { named? };
                    parent.unique(&columns).filter(|_| columns.len() == parts.len())?;
                    let columns: Vec<Column> = columns.iter().map(|at| parent.table.columns[*at].clone()).collect();
                    Some((parent.table.name.clone(), columns))
                });
                let Some(child) = self.tables.get_mut(&name) else { continue };
                let columns: Option<Vec<usize>> = parts.iter().map(|part| child.column(&part.2)).collect();
                let Some(((parent, parent_columns), columns)) = parent.zip(columns) else {
                    child.broken_references.push(parent_name.clone());
                    continue;
                };
                // A reference must hold every key of its parent, and MySQL wants the two types equal.
                for (at, referred) in columns.iter().zip(&parent_columns) {
                    let column = &mut child.table.columns[*at];
                    if matches!((&column.kind, &referred.kind), (Kind::Int { .. } | Kind::Any, Kind::Int { .. })) {
                        column.kind = referred.kind.clone();
                    }
                }
                let number = child.table.foreign_keys.len();
                self.children.entry(parent.name.to_ascii_lowercase()).or_default().push((name.clone(), number));
                child.table.foreign_keys.push(ForeignKey {
                    name: format!("{}_fk{}", child.table.name, number + 1),
                    columns,
                    parent,
                    parent_columns: parent_columns.into_iter().map(|column| column.name).collect(),
                    on_delete: action(on_delete),
                    on_update: action(on_update),
                });
            }
        }
        Ok(())
    }

    pub(super) fn schema(&self) -> Schema {
        let mut tables: Vec<Table> = self.tables.values().map(|entry| entry.table.clone()).collect();
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        Schema { engine: Engine::Sqlite, tables, left_alone: self.left_alone.clone() }
    }

    pub(super) fn get(&self, table: &str) -> Option<&Entry> {
        self.tables.get(&table.to_ascii_lowercase())
    }

    /// The target's table, if its columns are still where and what the target says.
    pub(super) fn entry(&self, target: &Target) -> Result<&Entry> {
        let described = &target.table.columns;
        let same = |(a, b): (&Column, &Column)| a.name == b.name && a.declared == b.declared;
        self.get(&target.table.name.name)
            .filter(|entry| entry.table.columns.len() >= described.len())
            .filter(|entry| entry.table.columns.iter().zip(described).all(same))
            .ok_or_else(|| Error::SchemaChanged(format!("The table {} has changed. Try again.", target.table.name)))
    }

    /// The foreign keys that refer to a table, each with its own table.
    pub(super) fn references_to(&self, table: &str) -> impl Iterator<Item = (&Entry, &ForeignKey)> {
        self.children.get(&table.to_ascii_lowercase()).into_iter().flatten().filter_map(|(child, number)| {
            let child = self.tables.get(child)?;
            Some((child, child.table.foreign_keys.get(*number)?))
        })
    }
}

impl Entry {
    pub(super) fn name(&self) -> &str {
        &self.table.name.name
    }

    pub(super) fn column(&self, name: &str) -> Option<usize> {
        self.table.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// The unique index on exactly these columns, in any order.
    pub(super) fn unique(&self, columns: &[usize]) -> Option<&Unique> {
        let covers = |unique: &&Unique| unique.len() == columns.len() && unique.iter().all(|c| columns.contains(&c.0));
        self.uniques.iter().find(covers)
    }

    /// The columns' names, ready for an expression.
    pub(super) fn names(&self, columns: &[usize]) -> Result<Vec<String>> {
        let missing = || Error::SchemaChanged(format!("The table {} has lost a column. Try again.", self.name()));
        columns.iter().map(|at| self.table.columns.get(*at).map(|c| backquote(&c.name)).ok_or_else(missing)).collect()
    }

    /// For each column, what makes it compare as its unique index does, which may not be how the column itself does.
    pub(super) fn collations(&self, columns: &[usize]) -> Vec<String> {
        let unique = self.unique(columns);
        let collate = |at: &usize| {
            let name = &unique?.iter().find(|c| c.0 == *at)?.1;
            // Without the application's collation its index is of no use, but the rows can still be read.
            Some(format!(" COLLATE {}", if is_built_in_collation(name) { name } else { "BINARY" }))
        };
        columns.iter().map(|at| collate(at).unwrap_or_default()).collect()
    }

    /// What names a row of any table, with or without a key.
    pub(super) fn handle(&self) -> Result<Vec<String>> {
        self.rowid.map_or_else(|| self.names(&self.table.primary_key), |rowid| Ok(vec![rowid.into()]))
    }

    /// A condition that the columns equal the parameters from the first on.
    pub(super) fn equal(&self, columns: &[usize]) -> Result<String> {
        let parts = self.names(columns)?.into_iter().zip(self.collations(columns)).zip(1..);
        Ok(super::sql::join(parts.map(|((name, collate), at)| format!("{name} = ?{at}{collate}")), " AND "))
    }
}

fn read_table(db: &Connection, name: String, native: &Native, without_rowid: bool, strict: bool) -> Result<Entry> {
    let described: Vec<(String, String, bool, Value, i64, i64)> = query(
        db,
        "SELECT name, type, `notnull`, dflt_value, pk, hidden FROM pragma_table_xinfo(?1, 'main') ORDER BY cid",
        [&name],
        // An older application may have written a default in another encoding.
        |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, values::read(row.get_ref(3)?), row.get(4)?, row.get(5)?)),
    )?;
    let mut primary_key: Vec<usize> = (0..described.len()).filter(|at| described[*at].4 > 0).collect();
    primary_key.sort_by_key(|at| described[*at].4);
    let mut columns = Vec::new();
    for (name, declared, not_null, default, key_part, hidden) in described {
        columns.push(Column {
            name,
            kind: types::kind(&declared),
            affinity: Some(types::affinity(&declared, strict)),
            declared,
            // SQLite lets NULL into most primary keys, but such a row has no identity and is never read.
            nullable: !not_null && key_part == 0,
            default: read_default(db, &default.to_string())?,
            fill: if hidden == 0 { Fill::Plain } else { Fill::Generated },
        });
    }

    let (mut indexes, mut uniques, mut computed_uniques) = (Vec::new(), Vec::new(), Vec::new());
    let mut key_has_index = false;
    let listed: Vec<(String, bool, bool, bool)> = query(
        db,
        "SELECT name, `unique`, origin = 'pk', partial FROM pragma_index_list(?1, 'main') ORDER BY 3 DESC, name",
        [&name],
        |row| row.try_into(),
    )?;
    for (index, unique, primary, partial) in listed {
        let parts: Vec<(i64, String)> =
            query(db, "SELECT cid, coll FROM pragma_index_xinfo(?1, 'main') WHERE key", [&index], |row| {
                row.try_into()
            })?;
        let whole: Unique =
            parts.iter().filter_map(|(at, collation)| Some((usize::try_from(*at).ok()?, collation.clone()))).collect();
        let plain = !partial && whole.len() == parts.len();
        let covered: Vec<usize> = whole.iter().map(|part| part.0).collect();
        if unique && plain {
            uniques.push(whole);
        } else if unique {
            let defines = |sql: &&String| tokens(sql).get(3).is_some_and(|word| word.name() == index);
            let collations = parts.into_iter().map(|part| part.1).collect();
            computed_uniques.extend(native.indexes.iter().find(defines).map(|sql| (sql.clone(), collations)));
        }
        key_has_index |= primary;
        if !primary {
            indexes.push(Index { name: index, columns: covered, unique, plain });
        }
    }
    // The one kind of primary key that needs no index is the rowid.
    if let ([at], false) = (primary_key.as_slice(), key_has_index) {
        columns[*at].fill = Fill::Serial;
        uniques.insert(0, vec![(*at, "BINARY".into())]);
    }

    let words = tokens(&native.table);
    let free = |alias: &&str| !without_rowid && !columns.iter().any(|column| column.name.eq_ignore_ascii_case(alias));
    Ok(Entry {
        uniques,
        computed_uniques,
        rowid: ["rowid", "_rowid_", "oid"].into_iter().find(free),
        resolves_conflicts: position(&words, &["ON", "CONFLICT"]).is_some(),
        defers: position(&words, &["INITIALLY", "DEFERRED"]).is_some(),
        broken_references: Vec::new(),
        table: Table {
            name: TableName::plain(name),
            columns,
            primary_key,
            indexes,
            foreign_keys: Vec::new(),
            triggers: Vec::new(),
            transactional: true,
            native: native.encode(),
        },
    })
}

fn read_default(db: &Connection, sql: &str) -> Result<Option<DefaultValue>> {
    let words: Vec<Token<'_>> = tokens(sql).into_iter().filter(|word| !word.is("(") && !word.is(")")).collect();
    let only = |phrase: &[&str]| words.len() == phrase.len() && starts(&words, phrase);
    let clocks = [("CURRENT_TIMESTAMP", "datetime"), ("CURRENT_DATE", "date"), ("CURRENT_TIME", "time")];
    if only(&["NULL"]) {
        return Ok(None);
    } else if clocks.iter().any(|(keyword, function)| only(&[keyword]) || only(&[function, "'now'"])) {
        return Ok(Some(DefaultValue::Now));
    } else if sql == super::create::RANDOM_UUID {
        return Ok(Some(DefaultValue::RandomUuid));
    }
    let constant = |word: &Token<'_>| {
        word.text.starts_with(|c: char| c.is_ascii_digit() || "'\"+-.".contains(c))
            || ["x", "true", "false"].iter().any(|keyword| word.is(keyword))
    };
    if words.iter().all(constant) {
        match db.query_row(&format!("SELECT {sql}"), [], |row| row.get_ref(0).map(values::read)) {
            Ok(value) => return Ok(Some(DefaultValue::Literal(value))),
            Err(error) if error::is_logic(&error) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(Some(DefaultValue::Native(sql.into())))
}

fn action(sql: &str) -> Action {
    let actions = [Action::Restrict, Action::Cascade, Action::SetNull, Action::SetDefault];
    actions.into_iter().find(|action| action.sql() == sql).unwrap_or(Action::NoAction)
}
