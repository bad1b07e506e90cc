//! Values, schemas, stamps, the merge and the order of writes. No I/O and no clock: everything here is a pure function.

mod alias;
mod bytes;
mod change;
mod chunk;
mod counter;
mod fit;
mod key;
mod lineage;
mod merge;
mod names;
mod order;
mod page;
mod print;
mod rules;
mod schema;
mod stamp;
mod tracked;
mod value;

pub use alias::{alias, id_at_birth};
pub use bytes::Damaged;
pub use change::{Audience, Change, Edit};
pub use chunk::{ChunkWriter, read_chunk};
pub use counter::{Amount, Counter};
pub use fit::{Misfit, fit, is_zero_date, respelled};
pub use key::Key;
pub use lineage::Lineage;
pub use merge::{Answer, Context, Effect, Loss, Merged, Question, merge, merge_new};
pub use names::{find_table, loose_name, match_names, match_tables};
pub use order::{Layer, in_layers, in_order};
pub use page::Page;
pub use print::Print;
pub use rules::*;
pub use schema::*;
pub use stamp::*;
pub use tracked::{Cell, Mark, Sighting, Tracked};
pub use value::{MICROS_PER_DAY, MICROS_PER_SECOND, Row, Value};
