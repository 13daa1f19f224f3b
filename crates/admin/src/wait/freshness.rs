//! Decides whether a status is fresh enough to be believed.
//!
//! A status can outlive the operator that wrote it, or be older than a fault that has just happened. So it counts only
//! once the operator's Lease shows that it comes from probes which began after the wait did.

use jiff::Timestamp;
use portcullis_health::Heartbeat;
use std::time::Duration;

/// Each `Duration` here is a moment, counted from the start of the wait.
#[derive(Default)]
pub(super) struct Freshness {
    last_poll: Option<Poll>,
    /// When a poll last found a new heartbeat.
    last_change: Option<Duration>,
    pub has_new_probes: bool,
}

#[derive(Clone, Copy)]
struct Poll {
    at: Duration,
    heartbeat: Option<Heartbeat>,
}

impl Freshness {
    pub fn record_poll(&mut self, at: Duration, heartbeat: Option<Heartbeat>) {
        if let Some(new) = heartbeat
            && let Some(previous) = self.last_poll
            && previous.heartbeat != heartbeat
        {
            // This heartbeat was written after the previous poll. So if its probes were then younger than the wait was,
            // they began during the wait. That holds however far the operator's clock is from ours.
            let age_of_probes = new.renewed.duration_since(new.probed).unsigned_abs();
            if age_of_probes <= previous.at {
                self.has_new_probes = true;
            }
            self.last_change = Some(at);
        }
        self.last_poll = Some(Poll { at, heartbeat });
    }

    /// Returns whether an operator has renewed its heartbeat recently, and so keeps the status true.
    pub fn operator_is_alive(&self, now: Timestamp) -> bool {
        let Some(Poll { at, heartbeat: Some(heartbeat) }) = self.last_poll else { return false };
        let has_just_changed = self.last_change.is_some_and(|change| at - change < Heartbeat::RECENT);
        has_just_changed || heartbeat.is_recent(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_probes_newer_than_the_wait_count_however_wrong_the_operators_clock_is() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut freshness = Freshness::default();
        let mut poll = |second, probed, renewed| {
            freshness
                .record_poll(Duration::from_secs(second), Some(Heartbeat { probed: at(probed), renewed: at(renewed) }));
            (freshness.has_new_probes, freshness.operator_is_alive(at(9000)))
        };
        assert_eq!(poll(0, 98, 99), (false, false));
        assert_eq!(poll(1, 98, 101), (false, true));
        assert_eq!(poll(2, 101, 102), (true, true));
        assert_eq!(poll(7, 101, 102), (true, false));
    }
}
