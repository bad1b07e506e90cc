//! A request's events reach the window in batches, so that neither a long list nor a fast link can flood it.

use std::time::Duration;

use branchline_node::{Event, Events};
use tokio::time::{Instant, timeout_at};

const EVERY: Duration = Duration::from_millis(100);
const MOST_EVENTS: usize = 1000;

/// Runs `work` and gives `send` its events. The last batch is empty.
pub async fn batched<T, F: Future<Output = T>>(work: impl FnOnce(Events) -> F, send: impl Fn(Vec<Event>)) -> T {
    let (events, mut heard) = Events::channel();
    let (mut batch, mut due) = (Vec::new(), Instant::now());
    let forward = async {
        loop {
            let next = if batch.is_empty() { Ok(heard.recv().await) } else { timeout_at(due, heard.recv()).await };
            match next {
                Ok(Some(event)) => add(&mut batch, event),
                Ok(None) => return std::future::pending().await,
                Err(_) => {}
            }
            if batch.len() >= MOST_EVENTS || Instant::now() >= due {
                send(std::mem::take(&mut batch));
                due = Instant::now() + EVERY;
            }
        }
    };
    // Work that was cancelled may hold on to its sender for a while, so the end of the channel is not waited for.
    let outcome = tokio::select! { outcome = work(events) => outcome, never = forward => never };
    heard.close();
    std::iter::from_fn(|| heard.try_recv().ok()).for_each(|event| add(&mut batch, event));
    if !batch.is_empty() {
        send(batch);
    }
    send(Vec::new());
    outcome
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
