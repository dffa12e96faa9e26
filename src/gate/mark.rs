//! The marks by which runs and checks are known to be ours: words of `[a-z0-9]`, joined by `-`.

use std::fmt;

use jiff::Timestamp;

use super::subject::{Key, Origin};
use crate::digest::Digest;
use crate::sha::Sha;

const FAMILY: &str = "dac";
const VERSION: &str = "dac1";

/// One repository and one check name. Marks of another scope are someone else's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scope(Digest);

impl Scope {
    pub fn new(repository: &str, check_name: &str) -> Self {
        Self(Digest::of([&repository.to_lowercase(), check_name]))
    }

    /// On each run that a sweep may still have to look at.
    pub fn open_tag(self) -> String {
        format!("{self}-open")
    }

    /// Whether this is a mark of any scope or version.
    pub fn is_any_mark(text: &str) -> bool {
        text.strip_prefix(FAMILY).is_some_and(|rest| {
            rest.split('-').next().is_some_and(|version| version.parse::<u32>().is_ok())
        })
    }

    /// The words that follow the scope at the start of `text`.
    fn words(self, text: &str) -> Option<Vec<&str>> {
        let rest = text.strip_prefix(&format!("{self}-"))?;
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '-').unwrap_or(rest.len());
        Some(rest[..end].split('-').collect())
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{VERSION}-{}", self.0)
    }
}

/// Says what a run was started for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub key: Key,
    /// Of the run's name and of what it sends.
    pub definition: Digest,
    /// Counted from 1.
    pub attempt: u32,
}

impl Mark {
    pub fn tag(&self, scope: Scope) -> String {
        let Self { key: Key { origin, head, target_digest }, definition, attempt } = self;
        format!("{scope}-{origin}-{head}-{target_digest}-{definition}-{attempt}")
    }

    pub fn from_tag(scope: Scope, tag: &str) -> Option<Self> {
        Self::from_words(&scope.words(tag)?)
    }

    /// For systems that do not know which commit a run builds.
    pub fn dispatch_id(&self, scope: Scope, commit: &Sha) -> String {
        format!("{}-{commit}", self.tag(scope))
    }

    /// The mark and the commit of a dispatch id anywhere in `text`.
    pub fn find_in(scope: Scope, text: &str) -> Option<(Self, Sha)> {
        let words = scope.words(&text[text.find(&scope.to_string())?..])?;
        let mark = Self::from_words(words.get(..5)?)?;
        let commit = Sha::parse(words.get(5)?.get(..mark.key.head.as_str().len())?)?;
        Some((mark, commit))
    }

    fn from_words(words: &[&str]) -> Option<Self> {
        let [origin, head, target_digest, definition, attempt] = words else { return None };
        Some(Self {
            key: Key {
                origin: Origin::parse(origin)?,
                head: Sha::parse(head)?,
                target_digest: target_digest.parse().ok()?,
            },
            definition: definition.parse().ok()?,
            attempt: attempt.parse().ok()?,
        })
    }
}

/// Put on an Azure run before it is retried in place, which changes neither its id nor its queue time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Retry {
    pub attempt: u32,
    pub asked: Timestamp,
    /// Of the earlier attempt's finish time. While the run shows that, the retry has not begun.
    pub replaces: Digest,
}

impl Retry {
    pub fn tag(&self, scope: Scope) -> String {
        format!("{scope}-try-{}-{}-{}", self.attempt, self.asked.as_millisecond(), self.replaces)
    }

    pub fn from_tag(scope: Scope, tag: &str) -> Option<Self> {
        let ["try", attempt, asked, replaces] = scope.words(tag)?[..] else { return None };
        Some(Self {
            attempt: attempt.parse().ok()?,
            asked: Timestamp::from_millisecond(asked.parse().ok()?).ok()?,
            replaces: replaces.parse().ok()?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CheckKind {
    Gate,
    Run,
}

/// A check's `external_id`.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckMark {
    pub kind: CheckKind,
    pub key: Key,
    /// Tells this check from any other, should the reply to its creation be lost.
    pub nonce: u64,
}

impl CheckMark {
    pub fn external_id(&self, scope: Scope) -> String {
        let kind = if self.kind == CheckKind::Gate { "gate" } else { "run" };
        format!("{scope}-{kind}-{}-{}-{:016x}", self.key.origin, self.key.target_digest, self.nonce)
    }

    /// `head` is the commit that the check is on.
    pub fn parse(scope: Scope, head: &Sha, external_id: &str) -> Option<Self> {
        let [kind, origin, target_digest, nonce] = scope.words(external_id)?[..] else {
            return None;
        };
        Some(Self {
            kind: match kind {
                "gate" => CheckKind::Gate,
                "run" => CheckKind::Run,
                _ => return None,
            },
            key: Key {
                origin: Origin::parse(origin)?,
                head: head.clone(),
                target_digest: target_digest.parse().ok()?,
            },
            nonce: u64::from_str_radix(nonce, 16).ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::Subject;

    fn mark() -> Mark {
        let subject = Subject::pull_request(7, Sha::parse(&"a".repeat(40)).unwrap(), "main");
        Mark { key: subject.key(), definition: Digest::of(["d"]), attempt: 2 }
    }

    #[test]
    fn a_mark_is_read_only_in_its_own_scope() {
        let (ours, theirs) = (Scope::new("Acme/Mono", "CI"), Scope::new("acme/mono", "Other"));
        let tag = mark().tag(ours);
        assert_eq!(Mark::from_tag(Scope::new("acme/mono", "CI"), &tag), Some(mark()));
        assert_eq!(Mark::from_tag(theirs, &tag), None);
        assert_eq!(Mark::from_tag(ours, &ours.open_tag()), None);
        assert!(Scope::is_any_mark(&tag) && !Scope::is_any_mark("dachshund-1"));
    }

    #[test]
    fn a_dispatch_id_is_found_amid_other_text() {
        let (scope, commit) = (Scope::new("acme/mono", "CI"), Sha::parse(&"b".repeat(40)).unwrap());
        let id = mark().dispatch_id(scope, &commit);
        for title in [format!("Größe [{id}]"), format!("x{id}-linux"), format!("{id}linux")] {
            assert_eq!(Mark::find_in(scope, &title), Some((mark(), commit.clone())));
        }
        assert_eq!(Mark::find_in(scope, &id[..id.len() - 1]), None);
    }
}
