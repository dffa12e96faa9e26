//! A mistake in a file, and how it is shown.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::text;

/// Where something was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// Counted from 1.
    pub line: usize,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub message: String,
    pub help: Option<String>,
    pub span: Option<Span>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, span: None }
    }

    pub fn at(span: Span, message: impl Into<String>) -> Self {
        Self { span: Some(span), ..Self::new(message) }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// The message with the line at fault, as plain text without a leading "error:".
    pub fn render(&self, path: &str, source: &str) -> String {
        let Some(span) = self.span else {
            let help = self.help.as_ref().map(|help| format!("; {help}"));
            return format!(
                "{}: {}{}",
                text::printable(path),
                self.message,
                help.unwrap_or_default()
            );
        };
        let (line, marked) = excerpt(source, span);
        let path = text::printable(path);
        let snippet = Snippet::source(line)
            .line_start(span.line)
            .path(path.as_ref())
            .annotation(AnnotationKind::Primary.span(marked));
        let mut group = Level::ERROR.no_name().primary_title(&self.message).element(snippet);
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help));
        }
        Renderer::plain().render(&[group])
    }
}

/// The line that holds `span`, cut down when the whole file is one line, and the span within it.
fn excerpt(source: &str, span: Span) -> (&str, Range<usize>) {
    const REACH: usize = 200;
    let start = source.floor_char_boundary(span.start);
    let line_start = source[..start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
    let line_end = source[start..].find(['\n', '\r']).map_or(source.len(), |at| start + at);
    let first = source.floor_char_boundary(line_start.max(start.saturating_sub(REACH)));
    let last = source.floor_char_boundary(line_end.min(start + REACH));
    let end = source.floor_char_boundary(span.end.clamp(start, last));
    (&source[first..last], start - first..end - first)
}
