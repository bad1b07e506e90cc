//! `service`: its arguments, and its state in words.

use branchline_node::{ServiceAction, ServiceState, Startup};
use clap::{Subcommand, ValueEnum};

#[derive(Subcommand)]
pub enum ServiceCommand {
    /// Register this home's service, or change how it starts
    Install {
        #[arg(long, default_value = "automatic")]
        startup: When,
    },
    /// Start it, and wait until it is up
    Start,
    /// Stop it. An automatic one starts again with the machine
    Stop,
    /// Say whether it is installed and running
    Status,
    /// Stop and remove it. The home and the database stay
    Uninstall,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum When {
    /// With the machine
    Automatic,
    /// Only by `service start`
    Manual,
}

impl From<ServiceCommand> for ServiceAction {
    fn from(command: ServiceCommand) -> Self {
        match command {
            ServiceCommand::Install { startup: When::Automatic } => Self::InstallAutomatic,
            ServiceCommand::Install { startup: When::Manual } => Self::InstallManual,
            ServiceCommand::Start => Self::Start,
            ServiceCommand::Stop => Self::Stop,
            ServiceCommand::Status => Self::Status,
            ServiceCommand::Uninstall => Self::Uninstall,
        }
    }
}

pub fn state(ServiceState { name, manager, startup, running, log }: &ServiceState) -> Vec<String> {
    let starts = match startup {
        None => return vec!["No service is installed for this home.".into()],
        Some(Startup::Automatic) => "with the machine",
        Some(Startup::Manual) => "only by hand",
    };
    let (now, next) = match running {
        true => ("running", format!("It logs to {log}.")),
        false => ("stopped", "To start it now, run `branchline service start`.".into()),
    };
    vec![format!("The service {name} ({manager}) is {now}, and starts {starts}."), next]
}
