//! UserIdentityMappings: a view of an Identity and its User.
//!
//! A mapping exists only while the Identity names the User and the User lists the Identity. A change takes three
//! writes: the new User lists the Identity, the Identity names the new User, and the old User stops listing it. Only
//! the second write changes the mapping, so an interrupted change leaves the old mapping or the new, never a mixture.

use crate::admission::{check_preconditions, inherit_metadata};
use crate::catalog::Verb;
use crate::decode::Decoded;
use crate::delete;
use crate::request::ResourceRequest;
use crate::write::MAX_ATTEMPTS;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::StatusCode;
use portcullis_api::meta::{ObjectMeta, ObjectReference};
use portcullis_api::user::{Identity, User, UserIdentityMapping as Mapping};
use portcullis_identity::api_writes;
use portcullis_replica::{CreatedName, Status};
use serde_json::Value;
use std::marker::PhantomData;
use std::sync::Arc;

pub(crate) async fn handle(request: &ResourceRequest) -> Result<Response, Status> {
    if request.verb == Verb::Create {
        return create(request, request.decode_body(PhantomData)?).await;
    }
    if request.is_apply() {
        return apply(request).await;
    }
    let identity = request.store().fetch::<Identity>(&request.name).await?;
    let identity = identity.ok_or_else(|| request.resource.not_found(&request.name))?;
    let mapping = fetch_mapping(request, &identity).await?.ok_or_else(|| request.resource.not_found(&request.name))?;
    match request.verb {
        Verb::Update | Verb::Patch => {
            update(request, &identity, &mapping, request.decode_update(&mapping, PhantomData)?).await
        }
        Verb::Delete => {
            let options = request.delete_options()?;
            if let Some(preconditions) = &options.preconditions {
                check_preconditions(request, preconditions, &mapping.metadata)?;
            }
            if !request.is_dry_run(Some(&options))? {
                set_user_of_identity(request, &identity, ObjectReference::default()).await?;
            }
            Ok(delete::success(request))
        }
        _ => Ok(Json(request.render(&mapping)).into_response()),
    }
}

/// A mapping has nowhere to keep field managers, so the last apply wins.
async fn apply(request: &ResourceRequest) -> Result<Response, Status> {
    let patch = request.decode_apply_patch(PhantomData::<Mapping>)?;
    if let Some(identity) = request.store().fetch::<Identity>(&request.name).await?
        && let Some(mapping) = fetch_mapping(request, &identity).await?
    {
        let new = request.decode(patch.merged_into(&request.public_json(Some(&mapping))), PhantomData)?;
        return update(request, &identity, &mapping, new).await;
    }
    request.authorize_create_by_apply(&patch).await?;
    create(request, request.decode(patch.merged_into(&Value::Null), PhantomData)?).await
}

async fn update(
    request: &ResourceRequest,
    identity: &Identity,
    old: &Mapping,
    mut new: Decoded<Mapping>,
) -> Result<Response, Status> {
    inherit_metadata(request, &mut new.object.metadata, &old.metadata)?;
    new.object = store_mapping(request, identity, &new.object).await?;
    Ok(new.respond(request, StatusCode::OK))
}

async fn create(request: &ResourceRequest, mut new: Decoded<Mapping>) -> Result<Response, Status> {
    let name = new.object.identity.name.clone();
    let identity = request.store().fetch::<Identity>(&name).await?;
    let identity = identity
        .ok_or_else(|| request.resource.invalid_field(&name, "identity.name", "must name an existing Identity"))?;
    if fetch_mapping(request, &identity).await?.is_some() {
        return Err(request.resource.already_exists(&name));
    }
    new.object = store_mapping(request, &identity, &new.object).await?;
    Ok((Extension(CreatedName(name)), new.respond(request, StatusCode::CREATED)).into_response())
}

fn mapping_between(identity: &ObjectMeta, user: ObjectReference) -> Mapping {
    let metadata = ObjectMeta {
        uid: identity.uid.clone(),
        resource_version: identity.resource_version.clone(),
        creation_timestamp: identity.creation_timestamp,
        ..ObjectMeta::named(&identity.name)
    };
    Mapping { metadata, identity: ObjectReference::to(identity), user }
}

async fn fetch_mapping(request: &ResourceRequest, identity: &Identity) -> Result<Option<Mapping>, Status> {
    let user = request.store().fetch::<User>(&identity.user.name).await?;
    let is_mapped =
        |user: &Arc<User>| user.metadata.uid == identity.user.uid && user.identities.contains(&identity.metadata.name);
    Ok(user.filter(is_mapped).map(|user| mapping_between(&identity.metadata, ObjectReference::to(&user.metadata))))
}

async fn store_mapping(request: &ResourceRequest, identity: &Identity, requested: &Mapping) -> Result<Mapping, Status> {
    let name = &identity.metadata.name;
    let invalid = |field, rule| request.resource.invalid_field(name, field, rule);
    if requested.identity.name != *name || !(requested.metadata.name.is_empty() || requested.metadata.name == *name) {
        return Err(invalid("metadata.name", "must equal identity.name"));
    }
    let user = request.store().fetch::<User>(&requested.user.name).await?;
    let user = user.ok_or_else(|| invalid("user.name", "must name an existing User"))?;
    let user = ObjectReference::to(&user.metadata);
    if request.is_dry_run(None)? {
        return Ok(mapping_between(&identity.metadata, user));
    }
    set_listed_by_user(request, &user.name, name, true).await?;
    match set_user_of_identity(request, identity, user.clone()).await {
        Ok(meta) => Ok(mapping_between(&meta, user)),
        Err(status) => {
            // If the User still listed the Identity, that Identity could later claim the User despite this failure.
            if request.store().fetch::<Identity>(name).await?.is_none_or(|stored| stored.user.name != user.name) {
                set_listed_by_user(request, &user.name, name, false).await?;
            }
            Err(status)
        }
    }
}

/// Points the Identity at `user`, and takes it off its previous User's list.
async fn set_user_of_identity(
    request: &ResourceRequest,
    identity: &Identity,
    user: ObjectReference,
) -> Result<ObjectMeta, Status> {
    let name = &identity.metadata.name;
    let changes_user = user.name != identity.user.name;
    if changes_user {
        api_writes::before_unmapping(&request.replica.core, identity).await?;
    }
    let saved = request
        .store()
        .update(Identity { user, ..identity.clone() })
        .await
        .map_err(|error| request.status_for(error, name))?;
    request.audit(Some(&identity.clone().into()), &saved);
    request.store().wait_for_write(&saved).await;
    if changes_user {
        set_listed_by_user(request, &identity.user.name, name, false).await?;
    }
    Ok(saved.meta().clone())
}

/// Adds `identity` to the User's `identities`, or removes it. Does nothing if the User does not exist.
async fn set_listed_by_user(
    request: &ResourceRequest,
    user: &str,
    identity: &String,
    listed: bool,
) -> Result<(), Status> {
    for _ in 0..MAX_ATTEMPTS {
        let found =
            request.store().fetch::<User>(user).await?.filter(|user| user.identities.contains(identity) != listed);
        let Some(mut user) = found.map(Arc::unwrap_or_clone) else { return Ok(()) };
        user.identities.retain(|other| other != identity);
        if listed {
            user.identities.push(identity.clone());
        }
        match request.store().update(user).await {
            Ok(saved) => {
                request.store().wait_for_write(&saved).await;
                return Ok(());
            }
            Err(error) if error.is_lost_race() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(request.resource.conflict(identity))
}
