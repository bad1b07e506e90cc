//! A node as its administrator meets it: a home folder and the `branchline` program.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use tempfile::TempDir;
use toml_edit::{DocumentMut, Item, Table};

use crate::process::Process;
use crate::{Db, free_port, wait_until};

/// The program, brought up to date in the profile that this test was built in.
fn program() -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| {
        let test = std::env::current_exe().unwrap();
        let folder = test.ancestors().nth(2).unwrap();
        let profile = folder.file_name().unwrap().to_str().unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
        cargo.args(["build", "--workspace", "--bin", "branchline", "--profile"]);
        cargo.arg(if profile == "debug" { "dev" } else { profile });
        // The same packages as in the build of this test, or else their dependencies get other features.
        if !cfg!(feature = "beside-desktop") {
            cargo.args(["--exclude", "branchline-desktop"]);
        }
        // Build scripts watch the variables that cargo sets for a test, and would all run again.
        for (name, _) in std::env::vars_os() {
            if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
                cargo.env_remove(name);
            }
        }
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "cannot build branchline: {}", String::from_utf8_lossy(&output.stderr));
        folder.join("branchline")
    })
}

/// The variables that move a program's clock by a span such as `-1d`. Timers run as before.
pub fn clock(span: &str) -> [(&'static str, &str); 3] {
    [("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"), ("FAKETIME", span), ("DONT_FAKE_MONOTONIC", "1")]
}

pub struct Node {
    /// Before `folder`, so that the process ends before its files go.
    service: Option<Running>,
    folder: TempDir,
    port: u16,
    environment: Vec<(String, String)>,
}

impl Default for Node {
    fn default() -> Self {
        Self::new()
    }
}

impl Node {
    /// A node whose home does not exist yet.
    pub fn new() -> Self {
        Self { service: None, folder: TempDir::new().unwrap(), port: free_port(), environment: Vec::new() }
    }

    /// A running head office that serves `db` as the domain `shop`.
    #[track_caller]
    pub fn serving(db: &Db) -> Self {
        let mut node = Self::new();
        node.init(db);
        node.start();
        node
    }

    #[track_caller]
    pub fn init(&self, db: &Db) {
        self.ok(&["init", "--db", &db.url(), "--domain", "shop", "--listen", &self.address()]);
    }

    /// An invitation for `name` that leads to this node's own port.
    #[track_caller]
    pub fn invite(&self, name: &str) -> String {
        self.ok(&["invite", name, "--address", &self.address()]).stdout.trim().to_owned()
    }

    /// A new node that has joined this one with `db`. `options` are passed to `join`.
    #[track_caller]
    pub fn enrol(&self, name: &str, db: &Db, options: &[&str]) -> Self {
        let branch = Self::new();
        branch.ok(&[&["join", &self.invite(name), "--db", &db.url()], options].concat());
        branch
    }

    pub fn home(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    /// The port set aside for this node to listen on.
    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Sets a variable for this node's later commands.
    pub fn set_env(&mut self, name: &str, value: &str) {
        self.environment.push((name.to_owned(), value.to_owned()));
    }

    /// Later commands see the time moved by `span`, as [`clock`] takes it.
    pub fn shift_clock(&mut self, span: &str) {
        clock(span).into_iter().for_each(|(name, value)| self.set_env(name, value));
    }

    pub fn config(&self) -> String {
        fs::read_to_string(self.home().join("branchline.toml")).unwrap()
    }

    /// Sets a dotted key of `branchline.toml` to a TOML value: `set("domains.shop.deletions", "'apply'")`.
    pub fn set(&self, key: &str, value: &str) {
        let mut document: DocumentMut = self.config().parse().unwrap();
        let mut item = document.as_item_mut();
        for part in key.split('.') {
            if item.is_none() {
                *item = Item::Table(Table::new());
            }
            item = &mut item[part];
        }
        *item = Item::Value(value.parse().unwrap());
        fs::write(self.home().join("branchline.toml"), document.to_string()).unwrap();
    }

    /// Starts a command and does not wait for it. `input` is all that it can read.
    pub fn spawn_with_input(&self, arguments: &[&str], input: &str) -> Running {
        let output = TempDir::new_in(self.folder.path()).unwrap();
        let mut command = Command::new(program());
        command.arg("--home").arg(self.home()).args(arguments).current_dir(self.folder.path());
        // Nothing of the user's is in reach: no home, and no session bus that leads to a keychain.
        command.env_clear().env("HOME", self.folder.path()).env("TMPDIR", self.folder.path());
        command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/no-bus", self.folder.path().display()));
        command.envs(self.environment.iter().cloned()).env("RUST_BACKTRACE", "1");
        command.stdin(Stdio::piped());
        command.stdout(File::create(output.path().join("stdout")).unwrap());
        command.stderr(File::create(output.path().join("stderr")).unwrap());
        let mut process = Process::spawn(&mut command);
        // A command that has ended without reading reports that through its outcome.
        let _ = process.0.stdin.take().unwrap().write_all(input.as_bytes());
        Running { process, output, command: arguments.join(" "), reported: false }
    }

    pub fn spawn(&self, arguments: &[&str]) -> Running {
        self.spawn_with_input(arguments, "")
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.spawn(arguments).wait()
    }

    /// Runs a command that must exit with 0.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Outcome {
        self.run(arguments).exits(0)
    }

    /// Runs a command with `--json`. It must exit with `code`.
    #[track_caller]
    pub fn json(&self, code: i32, arguments: &[&str]) -> serde_json::Value {
        self.run(&[&["--json"], arguments].concat()).exits(code).json()
    }

    /// Starts `branchline run` and, if this node listens, waits until it does.
    #[track_caller]
    pub fn start(&mut self) {
        assert!(self.service.is_none(), "the node is already running");
        let mut service = self.spawn(&["run"]);
        if self.config().parse::<DocumentMut>().unwrap().contains_key("listen") {
            wait_until("the node listens", || {
                assert!(!service.has_ended(), "`run` ended: {}", service.stderr());
                TcpStream::connect(self.address()).is_ok()
            });
        }
        self.service = Some(service);
    }

    /// Kills `branchline run` with no chance to tidy up.
    pub fn kill(&mut self) {
        self.service.take().expect("the node is not running").kill();
    }

    #[track_caller]
    pub fn restart(&mut self) {
        self.kill();
        self.start();
    }

    /// The process of `branchline run`.
    pub fn service(&mut self) -> &mut Running {
        self.service.as_mut().expect("the node is not running")
    }
}

/// A command that may still be running. It is killed when dropped, and shows its output if the test has failed.
pub struct Running {
    process: Process,
    output: TempDir,
    command: String,
    reported: bool,
}

impl Running {
    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path().join(name)).unwrap_or_default()).into_owned()
    }

    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub fn has_ended(&mut self) -> bool {
        self.process.0.try_wait().unwrap().is_some()
    }

    /// The most memory that the process has held so far, in bytes. `None` once it has ended.
    pub fn peak_memory(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).ok()?;
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
        Some(kilobytes.parse::<u64>().ok()? * 1024)
    }

    pub fn kill(mut self) {
        self.process.kill();
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        // Patience starts afresh with each line of progress, so a slow machine fails no test.
        while !self.has_ended() {
            let written = self.stderr().len();
            wait_until(&format!("`{}` ends", self.command), || self.has_ended() || self.stderr().len() > written);
        }
        let status = self.process.0.wait().unwrap();
        self.reported = true;
        Outcome {
            command: self.command.clone(),
            code: status.code(),
            stdout: self.read("stdout"),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert!(!self.stderr().contains("panicked at"), "`{}` panicked: {}", self.command, self.stderr());
        } else if !self.reported {
            let stderr = self.stderr();
            let lines: Vec<&str> = stderr.lines().collect();
            eprintln!("--- `{}` last wrote:\n{}", self.command, lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "`{}` wrote:\n{:.4000}", self.command, self.text());
        self
    }

    /// It did its work, whether or not something waits for review.
    #[track_caller]
    pub fn is_done(self) -> Self {
        if self.code == Some(5) { self } else { self.exits(0) }
    }

    /// Everything that it printed.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// It printed each of `words`, in any case.
    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        let text = self.text().to_lowercase();
        for word in words {
            assert!(
                text.contains(&word.to_lowercase()),
                "`{}` does not say {word:?}:\n{:.4000}",
                self.command,
                self.text()
            );
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(error) => panic!("`{}` printed no JSON ({error}):\n{:.4000}", self.command, self.text()),
        }
    }
}
