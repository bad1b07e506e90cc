//! Columns whose changes add up, exactly once.

use branchline_tests::{Db, Engine, Flow, on_engines};

use crate::fleet::*;

on_engines!(
    undoing_a_run_takes_back_its_sales_once_and_no_others,
    sales_at_every_site_add_up_through_a_relay,
    a_cut_link_never_counts_a_sale_twice,
    a_restored_head_office_counts_each_sale_once,
    a_restored_branch_counts_each_sale_once,
    a_total_that_moved_on_both_sides_of_a_restore_is_asked_about,
    a_column_can_become_a_counter_later,
    doctor_suggests_likely_counters,
);

const STOCK: &str = "
    CREATE TABLE stock (id INT PRIMARY KEY, name VARCHAR(20), quantity INT, balance DECIMAL(12, 2));
    INSERT INTO stock VALUES (1, 'tea', 100, 50.25);";
const COUNTERS: (&str, &str) = ("tables.stock.counters", "['quantity', 'balance']");

/// Each unit brings in 0.10, which no float holds exactly.
fn sell(site: &Site, units: i32) {
    site.run(&format!(
        "UPDATE stock SET quantity = quantity - ({units}), balance = round(balance + ({units}) * 0.1, 2)"
    ));
}

#[track_caller]
fn assert_sold(sites: &[&Site], units: i32) {
    let cents = 5025 + units * 10;
    let exact = format!("SELECT quantity FROM stock WHERE balance = {}.{:02}", cents / 100, cents % 100);
    for site in sites {
        assert_eq!(site.rows(&exact), [(100 - units).to_string()], "{:?}", site.rows("SELECT * FROM stock"));
    }
}

fn sales_at_every_site_add_up_through_a_relay(engine: Engine) {
    let hq = &Site::office_with(Db::with(engine, STOCK), &[COUNTERS]);
    let (leeds, north) = (&loaded(hq, "leeds", Db::new(engine)), &hq.relay("north", Db::new(engine)));
    let [york, hull] = &["york", "hull"].map(|name| loaded(north, name, Db::new(engine)));
    let all = [hq, leeds, north, york, hull];
    // Equal sales leave equal values, which must still add up.
    all.iter().for_each(|site| sell(site, 3));
    level(hq, &[york, hull, north, leeds, north, york, hull]);
    assert_sold(&all, 15);

    for (site, units) in [(york, 1), (hull, -7), (york, 2), (leeds, 4), (north, 8)] {
        sell(site, units);
        site.sync();
    }
    level(hq, &[north, leeds, york, hull]);
    assert_sold(&all, 23);
    assert_eq!(hq.outdated(), [""; 0]);
}

#[test]
fn sales_add_up_across_engines() {
    let hq = &Site::office_with(Db::with(Engine::Postgres, STOCK), &[COUNTERS]);
    let [leeds, york] =
        &[("leeds", Engine::Sqlite), ("york", Engine::Mysql)].map(|(name, engine)| loaded(hq, name, Db::new(engine)));
    for (site, units) in [(hq, 1), (leeds, 2), (york, 4)] {
        sell(site, units);
    }
    level(hq, &[leeds, york]);
    assert_sold(&[hq, leeds, york], 7);
}

fn undoing_a_run_takes_back_its_sales_once_and_no_others(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, STOCK, &[COUNTERS]);
    for (site, units) in [(leeds, 50), (york, 1)] {
        sell(site, units);
        site.sync();
    }
    let run = plain(&hq.items(&["bin", "list"])[0]["run"]);
    for _ in 0..2 {
        hq.node.ok(&["bin", "restore", "--run", &run]);
    }
    level(hq, &[leeds, york]);
    assert_sold(&[hq, leeds, york], 1);
}

fn a_cut_link_never_counts_a_sale_twice(engine: Engine) {
    const CUTS: u64 = 10;
    let hq = &Site::office_with(Db::with(engine, STOCK), &[COUNTERS]);
    let (branch, link) = &hq.remote_branch(Db::new(engine));
    branch.sync();
    let carried = |work: &dyn Fn()| {
        let before = link.carried(Flow::Down);
        work();
        link.carried(Flow::Down) - before
    };
    let trade = || [hq, branch].into_iter().for_each(|site| sell(site, 1));
    let idle = carried(&|| branch.assert_idle(0));
    trade();
    let busy = carried(&|| drop(branch.sync()));
    // Rows move only after the handshake, which is most of an idle run.
    let start = idle * 3 / 4;
    let mut broken = 0;
    for cut in 0..CUTS {
        trade();
        link.cut_after(Flow::Down, start + (busy - start) * cut / CUTS);
        broken += u64::from(branch.node.run(&["sync"]).code == Some(3));
        link.resume();
    }
    assert!(broken > 0, "no run was cut");
    level(hq, &[branch]);
    assert_sold(&[hq, branch], 2 + 2 * CUTS as i32);
}

fn a_restored_head_office_counts_each_sale_once(engine: Engine) {
    let [mut hq, leeds, york] = trio(engine, STOCK, &[COUNTERS]);
    sell(&leeds, 1);
    leeds.sync();
    let backup = hq.backup();
    for (site, units) in [(&leeds, 2), (&york, 4), (&hq, 8)] {
        sell(site, units);
    }
    level(&hq, &[&leeds, &york]);
    hq.node.kill();
    hq.restore(&backup);
    hq.node.start();
    sell(&leeds, 16);
    level(&hq, &[&leeds, &york]);
    assert_sold(&[&hq, &leeds, &york], 31);
}

fn a_restored_branch_counts_each_sale_once(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, STOCK, &[COUNTERS]);
    // The backup holds a sale that is unsent then, and is sent before the restore.
    sell(leeds, 1);
    let backup = leeds.backup();
    sell(york, 2);
    level(hq, &[leeds, york]);
    leeds.restore(&backup);
    sell(york, 4);
    level(hq, &[york, leeds]);
    assert_sold(&[hq, leeds, york], 7);
}

fn a_total_that_moved_on_both_sides_of_a_restore_is_asked_about(engine: Engine) {
    let [hq, leeds, york] = &trio(engine, STOCK, &[COUNTERS]);
    let backup = leeds.backup();
    sell(leeds, 1);
    leeds.sync();
    leeds.restore(&backup);
    sell(leeds, 2);
    leeds.node.json(WAITING, &["sync"]);
    let waiting = [hq.review(), leeds.review()].concat();
    assert!(waiting.len() == 1 && waiting[0].starts_with("conflict stock id=1"), "{waiting:?}");
    for site in [hq, leeds] {
        site.node.ok(&["review", "approve", "--all"]);
    }
    level(hq, &[leeds, york]);
}

fn a_column_can_become_a_counter_later(engine: Engine) {
    let [mut hq, leeds, york] = trio(engine, STOCK, &[]);
    sell(&leeds, 1);
    level(&hq, &[&leeds, &york]);
    hq.node.set(&format!("domains.shop.{}", COUNTERS.0), COUNTERS.1);
    hq.node.restart();
    level(&hq, &[&leeds, &york]);
    for (site, units) in [(&leeds, 2), (&york, 4), (&hq, 8)] {
        sell(site, units);
    }
    level(&hq, &[&leeds, &york]);
    assert_sold(&[&hq, &leeds, &york], 15);
}

fn doctor_suggests_likely_counters(engine: Engine) {
    let hq = Site::office(Db::with(engine, &format!("{STOCK}{ITEMS}")));
    let said = advice(&hq, "stock");
    assert!(["counters", "quantity", "balance"].iter().all(|word| said.contains(word)), "{said}");
    assert!(!advice(&hq, "item").contains("counters"));
    hq.node.set(&format!("domains.shop.{}", COUNTERS.0), COUNTERS.1);
    assert!(!advice(&hq, "stock").contains("counters"));
}
