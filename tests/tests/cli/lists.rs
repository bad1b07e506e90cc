//! Searching, choosing from and exporting the review.

use branchline_tests::Engine;
use branchline_tests::site::{WAITING, by_default};

use crate::assert_mistake;

#[test]
fn a_search_lists_and_approves_the_same_items() {
    let sql = "CREATE TABLE item (id INT PRIMARY KEY, name TEXT); INSERT INTO item VALUES (1, 'Éclair'), (2, 'jam')";
    let (hq, branch) = by_default(Engine::Sqlite, sql);
    hq.run("DELETE FROM item");
    branch.node.run(&["sync"]).exits(WAITING);
    assert_eq!(branch.items(&["review", "list", "--search", "éCL"]).len(), 1);
    assert_eq!(branch.node.json(0, &["review", "approve", "--all", "--search", "nothing has this"])["settled"], 0);
    branch.node.ok(&["review", "approve", "--all", "--search", "éCL"]);
    assert_eq!(branch.rows("SELECT name FROM item"), ["jam"]);
    assert_eq!(branch.items(&["log", "--search", "synced with"]).len(), 2);
    assert_eq!(branch.items(&["log", "--search", "nothing has this"]).len(), 0);
}

#[test]
fn an_exact_approval_never_deletes_a_row_that_is_not_chosen() {
    let sql =
        "CREATE TABLE sale (id INT PRIMARY KEY); CREATE TABLE line (id INT PRIMARY KEY, sale INT REFERENCES sale);
        INSERT INTO sale VALUES (1), (2); INSERT INTO line VALUES (1, 1), (2, 1), (3, 2)";
    let (hq, branch) = by_default(Engine::Sqlite, sql);
    hq.run("DELETE FROM line; DELETE FROM sale");
    branch.node.run(&["sync"]).exits(WAITING);
    let items = branch.items(&["review", "list"]);
    let id = |table: &str, key: u64| {
        items.iter().find(|it| it["table"] == table && it["key"]["id"] == key).unwrap()["id"].to_string()
    };
    let approve = |ids: &[&str]| branch.node.run(&[&["review", "approve", "--exact"], ids].concat());
    assert_mistake(approve(&[&id("sale", 1), &id("line", 1)]), &["1 of line"]);
    branch.node.run(&["sync"]).exits(WAITING);
    assert_eq!((branch.count("sale"), branch.count("line")), (2, 3));
    approve(&[&id("sale", 2), &id("line", 3)]).exits(0);
    assert_eq!((branch.count("sale"), branch.count("line")), (1, 2));
}

#[test]
fn a_csv_file_has_every_value_and_no_formula() {
    let sql = r#"CREATE TABLE "=sum" (id INT PRIMARY KEY, name TEXT); INSERT INTO "=sum" VALUES (1, '=1+1;"a",' || char(10)), (2, NULL)"#;
    let (hq, branch) = by_default(Engine::Sqlite, sql);
    hq.run(r#"DELETE FROM "=sum""#);
    branch.node.run(&["sync"]).exits(WAITING);
    let file = branch.node.home().join("review.csv");
    std::fs::write(&file, branch.node.ok(&["review", "list", "--csv"]).stdout).unwrap();
    hq.run(&format!(".import --csv {} exported\nSELECT 1", file.display()));
    let found =
        hq.rows(r#"SELECT "table" || ' ' || coalesce(hex(kept_values ->> 'name'), '') FROM exported ORDER BY key"#);
    assert_eq!(found, ["'=sum 3D312B313B2261222C0A", "'=sum "]);
    assert_mistake(branch.node.run(&["status", "--csv"]), &["--csv"]);
}
