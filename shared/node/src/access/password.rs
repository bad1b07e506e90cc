//! A password's Argon2id hash, with the delay that wrong tries have earned. Every call here is slow on purpose.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const LENGTH: std::ops::RangeInclusive<usize> = 8..=1024;
/// Slips of the hand cost nothing.
const FREE_FAILURES: u32 = 2;
const LONGEST_DELAY_SECONDS: u32 = 15 * 60;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Password {
    hash: String,
    failures: u32,
    failed_at: DateTime<Utc>,
}

impl Password {
    pub fn vet(password: &str) -> Result<()> {
        if LENGTH.contains(&password.chars().count()) {
            return Ok(());
        }
        Err(Error::usage(format!("A password has {} to {} characters.", LENGTH.start(), LENGTH.end())).at("password"))
    }

    pub fn new(password: &str) -> Result<Self> {
        Self::vet(password)?;
        let hash = Argon2::default().hash_password(password.as_bytes());
        let hash = hash.map_err(|error| Error::failed(format!("Cannot hash the password: {error}. Try again.")))?;
        Ok(Self { hash: hash.to_string(), failures: 0, failed_at: DateTime::UNIX_EPOCH })
    }

    /// Until the next try is looked at.
    pub fn wait_seconds(&self, now: DateTime<Utc>) -> u32 {
        let doubled = 2_u32.saturating_pow(self.failures.saturating_sub(1)).min(LONGEST_DELAY_SECONDS);
        let passed = u32::try_from((now - self.failed_at).num_seconds().max(0)).unwrap_or(u32::MAX);
        if self.failures > FREE_FAILURES { doubled.saturating_sub(passed) } else { 0 }
    }

    /// The caller stores this again if it has changed, whatever the outcome. A wrong user name costs the same time
    /// and gets the same answer as a wrong password.
    pub fn check(&mut self, right_user: bool, password: &str, now: DateTime<Utc>) -> Result<()> {
        // A clock that was put back must not make the delay last for years.
        self.failed_at = self.failed_at.min(now);
        if let wait @ 1.. = self.wait_seconds(now) {
            return Err(Error::refused(format!("Too many wrong tries. Try again in {wait} s.")).at("password"));
        }
        let verify = |hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok();
        if PasswordHash::new(&self.hash).is_ok_and(verify) && right_user {
            self.failures = 0;
            return Ok(());
        }
        (self.failures, self.failed_at) = (self.failures.saturating_add(1), now);
        Err(Error::refused("Wrong user name or password.").at("password"))
    }
}
