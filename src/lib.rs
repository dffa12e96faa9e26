//! Runs the pipelines that a change calls for, behind one GitHub check.
//!
//! This crate is a program. Its only stable Rust item is [`main`].

// The core: no I/O, no clock, no environment.
mod audit;
mod catalog;
mod changes;
mod diagnostic;
mod digest;
mod discovery;
mod explanation;
mod gate;
mod graph;
mod import;
mod matcher;
mod plan;
mod replay;
mod report;
mod rules;
mod schedule;
mod sha;
mod text;
mod time;
mod yaml;

// The edges.
mod action;
mod cli;
mod dispatch;
mod error;
mod git;
mod github;
mod host;
mod native;
mod net;
mod systems;

pub use cli::main;

/// For this crate's own simulation. Not covered by the compatibility promise.
#[doc(hidden)]
pub mod seam {
    pub use crate::action::{Finished, run_action};
    pub use crate::host::{Host, SendError};
}

#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
