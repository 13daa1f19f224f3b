//! Waits for a change to reach this replica, so that the page which follows a form shows its effect.

use super::visitor::Visitor;
use portcullis_identity::Settings;
use std::time::Duration;

/// A running operator publishes a change in well under this time.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Returns whether settings that have the change came into force in time.
pub(super) async fn await_settings(visitor: &Visitor<'_>, has_change: impl Fn(&Settings) -> bool) -> bool {
    let core = &visitor.request.context.core;
    let arrival = async {
        while !core.settings().is_ok_and(|settings| has_change(&settings)) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    tokio::time::timeout(PATIENCE, arrival).await.is_ok()
}

pub(super) fn caveat(is_in_force: bool) -> &'static str {
    if is_in_force { "" } else { "It is not in force yet; Health says why." }
}
