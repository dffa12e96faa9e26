//! Many wildcards, tried on one name at once.
//!
//! globset finds plain prefixes and suffixes in one pass, but turns any other glob into a regular
//! expression, and thousands of those take minutes. So it only gets one plain piece of each
//! wildcard, the one that fewest others share, and what it finds is then confirmed.

use std::cell::OnceCell;
use std::collections::HashMap;

use globset::{Glob, GlobSet, GlobSetBuilder};

use super::wildcard::Wildcard;

/// The wildcards that may come next at one node of the index, each with a value.
#[derive(Debug, Default)]
pub struct WildcardSet {
    members: Vec<(Wildcard, usize)>,
    sieve: OnceCell<Option<Box<Sieve>>>,
}

impl WildcardSet {
    /// Below this, trying each is quicker than compiling them.
    const WORTH_COMPILING: usize = 16;

    pub fn push(&mut self, wildcard: Wildcard, value: usize) {
        self.members.push((wildcard, value));
    }

    pub fn values(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(|(_, value)| *value)
    }

    /// Returns how many wildcards it had to try.
    pub fn matching(&self, name: &str, found: &mut Vec<usize>) -> usize {
        let confirm =
            |(wildcard, value): &(Wildcard, usize)| wildcard.matches(name).then_some(*value);
        // globset treats a trailing dot, and on Windows a backslash, as more than a character.
        let is_plain = || !name.ends_with('.') && !name.contains('\\');
        let worthwhile = self.members.len() >= Self::WORTH_COMPILING && is_plain();
        let compile = || Sieve::new(self.members.iter().map(|(wildcard, _)| wildcard)).ok();
        match worthwhile.then(|| self.sieve.get_or_init(|| compile().map(Box::new))) {
            Some(Some(sieve)) => {
                let candidates = sieve.candidates(name);
                found.extend(candidates.iter().filter_map(|&at| confirm(&self.members[at])));
                candidates.len()
            }
            _ => {
                found.extend(self.members.iter().filter_map(confirm));
                self.members.len()
            }
        }
    }
}

/// A piece of plain text, and where a matching name must have it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Clue {
    Start(String),
    End(String),
    Anywhere(String),
}

fn clues(wildcard: &Wildcard) -> Vec<Clue> {
    let pieces = wildcard.pieces();
    let last = pieces.len() - 1;
    let clue = |(at, piece)| match at {
        0 => Clue::Start(piece),
        _ if at == last => Clue::End(piece),
        _ => Clue::Anywhere(piece),
    };
    // Escaping these would make globset fall back to a regular expression.
    let is_usable = |piece: &str| !piece.is_empty() && !piece.contains(['{', '}', ']']);
    pieces.into_iter().enumerate().filter(|(_, piece)| is_usable(piece)).map(clue).collect()
}

/// Narrows a list of wildcards down to the positions of those that may match.
#[derive(Debug)]
struct Sieve {
    at_either_end: Globs,
    /// Prefixes, to be tried from each character of a name.
    anywhere: Globs,
    without_clue: Vec<usize>,
}

impl Sieve {
    fn new<'a>(wildcards: impl Iterator<Item = &'a Wildcard>) -> Result<Self, globset::Error> {
        let all: Vec<Vec<Clue>> = wildcards.map(clues).collect();
        let mut sharers: HashMap<&Clue, usize> = HashMap::new();
        all.iter().flatten().for_each(|clue| *sharers.entry(clue).or_default() += 1);
        let mut at_either_end = vec![];
        let mut anywhere = vec![];
        let mut without_clue = vec![];
        for (at, clues) in all.iter().enumerate() {
            match clues.iter().min_by_key(|&clue| (sharers[clue], clue)) {
                Some(Clue::Start(piece)) => at_either_end.push((format!("{piece}*"), at)),
                Some(Clue::End(piece)) => at_either_end.push((format!("*{piece}"), at)),
                Some(Clue::Anywhere(piece)) => anywhere.push((format!("{piece}*"), at)),
                None => without_clue.push(at),
            }
        }
        Ok(Self {
            at_either_end: Globs::new(at_either_end)?,
            anywhere: Globs::new(anywhere)?,
            without_clue,
        })
    }

    fn candidates(&self, name: &str) -> Vec<usize> {
        let mut found = self.without_clue.clone();
        found.extend(self.at_either_end.matching(name));
        if !self.anywhere.set.is_empty() {
            found.extend(
                name.char_indices().flat_map(|(at, _)| self.anywhere.matching(&name[at..])),
            );
            found.sort_unstable();
            found.dedup();
        }
        found
    }
}

#[derive(Debug)]
struct Globs {
    set: GlobSet,
    positions: Vec<usize>,
}

impl Globs {
    fn new(globs: Vec<(String, usize)>) -> Result<Self, globset::Error> {
        let mut builder = GlobSetBuilder::new();
        for (glob, _) in &globs {
            builder.add(Glob::new(glob)?);
        }
        Ok(Self { set: builder.build()?, positions: globs.iter().map(|(_, at)| *at).collect() })
    }

    fn matching(&self, name: &str) -> impl Iterator<Item = usize> {
        self.set.matches(name).into_iter().map(|index| self.positions[index])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sieve_loses_no_match() {
        let letters = ["a", "b", ".", "ö", "]", ",", "!", "-"];
        let parts = [&letters[..], &["*", "*", "*", "?", "[aö]"]].concat();
        let mut matched = 0;
        for seed in 0..40 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let mut text = |from: &[&str]| -> String {
                (0..dice.usize(1..6)).map(|_| *dice.choice(from).unwrap()).collect()
            };
            let wildcards =
                Vec::from_iter((0..80).map(|_| Wildcard::parse(&text(&parts)).unwrap()));
            let mut set = WildcardSet::default();
            wildcards.iter().enumerate().for_each(|(at, wildcard)| set.push(wildcard.clone(), at));
            for name in (0..200).map(|_| text(&letters)) {
                let mut found = Vec::new();
                set.matching(&name, &mut found);
                found.sort_unstable();
                let expected = (0..wildcards.len()).filter(|&at| wildcards[at].matches(&name));
                assert_eq!(found, Vec::from_iter(expected), "seed {seed}: {name}");
                matched += found.len();
            }
            assert!(set.sieve.get().is_some_and(Option::is_some));
        }
        assert!(matched > 10_000, "only {matched} matches were compared");
    }
}
