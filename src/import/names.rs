//! Names for the components of a draft.

use std::collections::{HashMap, HashSet};

use crate::text::{printable, shorten};

/// Well within the 1,024 characters that YAML allows a key, even once it is quoted.
const MAX_BYTES: usize = 200;

/// A file's name without its folders, its extension or a leading dot.
pub fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem).trim_start_matches('.')
}

/// Each file's stem, with as many of its folders before it as tell it from the others.
pub fn for_files(paths: &[&str]) -> Vec<String> {
    let choices = |path: &&str| {
        let mut choices = vec![stem(path).to_owned()];
        for folder in path.rsplit('/').skip(1) {
            let folder = folder.trim_start_matches('.');
            choices.push(match &*choices[choices.len() - 1] {
                // Azure's default file name says nothing that the folder does not.
                "azure-pipelines" => folder.to_owned(),
                shorter => format!("{folder}-{shorter}"),
            });
        }
        choices
    };
    distinct(paths.iter().map(choices).collect())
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
