//! From rules and changes to a plan: what runs, in what order, and why.
//!
//! Files go to their owners (`owners`), the change spreads along the graph (`selection`), and the
//! selected pipelines become runs (`stages`). `planner` puts the three together.

mod impact;
mod limits;
mod owners;
mod planner;
mod request;
mod selection;
mod stages;
#[cfg(test)]
mod tests;

pub use impact::{Impact, impact};
pub use limits::TooLarge;
pub use owners::{Files, Owners};
pub use planner::{Plan, PlannedComponent};
pub use request::{Request, requested};
pub use selection::Reason;
pub use stages::{Run, RunId, Stage, StageId};
