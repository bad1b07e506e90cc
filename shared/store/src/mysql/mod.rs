//! MySQL and MariaDB.
//!
//! [`tx`] reads and [`write`] writes. The server can neither defer a foreign key, skip a trigger nor roll back a
//! MyISAM table, so [`cycle`], [`skip`] and [`undo`] do those by hand, and [`lasting`] also after a crash.

mod capture;
mod catalog;
mod change;
mod connect;
mod create;
mod cycle;
mod definition;
mod fault;
mod findings;
mod free;
mod hints;
mod lasting;
mod mapped;
mod reach;
mod read;
mod records;
mod session;
mod skip;
mod sql;
mod statements;
mod syntax;
mod triggers;
mod twins;
mod tx;
mod type_map;
mod undo;
mod values;
mod write;

use std::sync::Arc;

use branchline_crash::Point;
use branchline_model::{Engine, Schema, TableName};
use url::Url;

use self::capture::Plan;
use self::catalog::Catalog;
use self::session::Session;
use crate::{Error, Finding, Mode, Result, Store, Target, Tx};

pub(crate) struct Mysql {
    session: Session,
    /// As last read. Writes need it to know the triggers and the children of a table.
    catalog: Option<Arc<Catalog>>,
}

impl Mysql {
    pub(crate) fn open(url: &Url) -> Result<Self> {
        Ok(Self { session: Session::open(url)?, catalog: None })
    }

    fn catalog(&mut self) -> Result<Arc<Catalog>> {
        Ok(Catalog::refresh(&mut self.session, &mut self.catalog)?)
    }

    /// Changes tables or triggers, under the domain's lock.
    fn alter<T>(&mut self, work: impl FnOnce(&mut Session, &Catalog) -> fault::Outcome<T>) -> Result<T> {
        let mut cache = self.catalog.take();
        Ok(self.session.locked(|session| {
            let catalog = Catalog::refresh(session, &mut cache)?;
            Point::Commit.around(|| work(session, &catalog))
        })?)
    }
}

pub(crate) fn place(url: &Url) -> Result<String> {
    Ok(Session::open(url)?.row("SELECT CONCAT_WS(' ', @@hostname, @@port, @@datadir, DATABASE())")?.text(0))
}

impl Store for Mysql {
    fn engine(&self) -> Engine {
        Engine::Mysql
    }

    fn now(&mut self) -> Result<i64> {
        let now = self.session.row("SELECT UTC_TIMESTAMP(6)")?.text(0);
        values::date_time(&now).ok_or_else(|| Error::Failed(format!("MySQL's clock reads {now}. Set it right.")))
    }

    fn schema_version(&mut self) -> Result<u64> {
        Ok(self.catalog()?.version)
    }

    fn schema(&mut self) -> Result<Schema> {
        Ok(self.catalog()?.schema())
    }

    fn findings(&mut self, schema: &Schema) -> Result<Vec<Finding>> {
        Ok(findings::findings(&mut self.session, schema)?)
    }

    fn create_tables(&mut self, source: &Schema, missing: &[TableName]) -> Result<Vec<Finding>> {
        if missing.is_empty() {
            return Ok(Vec::new());
        }
        self.alter(|session, catalog| create::create_tables(session, catalog, source, missing))
    }

    fn installed(&mut self) -> Result<bool> {
        Ok(records::installed(&mut self.session)?)
    }

    fn install(&mut self) -> Result<()> {
        if self.installed()? {
            return Ok(());
        }
        match findings::server_problems(&mut self.session)?.into_iter().next() {
            Some(problem) => Err(Error::Setup(format!("{} {}", problem.what, problem.remedy.unwrap_or_default()))),
            None => Ok(records::install(&mut self.session)?),
        }
    }

    fn capture(&mut self, targets: &[Target]) -> Result<()> {
        let catalog = self.catalog()?;
        if !Plan::new(&mut self.session, &catalog, targets)?.is_empty() {
            self.alter(|session, catalog| Plan::new(session, catalog, targets)?.carry_out(session))?;
        }
        if lasting::is_missing(&catalog) {
            self.alter(|session, _| lasting::install(session))?;
        }
        Ok(())
    }

    fn incarnations(&mut self, targets: &[Target]) -> Result<Vec<u64>> {
        let catalog = self.catalog()?;
        Ok(targets.iter().map(|target| catalog.incarnation(&target.table)).collect())
    }

    fn uninstall(&mut self) -> Result<()> {
        self.alter(capture::uninstall)
    }

    fn begin<'a>(&'a mut self, mode: Mode, targets: &[&Target]) -> Result<Box<dyn Tx + 'a>> {
        Ok(Box::new(tx::Transaction::begin(&mut self.session, &mut self.catalog, mode, targets)?))
    }
}
