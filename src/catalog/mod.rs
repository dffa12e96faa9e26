//! A repository's Azure pipelines, as their files and their project describe them.
//!
//! `init` drafts rules from this catalog, and `validate` holds the rules against it.

mod branches;
mod classify;
mod collect;
mod file_line;
mod includes;
mod pipeline;
pub mod pipeline_names;
mod project_pipeline;
mod references;
mod resources;
mod signs;
#[cfg(test)]
pub mod tests;
mod triggers;

pub use branches::BranchFilter;
pub use collect::Catalog;
pub use file_line::FileLine;
pub use pipeline::RepoPipeline;
pub use project_pipeline::{ProjectPipeline, TriggerSetting, pipelines_of};
pub use resources::PipelineResource;
pub use triggers::{AzureTrigger, TriggerFilters, WrittenPath, WrittenPaths};
