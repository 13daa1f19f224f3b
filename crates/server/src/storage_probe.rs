//! Checks regularly whether the cluster would let this replica finish a login.
//!
//! A fault leaves the replica ready, since tokens that exist must go on working.

use futures::future::join_all;
use portcullis_api::kinds::RECORD;
use portcullis_api::replica::{StorageFault, StorageFaultKind};
use portcullis_api::well_known::{BROWSER_CLIENT, CHALLENGING_CLIENT, KUBECTL_CLIENT};
use portcullis_api::{Kind, Object};
use portcullis_replica::{Replica, RequestAttributes, ResourceAttributes, authz};
use portcullis_store::ClusterBackend;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

/// This is short enough that a fault shows in status within 30 s, counting the deadline and the operator's own delay.
const INTERVAL: Duration = Duration::from_secs(8);
const INTERVAL_WHILE_FAILING: Duration = Duration::from_secs(1);
/// A login's own write has the same deadline.
const DEADLINE: Duration = Duration::from_secs(10);
/// An API server that is starting forbids everything for a moment, so a fault must last this long to count.
const MIN_FAULT_DURATION: Duration = Duration::from_secs(4);

/// The rights that the probe's writes do not use, most important first.
/// Each is a verb, an API group, a resource, and the fault that follows if the replica lacks it.
const REQUIRED_RIGHTS: [(&str, &str, &str, StorageFaultKind); 5] = [
    ("get", RECORD.group, RECORD.plural, StorageFaultKind::AccessDenied),
    ("list", RECORD.group, RECORD.plural, StorageFaultKind::AccessDenied),
    ("watch", RECORD.group, RECORD.plural, StorageFaultKind::AccessDenied),
    // `oc login` ends by reading its own User, which the replica authorizes in this way.
    ("create", "authorization.k8s.io", "subjectaccessreviews", StorageFaultKind::AccessDenied),
    ("delete", RECORD.group, RECORD.plural, StorageFaultKind::DeleteDenied),
];

/// Never returns.
pub(crate) async fn run(replica: Arc<Replica>, backend: Arc<ClusterBackend>) {
    keep_probing(|| probe(&replica, &backend), &replica.storage_fault).await;
}

async fn keep_probing<F>(probe: impl Fn() -> F, published: &watch::Sender<Option<StorageFault>>)
where
    F: Future<Output = Result<(), StorageFault>>,
{
    let mut has_worked = false;
    let mut failing_since = None;
    loop {
        let started = Instant::now();
        let timed_out = |_| Err(StorageFault::new(StorageFaultKind::Failing, "no answer in time"));
        let Err(fault) = timeout(DEADLINE, probe()).await.unwrap_or_else(timed_out) else {
            has_worked = true;
            failing_since = None;
            if published.send_replace(None).is_some() {
                tracing::info!("logins can be stored again");
            }
            sleep(INTERVAL).await;
            continue;
        };
        if failing_since.get_or_insert(started).elapsed() >= MIN_FAULT_DURATION {
            let previous = published.send_replace(Some(fault.clone()));
            if previous.is_none_or(|previous| previous.kind != fault.kind) {
                tracing::warn!(detail = ?fault.detail, "{}", fault.summary());
            }
        } else if !has_worked && fault.blocks_login() {
            // A replica that starts during a fault must not report that storage works, even for a moment.
            published.send_replace(Some(StorageFault { kind: StorageFaultKind::Failing, ..fault }));
        }
        sleep(INTERVAL_WHILE_FAILING).await;
    }
}

/// Returns one of the built-in OAuth clients. Until the operator has made one, nobody can log in, and status says so.
fn default_client(replica: &Replica) -> Option<Object> {
    let index = replica.core.store.index().ok()?;
    [CHALLENGING_CLIENT, BROWSER_CLIENT, KUBECTL_CLIENT].iter().find_map(|name| index.object(Kind::OAuthClient, name))
}

async fn probe(replica: &Replica, backend: &ClusterBackend) -> Result<(), StorageFault> {
    backend.probe_writes(default_client(replica), replica.core.clock.now()).await?;
    let checks = join_all(REQUIRED_RIGHTS.map(async |(verb, group, resource, kind)| {
        let request = RequestAttributes::resource(ResourceAttributes {
            verb: verb.to_owned(),
            group: group.to_owned(),
            resource: resource.to_owned(),
            ..ResourceAttributes::default()
        });
        // A login does not need the right to ask this, so only an explicit refusal is a fault.
        match authz::allows_replica(replica, &request).await {
            Ok(false) => Err(StorageFault::new(kind, format!("they may not {verb} {resource}.{group}"))),
            Ok(true) | Err(_) => Ok(()),
        }
    }));
    checks.await.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use StorageFaultKind::*;
    use std::ops::Range;

    /// What is published half a second after each of `seconds`, if probes that start during `outage` fail or hang.
    async fn published_at<const N: usize>(
        outage: Range<u64>,
        hangs: bool,
        seconds: [u64; N],
    ) -> Vec<Option<StorageFaultKind>> {
        let started = Instant::now();
        let published = watch::Sender::new(None::<StorageFault>);
        let probe = || async {
            match outage.contains(&started.elapsed().as_secs()) {
                true if hangs => std::future::pending().await,
                true => Err(StorageFault::new(AccessDenied, "")),
                false => Ok(()),
            }
        };
        let watching = async {
            let mut seen = Vec::new();
            for second in seconds {
                tokio::time::sleep_until(started + Duration::from_millis(1000 * second + 500)).await;
                seen.push(published.borrow().as_ref().map(|fault| fault.kind));
            }
            seen
        };
        tokio::select! {
            seen = watching => seen,
            () = keep_probing(probe, &published) => unreachable!(),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_fault_is_published_once_it_has_lasted_and_is_withdrawn_at_once() {
        assert_eq!(published_at(8..11, false, [8, 10, 12]).await, [None; 3]);
        assert_eq!(published_at(1..20, false, [11, 12, 20]).await, [None, Some(AccessDenied), None]);
        assert_eq!(published_at(1..60, true, [17, 18]).await, [None, Some(Failing)]);
        assert_eq!(published_at(0..20, false, [0, 4]).await, [Some(Failing), Some(AccessDenied)]);
    }
}
