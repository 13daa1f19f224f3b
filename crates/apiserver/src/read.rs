//! Get and list.

use super::Call;
use super::selector::Selector;
use axum::Json;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::StatusCode;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::user::User;
use portcullis_api::{Kind, Object};
use portcullis_replica::Status;
use serde_json::json;
use std::str::FromStr;

const SELF: &str = "~";

pub(super) async fn get(call: &Call, kind: Kind) -> Result<Response, Status> {
    let object =
        if kind == Kind::User && call.name == SELF { caller_as_user(call)? } else { current(call, kind).await? };
    Ok(Json(call.render(&object)).into_response())
}

/// From the cluster and not the index, so that a read after a write is right on any replica.
pub(super) async fn current(call: &Call, kind: Kind) -> Result<Object, Status> {
    let mut object = call.store().fetch_object(kind, &call.name).await?;
    // `oc logout` knows a session only by the hash of its access token.
    if object.is_none() && kind == Kind::OAuthAccessToken {
        let session = call.store().index()?.session_with(&call.name).map(|session| session.name().to_owned());
        if let Some(session) = session {
            object = call.store().fetch_object(kind, &session).await?;
        }
    }
    object.filter(|object| call.can_see(object)).ok_or_else(|| call.resource.not_found(&call.name))
}

fn caller_as_user(call: &Call) -> Result<Object, Status> {
    let name = &call.caller.username;
    let stored = call.store().index()?.live::<User>(name).map(|user| User::clone(&user));
    let mut user = stored.unwrap_or_else(|| User { metadata: ObjectMeta::named(name), ..User::default() });
    user.groups.clone_from(&call.caller.groups);
    user.groups.sort();
    user.groups.dedup();
    Ok(user.into())
}

pub(super) fn number<T: FromStr>(call: &Call, parameter: &str) -> Result<Option<T>, Status> {
    let refusal = |_| Status::bad_request(format!("{parameter} must be a whole number, not below 0"));
    call.query.get(parameter).map(str::parse).transpose().map_err(refusal)
}

/// The `resourceVersion` parameter, or 0, once the index is at least that new.
pub(super) async fn await_version(call: &Call) -> Result<u64, Status> {
    let wanted = number::<u64>(call, "resourceVersion")?.unwrap_or(0);
    if wanted == 0 || call.store().wait_for_revision(wanted).await {
        return Ok(wanted);
    }
    let cause = json!({"reason": "ResourceVersionTooLarge", "message": "Too large resource version"});
    Err(Status::new(StatusCode::GATEWAY_TIMEOUT, "Timeout", "Too large resource version")
        .with_details(json!({"causes": [cause]})))
}

/// Later pages show the present, under the first page's version; a watch from that version makes up the difference.
pub(super) async fn list(call: &Call, kind: Kind) -> Result<Response, Status> {
    let selector = Selector::parse(&call.query, call.resource)?;
    let limit = number::<usize>(call, "limit")?.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
    let resumed = call.query.get("continue").map(read_continuation).transpose()?;
    let wanted = await_version(call).await?;

    let (mut objects, revision): (Vec<Object>, u64) = {
        let index = call.store().index()?;
        let is_exact = call.query.text("resourceVersionMatch") == "Exact";
        if is_exact && !index.changes_since(kind, wanted).is_some_and(|changes| changes.is_empty()) {
            return Err(Status::expired("that resource version can no longer be listed"));
        }
        let (revision, after) = resumed.unwrap_or((if is_exact { wanted } else { index.revision() }, String::new()));
        let matching = index
            .select(kind, &after, |it| call.can_see(it))
            .map(|it| it.to_object())
            .filter(|it| selector.matches(it));
        (matching.take(limit.saturating_add(1)).collect(), revision)
    };
    let has_more = objects.len() > limit;
    objects.truncate(limit);
    let metadata = match objects.last().filter(|_| has_more) {
        Some(last) => {
            let continuation = URL_SAFE_NO_PAD.encode(format!("{revision}/{}", last.name()));
            json!({"resourceVersion": revision.to_string(), "continue": continuation})
        }
        None => json!({"resourceVersion": revision.to_string()}),
    };
    Ok(call.view.list(call.resource, call.encoding, &objects, metadata, call.replica.core.clock.now()))
}

fn read_continuation(encoded: &str) -> Result<(u64, String), Status> {
    let read = || {
        let text = String::from_utf8(URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()?;
        let (revision, name) = text.split_once('/')?;
        Some((revision.parse().ok()?, name.to_owned()))
    };
    read().ok_or_else(|| Status::bad_request("continue is not a value that this server gave out"))
}
