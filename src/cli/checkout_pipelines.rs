//! Reads the pipelines of the checkout.

use super::tracked;
use crate::catalog::{Catalog, FileLine, ProjectPipeline};
use crate::changes::Changes;
use crate::discovery::{Include, Pipelines};
use crate::git::Git;
use crate::graph::ComponentId;

/// Azure refuses a larger pipeline file, so anything beyond this is some other YAML.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

pub fn catalog(git: &Git, files: &Changes, definitions: Option<&[ProjectPipeline]>) -> Catalog {
    let mut unreadable = Vec::new();
    let mut catalog = Catalog::new(files, definitions, &mut |paths| {
        let mut contents = Vec::new();
        let is_large =
            |path: &&str| git.root.join(path).metadata().is_ok_and(|it| it.len() > MAX_FILE_BYTES);
        let paths = paths.iter().copied().filter(|path| !is_large(path));
        for (path, content) in tracked::read(git, paths, MAX_FILE_BYTES) {
            match content {
                Ok(bytes) => contents.push((path, bytes)),
                Err(reason) => unreadable.push((FileLine { path, line: None }, reason)),
            }
        }
        contents
    });
    catalog.unreadable.extend(unreadable);
    catalog
}

/// The templates as edges between files. `positions` gives each component's pipeline in the catalog.
pub fn template_edges(
    catalog: &Catalog,
    positions: impl Iterator<Item = (ComponentId, usize)>,
) -> Pipelines {
    let file_of =
        |(id, position): (_, usize)| Some((id, catalog.pipelines[position].file.clone()?));
    let includes = catalog.includes.iter().map(|(location, template)| Include {
        file: location.path.clone(),
        line: location.line.unwrap_or(1),
        template: template.clone(),
    });
    Pipelines { files: positions.filter_map(file_of).collect(), includes: includes.collect() }
}
