//! Two edits of one value: who wins under each rule, and what becomes of the loser.

use std::process::Command;

use branchline_tests::{Db, Engine, Hosted, Node, clock, on_engines};

use crate::fleet::*;

on_engines!(
    a_slow_clock_decides_no_conflict,
    each_rule_picks_its_winner_for_each_row,
    a_conflict_under_review_waits_and_either_answer_reaches_everyone,
    a_loser_is_logged_once_with_both_versions,
    a_loser_can_be_restored_for_everyone,
    every_pair_of_changes_at_two_branches_converges,
    every_pair_of_changes_at_both_ends_converges,
    an_order_for_a_deleted_customer_is_kept,
    a_deletion_from_a_branch_spares_a_customer_with_a_new_order,
    an_excluded_column_neither_travels_nor_saves_a_row,
);

const RULES: [&str; 4] = ["newest", "upstream", "downstream", "review"];

/// One table for each rule, named after it.
fn ruled(engine: Engine, rows: u32) -> [Site; 3] {
    let table = |rule| {
        format!(
            "CREATE TABLE by_{rule} (id INT PRIMARY KEY, v VARCHAR(40)); INSERT INTO by_{rule} SELECT n, 'old' FROM <1..{rows}>;"
        )
    };
    let rules = RULES.map(|rule| (format!("tables.by_{rule}.conflicts"), format!("'{rule}'")));
    trio(engine, &RULES.map(table).concat(), &rules.each_ref().map(|(key, rule)| (key.as_str(), rule.as_str())))
}

fn each_rule_picks_its_winner_for_each_row(engine: Engine) {
    let [hq, leeds, york] = &ruled(engine, 4);
    let edit = |site: &Site, value: &str, rows: &str| {
        site.run(
            &RULES[..3]
                .iter()
                .map(|rule| format!("UPDATE by_{rule} SET v = '{value}' WHERE {rows};"))
                .collect::<String>(),
        );
    };
    edit(hq, "hq", "id = 4");
    edit(leeds, "leeds", "id <= 4");
    edit(hq, "hq", "id <= 3");
    assert_eq!(leeds.sync()["outdated"], 12);
    level(hq, &[leeds, york]);
    assert_eq!(hq.rows("SELECT v FROM by_newest ORDER BY id"), ["hq", "hq", "hq", "leeds"]);
    assert_eq!(hq.rows("SELECT v FROM by_upstream"), ["hq"; 4]);
    assert_eq!(hq.rows("SELECT v FROM by_downstream"), ["leeds"; 4]);
    assert_eq!(hq.outdated().len(), 12);
    assert_eq!(leeds.outdated(), hq.outdated());
}

fn a_conflict_under_review_waits_and_either_answer_reaches_everyone(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, ITEMS, &[("tables.item.conflicts", "'review'")]);
    hq.run("UPDATE item SET price = price + 1 WHERE id <= 2");
    leeds.run("UPDATE item SET price = price + 2");
    assert_eq!(leeds.node.json(WAITING, &["sync"])["waiting_upstream"], 2);
    leeds.assert_idle(WAITING);
    assert_eq!(hq.review(), ["conflict item id=1", "conflict item id=2"]);
    assert_eq!(hq.rows("SELECT price FROM item ORDER BY id"), ["11", "21", "32"]);
    let item = listed(hq, &["review", "list"], "conflict item id=1");
    assert_eq!([&item["kept"]["values"]["price"], &item["other"]["values"]["price"]], [11, 12]);

    decide(hq, "approve", "conflict item id=1");
    decide(hq, "reject", "conflict item id=2");
    level(hq, &[leeds, york]);
    assert_eq!(hq.rows("SELECT price FROM item ORDER BY id"), ["12", "21", "32"]);
    assert_eq!(hq.outdated(), ["outdated item id=1 (price)", "outdated item id=2 (price)"]);
}

/// Leeds names the tea first, and York then names it otherwise.
fn renamed_twice(engine: Engine) -> [Site; 3] {
    let sites = trio(engine, ITEMS, &[]);
    let [hq, leeds, york] = &sites;
    leeds.run("UPDATE item SET name = 'green tea' WHERE id = 1");
    york.run("UPDATE item SET name = 'black tea', price = 11 WHERE id = 1");
    level(hq, &[york, leeds]);
    sites
}

const LOSER: &str = "outdated item id=1 (name)";

fn a_loser_is_logged_once_with_both_versions(engine: Engine) {
    let [hq, leeds, _] = &renamed_twice(engine);
    assert_eq!(hq.one("SELECT * FROM item WHERE id = 1"), "1|black tea|11");
    for site in [hq, leeds] {
        assert_eq!(site.outdated(), [LOSER]);
        let item = listed(site, &["log"], LOSER);
        let (kept, other) = (&item["kept"], &item["other"]);
        assert_eq!([&kept["node"], &kept["values"]["name"]], ["york", "black tea"]);
        assert_eq!([&other["node"], &other["values"]["name"]], ["leeds", "green tea"]);
        assert!(other["at"].as_str().unwrap() < kept["at"].as_str().unwrap(), "{item}");
        site.node.ok(&["log"]).says(&["green tea", "black tea", "leeds", "york"]);
    }
}

fn a_loser_can_be_restored_for_everyone(engine: Engine) {
    let [hq, leeds, york] = &renamed_twice(engine);
    hq.node.ok(&["bin", "restore", &plain(&listed(hq, &["log"], LOSER)["id"])]);
    level(hq, &[leeds, york]);
    assert_eq!(york.one("SELECT * FROM item WHERE id = 1"), "1|green tea|11");
    assert_eq!(hq.outdated(), [LOSER]);
}

#[derive(Clone, Copy, PartialEq)]
enum Act {
    Update,
    Delete,
    /// Under a key that the site has deleted, or that nobody had.
    Insert,
}

/// Both sites change the same keys in every way, under every rule, and whatever is asked is approved.
fn every_pair(hq: &Site, branches: [&Site; 2], writers: [&Site; 2]) {
    let acts = [Act::Update, Act::Delete, Act::Insert];
    let mut pairs: Vec<[Act; 2]> = acts.iter().flat_map(|first| acts.map(|second| [*first, second])).collect();
    // The tables have nine rows, so this key is new.
    pairs.push([Act::Insert; 2]);
    let mut written = Vec::new();
    for (turn, site) in writers.iter().enumerate() {
        let mut sql = String::new();
        for (rule, (pair, id)) in RULES.iter().flat_map(|rule| pairs.iter().zip(1..).map(move |row| (rule, row))) {
            let (value, delete) =
                (format!("{rule} {id} turn {turn}"), format!("DELETE FROM by_{rule} WHERE id = {id};"));
            sql += &match pair[turn] {
                Act::Update => format!("UPDATE by_{rule} SET v = '{value}' WHERE id = {id};"),
                Act::Delete => delete,
                Act::Insert => format!("{delete} INSERT INTO by_{rule} VALUES ({id}, '{value}');"),
            };
            written.extend((pair[turn] != Act::Delete).then_some(value));
        }
        site.run(&sql);
    }
    let all = [hq, branches[0], branches[1]];
    for _ in 0..2 {
        sync_each(&branches);
        for site in all {
            site.node.run(&["review", "approve", "--all"]).is_done();
        }
    }
    level(hq, &branches);
    let mut kept = all.map(|site| losers(site, "v")).concat();
    for rule in RULES {
        kept.extend(hq.rows(&format!("SELECT v FROM by_{rule}")));
        assert_eq!(hq.count(&format!("by_{rule} WHERE v = 'old' OR id = 5")), 0, "under {rule}");
    }
    written.retain(|value| !kept.contains(value));
    assert!(written.is_empty(), "lost without trace: {written:?}");
}

// Each pair also occurs the other way round, which stands for the other order of syncing.
fn every_pair_of_changes_at_two_branches_converges(engine: Engine) {
    let [hq, leeds, york] = &ruled(engine, 9);
    every_pair(hq, [york, leeds], [leeds, york]);
}

fn every_pair_of_changes_at_both_ends_converges(engine: Engine) {
    let [hq, leeds, york] = &ruled(engine, 9);
    every_pair(hq, [leeds, york], [hq, leeds]);
}

fn a_slow_clock_decides_no_conflict(engine: Engine) {
    let hq = Site::office(Db::with(engine, &format!("{ITEMS} INSERT INTO item VALUES (4, 'rye', 40)")));
    let mut host = Hosted::start(engine);
    host.shift_clock("-1d");
    let mut branch = Site { node: Node::new(), db: host.database("shop") };
    branch.node.shift_clock("-1d");
    branch.node.ok(&["join", &hq.node.invite("leeds"), "--db", &branch.url()]);
    branch.settle(&hq);
    let slowly = |sql: &str| match engine {
        Engine::Sqlite => {
            assert!(Command::new("sqlite3").envs(clock("-1d")).arg(branch.path()).arg(sql).status().unwrap().success());
        }
        _ => branch.run(sql),
    };
    hq.run("UPDATE item SET name = 'received' WHERE id = 4");
    branch.settle(&hq);
    slowly("UPDATE item SET name = 'answer' WHERE id = 4");
    assert_eq!(branch.settle(&hq)["outdated"], 0);

    // Whole commands run between the rival edits, which takes longer than the error in a measured offset.
    hq.run("UPDATE item SET name = 'hq' WHERE id = 1");
    slowly("UPDATE item SET name = 'leeds' WHERE id = 2");
    branch.node.ok(&["download", "--dry-run"]);
    branch.node.ok(&["download", "--dry-run"]);
    slowly("UPDATE item SET name = 'leeds' WHERE id = 1");
    hq.run("UPDATE item SET name = 'hq' WHERE id = 2");
    branch.settle(&hq);
    assert_eq!(hq.rows("SELECT name FROM item ORDER BY id"), ["leeds", "hq", "oil", "answer"]);
}

fn an_order_for_a_deleted_customer_is_kept(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, &format!("{ORDERS} INSERT INTO customer VALUES (3, 'Cy')"), &[]);
    hq.run("DELETE FROM customer WHERE id = 3");
    york.settle(hq);
    leeds.run("INSERT INTO orders VALUES (30, 3); INSERT INTO line VALUES (300, 30), (201, 20)");
    leeds.node.json(WAITING, &["sync"]);
    leeds.assert_idle(WAITING);
    assert_eq!(leeds.review(), ["deletion customer id=3"]);
    assert_eq!((leeds.count("orders WHERE customer = 3"), hq.count("line WHERE id = 201")), (1, 1));
    listed(hq, &["review", "list", "--table", "line"], "held line id=300 (orders)");

    decide(leeds, "reject", "deletion customer id=3");
    level(hq, &[leeds, york]);
    let sale = "SELECT name FROM customer c JOIN orders o ON o.customer = c.id JOIN line l ON l.orders = o.id WHERE l.id = 300";
    assert_eq!(york.one(sale), "Cy");
}

fn a_deletion_from_a_branch_spares_a_customer_with_a_new_order(engine: Engine) {
    let cascading = ORDERS.replace("REFERENCES customer (id)", "REFERENCES customer (id) ON DELETE CASCADE");
    let (hq, leeds) = &pair(engine, &format!("{cascading} INSERT INTO customer VALUES (3, 'Cy')"));
    leeds.run("DELETE FROM customer WHERE id = 3");
    hq.run("INSERT INTO orders VALUES (30, 3)");
    leeds.node.json(WAITING, &["sync"]);
    assert_eq!(hq.count("orders WHERE id = 30"), 1);
    decide(hq, "reject", "deletion customer id=3");
    level(hq, &[leeds]);
    assert_eq!(leeds.count("orders WHERE id = 30"), 1);
}

fn an_excluded_column_neither_travels_nor_saves_a_row(engine: Engine) {
    let hq = Site::office_with(Db::with(engine, ITEMS), &[("tables.item.exclude_columns", "['price']")]);
    let branch = loaded(&hq, "leeds", Db::with(engine, &format!("{ITEMS} DELETE FROM item")));
    hq.run("UPDATE item SET price = 99");
    branch.run("DELETE FROM item WHERE id = 2");
    assert_eq!(rows_moved(&branch.sync()), [1, 0]);
    branch.assert_idle(0);
    assert_everywhere(&[&hq, &branch], "SELECT name FROM item", &["tea", "oil"]);
    assert_eq!(hq.outdated(), [""; 0]);
}
