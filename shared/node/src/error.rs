//! The one place that sorts every error by what a front end does about it.

use branchline_link::{self as link, Fault};
use branchline_store as store;
use branchline_tables as tables;
use serde::{Deserialize, Serialize};
use specta::Type;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Type, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// One line: what failed, where, and what to do next.
    pub message: String,
    /// The input that is at fault, so that a form can say it there.
    pub field: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Failed,
    /// Wrong usage or configuration.
    Usage,
    /// The link or the database is unreachable or was lost. The next run resumes.
    Unreachable,
    /// The server refused this node.
    Refused,
    /// Nobody is logged in.
    Locked,
    /// The caller stopped it.
    Cancelled,
}

impl ErrorKind {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Failed | Self::Cancelled => 1,
            Self::Usage => 2,
            Self::Unreachable => 3,
            Self::Refused | Self::Locked => 4,
        }
    }

    /// How the other end of a link is told.
    pub(crate) fn fault(self) -> Fault {
        match self {
            Self::Failed | Self::Cancelled => Fault::Failed,
            Self::Usage => Fault::Usage,
            Self::Unreachable => Fault::Unavailable,
            Self::Refused | Self::Locked => Fault::Refused,
        }
    }
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), field: None }
    }

    pub(crate) fn at(self, field: &str) -> Self {
        Self { field: Some(field.to_owned()), ..self }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn unreachable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unreachable, message)
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }
}

/// Lays an error at one input's door.
pub(crate) trait Blame<T> {
    fn blame(self, field: &str) -> Result<T>;
}

impl<T, E: Into<Error>> Blame<T> for Result<T, E> {
    fn blame(self, field: &str) -> Result<T> {
        self.map_err(|error| error.into().at(field))
    }
}

impl From<link::Error> for Error {
    fn from(error: link::Error) -> Self {
        use link::Error::{Failed, Lost, Setup, Told};
        match error {
            Lost(message) | Told(Fault::Unavailable, message) => Self::unreachable(message),
            Setup(message) | Told(Fault::Usage, message) => Self::usage(message),
            Failed(message) | Told(Fault::Failed, message) => Self::failed(message),
            Told(Fault::Refused, message) => Self::refused(message),
        }
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        use store::Error::{Busy, Failed, NoTriggers, SchemaChanged, Setup, Unreachable};
        match error {
            Busy(message) | Unreachable(message) => Self::unreachable(message),
            Setup(message) => Self::usage(message),
            NoTriggers(message) => Self::usage(format!(
                "Set capture = \"scan\" under the domain in branchline.toml to go on without triggers. {message}"
            )),
            SchemaChanged(message) | Failed(message) => Self::failed(message),
        }
    }
}

impl From<tables::Error> for Error {
    fn from(error: tables::Error) -> Self {
        match error {
            tables::Error::Store(error) => error.into(),
            tables::Error::Usage(message) => Self::usage(message),
            // Work is stopped for a revocation, or because nobody waits for its result any more.
            tables::Error::Stopped(message) => Self::refused(message),
            other => Self::failed(other.to_string()),
        }
    }
}

/// Runs database, keychain or disk work where it holds up nothing else.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let ended = |error| Error::failed(format!("A step ended unexpectedly: {error}. Nothing is lost; try again."));
    tokio::task::spawn_blocking(work).await.map_err(ended)?
}
