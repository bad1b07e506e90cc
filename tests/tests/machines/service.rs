//! `service`, against a stand-in for systemd. The machine's own is never in reach: the stand-in is all that is on the
//! PATH, and root's units go to a folder that only the test sees.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use branchline_tests::{Db, Engine, Node, Process, succeed, wait_until, with_own_mounts};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Machine, SHOP, assert_settles};

const ROOT: u32 = 0;
const ANN: u32 = 1234;

struct Systemd(TempDir);

impl Systemd {
    /// With a head office that is not running.
    fn new() -> (Self, Machine) {
        let (systemd, mut node) = (Self(TempDir::new().unwrap()), Node::new());
        for name in ["systemctl", "loginctl"] {
            symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/machines/systemctl.py"), systemd.file(name)).unwrap();
        }
        node.set_env("PATH", systemd.0.path().to_str().unwrap());
        (systemd, Machine { node, db: Db::with(Engine::Sqlite, SHOP) })
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap_or_default()
    }
}

impl Drop for Systemd {
    fn drop(&mut self) {
        // Only a failed test leaves its service running.
        if std::thread::panicking() {
            let _ = Command::new(self.file("systemctl")).arg("halt").status();
        }
    }
}

/// How it starts, and whether it is running.
#[track_caller]
fn service(node: &Node, words: &[&str]) -> Value {
    let state = node.json(0, &[&["service"], words].concat());
    json!([state["startup"], state["running"]])
}

fn own_units(node: &Node) -> PathBuf {
    node.home().with_file_name(".config/systemd/user")
}

fn units_in(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == "service")).collect()
}

/// The only unit in `folder`, which systemd's own parser finds no fault with.
fn sound_unit(folder: &Path) -> String {
    let [unit] = units_in(folder).try_into().unwrap();
    let said = succeed(Command::new("systemd-analyze").args(["verify", "--man=no"]).arg(&unit));
    assert!(!said.contains("branchline"), "{said}");
    fs::read_to_string(unit).unwrap()
}

/// Returns the unit.
fn install_serve_and_remove(systemd: &Systemd, hq: &Machine, units: &Path) -> String {
    hq.node.run(&["service", "install"]).exits(2).says(&["branchline init"]);
    hq.node.init(&hq.db);
    hq.node.run(&["service", "start"]).exits(2).says(&["service install"]);
    assert_eq!(service(&hq.node, &["install", "--startup", "automatic"]), json!(["automatic", false]));
    let unit = sound_unit(units);

    assert_eq!(service(&hq.node, &["start"]), json!(["automatic", true]));
    assert_eq!(hq.node.json(0, &["status"])["running"], true);
    assert_settles(hq, &[&hq.branch("shop1")], &[1, 2]);
    assert_eq!(service(&hq.node, &["install", "--startup", "manual"]), json!(["manual", true]));
    assert_eq!(service(&hq.node, &["stop"]), json!(["manual", false]));
    let log = fs::read_to_string(hq.node.home().join("state/service.log")).unwrap();
    for log in [log, systemd.read("journal")] {
        assert!(log.contains("shop1 joined") && log.ends_with("Stopped.\n"), "{log}");
    }
    assert!(!hq.node.home().join("state/socket.json").exists());

    assert_eq!(service(&hq.node, &["start"]), json!(["manual", true]));
    for _ in 0..2 {
        assert_eq!(service(&hq.node, &["uninstall"]), json!([null, false]));
    }
    assert!(units_in(units).is_empty() && hq.node.json(0, &["status"])["running"] == false);
    unit
}

#[test]
fn root_installs_a_service_of_the_machine() {
    with_own_mounts(ROOT, || {
        let ((systemd, hq), units) = (Systemd::new(), Path::new("/etc/systemd/system"));
        succeed(Command::new("mount").args(["-t", "tmpfs", "units"]).arg(units));
        let unit = install_serve_and_remove(&systemd, &hq, units);
        assert!(["User=0\n", "Restart=on-failure\n", "multi-user.target"].iter().all(|it| unit.contains(it)), "{unit}");
        assert!(!systemd.read("calls").contains("--user"));
    });
}

#[test]
fn anyone_else_installs_one_that_outlasts_their_login() {
    with_own_mounts(ANN, || {
        let (systemd, hq) = Systemd::new();
        install_serve_and_remove(&systemd, &hq, &own_units(&hq.node));
        assert!(systemd.read("calls").contains("enable-linger"));
    });
}

#[test]
fn what_keeps_a_service_from_working_is_named() {
    with_own_mounts(ANN, || {
        let (systemd, mut hq) = Systemd::new();
        hq.node.init(&hq.db);
        for (program, why, code, advice) in [
            ("systemctl", "Failed to connect to bus", 1, "branchline run"),
            ("loginctl", "Access denied", 2, "administrator"),
        ] {
            let switch = systemd.file(&format!("{program}.fails"));
            fs::write(&switch, why).unwrap();
            assert_eq!(hq.node.run(&["service", "install"]).exits(code).says(&[why, advice]).text().lines().count(), 1);
            assert_eq!(service(&hq.node, &["status"]), json!([null, false]));
            fs::remove_file(switch).unwrap();
        }
        hq.node.ok(&["service", "install"]).says(&["stopped", "service start"]);
        let taken = TcpListener::bind(hq.node.address()).unwrap();
        hq.node.run(&["service", "start"]).exits(1).says(&["cannot listen", &hq.node.address()]);
        drop(taken);
        hq.node.start();
        hq.node.run(&["service", "start"]).exits(2).says(&["already serving"]);
    });
}

#[test]
fn each_home_has_its_own_service_whatever_its_name() {
    with_own_mounts(ANN, || {
        let (_systemd, hq) = Systemd::new();
        let at = |name: &str, words: &[&str]| hq.node.run(&[words, &["--home", name]].concat());
        let (odd, broken) = (r#"a "b" 100%h $HOME \n; é"#, "a\nExecStartPre=x");
        for (name, file) in [(odd, "odd.db"), (broken, "broken.db")] {
            fs::copy(hq.db.path(), hq.node.home().with_file_name(file)).unwrap();
            at(name, &["init", "--db", file, "--listen", &hq.node.address()]).exits(0);
        }
        at(broken, &["service", "install"]).exits(2).says(&["rename"]);
        at(odd, &["service", "install"]).exits(0);
        sound_unit(&own_units(&hq.node));
        at(odd, &["service", "start"]).exits(0);
        assert_eq!(at(odd, &["--json", "status"]).json()["running"], true);
        assert_eq!(service(&hq.node, &["status"]), json!([null, false]));
        at(odd, &["service", "uninstall"]).exits(0);
    });
}

/// A login's session bus and unlocked keychain, which `node` now uses.
fn log_in(node: &mut Node, folder: &Path) -> [Process; 2] {
    let address = format!("unix:path={}/bus", folder.display());
    let start = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().env("HOME", folder).env("XDG_RUNTIME_DIR", folder);
        command.env("DBUS_SESSION_BUS_ADDRESS", &address);
        Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()))
    };
    let bus = start("dbus-daemon", &["--session", "--nofork", &format!("--address={address}")]);
    wait_until("the bus is up", || folder.join("bus").exists());
    let mut keychain = start("gnome-keyring-daemon", &["--foreground", "--unlock", "--components=secrets"]);
    keychain.0.stdin.take().unwrap().write_all(b"word").unwrap();
    let mut ask = Command::new("dbus-send");
    ask.args([
        &format!("--bus={address}"),
        "--print-reply",
        "--dest=org.freedesktop.DBus",
        "/",
        "org.freedesktop.DBus.ListNames",
    ]);
    wait_until("the keychain is up", || succeed(&mut ask).contains("org.freedesktop.secrets"));
    node.set_env("DBUS_SESSION_BUS_ADDRESS", &address);
    [keychain, bus]
}

#[test]
fn the_service_needs_no_keychain() {
    with_own_mounts(ROOT, || {
        let (systemd, mut hq) = Systemd::new();
        succeed(Command::new("mount").args(["-t", "tmpfs", "units", "/etc/systemd/system"]));
        let login = log_in(&mut hq.node, systemd.0.path());
        let in_keychain =
            || fs::read_to_string(hq.node.home().join("state/secrets.json")).unwrap().contains("keychain");
        hq.node.init(&hq.db);
        assert!(in_keychain());
        hq.node.ok(&["service", "install"]).says(&["moved from your keychain"]);
        let other = Db::with(Engine::Postgres, SHOP);
        hq.node.ok(&["init", "--db", &other.url(), "--domain", "other"]);
        assert!(!in_keychain());

        drop(login);
        hq.node.ok(&["service", "start"]);
        let (code, db) = (hq.node.ok(&["invite", "shop1", "--domain", "other"]).stdout, Db::new(Engine::Sqlite));
        let shop = Node::new();
        shop.ok(&["join", &code, "--db", &db.url()]);
        shop.ok(&["sync"]);
        assert_eq!(db.count("item"), 2);
        hq.node.ok(&["service", "uninstall"]);
    });
}
