//! Small operations on text that came from users.

use std::borrow::Cow;
use std::fmt::Write;

/// UTF-8, or UTF-16 when a byte order mark says so. Also tells whether any bytes were invalid.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (text, malformed)
}

fn is_unprintable(character: char) -> bool {
    // Line separators and direction overrides can disguise text as well as control codes can.
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with control characters spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut spelled = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_unprintable(character) {
            let _ = write!(spelled, "{}", character.escape_default());
        } else {
            spelled.push(character);
        }
    }
    Cow::Owned(spelled)
}

/// At most `bytes` bytes, ending in an ellipsis if anything was cut.
pub fn shorten(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return Cow::Borrowed(text);
    }
    let end = text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()));
    Cow::Owned(format!("{}…", &text[..end]))
}

/// A user's word as it appears in a message.
pub fn quoted(text: &str) -> String {
    format!("`{}`", printable(&shorten(text, 300)))
}

/// What is wrong with some JSON. What serde says that it expected is a Rust type, so that is left out.
pub fn json_mistake(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let found = text.split(", expected ").next().unwrap_or_default();
    printable(&shorten(if error.is_data() { found } else { "it is not JSON" }, 200)).into_owned()
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a, b and 7 more": the first `shown` of `total` items.
pub fn some_of(items: impl Iterator<Item = String>, shown: usize, total: usize) -> String {
    let items: Vec<String> = items.take(shown).collect();
    match total.saturating_sub(items.len()) {
        0 => items.join(", "),
        rest => format!("{} and {rest} more", items.join(", ")),
    }
}

/// The choice that `word` is likely a slip for.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| shorten(text, 64).to_lowercase().replace('_', "-");
    let word = fold(word);
    let (likeness, choice) = choices
        .into_iter()
        .map(|choice| (strsim::jaro_winkler(&word, &fold(choice)), choice))
        .reduce(|best, next| if next.0 > best.0 { next } else { best })?;
    (likeness >= 0.78).then_some(choice)
}

/// What to write instead of an unknown word: the nearest valid one, or the choices.
pub fn suggestion<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices = Vec::from_iter(choices);
    match nearest(word, choices.iter().copied()) {
        Some(choice) => format!("did you mean {}?", quoted(choice)),
        None if choices.is_empty() => "there is none to choose from".to_owned(),
        None => {
            let names = choices.iter().map(|choice| quoted(choice));
            format!("use one of {}", some_of(names, 24, choices.len()))
        }
    }
}

/// Reads `90s`, `5h45m`, `2d` and the like.
pub fn duration(text: &str) -> Result<std::time::Duration, String> {
    const TEN_YEARS: std::time::Duration = std::time::Duration::from_secs(3650 * 86_400);
    // `M` means months to the parser, and minutes to anyone who writes a timeout.
    let lowered = text.to_lowercase();
    let sane = text.len() <= 40 && text.split(|c: char| !c.is_ascii_digit()).all(|n| n.len() <= 9);
    match sane.then(|| humantime::parse_duration(&lowered)) {
        Some(Ok(duration)) if duration <= TEN_YEARS => Ok(duration),
        _ => Err(format!(
            "{} is not a duration of up to ten years; write a number and a unit, such as 90s, 30m or 5h45m",
            quoted(text)
        )),
    }
}

/// A duration to the nearest useful unit: `45s`, `12m 5s`, `3h 20m`.
pub fn elapsed(duration: std::time::Duration) -> String {
    let seconds = duration.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, 0) => format!("{minutes}m"),
        (0, minutes, seconds) => format!("{minutes}m {seconds}s"),
        (hours, 0, _) => format!("{hours}h"),
        (hours, minutes, _) => format!("{hours}h {minutes}m"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_counts_bytes_and_keeps_characters_whole() {
        assert_eq!(shorten("größe-größe", 8), "grö…");
        assert_eq!(shorten("short", 5), "short");
    }

    #[test]
    fn durations_need_a_unit_and_a_capital_m_is_minutes() {
        assert_eq!(duration("5h45m").unwrap().as_secs(), 20_700);
        assert_eq!(duration("30M").unwrap().as_secs(), 1800);
        for bad in ["30", "", "-1s", "soon", "99999999999999999999s", "11y"] {
            assert!(duration(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_far_word_gets_the_choices() {
        assert_eq!(suggestion("pipline", ["paths", "pipeline"]), "did you mean `pipeline`?");
        assert_eq!(suggestion("zzz", ["all", "none"]), "use one of `all`, `none`");
    }
}
