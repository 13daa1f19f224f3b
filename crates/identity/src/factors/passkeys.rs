//! Passkeys (WebAuthn). A passkey is always unlocked by its owner, so it is two factors by itself.

use crate::context::Context;
use crate::error::Error;
use crate::settings::Settings;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use portcullis_api::installation::Attachment;
use portcullis_api::user::User;
use portcullis_api::user_state::{FactorKey, SpentChallenge, UserState};
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::{sha256_base64url, sha256_hex};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::{Host, Url};
use webauthn_rs::prelude::{
    DiscoverableAuthentication, Passkey, PasskeyRegistration, PublicKeyCredential, Uuid, Webauthn, WebauthnBuilder,
    WebauthnError,
};

const CHALLENGE_SECONDS: i64 = 5 * 60;
/// A spent challenge is remembered for this much longer than it lasts, for replicas whose clocks differ.
const CLOCK_MARGIN_SECONDS: i64 = 120;
const MAX_SPENT_CHALLENGES: usize = 200;
const MAX_CREDENTIAL_BYTES: usize = 8 * 1024;
const NO_NAME: &str = "passkeys need an issuer with a DNS name, and this one has an IP address";
const NO_PUBLIC_CERTIFICATE: &str =
    "passkeys need a certificate that browsers trust, and this issuer's is from the cluster's own authority";

/// What a page needs in order to ask the browser for a passkey.
pub struct PasskeyPrompt {
    /// The `publicKey` options for the browser, in JSON.
    pub options: String,
    /// To be sent back with the browser's response.
    pub state: String,
}

#[derive(Clone, Copy)]
pub struct PasskeyAnswer<'a> {
    pub state: &'a str,
    /// The browser's credential, in JSON.
    pub response: &'a str,
}

#[derive(Serialize, Deserialize)]
struct Challenge {
    authentication: DiscoverableAuthentication,
    expires_at: i64,
}

/// Browsers refuse WebAuthn at an IP address, and on a page whose certificate they were made to overlook.
pub fn why_no_passkeys(settings: &Settings) -> Option<&'static str> {
    let issuer = Url::parse(settings.issuer()).ok();
    let Some(Host::Domain(name)) = issuer.as_ref().and_then(Url::host) else { return Some(NO_NAME) };
    let is_trusted = settings.bundle.public_certificate.is_some() || settings.attachment() == Attachment::OpenShift;
    (!is_trusted && name != "localhost").then_some(NO_PUBLIC_CERTIFICATE)
}

fn relying_party(settings: &Settings) -> Result<Webauthn, Error> {
    let build = || {
        let origin = Url::parse(settings.issuer()).ok()?;
        WebauthnBuilder::new(origin.domain()?, &origin).ok()?.build().ok()
    };
    build().ok_or(Error::PasskeysUnavailable(NO_NAME))
}

fn refused(error: WebauthnError) -> Error {
    tracing::debug!(%error, "a passkey was refused");
    Error::PasskeyRefused
}

/// A name can pass to someone else, so the handle comes from the UID.
pub(crate) fn user_handle(user: &User) -> Uuid {
    Uuid::parse_str(&format!("{:.32}", sha256_hex(user.metadata.uid.as_bytes()))).unwrap_or_default()
}

fn passkeys_in(state: &UserState) -> impl Iterator<Item = Passkey> {
    state.factors.iter().filter_map(|factor| match &factor.key {
        FactorKey::Passkey { credential, .. } => Passkey::deserialize(credential).ok(),
        FactorKey::Totp { .. } => None,
    })
}

/// Returns the options for the browser, and what checks its response.
pub(super) fn begin_registration(
    settings: &Settings,
    user: &User,
    state: Option<&UserState>,
) -> Result<(String, PasskeyRegistration), Error> {
    if let Some(why) = why_no_passkeys(settings) {
        return Err(Error::PasskeysUnavailable(why));
    }
    let name = &user.metadata.name;
    let known = state.into_iter().flat_map(passkeys_in).map(|passkey| passkey.cred_id().clone()).collect();
    let started = relying_party(settings)?.start_passkey_registration(user_handle(user), name, name, Some(known));
    let (challenge, registration) = started.map_err(refused)?;
    let mut options = json!(challenge.public_key);
    // Only a passkey that the authenticator itself keeps can log in without a name and a password.
    if let Some(Value::Object(selection)) = options.get_mut("authenticatorSelection") {
        selection.insert("residentKey".to_owned(), "preferred".into());
    }
    Ok((options.to_string(), registration))
}

pub(super) fn finish_registration(
    settings: &Settings,
    user: &User,
    registration: &PasskeyRegistration,
    response: &str,
) -> Result<FactorKey, Error> {
    let response = serde_json::from_str(response).map_err(|_| Error::PasskeyRefused)?;
    let passkey = relying_party(settings)?.finish_passkey_registration(&response, registration).map_err(refused)?;
    let credential = json!(passkey);
    if credential.to_string().len() > MAX_CREDENTIAL_BYTES {
        return Err(Error::PasskeyRefused);
    }
    Ok(FactorKey::Passkey { user_handle: user_handle(user).to_string(), credential })
}

/// With a `state`, the browser is told which passkeys that person has. Without one, it offers any that it keeps.
pub(crate) fn prompt(context: &Context, state: Option<&UserState>) -> Result<PasskeyPrompt, Error> {
    let (challenge, authentication) =
        relying_party(&context.settings)?.start_discoverable_authentication().map_err(refused)?;
    let allowed = state.into_iter().flat_map(passkeys_in).map(|passkey| descriptor(&passkey)).collect();
    let mut options = json!(challenge.public_key);
    if let Value::Object(options) = &mut options {
        options.insert("allowCredentials".to_owned(), Value::Array(allowed));
    }
    let expires_at = context.now() + CHALLENGE_SECONDS;
    let challenge = Challenge { authentication, expires_at };
    let state = context.settings.sealer.seal(Purpose::PasskeyChallenge, &challenge, expires_at)?;
    Ok(PasskeyPrompt { options: options.to_string(), state })
}

fn descriptor(passkey: &Passkey) -> Value {
    json!({"type": "public-key", "id": URL_SAFE_NO_PAD.encode(passkey.cred_id())})
}

/// The user handle that an answer claims. Nothing about it has been checked.
pub(crate) fn claimed_handle(answer: PasskeyAnswer<'_>) -> Option<Uuid> {
    let response: PublicKeyCredential = serde_json::from_str(answer.response).ok()?;
    Uuid::from_slice(response.get_user_unique_id()?).ok()
}

/// Checks the answer against the person's passkeys, and notes in `state` that its challenge is spent. Returns the user
/// handle with which the passkey was enrolled.
pub(crate) fn spend(context: &Context, state: &mut UserState, answer: PasskeyAnswer<'_>) -> Result<String, Error> {
    let challenge: Challenge = context.open(Purpose::PasskeyChallenge, answer.state).ok_or(Error::PasskeyRefused)?;
    let response: PublicKeyCredential = serde_json::from_str(answer.response).map_err(|_| Error::PasskeyRefused)?;

    // Synced passkeys have no counter, so only this keeps an answer from being sent twice.
    let id = sha256_base64url(json!(challenge).to_string().as_bytes());
    state.spent_challenges.retain(|spent| context.now() < spent.expires_at + CLOCK_MARGIN_SECONDS);
    if state.spent_challenges.iter().any(|spent| spent.id == id) || state.spent_challenges.len() >= MAX_SPENT_CHALLENGES
    {
        return Err(Error::PasskeyRefused);
    }
    state.spent_challenges.push(SpentChallenge { id, expires_at: challenge.expires_at });

    for factor in &mut state.factors {
        let FactorKey::Passkey { credential, user_handle } = &mut factor.key else { continue };
        let Ok(mut passkey) = Passkey::deserialize(&*credential) else { continue };
        if passkey.cred_id().as_slice() == response.get_credential_id() {
            let verified = relying_party(&context.settings)?.finish_discoverable_authentication_v2(
                &response,
                challenge.authentication,
                &passkey,
            );
            passkey.update_credential(&verified.map_err(refused)?);
            *credential = json!(passkey);
            factor.last_used_at = Some(context.core.clock.now());
            return Ok(user_handle.clone());
        }
    }
    Err(Error::PasskeyRefused)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{SoftwarePasskey, World};
    use portcullis_api::meta::ObjectMeta;
    use portcullis_api::user_state::Factor;

    /// Browsers allow passkeys here without a public certificate.
    const ORIGIN: &str = "https://localhost";

    async fn context_with_passkeys() -> Context {
        let mut world = World::new().await;
        world.bundle.installation.issuer = ORIGIN.to_owned();
        world.publish().await;
        world.context()
    }

    #[tokio::test(start_paused = true)]
    async fn fuzzed_answers_are_accepted_only_once_and_with_their_signed_parts_unaltered() {
        let context = context_with_passkeys().await;
        let user = User { metadata: ObjectMeta::named("alice"), ..User::default() };
        let (options, registration) = begin_registration(&context.settings, &user, None).unwrap();
        let (passkey, created) = SoftwarePasskey::create(&options, ORIGIN);
        let key = finish_registration(&context.settings, &user, &registration, &created).unwrap();
        let created_at = context.core.clock.now();
        let factor = Factor { id: String::new(), name: String::new(), created_at, last_used_at: None, key };
        let prompt = prompt(&context, None).unwrap();
        let genuine = passkey.get(&prompt.options);
        let signed_parts = |text: &str| {
            let response = serde_json::from_str::<PublicKeyCredential>(text).unwrap().response;
            (response.client_data_json, response.authenticator_data)
        };
        portcullis_fuzz::fuzz_text(300, &[&genuine], "A|AAAA|null", |response| {
            let mut state = UserState { factors: vec![factor.clone()], ..UserState::default() };
            let answer = PasskeyAnswer { state: &prompt.state, response };
            let is_accepted = spend(&context, &mut state, answer).is_ok();
            if is_accepted {
                assert_eq!(signed_parts(response), signed_parts(&genuine));
                assert!(spend(&context, &mut state, answer).is_err());
            }
            (is_accepted, claimed_handle(answer).is_some())
        });
    }

    #[tokio::test(start_paused = true)]
    async fn fuzzed_attestations_enrol_only_a_passkey_for_this_issuer() {
        let settings = context_with_passkeys().await.settings;
        let user = User { metadata: ObjectMeta::named("alice"), ..User::default() };
        let (options, registration) = begin_registration(&settings, &user, None).unwrap();
        let mut created: Value = serde_json::from_str(&SoftwarePasskey::create(&options, ORIGIN).1).unwrap();
        let genuine = URL_SAFE_NO_PAD.decode(created["response"]["attestationObject"].as_str().unwrap()).unwrap();
        let issuer_hash = URL_SAFE_NO_PAD.decode(sha256_base64url(b"localhost")).unwrap();
        portcullis_fuzz::fuzz(400, &[genuine], "fpacked|ctpm|X|Y", |attestation| {
            created["response"]["attestationObject"] = URL_SAFE_NO_PAD.encode(attestation).into();
            let names_issuer = attestation.windows(issuer_hash.len()).any(|window| window == issuer_hash);
            let enrolled = finish_registration(&settings, &user, &registration, &created.to_string());
            if let Ok(FactorKey::Passkey { credential, .. }) = &enrolled {
                assert!(names_issuer && Passkey::deserialize(credential).is_ok());
            }
            (enrolled.is_ok(), names_issuer)
        });
    }
}
