//! The groups that a login carries: the person's Groups and their grants.

use super::membership::groups_in_force;
use crate::context::Context;
use crate::settings::Settings;
use crate::{member, workloads};
use portcullis_api::access_grant::{AccessGrant, GrantPhase};
use portcullis_api::oauth::{OAuthAccessToken, Outsider};
use portcullis_api::user::User;
use portcullis_store::Index;
use std::sync::Arc;

/// A grant ends by the clock alone, so no process has to be running for that.
pub(crate) fn active_grants(index: &Index, user: &str, uid: &str, now: i64) -> Vec<Arc<AccessGrant>> {
    index.grants_of(user).filter(|grant| grant.user_uid == uid && grant.phase_at(now) == GrantPhase::Active).collect()
}

/// Membership and grants apply to tokens that exist already.
pub(crate) fn groups_of_user(index: &Index, settings: &Settings, user: &str, uid: &str, now: i64) -> Vec<String> {
    let mut groups = groups_in_force(index, user, &settings.group_providers);
    for grant in active_grants(index, user, uid, now) {
        if !groups.contains(&grant.group) {
            groups.push(grant.group.clone());
        }
    }
    groups
}

/// The groups that an application is told about. The token need not have been stored yet.
pub(crate) fn groups_of_token(context: &Context, index: &Index, token: &OAuthAccessToken) -> Vec<String> {
    let (settings, now) = (&context.settings, context.now());
    let groups = match token.outsider() {
        None => Ok(groups_of_user(index, settings, &token.user_name, &token.user_uid, now)),
        Some(Outsider::Workload(_)) => {
            workloads::of_token(index, settings, token).map(|workload| workload.rule.spec.groups.clone())
        }
        Some(Outsider::Hub(login)) => {
            context.core.hub.view().session(index, login, now).map(|session| member::groups_at(index, session, now))
        }
    };
    groups.unwrap_or_default()
}

/// When the first of the grants behind those groups ends.
pub(crate) fn first_end_of_grant(context: &Context, index: &Index, token: &OAuthAccessToken) -> Option<i64> {
    let now = context.now();
    match token.hub_login() {
        Some(login) => {
            let hub = context.core.hub.view();
            hub.session(index, login, now).ok()?.grants.values().copied().filter(|&end| end > now).min()
        }
        None => active_grants(index, &token.user_name, &token.user_uid, now).iter().map(|it| it.last_second()).min(),
    }
}

/// Whether `spec.mfa` requires a factor of this person.
pub(crate) fn must_have_factor(index: &Index, settings: &Settings, user: &User, now: i64) -> bool {
    let mfa = settings.mfa();
    if mfa.groups.is_empty() {
        return mfa.required;
    }
    mfa.covers(&groups_of_user(index, settings, &user.metadata.name, &user.metadata.uid, now))
}
