//! What the core needs to know from the cluster, beside its own records.

use crate::outage::Outage;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use portcullis_api::installation::MemberStatus;
use portcullis_api::scope;
use portcullis_api::well_known::{CHILD_TOKEN_EXTRA, OAUTH_GROUP, SCOPES_EXTRA};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, HashSet};
use std::net::IpAddr;

pub type Pending<'a, T> = BoxFuture<'a, Result<T, Outage>>;

/// A replica answers these by asking kube-apiserver.
pub trait Cluster: Send + Sync {
    /// Returns `None` also while the service account is being deleted.
    fn service_account<'a>(&'a self, namespace: &'a str, name: &'a str) -> Pending<'a, Option<ServiceAccount>>;

    /// An OpenShift Route. Returns `None` also if the cluster has no such kind.
    fn route<'a>(&'a self, namespace: &'a str, name: &'a str) -> Pending<'a, Option<Value>>;

    /// The user of a token that is not ours. No `audiences` means the API server's own. `source` sent it.
    fn review_token<'a>(
        &'a self,
        token: &'a str,
        audiences: &'a [String],
        source: Option<IpAddr>,
    ) -> Pending<'a, Option<UserInfo>>;

    /// Those of `users` that a RoleBinding or a ClusterRoleBinding names.
    fn users_with_bindings<'a>(&'a self, users: &'a HashSet<&str>) -> Pending<'a, HashSet<String>>;

    /// Every RoleBinding and ClusterRoleBinding that names a user or a group.
    fn role_bindings(&self) -> Pending<'_, Vec<RoleBinding>>;

    /// Yields whenever a role binding may have changed. It never ends.
    fn role_binding_changes(&self) -> BoxStream<'_, ()>;

    /// Whether this ClusterRole exists, and has a rule that a `role:` scope would follow.
    fn role_covers_anything<'a>(&'a self, role: &'a str) -> Pending<'a, bool>;

    /// What the operator has last published about a hub's members.
    fn member_statuses(&self) -> Pending<'_, Vec<MemberStatus>>;

    /// Whether the cluster's authorizers let `user` do this, outside any namespace.
    fn allows<'a>(&'a self, user: &'a UserInfo, action: Action<'a>) -> Pending<'a, bool>;

    /// The Identities that log in as `user` at the cluster's other login. Most clusters have no such login.
    fn identities_at_other_login<'a>(&'a self, user: &'a str) -> Pending<'a, Vec<String>>;

    /// The name of the bundle that the operator has published last, read afresh.
    fn published_bundle(&self) -> Pending<'_, Option<String>>;
}

/// What RBAC is asked about. An empty `name` means every object of the resource.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Action<'a> {
    pub verb: &'a str,
    pub group: &'a str,
    pub resource: &'a str,
    pub name: &'a str,
}

#[derive(Clone, Debug, Default)]
pub struct RoleBinding {
    pub name: String,
    /// This is empty for a ClusterRoleBinding.
    pub namespace: String,
    pub role: String,
    pub users: Vec<String>,
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ServiceAccount {
    pub uid: String,
    pub annotations: BTreeMap<String, String>,
}

/// A user, as Kubernetes' reviews spell one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UserInfo {
    pub username: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    pub groups: Vec<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

impl UserInfo {
    /// The name does not tell, because a certificate or another login can carry the name of one of our Users.
    pub(crate) fn has_our_token(&self) -> bool {
        self.groups.iter().any(|group| group == OAUTH_GROUP)
    }

    /// The name of the user's token, if it is a child token.
    pub fn child_token(&self) -> Option<&str> {
        self.extra.get(CHILD_TOKEN_EXTRA)?.first().map(String::as_str)
    }

    /// The scopes of the user's token, if they allow less than the user's own rights do.
    pub fn restricting_scopes(&self) -> Option<&[String]> {
        self.extra.get(SCOPES_EXTRA).map(Vec::as_slice).filter(|scopes| scope::is_restricted(scopes))
    }
}
