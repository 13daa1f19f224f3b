//! What a rule knows about the request that it serves.

use crate::audit::{Change, Decision, Event, Facts};
use crate::core::Core;
use crate::error::Error;
use crate::refusal::Refusal;
use crate::settings::Settings;
use portcullis_api::names;
use portcullis_pki::seal::Purpose;
use portcullis_store::Store;
use serde::de::DeserializeOwned;
use std::net::IpAddr;
use std::sync::Arc;

#[derive(Clone)]
pub struct Context {
    pub core: Arc<Core>,
    /// These were in force when the request arrived, and they hold for all of it.
    pub settings: Arc<Settings>,
    /// The address that the request came from.
    pub source: IpAddr,
    /// The client that the request names, for the audit log. It has not been authenticated.
    client_id: String,
}

impl Context {
    pub fn new(core: Arc<Core>, source: IpAddr) -> Result<Self, Refusal> {
        let refuse = |error| Refusal::new(&core, error, Facts { source: Some(source), ..Facts::default() });
        let settings = core.settings().map_err(|outage| refuse(outage.into()))?;
        if settings.bundle.stood_down {
            return Err(refuse(Error::StoodDown));
        }
        Ok(Self { core, settings, source, client_id: String::new() })
    }

    /// Text that could not be a client's name stays out of the audit log.
    pub fn set_client_id(&mut self, client_id: &str) {
        if names::client(client_id).is_ok() {
            client_id.clone_into(&mut self.client_id);
        }
    }

    /// Fails at once if this replica has more logins than the cluster can store. Call it before a login begins.
    pub fn admit_login(&self) -> Result<(), Refusal> {
        self.core.token_queue.admit(self.source).map_err(|error| self.refuse(error))
    }

    /// Writes `error` to the audit log.
    pub fn refuse(&self, error: impl Into<Error>) -> Refusal {
        self.refuse_with(error.into(), Facts { client: &self.client_id, ..Facts::default() })
    }

    pub(crate) fn refuse_with(&self, error: Error, facts: Facts<'_>) -> Refusal {
        Refusal::new(&self.core, error, Facts { source: Some(self.source), ..facts })
    }

    /// Runs the steps of a public rule, and audits their error.
    pub(crate) async fn audited<T>(&self, steps: impl Future<Output = Result<T, Error>>) -> Result<T, Refusal> {
        steps.await.map_err(|error| self.refuse(error))
    }

    /// Runs the steps of a change, and audits their error as a refusal of that change.
    pub(crate) async fn attempt<T>(
        &self,
        change: Change,
        facts: Facts<'_>,
        steps: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Refusal> {
        let facts = Facts { source: Some(self.source), ..facts };
        steps.await.map_err(|error| Refusal::of_attempt(&self.core, Some(Event::Change(change)), error, facts))
    }

    pub(crate) fn audit_change(&self, change: Change, facts: Facts<'_>) {
        self.audit(Event::Change(change), Decision::Allow, facts);
    }

    pub(crate) fn audit(&self, event: Event, decision: Decision, facts: Facts<'_>) {
        self.core.audit(event, decision, Facts { source: Some(self.source), ..facts });
    }

    pub(crate) fn store(&self) -> &Store {
        &self.core.store
    }

    /// Returns `None` if the text was altered, has expired, or was sealed under another key or for another purpose.
    pub(crate) fn open<T: DeserializeOwned>(&self, purpose: Purpose, sealed: &str) -> Option<T> {
        self.settings.sealer.open(purpose, sealed, self.core.clock.now())
    }

    /// Seconds since the epoch.
    pub fn now(&self) -> i64 {
        self.core.now()
    }
}
