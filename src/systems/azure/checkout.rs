//! From a path on an agent to a path in our repository.
//!
//! One repository is checked out into `s`, and each of several into a folder of its name in `s`:
//! <https://learn.microsoft.com/azure/devops/pipelines/repos/multi-repo-checkout#checkout-path>

use std::collections::BTreeMap;

use serde_json::Value;

pub struct AgentCheckout<'a> {
    /// `owner/name`.
    repository: &'a str,
    /// Where a checkout step says that it put the repository, from the agent's build folder.
    folder: Option<&'a str>,
}

impl<'a> AgentCheckout<'a> {
    /// Unless it is renamed, a checkout step is called "Checkout REPOSITORY@REF to FOLDER".
    pub fn new(repository: &'a str, steps: impl IntoIterator<Item = &'a str>) -> Self {
        let mut checkout = Self { repository, folder: None };
        checkout.folder = steps.into_iter().find_map(|step| {
            let (source, folder) = step.strip_prefix("Checkout ")?.rsplit_once(" to ")?;
            checkout.is_ours(source.split_once('@')?.0).then_some(folder)
        });
        checkout
    }

    fn short_name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    fn is_ours(&self, name: &str) -> bool {
        ["self", self.repository, self.short_name()].iter().any(|it| it.eq_ignore_ascii_case(name))
    }

    /// The file and line that an issue's `data` names, if they are in our repository.
    pub fn location(&self, data: &BTreeMap<String, Value>) -> Option<(String, u32)> {
        let text = |key| data.get(key)?.as_str().filter(|text| !text.is_empty());
        // An agent that knows the file's repository names it, and makes the path relative to it.
        if text("repo").is_some_and(|name| !self.is_ours(name)) {
            return None;
        }
        let line = text("linenumber").and_then(|line| line.parse().ok()).unwrap_or(1).max(1);
        let path = text("sourcepath")?;
        let without_our_folder = self.without_our_folder(path).filter(|_| text("repo").is_none());
        Some((self.path(without_our_folder.as_deref().unwrap_or(path))?, line))
    }

    /// With several repositories, steps work in `s`, so a tool's relative path begins with our folder.
    fn without_our_folder(&self, path: &str) -> Option<String> {
        let ["s", ours] = Vec::from_iter(segments(self.folder?))[..] else { return None };
        let parts = Vec::from_iter(segments(path));
        Some(parts.strip_prefix(&[ours])?.join("/")).filter(|_| !path.starts_with(['/', '\\']))
    }

    fn path(&self, path: &str) -> Option<String> {
        let mut parts = Vec::new();
        for part in segments(path) {
            match part {
                ".." => _ = parts.pop()?,
                part => parts.push(part),
            }
        }
        let is_absolute = path.starts_with(['/', '\\']) || parts.first()?.ends_with(':');
        let within = if is_absolute { self.within_checkout(&parts)? } else { &parts };
        Some(within.join("/")).filter(|path| !path.is_empty())
    }

    /// The agent's build folder has a number for a name.
    fn within_checkout<'p>(&self, parts: &'p [&'p str]) -> Option<&'p [&'p str]> {
        let after = |folder: &[&str]| {
            let numbered = (0..parts.len()).filter(|&at| parts[at].parse::<u32>().is_ok());
            let mut rests = numbered.map(|at| &parts[at + 1..]);
            rests.find_map(|rest| {
                let (start, rest) = rest.split_at_checked(folder.len())?;
                start.iter().zip(folder).all(|(a, b)| a.eq_ignore_ascii_case(b)).then_some(rest)
            })
        };
        match self.folder {
            Some(folder) => after(&Vec::from_iter(segments(folder))),
            None => after(&["s", self.short_name()]).or_else(|| after(&["s"])),
        }
    }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '\\']).filter(|part| !matches!(*part, "" | "."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_in_the_checkout_are_annotated() {
        let checkout = AgentCheckout::new("acme/mono", []);
        for path in [
            "/agent/_work/12/s/lib/s/a.c",
            r"D:\a\1\s\lib\s\a.c",
            "./lib/s/a.c",
            "/__w/1/s/build/../lib/s/a.c",
            "/__w/1/s/mono/lib/s/a.c",
        ] {
            assert_eq!(checkout.path(path).as_deref(), Some("lib/s/a.c"), "{path}");
        }
        for path in ["/usr/include/s/a.h", "../a.c", "", "/agent/_work/1/s"] {
            assert_eq!(checkout.path(path), None, "{path}");
        }
    }

    #[test]
    fn a_checkout_step_says_where_the_repository_is() {
        for (folder, path, expected) in [
            ("s", "/w/1/s/mono/a.c", Some("mono/a.c")),
            (r"s\mono", r"D:\a\1\s\mono\mono\a.c", Some("mono/a.c")),
            ("s/mono", "/w/1/s/tools/a.c", None),
            ("src/ours", "/w/1/src/ours/a.c", Some("a.c")),
        ] {
            let ours = format!("Checkout acme/mono@refs/pull/7/merge to {folder}");
            let checkout =
                AgentCheckout::new("acme/mono", ["Checkout acme/tools@main to s/tools", &ours]);
            assert_eq!(checkout.path(path).as_deref(), expected, "{folder} {path}");
        }
    }

    #[test]
    fn beside_other_repositories_a_relative_path_may_begin_with_our_folder() {
        let data = [("sourcepath".into(), "mono/lib/a.c".into())].into();
        for (step, path) in [("s/mono", "lib/a.c"), ("s", "mono/lib/a.c")] {
            let step = format!("Checkout acme/mono@main to {step}");
            assert_eq!(
                AgentCheckout::new("acme/mono", [&*step]).location(&data),
                Some((path.into(), 1))
            );
        }
    }

    #[test]
    fn a_file_that_the_agent_puts_in_another_repository_is_not_ours() {
        let checkout = AgentCheckout::new("acme/mono", []);
        for (repository, is_ours) in [("Acme/Mono", true), ("", true), ("acme/tools", false)] {
            let data =
                [("sourcepath", "a.c"), ("repo", repository)].map(|(k, v)| (k.into(), v.into()));
            assert_eq!(checkout.location(&data.into()).is_some(), is_ours, "{repository}");
        }
    }
}
