//! Plans and results as text, for people and for programs.

mod details;
mod escape;
pub mod json;
pub mod markdown;
mod matrix;
pub mod mermaid;
mod page;
pub mod terminal;
mod view;
mod wording;

pub use details::{Annotation, Details, Issue, Place, Problem, annotations};
pub use escape::{code, fenced};
pub use view::{Conclusion, Link, RunView};
