//! Every read and write of a gate on GitHub.

use futures_util::future::{OptionFuture, join};

use super::context::Context;
use crate::error::Result;
use crate::gate::{
    CheckKind, CheckMark, GateCheck, Halt, Mode, OwnGate, Ownership, Proof, Record, Stop, Subject,
};
use crate::github::{Check, CheckState, Progress, is_out_of_reach};
use crate::report::Conclusion;
use crate::sha::Sha;

/// Those of the checks that are gates of this scope, by whatever App.
pub(super) fn gates_among(context: &Context, head: &Sha, checks: &[Check]) -> Vec<GateCheck> {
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
            mark,
        })
    };
    checks.iter().filter_map(gate).collect()
}

/// The gates that compete for the subject's head, oldest first.
pub(super) async fn list(context: &Context, subject: &Subject) -> Result<Vec<GateCheck>> {
    let checks =
        context.github.checks(&subject.head, Some(&context.gate_name(subject.origin))).await?;
    let mut gates = gates_among(context, &subject.head, &checks);
    gates.retain(|gate| gate.mark.key.competes_with(&subject.key()));
    Ok(gates)
}

/// With the gate's record, which a later gate for the same head still reads.
fn ended(gate: &GateCheck, conclusion: Conclusion, title: &str) -> CheckState {
    let mut state = CheckState::new(Progress::Ended(conclusion), title, &format!("{title}."));
    state.output.text = gate.record.as_ref().map(Record::encode);
    state
}

/// Writes a conclusion into another job's gate.
pub(super) async fn conclude(
    context: &Context,
    gate: &GateCheck,
    conclusion: Conclusion,
    title: &str,
) -> Result<()> {
    context.github.update_check(gate.id, &ended(gate, conclusion, title)).await.map(drop)
}

/// Concludes another job's gate as cancelled, with a new check if that one cannot be written.
pub(super) async fn cancel_or_replace(
    context: &Context,
    gate: &GateCheck,
    title: &str,
) -> Result<()> {
    match conclude(context, gate, Conclusion::Cancelled, title).await {
        Err(error) if is_out_of_reach(&error) => {
            let state = ended(gate, Conclusion::Cancelled, title);
            create(context, &gate.mark, &state).await.map(drop)
        }
        other => other,
    }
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
    Ok((context.github.create_check(&mark.key.head, &name, &external_id, state).await?, mark))
}

/// The check of the gate that this job acts for.
pub struct Gate<'a> {
    pub context: &'a Context,
    pub own: OwnGate,
}

impl Gate<'_> {
    pub fn subject(&self) -> &Subject {
        self.own.subject()
    }

    pub fn name(&self) -> String {
        self.context.gate_name(self.subject().origin)
    }

    /// Posts it as the newest gate on its head.
    pub async fn open(&mut self, notice: &str) -> Result<()> {
        self.post(&CheckState::new(Progress::Running, "Planning", notice)).await
    }

    /// Reads the pull request and the gates again.
    pub async fn refresh(&mut self) -> Result<()> {
        let pull =
            self.subject().origin.pull_request().map(|number| self.context.github.pull(number));
        let (pull, siblings) =
            join(OptionFuture::from(pull), list(self.context, self.subject())).await;
        let pull = pull.transpose()?;
        self.own.note_siblings(siblings?);
        self.own.pull = pull;
        Ok(())
    }

    /// Reads whether the gate still counts.
    pub async fn read_ownership(&mut self) -> Result<Ownership> {
        let before = self.own.premises();
        self.refresh().await?;
        Ok(self.own.ownership(&before))
    }

    /// Gives a proof if this job may go on with its plan. A gate that a former target's hides is opened again.
    pub async fn prove_or_reopen(&mut self) -> Result<Proof, Halt> {
        match self.read_ownership().await? {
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
        state.is_last = state.conclusion().is_some() && self.context.mode != Mode::Sweep;
        state
    }

    async fn post(&mut self, state: &CheckState) -> Result<()> {
        let (check, mark) = create(self.context, &self.own.mark, &self.with_record(state)).await?;
        self.own.id = check.id;
        self.own.app = check.app();
        self.own.mark = mark;
        Ok(())
    }

    /// For a gate that may no longer be the newest.
    pub async fn write(&self, state: &CheckState) -> Result<()> {
        self.context.github.update_check(self.own.id, &self.with_record(state)).await.map(drop)
    }

    /// Posts a new check if this one was deleted or locked, unless that would hide a newer gate.
    pub async fn write_or_replace(&mut self, state: &CheckState) -> Result<()> {
        match self.write(state).await {
            Err(error) if is_out_of_reach(&error) => {
                self.refresh().await?;
                if self.own.has_newer_sibling() {
                    return Err(error);
                }
                self.post(state).await
            }
            other => other,
        }
    }
}
