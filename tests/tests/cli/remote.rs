//! Managing a server from elsewhere, over the port that its branches use.

use std::fs;

use branchline_link::{Dialler, Error, Fault, Invitation, Key, Secrets};
use branchline_tests::site::{ITEMS, Site, pair};
use branchline_tests::{Db, Engine, Node, Outcome, wait_until};
use serde_json::Value;

use crate::assert_mistake;

const PASSWORD: &str = "correct horse";

fn invite(hq: &Site, name: &str) -> String {
    hq.node.ok(&["admin", "invite", name, "--address", &hq.node.address()]).stdout.trim().to_owned()
}

fn with_password() -> Node {
    let mut laptop = Node::new();
    laptop.set_env("BRANCHLINE_PASSWORD", PASSWORD);
    laptop
}

fn administrator(hq: &Site) -> Node {
    let laptop = with_password();
    laptop.ok(&["remote", "add", &invite(hq, "ada")]).says(&["hq", "ada"]);
    laptop
}

fn at_hq(laptop: &Node, command: &[&str]) -> Outcome {
    laptop.run(&[&["--remote", "hq"], command].concat())
}

#[test]
fn an_administrator_reviews_and_invites_from_elsewhere_until_revoked() {
    let (hq, branch) = pair(Engine::Sqlite, ITEMS);
    let laptop = administrator(&hq);
    at_hq(&laptop, &["set", "deletions=review"]).exits(0);
    branch.run("DELETE FROM item WHERE id < 3");
    branch.node.run(&["sync"]).exits(5);
    at_hq(&laptop, &["review", "list"]).exits(0).says(&["tea", "jam"]);
    at_hq(&laptop, &["review", "approve", "--all", "--search", "tea"]).exits(0);
    assert_eq!(hq.rows("SELECT name FROM item ORDER BY id"), ["jam", "oil"]);
    let code = at_hq(&laptop, &["invite", "york", "--address", &hq.node.address()]).exits(0).stdout;
    Node::new().ok(&["join", &code, "--db", &Db::new(Engine::Sqlite).url()]);

    let (url, before) = (branch.url(), hq.node.config());
    let here_only: [&[&str]; 7] = [
        &["stop"],
        &["leave", "--force"],
        &["doctor", "--db", &url],
        &["init", "--db", &url, "--domain", "other"],
        &["set", "listen="],
        &["admin", "invite", "eve"],
        &["service", "uninstall"],
    ];
    here_only.iter().for_each(|command| drop(at_hq(&laptop, command).exits(4).says(&["own machine"])));
    assert_eq!(hq.node.config(), before);

    let turn = fs::File::create(hq.node.home().join("state/domains/shop/run.lock")).unwrap();
    turn.lock().unwrap();
    let under_way = laptop.spawn(&["--remote", "hq", "recover"]);
    wait_until("the request is under way", || under_way.stderr().contains("Waiting"));
    hq.node.ok(&["admin", "revoke", "ada"]);
    under_way.wait().exits(4).says(&["revoked"]);
    at_hq(&laptop, &["status"]).exits(4).says(&["Refused by hq", "revoked"]);
    laptop.ok(&["remote", "add", &invite(&hq, "ada")]);
    at_hq(&laptop, &["status"]).exits(0).says(&["leeds", "york"]);
    laptop.ok(&["remote", "forget", "hq"]);
    assert_mistake(at_hq(&laptop, &["status"]), &["remote list"]);
}

#[test]
fn the_key_alone_is_not_enough_and_wrong_passwords_earn_a_delay_that_survives_a_restart() {
    let mut hq = Site::office(Db::with(Engine::Sqlite, ITEMS));
    let mut laptop = administrator(&hq);
    // With the server's clock at a standstill, the delay lasts however slow this machine is.
    hq.node.shift_clock("2030-01-01 00:00:00");
    hq.node.restart();
    laptop.set_env("BRANCHLINE_PASSWORD", "wrong password");
    (0..3).for_each(|_| drop(at_hq(&laptop, &["status"]).exits(4).says(&["Wrong user name or password"])));
    hq.node.restart();
    laptop.set_env("BRANCHLINE_PASSWORD", PASSWORD);
    at_hq(&laptop, &["status"]).exits(4).says(&["Too many wrong tries"]);
    hq.node.shift_clock("2030-01-01 00:00:05");
    hq.node.restart();
    at_hq(&laptop, &["status"]).exits(0);
    let stored = fs::read_to_string(hq.node.home().join("state/administrators.json")).unwrap();
    assert!(stored.contains("$argon2id$") && !stored.contains(PASSWORD));
}

#[test]
fn a_code_works_once_and_only_for_its_own_purpose() {
    let hq = Site::office(Db::with(Engine::Sqlite, ITEMS));
    let (for_ada, for_leeds, db) = (invite(&hq, "ada"), hq.node.invite("leeds"), Db::new(Engine::Sqlite));
    assert_mistake(with_password().run(&["remote", "add", &for_leeds]), &["branch's code"]);
    assert_mistake(Node::new().run(&["join", &for_ada, "--db", &db.url()]), &["administrator's code"]);
    // The server holds to that too, whatever a code says of itself.
    let relabel = |code: &str, domain: &str| Invitation { domain: domain.into(), ..code.parse().unwrap() }.to_string();
    with_password().run(&["remote", "add", &relabel(&for_leeds, "")]).exits(4);
    Node::new().run(&["join", &relabel(&for_ada, "shop"), "--db", &db.url()]).exits(4);

    with_password().ok(&["remote", "add", &for_ada]);
    with_password().run(&["remote", "add", &for_ada]).exits(4).says(&["used"]);
    let expired = hq.node.ok(&["admin", "invite", "bob", "--expires", "0s", "--address", &hq.node.address()]).stdout;
    with_password().run(&["remote", "add", &expired]).exits(4).says(&["expired"]);
}

#[tokio::test]
async fn a_branch_s_certificate_cannot_manage_and_an_administrator_s_cannot_sync() {
    let (hq, branch) = pair(Engine::Sqlite, ITEMS);
    let (laptop, Invitation { pin, .. }) = (administrator(&hq), hq.node.invite("york").parse().unwrap());
    let key = |node: &Node, name| {
        Key::from_secret(&Secrets::at(node.home().join("state/secrets.json")).get(name).unwrap().unwrap()).unwrap()
    };
    let identity: Value =
        serde_json::from_slice(&fs::read(branch.node.home().join("state/domains/shop/identity.json")).unwrap())
            .unwrap();
    let (of_branch, of_ada) = (key(&branch.node, "node key of shop"), key(&laptop, "administrator's key for hq"));
    let certificate = serde_json::from_value(identity["content"]["enrolment"]["certificate"].clone()).unwrap();
    let diallers =
        [Dialler::new(pin, &of_branch, certificate), Dialler::new(pin, &of_ada, of_ada.self_signed().unwrap())];
    for (dialler, own) in diallers.map(Result::unwrap).iter().zip(["shop", ""]) {
        for domain in ["shop", ""] {
            let hello = (domain, env!("CARGO_PKG_VERSION"), None::<[u8; 16]>);
            let connection = dialler.dial(&hq.node.address(), &hello).await.unwrap();
            if domain.is_empty() {
                connection.tell(&PASSWORD).await;
            }
            let answer = connection.receive::<String>().await;
            match domain == own {
                true => assert!(answer.unwrap().contains("hq")),
                false => assert!(matches!(answer, Err(Error::Told(Fault::Refused, _))), "{answer:?}"),
            }
        }
    }
}
