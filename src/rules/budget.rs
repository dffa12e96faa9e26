//! A bound on what a small file can grow into through defaults, aliases, braces and matrices.

use crate::diagnostic::Diagnostic;
use crate::yaml::Node;

/// A name or a matrix value takes about this many times more memory once read than its `weight`.
const GROWTH: usize = 8;

/// The bytes that are left.
pub struct Budget(usize);

impl Budget {
    pub fn new() -> Self {
        Self(256 << 20)
    }

    /// To be called before the memory is taken.
    pub fn spend(&mut self, bytes: usize, cause: &Node) -> Result<(), Diagnostic> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| {
            Diagnostic::at(
                cause.span,
                "the rules are over 256 MiB once defaults, braces and matrices are expanded",
            )
            .help("make the defaults or the matrices smaller")
        })?;
        Ok(())
    }

    /// For a list or map of which each component keeps a copy of its own.
    pub fn spend_on_copy(&mut self, node: &Node) -> Result<(), Diagnostic> {
        self.spend(node.weight.saturating_mul(GROWTH), node)
    }
}
