//! What must hold for any text that a build prints or reports.

use std::collections::BTreeMap;

use super::azure::checkout::AgentCheckout;
use super::jenkins::console::without_notes;
use super::log_tail::without_timestamp;
use crate::changes;

/// Jenkins' notes vanish wherever they stand, and nothing else does.
pub fn console(bytes: &[u8]) {
    const OPENING: &str = "\x1b[8mha:";
    for line in String::from_utf8_lossy(bytes).lines() {
        assert!(line.ends_with(without_timestamp(line)));
        let plain = without_notes(line);
        if !line.contains(OPENING) {
            assert_eq!(plain, line);
            let noted = line.replace(' ', &format!("{OPENING}////4A==\x1b[0m "));
            assert_eq!(without_notes(&noted), line);
        }
        assert!(plain.len() <= line.len());
    }
}

/// A checkout step's name, and an issue's path, repository and line, one a line. An annotation must
/// name a line of a file within the repository.
pub fn agent_path(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.lines();
    let checkout = AgentCheckout::new("acme/mono", lines.next());
    let fields = ["sourcepath", "repo", "linenumber"].into_iter().zip(lines);
    let data = BTreeMap::from_iter(fields.map(|(key, value)| (key.into(), value.into())));
    if let Some((path, line)) = checkout.location(&data) {
        assert!(line > 0 && changes::normalise(&path) == path, "{path:?}");
        assert!(path.split('/').all(|part| !matches!(part, "" | "." | "..")), "{path:?}");
    }
}
