//! What a run, or a comparison with upstream, has found, in words.

use branchline_node::{Alike, Command, Compared, Difference, Explained, Item, Run, Transfer, Verified};

use crate::items::{PAST, WAITING, fields, item};
use crate::words::{bytes, count};

/// Of each table's differences. `--json` has up to 20.
const EXAMPLES: usize = 5;

pub fn run(command: &Command, run: &Run) -> Vec<String> {
    let way = |done: &str, planned: &str, transfer: Transfer| {
        let Transfer { rows, batches, batches_moved, .. } = transfer;
        let totals = format!("{}, {}, {}", count(rows, "row"), bytes(transfer.bytes), count(batches, "batch"));
        match () {
            () if run.dry_run => format!("Would {planned} {totals}."),
            () if batches_moved < batches => format!("{done} {totals} ({batches_moved} in this run)."),
            () => format!("{done} {totals}."),
        }
    };
    let (mut lines, upstream) = (Vec::new(), &run.upstream);
    if run.dry_run && !run.adoption.is_empty() {
        lines.extend(adoption(&run.adoption));
    }
    if !matches!(command, Command::Download(_)) {
        lines.push(way("Uploaded", "upload", run.upload));
    }
    if !matches!(command, Command::Upload(_)) {
        lines.push(way("Downloaded", "download", run.download));
    }
    if run.outdated > 0 {
        lines.push(format!("Outdated: {} lost a conflict. See `branchline log`.", count(run.outdated, "edit")));
    }
    let here = run.waiting - run.waiting_upstream;
    lines.extend(indented(&run.outdated_items, PAST));
    lines.extend(more(run.outdated, run.outdated_items.len()));
    lines.extend(waiting(here, 0));
    lines.extend((!run.errors.is_empty()).then(|| "Errors and questions:".to_owned()));
    for Alike { rows, first } in &run.errors {
        if let (2.., Some(table)) = (*rows, &first.table) {
            let column: String = first.column.iter().map(|column| format!(", column {column}")).collect();
            lines.push(format!("  {table}{column}: {}, such as", count(*rows, "row")));
        }
        lines.extend(indented(std::slice::from_ref(first), WAITING));
    }
    lines.extend((!run.deletions.is_empty()).then(|| "Proposed deletions:".to_owned()));
    lines.extend(indented(&run.deletions, WAITING));
    lines.extend(more(here, run.errors.iter().map(|alike| alike.rows as usize).sum::<usize>() + run.deletions.len()));
    lines.extend(waiting(0, run.waiting_upstream));
    lines.extend(indented(&run.held_upstream, ["", "Sent"]));
    lines.extend(more(run.waiting_upstream, run.held_upstream.len()));
    if !run.unready.is_empty() {
        let tables = run.unready.join(", ");
        lines.push(format!(
            "Not synced, since {upstream} has not had them from its own upstream: {tables}. Sync {upstream} first."
        ));
    } else if run.level && run.waiting == 0 {
        lines.push(format!("Level with {upstream}."));
    } else if !run.level && matches!(command, Command::Sync(plan) if !plan.dry_run && plan.only.is_empty()) {
        lines.push("Changes are still being made; the next run carries them.".into());
    }
    lines
}

pub fn waiting(here: u64, upstream: u64) -> impl Iterator<Item = String> {
    let places = [(here, "here", ""), (upstream, "upstream", " there")].into_iter().filter(|(rows, ..)| *rows > 0);
    places.map(|(rows, place, there)| {
        format!("Waiting for review {place}: {}. See `branchline review list`{there}.", count(rows, "row"))
    })
}

fn indented(items: &[Item], labels: [&str; 2]) -> impl Iterator<Item = String> {
    items.iter().map(move |it| format!("  {}", item(it, labels)))
}

fn more(all: u64, shown: usize) -> Option<String> {
    (shown > 0 && all > shown as u64).then(|| format!("  ... and {} more.", all - shown as u64))
}

pub fn adoption(tables: &[Compared]) -> Vec<String> {
    let heading = "These tables had rows before this node joined. Only what differs moves:".to_owned();
    [heading].into_iter().chain(tables.iter().map(|table| format!("  {table}"))).collect()
}

pub fn verified(found: &Verified, repair: bool) -> Vec<String> {
    let (mut lines, upstream) = (Vec::new(), &found.upstream);
    for table in found.tables.iter().filter(|table| table.differences() > 0) {
        lines.push(table.to_string());
        for example in table.examples.iter().take(EXAMPLES) {
            let side = match example.difference {
                Difference::OnlyHere => "only here",
                Difference::OnlyUpstream => "only upstream",
                Difference::Different => "different",
            };
            lines.push(format!("  {}: {side}", fields(&example.key)));
        }
        lines.extend(more(table.differences(), table.examples.len().min(EXAMPLES)));
    }
    if found.repaired > 0 {
        lines.push(format!("Repaired {}.", count(found.repaired, "difference")));
    }
    let rows = count(found.tables.iter().map(|table| table.equal).sum(), "row");
    let tables = count(found.tables.len() as u64, "table");
    if found.differences == 0 {
        lines.push(format!("No differences: {rows} in {tables} match {upstream}."));
        return lines;
    }
    lines.push(format!("{} from {upstream} in {tables}; {rows} match.", count(found.differences, "difference")));
    if found.waiting > 0 {
        lines.push(format!("Waiting for review, here or upstream: {}.", count(found.waiting, "row")));
    }
    lines.push(match repair {
        true => "`branchline explain TABLE KEY` says why a row still differs.".into(),
        false => "Changes that are not yet synced count too. `branchline verify --repair` sends what differs.".into(),
    });
    lines
}

pub fn explained(explained: &Explained) -> Vec<String> {
    let mut lines = Vec::new();
    for (heading, sentences) in [("Here:", Some(&explained.here)), ("Upstream:", explained.upstream.as_ref())] {
        let Some(sentences) = sentences else { continue };
        lines.push(heading.to_owned());
        lines.extend(sentences.iter().map(|sentence| format!("  {sentence}")));
    }
    lines.extend(explained.problem.iter().map(|problem| format!("Upstream could not be asked. {problem}")));
    lines
}
