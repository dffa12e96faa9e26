//! The rules file, read and checked.

mod budget;
mod change;
mod choices;
mod component;
mod edges;
mod event;
mod failures;
mod file;
mod job;
mod matrix;
mod read_component;
mod start;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod values;
mod when;

pub use change::RulesChange;
pub use choices::{Reach, Unowned};
pub use component::{Component, Values, filled};
pub use event::{Event, Occasion};
pub use failures::{RetryOn, Waivers};
pub use file::{DEFAULT_PATH, MAX_BYTES, Rules, RulesError};
pub use job::{Job, Pipeline};
pub use matrix::{Axis, Row};
pub use start::{RunAs, StartedBy};
pub use syntax::schema;
pub use template::Placeholder;
