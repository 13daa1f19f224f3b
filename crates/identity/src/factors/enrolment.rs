//! Offers a person a new factor, and checks that they hold it. Nothing is stored until they have shown that.

use super::passkeys::{self, PasskeyAnswer, PasskeyPrompt};
use super::recovery_codes::RecoveryCodes;
use super::{sealing, totp};
use crate::context::Context;
use crate::error::Error;
use crate::{text, user_state};
use portcullis_api::Secret;
use portcullis_api::account::{FactorAdded, TotpOffer};
use portcullis_api::installation::Origin;
use portcullis_api::people::FactorSummary;
use portcullis_api::user::User;
use portcullis_api::user_state::{Factor, FactorKey, UserState};
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::short_id;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// This is long enough to install an app.
const OFFER_SECONDS: i64 = 30 * 60;
const MAX_FACTORS: usize = 10;
/// A guess is compared with each of them, so each makes guessing easier.
const MAX_TOTP_FACTORS: usize = 3;
const MAX_NAME_CHARACTERS: usize = 60;

/// How a person shows that they hold the factor that they were offered.
#[derive(Clone, Copy)]
pub enum Confirmation<'a> {
    Totp { state: &'a str, code: &'a str },
    Passkey(PasskeyAnswer<'a>),
}

/// What an offer's `state` holds.
#[derive(Serialize, Deserialize)]
struct Offer<T> {
    authority: String,
    /// The factor's ID is chosen in advance, so that one offer cannot be confirmed twice.
    id: String,
    contents: T,
}

pub(crate) struct Enrolment<'a> {
    pub context: &'a Context,
    pub user: &'a User,
    /// Names the session or the invitation that lets them enrol. An offer is good for no other.
    pub authority: &'a str,
}

impl Enrolment<'_> {
    /// A page that is shown again passes its `earlier` state, so that a secret which has been scanned stays the same.
    pub fn offer_totp(&self, earlier: &str) -> Result<TotpOffer, Error> {
        let (secret, state) = match self.open::<Secret>(earlier) {
            Ok(offer) => (offer.contents, earlier.to_owned()),
            Err(_) => {
                let secret = totp::new_secret()?;
                let state = self.seal(&secret)?;
                (secret, state)
            }
        };
        let host = Origin::parse(self.context.settings.issuer()).map(|origin| origin.host).unwrap_or_default();
        let uri = totp::uri(&secret, &host, &self.user.metadata.name).ok_or(Error::Interrupted)?;
        Ok(TotpOffer { uri, secret: secret.expose().to_owned(), state })
    }

    pub fn offer_passkey(&self) -> Result<PasskeyPrompt, Error> {
        let state = user_state::of(&*self.context.store().index()?, self.user);
        let (options, registration) =
            passkeys::begin_registration(&self.context.settings, self.user, state.as_deref())?;
        Ok(PasskeyPrompt { options, state: self.seal(&registration)? })
    }

    /// Returns the factor, for [`add`]. If `name` is empty, it is named after its type.
    pub fn confirm(&self, confirmation: Confirmation<'_>, name: &str) -> Result<Factor, Error> {
        let name = text::checked("the factor's name", name, MAX_NAME_CHARACTERS)?;
        let Context { settings, core, .. } = self.context;
        let (id, key, default_name) = match confirmation {
            Confirmation::Totp { state, code } => {
                let Offer { id, contents: secret, .. } = self.open(state)?;
                let step = totp::normalise(code).and_then(|code| totp::step_of(&secret, &code, core.now()));
                let last_step = step.ok_or(Error::WrongCode)?;
                let sealed_secret = sealing::seal(&settings.sealer, &secret)?;
                (id, FactorKey::Totp { sealed_secret, last_step }, "Authenticator app")
            }
            Confirmation::Passkey(PasskeyAnswer { state, response }) => {
                let Offer { id, contents: registration, .. } = self.open(state)?;
                (id, passkeys::finish_registration(settings, self.user, &registration, response)?, "Passkey")
            }
        };
        let name = if name.is_empty() { default_name.to_owned() } else { name };
        Ok(Factor { id, name, created_at: core.clock.now(), last_used_at: None, key })
    }

    fn seal(&self, contents: &impl Serialize) -> Result<String, Error> {
        let offer = Offer { authority: self.authority.to_owned(), id: short_id()?, contents };
        Ok(self.context.settings.sealer.seal(Purpose::Enrolment, &offer, self.context.now() + OFFER_SECONDS)?)
    }

    fn open<T: DeserializeOwned>(&self, state: &str) -> Result<Offer<T>, Error> {
        let offer = self.context.open::<Offer<T>>(Purpose::Enrolment, state);
        offer.filter(|offer| offer.authority == self.authority).ok_or(Error::EnrolmentExpired)
    }
}

/// `recovery_codes` are used only if this is the person's first factor.
pub(crate) fn add(
    state: &mut UserState,
    factor: &Factor,
    recovery_codes: &RecoveryCodes,
) -> Result<FactorAdded, Error> {
    let is_totp = |factor: &Factor| matches!(factor.key, FactorKey::Totp { .. });
    if state.factors.iter().any(|known| known.id == factor.id) {
        return Err(Error::Conflict("this factor has been added already".to_owned()));
    }
    if state.factors.len() >= MAX_FACTORS
        || (is_totp(factor) && state.factors.iter().filter(|known| is_totp(known)).count() >= MAX_TOTP_FACTORS)
    {
        let why = format!("you can have {MAX_FACTORS} factors, of which {MAX_TOTP_FACTORS} are apps; remove one first");
        return Err(Error::Conflict(why));
    }
    let mut added = FactorAdded { factor: summarise(factor), recovery_codes: Vec::new() };
    if state.factors.is_empty() {
        // A link to enrol has lost its reason, and must not work again if this factor is removed.
        state.invitation.take_if(|invitation| invitation.identity.is_empty());
        state.recovery_codes.clone_from(&recovery_codes.hashes);
        added.recovery_codes.clone_from(&recovery_codes.codes);
    }
    state.factors.push(factor.clone());
    Ok(added)
}

pub(crate) fn summarise(factor: &Factor) -> FactorSummary {
    let Factor { id, name, created_at, last_used_at, key } = factor.clone();
    FactorSummary { id, r#type: key.method().as_str().to_owned(), name, created_at, last_used_at }
}

/// Names a factor for the audit log.
pub(crate) fn describe(factor: &FactorSummary) -> String {
    format!("{} {}: {}", factor.r#type, factor.id, factor.name)
}
