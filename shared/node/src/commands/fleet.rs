//! How each node below this one stands, at a few queries for every hundred.

use std::collections::HashMap;

use branchline_model::Link;
use branchline_store::Mode;
use branchline_tables::Backlog;
use chrono::{DateTime, Utc};
use tokio::task::block_in_place;

use crate::domain::Domain;
use crate::node::Node;
use crate::roster::{Member, Roster};
use crate::{Band, Downstream, NodeState, Result};

/// Each node's position describes every table, so they are not all in memory at once.
const AT_ONCE: usize = 100;

/// When the oldest change of a backlog was made. Where that is not known, it was no earlier than the last sync.
pub(super) fn behind_since(node: &Node, backlog: Backlog, last_sync: Option<DateTime<Utc>>) -> Option<DateTime<Utc>> {
    let since = match backlog.since {
        Some(micros) => DateTime::from_timestamp_micros(micros).or(last_sync),
        // `run` folds every few minutes.
        None if node.running => None,
        None => last_sync,
    };
    (backlog.rows > 0).then(|| since.unwrap_or_else(Utc::now))
}

pub(super) async fn describe_all(node: &Node, domain: &Domain, members: Vec<Member>) -> Result<Vec<Downstream>> {
    let (roster, mut nodes, mut names) = (Roster::of(domain), Vec::new(), HashMap::new());
    if members.iter().any(|member| member.split_from.is_some()) {
        let all = Roster::with(domain, Mode::Read, |roster, tx| roster.all(tx).map(Ok)).await?;
        names.extend(all.into_iter().map(|member| (member.node, member.name)));
    }
    for members in members.chunks(AT_ONCE) {
        let (mut links, mut behind) = (Vec::new(), Vec::new());
        for member in members {
            let (mut contact, visit) = block_in_place(|| (roster.contact(member.node), roster.visit(member.node)));
            let run = contact.as_mut().and_then(|contact| Some((contact.at, contact.position.take()?)));
            let (last_sync, position) = run.unzip();
            if let Some(position) = position.filter(|_| !member.revoked) {
                links.push((Link::Downstream(member.node), position));
                behind.push(nodes.len());
            }
            let latest = contact.into_iter().chain(visit).max_by_key(|contact| contact.at);
            let (last_contact, version) = latest.map(|contact| (contact.at, contact.version)).unzip();
            nodes.push(Downstream {
                name: member.name.clone(),
                state: state(node, member),
                split_from: member.split_from.and_then(|original| names.get(&original).cloned()),
                attributes: member.attributes.clone(),
                last_contact,
                version,
                backlog: None,
                last_sync,
                behind_since: None,
                band: (member.key.is_some() && !member.revoked).then_some(Band::Silent),
            });
        }
        if links.is_empty() {
            continue;
        }
        for (at, backlog) in behind.into_iter().zip(domain.with(move |replica| Ok(replica.backlogs(&links)?)).await?) {
            let it = &mut nodes[at];
            (it.backlog, it.behind_since) = (Some(backlog.rows), behind_since(node, backlog, it.last_sync));
            it.band = it.band.map(|_| Band::of(it.last_sync, it.behind_since));
        }
    }
    Ok(nodes)
}

fn state(node: &Node, member: &Member) -> NodeState {
    match member.key {
        _ if member.revoked => NodeState::Revoked,
        None if member.expires < Utc::now() => NodeState::Expired,
        None => NodeState::Invited,
        Some(_) if node.visitors.get(member.node).is_some() => NodeState::Connected,
        Some(_) => NodeState::Joined,
    }
}
