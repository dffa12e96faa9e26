//! The one HTTP policy, and the waiting that goes with it.

mod call;
mod clock;
mod log;
mod reply;
mod service;
mod shared;
mod token;

pub use call::{Base, Call};
pub use clock::ServiceClock;
use futures_util::stream::{self, StreamExt};
pub use log::{Audience, Log};
pub use reply::Reply;
pub use service::Service;
pub use shared::Net;
pub use token::{Renewed, basic, bearer};

/// Does the work `width` pieces at a time, and keeps its order in the results.
pub async fn together<Work: Future>(
    width: usize,
    work: impl IntoIterator<Item = Work>,
) -> Vec<Work::Output> {
    let numbered = work.into_iter().enumerate().map(async |(index, work)| (index, work.await));
    let mut results: Vec<_> = stream::iter(numbered).buffer_unordered(width).collect().await;
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
