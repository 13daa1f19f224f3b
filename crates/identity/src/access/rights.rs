//! Who may ask for a group, and who may decide. Groups that someone has only by a grant count for neither.

use crate::caller::{Caller, Right};
use crate::error::Error;
use portcullis_api::access_settings::AccessPolicy;
use portcullis_api::duration::format_seconds;

pub(super) fn is_in_any(listed: &[String], groups: &[String]) -> bool {
    listed.iter().any(|group| groups.contains(group))
}

/// `groups` are the requester's lasting ones.
pub(super) fn require_policy_allows(
    policy: Option<&AccessPolicy>,
    user: &str,
    groups: &[String],
    seconds: i64,
) -> Result<(), Error> {
    let Some(policy) = policy.filter(|policy| is_in_any(&policy.requesters, groups)) else {
        return Err(Error::Forbidden(format!("no policy lets {user} ask for this group")));
    };
    if seconds > policy.max_seconds() {
        let longest = format_seconds(policy.max_seconds());
        return Err(Error::Forbidden(format!("the policy for {} allows at most {longest}", policy.group)));
    }
    Ok(())
}

/// Whether the caller may decide other people's requests for `group`, and end their grants of it.
pub(super) async fn oversees(caller: &Caller, group: &str) -> Result<bool, Error> {
    let policy = caller.context.settings.access().policy_for(group);
    if policy.is_some_and(|policy| is_in_any(&policy.approvers, &caller.without_grants.groups)) {
        return Ok(true);
    }
    caller.has(Right::GiveGroup(group)).await
}
