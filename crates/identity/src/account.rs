//! What a person may see and change of their own account.
//!
//! A token is easier to steal than a password and a factor are. So a change needs a login from the last few minutes.

use crate::audit::{Change, Facts};
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::factors::{self, Confirmation, Enrolment, PasskeyPrompt, recovery_codes, why_no_passkeys};
use crate::groups::{active_grants, must_have_factor};
use crate::refusal::Refusal;
use crate::review::validate_text;
use crate::{access, chosen_passwords, user_state};
use jiff::Timestamp;
use portcullis_api::account::{FactorAdded, OwnAccount, RecoveryCodes, TotpOffer};
use portcullis_api::login_method::{Method, amr, includes_factor};
use portcullis_api::oauth::{OAuthAccessToken, Outsider};
use portcullis_api::people::FactorSummary;
use portcullis_api::user::User;
use portcullis_api::user_state::{ChosenPassword, UserState};
use portcullis_api::well_known::{BROWSER_CLIENT, CHALLENGING_CLIENT, CLI_CLIENT, CONSOLE, KUBECTL_CLIENT};
use portcullis_api::{Secret, scope};
use portcullis_store::Error as StoreError;
use std::sync::Arc;

const FRESH_SECONDS: i64 = 5 * 60;
/// Any application gets a fresh token at each login, and must not be able to make its access last by enrolling a passkey.
pub(crate) const OWN_CLIENTS: [&str; 5] = [KUBECTL_CLIENT, CONSOLE, CHALLENGING_CLIENT, CLI_CLIENT, BROWSER_CLIENT];
const ATTEMPTS: usize = 3;

/// A person, known by a valid token.
pub struct Session {
    context: Context,
    token: OAuthAccessToken,
    groups: Vec<String>,
    /// This is `None` for kubeadmin, a workload and a hub's person.
    user: Option<Arc<User>>,
}

impl Session {
    pub async fn of(context: &Context, token: &str) -> Result<Self, Refusal> {
        let steps = async {
            let valid = validate_text(&context.core, &context.settings, token).await?;
            let valid = valid.map_err(|_| Error::InvalidBearerToken)?;
            if scope::is_restricted(&valid.outline().scopes) {
                return Err(Error::InsufficientScope);
            }
            let user = context.store().index()?.live::<User>(&valid.outline().user_name);
            Ok(Self { context: context.clone(), token: valid.token.to_token(), groups: valid.groups, user })
        };
        context.audited(steps).await
    }

    pub fn describe(&self) -> Result<OwnAccount, Refusal> {
        let Self { context, token, .. } = self;
        let (settings, now) = (&context.settings, context.now());
        let index = context.store().index().map_err(|error| context.refuse(error))?;
        let state = self.user.as_ref().and_then(|user| user_state::of(&index, user)).unwrap_or_default();
        let grants = active_grants(&index, &token.user_name, &token.user_uid, now);
        let time = |second: i64| Timestamp::from_second(second).ok();
        Ok(OwnAccount {
            user: token.user_name.clone(),
            identity: token.identity.clone(),
            groups: self.groups.clone(),
            grants: grants.iter().map(|grant| access::describe(&index, settings, grant, now)).collect(),
            methods: token.source.methods.iter().map(|method| method.as_str().to_owned()).collect(),
            amr: token.amr.clone(),
            auth_time: time(token.auth_time).filter(|_| token.auth_time > 0),
            session_ends_at: token.expires_at().and_then(time),
            fresh_until: self.require_fresh(&state).ok().and_then(|()| time(token.auth_time + FRESH_SECONDS)),
            factors: state.factors.iter().map(factors::summarise).collect(),
            recovery_codes: state.recovery_codes.len(),
            mfa_required: self.user.as_ref().is_some_and(|user| must_have_factor(&index, settings, user, now)),
            has_password: settings.history.password_of(&token.identity).is_some(),
            passkeys_unavailable: why_no_passkeys(settings).map(str::to_owned),
        })
    }

    /// This ends every session of the person, this one too.
    pub async fn change_password(&self, password: &Secret) -> Result<(), Refusal> {
        let Self { context, token, .. } = self;
        let steps = async {
            let replaces = context.settings.history.password_of(&token.identity).ok_or_else(|| {
                Error::Conflict("your password is not kept here; change it at your identity provider".to_owned())
            })?;
            self.admit()?;
            let hash = chosen_passwords::hash(&context.settings, &token.identity, password).await?;
            let chosen = ChosenPassword { identity: token.identity.clone(), replaces, hash };
            let change = |state: &mut UserState| {
                chosen_passwords::set(state, chosen.clone(), context.now());
                state.invitation = None;
                Ok(())
            };
            self.edit(change).await
        };
        context.attempt(Change::PasswordChanged, self.facts(), steps).await?;
        context.audit_change(Change::PasswordChanged, self.facts());
        Ok(())
    }

    /// A page that is shown again passes the `earlier` offer's state, so that its secret stays the same.
    pub fn offer_totp(&self, earlier: &str) -> Result<TotpOffer, Refusal> {
        let offer = || {
            let offer = self.enrolment()?.offer_totp(earlier)?;
            if offer.state != earlier {
                self.admit()?;
            }
            Ok(offer)
        };
        offer().map_err(|error| self.context.refuse_with(error, self.facts()))
    }

    pub fn offer_passkey(&self) -> Result<PasskeyPrompt, Refusal> {
        let offer = self.admit().and_then(|()| self.enrolment()?.offer_passkey());
        offer.map_err(|error| self.context.refuse_with(error, self.facts()))
    }

    /// The login was fresh when the offer was made, and need not be now: installing an app takes a while.
    pub async fn confirm(&self, confirmation: Confirmation<'_>, name: &str) -> Result<FactorAdded, Refusal> {
        let steps = async {
            self.limit_rate()?;
            let factor = self.enrolment()?.confirm(confirmation, name)?;
            let recovery_codes = recovery_codes::generate()?;
            let added = self.edit(|state| factors::add(state, &factor, &recovery_codes)).await?;
            if let Err(error) = self.record_factor(factor.key.method()).await {
                tracing::warn!(%error, "a session could not be marked with the factor that it enrolled");
            }
            Ok(added)
        };
        let added = self.context.attempt(Change::FactorAdded, self.facts(), steps).await?;
        let detail = &factors::describe(&added.factor);
        self.context.audit_change(Change::FactorAdded, Facts { detail, ..self.facts() });
        Ok(added)
    }

    pub async fn remove_factor(&self, id: &str) -> Result<FactorSummary, Refusal> {
        let context = &self.context;
        let steps = async {
            self.admit()?;
            let is_required =
                must_have_factor(&*context.store().index()?, &context.settings, self.user()?, context.now());
            let remove = |state: &mut UserState| {
                let position = state.factors.iter().position(|factor| factor.id == id);
                let removed =
                    state.factors.remove(position.ok_or(Error::NotFound("you have no such factor".to_owned()))?);
                if state.factors.is_empty() {
                    if is_required {
                        return Err(Error::Conflict(
                            "you must have a factor; add another before you remove this one".to_owned(),
                        ));
                    }
                    state.recovery_codes.clear();
                }
                Ok(factors::summarise(&removed))
            };
            self.edit(remove).await
        };
        let removed = context.attempt(Change::FactorRemoved, self.facts(), steps).await?;
        context.audit_change(Change::FactorRemoved, Facts { detail: &factors::describe(&removed), ..self.facts() });
        Ok(removed)
    }

    /// The earlier codes stop working.
    pub async fn new_recovery_codes(&self) -> Result<RecoveryCodes, Refusal> {
        let steps = async {
            self.admit()?;
            let generated = recovery_codes::generate()?;
            let replace = |state: &mut UserState| {
                if state.factors.is_empty() {
                    return Err(Error::Conflict("recovery codes stand in for a factor; add one first".to_owned()));
                }
                state.recovery_codes.clone_from(&generated.hashes);
                Ok(())
            };
            self.edit(replace).await?;
            Ok(RecoveryCodes { recovery_codes: generated.codes })
        };
        let codes = self.context.attempt(Change::RecoveryCodesReplaced, self.facts(), steps).await?;
        self.context.audit_change(Change::RecoveryCodesReplaced, self.facts());
        Ok(codes)
    }

    fn facts(&self) -> Facts<'_> {
        Facts { actor: &self.token.user_name, scopes: &[], ..Facts::of(&self.token) }
    }

    fn user(&self) -> Result<&User, Error> {
        let why = match self.token.outsider() {
            Some(Outsider::Hub(_)) => "your account is at the hub; change it there",
            Some(Outsider::Workload(_)) => "a workload has no account to change",
            None => "kubeadmin has no account to change",
        };
        self.user.as_deref().ok_or_else(|| Error::Conflict(why.to_owned()))
    }

    fn enrolment(&self) -> Result<Enrolment<'_>, Error> {
        Ok(Enrolment { context: &self.context, user: self.user()?, authority: &self.token.metadata.name })
    }

    /// The checks that come before any work on a change.
    fn admit(&self) -> Result<(), Error> {
        if !OWN_CLIENTS.contains(&self.token.client_name.as_str()) {
            return Err(Error::Forbidden("an application's token cannot change an account".to_owned()));
        }
        let state = user_state::of(&*self.context.store().index()?, self.user()?).unwrap_or_default();
        self.require_fresh(&state)?;
        self.limit_rate()
    }

    fn limit_rate(&self) -> Result<(), Error> {
        self.context.core.own_changes.require(&self.token.user_name, Limit::OwnChanges)
    }

    fn require_fresh(&self, state: &UserState) -> Result<(), Error> {
        let methods = &self.token.source.methods;
        // Anyone can send a person a device's code to approve, and must not get their account for good that way.
        let is_second_hand = |method: &Method| matches!(method, Method::Api | Method::Token | Method::Device);
        if methods.is_empty()
            || methods.iter().any(is_second_hand)
            || self.context.now() >= self.token.auth_time.saturating_add(FRESH_SECONDS)
        {
            return Err(Error::StaleProof);
        }
        self.require_factor_if_any(state)
    }

    fn require_factor_if_any(&self, state: &UserState) -> Result<(), Error> {
        if state.factors.is_empty() || includes_factor(&self.token.source.methods) {
            Ok(())
        } else {
            Err(Error::StaleProof)
        }
    }

    /// The session may have been ended since it was judged, so that is checked against the very state that is written.
    async fn edit<T>(&self, change: impl Fn(&mut UserState) -> Result<T, Error>) -> Result<T, Error> {
        let change_if_in_force = |state: &mut UserState| {
            if state.revocations != self.token.source.revocations {
                return Err(Error::InvalidBearerToken);
            }
            self.require_factor_if_any(state)?;
            change(state)
        };
        user_state::edit(&self.context.core, self.user()?, change_if_in_force).await
    }

    /// A session that has enrolled a person's first factor has also shown it.
    async fn record_factor(&self, method: Method) -> Result<(), StoreError> {
        let store = self.context.store();
        for _ in 0..ATTEMPTS {
            let stored = store.fetch::<OAuthAccessToken>(&self.token.metadata.name).await?;
            let Some(stored) = stored.filter(|token| !includes_factor(&token.source.methods)) else { return Ok(()) };
            let mut token = Arc::unwrap_or_clone(stored);
            token.source.methods.push(method);
            token.amr = amr(&token.source.methods);
            match store.update(token).await {
                Ok(written) => {
                    store.wait_for_write(&written).await;
                    return Ok(());
                }
                Err(error) if error.is_lost_race() => {}
                Err(error) => return Err(error),
            }
        }
        Err(StoreError::Conflict)
    }
}
