//! What is stored outside, on runs and on checks, and what follows from it.
//!
//! Every format here carries a version, and every later release must read it.

pub mod comment;
mod history;
mod mark;
mod observed_run;
mod record;
mod subject;
mod tracked_run;

pub use history::{Floor, GateCheck, InheritedState};
pub use mark::{CheckKind, CheckMark, Mark, Retry, Scope};
pub use observed_run::{Found, ObservedRun, Start, SystemTraits, Unmarked};
pub use record::{DetailLevel, Drafts, Options, PerRunChecks};
pub use record::{Forced, Ledger, Owner, Record, RetryRequest, RulesSource, Source};
pub use subject::{Key, Origin, Subject};
pub use tracked_run::{TrackedRun, Unsettled};
