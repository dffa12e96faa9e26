//! What a repository's manifests say depends on what, and whether the rules carry it.
//!
//! 1. Each of the [`readers`] turns one build tool's manifests into edges between units. A unit is a
//!    project, a plain folder, or one file, such as a template or a lock file.
//! 2. [`coverage`] works out which components hold the files of each unit, and which build it.
//! 3. [`drift`] finds the edges along which a change would not reach a component, for `validate`.
//!    [`additions`] adds what is needed for there to be none, for `init`.
//!
//! Nothing is run, and no condition is evaluated: an edge that holds on any platform or in any
//! configuration counts. A gate never reads manifests; it plans from the rules alone.

mod additions;
mod coverage;
mod dependencies;
mod drift;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod paths;
mod readers;
#[cfg(test)]
mod tests;
mod units;

pub use additions::{Addition, Outline, complete};
pub use dependencies::{Dependencies, Include, Pipelines};
pub use drift::{Declared, Drift, Gap};
pub use readers::{ListedGraph, is_manifest};
pub use units::{Skipped, Tool};
