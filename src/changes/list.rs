//! Lists of file names, as git, shells and editors write them.

use std::borrow::Cow;

use super::set::{Changes, ChangesError};
use crate::text;

/// One name a line, or NUL-separated names, which are taken exactly.
pub fn from_list(bytes: &[u8]) -> Result<Changes, ChangesError> {
    let (content, _) = text::decode(bytes);
    let refuse = |cause: &str| Err(ChangesError::Unreadable(cause.to_owned()));
    if content.contains("\0/\0") {
        return refuse(
            "the file list looks like UTF-16 without a byte order mark; save it as UTF-8",
        );
    }
    if content.contains('\0') {
        let names = content.split('\0').filter(|name| !name.trim_matches(['\r', '\n']).is_empty());
        return Changes::new(names.map(normalise).filter(|name| !name.is_empty()));
    }
    let lines = content.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    // Reading these as names would plan nothing, and look like a real answer.
    match lines.clone().next() {
        Some(line) if line.starts_with("diff --git ") || line.starts_with("--- ") => {
            refuse("this is a patch, not a list of files; pass it with --diff")
        }
        Some(line) if is_status_line(line) => refuse(
            "this list has a status before each name; make it with `git diff --name-only --no-renames`",
        ),
        Some(line) if line == "[" || line.starts_with("[\"") => {
            refuse("this is a JSON array; write one name a line, as `jq -r '.[]'` does")
        }
        _ => Changes::new(lines.map(name_on).filter(|name| !name.is_empty())),
    }
}

fn is_status_line(line: &str) -> bool {
    let is_status = |word: &str| {
        word.starts_with(['A', 'C', 'D', 'M', 'R', 'T'])
            && word[1..].bytes().all(|byte| byte.is_ascii_digit())
    };
    line.split_once('\t').is_some_and(|(status, _)| is_status(status))
}

fn name_on(line: &str) -> Cow<'_, str> {
    let inside = |quote| line.strip_prefix(quote).and_then(|rest: &str| rest.strip_suffix(quote));
    let name = inside('"').or(inside('\'')).unwrap_or(line);
    if !name.contains('\\') {
        return normalise(name);
    }
    // Git quotes a name that holds a backslash, so any other backslash is a Windows separator.
    let name = inside('"').and_then(unescape).unwrap_or_else(|| name.replace('\\', "/"));
    Cow::Owned(normalise(&name).into_owned())
}

/// Undoes git's C-style quoting.
fn unescape(quoted: &str) -> Option<String> {
    let (mut rest, mut name) = (quoted.as_bytes(), Vec::new());
    loop {
        let (byte, after) = match rest {
            [] => return Some(String::from_utf8_lossy(&name).into_owned()),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', after @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), after)
            }
            [b'\\', letter, after @ ..] => (
                b"\x07\x08\t\n\x0b\x0c\r\"\\"
                    [b"abtnvfr\"\\".iter().position(|known| known == letter)?],
                after,
            ),
            [byte, after @ ..] => (*byte, after),
        };
        name.push(byte);
        rest = after;
    }
}

/// Without `./`, and without leading, trailing or doubled slashes.
pub fn normalise(path: &str) -> Cow<'_, str> {
    let is_filler = |part: &str| matches!(part, "" | ".");
    if !path.split('/').any(is_filler) {
        return Cow::Borrowed(path);
    }
    Cow::Owned(Vec::from_iter(path.split('/').filter(|part| !is_filler(part))).join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_read_the_same_however_they_were_saved() {
        let utf16: Vec<u8> =
            "\u{feff}d/größe\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for list in [
            "d/größe".as_bytes(),
            "\u{feff}./d/größe \r\n\r\n".as_bytes(),
            ".\\d\\größe".as_bytes(),
            "\"d\\größe\"".as_bytes(),
            br#""d/gr\303\266\303\237e""#,
            "d/größe\0\n".as_bytes(),
            ".\0./d/größe\0".as_bytes(),
            &utf16,
        ] {
            assert_eq!(Vec::from_iter(from_list(list).unwrap().paths()), ["d/größe"], "{list:?}");
        }
    }

    #[test]
    fn nul_separated_names_are_exact() {
        assert_eq!(
            Vec::from_iter(from_list(b" a\\b\n\0\"c\"\0d\xff\0").unwrap().paths()),
            [" a\\b\n", "\"c\"", "d\u{fffd}"]
        );
    }

    #[test]
    fn other_formats_are_not_mistaken_for_names() {
        for list in ["M\ta/x", "R100\ta\tb", "diff --git a/x b/x", "[\"a\"]", "a\0/\0x\0"] {
            assert!(from_list(list.as_bytes()).is_err(), "{list}");
        }
    }
}
