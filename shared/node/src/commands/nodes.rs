//! `invite`, `admin invite` and `node`: the nodes below this one.

use std::collections::BTreeMap;
use std::time::Duration;

use branchline_link::{Fingerprint, Invitation, clear_spools, random};
use branchline_store::Mode;
use chrono::{DateTime, TimeDelta, Utc};

use super::fleet::describe_all;
use crate::access::Administrators;
use crate::config::{NodeName, UserName};
use crate::domain::Domain;
use crate::error::{Blame, blocking};
use crate::node::Node;
use crate::roster::{Member, Roster, invited_as, with_splits};
use crate::sync::protocol::MANAGEMENT;
use crate::{Downstream, Error, Events, Invite, Invited, Reply, Result, history};

/// Long enough for a weekend between the office that invites and the shop that joins.
const INVITATION_LASTS: &str = "3 days";
/// Of one node's attributes together, which share a record.
const MOST_ATTRIBUTE_BYTES: usize = 16 << 10;

pub(super) async fn invite(node: &Node, domain: &Domain, invite: Invite, events: &Events) -> Result<Reply> {
    let NodeName(name) = invite.node.parse().blame("node")?;
    let (address, expires) = terms(node, invite.address, invite.expires)?;
    if name.to_lowercase() == domain.node_name().to_lowercase() {
        return Err(Error::usage(format!("{name} is this node's own name. Choose another for the branch.")).at("node"));
    }

    let earlier = members(domain).await?.into_iter().find(|member| member.is_named(&name) && !member.revoked);
    if earlier.as_ref().is_some_and(|earlier| earlier.key.is_some()) && !invite.replace {
        return Err(Error::usage(format!(
            "{name} has already joined. Choose another name, or add --replace to revoke it and give its place to a new \
             machine."
        ))
        .at("node"));
    }
    let mut attributes = earlier.as_ref().map(|earlier| earlier.attributes.clone()).unwrap_or_default();
    assign(&mut attributes, &invite.attributes).blame("attributes")?;
    let home = node.home.clone();
    let (pin, secret) = (blocking(move || Ok(home.authority()?.pin())).await?, random()?);
    if let Some(earlier) = earlier {
        shut_out(node, domain, earlier, events).await?;
    }
    let invitation = Fingerprint::of(&secret);
    let member = Member {
        node: invited_as(invitation),
        name: name.clone(),
        attributes,
        invitation,
        expires,
        key: None,
        revoked: false,
        split_from: None,
        probe: 0,
    };
    Roster::with(domain, Mode::Fold, move |roster, tx| roster.save(tx, &member).map(Ok)).await?;
    let code = Invitation { address: address.clone(), domain: domain.name.0.clone(), pin, secret }.to_string();
    Ok(Reply::Invited(Invited { code, node: name, address, expires }))
}

pub(super) async fn invite_administrator(
    node: &Node,
    name: &str,
    address: Option<String>,
    expires: Option<String>,
) -> Result<Reply> {
    let UserName(name) = name.parse().blame("user")?;
    node.chosen(&*node.reload()?, None)?;
    let ((address, expires), home) = (terms(node, address, expires)?, node.home.clone());
    let (pin, secret) = (blocking(move || Ok(home.authority()?.pin())).await?, random()?);
    Administrators::of(&node.home).invite(name.clone(), Fingerprint::of(&secret), expires).await?;
    let code = Invitation { address: address.clone(), domain: MANAGEMENT.into(), pin, secret }.to_string();
    Ok(Reply::Invited(Invited { code, node: name, address, expires }))
}

/// Where an invitation leads, and until when.
fn terms(node: &Node, address: Option<String>, lasts: Option<String>) -> Result<(String, DateTime<Utc>)> {
    let lasts = lasts.as_deref().unwrap_or(INVITATION_LASTS);
    let span = humantime::parse_duration(lasts).ok().and_then(|span| TimeDelta::from_std(span).ok());
    let expires = span.and_then(|span| Utc::now().checked_add_signed(span));
    let expires = expires
        .ok_or_else(|| Error::usage(format!("{lasts:?} is not a span of time. Write 30m, 12h or 7d.")).at("expires"))?;
    let listen = node.latest().listen.clone().ok_or_else(|| {
        let config = node.home.config();
        Error::usage(format!("This node takes no connections. Add listen = \"0.0.0.0:7420\" to {}.", config.display()))
    })?;
    Ok((address.map_or_else(|| listen.seen_from_outside(), |address| address.parse()).blame("address")?.0, expires))
}

/// An empty value removes the attribute.
fn assign(attributes: &mut BTreeMap<String, String>, assignments: &[String]) -> Result<()> {
    for assignment in assignments {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        match assignment.split_once('=') {
            Some((name, "")) if is_name(name) => attributes.remove(name),
            Some((name, value)) if is_name(name) => attributes.insert(name.to_owned(), value.to_owned()),
            _ => {
                return Err(Error::usage(format!(
                    "{assignment:?} is not an attribute. Write NAME=VALUE, as in branch=7."
                )));
            }
        };
    }
    if attributes.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MOST_ATTRIBUTE_BYTES {
        return Err(Error::usage(format!("A node's attributes may take {MOST_ATTRIBUTE_BYTES} bytes. Shorten them.")));
    }
    Ok(())
}

/// One for each name: the present node, or else the last that was revoked.
async fn members(domain: &Domain) -> Result<Vec<Member>> {
    let mut members = Roster::with(domain, Mode::Read, |roster, tx| roster.all(tx).map(Ok)).await?;
    members.dedup_by(|later, first| later.revoked && later.is_named(&first.name));
    Ok(members)
}

async fn named(domain: &Domain, name: &str) -> Result<Member> {
    let found = members(domain).await?.into_iter().find(|member| member.is_named(name));
    found.ok_or_else(|| Error::usage(format!("{} has no node {name:?}. See `branchline node list`.", domain.name)))
}

async fn describe(node: &Node, domain: &Domain, member: Member) -> Result<Reply> {
    let found = describe_all(node, domain, vec![member]).await?.pop();
    found.map(Reply::Node).ok_or_else(|| Error::failed("The node is gone. See `branchline node list`."))
}

pub(super) async fn list(node: &Node, domain: &Domain) -> Result<Vec<Downstream>> {
    describe_all(node, domain, members(domain).await?).await
}

pub(super) async fn set(node: &Node, domain: &Domain, name: String, assignments: &[String]) -> Result<Reply> {
    let (found, assignments) = (named(domain, &name).await?, assignments.to_vec());
    let member = Roster::with(domain, Mode::Fold, move |roster, tx| {
        let mut member = roster.get(tx, found.node)?.unwrap_or_else(|| found.clone());
        match assign(&mut member.attributes, &assignments) {
            Ok(()) => roster.save(tx, &member).map(|()| Ok(member)),
            Err(error) => Ok(Err(error.at("attributes"))),
        }
    });
    describe(node, domain, member.await?).await
}

pub(super) async fn revoke(node: &Node, domain: &Domain, name: String, events: &Events) -> Result<Reply> {
    let member = shut_out(node, domain, named(domain, &name).await?, events).await?;
    describe(node, domain, member).await
}

/// Also whatever was split from it, or else a copy of its home would be a way round.
async fn shut_out(node: &Node, domain: &Domain, member: Member, events: &Events) -> Result<Member> {
    let member = shut_out_one(node, domain, member).await?;
    loop {
        // Read again each time, since one that is still in may split meanwhile.
        let all = Roster::with(domain, Mode::Read, |roster, tx| roster.all(tx).map(Ok)).await?;
        let Some(copy) = with_splits(all, |it| it.node == member.node).into_iter().find(|it| !it.revoked) else {
            return Ok(member);
        };
        let copy = shut_out_one(node, domain, copy).await?;
        events.note(format!("{} began as a copy of {}, so it is revoked too.", copy.name, member.name));
    }
}

async fn shut_out_one(node: &Node, domain: &Domain, member: Member) -> Result<Member> {
    let (roster, member) = (Roster::of(domain), Member { revoked: true, ..member });
    tokio::task::block_in_place(|| roster.save_copy(&member))?;
    node.visitors.get(member.node).inspect(|visitor| visitor.revoked.cancel());
    // This waits for the domain's lock, so once it is through no run of that node can still commit.
    let revoked = member.clone();
    Roster::with(domain, Mode::Fold, move |roster, tx| roster.save(tx, &revoked).map(Ok)).await?;
    if member.key.is_some() {
        history::record(domain, history::RUN, &format!("{} was revoked.", member.name));
    }
    // Only `run` knows that nothing uses the spools any more. One that cannot go yet only takes space.
    if node.running {
        let _ = clear_spools(&roster.folder(member.node), Duration::ZERO);
    }
    Ok(member)
}
