//! The program as its administrator meets it: settings, messages, exit codes, secrets and `run`.

#![allow(clippy::unwrap_used)]

mod commands;
mod lists;
mod managing;
mod remote;
mod repairs;
mod running;
mod settings;
mod upkeep;

use branchline_tests::{Db, Engine, Node, Outcome};

const ITEMS: &str =
    "CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO item VALUES (1, 'tea'), (2, 'jam')";

struct Site {
    node: Node,
    db: Db,
}

/// A running head office, and a branch that is level with it.
fn pair() -> (Site, Site) {
    let (here, there) = (Db::with(Engine::Sqlite, ITEMS), Db::new(Engine::Sqlite));
    let hq = Node::serving(&here);
    let branch = hq.enrol("leeds", &there, &[]);
    branch.ok(&["sync"]);
    (Site { node: hq, db: here }, Site { node: branch, db: there })
}

/// The command was refused as a mistake, in one line that has these words in it.
#[track_caller]
fn assert_mistake(outcome: Outcome, words: &[&str]) -> Outcome {
    let outcome = outcome.exits(2).says(words);
    assert!(outcome.stdout.is_empty() && outcome.stderr.lines().count() == 1, "{outcome:?}");
    outcome
}
