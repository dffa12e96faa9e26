//! The runs that Azure's triggers started, sorted by the commits that they were for.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use crate::rules::Event;

pub struct PastCommit {
    pub id: String,
    pub subject: String,
    /// The second parent of a merge.
    pub merged_head: Option<String>,
}

impl PastCommit {
    /// From the subject that GitHub gives a merged or a squashed pull request.
    fn pull_request(&self) -> Option<u64> {
        let merged =
            self.subject.strip_prefix("Merge pull request #").and_then(|it| it.split(' ').next());
        let squashed = || Some(self.subject.strip_suffix(')')?.rsplit_once("(#")?.1);
        merged.or_else(squashed)?.parse().ok()
    }
}

#[derive(Debug, Default)]
pub struct PastRun {
    pub id: u64,
    pub pipeline: u32,
    /// Its pipeline's.
    pub name: String,
    pub url: String,
    pub event: Event,
    /// The target or the pushed branch, where Azure tells it.
    pub branch: Option<String>,
    /// What it built: for a pull request, a test merge.
    pub commit: String,
    pub pull_request: Option<u64>,
    /// The pull request's head. A run that a completion trigger started does not tell it.
    pub head: Option<String>,
    pub has_failed: bool,
    pub is_cancelled: bool,
    pub duration: Duration,
}

/// One occasion for a gate: a push, a merge group, or one head of a pull request.
pub struct Round<'a> {
    pub event: Event,
    pub branch: Option<&'a str>,
    pub runs: Vec<&'a PastRun>,
}

pub struct RunHistory<'a> {
    /// For each commit.
    pub rounds: Vec<Vec<Round<'a>>>,
    /// By pipeline, the mean duration of the runs that went to their end.
    pub usual_durations: HashMap<u32, Duration>,
}

impl<'a> RunHistory<'a> {
    /// `commits` are newest first.
    pub fn new(commits: &[PastCommit], runs: &'a [PastRun]) -> Self {
        let mut grouped: BTreeMap<_, Vec<&PastRun>> = BTreeMap::new();
        let heads_by_merge: HashMap<&str, &str> =
            runs.iter().filter_map(|run| Some((&*run.commit, run.head.as_deref()?))).collect();
        let index = CommitIndex::new(commits, runs);
        for run in runs {
            let Some(commit) = index.commit_of(run) else { continue };
            let round = match run.event {
                Event::PullRequest => {
                    heads_by_merge.get(&*run.commit).copied().or(Some(&run.commit))
                }
                _ => run.branch.as_deref(),
            };
            grouped.entry((commit, run.event.name(), round)).or_default().push(run);
        }
        let mut rounds = Vec::from_iter(commits.iter().map(|_| Vec::new()));
        for ((commit, ..), runs) in grouped {
            let branch = runs.iter().find_map(|run| run.branch.as_deref());
            rounds[commit].push(Round { event: runs[0].event, branch, runs });
        }
        add_rounds_without_runs(commits, &mut rounds);
        Self { rounds, usual_durations: usual_durations(runs) }
    }
}

/// Where Azure's filters started nothing, the rules still may. Commits before Azure's oldest run
/// for an event are left out, since Azure deletes old runs.
fn add_rounds_without_runs(commits: &[PastCommit], rounds: &mut [Vec<Round<'_>>]) {
    for event in [Event::PullRequest, Event::MergeGroup, Event::Push] {
        let has_event = |rounds: &Vec<Round<'_>>| rounds.iter().any(|round| round.event == event);
        let remembered = rounds.iter().rposition(has_event).unwrap_or(0);
        for (commit, rounds) in commits.iter().zip(&mut rounds[..remembered]) {
            let was_pulled = commit.pull_request().is_some() || commit.merged_head.is_some();
            if !has_event(rounds) && (was_pulled || event == Event::Push) {
                rounds.push(Round { event, branch: None, runs: Vec::new() });
            }
        }
    }
}

fn usual_durations(runs: &[PastRun]) -> HashMap<u32, Duration> {
    let mut sums: HashMap<u32, (Duration, u32)> = HashMap::new();
    for run in runs.iter().filter(|run| !run.is_cancelled) {
        let (sum, number) = sums.entry(run.pipeline).or_default();
        *sum = sum.saturating_add(run.duration);
        *number += 1;
    }
    sums.into_iter().map(|(pipeline, (sum, number))| (pipeline, sum / number)).collect()
}

struct CommitIndex<'a> {
    by_id: HashMap<&'a str, usize>,
    by_pull_request: HashMap<u64, usize>,
}

impl<'a> CommitIndex<'a> {
    fn new(commits: &'a [PastCommit], runs: &[PastRun]) -> Self {
        let pulls_by_head: HashMap<&str, u64> =
            runs.iter().filter_map(|run| run.head.as_deref().zip(run.pull_request)).collect();
        let mut index = Self { by_id: HashMap::new(), by_pull_request: HashMap::new() };
        for (position, commit) in commits.iter().enumerate() {
            index.by_id.insert(&commit.id, position);
            // A pull request that was merged by a fast-forward has the commit itself as its head.
            let head = commit.merged_head.as_deref().unwrap_or(&commit.id);
            let number = pulls_by_head.get(head).copied().or_else(|| commit.pull_request());
            index.by_pull_request.extend(number.map(|number| (number, position)));
        }
        index
    }

    fn commit_of(&self, run: &PastRun) -> Option<usize> {
        let merged = || self.by_pull_request.get(&run.pull_request?);
        self.by_id.get(&*run.commit).or_else(merged).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commit(id: &str, subject: &str, merged_head: Option<&str>) -> PastCommit {
        PastCommit {
            id: id.into(),
            subject: subject.into(),
            merged_head: merged_head.map(Into::into),
        }
    }

    fn pull_run(id: u64, number: u64, merge: &str, head: Option<&str>) -> PastRun {
        let head = head.map(Into::into);
        PastRun { id, pull_request: Some(number), commit: merge.into(), head, ..PastRun::default() }
    }

    #[test]
    fn runs_are_found_through_pull_requests_and_grouped_by_head() {
        let commits = [
            commit("e", "Squashed (#5)", None),
            commit("d", "Azure ran nothing (#4)", None),
            commit("c", "Pushed directly", None),
            commit("b", "A subject of one's own", Some("head-2")),
            commit("a", "Merge pull request #1 from too/old", Some("head-1")),
        ];
        let runs = [
            pull_run(1, 5, "merge-5a", Some("head-5a")),
            pull_run(2, 5, "merge-5b", Some("head-5b")),
            pull_run(3, 5, "merge-5b", None),
            pull_run(4, 2, "merge-2", Some("head-2")),
            pull_run(5, 9, "merge-9", Some("never-merged")),
            PastRun { id: 6, event: Event::Push, commit: "d".into(), ..PastRun::default() },
        ];
        let history = RunHistory::new(&commits, &runs);
        let shown = |round: &Round<'_>| {
            format!(
                "{} {:?}",
                round.event.name(),
                Vec::from_iter(round.runs.iter().map(|it| it.id))
            )
        };
        let rounds =
            history.rounds.iter().map(|it| Vec::from_iter(it.iter().map(shown)).join(", "));
        let expected = [
            "pull_request [1], pull_request [2, 3], push []",
            "push [6], pull_request []",
            "",
            "pull_request [4]",
            "",
        ];
        assert_eq!(Vec::from_iter(rounds), expected);
    }
}
