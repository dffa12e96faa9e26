//! Go's `replace` by path, and workspaces: <https://go.dev/ref/mod#go-mod-file>

use std::collections::{BTreeMap, HashMap};

use super::manifest::{Malformed, Manifest};
use crate::discovery::paths::{child, resolve};
use crate::discovery::units::Collector;

const MODULE: &str = "go.mod";
const WORKSPACE: &str = "go.work";

/// One line of a file, with the verb of its block if it is in one.
struct Directive<'a> {
    verb: &'a str,
    words: Vec<&'a str>,
    line: usize,
}

struct GoFile<'a> {
    manifest: &'a Manifest<'a>,
    directives: Vec<Directive<'a>>,
}

pub fn wants(name: &str) -> bool {
    name == MODULE || name == WORKSPACE
}

pub fn read(manifests: &[Manifest<'_>], found: &mut Collector<'_>) {
    let mut files = BTreeMap::new();
    for manifest in manifests {
        match directives(&manifest.text) {
            Ok(directives) => _ = files.insert(manifest.path, GoFile { manifest, directives }),
            Err(Malformed { line, reason }) => found.skip(manifest.path, Some(line), reason),
        }
    }
    for (&path, file) in &files {
        if file.manifest.name() == WORKSPACE {
            read_workspace(file, &files, found);
            continue;
        }
        let project = found.project(path);
        for (_, target, line) in file.replacements() {
            let to = found.named_project(&target);
            found.edge(project, to, (path, line));
        }
    }
}

/// Within a workspace, a module that another requires comes from its folder.
fn read_workspace(
    work: &GoFile<'_>,
    files: &BTreeMap<&str, GoFile<'_>>,
    found: &mut Collector<'_>,
) {
    let folder = work.manifest.folder();
    let used = work.first_words("use").filter_map(|(path, line)| {
        Some((found.tree.file(&child(&resolve(folder, path)?, MODULE))?, line))
    });
    let used = Vec::from_iter(used);
    let members = || used.iter().filter_map(|(path, _)| files.get(path));
    // The replacements of each member hold for all of them, and the workspace's own override those.
    let replaced = members().chain([work]).flat_map(GoFile::replacements);
    let mut local: HashMap<&str, String> = replaced.map(|(name, path, _)| (name, path)).collect();
    for member in members() {
        let names = member.first_words("module");
        local.extend(names.map(|(name, _)| (name, member.manifest.path.to_owned())));
    }
    for &(path, line) in &used {
        let project = found.project(path);
        for name in [WORKSPACE, "go.work.sum"] {
            found.edge_to_file(project, &child(folder, name), (work.manifest.path, line));
        }
        for (name, line) in files.get(path).into_iter().flat_map(|it| it.first_words("require")) {
            let to = local.get(name).and_then(|manifest| found.named_project(manifest));
            found.edge(project, to, (path, line));
        }
    }
}

impl<'a> GoFile<'a> {
    fn first_words(&self, verb: &'static str) -> impl Iterator<Item = (&'a str, usize)> {
        let directives = self.directives.iter().filter(move |directive| directive.verb == verb);
        directives.filter_map(|directive| Some((*directive.words.first()?, directive.line)))
    }

    /// Each module that is replaced by a folder, that folder's manifest, and the line.
    fn replacements(&self) -> impl Iterator<Item = (&'a str, String, usize)> {
        self.directives.iter().filter(|it| it.verb == "replace").filter_map(|directive| {
            let [name, .., "=>", target] = directive.words[..] else { return None };
            let is_path = matches!(target.split(['/', '\\']).next(), Some("." | ".."));
            let folder = resolve(self.manifest.folder(), target).filter(|_| is_path)?;
            Some((name, child(&folder, MODULE), directive.line))
        })
    }
}

fn directives(text: &str) -> Result<Vec<Directive<'_>>, Malformed> {
    let mut directives = Vec::new();
    let mut block = None;
    for (line, text) in (1..).zip(text.lines()) {
        let malformed = |reason: &str| Malformed { line, reason: reason.to_owned() };
        let mut words = words(text).ok_or_else(|| malformed("a quote is not closed"))?;
        let verb = match (block, &words[..]) {
            (_, []) | (None, [_, "(", ")"]) => continue,
            (None, [verb, "("]) => {
                block = Some((*verb, line));
                continue;
            }
            (Some(_), [")"]) => {
                block = None;
                continue;
            }
            (Some((verb, _)), _) => verb,
            (None, _) => words.remove(0),
        };
        let has_excess = matches!(verb, "module" | "go") && words.len() > 1;
        if has_excess || !verb.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return Err(malformed("this is not a directive"));
        }
        if verb == "replace" && !words.contains(&"=>") {
            return Err(malformed("`replace` has no `=>`"));
        }
        directives.push(Directive { verb, words, line });
    }
    match block {
        Some((_, line)) => Err(Malformed { line, reason: "this `(` is not closed".to_owned() }),
        None => Ok(directives),
    }
}

/// `None` if a quote is not closed.
fn words(line: &str) -> Option<Vec<&str>> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) {
        let (word, after) = match first {
            '"' | '`' => rest[1..].split_once(first)?,
            '(' | ')' => rest.split_at(1),
            _ => {
                let ends = |&(at, it): &(usize, char)| {
                    it.is_whitespace() || "()".contains(it) || rest[at..].starts_with("//")
                };
                rest.split_at(rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at))
            }
        };
        words.push(word);
        rest = after.trim_start();
    }
    Some(words)
}
