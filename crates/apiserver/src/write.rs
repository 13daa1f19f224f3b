//! Create, update, patch, apply and delete of stored objects.

use super::authz::{self, Action};
use super::catalog::{Backing, Verb};
use super::decode::OfKind;
use super::selector::{self, Selector};
use super::{Call, read};
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use portcullis_api::meta::{ObjectMeta, whole_seconds};
use portcullis_api::oauth::{OAuthAccessToken, OAuthClientAuthorization};
use portcullis_api::user::Identity;
use portcullis_api::{Kind, Object, Resource, scope, validate};
use portcullis_identity::Outage;
use portcullis_identity::api_writes;
use portcullis_pki::token::{random_text, sha256_hex};
use portcullis_replica::Status;
use portcullis_store::{Error as StoreError, stamp_new};
use serde_json::json;
use std::sync::Arc;

/// For a request that names no version, and so expects to win against concurrent writers.
pub(super) const ATTEMPTS: usize = 25;
const GENERATED_SUFFIX_LENGTH: usize = 6;

pub(super) async fn create(call: &Call, kind: Kind) -> Result<Response, Status> {
    let dry_run = call.is_dry_run(None)?;
    let mut sent = call.sent(OfKind(kind))?;
    let meta = sent.object.meta_mut();
    if meta.name.is_empty() && !meta.generate_name.is_empty() {
        let random = sha256_hex(random_text().map_err(Outage::from)?.as_bytes());
        meta.name = meta.generate_name.chars().chain(random.chars().take(GENERATED_SUFFIX_LENGTH)).collect();
    }
    admit(call, &mut sent.object, None).await?;
    call.track(None, None, &mut sent.object)?;
    let name = sent.object.name().to_owned();
    sent.object = insert(call, sent.object, dry_run).await.map_err(|error| call.failure(error, &name))?;
    Ok(sent.respond(call, StatusCode::CREATED))
}

async fn insert(call: &Call, mut object: Object, dry_run: bool) -> Result<Object, StoreError> {
    if !dry_run {
        object = api_writes::create(&call.replica.core, object).await?;
    } else if call.store().fetch_object(object.kind(), object.name()).await?.is_some() {
        return Err(StoreError::AlreadyExists);
    } else {
        stamp_new(&mut object, call.replica.core.clock.now());
    }
    Ok(object)
}

pub(super) async fn update(call: &Call, kind: Kind, verb: Verb) -> Result<Response, Status> {
    let dry_run = call.is_dry_run(None)?;
    for _ in 0..ATTEMPTS {
        let old = read::current(call, kind).await?;
        let mut new = call.edited(verb, &old, OfKind(kind))?;
        admit_change(call, &mut new.object, &old).await?;
        call.track(None, Some(&old), &mut new.object)?;
        if !dry_run && new.object != old {
            match api_writes::save(&call.replica.core, new.object).await {
                Ok(saved) => new.object = saved,
                Err(error) if error.is_lost_race() => continue,
                Err(error) => return Err(error.into()),
            }
        }
        return Ok(new.respond(call, StatusCode::OK));
    }
    Err(call.resource.modified(&call.name))
}

pub(super) async fn apply(call: &Call, kind: Kind) -> Result<Response, Status> {
    let dry_run = call.is_dry_run(None)?;
    let applied = call.applied(OfKind(kind))?;
    for _ in 0..ATTEMPTS {
        let old = call.store().fetch_object(kind, &call.name).await?;
        let mut new = call.decode(applied.merged_into(&call.public(old.as_ref())), OfKind(kind))?;
        if let Some(old) = &old {
            admit_change(call, &mut new.object, old).await?;
        } else {
            call.may_create_by(&applied).await?;
            admit(call, &mut new.object, None).await?;
        }
        call.track(Some(&applied), old.as_ref(), &mut new.object)?;
        let written = match &old {
            None => insert(call, new.object, dry_run).await,
            Some(old) if dry_run || new.object == *old => Ok(new.object),
            Some(_) => api_writes::save(&call.replica.core, new.object).await,
        };
        new.object = match written {
            Err(error) if error.is_lost_race() => continue,
            settled => settled?,
        };
        return Ok(new.respond(call, if old.is_some() { StatusCode::OK } else { StatusCode::CREATED }));
    }
    Err(call.resource.modified(&call.name))
}

pub(super) async fn delete(call: &Call, kind: Kind) -> Result<Response, Status> {
    let options = call.delete_options()?;
    let dry_run = call.is_dry_run(Some(&options))?;
    for _ in 0..ATTEMPTS {
        let object = read::current(call, kind).await?;
        // Everyone may `delete` tokens, because `oc logout` needs that. A name seen in a log must not be enough.
        let is_anothers_token = call.resource.backing == Backing::Stored(Kind::OAuthAccessToken)
            && selector::field(&object, "userName") != call.caller.username;
        if is_anothers_token {
            authz::require(
                &call.replica,
                &call.caller,
                Action { verb: Verb::Get, resource: call.resource, name: &call.name },
            )
            .await?;
        }
        options.preconditions.iter().try_for_each(|wanted| check_preconditions(call, wanted, object.meta()))?;
        let doomed = marked_deleted(call, object);
        match if dry_run { Ok(doomed) } else { api_writes::save(&call.replica.core, doomed).await } {
            Ok(held) if !held.meta().finalizers.is_empty() => {
                return Ok(Json(call.render(&held)).into_response());
            }
            Ok(_) => return Ok(success(call)),
            Err(error) if error.is_lost_race() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(call.resource.modified(&call.name))
}

pub(super) async fn delete_collection(call: &Call, kind: Kind) -> Result<Response, Status> {
    let dry_run = call.is_dry_run(Some(&call.delete_options()?))?;
    let selector = Selector::parse(&call.query, call.resource)?;
    let matching: Vec<Object> = call.store().index()?.objects(kind).filter(|object| selector.matches(object)).collect();
    for object in matching.into_iter().filter(|_| !dry_run) {
        delete_while_matching(call, object, &selector).await?;
    }
    Ok(success(call))
}

async fn delete_while_matching(call: &Call, mut object: Object, selector: &Selector) -> Result<(), Status> {
    for _ in 0..ATTEMPTS {
        match api_writes::save(&call.replica.core, marked_deleted(call, object.clone())).await {
            Err(error) if error.is_lost_race() => {}
            settled => return Ok(settled.map(drop)?),
        }
        match call.store().fetch_object(object.kind(), object.name()).await? {
            Some(newer) if selector.matches(&newer) => object = newer,
            _ => return Ok(()),
        }
    }
    Err(call.resource.modified(object.name()))
}

pub(super) fn success(call: &Call) -> Response {
    let details = call.resource.details(&call.name);
    Json(json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details}))
        .into_response()
}

fn marked_deleted(call: &Call, mut object: Object) -> Object {
    object.meta_mut().deletion_timestamp.get_or_insert_with(|| whole_seconds(call.replica.core.clock.now()));
    object
}

pub(super) fn check_preconditions(call: &Call, wanted: &ObjectMeta, actual: &ObjectMeta) -> Result<(), Status> {
    let holds = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
    let both_hold = holds(&wanted.uid, &actual.uid) && holds(&wanted.resource_version, &actual.resource_version);
    both_hold.then_some(()).ok_or_else(|| call.resource.modified(&actual.name))
}

/// Checks that `new` is meant for `old`, and gives it the fields that only the server sets.
pub(super) fn inherit_metadata(call: &Call, new: &mut ObjectMeta, old: &ObjectMeta) -> Result<(), Status> {
    if new.name != old.name {
        return Err(Status::bad_request("metadata.name differs from the name in the URL"));
    }
    check_preconditions(call, new, old)?;
    new.uid.clone_from(&old.uid);
    new.resource_version.clone_from(&old.resource_version);
    new.creation_timestamp = old.creation_timestamp;
    new.deletion_timestamp = old.deletion_timestamp;
    Ok(())
}

/// Readies `new` to replace `old`, by update, patch or apply.
async fn admit_change(call: &Call, new: &mut Object, old: &Object) -> Result<(), Status> {
    inherit_metadata(call, new.meta_mut(), old.meta())?;
    new.bind_to_client(old.client_uid());
    // Go's typed clients drop the fields that they do not know.
    if let (Object::OAuthAccessToken(new), Object::OAuthAccessToken(old)) = (&mut *new, old) {
        let new = Arc::make_mut(new);
        (new.identity, new.renewal) = (old.identity.clone(), old.renewal.clone());
    }
    admit(call, new, Some(old)).await
}

/// Normalises and validates an object that is about to be stored.
async fn admit(call: &Call, object: &mut Object, old: Option<&Object>) -> Result<(), Status> {
    match object {
        Object::User(user) => Arc::make_mut(user).groups.clear(),
        Object::OAuthAccessToken(token) => {
            let stored = old.and_then(OAuthAccessToken::within);
            Arc::make_mut(token).source = stored.map(|stored| stored.source.clone()).unwrap_or_default();
        }
        Object::Identity(identity) if identity.metadata.name.is_empty() => {
            Arc::make_mut(identity).metadata.name =
                Identity::name_for(&identity.provider_name, &identity.provider_user_name);
        }
        Object::OAuthClientAuthorization(consent) if consent.metadata.name.is_empty() => {
            Arc::make_mut(consent).metadata.name =
                OAuthClientAuthorization::name_for(&consent.user_name, &consent.client_name);
        }
        _ => {}
    }
    let errors = validate::object(object, old);
    if !errors.is_empty() {
        return Err(call.resource.invalid(object.name(), &errors));
    }
    let Some(parties) = object.parties().filter(|_| old.is_none()) else { return Ok(()) };
    let invalid = |field, rule| call.resource.invalid_field(object.name(), field, rule);
    let client = api_writes::fetch_client(&call.replica.core, parties.client).await?;
    let client = client.ok_or_else(|| invalid("clientName", "must name an existing OAuthClient"))?;
    if !scope::client_allows(&client, parties.scopes) {
        return Err(invalid("scopes", "must be within the client's scopeRestrictions"));
    }
    object.bind_to_client(&client.metadata.uid);
    Ok(())
}
