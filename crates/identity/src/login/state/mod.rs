//! The states of a login, and the only ways from one to the next.

mod saved;

pub(crate) use saved::SavedLogin;

use self::saved::Standing;
use crate::accounts::{email, mapping};
use crate::audit::{Decision, Event, Facts};
use crate::context::Context;
use crate::denial::Denial;
use crate::error::Error;
use crate::factors::{self, FactorProof};
use crate::member;
use crate::provider::{LoginProvider, LogsInAs};
use crate::refusal::Refusal;
use crate::{chosen_passwords, groups, user_state};
use portcullis_api::Secret;
use portcullis_api::login_method::Method;
use portcullis_api::oauth::HubLogin;
use portcullis_api::user::User;
use portcullis_api::well_known::KUBEADMIN_USER;
use portcullis_providers::{Account, MAX_RENEWAL_BYTES, Verdict};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Where a login stands once its provider has accepted the person.
#[derive(Debug)]
pub enum LoginStep {
    Done(Authenticated),
    NeedsFactor(Identified),
}

/// What a login has beside its provider's verdict.
#[derive(Default)]
pub(super) struct Evidence<'a> {
    /// A second factor that came together with the first.
    pub factor: Option<FactorProof<'a>>,
    /// The hash of the person's chosen password, if their password was checked against one.
    pub chosen_hash: Option<Secret>,
}

/// Takes a login from its provider's verdict as far as it can go, and writes its one line in the audit log.
pub(super) async fn complete(
    context: &Context,
    provider: &LoginProvider,
    method: Method,
    verdict: Verdict,
    Evidence { factor, chosen_hash }: Evidence<'_>,
) -> Result<LoginStep, Refusal> {
    let identity = match &verdict {
        Verdict::Accepted(account) if !provider.is_kubeadmin() => mapping::identity_name(&provider.name, account),
        _ => String::new(),
    };
    let identified = match verdict {
        Verdict::Accepted(account) => Identified::new(context, provider, method, account, chosen_hash).await,
        Verdict::Refused => Err(Error::ProviderRefused { provider: provider.name.clone() }),
        Verdict::Denied(why) => Err(Denial::ByProvider(why).into()),
    };
    let facts = Facts { identity: &identity, provider: &provider.name, method: method.as_str(), ..Facts::default() };
    identified.map_err(|error| refuse(context, error, facts))?.advance(context, factor).await
}

/// The hub has been through the person's provider and factor, so only this cluster's own `spec.mfa` is left to check.
pub(crate) fn complete_from_hub(context: &Context, login: HubLogin) -> Result<Authenticated, Refusal> {
    let user = member::user_name(&login.session);
    let facts = Facts { user: &user, method: "hub", ..Facts::default() };
    if member::lacks_factor(context, &login.session) {
        return Err(context.refuse_with(Denial::FactorRequired.into(), facts));
    }
    context.audit(Event::Login, Decision::Allow, facts);
    Ok(Authenticated(SavedLogin::of_hub(login)))
}

fn refuse(context: &Context, error: Error, facts: Facts<'_>) -> Refusal {
    match error {
        Error::Unavailable(outage) => context.refuse_with(Error::LoginInterrupted(outage), facts),
        error => context.refuse_with(error, facts),
    }
}

/// A provider has accepted the account, and its User and Groups are known. This state yields no grant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identified {
    login: SavedLogin,
    provider: String,
}

impl Identified {
    async fn new(
        context: &Context,
        provider: &LoginProvider,
        method: Method,
        account: Account,
        chosen_hash: Option<Secret>,
    ) -> Result<Self, Error> {
        let at = context.now();
        let identified = |login| Self { login, provider: provider.name.clone() };
        let mapping_method = match &provider.logs_in_as {
            LogsInAs::Users(mapping_method) => *mapping_method,
            LogsInAs::Kubeadmin { fingerprint } => {
                return Ok(identified(SavedLogin::new(KUBEADMIN_USER.to_owned(), fingerprint.clone(), method, at)));
            }
        };
        groups::check_limits(&account).map_err(Denial::ByProvider)?;
        let user = mapping::user_for(context, &provider.name, mapping_method, &account).await?;
        let identity = mapping::identity_name(&provider.name, &account);
        email::record(context.store(), provider, &identity, &account).await?;
        if let Some(claims) = &account.groups {
            groups::sync(&context.core, &context.settings, provider, &user.name, claims).await?;
        }
        let mut login = SavedLogin {
            identity,
            renewal: account.renewal.filter(|renewal| renewal.expose().len() <= MAX_RENEWAL_BYTES),
            password_fingerprint: account.password_fingerprint,
            ..SavedLogin::new(user.name, user.uid, method, at)
        };
        let user = login.user(context).await?.ok_or(Denial::AccountChanged)?;
        let index = context.store().index()?;
        // A password that was changed while it was being checked must not get the count from after that change.
        let hash_now = chosen_passwords::hash_in_place_of(&index, &login.identity, &login.password_fingerprint);
        if matches!(method, Method::Basic | Method::Form) && hash_now != chosen_hash {
            return Err(Denial::AccountChanged.into());
        }
        login.revocations = user_state::revocations(&index, &user);
        Ok(identified(login))
    }

    pub fn user_name(&self) -> &str {
        &self.login.user_name
    }

    pub fn identity(&self) -> &str {
        &self.login.identity
    }

    pub(super) fn provider(&self) -> &str {
        &self.provider
    }

    /// Checks the rules for a new login, and audits the outcome. Its User, Identity and Groups have been written, and
    /// stay if it is denied.
    pub(super) async fn advance(self, context: &Context, proof: Option<FactorProof<'_>>) -> Result<LoginStep, Refusal> {
        let method = self.login.methods.first().map_or("", |method| method.as_str());
        let (user, identity, provider) = (self.user_name(), self.identity(), self.provider());
        let facts = Facts { user, identity, provider, method, ..Facts::default() };
        match self.clone().check(context, proof).await {
            Ok(LoginStep::Done(login)) => {
                let factor = login.methods().get(1).map_or("", |factor| factor.as_str());
                context.audit(Event::Login, Decision::Allow, Facts { factor, ..facts });
                Ok(LoginStep::Done(login))
            }
            Ok(waiting) => {
                context.audit(Event::FactorAsked, Decision::Allow, facts);
                Ok(waiting)
            }
            Err(error) => Err(refuse(context, error, Facts { factor: proof.map_or("", FactorProof::name), ..facts })),
        }
    }

    async fn check(mut self, context: &Context, proof: Option<FactorProof<'_>>) -> Result<LoginStep, Error> {
        let Some(user) = self.require_in_force(context).await? else {
            // The bootstrap administrator has no factor, so that someone can always get in to reset the others'.
            return if proof.is_some() {
                Err(Error::WrongPassword)
            } else {
                Ok(LoginStep::Done(Authenticated(self.login)))
            };
        };
        let (has_factor, must_have_factor) = {
            let index = context.store().index()?;
            let is_required = groups::must_have_factor(&index, &context.settings, &user, context.now());
            (user_state::has_factor(&index, &user), is_required)
        };
        match (has_factor, proof) {
            (false, _) if must_have_factor => return Err(Denial::FactorRequired.into()),
            (false, None) => return Ok(LoginStep::Done(Authenticated(self.login))),
            (false, Some(_)) => return Err(Error::WrongCode),
            // HTTP Basic has one step only.
            (true, None) if self.login.methods == [Method::Basic] => return Err(Error::MissingFactor),
            (true, None) => return Ok(LoginStep::NeedsFactor(self)),
            (true, Some(proof)) => {
                let factor = factors::verify(context, &user, proof).await?;
                if !self.login.methods.contains(&factor) {
                    self.login.methods.push(factor);
                }
                self.login.at = context.now();
            }
        }
        // The write has brought the index up to date with the person's state.
        self.require_in_force(context).await?;
        Ok(LoginStep::Done(Authenticated(self.login)))
    }

    /// Returns the User, which kubeadmin lacks.
    async fn require_in_force(&self, context: &Context) -> Result<Option<Arc<User>>, Error> {
        match self.login.standing(context).await? {
            Standing::InForce(user) => Ok(user),
            Standing::Disabled => Err(Denial::Disabled.into()),
            Standing::Ended => Err(Denial::AccountChanged.into()),
        }
    }
}

/// A login that is complete, and was in force a moment ago. Every grant needs one, and only this module makes one.
#[derive(Debug)]
pub struct Authenticated(SavedLogin);

impl Authenticated {
    pub fn user_name(&self) -> &str {
        &self.0.user_name
    }

    /// This is empty for kubeadmin.
    pub fn identity(&self) -> &str {
        &self.0.identity
    }

    /// How the person proved who they are, in order.
    pub fn methods(&self) -> &[Method] {
        &self.0.methods
    }

    /// When they did so, in seconds since the epoch.
    pub fn at(&self) -> i64 {
        self.0.at
    }

    pub(crate) fn user_uid(&self) -> &str {
        &self.0.user_uid
    }

    /// The login as it counts for a device that the person has approved.
    pub(crate) fn on_another_device(mut self) -> Self {
        self.0.methods.push(Method::Device);
        self
    }

    /// What the hub has just said, if this is one of its people.
    pub(crate) fn hub_login(&self) -> Option<&HubLogin> {
        self.0.hub_login.as_deref()
    }

    pub(crate) fn revocations(&self) -> u32 {
        self.0.revocations
    }

    /// This is empty if the login had no password, or the provider gives no fingerprint.
    pub(crate) fn password_fingerprint(&self) -> &str {
        &self.0.password_fingerprint
    }

    /// The provider needs this in order to recheck the account.
    pub(crate) fn renewal(&self) -> Option<&Secret> {
        self.0.renewal.as_ref()
    }

    /// What to seal, so that the login can be resumed in a later request.
    pub(crate) fn saved(&self) -> &SavedLogin {
        &self.0
    }
}
