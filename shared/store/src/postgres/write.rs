//! Writes the application's rows: all of one call, or none.

use std::cell::Cell;

use branchline_model::{Kind, Value};
use serde::Deserialize;

use super::capture::WRITING;
use super::fault::{Fault, Outcome};
use super::relation::{Field, Relation};
use super::session::Session;
use super::sql::{batches, join, list, literal, quote};
use super::statement::{self, check_count, keeps_key};
use super::{binary, sequences};
use crate::{Refusal, RefusalKind, Verb, Write};

/// Rows are encoded for a `COPY` this many at a time.
const COPY_ROWS: usize = 500;

/// A write, with what has to be done around it.
struct Job<'a> {
    write: &'a Write<'a>,
    relation: Relation<'a>,
    before: Vec<String>,
    after: Vec<String>,
    /// Whether a trigger or rule may store other values than those given, which then need hints.
    rewritten: bool,
    /// Only its first rows had a binary form and went by `COPY`.
    split: Cell<bool>,
}

#[derive(Deserialize)]
struct Firing {
    label: String,
    name: String,
    always: bool,
    rewrites: bool,
    /// We own its table, and so may turn it off.
    ours: bool,
}

pub fn write(session: &mut Session, writes: &[Write]) -> Outcome<Result<(), Refusal>> {
    let writes = writes.iter().filter(|write| write.rows().len() > 0);
    let jobs: Vec<Job> = match writes.map(|write| Job::prepare(session, write)).collect() {
        Err(Fault::Refused(refusal)) => return Ok(Err(refusal)),
        jobs => jobs?,
    };
    let Some(first) = jobs.first() else { return Ok(Ok(())) };
    let table = first.relation.table;

    let done = attempt(session, &jobs, |session| {
        jobs.iter().try_for_each(|job| job.run(session).map_err(|fault| fault.blame_rows(job.relation.table)))
    })?;
    let several_statements =
        || first.split.get() || jobs.iter().flat_map(|job| job.batches(job.write.values)).nth(1).is_some();
    let done = match done.map_err(|fault| fault.blame_rows(table)) {
        // One statement cannot see its own writes, so it is the second choice.
        Err(Fault::Refused(refusal)) if refusal.kind == RefusalKind::ForeignKey && several_statements() => {
            attempt(session, &jobs, |session| {
                session.run(&format!("SET LOCAL {WRITING} = ''"))?;
                statement::together(session, &jobs.iter().map(|job| (&job.relation, job.write)).collect::<Vec<_>>())
            })?
        }
        done => done,
    };
    match done.map_err(|fault| fault.blame_rows(table)) {
        Ok(()) => Ok(Ok(())),
        Err(Fault::Refused(refusal)) => Ok(Err(refusal)),
        Err(fault) => Err(fault),
    }
}

fn attempt(
    session: &mut Session,
    jobs: &[Job],
    work: impl FnOnce(&mut Session) -> Outcome<()>,
) -> Outcome<Outcome<()>> {
    let before = join(jobs.iter().flat_map(|job| job.before.clone()), "; ");
    let after = join(jobs.iter().flat_map(|job| job.after.clone()), "; ");
    session.attempt_between(
        &format!("SET CONSTRAINTS ALL DEFERRED; {before}"),
        work,
        // A table cannot be altered while checks are pending.
        &format!("SET CONSTRAINTS ALL IMMEDIATE; {after}"),
    )
}

impl<'a> Job<'a> {
    fn prepare(session: &mut Session, write: &'a Write<'a>) -> Outcome<Self> {
        let relation = Relation::of(&write.target.table)?;
        let (mut before, mut after) = (sequences::advance(&relation, write)?, Vec::new());
        let mut rewritten = relation.native.has_rules;
        // These changes are undone before anyone else can see them.
        for Firing { label, name, always, rewrites, ours } in firing(session, &relation, write.verb)? {
            if write.skip_triggers.contains(&name) {
                if !ours {
                    return Err(Fault::refused(&format!(
                        "only the owner of {label} can skip its trigger {name}; connect as that user or set triggers = \"run\""
                    )));
                }
                let (name, mode) = (quote(&name), if always { "ALWAYS" } else { "" });
                before.push(format!("ALTER TABLE ONLY {label} DISABLE TRIGGER {name}"));
                after.push(format!("ALTER TABLE ONLY {label} ENABLE {mode} TRIGGER {name}"));
            } else {
                rewritten |= rewrites;
            }
        }
        for (field, at) in relation.fields(write.columns)?.iter().zip(write.columns) {
            // An update has no OVERRIDING SYSTEM VALUE.
            if write.verb == Verb::Update && field.native.always && !keeps_key(write, *at) {
                let alter = format!("ALTER TABLE {} ALTER {} SET GENERATED", relation.name, field.name());
                before.push(format!("{alter} BY DEFAULT"));
                after.push(format!("{alter} ALWAYS"));
            }
        }
        Ok(Self { write, relation, before, after, rewritten, split: Cell::new(false) })
    }

    fn run(&self, session: &mut Session) -> Outcome<()> {
        let write = self.write;
        let unhinted = if self.rewritten { String::new() } else { write.target.id.to_string() };
        session.run(&format!("SET LOCAL {WRITING} = '{unhinted}'"))?;
        let fields = self.relation.fields(write.columns)?;
        let kinds: Vec<&Kind> = fields.iter().map(|field| &field.column.kind).collect();
        let mut rest = write.values;
        let pieces = write.values.chunks(COPY_ROWS * write.width().max(1)).filter(|_| write.verb == Verb::Insert);
        let mut data = pieces.map_while(|values| Some((values.len(), binary::copy_rows(&kinds, values)?))).peekable();
        if data.peek().is_some() {
            let (table, names) = (&self.relation.name, list(fields.iter().map(Field::name)));
            let data = data.map(|(count, data)| {
                rest = &rest[count..];
                data
            });
            let stored = session.copy(&format!("COPY {table} ({names}) FROM STDIN (FORMAT binary)"), data)?;
            check_count(&Write { values: &write.values[..write.values.len() - rest.len()], ..*write }, stored)?;
            self.split.set(!rest.is_empty());
        }
        self.batches(rest).try_for_each(|write| match self.relation.native.has_rules {
            true => statement::alone(session, &self.relation, &write),
            false => statement::together(session, &[(&self.relation, &write)]),
        })
    }

    fn batches(&self, values: &'a [&'a Value]) -> impl Iterator<Item = Write<'a>> {
        batches(values, self.write.width(), |value| value.size()).map(|values| Write { values, ..*self.write })
    }
}

/// The application's triggers that a write can fire, on the table and on its partitions.
fn firing(session: &mut Session, relation: &Relation, verb: Verb) -> Outcome<Vec<Firing>> {
    // The bits of `pg_trigger.tgtype`.
    const BEFORE_ROW: u8 = 1 | 2;
    const INSERT: u8 = 4;
    const DELETE: u8 = 8;
    const UPDATE: u8 = 16;
    if relation.table.triggers.is_empty() {
        return Ok(Vec::new());
    }
    let events = match verb {
        Verb::Insert => INSERT,
        Verb::Delete => DELETE,
        // A row that moves to another partition is deleted and inserted.
        Verb::Update if relation.native.partitioned => UPDATE | INSERT | DELETE,
        Verb::Update => UPDATE,
    };
    let table = format!("{}::regclass", literal(&relation.name));
    let names = list(relation.table.triggers.iter().map(|trigger| literal(&trigger.name)));
    session.select(&format!(
        "SELECT tgrelid::regclass::text AS label, tgname AS name, tgenabled = 'A' AS always,
                tgtype & {BEFORE_ROW} = {BEFORE_ROW} AS rewrites,
                (SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = tgrelid) AS ours
         FROM pg_trigger
         WHERE tgrelid IN (SELECT {table} UNION SELECT relid FROM pg_partition_tree({table}))
           AND tgname IN ({names}) AND tgenabled IN ('O', 'A') AND tgtype & {events} <> 0"
    ))
}
