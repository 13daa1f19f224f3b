//! The groups that a login carries: the person's Groups and their grants, less those that need a second factor.

use super::membership::groups_in_force;
use crate::settings::Settings;
use portcullis_api::access_grant::{AccessGrant, GrantPhase};
use portcullis_api::login_method::includes_factor;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::User;
use portcullis_store::Index;
use std::sync::Arc;

/// A grant ends by the clock alone, so no process has to be running for that.
pub(crate) fn active_grants(index: &Index, user: &str, uid: &str, now: i64) -> Vec<Arc<AccessGrant>> {
    index.grants_of(user).filter(|grant| grant.user_uid == uid && grant.phase_at(now) == GrantPhase::Active).collect()
}

pub(crate) fn groups_of_token(index: &Index, settings: &Settings, token: &OAuthAccessToken, now: i64) -> Vec<String> {
    groups_of_login(index, settings, &token.user_name, &token.user_uid, includes_factor(&token.source.methods), now)
}

/// Membership and grants apply to tokens that exist already. So without `has_factor`, a token could otherwise come to
/// carry a group for which a factor is required.
pub(crate) fn groups_of_login(
    index: &Index,
    settings: &Settings,
    user: &str,
    uid: &str,
    has_factor: bool,
    now: i64,
) -> Vec<String> {
    let mut groups = groups_in_force(index, user, &settings.group_providers);
    let lasting_count = groups.len();
    for grant in active_grants(index, user, uid, now) {
        if !groups.contains(&grant.group) {
            groups.push(grant.group.clone());
        }
    }
    if has_factor || !requires_factor(settings, &groups) {
        return groups;
    }

    let mfa = settings.mfa();
    if mfa.covers_everyone() {
        groups.truncate(lasting_count);
    }
    // A stolen password must not be enough to approve an accomplice's request either.
    let approves = |group: &String| settings.access().policies.iter().any(|policy| policy.approvers.contains(group));
    groups.retain(|group| !mfa.groups.contains(group) && !approves(group));
    groups
}

fn requires_factor(settings: &Settings, groups: &[String]) -> bool {
    let mfa = settings.mfa();
    mfa.covers_everyone() || groups.iter().any(|group| mfa.groups.contains(group))
}

/// Whether `spec.mfa` requires a factor of this person.
pub(crate) fn must_have_factor(index: &Index, settings: &Settings, user: &User, now: i64) -> bool {
    requires_factor(settings, &groups_of_login(index, settings, &user.metadata.name, &user.metadata.uid, true, now))
}
