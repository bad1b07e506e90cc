//! What the desktop app's screens ask of a node, through the commands of the same name.

use std::net::TcpListener;

use branchline_tests::site::{self, ITEMS, Site};
use branchline_tests::{Db, Engine, Node, Proxy, free_port, on_engines, wait_until};
use serde_json::{Value, json};

use crate::{assert_mistake, pair};

on_engines!(
    a_row_is_shown_as_both_ends_have_it,
    table_rules_are_checked_before_they_are_saved,
    a_status_during_leave_puts_no_trigger_back
);

fn a_row_is_shown_as_both_ends_have_it(engine: Engine) {
    let (hq, branch) = site::pair(engine, ITEMS);
    hq.node.ok(&["set", "--table", "item", "exclude_columns=name"]);
    hq.run("UPDATE item SET price = 11 WHERE id = 1; DELETE FROM item WHERE id = 2");
    let rows = |id| branch.node.json(0, &["compare", "item", id]);
    assert_eq!(rows("1"), json!({"here": {"id": 1, "price": 10}, "upstream": {"id": 1, "price": 11}}));
    assert_eq!(rows("2"), json!({"here": {"id": 2, "price": 20}, "upstream": null}));
    hq.node.ok(&["set", "--table", "item", "direction=up"]);
    assert_eq!(rows("1")["upstream"], Value::Null);
}

fn table_rules_are_checked_before_they_are_saved(engine: Engine) {
    let (hq, branch) = site::pair(engine, ITEMS);
    let before = hq.node.config();
    for (table, rule, word) in [
        ("item", "counters=cost", "cost"),
        ("item", "exclude_columns=id", "key"),
        ("item", "conflicts=loudest", "newest"),
        ("item", "colour=red", "colour"),
        ("itme", "direction=up", "itme"),
    ] {
        assert_mistake(hq.node.run(&["set", "--table", table, "deletions=review", rule]), &[word]);
    }
    assert_eq!(hq.node.config(), before);
    assert_mistake(branch.node.run(&["set", "--table", "item", "direction=up"]), &["head office"]);

    hq.node.ok(&["set", "--table", "item", "counters=price"]);
    branch.sync();
    let table = &branch.node.json(0, &["tables"])["tables"][0];
    assert_eq!([&table["key"], &table["rules"]["counters"]], [&json!(["id"]), &json!(["price"])]);
    hq.run("UPDATE item SET price = price + 1 WHERE id = 1");
    branch.run("UPDATE item SET price = price + 2 WHERE id = 1");
    branch.settle(&hq);
    assert_eq!(hq.one("SELECT price FROM item WHERE id = 1"), "13");

    hq.node.ok(&["set", "--table", "item", "direction=none", "counters="]);
    let table = &hq.node.json(0, &["tables"])["tables"][0];
    assert_eq!([&table["synced"], &table["rules"]["counters"]], [&json!(false), &json!([])]);
}

#[test]
fn settings_are_saved_whole_or_not_at_all() {
    assert_eq!(Node::new().json(0, &["settings"])["domains"], json!([]));
    let (hq, branch) = pair();
    let before = branch.node.config();
    for (setting, word) in
        [("transfer_size=0", "transfer size"), ("upstream=", "upstream"), ("database=x", "cannot be set")]
    {
        assert_mistake(branch.node.run(&["set", "bin_days=7", setting]), &[word]);
    }
    assert_eq!(branch.node.config(), before);
    let domain = &branch.node.json(0, &["set", "transfer_size=2 KiB", "live=false"])["domains"][0];
    assert_eq!([&domain["transfer_size"], &domain["live"]], [&json!(2048), &json!(false)]);
    assert!(branch.node.config().starts_with(before.lines().next().unwrap()), "the comment is gone");

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    hq.node.ok(&["set", &format!("listen={}", taken.local_addr().unwrap())]);
    wait_until("status says why `run` has not followed", || hq.node.ok(&["status"]).stdout.contains("Cannot listen"));
}

#[test]
fn connect_moves_nothing_keeps_only_an_address_that_works_and_shows_a_refusal() {
    let (hq, branch) = pair();
    hq.db.run("INSERT INTO item VALUES (3, 'rye')");
    let before = branch.node.config();
    branch.node.run(&["connect", &format!("127.0.0.1:{}", free_port())]).exits(3);
    assert_eq!(branch.node.config(), before);
    let link = Proxy::to(hq.node.port());
    let connected = branch.node.json(0, &["connect", &link.address()]);
    assert_eq!(connected, json!({"server": "hq", "address": link.address(), "transfer_size": 1 << 20}));
    assert_eq!(branch.node.json(0, &["connect"]), connected);
    assert_eq!(branch.db.count("item"), 2);
    hq.node.ok(&["node", "revoke", "leeds"]);
    branch.node.run(&["connect"]).exits(4).says(&["Refused by hq", "revoked"]);
}

#[test]
fn stop_ends_run_and_frees_its_port() {
    let mut node = Node::new();
    let db = Db::with(Engine::Sqlite, ITEMS);
    node.init(&db);
    let service = node.spawn(&["run"]);
    wait_until("it listens", || service.stderr().contains("Listening"));
    assert_eq!(node.json(0, &["stop"])["was_running"], true);
    assert_eq!(node.json(0, &["stop"])["was_running"], false);
    node.start();
    service.wait().exits(0);
}

#[test]
fn each_branch_has_its_own_backlog_and_lag() {
    let mut hq = Site::office(Db::with(Engine::Sqlite, ITEMS));
    let [leeds, york] = ["leeds", "york"].map(|name| hq.branch(name, Db::new(Engine::Sqlite)));
    hq.node.invite("zeal");
    let column =
        |hq: &Site, name: &str| Value::from_iter(hq.items(&["node", "list"]).iter().map(|it| it[name].clone()));
    assert_eq!(column(&hq, "band"), json!(["silent", "silent", null]));
    york.settle(&hq);
    leeds.settle(&hq);
    leeds.run("INSERT INTO item VALUES (4, 'rye', 4), (5, 'oat', 5)");
    leeds.sync();
    assert_eq!(column(&hq, "backlog"), json!([0, 2, null]));
    assert_eq!(column(&hq, "band"), json!(["level", "minutes", null]));

    hq.node.kill();
    hq.node.shift_clock("+2h");
    hq.node.start();
    let synced = column(&hq, "last_sync");
    york.node.ok(&["connect"]);
    wait_until("the visit is noted", || column(&hq, "last_contact")[1] != synced[1]);
    assert_eq!(column(&hq, "last_sync"), synced);
    let lag = hq.node.json(0, &["lag"]);
    let now = |name: &str| lag["nodes"][name].as_str().unwrap().chars().last().unwrap();
    assert_eq!((now("leeds"), now("york")), ('0', '2'), "{lag}");
    york.settle(&hq);
    assert_eq!(column(&hq, "band"), json!(["level", "level", null]));

    hq.node.kill();
    hq.node.shift_clock("+2d");
    assert_eq!(column(&hq, "band"), json!(["silent", "silent", null]));
}

/// The app asks for the status every few seconds, from a process of its own.
fn a_status_during_leave_puts_no_trigger_back(engine: Engine) {
    let tables = (0..12).map(|number| format!("CREATE TABLE t{number} (id INT PRIMARY KEY);"));
    let (db, node) = (Db::with(engine, &tables.collect::<String>()), Node::new());
    let untouched = db.schema_dump();
    node.init(&db);
    std::thread::scope(|scope| {
        let leaving = scope.spawn(|| node.ok(&["leave"]));
        while !leaving.is_finished() {
            [(); 3].map(|()| node.spawn(&["status"])).into_iter().for_each(|status| drop(status.wait()));
        }
    });
    assert_eq!(db.schema_dump(), untouched);
}
