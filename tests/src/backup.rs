//! Backups of a whole database, Branchline's tracking included, by the engine's own programs.

use crate::{Db, Engine};

/// A script that makes the database again.
pub struct Backup(Vec<u8>);

impl Db {
    pub fn backup(&self) -> Backup {
        self.dump_with(self.pick([&[".dump"], &["--no-owner"], &["--routines", "--hex-blob", "--single-transaction"]]))
    }

    /// Of one table, with its triggers.
    pub fn backup_table(&self, table: &str) -> Backup {
        let triggers = format!("SELECT sql || ';' FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = '{table}'");
        self.dump_with(self.pick([&[&format!(".dump {table}"), &triggers], &["--no-owner", "-t", table], &[table]]))
    }

    #[track_caller]
    pub fn restore_table(&self, table: &str, backup: &Backup) {
        self.login.script(&[format!("DROP TABLE {table};\n").as_bytes(), &backup.0].concat()).unwrap();
    }

    fn dump_with(&self, options: &[&str]) -> Backup {
        let program = self.pick(["sqlite3", "pg_dump", "mariadb-dump"]);
        let output = self.login.program(program).args(options).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        // Only an administrator may name another account as a trigger's definer.
        let definer = if self.engine() == Engine::Mysql {
            format!("DEFINER=`{}`@`%`", self.user())
        } else {
            return Backup(output.stdout);
        };
        Backup(String::from_utf8(output.stdout).unwrap().replace(&definer, "").into_bytes())
    }

    /// Replaces all that the database holds. No node may be running on it.
    #[track_caller]
    pub fn restore(&self, backup: &Backup) {
        match self.engine() {
            Engine::Sqlite => std::fs::write(self.path(), "").unwrap(),
            Engine::Postgres => self.run("DROP SCHEMA IF EXISTS branchline, public CASCADE; CREATE SCHEMA public"),
            Engine::Mysql => self.run(&format!("DROP DATABASE {0}; CREATE DATABASE {0}", self.name())),
        }
        self.login.script(&backup.0).unwrap();
    }
}
