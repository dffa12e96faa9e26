//! The step's outputs, within what GitHub takes.

use crate::dispatch::Outputs;
use crate::net::Log;
use crate::report::Conclusion;

/// GitHub fails a job whose outputs are over 1 MB, which it counts in UTF-16:
/// <https://docs.github.com/en/actions/reference/workflows-and-actions/workflow-syntax#jobsjob_idoutputs>
const MOST_BYTES: usize = 1_000_000;

/// A job that has a gate leaves the largest empty until the rest fit, so that they cannot fail it. With
/// `is_plan` the outputs are the job's whole purpose, and a later step can still read them.
pub fn named(
    conclusion: Option<Conclusion>,
    outputs: Outputs,
    is_plan: bool,
    log: &Log,
) -> Vec<(String, String)> {
    let mut all = [
        ("conclusion", conclusion.map_or("pending", Conclusion::name).to_owned()),
        ("any", outputs.any.to_string()),
        ("components", outputs.components),
        ("matrix", outputs.matrix),
        ("plan", outputs.plan),
        ("runs", outputs.runs),
    ];
    let size = |(_, value): &(&str, String)| 2 * value.encode_utf16().count();
    if is_plan && all.iter().map(size).sum::<usize>() > MOST_BYTES {
        log.warning("The outputs are over the 1 MB that GitHub takes from a job. Later steps can read them, but the job fails if it hands too many of them on.");
    }
    while !is_plan && all.iter().map(size).sum::<usize>() > MOST_BYTES {
        all.iter_mut().max_by_key(|output| size(output)).into_iter().for_each(|it| it.1.clear());
    }
    for (name, _) in all.iter().filter(|(_, value)| value.is_empty()) {
        log.warning(&format!(
            "The output `{name}` is left empty, since GitHub takes only 1 MB of outputs from a job. `dispatch-azure-ci plan --format json` prints a whole plan."
        ));
    }
    all.map(|(name, value)| (name.to_owned(), value)).into()
}
