//! Requests to kube-apiserver with the replica's own rights, each with a deadline.

use crate::status::Status;
use futures::AsyncReadExt;
use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::authentication::v1::TokenReviewSpec;
use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::api::{Api, ListParams};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind, PartialObjectMeta};
use kube::runtime::watcher;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use portcullis_api::installation::MemberStatus;
use portcullis_api::kinds::ApiKind;
use portcullis_api::well_known::CLUSTER;
use portcullis_api::well_known::USER_API;
use portcullis_api::{bundle, kinds};
use portcullis_identity::Outage;
use portcullis_identity::cluster::{self, Action, Cluster, Pending, RoleBinding, UserInfo};
use portcullis_identity::limits::{FairSemaphore, QueueRank};
use portcullis_store::bindings::Binding;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;
use tokio::time::timeout;

const DEADLINE: Duration = Duration::from_secs(10);
const BINDINGS_DEADLINE: Duration = Duration::from_secs(20);
/// The admin of any namespace can make objects of over 1 MiB, so a limit on their number would not bound a page.
const MAX_PAGE_BYTES: u64 = 8 * 1024 * 1024;
/// Anyone can send a bearer token, so only this many are sent to kube-apiserver at once.
const PARALLEL_TOKEN_REVIEWS: usize = 8;
const MAX_WAITING_TOKEN_REVIEWS: usize = 512;
const PERMIT_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) const ACCESS_REVIEWS_PATH: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";

/// Unlike k8s-openapi's type, this does not take an answer without `allowed` for a refusal.
#[derive(Deserialize)]
pub(crate) struct SubjectAccessReviewStatus {
    pub allowed: bool,
}

/// Where the operator publishes bundles. For a hosted cluster, that is not the cluster that is served.
#[derive(Clone)]
pub struct BundleSource {
    pub client: kube::Client,
    pub namespace: String,
}

pub struct ClusterClient {
    client: kube::Client,
    bundles: BundleSource,
    token_reviews: FairSemaphore,
}

async fn within<T>(deadline: Duration, request: impl Future<Output = kube::Result<T>>) -> Result<T, Outage> {
    timeout(deadline, request).await.map_err(Outage::cluster)?.map_err(Outage::cluster)
}

impl ClusterClient {
    pub fn new(client: kube::Client, bundles: BundleSource) -> Self {
        Self { client, bundles, token_reviews: FairSemaphore::new(PARALLEL_TOKEN_REVIEWS, MAX_WAITING_TOKEN_REVIEWS) }
    }

    pub(crate) fn kube(&self) -> &kube::Client {
        &self.client
    }

    /// Reads one object. Returns `None` also if the cluster has no such kind.
    pub async fn get(&self, path: &str, deadline: Duration) -> Result<Option<Value>, Outage> {
        let request = http::Request::get(path).body(Vec::new()).map_err(Outage::cluster)?;
        let read = async {
            match self.client.request(request).await {
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
                other => other.map(Some),
            }
        };
        within(deadline, read).await
    }

    /// Reads one page of a list, or returns `None` if it is too large. A malformed selector in `path` is the caller's
    /// fault, and not an outage.
    pub async fn list(&self, path: &str) -> Result<Option<Vec<u8>>, Status> {
        let request = http::Request::get(path).body(Vec::new()).map_err(Outage::cluster)?;
        let read = async {
            let body = match self.client.request_stream(request).await {
                Err(kube::Error::Api(status)) if status.code == 400 => return Err(Status::bad_request(status.message)),
                other => other.map_err(Outage::cluster)?,
            };
            let mut page = Vec::new();
            let length = pin!(body).take(MAX_PAGE_BYTES + 1).read_to_end(&mut page).await.map_err(Outage::cluster)?;
            Ok((length as u64 <= MAX_PAGE_BYTES).then_some(page))
        };
        timeout(DEADLINE, read).await.map_err(Outage::cluster)?
    }

    /// Posts a review with this `spec`, and returns its `status`. A review stores nothing, so a failed one is retried.
    pub async fn review<T: DeserializeOwned>(&self, path: &str, spec: &impl Serialize) -> Result<T, Outage> {
        #[derive(Deserialize)]
        struct Review<T> {
            status: T,
        }
        let body = json!({"spec": spec}).to_string().into_bytes();
        let post = async || -> kube::Result<T> {
            let request = http::Request::post(path).header(http::header::CONTENT_TYPE, "application/json");
            let answer = self.client.request_text(request.body(body.clone()).map_err(kube::Error::HttpError)?).await?;
            // The client would log an answer that it cannot parse, and the answer may echo a token.
            serde_json::from_str::<Review<T>>(&answer).map(|review| review.status).map_err(kube::Error::SerdeError)
        };
        let post_with_one_retry = async { if let Ok(status) = post().await { Ok(status) } else { post().await } };
        within(DEADLINE, post_with_one_retry).await
    }

    /// A role that does not exist has no rules.
    pub(crate) async fn cluster_role_rules(&self, name: &str) -> Result<Vec<PolicyRule>, Outage> {
        let role = within(DEADLINE, Api::<ClusterRole>::all(self.client.clone()).get_opt(name)).await?;
        Ok(role.and_then(|role| role.rules).unwrap_or_default())
    }
}

impl Cluster for ClusterClient {
    fn service_account<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
    ) -> Pending<'a, Option<cluster::ServiceAccount>> {
        Box::pin(async move {
            let accounts = Api::<ServiceAccount>::namespaced(self.client.clone(), namespace);
            let metadata = within(DEADLINE, accounts.get_opt(name)).await?.map(|account| account.metadata);
            let live = metadata.filter(|metadata| metadata.deletion_timestamp.is_none());
            Ok(live.map(|metadata| cluster::ServiceAccount {
                uid: metadata.uid.unwrap_or_default(),
                annotations: metadata.annotations.unwrap_or_default(),
            }))
        })
    }

    fn route<'a>(&'a self, namespace: &'a str, name: &'a str) -> Pending<'a, Option<Value>> {
        Box::pin(async move { self.get(&format!("{}/{name}", kinds::ROUTE.path(namespace)), DEADLINE).await })
    }

    fn review_token<'a>(
        &'a self,
        token: &'a str,
        audiences: &'a [String],
        source: Option<IpAddr>,
    ) -> Pending<'a, Option<UserInfo>> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct TokenReviewStatus {
            authenticated: bool,
            user: UserInfo,
        }
        Box::pin(async move {
            let turn = self.token_reviews.acquire(source.map(QueueRank::of).unwrap_or_default());
            let _permit = timeout(PERMIT_TIMEOUT, turn).await.ok().flatten().ok_or(Outage::TooManyRequests)?;
            let spec = TokenReviewSpec { token: Some(token.to_owned()), audiences: Some(audiences.to_vec()) };
            let status: TokenReviewStatus = self.review("/apis/authentication.k8s.io/v1/tokenreviews", &spec).await?;
            Ok(status.authenticated.then_some(status.user))
        })
    }

    fn users_with_bindings<'a>(&'a self, users: &'a HashSet<&str>) -> Pending<'a, HashSet<String>> {
        Box::pin(async move {
            let listing = Binding::list(&self.client, |binding| binding.users().any(|user| users.contains(user)));
            let bindings = within(BINDINGS_DEADLINE, listing).await?;
            let bound = bindings.iter().flat_map(Binding::users).filter(|user| users.contains(user));
            Ok(bound.map(str::to_owned).collect())
        })
    }

    fn role_bindings(&self) -> Pending<'_, Vec<RoleBinding>> {
        Box::pin(async move {
            let names_people = |binding: &Binding| binding.users().chain(binding.groups()).next().is_some();
            let bindings = within(BINDINGS_DEADLINE, Binding::list(&self.client, names_people)).await?;
            let summarise = |binding: Binding| RoleBinding {
                name: binding.name().to_owned(),
                namespace: binding.namespace().to_owned(),
                role: binding.role().to_owned(),
                users: binding.users().map(str::to_owned).collect(),
                groups: binding.groups().map(str::to_owned).collect(),
            };
            Ok(bindings.into_iter().map(summarise).collect())
        })
    }

    fn role_binding_changes(&self) -> BoxStream<'_, ()> {
        let changes_of = |kind: ApiKind| {
            let version = GroupVersionKind::gvk(kind.group, kind.version(), kind.kind);
            let resource = ApiResource::from_gvk_with_plural(&version, kind.plural);
            let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(self.client.clone(), &resource);
            watcher(api, watcher::Config::default()).filter_map(async |event| match event {
                Ok(watcher::Event::Init | watcher::Event::InitApply(_)) => None,
                Ok(_) => Some(()),
                Err(error) => {
                    tracing::debug!(%error, "role bindings cannot be watched");
                    tokio::time::sleep(DEADLINE).await;
                    None
                }
            })
        };
        futures::stream::select(changes_of(kinds::ROLE_BINDING), changes_of(kinds::CLUSTER_ROLE_BINDING)).boxed()
    }

    fn role_covers_anything<'a>(&'a self, role: &'a str) -> Pending<'a, bool> {
        let has_non_wildcard = |list: &[String]| list.iter().any(|item| item != "*");
        let covers_something = move |rule: &PolicyRule| {
            let lists = [Some(&rule.verbs), rule.api_groups.as_ref(), rule.resources.as_ref()];
            lists.into_iter().all(|list| list.is_some_and(|list| has_non_wildcard(list)))
        };
        Box::pin(async move { Ok(self.cluster_role_rules(role).await?.iter().any(covers_something)) })
    }

    fn member_statuses(&self) -> Pending<'_, Vec<MemberStatus>> {
        Box::pin(async move {
            let object = self.get(&format!("{}/{CLUSTER}", kinds::PORTCULLIS.path("")), DEADLINE).await?;
            let members = object.as_ref().and_then(|object| object.pointer("/status/members"));
            Ok(members.and_then(|members| Vec::deserialize(members).ok()).unwrap_or_default())
        })
    }

    fn allows<'a>(&'a self, user: &'a UserInfo, action: Action<'a>) -> Pending<'a, bool> {
        Box::pin(async move {
            let UserInfo { username, uid, groups, extra } = user;
            let spec =
                json!({"user": username, "uid": uid, "groups": groups, "extra": extra, "resourceAttributes": action});
            let status: SubjectAccessReviewStatus = self.review(ACCESS_REVIEWS_PATH, &spec).await?;
            Ok(status.allowed)
        })
    }

    /// kube-apiserver passes this request to whoever has the APIService, which is then not us.
    fn identities_at_other_login<'a>(&'a self, user: &'a str) -> Pending<'a, Vec<String>> {
        Box::pin(async move {
            let path = format!("/apis/{USER_API}/v1/users/{}", utf8_percent_encode(user, NON_ALPHANUMERIC));
            let identities =
                self.get(&path, DEADLINE).await?.and_then(|mut user| user.get_mut("identities").map(Value::take));
            let identities: Option<Vec<String>> =
                serde_json::from_value(identities.unwrap_or_default()).map_err(Outage::cluster)?;
            Ok(identities.unwrap_or_default())
        })
    }

    fn published_bundle(&self) -> Pending<'_, Option<String>> {
        Box::pin(async move {
            let config_maps = Api::<ConfigMap>::namespaced(self.bundles.client.clone(), &self.bundles.namespace);
            // A replica's access rules allow `list` on the pointer, but not `get`.
            let by_name = ListParams::default().fields(&format!("metadata.name={}", bundle::POINTER));
            let pointers = within(DEADLINE, config_maps.list(&by_name)).await?;
            Ok(pointers.into_iter().find_map(|pointer| bundle::current_name(pointer.data?)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::convert::Infallible;

    fn cluster_that_answers(status: u16) -> ClusterClient {
        let pointers = json!({"metadata": {}, "items": [{"data": {bundle::POINTER_KEY: "second"}}]});
        let answer = move |_: http::Request<kube::client::Body>| {
            let body = kube::client::Body::from(pointers.to_string().into_bytes());
            std::future::ready(Ok::<_, Infallible>(http::Response::builder().status(status).body(body).unwrap()))
        };
        let client = kube::Client::new(tower::service_fn(answer), "");
        ClusterClient::new(client.clone(), BundleSource { client, namespace: "bundles".to_owned() })
    }

    #[tokio::test]
    async fn a_pointer_that_cannot_be_read_is_an_outage_and_not_an_absent_one() {
        assert_eq!(cluster_that_answers(200).published_bundle().await.unwrap().as_deref(), Some("second"));
        assert!(cluster_that_answers(403).published_bundle().await.is_err());
    }
}
