//! One installation of Branchline: its configuration, its server, its runs, and the typed API of both front ends.
//!
//! [`call`] carries out one [`Request`] and [`run`] is the long-running process. Both need tokio's multi-threaded
//! runtime, and stop their work when their future is dropped.

mod access;
mod api;
mod commands;
mod config;
mod daemon;
mod demo;
mod domain;
mod error;
mod export;
mod history;
mod home;
mod lag;
mod local;
mod node;
mod pool;
mod roster;
mod server;
mod service;
mod setup;
mod site;
mod sync;
mod token;
mod upkeep;
mod visitors;

pub use access::{Gate, RemoteLogin, Session, SessionState, call_at};
pub use api::*;
pub use daemon::{log_event, service_main, stop_signal, wind_down};
pub use demo::{Demo, demo};
pub use error::{Error, ErrorKind, Result, blocking};
pub use export::Csv;
pub use home::Home;
pub use local::{call, is_active};
pub use service::run;

/// The version of the program.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
