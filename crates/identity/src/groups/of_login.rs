//! The groups that a login carries: the person's Groups and their grants.

use super::membership::groups_in_force;
use crate::settings::Settings;
use portcullis_api::access_grant::{AccessGrant, GrantPhase};
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::User;
use portcullis_store::Index;
use std::sync::Arc;

/// A grant ends by the clock alone, so no process has to be running for that.
pub(crate) fn active_grants(index: &Index, user: &str, uid: &str, now: i64) -> Vec<Arc<AccessGrant>> {
    index.grants_of(user).filter(|grant| grant.user_uid == uid && grant.phase_at(now) == GrantPhase::Active).collect()
}

/// Membership and grants apply to tokens that exist already.
fn groups_of_user(index: &Index, settings: &Settings, user: &str, uid: &str, now: i64) -> Vec<String> {
    let mut groups = groups_in_force(index, user, &settings.group_providers);
    for grant in active_grants(index, user, uid, now) {
        if !groups.contains(&grant.group) {
            groups.push(grant.group.clone());
        }
    }
    groups
}

pub(crate) fn groups_of_token(index: &Index, settings: &Settings, token: &OAuthAccessToken, now: i64) -> Vec<String> {
    groups_of_user(index, settings, &token.user_name, &token.user_uid, now)
}

/// Whether `spec.mfa` requires a factor of this person.
pub(crate) fn must_have_factor(index: &Index, settings: &Settings, user: &User, now: i64) -> bool {
    let mfa = settings.mfa();
    if mfa.groups.is_empty() {
        return mfa.required;
    }
    mfa.covers(&groups_of_user(index, settings, &user.metadata.name, &user.metadata.uid, now))
}
