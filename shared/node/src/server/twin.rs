//! A head office has nobody above it to tell it that it is a copy, so it learns that from its branches.

use branchline_link::random;
use branchline_model::NodeId;
use tokio::task::block_in_place;

use super::Server;
use crate::domain::Domain;
use crate::home::Membership;
use crate::{Result, history};

impl Server {
    /// `branch` has run with another copy of this home, so whatever is written here from now on gets a new id. The
    /// database follows when it is next opened.
    pub(super) async fn part_from_twin(&self, domain: &Domain, branch: &str) -> Result<()> {
        let (mut parted, home) = (self.parted.lock().await, &domain.pool.home);
        if home.membership(&domain.name)?.is_none_or(|now| now.node != domain.membership.node) {
            return Ok(());
        }
        // One new id sets this process apart from every other, and no branch can make it take more.
        let again = !parted.insert(domain.name.clone());
        if !again {
            let (node, former) = (NodeId(u64::from_le_bytes(random()?).max(1)), domain.membership.ids().collect());
            block_in_place(|| {
                home.save_membership(&domain.name, &Membership { node, former, ..domain.membership.clone() })
            })?;
        }
        let (kind, advice) = match again {
            true => (history::ERROR, "Both seem to be running. Sync every branch with both, then stop one for good."),
            false => (
                history::RUN,
                "After a restore there is nothing to do. If this is a clone, keep only one of them running.",
            ),
        };
        let line = format!("{branch} has synced with another copy of this head office; no data is lost. {advice}");
        self.report(domain, kind, &line);
        Ok(())
    }
}
