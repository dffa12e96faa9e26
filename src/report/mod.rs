//! Plans and results as text, for people and for programs.

mod annotation;
mod baseline;
mod details;
mod escape;
mod grid;
pub mod json;
pub mod markdown;
pub mod mermaid;
mod page;
pub mod terminal;
mod view;
mod wording;

pub use annotation::{Annotation, annotations};
pub use baseline::{Baseline, Overlap};
pub use details::{Details, Issue, NamedLink, Problem};
pub use escape::{code, fenced, link};
pub use view::{Conclusion, Link, RunView};
