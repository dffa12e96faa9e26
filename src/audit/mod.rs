//! The rules held against the repository: its files, and its Azure pipelines.

mod disagreements;
mod dispatched_events;
mod pattern_use;
mod pipeline_files;
mod same_runs;
#[cfg(test)]
mod tests;

pub use disagreements::{PipelineAudit, reported_statuses};
pub use dispatched_events::DispatchedEvents;
pub use pattern_use::{IdleCause, IdlePattern, PatternAudit, respelled};
pub use pipeline_files::PipelineFiles;
pub use same_runs::same_runs;
