//! Who may manage this node from elsewhere. Each needs both a key that an invitation has bound and a password.
//!
//! They are kept in the home alone: no database, and so no branch, has any say in them.

use std::path::PathBuf;

use branchline_link::{Fingerprint, files};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::password::Password;
use crate::error::blocking;
use crate::home::Lock;
use crate::{Administrator, Error, Events, Home, NodeState, Result};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    name: String,
    /// Of the invitation's secret.
    invitation: Fingerprint,
    expires: DateTime<Utc>,
    /// `None` until the invitation is taken up.
    access: Option<(Fingerprint, Password)>,
}

impl Record {
    fn is_named(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.trim().to_lowercase()
    }
}

#[derive(Clone)]
pub(crate) struct Administrators(PathBuf);

impl Administrators {
    pub fn of(home: &Home) -> Self {
        Self(home.administrators())
    }

    fn records(&self) -> Result<Vec<Record>> {
        Ok(files::load(&self.0)?.unwrap_or_default())
    }

    /// One change at a time. It is stored even if it ends in an error, as a wrong password does.
    async fn amend<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Vec<Record>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (turn, this) = (Lock::take(&self.0.with_extension("lock"), &Events::unheard()).await?, self.clone());
        blocking(move || {
            let (_turn, before) = (turn, this.records()?);
            let mut records = before.clone();
            let outcome = change(&mut records);
            if records != before {
                files::save(&this.0, &records)?;
            }
            outcome
        })
        .await
    }

    pub fn list(&self) -> Result<Vec<Administrator>> {
        let describe = |Record { name, expires, access, .. }| {
            let state = match access {
                Some(_) => NodeState::Joined,
                None if expires < Utc::now() => NodeState::Expired,
                None => NodeState::Invited,
            };
            Administrator { name, state, expires }
        };
        Ok(self.records()?.into_iter().map(describe).collect())
    }

    pub async fn invite(&self, name: String, invitation: Fingerprint, expires: DateTime<Utc>) -> Result<()> {
        self.amend(move |records| {
            records.retain(|record| !record.is_named(&name));
            records.push(Record { name, invitation, expires, access: None });
            Ok(())
        })
        .await
    }

    pub async fn revoke(&self, name: String) -> Result<()> {
        let unknown = Error::usage(format!("There is no administrator {name:?}. See `branchline admin list`."));
        if !self.records()?.iter().any(|record| record.is_named(&name)) {
            return Err(unknown);
        }
        self.amend(move |records| {
            records.retain(|record| !record.is_named(&name));
            Ok(())
        })
        .await
    }

    /// Whether a caller with this key, and perhaps an invitation, may go on to its password.
    pub fn recognise(&self, key: Fingerprint, invitation: Option<Fingerprint>) -> Result<()> {
        find(&mut self.records()?, key, invitation).map(drop)
    }

    /// Returns the administrator's name. With an invitation, the password is the one from now on.
    pub async fn log_in(&self, key: Fingerprint, invitation: Option<Fingerprint>, password: String) -> Result<String> {
        self.amend(move |records| {
            let record = find(records, key, invitation)?;
            match &mut record.access {
                Some((_, stored)) => stored.check(true, &password, Utc::now())?,
                None => record.access = Some((key, Password::new(&password)?)),
            }
            Ok(record.name.clone())
        })
        .await
    }
}

fn find(records: &mut [Record], key: Fingerprint, invitation: Option<Fingerprint>) -> Result<&mut Record> {
    let fits = |record: &&mut Record| match &record.access {
        Some((known, _)) => invitation.is_none() && *known == key,
        None => invitation == Some(record.invitation) && Utc::now() <= record.expires,
    };
    let why = match invitation {
        Some(_) => "this administrator's invitation is unknown, used or expired",
        None => "this machine is not an administrator's, or was revoked",
    };
    let refusal = || Error::refused(format!("{why}. Get a new invitation there with `branchline admin invite`."));
    records.iter_mut().find(fits).ok_or_else(refusal)
}
