//! The grants and requests that a caller may see.

use super::rights::{is_in_any, oversees};
use crate::accounts::lookup::user_exists;
use crate::caller::{Caller, Right};
use crate::error::{Error, Limit};
use crate::refusal::Refusal;
use crate::settings::Settings;
use crate::user_state;
use portcullis_api::access_grant::{AccessGrant, GrantPhase};
use portcullis_api::people::{Grant, GrantList, Requestable};
use portcullis_api::user::User;
use portcullis_store::Index;
use std::cmp::Reverse;
use std::collections::HashMap;

/// The caller's own, those that they oversee, and everyone's if they may list people.
pub async fn list(caller: &Caller) -> Result<GrantList, Refusal> {
    caller.audited(visible_to(caller)).await
}

async fn visible_to(caller: &Caller) -> Result<GrantList, Error> {
    let context = &caller.context;
    context.core.grant_lists.require(&caller.user.username, Limit::GrantLists)?;
    let all: Vec<Grant> = {
        let index = context.store().index()?;
        // A grant to an earlier holder of the name is nobody's.
        let current = index.all::<AccessGrant>().filter(|grant| user_exists(&index, &grant.user, &grant.user_uid));
        current.map(|grant| describe(&index, &context.settings, &grant, context.now())).collect()
    };
    let sees_all = caller.has(Right::ListPeople).await?;
    let mut overseen: HashMap<String, bool> = HashMap::new();
    let mut grants = Vec::new();
    for grant in all {
        let is_own = grant.user == caller.name();
        if !is_own && !overseen.contains_key(&grant.group) {
            overseen.insert(grant.group.clone(), oversees(caller, &grant.group).await?);
        }
        let is_overseen = !is_own && overseen.get(&grant.group) == Some(&true);
        if is_own || is_overseen || sees_all {
            let may_decide = is_overseen && grant.state == GrantPhase::Pending;
            let may_end = (is_own || is_overseen) && matches!(grant.state, GrantPhase::Pending | GrantPhase::Active);
            grants.push(Grant { may_decide, may_end, ..grant });
        }
    }
    grants.sort_by_key(|grant| Reverse(grant.created_at));

    let mut requestable = Vec::new();
    for policy in &context.settings.access().policies {
        if is_in_any(&policy.requesters, &caller.without_grants.groups) {
            let (group, approvers) = (policy.group.clone(), policy.approvers.clone());
            requestable.push(Requestable { group, max_seconds: policy.max_seconds(), approvers });
        }
    }
    Ok(GrantList { grants, requestable })
}

/// What the caller may do with it is left false.
pub(crate) fn describe(index: &Index, settings: &Settings, grant: &AccessGrant, now: i64) -> Grant {
    let has_factor = index.live::<User>(&grant.user).is_some_and(|user| user_state::has_factor(index, &user));
    Grant {
        id: grant.metadata.name.clone(),
        user: grant.user.clone(),
        group: grant.group.clone(),
        seconds: grant.seconds,
        reason: grant.reason.clone(),
        state: grant.phase_at(now),
        created_at: grant.metadata.creation_timestamp,
        decided_by: grant.decided_by.clone(),
        ends_at: grant.ends_at,
        ended_by: grant.ended_by.clone(),
        needs_factor: !has_factor && settings.mfa().covers(std::slice::from_ref(&grant.group)),
        ..Grant::default()
    }
}
