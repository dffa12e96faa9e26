//! The paths that a change touches. A `Changes` is always complete: a partial diff is an error.

mod list;
mod patch;
mod path;
mod set;

pub use list::FileList;
pub use patch::from_patch;
pub use path::{joined, link_target, normalise};
pub use set::{Changes, ChangesError, MAX_FILES};
