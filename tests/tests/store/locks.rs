//! What each mode sees and locks, and giving way to the application.

use std::fmt::Debug;

use branchline_store::{Error, Lock, Mode, Result};
use branchline_tests::{Db, Engine, on_engines};

use crate::fixture::*;

on_engines!(
    only_one_writer_holds_the_domain,
    each_database_has_its_own_lock,
    reading_takes_no_domain_lock,
    reading_sees_one_snapshot,
    a_transaction_keeps_migrations_off_its_tables,
    the_applications_locks_are_never_waited_for,
    capturing_never_waits_for_the_application,
);
on_engines!([postgres, mysql]:
    applying_sees_the_latest_commits,
    found_rows_are_locked_as_asked,
    applying_leaves_other_rows_to_the_application,
);

#[track_caller]
fn assert_busy(result: Result<impl Debug>) {
    assert!(matches!(result, Err(Error::Busy(_))), "{result:?}");
}

/// An application that tells whether it can do something without waiting.
fn impatient_application(db: &Db) -> impl FnMut(&str) -> bool {
    let mut session = db.session();
    session.run(db.impatient());
    move |sql| match session.try_run(sql) {
        Ok(_) => true,
        Err(error) if error.to_lowercase().contains("lock") => false,
        Err(error) => panic!("{error}"),
    }
}

fn only_one_writer_holds_the_domain(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, ITEMS, ["item"]);
    let mut rival = open(&db);
    for (mode, commit) in [(Mode::Fold, false), (Mode::Apply, false), (Mode::Fold, true), (Mode::Apply, true)] {
        let tx = store.begin(mode, &[]).unwrap();
        assert_busy(rival.begin(Mode::Fold, &[&item]).map(drop));
        assert_busy(rival.begin(Mode::Apply, &[]).map(drop));
        if commit {
            tx.commit().unwrap()
        } else {
            drop(tx)
        }
        within(&mut *rival, Mode::Apply, &[&item], |_| Ok(()));
    }
}

fn each_database_has_its_own_lock(engine: Engine) {
    let (_first_db, mut first, []) = tracked(engine, ITEMS, []);
    let (_second_db, mut second, [item]) = tracked(engine, ITEMS, ["item"]);
    let _held = first.begin(Mode::Apply, &[]).unwrap();
    assert_eq!(apply(&mut *second, &[insert(&item, &["3|oil"])]), Ok(()));
}

fn reading_takes_no_domain_lock(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, &concurrent(engine, ITEMS), ["item"]);
    let mut reader = open(&db);
    let mut tx = store.begin(Mode::Apply, &[&item]).unwrap();
    write(&mut *tx, &[insert(&item, &["3|oil"])]).unwrap().unwrap();
    tx.put(&[(b"key".to_vec(), b"content".to_vec())]).unwrap();
    let seen = within(&mut *reader, Mode::Read, &[&item], |tx| Ok((all_rows(tx, &item)?.len(), tx.get(&[b"key"])?)));
    assert_eq!(seen, (2, vec![None]));
    drop(tx);

    let _reading = reader.begin(Mode::Read, &[&item]).unwrap();
    apply(&mut *store, &[insert(&item, &["3|oil"])]).unwrap();
}

fn reading_sees_one_snapshot(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, &concurrent(engine, ITEMS), ["item"]);
    let mut tx = store.begin(Mode::Read, &[&item]).unwrap();
    assert_eq!(tx.get(&[b"key"]).unwrap(), [None]);
    db.run("DELETE FROM item WHERE id = 1");
    assert_eq!(all_rows(&mut *tx, &item).unwrap(), ["1|tea", "2|jam"]);
    assert_eq!(tx.count_hints(&[&item], 10).unwrap(), []);
    drop(tx);
    assert_eq!(within(&mut *store, Mode::Read, &[&item], |tx| all_rows(tx, &item)), ["2|jam"]);
}

fn applying_sees_the_latest_commits(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, ITEMS, ["item"]);
    let mut tx = store.begin(Mode::Apply, &[&item]).unwrap();
    assert_eq!(all_rows(&mut *tx, &item).unwrap().len(), 2);
    db.run("UPDATE item SET name = 'oil' WHERE id = 1");
    assert_eq!(all_rows(&mut *tx, &item).unwrap(), ["1|oil", "2|jam"]);
    assert_eq!(spell_hints(&tx.take_hints(&item, 10).unwrap()), ["1>1"]);
}

fn a_transaction_keeps_migrations_off_its_tables(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, ITEMS, ["item"]);
    let mut passes = impatient_application(&db);
    let migration = "ALTER TABLE item ADD COLUMN note INT";
    for mode in [Mode::Read, Mode::Fold, Mode::Apply] {
        let _tx = store.begin(mode, &[&item]).unwrap();
        assert!(!passes(migration), "{mode:?}");
    }
    db.run(migration);
}

fn the_applications_locks_are_never_waited_for(engine: Engine) {
    let (db, mut store, [item]) = tracked(engine, ITEMS, ["item"]);
    let mut till = db.session();
    till.run("BEGIN; UPDATE item SET name = 'oil' WHERE id = 1; INSERT INTO item VALUES (3, 'rye')");
    for change in [update(&item, &[1], &["1|ale"]), delete(&item, &["1"]), insert(&item, &["3|ale"])] {
        assert_busy(store.begin(Mode::Apply, &[&item]).and_then(|mut tx| write(&mut *tx, &[change])));
    }
    for lock in [Lock::Update, Lock::Delete] {
        let locked =
            store.begin(Mode::Apply, &[&item]).and_then(|mut tx| find(&mut *tx, &item, &[0], &parse(&["1"]), lock));
        assert_busy(locked);
    }
    till.run("COMMIT");
    apply(&mut *store, &[update(&item, &[1], &["1|ale"])]).unwrap();

    till.run(db.pick(["BEGIN EXCLUSIVE", "BEGIN; LOCK TABLE item", "LOCK TABLES item WRITE"]));
    assert_busy(store.begin(Mode::Read, &[&item]).and_then(|mut tx| all_rows(&mut *tx, &item)));
}

fn capturing_never_waits_for_the_application(engine: Engine) {
    let (db, mut store, []) = tracked(engine, ITEMS, []);
    let item = [target(&mut *store, "item", 1)];
    let mut till = db.session();
    till.run("BEGIN; INSERT INTO item VALUES (3, 'oil')");
    assert_busy(store.capture(&item));
    till.run("INSERT INTO item VALUES (4, 'rye'); COMMIT");
    patiently(|| store.capture(&item));
    assert_hinted(&mut *store, &item[0], &["3", "4"]);

    till.run("BEGIN; INSERT INTO item VALUES (5, 'ale')");
    assert_busy(store.uninstall());
    till.run("INSERT INTO item VALUES (6, 'gin'); COMMIT");
}

fn found_rows_are_locked_as_asked(engine: Engine) {
    let sql = format!("{ITEMS} CREATE TABLE line (item INT, FOREIGN KEY (item) REFERENCES item (id))");
    let (db, mut store, [item]) = tracked(engine, &sql, ["item"]);
    let mut passes = impatient_application(&db);
    for (lock, edits, children) in [(Lock::Delete, false, false), (Lock::Update, false, true), (Lock::None, true, true)]
    {
        let mut tx = store.begin(Mode::Apply, &[&item]).unwrap();
        find(&mut *tx, &item, &[0], &parse(&["1"]), lock).unwrap();
        assert_eq!(passes("UPDATE item SET name = 'oil' WHERE id = 1"), edits, "{lock:?}");
        // InnoDB has no lock for writing a row that lets children in.
        if (engine, lock) != (Engine::Mysql, Lock::Update) {
            assert_eq!(passes("INSERT INTO line VALUES (1)"), children, "{lock:?}");
        }
    }
}

fn applying_leaves_other_rows_to_the_application(engine: Engine) {
    let sql = format!("{ITEMS} INSERT INTO item VALUES (10, 'ale'), (20, 'gin')");
    let (db, mut store, [item]) = tracked(engine, &sql, ["item"]);
    let mut till = db.session();
    till.run("BEGIN; UPDATE item SET name = 'rum' WHERE id = 20");
    let mut tx = store.begin(Mode::Apply, &[&item]).unwrap();
    find(&mut *tx, &item, &[0], &parse(&["1", "5", "10"]), Lock::Update).unwrap();
    for change in [update(&item, &[1], &["1|oil"]), delete(&item, &["10", "7"]), insert(&item, &["5|rye"])] {
        write(&mut *tx, &[change]).unwrap().unwrap();
    }
    tx.take_hints(&item, 10).unwrap();
    let mut passes = impatient_application(&db);
    assert!(passes("UPDATE item SET name = 'nut' WHERE id = 2; INSERT INTO item VALUES (6, 'fig'), (30, 'yam')"));
}
