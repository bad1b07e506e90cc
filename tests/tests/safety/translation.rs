//! Two sites that hand out the same id keep both rows.

use branchline_tests::{Db, Engine, on_engines};

use crate::fleet::*;
use crate::restores::put_back;

on_engines!(
    one_approval_keeps_both_sales_with_their_own_lines,
    equal_sales_are_still_two_sales,
    edits_and_deletions_find_the_translated_row,
    lines_keyed_by_their_sale_follow_it,
    a_late_branch_gets_every_sale,
    sales_are_translated_through_a_relay,
    a_restored_end_doubles_no_sale,
    an_id_given_out_again_after_a_restore_is_another_sale,
    rejecting_a_collision_discards_nothing
);

pub const SALES: &str = "
    CREATE TABLE sale (id <serial>, till VARCHAR(20));
    CREATE TABLE line (id <serial>, sale_id INT NOT NULL, item VARCHAR(20), FOREIGN KEY (sale_id) REFERENCES sale (id));
    INSERT INTO sale (till) SELECT 'old' FROM <1..505>;";
pub const TRANSLATE: [(&str, &str); 2] =
    [("tables.sale.key_collisions", "'translate'"), ("tables.line.key_collisions", "'translate'")];
const RECEIPTS: &str = "SELECT till, item FROM sale LEFT JOIN line ON sale_id = sale.id WHERE till <> 'old'";

/// [`SALES`], with 506 as its next id.
pub fn old_sales(engine: Engine) -> Db {
    let db = Db::with(engine, SALES);
    // MySQL sets aside more ids for a bulk insert than it uses.
    if engine == Engine::Mysql {
        db.run("ALTER TABLE sale AUTO_INCREMENT = 1");
    }
    db
}

/// A sale with two lines, under whatever ids the database gives. Returns the sale's.
pub fn sell(site: &Site, till: &str) -> String {
    let id = site.one(&format!("INSERT INTO sale (till) VALUES ('{till}'); SELECT max(id) FROM sale"));
    site.run(&format!("INSERT INTO line (sale_id, item) VALUES ({id}, '{till} tea'), ({id}, '{till} jam')"));
    id
}

/// Each site has just the sales of these tills, each with its own two lines.
#[track_caller]
pub fn assert_receipts(sites: &[&Site], tills: &[&str]) {
    let rows: Vec<String> =
        tills.iter().flat_map(|till| ["tea", "jam"].map(|item| format!("{till}|{till} {item}"))).collect();
    assert_everywhere(sites, RECEIPTS, &rows.iter().map(String::as_str).collect::<Vec<_>>());
    let counts = [505 + tills.len(), rows.len()].map(|count| count.to_string());
    assert_everywhere(sites, "SELECT count(*) FROM sale; SELECT count(*) FROM line", &[&counts[0], &counts[1]]);
}

fn till_of(site: &Site, id: &str) -> String {
    site.one(&format!("SELECT till FROM sale WHERE id = {id}"))
}

fn one_approval_keeps_both_sales_with_their_own_lines(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, SALES, &[]);
    assert_eq!([sell(leeds, "leeds"), sell(york, "york")], ["506"; 2]);
    york.run("INSERT INTO line (sale_id, item) VALUES (506, 'extra')");
    leeds.sync();
    york.node.json(WAITING, &["sync"]);
    york.assert_idle(WAITING);
    assert!(hq.review().contains(&"key_collision sale id=506".to_owned()), "{:?}", hq.review());
    assert_receipts(&[hq], &["leeds"]);
    assert_everywhere(&[york], RECEIPTS, &["york|york tea", "york|york jam", "york|extra"]);
    york.run("DELETE FROM line WHERE item = 'extra'");

    hq.node.ok(&["review", "approve", "--all"]);
    quieten(hq, &[york, leeds]);
    assert_receipts(&[hq, leeds, york], &["leeds", "york"]);
    assert_eq!([till_of(leeds, "506"), till_of(york, "506")], ["leeds", "york"]);
    assert!(hq.node.config().contains(r#"key_collisions = "translate""#), "{}", hq.node.config());

    // From now on nobody is asked.
    let born = [(hq, "h2"), (leeds, "l2"), (york, "y2")].map(|(site, till)| (site, till, sell(site, till)));
    for site in [leeds, york, leeds] {
        site.sync();
    }
    quieten(hq, &[leeds, york]);
    assert_receipts(&[hq, leeds, york], &["leeds", "york", "h2", "l2", "y2"]);
    for (site, till, id) in born {
        assert_eq!(till_of(site, &id), till);
    }
}

fn equal_sales_are_still_two_sales(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, SALES, &[]);
    for site in [leeds, york] {
        sell(site, "same");
    }
    sync_each(&[leeds, york]);
    hq.node.ok(&["review", "approve", "--all"]);
    quieten(hq, &[york, leeds]);
    assert_receipts(&[hq, leeds, york], &["same", "same"]);
    assert_everywhere(&[hq, leeds, york], "SELECT count(*) FROM line GROUP BY sale_id", &["2", "2"]);
}

fn rejecting_a_collision_discards_nothing(engine: Engine) {
    let hq = &Site::office(old_sales(engine));
    let leeds = &loaded(hq, "leeds", Db::new(engine));
    assert_eq!([sell(hq, "hq"), sell(leeds, "leeds")], ["506"; 2]);
    sync_each(&[leeds]);
    hq.node.run(&["review", "reject", "--all"]).is_done();
    leeds.node.json(WAITING, &["sync"]);
    assert_receipts(&[hq], &["hq"]);
    assert_receipts(&[leeds], &["leeds"]);
    hq.node.ok(&["review", "approve", "--all"]);
    quieten(hq, &[leeds]);
    assert_receipts(&[hq, leeds], &["hq", "leeds"]);
}

fn edits_and_deletions_find_the_translated_row(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, SALES, &TRANSLATE);
    for (site, till) in [(hq, "hq"), (leeds, "leeds"), (york, "york")] {
        sell(site, till);
    }
    quieten(hq, &[leeds, york]);
    let sale = |till: &str| format!("(SELECT id FROM sale WHERE till = '{till}')");
    leeds.run(&format!("UPDATE line SET sale_id = {} WHERE item = 'leeds jam'", sale("york")));
    york.run(&format!("INSERT INTO line (sale_id, item) VALUES ({}, 'added')", sale("leeds")));
    york.run("DELETE FROM line WHERE item LIKE 'hq %'; DELETE FROM sale WHERE till = 'hq'");
    hq.run("UPDATE line SET item = 'edited' WHERE item = 'york tea'");
    quieten(hq, &[leeds, york]);
    let receipts = ["leeds|leeds tea", "leeds|added", "york|edited", "york|york jam", "york|leeds jam"];
    assert_everywhere(&[hq, leeds, york], RECEIPTS, &receipts);
}

fn lines_keyed_by_their_sale_follow_it(engine: Engine) {
    let sql = "CREATE TABLE sale (id <serial>, till VARCHAR(20));
        CREATE TABLE line (sale_id INT, n INT, item VARCHAR(20), PRIMARY KEY (sale_id, n), FOREIGN KEY (sale_id) REFERENCES sale (id));
        CREATE TABLE note (sale_id INT, n INT, words VARCHAR(20), PRIMARY KEY (sale_id, n),
            FOREIGN KEY (sale_id, n) REFERENCES line (sale_id, n))";
    let [hq, leeds, york] = &trio(engine, sql, &[]);
    for (site, till) in [(leeds, "leeds"), (york, "york")] {
        site.run(&format!(
            "INSERT INTO sale (till) VALUES ('{till}'); INSERT INTO line VALUES (1, 1, '{till} tea'), (1, 2, '{till} jam');
             INSERT INTO note VALUES (1, 2, 'for {till}')"
        ));
    }
    sync_each(&[leeds, york]);
    hq.node.run(&["review", "approve", &hq.id_of("key_collision sale id=1")]).is_done();
    quieten(hq, &[york, leeds]);
    leeds.run("UPDATE line SET item = 'edited' WHERE item = 'york tea'");
    quieten(hq, &[leeds, york]);
    let query = "SELECT till, line.n, item, words FROM sale JOIN line ON line.sale_id = id
        LEFT JOIN note ON note.sale_id = id AND note.n = line.n";
    let rows =
        ["leeds|1|leeds tea|NULL", "leeds|2|leeds jam|for leeds", "york|1|edited|NULL", "york|2|york jam|for york"];
    assert_everywhere(&[hq, leeds, york], query, &rows);
}

fn a_late_branch_gets_every_sale(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, SALES, &TRANSLATE);
    sell(leeds, "leeds");
    sell(york, "york");
    quieten(hq, &[leeds, york]);
    let hull = &loaded(hq, "hull", Db::new(if engine == Engine::Sqlite { Engine::Mysql } else { Engine::Sqlite }));
    sell(hull, "hull");
    quieten(hq, &[hull, leeds, york]);
    assert_receipts(&[hq, leeds, york, hull], &["leeds", "york", "hull"]);
}

#[test]
fn the_id_of_a_voided_sale_can_be_used_again() {
    let [hq, leeds, york] = &trio(Engine::Sqlite, SALES, &TRANSLATE);
    sell(york, "york");
    york.sync();
    assert_eq!(sell(leeds, "voided"), "506");
    leeds.node.ok(&["upload"]);
    leeds.run("DELETE FROM line; DELETE FROM sale WHERE id = 506");
    assert_eq!(sell(leeds, "leeds"), "506");
    quieten(hq, &[york, leeds]);
    assert_receipts(&[hq, leeds, york], &["york", "leeds"]);

    // Here the id that is used again belonged to another site's sale.
    let theirs = york.one("SELECT id FROM sale WHERE till = 'leeds'");
    york.run(&format!("DELETE FROM line WHERE sale_id = {theirs}; DELETE FROM sale WHERE id = {theirs}"));
    assert_eq!(sell(york, "again"), theirs);
    quieten(hq, &[york, leeds]);
    assert_receipts(&[hq, leeds, york], &["york", "again"]);
}

fn a_restored_end_doubles_no_sale(engine: Engine) {
    let [mut hq, leeds, york] = trio(engine, SALES, &TRANSLATE);
    let backups = [hq.backup(), york.backup()];
    sell(&leeds, "leeds");
    sell(&york, "york");
    quieten(&hq, &[&leeds, &york]);
    put_back(&mut hq, &backups[0]);
    quieten(&hq, &[&york, &leeds]);
    assert_receipts(&[&hq, &leeds, &york], &["leeds", "york"]);
    york.restore(&backups[1]);
    quieten(&hq, &[&york, &leeds]);
    assert_receipts(&[&hq, &leeds, &york], &["leeds", "york"]);
}

fn an_id_given_out_again_after_a_restore_is_another_sale(engine: Engine) {
    let hq = &Site::office_with(Db::with(engine, SALES), &TRANSLATE);
    let leeds = &loaded(hq, "leeds", Db::new(engine));
    let backup = leeds.backup();
    assert_eq!(sell(leeds, "before"), "506");
    leeds.sync();
    leeds.restore(&backup);
    assert_eq!(sell(leeds, "after"), "506");
    quieten(hq, &[leeds]);
    assert_receipts(&[hq, leeds], &["before", "after"]);
    assert_eq!(till_of(leeds, "506"), "after");
}

fn sales_are_translated_through_a_relay(engine: Engine) {
    let hq = &Site::office(old_sales(engine));
    let north = &hq.relay("north", Db::new(engine));
    let [york, hull] = &["york", "hull"].map(|name| loaded(north, name, Db::new(engine)));
    let sites = [(hq, "hq"), (north, "north"), (york, "york"), (hull, "hull")];
    for (site, till) in sites {
        assert_eq!(sell(site, till), "506");
    }
    sync_each(&[york, hull]);
    north.node.ok(&["review", "approve", "--all"]);
    quieten(hq, &[york, hull, north, york, hull]);
    assert_receipts(&[hq, north, york, hull], &sites.map(|(_, till)| till));
    for (site, till) in sites {
        assert_eq!(till_of(site, "506"), till);
    }
    assert!(hq.node.config().contains(r#"key_collisions = "translate""#), "{}", hq.node.config());
    assert_eq!([york.outdated(), hull.outdated()].concat(), [""; 0]);
}
