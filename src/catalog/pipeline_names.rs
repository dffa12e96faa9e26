//! Names for pipelines, whose files do not hold one.

use std::collections::{HashMap, HashSet};

use crate::text::{printable, shorten};

/// Well within the 1,024 characters that YAML allows a key, even once it is quoted.
const MAX_BYTES: usize = 200;
/// These say nothing about what a pipeline builds.
const PIPELINE_FOLDERS: [&str; 6] =
    ["azure-pipelines", "azuredevops", "ci", "eng", "pipeline", "pipelines"];

/// A file's name without its folders, its extension or a leading dot.
pub fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem).trim_start_matches('.')
}

/// A file's stem, and then that with ever more of its folders before it.
pub fn choices_for_file(path: &str) -> Vec<String> {
    let mut choices = vec![stem(path).to_owned()];
    let folders = path.rsplit('/').skip(1).map(|folder| folder.trim_start_matches('.'));
    let (plain, telling): (Vec<_>, Vec<_>) = folders.partition(|it| PIPELINE_FOLDERS.contains(it));
    for folder in telling.into_iter().chain(plain) {
        choices.push(match &*choices[choices.len() - 1] {
            // Azure's default file name says nothing that the folder does not.
            "azure-pipelines" => folder.to_owned(),
            shorter => format!("{folder}-{shorter}"),
        });
    }
    choices
}

/// From each list, the first choice that no other list has, or else the last with a number if need be.
pub fn distinct(lists: Vec<Vec<String>>) -> Vec<String> {
    let mut uses: HashMap<&str, usize> = HashMap::new();
    lists.iter().flatten().for_each(|choice| *uses.entry(choice).or_default() += 1);
    let mut taken = HashSet::new();
    let pick = |choices: &Vec<String>| {
        let choice = choices.iter().find(|choice| uses[choice.as_str()] == 1).or(choices.last());
        let wanted = choice.map(|choice| printable(choice.trim())).filter(|name| !name.is_empty());
        let wanted = wanted.unwrap_or("pipeline".into());
        let wanted = shorten(&wanted, MAX_BYTES);
        let (mut name, mut number) = (wanted.to_string(), 1);
        while !taken.insert(name.clone()) {
            number += 1;
            name = format!("{wanted}-{number}");
        }
        name
    };
    lists.iter().map(pick).collect()
}

/// A name without what people vary when they write it.
pub fn fold(name: &str) -> String {
    name.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "")
}

/// Files by the names that their pipelines are likely to have in Azure, best first.
pub struct LikelyNames([HashMap<String, Vec<usize>>; 3]);

impl LikelyNames {
    /// From each pipeline's name in the catalog, and its file.
    pub fn new<'a>(pipelines: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut index = Self(Default::default());
        for (position, (name, file)) in pipelines.enumerate() {
            let folder = file.rsplit('/').nth(1).unwrap_or_default();
            for (table, name) in index.0.iter_mut().zip([name, stem(file), folder]) {
                table.entry(fold(name)).or_default().push(position);
            }
        }
        index
    }

    /// The one pipeline that Azure's `name` or else `alias` fits, and whether its file has just that name.
    pub fn find(&self, name: &str, alias: &str) -> Option<(usize, bool)> {
        let bare = fold(name.rsplit(['\\', '/']).next().unwrap_or_default());
        let without_ci = bare.trim_end_matches("ci").to_owned();
        let words = [fold(name), bare, without_ci, fold(alias)];
        words.iter().enumerate().filter(|(_, word)| !word.is_empty()).find_map(|(guess, word)| {
            self.0.iter().enumerate().find_map(|(rank, table)| match table.get(word)?[..] {
                [position] => Some((position, guess < 2 && rank < 2)),
                _ => None,
            })
        })
    }
}
