//! Paths from the repository's root, with forward slashes.

use std::borrow::Cow;

/// Without `./`, and without leading, trailing or doubled slashes.
pub fn normalise(path: &str) -> Cow<'_, str> {
    let is_filler = |part: &str| matches!(part, "" | ".");
    if !path.split('/').any(is_filler) {
        return Cow::Borrowed(path);
    }
    Cow::Owned(Vec::from_iter(path.split('/').filter(|part| !is_filler(part))).join("/"))
}

/// A path that is relative to `folder`, from the root. `None` if it leads out of the repository.
pub fn joined(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// Where the symlink at `link`, which holds `text`, leads. `None` if that is outside the repository.
pub fn link_target(link: &str, text: &str) -> Option<String> {
    let folder = link.rsplit_once('/').map_or("", |(folder, _)| folder);
    joined(folder, text).filter(|_| !text.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_leads_on_from_its_own_folder() {
        assert_eq!(link_target(".github/a.yml", "../ci/./b.yml").as_deref(), Some("ci/b.yml"));
        assert_eq!(link_target("a.yml", "b.yml").as_deref(), Some("b.yml"));
        assert_eq!(link_target(".github/a.yml", "../../b.yml"), None);
        assert_eq!(link_target("a.yml", "/etc/b.yml"), None);
    }
}
