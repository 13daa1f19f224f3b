//! Asks for, gives, decides and ends a grant. Each is one conditional write, and none changes what was asked for.

use super::listing::describe;
use super::rights::{oversees, require_policy_allows};
use crate::accounts::lookup::is_removed;
use crate::accounts::named::user_named;
use crate::audit::{Change, Facts};
use crate::caller::{Caller, Right};
use crate::error::{Error, Limit};
use crate::groups::groups_in_force;
use crate::refusal::Refusal;
use crate::{text, user_state};
use jiff::{SignedDuration, Timestamp};
use portcullis_api::access_grant::{AccessGrant, GrantPhase};
use portcullis_api::access_settings::MAX_GRANT_SECONDS;
use portcullis_api::duration::format_seconds;
use portcullis_api::meta::{ObjectMeta, whole_seconds};
use portcullis_api::people::{Grant, NewGrant};
use portcullis_api::user::User;
use portcullis_api::well_known::OAUTH_GROUP;
use portcullis_api::{Object, Resource, names};
use portcullis_pki::token::short_id;
use portcullis_store::Error as StoreError;
use std::sync::Arc;

/// A token review reads all of a person's grants. Those that are over count too, until they are deleted.
const MAX_GRANTS_PER_USER: usize = 200;
/// This is lower, so that someone who has used up their requests can still be given access.
const MAX_GRANTS_FOR_A_REQUEST: usize = 100;

/// Grants the group to `new.user`. If that is empty, the caller asks for it.
pub async fn create(caller: &Caller, new: &NewGrant) -> Result<Grant, Refusal> {
    let is_request = new.user.is_empty();
    let change = if is_request { Change::AccessRequested } else { Change::AccessGranted };
    let facts = Facts { user: text::if_name(&new.user), group: text::if_name(&new.group), ..Facts::default() };
    let steps = async {
        let asked = check(new)?;
        let grant = if is_request { request(caller, asked)? } else { give(caller, &new.user, asked).await? };
        stored(caller, caller.context.store().create(grant).await?).await
    };
    let grant = caller.attempt(change, facts, steps).await?;
    audit(caller, change, &grant, &with_duration(&grant));
    Ok(grant)
}

fn check(new: &NewGrant) -> Result<AccessGrant, Error> {
    names::colon_free(&new.group).map_err(|rule| Error::Malformed(format!("the group's name {rule}")))?;
    if !(1..=MAX_GRANT_SECONDS).contains(&new.seconds) {
        return Err(Error::Malformed("a grant lasts from 1 second to 90 days".to_owned()));
    }
    let reason = text::reason(&new.reason)?;
    if reason.is_empty() {
        return Err(Error::Malformed("give a reason, which the approver and the audit log are shown".to_owned()));
    }
    let metadata = ObjectMeta::named(short_id()?);
    Ok(AccessGrant { metadata, group: new.group.clone(), seconds: new.seconds, reason, ..AccessGrant::default() })
}

fn request(caller: &Caller, asked: AccessGrant) -> Result<AccessGrant, Error> {
    let context = &caller.context;
    let index = context.store().index()?;
    // A grant reaches only our own tokens.
    let user = index.live::<User>(caller.name()).filter(|_| caller.user.has_our_token());
    let user =
        user.ok_or_else(|| Error::Forbidden("only someone who has logged in as a User can ask for access".to_owned()))?;
    let policy = context.settings.access().policy_for(&asked.group);
    require_policy_allows(policy, caller.name(), &caller.without_grants.groups, asked.seconds)?;

    let is_waiting = |earlier: &Arc<AccessGrant>| {
        earlier.group == asked.group
            && earlier.user_uid == user.metadata.uid
            && earlier.phase_at(context.now()) == GrantPhase::Pending
    };
    if let Some(earlier) = index.grants_of(caller.name()).find(is_waiting) {
        let id = &earlier.metadata.name;
        return Err(Error::Conflict(format!("your request {id} for this group is still waiting; end it to ask anew")));
    }
    require_room(index.grants_of(caller.name()).count(), MAX_GRANTS_FOR_A_REQUEST)?;
    context.core.own_changes.require(&caller.user.username, Limit::OwnChanges)?;
    Ok(AccessGrant { user: user.metadata.name.clone(), user_uid: user.metadata.uid.clone(), ..asked })
}

async fn give(caller: &Caller, name: &str, asked: AccessGrant) -> Result<AccessGrant, Error> {
    caller.require(Right::GiveGroup(&asked.group)).await?;
    let user = user_named(&caller.context, name).await?;
    if user.metadata.name == caller.name() {
        return Err(Error::Forbidden(
            "nobody grants access to themselves; ask for it, or ask another admin".to_owned(),
        ));
    }
    let index = caller.context.store().index()?;
    if user_state::is_disabled(&index, &user) {
        return Err(Error::Conflict(format!("{} is disabled", user.metadata.name)));
    }
    require_room(index.grants_of(&user.metadata.name).count(), MAX_GRANTS_PER_USER)?;
    let grant = AccessGrant { user: user.metadata.name.clone(), user_uid: user.metadata.uid.clone(), ..asked };
    Ok(activate(caller, grant))
}

fn require_room(count: usize, most: usize) -> Result<(), Error> {
    if count < most {
        return Ok(());
    }
    Err(Error::Conflict(format!(
        "a person can have {most} grants and requests, with those that ended in the last week"
    )))
}

fn now(caller: &Caller) -> Timestamp {
    whole_seconds(caller.context.core.clock.now())
}

fn activate(caller: &Caller, grant: AccessGrant) -> AccessGrant {
    let ends_at = now(caller).checked_add(SignedDuration::from_secs(grant.seconds)).ok();
    AccessGrant { phase: GrantPhase::Active, decided_by: caller.name().to_owned(), ends_at, ..grant }
}

pub async fn approve(caller: &Caller, id: &str) -> Result<Grant, Refusal> {
    let steps = async {
        let request = request_to_decide(caller, id).await?;
        require_still_allowed(caller, &request)?;
        update(caller, activate(caller, request)).await
    };
    let grant = caller.attempt(Change::AccessApproved, about(id), steps).await?;
    audit(caller, Change::AccessApproved, &grant, &with_duration(&grant));
    Ok(grant)
}

/// The policy, and the person's place in it, may have changed while the request waited.
fn require_still_allowed(caller: &Caller, request: &AccessGrant) -> Result<(), Error> {
    let settings = &caller.context.settings;
    let index = caller.context.store().index()?;
    let is_active = index.live::<User>(&request.user).is_some_and(|user| {
        user.metadata.uid == request.user_uid
            && !is_removed(&index, &request.user)
            && !user_state::is_disabled(&index, &user)
    });
    if !is_active {
        return Err(Error::Conflict(format!("{} has been disabled or removed since asking", request.user)));
    }
    let mut groups = groups_in_force(&index, &request.user, &settings.group_providers);
    groups.push(OAUTH_GROUP.to_owned());
    require_policy_allows(settings.access().policy_for(&request.group), &request.user, &groups, request.seconds)
}

pub async fn deny(caller: &Caller, id: &str, reason: &str) -> Result<Grant, Refusal> {
    let steps = async {
        let reason = text::reason(reason)?;
        let request = request_to_decide(caller, id).await?;
        let denied = AccessGrant { phase: GrantPhase::Denied, decided_by: caller.name().to_owned(), ..request };
        Ok((update(caller, denied).await?, reason))
    };
    let (grant, reason) = caller.attempt(Change::AccessDenied, about(id), steps).await?;
    audit(caller, Change::AccessDenied, &grant, &reason);
    Ok(grant)
}

/// Ends a grant early, or withdraws a request.
pub async fn end(caller: &Caller, id: &str, reason: &str) -> Result<Grant, Refusal> {
    let steps = async {
        let reason = text::reason(reason)?;
        let grant = fetch(caller, id).await?;
        if grant.user != caller.name() && !oversees(caller, &grant.group).await? {
            return Err(Error::Forbidden("only its holder, or someone who may approve it, can end a grant".to_owned()));
        }
        let ends_at = match grant.phase_at(caller.context.now()) {
            GrantPhase::Active => Some(now(caller)),
            GrantPhase::Pending => None,
            phase => return Err(Error::Conflict(format!("{id} is {phase} already"))),
        };
        let ended = AccessGrant { phase: GrantPhase::Ended, ended_by: caller.name().to_owned(), ends_at, ..grant };
        Ok((update(caller, ended).await?, reason))
    };
    let (grant, reason) = caller.attempt(Change::AccessEnded, about(id), steps).await?;
    audit(caller, Change::AccessEnded, &grant, &reason);
    Ok(grant)
}

async fn request_to_decide(caller: &Caller, id: &str) -> Result<AccessGrant, Error> {
    let request = fetch(caller, id).await?;
    if request.user == caller.name() {
        return Err(Error::Forbidden("nobody approves or denies their own request".to_owned()));
    }
    if !oversees(caller, &request.group).await? {
        return Err(Error::Forbidden("you are not an approver for this request's group".to_owned()));
    }
    match request.phase_at(caller.context.now()) {
        GrantPhase::Pending => Ok(request),
        phase => Err(Error::Conflict(format!("{id} is {phase} already"))),
    }
}

async fn fetch(caller: &Caller, id: &str) -> Result<AccessGrant, Error> {
    let stored = caller.context.store().fetch::<AccessGrant>(id).await?;
    stored
        .map(Arc::unwrap_or_clone)
        .ok_or_else(|| Error::NotFound("there is no grant or request with this ID".to_owned()))
}

async fn update(caller: &Caller, grant: AccessGrant) -> Result<Grant, Error> {
    match caller.context.store().update(grant).await {
        Ok(written) => stored(caller, written).await,
        Err(error) if error.is_lost_race() => {
            Err(Error::Conflict("someone else has just changed it; look again".to_owned()))
        }
        Err(error) => Err(error.into()),
    }
}

async fn stored(caller: &Caller, written: Object) -> Result<Grant, Error> {
    let context = &caller.context;
    context.store().wait_for_write(&written).await;
    let grant = AccessGrant::within(&written).ok_or(StoreError::NotFound)?;
    // The write has happened, and must be audited as such even if the index has gone stale.
    Ok(describe(&context.store().last_known_index(), &context.settings, grant, context.now()))
}

fn about(id: &str) -> Facts<'_> {
    Facts { grant: text::if_name(id), ..Facts::default() }
}

fn with_duration(grant: &Grant) -> String {
    format!("for {}: {}", format_seconds(grant.seconds), grant.reason)
}

fn audit(caller: &Caller, change: Change, grant: &Grant, detail: &str) {
    caller
        .audit(change, Facts { user: &grant.user, group: &grant.group, grant: &grant.id, detail, ..Facts::default() });
}
