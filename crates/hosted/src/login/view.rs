//! One guest's snapshot, filled from two clusters by reading what the planner asks for.
//!
//! A watch for each object would take thousands of connections.

use super::kept::covers;
use crate::access;
use crate::fleet::Commons;
use crate::remote::Remote;
use http::Method;
use jiff::{SignedDuration, Timestamp};
use portcullis_api::hosted::ControlPlane;
use portcullis_api::kinds;
use portcullis_api::well_known::{CLUSTER, KUBEADMIN_NAMESPACE};
use portcullis_clock::Clock;
use portcullis_operator::guest::KubeconfigCredentials;
use portcullis_operator::guest::{GUEST_PREFIX, Token, admin_kubeconfig_key, service_account_key};
use portcullis_operator::object::{metadata, text};
use portcullis_operator::{
    Environment, Key, Objects, Observed, ProbePlan, RequestError, Selection, Snapshot, probe_once,
};
use portcullis_pki::Trust;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::OwnedSemaphorePermit;

/// How long a guest may keep a turn waiting.
const PATIENCE: Duration = Duration::from_secs(1);
const PROBE_AGAIN_AFTER: SignedDuration = SignedDuration::from_secs(10);
const TOKEN_SECONDS: i64 = 7 * 24 * 3600;
/// A token is renewed after this fraction of its life, so the operator can be down for the rest.
const RENEWAL_DIVISOR: i32 = 7;

#[derive(Default)]
pub(super) struct View {
    pub snapshot: Snapshot,
    /// Kept only while there is work to do. After a failure to connect, it is that failure.
    guest: Option<Result<Remote, RequestError>>,
    /// The version of the admin's kubeconfig that `snapshot.surroundings` were made from.
    trusting: Option<String>,
    /// Only so many guests are worked on at once, which bounds memory.
    pub turn: Option<OwnedSemaphorePermit>,
    pub probes_are_due: bool,
}

pub(super) fn is_in_guest(key: &Key) -> bool {
    key.namespace.is_empty() || key.namespace.starts_with(GUEST_PREFIX)
}

fn by_name(objects: impl IntoIterator<Item = Value>) -> Objects {
    objects.into_iter().map(|object| (metadata(&object, "name").to_owned(), Arc::new(object))).collect()
}

impl View {
    fn object(&self, key: &Key) -> Option<&Value> {
        self.snapshot.observed.get(key)?.objects.as_ref()?.get(key.name()).map(Arc::as_ref)
    }

    pub fn configure(&mut self, control_plane: &ControlPlane) {
        let oauth = json!({"metadata": {"name": CLUSTER}, "spec": control_plane.oauth});
        // A guest has no kubeadmin of ours.
        let kubeadmin = [
            Key::new(kinds::NAMESPACE, "", KUBEADMIN_NAMESPACE),
            Key::secret(KUBEADMIN_NAMESPACE, portcullis_api::well_known::KUBEADMIN),
        ];
        for (key, object) in
            kubeadmin.map(|key| (key, None)).into_iter().chain([(Key::singleton(kinds::OAUTH), Some(oauth))])
        {
            self.snapshot.observed.insert(key, Observed { objects: Some(by_name(object)), error: None });
        }
    }

    pub fn set_environment(&mut self, commons: &Commons) {
        let admin = self.object(&admin_kubeconfig_key());
        let version = admin.map_or("", |secret| metadata(secret, "resourceVersion"));
        if self.trusting.as_deref() == Some(version) {
            return;
        }
        let access = admin.and_then(|secret| KubeconfigCredentials::from_secret(secret).ok());
        let environment = Environment {
            release: commons.release.clone(),
            cluster_trust: access.and_then(|access| Trust::from_pem(&access.authority).ok()).unwrap_or_default(),
            system_trust: commons.system_trust.clone(),
            is_guest: true,
            ..Environment::default()
        };
        (self.trusting, self.snapshot.environment) = (Some(version.to_owned()), Arc::new(environment));
        self.hang_up();
    }

    pub fn hang_up(&mut self) {
        self.guest = None;
    }

    /// A guest that is slow goes on without its turn, so that it holds up no other.
    pub async fn patiently<T>(&mut self, is_guests: bool, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if is_guests {
            match tokio::time::timeout(PATIENCE, &mut work).await {
                Ok(outcome) => return outcome,
                Err(_) => self.turn = None,
            }
        }
        work.await
    }

    fn connect(&self, control_plane: &ControlPlane) -> Result<Remote, String> {
        let key = admin_kubeconfig_key();
        let secret = self.object(&key).ok_or_else(|| format!("{key} is missing or unreadable"))?;
        let access = KubeconfigCredentials::from_secret(secret).map_err(|why| format!("{key}: {why}"))?;
        access::connect(&control_plane.endpoint()?, &access.authority, Some(&access.client)).map(Remote::guest)
    }

    /// The cluster that holds the object, and its collection there.
    pub fn locate(
        &mut self,
        commons: &Commons,
        control_plane: &ControlPlane,
        key: &Key,
    ) -> Result<(Remote, String), RequestError> {
        if !is_in_guest(key) {
            return Ok((commons.management.clone(), key.kind.path(&control_plane.namespace)));
        }
        let connect = || self.connect(control_plane).map_err(|message| RequestError { code: None, message });
        let guest = self.guest.clone().unwrap_or_else(connect);
        self.guest = Some(guest.clone());
        Ok((guest?, key.kind.path(key.namespace.trim_start_matches(GUEST_PREFIX))))
    }

    /// A guest that does not answer costs one deadline, and not one for each object.
    pub fn note_failure(&mut self, key: &Key, error: &RequestError) {
        if is_in_guest(key) && error.code.is_none() {
            self.guest = Some(Err(error.clone()));
        }
    }

    pub async fn read(
        &mut self,
        commons: &Commons,
        control_plane: &ControlPlane,
        key: &Key,
    ) -> Result<Objects, RequestError> {
        let (remote, collection) = self.locate(commons, control_plane, key)?;
        let request = async {
            match &key.selection {
                Selection::Name(name) => remote.get(&format!("{collection}/{name}")).await.map(by_name),
                Selection::Labels(labels) => remote.list(&collection, labels).await.map(by_name),
            }
        };
        let found = self.patiently(is_in_guest(key), request).await;
        found.inspect_err(|error| self.note_failure(key, error))
    }

    /// True if there was anything to read. The guest comes last, since its credentials are among the rest.
    pub async fn read_missing(
        &mut self,
        commons: &Commons,
        control_plane: &ControlPlane,
        keys: &BTreeSet<Key>,
    ) -> bool {
        let mut missing: Vec<_> = keys.iter().filter(|key| !self.snapshot.observed.contains_key(key)).collect();
        missing.sort_by_key(|key| is_in_guest(key));
        for &key in &missing {
            let observed = match self.read(commons, control_plane, key).await {
                Ok(objects) => Observed { objects: Some(objects), error: None },
                Err(error) => Observed { objects: None, error: Some(error) },
            };
            self.snapshot.observed.insert(key.clone(), observed);
        }
        !missing.is_empty()
    }

    pub fn retain(&mut self, keys: &BTreeSet<Key>) {
        self.snapshot.observed.retain(|key, _| keys.contains(key));
    }

    /// After a write. Without the stored object, it is read again.
    pub fn replace(&mut self, key: &Key, stored: Option<Value>) {
        self.snapshot
            .observed
            .retain(|held, _| !(held.kind == key.kind && held.namespace == key.namespace && covers(held, key.name())));
        if let Some(stored) = stored {
            self.snapshot.observed.insert(key.clone(), Observed { objects: Some(by_name([stored])), error: None });
        }
    }

    /// True if there are new results.
    pub async fn probe(&mut self, wanted: Option<&ProbePlan>) -> bool {
        let Some(plan) = wanted else { return self.snapshot.probes.take().is_some() };
        let latest = self.snapshot.probes.as_ref().filter(|probes| probes.plan == *plan && !self.probes_are_due);
        if latest.is_some_and(|probes| Timestamp::now().duration_since(probes.started) < PROBE_AGAIN_AFTER) {
            return false;
        }
        let environment = self.snapshot.environment.clone();
        let probes = self
            .patiently(true, Box::pin(probe_once(plan.clone(), &environment.cluster_trust, &Clock::system())))
            .await;
        (self.snapshot.probes, self.probes_are_due) = (Some(Arc::new(probes)), false);
        true
    }

    pub async fn request_token(&mut self, commons: &Commons, control_plane: &ControlPlane) -> Result<Token, String> {
        let (key, now) = (service_account_key(), Timestamp::now());
        let (guest, collection) = self.locate(commons, control_plane, &key).map_err(|error| error.message)?;
        let (path, request) =
            (format!("{collection}/{}/token", key.name()), json!({"spec": {"expirationSeconds": TOKEN_SECONDS}}));
        let answer =
            self.patiently(true, guest.send(Method::POST, &path, &request)).await.map_err(|error| error.message)?;
        let expires: Timestamp =
            text(&answer, "/status/expirationTimestamp").parse().map_err(|_| "the answer is not a token")?;
        // The guest's word must not make us ask without end.
        let life =
            expires.duration_since(now).clamp(SignedDuration::from_mins(10), SignedDuration::from_secs(TOKEN_SECONDS));
        Ok(Token { text: text(&answer, "/status/token").to_owned(), renew_at: now + life / RENEWAL_DIVISOR })
    }
}
