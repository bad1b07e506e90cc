//! PostgreSQL, as a plain owner of the tables, directly or through a pooler in transaction mode.

mod binary;
mod capture;
mod catalog;
mod connect;
mod create;
mod fault;
mod findings;
mod hints;
mod install;
mod mapped;
mod native;
mod needs;
mod numeric;
mod read;
mod records;
mod relation;
mod sequences;
mod session;
mod sql;
mod statement;
mod text;
mod tx;
mod types;
mod write;

use branchline_model::{Engine, Schema, TableName};
use url::Url;

use self::session::{LATEST, SNAPSHOT, Session};
use self::tx::PostgresTx;
use crate::{Finding, Mode, Result, Store, Target, Tx};

pub(crate) struct Postgres(Session);

impl Postgres {
    pub(crate) fn open(url: &Url) -> Result<Self> {
        Session::open(url).map(Self)
    }
}

pub(crate) fn place(url: &Url) -> Result<String> {
    let mut session = Session::open(url)?;
    let database: i64 = session.value("SELECT oid::int8 FROM pg_database WHERE datname = current_database()")?;
    // Some hosts hide this. Two servers may then pass for one, which is the safe mistake.
    let cluster: i64 = session.value("SELECT system_identifier FROM pg_control_system()").unwrap_or_default();
    Ok(format!("{cluster} {database}"))
}

impl Store for Postgres {
    fn engine(&self) -> Engine {
        Engine::Postgres
    }

    fn now(&mut self) -> Result<i64> {
        // One message is one transaction, also to a pooler.
        Ok(self.0.value("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8")?)
    }

    fn schema_version(&mut self) -> Result<u64> {
        self.0.transaction(SNAPSHOT, catalog::version)
    }

    fn schema(&mut self) -> Result<Schema> {
        self.0.transaction(SNAPSHOT, catalog::schema)
    }

    fn findings(&mut self, schema: &Schema) -> Result<Vec<Finding>> {
        self.0.transaction(SNAPSHOT, |session| findings::examine(session, schema))
    }

    fn create_tables(&mut self, source: &Schema, missing: &[TableName]) -> Result<Vec<Finding>> {
        if missing.is_empty() {
            return Ok(Vec::new());
        }
        self.0.transaction(LATEST, |session| create::tables(session, source, missing))
    }

    fn installed(&mut self) -> Result<bool> {
        self.0.transaction(SNAPSHOT, install::installed)
    }

    fn install(&mut self) -> Result<()> {
        self.0.transaction(LATEST, install::install)
    }

    fn capture(&mut self, targets: &[Target]) -> Result<()> {
        capture::capture(&mut self.0, targets)?;
        self.0.transaction(LATEST, install::admit_readers)
    }

    fn incarnations(&mut self, targets: &[Target]) -> Result<Vec<u64>> {
        let oid = |target: &Target| {
            format!("coalesce(to_regclass({})::oid, 0)", sql::literal(&sql::qualified(&target.table.name)))
        };
        let query = format!("SELECT ARRAY[{}]::int8[]", sql::list(targets.iter().map(oid)));
        self.0.transaction(SNAPSHOT, |session| session.value(&query))
    }

    fn uninstall(&mut self) -> Result<()> {
        capture::capture(&mut self.0, &[])?;
        self.0.transaction(LATEST, install::remove)
    }

    fn begin<'a>(&'a mut self, mode: Mode, targets: &[&Target]) -> Result<Box<dyn Tx + 'a>> {
        Ok(Box::new(PostgresTx::begin(&mut self.0, mode, targets)?))
    }
}
