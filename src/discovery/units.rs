//! The units and edges that the readers find.

use std::collections::{HashMap, HashSet};

use super::paths::{Tree, ancestors, parent};

/// Whose files an edge was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Tool {
    AzureTemplates,
    Cargo,
    JavaScript,
    MsBuild,
    Go,
    CMake,
    /// Any other, through `validate --graph`.
    Listed,
}

impl Tool {
    /// CMake files are programs, so only running them would tell for certain.
    pub fn is_guess(self) -> bool {
        self == Self::CMake
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Extent {
    /// A folder with a manifest, less the same tool's projects inside it.
    Project(Tool),
    Folder,
    File,
}

/// Something that depends or is depended on.
#[derive(Debug)]
pub struct Unit {
    pub extent: Extent,
    pub path: String,
    pub manifests: Vec<String>,
}

pub type UnitId = usize;

#[derive(Debug)]
pub struct Dependency {
    pub from: UnitId,
    pub to: UnitId,
    pub tool: Tool,
    /// Where it is declared.
    pub file: String,
    pub line: usize,
}

/// A manifest, or a line of one, whose edges are unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skipped {
    pub path: String,
    pub line: Option<usize>,
    pub reason: String,
}

/// A file and a line in it.
pub type Location<'a> = (&'a str, usize);

/// What every reader writes to.
pub struct Collector<'a> {
    pub tree: &'a Tree<'a>,
    pub tool: Tool,
    pub units: Vec<Unit>,
    pub edges: Vec<Dependency>,
    pub skipped: Vec<Skipped>,
    ids: HashMap<(Extent, String), UnitId>,
    joined: HashSet<(UnitId, UnitId)>,
}

impl<'a> Collector<'a> {
    pub fn new(tree: &'a Tree<'a>) -> Self {
        Self {
            tree,
            tool: Tool::AzureTemplates,
            units: Vec::new(),
            edges: Vec::new(),
            skipped: Vec::new(),
            ids: HashMap::new(),
            joined: HashSet::new(),
        }
    }

    pub fn unit(&mut self, extent: Extent, path: &str) -> UnitId {
        *self.ids.entry((extent, path.to_owned())).or_insert_with(|| {
            self.units.push(Unit { extent, path: path.to_owned(), manifests: Vec::new() });
            self.units.len() - 1
        })
    }

    /// The project in a manifest's folder.
    pub fn project(&mut self, manifest: &str) -> UnitId {
        let id = self.unit(Extent::Project(self.tool), parent(manifest));
        let manifests = &mut self.units[id].manifests;
        if !manifests.iter().any(|known| known == manifest) {
            manifests.push(manifest.to_owned());
        }
        id
    }

    /// The project of a manifest that another names. Failing that, whatever is tracked in its place.
    pub fn named_project(&mut self, manifest: &str) -> Option<UnitId> {
        match self.tree.file(manifest) {
            Some(_) => Some(self.project(manifest)),
            None => self.tracked(parent(manifest)),
        }
    }

    /// A tracked folder or file. Git tracks a submodule as one file, which stands for all inside it.
    pub fn tracked(&mut self, path: &str) -> Option<UnitId> {
        if !path.is_empty() && !self.tree.beneath(path).is_empty() {
            return Some(self.unit(Extent::Folder, path));
        }
        let file = ancestors(path).find_map(|path| self.tree.file(path))?;
        Some(self.unit(Extent::File, file))
    }

    /// Of several edges between two units, the first is kept.
    pub fn edge(&mut self, from: UnitId, to: impl Into<Option<UnitId>>, at: Location<'_>) {
        if let Some(to) = to.into().filter(|&to| to != from && self.joined.insert((from, to))) {
            let (file, line) = at;
            self.edges.push(Dependency { from, to, tool: self.tool, file: file.to_owned(), line });
        }
    }

    /// An edge to a file, if it is tracked.
    pub fn edge_to_file(&mut self, from: UnitId, path: &str, at: Location<'_>) {
        let to = self.tree.file(path).map(|path| self.unit(Extent::File, path));
        self.edge(from, to, at);
    }

    pub fn skip(&mut self, path: &str, line: Option<usize>, reason: impl Into<String>) {
        self.skipped.push(Skipped { path: path.to_owned(), line, reason: reason.into() });
    }
}
