//! The operator's lease, which says whether its status may be believed.

use jiff::Timestamp;
use portcullis_api::well_known::STATUS_AS_OF;
use serde_json::Value;
use std::time::Duration;

/// Both times are by the operator's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Heartbeat {
    pub renewed: Timestamp,
    /// When the probes behind the published status began.
    pub probed: Timestamp,
}

impl Heartbeat {
    /// Probes run every 2 s, and each round renews the lease.
    pub const RECENT: Duration = Duration::from_secs(5);
    /// A running operator renews its lease within this.
    pub const SECOND_LOOK_AFTER: Duration = Duration::from_secs(3);

    /// `None` unless its holder says that the published status is its latest.
    pub fn in_lease(lease: &Value) -> Option<Self> {
        let time = |value: Option<&Value>| value?.as_str()?.parse().ok();
        Some(Self {
            renewed: time(lease.pointer("/spec/renewTime"))?,
            probed: time(lease.pointer("/metadata/annotations")?.get(STATUS_AS_OF))?,
        })
    }

    /// The two clocks may differ, so one that is not recent deserves a second look.
    pub fn is_recent(self, now: Timestamp) -> bool {
        now.duration_since(self.renewed).unsigned_abs() < Self::RECENT
    }

    /// Whether an operator has renewed the lease between two looks at it.
    pub fn has_moved(first: Option<Self>, second: Option<Self>) -> bool {
        second.is_some() && second != first
    }
}
