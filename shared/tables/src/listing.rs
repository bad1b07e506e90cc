//! The review, the log and the bin, as an administrator reads them.

use std::collections::HashSet;

use branchline_model::{Key, Link, NodeId, Question, Row, Stamp, Tracked, Value, find_table};
use branchline_store::{Lock, Mode};

use crate::catalog::{Catalog, Reference, Synced};
use crate::package::table_named;
use crate::session::{Scope, Session};
use crate::state::history::{Batch, Event, Names, Values, names};
use crate::state::records::{Address, Shelf, following};
use crate::state::waiting::{Queue, Reason, Waiting};
use crate::work::Work;
use crate::{Item, Kind, Result, Selection, Version};

/// Items are read this many at a time, so that a slow reader holds no transaction open.
const STEP: usize = 1000;

/// A [`Selection`] that is quick to ask.
pub struct Filter<'a> {
    selection: &'a Selection,
    ids: Option<HashSet<u64>>,
}

impl<'a> Filter<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        Self { selection, ids: selection.ids.as_ref().map(|ids| ids.iter().copied().collect()) }
    }

    fn admits(&self, id: u64, kind: Kind, at: i64) -> bool {
        self.ids.as_ref().is_none_or(|ids| ids.contains(&id))
            && self.selection.kind.is_none_or(|wanted| wanted == kind)
            && self.selection.since.is_none_or(|since| at >= since)
    }

    /// Gives `each` what `read` makes of the chosen waiting rows, a step at a time, until it returns false.
    pub fn waiting<T>(
        &self,
        session: &mut Session,
        catalog: &Catalog,
        read: impl Fn(&mut Work<'_>, &Synced, Link, Vec<Waiting>) -> Result<Vec<T>>,
        each: &mut dyn FnMut(T) -> bool,
    ) -> Result<()> {
        let only = self.selection.table.as_ref().map(|name| table_named(catalog, name)).transpose()?;
        let queues = session.records(Mode::Read, |_, head| Ok(head.waiting.into_keys().collect::<Vec<_>>()))?;
        for table in catalog.tables.iter().filter(|table| only.is_none_or(|only| only == table.at)) {
            for (link, _) in queues.iter().copied().filter(|(_, id)| *id == table.id()) {
                let mut next = Some(Address::new());
                while let Some(start) = next {
                    let found;
                    (found, next) = session.transact(catalog, Mode::Read, Scope::Tables, |work| {
                        let (mut chosen, mut seen, mut next) = (Vec::new(), 0, None);
                        Queue { table: table.id(), link }.visit(&mut work.records, &start, |address, it| {
                            seen += 1;
                            next = (seen == STEP).then(|| following(&address));
                            chosen.extend(self.admits(it.id, kind(&it), it.since).then_some(it));
                            next.is_none()
                        })?;
                        Ok((read(work, table, link, chosen)?, next))
                    })?;
                    if !found.into_iter().all(&mut *each) {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }
}

fn kind(waiting: &Waiting) -> Kind {
    match waiting.reason {
        Reason::Asked(Question::Deletion { .. }) => Kind::Deletion,
        Reason::Asked(Question::Collision) => Kind::KeyCollision,
        Reason::Asked(Question::Difference) => Kind::Difference,
        Reason::Asked(Question::Conflict | Question::Recount) => Kind::Conflict,
        _ if waiting.change.lineage.dead => Kind::Deletion,
        _ => Kind::Held,
    }
}

pub fn review(
    session: &mut Session,
    catalog: &Catalog,
    selection: &Selection,
    each: &mut dyn FnMut(Item) -> bool,
) -> Result<()> {
    Filter::new(selection).waiting(session, catalog, items, each)
}

/// Waiting rows, each beside this node's row.
fn items(work: &mut Work<'_>, table: &Synced, _: Link, waiting: Vec<Waiting>) -> Result<Vec<Item>> {
    let mut waiting: Vec<(Key, Waiting)> = waiting.into_iter().map(|it| (Key::of(&it.change.key), it)).collect();
    waiting.sort_by(|a, b| a.0.cmp(&b.0));
    let tracked = work.tracked(table, &waiting.iter().map(|(key, _)| key).collect::<Vec<_>>())?;
    let living = waiting.iter().zip(&tracked).filter(|(_, ours)| ours.as_ref().is_some_and(Tracked::alive));
    let mut rows = work.rows(table, &living.map(|((key, _), _)| key).collect::<Vec<_>>(), Lock::None)?.into_iter();
    let stamps = waiting.iter().map(|(_, it)| it.change.latest()).chain(tracked.iter().flatten().map(Tracked::latest));
    let names = names(&mut work.records, stamps.map(|stamp| stamp.node))?;
    let (catalog, columns, key_names) = (work.catalog, table.slot_names(), table.key_names());
    let item = |((_, waiting), ours): ((Key, Waiting), Option<Tracked>)| {
        let mut kept = ours.filter(Tracked::alive).and_then(|ours| {
            let row = rows.next().flatten()?;
            let values = table.columns().filter_map(|(slot, _)| Some((slot, table.cells(&row).get(slot)?.clone())));
            Some(version(&names, &columns, (ours.latest(), values.collect())))
        });
        let (kind, change) = (kind(&waiting), waiting.change);
        let (stamp, dead) = (change.latest(), change.lineage.dead);
        let values = change.edits.into_iter().filter(|_| !dead).map(|edit| (edit.slot, edit.value));
        let mut other = version(&names, &columns, (stamp, values.collect()));
        let (column, cause) = explain((waiting.reason, dead), catalog, table, &other.node);
        let key = named_key(&key_names, change.key);
        // No values would read as a deletion, also in a table that is all key.
        for living in kept.iter_mut().chain((!dead).then_some(&mut other)).filter(|it| it.values.is_empty()) {
            living.values.clone_from(&key);
        }
        Item {
            id: waiting.id,
            run: None,
            kind,
            table: table.name.clone(),
            key,
            at: waiting.since,
            column,
            cause,
            kept,
            other: Some(other),
        }
    };
    let mut items: Vec<Item> = waiting.into_iter().zip(tracked).map(item).collect();
    show_ids(work, table, &mut items).map(|()| items)
}

/// Shows ids in place of the names of translated rows.
fn show_ids(work: &mut Work<'_>, table: &Synced, items: &mut [Item]) -> Result<()> {
    let fields = items.iter_mut().flat_map(|it| {
        it.key.iter_mut().chain(it.kept.iter_mut().chain(&mut it.other).flat_map(|version| &mut version.values))
    });
    show_ids_in(work, table, fields.collect())
}

pub fn show_ids_in(work: &mut Work<'_>, table: &Synced, mut fields: Vec<&mut (String, Value)>) -> Result<()> {
    for (column, _) in &table.named {
        let name = &table.target.table.columns[*column].name;
        let values: Vec<&mut Value> = fields.iter_mut().filter(|it| it.0 == *name).map(|it| &mut it.1).collect();
        let mut rows: Vec<Row> = values.iter().map(|value| vec![(*value).clone()]).collect();
        work.show_ids(&table.named, &[*column], &mut rows.iter_mut().collect::<Vec<_>>())?;
        values.into_iter().zip(rows.into_iter().flatten()).for_each(|(value, id)| *value = id);
    }
    Ok(())
}

/// The columns that follow a row of this table to another id.
pub fn followers(catalog: &Catalog, table: &Synced) -> String {
    let name = |it: &Reference| {
        format!(
            "{}.{}{}",
            it.child.target.table.name,
            it.child.column_names(),
            if it.soft { " (not declared)" } else { "" }
        )
    };
    match catalog.children_of(table).filter(|it| it.to_key).map(name).collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => "No column is known to refer to it".into(),
        names => format!("These columns refer to it, and follow: {names}"),
    }
}

pub fn explain(
    (reason, dead): (Reason, bool),
    catalog: &Catalog,
    table: &Synced,
    sender: &str,
) -> (Option<String>, String) {
    let cause = match reason {
        Reason::Refused { column, cause } => return (column, cause),
        Reason::Misfit { column, cause } => {
            let cause =
                format!("Column {column}: {cause}. It arrives by itself once the value or the column is changed.");
            return (Some(column), cause);
        }
        Reason::Asked(Question::Deletion { edited: false }) => {
            format!("Deleted at {sender}. Approve to delete it here, or reject to keep it everywhere.")
        }
        Reason::Asked(Question::Deletion { .. }) if !dead => format!(
            "Another row has taken its key at {sender}, which had not seen this node's changes to it. Approve to take that row, or reject to keep this one everywhere."
        ),
        Reason::Asked(Question::Deletion { edited: true }) => format!(
            "Deleted at {sender}, which had not seen this node's changes to it. Approve to delete it here, or reject to keep it everywhere."
        ),
        Reason::Asked(Question::Collision) if table.translated() => {
            format!("{sender} made another row with this id. It gets a free one at the next sync.")
        }
        Reason::Asked(Question::Collision) if table.serial_key && table.has_id() => format!(
            "{sender} made another row with this id. Approve to keep both, and from now on store any row of this table whose id is taken under a free one. {}. Correct that first with `references` if it is wrong.",
            followers(catalog, table)
        ),
        Reason::Asked(Question::Difference) if table.has_id() => format!(
            "It was already here and at {sender}, with other values. For the whole table: approve if such rows are the same record, and upstream's stands; reject if they are each node's own, and both are kept. {}.",
            followers(catalog, table)
        ),
        Reason::Asked(Question::Recount) => {
            "A node was restored and has changed a counter since. Approve to count its changes from before and after the restore, or reject to keep the value here.".into()
        }
        Reason::Asked(Question::Collision) if table.serial_key => format!(
            "{sender} made another row with this id. Both are kept. Give one of them a free id where it was made, and both will sync."
        ),
        Reason::Asked(Question::Collision) => format!(
            "{sender} made another row with this key. Change the key of one to keep both, or approve to let upstream's stand."
        ),
        Reason::Asked(Question::Difference) => format!(
            "It was already here and at {sender}, with other values. Change the key of one to keep both, or approve to let upstream's stand in all such rows of this table."
        ),
        Reason::Asked(Question::Conflict) => {
            format!("Edited both here and at {sender}. Approve to take that edit, or reject to keep this one.")
        }
        Reason::Asked(Question::Incomplete) => {
            "Only some of its columns arrived. The next sync asks for the rest.".into()
        }
    };
    (None, cause)
}

/// The log or the bin, oldest first.
pub fn history(
    session: &mut Session,
    catalog: &Catalog,
    shelf: Shelf,
    selection: &Selection,
    each: &mut dyn FnMut(Item) -> bool,
) -> Result<()> {
    past_events(session, shelf, selection, &mut |session, (_, batch), events| {
        let items = session.transact(catalog, Mode::Read, Scope::Records, |work| {
            let names = names(&mut work.records, events.iter().flat_map(|(_, it)| [it.kept.0.node, it.other.0.node]))?;
            let mut items: Vec<Item> =
                events.iter().map(|(id, event)| past_item(*id, event.clone(), batch, &names)).collect();
            table_named(catalog, &batch.table).map_or(Ok(()), |at| show_ids(work, &catalog.tables[at], &mut items))?;
            Ok(items)
        })?;
        Ok(items.into_iter().all(&mut *each))
    })
}

type EachBatch<'a> = &'a mut dyn FnMut(&mut Session, (u64, &Batch), Vec<(u64, Event)>) -> Result<bool>;

/// Gives `each` every batch with its first id, and its chosen events with theirs, until it returns false.
pub fn past_events(session: &mut Session, shelf: Shelf, selection: &Selection, each: EachBatch<'_>) -> Result<()> {
    let (filter, prefix, mut start) = (Filter::new(selection), shelf.at(&[]), Address::new());
    loop {
        let stored = session.records(Mode::Read, |records, _| records.range(&prefix, &start, 32))?;
        let Some((last, _)) = stored.last() else { return Ok(()) };
        start = following(last);
        for (address, packed) in stored {
            let (first, mut batch) = Batch::read(&address, &packed)?;
            // By name alone, since the table may be gone.
            let wanted = selection.table.as_ref().is_none_or(|name| find_table(name, &[&batch.table]).is_some())
                && selection.run.is_none_or(|run| run == batch.run);
            let events = (first..).zip(std::mem::take(&mut batch.events));
            let chosen: Vec<_> =
                events.filter(|(id, event)| wanted && filter.admits(*id, event.kind, batch.at)).collect();
            if !chosen.is_empty() && !each(session, (first, &batch), chosen)? {
                return Ok(());
            }
        }
    }
}

fn past_item(id: u64, event: Event, batch: &Batch, names: &Names) -> Item {
    let new_key = event.moved_to();
    let (kept, other) = (version(names, &batch.columns, event.kept), version(names, &batch.columns, event.other));
    let (winner, loser) = (&kept.node, &other.node);
    let cause = match (event.kind, event.slot) {
        (Kind::Deletion, _) => match new_key {
            Some(key) => format!("Its key was changed to ({}) at {winner}.", crate::relatives::spelled(&key)),
            None => format!("Deleted at {winner}."),
        },
        (Kind::Overwritten, _) => format!("Replaced by an edit at {winner}."),
        (_, Some(_)) if kept.values.is_empty() => {
            format!("The edit at {loser} came after {winner} had deleted the row.")
        }
        (_, Some(_)) => format!("The edit at {loser} lost to the edit at {winner}."),
        _ if other.values.is_empty() => format!("Deleted at {loser}, but kept because of changes at {winner}."),
        _ => format!("The row from {loser} gave way to the row from {winner}."),
    };
    Item {
        id,
        run: Some(batch.run),
        kind: event.kind,
        table: batch.table.clone(),
        key: named_key(&batch.key, event.key),
        at: batch.at,
        column: event.slot.and_then(|slot| batch.columns.get(slot).cloned()),
        cause,
        kept: (event.kind == Kind::Outdated).then_some(kept),
        other: Some(other),
    }
}

/// A table without a key has no names for it, and so shows none.
fn named_key(names: &[String], key: Row) -> Vec<(String, Value)> {
    names.iter().cloned().zip(key).collect()
}

fn version(names: &Names, columns: &[String], (stamp, values): Values) -> Version {
    let Stamp { node, .. } = stamp;
    let unnamed =
        |node: NodeId| if node == NodeId(0) { "another node".into() } else { format!("node {:016x}", node.0) };
    let values = values.into_iter().filter_map(|(slot, value)| Some((columns.get(slot)?.clone(), value))).collect();
    Version { node: names.get(&node).cloned().unwrap_or_else(|| unnamed(node)), stamp, values }
}
