//! UserIdentityMappings: a view of an Identity and its User.
//!
//! A link needs both ends, and the Identity's end is one write. The new User is made to list the Identity before that
//! write, and the old one stops after it, so an interrupted change leaves the old mapping or the new, never a mixture.

use super::Call;
use super::catalog::Verb;
use super::decode::Decoded;
use super::write::{ATTEMPTS, check_preconditions, inherit_metadata, success};
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use portcullis_api::meta::{ObjectMeta, ObjectReference};
use portcullis_api::user::{Identity, User, UserIdentityMapping as Mapping};
use portcullis_identity::api_writes;
use portcullis_replica::Status;
use serde_json::Value;
use std::marker::PhantomData;
use std::sync::Arc;

pub(super) async fn handle(call: &Call, verb: Verb) -> Result<Response, Status> {
    if verb == Verb::Create {
        return create(call, call.sent(PhantomData)?).await;
    }
    if call.is_apply(verb) {
        return apply(call).await;
    }
    let identity = call.store().fetch::<Identity>(&call.name).await?;
    let identity = identity.ok_or_else(|| call.resource.not_found(&call.name))?;
    let mapping = existing(call, &identity).await?.ok_or_else(|| call.resource.not_found(&call.name))?;
    match verb {
        Verb::Update | Verb::Patch => {
            update(call, &identity, &mapping, call.edited(verb, &mapping, PhantomData)?).await
        }
        Verb::Delete => {
            let options = call.delete_options()?;
            options.preconditions.iter().try_for_each(|wanted| check_preconditions(call, wanted, &mapping.metadata))?;
            if !call.is_dry_run(Some(&options))? {
                point(call, &identity, ObjectReference::default()).await?;
            }
            Ok(success(call))
        }
        _ => Ok(Json(call.render(&mapping)).into_response()),
    }
}

/// A mapping has nowhere to keep managers, so the last apply wins.
async fn apply(call: &Call) -> Result<Response, Status> {
    let applied = call.applied(PhantomData::<Mapping>)?;
    if let Some(identity) = call.store().fetch::<Identity>(&call.name).await?
        && let Some(mapping) = existing(call, &identity).await?
    {
        let new = call.decode(applied.merged_into(&call.public(Some(&mapping))), PhantomData)?;
        return update(call, &identity, &mapping, new).await;
    }
    call.may_create_by(&applied).await?;
    create(call, call.decode(applied.merged_into(&Value::Null), PhantomData)?).await
}

async fn update(
    call: &Call,
    identity: &Identity,
    old: &Mapping,
    mut new: Decoded<Mapping>,
) -> Result<Response, Status> {
    inherit_metadata(call, &mut new.object.metadata, &old.metadata)?;
    new.object = link(call, identity, &new.object).await?;
    Ok(new.respond(call, StatusCode::OK))
}

async fn create(call: &Call, mut sent: Decoded<Mapping>) -> Result<Response, Status> {
    let name = sent.object.identity.name.clone();
    let identity = call.store().fetch::<Identity>(&name).await?;
    let identity = identity
        .ok_or_else(|| call.resource.invalid_field(&name, "identity.name", "must name an existing Identity"))?;
    if existing(call, &identity).await?.is_some() {
        return Err(call.resource.already_exists(&name));
    }
    sent.object = link(call, &identity, &sent.object).await?;
    Ok(sent.respond(call, StatusCode::CREATED))
}

fn view(identity: &ObjectMeta, user: ObjectReference) -> Mapping {
    let metadata = ObjectMeta {
        uid: identity.uid.clone(),
        resource_version: identity.resource_version.clone(),
        creation_timestamp: identity.creation_timestamp,
        ..ObjectMeta::named(&identity.name)
    };
    Mapping { metadata, identity: ObjectReference::to(identity), user }
}

async fn existing(call: &Call, identity: &Identity) -> Result<Option<Mapping>, Status> {
    let user = call.store().fetch::<User>(&identity.user.name).await?;
    let agrees =
        |user: &Arc<User>| user.metadata.uid == identity.user.uid && user.identities.contains(&identity.metadata.name);
    Ok(user.filter(agrees).map(|user| view(&identity.metadata, ObjectReference::to(&user.metadata))))
}

async fn link(call: &Call, identity: &Identity, wanted: &Mapping) -> Result<Mapping, Status> {
    let name = &identity.metadata.name;
    let invalid = |field, rule| call.resource.invalid_field(name, field, rule);
    if wanted.identity.name != *name || !(wanted.metadata.name.is_empty() || wanted.metadata.name == *name) {
        return Err(invalid("metadata.name", "must equal identity.name"));
    }
    let user = call.store().fetch::<User>(&wanted.user.name).await?;
    let user = ObjectReference::to(&user.ok_or_else(|| invalid("user.name", "must name an existing User"))?.metadata);
    if call.is_dry_run(None)? {
        return Ok(view(&identity.metadata, user));
    }
    set_listed(call, &user.name, name, true).await?;
    match point(call, identity, user.clone()).await {
        Ok(meta) => Ok(view(&meta, user)),
        Err(status) => {
            // Left listed, the Identity could later claim this User, although the request was refused.
            if call.store().fetch::<Identity>(name).await?.is_none_or(|now| now.user.name != user.name) {
                set_listed(call, &user.name, name, false).await?;
            }
            Err(status)
        }
    }
}

/// Points the Identity at `user`, and takes it off its previous User's list.
async fn point(call: &Call, identity: &Identity, user: ObjectReference) -> Result<ObjectMeta, Status> {
    let (name, moves) = (&identity.metadata.name, user.name != identity.user.name);
    if moves {
        api_writes::before_unmapping(&call.replica.core, identity).await?;
    }
    let saved =
        call.store().update(Identity { user, ..identity.clone() }).await.map_err(|error| call.failure(error, name))?;
    call.store().wait_for_write(&saved).await;
    if moves {
        set_listed(call, &identity.user.name, name, false).await?;
    }
    Ok(saved.meta().clone())
}

async fn set_listed(call: &Call, user: &str, identity: &String, listed: bool) -> Result<(), Status> {
    for _ in 0..ATTEMPTS {
        let found = call.store().fetch::<User>(user).await?.filter(|user| user.identities.contains(identity) != listed);
        let Some(mut user) = found.map(Arc::unwrap_or_clone) else { return Ok(()) };
        user.identities.retain(|other| other != identity);
        user.identities.extend(listed.then(|| identity.clone()));
        match call.store().update(user).await {
            Ok(saved) => {
                call.store().wait_for_write(&saved).await;
                return Ok(());
            }
            Err(error) if error.is_lost_race() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(call.resource.modified(identity))
}
