//! Admission: the defaults and the checks that an object passes before it is stored.

use crate::request::ResourceRequest;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClientAuthorization};
use portcullis_api::user::Identity;
use portcullis_api::{Object, Resource, scope, validate};
use portcullis_identity::api_writes;
use portcullis_replica::Status;
use std::sync::Arc;

/// Fails with a conflict if `expected` has a UID or a resource version, and `actual` has a different one.
pub(crate) fn check_preconditions(
    request: &ResourceRequest,
    expected: &ObjectMeta,
    actual: &ObjectMeta,
) -> Result<(), Status> {
    let holds = |expected: &str, actual: &str| expected.is_empty() || expected == actual;
    if holds(&expected.uid, &actual.uid) && holds(&expected.resource_version, &actual.resource_version) {
        return Ok(());
    }
    Err(request.resource.conflict(&actual.name))
}

/// Checks that `new` is meant for `old`, and gives it the fields that only the server sets.
pub(crate) fn inherit_metadata(
    request: &ResourceRequest,
    new: &mut ObjectMeta,
    old: &ObjectMeta,
) -> Result<(), Status> {
    if new.name != old.name {
        return Err(Status::bad_request("metadata.name differs from the name in the URL"));
    }
    check_preconditions(request, new, old)?;
    new.uid.clone_from(&old.uid);
    new.resource_version.clone_from(&old.resource_version);
    new.creation_timestamp = old.creation_timestamp;
    new.deletion_timestamp = old.deletion_timestamp;
    Ok(())
}

/// Prepares `new` to replace `old`, by update, patch or apply.
pub(crate) async fn admit_update(request: &ResourceRequest, new: &mut Object, old: &Object) -> Result<(), Status> {
    inherit_metadata(request, new.meta_mut(), old.meta())?;
    new.bind_to_client(old.client_uid());
    // Go's typed clients drop the fields that they do not know, so these two keep their stored values.
    if let (Object::OAuthAccessToken(new), Object::OAuthAccessToken(old)) = (&mut *new, old) {
        let new = Arc::make_mut(new);
        new.identity = old.identity.clone();
        new.renewal = old.renewal.clone();
    }
    admit(request, new, Some(old)).await
}

pub(crate) async fn admit_create(request: &ResourceRequest, object: &mut Object) -> Result<(), Status> {
    admit(request, object, None).await
}

/// Normalises and validates an object that is about to be stored.
async fn admit(request: &ResourceRequest, object: &mut Object, old: Option<&Object>) -> Result<(), Status> {
    match object {
        Object::User(user) => Arc::make_mut(user).groups.clear(),
        Object::OAuthAccessToken(token) => {
            let stored = old.and_then(OAuthAccessToken::within);
            // Only a login can say how a token came about.
            let OAuthAccessToken { source, amr, auth_time, parent, purpose, .. } =
                stored.map(|it| (**it).clone()).unwrap_or_default();
            let token = Arc::make_mut(token);
            (token.source, token.amr, token.auth_time) = (source, amr, auth_time);
            (token.parent, token.purpose) = (parent, purpose);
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
        return Err(request.resource.invalid(object.name(), &errors));
    }
    if api_writes::locks_out(&request.replica.core, &request.caller, old, object)? {
        return Err(Status::forbidden(
            "this would lock you out, because the Group's members need a second factor and you have none; add one \
             first with `portcullis mfa add totp`, or in the console",
        ));
    }
    if old.is_none() {
        bind_to_client(request, object).await?;
    }
    Ok(())
}

/// A new token, code or consent must name a client that allows its scopes. It is bound to that client's UID.
async fn bind_to_client(request: &ResourceRequest, object: &mut Object) -> Result<(), Status> {
    let Some(parties) = object.parties() else { return Ok(()) };
    let invalid = |field, rule| request.resource.invalid_field(object.name(), field, rule);
    let client = api_writes::fetch_client(&request.replica.core, parties.client).await?;
    let client = client.ok_or_else(|| invalid("clientName", "must name an existing OAuthClient"))?;
    if !scope::client_allows(&client, parties.scopes) {
        return Err(invalid("scopes", "must be within the client's scopeRestrictions"));
    }
    object.bind_to_client(&client.metadata.uid);
    Ok(())
}
