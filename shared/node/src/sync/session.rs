//! A downstream node's connection to upstream, up to the start of a run.

use std::sync::Arc;

use branchline_link::{Connection, Dialler};
use branchline_model::NodeId;
use tokio::task::block_in_place;

use super::Order;
use super::protocol::{Admitted, Ask, Hello};
use super::split::split;
use crate::config::{Address, DomainName, TransferSize};
use crate::domain::Domain;
use crate::error::blocking;
use crate::home::Lock;
use crate::node::Node;
use crate::token::Claim;
use crate::{Connected, Error, ErrorKind, Events, Result, VERSION};

pub(super) struct Session {
    pub connection: Connection,
    pub admitted: Admitted,
    address: String,
    /// As whom, and under which addresses, it was opened.
    opened: (NodeId, Vec<Address>),
}

/// Shows that upstream is there and lets this node in. It needs no turn, so it works during a run.
pub(crate) async fn reach(domain: &Domain) -> Result<Connected> {
    let session = Session::open(domain).await?;
    let transfer_size = session.order(domain, None).transfer_size;
    Ok(Connected { server: session.admitted.server, address: session.address, transfer_size })
}

impl Session {
    /// Tries each of upstream's addresses in turn.
    async fn open(domain: &Domain) -> Result<Self> {
        // A database that is another's, or is not there, is reported whether or not the link is up.
        domain.with(|_| Ok(())).await?;
        let enrolment = domain.enrolment()?;
        let (home, name, generation) = (domain.pool.home.clone(), domain.name.clone(), enrolment.generation);
        let key = blocking(move || home.node_key(&name, generation)).await?;
        let dialler = Dialler::new(enrolment.pin, &key, enrolment.certificate.clone())?;
        let hello = Hello { domain: enrolment.domain.clone(), version: VERSION.into(), invitation: None };
        let mut errors = Vec::new();
        for address in &domain.config.upstream {
            let admit = async {
                let connection = dialler.dial(&address.0, &hello).await?;
                let opened = (domain.membership.node, domain.config.upstream.clone());
                Ok::<_, Error>(Self {
                    admitted: connection.receive().await?,
                    connection,
                    address: address.0.clone(),
                    opened,
                })
            };
            match admit.await {
                Ok(session) => return Ok(session),
                Err(error) => errors.push(error),
            }
        }
        // A server that answered has more to say than one that could not be reached.
        let telling = errors.into_iter().min_by_key(|error| error.kind == ErrorKind::Unreachable);
        Err(telling.unwrap_or_else(|| Error::usage("No upstream address is set in branchline.toml.")))
    }

    fn serves(&self, domain: &Domain) -> bool {
        self.opened.0 == domain.membership.node && self.opened.1 == domain.config.upstream
    }

    fn keep_certificate(mut self, domain: &Domain) -> Result<Self> {
        let mut membership = domain.membership.clone();
        if let (Some(renewed), Some(enrolment)) = (self.admitted.renewed_certificate.take(), &mut membership.enrolment)
        {
            enrolment.certificate = renewed;
            domain.pool.home.save_membership(&domain.name, &membership)?;
        }
        Ok(self)
    }

    /// Every table, in batches of the size that was asked for, or else this node's, or else upstream's.
    pub fn order(&self, domain: &Domain, asked: Option<TransferSize>) -> Order {
        let transfer_size = asked.or(domain.config.transfer_size).map_or(self.admitted.transfer_size, |size| size.0);
        Order { only: Vec::new(), transfer_size, dry_run: false }
    }

    /// Starts a run, unless this node turns out to be a copy. The caller has the domain's turn.
    async fn claim(&self, domain: &Domain) -> Result<bool> {
        let claim = block_in_place(|| Claim::make(&domain.folder(), domain.membership.node))?;
        self.connection.send(&Ask::Begin(claim.clone())).await?;
        let Some(number) = self.connection.receive().await? else { return Ok(false) };
        block_in_place(|| claim.granted(&domain.folder(), number)).map(|()| true)
    }
}

/// A run that upstream has let begin.
pub(super) struct Begun {
    pub domain: Domain,
    pub session: Session,
    pub turn: Arc<Lock>,
}

impl Begun {
    /// Uses the `kept` session, if there is one. A copy of another node first becomes a node of its own.
    pub async fn new(node: &Node, name: &DomainName, mut kept: Option<Session>, events: &Events) -> Result<Self> {
        let current = || node.domain(&node.latest(), name);
        loop {
            // Read again once it is this run's turn, since the one before may have changed who this node is.
            let turn = Arc::new(current()?.turn(events).await?);
            let domain = current()?;
            let session = match kept.take().filter(|session| session.serves(&domain)) {
                Some(session) => session,
                None => Session::open(&domain).await?.keep_certificate(&domain)?,
            };
            if session.claim(&domain).await? {
                return Ok(Self { domain, session, turn });
            }
            drop(turn);
            split(&domain, &session.connection, events).await?;
        }
    }

    /// Tells upstream why the run has failed, if it has.
    pub async fn close_on_error<T>(&self, outcome: Result<T>) -> Result<T> {
        if let Err(error) = &outcome {
            self.session.connection.close_with(error.kind.fault(), &error.message).await;
        }
        outcome
    }
}
