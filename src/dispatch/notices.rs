//! What a gate says besides its report, in Markdown.

use crate::report::code;
use crate::sha::Sha;
use crate::text::some_of;

/// <https://docs.github.com/en/pull-requests/how-tos/merge-and-close-pull-requests/troubleshooting-required-status-checks>
pub(super) fn status_on_test_merge(merge: &Sha, names: &[String]) -> String {
    format!(
        "⚠️ The test merge {} has a status from {}. GitHub will judge that commit instead of the head, and may not see this check. Have it reported on the head, or turned off.",
        code(merge.short()),
        some_of(names.iter().map(|name| code(name)), 5, names.len()),
    )
}
