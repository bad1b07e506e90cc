//! Passwords and keys: in the operating system's keychain, or else in a file that only the owner may read.
//!
//! The file also notes which secrets went to the keychain, so that a locked keychain is never taken for a missing
//! secret. Every call blocks, and the caller keeps two writers apart.

use std::collections::BTreeMap;
use std::path::PathBuf;

use data_encoding::HEXLOWER;
use keyring::Entry;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, files, random};

const SERVICE: &str = "Branchline";

/// Where a new secret goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    KeychainIfAny,
    File,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Place {
    /// Under this account name, which is random so that homes never share an entry.
    Keychain(String),
    File(String),
}

pub struct Secrets {
    path: PathBuf,
}

impl Secrets {
    pub fn at(path: PathBuf) -> Self {
        Self { path }
    }

    fn places(&self) -> Result<BTreeMap<String, Place>> {
        Ok(files::load(&self.path)?.unwrap_or_default())
    }

    pub fn get(&self, name: &str) -> Result<Option<String>> {
        match self.places()?.remove(name) {
            None => Ok(None),
            Some(Place::File(secret)) => Ok(Some(secret)),
            Some(Place::Keychain(account)) => {
                Entry::new(SERVICE, &account).and_then(|entry| entry.get_password()).map(Some).map_err(|error| {
                    Error::Setup(format!(
                        "Cannot read \"{name}\" from the keychain: {error}. Run Branchline as the user who set it up, \
                         with the keychain unlocked; or as that user run `branchline database URL --no-keychain` once."
                    ))
                })
            }
        }
    }

    pub fn set(&self, name: &str, secret: &str, keep: Keep) -> Result<()> {
        let account = format!("{name} {}", HEXLOWER.encode(&random::<8>()?));
        let in_keychain = keep == Keep::KeychainIfAny
            && !self.ban().exists()
            && Entry::new(SERVICE, &account).and_then(|entry| entry.set_password(secret)).is_ok();
        self.replace(name, Some(if in_keychain { Place::Keychain(account) } else { Place::File(secret.to_owned()) }))
    }

    fn ban(&self) -> PathBuf {
        self.path.with_file_name("no-keychain")
    }

    /// From now on every new secret goes to the file, where a service finds it.
    pub fn forbid_keychain(&self) -> Result<()> {
        files::write(&self.ban(), b"")
    }

    pub fn allow_keychain(&self) -> Result<()> {
        files::remove(&self.ban())
    }

    /// Whether any secret is in the keychain. Fails if one cannot be read there.
    pub fn check_keychain(&self) -> Result<bool> {
        let names = self.in_keychain()?;
        names.iter().try_for_each(|name| self.get(name).map(drop)).map(|()| !names.is_empty())
    }

    fn in_keychain(&self) -> Result<Vec<String>> {
        let places = self.places()?.into_iter();
        Ok(places.filter(|(_, place)| matches!(place, Place::Keychain(_))).map(|(name, _)| name).collect())
    }

    /// Takes every secret out of the keychain.
    pub fn move_to_file(&self) -> Result<()> {
        for name in &self.in_keychain()? {
            self.get(name)?.iter().try_for_each(|secret| self.set(name, secret, Keep::File))?;
        }
        Ok(())
    }

    /// Where a secret is, for another that is to succeed it.
    pub fn keep_of(&self, name: &str) -> Result<Keep> {
        Ok(if matches!(self.places()?.get(name), Some(Place::Keychain(_))) { Keep::KeychainIfAny } else { Keep::File })
    }

    /// Gives a secret up but leaves its keychain entry, which the home that this one was copied from may share.
    pub fn disown(&self, name: &str) -> Result<()> {
        let mut places = self.places()?;
        places.remove(name);
        files::save(&self.path, &places)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.replace(name, None)
    }

    fn replace(&self, name: &str, place: Option<Place>) -> Result<()> {
        let mut places = self.places()?;
        let old = match place {
            Some(place) => places.insert(name.to_owned(), place),
            None => places.remove(name),
        };
        if places.is_empty() { files::remove(&self.path) } else { files::save(&self.path, &places) }?;
        if let Some(Place::Keychain(account)) = old {
            // A keychain that is out of reach keeps an entry that nothing refers to any more.
            let _ = Entry::new(SERVICE, &account).and_then(|entry| entry.delete_credential());
        }
        Ok(())
    }
}
