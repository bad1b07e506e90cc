//! A process dies at its first point of a kind, then at its second, and so on until a run gets through.

use branchline_tests::{Db, Engine, Node, on_engines, wait_until};

use crate::shop::{End, RULES, Shop, tables};
use branchline_tests::site::{ITEMS, Site, WAITING};

macro_rules! everywhere {
    ($($storage:ident: $engine:ident $options:literal),*) => {$(
        mod $storage {
            use super::*;

            #[test]
            fn the_branch_dies_at_every_commit() {
                sync_dies(Engine::$engine, $options, End::Branch, COMMITS);
            }

            #[test]
            fn head_office_dies_at_every_commit() {
                sync_dies(Engine::$engine, $options, End::Office, COMMITS);
            }

            #[test]
            fn an_approval_dies_at_every_commit() {
                an_approval_that_dies_can_be_repeated(Engine::$engine, $options);
            }
        }
    )*};
}

everywhere!(sqlite: Sqlite "", postgres: Postgres "", mysql: Mysql "", myisam: Mysql "ENGINE=MyISAM");
on_engines!(
    the_branch_dies_at_every_message,
    head_office_dies_at_every_message,
    an_init_that_dies_can_be_repeated,
    a_join_that_dies_can_be_repeated
);

/// A kind of point, and the fewest that a sync can have.
type Points = (&'static str, usize);
const COMMITS: Points = ("Commit", 6);
const MESSAGES: Points = ("Send", 16);

// No transaction is open while a message is sent, so MyISAM is no different here.
fn the_branch_dies_at_every_message(engine: Engine) {
    sync_dies(engine, "", End::Branch, MESSAGES);
}

fn head_office_dies_at_every_message(engine: Engine) {
    sync_dies(engine, "", End::Office, MESSAGES);
}

fn arm(node: &mut Node, point: &str) {
    // Hundreds of core files would fill the disk.
    rlimit::Resource::CORE.set(0, 0).unwrap();
    node.set_env("BRANCHLINE_CRASH", point);
}

/// `trial` says whether the process died at the point that it is given.
fn at_every_point((kind, fewest): Points, mut trial: impl FnMut(&str) -> bool) {
    let passed = (1..).map(|count| format!("{kind}:{count}")).inspect(|point| println!("{point}"));
    let passed = passed.take_while(|point| trial(point)).count();
    assert!(passed >= fewest, "only {passed} points were reached");
}

fn dies(node: &mut Node, command: &[&str], point: &str) -> bool {
    arm(node, point);
    let outcome = node.run(command);
    arm(node, "");
    outcome.code.is_none() || outcome.exits(0).code.is_none()
}

fn sync_dies(engine: Engine, options: &str, end: End, points: Points) {
    let office = Site::office_with(Db::with(engine, &tables(options)), RULES);
    let branch = office.branch("leeds", Db::new(engine));
    let mut shop = Shop::new(office, branch, None);
    at_every_point(points, |point| {
        shop.trade();
        let died = match end {
            End::Branch => dies(&mut shop.branch.node, &["sync"], point),
            End::Office => office_dies(&mut shop, point),
        };
        shop.assert_one_sync_settles();
        died
    });
    shop.assert_each_loss_is_on_record_once();
    shop.branch.assert_idle(0);
}

fn office_dies(Shop { office, branch, .. }: &mut Shop, point: &str) -> bool {
    office.node.kill();
    arm(&mut office.node, point);
    // It may die before it listens.
    let mut service = office.node.spawn(&["run"]);
    wait_until("it listens", || service.has_ended() || std::net::TcpStream::connect(office.node.address()).is_ok());
    let outcome = branch.node.run(&["sync"]);
    let died = outcome.code != Some(0);
    if died {
        outcome.exits(3);
        assert_eq!(service.wait().code, None);
    } else {
        service.kill();
    }
    arm(&mut office.node, "");
    office.node.start();
    died
}

fn an_init_that_dies_can_be_repeated(engine: Engine) {
    let db = Db::with(engine, ITEMS);
    at_every_point(COMMITS, |point| {
        let mut node = Node::new();
        let command = ["init", "--db", &db.url(), "--domain", "shop", "--listen", &node.address()];
        let died = dies(&mut node, &command, point);
        node.ok(&command);
        node.ok(&["leave"]);
        died
    });
}

fn a_join_that_dies_can_be_repeated(engine: Engine) {
    let (office, db) = (Site::office(Db::with(Engine::Sqlite, ITEMS)), Db::new(engine));
    at_every_point(COMMITS, |point| {
        let mut node = Node::new();
        let command = ["join", &office.node.invite(&point.replace(':', "-").to_lowercase()), "--db", &db.url()];
        let died = dies(&mut node, &command, point);
        node.ok(&command);
        node.ok(&["sync"]);
        node.ok(&["leave"]);
        assert_eq!(db.rows("SELECT name FROM item ORDER BY id; DROP TABLE item"), ["tea", "jam", "oil"]);
        died
    });
}

fn an_approval_that_dies_can_be_repeated(engine: Engine, options: &str) {
    let office = Site::office(Db::with(engine, &tables(options)));
    let db = Db::new(engine);
    let mut branch = Site { node: office.node.enrol("leeds", &db, &[]), db };
    let (command, mut deleted) = (["review", "approve", "--all"], 0);
    branch.sync();
    at_every_point(("Commit", 2), |point| {
        deleted += 2;
        office.run(&format!("DELETE FROM item WHERE id <= {deleted}"));
        branch.node.json(WAITING, &["sync"]);
        let died = dies(&mut branch.node, &command, point);
        branch.node.ok(&command);
        died
    });
    branch.settle(&office);
    assert_eq!(branch.items(&["bin", "list"]).len(), deleted);
}
