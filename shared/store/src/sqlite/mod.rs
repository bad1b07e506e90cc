//! SQLite, in rollback-journal or WAL mode, whichever the application chose.
//!
//! The database file is only ever opened by SQLite: closing any other handle to it drops this process's locks.

mod capture;
mod catalog;
mod clash;
mod create;
mod error;
mod findings;
mod free;
mod native;
mod open;
mod read;
mod references;
mod sql;
mod triggers;
mod tx;
mod types;
mod values;
mod write;

use std::path::Path;
use std::sync::Arc;

use branchline_model::{Engine, Schema, TableName};
use rusqlite::Connection;

use self::catalog::Catalog;
use self::open::File;
use self::tx::{Open, SqliteTx};
use crate::free::Given;
use crate::{Create, Finding, Mode, Result, Store, Target, Tx};

/// Begins the name of every table and trigger of ours.
const PREFIX: &str = "_branchline_";
const RECORDS: &str = "_branchline_records";

pub(crate) struct Sqlite {
    db: Connection,
    file: File,
    configured: bool,
    catalog: Option<Arc<Catalog>>,
}

impl Sqlite {
    pub(crate) fn open(path: &Path, create: Create) -> Result<Self> {
        let (db, file) = open::connect(path, create)?;
        Ok(Self { db, file, configured: false, catalog: None })
    }

    /// Starts a transaction, and gives the catalog as that transaction sees it.
    fn start(&mut self, writes: bool) -> Result<(Open<'_>, Arc<Catalog>)> {
        self.file.check_in_place()?;
        // Not done on opening, because these settings read the schema, which the application may have locked.
        if !self.configured {
            open::configure(&self.db)?;
            self.configured = true;
        }
        let open = Open::begin(&self.db, writes)?;
        let version = catalog::version(&self.db)?;
        let catalog = match self.catalog.take() {
            Some(catalog) if catalog.version == version => catalog,
            _ => Arc::new(Catalog::read(&self.db, version)?),
        };
        self.catalog = Some(Arc::clone(&catalog));
        Ok((open, catalog))
    }

    /// Runs the statements that `plan` finds necessary. If there are none, it never takes the write lock.
    fn alter(&mut self, plan: impl Fn(&Catalog) -> Result<Vec<String>>) -> Result<()> {
        if plan(&self.start(false)?.1)?.is_empty() {
            return Ok(());
        }
        let (db, catalog) = self.start(true)?;
        for statement in plan(&catalog)? {
            db.execute(&statement, [])?;
        }
        db.commit()
    }
}

/// When the file was created, which holds through a move and over a network share; or else its real path.
pub(crate) fn place(path: &Path) -> Result<String> {
    let created = path.metadata().and_then(|file| file.created()).map(|time| format!("{time:?}"));
    let place = created.or_else(|_| path.canonicalize().map(|path| path.display().to_string()));
    place.map_err(|error| crate::Error::Setup(format!("Cannot read {}: {error}. Check the path.", path.display())))
}

impl Store for Sqlite {
    fn engine(&self) -> Engine {
        Engine::Sqlite
    }

    fn now(&mut self) -> Result<i64> {
        // A trigger can only tell milliseconds, and a hint must not seem older than a reading taken before it.
        Ok(chrono::Utc::now().timestamp_millis().saturating_mul(1000))
    }

    fn schema_version(&mut self) -> Result<u64> {
        self.file.check_in_place()?;
        catalog::version(&self.db)
    }

    fn schema(&mut self) -> Result<Schema> {
        Ok(self.start(false)?.1.schema())
    }

    fn findings(&mut self, schema: &Schema) -> Result<Vec<Finding>> {
        let catalog = self.start(false)?.1;
        findings::examine(&self.db, &catalog, schema)
    }

    fn create_tables(&mut self, source: &Schema, missing: &[TableName]) -> Result<Vec<Finding>> {
        if missing.is_empty() {
            return Ok(Vec::new());
        }
        let (db, catalog) = self.start(true)?;
        let left_out = create::tables(&db, &catalog, source, missing)?;
        db.commit()?;
        Ok(left_out)
    }

    fn installed(&mut self) -> Result<bool> {
        Ok(self.start(false)?.1.our_tables.contains_key(RECORDS))
    }

    fn install(&mut self) -> Result<()> {
        // With a rowid, so that the index holds only keys and a search never walks over large records.
        let create = format!("CREATE TABLE {RECORDS}(key BLOB NOT NULL PRIMARY KEY, content BLOB NOT NULL)");
        self.alter(|catalog| Ok(if catalog.our_tables.contains_key(RECORDS) { vec![] } else { vec![create.clone()] }))
    }

    fn capture(&mut self, targets: &[Target]) -> Result<()> {
        self.alter(|catalog| capture::plan(catalog, targets))
    }

    fn incarnations(&mut self, targets: &[Target]) -> Result<Vec<u64>> {
        catalog::places(&self.db, targets)
    }

    fn uninstall(&mut self) -> Result<()> {
        self.alter(|catalog| {
            let mut statements = capture::plan(catalog, &[])?;
            statements.extend(catalog.our_tables.contains_key(RECORDS).then(|| format!("DROP TABLE {RECORDS}")));
            Ok(statements)
        })
    }

    fn begin<'a>(&'a mut self, mode: Mode, targets: &[&Target]) -> Result<Box<dyn Tx + 'a>> {
        let (db, catalog) = self.start(mode != Mode::Read)?;
        for target in targets {
            catalog.entry(target)?;
        }
        Ok(Box::new(SqliteTx { db, catalog, mode, given: Given::default() }))
    }
}
