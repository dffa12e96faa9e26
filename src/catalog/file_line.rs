//! A place in the repository, for messages.

use std::fmt;

use crate::text::printable;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileLine {
    pub path: String,
    pub line: Option<usize>,
}

impl fmt::Display for FileLine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", printable(&self.path))?;
        self.line.map_or(Ok(()), |line| write!(out, ":{line}"))
    }
}
