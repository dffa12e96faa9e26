//! MSBuild's `$(Name)`, and the property functions that make paths.
//!
//! <https://learn.microsoft.com/visualstudio/msbuild/property-functions>

use std::collections::HashMap;

use crate::discovery::paths::{
    Tree, absolute, ancestors, child, file_name, parent, resolve_expanded,
};

/// Takes the place of a value that only a build would know.
pub const UNKNOWN: char = '\0';
const MAX_BYTES: usize = 16 << 10;
const MAX_NESTING: usize = 8;

pub struct Properties<'a> {
    tree: &'a Tree<'a>,
    project: &'a str,
    /// By name in lower case.
    values: HashMap<&'a str, String>,
    /// How many conditional values each has been offered in place of a known one.
    alternatives: HashMap<&'a str, usize>,
    /// Which of those is taken, counted from 1. With 0, none is.
    choice: usize,
}

impl<'a> Properties<'a> {
    pub fn new(tree: &'a Tree<'a>, project: &'a str, choice: usize) -> Self {
        Self { tree, project, values: HashMap::new(), alternatives: HashMap::new(), choice }
    }

    pub fn is_first_choice(&self) -> bool {
        self.choice == 0
    }

    pub fn has_another_choice(&self) -> bool {
        self.alternatives.values().any(|&count| count > self.choice)
    }

    /// No condition is evaluated, so a conditional value replaces a known one only if it is the chosen one.
    pub fn set(&mut self, name: &'a str, value: &str, is_conditional: bool, file: &str) {
        let is_known = |value: &String| !value.is_empty() && !value.contains(UNKNOWN);
        if is_conditional && self.values.get(name).is_some_and(is_known) {
            let count = self.alternatives.entry(name).or_default();
            *count += 1;
            if *count != self.choice {
                return;
            }
        }
        self.values.insert(name, self.expand(value, file));
    }

    /// `file` is the one that holds the text.
    pub fn expand(&self, text: &str, file: &str) -> String {
        self.expand_nested(text, file, 0)
    }

    fn expand_nested(&self, text: &str, file: &str, nesting: usize) -> String {
        let mut out = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("$(") {
            let Some(end) = top_level(after, ')').next() else { break };
            let value = (nesting < MAX_NESTING).then(|| self.value(&after[..end], file, nesting));
            out.push_str(before);
            out.push_str(&value.flatten().unwrap_or_else(|| UNKNOWN.into()));
            rest = &after[end + 1..];
            if out.len() > MAX_BYTES {
                return UNKNOWN.into();
            }
        }
        out + rest
    }

    fn value(&self, expression: &str, file: &str, nesting: usize) -> Option<String> {
        let Some((function, arguments)) = expression.split_once('(') else {
            return self.named(&expression.trim().to_ascii_lowercase(), file);
        };
        let arguments = arguments.trim_end().strip_suffix(')')?;
        let mut start = 0;
        let arguments = top_level(arguments, ',').chain([arguments.len()]).map(|end| {
            let argument = &arguments[std::mem::replace(&mut start, end + 1)..end];
            self.expand_nested(argument.trim().trim_matches(['\'', '"', '`']), file, nesting + 1)
        });
        let arguments = Vec::from_iter(arguments);
        let above = |start: &str, name: &str| {
            let start = resolve_expanded(parent(self.project), start)?;
            let holds = |folder: &&str| self.tree.file(&child(folder, name)).is_some();
            ancestors(&start).find(holds).map(absolute)
        };
        match (&*function.trim().rsplit_once("::")?.1.to_ascii_lowercase(), &arguments[..]) {
            ("normalizepath" | "combine" | "getfullpath", _) => Some(arguments.join("/")),
            ("normalizedirectory" | "ensuretrailingslash", _) => Some(arguments.join("/") + "/"),
            ("getdirectoryname", [path]) => Some(path.rsplit_once(['/', '\\'])?.0.to_owned()),
            ("getdirectorynameoffileabove", [start, name]) => above(start, name),
            ("getpathoffileabove", [name, start]) => {
                Some(format!("{}/{name}", above(start, name)?))
            }
            ("getpathoffileabove", [name]) => {
                Some(format!("{}/{name}", above(&absolute(parent(file)), name)?))
            }
            _ => None,
        }
    }

    fn named(&self, name: &str, file: &str) -> Option<String> {
        let stem = |path| Some(file_name(path).rsplit_once('.')?.0.to_owned());
        match name {
            "msbuildthisfiledirectory" => Some(absolute(&child(parent(file), ""))),
            "msbuildthisfile" => Some(file_name(file).to_owned()),
            "msbuildthisfilename" => stem(file),
            "msbuildprojectdirectory" => Some(absolute(parent(self.project))),
            "projectdir" => Some(absolute(&child(parent(self.project), ""))),
            "msbuildprojectname" => stem(self.project),
            _ => self.values.get(name).cloned(),
        }
    }
}

/// The offsets of `wanted` where it is not inside parentheses.
fn top_level(text: &str, wanted: char) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    text.char_indices().filter_map(move |(at, character)| {
        let is_wanted = character == wanted && depth == 0;
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_wanted.then_some(at)
    })
}
