//! Whole machines that are cloned, restored or lose their home, and databases that are copies of another node's.

#![allow(clippy::unwrap_used)]

mod clones;
mod dumps;
mod lost_homes;
mod service;
mod snapshots;
mod upgrades;

use std::fs;
use std::path::Path;
use std::process::Command;

use branchline_tests::{Backup, Db, Engine, Node, assert_same};
use tempfile::TempDir;

const SHOP: &str = "
    CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(40)); INSERT INTO item VALUES (1, 'tea'), (2, 'jam');
    CREATE TABLE wage (id INT PRIMARY KEY, amount INT)";
const REFUSED: i32 = 4;

struct Machine {
    node: Node,
    db: Db,
}

/// A home and its database at one moment.
struct Snapshot(TempDir, Backup);

fn copy_folder(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-a").args([from, to]).status().unwrap().success());
}

impl Machine {
    fn head_office(engine: Engine) -> Self {
        let db = Db::with(engine, SHOP);
        Self { node: Node::serving(&db), db }
    }

    /// One that is level with this.
    fn branch(&self, name: &str) -> Self {
        let db = Db::new(self.db.engine());
        let node = self.node.enrol(name, &db, &["--deletions", "apply"]);
        node.ok(&["sync"]);
        Self { node, db }
    }

    fn add(&self, id: u32) {
        self.db.run(&format!("INSERT INTO item VALUES ({id}, 'new')"));
    }

    fn snapshot(&self) -> Snapshot {
        let folder = TempDir::new().unwrap();
        copy_folder(&self.node.home(), &folder.path().join("home"));
        Snapshot(folder, self.db.backup())
    }

    fn lose_home(&self) {
        fs::remove_dir_all(self.node.home()).unwrap();
    }

    fn revert(&self, snapshot: &Snapshot) {
        self.lose_home();
        copy_folder(&snapshot.0.path().join("home"), &self.node.home());
        self.db.restore(&snapshot.1);
    }

    /// A second machine with copies of this one's home and database.
    fn twin(&self) -> Self {
        let (node, db) = (Node::new(), Db::new(self.db.engine()));
        copy_folder(&self.node.home(), &node.home());
        db.restore(&self.db.backup());
        node.ok(&["database", &db.url()]);
        Self { node, db }
    }

    /// Each node below, as `name state`.
    fn nodes(&self) -> Vec<String> {
        let nodes = self.node.json(0, &["node", "list"]);
        let line = |node: &serde_json::Value| format!("{} {}", node["name"], node["state"]).replace('"', "");
        nodes.as_array().unwrap().iter().map(|node| line(node).replace("connected", "joined")).collect()
    }

    fn replacement(&self, name: &str) -> String {
        self.node.ok(&["invite", name, "--replace", "--address", &self.node.address()]).stdout.trim().to_owned()
    }
}

/// After two syncs of each branch, every machine holds the same, which is the items with these ids.
#[track_caller]
fn assert_settles(hq: &Machine, branches: &[&Machine], ids: &[u32]) {
    for branch in branches.repeat(2) {
        branch.node.ok(&["sync"]);
    }
    assert_eq!(hq.db.rows("SELECT id FROM item ORDER BY id"), ids.iter().map(u32::to_string).collect::<Vec<_>>());
    for branch in branches {
        assert_same(&hq.db, &branch.db);
    }
}
