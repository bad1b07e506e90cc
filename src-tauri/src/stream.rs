//! A request's events reach the window in batches, so that neither a long list nor a fast link can flood it.

use std::time::Duration;

use branchline_node::{Event, Events};
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

const EVERY: Duration = Duration::from_millis(100);
const MOST_EVENTS: usize = 1000;

/// Runs `work` and gives `send` its events. The last batch is empty.
pub fn batched<T, F: Future<Output = T>>(
    work: impl FnOnce(Events) -> F,
    send: impl Fn(Vec<Event>) + Send + 'static,
) -> impl Future<Output = T> {
    let ((events, heard), ended) = (Events::channel(), CancellationToken::new());
    // A task of its own, since work may keep its thread for a while.
    let (forwarding, work) = (tokio::spawn(forward(heard, ended.clone(), send)), work(events));
    async move {
        let outcome = work.await;
        ended.cancel();
        let _ = forwarding.await;
        outcome
    }
}

async fn forward(mut heard: Receiver<Event>, ended: CancellationToken, send: impl Fn(Vec<Event>)) {
    let (mut batch, mut due) = (Vec::new(), Instant::now());
    loop {
        tokio::select! {
            biased;
            // Work that was cancelled may hold on to its sender for a while.
            () = ended.cancelled(), if !heard.is_closed() => heard.close(),
            () = sleep_until(due), if !batch.is_empty() => {
                send(std::mem::take(&mut batch));
                due = Instant::now() + EVERY;
            }
            event = heard.recv() => match event {
                Some(event) => add(&mut batch, event),
                None => break,
            },
        }
        if batch.len() >= MOST_EVENTS {
            send(std::mem::take(&mut batch));
        }
    }
    if !batch.is_empty() {
        send(batch);
    }
    send(Vec::new());
}

/// Progress replaces the progress before it. A package's first count stays, since it says where the run resumed.
fn add(batch: &mut Vec<Event>, event: Event) {
    let outdated = match (batch.as_slice(), &event) {
        ([.., Event::Arrived { .. }, Event::Arrived { .. }], Event::Arrived { .. }) => true,
        ([.., Event::Found(earlier)], Event::Found(later)) => earlier.table == later.table,
        _ => false,
    };
    if outdated {
        batch.pop();
    }
    batch.push(event);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_progress_shrinks_to_its_first_and_last() {
        let mut batch = vec![Event::Started];
        (3..=5000).for_each(|batches| add(&mut batch, Event::Arrived { batches, bytes: 0 }));
        assert!(matches!(batch[1..], [Event::Arrived { batches: 3, .. }, Event::Arrived { batches: 5000, .. }]));
    }
}
