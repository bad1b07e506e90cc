//! Decides what an incoming change does to one row.
//!
//! Only upstream settles a conflict, and it sends the result down again. Downstream takes whatever upstream says,
//! except over an edit of its own that upstream had not seen. Whatever loses is returned as a [`Loss`].

mod columns;
mod copies;

use std::cmp::Ordering;

use crate::{Amount, Cell, Change, Conflicts, Differences, Edit, Key, Link, Mark, Print, Seq, Stamp, Tracked};

#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// Where the change came from.
    pub link: Link,
    /// The number of the commit being made.
    pub seq: Seq,
    pub now: Stamp,
    pub conflicts: Conflicts,
    pub differences: Differences,
    /// Every node hands out the same keys, so equal rows under one key are still two rows.
    pub serial_key: bool,
    /// By slot: the database fills the column by itself, so it never conflicts.
    pub automatic: &'a [bool],
    /// The slots whose changes add up.
    pub counters: &'a [usize],
    /// The change had to wait, and its sender may have been sent other values meanwhile.
    pub waited: bool,
    /// Going down: how far upstream had applied this node's own changes when it sent this one.
    pub confirmed: Seq,
    /// Upstream has applied part of an upload that it has not yet confirmed.
    pub upload_unfinished: bool,
    /// What an administrator decided about the question that this change raised.
    pub answer: Option<(Question, Answer)>,
}

/// Why a change cannot be merged without more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Question {
    /// It removes this node's row. `edited` if the row has an edit that the deletion did not see.
    Deletion { edited: bool },
    /// Two rows have one key.
    Collision,
    /// Both nodes had this key when they were enrolled, and the rows differ.
    Difference,
    /// Both edited a column, and the table's rule is `review`.
    Conflict,
    /// A restored node has counted on from an older total, and what it has forgotten may or may not be in the new.
    Recount,
    /// It has some columns of a row that this node lacks.
    Incomplete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Answer {
    /// Delete, or take the incoming edit. Of two rows, upstream's stays.
    Approve,
    /// Keep this node's row and send it to the others.
    Reject,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Merged {
    /// The key's tracking afterwards, if it changes.
    pub tracked: Option<Tracked>,
    pub effect: Effect,
    pub losses: Vec<Loss>,
    /// The edits, by position, whose value is to be a counter's sum instead. The caller sets their prints.
    pub sums: Vec<(usize, Amount)>,
}

/// What must happen to the real row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Effect {
    #[default]
    None,
    Insert,
    /// The positions of the change's edits that are to be written.
    Update(Vec<usize>),
    /// Whether this needs review is the caller's rule.
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The incoming edit at this position lost to this node's value, or to a deletion.
    Theirs(usize),
    /// This node's value lost to the incoming edit at this position.
    Ours(usize),
    /// The incoming deletion lost to an edit that it had not seen.
    TheirDeletion,
    /// The incoming row lost whole, by an administrator's decision.
    TheirRow,
}

/// The tracking that [`merge`] gives a row without counters whose key is not tracked. It depends on little else, and so
/// can be worked out before the transaction begins.
pub fn merge_new(theirs: &Change, link: Link, seq: Seq) -> Option<Tracked> {
    let context = Context {
        link,
        seq,
        counters: &[],
        now: Stamp::NONE,
        conflicts: Conflicts::default(),
        differences: Differences::default(),
        serial_key: false,
        automatic: &[],
        waited: false,
        confirmed: Seq(0),
        upload_unfinished: false,
        answer: None,
    };
    merge(None, theirs, &context).ok()?.tracked
}

pub fn merge(ours: Option<&Tracked>, theirs: &Change, context: &Context<'_>) -> Result<Merged, Question> {
    let downward = context.link == Link::Upstream;
    let named = ours.filter(|_| !downward).and_then(|ours| copies::name_original(theirs, ours));
    let theirs = named.as_ref().unwrap_or(theirs);
    let merge = Merge { theirs, context, downward };
    match ours {
        None => merge.take_row(None),
        Some(ours) if ours.lineage.birth == theirs.lineage.birth => merge.same_birth(ours),
        Some(ours) if downward && ours.lineage.copy_of(&theirs.lineage) => merge.onto_copy(ours),
        Some(ours) if !downward && theirs.lineage.copy_of(&ours.lineage) => merge.onto_original(ours),
        Some(ours) => merge.other_birth(ours),
    }
}

struct Merge<'a> {
    theirs: &'a Change,
    context: &'a Context<'a>,
    /// The change comes from upstream.
    downward: bool,
}

impl Merge<'_> {
    fn same_birth(&self, ours: &Tracked) -> Result<Merged, Question> {
        let order = self.theirs.lineage.age().cmp(&ours.lineage.age());
        let mut merged = match (ours.alive(), !self.theirs.lineage.dead, order) {
            (true, true, _) => self.columns(ours, order == Ordering::Greater)?,
            (true, false, Ordering::Greater) => return self.deletion(ours),
            (false, _, Ordering::Greater) => return self.take_row(Some(ours)),
            _ => self.overtaken(ours),
        };
        if self.theirs.lineage.former.iter().any(|gone| !ours.lineage.replaces(*gone)) {
            let row = merged.tracked.get_or_insert_with(|| ours.clone());
            row.lineage.replace(&self.theirs.lineage);
            row.mark = self.received(row.mark, row.mark.stamp);
            // The mark may have stood for a deletion that the sender has yet to get.
            row.mark.resend(self.context.link, self.context.seq);
        }
        Ok(merged)
    }

    fn other_birth(&self, ours: &Tracked) -> Result<Merged, Question> {
        let (our, their) = (&ours.lineage, &self.theirs.lineage);
        let (ours_replaced, theirs_replaced) = (their.follows(our), our.follows(their));
        // A row that was copied before enrolment must not return because the original has been deleted since.
        let copies = !ours_replaced && !theirs_replaced && our.enrolled_with(their);
        match (ours_replaced || our.dead, theirs_replaced || their.dead) {
            (false, false) => self.two_rows(ours),
            (false, true) if copies && self.downward => self.deletion(ours),
            (false, true) => Ok(self.overtaken(ours)),
            (true, false) if copies && !self.downward && their.found => self.settle(ours, Question::Difference),
            (true, false) if our.dead => self.take_row(Some(ours)),
            (true, false) => self.replacement(ours),
            (true, true) if !our.dead => self.deletion(ours),
            (true, true) if ours_replaced && !theirs_replaced => self.take_row(Some(ours)),
            (true, true) => Ok(self.overtaken(ours)),
        }
    }

    fn answer(&self, question: Question) -> Option<Answer> {
        if question == Question::Difference && self.context.differences == Differences::Upstream {
            return Some(Answer::Approve);
        }
        match (self.context.answer?, question) {
            // Approving a deletion does not cover an edit made since.
            ((Question::Deletion { edited: false }, Answer::Approve), Question::Deletion { edited: true }) => None,
            ((Question::Deletion { .. }, answer), Question::Deletion { .. }) => Some(answer),
            ((asked, answer), _) => (asked == question).then_some(answer),
        }
    }

    fn received(&self, mark: Mark, stamp: Stamp) -> Mark {
        let Context { link, seq, waited, .. } = *self.context;
        let mut mark = mark.received(stamp, link, seq);
        // While it waited, a node below may have been sent other values, and a restored one above has forgotten it.
        if waited && (!self.downward || self.theirs.offered) {
            mark.resend(link, seq);
        }
        mark
    }

    fn automatic(&self, edit: &Edit) -> bool {
        self.context.automatic.get(edit.slot) == Some(&true)
    }

    /// Whether this node's value is one that the sender had not seen when it made the change.
    fn unseen(&self, mark: &Mark, edit: &Edit) -> bool {
        if mark.stamp == edit.stamp || mark.stamp == Stamp::NONE {
            false
        } else if self.downward {
            let confirmed = edit.confirmed.unwrap_or(self.context.confirmed);
            mark.up > confirmed || (self.theirs.offered && confirmed == Seq(0) && mark.stamp > edit.stamp)
        } else {
            mark.stamp != edit.base
                && mark.stamp != Stamp::ADOPTED
                && (self.theirs.offered || mark.via != Some(self.context.link))
        }
    }

    fn any_unseen(&self, ours: &Tracked) -> bool {
        self.theirs.edits.iter().any(|edit| {
            let mark = ours.cell(edit.slot).mark;
            // Upstream confirms an edit that reached it after the deletion, but could not apply it.
            let too_late = self.downward && mark.up > Seq(0) && mark.stamp > edit.stamp;
            too_late || self.unseen(&mark, edit)
        })
    }

    /// The change is about a row or a life that is over. Upstream logs the edits in it.
    fn overtaken(&self, ours: &Tracked) -> Merged {
        let losses = match (self.downward, self.theirs.lineage.dead) {
            (true, _) => Vec::new(),
            (false, true) if ours.alive() && ours.lineage.birth == self.theirs.lineage.birth => {
                vec![Loss::TheirDeletion]
            }
            (false, true) => Vec::new(),
            (false, false) => {
                let new = |edit: &Edit| edit.stamp != edit.base && edit.stamp != ours.cell(edit.slot).mark.stamp;
                let edits = self.theirs.edits.iter().enumerate();
                edits.filter(|(_, edit)| new(edit) && !self.automatic(edit)).map(|(at, _)| Loss::Theirs(at)).collect()
            }
        };
        Merged { losses, ..Merged::default() }
    }

    /// The incoming row or tombstone, whole, in place of whatever the key had.
    fn take_row(&self, ours: Option<&Tracked>) -> Result<Merged, Question> {
        let theirs = self.theirs;
        if !theirs.whole {
            return Err(Question::Incomplete);
        }
        let was_alive = ours.is_some_and(Tracked::alive);
        let mut row = Tracked {
            lineage: theirs.lineage.clone(),
            mark: self.received(Mark::default(), theirs.stamp),
            cells: ours.filter(|_| was_alive).map_or_else(
                || vec![Cell::default(); theirs.edits.last().map_or(0, |edit| edit.slot + 1)],
                |ours| ours.cells.clone(),
            ),
            moved_to: theirs.moved_to.as_ref().map(Key::of),
            content: Vec::new(),
            // A new life goes on counting where the last one stopped.
            counters: ours
                .filter(|it| it.lineage.birth == theirs.lineage.birth)
                .map_or_else(Vec::new, |it| it.counters.clone()),
        };
        let (mut differing, mut sums) = (Vec::new(), Vec::new());
        for (at, edit) in theirs.edits.iter().enumerate() {
            let (old, print) = (ours.map(|ours| ours.cell(edit.slot)).unwrap_or_default(), Print::of(&edit.value));
            if was_alive && old.print != print {
                differing.push(at);
            }
            let cell = row.cell_mut(edit.slot);
            (cell.mark, cell.print) = (self.received(old.mark, edit.stamp), print);
            if theirs.lineage.dead {
                continue;
            } else if self.context.counters.contains(&edit.slot)
                && let Some((ours, theirs)) = self.counters(&row, edit)
            {
                let counter = if row.stored_counter(edit.slot).is_some() { ours.join(&theirs) } else { theirs.clone() };
                sums.extend(counter.amount().map(|sum| (at, sum)));
                self.keep_counter(&mut row, edit.slot, counter, &theirs);
            } else if !row.counters.is_empty() {
                row.set_counter(edit.slot, None);
            }
        }
        if theirs.lineage.dead {
            // Its sender has the tombstone, unless it was restored since, or took this row for its copy's successor.
            row.mark.echo &= theirs.offered || ours.is_some_and(|ours| !ours.lineage.former.is_empty());
            row.bury();
        }
        // The sender must learn which births are gone, or it could bring one of them back.
        if ours.is_some_and(|ours| row.lineage.succeed(&ours.lineage, self.downward)) {
            row.mark.resend(self.context.link, self.context.seq);
        }
        let effect = match (was_alive, row.alive()) {
            (false, true) => Effect::Insert,
            (true, false) => Effect::Delete,
            _ => update(differing),
        };
        Ok(Merged { tracked: Some(row), effect, losses: Vec::new(), sums })
    }

    fn deletion(&self, ours: &Tracked) -> Result<Merged, Question> {
        let copy = ours.lineage.birth != self.theirs.lineage.birth && !self.theirs.lineage.replaces(ours.lineage.birth);
        let edited = copy || self.any_unseen(ours);
        let question = Question::Deletion { edited };
        match self.answer(question) {
            Some(Answer::Reject) => Ok(self.keep(ours, Vec::new())),
            _ if edited && !self.downward => Ok(self.keep(ours, vec![Loss::TheirDeletion])),
            None if edited => Err(question),
            _ if self.theirs.lineage.dead => self.take_row(Some(ours)),
            // Each of the two rows has replaced the other somewhere, so both are gone.
            _ => {
                let mut row = Tracked::fold(Some(ours), None, self.context.now, self.context.seq).unwrap_or_default();
                row.lineage.replace(&self.theirs.lineage);
                Ok(Merged { tracked: Some(row), effect: Effect::Delete, ..Merged::default() })
            }
        }
    }

    /// The key was deleted and inserted again.
    fn replacement(&self, ours: &Tracked) -> Result<Merged, Question> {
        let overruled = self.downward && ours.lineage.found && self.context.differences == Differences::Upstream;
        // A row that was there before joining has newer stamps than its original without anyone having edited it.
        let unseen = |edit: &Edit| self.unseen(&ours.cell(edit.slot).mark, edit);
        let edited = if self.downward && ours.lineage.found {
            self.theirs.edits.iter().any(unseen)
        } else {
            self.any_unseen(ours)
        };
        if !self.theirs.whole || overruled || !edited {
            return self.take_row(Some(ours));
        }
        if !self.downward {
            return self.settle(ours, Question::Collision);
        }
        let question = Question::Deletion { edited: true };
        match self.answer(question).ok_or(question)? {
            Answer::Approve => self.take_row(Some(ours)),
            Answer::Reject => Ok(self.keep(ours, vec![Loss::TheirRow])),
        }
    }

    /// Makes this node's row outlive the incoming change, and sends it whole to every neighbour.
    fn keep(&self, ours: &Tracked, losses: Vec<Loss>) -> Merged {
        let (theirs, Context { now, seq, .. }) = (self.theirs, *self.context);
        let mut row = Tracked { mark: ours.mark.edited(now.after(theirs.stamp), seq), ..ours.clone() };
        if ours.lineage.birth == theirs.lineage.birth {
            row.lineage.life = theirs.lineage.life.saturating_add(1);
        } else {
            let gone = theirs.lineage.former.iter().chain(&ours.lineage.former);
            row.lineage.birth = gone.fold(row.mark.stamp, |birth, gone| birth.after(*gone));
            (row.lineage.found, row.lineage.life, row.mark.stamp) = (false, 0, row.lineage.birth);
            row.lineage.replace(&ours.lineage);
        }
        row.lineage.replace(&theirs.lineage);
        if self.downward {
            // Upstream's tombstone has these stamps, and none of this node's edits since.
            for edit in &theirs.edits {
                let mark = &mut row.cell_mut(edit.slot).mark;
                (mark.base, mark.up) = (edit.stamp, if mark.stamp == edit.stamp { Seq(0) } else { seq });
            }
        }
        Merged { tracked: Some(row), losses, ..Merged::default() }
    }

    /// Two births that know nothing of each other.
    fn two_rows(&self, ours: &Tracked) -> Result<Merged, Question> {
        if !self.theirs.whole {
            return Err(Question::Incomplete);
        }
        let copies = ours.lineage.enrolled_with(&self.theirs.lineage);
        let same = |edit: &Edit| self.automatic(edit) || ours.cell(edit.slot).print == Print::of(&edit.value);
        if !((copies || !self.context.serial_key) && self.theirs.edits.iter().all(same)) {
            return self.settle(ours, if copies { Question::Difference } else { Question::Collision });
        }
        if !self.downward {
            return Ok(Merged::default());
        }
        // One row, which goes by upstream's birth from now on. Upstream need not hear of it.
        let alias = Tracked { lineage: self.theirs.lineage.clone(), counters: Vec::new(), ..ours.clone() };
        let mut merged = self.take_row(Some(&alias))?;
        // Nodes below may have it under the old one.
        merged.tracked.iter_mut().for_each(|row| _ = row.lineage.replace(&ours.lineage));
        Ok(merged)
    }

    /// Two rows stay two until an administrator says that they are one, and then upstream's stands.
    fn settle(&self, ours: &Tracked, question: Question) -> Result<Merged, Question> {
        match self.answer(question) {
            Some(Answer::Approve) if self.downward => self.take_row(Some(ours)),
            Some(Answer::Approve) if ours.alive() && self.theirs.lineage.replaces(ours.lineage.birth) => {
                Ok(self.keep(ours, vec![Loss::TheirRow]))
            }
            Some(Answer::Approve) => {
                let mut row = Tracked { mark: ours.mark.edited(self.context.now, self.context.seq), ..ours.clone() };
                row.lineage.replace(&self.theirs.lineage);
                Ok(Merged { tracked: Some(row), losses: vec![Loss::TheirRow], ..Merged::default() })
            }
            _ => Err(question),
        }
    }
}

fn update(edits: Vec<usize>) -> Effect {
    if edits.is_empty() { Effect::None } else { Effect::Update(edits) }
}
