//! Lists of file names, as git, shells and editors write them.

use std::borrow::Cow;

use super::set::ChangesError;
use crate::text;

/// One name a line, or NUL-separated names, which are taken exactly.
pub struct FileList<'a>(Cow<'a, str>);

impl<'a> FileList<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, ChangesError> {
        let mut list = Self(text::decode(bytes).0);
        let refuse = |cause: &str| Err(ChangesError::Unreadable(cause.to_owned()));
        if list.0.contains("\0/\0") {
            return refuse(
                "the file list looks like UTF-16 without a byte order mark; save it as UTF-8",
            );
        }
        if list.is_exact() {
            return Ok(list);
        }
        if list.0.contains('\x1b') {
            list.0 = Cow::Owned(anstream::adapter::strip_str(&list.0).to_string());
        }
        // Reading these as names would plan nothing, and look like a real answer.
        let first = list.lines().next().unwrap_or_default();
        if first.starts_with("diff --git ") || first.starts_with("--- ") {
            refuse("this is a patch, not a list of files; pass it with --diff")
        } else if is_status_line(first) {
            refuse(
                "this list has a status before each name; make it with `git diff --name-only --no-renames`",
            )
        } else if ["[", "{"].contains(&first)
            || ["[\"", "[{", "{\""].iter().any(|start| first.starts_with(start))
        {
            refuse("this is JSON; write one name a line, as `jq -r '.[]'` does for an array")
        } else {
            Ok(list)
        }
    }

    pub fn is_exact(&self) -> bool {
        self.0.contains('\0')
    }

    /// Without quotes, and with forward slashes. They may be absolute, or hold `.` and `..`.
    pub fn names(&self) -> Box<dyn Iterator<Item = Cow<'_, str>> + '_> {
        if self.is_exact() {
            let names = self.0.split('\0').filter(|it| !it.trim_matches(['\r', '\n']).is_empty());
            return Box::new(names.map(Cow::Borrowed));
        }
        Box::new(self.lines().map(name_on))
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        // Files that were joined keep their byte order marks, and pasted text brings other marks.
        let is_blank = |character: char| {
            character.is_whitespace()
                || matches!(character, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        };
        let lines = self.0.split(['\n', '\r']).map(move |line| line.trim_matches(is_blank));
        lines.filter(|line| !line.is_empty())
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
    // A step's output can spell its line breaks out. That stays, so that it is refused.
    let is_joined =
        inside('"').is_none() && name.split("\\n").all(|it| it.contains('/') && !it.contains('\\'));
    if !name.contains('\\') || is_joined {
        return Cow::Borrowed(name);
    }
    // Git quotes a name that holds a backslash, so any other backslash is a Windows separator.
    // Windows quotes paths too, and `"d\notes"` is likelier such a one than a name with a line break.
    let is_windows_path = |name: &String| !name.contains('/') && name.contains(char::is_control);
    let unescaped = inside('"').and_then(unescape).filter(|name| !is_windows_path(name));
    Cow::Owned(unescaped.unwrap_or_else(|| name.replace('\\', "/")))
}

/// Undoes git's C-style quoting.
fn unescape(quoted: &str) -> Option<String> {
    let mut rest = quoted.as_bytes();
    let mut name = Vec::new();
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::changes::path::normalise;
    use crate::changes::set::Changes;

    fn from_list(bytes: &[u8]) -> Result<Changes, ChangesError> {
        let list = FileList::read(bytes)?;
        let names = list.names().map(|name| normalise(&name).into_owned());
        Changes::new(names.filter(|name| !name.is_empty()))
    }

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
            "\x1b[35md/größe\x1b[m\n\u{feff}d/größe\u{200b}".as_bytes(),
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
