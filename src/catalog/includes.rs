//! What each pipeline file brings in: its local templates at any depth, and the scripts that they run.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::classify::{self, FileKind};
use super::file_line::FileLine;
use super::references::{self, FileFinder, TemplateName};
use super::resources::{self, PipelineResource};
use super::signs;
use crate::text;

/// Gives the content of those of the files that can be read.
pub type ReadFiles<'a> = dyn FnMut(&[&str]) -> Vec<(String, Vec<u8>)> + 'a;

/// Longer lines are generated code, and searching them is slow.
const MAX_LINE_BYTES: usize = 4096;

pub struct YamlFile {
    pub source: String,
    pub kind: FileKind,
}

/// What one file holds, apart from the files that it refers to.
#[derive(Default)]
pub struct ScannedFile {
    /// Each with the first line that names it.
    pub templates: BTreeMap<String, usize>,
    scripts: BTreeSet<String>,
    pub deploys: Option<usize>,
    pub reads_context: Option<usize>,
    pub foreign_template: Option<usize>,
    /// A template that is extended may declare these too.
    pub resources: Vec<PipelineResource>,
}

pub fn decoded(bytes: &[u8]) -> String {
    text::decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

pub struct IncludeGraph {
    pub files: BTreeMap<String, ScannedFile>,
}

impl IncludeGraph {
    /// Scans `roots` and all that they lead to. Scripts are read a level at a time.
    pub fn new(
        roots: Vec<String>,
        yaml: &BTreeMap<String, YamlFile>,
        finder: &FileFinder<'_>,
        read: &mut ReadFiles<'_>,
    ) -> Self {
        let mut files = BTreeMap::new();
        let mut seen: HashSet<String> = roots.iter().cloned().collect();
        let mut level = Vec::from_iter(roots.into_iter().map(|path| (path, true)));
        while !level.is_empty() {
            let unread = level.iter().map(|(path, _)| &**path).filter(|it| !yaml.contains_key(*it));
            let contents = read(&Vec::from_iter(unread)).into_iter();
            let contents = BTreeMap::from_iter(contents.map(|(path, it)| (path, decoded(&it))));
            for (path, is_yaml) in std::mem::take(&mut level) {
                let source = yaml.get(&path).map(|file| &file.source).or(contents.get(&path));
                let source = source.map_or("", String::as_str);
                let mut file = scan(&path, source, is_yaml || references::is_shell(&path), finder);
                if is_yaml {
                    find_templates(&mut file, &path, source, yaml, finder);
                    file.resources = resources_in(&path, source);
                }
                let templates = file.templates.keys().map(|path| (path.clone(), true));
                let scripts = file.scripts.iter().map(|path| (path.clone(), false));
                level.extend(templates.chain(scripts).filter(|(it, _)| seen.insert(it.clone())));
                files.insert(path, file);
            }
        }
        Self { files }
    }

    /// `root` and all that it leads to, nearest first.
    pub fn reached_from<'a>(&'a self, root: &'a str) -> Vec<(&'a str, &'a ScannedFile)> {
        let mut seen = HashSet::from([root]);
        let mut reached = Vec::from_iter(self.files.get(root).map(|file| (root, file)));
        let mut next = 0;
        while let Some(&(_, file)) = reached.get(next) {
            let named = file.templates.keys().chain(&file.scripts).map(String::as_str);
            let new = named.filter(|path| seen.insert(path));
            reached.extend(new.filter_map(|path| Some((path, self.files.get(path)?))));
            next += 1;
        }
        reached
    }
}

/// The first of the files in which `line_of` finds something.
pub fn first_sign(
    reached: &[(&str, &ScannedFile)],
    line_of: impl Fn(&ScannedFile) -> Option<usize>,
) -> Option<FileLine> {
    let (path, file) = reached.iter().find(|(_, file)| line_of(file).is_some())?;
    Some(FileLine { path: (*path).to_owned(), line: line_of(file) })
}

/// Numbered lines without comments, and without the triggers, whose path filters also name files.
fn code_lines(source: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut is_in_trigger = false;
    (1..).zip(source.lines()).filter_map(move |(number, line)| {
        if classify::is_top_level(line) {
            is_in_trigger = classify::has_key(line, &classify::TRIGGER_KEYS);
        }
        let line = line.trim();
        let is_comment = ["#", "//", "::", "REM ", "rem "].iter().any(|it| line.starts_with(it));
        (!is_in_trigger && !is_comment && !line.is_empty() && line.len() <= MAX_LINE_BYTES)
            .then_some((number, line))
    })
}

fn scan(path: &str, source: &str, runs_scripts: bool, finder: &FileFinder<'_>) -> ScannedFile {
    let mut file = ScannedFile::default();
    for (number, line) in code_lines(source) {
        file.deploys = file.deploys.or_else(|| signs::deploys(line).then_some(number));
        file.reads_context =
            file.reads_context.or_else(|| signs::reads_context(line).then_some(number));
        if runs_scripts {
            file.scripts.extend(finder.scripts_on(line, path));
        }
    }
    file
}

fn resources_in(path: &str, source: &str) -> Vec<PipelineResource> {
    // Most files have none, and need not be parsed again.
    let document = source.contains("resources").then(|| classify::read_pipeline(source).ok());
    document.flatten().map(|it| resources::read(path, &it)).unwrap_or_default()
}

fn find_templates(
    file: &mut ScannedFile,
    path: &str,
    source: &str,
    yaml: &BTreeMap<String, YamlFile>,
    finder: &FileFinder<'_>,
) {
    // Where a name is only a guess, the file must at least look like a template.
    let may_be_template = |path: &str| yaml.get(path).is_some_and(|it| it.kind.may_be_included());
    let mut lines = code_lines(source).peekable();
    while let Some((number, line)) = lines.next() {
        let mut found = Vec::new();
        let named = references::templates_on(line, lines.peek().map_or("", |(_, next)| next));
        let may_pass_one = named.is_empty() || line.contains("parameters");
        for name in named {
            match name {
                TemplateName::Foreign => _ = file.foreign_template.get_or_insert(number),
                TemplateName::Local(name) if name.contains("${{") => {
                    let fitting = finder.templates_like(&name, path).into_iter();
                    found.extend(fitting.filter(|it| may_be_template(it)).map(str::to_owned));
                }
                TemplateName::Local(name) => match finder.template(&name, path) {
                    None if references::is_yaml(&name) => {
                        file.foreign_template.get_or_insert(number);
                    }
                    template => found.extend(template),
                },
            }
        }
        if may_pass_one {
            let values = references::yaml_values_on(line);
            let values = values.flat_map(|name| finder.called(&name, path));
            found.extend(values.filter(|it| may_be_template(it)));
        }
        for template in found.into_iter().filter(|template| template != path) {
            file.templates.entry(template).or_insert(number);
        }
    }
}
