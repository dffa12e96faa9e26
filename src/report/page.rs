//! A Markdown page that never grows past its size, and says what it left out.

/// Kept free for the lines that say what was left out.
const RESERVE: usize = 300;

pub struct BoundedPage {
    text: String,
    limit: usize,
    is_cut: bool,
}

impl BoundedPage {
    pub fn new(bytes: usize) -> Self {
        Self { text: String::new(), limit: bytes.saturating_sub(RESERVE), is_cut: false }
    }

    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.text.len())
    }

    /// Adds a whole block, or nothing.
    pub fn block(&mut self, block: &str) {
        if block.len() + 2 > self.room() {
            self.is_cut = true;
        } else if !block.is_empty() {
            self.text.extend([block.trim_end(), "\n\n"]);
        }
    }

    /// Adds the head of a table or list, and as many of its lines as fit.
    pub fn lines(&mut self, head: &str, lines: impl IntoIterator<Item = String>) {
        let mut lines = lines.into_iter();
        let Some(first) = lines.next() else { return };
        if head.len() + first.len() + 3 > self.room() {
            self.is_cut = true;
            return;
        }
        self.text.extend([head, "\n", &first, "\n"]);
        while let Some(line) = lines.next() {
            if line.len() + 2 > self.room() {
                self.text.push_str(&format!("\n…and {} more.\n", lines.count() + 1));
                break;
            }
            self.text.extend([&line, "\n"]);
        }
        self.text.push('\n');
    }

    pub fn finish(mut self) -> String {
        if self.is_cut {
            self.text.push_str("Some of this report did not fit.\n");
        }
        format!("{}\n", self.text.trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_keeps_to_its_bytes_and_counts_the_rest() {
        let mut page = BoundedPage::new(1000);
        page.lines("head", (0..100).map(|_| "größe größe".to_owned()));
        page.block(&"x".repeat(50));
        let text = page.finish();
        assert!(text.len() <= 1000);
        assert!(text.ends_with("…and 57 more.\n\nSome of this report did not fit.\n"), "{text}");
    }
}
