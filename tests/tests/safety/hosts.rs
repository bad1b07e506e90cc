//! Hosts that forbid triggers.

use branchline_tests::{Db, Engine, Node, on_engines, wait_until};

use crate::fleet::*;

on_engines!(capture_by_scan_needs_no_triggers);

/// Each kind of change goes both ways, and a conflict is still noticed.
fn trade(hq: &Site, branch: &Site) {
    branch.settle(hq);
    hq.run("UPDATE item SET price = 11 WHERE id = 1; DELETE FROM item WHERE id = 2; INSERT INTO item VALUES (4, 'rye', 40)");
    branch.run("UPDATE item SET name = 'green tea' WHERE id = 1; DELETE FROM item WHERE id = 3; INSERT INTO item VALUES (5, 'ale', 50)");
    branch.settle(hq);
    assert_everywhere(&[hq], "SELECT * FROM item", &["1|green tea|11", "4|rye|40", "5|ale|50"]);
    hq.run("UPDATE item SET price = 41 WHERE id = 4");
    branch.run("UPDATE item SET price = 42 WHERE id = 4");
    assert_eq!(branch.settle(hq)["outdated"], 1);
}

fn capture_by_scan_needs_no_triggers(engine: Engine) {
    let hq = Site::office_with(Db::with(engine, ITEMS), &[("capture", "'scan'")]);
    let mut branch = hq.branch("leeds", Db::new(engine));
    branch.node.set("domains.shop.capture", "'scan'");
    trade(&hq, &branch);
    assert!(our_triggers(&hq).is_empty() && our_triggers(&branch).is_empty());

    branch.run("UPDATE item SET name = 'between' WHERE id = 4");
    branch.node.set("domains.shop.capture", "'triggers'");
    branch.settle(&hq);
    assert!(!our_triggers(&branch).is_empty());

    branch.node.start();
    hq.run("UPDATE item SET name = 'live' WHERE id = 5");
    wait_until("a live branch hears of a scanned change", || branch.count("item WHERE name = 'live'") == 1);
}

#[test]
fn mysql_with_a_binary_log_is_captured_by_scan() {
    let server = branchline_tests::Hosted::with_binary_log();
    let mut hq = Site { node: Node::new(), db: server.database("shop") };
    hq.run(ITEMS);
    let before = hq.schema_dump();
    hq.node
        .ok(&["init", "--db", &hq.url(), "--domain", "shop", "--listen", &hq.node.address()])
        .says(&["trigger", "scan"]);
    hq.node.start();
    trade(&hq, &hq.branch("leeds", Db::new(Engine::Sqlite)));
    assert!(our_triggers(&hq).is_empty());
    hq.node.kill();
    hq.node.ok(&["leave", "--force"]);
    assert_eq!(hq.schema_dump(), before);
}
