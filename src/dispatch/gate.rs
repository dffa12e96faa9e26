//! The gate on GitHub: opening it, writing to it, and asking whether it still counts.

use futures_util::future::{OptionFuture, join};

use super::handover::TIME_TO_END;
use super::{Context, Leave, Stop, tidy};
use crate::error::{Error, Result};
use crate::gate::{
    CheckKind, CheckMark, Drafts, GateCheck, InheritedState, Record, RetryRequest, Subject,
};
use crate::github::{Check, CheckState, Progress, Pull};
use crate::report::Conclusion;

pub(super) struct Gate<'a> {
    pub context: &'a Context,
    pub id: u64,
    pub app: Option<u64>,
    mark: CheckMark,
    pub record: Record,
    /// The gates that it competes with, itself included, oldest first.
    pub rivals: Vec<GateCheck>,
    /// As last read.
    pub pull: Option<Pull>,
    /// It continues with the rules of the gate before it.
    pub borrows_rules: bool,
}

/// Those of the checks that are gates of this scope, by whatever App.
pub(super) fn gates_among(
    context: &Context,
    head: &crate::sha::Sha,
    checks: &[Check],
) -> Vec<GateCheck> {
    let past = |check: &Check| {
        let mark = CheckMark::parse(context.scope, head, check.external_id.as_ref()?)?;
        let record = check.output.text.as_deref().and_then(Record::decode);
        (mark.kind == CheckKind::Gate).then(|| GateCheck {
            id: check.id,
            app: check.app(),
            conclusion: check.conclusion(),
            record: record.filter(|record| record.subject.key() == mark.key),
            title: check.output.title.clone().unwrap_or_default(),
            summary: check.output.summary.clone().unwrap_or_default(),
            mark,
        })
    };
    checks.iter().filter_map(past).collect()
}

pub(super) async fn list(context: &Context, subject: &Subject) -> Result<Vec<GateCheck>> {
    let checks =
        context.github.checks(&subject.head, Some(&context.gate_name(subject.origin))).await?;
    let mut gates = gates_among(context, &subject.head, &checks);
    gates.retain(|gate| gate.mark.key.competes_with(&subject.key()));
    Ok(gates)
}

/// How the pull request has left the subject behind, if it has.
pub(super) fn superseded(subject: &Subject, pull: &Pull) -> Option<&'static str> {
    if !pull.is_open() {
        Some("The pull request was closed")
    } else if pull.head.sha != subject.head {
        Some("A newer commit was pushed")
    } else if pull.base.branch != subject.branch() {
        Some("The target branch was changed")
    } else {
        None
    }
}

impl<'a> Gate<'a> {
    pub async fn open(
        context: &'a Context,
        record: Record,
        pull: Option<Pull>,
        earlier: Vec<GateCheck>,
    ) -> Result<Self> {
        let mark = CheckMark { kind: CheckKind::Gate, key: record.subject.key(), nonce: 0 };
        let borrows_rules = record.rules.is_none();
        let mut gate = Self {
            context,
            id: 0,
            app: None,
            mark,
            record,
            rivals: Vec::new(),
            pull,
            borrows_rules,
        };
        let posted = gate
            .post(&CheckState::new(
                Progress::Running,
                "Planning",
                "Reading the changes and the rules.",
            ))
            .await;
        if matches!(posted, Err(Error::Interrupted)) {
            context.net.begin_shutdown();
            context.net.within(TIME_TO_END.left(&context.net), gate.withdraw()).await;
        }
        posted?;
        gate.note_rivals(earlier);
        Ok(gate)
    }

    /// For a job that is cancelled before it hears whether its gate was made.
    async fn withdraw(&self) {
        let gates = list(self.context, self.subject()).await.unwrap_or_default();
        // Another App can copy a gate only once it is there.
        let app = gates.iter().find(|gate| self.is_own(gate)).map(|gate| gate.app);
        for gate in gates.iter().filter(|gate| self.is_own(gate) && Some(gate.app) == app) {
            let ended =
                tidy::end_gate(self.context, gate, Conclusion::Cancelled, "Cancelled").await;
            self.context.net.tolerate("end the gate", ended);
        }
    }

    fn is_own(&self, gate: &GateCheck) -> bool {
        gate.record.as_ref().is_some_and(|record| record.owner.nonce == self.record.owner.nonce)
    }

    /// One that another job opened.
    pub fn existing(
        context: &'a Context,
        past: &GateCheck,
        record: Record,
        rivals: Vec<GateCheck>,
    ) -> Self {
        let (mark, borrows_rules) = (past.mark.clone(), record.rules.is_none());
        Self {
            context,
            id: past.id,
            app: past.app,
            mark,
            record,
            rivals,
            pull: None,
            borrows_rules,
        }
    }

    pub fn subject(&self) -> &Subject {
        &self.record.subject
    }

    pub fn name(&self) -> String {
        self.context.gate_name(self.subject().origin)
    }

    /// This gate, as GitHub last listed it.
    pub fn listed(&self) -> Option<&GateCheck> {
        self.rivals.iter().find(|rival| rival.id == self.id)
    }

    pub fn earlier(&self) -> impl Iterator<Item = &GateCheck> {
        self.rivals.iter().filter(|rival| rival.id < self.id)
    }

    /// Whether an earlier gate's job was neither done nor detached.
    pub fn follows_a_busy_job(&self) -> bool {
        let open = self
            .earlier()
            .filter(|gate| gate.mark.key == self.mark.key && gate.conclusion.is_none());
        self.context.leave != Leave::AfterOneStep
            && open.filter_map(|gate| gate.record.as_ref()).any(|record| !record.owner.detached)
    }

    pub fn rules_before(&self) -> Option<&Record> {
        let earlier = self.earlier().filter(|gate| gate.mark.key == self.mark.key);
        earlier
            .filter_map(|gate| gate.record.as_ref())
            .filter(|record| record.rules.is_some())
            .last()
    }

    /// Whether a later job would know to look for unmarked runs of the commit being built.
    pub fn has_stored_commit(&self) -> bool {
        let stored = self.listed().and_then(|own| own.record.as_ref());
        self.pull.is_none()
            || stored.is_some_and(|stored| stored.commits.last() == self.record.commits.last())
    }

    pub fn memory(&self) -> InheritedState {
        InheritedState::of(self.earlier(), &self.record)
    }

    fn note_rivals(&mut self, mut rivals: Vec<GateCheck>) {
        rivals.retain(|rival| rival.app == self.app);
        // A creation that seemed lost can turn up late. The later of the two is the one that shows.
        if let Some(twin) =
            rivals.iter().rfind(|rival| self.is_own(rival)).filter(|twin| twin.id > self.id)
        {
            (self.id, self.mark) = (twin.id, twin.mark.clone());
        }
        self.rivals = rivals;
    }

    /// Reads the pull request and the gates again. Neither costs quota while it stays the same.
    pub async fn refresh(&mut self) -> Result<()> {
        let pull =
            self.subject().origin.pull_request().map(|number| self.context.github.pull(number));
        let (pull, rivals) =
            join(OptionFuture::from(pull), list(self.context, self.subject())).await;
        let (pull, rivals) = (pull.transpose()?, rivals?);
        self.pull = pull;
        self.note_rivals(rivals);
        Ok(())
    }

    pub fn superseded(&self) -> Option<&'static str> {
        superseded(self.subject(), self.pull.as_ref()?)
    }

    pub fn is_skipped_draft(&self) -> bool {
        self.record.options.drafts == Drafts::Skip
            && self.pull.as_ref().is_some_and(|pull| pull.draft)
    }

    pub fn is_buried(&self) -> bool {
        self.rivals.last().is_some_and(|newest| newest.id > self.id)
    }

    /// The gate that decides instead of this job: a newer one, or this one in other hands.
    pub fn successor(&self) -> Option<&GateCheck> {
        let newest = self.rivals.last().filter(|newest| newest.id >= self.id)?;
        let owner = newest.record.as_ref().map(|record| &record.owner);
        let is_taken =
            owner.is_some_and(|owner| owner.nonce != self.record.owner.nonce && !owner.detached);
        (newest.id > self.id || newest.conclusion.is_some() || is_taken).then_some(newest)
    }

    /// Passes only if this job may still act and give a verdict.
    pub async fn check(&mut self) -> Result<(), Stop> {
        let conditions = |gate: &Self| {
            let memory = gate.memory();
            let decided = (
                memory.approved,
                memory.requested,
                memory.floor,
                memory.ask == RetryRequest::Cancel,
            );
            let rules = gate.borrows_rules.then(|| {
                gate.rules_before().map(|record| {
                    (record.rules.clone().map(|it| (it.path, it.source)), record.given.clone())
                })
            });
            (gate.pull.as_ref().map(Pull::labels), gate.is_skipped_draft(), decided, rules)
        };
        let before = conditions(self);
        self.refresh().await?;
        if let Some(how) = self.superseded() {
            return Err(Stop::Superseded(how));
        }
        match self.successor() {
            // A job for a former target was slow, and its gate now hides this one.
            Some(late) if late.mark.key != self.mark.key => {
                let notice = "Taking over from a gate for another target branch.";
                self.post(&CheckState::new(Progress::Running, "Planning", notice)).await?;
                Err(Stop::Replan)
            }
            Some(_) => Err(Stop::Outranked),
            None if conditions(self) != before => Err(Stop::Replan),
            None => Ok(()),
        }
    }

    fn with_record(&self, state: &CheckState) -> CheckState {
        let mut state = state.clone();
        state.output.text = Some(self.record.encode());
        state.is_last = state.conclusion().is_some() && self.context.leave != Leave::AfterOneStep;
        state
    }

    async fn post(&mut self, state: &CheckState) -> Result<()> {
        let (context, mark) =
            (self.context, CheckMark { nonce: self.context.net.random(), ..self.mark.clone() });
        let (head, external_id) = (&self.record.subject.head, mark.external_id(context.scope));
        let check = context
            .github
            .create_check(head, &self.name(), &external_id, &self.with_record(state))
            .await?;
        (self.id, self.app, self.mark) = (check.id, check.app(), mark);
        Ok(())
    }

    /// For a gate that may no longer be the newest.
    pub async fn write(&self, state: &CheckState) -> Result<()> {
        self.context.github.update_check(self.id, &self.with_record(state)).await.map(drop)
    }

    /// Posts a new check if this one was deleted or locked, unless that would hide a newer gate.
    pub async fn deliver(&mut self, state: &CheckState) -> Result<()> {
        match self.write(state).await {
            Err(error) if is_out_of_reach(&error) => {
                self.refresh().await?;
                if self.is_buried() {
                    return Err(error);
                }
                self.post(state).await
            }
            other => other,
        }
    }
}

/// A check goes when its workflow run is deleted, and GitHub may keep one job from ending another's.
pub(super) fn is_out_of_reach(error: &Error) -> bool {
    error.status() == Some(404)
        || error.status() == Some(403) && error.to_string().contains("internally")
}
