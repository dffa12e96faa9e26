//! The action, one short story at a time.

mod budgets;
mod comments;
mod credentials;
mod details;
mod diffs;
mod events;
mod forks;
mod inputs;
mod jenkins;
mod matrices;
mod merges;
mod other_systems;
mod ownership;
mod process;
mod queueing;
mod retries;
mod reuse;
mod rules_in_force;
mod story;
mod superseding;
mod sweep;
mod sweep_trouble;
mod timeouts;
mod trouble;
mod verdicts;
mod workflows;
