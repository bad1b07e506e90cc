//! The history of each link's lag. It is a picture for the administrator, so a file that is lost just starts again.

use branchline_link::files;
use chrono::{DateTime, DurationRound, TimeDelta, Utc};

use crate::domain::Domain;
use crate::{Band, DomainStatus, Lag};

const STEP: TimeDelta = TimeDelta::minutes(10);
/// Two days.
const STEPS: usize = 288;
/// By band. They sort as the bands do, and after [`UNKNOWN`].
const SIGNS: [char; 5] = ['0', '1', '2', '3', 's'];
const UNKNOWN: char = '-';

/// Adds how things stand now, and returns the whole history.
pub(crate) fn record(domain: &Domain, status: &DomainStatus) -> Lag {
    let path = domain.folder().join("lag.json");
    let old: Lag = files::load(&path).ok().flatten().unwrap_or_default();
    let below = status.nodes.iter().map(|node| (node.name.as_str(), node.band));
    let links = below.chain([(domain.node_name(), status.band)]).filter_map(|(name, band)| Some((name, band?)));
    let new = extended(&old, links, Utc::now());
    if new != old && !(new.nodes.is_empty() && old.nodes.is_empty()) {
        let _ = files::save(&path, &new);
    }
    new
}

fn extended<'a>(old: &Lag, links: impl Iterator<Item = (&'a str, Band)>, now: DateTime<Utc>) -> Lag {
    let now = now.duration_trunc(STEP).unwrap_or(now);
    // A clock that was put back to before the history began ends it.
    let past = usize::try_from((now - old.start).num_seconds() / STEP.num_seconds()).ok();
    let past = past.filter(|_| !old.nodes.is_empty());
    let kept = past.unwrap_or(0).min(STEPS - 1);
    let line = |(name, band): (&str, Band)| {
        let earlier = past.zip(old.nodes.get(name)).map(|(past, line)| line.chars().skip(past - kept));
        let mut signs = earlier.into_iter().flatten().chain(std::iter::repeat(UNKNOWN));
        let mut line: String = signs.by_ref().take(kept).collect();
        line.extend(signs.next().max(Some(SIGNS[band as usize])));
        (name.to_owned(), line)
    };
    Lag { start: now - STEP * kept as i32, step_seconds: STEP.num_seconds() as u32, nodes: links.map(line).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(old: &Lag, minutes: i64, links: &[(&str, Band)]) -> Lag {
        extended(
            old,
            links.iter().copied(),
            DateTime::UNIX_EPOCH + TimeDelta::days(20_000) + TimeDelta::minutes(minutes),
        )
    }

    #[test]
    fn each_step_keeps_its_worst_and_gaps_stay_unknown() {
        let lag = after(&Lag::default(), 1, &[("leeds", Band::Hours), ("gone", Band::Level)]);
        let lag = after(&lag, 9, &[("leeds", Band::Level)]);
        let lag = after(&lag, 35, &[("leeds", Band::Level), ("york", Band::Silent)]);
        assert_eq!(Vec::from_iter(lag.nodes.values()), ["2--0", "---s"]);
    }

    #[test]
    fn the_oldest_steps_drop_out_and_a_clock_that_goes_back_starts_afresh() {
        let first = after(&Lag::default(), 0, &[("leeds", Band::Days)]);
        let second = after(&first, 10, &[("leeds", Band::Minutes)]);
        let late = after(&second, 10 * STEPS as i64, &[("leeds", Band::Level)]);
        assert_eq!(late.nodes["leeds"], format!("1{}0", "-".repeat(STEPS - 2)));
        assert_eq!(late.start, first.start + STEP);
        assert_eq!(after(&late, -60, &[("leeds", Band::Level)]).nodes["leeds"], "0");
    }
}
