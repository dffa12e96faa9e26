//! `explain`: one path or one component.

use std::path::PathBuf;

use super::files::{self, RulesOption};
use super::occasion::OccasionOptions;
use super::output::print;
use crate::changes::Changes;
use crate::error::{Error, Exit, Result};
use crate::explanation::Explainer;
use crate::git::path_within;
use crate::text::{nearest, quoted};

#[derive(clap::Args)]
pub struct ExplainArguments {
    /// A component's name, or else a file's path; start with ./ to mean the path
    #[arg(value_name = "PATH|COMPONENT")]
    subject: PathBuf,
    #[command(flatten)]
    rules: RulesOption,
    #[command(flatten)]
    occasion: OccasionOptions,
}

pub(super) fn run(arguments: &ExplainArguments) -> Result<Exit> {
    let file = arguments.rules.load()?;
    let explainer = Explainer {
        rules: &file.rules,
        rules_name: &file.name,
        rules_paths: &file.paths,
        occasion: &arguments.occasion.occasion(&file.rules, || None),
    };
    let word = arguments.subject.to_string_lossy();
    if let Some(id) = file.rules.id_of(&word) {
        return print(&explainer.component(id)?).map(|()| Exit::Passed);
    }
    let root = files::root();
    let path = files::repository_path(&root, &arguments.subject);
    let is_elsewhere =
        arguments.subject.exists() && path_within(&root, &arguments.subject).is_none();
    if is_elsewhere || path.is_empty() || path.split('/').any(|segment| segment == "..") {
        let cause = "is neither a component nor a file in the repository";
        return Err(Error::Input(format!("{} {cause}", quoted(&word))));
    }
    let may_be_a_file = word.contains(['/', '\\', '.'])
        || root.join(&path).symlink_metadata().is_ok()
        || explainer.has_pattern_for(&path);
    let names = file.rules.components.iter().map(|component| component.name.as_str());
    if let Some(name) = nearest(&word, names).filter(|_| !may_be_a_file) {
        return Err(Error::Input(format!(
            "unknown component {}; did you mean {}? For a file, write {}",
            quoted(&word),
            quoted(name),
            quoted(&format!("./{word}"))
        )));
    }
    print(&explainer.path(&Changes::new([path])?)?).map(|()| Exit::Passed)
}
