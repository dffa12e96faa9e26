//! Runs the pipelines that a change calls for, behind one GitHub check.

mod host;

#[doc(hidden)]
pub mod seam {
    pub use crate::host::{Host, SendError};
}
