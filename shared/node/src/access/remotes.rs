//! The administrator's end of managing a server elsewhere. Each request is a connection of its own.

use branchline_link::{Connection, Dialler, Fingerprint, Invitation, Keep, Key, files};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::password::Password;
use crate::config::Address;
use crate::error::Blame;
use crate::local::Said;
use crate::roster::free_name;
use crate::setup::Setup;
use crate::sync::protocol::{Hello, Json, LoggedIn, MANAGEMENT};
use crate::{Command, Error, ErrorKind, Events, Home, Remote, Reply, Request, Result, VERSION, call};

/// Not `Debug`, because of the password.
#[derive(Clone)]
pub struct RemoteLogin {
    /// As in `remote list`.
    pub name: String,
    pub password: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    remote: Remote,
    pin: Fingerprint,
}

pub(crate) struct Remotes<'a>(pub &'a Home);

/// Carries out a request at a server that this home manages, or with no login as [`call`] does.
pub async fn call_at(home: &Home, login: Option<&RemoteLogin>, request: Request, events: Events) -> Result<Reply> {
    let about_remotes =
        matches!(request.command, Command::RemoteAdd { .. } | Command::RemoteList | Command::RemoteForget { .. });
    let Some(login) = login.filter(|_| !about_remotes) else { return call(home, request, events).await };
    let Record { remote, pin } = Remotes(home).named(&login.name)?;
    let key = block_in_place(|| home.key(&key_name(&remote.name)))?;
    let (connection, _) = log_in(&remote.address, (pin, &key), None, &login.password).await?;
    connection.send(&Json(request)).await?;
    loop {
        match connection.receive().await? {
            Json(Said::Event(event)) => events.send(event).await,
            Json(Said::Outcome(outcome)) => return outcome,
        }
    }
}

async fn log_in(
    address: &str,
    (pin, key): (Fingerprint, &Key),
    invitation: Option<[u8; 16]>,
    password: &str,
) -> Result<(Connection, LoggedIn)> {
    let hello = Hello { domain: MANAGEMENT.into(), version: VERSION.into(), invitation };
    let connection = Dialler::new(pin, key, key.self_signed()?)?.dial(address, &hello).await.blame("server")?;
    connection.tell(&password).await;
    let Json::<Result<LoggedIn>>(answer) = connection.receive().await?;
    Ok((connection, answer?))
}

fn key_name(remote: &str) -> String {
    format!("administrator's key for {remote}")
}

impl Remotes<'_> {
    fn records(&self) -> Result<Vec<Record>> {
        Ok(files::load(&self.0.state().join("remotes.json"))?.unwrap_or_default())
    }

    fn save(&self, records: &[Record]) -> Result<()> {
        Ok(files::save(&self.0.state().join("remotes.json"), &records)?)
    }

    fn named(&self, name: &str) -> Result<Record> {
        let found = self.records()?.into_iter().find(|record| record.remote.name == name);
        found.ok_or_else(|| Error::usage(format!("No server {name:?} is managed here. See `branchline remote list`.")))
    }

    pub fn list(&self) -> Result<Vec<Remote>> {
        Ok(self.records()?.into_iter().map(|record| record.remote).collect())
    }

    /// A new invitation from a server that is known here replaces the old one. The server comes last in the list.
    pub async fn add(&self, code: &str, server: Option<&str>, password: &str, keep: Keep) -> Result<()> {
        let Invitation { address, domain, pin, secret } = code.parse().blame("code")?;
        if domain != MANAGEMENT {
            let mistake = "That is a branch's code. Get an administrator's with `branchline admin invite NAME`.";
            return Err(Error::usage(mistake).at("code"));
        }
        let Address(address) = server.unwrap_or(&address).parse().blame("server")?;
        Password::vet(password)?;
        let (_setup, key) = (Setup::begin(self.0, &Events::unheard()).await?, Key::generate()?);
        let mut records = self.records()?;
        let (_, LoggedIn { server, user }) = log_in(&address, (pin, &key), Some(secret), password)
            .await
            .map_err(|error| if error.kind == ErrorKind::Refused { error.at("code") } else { error })?;
        let earlier = records.extract_if(.., |record| record.pin == pin).next().map(|record| record.remote.name);
        let name =
            earlier.unwrap_or_else(|| free_name(&server, |name| records.iter().any(|it| it.remote.name == name)));
        block_in_place(|| self.0.secrets().set(&key_name(&name), &key.to_secret(), keep))?;
        records.push(Record { remote: Remote { name, address, user }, pin });
        self.save(&records)
    }

    pub async fn forget(&self, name: &str) -> Result<()> {
        let _setup = Setup::begin(self.0, &Events::unheard()).await?;
        let (forgotten, mut records) = (self.named(name)?, self.records()?);
        records.retain(|record| record.pin != forgotten.pin);
        self.save(&records)?;
        Ok(block_in_place(|| self.0.secrets().remove(&key_name(name)))?)
    }
}
