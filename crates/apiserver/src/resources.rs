//! Finds the resource and the verb of a request, authorizes it, and calls its handler.

use crate::authz::{self, Action};
use crate::catalog::{self, ApiResource, Backing, Verb};
use crate::people;
use crate::render::{Encoding, View};
use crate::request::ResourceRequest;
use crate::selector::Selector;
use crate::websocket::Upgrade;
use crate::{apply, delete, discovery, mappings, openapi, patch, read, watch, write};
use axum::body::Body;
use axum::response::Response;
use http::Method;
use http::request::Parts;
use portcullis_api::Kind;
use portcullis_identity::Outage;
use portcullis_identity::cluster::UserInfo;
use portcullis_identity::limits::KeyedSemaphore;
use portcullis_replica::headers::{accept, media_type};
use portcullis_replica::{Params, Replica, Status, body};
use std::sync::Arc;

const MAX_OBJECT_BYTES: usize = 3 * 1024 * 1024;
/// This leaves room around the 8 MiB of members that a Group may have.
const MAX_GROUP_BYTES: usize = 10 * 1024 * 1024;
/// Other bodies must be small, because everyone may watch and delete something, and a watch keeps its request in
/// memory.
const MAX_OPTIONS_BYTES: usize = 4096;
const PARALLEL_REQUESTS_PER_USER: usize = 16;

pub struct ApiServer {
    pub(crate) replica: Arc<Replica>,
    /// Everyone may read something, so without this one user could use up the store's capacity.
    requests_by_user: KeyedSemaphore<PARALLEL_REQUESTS_PER_USER>,
}

impl ApiServer {
    pub fn new(replica: Arc<Replica>) -> Self {
        Self { replica, requests_by_user: KeyedSemaphore::default() }
    }
}

pub(crate) async fn handle(
    server: &ApiServer,
    caller: UserInfo,
    mut parts: Parts,
    body: Body,
    encoding: Encoding,
) -> Result<Response, Status> {
    let path = parts.uri.path().trim_end_matches('/');
    if let Some(document) = discovery::document(path).or_else(|| openapi::document(path)) {
        return if parts.method == Method::GET { Ok(document) } else { Err(Status::method_not_allowed()) };
    }

    if let Some(route) = people::route(path) {
        let _permit = server.requests_by_user.acquire(&caller.username).await;
        return people::handle(&server.replica, &caller, route, parts, body).await;
    }

    let mut query = Params::of_query(&parts.uri);
    let mut path = path.to_owned();
    // This older way to ask for a watch is still in generated clients.
    if let Some((group, rest)) = path.split_once("/v1/watch/").filter(|_| parts.method == Method::GET) {
        path = format!("{group}/v1/{rest}");
        query = query.with("watch", "true");
    }
    let (resource, name) = catalog::locate(&path).ok_or_else(Status::no_such_path)?;
    let verb = Verb::of(&parts.method, !name.is_empty(), query.is_true("watch"));
    let verb = verb.filter(|verb| resource.verbs.contains(verb)).ok_or_else(Status::method_not_allowed)?;
    // RBAC's resourceNames also cover a list or a watch that selects one name.
    let is_list_or_watch = matches!(verb, Verb::List | Verb::Watch);
    let selected_name = if is_list_or_watch && name.is_empty() { name_in_selector(&query, resource) } else { None };
    let action = Action { verb, resource, name: selected_name.as_deref().unwrap_or(&name) };
    // A role may list these resources, and whoever can write them can give themselves any account.
    if caller.child_token().is_some() && !is_list_or_watch && verb != Verb::Get {
        return Err(Status::forbidden("a child token cannot change accounts, groups or tokens"));
    }
    authz::require(&server.replica, &caller, action).await?;

    let view = View::negotiate(accept(&parts.headers), encoding, &query)?;
    let max_body_bytes = match verb {
        Verb::Create | Verb::Update | Verb::Patch if resource.backing == Backing::Stored(Kind::Group) => {
            MAX_GROUP_BYTES
        }
        Verb::Create | Verb::Update | Verb::Patch => MAX_OBJECT_BYTES,
        _ => MAX_OPTIONS_BYTES,
    };
    let body = body::read(body, max_body_bytes).await?;
    let media_type = media_type(&parts.headers);
    if verb == Verb::Patch && !patch::MEDIA_TYPES.contains(&media_type.as_str()) {
        return Err(patch::unsupported());
    }
    let permit = server.requests_by_user.acquire(&caller.username).await;
    let request = ResourceRequest {
        replica: server.replica.clone(),
        caller,
        verb,
        resource,
        name,
        query,
        media_type,
        default_field_manager: apply::default_field_manager(&parts.headers),
        body,
        view,
        encoding,
    };
    let upgrade = if verb == Verb::Watch { Upgrade::requested_by(&mut parts)? } else { None };
    if matches!(verb, Verb::Get | Verb::List | Verb::Watch) {
        return call_handler(request, upgrade).await;
    }
    // A write runs in its own task, so that a caller cannot keep it out of the audit log by hanging up.
    let writing = tokio::spawn(async move { (call_handler(request, upgrade).await, permit) });
    writing.await.map_err(Outage::cluster)?.0
}

fn name_in_selector(query: &Params, resource: &ApiResource) -> Option<String> {
    Selector::parse(query, resource).ok()?.only_name().map(str::to_owned)
}

async fn call_handler(request: ResourceRequest, upgrade: Option<Upgrade>) -> Result<Response, Status> {
    let kind = match request.resource.backing {
        Backing::Stored(kind) => kind,
        Backing::OwnTokens => Kind::OAuthAccessToken,
        Backing::Mappings => return mappings::handle(&request).await,
        Backing::TokenReviews => return Err(Status::method_not_allowed()),
    };
    match request.verb {
        Verb::Get => read::get(&request, kind).await,
        Verb::List => read::list(&request, kind).await,
        Verb::Watch => watch::start(request, kind, upgrade).await,
        Verb::Create => write::create(&request, kind).await,
        Verb::Patch if request.is_apply() => write::apply(&request, kind).await,
        Verb::Update | Verb::Patch => write::update(&request, kind).await,
        Verb::Delete => delete::one(&request, kind).await,
        Verb::DeleteCollection => delete::collection(&request, kind).await,
    }
}
