//! A repository's Azure pipelines, as their files and their project describe them.
//!
//! `init` drafts rules from this catalog, and `validate` holds the rules against it.

mod branches;
mod classify;
mod collect;
mod includes;
pub mod names;
mod pipeline;
mod project;
mod references;
mod resources;
mod signs;
#[cfg(test)]
pub mod tests;
mod triggers;

pub use branches::BranchFilter;
pub use collect::Catalog;
pub use pipeline::{Location, RepoPipeline};
pub use project::{ProjectPipeline, TriggerSetting, pipelines_of};
pub use resources::PipelineResource;
pub use triggers::{AzureTrigger, TriggerFilters, WrittenPath, WrittenPaths};
