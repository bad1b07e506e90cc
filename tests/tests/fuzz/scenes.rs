//! Real input: what two nodes in memory store and say to each other over three days.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use branchline_model::{KeyCollisions, Link, NodeId, TableRules};
use branchline_store::{Create, Location, Record, Store};
use branchline_tables::{Decision, Greeting, Identity, Peer, Position, Replica, Result, Selection, Settings, Welcome};
use rusqlite::Connection;
use rusqlite::backup::Backup;

use crate::machine::{Machine, On};

pub const OFFICE: usize = 0;
pub const BRANCH: usize = 1;
/// How each end knows the other.
pub const LINKS: [Link; 2] = [Link::Downstream(NodeId(2)), Link::Upstream];

const TABLES: &str = "
    CREATE TABLE item (id INTEGER PRIMARY KEY, code TEXT UNIQUE, price DECIMAL(8, 2), weight REAL, photo BLOB);
    CREATE TABLE sale (id INTEGER PRIMARY KEY, at DATETIME, paid BOOLEAN);
    CREATE TABLE line (sale INT REFERENCES sale, code TEXT, qty INT CHECK (qty > 0), PRIMARY KEY (sale, code));
    CREATE TABLE visit (day DATE, note TEXT)";

/// What the application does at head office and at the branch.
const DAYS: [[&str; 2]; 3] = [
    [
        "INSERT INTO item VALUES (1, 'tea', 1.5, 0.25, x'00ff'), (2, 'jam', 2, NULL, NULL), (3, 'öl', 3, 1, ''),
             (4, 'rye', 4, 2, NULL), (5, 'nut', 5, 3, NULL), (6, 'fig', 6, 4, NULL);
         INSERT INTO sale VALUES (1, '2026-01-02 03:04:05', 1), (2, NULL, 0);
         INSERT INTO line VALUES (1, 'tea', 2), (2, 'jam', 1);
         INSERT INTO visit VALUES ('2026-01-02', 'a'), ('2026-01-02', 'a'), (NULL, 'b')",
        "INSERT INTO sale VALUES (50, NULL, 1); INSERT INTO line VALUES (50, 'tea', 1)",
    ],
    [
        "UPDATE item SET price = 9 WHERE id < 3; DELETE FROM item WHERE id = 3; UPDATE item SET id = 40 WHERE id = 4;
         INSERT INTO sale VALUES (60, NULL, 1); INSERT INTO item (id, code) VALUES (7, 'egg');
         DELETE FROM line WHERE sale = 2; DELETE FROM sale WHERE id = 2",
        "UPDATE item SET price = 8, weight = 7 WHERE id < 4; DELETE FROM item WHERE id = 5;
         INSERT INTO sale VALUES (60, NULL, 0); INSERT INTO item (id, code) VALUES (8, 'egg');
         INSERT INTO line VALUES (2, 'nut', 1), (60, 'tea', 1); DELETE FROM visit WHERE note = 'a'",
    ],
    [
        "UPDATE item SET photo = x'01'; INSERT INTO visit VALUES (NULL, 'c'); UPDATE line SET qty = 3",
        "UPDATE item SET photo = x'02'; INSERT INTO item (id, code) VALUES (5, 'new'); UPDATE sale SET paid = 1",
    ],
];

/// Both databases at one moment.
#[derive(Clone)]
pub struct Snapshot([Rc<Connection>; 2]);

pub struct Scene {
    /// Before the greeting.
    pub edited: Snapshot,
    pub greeting: Greeting,
    pub welcome: Welcome,
    /// Before the packages are applied.
    pub packed: Snapshot,
    pub positions: [Position; 2],
    /// By their receiver.
    pub packages: [Vec<u8>; 2],
}

pub struct Stage {
    paths: [String; 2],
    dbs: [Connection; 2],
    machine: Arc<Machine>,
}

fn copy(from: &Connection, to: &mut Connection) {
    Backup::new(from, to).unwrap().step(-1).unwrap();
}

fn copy_of(db: &Connection) -> Rc<Connection> {
    let mut new = Connection::open_in_memory().unwrap();
    copy(db, &mut new);
    Rc::new(new)
}

fn identity(at: usize) -> Identity {
    Identity { domain: 1, node: NodeId(at as u64 + 1), name: ["hq", "leeds"][at].into() }
}

fn settings() -> Settings {
    let rules = [
        ("line".into(), TableRules { counters: vec!["qty".into()], ..TableRules::default() }),
        ("sale".into(), TableRules { key_collisions: KeyCollisions::Translate, ..TableRules::default() }),
    ];
    Settings { rules: rules.into(), ..Settings::default() }
}

pub fn peer() -> Peer {
    let Identity { node, name, .. } = identity(BRANCH);
    Peer { node, name }
}

impl Snapshot {
    pub fn records(&self, at: usize) -> Vec<Record> {
        let mut select = self.0[at].prepare("SELECT key, content FROM _branchline_records").unwrap();
        select.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
    }

    pub fn with_record(&self, at: usize, key: &[u8], content: &[u8]) -> Self {
        let mut other = self.clone();
        other.0[at] = copy_of(&self.0[at]);
        other.0[at].execute("UPDATE _branchline_records SET content = ?2 WHERE key = ?1", [key, content]).unwrap();
        other
    }
}

impl Stage {
    pub fn play() -> (Self, Vec<Scene>) {
        static STAGES: AtomicU64 = AtomicU64::new(0);
        fastrand::seed(0);
        let paths = [(); 2].map(|()| format!("file:/fuzz-{}?vfs=memdb", STAGES.fetch_add(1, Relaxed)));
        let dbs = paths.each_ref().map(|path| Connection::open(path).unwrap());
        let stage = Self { paths, dbs, machine: Arc::default() };
        stage.machine.clock.store(1_700_000_000_000_000, Relaxed);
        stage.dbs[OFFICE].execute_batch(TABLES).unwrap();
        let mut office = Replica::install(stage.store(OFFICE), &identity(OFFICE), settings()).unwrap();
        let charter = office.charter().unwrap();
        let branch = Replica::join(stage.store(BRANCH), &identity(BRANCH), settings(), &charter).unwrap().0;
        let mut replicas = [office, branch];
        let scenes = DAYS.map(|edits| stage.day(edits, &mut replicas).unwrap());
        (stage, scenes.into())
    }

    fn day(&self, edits: [&str; 2], replicas: &mut [Replica; 2]) -> Result<Scene> {
        let now = self.machine.clock.fetch_add(60_000_000, Relaxed);
        self.machine.last_write.store(now + 1, Relaxed);
        self.dbs.iter().zip(edits).for_each(|(db, edits)| db.execute_batch(edits).unwrap());
        let snapshot = || Snapshot(self.dbs.each_ref().map(copy_of));
        let (edited, greeting) = (snapshot(), replicas[BRANCH].greeting()?);
        let welcome = replicas[OFFICE].welcome(&peer(), &greeting)?;
        replicas[BRANCH].accept(&welcome, Duration::ZERO)?;
        let positions = [welcome.position().clone(), replicas[BRANCH].position(Link::Upstream)?];
        let mut packages = [Vec::new(), Vec::new()];
        for (from, to) in [(BRANCH, OFFICE), (OFFICE, BRANCH)] {
            replicas[from].package(LINKS[from], &positions[to], &[], &mut packages[to], &())?;
        }
        let packed = snapshot();
        for to in [OFFICE, BRANCH] {
            replicas[to].apply(LINKS[to], &mut packages[to].as_slice(), &())?;
        }
        Ok(Scene { edited, greeting, welcome, packed, positions, packages })
    }

    fn store(&self, at: usize) -> Box<dyn Store> {
        let store = Location::Sqlite(self.paths[at].clone().into()).open(Create::IfMissing).unwrap();
        Box::new(On(self.machine.clone(), store))
    }

    /// One node as it was.
    pub fn open(&mut self, at: usize, then: &Snapshot) -> Result<Replica> {
        copy(&then.0[at], &mut self.dbs[at]);
        Replica::open(self.store(at), &identity(at), settings())
    }

    /// Whether `work` succeeds at one node as it was. What it has stored is then read back, sent on and decided.
    pub fn on<T>(&mut self, at: usize, then: &Snapshot, work: impl FnOnce(&mut Replica) -> Result<T>) -> bool {
        let Ok(mut replica) = self.open(at, then) else { return false };
        if work(&mut replica).is_err() {
            return false;
        }
        let all = Selection::default();
        for list in [Replica::review, Replica::log, Replica::bin] {
            let _ = list(&mut replica, &all, &mut |_| true);
        }
        let _ = replica.status();
        if let Ok(position) = replica.position(LINKS[at]) {
            let _ = replica.package(LINKS[at], &position, &[], &mut Vec::new(), &());
        }
        let _ = replica.decide(&all, fastrand::choice([Decision::Approve, Decision::Reject]).unwrap(), &());
        true
    }
}
