//! The desktop app's administrator, and whether that person is at the window now.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use branchline_link::files;
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use specta::Type;

use super::password::Password;
use crate::config::UserName;
use crate::error::Blame;
use crate::{Error, ErrorKind, Home, Result};

const IDLE_MINUTES: u32 = 15;
const MOST_IDLE_MINUTES: u32 = 24 * 60;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Type)]
pub struct Session {
    pub state: SessionState,
    /// Only while it is open.
    pub user: Option<String>,
    /// Until the next try is looked at.
    pub wait_seconds: u32,
    pub idle_minutes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Type)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    /// There is no administrator yet.
    Setup,
    Locked,
    Open,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Account {
    user: String,
    password: Password,
    idle_minutes: u32,
}

/// By the wall clock, because a timer stands still while the machine sleeps.
struct Presence {
    seen: DateTime<Utc>,
    idle_minutes: u32,
}

/// [`Gate::admit`], [`Gate::touch`] and [`Gate::lock`] return at once. Everything else blocks.
pub struct Gate {
    home: Home,
    clock: Box<dyn Fn() -> DateTime<Utc> + Send + Sync>,
    presence: Mutex<Option<Presence>>,
    /// One try at a time, so that many at once cannot outrun the delay.
    turn: Mutex<()>,
}

fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gate {
    pub fn new(home: Home) -> Self {
        Self { home, clock: Box::new(Utc::now), presence: Mutex::default(), turn: Mutex::default() }
    }

    fn file(&self) -> PathBuf {
        self.home.state().join("login.json")
    }

    fn account(&self) -> Result<Option<Account>> {
        files::load(&self.file()).map_err(|error| Error::failed(format!("{error} Or run `branchline login reset`.")))
    }

    /// For the machine's owner. The next start of the app creates an administrator. Returns whether there was one.
    pub fn reset(&self) -> Result<bool> {
        let existed = self.file().exists();
        Ok(files::remove(&self.file()).map(|()| existed)?)
    }

    /// Passes while somebody is logged in and has not been idle for too long.
    pub fn admit(&self) -> Result<()> {
        let mut presence = hold(&self.presence);
        presence.take_if(|it| ((self.clock)() - it.seen).abs() >= TimeDelta::minutes(it.idle_minutes.into()));
        presence.as_ref().map(drop).ok_or_else(|| Error::new(ErrorKind::Locked, "Log in first."))
    }

    /// The person has done something. It cannot undo a lock.
    pub fn touch(&self) {
        if self.admit().is_ok() {
            hold(&self.presence).iter_mut().for_each(|presence| presence.seen = (self.clock)());
        }
    }

    pub fn lock(&self) {
        *hold(&self.presence) = None;
    }

    pub fn session(&self) -> Result<Session> {
        let Some(Account { user, password, idle_minutes }) = self.account()? else {
            self.lock();
            return Ok(Session { state: SessionState::Setup, user: None, wait_seconds: 0, idle_minutes: IDLE_MINUTES });
        };
        let user = self.admit().ok().map(|()| user);
        let state = if user.is_some() { SessionState::Open } else { SessionState::Locked };
        Ok(Session { state, user, wait_seconds: password.wait_seconds((self.clock)()), idle_minutes })
    }

    pub fn create_administrator(&self, user: &str, password: &str) -> Result<Session> {
        let _turn = hold(&self.turn);
        if self.account()?.is_some() {
            return Err(Error::new(ErrorKind::Locked, "There is an administrator already. Log in."));
        }
        let UserName(user) = user.parse().blame("user")?;
        let account = Account { user, password: Password::new(password)?, idle_minutes: IDLE_MINUTES };
        files::create_folder(&self.home.state())?;
        files::save(&self.file(), &account)?;
        self.open(account.idle_minutes)
    }

    pub fn log_in(&self, user: &str, password: &str) -> Result<Session> {
        let checked = self.amend(|account| {
            let right_user = account.user.to_lowercase() == user.trim().to_lowercase();
            account.password.check(right_user, password, (self.clock)())
        });
        self.open(checked?.idle_minutes)
    }

    pub fn change_password(&self, old: &str, new: &str) -> Result<Session> {
        self.admit()?;
        self.amend(|account| {
            account.password.check(true, old, (self.clock)()).blame("old_password")?;
            Password::new(new).map(|new| account.password = new)
        })?;
        self.session()
    }

    pub fn set_idle_minutes(&self, minutes: u32) -> Result<Session> {
        self.admit()?;
        if !(1..=MOST_IDLE_MINUTES).contains(&minutes) {
            return Err(Error::usage(format!("Choose 1 to {MOST_IDLE_MINUTES} minutes.")).at("idle_minutes"));
        }
        self.amend(|account| {
            account.idle_minutes = minutes;
            Ok(())
        })?;
        hold(&self.presence).iter_mut().for_each(|it| *it = Presence { seen: (self.clock)(), idle_minutes: minutes });
        self.session()
    }

    fn open(&self, idle_minutes: u32) -> Result<Session> {
        *hold(&self.presence) = Some(Presence { seen: (self.clock)(), idle_minutes });
        self.session()
    }

    /// Stores the change even if it ends in an error, as a wrong try does.
    fn amend(&self, change: impl FnOnce(&mut Account) -> Result<()>) -> Result<Account> {
        let _turn = hold(&self.turn);
        let before = self.account()?.ok_or_else(|| Error::new(ErrorKind::Locked, "Create the administrator first."))?;
        let mut account = before.clone();
        let outcome = change(&mut account);
        if account != before {
            files::save(&self.file(), &account)?;
        }
        outcome.map(|()| account)
    }
}

#[cfg(test)]
mod tests;
