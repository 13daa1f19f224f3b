//! The `api` listener: the two aggregated API groups, and the webhooks that kube-apiserver calls.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod apply;
mod authz;
mod catalog;
mod decode;
mod discovery;
mod mappings;
mod openapi;
mod patch;
mod protobuf;
mod read;
mod render;
mod selector;
mod table;
mod watch;
mod webhooks;
mod write;

use authz::Action;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use bytes::Bytes;
use catalog::{ApiResource, Backing, Verb};
use http::request::Parts;
use http::{HeaderValue, Method, header};
use portcullis_api::well_known::{SCOPE_WEBHOOK_PATH, TOKEN_WEBHOOK_PATH};
use portcullis_identity::cluster::UserInfo;
use portcullis_identity::limits::KeyedSemaphore;
use portcullis_replica::Params;
use portcullis_replica::Replica;
use portcullis_replica::Status;
use portcullis_replica::headers::{accept, media_type};
use portcullis_replica::{authn, body};
use portcullis_store::Error as StoreError;
use render::Encoding;
use std::sync::Arc;

const MAX_BODY_BYTES: usize = 3 * 1024 * 1024;
const PARALLEL_CALLS_PER_USER: usize = 16;
const MAX_OPTIONS_BYTES: usize = 4096;
const MAX_PROTOBUF_REVIEW_BYTES: usize = 64 * 1024;

/// An authorized request for a resource.
struct Call {
    replica: Arc<Replica>,
    caller: UserInfo,
    resource: &'static ApiResource,
    /// Empty for the collection.
    name: String,
    query: Params,
    media_type: String,
    /// What sent the request, by its own account.
    program: String,
    body: Bytes,
    view: render::View,
    encoding: Encoding,
}

struct ApiServer {
    replica: Arc<Replica>,
    /// Everyone may read something, and must not thereby take all of the store's requests.
    calls_by_user: KeyedSemaphore<PARALLEL_CALLS_PER_USER>,
}

pub fn router(replica: Arc<Replica>) -> Router {
    // A fallback is slower to reach than a route, and every request to the cluster brings a review.
    Router::new()
        .route(TOKEN_WEBHOOK_PATH, any(handle))
        .fallback(handle)
        .with_state(Arc::new(ApiServer { replica, calls_by_user: KeyedSemaphore::default() }))
}

async fn handle(State(server): State<Arc<ApiServer>>, request: Request) -> Response {
    let encoding = Encoding::negotiate(accept(request.headers()));
    let mut response = dispatch(&server, request, encoding).await.into_response();
    if encoding == Encoding::Protobuf {
        response = protobuf::translate(response).await;
    }
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache, private"));
    response
}

async fn dispatch(server: &ApiServer, request: Request, encoding: Encoding) -> Result<Response, Status> {
    let replica = &server.replica;
    let (mut parts, mut body) = request.into_parts();
    let path = parts.uri.path().trim_end_matches('/');
    let is_webhook = parts.method == Method::POST && matches!(path, TOKEN_WEBHOOK_PATH | SCOPE_WEBHOOK_PATH);
    let caller = match is_webhook.then(|| authn::webhook_caller(replica, &parts)).flatten() {
        Some(caller) => caller,
        None => Box::pin(authn::identify(replica, &parts)).await?.ok_or_else(Status::unauthorized)?,
    };
    if is_webhook {
        if path == TOKEN_WEBHOOK_PATH && media_type(&parts.headers) == protobuf::MEDIA_TYPE {
            let review = protobuf::decode(&body::read(body, MAX_PROTOBUF_REVIEW_BYTES).await?, "TokenReview")?;
            body = review.to_string().into();
            parts.headers.remove(header::CONTENT_TYPE);
        }
        return webhooks::handle(replica, &caller, path, &parts.headers, body).await;
    }
    Box::pin(serve_resource(server, caller, parts, body, encoding)).await
}

async fn serve_resource(
    server: &ApiServer,
    caller: UserInfo,
    parts: Parts,
    body: Body,
    encoding: Encoding,
) -> Result<Response, Status> {
    let path = parts.uri.path().trim_end_matches('/');
    if let Some(document) = discovery::document(path).or_else(|| openapi::document(path)) {
        return if parts.method == Method::GET { Ok(document) } else { Err(Status::method_not_allowed()) };
    }

    let (resource, name) = catalog::locate(path).ok_or_else(Status::no_such_path)?;
    let query = Params::parse(parts.uri.query().unwrap_or_default());
    let verb = Verb::of(&parts.method, !name.is_empty(), is_set(&query, "watch"));
    let verb = verb.filter(|verb| resource.verbs.contains(verb)).ok_or_else(Status::method_not_allowed)?;
    // RBAC's resourceNames cover a list or watch that selects one name.
    let selected_name = || selector::Selector::parse(&query, resource).ok()?.only_name().map(str::to_owned);
    let subject = if matches!(verb, Verb::List | Verb::Watch) && name.is_empty() { selected_name() } else { None };
    authz::require(&server.replica, &caller, Action { verb, resource, name: subject.as_deref().unwrap_or(&name) })
        .await?;

    let view = render::View::negotiate(accept(&parts.headers), encoding, &query)?;
    // Everyone may watch and delete something, and a watch holds on to its request.
    let carries_object = matches!(verb, Verb::Create | Verb::Update | Verb::Patch);
    let body = body::read(body, if carries_object { MAX_BODY_BYTES } else { MAX_OPTIONS_BYTES }).await?;
    let media_type = media_type(&parts.headers);
    if verb == Verb::Patch && !patch::MEDIA_TYPES.contains(&media_type.as_str()) {
        return Err(patch::unsupported());
    }
    let _permit = server.calls_by_user.acquire(&caller.username).await;
    let replica = server.replica.clone();
    let program = apply::program(&parts.headers);
    Call { replica, caller, resource, name, query, media_type, program, body, view, encoding }.run(verb).await
}

/// As Kubernetes reads a boolean parameter: anything but `0` and `false`, even an empty value.
fn is_set(query: &Params, name: &str) -> bool {
    query.all(name).next().is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
}

impl Call {
    async fn run(self, verb: Verb) -> Result<Response, Status> {
        let kind = match self.resource.backing {
            Backing::Stored(kind) => kind,
            Backing::OwnTokens => portcullis_api::Kind::OAuthAccessToken,
            Backing::Mappings => return mappings::handle(&self, verb).await,
            Backing::TokenReviews => return Err(Status::method_not_allowed()),
        };
        match verb {
            Verb::Get => read::get(&self, kind).await,
            Verb::List => read::list(&self, kind).await,
            Verb::Watch => watch::start(self, kind).await,
            Verb::Create => write::create(&self, kind).await,
            Verb::Patch if self.is_apply(verb) => write::apply(&self, kind).await,
            Verb::Update | Verb::Patch => write::update(&self, kind, verb).await,
            Verb::Delete => write::delete(&self, kind).await,
            Verb::DeleteCollection => write::delete_collection(&self, kind).await,
        }
    }

    fn store(&self) -> &portcullis_store::Store {
        &self.replica.core.store
    }

    fn render(&self, object: &impl serde::Serialize) -> serde_json::Value {
        self.view.one(self.resource, object, self.replica.core.clock.now())
    }

    /// Whether the caller may know of `object` through this resource.
    fn can_see(&self, object: &portcullis_api::Object) -> bool {
        self.resource.backing != Backing::OwnTokens || selector::field(object, "userName") == self.caller.username
    }

    fn failure(&self, error: StoreError, name: &str) -> Status {
        match error {
            StoreError::NotFound => self.resource.not_found(name),
            StoreError::AlreadyExists => self.resource.already_exists(name),
            StoreError::Conflict => self.resource.modified(name),
            other => other.into(),
        }
    }
}
