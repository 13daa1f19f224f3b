//! A link that works once, with which a person sets their password, enrols their first factor, or both.
//!
//! Opening it changes nothing, because chat programs fetch links. One conditional write spends it and has its effect.

use crate::accounts::lookup::is_removed;
use crate::audit::{Change, Facts};
use crate::context::Context;
use crate::error::Error;
use crate::factors::{self, Confirmation, Enrolment, PasskeyPrompt, recovery_codes};
use crate::groups::must_have_factor;
use crate::refusal::Refusal;
use crate::{chosen_passwords, user_state};
use jiff::SignedDuration;
use portcullis_api::Secret;
use portcullis_api::account::{FactorAdded, TotpOffer};
use portcullis_api::meta::whole_seconds;
use portcullis_api::names::decode_account;
use portcullis_api::people::InvitationLink;
use portcullis_api::user::User;
use portcullis_api::user_state::{ChosenPassword, Invitation, UserState};
use portcullis_pki::token::{random_text, sha256_base64url};
use std::sync::Arc;

/// The issuer's page for a link. Its secret is the parameter `code`.
pub const PATH: &str = "/invitation";
const DEFAULT_SECONDS: i64 = 3 * 24 * 60 * 60;
pub const MAX_SECONDS: i64 = 30 * 24 * 60 * 60;

/// Returns what to store, and the link. `identity` is that of the account whose password it sets, if it sets one.
pub(crate) fn create(
    context: &Context,
    user: &User,
    identity: &str,
    valid_seconds: i64,
) -> Result<(Invitation, InvitationLink), Error> {
    let seconds = match valid_seconds {
        0 => DEFAULT_SECONDS,
        1..=MAX_SECONDS => valid_seconds,
        _ => return Err(Error::Malformed("a link can be valid for at most 30 days".to_owned())),
    };
    let code = random_text()?;
    let expires_at = whole_seconds(context.core.clock.now()) + SignedDuration::from_secs(seconds);
    let stored = Invitation {
        hash: hash(&code),
        expires_at,
        user_uid: user.metadata.uid.clone(),
        identity: identity.to_owned(),
    };
    let invitation = format!("{}{PATH}?code={code}", context.settings.issuer());
    Ok((stored, InvitationLink { invitation, expires_at, sets_password: !identity.is_empty() }))
}

fn hash(code: &str) -> Secret {
    sha256_base64url(code.as_bytes()).into()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FactorNeed {
    /// They have a factor, which a link does not get anyone past.
    Enrolled,
    Optional,
    Required,
}

/// An invitation that could be accepted a moment ago.
pub struct OpenInvitation {
    context: Context,
    user: Arc<User>,
    stored: Invitation,
    pub factor: FactorNeed,
}

impl OpenInvitation {
    /// This makes no request, because anyone can call it.
    pub fn find(context: &Context, code: &str) -> Result<Self, Refusal> {
        Self::look_up(context, code).map_err(|error| context.refuse(error))
    }

    fn look_up(context: &Context, code: &str) -> Result<Self, Error> {
        let hash = hash(code.trim());
        let index = context.store().index()?;
        let state = index.states_with(hash.expose()).next().ok_or(Error::InvalidInvitation)?;
        let user = index.live::<User>(&state.metadata.name).ok_or(Error::InvalidInvitation)?;
        let stored = state.invitation.clone().filter(|stored| stored.hash == hash).ok_or(Error::InvalidInvitation)?;
        let factor = if !state.factors.is_empty() {
            FactorNeed::Enrolled
        } else if stored.identity.is_empty() || must_have_factor(&index, &context.settings, &user, context.now()) {
            FactorNeed::Required
        } else {
            FactorNeed::Optional
        };
        if is_removed(&index, &user.metadata.name) {
            return Err(Error::InvalidInvitation);
        }
        let invitation = Self { context: context.clone(), user, stored, factor };
        invitation.require_open(&state)?;
        Ok(invitation)
    }

    /// Returns the fingerprint of the line whose password the link sets. That is empty if it sets none.
    fn require_open(&self, state: &UserState) -> Result<String, Error> {
        let Self { context, user, stored, .. } = self;
        let is_open = state.invitation.as_ref() == Some(stored)
            && stored.user_uid == user.metadata.uid
            && context.core.clock.now() < stored.expires_at
            && state.suspension.is_none();
        if !is_open || (!self.sets_password() && !state.factors.is_empty()) {
            return Err(Error::InvalidInvitation);
        }
        if !self.sets_password() {
            return Ok(String::new());
        }
        // If an admin has set a password since, the line has changed, and the link must not replace that one.
        let fingerprint = context.settings.history.password_of(&stored.identity).ok_or(Error::InvalidInvitation)?;
        let is_awaited =
            chosen_passwords::find(state, &stored.identity, &fingerprint).is_some_and(|it| it.hash.is_empty());
        if is_awaited && user.identities.contains(&stored.identity) {
            Ok(fingerprint)
        } else {
            Err(Error::InvalidInvitation)
        }
    }

    pub fn user_name(&self) -> &str {
        &self.user.metadata.name
    }

    pub fn sets_password(&self) -> bool {
        !self.stored.identity.is_empty()
    }

    /// The name that they type beside their password, if they have one in a password file.
    pub fn account_name(&self) -> Option<String> {
        let has_line = |identity: &&String| self.context.settings.history.password_of(identity).is_some();
        let identity = [&self.stored.identity].into_iter().chain(&self.user.identities).find(has_line)?;
        Some(decode_account(identity.split_once(':')?.1).into_owned())
    }

    /// Every view of the page gets a secret of its own, so that a program which fetched the link does not know theirs.
    /// A page that is shown again passes the `earlier` offer's state.
    pub fn offer_totp(&self, earlier: &str) -> Result<TotpOffer, Refusal> {
        self.enrolment().offer_totp(earlier).map_err(|error| self.context.refuse(error))
    }

    pub fn offer_passkey(&self) -> Result<PasskeyPrompt, Refusal> {
        self.enrolment().offer_passkey().map_err(|error| self.context.refuse(error))
    }

    fn enrolment(&self) -> Enrolment<'_> {
        Enrolment { context: &self.context, user: &self.user, authority: self.stored.hash.expose() }
    }

    /// A refusal leaves the link unspent.
    pub async fn accept(
        &self,
        password: &Secret,
        confirmation: Option<Confirmation<'_>>,
    ) -> Result<Option<FactorAdded>, Refusal> {
        let facts = Facts { actor: self.user_name(), user: self.user_name(), ..Facts::default() };
        let added = self.context.attempt(Change::InvitationAccepted, facts, self.spend(password, confirmation)).await?;
        let detail = if self.sets_password() { "set a password" } else { "" };
        self.context.audit_change(Change::InvitationAccepted, Facts { detail, ..facts });
        if let Some(added) = &added {
            self.context
                .audit_change(Change::FactorAdded, Facts { detail: &factors::describe(&added.factor), ..facts });
        }
        Ok(added)
    }

    async fn spend(
        &self,
        password: &Secret,
        confirmation: Option<Confirmation<'_>>,
    ) -> Result<Option<FactorAdded>, Error> {
        let Self { context, user, stored, .. } = self;
        let factor = confirmation.map(|confirmation| self.enrolment().confirm(confirmation, "")).transpose()?;
        if factor.is_none() && self.factor == FactorNeed::Required {
            return Err(Error::Malformed("you need a second factor; enter the code from your app".to_owned()));
        }
        let mut hash = Secret::default();
        if self.sets_password() {
            hash = chosen_passwords::hash(&context.settings, &stored.identity, password).await?;
        }
        let recovery_codes = recovery_codes::generate()?;
        let accept = |state: &mut UserState| {
            let replaces = self.require_open(state)?;
            state.invitation = None;
            if self.sets_password() {
                let chosen = ChosenPassword { identity: stored.identity.clone(), replaces, hash: hash.clone() };
                chosen_passwords::set(state, chosen, context.now());
            }
            match &factor {
                Some(_) if !state.factors.is_empty() => {
                    Err(Error::Conflict("you have a second factor already".to_owned()))
                }
                Some(factor) => factors::add(state, factor, &recovery_codes).map(Some),
                None => Ok(None),
            }
        };
        user_state::edit(&context.core, user, accept).await
    }
}
