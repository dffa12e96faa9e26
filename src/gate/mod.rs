//! What a gate decides, and what it stores on runs and on checks. Nothing here does I/O.
//!
//! Every stored format carries a version, and every later release must read it.

mod attempt_notes;
pub mod availability;
pub mod comment;
pub mod due;
#[cfg(test)]
mod examples;
pub mod finish;
mod given;
mod history;
mod ledger;
pub mod lost_starts;
mod mark;
mod observed_run;
mod ownership;
mod pull;
mod record;
pub mod reuse;
mod status;
mod subject;
mod tracked_run;
mod tracker;
mod unsettled;
pub mod waive_command;
pub mod waiver;

pub use finish::{Authority, Decision, Halt, Mode, Stop, WhenReplaced};
pub use history::{GateCheck, InheritedState};
pub use ledger::{Ledger, RetryRequest};
pub use mark::{CheckKind, CheckMark, Mark, Retry, Scope};
pub use observed_run::{Found, ObservedRun, Start, SystemTraits, Unmarked};
pub use ownership::{OwnGate, Ownership, Proof};
pub use pull::{Pull, Superseded};
pub use record::{DetailLevel, Drafts, Options, PerRunChecks, Since};
pub use record::{Owner, Record, RulesFrom, RulesSource};
pub use status::{CommitStatus, StatusState, gate_to_repeat};
pub use subject::{Key, Origin, Subject};
pub use tracked_run::TrackedRun;
pub use tracker::{SystemName, Tracker};
