mod additions;
mod cmake;
mod drift;
mod readers;

use super::{Dependencies, Include, Pipelines, is_manifest};
use crate::changes::Changes;

/// Paths with their content.
type Sample<'a> = &'a [(&'a str, &'a str)];

/// In a `.yml` file each line is the path of a template. One called `N.yml` is component N's pipeline.
fn with_dependencies<T>(sample: Sample<'_>, check: impl FnOnce(&Dependencies<'_>) -> T) -> T {
    let files = Changes::new(sample.iter().map(|(path, _)| path)).unwrap();
    let manifests = sample.iter().filter(|(path, _)| is_manifest(path));
    let mut manifests = Vec::from_iter(manifests.map(|&(path, text)| (path.into(), text.into())));
    manifests.sort();
    let mut pipelines = Pipelines::default();
    for (file, text) in sample {
        let Some(stem) = file.strip_suffix(".yml") else { continue };
        let component = super::paths::file_name(stem).parse().ok();
        pipelines.files.extend(component.map(|id| (id, file.to_string())));
        pipelines.includes.extend((1..).zip(text.lines()).map(|(line, template)| Include {
            file: file.to_string(),
            line,
            template: template.to_owned(),
        }));
    }
    check(&Dependencies::new(&files, &manifests, &pipelines, None))
}

/// Each edge as `FROM -> TO (FILE:LINE)`, and each skip as `skipped FILE:LINE`.
fn edges(sample: Sample<'_>) -> String {
    with_dependencies(sample, |found| {
        let path = |unit: usize| Some(&*found.units[unit].path).filter(|it| !it.is_empty());
        let edges = found.edges.iter().map(|edge| {
            let [from, to] = [edge.from, edge.to].map(|unit| path(unit).unwrap_or("."));
            format!("{from} -> {to} ({}:{})", edge.file, edge.line)
        });
        let mut lines = Vec::from_iter(edges);
        lines.sort();
        let skipped = found.skipped.iter();
        lines.extend(skipped.map(|it| format!("skipped {}:{}", it.path, it.line.unwrap_or(0))));
        lines.join("\n")
    })
}

/// A crate with these path dependencies, one a line from line 3.
fn package(paths: &[&str]) -> String {
    let lines = paths.iter().enumerate().map(|(at, path)| format!("d{at}.path = '{path}'\n"));
    format!("[package]\n[dependencies]\n{}", String::from_iter(lines))
}
