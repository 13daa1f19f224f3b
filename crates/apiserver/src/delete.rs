//! Deletes stored objects. An object is saved with a deletion timestamp, and goes once it has no finalizers.

use crate::admission::check_preconditions;
use crate::authz::{self, Action};
use crate::catalog::{Backing, Verb};
use crate::read;
use crate::request::ResourceRequest;
use crate::selector::Selector;
use crate::write::{MAX_ATTEMPTS, save};
use axum::Json;
use axum::response::{IntoResponse, Response};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use portcullis_api::meta::whole_seconds;
use portcullis_api::{Kind, Object};
use portcullis_replica::Status;

pub(crate) async fn one(request: &ResourceRequest, kind: Kind) -> Result<Response, Status> {
    let options = request.delete_options()?;
    let dry_run = request.is_dry_run(Some(&options))?;
    for _ in 0..MAX_ATTEMPTS {
        let object = read::fetch(request, kind).await?;
        // Everyone may `delete` tokens, because `oc logout` needs that. But a name that was seen in a log must not be
        // enough to end someone else's token, so that also takes the right to `get` it.
        let is_token = request.resource.backing == Backing::Stored(Kind::OAuthAccessToken);
        if is_token && !request.belongs_to_caller(&object) {
            let get = Action { verb: Verb::Get, resource: request.resource, name: &request.name };
            authz::require(&request.replica, &request.caller, get).await?;
        }
        if let Some(preconditions) = &options.preconditions {
            check_preconditions(request, preconditions, object.meta())?;
        }
        let deleted = with_deletion_timestamp(request, object.clone());
        let written = if dry_run { Ok(deleted) } else { save(request, &object, deleted).await };
        match written {
            Ok(saved) if saved.meta().finalizers.is_empty() => return Ok(success(request)),
            Ok(terminating) => return Ok(Json(request.render(&terminating)).into_response()),
            Err(error) if error.is_lost_race() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(request.resource.conflict(&request.name))
}

pub(crate) async fn collection(request: &ResourceRequest, kind: Kind) -> Result<Response, Status> {
    let dry_run = request.is_dry_run(Some(&request.delete_options()?))?;
    let selector = Selector::parse(&request.query, request.resource)?;
    let matching: Vec<Object> =
        request.store().index()?.objects(kind).filter(|object| selector.matches(object)).collect();
    if !dry_run {
        for object in matching {
            delete_if_still_matching(request, object, &selector).await?;
        }
    }
    Ok(success(request))
}

async fn delete_if_still_matching(
    request: &ResourceRequest,
    mut object: Object,
    selector: &Selector,
) -> Result<(), Status> {
    for _ in 0..MAX_ATTEMPTS {
        match save(request, &object, with_deletion_timestamp(request, object.clone())).await {
            Ok(_) => return Ok(()),
            Err(error) if error.is_lost_race() => {}
            Err(error) => return Err(error.into()),
        }
        match request.store().fetch_object(object.kind(), object.name()).await? {
            Some(newer) if selector.matches(&newer) => object = newer,
            _ => return Ok(()),
        }
    }
    Err(request.resource.conflict(object.name()))
}

/// The response to a delete that leaves nothing behind.
pub(crate) fn success(request: &ResourceRequest) -> Response {
    let details = request.resource.details(&request.name);
    let status = meta::Status { status: Some("Success".to_owned()), details: Some(details), ..meta::Status::default() };
    Json(status).into_response()
}

fn with_deletion_timestamp(request: &ResourceRequest, mut object: Object) -> Object {
    object.meta_mut().deletion_timestamp.get_or_insert_with(|| whole_seconds(request.replica.core.clock.now()));
    object
}
