//! `join`: enrols with an invitation and creates the missing tables.
//!
//! The node's key is on disk before the code is claimed, so a join that crashes can be repeated. One that fails
//! gives the code back and leaves nothing behind.

use branchline_link::{self as link, Connection, Dialler, Fingerprint, Invitation, Keep, files};
use branchline_model::{Deletions, NodeId};
use branchline_store::{Create, Location, Mode};
use branchline_tables::{Identity, Replica};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use tokio::task::block_in_place;

use super::heir::{Applying, Found};
use super::setup::{capture, first_settings, keep};
use crate::config::{Address, DomainName, Listen};
use crate::error::Blame;
use crate::home::{Enrolment, Lock, Membership};
use crate::node::Node;
use crate::roster::{forget_all, invited_as, lapse_all};
use crate::setup::Setup;
use crate::site::Site;
use crate::sync::protocol::{Hello, Invited, MANAGEMENT, Settled};
use crate::{Enrolled, Error, Events, Finding, Join, Reply, Result, VERSION};

struct Applicant {
    setup: Setup,
    name: DomainName,
    invitation: Invitation,
    node: NodeId,
    address: Address,
    location: Location,
    keep: Keep,
    /// Who this home has been so far.
    earlier: Option<Membership>,
    /// Whether anything, here or upstream, may depend on the key: then it must stay for another try.
    committed: bool,
}

pub(super) async fn join(node: &Node, named: Option<&str>, join: Join, events: &Events) -> Result<Reply> {
    let invitation: Invitation = join.code.parse().blame("code")?;
    if invitation.domain == MANAGEMENT {
        return Err(Error::usage("That is an administrator's code. Use it with `branchline remote add`.").at("code"));
    }
    let location: Location = join.database.parse().blame("database")?;
    let address: Address = join.server.as_deref().unwrap_or(&invitation.address).parse().blame("server")?;
    let name: DomainName = named.unwrap_or(&invitation.domain).parse().blame("domain")?;
    let listen = join.listen.as_deref().map(str::parse::<Listen>).transpose().blame("listen")?;
    if let Some(rule) = &join.deletions {
        Deletions::deserialize(rule.as_str().into_deserializer()).map_err(|_: serde::de::value::Error| {
            Error::usage(format!("{rule:?} is not a rule for deletions. Use review, guarded, apply or ignore."))
                .at("deletions")
        })?;
    }
    let mut setup = Setup::begin(&node.home, events).await?;
    let earlier = node.home.membership(&name)?;
    if earlier.as_ref().is_some_and(|membership| membership.enrolment.is_none()) {
        return Err(Error::usage(format!(
            "This home is the head office of {name}. Give the branch a --home of its own."
        )));
    }
    let before = setup.editor.preview()?;
    if let Some(domain) = before.domains.get(&name).filter(|domain| domain.database.to_string() != location.to_string())
    {
        return Err(Error::usage(format!(
            "This home already has the domain {name}, in {}. Run `branchline leave` first, or use another --home.",
            domain.database
        )));
    }
    let _turn = match earlier {
        Some(_) => Some(Lock::take(&node.home.turn_file(&name), events).await?),
        None => None,
    };
    listen.inspect(|listen| setup.editor.set(&["listen"], &listen.0));
    setup.set(&name, "database", location.to_string());
    setup.set(&name, "upstream", toml_edit::Array::from_iter([&address.0]));
    join.deletions.inspect(|rule| setup.set(&name, "deletions", rule));

    let new_file = match &location {
        Location::Sqlite(path) if path.symlink_metadata().is_err() => Some(path.clone()),
        _ => None,
    };
    let committed = node.home.folder(&name).exists();
    let (id, keep) = (invited_as(Fingerprint::of(&invitation.secret)), keep(join.keychain));
    let mut applicant = Applicant { setup, name, invitation, node: id, address, location, keep, earlier, committed };
    let outcome = applicant.enrol().await;
    if outcome.is_err() && !applicant.committed {
        block_in_place(|| node.home.forget(&applicant.name))?;
    }
    if let Some(path) = new_file.filter(|_| outcome.is_err()) {
        for ending in ["", "-journal", "-wal", "-shm"] {
            let mut file = path.clone().into_os_string();
            file.push(ending);
            // The error that matters is the one that stopped the join.
            let _ = std::fs::remove_file(file);
        }
    }
    // Ends the pause of a live domain that upstream has been refusing.
    node.config.send_modify(|_| {});
    outcome.map(Reply::Joined)
}

impl Applicant {
    async fn enrol(&mut self) -> Result<Enrolled> {
        block_in_place(|| self.location.open(Create::IfMissing).map(drop)).blame("database")?;
        let connection = self.dial().await?;
        let was_committed = std::mem::replace(&mut self.committed, true);
        let invited = connection
            .receive()
            .await
            .inspect_err(|error| {
                self.committed = was_committed || !matches!(error, link::Error::Told(..));
            })
            .blame("code")?;
        let enrolled = block_in_place(|| self.install(invited));
        if enrolled.is_err()
            && was_committed
            && self.setup.home.membership(&self.name)?.is_some_and(|it| it.node == self.node)
        {
            // This home has become that node, and must keep its place.
            return enrolled;
        }
        connection.tell(&if enrolled.is_ok() { Settled::Joined } else { Settled::Released }).await;
        if connection.receive::<()>().await.is_ok() && enrolled.is_err() {
            self.committed = was_committed;
        }
        enrolled
    }

    /// A home that joins again gets a new key, and keeps the old one until it has.
    fn generation(&self) -> u32 {
        let Some(Membership { node, enrolment: Some(enrolment), .. }) = &self.earlier else { return 0 };
        enrolment.generation + u32::from(*node != self.node)
    }

    async fn dial(&self) -> Result<Connection> {
        let (home, invitation) = (&self.setup.home, &self.invitation);
        let key = block_in_place(|| {
            files::create_folder(&home.folder(&self.name))?;
            home.ensure_authority(self.keep)?;
            home.ensure_node_key(&self.name, self.generation(), self.keep)
        })?;
        let hello =
            Hello { domain: invitation.domain.clone(), version: VERSION.into(), invitation: Some(invitation.secret) };
        let dialled = Dialler::new(invitation.pin, &key, key.self_signed()?)?.dial(&self.address.0, &hello).await;
        dialled.map_err(|error| {
            let Error { kind, message, .. } = error.into();
            Error::new(kind, format!("{message} The code is still good; --server HOST:PORT dials elsewhere."))
                .at("server")
        })
    }

    /// A home joins again only in its own place, so that a code for another branch cannot rename it.
    fn check_place(&self, invited: &Invited) -> Result<()> {
        let Some(earlier @ Membership { enrolment: Some(enrolment), .. }) = &self.earlier else { return Ok(()) };
        let same_place = enrolment.name.to_lowercase() == invited.name.to_lowercase()
            || earlier.ids().any(|node| invited.replaces.contains(&node) || invited.originals.contains(&node));
        if earlier.domain == invited.domain && same_place {
            return Ok(());
        }
        Err(Error::usage(format!(
            "This home already has the domain {}, as the node {}, and this code is for another. Run `branchline leave` \
             first, or use another --home.",
            self.name, enrolment.name
        )))
    }

    fn install(&mut self, invited: Invited) -> Result<Enrolled> {
        self.check_place(&invited)?;
        let (node, pin, earlier) = (self.node, self.invitation.pin, self.earlier.as_ref());
        let found = Applying { node, pin, invited: &invited, earlier }.examine(&self.location)?;
        let Invited { domain, name, certificate, charter, .. } = invited;
        let mut former: Vec<_> = earlier.iter().flat_map(|earlier| earlier.ids()).filter(|id| *id != node).collect();
        if let Found::Predecessor(id, site) = &found {
            former.push(*id);
            self.setup.editor.restore(&self.name, &site.rules);
        }
        let (generation, served_as) = (self.generation(), self.invitation.domain.clone());
        let enrolment = Enrolment { name: name.clone(), domain: served_as, pin, certificate, generation };
        let membership = Membership { domain, node, enrolment: Some(enrolment), former };
        self.setup.home.enrol(&self.name, &membership)?;
        if self.setup.editor.preview()?.domains.len() == 1 {
            self.setup.editor.set(&["name"], &name);
        }
        let (identity, settings) = (Identity { domain, node, name }, first_settings(&self.setup, &self.name)?);
        let open = || self.location.open(Create::Never);
        let take_over = || Ok::<_, Error>(Replica::take_over(open()?, &identity, settings.clone())?);
        match &found {
            Found::Own(id) if *id != node => drop(take_over()?),
            Found::Nothing | Found::Own(_) => {}
            Found::Predecessor(..) => take_over()?.records(Mode::Fold, lapse_all)?,
            Found::Sibling(_) => take_over()?.records(Mode::Fold, forget_all)?,
            Found::Dump(_) => open()?.uninstall()?,
        }
        let (mut replica, findings) = Replica::join(open()?, &identity, settings, &charter)?;
        let mut findings = Finding::sorted(findings);
        let mut finish = || {
            let tables = capture(&mut self.setup, &self.name, &mut replica, &mut findings)?;
            Site::of(&self.setup.editor, &self.name, &membership, self.location.place()?).save(&mut replica)?;
            self.setup.commit(&self.name, &self.location, self.keep).map(|()| tables)
        };
        let tables = finish();
        if tables.is_err() && matches!(found, Found::Nothing | Found::Dump(_)) {
            replica.leave(true)?;
        }
        findings.extend(found.note().map(Finding::note));
        Ok(Enrolled {
            domain: self.name.0.clone(),
            node: identity.name,
            database: self.location.to_string(),
            tables: tables?,
            listen: self.setup.editor.preview()?.listen.map(|listen| listen.0),
            configuration: self.setup.home.config().display().to_string(),
            findings,
        })
    }
}
