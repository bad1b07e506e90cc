//! Everything that is known of the database's tables and triggers, the application's and ours.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use branchline_model::{Engine, Kind, LeftAlone, Schema, Table, TableName, Trigger};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::definition::{self, Definition};
use super::fault::{BUSY, NO_SUCH_TABLE, Outcome};
use super::reach::{AppTrigger, Names, Reach};
use super::session::{Cells, Session};
use super::sql::{self, PREFIX};
use super::triggers::{Capture, Installed};
use crate::{Error, Verb};

/// Engines whose rows live elsewhere or vanish at a restart. No trigger sees them change.
const NOT_STORED: [&str; 8] =
    ["MEMORY", "BLACKHOLE", "FEDERATED", "MRG_MyISAM", "CONNECT", "SPIDER", "SPHINX", "OQGRAPH"];

/// What the server says, before any of it is understood. Reading and hashing it is all that a poll costs.
#[derive(Default, Hash)]
struct Listing {
    natives: BTreeMap<String, String>,
    left_alone: BTreeMap<String, String>,
    ours: Vec<String>,
    triggers: Vec<Listed>,
    /// See [`Names::routines`].
    routines: BTreeMap<String, Option<String>>,
    /// When each table without transactions was created or last truncated. InnoDB shows no such sign.
    emptied: BTreeMap<String, String>,
}

#[derive(Hash, PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    name: String,
    table: String,
    event: String,
    timing: String,
    body: String,
    created: String,
}

pub struct Catalog {
    pub version: u64,
    /// Sorted by name.
    pub tables: Vec<Arc<Table>>,
    left_alone: Vec<LeftAlone>,
    pub triggers: Vec<AppTrigger>,
    pub our_tables: Vec<String>,
    pub our_procedures: Vec<String>,
    pub our_triggers: Vec<Installed>,
    /// What our triggers capture.
    pub captures: Vec<Capture>,
    emptied: BTreeMap<String, String>,
    /// By table, when one of our triggers was made. The table's own time changes with every `ALTER`.
    triggered: BTreeMap<String, String>,
    written_by_triggers: Reach,
}

impl Catalog {
    /// Asks the server, and keeps the answer in `cache`.
    pub fn refresh(session: &mut Session, cache: &mut Option<Arc<Self>>) -> Outcome<Arc<Self>> {
        let listing = Listing::read(session)?;
        let mut hasher = Xxh3::new();
        listing.hash(&mut hasher);
        let version = hasher.finish();
        match cache {
            Some(catalog) if catalog.version == version => Ok(catalog.clone()),
            _ => Ok(cache.insert(Arc::new(Self::build(session, listing, version)?)).clone()),
        }
    }

    fn build(session: &mut Session, listing: Listing, version: u64) -> Outcome<Self> {
        let Listing { natives, mut left_alone, ours, triggers, routines, emptied } = listing;
        let (our_triggers, triggers): (Vec<_>, Vec<_>) =
            triggers.into_iter().partition(|trigger| trigger.name.starts_with(PREFIX));
        let mut tables = Vec::new();
        for (name, native) in &natives {
            match Definition::parse(native) {
                Some(definition) if NOT_STORED.iter().any(|e| e.eq_ignore_ascii_case(definition.engine())) => {
                    left_alone.insert(name.clone(), format!("{} table", definition.engine()));
                }
                Some(definition) => tables.push(definition.table(name, native, session.server.mariadb)),
                None => drop(left_alone.insert(name.clone(), "table of an unknown kind".into())),
            }
        }
        spell_parents(&mut tables, session);
        for table in &mut tables {
            spell_labels(table, session)?;
            let own = triggers.iter().filter(|trigger| session.server.same_table(&trigger.table, &table.name.name));
            table.triggers = own.map(|own| Trigger { name: own.name.clone(), body: own.body.clone() }).collect();
        }
        let names = Names {
            tables: natives.keys().map(|name| name.to_lowercase()).collect(),
            views: left_alone.keys().map(|name| name.to_lowercase()).collect(),
            routines,
        };
        let table_of = |trigger: &Listed| {
            let table = natives.keys().find(|name| session.server.same_table(name, &trigger.table));
            table.unwrap_or(&trigger.table).clone()
        };
        let triggers: Vec<AppTrigger> = (triggers.iter())
            .map(|it| {
                AppTrigger::new(it.name.clone(), table_of(it), it.verb(), it.timing == "BEFORE", &it.body, &names)
            })
            .collect();
        let mut catalog = Self {
            version,
            tables: tables.into_iter().map(Arc::new).collect(),
            left_alone: (left_alone.into_iter())
                .map(|(name, what)| LeftAlone { name: TableName::plain(name), what })
                .collect(),
            written_by_triggers: Reach::of(&triggers, &triggers),
            triggers,
            our_tables: ours,
            our_procedures: names.routines.into_keys().filter(|name| name.starts_with(PREFIX)).collect(),
            our_triggers: our_triggers.iter().map(|it| Installed::new(&it.name, table_of(it), &it.body)).collect(),
            captures: Vec::new(),
            emptied,
            triggered: our_triggers.iter().map(|it| (table_of(it), it.created.clone())).collect(),
        };
        let found = catalog.our_triggers.iter().filter_map(|it| it.capture(catalog.table(&it.table)?, &catalog));
        catalog.captures = found.collect();
        Ok(catalog)
    }

    pub fn schema(&self) -> Schema {
        let tables = self.tables.iter().map(|table| Table::clone(table)).collect();
        Schema { engine: Engine::Mysql, tables, left_alone: self.left_alone.clone() }
    }

    pub fn table(&self, name: &str) -> Option<&Arc<Table>> {
        self.tables.get(self.tables.binary_search_by(|table| table.name.name.as_str().cmp(name)).ok()?)
    }

    pub fn capture(&self, table: &Table) -> Option<&Capture> {
        self.captures.iter().find(|capture| capture.target.table.name == table.name)
    }

    /// The application's triggers that a statement sets off.
    pub fn fired<'a>(&'a self, table: &'a Table, verb: Verb) -> impl Iterator<Item = &'a AppTrigger> {
        self.triggers.iter().filter(move |trigger| trigger.verb == verb && trigger.table == table.name.name)
    }

    pub fn reach<'a>(&'a self, triggers: impl IntoIterator<Item = &'a AppTrigger>) -> Reach {
        Reach::of(triggers, &self.triggers)
    }

    pub fn is_written_by_triggers(&self, table: &Table) -> bool {
        let mut own = self.triggers.iter().filter(|trigger| trigger.table == table.name.name);
        self.written_by_triggers.contains(&table.name.name)
            || own.any(|trigger| table.columns.iter().any(|column| trigger.assigns(&column.name)))
    }

    pub fn incarnation(&self, table: &Table) -> u64 {
        self.triggered.get(&table.name.name).map_or(0, |created| xxh3_64(created.as_bytes()))
    }

    pub fn emptied(&self, table: &Table) -> &str {
        self.emptied.get(&table.name.name).map_or("", String::as_str)
    }
}

impl Listed {
    fn verb(&self) -> Verb {
        match self.event.as_str() {
            "INSERT" => Verb::Insert,
            "UPDATE" => Verb::Update,
            _ => Verb::Delete,
        }
    }
}

impl Listing {
    fn read(session: &mut Session) -> Outcome<Self> {
        let mut listing = Self::default();
        let mut tables = Vec::new();
        for cells in session.rows("SHOW FULL TABLES")? {
            match (cells.text(0), cells.text(1).as_str()) {
                (name, _) if name.starts_with(PREFIX) => listing.ours.push(name),
                (name, "BASE TABLE" | "SYSTEM VERSIONED") => tables.push(name),
                (name, what) => drop(listing.left_alone.insert(name, what.to_lowercase())),
            }
        }
        listing.ours.sort();
        listing.read_definitions(session, &tables)?;

        let database = sql::string(&session.server.database);
        let triggers = format!(
            "SELECT TRIGGER_NAME, EVENT_OBJECT_TABLE, EVENT_MANIPULATION, ACTION_TIMING, ACTION_STATEMENT, CREATED \
             FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA={database}"
        );
        for cells in whole(session, triggers)? {
            let [name, table, event, timing, body, created] = std::array::from_fn(|at| cells.text(at));
            listing.triggers.push(Listed { name, table, event, timing, body, created });
        }
        listing.triggers.sort();
        listing.routines = routines(session)?;

        let timed = listing.natives.iter().filter(|(_, native)| !native.contains(" ENGINE=InnoDB"));
        let timed: Vec<String> = timed.map(|(name, _)| sql::string(name)).collect();
        if !timed.is_empty() {
            let times = format!(
                "SELECT TABLE_NAME, CREATE_TIME FROM information_schema.TABLES \
                 WHERE TABLE_SCHEMA={database} AND TABLE_NAME IN ({}) AND ENGINE IN ('MyISAM','Aria')",
                timed.join(",")
            );
            listing.emptied = whole(session, times)?.iter().map(|cells| (cells.text(0), cells.text(1))).collect();
        }
        Ok(listing)
    }

    fn read_definitions(&mut self, session: &mut Session, tables: &[String]) -> Outcome<()> {
        let show: Vec<String> = tables.iter().map(|name| format!("SHOW CREATE TABLE {}", sql::name(name))).collect();
        match (session.rows_of(&show), tables) {
            (Ok(rows), _) => {
                let natives = rows.iter().map(|cells| definition::native(cells.bytes(1).unwrap_or_default()));
                self.natives.extend(tables.iter().cloned().zip(natives));
            }
            (Err(fault), _) if fault.is(&[NO_SUCH_TABLE]) => return Err(migrating().into()),
            (Err(fault), _) if fault.rejection().is_none() && !fault.is(&[1142, 1143]) => return Err(fault),
            // One damaged or forbidden table must not hide the others.
            (Err(fault), [table]) => {
                let why = fault.rejection().unwrap_or("this account has no right to it");
                self.left_alone.insert(table.clone(), format!("table that cannot be read ({why})"));
            }
            (Err(_), _) => {
                let (first, second) = tables.split_at(tables.len() / 2);
                self.read_definitions(session, first)?;
                self.read_definitions(session, second)?;
            }
        }
        Ok(())
    }
}

fn migrating() -> Error {
    Error::Busy("A table is being changed.".into())
}

/// Queries `information_schema`, which leaves out a locked table with no more than a warning.
pub fn whole(session: &mut Session, query: String) -> Outcome<Vec<Cells>> {
    let rows = session.rows(query)?;
    let warnings = session.rows("SHOW WARNINGS")?;
    match warnings.iter().filter_map(|cells| cells.parse(1)).any(|number| BUSY.contains(&number)) {
        true => Err(migrating().into()),
        false => Ok(rows),
    }
}

fn routines(session: &mut Session) -> Outcome<BTreeMap<String, Option<String>>> {
    let query = format!(
        "SELECT ROUTINE_NAME, ROUTINE_DEFINITION FROM information_schema.ROUTINES \
                 WHERE ROUTINE_SCHEMA={} ORDER BY ROUTINE_TYPE",
        sql::string(&session.server.database)
    );
    let mut routines = BTreeMap::new();
    for cells in session.rows(query)? {
        // A function and a procedure may share a name.
        let text: &mut Option<String> = routines.entry(cells.text(0).to_lowercase()).or_insert(Some(String::new()));
        let body = Some(cells.text(1)).filter(|body| !body.is_empty());
        *text = text.take().zip(body).map(|(other, body)| format!("{other};{body}"));
    }
    Ok(routines)
}

/// A foreign key may name its parent's columns, and on some systems the parent, in another case.
fn spell_parents(tables: &mut [Table], session: &Session) {
    let columns = |table: &Table| table.columns.iter().map(|column| column.name.clone()).collect();
    let parents: Vec<(TableName, Vec<String>)> = tables.iter().map(|it| (it.name.clone(), columns(it))).collect();
    for key in tables.iter_mut().flat_map(|table| &mut table.foreign_keys) {
        let parent = parents.iter().find(|(name, _)| session.server.same_table(&name.name, &key.parent.name));
        let Some((name, columns)) = parent else { continue };
        key.parent = name.clone();
        for column in &mut key.parent_columns {
            if let Some(spelling) = columns.iter().find(|name| name.to_lowercase() == column.to_lowercase()) {
                column.clone_from(spelling);
            }
        }
    }
}

/// The server prints `?` for a character above U+FFFF in a label. MariaDB can be asked for the label itself.
fn spell_labels(table: &mut Table, session: &mut Session) -> Outcome<()> {
    if !session.server.mariadb || session.server.version < (10, 3, 0) {
        return Ok(());
    }
    for column in &mut table.columns {
        let (is_set, labels) = match &mut column.kind {
            Kind::Enum(labels) if column.declared.contains('?') => (false, labels),
            Kind::Set(labels) if column.declared.contains('?') => (true, labels),
            _ => continue,
        };
        let source = format!("{}.{}", sql::name(&table.name.name), sql::name(&column.name));
        for (at, label) in labels.iter_mut().enumerate().filter(|(_, label)| label.contains('?')) {
            let number = if is_set { 1 << at.min(63) } else { at as u64 + 1 };
            let ask = format!("BEGIN NOT ATOMIC DECLARE v TYPE OF {source} DEFAULT {number}; SELECT v; END");
            *label = session.row(ask)?.text(0);
        }
        let labels: Vec<String> = labels.iter().map(|label| sql::string(label)).collect();
        let declared = format!("{}({})", if is_set { "set" } else { "enum" }, labels.join(","));
        let item = |declared: &str| format!("{} {declared}", sql::name(&column.name));
        table.native = table.native.replacen(&item(&column.declared), &item(&declared), 1);
    }
    Ok(())
}
