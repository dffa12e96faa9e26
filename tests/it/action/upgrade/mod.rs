//! `v1` moves while builds are running, so a gate that an earlier release left must be carried on.
//!
//! Each fixture is what a release left in the fakes part of the way through a chain of builds.
//! They are frozen: a release that stores something new gets new files beside them.

mod snapshot;
mod v1_0;
mod v1_1;

use super::story::*;

/// Makes every unfinished run end in ten minutes.
fn schedule_endings(s: &Story) {
    let end = s.now() + minutes(10);
    for run in &mut s.world().runs.all {
        run.attempts.last_mut().unwrap().ends_at.get_or_insert(end);
    }
}

/// What [`Story::runs`] will give once the unfinished runs, and these further pipelines, have passed.
fn runs_at_the_end(s: &Story, to_come: &[&str]) -> Vec<String> {
    let existing = s.runs().into_iter().map(|it| it.replace("unfinished", "succeeded"));
    existing.chain(to_come.iter().map(|it| format!("{it} succeeded"))).collect()
}

async fn sweep_to_the_end(s: &Story) {
    for _ in 0..5 {
        s.sweep().await;
        s.sleep(minutes(15)).await;
    }
}
