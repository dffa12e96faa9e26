//! A first rules file, drafted from a repository's Azure pipelines.
//!
//! The draft must be safe to merge: it never runs a pipeline on an event for which Azure did not.

mod completion;
mod conditions;
mod draft;
mod draft_component;
mod draft_workflow;
mod path_filter;
mod path_filters;
mod render;
mod summary;
#[cfg(test)]
mod tests;
mod trigger_paths;

pub use draft::{Draft, DraftOptions};
pub use draft_workflow::workflow;
pub use render::rules_text;
pub use summary::summary;
