//! The server's end of being managed from elsewhere: a login, then one request.

use std::time::Duration;

use branchline_link::{Caller, Connection, Fingerprint, Pace};
use tokio::time::{sleep, timeout};

use super::Server;
use crate::access::Administrators;
use crate::local::{Said, relay};
use crate::sync::protocol::{Hello, Json, LoggedIn};
use crate::{Command, Error, Request, Result, VERSION};

/// A revocation may come from another process, so the file is all that can tell of it.
const RECHECK_EVERY: Duration = Duration::from_millis(500);

impl Server {
    pub(super) async fn be_managed(&self, connection: &Connection, caller: &Caller, hello: Hello) -> Result<()> {
        let (administrators, key) = (Administrators::of(&self.node.home), caller.key());
        let invitation = hello.invitation.map(|secret| Fingerprint::of(&secret));
        administrators.recognise(key, invitation)?;
        if hello.version != VERSION {
            return Err(Error::refused(format!(
                "it is managed only by its own version, {VERSION}. Install that here."
            )));
        }
        let silent = |_| Error::refused("no password came.");
        let password = timeout(Pace::default().handshake, connection.receive()).await.map_err(silent)??;
        let server = self.node.latest().name().to_owned();
        let login = administrators.log_in(key, invitation, password).await.map(|user| LoggedIn { server, user });
        if login.is_ok() {
            connection.trust();
        }
        connection.send(&Json(&login)).await?;
        match login {
            Err(error) => self.log.note(format!("Turned away {}: {error}", connection.peer())),
            Ok(LoggedIn { user, .. }) if invitation.is_some() => {
                self.log.note(format!("{user} has become an administrator, from {}.", connection.peer()));
            }
            Ok(_) => {
                let revoked = async {
                    loop {
                        sleep(RECHECK_EVERY).await;
                        administrators.recognise(key, None)?;
                    }
                };
                tokio::select! {
                    outcome = revoked => return outcome,
                    outcome = self.carry_out(connection) => outcome?,
                }
            }
        }
        // Waits for the caller to hang up, so that the last answer is not lost with the connection.
        let _ = timeout(Pace::default().silence, connection.receive::<()>()).await;
        Ok(())
    }

    /// A caller that hangs up stops its command.
    async fn carry_out(&self, connection: &Connection) -> Result<()> {
        let Json::<Request>(request) = connection.receive().await?;
        let request = may_be_remote(&request.command)
            .then_some(request)
            .ok_or_else(|| Error::refused("That cannot be done from elsewhere. Run it on the server's own machine."));
        let say = |said: Said| async move { connection.send(&Json(said)).await };
        tokio::select! {
            said = relay(&self.node, request, say) => Ok(said?),
            _ = connection.receive::<()>() => Ok(()),
        }
    }
}

/// Nothing that names a file or a database on the server, cuts the administrator off, or makes another one.
fn may_be_remote(command: &Command) -> bool {
    use Command::*;
    match command {
        Set { values, .. } => !values.contains_key("listen") && !values.contains_key("upstream"),
        Doctor { database: None } | Connect { server: None } => true,
        Status | Settings | Tables | Lag | Log(_) | Recover => true,
        Invite(_) | NodeList | NodeSet { .. } | NodeRevoke { .. } | AdminList | AdminRevoke { .. } => true,
        ReviewList(_) | ReviewApprove(_) | ReviewReject(_) | BinList(_) | BinRestore(_) => true,
        Upload(_) | Download(_) | Sync(_) | Verify { .. } | Explain { .. } | Compare { .. } => true,
        _ => false,
    }
}
