//! Who may waive a failure, and what the command has to say.

use std::collections::BTreeSet;

use super::comment::{WaiveCommand, waiver_line};
use crate::rules::{Rules, Waivers};
use crate::sha::Sha;
use crate::text::{quoted, shorten};

/// The record has to fit a check's text.
const REASON_BYTES: usize = 400;
pub const MOST_WAIVERS: usize = 10;
const MOST_NAME_BYTES: usize = 1000;

/// What someone may do in the repository, least first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Role {
    Read,
    Write,
    Maintain,
    Admin,
}

/// `allowed` is from the target's rules, and `rules` are the gate's. Gives the components and the reason.
pub fn check(
    command: &WaiveCommand,
    role: Role,
    allowed: Waivers,
    head: &Sha,
    rules: &Rules,
) -> Result<(BTreeSet<String>, String), String> {
    let least = match allowed {
        Waivers::None => return Err("the target branch's rules allow no `waivers`".into()),
        Waivers::Write => Role::Write,
        Waivers::Maintain => Role::Maintain,
        Waivers::Admin => Role::Admin,
    };
    if role < least {
        return Err(format!("a waiver takes the role `{}` or a higher one", allowed.name()));
    }
    let line = waiver_line(head, "NAME");
    if Sha::parse(&command.head).as_ref() != Some(head) {
        return Err(format!("a waiver takes the head's whole id, which is now: {line}"));
    }
    let ids = crate::plan::requested(rules, &command.names)?;
    let names = BTreeSet::from_iter(ids.iter().map(|&id| rules.components[id].name.clone()));
    if names.is_empty() || names.iter().any(|name| !command.names.contains(name.as_str())) {
        return Err(format!("name each component to waive: {line}"));
    }
    if let Some(&id) = ids.iter().find(|&&id| rules.components[id].job.is_none()) {
        let name = quoted(&rules.components[id].name);
        return Err(format!("{name} has no run of its own; name the component whose run failed"));
    }
    if command.names.len() > MOST_NAME_BYTES {
        return Err(format!("one waiver takes {MOST_NAME_BYTES} bytes of names; split it"));
    }
    if command.reason.is_empty() {
        return Err("a waiver needs a reason, on the lines after the command".into());
    }
    Ok((names, shorten(&command.reason, REASON_BYTES).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::comment::{CommentCommand, parse};
    use crate::gate::examples::sha;

    #[test]
    fn which_waivers_are_taken() {
        use Role::{Admin, Write};
        let rules = "components: {a: {pipeline: 1}, b: {pipeline: 2}, lib: {paths: lib}}";
        let rules = Rules::parse("", rules.as_bytes()).unwrap();
        let on = Waivers::Maintain;
        for (story, text, role, allowed, expected) in [
            (
                "names and a reason",
                "HEAD a, b\r\n\r\nThe rack moved.\r\n",
                Admin,
                on,
                "The rack moved.",
            ),
            ("none by default", "HEAD a\nwhy", Admin, Waivers::None, "allow no"),
            ("none from too low a role", "HEAD a\nwhy", Write, on, "`maintain` or a higher"),
            ("none for a short id", "aaaaaaa a\nwhy", Admin, on, "whole id"),
            ("none for an unknown name", "HEAD c\nwhy", Admin, on, "`c`"),
            ("none for everything at once", "HEAD all\nwhy", Admin, on, "name each"),
            ("none for nothing", "HEAD\nwhy", Admin, on, "name each"),
            ("none for what has no run", "HEAD lib\nwhy", Admin, on, "no run of its own"),
            ("none without a reason", "HEAD a\n \n", Admin, on, "needs a reason"),
        ] {
            let text = format!("/azure-ci waive {}", text.replace("HEAD", sha('a').as_str()));
            let Some(Ok(CommentCommand::Waive(command))) = parse(&text) else { panic!("{story}") };
            let result = check(&command, role, allowed, &sha('a'), &rules);
            assert_eq!(result.is_ok(), story.starts_with("names"), "{story}");
            let words = result.map_or_else(|mistake| mistake, |(_, reason)| reason);
            assert!(words.contains(expected), "{story}: {words}");
        }
    }
}
