//! The marks by which runs and checks are known to be ours: words of `[a-z0-9]`, joined by `-`.

use std::fmt;
use std::time::Duration;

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

    /// On a run that was queued with our mark, but not as we asked.
    pub fn void_tag(self) -> String {
        format!("{self}-void")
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
    /// Of its filled values and the attempts that it waited for. Version 1.0 wrote none.
    pub given: Option<Digest>,
    /// Lets a sweep see that the run is within its time, without reading its gate.
    pub timeout: Option<Duration>,
}

impl Mark {
    pub fn new(key: Key, definition: Digest, attempt: u32) -> Self {
        Self { key, definition, attempt, given: None, timeout: None }
    }

    /// Leaves out what only some copies of a mark carry.
    pub fn is_same_attempt(&self, other: &Self) -> bool {
        (&self.key, self.definition, self.attempt) == (&other.key, other.definition, other.attempt)
    }

    pub fn tag(&self, scope: Scope) -> String {
        let Self { key: Key { origin, head, target_digest }, definition, attempt, .. } = self;
        format!("{scope}-{origin}-{head}-{target_digest}-{definition}-{attempt}")
    }

    pub fn given_tag(&self, scope: Scope) -> Option<String> {
        self.given.map(|given| format!("{scope}-given-{given}"))
    }

    /// Short tags for what `tag` does not hold, since version 1.0 reads no longer form of it.
    pub fn extra_tags(&self, scope: Scope) -> Vec<String> {
        let timeout = self.timeout.map(|limit| format!("{scope}-timeout-{}", limit.as_secs()));
        self.given_tag(scope).into_iter().chain(timeout).collect()
    }

    /// Adds what `extra_tags` wrote. Of several timeouts, the shortest holds.
    pub fn with_tags(mut self, scope: Scope, tags: &[String]) -> Self {
        for words in tags.iter().filter_map(|tag| scope.words(tag)) {
            match words[..] {
                ["given", digest] => self.given = self.given.or(digest.parse().ok()),
                ["timeout", seconds] => {
                    let tagged = seconds.parse().ok().map(Duration::from_secs);
                    self.timeout = self.timeout.into_iter().chain(tagged).min();
                }
                _ => {}
            }
        }
        self
    }

    pub fn from_tag(scope: Scope, tag: &str) -> Option<Self> {
        Self::from_words(&scope.words(tag)?)
    }

    /// `tag` in two, for a server that takes no tag so long.
    pub fn half_tags(&self, scope: Scope) -> [String; 2] {
        let Self { key: Key { origin, head, target_digest }, definition, attempt, .. } = self;
        [
            format!("{scope}-for-{origin}-{head}-{target_digest}"),
            format!("{scope}-as-{definition}-{attempt}"),
        ]
    }

    /// The least of the marks among `tags`, whole or in halves.
    pub fn from_tags(scope: Scope, tags: &[String]) -> Option<Self> {
        let half = |kind: &str| {
            let mut all = tags.iter().filter_map(|tag| scope.words(tag));
            all.find(|words| words.first() == Some(&kind)).map(|words| words[1..].to_vec())
        };
        let whole = tags.iter().filter_map(|tag| Self::from_tag(scope, tag)).min();
        whole.or_else(|| Self::from_words(&[half("for")?, half("as")?].concat()))
    }

    /// For systems that do not know which commit a run builds.
    pub fn dispatch_id(&self, scope: Scope, commit: &Sha) -> String {
        let given = self.given.map(|given| format!("-g{given}")).unwrap_or_default();
        format!("{}-{commit}{given}", self.tag(scope))
    }

    /// The mark and the commit of a dispatch id anywhere in `text`.
    pub fn find_in(scope: Scope, text: &str) -> Option<(Self, Sha)> {
        let words = scope.words(&text[text.find(&scope.to_string())?..])?;
        let mark = Self::from_words(words.get(..5)?)?;
        let commit = Sha::parse(words.get(5)?.get(..mark.key.head.as_str().len())?)?;
        let given = words.get(6).and_then(|word| word.strip_prefix('g')?.get(..16)?.parse().ok());
        Some((Self { given, ..mark }, commit))
    }

    fn from_words(words: &[&str]) -> Option<Self> {
        let [origin, head, target_digest, definition, attempt] = words else { return None };
        let key = Key {
            origin: Origin::parse(origin)?,
            head: Sha::parse(head)?,
            target_digest: target_digest.parse().ok()?,
        };
        Some(Self::new(key, definition.parse().ok()?, attempt.parse().ok()?))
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
        Mark::new(subject.key(), Digest::of(["d"]), 2)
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
    fn what_a_run_was_given_travels_in_tags_and_in_the_dispatch_id() {
        let (scope, commit) = (Scope::new("acme/mono", "CI"), Sha::parse(&"b".repeat(40)).unwrap());
        let given = Mark { given: Some(Digest::of(["g"])), ..mark() };
        let title = format!("{}linux", given.dispatch_id(scope, &commit));
        assert_eq!(Mark::find_in(scope, &title), Some((given.clone(), commit)));
        let timed = |seconds| Mark { timeout: Some(Duration::from_secs(seconds)), ..given.clone() };
        let tags = [timed(60).extra_tags(scope), timed(90).extra_tags(scope)].concat();
        assert_eq!(mark().with_tags(scope, &tags), timed(60));
    }

    #[test]
    fn a_mark_is_read_from_its_two_halves_and_not_from_one() {
        let scope = Scope::new("acme/mono", "CI");
        let Mark { key, definition, .. } = mark();
        let halves = [
            format!("{scope}-for-pr7-{}-{}", key.head, key.target_digest),
            format!("{scope}-as-{definition}-2"),
        ];
        assert_eq!(mark().half_tags(scope), halves);
        assert_eq!(Mark::from_tags(scope, &halves), Some(mark()));
        assert_eq!(Mark::from_tags(scope, &halves[1..]), None);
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
