//! What a node does for itself: it prunes, and keeps `branchline.toml` and the database's copy of it up to date.

use std::sync::Arc;
use std::time::Duration;

use branchline_link::{clear_spools, files};
use tokio::time::timeout;

use crate::config::{DomainName, Editor};
use crate::domain::Domain;
use crate::error::blocking;
use crate::home::Lock;
use crate::node::Node;
use crate::roster::Roster;
use crate::setup::Setup;
use crate::site::Site;
use crate::sync::Work;
use crate::{ErrorKind, Events, Result, commands, history};

const EVERY: Duration = Duration::from_secs(300);
/// A transfer that has not moved for this long starts again.
const STALE_SPOOL: Duration = Duration::from_secs(14 * 86_400);
/// No write of a small file takes this long.
const STALE_FILE: Duration = Duration::from_secs(60);

/// For as long as `run` is active, whether or not the link is up.
pub(crate) async fn keep_up(node: Arc<Node>, name: DomainName, log: Events) {
    let (mut changes, mut trouble) = (node.config.subscribe(), None);
    loop {
        let done = async {
            let domain = node.domain(&node.latest(), &name)?;
            upkeep(&node, &domain).await?;
            commands::lag(&node, &domain).await
        };
        // `run` reports a database that is down, or is not this node's, elsewhere.
        let error = done.await.err().filter(|error| error.kind == ErrorKind::Failed);
        if let Some(error) = error.as_ref().filter(|_| error != trouble) {
            log.note(format!("{name}: {error}"));
        }
        trouble = error;
        let _ = timeout(EVERY, changes.changed()).await;
    }
}

pub(crate) async fn upkeep(node: &Node, domain: &Domain) -> Result<()> {
    tokio::task::block_in_place(|| {
        history::prune(domain);
        match Lock::try_take(&domain.turn_file())? {
            Some(_turn) => clear_leftovers(node, domain, STALE_SPOOL, STALE_FILE),
            None => Ok(()),
        }
    })?;
    write_decisions(domain).await?;
    let (pool, membership) = (Arc::clone(&domain.pool), domain.membership.clone());
    let site = blocking(move || {
        let place = pool.home.complete(&pool.domain, &pool.location)?.place()?;
        Ok(Site::of(&Editor::open(pool.home.config())?, &pool.domain, &membership, place))
    });
    let site = site.await?;
    domain.with(move |replica| site.save(replica)).await?;
    Work::local(domain, &Events::unheard(), Arc::new(())).run(|replica, watch| Ok(replica.tidy(watch)?)).await
}

/// Drops every half-finished transfer that is not moving now. The caller has the domain's turn.
pub(crate) fn clear_interrupted(node: &Node, domain: &Domain) -> Result<()> {
    clear_leftovers(node, domain, Duration::ZERO, if node.running { STALE_FILE } else { Duration::ZERO })
}

fn clear_leftovers(node: &Node, domain: &Domain, spool_age: Duration, file_age: Duration) -> Result<()> {
    let roster = Roster::of(domain);
    for below in roster.with_folders() {
        // Holding the node's turn keeps it from starting a run meanwhile.
        if let Some(_turn) = node.visitors.try_turn(below) {
            clear_spools(&roster.folder(below), spool_age)?;
            files::remove_unfinished(&roster.folder(below), file_age)?;
        }
    }
    clear_spools(&domain.folder(), spool_age)?;
    files::remove_unfinished(&domain.folder(), file_age)?;
    Ok(files::remove_unfinished(&node.home.state(), file_age.max(STALE_FILE))?)
}

/// At head office, writes the table rules that decisions have set into `branchline.toml`.
pub(crate) async fn write_decisions(domain: &Domain) -> Result<()> {
    if domain.membership.enrolment.is_some() {
        return Ok(());
    }
    let decided = domain.with(|replica| Ok(replica.decided()?)).await?;
    let settle = |editor: &mut Editor| {
        decided.iter().filter(|(table, key, value)| editor.settle(&domain.name, table, key, value)).count() > 0
    };
    let home = &domain.pool.home;
    // A file with a mistake in it is left alone until that is put right.
    if decided.is_empty() || !Editor::open(home.config()).is_ok_and(|mut editor| settle(&mut editor)) {
        return Ok(());
    }
    let mut setup = Setup::begin(home, &Events::unheard()).await?;
    if setup.editor.preview()?.domains.contains_key(&domain.name) && settle(&mut setup.editor) {
        setup.editor.save()?;
    }
    Ok(())
}
