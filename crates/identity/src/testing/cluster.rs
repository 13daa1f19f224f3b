//! The parts of a cluster that are not records, as a test sets them.

use crate::cluster::{Action, Cluster, Pending, RoleBinding, ServiceAccount, UserInfo};
use futures::future::{err, ok};
use futures::stream::BoxStream;
use portcullis_api::installation::MemberStatus;
use serde_json::Value;
use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

#[derive(Default)]
pub struct FakeCluster(Mutex<State>);

#[derive(Default)]
pub struct State {
    /// The user names that a role binding lists.
    pub bound_users: HashSet<String>,
    pub role_bindings: Vec<RoleBinding>,
    /// Each user or group that may do something, with what: `*`, or text such as `update groups/admins` or `list users`.
    pub rights: Vec<(String, String)>,
    /// The keys have the form `NAMESPACE/NAME`.
    pub service_accounts: HashMap<String, ServiceAccount>,
    /// The tokens that kube-apiserver itself accepts.
    pub tokens: HashMap<String, UserInfo>,
    /// The Identities of each User of another login. This is `None` while that login cannot be asked.
    pub users_at_other_login: Option<HashMap<String, Vec<String>>>,
    pub published_bundle: Option<String>,
    /// A hosted cluster's bundles are in its management cluster, which can be down while its own records are not.
    pub bundles_are_unreachable: bool,
    pub reads_of_published_bundle: usize,
    pub member_statuses: Vec<MemberStatus>,
}

impl FakeCluster {
    pub fn allow(&self, subject: &str, right: &str) {
        self.state().rights.push((subject.to_owned(), right.to_owned()));
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl Cluster for FakeCluster {
    fn service_account<'a>(&'a self, namespace: &'a str, name: &'a str) -> Pending<'a, Option<ServiceAccount>> {
        Box::pin(ok(self.state().service_accounts.get(&format!("{namespace}/{name}")).cloned()))
    }

    /// This cluster is not OpenShift, so it has no Routes.
    fn route<'a>(&'a self, _namespace: &'a str, _name: &'a str) -> Pending<'a, Option<Value>> {
        Box::pin(ok(None))
    }

    fn review_token<'a>(
        &'a self,
        token: &'a str,
        _audiences: &'a [String],
        _source: Option<IpAddr>,
    ) -> Pending<'a, Option<UserInfo>> {
        Box::pin(ok(self.state().tokens.get(token).cloned()))
    }

    fn users_with_bindings<'a>(&'a self, users: &'a HashSet<&str>) -> Pending<'a, HashSet<String>> {
        Box::pin(ok(self.state().bound_users.iter().filter(|user| users.contains(user.as_str())).cloned().collect()))
    }

    fn role_bindings(&self) -> Pending<'_, Vec<RoleBinding>> {
        Box::pin(ok(self.state().role_bindings.clone()))
    }

    fn role_binding_changes(&self) -> BoxStream<'_, ()> {
        let changes = futures::stream::unfold(self.state().role_bindings.len(), async |known| {
            while self.state().role_bindings.len() == known {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            Some(((), self.state().role_bindings.len()))
        });
        Box::pin(changes)
    }

    fn role_covers_anything<'a>(&'a self, role: &'a str) -> Pending<'a, bool> {
        Box::pin(ok(["view", "edit"].contains(&role)))
    }

    fn member_statuses(&self) -> Pending<'_, Vec<MemberStatus>> {
        Box::pin(ok(self.state().member_statuses.clone()))
    }

    fn allows<'a>(&'a self, user: &'a UserInfo, action: Action<'a>) -> Pending<'a, bool> {
        let on_all = format!("{} {}", action.verb, action.resource);
        let sufficient = ["*".to_owned(), format!("{on_all}/{}", action.name), on_all];
        let allows = |(subject, right): &(String, String)| {
            (*subject == user.username || user.groups.contains(subject)) && sufficient.contains(right)
        };
        Box::pin(ok(self.state().rights.iter().any(allows)))
    }

    fn identities_at_other_login<'a>(&'a self, user: &'a str) -> Pending<'a, Vec<String>> {
        match &self.state().users_at_other_login {
            Some(users) => Box::pin(ok(users.get(user).cloned().unwrap_or_default())),
            None => Box::pin(err(portcullis_store::Error::Stale.into())),
        }
    }

    fn published_bundle(&self) -> Pending<'_, Option<String>> {
        let mut state = self.state();
        state.reads_of_published_bundle += 1;
        if state.bundles_are_unreachable {
            return Box::pin(err(portcullis_store::Error::Stale.into()));
        }
        Box::pin(ok(state.published_bundle.clone()))
    }
}
