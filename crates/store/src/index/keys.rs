//! The keys, other than its name, by which the index finds an object.

use portcullis_api::Object;
use portcullis_api::user_state::FactorKey;

pub(super) fn alias(object: Option<&Object>) -> &[String] {
    let Some(Object::Identity(identity)) = object else { return &[] };
    let given = identity.extra.get("preferred_username").filter(|name| **name != identity.user.name);
    given.map_or(&[], std::slice::from_ref)
}

pub(super) fn grantee(object: Option<&Object>) -> &[String] {
    match object {
        Some(Object::AccessGrant(grant)) => std::slice::from_ref(&grant.user),
        _ => &[],
    }
}

/// A stranger can present any of these, and must not cause a search through every person's state.
pub(super) fn lookup_keys(object: Option<&Object>) -> Vec<String> {
    let Some(Object::UserState(state)) = object else { return Vec::new() };
    let mut keys: Vec<String> = state.passwords.iter().map(|password| password.identity.clone()).collect();
    keys.extend(state.invitation.iter().map(|invitation| invitation.hash.expose().to_owned()));
    for factor in &state.factors {
        if let FactorKey::Passkey { user_handle, .. } = &factor.key {
            keys.push(user_handle.clone());
        }
    }
    keys
}

pub(super) fn has_factor(object: Option<&Object>) -> bool {
    matches!(object, Some(Object::UserState(state)) if !state.factors.is_empty())
}
