//! Values that are checked in the same way in `branchline.toml` and in a request.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use branchline_store::Location;
use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, de};

use crate::{Error, Result};

const DEFAULT_PORT: u16 = 7420;
/// A certificate's common name holds no more.
pub(crate) const LONGEST_NAME: usize = 64;

/// Reads a string, or a number as its digits.
struct Text;

impl de::Visitor<'_> for Text {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text in quotes")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }
}

macro_rules! read_as_text {
    ($($name:ident),+) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Text)?.parse().map_err(de::Error::custom)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )+};
}

read_as_text!(NodeName, DomainName, Address, Listen, TransferSize, Days, Database);

fn name(text: &str, what: &str, made_of: &str, allowed: impl Fn(char) -> bool) -> Result<String> {
    let text = text.trim();
    if text.chars().all(|c| !c.is_control() && allowed(c)) && (1..=LONGEST_NAME).contains(&text.chars().count()) {
        return Ok(text.to_owned());
    }
    Err(Error::usage(format!("{text:?} cannot be the name of a {what}. Use 1 to {LONGEST_NAME} {made_of}.")))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NodeName(pub String);

impl FromStr for NodeName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        name(text, "node", "printable characters", |_| true).map(Self)
    }
}

pub(crate) struct UserName(pub String);

impl FromStr for UserName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        name(text, "user", "printable characters", |_| true).map(Self)
    }
}

/// Also the name of a folder in the home.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct DomainName(pub String);

impl FromStr for DomainName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        name(text, "domain", "letters, digits, - and _", |c| !c.is_ascii() || c.is_alphanumeric() || "-_".contains(c))
            .map(Self)
    }
}

/// `HOST:PORT`. The port may be left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address(pub String);

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if let Ok(address) = text.parse::<SocketAddr>() {
            return Ok(Self(address.to_string()));
        }
        if let Ok(host) = text.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
            return Ok(Self(format!("[{host}]:{DEFAULT_PORT}")));
        }
        let (host, port) = text.split_once(':').map_or((text, Ok(DEFAULT_PORT)), |(host, port)| (host, port.parse()));
        let plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        match port {
            Ok(port) if plain && host.len() < 256 && !host.chars().all(|c| c.is_ascii_digit()) => {
                Ok(Self(format!("{host}:{port}")))
            }
            // A database URL that was typed here by mistake may hold a password.
            _ if text.contains('@') => Err(Error::usage("An address has no @ in it. Write HOST:PORT.")),
            _ => Err(Error::usage(format!(
                "{text:?} is not an address. Write HOST:PORT with a port up to 65535, such as hq.example:{DEFAULT_PORT}."
            ))),
        }
    }
}

pub(super) fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Address>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "upstream is a list of addresses, such as [\"hq.example:7420\"]")]
    enum Listed {
        One(String),
        More(Vec<String>),
    }
    let texts = match Listed::deserialize(deserializer)? {
        Listed::One(text) => vec![text],
        Listed::More(texts) => texts,
    };
    texts.iter().map(|text| text.parse().map_err(de::Error::custom)).collect()
}

/// An address to listen on. A port alone means every interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Listen(pub String);

impl Default for Listen {
    fn default() -> Self {
        Self(format!("0.0.0.0:{DEFAULT_PORT}"))
    }
}

impl FromStr for Listen {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().trim_start_matches(':').parse::<u16>() {
            Ok(port) if !text.contains("::") => Ok(Self(format!("0.0.0.0:{port}"))),
            _ => text.parse().map(|Address(address)| Self(address)),
        }
    }
}

impl Listen {
    pub fn port(&self) -> Option<&str> {
        self.0.rsplit(':').next()
    }

    /// Where a branch is likely to find this listener.
    pub fn seen_from_outside(&self) -> Result<Address> {
        match self.0.parse::<SocketAddr>() {
            Ok(address) if IpAddr::is_unspecified(&address.ip()) => {
                let host = whoami::hostname().unwrap_or_default();
                format!("{host}:{}", address.port()).parse().map_err(|_| {
                    Error::usage("This machine has no name that a branch could dial. Pass --address HOST:PORT.")
                })
            }
            _ => Ok(Address(self.0.clone())),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TransferSize(pub u64);

impl Default for TransferSize {
    fn default() -> Self {
        Self(1 << 20)
    }
}

impl FromStr for TransferSize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().parse() {
            Ok(ByteSize(bytes @ 1..)) => Ok(Self(bytes)),
            _ => Err(Error::usage(format!(
                "{text:?} is not a transfer size. Write a number of bytes above 0, such as 2000, \"64 KiB\" or \"1 MiB\"."
            ))),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Days(pub u32);

impl FromStr for Days {
    type Err = Error;

    /// 0 is refused, because some would mean "for ever" by it and get the opposite.
    fn from_str(text: &str) -> Result<Self> {
        match text.trim().parse() {
            Ok(days @ 1..=36_500) => Ok(Self(days)),
            _ => Err(Error::usage(format!("{text:?} is not a number of days. Write one from 1 to 36500, such as 90."))),
        }
    }
}

/// A database URL that has no password in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Database(pub Location);

impl FromStr for Database {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut location: Location = text.parse()?;
        match location.take_password() {
            None => Ok(Self(location)),
            Some(_) => Err(Error::usage(
                "a password does not belong in this file. Remove it here, then store it with `branchline database URL`.",
            )),
        }
    }
}
