//! The lease that makes one operator the writer. Each renewal also tells `portcullis wait` how current status is.

use crate::snapshot::RequestError;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::{Api, PostParams, ResourceExt};
use portcullis_api::well_known::STATUS_AS_OF;
use portcullis_clock::Clock;
use std::time::{Duration, Instant};

const RENEW_EVERY: Duration = Duration::from_millis(2500);
/// Writing stops this long after the last renewal, which leaves a write in flight time to end before a takeover.
const HELD_FOR: Duration = Duration::from_secs(10);
const LEASE_SECONDS: u16 = 15;
const DEADLINE: Duration = Duration::from_secs(3);

pub struct LeaderElection {
    leases: Api<Lease>,
    name: &'static str,
    identity: String,
    clock: Clock,
    renewed: Option<Instant>,
    vouched: Option<Timestamp>,
    /// A rival's lease and when it was first seen so. Expiry is timed here, since the rival's clock may differ.
    rival: Option<(LeaseSpec, Instant)>,
}

impl LeaderElection {
    pub fn new(client: kube::Client, namespace: &str, name: &'static str, identity: String, clock: Clock) -> Self {
        Self {
            leases: Api::namespaced(client, namespace),
            name,
            identity,
            clock,
            renewed: None,
            vouched: None,
            rival: None,
        }
    }

    pub fn is_leader(&self) -> bool {
        self.renewed.is_some_and(|at| at.elapsed() < HELD_FOR)
    }

    /// Takes or renews the lease if that is due, or if there is newer evidence to vouch for.
    pub async fn acquire_or_renew(&mut self, status_as_of: Option<Timestamp>) {
        if (self.renewed.is_none_or(|at| at.elapsed() >= RENEW_EVERY) || status_as_of > self.vouched)
            && let Ok(Err(error)) = tokio::time::timeout(DEADLINE, self.take(status_as_of)).await
        {
            tracing::warn!(error = ?RequestError::from(error).message, "the lease could not be written");
        }
    }

    async fn take(&mut self, status_as_of: Option<Timestamp>) -> Result<(), kube::Error> {
        let started = Instant::now();
        let existing = self.leases.get_opt(self.name).await?;
        let spec = existing.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        if spec.holder_identity.as_ref().is_some_and(|holder| *holder != self.identity) {
            self.renewed = None;
            self.rival.take_if(|(seen, _)| *seen != spec);
            if self.rival.get_or_insert((spec.clone(), started)).1.elapsed() < Duration::from_secs(LEASE_SECONDS.into())
            {
                return Ok(());
            }
        }
        let now = MicroTime(self.clock.now());
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS.into()),
            acquire_time: spec.acquire_time.filter(|_| self.is_leader()).or(Some(now.clone())),
            renew_time: Some(now),
            ..LeaseSpec::default()
        });
        let named = || ObjectMeta { name: Some(self.name.to_owned()), ..ObjectMeta::default() };
        let mut lease = Lease { metadata: existing.map_or_else(named, |lease| lease.metadata), spec };
        lease
            .annotations_mut()
            .insert(STATUS_AS_OF.to_owned(), status_as_of.map(|at| at.to_string()).unwrap_or_default());
        match lease.resource_version() {
            Some(_) => self.leases.replace(self.name, &PostParams::default(), &lease).await?,
            None => self.leases.create(&PostParams::default(), &lease).await?,
        };
        if !self.is_leader() {
            tracing::info!(identity = ?self.identity, "this operator now leads");
        }
        self.vouched = status_as_of;
        self.renewed = Some(started);
        Ok(())
    }

    /// Lets a successor start at once. If this fails, the lease just runs out.
    pub async fn release(self) {
        let release = async {
            let lease = self.leases.get(self.name).await.ok()?;
            lease.spec.as_ref()?.holder_identity.as_ref().filter(|holder| **holder == self.identity)?;
            self.leases.replace(self.name, &PostParams::default(), &Lease { spec: None, ..lease }).await.ok()
        };
        tokio::time::timeout(DEADLINE, release).await.ok();
    }
}
