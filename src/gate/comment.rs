//! The `/azure-ci` commands.

use crate::sha::Sha;
use crate::text::{quoted, suggestion};

const PREFIX: &str = "/azure-ci";

#[derive(Clone, Debug, PartialEq)]
pub enum CommentCommand {
    Retry,
    Cancel,
    Run { approves: Option<Sha>, names: String },
}

/// `None` unless the comment begins with a command, so that a quoted one does nothing.
pub fn parse(comment: &str) -> Option<Result<CommentCommand, String>> {
    let (prefix, rest) = first_word(comment.trim_start().lines().next()?);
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
        _ => Err(format!(
            "unknown command {}; {}",
            quoted(verb),
            suggestion(verb, ["run", "retry", "cancel"])
        )),
    })
}

pub fn approval(head: &Sha) -> String {
    format!("{PREFIX} run {head}")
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
