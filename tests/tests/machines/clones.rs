//! A node whose home and database are copied to a second machine.

use branchline_tests::{Engine, Flow, Proxy, on_engines, wait_until};
use serde_json::json;

use crate::{Machine, REFUSED, assert_settles};

on_engines!(
    a_clone_becomes_a_node_of_its_own_and_neither_loses_writes,
    a_clone_of_head_office_is_noticed_and_counts_on_its_own
);

fn a_clone_becomes_a_node_of_its_own_and_neither_loses_writes(engine: Engine) {
    let hq = Machine::head_office(engine);
    let shop = hq.branch("shop1");
    hq.node.ok(&["node", "set", "shop1", "till=7"]);
    shop.add(3);
    let clone = shop.twin();
    shop.add(4);
    clone.add(5);
    clone.db.run("UPDATE item SET name = 'oolong' WHERE id = 1");
    shop.node.ok(&["sync"]);
    clone.node.ok(&["sync"]).says(&["clone", "shop1-2"]);
    assert_settles(&hq, &[&shop, &clone], &[1, 2, 3, 4, 5]);
    assert_eq!(shop.db.one("SELECT name FROM item WHERE id = 1"), "oolong");

    assert_eq!(hq.nodes(), ["shop1 joined", "shop1-2 joined"]);
    assert_eq!(hq.node.json(0, &["node", "list"])[1]["attributes"], json!({"till": "7"}));
    hq.node.ok(&["node", "list"]).says(&["split from shop1"]);
    for machine in [&hq, &clone] {
        machine.node.ok(&["log"]).says(&["clone", "shop1-2"]);
    }
    assert_eq!(clone.node.json(0, &["status"])["name"], "shop1-2");
}

fn a_clone_of_head_office_is_noticed_and_counts_on_its_own(engine: Engine) {
    let hq = Machine::head_office(engine);
    hq.node.set("domains.shop.tables.wage.counters", "['amount']");
    hq.db.run("INSERT INTO wage VALUES (1, 0)");
    let (shop, late) = (hq.branch("shop1"), hq.branch("late"));
    let mut clone = hq.twin();
    clone.node.set("listen", &format!("'{}'", clone.node.address()));
    clone.node.start();
    let visit = |branch: &Machine, office: &Machine| {
        branch.node.set("domains.shop.upstream", &format!("'{}'", office.node.address()));
        branch.node.ok(&["sync"]);
    };
    let noticed =
        |office: &Machine| office.node.ok(&["log"]).stdout.matches("another copy of this head office").count();
    visit(&shop, &hq);
    visit(&late, &hq);
    visit(&shop, &clone);
    visit(&late, &clone);
    assert_eq!((noticed(&hq), noticed(&clone)), (0, 1));

    // Under one id, one of these two totals would replace the other.
    for (office, id) in [(&hq, 3), (&clone, 4)] {
        office.add(id);
        office.db.run(&format!("UPDATE wage SET amount = amount + {id}"));
        office.node.ok(&["recover"]);
    }
    for office in [&hq, &clone, &hq] {
        visit(&shop, office);
    }
    for machine in [&hq, &clone, &shop] {
        assert_eq!(machine.db.rows("SELECT amount FROM wage; SELECT count(*) FROM item"), ["7", "4"]);
    }
    for office in [&hq, &clone] {
        office.node.ok(&["log", "--kind", "error"]).says(&["shop1", "both seem to be running"]);
    }
}

#[test]
fn two_live_copies_part() {
    let hq = Machine::head_office(Engine::Sqlite);
    let mut shop = hq.branch("shop1");
    let mut clone = shop.twin();
    shop.node.start();
    clone.node.start();
    shop.add(3);
    clone.add(4);
    wait_until("each has the other's row", || [&shop, &clone].iter().all(|it| it.db.count("item") == 4));
    assert_eq!(hq.nodes(), ["shop1 joined", "shop1-2 joined"]);
}

#[test]
fn a_link_cut_at_any_byte_splits_nobody_and_hides_no_clone() {
    let hq = Machine::head_office(Engine::Sqlite);
    let (shop, link) = (hq.branch("shop1"), Proxy::to(hq.node.port()));
    shop.node.set("domains.shop.upstream", &format!("'{}'", link.address()));
    shop.node.ok(&["sync"]);
    let (whole, token) = (link.carried(Flow::Down), shop.node.home().join("state/domains/shop/token.json"));
    let unanswered = || {
        let claim: serde_json::Value = branchline_link::files::load(&token).unwrap().unwrap();
        claim["tokens"].as_array().unwrap().len()
    };
    // Cuts later and later, until twice in a row upstream has taken a token and its answer was lost.
    let mut cuts = (0..whole).step_by(10);
    while unanswered() < 3 {
        link.cut_after(Flow::Down, cuts.next().unwrap());
        shop.node.run(&["sync"]).exits(3);
    }
    let clone = shop.twin();
    assert!(!shop.node.ok(&["sync"]).text().contains("clone"));
    clone.node.ok(&["sync"]).says(&["clone"]);
    assert_eq!(hq.nodes(), ["shop1 joined", "shop1-2 joined"]);
}

#[test]
fn revoking_a_node_revokes_its_copies() {
    let hq = Machine::head_office(Engine::Sqlite);
    let shop = hq.branch("shop1");
    let (clone, sleeper) = (shop.twin(), shop.twin());
    assert_settles(&hq, &[&shop, &clone], &[1, 2]);
    let grandchild = clone.twin();
    assert_settles(&hq, &[&clone, &grandchild], &[1, 2]);
    hq.node.ok(&["node", "revoke", "shop1"]).says(&["shop1-2 ", "shop1-2-2", "revoked too"]);
    for machine in [shop, clone, sleeper, grandchild] {
        machine.add(3);
        machine.node.run(&["sync"]).exits(REFUSED).says(&["revoked"]);
    }
    assert_eq!(hq.db.count("item"), 2);
}

#[test]
fn a_revoked_copy_cannot_come_back_as_another() {
    let hq = Machine::head_office(Engine::Sqlite);
    let shop = hq.branch("shop1");
    let clone = shop.twin();
    let before = clone.snapshot();
    assert_settles(&hq, &[&shop, &clone], &[1, 2]);
    hq.node.ok(&["node", "revoke", "shop1-2"]);
    clone.revert(&before);
    clone.add(3);
    clone.node.run(&["sync"]).exits(REFUSED).says(&["copy", "revoked", "join"]);
    assert_settles(&hq, &[&shop], &[1, 2]);

    clone.node.ok(&["join", &hq.node.invite("shop1-2"), "--db", &clone.db.url()]);
    assert_settles(&hq, &[&clone, &shop], &[1, 2, 3]);
}

#[test]
fn a_clone_is_not_pointed_at_its_originals_database() {
    let hq = Machine::head_office(Engine::Sqlite);
    let shop = hq.branch("shop1");
    let clone = shop.twin();
    assert_settles(&hq, &[&shop, &clone], &[1, 2]);
    clone.node.run(&["database", &shop.db.url()]).exits(2).says(&["shop1"]);
    shop.node.ok(&["sync"]);
}
