//! Merges one living row column by column.

use super::{Answer, Context, Loss, Merge, Merged, Question, update};
use crate::{Amount, Cell, Conflicts, Counter, Edit, Print, Seq, Stamp, Tracked};

impl Merge<'_> {
    /// One living row at both nodes.
    pub(super) fn columns(&self, ours: &Tracked, new_life: bool) -> Result<Merged, Question> {
        let Context { link, seq, .. } = *self.context;
        let (mut row, mut written, mut losses, mut sums) = (ours.clone(), Vec::new(), Vec::new(), Vec::new());
        if new_life {
            row.lineage.life = self.theirs.lineage.life;
            row.mark = self.received(ours.mark, self.theirs.stamp);
        }
        for (at, edit) in self.theirs.edits.iter().enumerate() {
            if let Some((ours, theirs)) = self.counters(&row, edit) {
                let counter = self.add_up(&ours, &theirs)?;
                if counter.amount() != ours.amount() {
                    written.push(at);
                    sums.extend(counter.amount().map(|sum| (at, sum)));
                    row.cell_mut(edit.slot).print = Print::of(&edit.value);
                }
                if counter != ours {
                    let cell = row.cell_mut(edit.slot);
                    cell.mark = self.received(cell.mark, counter.latest());
                }
                self.keep_counter(&mut row, edit.slot, counter, &theirs);
                continue;
            }
            let (cell, print) = (row.cell_mut(edit.slot), Print::of(&edit.value));
            // A column that nobody has set, and that was added here with another default than upstream.
            let other_default =
                self.downward && [cell.mark.stamp, edit.stamp] == [Stamp::NONE; 2] && cell.print != print;
            let verdict = if other_default {
                Verdict::Take { conflict: false }
            } else if cell.mark.stamp == edit.stamp && (edit.stamp != Stamp::ADOPTED || cell.print == print) {
                if self.downward {
                    cell.mark.base = edit.stamp;
                }
                continue;
            } else if edit.stamp == Stamp::NONE {
                continue;
            } else if self.downward {
                self.judge_download(cell, edit, new_life)
            } else {
                self.judge_upload(cell, edit, print)?
            };
            match verdict {
                Verdict::Take { conflict } => {
                    losses.extend(conflict.then_some(Loss::Ours(at)));
                    written.extend((cell.print != print).then_some(at));
                    *cell = Cell { mark: self.received(cell.mark, edit.stamp), print };
                    row.set_counter(edit.slot, None);
                }
                Verdict::Resend { conflict } => {
                    losses.extend(conflict.then_some(Loss::Theirs(at)));
                    cell.mark.resend(link, seq);
                }
                Verdict::Leave => {}
            }
        }
        Ok(Merged { tracked: (row != *ours).then_some(row), effect: update(written), losses, sums })
    }

    /// This node's counter and the sender's, if the column is one and either has been added to.
    pub(super) fn counters(&self, row: &Tracked, edit: &Edit) -> Option<(Counter, Counter)> {
        let ours = self.context.counters.contains(&edit.slot).then(|| row.counter(edit.slot))?;
        let theirs =
            edit.counter.as_deref().cloned().unwrap_or_else(|| Counter::new(Amount::of(&edit.value), edit.stamp));
        (!ours.is_plain() || !theirs.is_plain()).then_some((ours, theirs))
    }

    fn add_up(&self, ours: &Counter, theirs: &Counter) -> Result<Counter, Question> {
        let mut counter = ours.join(theirs);
        if let Some(forgotten) = ours.forgotten(theirs).filter(|_| self.theirs.offered && !self.downward) {
            let amount = match self.answer(Question::Recount).ok_or(Question::Recount)? {
                Answer::Approve => counter.amount_with(forgotten),
                Answer::Reject => ours.amount(),
            };
            counter.record(amount, self.context.now.after(counter.latest()), true);
        }
        Ok(counter)
    }

    /// Stores a counter, and sends it back if it knows more than `theirs`.
    pub(super) fn keep_counter(&self, row: &mut Tracked, slot: usize, counter: Counter, theirs: &Counter) {
        let mark = &mut row.cell_mut(slot).mark;
        mark.stamp = counter.latest();
        if counter != *theirs {
            mark.resend(self.context.link, self.context.seq);
        }
        row.set_counter(slot, Some(counter));
    }

    fn judge_download(&self, cell: &Cell, edit: &Edit, new_life: bool) -> Verdict {
        // An edit that reached upstream while the row was deleted there was logged, not applied.
        let too_late = new_life && cell.mark.up > Seq(0) && cell.mark.stamp > edit.stamp;
        match (self.unseen(&cell.mark, edit), too_late) {
            (false, false) => Verdict::Take { conflict: false },
            // Upstream answers an edit once. If it may have answered already, it must be asked again.
            _ if too_late || self.context.upload_unfinished => Verdict::Resend { conflict: false },
            _ => Verdict::Leave,
        }
    }

    fn judge_upload(&self, cell: &Cell, edit: &Edit, print: Print) -> Result<Verdict, Question> {
        if edit.stamp == edit.base && !self.theirs.offered {
            return Ok(Verdict::Resend { conflict: false });
        }
        if !self.unseen(&cell.mark, edit) {
            return Ok(Verdict::Take { conflict: false });
        }
        let conflict = cell.print != print
            && edit.stamp != edit.base
            && cell.mark.stamp.node != edit.stamp.node
            && !self.automatic(edit);
        let theirs_wins = match self.context.conflicts {
            _ if !conflict || self.theirs.offered => edit.stamp > cell.mark.stamp,
            Conflicts::Newest => edit.stamp > cell.mark.stamp,
            Conflicts::Upstream => false,
            Conflicts::Downstream => true,
            Conflicts::Review => self.answer(Question::Conflict).ok_or(Question::Conflict)? == Answer::Approve,
        };
        Ok(if theirs_wins { Verdict::Take { conflict } } else { Verdict::Resend { conflict } })
    }
}

/// What becomes of one column. A `conflict` has a loser to log.
enum Verdict {
    Take {
        conflict: bool,
    },
    /// This node's value stands, and the sender must be told.
    Resend {
        conflict: bool,
    },
    Leave,
}
