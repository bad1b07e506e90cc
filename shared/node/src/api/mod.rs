//! Requests, replies and events, declared once for the command line, the local socket and the desktop app.
//!
//! Every 64-bit number here is a count or a serial number, far below the 2^53 that JavaScript can hold.

mod compared;
mod daemon;
mod event;
mod item;
mod reply;
mod request;

pub use compared::*;
pub use daemon::*;
pub use event::*;
pub use item::*;
pub use reply::*;
pub use request::*;
