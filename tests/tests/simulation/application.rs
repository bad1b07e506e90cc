//! The shop's application, and the ledger of what it has committed. Every text that it writes is a new token.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection;
use rusqlite::types::Value;

pub const SCHEMA: &str = "
    CREATE TABLE customer (id TEXT PRIMARY KEY NOT NULL, a TEXT, b TEXT, email INT UNIQUE);
    CREATE TABLE sale (id INTEGER PRIMARY KEY, a TEXT, b TEXT, parent TEXT REFERENCES customer ON UPDATE CASCADE);
    CREATE TABLE line (id INT PRIMARY KEY NOT NULL, a TEXT, b TEXT, parent INT REFERENCES sale ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE staff (id INT PRIMARY KEY NOT NULL, a TEXT, b TEXT, parent INT REFERENCES staff ON UPDATE CASCADE);
    CREATE TABLE note (a TEXT, b TEXT);
    CREATE TABLE stock (id INT PRIMARY KEY NOT NULL, a TEXT, b TEXT, count INT);
    INSERT INTO stock (id, count) VALUES (0, 1000), (1, 1000);
    INSERT INTO customer VALUES ('c0', 'v1', 'v2', 1), ('c1', 'v3', 'v4', 2), ('c2', 'v5', 'v6', 3);
    INSERT INTO sale VALUES (1, 'v7', 'v8', 'c0'), (2, 'v9', 'v10', 'c1');
    INSERT INTO line VALUES (1, 'v11', 'v12', 1), (2, 'v13', 'v14', 1);
    INSERT INTO staff VALUES (1, 'v15', 'v16', 2), (2, 'v17', 'v18', 1), (3, 'v19', 'v20', 3);
    INSERT INTO note VALUES ('v21', NULL), ('v21', NULL);";

pub const TABLES: [&str; 6] = ["customer", "sale", "line", "staff", "note", "stock"];

pub fn rows(db: &Connection, sql: &str) -> Vec<Vec<Value>> {
    let mut statement = db.prepare_cached(sql).unwrap();
    let width = statement.column_count();
    statement.query_map([], |row| (0..width).map(|at| row.get(at)).collect()).unwrap().map(Result::unwrap).collect()
}

/// Sales have other ids at other nodes, so they go by their values, and lines name them so.
pub fn dump(db: &Connection) -> Vec<String> {
    let table = |table: &str| {
        let query = match table {
            "sale" => "SELECT a, b, parent FROM sale ORDER BY 1, 2, 3".into(),
            "line" => "SELECT id, a, b, (SELECT a || b FROM sale WHERE id = line.parent) FROM line ORDER BY 1".into(),
            _ => format!("SELECT * FROM {table} ORDER BY 1, 2"),
        };
        let spell = |row: &Vec<Value>| format!("{table}({})", row.iter().map(sql).collect::<Vec<_>>().join(","));
        rows(db, &query).iter().map(spell).collect::<Vec<_>>()
    };
    TABLES.into_iter().flat_map(table).collect()
}

/// Each token, with the table and key of its row.
pub fn tokens(db: &Connection) -> BTreeMap<String, String> {
    let mut tokens = BTreeMap::new();
    for table in TABLES {
        for row in rows(db, &format!("SELECT {}, a, b FROM {table}", if table == "note" { "a" } else { "id" })) {
            for value in &row[1..] {
                if let Value::Text(token) = value {
                    tokens.insert(token.clone(), format!("{table} {}", sql(&row[0])));
                }
            }
        }
    }
    tokens
}

fn sql(value: &Value) -> String {
    match value {
        Value::Integer(number) => number.to_string(),
        Value::Text(text) => format!("'{text}'"),
        _ => "NULL".into(),
    }
}

#[derive(Default)]
pub struct Ledger {
    serial: u64,
    /// Committed, and never removed by an application that saw it.
    pub standing: BTreeSet<String>,
    /// Replaced by an application that saw it, with its row.
    pub replaced: BTreeMap<String, String>,
    /// Rows that were inserted, deleted or given another key somewhere.
    pub unsteady: BTreeSet<String>,
    /// By row of `stock` and node, what was sold, if anything.
    pub sold: [[Option<i64>; 5]; 2],
    /// The application never deletes a sale, so sync has no reason to.
    pub keeps_sales: bool,
    pub sales: usize,
}

impl Ledger {
    pub fn new(db: &Connection, keeps_sales: bool) -> Self {
        Self { serial: 100, keeps_sales, sales: 2, standing: tokens(db).into_keys().collect(), ..Self::default() }
    }

    pub fn number(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Runs one random statement, which a constraint may refuse. Returns it if it was committed.
    pub fn edit(&mut self, db: &Connection, node: usize, random: &mut fastrand::Rng) -> Option<String> {
        let table = TABLES[random.usize(..TABLES.len())];
        let mut any = |table: &str, column: &str| {
            let all = rows(db, &format!("SELECT {column} FROM {table} ORDER BY 1"));
            random.choice(&all).map_or("NULL".into(), |row| sql(&row[0]))
        };
        let (row, other) = (any(table, if table == "note" { "rowid" } else { "id" }), any(table, "rowid"));
        let (link, linked) = match table {
            "sale" => ("parent", any("customer", "id")),
            "line" => ("parent", any("sale", "id")),
            "staff" => ("parent", any("staff", "id")),
            _ => ("email", random.u8(..8).to_string()),
        };
        // Every key may collide.
        let id = match table {
            "customer" => format!("'c{}'", random.u8(..7)),
            "sale" => "NULL".into(),
            _ => random.u8(..8).to_string(),
        };
        let (a, b) = (self.number(), self.number());
        let statement = match (table, random.u8(..20)) {
            ("stock", count) => {
                let (item, count) = (random.usize(..2), i64::from(count) - 4);
                *self.sold[item][node].get_or_insert(0) +=
                    count * rows(db, &format!("SELECT 1 FROM stock WHERE id = {item}")).len() as i64;
                format!("UPDATE stock SET count = count - ({count}) WHERE id = {item}")
            }
            ("note", ..10) => format!("INSERT INTO note VALUES ('v{a}', NULL)"),
            ("note", ..13) => format!("INSERT INTO note SELECT * FROM note WHERE rowid = {row}"),
            ("note", ..16) => format!("UPDATE note SET b = 'v{b}' WHERE rowid = {row}"),
            ("note", _) => format!("DELETE FROM note WHERE rowid = {row}"),
            (_, ..5) => format!("INSERT INTO {table} VALUES ({id}, 'v{a}', 'v{b}', {linked})"),
            (_, ..9) => format!("UPDATE {table} SET a = 'v{a}' WHERE id = {row}"),
            (_, ..13) => format!("UPDATE {table} SET b = 'v{b}' WHERE id = {row}"),
            (_, ..15) => format!("UPDATE {table} SET {link} = {linked} WHERE id = {row}"),
            ("customer", 15) => {
                let email =
                    |which: &str| rows(db, &format!("SELECT max(email) FROM customer WHERE {which}"))[0][0].clone();
                let (first, second) = (format!("id = {row}"), format!("rowid = {other}"));
                let set = |which: &str, value: String| format!("UPDATE customer SET email = {value} WHERE {which};");
                set(&first, "NULL".into()) + &set(&second, sql(&email(&first))) + &set(&first, sql(&email(&second)))
            }
            ("customer" | "line" | "staff", ..17) => format!("UPDATE {table} SET id = {id} WHERE id = {row}"),
            ("sale", _) if self.keeps_sales => return None,
            _ => format!("DELETE FROM {table} WHERE id = {row}"),
        };
        let committed = self.commit(db, &statement);
        self.sales += usize::from(committed && statement.starts_with("INSERT INTO sale"));
        committed.then_some(statement)
    }

    pub fn commit(&mut self, db: &Connection, statement: &str) -> bool {
        let before = tokens(db);
        if db.execute_batch(&format!("BEGIN; {statement}; COMMIT")).is_err() {
            db.execute_batch("ROLLBACK").unwrap();
            return false;
        }
        let after = tokens(db);
        let keys = |tokens: &BTreeMap<String, String>| tokens.values().cloned().collect::<BTreeSet<_>>();
        self.unsteady.extend(keys(&before).symmetric_difference(&keys(&after)).cloned());
        self.standing.extend(after.keys().filter(|token| !before.contains_key(*token)).cloned());
        for (token, row) in before.into_iter().filter(|(token, _)| !after.contains_key(token)) {
            self.standing.remove(&token);
            self.replaced.extend((!row.starts_with("note")).then_some((token, row)));
        }
        true
    }
}
