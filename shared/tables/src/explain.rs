//! Says in sentences what tracking knows of a table or a row, and why it is or is not syncing.

use branchline_model::{Direction, Key, Link, Row, Stamp, Tracked, Value, find_table, id_at_birth, match_names};
use branchline_store::{Lock, Mode};

use crate::catalog::{Catalog, Synced};
use crate::compare::query::{Answer, Ask, Query, Question, unexpected};
use crate::listing;
use crate::package::table_named;
use crate::position::unready;
use crate::session::{Scope, Session};
use crate::state::history::names;
use crate::state::neighbour::Neighbour;
use crate::state::roster::Roster;
use crate::state::waiting::Queue;
use crate::work::Work;
use crate::{Error, Explanation, NamedRow, Result, RowState, doctor};

pub fn explain(
    session: &mut Session,
    catalog: &Catalog,
    name: &str,
    typed: &[String],
    ask: Option<Ask<'_>>,
) -> Result<Explanation> {
    let (roster, head) = session.roster()?;
    let named = |other: &String| find_table(name, &[other]).is_some();
    let findings = |session: &mut Session| -> Result<Vec<String>> {
        let all = doctor::findings(session.store.as_mut(), &session.settings.rules, roster.clone(), Some(&head))?;
        Ok(all.into_iter().filter(|it| it.table.as_ref().is_some_and(named)).map(|it| it.what).collect())
    };
    let Ok(table) = table_named(catalog, name).map(|at| &catalog.tables[at]) else {
        let excluded =
            session.settings.rules.iter().any(|(table, rules)| named(table) && rules.direction == Direction::None);
        let mut here = findings(session)?;
        here.extend(excluded.then(|| "It is excluded: its direction is \"none\" in branchline.toml.".into()));
        if here.is_empty() {
            return Err(Error::Usage(format!("There is no table named \"{name}\" here. Check its spelling.")));
        }
        return Ok(Explanation { here, upstream: None, state: RowState::NotSynced });
    };
    let key = (!typed.is_empty()).then(|| key_from(session, catalog, table, typed)).transpose()?;
    let (mut here, state) =
        describe(session, catalog, table, key.as_ref(), catalog.has_upstream.then_some(Link::Upstream))?;
    if key.is_none() {
        here.extend(findings(session)?);
    }
    let upstream = ask.zip(id_upstream(roster, table)).map(|(ask, table)| {
        match ask(Query { table, question: Question::Explain(key) })?.0 {
            Answer::Explain(lines) => Ok(lines),
            _ => Err(unexpected()),
        }
    });
    Ok(Explanation { here, upstream: upstream.transpose()?, state })
}

fn id_upstream(roster: Roster, table: &Synced) -> Option<u32> {
    let shapes = roster.upstream?;
    let at = match_names(&[&table.name], &shapes.iter().map(|it| &it.name).collect::<Vec<_>>()).pop()??;
    Some(shapes[at].id)
}

pub fn both_rows(
    session: &mut Session,
    catalog: &Catalog,
    name: &str,
    typed: &[String],
    ask: Ask<'_>,
) -> Result<[NamedRow; 2]> {
    let table = &catalog.tables[table_named(catalog, name)?];
    let key = key_from(session, catalog, table, typed)?;
    let query = |table| ask(Query { table, question: Question::Row(key.clone()) });
    let theirs = match id_upstream(session.roster()?.0, table).map(query).transpose()?.map(|reply| reply.0) {
        Some(Answer::Row(row)) => row,
        Some(_) => return Err(unexpected()),
        None => None,
    };
    session.transact(catalog, Mode::Read, Scope::Tables, |work| {
        let mut rows = [named_row(work, table, &key)?, theirs.clone()];
        listing::show_ids_in(work, table, rows.iter_mut().flatten().flatten().collect()).map(|()| rows)
    })
}

/// The synced columns of a real row.
pub fn named_row(work: &mut Work<'_>, table: &Synced, key: &Key) -> Result<NamedRow> {
    Ok(work.rows(table, &[key], Lock::None)?.pop().flatten().map(|row| {
        let cells =
            table.columns().filter_map(|(slot, it)| Some((it.name.clone(), table.cells(&row).get(slot)?.clone())));
        table.key_names().into_iter().zip(row.iter().cloned()).chain(cells).collect()
    }))
}

fn key_from(session: &mut Session, catalog: &Catalog, table: &Synced, typed: &[String]) -> Result<Key> {
    let wrong = || {
        Error::Usage(match table.keyless() {
            true => format!("Table {} has no key, so no single row can be named.", table.name),
            false => format!(
                "That is no key of {}. Give one value for each of: {}.",
                table.name,
                table.key_names().join(", ")
            ),
        })
    };
    let value = |(text, column): (&String, &usize)| {
        let number = text.trim().parse().ok().filter(|id: &i64| id.to_string() == text.trim()).map(Value::Int);
        let mut guesses = number.into_iter().chain([Value::Text(text.clone()), Value::Decimal(text.clone())]);
        guesses.find_map(|mut value| table.fit(&mut value, *column, catalog.engine).ok().map(|()| value))
    };
    let key: Option<Row> = typed.iter().zip(&table.target.key).map(value).collect();
    let key = key.filter(|_| !typed.is_empty() && typed.len() == table.target.key.len()).ok_or_else(wrong)?;
    session.transact(catalog, Mode::Read, Scope::Records, |work| {
        let mut key = key.clone();
        work.name_rows(&table.named, &table.target.key, &mut [&mut key]).map(|()| Key::of(&key))
    })
}

/// `link` leads to the node at the other end of the question, if there is one.
pub fn describe(
    session: &mut Session,
    catalog: &Catalog,
    table: &Synced,
    key: Option<&Key>,
    link: Option<Link>,
) -> Result<(Vec<String>, RowState)> {
    session.transact(catalog, Mode::Read, Scope::Tables, |work| {
        let mut lines = Vec::from_iter(match table.rules.direction {
            Direction::Up => Some("This table is only uploaded.".to_string()),
            Direction::Down => Some("This table is only downloaded.".into()),
            Direction::Both | Direction::None => None,
        });
        if unready(work, link.unwrap_or(Link::Upstream))?.contains(&table.id()) {
            lines.push("This relay has not had the table from its own upstream yet. Sync the relay first.".into());
        }
        let queues = work.head.waiting.iter().filter(|((_, id), _)| *id == table.id());
        let queues: Vec<(Link, u64)> = queues.map(|((link, _), counts)| (*link, counts.total())).collect();
        let Some(key) = key.filter(|key| **key != Key::default()) else {
            let (rows, waiting) = (work.head.tally(table.id()).rows, queues.iter().map(|it| it.1).sum::<u64>());
            let key =
                if table.keyless() { "no key".into() } else { format!("the key ({})", table.key_names().join(", ")) };
            lines.push(format!("It syncs, with {key}. Rows tracked: {rows}. Rows that wait for review: {waiting}."));
            lines.extend(
                table.translated().then(|| format!("Its ids are translated. {}.", listing::followers(catalog, table))),
            );
            return Ok((lines, RowState::Table));
        };
        let tracked = work.tracked(table, &[key])?.pop().flatten();
        let row = work.rows(table, &[key], Lock::None)?.pop().flatten();
        let sight = row.as_ref().map(|row| table.sight(row));
        match &tracked {
            Some(tracked) => history(work, table, (key, tracked), link, &mut lines)?,
            None if row.is_none() => lines.push("No row has ever had this key here.".into()),
            None => {}
        }
        if work.compare(table, tracked.as_ref(), sight.as_ref(), &work.no_clue()).is_some() {
            let what = if row.is_some() { "has changed" } else { "has been deleted" };
            lines.push(format!(
                "The row {what} since it was last synced. If a sync does not notice, run `branchline recover`."
            ));
        }
        // A node is told only of its own rows that wait.
        for (from, _) in
            queues.into_iter().filter(|(from, _)| link.is_none_or(|to| to == Link::Upstream || to == *from))
        {
            if let Some(waiting) =
                (Queue { table: table.id(), link: from }).get(&mut work.records, [key])?.pop().flatten()
            {
                let (id, sender) = (waiting.id, who(work, waiting.change.latest())?);
                lines.push(format!(
                    "A change waits as review item {id}. {}",
                    listing::explain((waiting.reason, waiting.change.lineage.dead), catalog, table, &sender).1
                ));
            }
        }
        let state =
            if row.is_some() { RowState::Living } else { tracked.map_or(RowState::Unknown, |_| RowState::Tombstone) };
        Ok((lines, state))
    })
}

fn who(work: &mut Work<'_>, stamp: Stamp) -> Result<String> {
    Ok(names(&mut work.records, [stamp.node])?.remove(&stamp.node).unwrap_or("upstream".into()))
}

fn history(
    work: &mut Work<'_>,
    table: &Synced,
    (key, row): (&Key, &Tracked),
    link: Option<Link>,
    lines: &mut Vec<String>,
) -> Result<()> {
    let place = |work: &mut Work<'_>, it: Stamp| {
        who(work, it).map(|who| format!("at {who}, {}", Value::Instant(it.time - it.time % 1_000_000)))
    };
    let (born, began) = (
        place(work, row.lineage.birth)?,
        if row.lineage.found { "It was already there when tracking began" } else { "It was inserted" },
    );
    lines.push(format!("{began} {born}."));
    let mut here = key.values()?;
    let at_birth: Vec<Value> = here.iter().map(|it| id_at_birth(it).map_or(it.clone(), Value::Int)).collect();
    work.show_ids(&table.named, &table.target.key, &mut [&mut here])?;
    if here != at_birth {
        let spell = |key: &Row| key.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
        lines.push(format!("Its key is ({}) here, and was ({}) at birth.", spell(&here), spell(&at_birth)));
    }
    let latest = row.latest();
    let changed: Vec<&str> = table
        .columns()
        .filter(|(slot, _)| row.cell(*slot).mark.stamp == latest)
        .map(|(_, it)| it.name.as_str())
        .collect();
    if !row.alive() {
        let what = if row.moved_to.is_some() { "Its key was changed" } else { "It was deleted" };
        lines.push(format!("{what} {}, and is a tombstone.", place(work, row.mark.stamp)?));
    } else if latest > row.lineage.birth {
        let what = if changed.is_empty() {
            "It was kept after a deletion".into()
        } else {
            format!("It last changed ({})", changed.join(", "))
        };
        lines.push(format!("{what} {}.", place(work, latest)?));
    }
    if let Some(link) = link.filter(|link| table.sends(*link)) {
        let confirmed = Neighbour::load(&mut work.records, link)?.confirmed(table.id()).seq;
        let other = if link == Link::Upstream { "Upstream" } else { "Your node" };
        let due = row.marks().any(|mark| mark.due(link, confirmed));
        lines.push(format!("{other} has {} of it from here.", if due { "yet to get the latest" } else { "had all" }));
    }
    Ok(())
}
