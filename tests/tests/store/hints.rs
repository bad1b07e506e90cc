//! What the application's writes leave behind, and taking it.

use branchline_store::{Hint, Mode, Target};
use branchline_tests::{Db, Engine, on_engines, wait_until};

use crate::fixture::*;

on_engines!(
    each_kind_of_write_hints_its_keys,
    a_key_need_not_be_the_primary_key,
    a_table_without_a_key_asks_for_a_scan,
    a_hint_has_the_time_of_its_statement,
    hints_are_counted_up_to_a_limit,
    rolling_back_leaves_hints_in_place,
    hints_are_taken_a_few_at_a_time,
    a_rolled_back_write_leaves_no_hint,
    one_statement_may_hint_many_rows,
);
on_engines!([postgres, mysql]: hints_of_an_open_transaction_stay, a_fold_takes_only_the_hints_of_its_snapshot);
on_engines!([sqlite, mysql]: the_oldest_hints_come_first);

fn each_kind_of_write_hints_its_keys(engine: Engine) {
    let sql = "CREATE TABLE line (note VARCHAR(9), n INT, sale VARCHAR(9), PRIMARY KEY (sale, n))";
    let (db, mut store, [line]) = tracked(engine, sql, ["line"]);
    let steps: [(&str, &[&str]); 5] = [
        ("INSERT INTO line VALUES ('x', 1, 'a,\"b'), ('x', 2, '')", &[">a,\"b|1", ">|2"]),
        ("UPDATE line SET note = 'y' WHERE n = 1", &["a,\"b|1>a,\"b|1"]),
        ("UPDATE line SET n = n + 10", &["a,\"b|1>a,\"b|11", "|2>|12"]),
        ("UPDATE line SET note = 'z' WHERE n = 99", &[]),
        ("DELETE FROM line", &["a,\"b|11>", "|12>"]),
    ];
    for (statement, hints) in steps {
        db.run(statement);
        assert_eq!(taken(&mut *store, &line), hints, "{statement}");
    }
}

fn a_key_need_not_be_the_primary_key(engine: Engine) {
    let (db, mut store, [by_id]) = tracked(engine, ITEMS, ["item"]);
    let by_name = [Target { key: vec![1], ..by_id }];
    patiently(|| store.capture(&by_name));
    assert_eq!(taken(&mut *store, &by_name[0]), ["scan"]);
    db.run("UPDATE item SET name = 'oil' WHERE id = 1");
    assert_eq!(taken(&mut *store, &by_name[0]), ["tea>oil"]);
}

fn a_table_without_a_key_asks_for_a_scan(engine: Engine) {
    let (db, mut store, [visit]) = tracked(engine, "CREATE TABLE visit (door INT)", ["visit"]);
    for statement in ["INSERT INTO visit VALUES (1)", "UPDATE visit SET door = 2", "DELETE FROM visit"] {
        db.run(statement);
        assert_eq!(taken(&mut *store, &visit), ["scan"], "{statement}");
    }
}

fn a_hint_has_the_time_of_its_statement(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, ITEMS, ["item"]);
    let mut till = db.session();
    till.run(db.pick(["SELECT 1", "SET TIME ZONE 'Asia/Tokyo'", "SET time_zone = '+09:00'"]));
    till.run("BEGIN; SELECT count(*) FROM item");
    let mut later = || {
        let start = store.now().unwrap();
        wait_until("the clock moves", || store.now().unwrap() > start + 2000);
        store.now().unwrap()
    };
    let before = later();
    till.run("INSERT INTO item VALUES (3, 'oil')");
    let after = later();
    later();
    till.run("COMMIT");
    let hints = take(&mut *store, &item);
    assert!(
        matches!(hints[..], [Hint::Row { at, .. }] if (before..=after).contains(&at)),
        "{before} {hints:?} {after}"
    );
}

fn hints_are_counted_up_to_a_limit(engine: Engine) {
    let sql = ["a", "b", "c"].map(|name| format!("CREATE TABLE {name} (id INT PRIMARY KEY);")).concat();
    let (db, mut store, [a, b, c]) = tracked(engine, &sql, ["a", "b", "c"]);
    db.run("INSERT INTO a SELECT n FROM <1..9>; INSERT INTO c VALUES (1), (2)");
    within(&mut *store, Mode::Read, &[], |tx| {
        let mut counts = tx.count_hints(&[&a, &b, &c], 5)?;
        counts.sort_unstable();
        assert_eq!(counts, [(a.id, 5), (c.id, 2)]);
        assert_eq!(tx.count_hints(&[&a], usize::MAX)?, [(a.id, 9)]);
        assert_eq!(tx.count_hints(&[&b], 5)?, []);
        assert_eq!(tx.count_hints(&[], 5)?, []);
        Ok(())
    });
}

fn rolling_back_leaves_hints_in_place(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, ITEMS, ["item"]);
    db.run("INSERT INTO item SELECT n, 'x' FROM <3..7>");
    let rolled_back = patiently(|| store.begin(Mode::Fold, &[&item])?.take_hints(&item, 3));
    assert_eq!(rolled_back.len(), 3);
    assert_eq!(taken(&mut *store, &item), [">3", ">4", ">5", ">6", ">7"]);
    assert_eq!(take(&mut *store, &item), []);
}

fn hints_are_taken_a_few_at_a_time(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, ITEMS, ["item"]);
    db.run("INSERT INTO item SELECT n, 'x' FROM <3..7>");
    let parts = within(&mut *store, Mode::Apply, &[&item], |tx| {
        Ok([tx.take_hints(&item, 2)?, tx.take_hints(&item, 2)?, tx.take_hints(&item, 2)?, tx.take_hints(&item, 2)?])
    });
    assert_eq!(parts.each_ref().map(Vec::len), [2, 2, 1, 0]);
    assert_eq!(spell_hints(&parts.concat()), [">3", ">4", ">5", ">6", ">7"]);
}

fn the_oldest_hints_come_first(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, ITEMS, ["item"]);
    db.run("INSERT INTO item VALUES (9, 'x'); DELETE FROM item WHERE id = 2; INSERT INTO item VALUES (5, 'x')");
    for expected in [">9", "2>", ">5"] {
        assert_eq!(spell_hints(&within(&mut *store, Mode::Fold, &[&item], |tx| tx.take_hints(&item, 1))), [expected]);
    }
}

fn a_rolled_back_write_leaves_no_hint(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, ITEMS, ["item"]);
    db.run("BEGIN; INSERT INTO item VALUES (3, 'oil'); ROLLBACK; INSERT INTO item VALUES (4, 'rye')");
    assert_eq!(taken(&mut *store, &item), [">4"]);
}

fn one_statement_may_hint_many_rows(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, "CREATE TABLE item (id INT PRIMARY KEY)", ["item"]);
    db.run(&format!("INSERT INTO item SELECT n FROM <1..{MANY}>"));
    assert_eq!(take(&mut *store, &item).len(), MANY);
    assert_eq!(take(&mut *store, &item), []);
}

fn hints_of_an_open_transaction_stay(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, ITEMS, ["item"]);
    let mut till = db.session();
    db.run("INSERT INTO item VALUES (3, 'oil')");
    till.run("BEGIN; INSERT INTO item VALUES (4, 'rye')");
    db.run("INSERT INTO item VALUES (5, 'ale')");
    assert_eq!(taken(&mut *store, &item), [">3", ">5"]);
    till.run("COMMIT");
    assert_eq!(taken(&mut *store, &item), [">4"]);
}

fn a_fold_takes_only_the_hints_of_its_snapshot(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, ITEMS, ["item"]);
    db.run("INSERT INTO item VALUES (3, 'oil')");
    let mut tx = store.begin(Mode::Fold, &[&item]).unwrap();
    assert_eq!(all_rows(&mut *tx, &item).unwrap().len(), 3);
    db.run("INSERT INTO item VALUES (4, 'rye')");
    assert_eq!(spell_hints(&tx.take_hints(&item, 10).unwrap()), [">3"]);
    db.run(&format!("{} INSERT INTO item VALUES (5, 'ale')", db.impatient()));
    tx.commit().unwrap();
    assert_eq!(taken(&mut *store, &item), [">4", ">5"]);
}

#[test]
fn postgres_hints_truncation_partitions_and_replica_writes() {
    let sql = "CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE sale_low PARTITION OF sale FOR VALUES FROM (0) TO (100);
        CREATE TABLE sale_high PARTITION OF sale FOR VALUES FROM (100) TO (200)";
    let (db, mut store, [sale]) = tracked(Engine::Postgres, sql, ["sale"]);
    let steps: [(&Db, &str, &[&str]); 5] = [
        (&db, "INSERT INTO sale_low VALUES (1)", &["1"]),
        (&db, "UPDATE sale SET id = 101", &["1", "101"]),
        (&db.as_administrator(), "SET session_replication_role = replica; INSERT INTO sale VALUES (2)", &["2"]),
        (&db, "TRUNCATE sale_high", &["101"]),
        (&db, "TRUNCATE sale", &["2"]),
    ];
    for (account, statement, keys) in steps {
        account.run(statement);
        assert_hinted(&mut *store, &sale, keys);
    }
}

#[test]
fn a_myisam_write_keeps_its_hint_through_a_rollback() {
    let sql = "CREATE TABLE item (id INT PRIMARY KEY) ENGINE = MyISAM";
    let (db, mut store, [item]) = tracked(Engine::Mysql, sql, ["item"]);
    db.run("BEGIN; INSERT INTO item VALUES (1); ROLLBACK");
    assert_eq!(db.count("item"), 1);
    assert_eq!(taken(&mut *store, &item), [">1"]);
}
