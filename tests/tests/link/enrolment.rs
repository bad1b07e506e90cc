//! Invitations, refusals, renewal and revocation, between real processes.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use branchline_link::{Acceptor, Authority, Dialler, Key, Secrets, files};
use branchline_tests::{Db, Engine, Flow, Node, Outcome, Proxy, Running, assert_same, free_port, wait_until};
use serde_json::Value;

const REFUSED: i32 = 4;

fn office() -> (Db, Node) {
    let db =
        Db::with(Engine::Sqlite, "CREATE TABLE item (id INTEGER PRIMARY KEY, data); INSERT INTO item VALUES (1, 1)");
    let node = Node::serving(&db);
    (db, node)
}

fn branch_of(hq: &Node, options: &[&str]) -> (Db, Node) {
    let db = Db::new(Engine::Sqlite);
    let node = hq.enrol("leeds", &db, options);
    node.ok(&["sync"]);
    (db, node)
}

/// A new branch whose upload of 199 rows has stalled half way.
fn stalled_upload(hq: &Node, options: &[&str]) -> (Db, Node, Proxy, Running) {
    let link = Proxy::to(hq.port());
    let (db, branch) = branch_of(hq, &["--server", &link.address()]);
    db.run("INSERT INTO item SELECT n, randomblob(1000) FROM <2..200>");
    link.stall_after(Flow::Up, 100_000);
    let upload = branch.spawn(&[&["upload"], options].concat());
    link.wait_tripped();
    (db, branch, link, upload)
}

/// On a machine of its own.
fn try_join(code: &str) -> Outcome {
    Node::new().run(&["join", code, "--db", "branch.db"])
}

fn key(node: &Node, name: &str) -> Key {
    Key::from_secret(&Secrets::at(node.home().join("state/secrets.json")).get(name).unwrap().unwrap()).unwrap()
}

fn identity_file(branch: &Node) -> PathBuf {
    branch.home().join("state/domains/shop/identity.json")
}

fn certificate_of(branch: &Node) -> Vec<u8> {
    let identity: Value = files::load(&identity_file(branch)).unwrap().unwrap();
    serde_json::from_value(identity["enrolment"]["certificate"].clone()).unwrap()
}

fn dialler_of(hq: &Node, branch: &Node) -> Dialler {
    let pin = Authority::new(key(hq, "authority key")).unwrap().pin();
    Dialler::new(pin, &key(branch, "node key of shop"), certificate_of(branch)).unwrap()
}

fn state_of(hq: &Node) -> Value {
    hq.json(0, &["node", "list"])[0]["state"].clone()
}

#[test]
fn a_code_works_once() {
    let (_db, hq) = office();
    let code = hq.invite("leeds");
    let racers = [(); 4].map(|()| Node::new());
    let joins = racers.each_ref().map(|racer| racer.spawn(&["join", &code, "--db", "branch.db"]));
    let mut codes = joins.map(|join| join.wait().code.unwrap());
    assert_eq!(racers.iter().filter(|racer| racer.home().exists()).count(), 1);
    codes.sort_unstable();
    assert_eq!(codes, [0, REFUSED, REFUSED, REFUSED]);
    try_join(&code).exits(REFUSED).says(&["already been used"]);
}

#[test]
fn an_expired_superseded_or_cancelled_code_is_refused() {
    let (_db, hq) = office();
    let expired = hq.ok(&["invite", "hull", "--expires", "0s"]).stdout;
    try_join(&expired).exits(REFUSED).says(&["expired"]);
    let (first, second) = (hq.invite("leeds"), hq.invite("leeds"));
    try_join(&first).exits(REFUSED).says(&["newer"]);
    hq.ok(&["node", "revoke", "leeds"]);
    try_join(&second).exits(REFUSED).says(&["revoked"]);
}

#[test]
fn a_failed_join_leaves_nothing_and_does_not_spend_the_code() {
    let ((_db, hq), (_other_db, other)) = (office(), office());
    let (code, branch) = (hq.invite("leeds"), Node::new());
    let file = branch.home().with_file_name("branch.db");
    let (path, nowhere) = (file.to_str().unwrap(), format!("127.0.0.1:{}", free_port()));
    // The index takes the name of a table that the join must create, so this one fails after it has claimed the code.
    let blocked = Db::with(Engine::Sqlite, "CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE INDEX item ON t (id)");
    let before = blocked.schema_dump();
    for (options, named) in [
        (["--db", "no/such/folder.db", "--server", &hq.address()], "folder.db"),
        (["--db", path, "--server", &nowhere], &nowhere),
        (["--db", path, "--server", &other.address()], "not the server"),
        (["--db", path, "--deletions", "maybe"], "maybe"),
        (["--db", &blocked.url(), "--server", &hq.address()], "item"),
    ] {
        let outcome = branch.run(&[&["join", &code], options.as_slice()].concat()).says(&[named]);
        assert!(matches!(outcome.code, Some(1..=3)) && outcome.stderr.lines().count() == 1, "{outcome:?}");
        assert!(!branch.home().exists() && !file.exists(), "{outcome:?}");
    }
    assert_eq!(blocked.schema_dump(), before);
    let wrapped = format!("{}\r\n  {}\r\n", &code[..50], &code[50..]);
    Node::new().spawn_with_input(&["join", "-", "--db", "branch.db"], &wrapped).wait().exits(0);
}

#[test]
fn a_join_that_was_killed_can_be_repeated_by_its_own_home_only() {
    let (hq_db, hq) = office();
    let (code, link, db, branch) = (hq.invite("leeds"), Proxy::to(hq.port()), Db::new(Engine::Sqlite), Node::new());
    let join = ["join", &code, "--db", &db.url(), "--server", &link.address()];
    let handshake = {
        Node::new().run(&["join", &hq.invite("x"), "--db", "x.db", "--server", &link.address()]).exits(0);
        link.carried(Flow::Down)
    };
    // The stall falls in the server's answer to the code, which is then claimed.
    link.stall_after(Flow::Down, handshake - 200);
    let killed = branch.spawn(&join);
    link.wait_tripped();
    killed.kill();
    link.cut();
    try_join(&code).exits(REFUSED);
    branch.ok(&join);
    branch.ok(&join);
    branch.ok(&["sync"]);
    assert_same(&hq_db, &db);
    fs::remove_file(db.path()).unwrap();
    branch.run(&join).exits(REFUSED).says(&["already been used"]);
    assert!(!db.path().exists());
    branch.ok(&["leave", "--force"]);
}

#[test]
fn replace_gives_a_nodes_place_and_attributes_to_a_new_machine() {
    let (_db, hq) = office();
    let (_old_db, old) = branch_of(&hq, &[]);
    hq.ok(&["node", "set", "leeds", "branch=7", "region=a=b"]);
    hq.run(&["invite", "Leeds"]).exits(2).says(&["--replace"]);
    old.ok(&["sync"]);
    try_join(&hq.ok(&["invite", "leeds", "--replace"]).stdout).exits(0);
    old.run(&["sync"]).exits(REFUSED).says(&["revoked"]);
    let nodes = hq.json(0, &["node", "list"]);
    assert_eq!(nodes.as_array().unwrap().len(), 1);
    assert_eq!(nodes[0]["attributes"], serde_json::json!({"branch": "7", "region": "a=b"}));
}

#[test]
fn revoking_cuts_an_upload_that_is_under_way() {
    let (hq_db, hq) = office();
    let (db, branch, link, upload) = stalled_upload(&hq, &["--transfer-size", "10000"]);
    hq.ok(&["node", "revoke", "leeds"]);
    upload.wait().exits(REFUSED).says(&["revoked"]);
    link.resume();
    branch.run(&["sync"]).exits(REFUSED).says(&["revoked"]);
    assert_eq!((hq_db.count("item"), db.count("item")), (1, 200));
}

#[test]
fn a_revocation_that_the_server_has_not_heard_of_still_stops_the_commit() {
    let (hq_db, hq) = office();
    let (_db, _branch, link, upload) = stalled_upload(&hq, &[]);
    // Without this file the command does not find `run`, and works on the database by itself.
    fs::remove_file(hq.home().join("state/socket.json")).unwrap();
    hq.ok(&["node", "revoke", "leeds"]);
    link.resume();
    upload.wait().exits(REFUSED).says(&["revoked"]);
    assert_eq!(hq_db.count("item"), 1);
}

#[test]
fn revoking_cuts_a_live_branch() {
    let (_db, hq) = office();
    let (_branch_db, mut branch) = branch_of(&hq, &[]);
    branch.start();
    wait_until("the branch is live", || branch.service().stderr().contains("Connected"));
    assert_eq!(state_of(&hq), "connected");
    hq.ok(&["node", "revoke", "leeds"]);
    wait_until("the branch is told", || branch.service().stderr().contains("revoked"));
    assert_eq!(state_of(&hq), "revoked");
}

#[test]
fn restoring_the_database_undoes_no_revocation_and_revives_no_code() {
    let (db, mut hq) = office();
    let (_leeds_db, leeds) = branch_of(&hq, &[]);
    let (code, backup) = (hq.invite("york"), hq.home().with_file_name("backup.db"));
    db.run(&format!("VACUUM INTO '{}'", backup.display()));
    try_join(&code).exits(0);
    hq.ok(&["node", "revoke", "leeds"]);
    hq.kill();
    for ending in ["-wal", "-shm"] {
        let _ = fs::remove_file(format!("{}{ending}", db.path().display()));
    }
    fs::rename(backup, db.path()).unwrap();
    hq.start();
    leeds.run(&["sync"]).exits(REFUSED).says(&["revoked"]);
    try_join(&code).exits(REFUSED).says(&["already been used"]);
}

#[test]
fn a_domain_that_is_no_longer_served_is_refused() {
    let (_db, hq) = office();
    let (_branch_db, branch) = branch_of(&hq, &[]);
    let other = Db::with(Engine::Sqlite, "CREATE TABLE t (id INTEGER PRIMARY KEY)");
    hq.ok(&["init", "--db", &other.url(), "--domain", "other"]);
    let identity = identity_file(&branch);
    let own = fs::read_to_string(&identity).unwrap();
    fs::write(&identity, own.replace("\"shop\"", "\"other\"")).unwrap();
    branch.run(&["sync"]).exits(REFUSED).says(&["not invited", "other"]);
    fs::write(&identity, own).unwrap();
    hq.ok(&["leave", "--domain", "shop"]);
    branch.run(&["sync"]).exits(REFUSED).says(&["unknown domain", "shop"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_branch_that_was_off_for_two_years_is_renewed() {
    let (_db, hq) = office();
    let (_branch_db, branch) = branch_of(&hq, &[]);
    let (path, certificate) = (identity_file(&branch), || certificate_of(&branch));
    let mut ends = crate::ends::Ends::new(Default::default()).await;
    ends.authority = Authority::new(key(&hq, "authority key")).unwrap();
    ends.acceptor = Acceptor::new(&ends.authority).unwrap();
    ends.dialler = dialler_of(&hq, &branch);
    let (.., caller) = ends.connect().await;
    let (holder, _) = ends.authority.recognise(&caller, SystemTime::now()).unwrap();
    let old = ends.authority.issue(&caller, &holder, SystemTime::now() - Duration::from_secs(730 * 86_400)).unwrap();
    let mut identity: Value = files::load(&path).unwrap().unwrap();
    identity["enrolment"]["certificate"] = old.clone().into();
    files::save(&path, &identity).unwrap();

    branch.ok(&["sync"]);
    let renewed = certificate();
    assert_ne!(renewed, old);
    branch.ok(&["sync"]);
    assert_eq!(certificate(), renewed);
}

#[test]
fn strangers_disturb_no_branch() {
    let (hq_db, hq) = office();
    let (db, branch) = branch_of(&hq, &[]);
    let silent: Vec<_> = (0..300).map(|_| TcpStream::connect(hq.address()).unwrap()).collect();
    let mut browser = TcpStream::connect(hq.address()).unwrap();
    browser.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    let mut answer = Vec::new();
    // Ends, well or with a reset, once the server has hung up.
    let _ = browser.read_to_end(&mut answer);
    assert!(answer.len() < 10, "{answer:?} is more than a TLS alert");
    db.run("INSERT INTO item VALUES (2, 2)");
    branch.ok(&["sync"]);
    assert_same(&hq_db, &db);
    assert_eq!((&silent[0]).read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_new_run_takes_over_from_one_whose_link_died_unnoticed() {
    let (hq_db, hq) = office();
    let (db, branch, _link, upload) = stalled_upload(&hq, &[]);
    upload.kill();
    let addresses = format!("['127.0.0.1:{}', '{}']", free_port(), hq.address());
    branch.set("domains.shop.upstream", &addresses);
    branch.ok(&["sync"]);
    assert_same(&hq_db, &db);
    assert!(!hq.ok(&["log"]).stdout.contains("nothing arrived"), "the server waited for the old link to time out");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_server_says_that_it_is_busy() {
    let (_db, hq) = office();
    let (_branch_db, branch) = branch_of(&hq, &[]);
    assert!(rlimit::increase_nofile_limit(4096).unwrap() >= 4096);
    let (dialler, mut connections) = (dialler_of(&hq, &branch), Vec::new());
    while connections.len() < 2000 {
        let connection = dialler.dial(&hq.address(), &("shop", "0", None::<[u8; 16]>)).await.unwrap();
        // The answer starts with the server's name.
        assert_eq!(connection.receive::<String>().await.unwrap(), "hq");
        connections.push(connection);
    }
    branch.run(&["sync"]).exits(REFUSED).says(&["busy"]);
    connections.truncate(1000);
    wait_until("there is room again", || branch.run(&["sync"]).code == Some(0));
}
