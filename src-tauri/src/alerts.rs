//! Notifications: once for each thing that needs a person. They may show while the app is locked, so they hold no
//! row and no error's text.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use branchline_node::{Band, ErrorKind};
use tauri::AppHandle;
use tauri_plugin_notification::NotificationExt;

use crate::overview::Overview;

/// Links break all the time, and mend themselves.
const LONG_OUTAGE: Duration = Duration::from_secs(3600);

/// Each present need, with when it falls due, or `None` once it is told.
#[derive(Default)]
pub struct Alerts(BTreeMap<String, Option<Instant>>);

pub fn notify(app: &AppHandle, text: &str) {
    // A desktop without notifications still has the tray's icon.
    let _ = app.notification().builder().title("Branchline").body(text).show();
}

impl Alerts {
    /// What has to be told now.
    pub fn news(&mut self, overview: &Overview, now: Instant) -> Vec<String> {
        let needs = needs(overview);
        // A database that does not answer says nothing about what was known of it.
        if overview.status.is_some() {
            self.0.retain(|known, _| needs.iter().any(|(text, _)| text == known));
        }
        let due = |(text, grace): &(String, Duration)| {
            self.0.entry(text.clone()).or_insert(Some(now + *grace)).take_if(|due| *due <= now).is_some()
        };
        needs.into_iter().filter(due).map(|(text, _)| text).collect()
    }
}

/// Each with how long it may last untold.
fn needs(overview: &Overview) -> Vec<(String, Duration)> {
    let trouble = |what: &str, kind| match kind {
        ErrorKind::Unreachable => (format!("{what} has not been able to sync for an hour."), LONG_OUTAGE),
        _ => (format!("{what} cannot sync. Open Branchline to see why."), Duration::ZERO),
    };
    let settings = overview.status.as_ref().and_then(|status| status.problem.as_ref()).map(|_| ErrorKind::Usage);
    let own = overview.problem.as_ref().map(|problem| problem.kind).or(settings);
    let mut needs = Vec::from_iter(own.map(|kind| trouble("This node", kind)));
    for domain in overview.domains() {
        let name = &domain.domain;
        needs.extend(domain.problem_kind.map(|kind| trouble(name, kind)));
        if domain.waiting > 0 {
            needs.push((format!("Changes in {name} wait for your review."), Duration::ZERO));
        }
        if domain.nodes.iter().any(|node| node.band == Some(Band::Silent) && node.last_sync.is_some()) {
            needs.push((format!("A branch of {name} has not synced for over a day."), Duration::ZERO));
        }
    }
    needs
}

#[cfg(test)]
mod tests {
    use branchline_node::{DomainStatus, Status};

    use super::*;
    use crate::overview::{Server, Verdict};

    fn overview(waiting: u64, problem_kind: Option<ErrorKind>) -> Overview {
        let domains = vec![DomainStatus { domain: "shop".into(), waiting, problem_kind, ..DomainStatus::default() }];
        let status = Some(Status { name: "hq".into(), running: true, listen: None, problem: None, domains });
        Overview { server: Server::App, verdict: Verdict::Level, remote: None, settings: None, status, problem: None }
    }

    #[test]
    fn a_need_is_told_once_and_again_only_after_it_was_met() {
        let (mut alerts, now) = (Alerts::default(), Instant::now());
        let unknown = Overview { status: None, ..overview(0, None) };
        let looks =
            [overview(0, None), overview(2, None), unknown, overview(5, None), overview(0, None), overview(1, None)];
        assert_eq!(looks.map(|look| alerts.news(&look, now).len()), [0, 1, 0, 0, 0, 1]);
    }

    #[test]
    fn a_lost_link_is_told_only_if_it_lasts_and_a_refusal_at_once() {
        let (mut alerts, now, lost) = (Alerts::default(), Instant::now(), overview(0, Some(ErrorKind::Unreachable)));
        let told = [0, 59, 60, 61].map(|minutes| alerts.news(&lost, now + Duration::from_secs(60 * minutes)).len());
        assert_eq!(told, [0, 0, 1, 0]);
        assert_eq!(alerts.news(&overview(0, Some(ErrorKind::Refused)), now).len(), 1);
    }
}
