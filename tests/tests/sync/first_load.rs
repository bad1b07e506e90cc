//! Joining: which tables are created, and which are matched with those already there.

use branchline_tests::{Db, ENGINES, Engine, Node, on_engines};

use branchline_tests::site::*;

on_engines!(
    join_creates_tables_with_their_rules_and_moves_no_rows,
    existing_tables_match_whatever_their_case_and_underscores,
    rows_that_the_branch_already_has_are_kept_and_sent,
    an_excluded_table_stays_at_home,
    a_large_load_makes_way_for_rows_that_it_did_not_expect,
);

fn join_creates_tables_with_their_rules_and_moves_no_rows(engine: Engine) {
    let hq = Site::office(Db::with(
        engine,
        "CREATE TABLE sale (id <serial>, code VARCHAR(9) NOT NULL UNIQUE, state VARCHAR(9) DEFAULT 'open');
         CREATE TABLE line (sale INT NOT NULL, n INT NOT NULL, PRIMARY KEY (sale, n), FOREIGN KEY (sale) REFERENCES sale (id));
         CREATE INDEX by_state ON sale (state); INSERT INTO sale (code) VALUES ('a'); INSERT INTO line VALUES (1, 1)",
    ));
    for (other, n) in ENGINES.into_iter().zip(1..) {
        let branch = hq.branch(&format!("shop{n}"), Db::new(other));
        assert_eq!((branch.count("sale"), branch.count("line")), (0, 0));
        assert!(branch.schema_dump().contains("by_state"));
        branch.settle(&hq);
        branch.run(&format!("INSERT INTO sale (code) VALUES ('{n}')"));
        for forbidden in [
            "INSERT INTO sale (code) VALUES ('a')",
            "INSERT INTO line VALUES (1, 1)",
            "INSERT INTO line VALUES (99, 1)",
        ] {
            assert!(branch.try_run(forbidden).is_err(), "on {other}: {forbidden}");
        }
        branch.settle(&hq);
    }
    assert_eq!(hq.count("sale WHERE state = 'open'"), 4);
}

fn existing_tables_match_whatever_their_case_and_underscores(engine: Engine) {
    let pascal = r#"CREATE TABLE "InvoiceLine" ("InvoiceLineId" INT PRIMARY KEY, "UnitPrice" INT); INSERT INTO "InvoiceLine" VALUES (1, 10)"#;
    let hq = Site::office(Db::with(engine, pascal));
    let branch = hq.branch(
        "leeds",
        Db::with(engine, "CREATE TABLE invoice_line (unit_price INT, invoice_line_id INT PRIMARY KEY)"),
    );
    branch.run("INSERT INTO invoice_line VALUES (20, 2)");
    branch.settle(&hq);
    assert_eq!(branch.tables(), ["invoice_line"]);
    assert_eq!(hq.rows(r#"SELECT * FROM "InvoiceLine" ORDER BY 1"#), ["1|10", "2|20"]);
}

#[test]
fn a_name_that_matches_two_tables_is_matched_with_neither() {
    let hq = Site::office(Db::with(
        Engine::Sqlite,
        "CREATE TABLE InvoiceLine (id INT PRIMARY KEY); INSERT INTO InvoiceLine VALUES (1)",
    ));
    let both = "CREATE TABLE invoice_line (id INT PRIMARY KEY); CREATE TABLE invoiceline (id INT PRIMARY KEY);
        INSERT INTO invoice_line VALUES (2); INSERT INTO invoiceline VALUES (3)";
    let branch = hq.branch("leeds", Db::with(Engine::Postgres, both));
    branch.node.run(&["sync"]).is_done();
    assert_eq!(branch.rows("SELECT id FROM invoice_line; SELECT id FROM invoiceline"), ["2", "3"]);
    assert_eq!(hq.rows("SELECT id FROM InvoiceLine"), ["1"]);
}

fn rows_that_the_branch_already_has_are_kept_and_sent(engine: Engine) {
    let hq = Site::office(Db::with(engine, ITEMS));
    let own = format!("{ITEMS} DELETE FROM item WHERE id = 3; INSERT INTO item VALUES (4, 'rye', 40)");
    let branch = hq.branch("leeds", Db::with(engine, &own));
    branch.settle(&hq);
    assert_eq!(hq.rows("SELECT name FROM item ORDER BY id"), ["tea", "jam", "oil", "rye"]);
    branch.run("UPDATE item SET price = 11 WHERE id = 1");
    assert_eq!(rows_moved(&branch.settle(&hq)), [1, 0]);
}

fn an_excluded_table_stays_at_home(engine: Engine) {
    let db =
        Db::with(engine, &format!("{ITEMS} CREATE TABLE salary (id INT PRIMARY KEY); INSERT INTO salary VALUES (1)"));
    let mut hq = Site { node: Node::new(), db };
    hq.node.ok(&["init", "--db", &hq.url(), "--listen", &hq.node.address(), "--exclude", "salary"]);
    hq.node.start();
    let branch = hq.branch("leeds", Db::new(engine));
    assert_eq!(rows_moved(&branch.sync()), [0, 3]);
    assert_eq!(branch.tables(), ["item"]);
}

/// Far enough into a large load for its parts to be prepared ahead, on the assumption that all their rows are new.
fn a_large_load_makes_way_for_rows_that_it_did_not_expect(engine: Engine) {
    let tables = |check: &str| {
        ["a", "b", "c"].map(|name| format!("CREATE TABLE {name} (id INT PRIMARY KEY, n INT {check});")).concat()
    };
    let fill = "INSERT INTO a SELECT n * 2, n FROM <1..45000>; INSERT INTO b SELECT n * 2, n + 50000 FROM <1..9000>;
        INSERT INTO c SELECT n * 2, n FROM <1..9000>";
    let hq = Site::office(Db::with(engine, &(tables("") + fill)));
    let branch = hq.branch("leeds", Db::with(engine, &tables(", CHECK (n <> 55000 OR id < 0)")));
    // Among the keys of a part, beyond them, and equal to one that is on its way.
    hq.run("UPDATE b SET n = 0 WHERE id = 4000; INSERT INTO a VALUES (999999, 0)");
    branch.run("INSERT INTO a VALUES (500001, 0); INSERT INTO c VALUES (9001, 0), (10000, 5000)");
    branch.sync_leaving(&["held b id=10000"]);
    hq.run("UPDATE b SET n = 1 WHERE id = 10000; UPDATE a SET n = -1 WHERE id IN (2, 80000, 90000, 500001, 999999)");
    assert_eq!(rows_moved(&branch.settle(&hq)), [0, 6]);
    for site in [&hq, &branch] {
        let found = site.node.json(0, &["recover"]);
        assert_eq!([&found["new"], &found["modified"], &found["deleted"]], [0; 3]);
    }
}
