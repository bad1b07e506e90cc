//! A database server of one test's own, for what cannot be changed in the shared ones: a binary log, or the clock.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::client::{Account, Login};
use crate::db::Owned;
use crate::process::Process;
use crate::{Db, Engine, clock, free_port, wait_until};

const NOBODY: u32 = 65534;

pub struct Hosted {
    engine: Engine,
    options: &'static [&'static str],
    /// SQLite has none.
    process: Option<Process>,
    port: u16,
    folder: TempDir,
    /// The servers refuse to run as root.
    user: Option<u32>,
}

impl Hosted {
    pub fn start(engine: Engine) -> Self {
        Self::with(engine, &[])
    }

    /// MariaDB as a hosting company runs it, which forbids triggers to plain accounts.
    pub fn with_binary_log() -> Self {
        Self::with(Engine::Mysql, &["--log-bin"])
    }

    fn with(engine: Engine, options: &'static [&'static str]) -> Self {
        let folder = TempDir::new().unwrap();
        let user = (folder.path().metadata().unwrap().uid() == 0).then_some(NOBODY);
        chown(folder.path(), user, None).unwrap();
        let mut hosted = Self { engine, options, process: None, port: free_port(), folder, user };
        let (program, options) = match engine {
            Engine::Sqlite => return hosted,
            Engine::Postgres => ("initdb", ["--no-sync", "--auth=trust", "-Uroot", "-EUTF8", "--locale=C"].as_slice()),
            Engine::Mysql => {
                ("mariadb-install-db", ["--skip-test-db", "--auth-root-authentication-method=normal"].as_slice())
            }
        };
        let output = hosted.command(program).args(options).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        hosted.launch(&[]);
        hosted
    }

    /// One of the server's programs, on this server's files.
    fn command(&self, program: &str) -> Command {
        let (mut command, data) = (Command::new(program), self.folder.path().join("data"));
        command.current_dir(self.folder.path()).env("TMPDIR", self.folder.path());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        match self.engine {
            Engine::Postgres => command.env("PGDATA", data),
            _ => command.args([
                "--no-defaults",
                &format!("--datadir={}", data.display()),
                "--innodb-log-file-size=8M",
                "--debug-no-sync",
            ]),
        };
        command
    }

    fn launch(&mut self, environment: &[(&str, &str)]) {
        let (program, options) = match self.engine {
            Engine::Sqlite => return,
            Engine::Postgres => ("postgres", ["-h127.0.0.1", "--unix-socket-directories=", "--fsync=off"].as_slice()),
            Engine::Mysql => {
                ("mariadbd", ["--bind-address=127.0.0.1", "--socket=socket", "--skip-name-resolve"].as_slice())
            }
        };
        let mut server = self.command(program);
        server.args(options).args(self.options).arg(format!("--port={}", self.port)).envs(environment.iter().copied());
        self.process = Some(Process::spawn(server.stderr(Stdio::null())));
        wait_until("the server starts", || self.administer("SELECT 1").is_some());
    }

    fn stop(&mut self) {
        // PostgreSQL's other processes must be gone before it can start again. MariaDB is simply killed.
        if let Some(mut process) = self.process.take().filter(|_| self.engine == Engine::Postgres) {
            let _ = self.command("pg_ctl").args(["stop", "--mode=fast", "--no-wait", "--silent"]).status();
            let _ = process.0.wait();
        }
    }

    /// Starts the server again with its time moved by `span`, as [`clock`] takes it. SQLite's clock is its node's.
    pub fn shift_clock(&mut self, span: &str) {
        self.stop();
        self.launch(&clock(span));
    }

    /// A new database, with an account of the same name that has every right on it and no other.
    pub fn database(&self, name: &str) -> Db {
        let create = match self.engine {
            Engine::Sqlite => return Db::new(Engine::Sqlite),
            Engine::Postgres => format!("CREATE ROLE {name} LOGIN; CREATE DATABASE {name} OWNER {name}"),
            Engine::Mysql => {
                format!(
                    "CREATE DATABASE {name}; CREATE USER {name} IDENTIFIED BY 'word'; GRANT ALL ON {name}.* TO {name}"
                )
            }
        };
        self.administer(&create).unwrap();
        Db { login: self.login(name, "word", name), owned: Owned::Nothing }
    }

    fn login(&self, user: &str, password: &str, database: &str) -> Login {
        let account =
            Account { port: self.port, user: user.into(), password: password.into(), database: database.into() };
        Login::Server(self.engine, account)
    }

    pub fn administer(&self, sql: &str) -> Option<Vec<String>> {
        self.login("root", "", if self.engine == Engine::Postgres { "postgres" } else { "mysql" }).sql(sql).ok()
    }
}

impl Drop for Hosted {
    fn drop(&mut self) {
        self.stop();
    }
}
