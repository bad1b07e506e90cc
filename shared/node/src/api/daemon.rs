//! `run` under the operating system's service manager.

use serde::{Deserialize, Serialize};
use specta::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum ServiceAction {
    Status,
    /// Neither kind of installing starts the service. Either can be repeated, to change how it starts.
    InstallAutomatic,
    InstallManual,
    Start,
    Stop,
    Uninstall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum Startup {
    /// With the machine.
    Automatic,
    Manual,
}

#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct ServiceState {
    /// What the service manager calls it.
    pub name: String,
    pub manager: String,
    /// `None` if it is not installed.
    pub startup: Option<Startup>,
    pub running: bool,
    /// The file that it logs to.
    pub log: String,
}
