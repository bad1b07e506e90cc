//! Nodes that are upgraded on different days.

use branchline_link::{Acceptor, Authority, Key, PROTOCOL, Secrets};
use branchline_tests::site::WAITING;
use branchline_tests::{Db, Engine, Node, on_engines};
use tokio::net::TcpListener;

use crate::{Machine, REFUSED, assert_settles};

on_engines!(a_branch_that_is_too_old_is_told_so_and_keeps_its_rows);

fn a_branch_that_is_too_old_is_told_so_and_keeps_its_rows(engine: Engine) {
    let mut hq = Machine::head_office(engine);
    let shop = hq.branch("shop1");
    shop.add(3);
    hq.node.kill();

    // Head office as a later version answers: the same key and port, and the next protocol.
    let secret = Secrets::at(hq.node.home().join("state/secrets.json")).get("authority key").unwrap().unwrap();
    let mut acceptor = Acceptor::new(&Authority::new(Key::from_secret(&secret).unwrap()).unwrap()).unwrap();
    acceptor.protocol = PROTOCOL + 1;
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let listener = TcpListener::bind(hq.node.address()).await.unwrap();
        let serving =
            tokio::spawn(async move { acceptor.accept::<()>(listener.accept().await.unwrap().0).await.is_none() });
        shop.node.run(&["sync"]).exits(REFUSED).says(&["this node is too old", "upgrade", "unsent rows are kept"]);
        assert!(serving.await.unwrap());
    });
    shop.add(4);
    let status = &shop.node.json(0, &["status"])["domains"][0];
    assert!(status["unsent"] == 2 && status["problem"].to_string().contains("too old"), "{status}");

    hq.node.start();
    assert_settles(&hq, &[&shop], &[1, 2, 3, 4]);
}

/// The dumps are of a head office and its branch as the first release left them, and must never be made again. The
/// records in them are the same on every engine.
#[test]
fn what_the_first_release_stored_still_syncs() {
    let dumps = [include_str!("released/hq.sql"), include_str!("released/shop1.sql")];
    let [mut hq, shop] = dumps.map(|dump| Machine { node: Node::new(), db: Db::with(Engine::Sqlite, dump) });
    hq.node.init(&hq.db);
    assert!(hq.node.config().contains("bin_days = 36500"));
    hq.node.start();
    shop.node.ok(&["join", &hq.node.invite("shop1"), "--db", &shop.db.url()]).says(&["unsent rows"]);
    assert_eq!(shop.node.json(WAITING, &["sync"])["waiting"], 1);
    shop.node.ok(&["review", "list"]).says(&["deletion", "jam"]);
    shop.node.ok(&["review", "approve", "--all"]);
    assert_settles(&hq, &[&shop], &[1, 3, 4]);
    assert_eq!(
        hq.db.rows("SELECT name FROM item ORDER BY id; SELECT amount FROM wage"),
        ["oolong", "folded", "hinted", "107"]
    );
    hq.node.ok(&["bin", "list"]).says(&["tea"]);
}
