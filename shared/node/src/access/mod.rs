//! People, as against nodes: the desktop app's login, and administrators who manage a server from elsewhere.

mod administrators;
mod login;
mod password;
mod remotes;

pub(crate) use administrators::Administrators;
pub use login::{Gate, Session, SessionState};
pub(crate) use remotes::Remotes;
pub use remotes::{RemoteLogin, call_at};
