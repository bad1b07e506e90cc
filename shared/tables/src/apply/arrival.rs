//! An incoming change in this node's terms: its slots, and values that its columns hold.

use std::collections::BTreeMap;

use branchline_model::{Change, Column, Engine, Key, Row, Value, ZeroDates, fit, is_zero_date};

use crate::catalog::{Synced, precision};
use crate::state::waiting::Reason;

/// Sorted by key, by position in the catalog.
pub type Arrivals = BTreeMap<usize, Vec<Arrival>>;

#[derive(Clone, Debug)]
pub struct Arrival {
    pub key: Key,
    pub change: Change,
    /// The first value that its column cannot hold. That one stays as it came.
    pub misfit: Option<Box<Reason>>,
    /// The key is one of those, so it names no row here.
    pub homeless: bool,
    /// The key would fit here, but go back to the sender as another.
    pub astray: bool,
}

impl Arrival {
    /// `rounded` is told of each slot in which a value loses fractions of a second.
    pub fn new(table: &Synced, engine: Engine, mut change: Change, mut rounded: impl FnMut(usize)) -> Self {
        let mut misfit = table.fit_key(&mut change.key, engine).err();
        let homeless = misfit.is_some();
        if change.moved_to.as_mut().is_some_and(|key| table.fit_key(key, engine).is_err()) {
            change.moved_to = None;
        }
        change.edits.retain(|edit| table.writable(edit.slot).is_some());
        for edit in change.edits.iter_mut().filter(|_| !change.lineage.dead) {
            let (Some(at), Some(column)) = (table.slots[edit.slot], table.column(edit.slot)) else { continue };
            if loses_fraction(&edit.value, column) {
                rounded(edit.slot);
            }
            let Err(cause) = table.fit(&mut edit.value, at, engine) else { continue };
            if table.rules.zero_dates == ZeroDates::Null && column.nullable && is_zero_date(&edit.value) {
                edit.value = Value::Null;
            } else if misfit.is_none() {
                misfit = Some(Reason::Misfit { column: column.name.clone(), cause: cause.0 });
            }
        }
        Self { key: Key::of(&change.key), change, misfit: misfit.map(Box::new), homeless, astray: false }
    }

    /// Adds an `earlier` change to the same row.
    pub fn absorb(&mut self, earlier: Change, table: &Synced, engine: Engine) {
        self.change.absorb(earlier);
        if !self.homeless {
            *self = Self::new(table, engine, std::mem::take(&mut self.change), |_| {});
        }
    }

    /// Holds the row if its key would go back to the sender as another than `sent`, and so name another row there.
    pub fn check_way_back(&mut self, table: &Synced, sent: Row, theirs: &[Column], engine: Engine) {
        let columns = table.key_columns().zip(theirs);
        let lost = self.change.key.iter().zip(&sent).zip(columns).find(|((ours, sent), (_, column))| {
            let mut back = (*ours).clone();
            ours != sent && (fit(&mut back, column, engine).is_err() || back != **sent)
        });
        if let Some(((ours, _), (column, _))) = lost {
            let cause = format!("it would be spelled {ours} here, and a key must stay exactly as it is");
            self.misfit = Some(Box::new(Reason::Misfit { column: column.name.clone(), cause }));
            (self.key, self.change.key, self.homeless, self.astray) = (Key::of(&sent), sent, true, true);
        }
    }
}

impl Synced {
    /// Fits all of a key, or leaves it as it was.
    pub fn fit_key(&self, key: &mut Row, engine: Engine) -> Result<(), Reason> {
        if key.len() != self.key_width() {
            return Err(Reason::refused("Its key has another number of columns than the key here."));
        }
        let sent = (key.len() > 1).then(|| key.clone());
        let fitted =
            key.iter_mut().zip(&self.target.key).zip(self.key_columns()).try_for_each(|((value, at), column)| {
                let misfit = |cause: &str| Reason::Misfit { column: column.name.clone(), cause: cause.into() };
                if value.is_null() {
                    return Err(misfit("a key cannot be NULL"));
                } else if loses_fraction(value, column) {
                    return Err(misfit("it keeps fewer digits of a second than this key has"));
                }
                self.fit(value, *at, engine).map_err(|cause| misfit(&cause.0))
            });
        fitted.inspect_err(|_| sent.into_iter().for_each(|sent| *key = sent))
    }
}

fn loses_fraction(value: &Value, column: &Column) -> bool {
    let Some(digits) = precision(column) else { return false };
    match value {
        Value::Time(micros) | Value::DateTime(micros) | Value::Instant(micros) => {
            micros % 10_i64.pow(6 - u32::from(digits)) != 0
        }
        Value::Text(text) => text.split_once('.').is_some_and(|(_, fraction)| {
            fraction.bytes().take_while(u8::is_ascii_digit).skip(digits.into()).any(|digit| digit != b'0')
        }),
        _ => false,
    }
}
