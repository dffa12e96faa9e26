//! What is stored outside, on runs and on checks, and what follows from it.
//!
//! Every format here carries a version, and every later release must read it.

pub mod comment;
mod history;
mod mark;
mod record;
mod sighting;
mod slot;
mod subject;

pub use history::{Floor, Memory, Past};
pub use mark::{CheckKind, CheckMark, Mark, Retry, Scope};
pub use record::{Ask, Forced, Ledger, Owner, Record, RulesSource, Source};
pub use record::{Depth, Drafts, Options, PerRunChecks};
pub use sighting::Sighting;
pub use slot::{Slot, Unsettled};
pub use subject::{Key, Origin, Subject};
