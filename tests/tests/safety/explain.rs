//! What `explain` tells of a row or a table.

use branchline_tests::{Db, Engine, on_engines};

use crate::fleet::*;
use crate::translation::{SALES, TRANSLATE, sell};

on_engines!(
    explain_tells_who_changed_or_deleted_a_row,
    explain_tells_why_a_row_does_not_sync,
    explain_tells_a_translated_rows_key_at_birth
);

fn explain_tells_who_changed_or_deleted_a_row(engine: Engine) {
    let [mut hq, leeds, york] = trio(engine, ITEMS, &[]);
    york.run("UPDATE item SET price = 11 WHERE id = 1; DELETE FROM item WHERE id = 2");
    level(&hq, &[&york, &leeds]);
    let year = hq.one(hq.pick(["SELECT strftime('%Y')", "SELECT extract(year FROM now())", "SELECT year(now())"]));
    for site in [&hq, &leeds] {
        site.node.ok(&["explain", "item", "1"]).says(&["york", &year]);
        site.node.ok(&["explain", "item", "2"]).says(&["york", "deleted", "tombstone"]);
        assert!(!site.node.ok(&["explain", "item", "3"]).text().contains("york"));
    }
    // Only upstream knows of this edit yet.
    york.run("UPDATE item SET price = 31 WHERE id = 3");
    york.sync();
    leeds.node.ok(&["explain", "item", "3"]).says(&["york"]);
    leeds.node.run(&["explain", "itme", "1"]).exits(2).says(&["itme"]);
    leeds.node.run(&["explain", "item", "1", "2"]).exits(2).says(&["id"]);
    hq.node.kill();
    leeds.node.run(&["explain", "item", "1"]).says(&["york"]);
}

fn explain_tells_why_a_row_does_not_sync(engine: Engine) {
    let sql = format!("{ITEMS} CREATE TABLE salary (id INT PRIMARY KEY); CREATE TABLE price (id INT PRIMARY KEY)");
    let rules = [("tables.salary.direction", "'none'"), ("tables.price.direction", "'down'")];
    let hq = Site::office_with(Db::with(engine, &sql), &rules);
    let narrow =
        "CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(20), price INT, CONSTRAINT cheap CHECK (price < 25))";
    let branch = hq.branch("leeds", Db::with(engine, narrow));
    branch.run("INSERT INTO price VALUES (1)");
    branch.node.json(WAITING, &["sync"]);
    branch.node.run(&["explain", "item", "3"]).is_done().says(&["cheap"]);
    branch.node.ok(&["explain", "price", "1"]).says(&["only downloaded"]);
    hq.node.ok(&["explain", "salary"]).says(&["direction"]);
}

fn explain_tells_a_translated_rows_key_at_birth(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, SALES, &TRANSLATE);
    sell(leeds, "leeds");
    sell(york, "york");
    quieten(hq, &[leeds, york]);
    hq.node.ok(&["explain", "sale", &hq.one("SELECT id FROM sale WHERE till = 'york'")]).says(&["york", "506"]);
}
