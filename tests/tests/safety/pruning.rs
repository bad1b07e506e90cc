//! What is forgotten with time, and what never is.

use branchline_tests::{Db, Engine, Hosted, on_engines, wait_until};

use crate::fleet::*;

on_engines!(
    hints_do_not_pile_up_while_the_link_is_down,
    a_branch_returns_after_a_year,
    the_bin_and_the_log_keep_ninety_days
);

/// As [`trio`], with any number of branches, on a server whose clock can be moved.
fn sites<const N: usize>(host: &Hosted, sql: &str, names: [&str; N]) -> (Site, [Site; N]) {
    let db = host.database("hq");
    db.run(sql);
    let hq = Site::office(db);
    let branches = names.map(|name| loaded(&hq, name, host.database(name)));
    (hq, branches)
}

/// Moves the clocks of a running head office and its server.
fn wake_after(host: &mut Hosted, hq: &mut Site, span: &str) {
    hq.node.kill();
    host.shift_clock(span);
    hq.node.shift_clock(span);
    hq.node.start();
}

fn the_bin_and_the_log_keep_ninety_days(engine: Engine) {
    let mut host = Hosted::start(engine);
    let (mut hq, [mut branch]) = sites(&host, ITEMS, ["leeds"]);
    branch.run("UPDATE item SET price = 1 WHERE id = 1");
    hq.run("UPDATE item SET price = 2 WHERE id = 1; DELETE FROM item WHERE id = 2");
    branch.settle(&hq);
    let kept = |site: &Site| (site.items(&["bin", "list"]).len(), site.outdated().len());
    for (span, expected) in [("+89d", (2, 1)), ("+92d", (0, 0))] {
        wake_after(&mut host, &mut hq, span);
        branch.node.shift_clock(span);
        branch.settle(&hq);
        assert_eq!(kept(&branch), expected, "at {span}");
    }
    wait_until("head office prunes its log", || kept(&hq) == (0, 0));
}

#[test]
fn the_bin_can_keep_more_or_fewer_days() {
    let mut host = Hosted::start(Engine::Sqlite);
    let (mut hq, [mut branch]) = sites(&host, ITEMS, ["leeds"]);
    hq.run("DELETE FROM item WHERE id = 2");
    branch.settle(&hq);
    wake_after(&mut host, &mut hq, "+200d");
    branch.node.shift_clock("+200d");
    for (days, items) in [("365", 1), ("7", 0)] {
        branch.node.set("domains.shop.bin_days", days);
        branch.settle(&hq);
        assert_eq!(branch.items(&["bin", "list"]).len(), items);
    }
}

fn a_branch_returns_after_a_year(engine: Engine) {
    let mut host = Hosted::start(engine);
    let (mut hq, [mut leeds, mut york]) =
        sites(&host, &format!("{ITEMS}{PHOTOS} INSERT INTO photo SELECT n, NULL FROM <1..500>"), ["leeds", "york"]);
    leeds.run("INSERT INTO item VALUES (4, 'rye', 40); UPDATE item SET price = 31 WHERE id = 3");
    york.run("DELETE FROM item WHERE id = 2");
    york.settle(&hq);
    wake_after(&mut host, &mut hq, "+370d");
    york.node.shift_clock("+370d");
    hq.run("UPDATE item SET price = 11 WHERE id = 1");
    assert_eq!(rows_moved(&york.settle(&hq)), [0, 1]);
    wait_until("head office prunes its bin", || hq.items(&["bin", "list"]).is_empty());

    leeds.node.shift_clock("+370d");
    assert_eq!(rows_moved(&leeds.settle(&hq)), [2, 2]);
    assert_eq!(rows_moved(&york.settle(&hq)), [0, 2]);
    assert_everywhere(&[&hq], "SELECT * FROM item", &["1|tea|11", "3|oil|31", "4|rye|40"]);
}

fn hints_do_not_pile_up_while_the_link_is_down(engine: Engine) {
    let (mut hq, mut branch) = pair(engine, ITEMS);
    let hints = |db: &Db| hint_tables(db).iter().map(|table| db.count(table)).sum::<u64>();
    hq.node.kill();
    branch.run(&"UPDATE item SET price = price + 1;".repeat(50));
    assert!(hints(&branch) >= 50);
    branch.node.start();
    wait_until("the hints are folded", || hints(&branch) == 0);
    branch.node.kill();
    hq.node.start();
    assert_eq!(rows_moved(&branch.settle(&hq)), [3, 0]);
}
