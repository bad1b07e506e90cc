//! `leave`: takes everything of ours out of the database, then the domain out of the home.

use branchline_store::{Create, Location};

use crate::domain::Domain;
use crate::error::blocking;
use crate::node::Node;
use crate::setup::Setup;
use crate::{Error, Events, Reply, Result};

pub(super) async fn leave(node: &Node, domain: Domain, force: bool, events: &Events) -> Result<Reply> {
    let mut setup = Setup::begin(&node.home, events).await?;
    let turn = domain.turn(events).await?;
    let settings = domain.config.settings();
    let uninstall = domain.pool.close_with(move |pool| {
        let gone = |location| matches!(location, Location::Sqlite(file) if file.try_exists().is_ok_and(|there| !there));
        if force && gone(pool.home.complete(&pool.domain, &pool.location)?) {
            return Ok(());
        }
        let mut store = pool.connect()?;
        match branchline_tables::owner(&mut *store) {
            // A `leave` that was interrupted has got this far.
            Ok(None) => Ok(store.uninstall()?),
            Err(branchline_tables::Error::DamagedTracking(_)) if force => Ok(store.uninstall()?),
            _ => Ok(pool.open(store, settings)?.leave(force)?),
        }
    });
    uninstall.await?;
    drop(turn);
    let reply = Reply::Left {
        database: domain.config.database.to_string(),
        upstream_knows_it_as: domain.membership.enrolment.map(|enrolment| enrolment.name),
    };
    let forget = blocking(move || {
        setup.editor.remove(&["domains", &domain.name.0]);
        setup.editor.save()?;
        setup.home.forget(&domain.name)
    });
    forget.await?;
    node.reload().map(|_| reply)
}

/// For a database that no home knows: a copy, or one whose home is lost.
pub(super) async fn clean(node: &Node, url: &str, force: bool) -> Result<Reply> {
    let location: Location = url.parse()?;
    let database = location.to_string();
    if let Some((name, _)) = node.reload()?.domains.iter().find(|(_, domain)| domain.database.to_string() == database) {
        return Err(Error::usage(format!("{database} is this node's own. Run `branchline leave --domain {name}`.")));
    }
    if !force {
        return Err(Error::usage(format!(
            "Without its home, Branchline cannot tell whether {database} has unsent rows. Add --force to go ahead; \
             the data stays."
        )));
    }
    blocking(move || Ok(location.open(Create::Never)?.uninstall()?)).await?;
    Ok(Reply::Left { database, upstream_knows_it_as: None })
}
