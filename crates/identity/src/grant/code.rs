//! The authorization code grant, and the implicit grant.
//!
//! A code is a sealed value, with its token already chosen inside it. Creating that token's record spends the code: the
//! cluster lets only one create of a name succeed, and the store keeps the name taken while the code could live.

use super::issue::Grant;
use super::response::TokenResponse;
use crate::authorization::{AuthorizationRequest, CodeChallenge};
use crate::clients::AuthenticatedClient;
use crate::consent;
use crate::context::Context;
use crate::error::Error;
use crate::login::{Authenticated, SavedLogin};
use crate::refusal::Refusal;
use portcullis_api::names::TOKEN_PREFIX;
use portcullis_api::oauth::{OAuthAuthorizeToken, OAuthClient};
use portcullis_api::{Object, Secret, redirect, scope};
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::{new_token, object_name};
use portcullis_store::CODE_LIFETIME;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What a code holds. Replicas of two releases exchange each other's codes, so fields keep their serialised names.
#[derive(Serialize, Deserialize)]
struct Code {
    #[serde(rename = "client")]
    client_uid: String,
    #[serde(rename = "person")]
    login: SavedLogin,
    scopes: Vec<String>,
    #[serde(rename = "redirect")]
    redirect_uri: String,
    #[serde(rename = "pkce")]
    code_challenge: Option<CodeChallenge>,
    token: Secret,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    nonce: Option<String>,
}

pub enum Authorized {
    /// Nothing is granted until the person has been asked.
    NeedsConsent,
    Code(String),
    Token(TokenResponse),
}

pub async fn authorize(
    context: &Context,
    request: &AuthorizationRequest,
    login: Authenticated,
) -> Result<Authorized, Refusal> {
    let steps = async {
        let client = request.redirect.client();
        if !consent::is_given(context, client, &request.scopes, &login).await? {
            return Ok(Authorized::NeedsConsent);
        }
        let scopes = request.scopes.clone();
        let redirect_uri = request.redirect.uri().to_string();
        let token = new_token()?.into();
        if request.is_implicit {
            let grant = Grant { redirect_uri, ..Grant::new(context, login, client, scopes, token) };
            return Ok(Authorized::Token(grant.issue(context).await?));
        }
        let code = Code {
            client_uid: client.metadata.uid.clone(),
            login: login.saved().clone(),
            scopes,
            redirect_uri,
            code_challenge: request.code_challenge.clone(),
            token,
            nonce: request.nonce.clone(),
        };
        let sealed = context.settings.sealer.seal(Purpose::Code, &code, context.now() + CODE_LIFETIME)?;
        Ok(Authorized::Code(format!("{TOKEN_PREFIX}{sealed}")))
    };
    context.audited(steps).await
}

/// What a client presents at the token endpoint.
#[derive(Clone, Copy, Default)]
pub struct CodeExchange<'a> {
    pub code: Option<&'a str>,
    pub redirect_uri: Option<&'a str>,
    pub code_verifier: Option<&'a str>,
}

/// A refusal leaves the code unspent.
pub async fn exchange_code(
    context: &Context,
    client: &AuthenticatedClient,
    exchange: CodeExchange<'_>,
) -> Result<TokenResponse, Refusal> {
    let steps = async {
        let text = exchange.code.ok_or(Error::MissingCode)?;
        let code_name = object_name(text).ok_or(Error::InvalidCode)?;
        let sealed = text.strip_prefix(TOKEN_PREFIX).and_then(|sealed| context.open::<Code>(Purpose::Code, sealed));
        let (code, stored) = match sealed {
            Some(code) => (code, None),
            None => {
                let stored = find_stored(context, client, &code_name)?;
                (Code::from_stored(context, &stored, client)?, Some(stored))
            }
        };
        code.check(client, exchange)?;
        let login = code.login.resume(context).await?;
        match stored {
            // An admin made this code, and the person was never asked.
            Some(stored) => spend_stored(context, stored).await?,
            None if consent::is_given(context, client, &code.scopes, &login).await? => {}
            None => return Err(Error::ConsentWithdrawn),
        }
        let grant = Grant {
            code_name: Some(code_name),
            redirect_uri: code.redirect_uri,
            nonce: code.nonce,
            ..Grant::new(context, login, client, code.scopes, code.token)
        };
        grant.issue(context).await
    };
    context.audited(steps).await
}

/// A code that was made through the API is a record, and not a sealed value.
fn find_stored(context: &Context, client: &OAuthClient, name: &str) -> Result<Arc<OAuthAuthorizeToken>, Error> {
    let stored = context.store().index()?.live::<OAuthAuthorizeToken>(name);
    let stored = stored.filter(|code| code.expires_at() > Some(context.now())).ok_or(Error::InvalidCode)?;
    if stored.client_name == client.metadata.name { Ok(stored) } else { Err(Error::CodeOfAnotherClient) }
}

async fn spend_stored(context: &Context, code: Arc<OAuthAuthorizeToken>) -> Result<(), Error> {
    match context.store().delete(&Object::OAuthAuthorizeToken(code)).await {
        Err(error) if error.is_lost_race() => Err(Error::InvalidCode),
        outcome => Ok(outcome?),
    }
}

impl Code {
    fn from_stored(context: &Context, stored: &OAuthAuthorizeToken, client: &OAuthClient) -> Result<Self, Error> {
        let named_uri = Some(stored.redirect_uri.as_str()).filter(|uri| !uri.is_empty());
        let redirect_uri = redirect::resolve(&client.redirect_uris, named_uri).map_err(|_| Error::InvalidCode)?;
        Ok(Self {
            client_uid: client.metadata.uid.clone(),
            login: SavedLogin::of_stored_code(&*context.store().index()?, stored),
            scopes: stored.scopes.clone(),
            redirect_uri: redirect_uri.into(),
            code_challenge: CodeChallenge::new(&stored.code_challenge, &stored.code_challenge_method),
            token: new_token()?.into(),
            nonce: None,
        })
    }

    fn check(&self, client: &OAuthClient, exchange: CodeExchange<'_>) -> Result<(), Error> {
        if self.client_uid != client.metadata.uid {
            return Err(Error::CodeOfAnotherClient);
        }
        let redirect_uri = redirect::resolve(&client.redirect_uris, exchange.redirect_uri);
        if !redirect_uri.is_ok_and(|uri| uri.as_str() == self.redirect_uri) {
            return Err(Error::RedirectUriMismatch);
        }
        if !scope::client_allows(client, &self.scopes) {
            return Err(Error::CodeScopesWithdrawn);
        }
        match (&self.code_challenge, exchange.code_verifier) {
            (None, None) => Ok(()),
            (Some(challenge), Some(verifier)) if challenge.is_met_by(verifier) => Ok(()),
            (Some(_), None) => Err(Error::MissingCodeVerifier),
            // A verifier for a code without a challenge means that someone removed the challenge (RFC 9700, 4.8).
            (_, Some(_)) => Err(Error::WrongCodeVerifier),
        }
    }
}
