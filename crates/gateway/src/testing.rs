//! For tests only: a gateway whose replica asks a stand-in for kube-apiserver. It has no server to forward to.

use crate::Gateway;
use axum::Router;
use axum::body::Body;
use axum::response::Response;
use http::header;
use portcullis_api::{Kind, Object};
use portcullis_identity::testing::World;
use portcullis_pki::Trust;
use portcullis_pki::token::{new_token, object_name};
use portcullis_replica::{BundleSource, ClusterClient, Params, Replica};
use serde_json::{Value, json};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use tokio::task::JoinHandle;
use tower::ServiceExt;

/// A server may send fewer items than were asked for. With this size, no round limit falls at the end of a page.
const PAGE_SIZE: usize = 499;

#[derive(Clone, Default)]
pub(crate) struct FakeApiServer {
    pub namespaces: usize,
    /// Each of these is in a namespace of its own, and names `alice`.
    pub bindings: usize,
    /// The length of the list at `/numbers`.
    pub numbers: usize,
    /// If this is set, everyone may get every namespace. Nothing else is ever allowed.
    pub allows_get: bool,
    /// How long each page of namespaces takes.
    pub delay: Duration,
    pub reads_of_bindings: Arc<AtomicUsize>,
}

impl FakeApiServer {
    async fn answer(self, request: http::Request<kube::client::Body>) -> Result<Response, Infallible> {
        let (parts, body) = request.into_parts();
        let start: usize = Params::of_query(&parts.uri).text("continue").parse().unwrap_or(0);
        let resource = parts.uri.path().rsplit('/').next().unwrap();
        let text = match resource {
            "subjectaccessreviews" => {
                let review: Value = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap();
                let allowed = self.allows_get && review["spec"]["resourceAttributes"]["verb"] == "get";
                json!({"status": {"allowed": allowed}}).to_string()
            }
            "namespaces" => {
                tokio::time::sleep(self.delay).await;
                page(start, self.namespaces, |number| format!(r#"{{"metadata": {{"name": "n{number}"}}}}"#))
            }
            "clusterrolebindings" => {
                self.reads_of_bindings.fetch_add(1, Ordering::Relaxed);
                page(start, 0, |number| number.to_string())
            }
            "rolebindings" => page(start, self.bindings, |number| {
                let grant = r#""roleRef": {"kind": "Role"}, "subjects": [{"kind": "User", "name": "alice"}]"#;
                format!(r#"{{"metadata": {{"namespace": "n{number}"}}, {grant}}}"#)
            }),
            "numbers" => page(start, self.numbers, |number| number.to_string()),
            _ => return Ok(http::Response::builder().status(404).body(Body::empty()).unwrap()),
        };
        Ok(Response::new(Body::from(text)))
    }
}

fn page(start: usize, total: usize, item: impl Fn(usize) -> String) -> String {
    let end = total.min(start + PAGE_SIZE);
    let next = if end < total { end.to_string() } else { String::new() };
    let items = Vec::from_iter((start..end).map(item)).join(",");
    format!(r#"{{"metadata": {{"continue": "{next}"}}, "items": [{items}]}}"#)
}

pub(crate) struct TestGateway {
    pub gateway: Arc<Gateway>,
    router: Router,
    world: World,
    client_uid: String,
}

impl TestGateway {
    pub async fn new(server: FakeApiServer) -> Self {
        let world = World::new().await;
        let answer = move |request: http::Request<kube::client::Body>| server.clone().answer(request);
        let client = kube::Client::new(tower::service_fn(answer), "");
        let cluster = ClusterClient::new(client.clone(), BundleSource { client, namespace: String::new() });
        let replica = Arc::new(Replica::new(world.replicas[0].core.clone(), Arc::new(cluster)));
        let gateway = Arc::new(Gateway::new(replica, &Trust::default()).unwrap());
        let app = world.create(Kind::OAuthClient, json!({"metadata": {"name": "app"}})).await;
        Self { router: gateway.clone().router(), gateway, world, client_uid: app.meta().uid.clone() }
    }

    /// Makes a User, and returns a token of theirs.
    pub async fn add_user(&self, name: &str) -> String {
        let user = self.world.create(Kind::User, json!({"metadata": {"name": name}})).await;
        let token = new_token().unwrap();
        let fields = json!({
            "metadata": {"name": object_name(&token)},
            "clientName": "app",
            "scopes": ["user:full"],
            "userName": name,
            "userUID": user.meta().uid,
        });
        let mut object = Object::decode(Kind::OAuthAccessToken, fields).unwrap();
        object.bind_to_client(&self.client_uid);
        self.world.records.create(object).await.unwrap();
        self.world.settle().await;
        token
    }

    /// The request runs in a task of its own, so it proceeds before it is awaited.
    pub fn list_projects(&self, token: &str) -> JoinHandle<Response> {
        let builder = http::Request::get("/apis/project.openshift.io/v1/projects");
        let request = builder.header(header::AUTHORIZATION, format!("Bearer {token}")).body(Body::empty()).unwrap();
        let answer = self.router.clone().oneshot(request);
        tokio::spawn(async move { answer.await.unwrap() })
    }
}
