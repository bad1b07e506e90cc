//! Keeps the tables of one database in step with its neighbours: fold, package, apply and review.

mod apply;
mod backlog;
mod catalog;
mod choice;
mod compare;
mod decide;
mod doctor;
mod error;
mod explain;
mod fold;
mod handshake;
mod listing;
mod pace;
mod package;
mod position;
mod references;
mod relatives;
mod replica;
mod report;
mod session;
mod state;
mod tidy;
mod translate;
mod watch;
mod work;

pub use compare::query::{Ask, Query, Reply};
pub use doctor::examine;
pub use error::{Error, Result};
pub use handshake::{Charter, Greeting, Welcome};
pub use position::Position;
pub use replica::{Replica, owner};
pub use report::*;
pub use watch::{Step, Watch};
