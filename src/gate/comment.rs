//! The `/azure-ci` commands.

use jiff::Timestamp;

use super::history::GateCheck;
use super::pull::Pull;
use super::subject::Key;
use crate::sha::Sha;
use crate::text::{quoted, suggestion};
use crate::time::{SECOND, later};

const PREFIX: &str = "/azure-ci";

#[derive(Clone, Debug, PartialEq)]
pub enum CommentCommand {
    Retry,
    Cancel,
    Run { approves: Option<Sha>, names: String },
    Waive(WaiveCommand),
}

/// `/azure-ci waive`, as it was typed.
#[derive(Clone, Debug, PartialEq)]
pub struct WaiveCommand {
    pub head: String,
    pub names: String,
    pub reason: String,
}

/// `None` unless the comment begins with a command, so that a quoted one does nothing.
pub fn parse(comment: &str) -> Option<Result<CommentCommand, String>> {
    let mut lines = comment.trim_start().lines();
    let (prefix, rest) = first_word(lines.next()?);
    if !prefix.eq_ignore_ascii_case(PREFIX) {
        return None;
    }
    let (verb, rest) = first_word(rest);
    Some(match (verb.to_ascii_lowercase().as_str(), rest) {
        ("retry", "") => Ok(CommentCommand::Retry),
        ("cancel", "") => Ok(CommentCommand::Cancel),
        ("retry" | "cancel", _) => {
            Err(format!("`{PREFIX} {verb}` takes nothing after it on its line"))
        }
        ("run", _) => {
            let (word, after) = first_word(rest);
            let approves = Sha::parse(word);
            let names = if approves.is_some() { after } else { rest };
            Ok(CommentCommand::Run { approves, names: names.to_owned() })
        }
        ("waive", _) => {
            let (head, names) = first_word(rest);
            let reason = Vec::from_iter(lines).join("\n").trim().to_owned();
            Ok(CommentCommand::Waive(WaiveCommand {
                head: head.into(),
                names: names.into(),
                reason,
            }))
        }
        _ => Err(format!(
            "unknown command {}; {}",
            quoted(verb),
            suggestion(verb, ["run", "retry", "cancel", "waive"])
        )),
    })
}

pub fn approval(head: &Sha) -> String {
    format!("{PREFIX} run {head}")
}

pub fn waiver_line(head: &Sha, names: &str) -> String {
    format!("{PREFIX} waive {head} {names}")
}

/// Whether a command that names no head was written before the pull request came to its present one.
/// Its job can wait long for a runner, or be re-run. `gates` are the head's.
pub fn is_late(
    command: &CommentCommand,
    written: Option<Timestamp>,
    pull: &Pull,
    gates: &[GateCheck],
) -> bool {
    let Some(written) = written else { return false };
    if matches!(command, CommentCommand::Run { approves: Some(_), .. } | CommentCommand::Waive(_)) {
        return false;
    }
    if let Some(since) = head_since(&pull.subject().key(), gates) {
        return since > written;
    }
    // No event has said when the head came. It was there by its first gate, or else by the last change.
    let latest = match gates.first() {
        Some(first) => first.record.as_ref().and_then(|record| record.pull_updated),
        None => pull.updated_at,
    };
    latest > Some(later(written, SECOND))
}

/// An approval or a waiver is for the target that its author saw. `to_github` puts one of our times on GitHub's clock.
pub fn has_seen_target(
    written: Option<Timestamp>,
    key: &Key,
    gates: &[GateCheck],
    to_github: impl Fn(Timestamp) -> Timestamp,
) -> bool {
    let for_target = gates.iter().filter(|gate| gate.mark.key == *key);
    let opened = for_target.clone().filter_map(|gate| Some(to_github(gate.record.as_ref()?.since)));
    let since = head_since(key, gates).or(opened.min());
    for_target.count() == gates.len()
        || since.is_some_and(|since| written.is_none_or(|it| since.as_second() <= it.as_second()))
}

fn head_since(key: &Key, gates: &[GateCheck]) -> Option<Timestamp> {
    let for_target = gates.iter().filter(|gate| gate.mark.key == *key);
    for_target.filter_map(|gate| gate.record.as_ref()?.head_since).max()
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_on_the_first_line_counts() {
        assert_eq!(parse("\n /azure-ci  retry \r\nflaky"), Some(Ok(CommentCommand::Retry)));
        for other in
            ["> /azure-ci retry", "try\n/azure-ci retry", "/azure-city run", "`/azure-ci run`", ""]
        {
            assert_eq!(parse(other), None, "{other}");
        }
        assert!(parse("/azure-ci rety").unwrap().unwrap_err().contains("`retry`"));
        assert!(parse("/azure-ci cancel a").unwrap().is_err());
    }

    #[test]
    fn only_a_whole_commit_id_approves() {
        let head = "AB".repeat(20);
        let run =
            |approves, names: &str| Some(Ok(CommentCommand::Run { approves, names: names.into() }));
        assert_eq!(parse(&format!("/azure-ci run {head} a b")), run(Sha::parse(&head), "a b"));
        assert_eq!(parse(&format!("/azure-ci run {}", &head[..39])), run(None, &head[..39]));
    }
}
