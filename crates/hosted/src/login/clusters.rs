//! Sends each of the planner's requests to the cluster that holds its object: the management cluster, or the guest.
//!
//! Where HyperShift has the APIServices, requests about OAuthClients go straight to one of the guest's replicas.

use crate::api_client::{self, ApiClient};
use crate::shared::Shared;
use portcullis_api::hosted::ControlPlane;
use portcullis_api::kinds;
use portcullis_operator::guest::{GUEST_PREFIX, KubeconfigCredentials, ReplicaApi, admin_kubeconfig_key};
use portcullis_operator::{Key, RequestError};
use serde_json::Value;
use std::pin::pin;
use std::time::Duration;
use tokio::sync::OwnedSemaphorePermit;

/// A guest that takes longer than this to answer gives up its permit.
const SLOW_GUEST: Duration = Duration::from_secs(1);

/// The planner marks a namespace in the guest with a prefix. Every cluster-scoped object is in the guest too.
pub(super) fn is_in_guest(key: &Key) -> bool {
    key.namespace.is_empty() || key.namespace.starts_with(GUEST_PREFIX)
}

type Connection = Option<Result<ApiClient, RequestError>>;

pub(super) struct Clusters<'a> {
    shared: &'a Shared,
    /// The connection to the guest, which is kept only while there is work to do. After a failure to reach the guest,
    /// this holds that failure, so that a dead guest costs one deadline and not one for each object.
    guest: Connection,
    /// The replica that the planner has chosen for OAuthClients, if any, and the connection to it.
    replica_api: Option<ReplicaApi>,
    replica: Connection,
    /// One of [`Shared::guest_permits`].
    permit: Option<OwnedSemaphorePermit>,
}

impl<'a> Clusters<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        Self { shared, guest: None, replica_api: None, replica: None, permit: None }
    }

    pub async fn acquire_permit(&mut self) {
        self.permit = self.shared.guest_permits.clone().acquire_owned().await.ok();
    }

    pub fn release_permit(&mut self) {
        self.permit = None;
    }

    pub fn disconnect_from_guest(&mut self) {
        self.guest = None;
        self.replica = None;
    }

    pub fn set_replica_api(&mut self, replica_api: Option<&ReplicaApi>) {
        if self.replica_api.as_ref() != replica_api {
            self.replica_api = replica_api.cloned();
            self.replica = None;
        }
    }

    /// Returns the connection for an object in the guest. If that leads to a replica, it returns the replica too.
    fn connection_for(&mut self, key: &Key) -> (&mut Connection, Option<&ReplicaApi>) {
        match &self.replica_api {
            Some(replica_api) if key.kind == kinds::OAUTH_CLIENT => (&mut self.replica, Some(replica_api)),
            _ => (&mut self.guest, None),
        }
    }

    /// Returns the client for the cluster that holds the object, and the path of the object's collection there.
    pub fn locate(
        &mut self,
        key: &Key,
        control_plane: &ControlPlane,
        admin_kubeconfig: Option<&Value>,
    ) -> Result<(ApiClient, String), RequestError> {
        if !is_in_guest(key) {
            return Ok((self.shared.management.clone(), key.kind.path(&control_plane.namespace)));
        }
        let (connection, replica_api) = self.connection_for(key);
        let guest = connection.get_or_insert_with(|| {
            connect_as_admin(control_plane, replica_api, admin_kubeconfig)
                .map_err(|message| RequestError { code: None, message })
        });
        Ok((guest.clone()?, key.kind.path(key.namespace.trim_start_matches(GUEST_PREFIX))))
    }

    /// Awaits a request about `key`, in whichever cluster holds it.
    pub async fn await_request<T>(&mut self, key: &Key, request: impl Future<Output = T>) -> T {
        if is_in_guest(key) { self.await_guest(request).await } else { request.await }
    }

    /// Awaits something that depends on the guest. A slow guest goes on without its permit, so that it holds up no
    /// other.
    pub async fn await_guest<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Ok(outcome) = tokio::time::timeout(SLOW_GUEST, &mut work).await {
            return outcome;
        }
        self.release_permit();
        work.await
    }

    /// If the guest gave no answer at all, later requests to it fail at once, until it is disconnected.
    pub fn record_failure(&mut self, key: &Key, error: &RequestError) {
        if is_in_guest(key) && error.code.is_none() {
            *self.connection_for(key).0 = Some(Err(error.clone()));
        }
    }
}

/// A replica accepts the same client certificates as the guest's API server does.
fn connect_as_admin(
    control_plane: &ControlPlane,
    replica_api: Option<&ReplicaApi>,
    admin_kubeconfig: Option<&Value>,
) -> Result<ApiClient, String> {
    let key = admin_kubeconfig_key();
    let secret = admin_kubeconfig.ok_or_else(|| format!("{key} is missing or unreadable"))?;
    let credentials = KubeconfigCredentials::from_secret(secret).map_err(|why| format!("{key}: {why}"))?;
    let admin = Some(&credentials.client);
    let client = match replica_api {
        Some(ReplicaApi { endpoint, authority }) => api_client::connect(endpoint, authority, admin)?,
        None => api_client::connect(&control_plane.endpoint()?, &credentials.authority, admin)?,
    };
    Ok(ApiClient::for_guest(client))
}
