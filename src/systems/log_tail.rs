//! The last lines of a log, fit to be shown.

use crate::net::Log;

/// Of one run.
pub const MOST_PROBLEMS: usize = 100;
/// How many of a run's logs are read for its report, and for `retry-on`.
pub const SHOWN_LOGS: usize = 3;
pub const MATCHED_LOGS: usize = 20;

pub const LINES: usize = 30;
/// Enough of a log's end to hold those lines.
pub const BYTES: usize = 32 << 10;

/// `is_cut` says that `text` may begin in the middle of a line, and so of a secret.
pub fn clean(log: &Log, text: &str, is_cut: bool) -> Vec<String> {
    let lines = Vec::from_iter(text.trim_end().lines().skip(is_cut.into()));
    let last = &lines[lines.len().saturating_sub(LINES)..];
    last.iter().map(|line| plain(log, without_timestamp(line))).collect()
}

/// Without colour codes or secrets, and with only the last state of a progress bar.
pub fn plain(log: &Log, text: &str) -> String {
    let lines = text.lines().map(|line| line.trim_end().rsplit('\r').next().unwrap_or_default());
    let text = Vec::from_iter(lines).join("\n");
    log.redact(&anstream::adapter::strip_str(&text).to_string())
}

pub fn without_timestamp(line: &str) -> &str {
    let line = line.trim_start_matches('\u{feff}');
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    if first.trim_matches(['[', ']']).parse::<jiff::Timestamp>().is_ok() { rest } else { line }
}
