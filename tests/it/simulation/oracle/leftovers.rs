//! Are runs stopped, and kept stopped, once nobody wants them?

use std::time::Duration;

use jiff::Timestamp;

use super::{
    super::{
        stage::label,
        truth::{Purpose, Role, Subject},
    },
    Oracle, Promise, is_gate,
    runs::is_live,
};
use crate::fakes::{
    World,
    github::checks::Check,
    job::JobId,
    runs::{Run, System},
};

/// By now every list shows a run, and its latest attempt.
const SHOWN: Duration = Duration::from_secs(30);

impl Oracle {
    /// A job that met no trouble, and had the last word, leaves no former head's run and no twin going.
    pub(super) fn check_leftovers(&mut self, world: &World, job: JobId) {
        let record = &world.github.jobs[&job];
        let Some(number) = record.job.pull else { return };
        let mut phases = self.truth.phases.iter().filter(|it| it.subject.pull == Some(number));
        let last = phases.next_back().unwrap();
        let is_open = last.until == Timestamp::MAX;
        let mut gates = world.github.checks.iter().filter(|it| is_gate(it));
        let had_last_word = match is_open {
            true => {
                last.from < record.started_at
                    && gates
                        .rfind(|it| it.commit == last.subject.head)
                        .is_some_and(|it| it.created_by == Some(job) && it.state() != "cancelled")
            }
            false => last.until < record.started_at && record.job.payload["action"] == "closed",
        };
        let met_trouble = self.ended[&job].status.is_none_or(|status| status > 1)
            || self.truth.interrupted.contains_key(&job)
            || world.log.iter().any(|it| it.faulty && it.request.sender == Some(job));
        if *self.truth.role(job) != Role::Event || !had_last_word || met_trouble {
            return;
        }

        let was_in_sight = |run: &Run| {
            let marked = self.marked.get(&run.id);
            marked.is_some_and(|&at| at.max(run.latest().queued_at) + SHOWN < record.started_at)
        };
        let going: Vec<_> = (self.ours(world))
            .filter(|(run, it)| {
                it.subject.pull == Some(number)
                    && is_live(run, world.now)
                    && was_in_sight(run)
                    && !self.has_lost_context(run, it)
            })
            .collect();
        let is_unwanted = |(run, purpose): &&(&Run, &Purpose)| {
            let may_be_reused =
                self.truth.rules.components[purpose.component].reuse_minutes.is_some();
            !is_open
                || (purpose.subject != last.subject && !may_be_reused)
                || going.iter().any(|(twin, its)| twin.id < run.id && its == purpose)
        };
        if let Some((run, _)) = going.iter().find(is_unwanted) {
            let detail = format!("{} left run {} going", label(job), run.id);
            self.accuse(world, Promise::StopsWhatIsUnwanted, detail);
        }
    }

    /// A sweep that meets no trouble leaves no run going for a former head or merge group.
    pub fn check_abandoned(&mut self, world: &World, sweep: JobId) {
        let started_at = world.github.jobs[&sweep].started_at;
        // The next sweep finds such a run by its tag.
        let was_tagged_by_it = |run: &Run| {
            let mut requests = world.log.iter().map(|it| &it.request);
            let tagging = format!("POST builds/{}/tags", run.id);
            requests.any(|it| it.sender == Some(sweep) && it.fits(&tagging))
        };
        let is_abandoned = |(run, of): &(&Run, &Purpose)| {
            let mut present = self.truth.phases_since(Timestamp::MAX).map(|it| &it.subject);
            let may_be_reused = self.truth.rules.components[of.component].reuse_minutes.is_some();
            let is_wanted = |it: &Subject| {
                *it == of.subject || may_be_reused && self.truth.may_lend(&of.subject, it)
            };
            // A sweep cannot tell which component a run is of, so any `reuse` makes it wait for a push's job.
            let is_spared = |number| {
                self.truth.rules.components.iter().any(|it| it.reuse_minutes.is_some())
                    && world.pull(number).open
                    && world.now < world.pull(number).updated_at + Duration::from_secs(30 * 60)
            };
            // Only Azure's runs can be found without their gate.
            run.system == System::Azure
                && of.subject.event != "push"
                && is_live(run, world.now)
                && !run.tags.is_empty()
                && !was_tagged_by_it(run)
                && !self.has_lost_context(run, of)
                && run.latest().asked_by.is_some()
                && run.latest().queued_at + SHOWN < started_at
                && !present.any(is_wanted)
                && !of.subject.pull.is_some_and(is_spared)
        };
        let abandoned = self.ours(world).find(is_abandoned).map(|(run, _)| run.id);
        if let Some(id) = abandoned {
            let detail = format!("{} left run {id} going, which nothing wants", label(sweep));
            self.accuse(world, Promise::StopsWhatIsUnwanted, detail);
        }
    }

    /// A late `/azure-ci cancel` leaves alone a head that was pushed, and got its gate, meanwhile.
    pub(super) fn check_comment_is_for_head(&mut self, world: &World, gate: &Check, by: JobId) {
        let record = &world.github.jobs[&by];
        let written = record.job.created_at;
        let mut phases = self.truth.phases.iter().filter(|it| it.subject.head == gate.commit);
        let mut gates =
            world.github.checks.iter().filter(|it| is_gate(it) && it.commit == gate.commit);
        if matches!(self.truth.role(by), Role::Command { cancels: true, .. })
            && phases.all(|it| it.from > written + SHOWN)
            && gates.any(|it| it.created_at < record.started_at)
        {
            let detail = format!("{} cancels a head that was pushed after its comment", label(by));
            self.accuse(world, Promise::Recovers, detail);
        }
    }

    /// After `/azure-ci cancel`, only a re-run or another command starts anything.
    pub(super) fn check_cancel_holds(
        &mut self,
        world: &World,
        run: &Run,
        purpose: &Purpose,
        by: JobId,
    ) {
        let (truth, subject) = (&self.truth, &purpose.subject);
        let cancels = |job: JobId| matches!(truth.role(job), Role::Command { cancels: true, .. });
        let mut gates =
            world.github.checks.iter().filter(|it| is_gate(it) && it.commit == subject.head);
        let Some(gate) = gates.rfind(|it| it.created_by.is_some_and(cancels)) else { return };
        let asked_at = world.github.jobs[&gate.created_by.unwrap()].started_at;
        let is_same_subject = (truth.phases_since(asked_at))
            .all(|it| it.subject.pull != subject.pull || it.subject == *subject);
        let asks_again = |job: JobId| {
            let is_later =
                world.github.jobs[&job].ended.is_none_or(|(at, _)| at >= gate.created_at);
            is_later && !cancels(job) && (job.attempt > 1 || *truth.role(job) != Role::Event)
        };
        if is_same_subject
            && gate.created_at < world.github.jobs[&by].started_at
            && !truth.jobs_of(world, subject).into_iter().any(asks_again)
        {
            let detail = format!("run {} started after a comment had cancelled", run.id);
            self.accuse(world, Promise::StopsWhatIsUnwanted, detail);
        }
    }
}
