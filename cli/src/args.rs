//! The command line, and the request that it stands for.

use std::io::{self, Read};
use std::path::PathBuf;

use branchline_node::{self as node, Choice, Error, Filter, Init, Invite, Join, Plan, Result};
use clap::{Args, Parser, Subcommand};

use crate::management::{LoginCommand, Management};
use crate::service::ServiceCommand;

const GETTING_STARTED: &str = "\
Getting started:
  At head office   branchline init --db postgres://shop:PASSWORD@localhost/shop
                   branchline invite leeds
                   branchline run
  At the branch    branchline join CODE --db sqlite:shop.db
                   branchline sync

Exit codes: 0 done, 1 failed, 2 wrong usage or configuration, 3 link or database unreachable,
4 refused by the server, 5 done but something waits for review or differs.";

const URL: &str = "The database: sqlite:PATH, postgres://USER:PASSWORD@HOST/NAME or mysql://USER:PASSWORD@HOST/NAME";

/// Keeps a head-office database in step with its branches, both ways, over links that break.
#[derive(Parser)]
#[command(name = "branchline", version, after_help = GETTING_STARTED)]
pub struct Cli {
    /// This node's folder [default: the platform's data folder]
    #[arg(long, global = true, env = "BRANCHLINE_HOME", value_name = "DIR", help_heading = "Every command")]
    pub home: Option<PathBuf>,
    /// The domain, where this node has several
    #[arg(long, global = true, value_name = "NAME", help_heading = "Every command")]
    pub domain: Option<String>,
    /// Print the result as one JSON document
    #[arg(long, global = true, help_heading = "Every command")]
    pub json: bool,
    /// Print a list as CSV, for a spreadsheet
    #[arg(long, global = true, conflicts_with = "json", help_heading = "Every command")]
    pub csv: bool,
    /// Work on this server from `remote list`. The password is read from BRANCHLINE_PASSWORD
    #[arg(long, global = true, value_name = "NAME", help_heading = "Every command")]
    pub remote: Option<String>,
    #[command(subcommand)]
    pub action: Action,
}

#[derive(Subcommand)]
pub enum Action {
    /// Show Branchline at work on sample databases that it makes itself
    Demo,
    /// Stay active: serve the branches, and sync with upstream as changes are made
    Run,
    #[command(flatten)]
    Ask(Command),
    #[command(flatten)]
    Manage(Management),
    /// The desktop app's login
    #[command(subcommand)]
    Login(LoginCommand),
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve a database as a domain. Run this at head office
    Init {
        #[arg(long, value_name = "URL", help = URL, env = "BRANCHLINE_DB", hide_env_values = true)]
        db: String,
        /// Where branches connect [default: 0.0.0.0:7420]
        #[arg(long, value_name = "ADDR")]
        listen: Option<String>,
        /// A table that is not to be synced. May be repeated
        #[arg(long, value_name = "TABLE")]
        exclude: Vec<String>,
        #[command(flatten)]
        secrets: Secrets,
    },
    /// Print a single-use code with which a branch joins
    Invite {
        /// The branch's name
        node: String,
        /// An attribute of the branch. May be repeated
        #[arg(long, value_name = "NAME=VALUE")]
        set: Vec<String>,
        /// Where the branch reaches this node [default: from `listen`]
        #[arg(long, value_name = "HOST:PORT")]
        address: Option<String>,
        /// Revoke the node of that name, and give its place to a new machine
        #[arg(long)]
        replace: bool,
        /// How long the code can be used [default: 3d]
        #[arg(long, value_name = "SPAN")]
        expires: Option<String>,
    },
    /// Enrol with a code and create the missing tables. Run this at a branch
    Join {
        /// The code from `branchline invite`, or - to read it from standard input
        #[arg(required = true)]
        code: Vec<String>,
        #[arg(long, value_name = "URL", help = URL, env = "BRANCHLINE_DB", hide_env_values = true)]
        db: String,
        /// Dial this address, not the one in the code
        #[arg(long, value_name = "HOST:PORT")]
        server: Option<String>,
        /// Be a relay: serve further branches on this address
        #[arg(long, value_name = "ADDR")]
        listen: Option<String>,
        /// What happens to incoming deletions: review, guarded, apply or ignore [default: review]
        #[arg(long, value_name = "RULE")]
        deletions: Option<String>,
        #[command(flatten)]
        secrets: Secrets,
    },
    /// Upload and download until both ends are level
    Sync(PlanArgs),
    /// Send this node's changes upstream
    Upload(PlanArgs),
    /// Fetch upstream's changes
    Download(PlanArgs),
    /// Show the state, the backlog and what waits
    Status,
    /// List runs, errors and edits that lost a conflict
    Log(HistoryArgs),
    /// Say what would go wrong, and its remedy. Changes nothing
    Doctor {
        /// Check this database, which need not be set up
        #[arg(long, value_name = "URL")]
        db: Option<String>,
    },
    /// List, change and revoke the nodes below this one
    #[command(subcommand)]
    Node(NodeCommand),
    /// List and settle deletions, key collisions and held rows
    #[command(subcommand)]
    Review(ReviewCommand),
    /// List and restore the rows that sync deleted or overwrote
    #[command(subcommand)]
    Bin(BinCommand),
    /// Compare the real rows with upstream's. Run this at a branch
    Verify {
        /// Send what differs, then compare again
        #[arg(long)]
        repair: bool,
        /// Only this table. May be repeated
        #[arg(long, value_name = "TABLE")]
        only: Vec<String>,
    },
    /// Say when and where a row last changed at each end, and why it is or is not syncing
    Explain {
        table: String,
        /// The row's key, one value for each of its columns. Without it, the table is explained
        #[arg(allow_negative_numbers = true)]
        key: Vec<String>,
    },
    /// Show one row as it is here and upstream
    Compare {
        table: String,
        /// The row's key, one value for each of its columns
        #[arg(required = true, allow_negative_numbers = true)]
        key: Vec<String>,
    },
    /// Find changes that tracking missed, and clear interrupted transfers
    Recover,
    /// Have the operating system keep `run` active, with nobody logged in
    #[command(subcommand)]
    Service(ServiceCommand),
    /// Tell Branchline that the database has a new password or address
    Database {
        #[arg(help = URL, env = "BRANCHLINE_DB", hide_env_values = true)]
        url: String,
        #[command(flatten)]
        secrets: Secrets,
    },
    /// Remove Branchline's triggers and tables. The data stays
    Leave {
        /// Even if rows are unsent or held
        #[arg(long)]
        force: bool,
        /// Clear this database, which is a copy or has lost its home
        #[arg(long, value_name = "URL")]
        db: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum NodeCommand {
    /// List the nodes, with their last contact and backlog
    List,
    /// Set attributes of a node. An empty value removes one
    Set {
        node: String,
        #[arg(required = true, value_name = "NAME=VALUE")]
        attributes: Vec<String>,
    },
    /// Shut a node out at once and for good, or cancel its invitation
    Revoke { node: String },
}

#[derive(Subcommand)]
pub enum ReviewCommand {
    /// List what waits, with each row's values
    List(FilterArgs),
    /// Do what the items propose
    Approve(ChoiceArgs),
    /// Keep this node's rows. Nothing is discarded
    Reject(ChoiceArgs),
}

#[derive(Subcommand)]
pub enum BinCommand {
    /// List the rows, with their values
    List(HistoryArgs),
    /// Put rows back as they were, here and then at every node
    Restore {
        /// Items, by their numbers in `bin list` or `log`
        #[arg(value_name = "ID", required_unless_present = "run", conflicts_with = "run")]
        ids: Vec<u64>,
        #[command(flatten)]
        filter: HistoryArgs,
    },
}

#[derive(Args)]
pub struct Secrets {
    /// Keep secrets in an owner-only file, for a service that cannot reach your keychain
    #[arg(long)]
    pub no_keychain: bool,
}

#[derive(Args)]
pub struct PlanArgs {
    /// The size of a batch, such as 2000 or 64KiB. A cut link costs at most one [default: 1MiB]
    #[arg(long, value_name = "BYTES")]
    transfer_size: Option<String>,
    /// Show the totals and move nothing
    #[arg(long)]
    dry_run: bool,
    /// Only this table. May be repeated
    #[arg(long, value_name = "TABLE")]
    only: Vec<String>,
}

#[derive(Args)]
pub struct FilterArgs {
    /// Only this table
    #[arg(long)]
    table: Option<String>,
    /// Only this kind of item
    #[arg(long)]
    kind: Option<String>,
    /// Only since a date or time (2026-03-31) or in the last while (2h, 7d)
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only items that have this text somewhere, in any case
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
}

#[derive(Args)]
pub struct HistoryArgs {
    /// Only what this run deleted or overwrote, by its number in `bin list`
    #[arg(long, value_name = "ID")]
    run: Option<u64>,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Args)]
pub struct ChoiceArgs {
    /// Items, by their numbers in `review list`
    #[arg(value_name = "ID", required_unless_present_any = ["all", "table", "kind"], conflicts_with = "all")]
    ids: Vec<u64>,
    /// Every item. --table or --kind in its place chooses all of that table or kind
    #[arg(long)]
    all: bool,
    /// Refuse if that would also delete rows that are not chosen, because they refer to one that is
    #[arg(long)]
    exact: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

impl From<PlanArgs> for Plan {
    fn from(PlanArgs { transfer_size, dry_run, only }: PlanArgs) -> Self {
        Self { transfer_size, dry_run, only }
    }
}

impl From<FilterArgs> for Filter {
    fn from(FilterArgs { table, kind, since, search }: FilterArgs) -> Self {
        Self { table, kind, since, search, run: None, limit: None }
    }
}

impl From<HistoryArgs> for Filter {
    fn from(HistoryArgs { run, filter }: HistoryArgs) -> Self {
        Self { run, ..filter.into() }
    }
}

impl From<ChoiceArgs> for Choice {
    fn from(ChoiceArgs { ids, filter, exact, .. }: ChoiceArgs) -> Self {
        Self { exact, ..choice(ids, filter.into()) }
    }
}

fn choice(ids: Vec<u64>, filter: Filter) -> Choice {
    Choice { ids: Some(ids).filter(|ids| !ids.is_empty()), filter, exact: false }
}

impl Command {
    pub fn into_request(self) -> Result<node::Command> {
        use node::Command as To;
        Ok(match self {
            Self::Init { db, listen, exclude, secrets } => {
                To::Init(Init { database: db, listen, exclude, keychain: !secrets.no_keychain })
            }
            Self::Invite { node, set, address, replace, expires } => {
                To::Invite(Invite { node, attributes: set, address, replace, expires })
            }
            Self::Join { code, db, server, listen, deletions, secrets } => {
                let code = whole_code(code)?;
                To::Join(Join { code, database: db, server, listen, deletions, keychain: !secrets.no_keychain })
            }
            Self::Sync(plan) => To::Sync(plan.into()),
            Self::Upload(plan) => To::Upload(plan.into()),
            Self::Download(plan) => To::Download(plan.into()),
            Self::Status => To::Status,
            Self::Log(filter) => To::Log(filter.into()),
            Self::Doctor { db } => To::Doctor { database: db },
            Self::Node(NodeCommand::List) => To::NodeList,
            Self::Node(NodeCommand::Set { node, attributes }) => To::NodeSet { node, attributes },
            Self::Node(NodeCommand::Revoke { node }) => To::NodeRevoke { node },
            Self::Review(ReviewCommand::List(filter)) => To::ReviewList(filter.into()),
            Self::Review(ReviewCommand::Approve(choice)) => To::ReviewApprove(choice.into()),
            Self::Review(ReviewCommand::Reject(choice)) => To::ReviewReject(choice.into()),
            Self::Bin(BinCommand::List(filter)) => To::BinList(filter.into()),
            Self::Bin(BinCommand::Restore { ids, filter }) => To::BinRestore(choice(ids, filter.into())),
            Self::Verify { repair, only } => To::Verify { repair, only },
            Self::Explain { table, key } => To::Explain { table, key },
            Self::Service(command) => To::Service { action: command.into(), ask_for_rights: false },
            Self::Compare { table, key } => To::Compare { table, key },
            Self::Recover => To::Recover,
            Self::Database { url, secrets } => To::Database { url, keychain: !secrets.no_keychain },
            Self::Leave { force, db } => To::Leave { force, database: db },
        })
    }
}

/// A code that a mail program has wrapped arrives as several words.
pub fn whole_code(words: Vec<String>) -> Result<String> {
    if words != ["-"] {
        return Ok(words.concat());
    }
    let mut code = Vec::new();
    let read = io::stdin().take(64 << 10).read_to_end(&mut code);
    read.map_err(|error| Error::usage(format!("Cannot read the code from standard input: {error}.")))?;
    Ok(String::from_utf8_lossy(&code).into_owned())
}
