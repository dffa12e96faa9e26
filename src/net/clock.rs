//! How far a service's clock is from ours, as learnt from the `Date` of its replies.

use std::cell::Cell;

use jiff::{SignedDuration, Timestamp};

/// A `Date` has whole seconds, and was written at some time between the request and the reply. So
/// each reply bounds the difference, and the bounds close in as more replies come.
#[derive(Default)]
pub struct ServiceClock {
    /// The least and the most that the service can be ahead. `None` before its first `Date`.
    ahead: Cell<Option<(SignedDuration, SignedDuration)>>,
}

impl ServiceClock {
    pub(super) fn learn(&self, date: Timestamp, sent: Timestamp, received: Timestamp) {
        let least = date.duration_since(received);
        let most = date.duration_since(sent).saturating_add(SignedDuration::from_secs(1));
        let narrowed = self.ahead.get().map(|known| (known.0.max(least), known.1.min(most)));
        // Bounds that contradict each other mean that a clock was set, so the older ones go.
        let bounds = narrowed.filter(|(least, most)| least <= most);
        self.ahead.set(Some(bounds.unwrap_or((least, most.max(least)))));
    }

    /// The smallest difference that fits, so that clocks that agree are left alone.
    fn likely_ahead(&self) -> SignedDuration {
        let (least, most) = self.ahead.get().unwrap_or_default();
        SignedDuration::ZERO.clamp(least, most)
    }

    /// One of the service's times, on our clock.
    pub fn to_ours(&self, theirs: Timestamp) -> Timestamp {
        theirs.checked_sub(self.likely_ahead()).unwrap_or(theirs)
    }

    /// One of our times, on the service's clock.
    pub fn to_theirs(&self, ours: Timestamp) -> Timestamp {
        ours.checked_add(self.likely_ahead()).unwrap_or(ours)
    }

    /// The latest that one of the service's times can be on our clock.
    pub fn to_ours_at_latest(&self, theirs: Timestamp) -> Timestamp {
        theirs.checked_sub(self.ahead.get().unwrap_or_default().0).unwrap_or(theirs)
    }
}

pub(super) fn http_date(text: &str) -> Option<Timestamp> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(milliseconds: i64) -> Timestamp {
        Timestamp::from_millisecond(1_750_000_000_000 + milliseconds).unwrap()
    }

    /// A reply that takes 100 ms, from a service that is this far ahead.
    fn hear(clock: &ServiceClock, sent: i64, ahead: i64) {
        clock.learn(at((sent + 50 + ahead).div_euclid(1000) * 1000), at(sent), at(sent + 100));
    }

    #[test]
    fn clocks_that_agree_are_left_alone() {
        let clock = ServiceClock::default();
        for sent in [0, 1300, 2999] {
            hear(&clock, sent, 0);
            assert_eq!((clock.to_ours(at(5)), clock.to_theirs(at(5))), (at(5), at(5)));
        }
    }

    #[test]
    fn a_time_is_never_put_too_early_and_the_margin_shrinks() {
        for ahead in [-600_000, -1500, -400, 0, 700, 3_600_000] {
            let clock = ServiceClock::default();
            for sent in (0..20).map(|reply| reply * 1070) {
                hear(&clock, sent, ahead);
                assert!((at(0)..=at(1100)).contains(&clock.to_ours_at_latest(at(ahead))));
            }
            assert!((at(-150)..=at(150)).contains(&clock.to_ours(at(ahead))), "{ahead}");
        }
    }

    #[test]
    fn a_clock_that_is_set_is_learnt_anew() {
        let clock = ServiceClock::default();
        hear(&clock, 0, 60_000);
        hear(&clock, 5000, 0);
        assert_eq!(clock.to_ours(at(0)), at(0));
    }
}
