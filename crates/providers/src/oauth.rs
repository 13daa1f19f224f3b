//! Our side of OAuth 2.0 as a provider's client: the authorization request, and the token endpoint.

use crate::Errand;
use crate::remote::{Remote, quoted};
use http::{Method, StatusCode};
use portcullis_api::Secret;
use portcullis_pki::token::sha256_base64url;
use serde::Deserialize;
use std::collections::BTreeMap;
use url::{Url, form_urlencoded};

pub(crate) struct Client {
    pub id: String,
    secret: Secret,
}

pub(crate) struct TokenEndpoint {
    pub url: Url,
    /// Otherwise the secret goes in the form, as OpenShift sends it.
    pub needs_basic: bool,
}

#[derive(Deserialize)]
pub(crate) struct Tokens {
    pub access_token: Secret,
    pub id_token: Option<Secret>,
    pub refresh_token: Option<Secret>,
}

/// The token endpoint's own "no", as opposed to an outage.
pub(crate) struct Rejection {
    pub code: String,
    pub message: String,
}

#[derive(Deserialize)]
struct ErrorBody {
    error: String,
}

impl Client {
    pub fn new(section: &str, id: &str, secret: &Secret) -> Result<Self, String> {
        if id.is_empty() || secret.is_empty() {
            return Err(format!("{section}.clientID and {section}.clientSecret are required"));
        }
        Ok(Self { id: id.to_owned(), secret: secret.clone() })
    }

    /// Nothing in `parameters` can displace what protects the login.
    pub fn authorization_url<'a>(
        &'a self,
        endpoint: &Url,
        errand: Errand<'a>,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Url {
        let challenge = sha256_base64url(errand.verifier.expose().as_bytes());
        let mut query: BTreeMap<String, String> = endpoint.query_pairs().into_owned().collect();
        let mut set = |(name, value): (&str, &str)| drop(query.insert(name.to_owned(), value.to_owned()));
        parameters.into_iter().for_each(&mut set);
        [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", errand.redirect_uri),
            ("state", errand.state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]
        .into_iter()
        .for_each(set);
        let mut url = endpoint.clone();
        url.query_pairs_mut().clear().extend_pairs(query);
        url
    }

    pub async fn redeem(
        &self,
        remote: &Remote,
        endpoint: &TokenEndpoint,
        errand: Errand<'_>,
        code: &str,
    ) -> Result<Tokens, String> {
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", errand.redirect_uri),
            ("code_verifier", errand.verifier.expose()),
        ];
        self.grant(remote, endpoint, &form).await?.map_err(|rejection| rejection.message)
    }

    pub async fn refresh(
        &self,
        remote: &Remote,
        endpoint: &TokenEndpoint,
        token: &Secret,
    ) -> Result<Result<Tokens, Rejection>, String> {
        self.grant(remote, endpoint, &[("grant_type", "refresh_token"), ("refresh_token", token.expose())]).await
    }

    pub async fn grant(
        &self,
        remote: &Remote,
        endpoint: &TokenEndpoint,
        form: &[(&str, &str)],
    ) -> Result<Result<Tokens, Rejection>, String> {
        let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let credentials = [("client_id", self.id.as_str()), ("client_secret", self.secret.expose())];
        let complete = |post: reqwest::RequestBuilder| match endpoint.needs_basic {
            true => post.basic_auth(escape(&self.id), Some(escape(self.secret.expose()))).form(form),
            false => post.form(&[form, &credentials].concat()),
        };
        let answer = remote.send(Method::POST, &endpoint.url, complete).await?;
        if answer.status.is_server_error() || answer.status == StatusCode::TOO_MANY_REQUESTS {
            return Err(answer.unexpected());
        }
        // GitHub sends its errors with status 200. Descriptions are left out: some repeat what was sent.
        match answer.parse::<ErrorBody>().filter(|body| !body.error.is_empty()) {
            Some(ErrorBody { error }) => {
                let hint = match error.as_str() {
                    "invalid_client" | "unauthorized_client" | "incorrect_client_credentials" => {
                        "; check clientID and clientSecret, and what the provider allows that client"
                    }
                    _ => "",
                };
                let message = answer.fault(&format!("it refused with {}{hint}", quoted(&error)));
                Ok(Err(Rejection { code: error, message }))
            }
            None => answer.json().map(Ok),
        }
    }
}
