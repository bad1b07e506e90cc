//! Keys that change, and unique values that two sites both take.

use branchline_tests::{Db, Engine, on_engines};

use crate::fleet::*;

on_engines!(
    undoing_a_run_changes_its_keys_back,
    one_email_at_two_sites_holds_one_row,
    two_keys_can_be_swapped,
    a_changed_key_is_no_deletion,
    a_changed_key_cascades_through_several_tables_and_among_other_changes,
    a_changed_key_cascades_under_translation
);

fn one_email_at_two_sites_holds_one_row(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, "CREATE TABLE member (id INT PRIMARY KEY, email VARCHAR(30) UNIQUE)", &[]);
    for (site, first) in [(leeds, 1000), (york, 2000)] {
        site.run(&format!(
            "INSERT INTO member VALUES ({first}, 'ann@shop.example'); INSERT INTO member SELECT {first} + n, 'm' || ({first} + n) FROM <1..100>"
        ));
    }
    sync_each(&[leeds, york, leeds]);
    assert_eq!(hq.review(), ["held member id=2000 (email)"]);
    assert_everywhere(&[hq, leeds, york], "SELECT count(*) FROM member", &["201"]);
    york.assert_idle(WAITING);

    york.run("UPDATE member SET email = 'ann.york@shop.example' WHERE id = 2000");
    level(hq, &[york, leeds]);
    assert_eq!(hq.count("member"), 202);
}

const FAMILY: &str = "
    CREATE TABLE parent (id INT PRIMARY KEY, name VARCHAR(9));
    CREATE TABLE child (parent INT, n INT, name VARCHAR(9), PRIMARY KEY (parent, n),
        FOREIGN KEY (parent) REFERENCES parent (id) ON UPDATE CASCADE ON DELETE CASCADE);
    CREATE TABLE toy (id INT PRIMARY KEY, parent INT,
        FOREIGN KEY (parent) REFERENCES parent (id) ON UPDATE CASCADE ON DELETE CASCADE);
    INSERT INTO parent VALUES (1, 'Ann'), (2, 'Bob'); INSERT INTO toy VALUES (1, 1), (2, 2);
    INSERT INTO child VALUES (1, 1, 'Al'), (2, 1, 'Bea'), (2, 2, 'Ben');";

fn a_changed_key_is_no_deletion(engine: Engine) {
    let (hq, branch) = by_default(engine, FAMILY);
    hq.run("UPDATE parent SET id = 20 WHERE id = 2; UPDATE child SET n = 7 WHERE name = 'Al'");
    branch.settle(&hq);
    assert_everywhere(&[&branch], "SELECT * FROM child", &["1|7|Al", "20|1|Bea", "20|2|Ben"]);
    branch.run("UPDATE parent SET id = 10 WHERE id = 1");
    branch.settle(&hq);
    assert_everywhere(&[&hq], "SELECT * FROM toy", &["1|10", "2|20"]);
}

fn two_keys_can_be_swapped(engine: Engine) {
    let (hq, branch) = by_default(engine, FAMILY);
    hq.run("UPDATE parent SET id = 9 WHERE id = 1; UPDATE parent SET id = 1 WHERE id = 2; UPDATE parent SET id = 2 WHERE id = 9");
    branch.settle(&hq);
    let families = "SELECT id, p.name, c.name FROM parent p JOIN child c ON c.parent = p.id";
    assert_everywhere(&[&branch], families, &["2|Ann|Al", "1|Bob|Bea", "1|Bob|Ben"]);
}

fn a_changed_key_cascades_through_several_tables_and_among_other_changes(engine: Engine) {
    const CASCADE: &str = "ON UPDATE CASCADE ON DELETE CASCADE";
    let more = format!(
        "CREATE TABLE game (parent INT, n INT, toy INT, PRIMARY KEY (parent, n, toy),
            FOREIGN KEY (parent, n) REFERENCES child (parent, n) {CASCADE}, FOREIGN KEY (toy) REFERENCES toy (id) {CASCADE});
         INSERT INTO game VALUES (2, 1, 1), (2, 2, 2); INSERT INTO child VALUES (2, 3, 'Bo'), (2, 4, 'Bud');"
    );
    let (hq, branch) = by_default(engine, &format!("{FAMILY}{more}"));
    hq.run(
        "BEGIN; UPDATE child SET n = 5 WHERE name = 'Bea'; DELETE FROM child WHERE name = 'Bo';
         UPDATE parent SET id = 9 WHERE id = 2; UPDATE toy SET id = 7 WHERE id = 2; UPDATE child SET n = 6 WHERE name = 'Ben';
         UPDATE parent SET id = 20 WHERE id = 9; INSERT INTO child VALUES (20, 3, 'Newt'); COMMIT",
    );
    // Only the row that was really deleted is asked about, with the old key of its parent.
    branch.node.json(WAITING, &["sync"]);
    let deletions = branch.items(&["review", "list", "--kind", "deletion"]);
    assert_eq!(sorted(deletions.iter().map(describe)), ["deletion child n=3,parent=2", "deletion parent id=2"]);
    branch.node.ok(&["review", "approve", "--all"]);
    branch.settle(&hq);
    assert_everywhere(&[&branch], "SELECT * FROM game", &["20|5|1", "20|6|7"]);
}

fn a_changed_key_cascades_under_translation(engine: Engine) {
    let tables = FAMILY.replacen("id INT PRIMARY KEY", "id <serial>", 1);
    let rules = [("tables.parent.key_collisions", "'translate'"), ("deletions", "'review'")];
    let hq = Site::office_with(Db::with(engine, &tables), &rules);
    let branch = loaded(&hq, "leeds", Db::new(engine));
    branch.run("UPDATE parent SET id = 20 WHERE id = 2");
    branch.settle(&hq);
    assert_everywhere(&[&hq], "SELECT * FROM child", &["1|1|Al", "20|1|Bea", "20|2|Ben"]);
}

fn undoing_a_run_changes_its_keys_back(engine: Engine) {
    let (hq, branch) = by_default(engine, &FAMILY.replacen("VARCHAR(9)", "VARCHAR(9) UNIQUE", 1));
    let dumps = || ["parent", "child", "toy"].map(|table| branch.dump(table));
    let before = dumps();
    // The second of these leaves a row under the key that another moves to.
    for moves in [
        "UPDATE parent SET id = 20 WHERE id = 2",
        "UPDATE toy SET id = 3 WHERE id = 1; UPDATE toy SET id = 1 WHERE id = 2; DELETE FROM toy WHERE id = 3",
    ] {
        branch.run(moves);
        branch.settle(&hq);
        hq.node.ok(&["bin", "list"]).says(&["its key was changed to (20) at leeds"]);
        hq.node.ok(&["bin", "restore", "--run", &plain(&hq.items(&["bin", "list"]).last().unwrap()["run"])]);
        branch.settle(&hq);
        assert_eq!(dumps(), before, "{moves}");
    }
}
