//! A browser's login between its two factors. Nothing is stored meanwhile: the page holds the login, sealed.

use super::state::{Authenticated, Identified, LoginStep};
use crate::context::Context;
use crate::error::Error;
use crate::factors::{FactorProof, PasskeyPrompt, passkeys};
use crate::provider::LoginProvider;
use crate::refusal::Refusal;
use portcullis_api::Secret;
use portcullis_api::login_method::Method;
use portcullis_api::user_state::UserState;
use portcullis_pki::seal::Purpose;
use serde::{Deserialize, Serialize};

const LIFETIME_SECONDS: i64 = 5 * 60;

#[derive(Serialize, Deserialize)]
pub struct SecondStep {
    identified: Identified,
    /// The browser's CSRF cookie. No other browser can finish the login.
    browser: Secret,
    /// The account's name for the cookie of a known browser.
    account: String,
    expires_at: i64,
}

/// What the page asks for.
pub struct FactorPrompt {
    /// To be sent back, for [`SecondStep::open`].
    pub state: String,
    pub has_totp: bool,
    /// This is `None` if the person has no passkey, or the issuer has moved to an address that can have none.
    pub passkey: Option<PasskeyPrompt>,
}

impl SecondStep {
    pub fn new(context: &Context, identified: Identified, account: &str, csrf_cookie: &str) -> Self {
        let expires_at = context.now() + LIFETIME_SECONDS;
        Self { identified, browser: csrf_cookie.into(), account: account.to_owned(), expires_at }
    }

    pub fn open(context: &Context, state: &str, csrf_cookie: &str) -> Result<Self, Refusal> {
        let step = context.open::<Self>(Purpose::SecondStep, state).filter(|step| step.browser == csrf_cookie.into());
        step.ok_or_else(|| context.refuse(Error::ForeignCallback))
    }

    pub fn user_name(&self) -> &str {
        self.identified.user_name()
    }

    pub fn account(&self) -> &str {
        &self.account
    }

    pub fn provider<'a>(&self, context: &'a Context) -> Result<&'a LoginProvider, Refusal> {
        context.settings.provider(self.identified.provider()).ok_or_else(|| context.refuse(Error::ForeignCallback))
    }

    pub fn prompt(&self, context: &Context) -> Result<FactorPrompt, Refusal> {
        let steps = || -> Result<FactorPrompt, Error> {
            let stored = context.store().index()?.live::<UserState>(self.user_name()).unwrap_or_default();
            let has = |method| stored.factors.iter().any(|factor| factor.key.method() == method);
            Ok(FactorPrompt {
                state: context.settings.sealer.seal(Purpose::SecondStep, self, self.expires_at)?,
                has_totp: has(Method::Totp),
                passkey: has(Method::Passkey).then(|| passkeys::prompt(context, Some(&stored)).ok()).flatten(),
            })
        };
        steps().map_err(|error| context.refuse(error))
    }

    pub async fn finish(&self, context: &Context, proof: FactorProof<'_>) -> Result<Authenticated, Refusal> {
        self.identified.clone().advance(context, Some(proof)).await?.done(context)
    }
}

impl LoginStep {
    pub fn identity(&self) -> &str {
        match self {
            Self::Done(login) => login.identity(),
            Self::NeedsFactor(identified) => identified.identity(),
        }
    }

    /// For a login that has had its one chance to give a factor.
    pub fn done(self, context: &Context) -> Result<Authenticated, Refusal> {
        match self {
            Self::Done(login) => Ok(login),
            Self::NeedsFactor(_) => Err(context.refuse(Error::MissingFactor)),
        }
    }
}
