//! Schemas that change at different nodes on different days.

use branchline_tests::{Db, Engine, assert_same_table, on_engines};

use crate::fleet::*;

on_engines!(
    a_column_added_with_another_default_gets_head_offices,
    what_upstream_has_added_is_named_until_it_is_here,
    a_column_added_at_head_office_first_is_filled_later,
    a_column_added_at_a_branch_first_keeps_its_values,
    columns_are_renamed_and_dropped_with_changes_pending,
    a_renamed_key_stops_neither_the_application_nor_sync,
    a_table_rebuilt_by_copy_and_rename_is_reconciled,
    a_new_key_pauses_one_table_and_the_others_continue,
    a_table_is_added_on_different_days,
    a_table_is_renamed_on_different_days,
    a_dropped_table_deletes_nothing_elsewhere,
    a_narrow_column_is_one_error_and_widening_it_is_enough
);

fn a_column_added_at_head_office_first_is_filled_later(engine: Engine) {
    let (hq, branch) = pair(engine, ITEMS);
    hq.run("ALTER TABLE item ADD origin VARCHAR(9); UPDATE item SET origin = 'farm ' || id");
    branch.run("UPDATE item SET price = 11 WHERE id = 1; INSERT INTO item VALUES (4, 'rye', 40)");
    quieten(&hq, &[&branch]);
    assert_eq!(hq.one("SELECT * FROM item WHERE id = 1"), "1|tea|11|farm 1");
    branch.run("ALTER TABLE item ADD origin VARCHAR(9)");
    branch.settle(&hq);
    assert_everywhere(&[&branch], "SELECT origin FROM item", &["farm 1", "farm 2", "farm 3", "NULL"]);
}

fn a_column_added_at_a_branch_first_keeps_its_values(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, ITEMS, &[]);
    let add = "ALTER TABLE item ADD shelf INT NOT NULL DEFAULT 1";
    leeds.run(&format!("{add}; UPDATE item SET shelf = 7 WHERE id = 1"));
    hq.run("UPDATE item SET price = 11 WHERE id = 1");
    for site in [hq, york] {
        quieten(hq, &[leeds, york]);
        site.run(add);
    }
    level(hq, &[leeds, york]);
    assert_everywhere(&[york], "SELECT * FROM item", &["1|tea|11|7", "2|jam|20|1", "3|oil|30|1"]);
}

fn a_column_added_with_another_default_gets_head_offices(engine: Engine) {
    let hq = &Site::office(Db::with(engine, ITEMS));
    let north = &hq.relay("north", Db::new(engine));
    let hull = &loaded(north, "hull", Db::new(engine));
    hull.run("ALTER TABLE item ADD shelf INT; UPDATE item SET shelf = 7 WHERE id = 1");
    north.run("ALTER TABLE item ADD shelf INT DEFAULT 0");
    quieten(hq, &[hull, north]);
    hq.run("ALTER TABLE item ADD shelf INT DEFAULT 5");
    level(hq, &[north, hull]);
    assert_everywhere(&[hull], "SELECT id, shelf FROM item", &["1|7", "2|5", "3|5"]);
}

fn what_upstream_has_added_is_named_until_it_is_here(engine: Engine) {
    let (hq, branch) = pair(engine, ITEMS);
    let migrate = format!("{PHOTOS} ALTER TABLE item ADD shelf INT");
    hq.run(&migrate);
    branch.node.ok(&["sync"]).says(&["not synced", "photo", "branchline doctor"]);
    branch.node.ok(&["explain", "item"]).says(&["column shelf is not here"]);
    branch.run(&migrate);
    assert!(!branch.node.ok(&["sync"]).text().contains("Not synced"));
}

fn columns_are_renamed_and_dropped_with_changes_pending(engine: Engine) {
    let (hq, branch) = pair(engine, &format!("{ITEMS} ALTER TABLE item ADD shelf INT"));
    let migrate = "ALTER TABLE item RENAME COLUMN name TO title; ALTER TABLE item DROP COLUMN shelf;";
    hq.run(&format!(
        "UPDATE item SET name = 'green tea', shelf = 1 WHERE id = 1; {migrate} INSERT INTO item VALUES (4, 'rye', 40)"
    ));
    branch.run("UPDATE item SET name = 'plum jam', price = 21, shelf = 2 WHERE id = 2; INSERT INTO item VALUES (5, 'ale', 50, 5)");
    quieten(&hq, &[&branch]);
    assert_everywhere(&[&hq, &branch], "SELECT price FROM item", &["10", "21", "30", "40", "50"]);
    branch.run(&format!("{migrate} UPDATE item SET title = 'ghee' WHERE id = 3"));
    branch.settle(&hq);
    assert_eq!(hq.rows("SELECT title FROM item ORDER BY id"), ["green tea", "plum jam", "ghee", "rye", "ale"]);
}

fn a_renamed_key_stops_neither_the_application_nor_sync(engine: Engine) {
    let (hq, branch) = pair(engine, ITEMS);
    let migrate = "ALTER TABLE item RENAME COLUMN id TO code;";
    hq.run(&format!("{migrate} INSERT INTO item VALUES (4, 'rye', 40); DELETE FROM item WHERE code = 2"));
    branch.run("UPDATE item SET price = 11 WHERE id = 1");
    sync_each(&[&branch]);
    branch.run(&format!("{migrate} INSERT INTO item VALUES (5, 'ale', 50)"));
    level(&hq, &[&branch]);
    assert_everywhere(&[&hq], "SELECT * FROM item", &["1|tea|11", "3|oil|30", "4|rye|40", "5|ale|50"]);
}

/// As SQLite's manual has it, and as online schema changers do on the servers.
fn rebuild(columns: &str, values: &str) -> String {
    format!(
        "CREATE TABLE fresh ({columns}); INSERT INTO fresh SELECT {values} FROM item; DROP TABLE item; ALTER TABLE fresh RENAME TO item;"
    )
}

fn a_table_rebuilt_by_copy_and_rename_is_reconciled(engine: Engine) {
    let (hq, branch) = pair(engine, ITEMS);
    let rebuild = rebuild("id INT PRIMARY KEY, price INT, name VARCHAR(30)", "id, price, name");
    branch.run(&format!(
        "UPDATE item SET price = 11 WHERE id = 1; {rebuild} INSERT INTO item VALUES (4, 40, 'rye'); DELETE FROM item WHERE id = 2"
    ));
    hq.run("UPDATE item SET price = 31 WHERE id = 3");
    assert_eq!(rows_moved(&branch.settle(&hq)), [3, 1]);
    branch.run("UPDATE item SET name = 'seen' WHERE id = 4");
    branch.settle(&hq);
    assert_everywhere(&[&hq], "SELECT * FROM item", &["1|tea|11", "3|oil|31", "4|seen|40"]);
}

fn a_new_key_pauses_one_table_and_the_others_continue(engine: Engine) {
    let (hq, branch) = pair(engine, &format!("{ITEMS}{PHOTOS} ALTER TABLE item ADD shop INT NOT NULL DEFAULT 1"));
    let rekey = hq.pick([
        rebuild("id INT, name VARCHAR(20), price INT, shop INT NOT NULL DEFAULT 1, PRIMARY KEY (shop, id)", "*"),
        "ALTER TABLE item DROP CONSTRAINT item_pkey, ADD PRIMARY KEY (shop, id);".into(),
        "ALTER TABLE item DROP PRIMARY KEY, ADD PRIMARY KEY (shop, id);".into(),
    ]);
    hq.run(&format!("UPDATE item SET price = 11 WHERE id = 1; {rekey} INSERT INTO item VALUES (1, 'rye', 40, 2); INSERT INTO photo VALUES (1, NULL)"));
    branch.run("INSERT INTO item VALUES (5, 'ale', 50, 1); UPDATE item SET price = 21 WHERE id = 2; INSERT INTO photo VALUES (2, NULL)");
    sync_each(&[&branch]);
    assert_same_table(&hq, &branch, "photo");
    branch.run(&rekey);
    // Under a new key no row has a past, so those that differ are asked about as they are at enrolment.
    sync_each(&[&branch]);
    assert_eq!(hq.review(), ["difference item id=1,shop=1", "difference item id=2,shop=1"]);
    hq.node.ok(&["review", "approve", "--all"]);
    level(&hq, &[&branch]);
    let rows = ["1|tea|11|1", "2|jam|20|1", "3|oil|30|1", "5|ale|50|1", "1|rye|40|2"];
    assert_everywhere(&[&hq], "SELECT * FROM item", &rows);
    assert!(losers(&branch, "price").contains(&"21".to_owned()));
}

fn a_table_is_added_on_different_days(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, ITEMS, &[]);
    for (site, id) in [(leeds, 1), (hq, 2), (york, 3)] {
        site.run(&format!(
            "CREATE TABLE IF NOT EXISTS coupon (id INT PRIMARY KEY); INSERT INTO coupon VALUES ({id}); UPDATE item SET price = 0 WHERE id = {id}"
        ));
        quieten(hq, &[leeds, york]);
        assert_same_table(leeds, york, "item");
    }
    level(hq, &[leeds, york]);
    assert_eq!(york.count("coupon"), 3);
}

fn a_table_is_renamed_on_different_days(engine: Engine) {
    let (hq, branch) = by_default(engine, &format!("{ITEMS}{PHOTOS}"));
    let rename = "ALTER TABLE item RENAME TO product;";
    hq.run(&format!("{rename} UPDATE product SET price = 11 WHERE id = 1; INSERT INTO photo VALUES (1, NULL)"));
    branch.run("UPDATE item SET price = 21 WHERE id = 2; INSERT INTO item VALUES (4, 'rye', 40); DELETE FROM item WHERE id = 3");
    quieten(&hq, &[&branch]);
    assert_same_table(&hq, &branch, "photo");
    branch.run(&format!("{rename} INSERT INTO product VALUES (5, 'ale', 50)"));
    level(&hq, &[&branch]);
    assert_everywhere(&[&hq], "SELECT * FROM product", &["1|tea|11", "2|jam|21", "4|rye|40", "5|ale|50"]);
}

fn a_dropped_table_deletes_nothing_elsewhere(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, &format!("{ITEMS}{PHOTOS}"), &[]);
    for (site, others, id) in [(leeds, vec![hq, york], 1), (hq, vec![york], 2), (york, vec![], 3)] {
        site.run(&format!("UPDATE item SET price = 0; DROP TABLE item; INSERT INTO photo VALUES ({id}, NULL)"));
        quieten(hq, &[leeds, york]);
        assert_everywhere(&others, "SELECT count(*) FROM item", &["3"]);
    }
    level(hq, &[leeds, york]);
    assert_eq!(hq.count("photo"), 3);
}

fn a_narrow_column_is_one_error_and_widening_it_is_enough(engine: Engine) {
    let table = |width| format!("CREATE TABLE item (id INT PRIMARY KEY, title VARCHAR({width}));");
    let hq = Site::office(Db::with(
        engine,
        &format!("{} INSERT INTO item SELECT n, 'number ' || n FROM <1..2000>", table(20)),
    ));
    // SQLite takes no notice of a width, so there it is a constraint, which only a rebuild can change.
    let narrow = table(3).replace("(3)", hq.pick(["(3) CHECK (length(title) <= 3)", "(3)", "(3)"]));
    let branch = hq.branch("leeds", Db::with(engine, &narrow));
    let said = branch.node.run(&["sync"]).exits(WAITING).says(&["title", "2,000"]).text();
    assert!(said.lines().count() < 30, "{said}");
    branch.assert_idle(WAITING);
    branch.run(branch.pick([
        &format!("DROP TABLE item; {}", table(20)),
        "ALTER TABLE item ALTER title TYPE VARCHAR(20)",
        "ALTER TABLE item MODIFY title VARCHAR(20)",
    ]));
    branch.settle(&hq);
}
