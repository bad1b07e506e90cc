//! `review`, `log` and `bin`. Items stream out as events, so a list of any length takes little memory.

use std::sync::Arc;

use branchline_tables::{Decision, Kind, Replica, Selection};
use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, TimeDelta, Utc};

use crate::domain::Domain;
use crate::error::blocking;
use crate::sync::Work;
use crate::upkeep::write_decisions;
use crate::{Choice, Decided, Error, Events, Filter, Item, NotRestored, Reply, Restored, Result, TableRule, history};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum List {
    Review,
    Log,
    Bin,
}

impl List {
    fn kinds(self) -> &'static [Kind] {
        match self {
            Self::Review => &[Kind::Deletion, Kind::KeyCollision, Kind::Conflict, Kind::Difference, Kind::Held],
            Self::Log => &[Kind::Outdated],
            Self::Bin => &[Kind::Deletion, Kind::Overwritten],
        }
    }

    /// The kinds that come from the home's history, not from the database.
    fn history_kinds(self) -> &'static [&'static str] {
        if self == Self::Log { &[history::RUN, history::ERROR] } else { &[] }
    }

    fn select(self, filter: &Filter) -> Result<Selection> {
        let named = filter.kind.as_deref();
        let kind = self.kinds().iter().copied().find(|kind| Some(kind.name()) == named);
        if let Some(named) = named.filter(|named| kind.is_none() && !self.history_kinds().contains(named)) {
            let known: Vec<_> =
                self.kinds().iter().map(|kind| kind.name()).chain(self.history_kinds().to_vec()).collect();
            return Err(Error::usage(format!("This list has no kind {named:?}. Use one of: {}.", known.join(", "))));
        }
        if self == Self::Review && filter.run.is_some() {
            return Err(Error::usage("Only the bin and the log go by run. Leave out --run."));
        }
        let since = filter.since.as_deref().map(moment).transpose()?.map(|since| since.timestamp_micros());
        Ok(Selection { ids: None, table: filter.table.clone(), kind, since, run: filter.run, exact: false })
    }
}

/// A date or a time without a zone is local.
fn moment(text: &str) -> Result<DateTime<Utc>> {
    let text = text.trim();
    let ago = || Utc::now().checked_sub_signed(TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok()?);
    let local = || {
        let spaced = text.replacen('T', " ", 1);
        let mut forms = ["%F %T%.f", "%F %R"].iter();
        let time = forms.find_map(|form| NaiveDateTime::parse_from_str(&spaced, form).ok());
        let time = time.or_else(|| text.parse::<NaiveDate>().ok().map(NaiveDateTime::from))?;
        time.and_local_timezone(Local).earliest().map(|time| time.to_utc())
    };
    text.parse().ok().or_else(local).or_else(ago).ok_or_else(|| {
        Error::usage(format!(
            "{text:?} is not a time. Write 2026-03-31, \"2026-03-31 14:00\", or a span such as 2h or 7d."
        ))
        .at("since")
    })
}

pub(super) async fn list(domain: Domain, list: List, filter: &Filter, events: &Events) -> Result<Reply> {
    let (events, limit) = (events.clone(), filter.limit.unwrap_or(u64::MAX));
    let items = visit(domain, list, filter, move |at, item| at >= limit || events.list(item)).await?;
    Ok(Reply::Listed { items })
}

/// Gives `each` the items that the filter lets through, numbered from 0, until it returns false. It may block.
async fn visit(
    domain: Domain,
    list: List,
    filter: &Filter,
    each: impl Fn(u64, Item) -> bool + Clone + Send + 'static,
) -> Result<u64> {
    let selection = list.select(filter)?;
    let search = filter.search.as_ref().map(|text| text.trim().to_lowercase());
    let (found, mut items) = (move |item: &Item| search.as_ref().is_none_or(|text| item.mentions(text)), 0);
    if list == List::Log && selection.table.is_none() && selection.run.is_none() {
        let (source, kind, since) = (domain.clone(), filter.kind.clone(), selection.since);
        let (each, found) = (each.clone(), found.clone());
        items = blocking(move || {
            let wanted = history::items(&source)?.into_iter().filter(|item| {
                let recent = since.is_none_or(|since| item.at.timestamp_micros() >= since);
                recent && kind.as_ref().is_none_or(|kind| *kind == item.kind) && found(item)
            });
            Ok((0..).zip(wanted).map(|(at, item)| each(at, item)).take_while(|more| *more).count() as u64)
        })
        .await?;
    }
    if filter.kind.is_some() && selection.kind.is_none() {
        return Ok(items);
    }
    let read = match list {
        List::Review => Replica::review,
        List::Log => Replica::log,
        List::Bin => Replica::bin,
    };
    let mut listed = items;
    let stream = domain.with(move |replica| {
        // A second try, on a new connection, passes over what the first has listed.
        let mut seen = items;
        read(replica, &selection, &mut |item| {
            let Some(item) = Some(Item::from(item)).filter(&found) else { return true };
            seen += 1;
            let new = seen > listed;
            listed = listed.max(seen);
            !new || each(seen - 1, item)
        })?;
        Ok(listed)
    });
    stream.await
}

/// A search needs the items' values, so it is turned into their ids first.
async fn chosen(domain: &Domain, list: List, Choice { mut ids, filter, exact }: Choice) -> Result<Selection> {
    if ids.is_none() && filter.search.is_some() {
        let (sender, found) = std::sync::mpsc::channel();
        visit(domain.clone(), list, &filter, move |_, item| sender.send(item.id).is_ok()).await?;
        ids = Some(found.try_iter().collect());
    }
    Ok(Selection { ids, exact, ..list.select(&filter)? })
}

pub(super) async fn decide(domain: &Domain, decision: Decision, choice: Choice, events: &Events) -> Result<Reply> {
    let selection = chosen(domain, List::Review, choice).await?;
    let rules = || domain.with(|replica| Ok(replica.decided()?));
    let (work, before) = (Work::local(domain, events, Arc::new(())), rules().await?);
    let decided = work.run(move |replica, watch| Ok(replica.decide(&selection, decision, watch)?)).await?;
    let branchline_tables::Decided { settled, dependents, unsettled, waiting } = decided;
    let rules = rules().await?.into_iter().filter(|rule| !before.contains(rule));
    let rules = rules.map(|(table, key, value)| TableRule { table, key: key.into(), value: value.into() }).collect();
    // The decision holds without the file, and upkeep tries again.
    write_decisions(domain).await.unwrap_or_else(|error| events.note(error.message));
    Ok(Reply::Decided(Decided { settled, dependents, unsettled, waiting, rules }))
}

pub(super) async fn restore(domain: &Domain, choice: Choice, events: &Events) -> Result<Reply> {
    if choice.ids.is_none() && choice.filter.run.is_none() {
        return Err(Error::usage("Say what to restore: items by their numbers in `branchline bin list`, or --run ID."));
    }
    let selection = chosen(domain, List::Bin, choice).await?;
    let work = Work::local(domain, events, Arc::new(()));
    let restored = work.run(move |replica, watch| Ok(replica.restore(&selection, watch)?)).await?;
    let refused = restored.refused.into_iter().map(|(id, cause)| NotRestored { id, cause }).collect();
    Ok(Reply::Restored(Restored { rows: restored.rows, refused }))
}
