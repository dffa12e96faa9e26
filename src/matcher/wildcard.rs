//! Wildcards within one path segment, singly and many at once.

use std::cell::OnceCell;
use std::ops::RangeInclusive;
use std::rc::Rc;

use globset::{Glob, GlobSet, GlobSetBuilder};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wildcard(Rc<[Token]>);

#[derive(Debug, PartialEq, Eq, Hash)]
enum Token {
    Character(char),
    Star,
    /// `?` is the negation of no ranges.
    Class {
        negated: bool,
        ranges: Box<[RangeInclusive<char>]>,
    },
}

/// The length of the `[…]` that `text` starts with. A `]` in first place is a member.
pub fn class_length(text: &str) -> Option<usize> {
    let members = text.strip_prefix('[')?;
    let members = members.strip_prefix(['!', '^']).unwrap_or(members);
    let (close, _) = members.char_indices().skip(1).find(|&(_, character)| character == ']')?;
    Some(text.len() - members.len() + close + 1)
}

impl Wildcard {
    pub fn parse(mut text: &str) -> Result<Self, &'static str> {
        let mut tokens = Vec::new();
        while let Some(character) = text.chars().next() {
            let mut length = character.len_utf8();
            tokens.push(match character {
                '*' => Token::Star,
                '?' => Token::Class { negated: true, ranges: Box::new([]) },
                '[' => {
                    length = class_length(text)
                        .ok_or("has a `[` without a `]`; write `[[]` to match the character")?;
                    class(&text[1..length - 1])?
                }
                _ => Token::Character(character),
            });
            text = &text[length..];
        }
        Ok(Self(tokens.into()))
    }

    fn matches(&self, name: &str) -> bool {
        let (mut tokens, mut rest) = (&self.0[..], name.chars());
        let mut last_star = None;
        loop {
            if let [Token::Star, after @ ..] = tokens {
                tokens = after;
                last_star = Some((tokens, rest.clone()));
                continue;
            }
            match (tokens, rest.next()) {
                ([], None) => return true,
                (_, None) => return false,
                ([token, after @ ..], Some(character)) if token.accepts(character) => {
                    tokens = after
                }
                _ => {
                    let Some((after, unread)) = &mut last_star else { return false };
                    unread.next();
                    (tokens, rest) = (*after, unread.clone());
                }
            }
        }
    }

    /// A glob for at least the same names. globset reads `?` and classes by byte, so they widen to `*`.
    fn widened(&self) -> String {
        let mut glob = String::new();
        for token in self.0.iter() {
            match token {
                Token::Character(character) if !"{}]".contains(*character) => glob.push(*character),
                _ if glob.ends_with('*') => {}
                _ => glob.push('*'),
            }
        }
        glob
    }
}

impl Token {
    fn accepts(&self, character: char) -> bool {
        match self {
            Self::Character(expected) => *expected == character,
            Self::Class { negated, ranges } => {
                ranges.iter().any(|range| range.contains(&character)) != *negated
            }
            Self::Star => true,
        }
    }
}

fn class(inside: &str) -> Result<Token, &'static str> {
    let members = inside.strip_prefix(['!', '^']);
    let characters: Vec<char> = members.unwrap_or(inside).chars().collect();
    let (mut rest, mut ranges) = (&characters[..], Vec::new());
    loop {
        rest = match rest {
            [first, '-', last, ..] if first > last => {
                return Err("has a range that runs backwards; write it like `[a-z]`");
            }
            [first, '-', last, after @ ..] => {
                ranges.push(*first..=*last);
                after
            }
            [only, after @ ..] => {
                ranges.push(*only..=*only);
                after
            }
            [] => return Ok(Token::Class { negated: members.is_some(), ranges: ranges.into() }),
        };
    }
}

/// The wildcards that may come next at one place in the index, each with a value.
#[derive(Debug, Default)]
pub struct WildcardSet {
    members: Vec<(Wildcard, usize)>,
    sieve: OnceCell<Option<Box<GlobSet>>>,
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

    pub fn matching(&self, name: &str, found: &mut Vec<usize>) {
        let confirm =
            |(wildcard, value): &(Wildcard, usize)| wildcard.matches(name).then_some(*value);
        // globset treats a trailing dot, and on Windows a backslash, as more than a character.
        let is_plain = || !name.ends_with('.') && !name.contains('\\');
        let worthwhile = self.members.len() >= Self::WORTH_COMPILING && is_plain();
        match worthwhile.then(|| self.sieve.get_or_init(|| self.compile())) {
            Some(Some(sieve)) => found.extend(
                sieve.matches(name).into_iter().filter_map(|index| confirm(&self.members[index])),
            ),
            _ => found.extend(self.members.iter().filter_map(confirm)),
        }
    }

    fn compile(&self) -> Option<Box<GlobSet>> {
        let mut builder = GlobSetBuilder::new();
        for (wildcard, _) in &self.members {
            builder.add(Glob::new(&wildcard.widened()).ok()?);
        }
        builder.build().ok().map(Box::new)
    }
}
