//! The operator's Lease, which shows whether the published status is being kept current.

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
    pub const RECHECK_AFTER: Duration = Duration::from_secs(3);

    /// Returns `None` unless the Lease's holder has recorded that the published status is up to date.
    pub fn in_lease(lease: &Value) -> Option<Self> {
        let time = |value: Option<&Value>| value?.as_str()?.parse().ok();
        Some(Self {
            renewed: time(lease.pointer("/spec/renewTime"))?,
            probed: time(lease.pointer("/metadata/annotations")?.get(STATUS_AS_OF))?,
        })
    }

    /// The reader's clock may differ from the operator's. So if this is false, read the Lease again after
    /// [`Self::RECHECK_AFTER`], and ask [`Self::was_renewed`].
    pub fn is_recent(self, now: Timestamp) -> bool {
        now.duration_since(self.renewed).unsigned_abs() < Self::RECENT
    }

    /// Whether an operator has renewed the lease between two reads of it.
    pub fn was_renewed(first: Option<Self>, second: Option<Self>) -> bool {
        second.is_some() && second != first
    }
}
