//! The one place where gates end: a job's own, and those that other jobs have left.

mod leftovers;
mod others;
mod own;
mod unopened;

pub use leftovers::Leftovers;
pub use others::{
    close_run_checks, end_earlier, end_former_heads, end_replaced, end_superseded, end_unfinished,
};
pub use own::Finisher;
pub use unopened::withdraw;
