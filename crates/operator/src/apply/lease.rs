//! The Lease that makes one operator the writer. Each renewal also tells `portcullis wait` how current status is.

use crate::request::RequestError;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::{Api, PostParams, ResourceExt};
use portcullis_api::well_known::STATUS_AS_OF;
use portcullis_clock::Clock;
use std::time::{Duration, Instant};

const RENEW_EVERY: Duration = Duration::from_millis(2500);
/// Writing stops this long after the last renewal, which leaves a write in flight time to end before a takeover.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const LEASE_SECONDS: u16 = 15;
const REQUEST_DEADLINE: Duration = Duration::from_secs(3);

pub struct LeaderElection {
    leases: Api<Lease>,
    name: &'static str,
    identity: String,
    clock: Clock,
    renewed_at: Option<Instant>,
    /// The time of the status that the last renewal recorded.
    status_as_of: Option<Timestamp>,
    /// Another operator's Lease, and when it was first seen with this content.
    other_holder: Option<(LeaseSpec, Instant)>,
}

impl LeaderElection {
    pub fn new(client: kube::Client, namespace: &str, name: &'static str, identity: String, clock: Clock) -> Self {
        let leases = Api::namespaced(client, namespace);
        Self { leases, name, identity, clock, renewed_at: None, status_as_of: None, other_holder: None }
    }

    pub fn is_leader(&self) -> bool {
        self.was_renewed_within(RENEW_DEADLINE)
    }

    fn was_renewed_within(&self, period: Duration) -> bool {
        self.renewed_at.is_some_and(|renewed_at| self.clock.instant() - renewed_at < period)
    }

    /// Writes the Lease if a renewal is due, or if status is newer than the Lease says.
    pub async fn acquire_or_renew(&mut self, status_as_of: Option<Timestamp>) {
        if self.was_renewed_within(RENEW_EVERY) && status_as_of <= self.status_as_of {
            return;
        }
        if let Ok(Err(error)) = tokio::time::timeout(REQUEST_DEADLINE, self.write_if_free(status_as_of)).await {
            tracing::warn!(error = ?RequestError::from(error).message, "the lease could not be written");
        }
    }

    async fn write_if_free(&mut self, status_as_of: Option<Timestamp>) -> Result<(), kube::Error> {
        let started = self.clock.instant();
        let mut lease = self.leases.get_opt(self.name).await?.unwrap_or_else(|| Lease {
            metadata: ObjectMeta { name: Some(self.name.to_owned()), ..ObjectMeta::default() },
            spec: None,
        });
        let previous = lease.spec.take().unwrap_or_default();
        if previous.holder_identity.as_ref().is_some_and(|holder| *holder != self.identity) {
            self.renewed_at = None;
            if !self.has_expired(&previous, started) {
                return Ok(());
            }
        }
        let now = MicroTime(self.clock.now());
        let acquire_time = match previous.acquire_time {
            Some(time) if self.is_leader() => time,
            _ => now.clone(),
        };
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS.into()),
            acquire_time: Some(acquire_time),
            renew_time: Some(now),
            ..LeaseSpec::default()
        });
        let annotation = status_as_of.map(|time| time.to_string()).unwrap_or_default();
        lease.annotations_mut().insert(STATUS_AS_OF.to_owned(), annotation);
        match lease.resource_version() {
            Some(_) => self.leases.replace(self.name, &PostParams::default(), &lease).await?,
            None => self.leases.create(&PostParams::default(), &lease).await?,
        };
        if !self.is_leader() {
            tracing::info!(identity = ?self.identity, "this operator now leads");
        }
        self.status_as_of = status_as_of;
        self.renewed_at = Some(started);
        Ok(())
    }

    /// The other holder's clock may differ from ours, so its Lease expires once we have seen it unchanged for its
    /// whole duration.
    fn has_expired(&mut self, spec: &LeaseSpec, seen_at: Instant) -> bool {
        let unchanged_since = match &self.other_holder {
            Some((earlier, since)) if earlier == spec => *since,
            _ => seen_at,
        };
        self.other_holder = Some((spec.clone(), unchanged_since));
        self.clock.instant() - unchanged_since >= Duration::from_secs(LEASE_SECONDS.into())
    }

    /// Lets a successor start at once. If this fails, the Lease just runs out.
    pub async fn release(self) {
        let release = async {
            let lease = self.leases.get(self.name).await?;
            let holder = lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_ref());
            if holder == Some(&self.identity) {
                self.leases.replace(self.name, &PostParams::default(), &Lease { spec: None, ..lease }).await?;
            }
            Ok::<(), kube::Error>(())
        };
        tokio::time::timeout(REQUEST_DEADLINE, release).await.ok();
    }
}
