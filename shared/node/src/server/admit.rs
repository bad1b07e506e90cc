//! Decides who a caller is: a node with a certificate, or the holder of an invitation.

use std::iter::successors;
use std::time::SystemTime;

use branchline_link::{Caller, Connection, Fingerprint, Standing, random};
use branchline_model::NodeId;
use branchline_store::Mode;
use chrono::Utc;

use super::Server;
use super::visit::Visit;
use crate::config::DomainName;
use crate::domain::Domain;
use crate::roster::{Member, Roster, invited_as, with_splits};
use crate::sync::protocol::{Admitted, Hello, Invited, MANAGEMENT, Settled};
use crate::{Error, ErrorKind, Result, history};

impl Server {
    pub(super) async fn attend(&self, connection: &Connection, caller: &Caller, hello: Hello) {
        let Err(error) = self.admit(connection, caller, hello).await else { return };
        if connection.cutter().is_cancelled() {
            return;
        }
        let server = self.node.latest().name().to_owned();
        self.log.note(format!("Turned away {}: {error}", connection.peer()));
        // The caller has proved nothing yet, so it learns nothing about the database.
        let error = match error.kind {
            ErrorKind::Refused => Error::refused(format!("Refused by {server}: {error}")),
            _ => Error::unreachable(format!(
                "{server} is running but cannot use its database. Run `branchline status` there to see why."
            )),
        };
        connection.close_with(error.kind.fault(), &error.message).await;
    }

    async fn admit(&self, connection: &Connection, caller: &Caller, hello: Hello) -> Result<()> {
        if hello.domain == MANAGEMENT {
            return self.be_managed(connection, caller, hello).await;
        }
        let (config, name) = (self.node.latest(), DomainName(hello.domain));
        let unknown = || Error::refused(format!("unknown domain {:?}. Ask its administrator where that went.", name.0));
        if !config.domains.contains_key(&name) {
            return Err(unknown());
        }
        let domain = self.node.domain(&config, &name)?;
        if let Some(secret) = hello.invitation {
            return self.enrol(&domain, connection, caller, Fingerprint::of(&secret)).await;
        }
        let recognised = self.authority.recognise(caller, SystemTime::now());
        let (holder, standing) = recognised.ok_or_else(unknown_node)?;
        if holder.domain != domain.membership.domain {
            return Err(Error::refused(format!(
                "this node was not invited to the domain {name}. Join that one first."
            )));
        }
        // Entered before the roster is read, so that no revocation can fall between the two.
        let visitor = self.node.visitors.enter(NodeId(holder.node));
        let member = match in_good_standing(&domain, NodeId(holder.node), caller.key()).await? {
            Some(member) => member,
            None => self.readmit(&domain, &holder, caller.key()).await?,
        };
        let renew = || self.authority.issue(caller, &holder, SystemTime::now());
        let admitted = Admitted {
            server: domain.node_name().to_owned(),
            transfer_size: domain.config.transfer_size.unwrap_or_default().0,
            renewed_certificate: (standing == Standing::DueForRenewal).then(renew).transpose()?,
        };
        connection.trust();
        connection.send(&admitted).await?;
        let (version, key) = (hello.version, caller.key());
        Visit { server: self, connection, visitor: &visitor, domain, member, key, version, run: None }.serve().await;
        Ok(())
    }

    async fn enrol(&self, domain: &Domain, connection: &Connection, caller: &Caller, code: Fingerprint) -> Result<()> {
        let (node, key) = (invited_as(code), caller.key());
        // A wrong code is turned away without the domain's lock, and the code is claimed only once all else is ready.
        Roster::with(domain, Mode::Read, move |roster, tx| Ok(claim(roster, roster.get(tx, node)?, code, key))).await?;
        let charter = domain.with(|replica| Ok(replica.charter()?)).await?;
        let probe = u64::from_le_bytes(random()?);
        let member = Roster::with(domain, Mode::Fold, move |roster, tx| {
            let claimed = claim(roster, roster.get(tx, node)?, code, key).map(|member| Member { probe, ..member });
            claimed.iter().try_for_each(|member| roster.save(tx, member)).map(|()| claimed)
        });
        let member = member.await?;
        let all = Roster::with(domain, Mode::Read, |roster, tx| roster.all(tx).map(Ok)).await?;
        let original = |of: &Member| all.iter().find(|it| Some(it.node) == of.split_from);
        let namesakes = all.iter().filter(|other| other.is_named(&member.name));
        let lineage = namesakes.flat_map(|it| successors(original(it), |it| original(it)).take(all.len()));
        let originals = lineage.map(|it| it.node).collect();
        let earlier = with_splits(all, |other| other.is_named(&member.name));
        let replaces = earlier.iter().filter(|other| other.revoked).map(|other| other.node).collect();
        let (holder, server) = (member.holder(domain), domain.membership.node);
        let certificate = self.authority.issue(caller, &holder, SystemTime::now())?;
        connection
            .send(&Invited {
                domain: holder.domain,
                name: holder.name,
                certificate,
                charter,
                server,
                probe,
                replaces,
                originals,
            })
            .await?;
        match connection.receive().await? {
            Settled::Joined => {
                self.report(domain, history::RUN, &format!("{} joined from {}.", member.name, connection.peer()));
            }
            Settled::Released => {
                let release = Roster::with(domain, Mode::Fold, move |roster, tx| {
                    let unused = roster.get(tx, node)?.filter(|_| roster.contact(node).is_none());
                    unused.into_iter().try_for_each(|member| roster.save(tx, &Member { key: None, ..member })).map(Ok)
                });
                release.await?;
            }
        }
        connection.send(&()).await?;
        // Waits for the caller to hang up, so that the last answer is not lost with the connection.
        let _ = connection.receive::<()>().await;
        Ok(())
    }
}

/// The key that has claimed a code may do so again, even after it has expired, because its join may have crashed.
/// That ends with its first run: a second, empty database must never pass for the node that upstream knows.
fn claim(roster: &Roster, member: Option<Member>, code: Fingerprint, key: Fingerprint) -> Result<Member> {
    let why = match member.filter(|member| member.invitation == code) {
        None => "is not known here",
        Some(Member { revoked: true, .. }) => "was revoked, or replaced by a newer one",
        Some(Member { key: Some(other), node, .. }) if other != key || roster.contact(node).is_some() => {
            "has already been used"
        }
        Some(Member { key: None, expires, .. }) if expires < Utc::now() => "has expired",
        Some(member) => return Ok(Member { key: Some(key), ..member }),
    };
    Err(Error::refused(format!("this invitation {why}. Get a new one there with `branchline invite`.")))
}

/// `None` if there is no record that the node has joined.
pub(super) async fn in_good_standing(domain: &Domain, node: NodeId, key: Fingerprint) -> Result<Option<Member>> {
    match Roster::with(domain, Mode::Read, move |roster, tx| roster.get(tx, node).map(Ok)).await? {
        Some(member) if member.revoked => Err(member.refusal()),
        Some(member) if member.key == Some(key) => Ok(Some(member)),
        None | Some(Member { key: None, .. }) => Ok(None),
        Some(_) => Err(unknown_node()),
    }
}

pub(super) fn unknown_node() -> Error {
    Error::refused("this node is not known here. Ask for a new invitation and join again.")
}
