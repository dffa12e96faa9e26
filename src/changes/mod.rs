//! The paths that a change touches. A `Changes` is always complete: a partial diff is an error.

mod list;
mod patch;
mod set;
mod sort;

pub use list::{from_list, normalise};
pub use patch::from_patch;
pub use set::{Changes, ChangesError, MAX_FILES};
