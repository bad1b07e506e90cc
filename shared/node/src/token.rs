//! Tells two copies of one home apart. Each run begins by replacing a token that both ends keep, so after a copy is
//! made only the first to run can go on as that node.

use std::path::Path;

use branchline_link::{files, random};
use branchline_model::NodeId;
use serde::{Deserialize, Serialize};

use crate::Result;

const FILE: &str = "token.json";
/// More tries than this in a row, all cut before their answer, may cost the node its name, but no data.
const MOST_TOKENS: usize = 64;

/// Downstream's half.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Claim {
    node: NodeId,
    /// Of the last token that upstream acknowledged.
    number: u64,
    /// That one, then any whose answer was lost, then the new one.
    tokens: Vec<u64>,
}

/// Upstream's half.
#[derive(Serialize, Deserialize)]
struct Held {
    number: u64,
    token: u64,
    /// Upstream's own id at the time.
    by: Option<NodeId>,
}

impl Claim {
    /// The new token is on disk before it is sent, and is never sent as the new one again, also not by a copy.
    pub fn make(folder: &Path, node: NodeId) -> Result<Self> {
        let stored = files::load::<Self>(&folder.join(FILE)).ok().flatten().filter(|claim| claim.node == node);
        let mut claim = stored.unwrap_or(Self { node, number: 0, tokens: Vec::new() });
        if claim.tokens.len() >= MOST_TOKENS {
            claim.tokens.remove(MOST_TOKENS / 2);
        }
        claim.tokens.push(u64::from_le_bytes(random()?));
        files::save(&folder.join(FILE), &claim)?;
        Ok(claim)
    }

    pub fn granted(mut self, folder: &Path, number: u64) -> Result<()> {
        let tokens = self.tokens.pop().into_iter().collect();
        Ok(files::save(&folder.join(FILE), &Self { number, tokens, ..self })?)
    }

    /// Whether the caller has run with another copy of the home of `upstream`, which has kept its id since.
    pub fn has_met_a_twin(&self, folder: &Path, upstream: NodeId) -> bool {
        let held = files::load::<Held>(&folder.join(FILE)).ok().flatten();
        held.is_some_and(|held| held.number < self.number && held.by.is_none_or(|by| by == upstream))
    }

    /// The new token's number, or `None` if another copy has run since. One claim of a node is judged at a time.
    pub fn judge(&self, folder: &Path, upstream: NodeId) -> Result<Option<u64>> {
        let held = files::load::<Held>(&folder.join(FILE)).ok().flatten();
        // A number that is ahead of upstream's own means that upstream was restored, which is no fault of the caller's.
        let superseded =
            held.as_ref().is_some_and(|held| held.number >= self.number && !self.tokens.contains(&held.token));
        let Some(&token) = self.tokens.last().filter(|_| !superseded) else { return Ok(None) };
        let number = held.map_or(0, |held| held.number).max(self.number).saturating_add(1);
        files::create_folder(folder)?;
        files::save(&folder.join(FILE), &Held { number, token, by: Some(upstream) })?;
        Ok(Some(number))
    }
}
