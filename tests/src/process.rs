//! Child processes that end with their test, and ports for them to listen on.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::process::{Child, Command};
use std::sync::Mutex;

/// Killed when dropped.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let child = command.spawn();
        Self(child.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program())))
    }

    pub fn kill(&mut self) {
        // Either fails only if the process has already ended.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs a program that must exit with 0, and returns all that it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}: {said}");
    said
}

/// Runs the calling test again as `user`, in a namespace in which user 0 may mount whoever started it.
pub fn with_own_mounts(user: u32, test: impl FnOnce()) {
    const INSIDE: &str = "BRANCHLINE_TEST_OWN_MOUNTS";
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut again = Command::new("unshare");
    again.args([&format!("--map-user={user}"), &format!("--map-group={user}"), "--mount"]);
    again.arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    assert!(succeed(again.args(["--exact", std::thread::current().name().unwrap()])).contains("1 passed"));
}

/// A loopback port that stays free while its node is stopped: the kernel never hands these to outgoing connections.
pub fn free_port() -> u16 {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    std::iter::repeat_with(|| fastrand::u16(12_000..30_000))
        .take(1000)
        .find(|&port| TAKEN.lock().unwrap().insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("no free port")
}
