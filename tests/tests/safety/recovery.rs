//! Changes that no trigger reported.

use branchline_tests::{Db, Engine, Node, on_engines};

use crate::fleet::*;

on_engines!(
    recover_counts_what_was_missed_and_puts_the_triggers_back,
    recover_needs_no_link_and_finds_changes_whose_hints_are_lost,
    a_table_that_is_loaded_from_a_dump_with_its_triggers_is_noticed,
    cascades_reach_a_peer_without_foreign_keys,
);
on_engines!([postgres, mysql]: a_truncated_table_goes_to_review, a_table_truncated_at_a_branch_is_guarded);

const MISSED: &str = "
    INSERT INTO item SELECT n, 'new', n FROM <4..6>; UPDATE item SET price = 0 WHERE id <= 2; DELETE FROM item WHERE id = 3;
    INSERT INTO photo VALUES (1, NULL)";

#[track_caller]
fn assert_recovers_what_was_missed(node: &Node, options: &[&str]) {
    let counts = |of: &serde_json::Value| ["new", "modified", "deleted"].map(|count| of[count].as_u64().unwrap());
    let found = node.json(0, &[&["recover"], options].concat());
    assert_eq!(counts(&found), [4, 2, 1]);
    let table = |name: &str| counts(found["tables"].as_array().unwrap().iter().find(|it| it["table"] == name).unwrap());
    assert_eq!([table("item"), table("photo")], [[3, 2, 1], [1, 0, 0]]);
    assert_eq!(counts(&node.json(0, &[&["recover"], options].concat())), [0, 0, 0]);
}

fn recover_counts_what_was_missed_and_puts_the_triggers_back(engine: Engine) {
    let (hq, branch) = pair(engine, &format!("{ITEMS}{PHOTOS}"));
    let triggers = our_triggers(&branch);
    branch.run(&format!("{} {MISSED}", triggers.concat()));
    assert!(our_triggers(&branch).is_empty());
    assert_recovers_what_was_missed(&branch.node, &[]);
    assert_eq!(our_triggers(&branch), triggers);
    branch.run("UPDATE item SET name = 'seen' WHERE id = 4");
    branch.settle(&hq);
    assert_eq!(hq.count("item"), 5);
}

fn recover_needs_no_link_and_finds_changes_whose_hints_are_lost(engine: Engine) {
    let (mut hq, branch) = pair(engine, &format!("{ITEMS}{PHOTOS}"));
    hq.node.kill();
    run_unseen(&branch, MISSED);
    assert_recovers_what_was_missed(&branch.node, &[]);
    hq.node.start();
    assert_eq!(rows_moved(&branch.settle(&hq)), [7, 0]);
}

#[test]
fn recover_asks_which_of_several_domains() {
    let server = Node::new();
    let [acme, _zenith] = ["acme", "zenith"].map(|domain| {
        let db = Db::with(Engine::Sqlite, &format!("{ITEMS}{PHOTOS}"));
        server.ok(&["init", "--db", &db.url(), "--domain", domain, "--listen", &server.address()]);
        server.ok(&["recover", "--domain", domain]);
        db
    });
    run_unseen(&acme, MISSED);
    server.run(&["recover"]).exits(2).says(&["--domain", "acme", "zenith"]);
    assert_eq!(server.json(0, &["recover", "--domain", "zenith"])["new"], 0);
    assert_recovers_what_was_missed(&server, &["--domain", "acme"]);
}

fn a_table_that_is_loaded_from_a_dump_with_its_triggers_is_noticed(engine: Engine) {
    let (hq, branch) = by_default(engine, ITEMS);
    let (backup, triggers) = (branch.backup_table("item"), our_triggers(&branch));
    hq.run("UPDATE item SET price = 21 WHERE id = 2");
    branch.settle(&hq);
    branch.restore_table("item", &backup);
    assert_eq!(our_triggers(&branch), triggers);
    assert_eq!(rows_moved(&branch.settle(&hq)), [1, 0]);
    assert_eq!(losers(&hq, "price"), ["21"]);
}

fn cascades_reach_a_peer_without_foreign_keys(engine: Engine) {
    let tables = |reference: &dyn Fn(&str, &str) -> String| {
        format!(
            "CREATE TABLE orders (id INT PRIMARY KEY); CREATE TABLE line (id INT PRIMARY KEY, orders INT {});
             CREATE TABLE note (id INT PRIMARY KEY, line INT {}); CREATE TABLE parcel (id INT PRIMARY KEY, orders INT {});",
            reference("orders", "CASCADE"),
            reference("line", "CASCADE"),
            reference("orders", "SET NULL")
        )
    };
    let declared = |parent: &str, action: &str| {
        format!(", FOREIGN KEY ({parent}) REFERENCES {parent} (id) ON DELETE {action} ON UPDATE CASCADE")
    };
    let db = Db::with(engine, &tables(&declared));
    db.run(
        "INSERT INTO orders VALUES (1), (2), (3); INSERT INTO line VALUES (10, 1), (20, 2), (30, 3);
         INSERT INTO note VALUES (100, 10), (200, 20), (300, 30); INSERT INTO parcel VALUES (7, 1), (8, 2)",
    );
    let hq = Site::office(db);
    let branch = loaded(&hq, "leeds", Db::with(Engine::Sqlite, &tables(&|_, _| String::new())));
    hq.run("DELETE FROM orders WHERE id = 1; UPDATE orders SET id = 22 WHERE id = 2");
    branch.settle(&hq);
    let descendants = "SELECT * FROM line; SELECT * FROM note; SELECT * FROM parcel";
    assert_everywhere(&[&branch], descendants, &["20|22", "30|3", "200|20", "300|30", "7|NULL", "8|22"]);
}

const THOUSAND: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT n, n FROM <1..1000>";

fn a_truncated_table_goes_to_review(engine: Engine) {
    let (hq, branch) = by_default(engine, THOUSAND);
    hq.run("TRUNCATE t; INSERT INTO t VALUES (2001, 0), (2002, 0)");
    assert_eq!(branch.node.json(WAITING, &["sync"])["waiting"], 1000);
    assert_eq!(branch.count("t"), 1002);
    branch.node.ok(&["review", "approve", "--all"]);
    branch.settle(&hq);
    assert_eq!(branch.count("t"), 2);
}

fn a_table_truncated_at_a_branch_is_guarded(engine: Engine) {
    let (hq, branch) = by_default(engine, THOUSAND);
    branch.run("TRUNCATE t");
    assert_eq!(branch.node.json(WAITING, &["sync"])["waiting_upstream"], 1000);
    hq.node.ok(&["review", "reject", "--all"]);
    branch.settle(&hq);
    assert_eq!(branch.count("t"), 1000);
}

#[test]
fn a_row_that_replace_displaces_is_deleted_at_the_peer() {
    let sql =
        "CREATE TABLE t (id INT PRIMARY KEY, code TEXT UNIQUE); INSERT INTO t VALUES (1, 'a'), (3, 'b'), (4, 'c')";
    let (hq, branch) = pair(Engine::Sqlite, sql);
    branch.run("INSERT OR REPLACE INTO t VALUES (2, 'a')");
    hq.run("UPDATE OR REPLACE t SET code = 'b' WHERE id = 4");
    branch.settle(&hq);
    assert_everywhere(&[&hq], "SELECT * FROM t", &["2|a", "4|b"]);
}
