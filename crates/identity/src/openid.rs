//! What OpenID Connect tells an application about a person: ID tokens and userinfo.

use crate::accounts::email::Email;
use crate::context::Context;
use crate::error::Error;
use crate::groups::{first_end_of_grant, groups_of_token};
use crate::outage::Outage;
use crate::refusal::Refusal;
use crate::review::validate_text;
use crate::settings::Settings;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::scope;
use portcullis_api::user::{Identity, User};
use portcullis_api::well_known::KUBEADMIN_USER;
use serde::Serialize;
use serde_json::{Value, json};

/// An ID token cannot be revoked, so it is kept short.
const ID_TOKEN_SECONDS: i64 = 10 * 60;

#[derive(Serialize)]
pub struct UserClaims {
    sub: String,
    preferred_username: String,
    groups: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    email: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    email_verified: Option<bool>,
}

#[derive(Serialize)]
struct IdTokenClaims<'a> {
    iss: &'a str,
    aud: &'a str,
    iat: i64,
    exp: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    auth_time: Option<i64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    amr: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    nonce: Option<&'a str>,
    #[serde(flatten)]
    user: UserClaims,
}

/// The keys that verify ID tokens, each as a JWK.
pub fn public_keys(settings: &Settings) -> Vec<Value> {
    settings.signers.iter().map(|(_, signer)| signer.public_key()).collect()
}

pub async fn userinfo(context: &Context, bearer_token: &str) -> Result<UserClaims, Refusal> {
    let steps = async {
        let valid = validate_text(&context.core, &context.settings, bearer_token).await?;
        let valid = valid.map_err(|_| Error::InvalidBearerToken)?;
        let token = valid.outline();
        if ![scope::OPENID, scope::INFO, scope::FULL].iter().any(|wanted| scope::includes(&token.scopes, wanted)) {
            return Err(Error::InsufficientScope);
        }
        user_claims(context, token)
    };
    context.audited(steps).await
}

/// A User's name can be given to someone else later, but its UID cannot.
pub(crate) fn subject(token: &OAuthAccessToken) -> &str {
    if token.user_name == KUBEADMIN_USER { KUBEADMIN_USER } else { &token.user_uid }
}

/// Returns `None` unless the token has the scope `openid`.
pub(crate) fn id_token(
    context: &Context,
    token: &OAuthAccessToken,
    nonce: Option<&str>,
) -> Result<Option<String>, Error> {
    if !scope::includes(&token.scopes, scope::OPENID) {
        return Ok(None);
    }
    let now = context.now();
    let signers = &context.settings.signers;
    let newest_in_use = signers.iter().rfind(|(signs_from, _)| *signs_from <= now);
    let (_, signer) = newest_in_use.or(signers.first()).ok_or(Outage::Unconfigured)?;
    let lifetime = if token.expires_in > 0 { token.expires_in.min(ID_TOKEN_SECONDS) } else { ID_TOKEN_SECONDS };
    // Its groups must not outlast the grants that they came from.
    let grant_ends_at = first_end_of_grant(context, &*context.store().index()?, token);
    let expires_at = grant_ends_at.into_iter().fold(now + lifetime, i64::min);
    let claims = IdTokenClaims {
        iss: context.settings.issuer(),
        aud: &token.client_name,
        iat: now,
        exp: expires_at,
        auth_time: Some(token.auth_time).filter(|&time| time > 0),
        amr: &token.amr,
        nonce,
        user: user_claims(context, token)?,
    };
    Ok(Some(signer.sign(&json!(claims))?))
}

fn user_claims(context: &Context, token: &OAuthAccessToken) -> Result<UserClaims, Error> {
    let index = context.store().index()?;
    let is_in_scope = |scope| scope::includes(&token.scopes, scope);
    let user = index.live::<User>(&token.user_name);
    let identity = index.live::<Identity>(&token.identity);
    let email = || Email::of(&token.user_name, subject(token), user.as_deref(), identity.as_deref());
    let (email, email_verified) = match is_in_scope(scope::EMAIL).then(email) {
        Some(Email::Verified(address)) => (Some(address), Some(true)),
        // kube-apiserver and oauth2-proxy take an absent claim for a yes.
        Some(Email::Unverified(address)) => (Some(address), Some(false)),
        // There is no mailbox to verify, and nobody can pose as another person with it.
        Some(Email::Placeholder(address)) => (Some(address), None),
        None => (None, None),
    };
    Ok(UserClaims {
        sub: subject(token).to_owned(),
        preferred_username: token.user_name.clone(),
        groups: groups_of_token(context, &index, token),
        name: user.map(|user| user.full_name.clone()).filter(|name| !name.is_empty() && is_in_scope(scope::PROFILE)),
        email,
        email_verified,
    })
}
