//! Get and list.

use crate::query::number;
use crate::request::ResourceRequest;
use crate::selector::Selector;
use axum::Json;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, StatusCause, StatusDetails};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::user::User;
use portcullis_api::{Kind, Object};
use portcullis_replica::Status;
use serde_json::json;

/// The User of this name is whoever asks.
const CURRENT_USER: &str = "~";

pub(crate) async fn get(request: &ResourceRequest, kind: Kind) -> Result<Response, Status> {
    let object = if kind == Kind::User && request.name == CURRENT_USER {
        caller_as_user(request)?
    } else {
        fetch(request, kind).await?
    };
    Ok(Json(request.render(&object)).into_response())
}

/// Reads the named object from the cluster and not from the index, so that any replica sees the latest write.
pub(crate) async fn fetch(request: &ResourceRequest, kind: Kind) -> Result<Object, Status> {
    let mut object = request.store().fetch_object(kind, &request.name).await?;
    // `oc logout` knows a session only by the hash of its access token.
    if object.is_none() && kind == Kind::OAuthAccessToken {
        let session = request.store().index()?.session_with(&request.name).map(|session| session.name().to_owned());
        if let Some(session) = session {
            object = request.store().fetch_object(kind, &session).await?;
        }
    }
    object.filter(|object| request.can_see(object)).ok_or_else(|| request.resource.not_found(&request.name))
}

fn caller_as_user(request: &ResourceRequest) -> Result<Object, Status> {
    let name = &request.caller.username;
    let stored = request.store().index()?.live::<User>(name).map(|user| User::clone(&user));
    let mut user = stored.unwrap_or_else(|| User { metadata: ObjectMeta::named(name), ..User::default() });
    user.groups.clone_from(&request.caller.groups);
    user.groups.sort();
    user.groups.dedup();
    Ok(user.into())
}

/// Waits until the index is at least as new as the `resourceVersion` parameter. Returns that version, or 0 if absent.
pub(crate) async fn wait_for_requested_version(request: &ResourceRequest) -> Result<u64, Status> {
    let version = number::<u64>(&request.query, "resourceVersion")?.unwrap_or(0);
    if version == 0 || request.store().wait_for_revision(version).await {
        return Ok(version);
    }
    let message = "Too large resource version";
    let cause = StatusCause {
        reason: Some("ResourceVersionTooLarge".to_owned()),
        message: Some(message.to_owned()),
        field: None,
    };
    let details = StatusDetails { causes: Some(vec![cause]), ..StatusDetails::default() };
    Err(Status::new(StatusCode::GATEWAY_TIMEOUT, "Timeout", message).with_details(details))
}

/// Later pages show objects as they are at that moment, but report the first page's version. A watch from that version
/// then delivers whatever changed in between.
pub(crate) async fn list(request: &ResourceRequest, kind: Kind) -> Result<Response, Status> {
    let selector = Selector::parse(&request.query, request.resource)?;
    let limit = number::<usize>(&request.query, "limit")?.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
    let continue_token = request.query.get("continue").map(ContinueToken::parse).transpose()?;
    let requested_version = wait_for_requested_version(request).await?;

    let (mut objects, revision) = {
        let index = request.store().index()?;
        let is_exact = request.query.text("resourceVersionMatch") == "Exact";
        if is_exact && !index.changes_since(kind, requested_version).is_some_and(|changes| changes.is_empty()) {
            return Err(Status::expired("that resource version can no longer be listed"));
        }
        let start = continue_token.unwrap_or_else(|| ContinueToken {
            revision: if is_exact { requested_version } else { index.revision() },
            last_name: String::new(),
        });
        let matching = index
            .select(kind, &start.last_name, |object| request.can_see(object))
            .map(|indexed| indexed.to_object())
            .filter(|object| selector.matches(object));
        // One object beyond the limit shows whether there is another page.
        let objects: Vec<Object> = matching.take(limit.saturating_add(1)).collect();
        (objects, start.revision)
    };
    let has_more = objects.len() > limit;
    objects.truncate(limit);
    let mut metadata = ListMeta { resource_version: Some(revision.to_string()), ..ListMeta::default() };
    if has_more && let Some(last) = objects.last() {
        metadata.continue_ = Some(ContinueToken { revision, last_name: last.name().to_owned() }.encode());
    }
    let now = request.replica.core.clock.now();
    Ok(request.view.list(request.resource, request.encoding, &objects, json!(metadata), now))
}

/// Where the next page of a list starts.
struct ContinueToken {
    revision: u64,
    last_name: String,
}

impl ContinueToken {
    fn encode(&self) -> String {
        URL_SAFE_NO_PAD.encode(format!("{}/{}", self.revision, self.last_name))
    }

    fn parse(encoded: &str) -> Result<Self, Status> {
        let decode = || {
            let text = String::from_utf8(URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()?;
            let (revision, name) = text.split_once('/')?;
            Some(Self { revision: revision.parse().ok()?, last_name: name.to_owned() })
        };
        decode().ok_or_else(|| Status::bad_request("continue is not a value that this server gave out"))
    }
}
