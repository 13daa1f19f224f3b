//! Create, update, patch and apply of stored objects.

use crate::admission::{admit_create, admit_update};
use crate::decode::OfKind;
use crate::read;
use crate::request::ResourceRequest;
use axum::Extension;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use portcullis_api::{Kind, Object};
use portcullis_identity::{Outage, api_writes};
use portcullis_pki::token::{random_text, sha256_hex};
use portcullis_replica::{CreatedName, Status};
use portcullis_store::{Error as StoreError, assign_uid};

/// A request that names no resource version expects to succeed despite concurrent writers, so a write that loses a race
/// is tried this many times.
pub(crate) const MAX_ATTEMPTS: usize = 25;
const GENERATED_SUFFIX_LENGTH: usize = 6;

pub(crate) async fn create(request: &ResourceRequest, kind: Kind) -> Result<Response, Status> {
    let dry_run = request.is_dry_run(None)?;
    let mut new = request.decode_body(OfKind(kind))?;
    let meta = new.object.meta_mut();
    if meta.name.is_empty() && !meta.generate_name.is_empty() {
        let random = sha256_hex(random_text().map_err(Outage::from)?.as_bytes());
        meta.name = meta.generate_name.chars().chain(random.chars().take(GENERATED_SUFFIX_LENGTH)).collect();
    }
    admit_create(request, &mut new.object).await?;
    request.update_managed_fields(None, None, &mut new.object)?;
    let name = new.object.name().to_owned();
    new.object = insert(request, new.object, dry_run).await.map_err(|error| request.status_for(error, &name))?;
    Ok((Extension(CreatedName(name)), new.respond_with_advice(request, StatusCode::CREATED)).into_response())
}

async fn insert(request: &ResourceRequest, mut object: Object, dry_run: bool) -> Result<Object, StoreError> {
    if !dry_run {
        let created = api_writes::create(&request.replica.core, object).await?;
        request.audit(None, &created);
        return Ok(created);
    }
    if request.store().fetch_object(object.kind(), object.name()).await?.is_some() {
        return Err(StoreError::AlreadyExists);
    }
    assign_uid(&mut object, request.replica.core.clock.now());
    Ok(object)
}

/// Stores a change or a deletion of `old`.
pub(crate) async fn save(request: &ResourceRequest, old: &Object, new: Object) -> Result<Object, StoreError> {
    let saved = api_writes::save(&request.replica.core, new).await?;
    request.audit(Some(old), &saved);
    Ok(saved)
}

/// Handles an update, and every kind of patch but server-side apply.
pub(crate) async fn update(request: &ResourceRequest, kind: Kind) -> Result<Response, Status> {
    let dry_run = request.is_dry_run(None)?;
    for _ in 0..MAX_ATTEMPTS {
        let old = read::fetch(request, kind).await?;
        let mut new = request.decode_update(&old, OfKind(kind))?;
        admit_update(request, &mut new.object, &old).await?;
        request.update_managed_fields(None, Some(&old), &mut new.object)?;
        if !dry_run && new.object != old {
            match save(request, &old, new.object).await {
                Ok(saved) => new.object = saved,
                Err(error) if error.is_lost_race() => continue,
                Err(error) => return Err(error.into()),
            }
        }
        return Ok(new.respond_with_advice(request, StatusCode::OK));
    }
    Err(request.resource.conflict(&request.name))
}

pub(crate) async fn apply(request: &ResourceRequest, kind: Kind) -> Result<Response, Status> {
    let dry_run = request.is_dry_run(None)?;
    let patch = request.decode_apply_patch(OfKind(kind))?;
    for _ in 0..MAX_ATTEMPTS {
        let old = request.store().fetch_object(kind, &request.name).await?;
        let merged = patch.merged_into(&request.public_json(old.as_ref()));
        let mut new = request.decode(merged, OfKind(kind))?;
        if let Some(old) = &old {
            admit_update(request, &mut new.object, old).await?;
        } else {
            request.authorize_create_by_apply(&patch).await?;
            admit_create(request, &mut new.object).await?;
        }
        request.update_managed_fields(Some(&patch), old.as_ref(), &mut new.object)?;
        let written = match &old {
            None => insert(request, new.object, dry_run).await,
            Some(old) if dry_run || new.object == *old => Ok(new.object),
            Some(old) => save(request, old, new.object).await,
        };
        match written {
            Ok(saved) => new.object = saved,
            Err(error) if error.is_lost_race() => continue,
            Err(error) => return Err(error.into()),
        }
        return Ok(new.respond_with_advice(request, if old.is_some() { StatusCode::OK } else { StatusCode::CREATED }));
    }
    Err(request.resource.conflict(&request.name))
}
