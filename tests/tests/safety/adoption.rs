//! Joining with a database that is already filled.

use branchline_tests::{Db, Engine, Flow, Proxy, assert_same, on_engines};

use crate::fleet::*;
use crate::translation::{assert_receipts, old_sales, sell};

on_engines!(
    one_answer_settles_a_table_for_every_branch,
    ten_missing_rows_among_fifty_thousand_cost_little,
    a_branch_seeded_from_an_old_dump_catches_up,
    rows_that_are_each_nodes_own_are_all_kept,
    a_relay_serves_a_table_once_it_has_had_it_from_upstream
);

fn members(rows: u32) -> String {
    format!(
        "CREATE TABLE member (id INT PRIMARY KEY, email VARCHAR(40) UNIQUE, points INT);
         INSERT INTO member SELECT n, 'm' || (n * 7919 % 1000003) || '@shop.example', n * 31 % 997 FROM <1..{rows}>;"
    )
}

fn traffic(link: &Proxy) -> u64 {
    link.carried(Flow::Up) + link.carried(Flow::Down)
}

fn one_answer_settles_a_table_for_every_branch(engine: Engine) {
    let hq = &Site::office(Db::with(engine, ITEMS));
    let filled = |name: &str| {
        hq.branch(name, Db::with(engine, &format!("{ITEMS} UPDATE item SET name = '{name}' WHERE id <= 2")))
    };
    let leeds = &filled("leeds");
    assert_eq!(compared(&leeds.node.json(WAITING, &["sync"])["adoption"], "item"), [1, 0, 0, 2]);
    assert_eq!(leeds.count("item WHERE name = 'leeds'"), 2);
    hq.node.ok(&["review", "approve", &hq.id_of("difference item id=1")]);
    let york = &filled("york");
    york.sync();
    level(hq, &[leeds, york]);
    assert_everywhere(&[hq], "SELECT name FROM item", &["tea", "jam", "oil"]);
    for (site, name) in [(leeds, "leeds"), (york, "york")] {
        let binned = site.items(&["bin", "list"]);
        assert_eq!(binned.iter().filter(|item| item["other"]["values"]["name"] == name).count(), 2, "{binned:?}");
    }
}

fn ten_missing_rows_among_fifty_thousand_cost_little(engine: Engine) {
    let hq = Site::office(Db::with(engine, &members(50_000)));
    let (branch, link) =
        hq.remote_branch(Db::with(engine, &format!("{} DELETE FROM member WHERE id % 5000 = 7", members(50_000))));
    let report = branch.sync();
    assert!(traffic(&link) < 100_000, "{} bytes", traffic(&link));
    assert_eq!((compared(&report["adoption"], "member"), rows_moved(&report)), ([49_990, 0, 10, 0], [0, 10]));
    assert_same(&hq, &branch);

    // Rows that never travelled are one row at both ends from now on.
    hq.run("UPDATE member SET points = -1 WHERE id = 1; DELETE FROM member WHERE id = 2");
    branch.run("UPDATE member SET email = NULL WHERE id IN (1, 3); DELETE FROM member WHERE id = 4");
    assert_eq!(branch.settle(&hq)["outdated"], 0);
    assert_eq!(hq.rows("SELECT * FROM member WHERE id <= 4 ORDER BY id"), ["1|NULL|-1", "3|NULL|93"]);
}

fn a_branch_seeded_from_an_old_dump_catches_up(engine: Engine) {
    let (db, seeded) = (Db::with(engine, &members(5000)), Db::new(engine));
    seeded.restore(&db.backup());
    let hq = Site::office(db);
    let email = hq.one("SELECT email FROM member WHERE id = 3");
    hq.run(&format!(
        "UPDATE member SET points = -1 WHERE id = 1; DELETE FROM member WHERE id = 2;
         UPDATE member SET email = NULL WHERE id = 3; UPDATE member SET email = '{email}' WHERE id = 4"
    ));
    let expected = hq.dump("member");
    let branch = hq.branch("leeds", seeded);
    let report = branch.node.run(&["--json", "sync"]).is_done().json();
    assert!(rows_moved(&report).iter().all(|rows| *rows < 10), "{report}");
    for site in [&hq, &branch] {
        site.node.run(&["review", "approve", "--all"]).is_done();
    }
    level(&hq, &[&branch]);
    assert!(hq.dump("member") == expected, "the old dump changed head office");
}

#[test]
fn a_preview_shows_what_differs_and_only_that_moves() {
    let own = |first: u32| format!("{} INSERT INTO member SELECT n + {first}, NULL, 0 FROM <1..10>;", members(100_000));
    let hq = Site::office(Db::with(Engine::Postgres, &own(200_000)));
    let filled = format!("{} UPDATE member SET points = -1 WHERE id % 20000 = 0 AND id <= 100000", own(300_000));
    let branch = hq.branch("leeds", Db::with(Engine::Sqlite, &filled));
    let before = [hq.dump("member"), branch.dump("member")];
    let preview = branch.node.run(&["--json", "sync", "--dry-run"]).is_done().json();
    assert_eq!(compared(&preview["adoption"], "member"), [99_995, 10, 10, 5]);
    assert!([hq.dump("member"), branch.dump("member")] == before, "a dry run changed rows");

    let report = branch.node.json(WAITING, &["sync"]);
    assert_eq!(report["adoption"], preview["adoption"]);
    assert!(rows_moved(&report).iter().all(|rows| (10..=15).contains(rows)), "{report}");
    hq.node.ok(&["review", "approve", "--all"]);
    level(&hq, &[&branch]);
    assert_eq!((branch.count("member"), branch.count("member WHERE points < 0")), (100_020, 0));
}

fn rows_that_are_each_nodes_own_are_all_kept(engine: Engine) {
    let filled = |till: &str| {
        let site = Site { node: branchline_tests::Node::new(), db: old_sales(engine) };
        sell(&site, till);
        site.db
    };
    let hq = &Site::office(filled("hq"));
    let leeds = &hq.branch("leeds", filled("leeds"));
    leeds.node.json(WAITING, &["sync"]);
    hq.node.ok(&["review", "reject", "--all", "--kind", "difference"]);
    quieten(hq, &[leeds]);
    let york = &loaded(hq, "york", filled("york"));
    quieten(hq, &[york, leeds]);
    assert_receipts(&[hq, leeds, york], &["hq", "leeds", "york"]);
    assert_eq!(york.one("SELECT till FROM sale WHERE id = 506"), "york");
}

fn a_relay_serves_a_table_once_it_has_had_it_from_upstream(engine: Engine) {
    let hq = &Site::office(Db::with(engine, ITEMS));
    let mut north = Site { node: branchline_tests::Node::new(), db: Db::new(engine) };
    let (code, address) = (hq.node.invite("north"), north.node.address());
    north.node.ok(&["join", &code, "--db", &north.url(), "--listen", &address]);
    north.node.set("domains.shop.schedule", "{ live = false }");
    north.node.start();
    let york = &north.branch("york", Db::with(engine, &format!("{ITEMS} INSERT INTO item VALUES (4, 'rye', 40)")));
    york.node.ok(&["sync"]).says(&["item", "Sync north first"]);
    assert_eq!((north.count("item"), &york.sync()["level"]), (0, &false.into()));

    north.sync();
    assert_eq!(rows_moved(&york.sync()), [1, 0]);
    level(hq, &[&north, york]);
    assert_eq!(hq.count("item"), 4);
}
