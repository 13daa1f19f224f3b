//! Decides what the built-in server must be told, so that it holds what is in force here.
//!
//! That server gives whatever is created a new UID and the present time. So references are changed to its UIDs, and a
//! token gets what is left of its lifetime.

use super::copy_plan::set_user_uid;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::{Kind, Object};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// The UID that an object has at the built-in server, by the UID that it has here.
pub(super) type Uids = HashMap<String, String>;

/// Returns the objects that stand for `object` at the built-in server. It knows no sessions, so each access token of a
/// session becomes a token of its own.
pub(super) fn translate(object: &Object, uids: &Uids) -> Vec<Object> {
    let mut object = object.clone();
    let translate_uid = |uid: &mut String| {
        if let Some(theirs) = uids.get(uid) {
            uid.clone_from(theirs);
        }
    };
    for owner in &mut object.meta_mut().owner_references {
        translate_uid(&mut owner.uid);
    }
    if let Some(parties) = object.parties() {
        let Some(user_uid) = uids.get(parties.user_uid) else { return Vec::new() };
        set_user_uid(&mut object, user_uid);
    }
    match &mut object {
        Object::Identity(identity) => translate_uid(&mut Arc::make_mut(identity).user.uid),
        Object::OAuthAccessToken(token) => return plain_tokens(token).into_iter().map(Object::from).collect(),
        _ => {}
    }
    if let Object::OAuthClientAuthorization(consent) = &mut object {
        let consent = Arc::make_mut(consent);
        consent.client_uid.clear();
        consent.scopes.retain(|scope| is_openshift_scope(scope));
        if consent.scopes.is_empty() {
            return Vec::new();
        }
    }
    vec![object]
}

fn is_openshift_scope(scope: &str) -> bool {
    scope.starts_with("user:") || scope.starts_with("role:")
}

fn plain_tokens(token: &OAuthAccessToken) -> Vec<OAuthAccessToken> {
    let plain = OAuthAccessToken {
        metadata: token.metadata.clone(),
        client_name: token.client_name.clone(),
        expires_in: token.expires_in,
        scopes: token.scopes.iter().filter(|scope| is_openshift_scope(scope)).cloned().collect(),
        redirect_uri: token.redirect_uri.clone(),
        user_name: token.user_name.clone(),
        user_uid: token.user_uid.clone(),
        inactivity_timeout_seconds: token.inactivity_timeout_seconds,
        ..OAuthAccessToken::default()
    };
    // A token without scopes would have all of its user's rights.
    if plain.scopes.is_empty() {
        return Vec::new();
    }
    let Some(renewal) = &token.renewal else { return vec![plain] };
    let mut tokens = Vec::new();
    for access_token in &renewal.access_tokens {
        let expires_at = token.expires_at().map_or(access_token.expires_at, |end| end.min(access_token.expires_at));
        let metadata = ObjectMeta {
            creation_timestamp: token.metadata.creation_timestamp,
            ..ObjectMeta::named(&access_token.name)
        };
        // A lifetime of 0 would mean for ever.
        let expires_in = (expires_at - metadata.created_second()).max(1);
        tokens.push(OAuthAccessToken { metadata, expires_in, ..plain.clone() });
    }
    tokens
}

/// Returns the object as it must be sent in order to be created at `now`, or `None` if it is a token that has ended.
pub(super) fn as_new(object: &Object, now: i64) -> Option<Object> {
    let mut object = object.clone();
    if let Object::OAuthAccessToken(token) = &mut object {
        let expires_at = token.expires_at();
        let times_out_at = token.times_out_at();
        if expires_at.into_iter().chain(times_out_at).any(|end| end <= now) {
            return None;
        }
        let token = Arc::make_mut(token);
        token.expires_in = expires_at.map_or(0, |end| end - now);
        token.inactivity_timeout_seconds = times_out_at.map_or(0, |end| (end - now).try_into().unwrap_or(i32::MAX));
    }
    let meta = object.meta_mut();
    meta.uid.clear();
    meta.resource_version.clear();
    meta.creation_timestamp = None;
    Some(object)
}

#[derive(Debug, Default)]
pub(super) struct Changes {
    /// These come first, because an object that cannot be updated is deleted and then created.
    pub deletes: Vec<Object>,
    pub writes: Vec<Object>,
    /// Each is our UID with the built-in server's.
    pub unchanged: Vec<(String, String)>,
    /// Only the built-in server has the objects of these names, and they are not known to have been deleted here.
    pub kept: Vec<String>,
}

/// Compares the objects of one kind.
pub(super) fn changes(wanted: Vec<Object>, theirs: Vec<Object>, began_as_copy: bool) -> Changes {
    let mut theirs: BTreeMap<String, Object> =
        theirs.into_iter().map(|object| (object.name().to_owned(), object)).collect();
    let mut changes = Changes::default();
    for object in wanted {
        match theirs.remove(object.name()) {
            Some(existing) if !can_stand_for(&existing, &object) => changes.deletes.push(existing),
            Some(existing) if has_same_content(&existing, &object) => {
                changes.unchanged.push((object.meta().uid.clone(), existing.meta().uid.clone()));
                continue;
            }
            _ => {}
        }
        changes.writes.push(object);
    }
    for (name, object) in theirs {
        // A token that may have been revoked must not work again, and losing one costs only a login.
        if began_as_copy || object.parties().is_some() {
            changes.deletes.push(object);
        } else {
            changes.kept.push(name);
        }
    }
    changes
}

/// Whether an update is enough, if anything is needed.
fn can_stand_for(existing: &Object, wanted: &Object) -> bool {
    if !existing.meta().is_live() {
        return false;
    }
    match existing.kind() {
        // Whatever still refers to an earlier User of this name must not pass to the present one.
        Kind::User => existing.meta().uid == wanted.meta().uid,
        // Most of their fields cannot be changed.
        Kind::OAuthAccessToken | Kind::OAuthClientAuthorization => has_same_content(existing, wanted),
        _ => true,
    }
}

fn has_same_content(existing: &Object, wanted: &Object) -> bool {
    let content = |object: &Object| {
        let mut object = object.clone();
        match &mut object {
            Object::OAuthAccessToken(token) => Arc::make_mut(token).authorize_token.clear(),
            other => other.meta_mut().creation_timestamp = None,
        }
        let meta = object.meta_mut();
        meta.uid.clear();
        meta.resource_version.clear();
        meta.managed_fields = None;
        object
    };
    content(existing) == content(wanted)
}
