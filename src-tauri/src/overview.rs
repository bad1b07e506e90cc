//! How a node stands, at a glance.

use std::time::Duration;

use branchline_node::{
    self as node, Band, Command, DomainStatus, Error, ErrorKind, RemoteLogin, Reply, Settings, Status,
};
use serde::Serialize;
use specta::Type;
use tokio::time::timeout;

use crate::desktop::Desktop;

#[derive(Clone, Serialize, Type)]
pub struct Overview {
    pub server: Server,
    pub verdict: Verdict,
    /// The server elsewhere that all this is about.
    pub remote: Option<String>,
    pub settings: Option<Settings>,
    /// `None` without a domain, with a problem, or while a slow database has yet to answer.
    pub status: Option<Status>,
    pub problem: Option<Error>,
}

/// Where `run` is active.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Server {
    Stopped,
    App,
    /// As a service, or in a terminal.
    Attached,
    Remote,
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Error,
    Review,
    Stopped,
    Offline,
    Syncing,
    Level,
}

impl Overview {
    /// Waits no longer than `patience` for the databases.
    pub async fn of(desktop: &Desktop, remote: Option<RemoteLogin>, patience: Duration) -> Self {
        let server = match remote {
            Some(_) => Server::Remote,
            None if !node::is_active(&desktop.home).await => Server::Stopped,
            None if desktop.is_serving() => Server::App,
            None => Server::Attached,
        };
        let (mut settings, mut status) = (None, None);
        let look = async {
            if let Reply::Settings(found) = desktop.ask(remote.as_ref(), Command::Settings).await?
                && !settings.insert(found).domains.is_empty()
                && let Ok(reply) = timeout(patience, desktop.ask(remote.as_ref(), Command::Status)).await
                && let Reply::Status(found) = reply?
            {
                status = Some(found);
            }
            Ok(())
        };
        let problem: Option<Error> = look.await.err();
        let verdict = verdict(server, desktop.is_working(), status.as_ref(), problem.as_ref());
        Self { server, verdict, remote: remote.map(|login| login.name), settings, status, problem }
    }

    pub fn domains(&self) -> &[DomainStatus] {
        self.status.as_ref().map_or(&[], |status| &status.domains)
    }
}

fn verdict(server: Server, working: bool, status: Option<&Status>, problem: Option<&Error>) -> Verdict {
    let activity = match status {
        _ if working => Verdict::Syncing,
        _ if server == Server::Stopped => Verdict::Stopped,
        // Nothing is level until that is known.
        None => Verdict::Syncing,
        Some(status) if status.problem.is_some() => Verdict::Error,
        Some(_) => Verdict::Level,
    };
    let domains = status.into_iter().flat_map(|status| &status.domains).map(of_domain);
    domains.chain(problem.map(|problem| of_problem(problem.kind))).fold(activity, Ord::min)
}

/// What is out of reach may come back by itself.
fn of_problem(kind: ErrorKind) -> Verdict {
    if kind == ErrorKind::Unreachable { Verdict::Offline } else { Verdict::Error }
}

fn of_domain(domain: &DomainStatus) -> Verdict {
    let bands = domain.nodes.iter().filter_map(|node| node.band).chain(domain.band).map(|band| match band {
        Band::Level => Verdict::Level,
        Band::Minutes | Band::Hours | Band::Days => Verdict::Syncing,
        Band::Silent => Verdict::Offline,
    });
    // Rows that wait upstream are for the administrator there, but the two ends are not level until then.
    let waiting = [(domain.waiting, Verdict::Review), (domain.waiting_upstream, Verdict::Syncing)];
    let waiting = waiting.into_iter().filter(|(rows, _)| *rows > 0).map(|(_, verdict)| verdict);
    bands.chain(waiting).chain(domain.problem_kind.map(of_problem)).fold(Verdict::Level, Ord::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_state_of_all_domains_wins() {
        let level = || DomainStatus { band: Some(Band::Level), ..DomainStatus::default() };
        let failing = |kind| DomainStatus { problem_kind: Some(kind), ..level() };
        for (server, domain, expected) in [
            (Server::App, level(), Verdict::Level),
            (Server::App, DomainStatus { band: Some(Band::Hours), ..level() }, Verdict::Syncing),
            (Server::App, DomainStatus { waiting_upstream: 1, ..level() }, Verdict::Syncing),
            (Server::App, DomainStatus { band: Some(Band::Silent), ..level() }, Verdict::Offline),
            (Server::App, failing(ErrorKind::Unreachable), Verdict::Offline),
            (Server::Stopped, failing(ErrorKind::Unreachable), Verdict::Stopped),
            (Server::Stopped, DomainStatus { waiting: 1, ..level() }, Verdict::Review),
            (Server::App, DomainStatus { waiting: 1, ..failing(ErrorKind::Refused) }, Verdict::Error),
        ] {
            let domains = vec![level(), domain];
            let status = Status { name: "hq".into(), running: true, listen: None, problem: None, domains };
            assert_eq!(verdict(server, false, Some(&status), None), expected);
        }
        assert_eq!(verdict(Server::App, false, None, None), Verdict::Syncing);
    }
}
