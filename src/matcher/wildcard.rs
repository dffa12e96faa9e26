//! A wildcard within one path segment.

use std::ops::RangeInclusive;
use std::rc::Rc;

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

    /// Roughly the bytes that it takes, with its share of a compiled set.
    pub fn weight(&self) -> usize {
        let of_token = |token: &Token| match token {
            Token::Class { ranges, .. } => 64 + size_of_val(&**ranges),
            Token::Character(_) | Token::Star => 64,
        };
        self.0.iter().map(of_token).sum()
    }

    pub fn matches(&self, name: &str) -> bool {
        let mut tokens = &self.0[..];
        let mut rest = name.chars();
        // What follows the last star can only stand at the end, so most names fail here.
        while let [before @ .., last] = tokens
            && *last != Token::Star
        {
            if !rest.next_back().is_some_and(|character| last.accepts(character)) {
                return false;
            }
            tokens = before;
        }
        let mut last_star = None;
        loop {
            if let [Token::Star, after @ ..] = tokens {
                if after.is_empty() {
                    return true;
                }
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

    /// The plain text before, between and after its `*`, `?` and classes. Any piece may be empty.
    pub fn pieces(&self) -> Vec<String> {
        let mut pieces = vec![String::new()];
        for token in self.0.iter() {
            match (token, pieces.last_mut()) {
                (Token::Character(character), Some(piece)) => piece.push(*character),
                _ => pieces.push(String::new()),
            }
        }
        pieces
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
    let mut rest = &characters[..];
    let mut ranges = Vec::new();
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
