//! Checks an authorization request (RFC 6749, section 4), in two steps.

use crate::clients::{self, is_service_account, permitted_scopes};
use crate::context::Context;
use crate::error::Error;
use crate::refusal::Refusal;
use crate::service_accounts::REDIRECT_URI_PREFIX;
use portcullis_api::oauth::OAuthClient;
use portcullis_api::{Secret, redirect, scope, validate};
use portcullis_pki::token::sha256_base64url;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use url::Url;

const MAX_NONCE_BYTES: usize = 512;

/// A client, and an address that it has registered. Only once these are good may an error be sent to that address.
#[derive(Clone)]
pub struct ClientRedirect {
    client: Arc<OAuthClient>,
    uri: Url,
}

impl ClientRedirect {
    pub async fn new(context: &Context, client_id: Option<&str>, redirect_uri: Option<&str>) -> Result<Self, Refusal> {
        let steps = async {
            let client_id = client_id.ok_or(Error::MissingClientId)?;
            let client = clients::find(&context.core, client_id).await?.ok_or(Error::UnknownClient)?;
            if client.redirect_uris.is_empty() && is_service_account(&client) {
                return Err(Error::ServiceAccountWithoutRedirectUri { annotation_prefix: REDIRECT_URI_PREFIX });
            }
            let uri = redirect::resolve(&client.redirect_uris, redirect_uri).map_err(Error::InvalidRedirectUri)?;
            Ok(Self { client, uri })
        };
        context.audited(steps).await
    }

    pub fn client(&self) -> &OAuthClient {
        &self.client
    }

    pub fn uri(&self) -> &Url {
        &self.uri
    }
}

/// The other parameters of the request. One that is absent is empty.
#[derive(Default)]
pub struct Parameters<'a> {
    pub response_type: &'a str,
    pub scope: &'a str,
    pub code_challenge: &'a str,
    pub code_challenge_method: &'a str,
    pub nonce: &'a str,
    pub prompt: &'a str,
    /// The consent page sets this when the person says no.
    pub error: &'a str,
}

/// A request that may be granted, once someone has logged in and has consented.
pub struct AuthorizationRequest {
    pub(crate) redirect: ClientRedirect,
    pub(crate) is_implicit: bool,
    pub(crate) scopes: Vec<String>,
    pub(crate) code_challenge: Option<CodeChallenge>,
    pub(crate) nonce: Option<String>,
}

impl AuthorizationRequest {
    pub fn new(context: &Context, redirect: &ClientRedirect, parameters: &Parameters<'_>) -> Result<Self, Refusal> {
        Self::check(redirect, parameters).map_err(|error| context.refuse(error))
    }

    fn check(redirect: &ClientRedirect, parameters: &Parameters<'_>) -> Result<Self, Error> {
        let Parameters { response_type, code_challenge, code_challenge_method, nonce, .. } = *parameters;
        let is_implicit = match response_type {
            "code" => false,
            "token" => true,
            _ => return Err(Error::UnsupportedResponseType),
        };
        validate::code_challenge(code_challenge, code_challenge_method).map_err(Error::InvalidCodeChallenge)?;
        let mut scopes = permitted_scopes(&redirect.client, parameters.scope)?;
        if is_implicit {
            // A refresh token must not pass through a browser.
            scopes.retain(|scope| scope != scope::OFFLINE_ACCESS);
        }
        if nonce.len() > MAX_NONCE_BYTES {
            return Err(Error::NonceTooLong);
        }
        if scope::includes(&scopes, scope::OPENID) && parameters.prompt == "none" {
            return Err(Error::LoginRequired);
        }
        if !parameters.error.is_empty() {
            return Err(Error::UserRefused);
        }
        Ok(Self {
            redirect: redirect.clone(),
            is_implicit,
            scopes,
            code_challenge: CodeChallenge::new(code_challenge, code_challenge_method),
            nonce: (!nonce.is_empty()).then(|| nonce.to_owned()),
        })
    }

    pub fn redirect(&self) -> &ClientRedirect {
        &self.redirect
    }

    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }
}

/// PKCE's challenge (RFC 7636).
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum CodeChallenge {
    Plain(Secret),
    S256(Secret),
}

impl CodeChallenge {
    pub fn new(challenge: &str, method: &str) -> Option<Self> {
        match (challenge, method) {
            ("", _) => None,
            (_, "S256") => Some(Self::S256(challenge.into())),
            _ => Some(Self::Plain(challenge.into())),
        }
    }

    pub fn is_met_by(&self, code_verifier: &str) -> bool {
        match self {
            Self::Plain(challenge) => *challenge == code_verifier.into(),
            Self::S256(challenge) => *challenge == sha256_base64url(code_verifier.as_bytes()).into(),
        }
    }
}
