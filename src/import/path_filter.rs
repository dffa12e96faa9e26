//! One of Azure's path filters, and the patterns that stand for it.
//!
//! Azure documents little about wildcards. A doubtful inclusion is read widely and a doubtful
//! exclusion narrowly, so that the draft never runs less than Azure did.

use crate::catalog::WrittenPath;
use crate::changes::{Changes, normalise};
use crate::matcher::{LeadingFolders, Matcher, Pattern, WILDCARDS, escape, exactly};
use crate::text::quoted;

/// A line, if there is one to point at, and what is uncertain about it.
pub type PathDoubt = (Option<usize>, String);

#[derive(Clone, Debug, Default)]
pub struct PathFilter {
    /// From the root. Empty for the whole repository.
    pub path: String,
    pub line: Option<usize>,
}

impl PartialEq for PathFilter {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

/// Why Azure may not read an item as it seems to be meant.
fn oddity(item: &WrittenPath) -> Option<&'static str> {
    let Some(text) = item.text.as_deref() else { return Some("is not a path") };
    Some(if text.contains("$(") || text.contains("${{") || text.contains("$[") {
        "holds a variable, which triggers cannot use"
    } else if text.starts_with("./") || text.split('/').any(|segment| segment == "..") {
        "is relative, and matched nothing in Azure"
    } else if text.contains('\\') {
        "has backslashes"
    } else if text.starts_with('!') || text.contains('[') {
        "has `!` or `[`, which Azure does not document"
    } else {
        return None;
    })
}

impl PathFilter {
    pub fn inclusion(item: &WrittenPath, doubts: &mut Vec<PathDoubt>) -> Option<Self> {
        let line = item.line;
        let forward = item.text.as_deref().unwrap_or_default().replace('\\', "/");
        let known = forward.trim_start_matches('!').split('/').filter(|segment| *segment != "..");
        let known =
            known.take_while(|it| !["$(", "${{", "$["].iter().any(|mark| it.contains(mark)));
        // Brackets may be a class or plain characters. A star covers both.
        let segments = known.map(|segment| match (segment.find('['), segment.rfind(']')) {
            (Some(open), Some(close)) if open < close => {
                format!("{}*{}", &segment[..open], &segment[close + 1..])
            }
            _ => segment.to_owned(),
        });
        let mut filter = Self { path: normalise(&Vec::from_iter(segments).join("/")).into(), line };
        // A final `*` has always meant the whole folder.
        let rest = filter.path.trim_end_matches(['*', '/']);
        if rest.is_empty() || filter.path[rest.len()..].starts_with('/') {
            filter.path.truncate(rest.len());
        }
        doubts.extend(oddity(item).map(|why| {
            let reading = quoted(if filter.path.is_empty() { "**" } else { &filter.path });
            (line, format!("the inclusion {} {why}; it was read as {reading}", shown(item)))
        }));
        Some(filter)
    }

    pub fn exclusion(item: &WrittenPath, doubts: &mut Vec<PathDoubt>) -> Option<Self> {
        let line = item.line;
        if let Some(why) = oddity(item) {
            doubts.push((line, format!("the exclusion {} {why}; it was left out", shown(item))));
            return None;
        }
        let path = normalise(item.text.as_deref()?);
        let folder = path.strip_suffix("/**/*").or(path.strip_suffix("/**"));
        let path = folder.filter(|it| !it.contains(WILDCARDS)).unwrap_or(&path).to_owned();
        Some(Self { path, line }).filter(|filter| !filter.path.is_empty())
    }

    /// Its patterns as an inclusion, in which any `*` may cross folders.
    pub fn widely(&self, files: &Changes, doubts: &mut Vec<PathDoubt>) -> Vec<String> {
        let literal = || vec![exactly(&Vec::from_iter(self.folders()).join("/"))];
        if self.is_literal() {
            return literal();
        }
        let as_written = escape(&self.path);
        let mut wide = String::new();
        for (index, piece) in as_written.split('*').enumerate() {
            wide.push_str(if index == 0 || wide.ends_with('*') { "" } else { "**" });
            wide.push_str(piece);
        }
        // `**/*.c` crosses folders already.
        if wide.replace("**/**", "**/*") == as_written {
            wide.clone_from(&as_written);
        }
        if Pattern::parse(&wide, 0).is_err() {
            let text = format!("{} was widened to its folder", quoted(&self.path));
            doubts.push((self.line, text));
            return literal();
        }
        if wide != as_written {
            let [path, wide] = [&self.path, &wide].map(|it| quoted(it));
            doubts.push((
                self.line,
                format!("the `*` in {path} may cross folders; it became {wide}"),
            ));
        }
        let beneath = format!("{wide}/**");
        let names_folders = !wide.ends_with("**") && self.may_name_folders(&beneath, files);
        let beneath = Some(beneath).filter(|it| names_folders && Pattern::parse(it, 0).is_ok());
        [wide].into_iter().chain(beneath).collect()
    }

    /// Its patterns as an exclusion, in which a `*` stays in its folder.
    pub fn narrowly(&self, doubts: &mut Vec<PathDoubt>) -> Vec<String> {
        let pattern = if self.is_literal() { exactly(&self.path) } else { escape(&self.path) };
        let path = quoted(&self.path);
        let is_faithful = pattern != "**" || self.path == "**";
        if !is_faithful || Pattern::parse(&format!("!{pattern}"), 0).is_err() {
            doubts
                .push((self.line, format!("the exclusion {path} is too complex; it was left out")));
            return Vec::new();
        }
        if self.path.contains('*') && !self.path.contains("**") {
            let advice = "write `**` if it should reach deeper";
            doubts.push((
                self.line,
                format!("the `*` in the exclusion {path} stays in its folder; {advice}"),
            ));
        }
        vec![format!("!{pattern}")]
    }

    /// A folder covers what is in it, but one of our patterns that ends in a wildcard does not.
    fn may_name_folders(&self, beneath: &str, files: &Changes) -> bool {
        let last = self.segments().last().unwrap_or_default();
        last.contains(WILDCARDS) && (!last.contains('.') || selects(beneath, files.paths()))
    }

    /// Whether `inner` lies within this exclusion.
    pub fn holds(&self, inner: &Self) -> bool {
        let pattern = escape(&self.path);
        [format!("{pattern}/**"), pattern].iter().any(|it| selects(it, [&*inner.path].into_iter()))
    }

    fn segments(&self) -> impl Iterator<Item = &str> {
        self.path.split('/').filter(|segment| !segment.is_empty())
    }

    /// The segments before the first wildcard.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.segments().take_while(|segment| !segment.contains(WILDCARDS))
    }

    pub fn depth(&self) -> usize {
        self.segments().count()
    }

    pub fn is_literal(&self) -> bool {
        !self.path.contains(WILDCARDS)
    }

    /// Whether some file might match both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.folders().zip(other.folders()).all(|(own, theirs)| own == theirs)
    }
}

fn shown(item: &WrittenPath) -> String {
    item.text.as_deref().map_or("here".to_owned(), quoted)
}

fn selects<'a>(pattern: &str, mut paths: impl Iterator<Item = &'a str>) -> bool {
    let patterns = Vec::from_iter(Pattern::parse(pattern, 0));
    let mut matcher = Matcher::new([&patterns[..]], LeadingFolders::DoNotMatch);
    paths.any(|path| matcher.is_match(path))
}
