//! Whether login is down, in words fit for someone who has not logged in: they name no host and no object.

use crate::oauth::Call;
use portcullis_api::config::section;
use portcullis_api::kinds;
use portcullis_api::status::ClusterOperatorStatus;
use portcullis_api::well_known::CLUSTER_OPERATOR;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

/// Anyone can ask, so the cluster is asked no more often than this.
const LIFETIME: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(2);
/// A running operator probes each replica far more often.
const OPERATOR_SILENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct LoginWatch(Mutex<Option<(Instant, Option<String>)>>);

impl LoginWatch {
    pub(super) async fn outage(&self, call: &Call) -> Option<String> {
        let metrics = &call.issuer.replica.metrics;
        if let Some(fault) = metrics.storage_fault.borrow().as_ref().filter(|fault| fault.blocks_login()) {
            return Some(fault.summary().to_owned());
        }
        if call.store().index().is_err() {
            return Some("the cluster's API cannot be reached".to_owned());
        }
        if call.settings.providers.iter().all(|provider| provider.fault().is_some()) {
            return Some("no identity provider is working".to_owned());
        }
        // The outage that a dead operator last saw may be long over.
        if metrics.last_probed.borrow().is_none_or(|at| at.elapsed() > OPERATOR_SILENCE) {
            return None;
        }
        let mut known = self.0.lock().await;
        if known.as_ref().is_none_or(|(at, _)| at.elapsed() > LIFETIME) {
            let reported = reported(call).await;
            *known = Some((Instant::now(), reported));
        }
        known.as_ref()?.1.clone()
    }
}

async fn reported(call: &Call) -> Option<String> {
    let path = format!("{}/{CLUSTER_OPERATOR}", kinds::CLUSTER_OPERATOR.path(""));
    let Ok(object) = call.issuer.replica.read(&path, DEADLINE).await else {
        return Some("the cluster's API does not answer".to_owned());
    };
    let status: ClusterOperatorStatus = section(&object?, "status").ok()?;
    // Before the first proof, Available is False while any API server is awaited, although login may work.
    let was_proven = status.extension.is_some_and(|extension| extension.proven_at.is_some());
    let available = status.conditions.into_iter().find(|condition| condition.r#type == "Available")?;
    let is_down = available.status == "False" && (was_proven || available.reason == "NoIdentityProvider");
    is_down.then(|| format!("the cluster's authentication operator reports {}", available.reason))
}
