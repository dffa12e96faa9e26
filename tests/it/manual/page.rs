//! The pages of the manual, taken apart as far as the tests need.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Page {
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// The lines outside code blocks.
    pub prose: Vec<String>,
}

pub struct Block {
    /// `page:line`, for a failing test to show.
    pub place: String,
    pub language: String,
    pub text: String,
}

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn pages() -> Vec<Page> {
    let files = [project().into(), project().join("docs")].map(|it| fs::read_dir(it).unwrap());
    let paths = files.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).map(Page::read).collect()
}

impl Page {
    pub fn read(path: PathBuf) -> Self {
        let content = fs::read_to_string(&path).unwrap();
        let (mut blocks, mut prose, mut lines) = (Vec::new(), Vec::new(), content.lines().zip(1..));
        while let Some((line, number)) = lines.next() {
            let Some((indent, language)) =
                line.split_once("```").filter(|it| it.0.trim().is_empty())
            else {
                prose.push(line.to_owned());
                continue;
            };
            let fence = line.trim_end_matches(|it| it != '`');
            let body = lines.by_ref().map(|(line, _)| line).take_while(|line| *line != fence);
            blocks.push(Block {
                place: format!("{}:{number}", path.strip_prefix(project()).unwrap().display()),
                language: language.trim_start_matches('`').to_owned(),
                text: body
                    .flat_map(|line| [line.strip_prefix(indent).unwrap_or(line), "\n"])
                    .collect(),
            });
        }
        Self { path, blocks, prose }
    }

    /// The targets of its links and pictures.
    pub fn links(&self) -> Vec<String> {
        let outside_code =
            self.prose.iter().map(|line| String::from_iter(line.split('`').step_by(2)));
        let text = Vec::from_iter(outside_code).join("\n");
        let after =
            |start, end| text.split(start).skip(1).filter_map(move |it| it.split(end).next());
        after("](", ')').chain(after("src=\"", '"')).map(str::to_owned).collect()
    }

    /// As GitHub makes them from headings.
    pub fn anchors(&self) -> impl Iterator<Item = String> {
        self.prose.iter().filter(|line| line.starts_with('#')).map(|heading| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
        })
    }
}

impl Block {
    pub fn is_yaml(&self) -> bool {
        matches!(&*self.language, "yaml" | "yml")
    }

    /// The least indented keys of a YAML block, also those of a list's items.
    pub fn top_keys(&self) -> Vec<&str> {
        let depth = self.entries().map(|(depth, _)| depth).min();
        self.entries().filter(|entry| Some(entry.0) == depth).map(|(_, key)| key).collect()
    }

    /// The keys under each `with:`, except in steps that use another action.
    pub fn inputs(&self) -> Vec<&str> {
        let (mut inputs, mut is_ours, mut with) = (Vec::new(), true, None);
        for line in self.text.lines() {
            let Some((depth, key)) = entry(line) else { continue };
            with = with.filter(|&with| depth > with);
            match (key, with) {
                (_, Some(with)) if depth == with + 2 => inputs.push(key),
                ("uses", None) => {
                    is_ours = line.contains("/dispatch-azure-ci@") || line.ends_with("./")
                }
                ("with", None) if is_ours => {
                    with = Some(depth);
                    let inline = line.split_once("with: {").map_or("", |(_, rest)| rest).split(',');
                    inputs.extend(inline.filter_map(entry).map(|(_, key)| key));
                }
                _ => {}
            }
        }
        inputs
    }

    fn entries(&self) -> impl Iterator<Item = (usize, &str)> {
        self.text.lines().filter_map(entry)
    }

    /// The command lines of a shell block. In a `console` block, the other lines are output.
    pub fn commands(&self) -> Vec<String> {
        let joined = self.text.replace("\\\n", " ");
        let lines = joined.lines().filter_map(|line| match &*self.language {
            "sh" | "bash" | "shell" => Some(line),
            "console" => line.strip_prefix("$ "),
            _ => None,
        });
        lines.map(str::to_owned).collect()
    }
}

/// A line's key, and the column where that starts.
fn entry(line: &str) -> Option<(usize, &str)> {
    let rest = line.trim_start_matches([' ', '-']);
    let (key, _) = rest.split_once(':').filter(|_| !rest.starts_with('#'))?;
    Some((line.len() - rest.len(), key))
}
