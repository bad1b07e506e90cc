//! Runs between this node and a neighbour. Downstream always dials and asks; upstream only answers.

mod carry;
mod compare;
mod live;
mod outcome;
pub(crate) mod protocol;
mod rounds;
mod session;
mod split;
mod wait;
mod work;

pub(crate) use carry::{Carrier, Order};
pub(crate) use compare::{both_rows, explain, verify};
pub(crate) use live::keep_live;
pub(crate) use outcome::held_from;
pub(crate) use rounds::{Ways, run_once};
pub(crate) use session::reach;
pub(crate) use wait::{news, wake_each_other};
pub(crate) use work::Work;
