//! Requests, replies and events, declared once for the command line, the local socket and the desktop app.
//!
//! Every 64-bit number here is a count or a serial number, far below the 2^53 that JavaScript can hold.

mod access;
mod compared;
mod daemon;
mod event;
mod item;
mod lag;
mod reply;
mod request;
mod settings;

pub use access::*;
pub use compared::*;
pub use daemon::*;
pub use event::*;
pub use item::*;
pub use lag::*;
pub use reply::*;
pub use request::*;
pub use settings::*;
