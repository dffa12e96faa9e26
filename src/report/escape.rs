//! Users' text in Markdown, where it must stay text.

use crate::text::{printable, shorten};

const MAX_INLINE_BYTES: usize = 600;

fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

/// A code span: no link, mention or HTML is live inside one.
pub fn code(text: &str) -> String {
    let text = printable(&shorten(text, MAX_INLINE_BYTES)).into_owned();
    match longest_backtick_run(&text) {
        0 if text.is_empty() => String::new(),
        0 => format!("`{text}`"),
        run => format!("{0} {text} {0}", "`".repeat(run + 1)),
    }
}

pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    let lines = text.lines().map(|line| printable(&line.replace('\t', "    ")).into_owned());
    format!("{fence}text\n{}\n{fence}", Vec::from_iter(lines).join("\n"))
}

/// `label` is Markdown already.
pub fn link(label: &str, url: Option<&str>) -> String {
    match url {
        Some(url) => format!(
            "[{label}]({})",
            url.replace('(', "%28").replace(')', "%29").replace('|', "%7C")
        ),
        None => label.to_owned(),
    }
}

/// A table splits at `|` before it reads anything else, even inside code.
pub fn row<Cell: AsRef<str>>(cells: impl IntoIterator<Item = Cell>) -> String {
    let cells = cells.into_iter().map(|cell| cell.as_ref().replace('|', "\\|"));
    format!("| {} |", Vec::from_iter(cells).join(" | "))
}

pub fn table_head<Cell: AsRef<str>>(cells: &[Cell]) -> String {
    format!("{}\n{}|", row(cells), "|---".repeat(cells.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_span_cell_or_fence() {
        assert_eq!(row([code("a`|\n<b>")]), "| `` a`\\|\\n<b> `` |");
        assert_eq!(fenced("```\n<b>\r\x1b"), "````text\n```\n<b>\\r\\u{1b}\n````");
    }
}
