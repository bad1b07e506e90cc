//! What a row looked like when last seen, and the step that brings that up to date with the real row.

use crate::{Amount, Counter, Key, Lineage, Link, NodeId, Print, Row, Seq, Stamp};

/// The last change to one column, or to a row's existence, and who has yet to hear of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub stamp: Stamp,
    /// The last stamp that came from upstream.
    pub base: Stamp,
    /// Downstream nodes whose cursor is below this have not had it.
    pub down: Seq,
    /// The same for upstream. 0 if upstream has it.
    pub up: Seq,
    /// The link it came by; none if it was made here.
    pub via: Option<Link>,
    /// The downstream node that it came from must be told of it too.
    pub echo: bool,
}

impl Mark {
    /// The mark after an edit made here.
    pub fn edited(self, stamp: Stamp, seq: Seq) -> Self {
        Self { stamp: stamp.after(self.stamp), base: self.base, down: seq, up: seq, via: None, echo: false }
    }

    /// The mark after taking `stamp` from a link.
    pub fn received(self, stamp: Stamp, link: Link, seq: Seq) -> Self {
        let (base, up) = if link == Link::Upstream { (stamp, Seq(0)) } else { (self.base, seq) };
        Self { stamp, base, down: seq, up, via: Some(link), echo: false }
    }

    /// Sends the same change over `link` again, even if it came that way.
    pub fn resend(&mut self, link: Link, seq: Seq) {
        if link == Link::Upstream {
            self.up = seq;
        } else {
            self.down = seq;
            self.echo |= self.via == Some(link);
        }
    }

    /// Whether the node at `link`, whose cursor is `after`, has yet to get this.
    pub fn due(&self, link: Link, after: Seq) -> bool {
        match link {
            Link::Upstream => self.up > after,
            Link::Downstream(_) => self.down > after && (self.echo || self.via != Some(link)),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub mark: Mark,
    pub print: Print,
}

/// One key's tracking. Columns outside the key are numbered by *slot*, which a migration never changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tracked {
    pub lineage: Lineage,
    /// The last change to `lineage`.
    pub mark: Mark,
    /// By slot. A tombstone keeps the marks, so that an edit which the deletion did not see can be told.
    pub cells: Vec<Cell>,
    /// Where the row went, if this tombstone comes from a changed key.
    pub moved_to: Option<Key>,
    /// The values by slot, in a table without a key, where nothing else can find the row.
    pub content: Row,
    /// By slot, for counters of which print and stamp do not tell all.
    pub counters: Vec<(usize, Counter)>,
}

/// A row as it is now.
#[derive(Clone, Copy, Debug)]
pub struct Sighting<'a> {
    /// By slot, and `None` for a slot whose column is gone.
    pub prints: &'a [Option<Print>],
    /// By slot: what a row shows in a column that was added and never set.
    pub unset: &'a [Print],
    /// Slots of columns that came as others went, and so may be those under new names: each with the earlier slot.
    pub heirs: &'a [(usize, usize)],
    /// The key was deleted and inserted again since the last fold.
    pub reinserted: bool,
    /// Tracking of this table is only beginning.
    pub found: bool,
    /// When it was inserted, if it is new. A restored database that folds it again gives it the same birth.
    pub born: i64,
    /// The slots that are counters, each with its number.
    pub amounts: &'a [(usize, Option<Amount>)],
    /// Changes up to here have left this node.
    pub sent: Seq,
}

impl Tracked {
    pub fn alive(&self) -> bool {
        !self.lineage.dead
    }

    pub fn cell(&self, slot: usize) -> Cell {
        self.cells.get(slot).copied().unwrap_or_default()
    }

    #[inline]
    pub fn cell_mut(&mut self, slot: usize) -> &mut Cell {
        if self.cells.len() <= slot {
            self.cells.resize(slot + 1, Cell::default());
        }
        &mut self.cells[slot]
    }

    pub fn marks(&self) -> impl Iterator<Item = &Mark> {
        [&self.mark].into_iter().chain(self.cells.iter().map(|cell| &cell.mark))
    }

    pub fn due(&self, link: Link, after: Seq) -> bool {
        self.mark.due(link, after) || (self.alive() && self.cells.iter().any(|cell| cell.mark.due(link, after)))
    }

    /// The newest edit to the row.
    pub fn latest(&self) -> Stamp {
        self.marks().map(|mark| mark.stamp).max().unwrap_or_default()
    }

    /// The tracking of a key after comparing it with the real row, or `None` if nothing differs.
    pub fn fold(old: Option<&Self>, row: Option<Sighting<'_>>, stamp: Stamp, seq: Seq) -> Option<Self> {
        match (old, row) {
            (Some(old), Some(row)) if old.alive() => match old.edited(row, stamp, seq)? {
                edited if row.reinserted && edited.cells != old.cells => Some(Self::born(Some(old), row, stamp, seq)),
                edited => Some(edited),
            },
            (_, Some(row)) => Some(Self::born(old, row, stamp, seq)),
            (Some(old), None) if old.alive() => {
                let mut tombstone = Self { mark: old.mark.edited(stamp.after(old.latest()), seq), ..old.clone() };
                tombstone.bury();
                Some(tombstone)
            }
            (_, None) => None,
        }
    }

    pub(crate) fn bury(&mut self) {
        self.lineage.dead = true;
        self.content = Row::new();
        self.cells.iter_mut().for_each(|cell| cell.print = Print::NULL);
    }

    fn born(old: Option<&Self>, row: Sighting<'_>, stamp: Stamp, seq: Seq) -> Self {
        let birth = Stamp { time: row.born.min(stamp.time), ..stamp };
        let mut lineage = Lineage { birth, found: row.found, ..Lineage::default() };
        if let Some(old) = old {
            lineage.birth = old.lineage.former.iter().fold(birth.after(old.latest()), |birth, gone| birth.after(*gone));
            lineage.replace(&old.lineage);
        }
        let mark = Mark::default().edited(stamp.max(lineage.birth), seq);
        let cells = row.prints.iter().enumerate().map(|(slot, print)| Cell {
            mark: Mark { base: old.map_or(Stamp::NONE, |old| old.cell(slot).mark.base), ..mark },
            print: print.unwrap_or_default(),
        });
        let mut new = Self { lineage, mark, cells: cells.collect(), ..Self::default() };
        row.amounts.iter().for_each(|(slot, amount)| new.remember_amount(*slot, *amount));
        new
    }

    fn edited(&self, row: Sighting<'_>, stamp: Stamp, seq: Seq) -> Option<Self> {
        let mut new: Option<Self> = None;
        for (slot, print) in row.prints.iter().enumerate() {
            let Some(print) = *print else { continue };
            // An added column that nobody has set is no edit: it must not win over a value set elsewhere.
            let unset = |slot: usize| row.unset.get(slot).copied().unwrap_or_default();
            if print != self.cells.get(slot).map_or_else(|| unset(slot), |cell| cell.print) {
                let new = new.get_or_insert_with(|| self.clone().widened(row.unset));
                if let Some((_, earlier)) =
                    row.heirs.iter().find(|it| it.0 == slot && new.cell(slot).mark.stamp == Stamp::NONE)
                {
                    let Cell { mark, print: was } = new.cell(*earlier);
                    *new.cell_mut(slot) = Cell { mark: Mark { up: seq, down: seq, ..mark }, print: was };
                    new.set_counter(slot, new.stored_counter(*earlier).cloned());
                    if was == print {
                        continue;
                    }
                }
                let (before, amount) = (new.cell(slot).mark, row.amounts.iter().find(|(counter, _)| *counter == slot));
                let mark = before.edited(stamp, seq);
                let counter = amount.map(|(_, amount)| {
                    let mut counter = new.counter(slot);
                    counter.record(*amount, mark.stamp, before.up <= row.sent);
                    counter
                });
                *new.cell_mut(slot) = Cell { mark, print };
                new.set_counter(slot, counter);
            }
        }
        for (slot, amount) in row.amounts {
            if amount.is_some() && new.as_ref().unwrap_or(self).counter(*slot).amount().is_none() {
                new.get_or_insert_with(|| self.clone().widened(row.unset)).remember_amount(*slot, *amount);
            }
        }
        new
    }

    pub fn stored_counter(&self, slot: usize) -> Option<&Counter> {
        self.counters.iter().find(|(at, _)| *at == slot).map(|(_, counter)| counter)
    }

    pub fn counter(&self, slot: usize) -> Counter {
        let Cell { mark, print } = self.cell(slot);
        self.stored_counter(slot).cloned().unwrap_or_else(|| Counter::new(print.amount(), mark.stamp))
    }

    pub(crate) fn set_counter(&mut self, slot: usize, counter: Option<Counter>) {
        self.counters.retain(|(at, _)| *at != slot);
        self.counters.extend(counter.map(|counter| (slot, counter)));
        self.counters.sort_unstable_by_key(|(at, _)| *at);
    }

    /// Keeps a counter's number if its print does not, since its next change is measured from there.
    pub fn remember_amount(&mut self, slot: usize, amount: Option<Amount>) {
        if amount.is_some() && self.counter(slot).amount().is_none() {
            let mut counter = self.counter(slot);
            counter.record(amount, self.cell(slot).mark.stamp, false);
            self.set_counter(slot, Some(counter));
        }
    }

    /// The tracking of a row that was found equal to the one that upstream had at `time`.
    pub fn adopted(&self, time: i64, seq: Seq) -> Self {
        let mark = Mark::default().received(Stamp::ADOPTED, Link::Upstream, seq);
        Self {
            lineage: Lineage { birth: Stamp { time, node: NodeId(0) }, found: true, ..Lineage::default() },
            mark,
            cells: self.cells.iter().map(|cell| Cell { mark, ..*cell }).collect(),
            counters: self.counters.iter().map(|(slot, it)| (*slot, Counter::new(it.amount(), mark.stamp))).collect(),
            ..Self::default()
        }
    }

    /// The same row under another name, of which no neighbour has heard.
    pub fn renamed(&self, seq: Seq) -> Self {
        let mut new = self.clone();
        for mark in new.cells.iter_mut().map(|cell| &mut cell.mark).chain([&mut new.mark]) {
            (mark.up, mark.down, mark.echo) = (seq, seq, true);
        }
        new
    }

    /// `new`, which is this tombstone's row brought back here, as the next life of the same birth.
    pub fn revived(&self, new: Self) -> Self {
        let lineage = Lineage { life: self.lineage.life.saturating_add(1), dead: false, ..self.lineage.clone() };
        Self { lineage, counters: self.counters.clone(), ..new }
    }

    /// With a cell for every column that was added since the row was last stored.
    pub fn widened(mut self, unset: &[Print]) -> Self {
        let added = unset.iter().skip(self.cells.len());
        self.cells.extend(added.map(|print| Cell { mark: Mark::default(), print: *print }));
        self
    }
}
