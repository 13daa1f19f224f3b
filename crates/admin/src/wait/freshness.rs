//! Whether a status may be believed.
//!
//! A status can outlive the operator that wrote it, or predate the fault that was just caused. So it counts only once
//! the operator's lease says that it rests on probes which began after the wait did.

use jiff::Timestamp;
use portcullis_health::Heartbeat;
use std::time::Duration;

/// Times are counted from the start of the wait.
#[derive(Default)]
pub(super) struct Freshness {
    last_poll: Option<(Duration, Option<Heartbeat>)>,
    last_change: Option<Duration>,
    pub has_new_probes: bool,
}

impl Freshness {
    pub fn note(&mut self, asked: Duration, heartbeat: Option<Heartbeat>) {
        // A new heartbeat was written after the previous poll, which dates its probes without comparing clocks.
        if let (Some(new), Some((previous, _))) = (heartbeat, self.last_poll.filter(|&(_, seen)| seen != heartbeat)) {
            self.has_new_probes |= new.renewed.duration_since(new.probed).unsigned_abs() <= previous;
            self.last_change = Some(asked);
        }
        self.last_poll = Some((asked, heartbeat));
    }

    /// Whether an operator vouches for the status now.
    pub fn is_vouched_for(&self, now: Timestamp) -> bool {
        let Some((asked, Some(heartbeat))) = self.last_poll else { return false };
        self.last_change.is_some_and(|at| asked - at < Heartbeat::RECENT) || heartbeat.is_recent(now)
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
            freshness.note(Duration::from_secs(second), Some(Heartbeat { probed: at(probed), renewed: at(renewed) }));
            (freshness.has_new_probes, freshness.is_vouched_for(at(9000)))
        };
        assert_eq!(poll(0, 98, 99), (false, false));
        assert_eq!(poll(1, 98, 101), (false, true));
        assert_eq!(poll(2, 101, 102), (true, true));
        assert_eq!(poll(7, 101, 102), (true, false));
    }
}
