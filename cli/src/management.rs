//! The commands for settings, for `run` and for administrators, with their replies in words.

use branchline_node::{
    Administrator, Command, DomainSettings, Error, Lag, NodeState, Remote, Result, Setting, Settings, Table, TableRules,
};
use clap::Subcommand;
use serde::Serialize;

use crate::args::{Secrets, whole_code};
use crate::words::{bytes, columns, time};

#[derive(Subcommand)]
pub enum Management {
    /// Check that upstream is there and lets this node in. Moves nothing
    Connect {
        /// Dial this address, and keep it if it works
        #[arg(value_name = "HOST:PORT")]
        server: Option<String>,
    },
    /// Show this node's settings
    Settings,
    /// Change settings of the domain, or the rules of a table. An empty value removes one
    Set {
        #[arg(long)]
        table: Option<String>,
        /// Keys are those of branchline.toml. A list is written a,b and `references` as a JSON object
        #[arg(required = true, value_name = "KEY=VALUE")]
        values: Vec<String>,
    },
    /// List the tables, with their keys and rules
    Tables,
    /// Show how far behind each link has been in the last two days
    Lag,
    /// End the active `run`
    Stop,
    /// Invite, list and revoke those who manage this node from elsewhere
    #[command(subcommand)]
    Admin(AdminCommand),
    /// Add, list and forget the servers that are managed from here
    #[command(subcommand)]
    Remote(RemoteCommand),
}

#[derive(Subcommand)]
pub enum AdminCommand {
    /// Print a single-use code for an administrator. It replaces any administrator of that name
    Invite {
        name: String,
        /// Where the administrator reaches this node [default: from `listen`]
        #[arg(long, value_name = "HOST:PORT")]
        address: Option<String>,
        /// How long the code can be used [default: 3d]
        #[arg(long, value_name = "SPAN")]
        expires: Option<String>,
    },
    /// List the administrators
    List,
    /// Shut an administrator out, or cancel the invitation
    Revoke { name: String },
}

#[derive(Subcommand)]
pub enum RemoteCommand {
    /// Take up an administrator's code. BRANCHLINE_PASSWORD becomes the password for that server
    Add {
        /// The code from `branchline admin invite`, or - to read it from standard input
        #[arg(required = true)]
        code: Vec<String>,
        /// Dial this address, not the one in the code
        #[arg(long, value_name = "HOST:PORT")]
        server: Option<String>,
        #[command(flatten)]
        secrets: Secrets,
    },
    /// List the servers, by the names that --remote takes
    List,
    /// Remove a server and the key for it
    Forget { name: String },
}

#[derive(Subcommand)]
pub enum LoginCommand {
    /// Remove the app's administrator, so that its next start creates one. Nothing else is touched
    Reset,
}

/// Never an argument, which other users could see.
pub fn password() -> Result<String> {
    std::env::var("BRANCHLINE_PASSWORD")
        .map_err(|_| Error::usage("Put the administrator's password in BRANCHLINE_PASSWORD."))
}

impl Management {
    pub fn into_request(self) -> Result<Command> {
        Ok(match self {
            Self::Connect { server } => Command::Connect { server },
            Self::Settings => Command::Settings,
            Self::Set { table, values } => {
                Command::Set { table, values: values.iter().map(|it| assignment(it)).collect::<Result<_>>()? }
            }
            Self::Tables => Command::Tables,
            Self::Lag => Command::Lag,
            Self::Stop => Command::Stop,
            Self::Admin(AdminCommand::Invite { name, address, expires }) => {
                Command::AdminInvite { name, address, expires }
            }
            Self::Admin(AdminCommand::List) => Command::AdminList,
            Self::Admin(AdminCommand::Revoke { name }) => Command::AdminRevoke { name },
            Self::Remote(RemoteCommand::Add { code, server, secrets }) => Command::RemoteAdd {
                code: whole_code(code)?,
                server,
                password: password()?,
                keychain: !secrets.no_keychain,
            },
            Self::Remote(RemoteCommand::List) => Command::RemoteList,
            Self::Remote(RemoteCommand::Forget { name }) => Command::RemoteForget { name },
        })
    }
}

fn assignment(text: &str) -> Result<(String, Option<Setting>)> {
    let (key, value) = text.split_once('=').ok_or_else(|| Error::usage("Write each setting as KEY=VALUE."))?;
    let setting = || serde_json::from_str(value).unwrap_or_else(|_| Setting::Text(value.to_owned()));
    Ok((key.trim().to_owned(), (!value.is_empty()).then(setting)))
}

fn word(value: impl Serialize) -> String {
    serde_json::to_string(&value).unwrap_or_default().replace('"', "")
}

pub fn settings(settings: &Settings) -> Vec<String> {
    let mut lines = vec![format!("name = {}", settings.name)];
    lines.extend(settings.listen.iter().map(|listen| format!("listen = {listen}")));
    for DomainSettings { domain, database, upstream, transfer_size, deletions, capture, bin_days, live } in
        &settings.domains
    {
        let below = !upstream.is_empty();
        let values = [
            ("database", Some(database.clone())),
            ("upstream", below.then(|| upstream.join(", "))),
            ("live", below.then(|| live.to_string())),
            ("transfer_size", transfer_size.map(bytes)),
            ("deletions", deletions.map(word)),
            ("capture", Some(word(capture))),
            ("bin_days", bin_days.map(word)),
        ];
        lines.push(format!("\nDomain {domain}"));
        lines.extend(values.into_iter().filter_map(|(key, value)| Some(format!("  {key} = {}", value?))));
    }
    lines
}

pub fn tables(tables: &[Table]) -> Vec<String> {
    let usual = serde_json::to_value(TableRules::default()).unwrap_or_default();
    let row = |table: &Table| {
        let rules = serde_json::to_value(&table.rules).unwrap_or_default();
        let set = rules.as_object().into_iter().flatten().filter(|(key, value)| usual[key] != **value);
        let set: Vec<_> = set.map(|(key, value)| format!("{key}={}", word(value))).collect();
        [table.name.clone(), if table.synced { "yes" } else { "no" }.into(), table.key.join(", "), set.join(" ")]
    };
    table(["Table", "Synced", "Key", "Rules"], tables.iter().map(row))
}

pub fn lag(lag: &Lag) -> Vec<String> {
    let legend = format!(
        "From {}, one sign for each {} minutes: 0 level, 1 minutes behind, 2 hours, 3 days, s silent, - not known.",
        time(lag.start),
        lag.step_seconds / 60
    );
    [vec![legend], table(["Node", "Lag"], lag.nodes.iter().map(|(name, line)| [name.clone(), line.clone()]))].concat()
}

pub fn administrators(all: &[Administrator]) -> Vec<String> {
    let row = |it: &Administrator| match it.state {
        NodeState::Invited => [it.name.clone(), format!("invited, until {}", time(it.expires))],
        state => [it.name.clone(), word(state)],
    };
    table(["Administrator", "State"], all.iter().map(row))
}

pub fn remotes(all: &[Remote]) -> Vec<String> {
    table(["Server", "Address", "User"], all.iter().cloned().map(|it| [it.name, it.address, it.user]))
}

fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    columns(&[heading.map(String::from)].into_iter().chain(rows).collect::<Vec<_>>())
}
