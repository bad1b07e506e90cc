//! Head office with a branch and a relay, which has two branches of its own.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use branchline_model::{Conflicts, Deletions, Link, NodeId, TableRules};
use branchline_store::{Create, Location};
use branchline_tables::{Ask, Decision, Error, Identity, Item, Kind, Peer, Replica, Result, Selection, Settings};
use rusqlite::Connection;
use rusqlite::backup::Backup;

use crate::application::{Ledger, SCHEMA, TABLES, dump, tokens};
use crate::machine::{Machine, On};

/// Each node's upstream. Head office is node 0.
const UPSTREAM: [usize; 5] = [0, 0, 0, 2, 2];
const SECOND: i64 = 1_000_000;

struct Node {
    db: Connection,
    machine: Arc<Machine>,
    replica: Replica,
    /// With the time of the last write in it.
    backup: Option<(Connection, i64)>,
    /// It joined with rows of its own.
    filled: bool,
    /// Those have yet to be compared with upstream's stock.
    uncompared: bool,
    /// The last package each way between this node and its upstream.
    spool: [Option<Vec<u8>>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Up,
    Down,
}

pub struct World {
    random: fastrand::Rng,
    nodes: Vec<Node>,
    ledger: Ledger,
    /// By row of `stock`: a node that had sold some was restored, or had joined with another count.
    uncertain: [bool; 2],
    overruled: BTreeSet<String>,
    /// Proposed deletions of rows that no application deleted.
    unfounded: Vec<String>,
    relay_restored: bool,
    restores: bool,
    trace: bool,
}

impl World {
    pub fn new(seed: u64, restores: bool) -> Self {
        fastrand::seed(seed);
        let (mut random, mut nodes) = (fastrand::Rng::with_seed(seed), Vec::<Node>::new());
        let domain = seed * 2 + u64::from(restores);
        for (at, upstream) in UPSTREAM.into_iter().enumerate() {
            let path = format!("file:/simulation-{domain}-{at}?vfs=memdb");
            let db = Connection::open(&path).unwrap();
            db.execute_batch("PRAGMA foreign_keys = ON").unwrap();
            let machine = Arc::new(Machine::default());
            machine.clock.store((1_700_000_000 + random.i64(..200_000).rem_euclid(200_000)) * SECOND, Relaxed);
            machine.last_write.store(machine.clock.load(Relaxed), Relaxed);
            let store = Box::new(On(machine.clone(), Location::Sqlite(path.into()).open(Create::IfMissing).unwrap()));
            let identity = Identity { domain, node: node_id(at), name: format!("n{at}") };
            let deletions = random.choice([None, None, Some(Deletions::Apply), Some(Deletions::Review)]).unwrap();
            let mut settings = Settings { deletions, ..Settings::default() };
            // Some branches start from a copy of head office's tables.
            let filled = at > 0 && random.u8(..3) == 0;
            let replica = if at == 0 {
                use Conflicts::{Downstream, Newest, Review, Upstream};
                for table in TABLES {
                    let conflicts = random.choice([Newest, Newest, Newest, Upstream, Downstream, Review]).unwrap();
                    settings.rules.insert(
                        table.into(),
                        TableRules {
                            conflicts,
                            counters: Vec::from_iter((table == "stock").then(|| "count".into())),
                            ..TableRules::default()
                        },
                    );
                }
                db.execute_batch(SCHEMA).unwrap();
                Replica::install(store, &identity, settings).unwrap()
            } else {
                if filled {
                    db.execute_batch(SCHEMA).unwrap();
                }
                Replica::join(store, &identity, settings, &nodes[upstream].replica.charter().unwrap()).unwrap().0
            };
            nodes.push(Node { db, machine, replica, filled, uncompared: filled, backup: None, spool: [None, None] });
        }
        let (ledger, trace) =
            (Ledger::new(&nodes[0].db, seed.is_multiple_of(2)), std::env::var_os("BRANCHLINE_TRACE").is_some());
        Self {
            random,
            nodes,
            ledger,
            uncertain: [false; 2],
            overruled: BTreeSet::new(),
            unfounded: Vec::new(),
            relay_restored: false,
            restores,
            trace,
        }
    }

    fn say(&self, what: impl FnOnce() -> String) {
        if self.trace {
            println!("{}", what());
        }
    }

    fn tick(&mut self) {
        self.nodes.iter().for_each(|node| _ = node.machine.clock.fetch_add(SECOND, Relaxed));
    }

    pub fn step(&mut self) {
        self.tick();
        let (at, below) = (self.random.usize(..UPSTREAM.len()), self.random.usize(1..UPSTREAM.len()));
        let way = self.random.choice([Way::Up, Way::Down]).unwrap();
        if self.random.u8(..8) == 0 {
            self.nodes[at].machine.fuse.store(self.random.i64(1..6), Relaxed);
        }
        let result = match self.random.u8(..100) {
            ..48 => {
                self.edit(at);
                Ok(())
            }
            48..62 => self.sync(below).map(drop),
            62..80 => self.pack(below, way).and_then(|_| self.deliver(below, way)),
            80..84 => self.pack(below, way).map(drop),
            84..88 => self.greet(below).and_then(|_| self.deliver(below, way)),
            88..95 => self.decide(at, false),
            95 => self.undo(at),
            _ if self.restores => {
                self.back_up_or_restore(at);
                Ok(())
            }
            96 | 97 => self.nodes[at].replica.tidy(&()),
            _ => self.nodes[at].replica.recover(&()).map(drop),
        };
        self.nodes[at].machine.fuse.store(0, Relaxed);
        match result {
            Ok(()) => {}
            Err(error @ (Error::StalePackage | Error::Store(branchline_store::Error::Unreachable(_)))) => {
                self.say(|| format!("  ! {error}"));
            }
            Err(error) => panic!("{error}"),
        }
    }

    fn edit(&mut self, at: usize) {
        let node = &self.nodes[at];
        node.machine.last_write.store(node.machine.clock.load(Relaxed), Relaxed);
        if let Some(statement) = self.ledger.edit(&node.db, at, &mut self.random) {
            // What a filled node sells before its first comparison cannot be told from what it came with.
            self.uncertain = self.uncertain.map(|it| it || (node.uncompared && statement.contains("stock")));
            self.say(|| format!("n{at}: {statement}"));
        }
    }

    fn greet(&mut self, at: usize) -> Result<branchline_tables::Welcome> {
        let (greeting, peer) = (self.nodes[at].replica.greeting()?, Peer { node: node_id(at), name: format!("n{at}") });
        let welcome = self.nodes[UPSTREAM[at]].replica.welcome(&peer, &greeting)?;
        self.nodes[at].replica.accept(&welcome, Duration::ZERO).map(|_| welcome)
    }

    fn asking<T>(&mut self, at: usize, job: impl FnOnce(&mut Replica, Ask<'_>) -> Result<T>) -> Result<T> {
        let [node, upstream] = self.nodes.get_disjoint_mut([at, UPSTREAM[at]]).unwrap();
        job(&mut node.replica, &mut |query| upstream.replica.answer(Link::Downstream(node_id(at)), &query, &()))
    }

    /// Puts back a random item of the bin.
    fn undo(&mut self, at: usize) -> Result<()> {
        let mut items = Vec::new();
        self.nodes[at].replica.bin(&Selection::default(), &mut collect(&mut items))?;
        let Some(item) = self.random.choice(items).filter(|item| item.table != "stock") else { return Ok(()) };
        self.say(|| format!("n{at} restores {}", describe(&item)));
        self.ledger.replaced.clear();
        self.nodes[at].replica.restore(&Selection { ids: Some(vec![item.id]), ..Selection::default() }, &()).map(drop)
    }

    /// Spools a package, and returns its rows.
    fn pack(&mut self, at: usize, way: Way) -> Result<u64> {
        let mut welcome = self.greet(at)?;
        let compared = self.asking(at, |replica, ask| replica.adopt(welcome.position(), false, ask, &()))?;
        if let Some(stock) = compared.iter().find(|it| it.table == "stock") {
            self.nodes[at].uncompared = false;
            self.uncertain = self.uncertain.map(|it| it || stock.equal < 2);
        }
        if !compared.is_empty() {
            welcome = self.greet(at)?;
        }
        let mut bytes = Vec::new();
        let only: Vec<String> =
            (self.random.u8(..12) == 0).then(|| TABLES[self.random.usize(..5)].into()).into_iter().collect();
        let packed = match way {
            Way::Up => self.nodes[at].replica.package(Link::Upstream, welcome.position(), &only, &mut bytes, &())?,
            Way::Down => {
                let position = self.nodes[at].replica.position(Link::Upstream)?;
                self.nodes[UPSTREAM[at]].replica.package(
                    Link::Downstream(node_id(at)),
                    &position,
                    &only,
                    &mut bytes,
                    &(),
                )?
            }
        };
        self.say(|| format!("n{at} packs {way:?} {only:?}: {} rows", packed.rows));
        self.nodes[at].spool[way as usize] = (!packed.idle).then_some(bytes);
        Ok(packed.rows + only.len() as u64)
    }

    fn deliver(&mut self, at: usize, way: Way) -> Result<()> {
        let (to, link) =
            if way == Way::Up { (UPSTREAM[at], Link::Downstream(node_id(at))) } else { (at, Link::Upstream) };
        let (package, before) =
            (self.nodes[at].spool[way as usize].clone(), self.trace.then(|| dump(&self.nodes[to].db)));
        let replica = &mut self.nodes[to].replica;
        let result = match package {
            Some(bytes) => replica.apply(link, &mut bytes.as_slice(), &()),
            None => replica.retry(link, &()),
        };
        if let Some(before) = before {
            println!("n{at} delivers {way:?} to n{to}: {}", difference(&before, &dump(&self.nodes[to].db)));
            self.review(to).iter().for_each(|item| println!("    n{to} {}", describe(item)));
        }
        result.map(drop)
    }

    fn sync(&mut self, at: usize) -> Result<u64> {
        let ways = [Way::Up, Way::Down].into_iter();
        ways.map(|way| self.pack(at, way).and_then(|rows| self.deliver(at, way).map(|()| rows))).sum()
    }

    fn review(&mut self, at: usize) -> Vec<Item> {
        let mut items = Vec::new();
        self.nodes[at].replica.review(&Selection::default(), &mut collect(&mut items)).unwrap();
        // A restored relay may have forgotten a version that its branch still has, which is a fair question.
        let deletes =
            |item: &Item| item.kind == Kind::Deletion && !(self.restores && item.cause.starts_with("Another row"));
        let unfounded = |item: &&Item| self.ledger.keeps_sales && deletes(item) && item.table == "sale";
        self.unfounded.extend(items.iter().find(unfounded).map(|item| format!("n{at} {}", describe(item))));
        items
    }

    /// Decides one item at random or, to `finish`, does for each what its text asks of an administrator.
    fn decide(&mut self, at: usize, finish: bool) -> Result<()> {
        let mut items = self.review(at);
        self.random.shuffle(&mut items);
        for item in items.iter().take(if finish { usize::MAX } else { 1 }) {
            let decision = self.random.choice([Decision::Approve, Decision::Approve, Decision::Reject]).unwrap();
            // Rejecting would translate the ids by which `dump` tells these rows apart.
            let decision =
                if item.kind == Kind::Difference && item.table != "sale" { Decision::Approve } else { decision };
            self.say(|| format!("n{at}: {decision:?} {}", describe(item)));
            // That decides for the whole table that upstream's values stand.
            if item.kind == Kind::Difference {
                self.overruled.insert(item.table.clone());
            }
            let selection = Selection { ids: Some(vec![item.id]), ..Selection::default() };
            match self.nodes[at].replica.decide(&selection, decision, &()) {
                // An earlier decision covered it.
                Err(Error::Usage(_)) if finish => {}
                result => _ = result?,
            }
            let remedy = match (item.kind, item.table.as_str(), item.other.as_ref()) {
                (Kind::Held, "customer", Some(other)) => {
                    other.values.iter().find(|(column, _)| column == "email").map(|(_, email)| {
                        format!("UPDATE customer SET email = {} WHERE email = {email}", self.ledger.number())
                    })
                }
                _ => None,
            };
            if let Some(statement) = remedy.filter(|_| finish) {
                let node = &self.nodes[at];
                node.machine.last_write.store(node.machine.clock.load(Relaxed), Relaxed);
                self.ledger.commit(&node.db, &statement);
                self.say(|| format!("n{at}: {statement}"));
            }
        }
        Ok(())
    }

    fn back_up_or_restore(&mut self, at: usize) {
        let copy = |from: &Connection, to: &mut Connection| _ = Backup::new(from, to).unwrap().step(-1).unwrap();
        let Some((backup, last_write)) = self.nodes[at].backup.take() else {
            self.say(|| format!("n{at} is backed up"));
            let node = &mut self.nodes[at];
            let backup = (Connection::open_in_memory().unwrap(), node.machine.last_write.load(Relaxed));
            return copy(&node.db, &mut node.backup.insert(backup).0);
        };
        self.say(|| format!("n{at} is restored"));
        let had = self.accounted(at);
        copy(&backup, &mut self.nodes[at].db);
        self.nodes[at].machine.last_write.store(last_write, Relaxed);
        // What only this node had is gone with its disk, and what it had replaced may be back.
        let left: BTreeSet<String> = (0..self.nodes.len()).flat_map(|at| self.accounted(at)).collect();
        self.ledger.standing.retain(|token| left.contains(token) || !had.contains(token));
        self.ledger.replaced.clear();
        // A relay that gets a row back from below cannot tell what head office has seen of it, so a conflict is possible.
        self.relay_restored |= at > 0 && UPSTREAM.contains(&at);
        (0..2).for_each(|item| self.uncertain[item] |= self.ledger.sold[item][at].is_some());
    }

    /// The tokens that a node has in its tables, its review, its log or its bin.
    fn accounted(&mut self, at: usize) -> BTreeSet<String> {
        let (mut items, all) = (self.review(at), Selection::default());
        self.nodes[at].replica.log(&all, &mut collect(&mut items)).unwrap();
        self.nodes[at].replica.bin(&all, &mut collect(&mut items)).unwrap();
        let values = items.into_iter().flat_map(|item| item.other).flat_map(|version| version.values);
        values.map(|(_, value)| value.to_string()).chain(tokens(&self.nodes[at].db).into_keys()).collect()
    }

    /// Syncs and decides until nothing moves and nothing waits.
    pub fn settle(&mut self) -> Result<(), String> {
        self.say(|| "-- settling".into());
        let mut waiting = Vec::new();
        for _ in 0..150 {
            let mut rounds = 0..30;
            while [3, 4, 2, 1].into_iter().map(|at| self.sync(at).unwrap()).sum::<u64>() > 0 {
                self.tick();
                rounds.next().ok_or("rows move for ever")?;
            }
            waiting =
                (0..self.nodes.len()).flat_map(|at| self.review(at).into_iter().map(move |it| (at, it))).collect();
            let Some((at, _)) = self.random.choice(&waiting) else { return Ok(()) };
            self.tick();
            self.decide(*at, true).unwrap();
        }
        // If its sender is restored and forgets a row, nobody is asked about that row's deleted parent. It waits in sight.
        if self.restores
            && waiting.iter().all(|(_, item)| item.kind == Kind::Held && item.cause.starts_with("It refers to"))
        {
            return Ok(());
        }
        Err(format!(
            "still waiting: {:?}",
            waiting.iter().map(|(at, it)| format!("n{at} {}", describe(it))).collect::<Vec<_>>()
        ))
    }

    pub fn check(&mut self) -> Result<(), String> {
        let expected = dump(&self.nodes[0].db);
        for (at, rows) in self.nodes.iter().map(|node| dump(&node.db)).enumerate() {
            if rows != expected {
                return Err(format!("n{at} differs from head office: {}", difference(&expected, &rows)));
            }
        }
        if let Some(item) = self.unfounded.first() {
            return Err(format!("nobody deleted it: {item}"));
        }
        // Sales that were there before joining are doubled if they are called each node's own, or collide at a relay.
        let sales = expected.iter().filter(|row| row.starts_with("sale")).count();
        let exact = !self.overruled.contains("sale") && !self.nodes[3..].iter().any(|it| it.filled);
        if self.ledger.keeps_sales
            && !self.restores
            && (sales < self.ledger.sales || (exact && sales > self.ledger.sales))
        {
            return Err(format!("{sales} sales stand of {}", self.ledger.sales));
        }
        let accounted: BTreeSet<String> = (0..self.nodes.len()).flat_map(|at| self.accounted(at)).collect();
        if let Some(token) = self.ledger.standing.difference(&accounted).next() {
            return Err(format!("{token} is lost"));
        }
        for item in (0..2).filter(|item| !self.uncertain[*item] && !self.overruled.contains("stock")) {
            let row =
                format!("stock({item},NULL,NULL,{})", 1000 - self.ledger.sold[item].iter().flatten().sum::<i64>());
            if !expected.contains(&row) {
                return Err(format!("{row} is not among {:?}", &expected[expected.len() - 2..]));
            }
        }
        for at in 1..self.nodes.len() {
            let welcome = self.greet(at).unwrap();
            let tables =
                self.asking(at, |replica, ask| replica.verify(welcome.position(), &[], false, ask, &())).unwrap();
            if let Some(table) = tables.iter().find(|it| it.only_here + it.only_upstream + it.different > 0) {
                return Err(format!("verify at n{at} finds {table:?}"));
            }
        }
        self.ledger.replaced.retain(|_, row| {
            !self.relay_restored && !row.starts_with("sale") && !self.overruled.iter().any(|it| row.starts_with(it))
        });
        let (present, ledger) = (tokens(&self.nodes[0].db), &self.ledger);
        match ledger
            .replaced
            .iter()
            .find(|(token, row)| present.get(*token) == Some(row) && !ledger.unsteady.contains(*row))
        {
            Some((token, row)) => {
                Err(format!("{token} stands in {row}, although it was replaced by someone who saw it"))
            }
            None => Ok(()),
        }
    }
}

fn node_id(at: usize) -> NodeId {
    NodeId(at as u64 + 10)
}

fn collect(items: &mut Vec<Item>) -> impl FnMut(Item) -> bool {
    |item| {
        items.push(item);
        true
    }
}

fn describe(item: &Item) -> String {
    let key: Vec<String> = item.key.iter().map(|(_, value)| value.to_string()).collect();
    format!("#{} {} {} {}: {:.60}", item.id, item.kind.name(), item.table, key.join(","), item.cause)
}

fn difference(before: &[String], after: &[String]) -> String {
    let count = |rows: &[String], row: &String| rows.iter().filter(|other| *other == row).count();
    let more = |sign: char, a: &[String], b: &[String]| {
        a.iter().filter(|row| count(a, row) > count(b, row)).map(|row| format!("{sign}{row} ")).collect::<String>()
    };
    more('-', before, after) + &more('+', after, before)
}
