//! A column whose changes add up: a base, and a running total for each node that has changed it.
//!
//! Totals travel, never deltas, and only its own node writes one. So nothing counts twice, however often and by
//! whatever way it arrives.

use serde::{Deserialize, Serialize};

use crate::bytes::{Damaged, Decoded, Reader, put_bytes};
use crate::{NodeId, Stamp, Value};

/// An exact number, in units of 10^-18.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Amount(i128);

const SCALE: usize = 18;
const ONE: i128 = 10_i128.pow(SCALE as u32);

impl Amount {
    /// `None` for NULL, for text that is no number, and from 10^19 on.
    pub fn of(value: &Value) -> Option<Self> {
        let text = match value {
            Value::Int(_) | Value::Float(_) | Value::Decimal(_) | Value::Text(_) => value.to_string(),
            _ => return None,
        };
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let units: i128 = format!("{whole}{fraction:0<SCALE$.SCALE$}").parse().ok().filter(|_| !text.is_empty())?;
        (units.unsigned_abs() < 10 * ONE.pow(2).unsigned_abs()).then_some(Self(units))
    }

    pub(crate) fn scaled(digits: i64, scale: u32) -> Option<Self> {
        i128::from(digits).checked_mul(10_i128.pow((SCALE as u32).checked_sub(scale)?)).map(Self)
    }

    /// The shortest exact spelling.
    pub fn value(self) -> Value {
        match i64::try_from(self.0 / ONE) {
            Ok(whole) if self.0 % ONE == 0 => Value::Int(whole),
            _ => {
                let (sign, units, one) = (if self.0 < 0 { "-" } else { "" }, self.0.unsigned_abs(), ONE.unsigned_abs());
                let digits = format!("{sign}{}.{:0SCALE$}", units / one, units % one);
                Value::Decimal(digits.trim_end_matches('0').trim_end_matches('.').into())
            }
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// One node's total at one time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Total {
    time: i64,
    sum: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Share {
    node: NodeId,
    total: Total,
    /// The last total that was known to have left the node. One between the two is from a history that it has lost.
    prior: Total,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counter {
    /// The edit that set the base.
    stamp: Stamp,
    /// `None` while the column holds no number.
    base: Option<Amount>,
    /// Sorted by node.
    shares: Vec<Share>,
}

impl Counter {
    /// A value that nobody has added to.
    pub fn new(base: Option<Amount>, stamp: Stamp) -> Self {
        Self { stamp, base, shares: Vec::new() }
    }

    /// Whether it says no more than its value and stamp do.
    pub fn is_plain(&self) -> bool {
        self.shares.is_empty()
    }

    fn sum(&self) -> Amount {
        self.shares.iter().fold(Amount(0), |sum, share| sum.plus(share.total.sum))
    }

    pub fn amount(&self) -> Option<Amount> {
        self.base.map(|base| base.plus(self.sum()))
    }

    /// The newest change in it.
    pub fn latest(&self) -> Stamp {
        self.shares.iter().map(|it| Stamp { time: it.total.time, node: it.node }).fold(self.stamp, Stamp::max)
    }

    /// Notes that the column was changed here. `sent` if this node's last change has left it.
    pub fn record(&mut self, new: Option<Amount>, stamp: Stamp, sent: bool) {
        let (Some(new), Some(old)) = (new, self.amount()) else {
            (self.base, self.stamp) = (new.map(|new| new.minus(self.sum())), stamp);
            return;
        };
        let at = self.shares.binary_search_by_key(&stamp.node, |share| share.node).unwrap_or_else(|at| {
            self.shares.insert(at, Share { node: stamp.node, total: Total::default(), prior: Total::default() });
            at
        });
        let share = &mut self.shares[at];
        share.prior = if sent { share.total } else { share.prior };
        share.total = Total { time: stamp.time, sum: share.total.sum.plus(new.minus(old)) };
    }

    /// All that either knows.
    pub fn join(&self, other: &Self) -> Self {
        let mut shares: Vec<Share> = self.shares.iter().chain(&other.shares).copied().collect();
        shares.sort_unstable_by_key(|share| (share.node, std::cmp::Reverse((share.total, share.prior))));
        shares.dedup_by_key(|share| share.node);
        let (stamp, base) = (self.stamp, self.base).max((other.stamp, other.base));
        Self { stamp, base, shares }
    }

    /// What [`Counter::join`] leaves out because a node was restored and then went on counting from an older total.
    pub fn forgotten(&self, other: &Self) -> Option<Amount> {
        let pairs = self.shares.iter().filter_map(|a| Some((a, other.shares.iter().find(|b| b.node == a.node)?)));
        let forks = pairs.filter_map(|(a, b)| {
            let (old, new) = if a.total < b.total { (a, b) } else { (b, a) };
            (new.prior.time < old.total.time && old.total.time < new.total.time)
                .then(|| old.total.sum.minus(new.prior.sum))
        });
        forks.reduce(Amount::plus)
    }

    /// The amount with `more` in it.
    pub fn amount_with(&self, more: Amount) -> Option<Amount> {
        self.amount().map(|amount| amount.plus(more))
    }

    /// Keeps the evidence of an `earlier` state that has not been merged, though its sender takes it for sent.
    pub(crate) fn absorb(&mut self, earlier: &Self) {
        *self = self.join(earlier);
        for share in &mut self.shares {
            let priors = earlier.shares.iter().filter(|old| old.node == share.node).map(|old| old.prior);
            share.prior = priors.fold(share.prior, Total::min);
        }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        put_bytes(out, &postcard::to_stdvec(self).unwrap_or_default());
    }

    pub(crate) fn decode(from: &mut Reader<'_>) -> Decoded<Self> {
        postcard::from_bytes(from.bytes()?).map_err(|_| Damaged("a counter does not decode"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amount(text: &str) -> Option<Amount> {
        Amount::of(&Value::Decimal(text.into()))
    }

    fn sold(mut counter: Counter, node: u64, time: i64, left: &str) -> Counter {
        counter.record(amount(left), Stamp { time, node: NodeId(node) }, true);
        counter
    }

    #[test]
    fn amounts_are_exact() {
        for text in ["-0.5", "12345678901234567.000000000000000001", "0.1"] {
            assert_eq!(amount(text).unwrap().value(), Value::Decimal(text.into()));
        }
        assert_eq!(amount("-7.00").unwrap().value(), Value::Int(-7));
        assert_eq!([amount("NaN"), amount(""), amount("10000000000000000000")], [None; 3]);
    }

    #[test]
    fn changes_add_up_once_in_any_order() {
        let start = Counter::new(amount("10"), Stamp { time: 1, node: NodeId(1) });
        let (a, b) = (sold(start.clone(), 2, 5, "8.5"), sold(start, 3, 4, "7"));
        assert_eq!(a.join(&b).join(&a).join(&b).amount(), amount("5.5"));
        assert_eq!(a.join(&b), b.join(&a));
        assert_eq!(a.forgotten(&b), None);
    }

    #[test]
    fn a_total_from_a_lost_history_is_told_from_an_older_one() {
        let backup = sold(Counter::new(amount("10"), Stamp::NONE), 2, 5, "9");
        let (lost, restored) = (sold(backup.clone(), 2, 6, "6"), sold(backup.clone(), 2, 7, "8"));
        assert_eq!(lost.forgotten(&restored), amount("-3"));
        assert_eq!(backup.forgotten(&restored), None);
    }
}
