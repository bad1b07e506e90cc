//! `init`: serves a database as a domain. It can be repeated, and leaves nothing behind if it fails.

use branchline_link::random;
use branchline_model::NodeId;
use branchline_store::{Create, Location, Mode};
use branchline_tables::{Identity, Replica, examine, owner};
use tokio::task::block_in_place;

use super::setup::{capture, first_settings, keep, settings};
use crate::config::{Config, DomainName, Listen};
use crate::error::{Blame, blocking};
use crate::home::Membership;
use crate::node::Node;
use crate::roster::lapse_all;
use crate::setup::Setup;
use crate::site::Site;
use crate::{Enrolled, Error, Events, Finding, Init, Reply, Result, Severity};

pub(super) async fn init(node: &Node, named: Option<&str>, init: Init, events: &Events) -> Result<Reply> {
    let location: Location = init.database.parse().blame("database")?;
    let listen = init.listen.as_deref().map(str::parse::<Listen>).transpose().blame("listen")?;
    let mut setup = Setup::begin(&node.home, events).await?;
    let before = setup.editor.preview()?;
    let name = choose_name(&before, named, &location).blame("domain")?;
    let tracked = block_in_place(|| -> Result<_> {
        let owner = owner(&mut *location.open(Create::Never)?)?;
        owner.map(|owner| Ok((Site::read(&location, &owner)?, owner))).transpose()
    })
    .blame("database")?;
    let known = tracked.as_ref().and_then(|(site, _)| site.domain.as_ref()?.parse().ok());
    let name = known.filter(|_| named.is_none() && before.domains.is_empty()).unwrap_or(name);
    if before.name.is_none() {
        let known = tracked.as_ref().filter(|_| before.domains.is_empty());
        setup.editor.set(&["name"], known.map_or(before.name(), |(_, owner)| &owner.name));
    }
    if listen.is_some() || before.listen.is_none() {
        setup.editor.set(&["listen"], listen.unwrap_or_default().0);
    }
    setup.set(&name, "database", location.to_string());
    for table in &init.exclude {
        setup.editor.set(&["domains", &name.0, "tables", table, "direction"], "none");
    }
    blocking(move || install(&mut setup, &name, &location, tracked, init.keychain)).await.map(Reply::Serving)
}

fn choose_name(config: &Config, named: Option<&str>, location: &Location) -> Result<DomainName> {
    let serving = config.domains.iter().find(|(_, domain)| domain.database.to_string() == location.to_string());
    let name = match (named, serving) {
        (Some(named), _) => named.parse()?,
        (None, Some((name, _))) => name.clone(),
        (None, None) if config.domains.is_empty() => name_after(location),
        (None, None) => {
            return Err(Error::usage(
                "This node already has a domain. To serve this database too, name it with --domain NAME.",
            ));
        }
    };
    match config.domains.get(&name) {
        Some(domain) if !domain.upstream.is_empty() => Err(Error::usage(format!(
            "This node is a branch of {name}. To serve another database, give it another --domain NAME."
        ))),
        Some(domain) if domain.database.to_string() != location.to_string() => Err(Error::usage(format!(
            "The domain {name} already serves {}. Choose another --domain NAME, or run `branchline database URL` if \
             the database has moved.",
            domain.database
        ))),
        _ => Ok(name),
    }
}

fn name_after(location: &Location) -> DomainName {
    let name = match location {
        Location::Sqlite(path) => path.file_stem().unwrap_or_default().to_string_lossy(),
        Location::Postgres(url) | Location::Mysql(url) => url.path().trim_matches('/').into(),
    };
    name.parse().unwrap_or_else(|_| DomainName("main".into()))
}

/// Who this node is to be: whoever it was, or the head office whose home is lost, or a new one.
fn identify(
    setup: &Setup,
    name: &DomainName,
    location: &Location,
    tracked: Option<&(Site, Identity)>,
) -> Result<Membership> {
    let (earlier, saved) = (setup.home.membership(name)?, Config::read(&setup.home.config())?);
    let id = || random().map(|bytes| u64::from_le_bytes(bytes).max(1));
    let new = |domain, node| Membership { domain, node, enrolment: None, former: Vec::new() };
    let is_here = |node| {
        saved.domains.keys().any(|it| setup.home.membership(it).ok().flatten().is_some_and(|it| it.has_been(node)))
    };
    let mistake = match (earlier, tracked) {
        (Some(earlier), _) if earlier.enrolment.is_some() => {
            format!("This home has joined {name} before. Choose another --domain NAME.")
        }
        // New tracking must not pass for the one that the branches know.
        (_, None) if saved.domains.contains_key(name) => format!(
            "{location} has lost the tracking of {name}. Restore it from a backup; or run `branchline leave`, then \
             `init`, and let the branches join again."
        ),
        (Some(earlier), None) => return Ok(earlier),
        (None, None) => return Ok(new(id()?, NodeId(id()?))),
        (Some(earlier), Some((_, owner))) if earlier.node == owner.node => return Ok(earlier),
        (None, Some((site, owner))) if site.domain.is_some() && site.upstream.is_none() && !is_here(owner.node) => {
            return Ok(new(owner.domain, owner.node));
        }
        (_, Some((_, owner))) => format!(
            "{location} is already synced as the node {}. If that is a branch whose home is lost, run `branchline \
             join` with a new code. To start afresh, clear it with `branchline leave --force --db URL`.",
            owner.name
        ),
    };
    Err(Error::usage(mistake))
}

fn install(
    setup: &mut Setup,
    name: &DomainName,
    location: &Location,
    tracked: Option<(Site, Identity)>,
    keychain: bool,
) -> Result<Enrolled> {
    let (home, membership) = (setup.home.clone(), identify(setup, name, location, tracked.as_ref())?);
    let (new_home, unsaved) =
        (home.membership(name)?.is_none(), !Config::read(&home.config())?.domains.contains_key(name));
    tracked.iter().filter(|_| unsaved).for_each(|(site, _)| setup.editor.restore(name, &site.rules));
    let (tracked, config) = (tracked.is_some(), setup.editor.preview()?);
    let mut store = location.open(Create::Never)?;
    let mut findings = Finding::sorted(examine(&mut *store, &settings(setup, name)?.rules)?);
    if let Some(problem) = findings.iter().find(|finding| finding.severity == Severity::Problem) {
        return Err(Error::usage(problem.to_string()));
    }
    let identity = Identity { domain: membership.domain, node: membership.node, name: config.name().to_owned() };
    let serve = || {
        let mut replica = match tracked {
            true => {
                let mut replica = Replica::open(store, &identity, settings(setup, name)?)?;
                if new_home {
                    replica.records(Mode::Fold, lapse_all)?;
                }
                home.save_membership(name, &membership)?;
                replica
            }
            false => {
                // The identity is on disk before it is in the database, so that after a crash `init` finds its own.
                home.save_membership(name, &membership)?;
                Replica::install(store, &identity, first_settings(setup, name)?)?
            }
        };
        let mut finish = || {
            home.ensure_authority(keep(keychain))?;
            let tables = capture(setup, name, &mut replica, &mut findings)?;
            Site::of(&setup.editor, name, &membership, location.place()?).save(&mut replica)?;
            setup.commit(name, location, keep(keychain)).map(|()| tables)
        };
        let finished = finish();
        if finished.is_err() && !tracked {
            replica.leave(true)?;
        }
        finished
    };
    let tables = serve().or_else(|error: Error| {
        new_home.then(|| home.forget(name)).transpose()?;
        Err(error)
    })?;
    if tracked && new_home {
        findings.push(Finding::note(
            "This database was already a head office's, so its tracking and settings are kept. This home has a new \
             authority: invite each branch again under its name, and run `branchline join` in the branch's own home. If \
             the old home still exists, use that one and delete this one.",
        ));
    }
    Ok(Enrolled {
        domain: name.0.clone(),
        node: identity.name,
        database: location.to_string(),
        tables,
        listen: config.listen.map(|listen| listen.0),
        configuration: home.config().display().to_string(),
        findings,
    })
}
