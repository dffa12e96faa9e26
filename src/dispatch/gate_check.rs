//! Every read and write of a gate on GitHub.

use futures_util::future::{OptionFuture, join, join3};
use jiff::Timestamp;

use super::context::{Context, GateSite};
use super::status::{self, Need};
use crate::error::{Error, Result};
use crate::gate::{
    CheckKind, CheckMark, CommitStatus, GateCheck, Halt, Mode, ObservedRun, Origin, OwnGate,
    Ownership, Proof, Record, StatusState, Stop, Subject,
};
use crate::github::{Check, CheckState, Progress, UpdateError, Urgency};
use crate::report::Conclusion;
use crate::sha::Sha;
use crate::time::later;

/// A pull request embeds its repository, so anyone's push or star makes reading it cost quota. Where
/// that happens, a waiting job reads it only once in this many polls, and watches the head's ref.
const POLLS_A_COSTLY_READ: u32 = 36;
const MOST_CORRECTIONS: usize = 3;
const MOST_OTHER_HEADS: usize = 3;

/// Those of the checks that are gates of this scope, by whatever App.
fn gates_among(context: &Context, head: &Sha, checks: &[Check]) -> Vec<GateCheck> {
    let gate = |check: &Check| {
        let mark = CheckMark::parse(context.scope, head, check.external_id.as_ref()?)?;
        let record = check.output.text.as_deref().and_then(Record::decode);
        (mark.kind == CheckKind::Gate).then(|| GateCheck {
            id: check.id,
            app: check.app(),
            conclusion: check.conclusion(),
            record: record.filter(|record| record.subject.key() == mark.key),
            title: check.output.title.clone().unwrap_or_default(),
            summary: check.output.summary.clone().unwrap_or_default(),
            url: check.html_url.clone(),
            mark,
        })
    };
    checks.iter().filter_map(gate).collect()
}

/// The site's gates, oldest first, by whatever App and for whatever subject.
pub(super) async fn list(context: &Context, site: &GateSite) -> Result<Vec<GateCheck>> {
    let checks = context.github.checks.list(&site.head, Some(&site.name)).await?;
    Ok(gates_among(context, &site.head, &checks))
}

/// Our App's and the others', for a job that has posted no gate to tell its App by.
pub(super) async fn list_by_app(
    context: &Context,
    site: &GateSite,
) -> Result<(Vec<GateCheck>, Vec<GateCheck>)> {
    let checks = context.github.checks.list(&site.head, Some(&site.name)).await?;
    let (own, foreign): (Vec<_>, Vec<_>) =
        checks.into_iter().partition(|check| context.github.checks.is_own(check));
    Ok((gates_among(context, &site.head, &own), gates_among(context, &site.head, &foreign)))
}

pub(super) async fn list_own(context: &Context, site: &GateSite) -> Result<Vec<GateCheck>> {
    Ok(list_by_app(context, site).await?.0)
}

/// Writes the status for the gate `id`, and then again if a newer gate was opened or ended meanwhile.
pub(super) async fn publish(
    context: &Context,
    site: &GateSite,
    (mut id, app): (u64, Option<u64>),
    mut wanted: CommitStatus,
    mut need: Need,
) -> Result<()> {
    for _ in 0..MOST_CORRECTIONS {
        status::write(context, site, &wanted, need).await?;
        if !context.writes_statuses.get() {
            break;
        }
        let gates = context.net.tolerate("look for a newer gate", list(context, site).await);
        let gates = gates.unwrap_or_default();
        let Some(newest) = gates.iter().rfind(|gate| gate.app == app) else { break };
        let Some(correction) = wanted.correction(id, newest) else { break };
        // A status that is not ours may be that of a job which is about to open a gate.
        if correction.state == StatusState::Success
            && status::read(context, site).await?.is_some_and(|shown| shown.url != wanted.url)
        {
            break;
        }
        id = newest.id;
        wanted = correction;
        need = Need::Vital;
    }
    Ok(())
}

/// With the gate's record, which a later gate for the same head still reads.
fn ended(gate: &GateCheck, conclusion: Conclusion, title: &str) -> CheckState {
    let mut state = CheckState::new(Progress::Ended(conclusion), title, &format!("{title}."));
    state.output.text = gate.record.as_ref().map(Record::encode);
    state
}

/// Writes a conclusion into a gate that a newer one hides, or whose status is written separately.
pub(super) async fn conclude(
    context: &Context,
    gate: &GateCheck,
    conclusion: Conclusion,
    title: &str,
) -> Result<()> {
    context.github.checks.update(gate.id, &ended(gate, conclusion, title)).await?;
    Ok(())
}

/// Concludes another job's gate as cancelled, with a new check if that one cannot be written.
pub(super) async fn cancel_or_replace(
    context: &Context,
    gate: &GateCheck,
    title: &str,
) -> Result<()> {
    let state = ended(gate, Conclusion::Cancelled, title);
    let check = match context.github.checks.update(gate.id, &state).await {
        Err(UpdateError::OutOfReach(_)) => create(context, &gate.mark, &state).await?.0,
        other => other?,
    };
    if !context.writes_statuses.get() {
        return Ok(());
    }
    let gates = list(context, &context.site(&gate.mark.key)).await?;
    if gates.iter().any(|other| other.app == gate.app && other.id > check.id) {
        return Ok(());
    }
    let status = CommitStatus::new(state.conclusion(), title, check.html_url.as_deref());
    publish(context, &context.site(&gate.mark.key), (check.id, gate.app), status, Need::Vital).await
}

/// A new check with a mark like `like`.
async fn create(
    context: &Context,
    like: &CheckMark,
    state: &CheckState,
) -> Result<(Check, CheckMark)> {
    let mark = CheckMark { nonce: context.net.random(), ..like.clone() };
    let name = context.gate_name(mark.key.origin);
    let external_id = mark.external_id(context.scope);
    Ok((context.github.checks.create(&mark.key.head, &name, &external_id, state).await?, mark))
}

/// Whether the subject is a merge group whose ref is gone, or has moved. A new ref can be missing for a moment.
pub(super) async fn has_left_queue(context: &Context, subject: &Subject) -> Result<bool> {
    if subject.origin != Origin::MergeGroup {
        return Ok(false);
    }
    let is_there = async || {
        Ok::<_, Error>(
            context.github.repository.tip(&subject.git_ref).await?.as_ref() == Some(&subject.head),
        )
    };
    if is_there().await? {
        return Ok(false);
    }
    if !context.net.is_shutting_down() {
        context.net.pause(context.net.intervals.short_poll()).await?;
    }
    Ok(!is_there().await?)
}

/// The check of the gate that this job acts for.
pub struct Gate<'a> {
    pub context: &'a Context,
    pub own: OwnGate,
    pull_version: Option<String>,
    /// Until then, `watch` does not read the pull request.
    next_pull_read: Timestamp,
}

impl<'a> Gate<'a> {
    pub fn new(context: &'a Context, own: OwnGate) -> Self {
        Self { context, own, pull_version: None, next_pull_read: Timestamp::MIN }
    }

    pub fn subject(&self) -> &Subject {
        self.own.subject()
    }

    pub fn site(&self) -> GateSite {
        self.context.site(&self.own.mark.key)
    }

    pub fn name(&self) -> String {
        self.context.gate_name(self.subject().origin)
    }

    /// Posts it as the newest gate on its head. The status comes first, so that no earlier pass outlives the opening.
    pub async fn open(&mut self, notice: &str) -> Result<()> {
        let context = self.context;
        match self.write_job_status(None, "Planning").await {
            Err(error @ (Error::Credential(_) | Error::Interrupted)) => return Err(error),
            other => context.net.tolerate("write the gate's commit status", other),
        };
        let mut state = self.with_record(&CheckState::new(Progress::Running, "Planning", notice));
        if context.mode != Mode::Sweep {
            state.urgency = Urgency::Vital;
        }
        self.post(&state).await
    }

    /// For while there is no check to link to.
    pub async fn write_job_status(
        &self,
        conclusion: Option<Conclusion>,
        title: &str,
    ) -> Result<()> {
        let page = self.context.page_of_job(self.context.workflow_run);
        let status = CommitStatus::new(conclusion, title, Some(&page));
        status::write(self.context, &self.site(), &status, Need::Vital).await
    }

    /// Repeats what the check was just given in the commit status, unless a newer gate has that.
    pub async fn publish(&self, state: &CheckState, need: Need) -> Result<()> {
        let OwnGate { id, app, url, .. } = &self.own;
        if !self.own.owns_status() {
            return Ok(());
        }
        let title = state.output.title.as_deref().unwrap_or_default();
        let status = CommitStatus::new(state.conclusion(), title, url.as_deref());
        publish(self.context, &self.site(), (*id, *app), status, need).await
    }

    /// Whether the commit status of this unfinished gate is anything but pending.
    pub async fn is_status_wrong(&self) -> Result<bool> {
        if !self.context.writes_statuses.get() || !self.own.owns_status() {
            return Ok(false);
        }
        let shown = status::read(self.context, &self.site()).await?;
        Ok(shown.is_none_or(|shown| shown.state != StatusState::Pending))
    }

    /// Reads the subject and the gates again, until the pull request is as new as any gate's job saw it.
    pub async fn refresh(&mut self) -> Result<()> {
        let net = &self.context.net;
        let give_up = later(net.now(), net.intervals.write_lag() * 2);
        loop {
            self.read_once().await?;
            if !self.own.is_pull_stale() {
                return Ok(());
            }
            if net.now() >= give_up {
                let message =
                    "GitHub keeps showing the pull request as it was before its last event";
                return Err(Error::Unavailable(message.into()));
            }
            net.pause(net.intervals.short_poll()).await?;
        }
    }

    async fn read_once(&mut self) -> Result<()> {
        let context = self.context;
        let site = self.site();
        let number = self.subject().origin.pull_request();
        let pull = OptionFuture::from(
            number.map(|number| context.github.repository.versioned_pull(number)),
        );
        let (pull, has_left, siblings) =
            join3(pull, has_left_queue(context, self.subject()), list(context, &site)).await;
        let pull = pull.transpose()?;
        self.own.has_left_queue = has_left?;
        self.own.note_siblings(siblings?);
        if let Some((pull, version)) = pull {
            if self.pull_version.is_some() && self.pull_version != version {
                let quiet = context.net.intervals.poll.saturating_mul(POLLS_A_COSTLY_READ);
                self.next_pull_read = later(context.net.now(), quiet);
            }
            self.pull_version = version;
            self.own.note_pull(pull);
        }
        Ok(())
    }

    /// For before the proof on which `runs` are cancelled. If the API lags, theirs may be the newer head.
    pub async fn read_heads_of(&mut self, runs: &[ObservedRun]) {
        let context = self.context;
        let mut heads = Vec::from_iter(runs.iter().map(|run| &run.mark.key.head));
        heads.retain(|head| **head != self.subject().head);
        heads.dedup();
        for head in heads.into_iter().rev().take(MOST_OTHER_HEADS) {
            let gates = list(context, &GateSite { head: head.clone(), ..self.site() }).await;
            let gates = context.net.tolerate("read another head's gates", gates);
            self.own.note_other_head(&gates.unwrap_or_default());
        }
    }

    /// A cheaper `refresh` for a job that only waits. It sees a push and a newer gate at once.
    pub async fn watch(&mut self) -> Result<()> {
        let context = self.context;
        let number = self.subject().origin.pull_request();
        if let Some(number) = number.filter(|_| context.net.now() < self.next_pull_read) {
            let git_ref = format!("refs/pull/{number}/head");
            let site = self.site();
            let (head, siblings) =
                join(context.github.repository.tip(&git_ref), list(context, &site)).await;
            self.own.note_siblings(siblings?);
            let is_for_target = |newer: &GateCheck| newer.mark.key == self.own.mark.key;
            if head?.as_ref() == Some(&self.subject().head)
                && self.own.successor().is_none_or(is_for_target)
            {
                return Ok(());
            }
        }
        self.refresh().await
    }

    /// Stops a waiting job whose gate no longer counts. It gives no proof, since `watch` can miss a change.
    pub async fn watch_or_reopen(&mut self) -> Result<(), Halt> {
        let before = self.own.premises();
        self.watch().await?;
        self.go_by(self.own.ownership(&before)).await.map(drop)
    }

    /// Gives a proof if this job may go on with its plan. A gate that a former target's hides is opened again.
    pub async fn prove_or_reopen(&mut self) -> Result<Proof, Halt> {
        let before = self.own.premises();
        self.refresh().await?;
        self.go_by(self.own.ownership(&before)).await
    }

    async fn go_by(&mut self, ownership: Ownership) -> Result<Proof, Halt> {
        match ownership {
            Ownership::Current(proof) => Ok(proof),
            Ownership::Changed => Err(Halt::Replan),
            Ownership::Superseded(how) => Err(Stop::Superseded(how).into()),
            Ownership::TakenOver => Err(Stop::TakenOver.into()),
            Ownership::Hidden => {
                self.open("Taking over from a gate for another target branch.").await?;
                Err(Halt::Replan)
            }
        }
    }

    fn with_record(&self, state: &CheckState) -> CheckState {
        let mut state = state.clone();
        state.output.text = Some(self.own.record.encode());
        if state.conclusion().is_some() && self.context.mode != Mode::Sweep {
            state.urgency = Urgency::Vital;
        }
        state
    }

    async fn post(&mut self, state: &CheckState) -> Result<()> {
        let (check, mark) = create(self.context, &self.own.mark, state).await?;
        self.own.id = check.id;
        self.own.app = check.app();
        self.own.url = check.html_url;
        self.own.mark = mark;
        Ok(())
    }

    /// For a gate that may no longer be the newest.
    pub async fn write(&self, state: &CheckState) -> Result<()> {
        self.context.github.checks.update(self.own.id, &self.with_record(state)).await?;
        Ok(())
    }

    /// Posts a new check if this one was deleted or locked, unless that would hide a newer gate.
    pub async fn write_or_replace(&mut self, state: &CheckState) -> Result<()> {
        let state = self.with_record(state);
        match self.context.github.checks.update(self.own.id, &state).await {
            Ok(_) => Ok(()),
            Err(UpdateError::Other(error)) => Err(error),
            Err(UpdateError::OutOfReach(error)) => {
                self.refresh().await?;
                if self.own.has_newer_sibling() {
                    return Err(error);
                }
                self.post(&state).await
            }
        }
    }
}
