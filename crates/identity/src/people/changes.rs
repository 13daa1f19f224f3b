//! An admin's changes to one person. Each is one write, which every replica acts on as soon as it sees it.

use super::summary::describe_all;
use crate::accounts::admin::user_name_for;
use crate::accounts::named::user_named;
use crate::audit::{Change, Facts};
use crate::caller::{Caller, Right};
use crate::error::Error;
use crate::groups::must_have_factor;
use crate::refusal::Refusal;
use crate::settings::Settings;
use crate::user_state::{self, end_sessions};
use crate::{chosen_passwords, invitation, text};
use portcullis_api::meta::whole_seconds;
use portcullis_api::people::{InvitationLink, InvitationRequest, PersonChanged};
use portcullis_api::user::User;
use portcullis_api::user_state::{ChosenPassword, Suspension, UserState};

const MAX_FINGERPRINT_CHARACTERS: usize = 100;

/// Ends the person's sessions and their invitation, and refuses their logins.
pub async fn disable(caller: &Caller, name: &str, reason: &str) -> Result<PersonChanged, Refusal> {
    let now = whole_seconds(caller.context.core.clock.now());
    let suspend = |user: &User, state: &mut UserState| {
        if user.metadata.name == caller.name() {
            return Err(Error::Conflict("you would shut yourself out; ask another admin to disable you".to_owned()));
        }
        if state.suspension.is_none() {
            state.suspension =
                Some(Suspension { by: caller.name().to_owned(), at: now, reason: text::reason(reason)? });
            state.invitation = None;
            end_sessions(state, now.as_second());
        }
        Ok(None)
    };
    let name = &user_name_for(name);
    apply(caller, Change::UserDisabled, Right::Disable(name), name, reason, suspend).await
}

/// No token from before works again, even one that an admin made during the suspension.
pub async fn enable(caller: &Caller, name: &str, reason: &str) -> Result<PersonChanged, Refusal> {
    let lift = |user: &User, state: &mut UserState| {
        if user.metadata.name == caller.name() && state.suspension.is_some() {
            return Err(Error::Forbidden("nobody enables themselves".to_owned()));
        }
        if state.suspension.take().is_some() {
            state.enabled_at = caller.context.now();
            end_sessions(state, caller.context.now());
        }
        Ok(None)
    };
    let name = &user_name_for(name);
    apply(caller, Change::UserEnabled, Right::Enable(name), name, reason, lift).await
}

/// The person can log in again at once.
pub async fn revoke(caller: &Caller, name: &str, reason: &str) -> Result<PersonChanged, Refusal> {
    let end = |_: &User, state: &mut UserState| {
        end_sessions(state, caller.context.now());
        Ok(None)
    };
    let name = &user_name_for(name);
    apply(caller, Change::UserRevoked, Right::Revoke(name), name, reason, end).await
}

/// Removes every factor and recovery code. Sessions end too, because a lost device may hold one.
pub async fn reset_mfa(caller: &Caller, name: &str, reason: &str) -> Result<PersonChanged, Refusal> {
    let context = &caller.context;
    let reset = |user: &User, state: &mut UserState| {
        require_someone_else(caller, user)?;
        if !state.factors.is_empty() {
            state.factors.clear();
            state.recovery_codes.clear();
            state.wrong_codes = 0;
            // A link that was made while they had a factor must not come to enrol one.
            state.invitation = None;
            end_sessions(state, context.now());
        }
        let is_required = must_have_factor(&*context.store().index()?, &context.settings, user, context.now());
        let awaited = chosen_passwords::awaited(state, &context.settings).map(|password| password.identity.clone());
        if state.suspension.is_some() || (!is_required && awaited.is_none()) {
            return Ok(None);
        }
        let (stored, link) = invitation::create(context, user, &awaited.unwrap_or_default(), 0)?;
        state.invitation = Some(stored);
        Ok(Some(link))
    };
    let name = &user_name_for(name);
    apply(caller, Change::FactorsReset, Right::ResetMfa(name), name, reason, reset).await
}

/// A new link replaces the person's earlier one.
pub async fn invite(caller: &Caller, name: &str, request: &InvitationRequest) -> Result<InvitationLink, Refusal> {
    let context = &caller.context;
    let issue = |user: &User, state: &mut UserState| {
        require_someone_else(caller, user)?;
        let name = &user.metadata.name;
        if state.suspension.is_some() {
            return Err(Error::Conflict(format!("{name} is disabled; enable them first")));
        }
        let identity = if request.reset_password {
            let awaited = password_to_reset(&context.settings, user, request)?;
            let identity = awaited.identity.clone();
            chosen_passwords::set(state, awaited, context.now());
            identity
        } else if let Some(awaited) = chosen_passwords::awaited(state, &context.settings) {
            awaited.identity.clone()
        } else if state.factors.is_empty() {
            String::new()
        } else {
            return Err(Error::Conflict(format!("{name} has a factor already; if it is lost, reset their factors")));
        };
        let (stored, link) = invitation::create(context, user, &identity, request.valid_seconds)?;
        state.invitation = Some(stored);
        Ok(Some(link))
    };
    let detail = if request.reset_password { "to set a password" } else { "" };
    let name = &user_name_for(name);
    let changed = apply(caller, Change::UserInvited, Right::Invite(name), name, detail, issue).await?;
    changed.link.ok_or_else(|| context.refuse(Error::Interrupted))
}

/// Otherwise an admin's stolen token could change their password and factors without a fresh proof.
fn require_someone_else(caller: &Caller, user: &User) -> Result<(), Error> {
    if user.metadata.name == caller.name() {
        let why = "this is your own account; use `portcullis passwd` or `portcullis mfa`, or ask another admin";
        return Err(Error::Forbidden(why.to_owned()));
    }
    Ok(())
}

/// Returns a password that matches nothing, for the account that the request means.
fn password_to_reset(settings: &Settings, user: &User, request: &InvitationRequest) -> Result<ChosenPassword, Error> {
    let mut accounts = Vec::new();
    for identity in &user.identities {
        let is_chosen = identity.split_once(':').is_some_and(|(provider, _)| provider == request.provider);
        let fingerprint = if is_chosen && !request.fingerprint.is_empty() {
            Some(text::checked("the fingerprint", &request.fingerprint, MAX_FINGERPRINT_CHARACTERS)?)
        } else {
            settings.history.password_of(identity).filter(|_| is_chosen || request.provider.is_empty())
        };
        if let Some(replaces) = fingerprint {
            accounts.push(ChosenPassword { identity: identity.clone(), replaces, ..ChosenPassword::default() });
        }
    }
    let name = &user.metadata.name;
    match <[ChosenPassword; 1]>::try_from(accounts) {
        Ok([only]) => Ok(only),
        Err(none) if none.is_empty() => Err(Error::Conflict(format!(
            "{name} has no account in a password file; their provider keeps their password"
        ))),
        Err(_) => Err(Error::Conflict(format!("{name} has accounts in several password files; name the provider"))),
    }
}

/// Checks the caller's `right` over the person, stores what `edit` makes of their state, and audits that.
async fn apply(
    caller: &Caller,
    change: Change,
    right: Right<'_>,
    name: &str,
    reason: &str,
    edit: impl Fn(&User, &mut UserState) -> Result<Option<InvitationLink>, Error>,
) -> Result<PersonChanged, Refusal> {
    let context = &caller.context;
    let facts = Facts { user: text::if_name(name), ..Facts::default() };
    let steps = async {
        caller.require(right).await?;
        let reason = text::reason(reason)?;
        let user = user_named(context, name).await?;
        let edit_and_compare = |state: &mut UserState| {
            let before = state.clone();
            let link = edit(&user, state)?;
            Ok((link, *state != before))
        };
        let (link, changed) = user_state::edit(&context.core, &user, edit_and_compare).await?;
        if changed {
            caller.audit(change, Facts { detail: &reason, ..facts });
        }
        let person = describe_all(context, &context.store().last_known_index(), &[user]).pop().unwrap_or_default();
        Ok(PersonChanged { person, changed, link })
    };
    caller.attempt(change, facts, steps).await
}
