//! One connection, used only inside transactions and with nothing kept between them, as a pooler requires.

use branchline_crash::Point;
use branchline_model::{Row, Value};
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgArgumentBuffer, PgArguments, PgRow, PgTypeInfo};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Encode, PgConnection, Postgres, Row as _, Type};
use url::Url;

use super::binary::{Array, COPY_HEADER, COPY_TRAILER, Wire};
use super::connect::connect;
use super::fault::{Fault, Outcome};
use super::sql::join;
use crate::blocking::Blocking;
use crate::{Error, Result};

/// How values print and parse as text, whatever the server, the role or the application has chosen.
pub const SPELLING: [&str; 6] = [
    "DateStyle = 'ISO, MDY'",
    "TimeZone = 'UTC'",
    "IntervalStyle = 'postgres'",
    "extra_float_digits = 3",
    "bytea_output = 'hex'",
    "lc_monetary = 'C'",
];

const CONDUCT: [&str; 11] = [
    // If we waited for a lock, a deadlock could choose the application as its victim.
    "lock_timeout = '1ms'",
    // A hidden row must be an error, or it would look deleted.
    "row_security = off",
    // Nobody reads notices during a COPY, so a trigger's could fill the socket.
    "client_min_messages = error",
    // If this machine vanishes, the server would keep our locks for two hours.
    "tcp_keepalives_idle = 60",
    "tcp_keepalives_interval = 10",
    "standard_conforming_strings = on",
    "synchronize_seqscans = off",
    // We go through a table in many parts, and the planner would read all of it for each.
    "enable_seqscan = off",
    "enable_mergejoin = off",
    "jit = off",
    "max_parallel_workers_per_gather = 0",
];

/// Makes the server print every name with its schema.
pub const FULL_NAMES: &str = "SET LOCAL search_path = pg_catalog, pg_temp";
/// What the application's triggers and functions expect.
pub const USUAL_NAMES: &str = "SET LOCAL search_path TO DEFAULT";

pub const SNAPSHOT: &str = "REPEATABLE READ, READ ONLY";
pub const LATEST: &str = "READ COMMITTED";

/// How much is sent, or decoded, at a time.
const PIECE: usize = 64 * 1024;

pub struct Session {
    connection: PgConnection,
    runtime: Blocking,
}

impl Session {
    pub fn open(url: &Url) -> Result<Self> {
        let runtime = Blocking::new()?;
        Ok(Self { connection: runtime.run(connect(url))?, runtime })
    }

    /// The statements that start a transaction. They take no snapshot yet.
    pub fn opening(isolation: &str) -> String {
        let settings = SPELLING.iter().chain(&CONDUCT).map(|setting| format!("SET LOCAL {setting}"));
        format!("BEGIN ISOLATION LEVEL {isolation}; {}; {FULL_NAMES}", join(settings, "; "))
    }

    pub fn transaction<T>(&mut self, isolation: &str, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Result<T> {
        let done = self.run(&Self::opening(isolation)).and_then(|()| work(self));
        let done = done.and_then(|value| {
            let mut commit = || self.run("COMMIT");
            if isolation == SNAPSHOT { commit() } else { Point::Commit.around(commit) }.map(|()| value)
        });
        Ok(done.inspect_err(|_| self.roll_back())?)
    }

    pub fn roll_back(&mut self) {
        // An abandoned answer can hold an error, which then fails the first try. A lost connection has rolled back.
        let _ = self.run("ROLLBACK").or_else(|_| self.run("ROLLBACK"));
    }

    /// Runs `work` under a savepoint. If the server rejects it, it is undone and the transaction goes on.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<Outcome<T>> {
        self.attempt_between("", work, "")
    }

    /// As [`Session::attempt`], with statements before and after `work` that cost no round trip of their own.
    pub fn attempt_between<T>(
        &mut self,
        before: &str,
        work: impl FnOnce(&mut Self) -> Outcome<T>,
        after: &str,
    ) -> Outcome<Outcome<T>> {
        self.run(&format!("SAVEPOINT attempt; {before}"))?;
        match work(self).and_then(|value| self.run(&format!("{after}; RELEASE attempt")).map(|()| value)) {
            Ok(value) => Ok(Ok(value)),
            Err(fault) if fault.is_rejection() || matches!(fault, Fault::Refused(_)) => {
                self.run("ROLLBACK TO attempt; RELEASE attempt").map(|()| Err(fault))
            }
            Err(fault) => Err(fault),
        }
    }

    /// Runs any number of statements in one round trip.
    pub fn run(&mut self, script: &str) -> Outcome<()> {
        self.runtime.ask(sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut self.connection))?;
        Ok(())
    }

    /// The rows of `query`, as structures whose fields are its columns.
    pub fn select<T: DeserializeOwned>(&mut self, query: &str) -> Outcome<Vec<T>> {
        self.select_between("", query, "")
    }

    /// As [`Session::select`], with statements that return no rows before and after it, all in one round trip.
    pub fn select_between<T: DeserializeOwned>(&mut self, before: &str, query: &str, after: &str) -> Outcome<Vec<T>> {
        let script = format!("{before}; SELECT to_json(found)::text FROM ({query}) AS found; {after}");
        let rows = self.runtime.ask(sqlx::raw_sql(AssertSqlSafe(script)).fetch_all(&mut self.connection))?;
        // The server's functions that print definitions give NULL for what has just been dropped.
        let changing = |why| Error::Busy(format!("PostgreSQL's catalog changed while it was being read: {why}."));
        rows.iter().map(|row| Ok(serde_json::from_str(row.try_get(0)?).map_err(changing)?)).collect()
    }

    /// The one value that `query` gives.
    pub fn value<T: DeserializeOwned + Default>(&mut self, query: &str) -> Outcome<T> {
        #[derive(serde::Deserialize)]
        struct One<T> {
            value: T,
        }
        let mut rows: Vec<One<T>> = self.select(&format!("SELECT ({query}) AS value"))?;
        Ok(rows.pop().map(|one| one.value).unwrap_or_default())
    }

    /// Runs exactly one statement, and returns how many rows it reached.
    pub fn execute(&mut self, sql: &str, arrays: Vec<Array>) -> Outcome<u64> {
        Ok(self.runtime.ask(bound(sql, arrays).execute(&mut self.connection))?.rows_affected())
    }

    /// Streams rows to `each`, which runs outside the runtime so that it may block. Returns false if it stopped early.
    pub fn stream(
        &mut self,
        sql: &str,
        arrays: Vec<Array>,
        wires: &[Wire],
        each: &mut dyn FnMut(Row) -> bool,
    ) -> Outcome<bool> {
        let mut answer = bound(sql, arrays).fetch(&mut self.connection);
        let (mut piece, mut more) = (Vec::new(), true);
        while more {
            more = self.runtime.ask(async {
                let mut bytes = 0;
                while bytes < PIECE {
                    let Some(row) = answer.try_next().await? else { return Ok(Ok(false)) };
                    let row = match decode(&row, wires) {
                        Ok(row) => row,
                        Err(fault) => return Ok(Err(fault)),
                    };
                    bytes += 1 + row.iter().map(Value::size).sum::<usize>();
                    piece.push(row);
                }
                Ok(Ok(true))
            })??;
            if !piece.drain(..).all(&mut *each) {
                while more {
                    more = self.runtime.ask(answer.try_next())?.is_some();
                }
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn rows(&mut self, sql: &str, arrays: Vec<Array>, wires: &[Wire]) -> Outcome<Vec<Row>> {
        let mut rows = Vec::new();
        self.stream(sql, arrays, wires, &mut |row| {
            rows.push(row);
            true
        })?;
        Ok(rows)
    }

    /// Runs a binary `COPY … FROM STDIN`, and returns how many rows it stored. The server works on the first rows
    /// while the next are made.
    pub fn copy(&mut self, sql: &str, rows: impl Iterator<Item = Vec<u8>>) -> Outcome<u64> {
        Ok(self.runtime.ask(async {
            let mut copy = self.connection.copy_in_raw(sql).await?;
            for data in [COPY_HEADER.to_vec()].into_iter().chain(rows).chain([COPY_TRAILER.to_vec()]) {
                for piece in data.chunks(PIECE) {
                    copy.send(piece).await?;
                }
            }
            copy.finish().await
        })?)
    }
}

fn bound(sql: &str, arrays: Vec<Array>) -> Query<'static, Postgres, PgArguments> {
    arrays.into_iter().fold(sqlx::query(AssertSqlSafe(sql)).persistent(false), Query::bind)
}

fn decode(row: &PgRow, wires: &[Wire]) -> Outcome<Row> {
    let mut values = Vec::with_capacity(wires.len());
    for (at, wire) in wires.iter().enumerate() {
        values.push(match row.try_get_raw(at)?.as_bytes() {
            Ok(bytes) => wire.decode(bytes).ok_or_else(|| {
                Error::Failed(format!("PostgreSQL sent a value that is no valid {wire:?}. Check its encoding."))
            })?,
            Err(_null) => Value::Null,
        });
    }
    Ok(values)
}

impl Type<Postgres> for Array {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(Wire::Text.oids().1))
    }
}

impl Encode<'_, Postgres> for Array {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        buffer.extend_from_slice(&self.bytes);
        Ok(IsNull::No)
    }

    fn produces(&self) -> Option<PgTypeInfo> {
        Some(PgTypeInfo::with_oid(Oid(self.wire.oids().1)))
    }
}
