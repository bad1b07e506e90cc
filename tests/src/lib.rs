//! The kit that the tests share: fresh databases, real `branchline` processes and a link that can be broken.
//!
//! Everything here reaches a database through the engine's own client program, never through Branchline's code, so
//! that a fault in the product cannot hide itself. `scripts/servers` starts the servers and names them in the
//! environment.

// A helper that cannot do its job fails the test that called it.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod backup;
mod client;
mod compare;
mod db;
mod hosted;
mod node;
mod pooler;
mod process;
mod proxy;
mod samples;
pub mod site;
mod wait;

pub use backup::Backup;
pub use branchline_model::Engine;
pub use client::Session;
pub use compare::{assert_same, assert_same_table, difference};
pub use db::{Db, authority};
pub use hosted::Hosted;
pub use node::{Node, Outcome, Running, clock};
pub use pooler::Pooler;
pub use process::{Process, free_port, succeed, with_own_mounts};
pub use proxy::{Flow, Proxy};
pub use samples::sample;
pub use wait::{PATIENCE, wait_for, wait_until};

pub const ENGINES: [Engine; 3] = [Engine::Sqlite, Engine::Postgres, Engine::Mysql];

/// Runs each `fn name(engine: Engine)` as the tests `name::sqlite`, `name::postgres` and `name::mysql`.
///
/// `on_engines!([postgres, mysql]: name, other)` runs them on those engines alone.
#[macro_export]
macro_rules! on_engines {
    ($($name:ident),+ $(,)?) => {
        $crate::on_engines!([sqlite, postgres, mysql]: $($name),+);
    };
    ($engines:tt: $($name:ident),+ $(,)?) => {
        $($crate::on_engines!(@module $name $engines);)+
    };
    (@module $name:ident [$($engine:ident),+]) => {
        mod $name {
            $(#[test]
            fn $engine() {
                super::$name($crate::on_engines!(@engine $engine));
            })+
        }
    };
    (@engine sqlite) => { $crate::Engine::Sqlite };
    (@engine postgres) => { $crate::Engine::Postgres };
    (@engine mysql) => { $crate::Engine::Mysql };
}
