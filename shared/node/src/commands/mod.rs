//! Carries out requests.

mod fleet;
mod heir;
mod init;
mod items;
mod join;
mod leave;
mod nodes;
mod settings;
mod setup;
mod status;

use std::sync::Arc;

use branchline_tables::Decision;

use self::items::List;
pub(crate) use self::status::lag;
use crate::access::{Administrators, Remotes};
use crate::error::Blame;
use crate::node::Node;
use crate::sync::{Ways, both_rows, explain, run_once, verify};
use crate::upkeep::upkeep;
use crate::{Command, Events, Plan, Reply, Request, Result, Way};

pub(crate) async fn handle(node: &Arc<Node>, request: Request, events: &Events) -> Result<Reply> {
    let named = request.domain.as_deref();
    let domain = || node.only(named);
    let run = async |ways, plan: Plan| {
        let dry_run = plan.dry_run;
        let outcome = run_once(node, &domain()?, ways, plan, events).await;
        if !dry_run && !node.running {
            // A run that has failed for the same reason says so itself.
            let kept_up = async { upkeep(node, &domain()?).await }.await;
            kept_up.err().filter(|_| outcome.is_ok()).inspect(|error| events.note(&error.message));
        }
        Ok(Reply::Run(Box::new(outcome?)))
    };
    let (administrators, remotes) = (Administrators::of(&node.home), Remotes(&node.home));
    match request.command {
        Command::Init(init) => init::init(node, named, init, events).await,
        Command::Invite(invite) => nodes::invite(node, &domain()?, invite, events).await,
        Command::Join(join) => join::join(node, named, join, events).await,
        Command::Database { url, keychain } => {
            setup::move_database(node, domain()?, &url, keychain, events).await.blame("database")
        }
        Command::Upload(plan) => run(Ways::Only(Way::Upload), plan).await,
        Command::Download(plan) => run(Ways::Only(Way::Download), plan).await,
        Command::Sync(plan) => run(Ways::Both, plan).await,
        Command::Status => status::status(node, named).await,
        Command::Log(filter) => items::list(domain()?, List::Log, &filter, events).await,
        Command::Doctor { database: Some(url) } => status::examine(&url).await.blame("database"),
        Command::Doctor { database: None } => status::doctor(&domain()?).await,
        Command::NodeList => nodes::list(node, &domain()?).await.map(Reply::Nodes),
        Command::NodeSet { node: name, attributes } => nodes::set(node, &domain()?, name, &attributes).await,
        Command::NodeRevoke { node: name } => nodes::revoke(node, &domain()?, name, events).await,
        Command::ReviewList(filter) => items::list(domain()?, List::Review, &filter, events).await,
        Command::ReviewApprove(choice) => items::decide(&domain()?, Decision::Approve, choice, events).await,
        Command::ReviewReject(choice) => items::decide(&domain()?, Decision::Reject, choice, events).await,
        Command::BinList(filter) => items::list(domain()?, List::Bin, &filter, events).await,
        Command::BinRestore(choice) => items::restore(&domain()?, choice, events).await,
        Command::Verify { repair, only } => verify(node, &domain()?, repair, only, events).await.map(Reply::Verified),
        Command::Explain { table, key } => explain(node, &domain()?, table, key, events).await.map(Reply::Explained),
        Command::Service { action, ask_for_rights } => {
            crate::daemon::control(&node.home, action, ask_for_rights, events).await.map(Reply::Service)
        }
        Command::Recover => status::recover(node, &domain()?, events).await,
        Command::Leave { force, database: Some(url) } => leave::clean(node, &url, force).await,
        Command::Leave { force, database: None } => leave::leave(node, domain()?, force, events).await,
        Command::Connect { server } => settings::connect(node, domain()?, server, events).await,
        Command::Compare { table, key } => both_rows(node, &domain()?, table, key, events).await.map(Reply::Rows),
        Command::Settings => Ok(Reply::Settings(node.reload()?.describe())),
        Command::Set { table, values } => settings::set(node, &domain()?, table, values, events).await,
        Command::Tables => settings::tables(&domain()?).await,
        Command::Lag => lag(node, &domain()?).await.map(Reply::Lag),
        Command::Stop => {
            node.stop.cancel();
            Ok(Reply::Stopped { was_running: node.running })
        }
        Command::AdminInvite { name, address, expires } => {
            nodes::invite_administrator(node, &name, address, expires).await
        }
        Command::AdminList => administrators.list().map(Reply::Administrators),
        Command::AdminRevoke { name } => {
            administrators.revoke(name).await?;
            administrators.list().map(Reply::Administrators)
        }
        Command::RemoteAdd { code, server, password, keychain } => {
            remotes.add(&code, server.as_deref(), &password, setup::keep(keychain)).await?;
            remotes.list().map(Reply::Remotes)
        }
        Command::RemoteList => remotes.list().map(Reply::Remotes),
        Command::RemoteForget { name } => {
            remotes.forget(&name).await?;
            remotes.list().map(Reply::Remotes)
        }
    }
}
