//! Runs' checks as GitHub has them, whichever job posted them.

use std::collections::BTreeMap;

use super::context::{Context, WIDTH};
use crate::error::Result;
use crate::gate::{CheckKind, CheckMark, Key};
use crate::github::{Check, CheckState, Progress, UpdateError};
use crate::net::together;
use crate::report::Conclusion;

pub(super) async fn post(
    context: &Context,
    key: &Key,
    name: &str,
    state: &CheckState,
) -> Result<Check> {
    let mark = CheckMark { kind: CheckKind::Run, key: key.clone(), nonce: context.net.random() };
    context.github.checks.create(&key.head, name, &mark.external_id(context.scope), state).await
}

/// The latest check of each run, for this key and for those that it competes with.
pub(super) async fn list(
    context: &Context,
    key: &Key,
    app: Option<u64>,
) -> Result<Vec<(Key, Check)>> {
    let checks = context.github.checks.list(&key.head, None).await?;
    let ours = checks.into_iter().filter(|check| check.app() == app).filter_map(|check| {
        let mark = CheckMark::parse(context.scope, &key.head, check.external_id.as_ref()?)?;
        (mark.kind == CheckKind::Run && mark.key.competes_with(key)).then_some((mark.key, check))
    });
    Ok(ours.collect())
}

/// `open` is by id. A check that is given with its name is replaced if it cannot be written.
pub(super) async fn close(
    context: &Context,
    key: &Key,
    open: BTreeMap<u64, Option<String>>,
    conclusion: Conclusion,
    title: &str,
) {
    let summary = "The gate has ended without a result for this run.";
    let state = CheckState::new(Progress::Ended(conclusion), title, summary);
    let closed = open.into_iter().map(async |(id, name)| {
        match (context.github.checks.update(id, &state).await, name) {
            (Err(UpdateError::OutOfReach(_)), Some(name)) => {
                post(context, key, &name, &state).await
            }
            (result, _) => Ok(result?),
        }
    });
    for result in together(5 * WIDTH, closed).await {
        context.net.tolerate("end a run's check", result);
    }
}
