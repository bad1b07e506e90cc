//! `verify` and `explain`: work on this database that puts questions to upstream as it goes.

use std::sync::Arc;

use branchline_tables::{self as tables, Query, Replica, Watch};
use tokio::sync::{mpsc, oneshot};

use super::protocol::Ask;
use super::rounds::Rounds;
use super::session::Begun;
use super::{Carrier, Order, Ways, Work};
use crate::domain::Domain;
use crate::node::Node;
use crate::{Compared, ErrorKind, Events, Explained, Result, Rows, Verified};

pub(super) async fn asking<T: Send + 'static>(
    carrier: &Carrier<'_>,
    mut work: impl FnMut(&mut Replica, tables::Ask<'_>, &dyn Watch) -> tables::Result<T> + Send + 'static,
) -> Result<T> {
    let (questions, mut asked) = mpsc::channel::<(Query, oneshot::Sender<tables::Reply>)>(1);
    // Upstream waits for the next question, not for progress.
    let local = Work::local(carrier.work.domain, carrier.work.events, Arc::clone(&carrier.work.turn));
    let working = local.run(move |replica, watch| {
        let mut ask = |query| {
            let (answer, answered) = oneshot::channel();
            let reply = questions.blocking_send((query, answer)).ok().and_then(|()| answered.blocking_recv().ok());
            reply.ok_or_else(|| tables::Error::Stopped("The work was stopped.".into()))
        };
        Ok(work(replica, &mut ask, watch)?)
    });
    let carrying = async {
        while let Some((query, answer)) = asked.recv().await {
            carrier.connection.send(&Ask::Query(query)).await?;
            // Only work that was stopped waits no longer.
            let _ = answer.send(local.awaited(carrier.connection).await?);
        }
        Ok(())
    };
    // In this order, so that a lost link is reported as that, and not as the work that it stopped.
    tokio::try_join!(biased; carrying, working).map(|((), result)| result)
}

pub(crate) async fn verify(
    node: &Node,
    domain: &Domain,
    repair: bool,
    only: Vec<String>,
    events: &Events,
) -> Result<Verified> {
    domain.enrolment()?;
    let begun = Begun::new(node, &domain.name, None, events).await?;
    let compare = async |rounds: &Rounds<'_>, repair| -> Result<Vec<Compared>> {
        let (upstream, only) = (rounds.upstream.clone(), only.clone());
        let found =
            asking(&rounds.carrier, move |replica, ask, watch| replica.verify(&upstream, &only, repair, ask, watch));
        Ok(found.await?.into_iter().map(Compared::from).collect())
    };
    let differences = |tables: &[Compared]| tables.iter().map(Compared::differences).sum::<u64>();
    let verified = async {
        let order = Order { only: only.clone(), ..begun.session.order(&begun.domain, None) };
        let (mut rounds, mut before) = (Rounds::greeted(&begun, order, events).await?, 0);
        if repair {
            rounds.adopt().await?;
            before = differences(&compare(&rounds, true).await?);
            rounds.greet().await?;
            rounds.exchange(Ways::Both).await?;
        }
        let tables = compare(&rounds, false).await?;
        let ((run, _), differences) = (rounds.finish().await?, differences(&tables));
        let repaired = before.saturating_sub(differences);
        Ok(Verified { tables, differences, repaired, waiting: run.waiting, upstream: run.upstream })
    };
    begun.close_on_error(verified.await).await
}

/// A link that is down leaves this end's half, which is often all that is needed.
pub(crate) async fn explain(
    node: &Node,
    domain: &Domain,
    table: String,
    key: Vec<String>,
    events: &Events,
) -> Result<Explained> {
    let row = (table.clone(), key.clone());
    let here = domain.with(move |replica| Ok(replica.explain(&row.0, &row.1, None)?)).await?;
    if domain.membership.enrolment.is_none() {
        return Ok(here.into());
    }
    let both = inquire(node, domain, events, move |replica, ask, _| replica.explain(&table, &key, Some(ask)));
    match both.await {
        Err(error) if matches!(error.kind, ErrorKind::Unreachable | ErrorKind::Refused) => {
            Ok(Explained { problem: Some(error.message), ..here.into() })
        }
        both => Ok(both?.into()),
    }
}

pub(crate) async fn both_rows(
    node: &Node,
    domain: &Domain,
    table: String,
    key: Vec<String>,
    events: &Events,
) -> Result<Rows> {
    domain.enrolment()?;
    let rows = inquire(node, domain, events, move |replica, ask, _| replica.both_rows(&table, &key, ask));
    let [here, upstream] = rows.await?.map(|row| row.map(Into::into));
    Ok(Rows { here, upstream })
}

/// A run that only asks.
async fn inquire<T: Send + 'static>(
    node: &Node,
    domain: &Domain,
    events: &Events,
    work: impl FnMut(&mut Replica, tables::Ask<'_>, &dyn Watch) -> tables::Result<T> + Send + 'static,
) -> Result<T> {
    let begun = Begun::new(node, &domain.name, None, events).await?;
    let inquiry = async {
        let rounds = Rounds::greeted(&begun, begun.session.order(&begun.domain, None), events).await?;
        let answer = asking(&rounds.carrier, work).await?;
        rounds.finish().await.map(|_| answer)
    };
    begun.close_on_error(inquiry.await).await
}
