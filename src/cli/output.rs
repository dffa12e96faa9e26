//! Standard output.

use std::io::Write;

use crate::error::{Error, Result};

/// Writes to standard output, in colour only on a terminal.
pub fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    finished_printing(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

/// A reader that stops early, as `head` does, is no error.
pub fn finished_printing(result: std::io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::Input(format!("the output cannot be written: {error}")))
        }
        _ => Ok(()),
    }
}
