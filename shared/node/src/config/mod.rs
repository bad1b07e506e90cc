//! `branchline.toml`. Anything that Branchline would not act on is an error that names its line.

mod edit;
mod values;

use std::collections::BTreeMap;
use std::path::Path;

use branchline_link::files;
use branchline_model::{Capture, Deletions, Rules};
use branchline_tables::Settings;
use serde::Deserialize;

pub(crate) use self::edit::Editor;
use self::values::Days;
pub(crate) use self::values::{Address, Database, DomainName, LONGEST_NAME, Listen, NodeName, TransferSize, UserName};
use crate::{DomainSettings, Error, Result};

/// What a head office is called until its administrator says otherwise.
const HEAD_OFFICE: &str = "hq";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub name: Option<NodeName>,
    pub listen: Option<Listen>,
    pub domains: BTreeMap<DomainName, DomainConfig>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section such as [domains.shop]")]
pub(crate) struct DomainConfig {
    pub database: Database,
    #[serde(default, deserialize_with = "values::one_or_more")]
    pub upstream: Vec<Address>,
    pub transfer_size: Option<TransferSize>,
    deletions: Option<Deletions>,
    #[serde(default)]
    capture: Capture,
    bin_days: Option<Days>,
    schedule: Option<Schedule>,
    #[serde(default)]
    tables: Rules,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "{ live = true } or { live = false }")]
struct Schedule {
    live: bool,
}

impl Config {
    /// A home without the file has no domains.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &text_of(path)?)
    }

    fn parse(path: &Path, text: &str) -> Result<Self> {
        Self::judge(text).map_err(|(line, what)| Error::usage(format!("{}, line {line}: {what}.", path.display())))
    }

    /// A mistake comes with the number of its line.
    fn judge(text: &str) -> Result<Self, (usize, String)> {
        // The parser's full report quotes the line, which might hold a password.
        toml_edit::de::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.as_bytes().get(..span.start)).unwrap_or_default();
            let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
            let mut what = error.message().trim().trim_end_matches('.').replace('\n', ", ").replace(" field ", " key ");
            what = what.replace("unknown variant", "unknown value");
            if text.lines().nth(line - 1).is_some_and(|line| line.contains('\\') && line.contains('"')) {
                what += ". Write a Windows path in single quotes";
            }
            (line, what)
        })
    }

    pub fn describe(&self) -> crate::Settings {
        let describe = |(name, domain): (&DomainName, &DomainConfig)| DomainSettings {
            domain: name.0.clone(),
            database: domain.database.to_string(),
            upstream: domain.upstream.iter().map(|address| address.0.clone()).collect(),
            transfer_size: domain.transfer_size.map(|size| size.0),
            deletions: domain.deletions,
            capture: domain.capture,
            bin_days: domain.bin_days.map(|days| days.0),
            live: domain.is_live(),
        };
        let listen = self.listen.as_ref().map(|listen| listen.0.clone());
        crate::Settings { name: self.name().to_owned(), listen, domains: self.domains.iter().map(describe).collect() }
    }

    pub fn name(&self) -> &str {
        self.name.as_ref().map_or(HEAD_OFFICE, |name| &name.0)
    }
}

fn text_of(path: &Path) -> Result<String> {
    String::from_utf8(files::read(path)?.unwrap_or_default())
        .map_err(|_| Error::usage(format!("{} is not UTF-8 text. Save it again with that encoding.", path.display())))
}

impl DomainConfig {
    pub fn settings(&self) -> Settings {
        let bin_days = self.bin_days.map(|days| days.0);
        Settings { rules: self.tables.clone(), deletions: self.deletions, capture: self.capture, bin_days }
    }

    /// Whether `run` keeps this domain in step with upstream.
    pub fn is_live(&self) -> bool {
        !self.upstream.is_empty() && self.schedule.as_ref().is_none_or(|schedule| schedule.live)
    }
}
