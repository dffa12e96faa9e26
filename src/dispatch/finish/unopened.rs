//! Ending what a job had posted when the opening of its gate went wrong.

use futures_util::future::join;

use crate::dispatch::gate_check::{self, Gate};
use crate::dispatch::shutdown::TIME_TO_END;
use crate::error::Error;
use crate::report::Conclusion;

/// For a job whose gate could not be opened, or that is cancelled before it hears whether it was.
pub async fn withdraw(gate: &Gate<'_>, error: &Error) {
    let context = gate.context;
    let net = &context.net;
    if !matches!(error, Error::Interrupted) {
        let title = "The job could not open its check";
        let written = net.impatiently(gate.write_job_status(Some(Conclusion::Failure), title));
        net.within(net.intervals.write_lag(), written).await;
        return;
    }
    net.begin_shutdown();
    let checks = async {
        let mut gates = gate_check::list(context, &gate.site()).await.unwrap_or_default();
        gates.retain(|listed| gate.own.was_posted_by_us(listed));
        // The oldest is ours, since another App can copy a gate only once it is there.
        let app = gates.first().map(|oldest| oldest.app);
        for ours in gates.iter().filter(|listed| Some(listed.app) == app) {
            let ended = gate_check::conclude(context, ours, Conclusion::Cancelled, "Cancelled");
            net.tolerate("end the gate", ended.await);
        }
    };
    let status = gate.write_job_status(Some(Conclusion::Cancelled), "Cancelled");
    TIME_TO_END.limit(net, join(checks, status)).await;
}
