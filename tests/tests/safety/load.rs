//! Very large changes, and an application that keeps writing through them.

use branchline_tests::{Db, Engine, assert_same, wait_until};

use crate::fleet::*;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT);";
const MEMORY: u64 = 256 << 20;

/// Runs a command, and returns the most memory that it held.
fn measured(site: &Site, command: &[&str]) -> u64 {
    let (mut sync, mut peak) = (site.node.spawn(command), 0);
    wait_until("the command ends", || {
        peak = sync.peak_memory().unwrap_or(peak);
        sync.has_ended()
    });
    sync.wait().exits(0);
    peak
}

#[test]
fn a_million_rows_are_updated_deleted_and_restored_in_flat_memory() {
    let mut hq =
        Site::office(Db::with(Engine::Sqlite, &format!("{TABLE} INSERT INTO t SELECT n, n, 0 FROM <1..1000000>")));
    let branch = loaded(&hq, "leeds", Db::new(Engine::Sqlite));
    for (statement, totals) in [("UPDATE t SET b = 2", "1000000|2000000"), ("DELETE FROM t", "0|NULL")] {
        hq.run(statement);
        let peaks = [measured(&branch, &["sync"]), hq.node.service().peak_memory().unwrap()];
        assert!(peaks.iter().all(|peak| (1..MEMORY).contains(peak)), "{statement}: {peaks:?}");
        assert_eq!(branch.one("SELECT count(*), sum(b) FROM t"), totals);
        branch.assert_idle(0);
    }
    // The first id went to the update's run and the next million to its items.
    let peak = measured(&branch, &["bin", "restore", "--run", "1000002"]);
    assert!((1..MEMORY).contains(&peak), "undoing: {peak}");
    assert_eq!(branch.one("SELECT count(*), sum(b) FROM t"), "1000000|2000000");
}

#[test]
fn a_backlog_of_a_million_changes_drains_while_its_rows_are_edited() {
    let hq =
        Site::office(Db::with(Engine::Postgres, &format!("{TABLE} INSERT INTO t SELECT n, 0, 0 FROM <1..1000000>")));
    let mut branch = loaded(&hq, "leeds", Db::new(Engine::Sqlite));
    branch.run("UPDATE t SET a = 1");
    let edit = |_, count: u32| format!("UPDATE t SET b = b + 1 WHERE id = {}", u64::from(count) * 7919 % 1_000_000 + 1);
    while_selling(&[&hq.db], edit, || {
        branch.node.start();
        wait_until("the last row arrives", || hq.count("t WHERE id = 1000000 AND a = 1") == 1);
        wait_until("the backlog is gone", || hq.count("t WHERE a = 0") == 0);
    });
    branch.node.kill();
    branch.sync();
    assert_everywhere(
        &[&branch],
        "SELECT * FROM t WHERE b > 0 OR a <> 1",
        &hq.rows("SELECT * FROM t WHERE b > 0").iter().map(String::as_str).collect::<Vec<_>>(),
    );
    assert_eq!(branch.count("t"), 1_000_000);
    branch.assert_idle(0);
}

#[test]
fn a_till_keeps_selling_during_a_large_download() {
    let (hq, branch) = pair(Engine::Sqlite, &format!("{TABLE}{ITEMS}"));
    hq.run("INSERT INTO t SELECT n, n, n FROM <1..300000>");
    let sale =
        |_, count: u32| format!("PRAGMA busy_timeout = 1000; INSERT INTO item VALUES ({}, 'sold', 1)", 10 + count);
    while_selling(&[&branch], sale, || drop(branch.node.ok(&["download"])));
    assert_eq!(branch.count("t"), 300_000);
    branch.sync();
    assert_same(&hq, &branch);
}
