//! Merges where downstream has an adopted row, and so knows neither the birth nor the stamps of its original.

use super::{Merge, Merged, Question};
use crate::{Cell, Change, Lineage, Mark, NodeId, Print, Stamp, Tracked};

impl Merge<'_> {
    /// A change from upstream to a row that was born before this node adopted its own.
    pub(super) fn onto_copy(&self, copy: &Tracked) -> Result<Merged, Question> {
        let (theirs, adopted) = (self.theirs, copy.lineage.birth.time);
        // Upstream has had the deletion, so this is an old row of another node's that has since taken the key.
        let outlived = !copy.alive() && copy.mark.up <= self.context.confirmed && !theirs.lineage.dead;
        let original = theirs.lineage.former.iter().filter(|gone| gone.time <= adopted).max();
        if let Some(birth) = original.copied().filter(|_| outlived && theirs.whole) {
            return self.other_birth(&Tracked { lineage: Lineage { birth, ..copy.lineage.clone() }, ..copy.clone() });
        }
        let mut ours = Tracked { lineage: copy.lineage.as_copy_of(&theirs.lineage, theirs.stamp), ..copy.clone() };
        if !theirs.whole {
            // It stays a copy, since only the time of the adoption tells which stamps its other columns stand for.
            let mut merged = self.same_birth(&ours)?;
            merged.tracked.iter_mut().for_each(|row| row.lineage.clone_from(&copy.lineage));
            return Ok(merged);
        }
        for edit in theirs.edits.iter().filter(|edit| edit.stamp.time <= adopted) {
            let mark = &mut ours.cell_mut(edit.slot).mark;
            if mark.base == Stamp::ADOPTED {
                mark.base = edit.stamp;
            }
        }
        self.same_birth(&ours).map(|merged| Merged { tracked: merged.tracked.or(Some(ours)), ..merged })
    }

    /// A change to an adopted row, which has seen its original's edits up to the adoption.
    pub(super) fn onto_original(&self, original: &Tracked) -> Result<Merged, Question> {
        let copy = &self.theirs.lineage;
        let mut new =
            Change { lineage: copy.as_copy_of(&original.lineage, original.mark.stamp), ..self.theirs.clone() };
        for edit in &mut new.edits {
            let Cell { mark: Mark { stamp: seen, .. }, print } = original.cell(edit.slot);
            // An edit from before the adoption may have reached this node only after it.
            if edit.stamp == Stamp::ADOPTED && !copy.dead && print != Print::of(&edit.value) {
                continue;
            }
            for stamp in [&mut edit.stamp, &mut edit.base] {
                if *stamp == Stamp::ADOPTED && seen.time <= copy.birth.time {
                    *stamp = seen;
                }
            }
        }
        Merge { theirs: &new, ..*self }.same_birth(original)
    }
}

/// A change from downstream that says an adopted row is gone, with that row's own birth instead. Stored as it came, it
/// would count every row born before the adoption as gone, also one that has yet to arrive from elsewhere.
pub(super) fn name_original(change: &Change, ours: &Tracked) -> Option<Change> {
    let adopted = change.lineage.former.iter().position(|gone| gone.node == NodeId(0))?;
    let mut change = change.clone();
    if ours.lineage.birth.time <= change.lineage.former.remove(adopted).time
        && ours.lineage.birth != change.lineage.birth
    {
        change.lineage.replace(&ours.lineage);
    }
    Some(change)
}
