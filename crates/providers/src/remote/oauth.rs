//! Our side of OAuth 2.0 as a provider's client: the authorization request, and the token endpoint.

use crate::UpstreamLogin;
use crate::remote::answers::{Answers, FAULT_MEMORY, Subject};
use crate::remote::http_client::{Remote, quoted};
use http::{Method, StatusCode};
use portcullis_api::Secret;
use portcullis_pki::token::sha256_base64url;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use url::{Url, form_urlencoded};

const CODE_GRANT: (&str, &str) = ("grant_type", "authorization_code");

pub(crate) struct Client {
    pub id: String,
    secret: Secret,
    /// The provider's refusal of our own credentials, unless it has taken them since.
    fault: Mutex<Option<(Instant, String)>>,
    pub answers: Answers,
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
    /// It is about our client ID or secret, and not about the grant.
    pub is_of_client: bool,
    /// In answer to a refresh, it means that the token will never work again.
    pub ends_refresh_token: bool,
}

#[derive(Deserialize)]
struct ErrorBody {
    error: String,
    #[serde(default)]
    error_description: serde_json::Value,
}

impl Client {
    pub fn new(section: &str, id: &str, secret: &Secret) -> Result<Self, String> {
        if id.is_empty() || secret.is_empty() {
            return Err(format!("{section}.clientID and {section}.clientSecret are required"));
        }
        Ok(Self { id: id.to_owned(), secret: secret.clone(), fault: Mutex::default(), answers: Answers::default() })
    }

    fn fault(&self) -> MutexGuard<'_, Option<(Instant, String)>> {
        self.fault.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For probes, which cannot try the credentials themselves: some providers look at a code first.
    pub fn standing(&self) -> Result<(), String> {
        match &*self.fault() {
            Some((since, fault)) if since.elapsed() < FAULT_MEMORY => Err(fault.clone()),
            _ => self.answers.standing(),
        }
    }

    /// Nothing in `parameters` can displace what protects the login.
    pub fn authorization_url<'a>(
        &'a self,
        endpoint: &Url,
        login: UpstreamLogin<'a>,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Url {
        let challenge = sha256_base64url(login.code_verifier.expose().as_bytes());
        let mut query: BTreeMap<String, String> = endpoint.query_pairs().into_owned().collect();
        let mut set = |(name, value): (&str, &str)| drop(query.insert(name.to_owned(), value.to_owned()));
        parameters.into_iter().for_each(&mut set);
        [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", login.redirect_uri),
            ("state", login.state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]
        .into_iter()
        .for_each(set);
        let mut url = endpoint.clone();
        url.query_pairs_mut().clear().extend_pairs(query);
        url
    }

    /// `None` for a code that is spent, made up or of an unfit account, which says nothing about the provider's health.
    pub async fn redeem(
        &self,
        remote: &Remote,
        endpoint: &TokenEndpoint,
        login: UpstreamLogin<'_>,
        code: &str,
    ) -> Result<Option<Tokens>, String> {
        let form = [
            CODE_GRANT,
            ("code", code),
            ("redirect_uri", login.redirect_uri),
            ("code_verifier", login.code_verifier.expose()),
        ];
        match self.grant(remote, endpoint, &form).await? {
            Ok(tokens) => Ok(Some(tokens)),
            // The last two are GitHub's words.
            Err(Rejection { code, message, .. })
                if matches!(&*code, "invalid_grant" | "bad_verification_code" | "unverified_user_email") =>
            {
                tracing::info!("a code was refused: {message}");
                Ok(None)
            }
            Err(rejection) => Err(rejection.message),
        }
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
        let outcome = self.trial(remote, endpoint, form).await?;
        match &outcome {
            Ok(_) => *self.fault() = None,
            Err(rejection) if rejection.is_of_client => {
                *self.fault() = Some((Instant::now(), rejection.message.clone()));
            }
            Err(_) => {}
        }
        Ok(outcome)
    }

    /// A grant whose answer leaves [`Self::standing`] as it is.
    pub async fn trial(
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
            Some(ErrorBody { error, error_description }) => {
                let is_of_client = match error.as_str() {
                    "invalid_client" | "incorrect_client_credentials" => true,
                    // With 400 it means that the client may not use this grant.
                    "unauthorized_client" => answer.status == StatusCode::UNAUTHORIZED,
                    _ => false,
                };
                let hint = match error.as_str() {
                    _ if is_of_client => "; check clientID and clientSecret",
                    "unauthorized_client" => "; check what the provider allows this client",
                    // Keycloak answers so for a user who lacks its role offline_access.
                    "not_allowed" => "; allow offline access there, or set the option offlineAccess to false",
                    _ => "",
                };
                let ends_refresh_token = match error.as_str() {
                    "invalid_grant" | "access_denied" | "interaction_required" => true,
                    // Dex uses this code for its own faults too.
                    "invalid_request" => error_description.as_str().is_some_and(|it| it.starts_with("Refresh token")),
                    _ => false,
                };
                let message = answer.fault(&format!("it refused with {}{hint}", quoted(&error)));
                Ok(Err(Rejection { code: error, message, is_of_client, ends_refresh_token }))
            }
            None if answer.status.is_success() && form.contains(&CODE_GRANT) => {
                answer.json().map(Ok).inspect_err(|fault| self.answers.refused(Subject::UnknownAccount, fault))
            }
            None => answer.json().map(Ok),
        }
    }
}
