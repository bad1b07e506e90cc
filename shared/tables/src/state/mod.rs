//! Everything that is stored in the synced database. Changing any of it means a new format in `head`.

pub mod head;
pub mod history;
pub mod journal;
pub mod neighbour;
pub mod pages;
pub mod records;
pub mod revision;
pub mod roster;
pub mod waiting;
