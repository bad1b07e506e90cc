//! `set`, `tables` and `connect`: `branchline.toml` without a text editor.

use std::collections::BTreeMap;

use branchline_store::Severity;
use toml_edit::{Array, InlineTable, Value};

use crate::config::{Address, Editor};
use crate::domain::Domain;
use crate::error::Blame;
use crate::node::Node;
use crate::setup::Setup;
use crate::sync::reach;
use crate::{Error, Events, Finding, Reply, Result, Setting, Table, Tables};

const OF_A_DOMAIN: [&str; 5] = ["upstream", "transfer_size", "deletions", "capture", "bin_days"];
/// The rest of a table's rules come from upstream.
const OF_A_TABLE_DOWNSTREAM: [&str; 2] = ["deletions", "triggers"];
const LISTS: [&str; 4] = ["upstream", "exclude_columns", "counters", "key"];

/// Saves all of the values or none.
pub(super) async fn set(
    node: &Node,
    domain: &Domain,
    table: Option<String>,
    values: BTreeMap<String, Option<Setting>>,
    events: &Events,
) -> Result<Reply> {
    let mut setup = Setup::begin(&node.home, events).await?;
    let table = table.map(|table| setup.editor.section_of(&domain.name, &table));
    let mut known = if table.is_some() { problems(domain).await? } else { Vec::new() };
    for (key, value) in values {
        let try_out = async {
            change(&mut setup.editor, domain, table.as_deref(), &key, value)?;
            let changed = node.domain(&setup.editor.checked()?, &domain.name)?;
            let now = if table.is_some() { problems(&changed).await? } else { Vec::new() };
            let caused = now.iter().find(|problem| !known.contains(problem)).map(Error::usage);
            caused.map_or(Ok(now), Err)
        };
        known = try_out.await.blame(&key)?;
    }
    setup.editor.save()?;
    Ok(Reply::Settings(node.reload()?.describe()))
}

async fn problems(domain: &Domain) -> Result<Vec<String>> {
    let mut findings = domain.with(|replica| Ok(replica.findings()?)).await?;
    findings.retain(|finding| finding.severity == Severity::Problem);
    Ok(Finding::sorted(findings).iter().map(Finding::to_string).collect())
}

fn change(editor: &mut Editor, domain: &Domain, table: Option<&str>, key: &str, value: Option<Setting>) -> Result<()> {
    let (name, value) = (domain.name.0.as_str(), value.map(|value| spell(key, value)));
    let keys = match (table, key) {
        (Some(_), _) if domain.membership.enrolment.is_some() && !OF_A_TABLE_DOWNSTREAM.contains(&key) => {
            return Err(Error::usage(format!("A table's {key} is set at head office, and flows down from there.")));
        }
        (Some(table), _) => vec!["domains", name, "tables", table, key],
        (None, "listen") => vec![key],
        (None, "live") if value.is_none() => vec!["domains", name, "schedule"],
        (None, "live") => vec!["domains", name, "schedule", key],
        (None, _) if OF_A_DOMAIN.contains(&key) => vec!["domains", name, key],
        (None, _) => {
            let known = OF_A_DOMAIN.join(", ");
            return Err(Error::usage(format!("{key:?} cannot be set. Use listen, live, {known}, or name a table.")));
        }
    };
    match value {
        Some(value) => editor.set(&keys, value),
        None => editor.remove(&keys),
    }
    Ok(())
}

fn spell(key: &str, value: Setting) -> Value {
    match value {
        Setting::Flag(flag) => flag.into(),
        Setting::Text(text) if LISTS.contains(&key) => Array::from_iter(text.split(',').map(str::trim)).into(),
        Setting::Text(text) => text.trim().parse::<i64>().map_or_else(|_| text.trim().into(), Value::from),
        Setting::List(list) => Array::from_iter(list).into(),
        Setting::Map(map) => InlineTable::from_iter(map).into(),
    }
}

pub(super) async fn tables(domain: &Domain) -> Result<Reply> {
    let describe =
        |branchline_tables::Ruled { name, synced, columns, key, rules }| Table { name, synced, columns, key, rules };
    let tables = domain.with(|replica| Ok(replica.tables()?)).await?.into_iter().map(describe).collect();
    Ok(Reply::Tables(Tables { head_office: domain.membership.enrolment.is_none(), tables }))
}

/// A new address that works takes the place of the first. One that is listed already changes nothing.
pub(super) async fn connect(node: &Node, mut domain: Domain, server: Option<String>, events: &Events) -> Result<Reply> {
    let asked = server.map(|server| server.parse::<Address>()).transpose().blame("server")?;
    let listed = domain.config.upstream.clone();
    domain.config.upstream = asked.clone().map_or_else(|| listed.clone(), |asked| vec![asked]);
    let connected = reach(&domain).await?;
    if let Some(new) = asked.filter(|asked| !listed.contains(asked)) {
        let addresses = [new].into_iter().chain(listed.into_iter().skip(1)).map(|address| address.0);
        let values = [("upstream".to_owned(), Some(Setting::List(addresses.collect())))];
        set(node, &domain, None, values.into(), events).await?;
    }
    Ok(Reply::Connected(connected))
}
