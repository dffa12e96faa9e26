//! Why a command could not do its job.

use crate::changes::ChangesError;
use crate::plan::TooLarge;
use crate::rules::RulesError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A process's exit status.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Passed = 0,
    DidNotPass = 1,
    Unable = 2,
}

/// Every message names its cause and, where there is one, the fix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A mistake in an argument, an input or a file.
    #[error("{0}")]
    Input(String),
    #[error(transparent)]
    Rules(#[from] RulesError),
    #[error(transparent)]
    Changes(#[from] ChangesError),
    /// The inputs give no access to a service: it does not accept who we are, or is not at that address.
    #[error("{0}")]
    Credential(String),
    /// A service understood the request and said no.
    #[error("{message}")]
    Refused { status: u16, message: String },
    /// No usable answer came. Asking later may work, and a write may have had its effect.
    #[error("{0}")]
    Unavailable(String),
    /// A call was held up, and had no effect. Its reasons are to be checked before it is made again.
    #[error("{0}")]
    Deferred(String),
    #[error("interrupted by a signal")]
    Interrupted,
}

impl From<TooLarge> for Error {
    fn from(bound: TooLarge) -> Self {
        Self::Input(bound.to_string())
    }
}

impl Error {
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }
}

/// Turns "not found" into `None`.
pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.status() == Some(404) => Ok(None),
        other => other.map(Some),
    }
}
