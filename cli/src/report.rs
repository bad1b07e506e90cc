//! Replies in words. Each says what to do next, if there is anything.

use branchline_node::{
    Command, Decided, Demo, DomainStatus, Downstream, Enrolled, Finding, NodeState, Recovered, Reply, Restored, Rows,
    Severity, Status, TableRule,
};

use crate::items::fields;
use crate::management;
use crate::runs::{explained, run, verified, waiting};
use crate::words::{columns, count, time};

/// Of the items that could not be restored. `--json` has them all.
const MOST_REFUSALS: usize = 20;

pub fn reply(command: &Command, reply: &Reply) -> String {
    let lines = match reply {
        Reply::Serving(served) => enrolled(
            served,
            "Set up",
            "`branchline invite NAME` for each branch, and keep `branchline run` active here",
        ),
        Reply::Joined(joined) => {
            enrolled(joined, "Joined", "`branchline sync` to move the rows, or `branchline run` to stay in step")
        }
        Reply::Invited(invited) => vec![invited.code.clone()],
        Reply::Database { domain, database } => vec![format!("The domain {domain} now uses {database}.")],
        Reply::Run(done) => run(command, done),
        Reply::Status(state) => status(state),
        Reply::Listed { items } => listed(command, *items).into_iter().collect(),
        Reply::Findings(all) => {
            let problems = all.iter().filter(|finding| finding.severity == Severity::Problem).count() as u64;
            let verdict = match problems {
                0 => "No problems: Branchline can sync this database.".to_owned(),
                _ => format!("{} must be put right before sync can work.", count(problems, "problem")),
            };
            all.iter().map(finding).chain([verdict]).collect()
        }
        Reply::Nodes(all) if all.is_empty() => vec!["No nodes yet. Add one with `branchline invite NAME`.".into()],
        Reply::Nodes(all) => nodes(all),
        Reply::Node(node) => nodes(std::slice::from_ref(node)),
        Reply::Decided(done) => decided(command, done),
        Reply::Restored(done) => restored(done),
        Reply::Verified(found) => verified(found, matches!(command, Command::Verify { repair: true, .. })),
        Reply::Explained(found) => explained(found),
        Reply::Service(state) => crate::service::state(state),
        Reply::Recovered(found) => recovered(found),
        Reply::Left { database, upstream_knows_it_as } => {
            let done = format!("Branchline's triggers and tables are gone from {database}. The data stays.");
            let next =
                upstream_knows_it_as.iter().map(|name| format!("Upstream, run `branchline node revoke {name:?}`."));
            [done].into_iter().chain(next).collect()
        }
        Reply::Connected(it) => vec![format!("{} is at {}, and lets this node in.", it.server, it.address)],
        Reply::Rows(Rows { here, upstream }) => [("Here", here), ("Upstream", upstream)]
            .map(|(place, row)| format!("{place}: {}", row.as_ref().map_or("no such row".into(), fields)))
            .into(),
        Reply::Settings(settings) => management::settings(settings),
        Reply::Tables(all) => management::tables(&all.tables),
        Reply::Lag(lag) => management::lag(lag),
        Reply::Stopped { was_running: true } => vec!["Stopped.".into()],
        Reply::Stopped { was_running: false } => vec!["`branchline run` is not active.".into()],
        Reply::Administrators(all) => management::administrators(all),
        Reply::Remotes(all) => management::remotes(all),
    };
    lines.join("\n")
}

/// For standard error, where the result must stand alone.
pub fn advice(command: &Command, reply: &Reply) -> Option<String> {
    let Reply::Invited(invited) = reply else { return None };
    let next = match command {
        Command::AdminInvite { .. } => {
            format!("{} adds it in the app, or with `branchline remote add CODE`,", invited.node)
        }
        _ => format!("At {}, run `branchline join CODE --db URL`", invited.node),
    };
    Some(format!(
        "{next} while `branchline run` is active here. It will dial {}; pass \
         --address if that is not this machine's name there.\nThe code works once, until {}. Send it as you would a password.",
        invited.address,
        time(invited.expires)
    ))
}

pub fn demo(demo: &Demo) -> String {
    format!(
        "Checked: all three databases hold the same {}, and one more sync moves nothing.\n\
         To try your own, start with `branchline doctor --db URL`, which changes nothing.",
        count(demo.rows, "row")
    )
}

fn enrolled(done: &Enrolled, verb: &str, next: &str) -> Vec<String> {
    let Enrolled { domain, node, database, configuration, .. } = done;
    let mut lines: Vec<String> = done.findings.iter().map(finding).collect();
    lines.push(format!(
        "{verb} the domain {domain} as the node {node}, with {} in {database}.",
        count(done.tables, "table")
    ));
    lines.extend(done.listen.iter().map(|listen| format!("`branchline run` will listen on {listen}.")));
    lines.push(format!("The settings are in {configuration}."));
    lines.push(format!("Next: {next}."));
    lines
}

fn finding(finding: &Finding) -> String {
    format!("{:?}: {finding}", finding.severity)
}

fn status(status: &Status) -> Vec<String> {
    let activity = match (status.running, &status.listen) {
        (true, Some(listen)) => format!("running, and listening on {listen}"),
        (true, None) => "running".into(),
        (false, Some(_)) => "not running, so no branch can connect. Start `branchline run`".into(),
        (false, None) => "not running, so it syncs only when you run `branchline sync`".into(),
    };
    let mut lines = vec![format!("{} is {activity}.", status.name)];
    lines.extend(status.problem.iter().map(|problem| format!("Problem: {problem}")));
    for domain in &status.domains {
        lines.push(format!("\nDomain {}", domain.domain));
        lines.extend(domain_status(domain).iter().map(|line| format!("  {line}")));
    }
    lines
}

fn domain_status(domain: &DomainStatus) -> Vec<String> {
    let mut lines = Vec::new();
    if !domain.database.is_empty() {
        lines.push(format!("Database: {}, {}", domain.database, count(domain.tables, "table")));
    }
    if !domain.upstream.is_empty() {
        let when = |moment: Option<_>| moment.map_or("never".into(), time);
        lines.push(format!("Upstream: {}", domain.upstream.join(", ")));
        lines.push(format!("Last run: {}; last level: {}", when(domain.last_run), when(domain.last_level)));
        lines.push(format!("Unsent: {}", at_most(domain.unsent)));
    }
    lines.extend(waiting(domain.waiting, domain.waiting_upstream));
    lines.extend(domain.problem.iter().map(|problem| format!("Problem: {problem}")));
    if !domain.nodes.is_empty() {
        lines.extend(nodes(&domain.nodes));
    }
    lines
}

fn at_most(rows: u64) -> String {
    if rows == 0 { "none".into() } else { format!("up to {}", count(rows, "row")) }
}

fn nodes(nodes: &[Downstream]) -> Vec<String> {
    let row = |node: &Downstream| {
        let state = match node.state {
            NodeState::Invited => "invited",
            NodeState::Expired => "invitation expired",
            NodeState::Joined => "joined",
            NodeState::Connected => "connected",
            NodeState::Revoked => "revoked",
        };
        let attributes: Vec<_> = node.attributes.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let known = [node.last_contact.map(time), node.backlog.map(at_most), node.version.clone()];
        let [contact, backlog, version] = known.map(|cell| cell.unwrap_or_else(|| "-".into()));
        let copy: String = node.split_from.iter().map(|original| format!(", split from {original}")).collect();
        [node.name.clone(), format!("{state}{copy}"), contact, backlog, version, attributes.join(" ")]
    };
    let heading = ["Node", "State", "Last contact", "Backlog", "Version", "Attributes"].map(String::from);
    columns(&[heading].into_iter().chain(nodes.iter().map(row)).collect::<Vec<_>>())
}

fn listed(command: &Command, items: u64) -> Option<String> {
    match (command, items) {
        (Command::ReviewList(_), 0) => Some("Nothing to review.".into()),
        (Command::ReviewList(_), _) => Some(format!(
            "{} to review. Settle with `branchline review approve` or `reject`, and the numbers or --all.",
            count(items, "item")
        )),
        (Command::BinList(_), 0) => Some("Nothing in the bin.".into()),
        (Command::BinList(_), _) => Some(format!(
            "{} in the bin. Undo with `branchline bin restore` and the numbers, or --run and a run's number.",
            count(items, "item")
        )),
        (_, 0) => Some("Nothing logged.".into()),
        _ => None,
    }
}

fn decided(command: &Command, decided: &Decided) -> Vec<String> {
    let verb = if matches!(command, Command::ReviewApprove(_)) { "Approved" } else { "Rejected" };
    let mut lines = vec![format!("{verb} {}.", count(decided.settled, "item"))];
    if decided.dependents > 0 {
        lines.push(format!("That also settled {} that depended on them.", count(decided.dependents, "item")));
    }
    for TableRule { table, key, value } in &decided.rules {
        let meaning = match value.as_str() {
            "upstream" => {
                "where rows that were there before joining differ, upstream's wins and the other goes to the bin"
            }
            _ => "rows that share an id are all kept, and get a free one at the other nodes",
        };
        lines.push(format!("From now on {table} has {key} = {value:?} at every node: {meaning}."));
    }
    if decided.unsettled > 0 {
        lines.push(format!("{} could not be settled; the list says why.", count(decided.unsettled, "item")));
    }
    lines.extend(waiting(decided.waiting, 0));
    lines
}

fn restored(done: &Restored) -> Vec<String> {
    let next = if done.rows > 0 { " The other nodes follow at their next sync." } else { "" };
    let mut lines = vec![format!("Restored {}.{next}", count(done.rows, "row"))];
    if !done.refused.is_empty() {
        lines.push(format!("{} could not be restored:", count(done.refused.len() as u64, "item")));
    }
    lines.extend(done.refused.iter().take(MOST_REFUSALS).map(|item| format!("  {}  {}", item.id, item.cause)));
    lines
}

fn recovered(found: &Recovered) -> Vec<String> {
    let counts = |new, modified, deleted| format!("{new} new, {modified} modified, {deleted} deleted");
    let mut lines: Vec<_> = found
        .tables
        .iter()
        .map(|table| format!("{}: {}", table.table, counts(table.new, table.modified, table.deleted)))
        .collect();
    let verdict = if found.new + found.modified + found.deleted == 0 {
        "Nothing was missed."
    } else {
        "They travel with the next run."
    };
    lines.push(format!("Found {}. {verdict}", counts(found.new, found.modified, found.deleted)));
    lines
}
