//! `/oauth/authorize`: checks the request, finds out who is asking, and sends the client a code or a token.

use super::authenticate::{Attempt, Person};
use super::grant::{Grant, Pkce};
use super::problem::Problem;
use super::{Call, consent, found, login};
use crate::net::params::Params;
use crate::settings::LoginProvider;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use portcullis_api::oauth::OAuthClient;
use portcullis_api::well_known::AUTHORIZE_PATH;
use portcullis_api::{redirect, scope, validate};
use std::sync::Arc;
use url::Url;

const PARAMETERS: [&str; 8] =
    ["client_id", "response_type", "redirect_uri", "scope", "state", "code_challenge", "code_challenge_method", "idp"];
const NEEDS_CSRF_HEADER: &str = "A non-empty X-CSRF-Token header is required to receive basic-auth challenges";

/// A request whose client and redirect URI are good, so that further errors may be sent there.
pub(super) struct Authorization {
    pub client: Arc<OAuthClient>,
    pub redirect_uri: Url,
    pub params: Params,
}

/// The rest of a good request.
pub(super) struct Terms {
    pub scopes: Vec<String>,
    pkce: Option<Pkce>,
}

/// The authorization that a login or consent form returns to. It can name no other destination.
pub(super) struct Resumption(pub Params);

impl Resumption {
    pub fn parse(then: &str) -> Result<Self, Problem> {
        let query = then.strip_prefix(AUTHORIZE_PATH).and_then(|rest| rest.strip_prefix('?'));
        let refusal = || Problem::invalid_request("this page was not reached from an application's login request");
        query.map(|query| Self(Params::parse(query))).ok_or_else(refusal)
    }

    pub fn url(&self) -> String {
        format!("{AUTHORIZE_PATH}?{}", self.0.encode())
    }
}

impl Authorization {
    pub fn new(call: &Call, params: Params) -> Result<Self, Problem> {
        if let Some(name) = params.repeated(&PARAMETERS) {
            return Err(Problem::repeated(name));
        }
        // OpenShift's code for this case, where RFC 6749 has `invalid_request`.
        let name = params.get("client_id").ok_or_else(|| Problem::new("server_error", "client_id is missing"))?;
        let client = call.store().index()?.live::<OAuthClient>(name).cloned();
        let client =
            client.ok_or_else(|| Problem::unauthorized_client("there is no OAuthClient with this client_id"))?;
        let redirect_uri = redirect::resolve(&client.redirect_uris, params.get("redirect_uri"))
            .map_err(|rule| Problem::invalid_request(format!("redirect_uri {rule}")))?;
        Ok(Self { client, redirect_uri, params })
    }

    pub fn terms(&self) -> Result<Terms, Problem> {
        if !matches!(self.params.text("response_type"), "code" | "token") {
            return Err(Problem::new("unsupported_response_type", "response_type must be code or token"));
        }
        let (challenge, method) = (self.params.text("code_challenge"), self.params.text("code_challenge_method"));
        validate::code_challenge(challenge, method)
            .map_err(|rule| Problem::invalid_request(format!("code_challenge {rule}")))?;
        let scopes =
            scope::parse_list(self.params.text("scope")).map_err(|rule| Problem::new("invalid_scope", rule))?;
        if !scope::client_allows(&self.client, &scopes) {
            return Err(Problem::access_denied("a requested scope is outside the client's scopeRestrictions"));
        }
        if self.params.get("error").is_some() {
            return Err(Problem::access_denied("the user refused"));
        }
        Ok(Terms { scopes, pkce: Pkce::new(challenge, method) })
    }

    pub fn resumption(&self) -> Resumption {
        Resumption(self.params.clone())
    }

    fn is_implicit(&self) -> bool {
        self.params.text("response_type") == "token"
    }

    /// Sends the client its answer, and its `state`.
    fn reply(&self, pairs: &[(&str, &str)]) -> Response {
        let add = |params: Params| pairs.iter().fold(params, |params, (name, value)| params.with(name, value));
        let (mut url, state) = (self.redirect_uri.clone(), self.params.text("state"));
        if self.is_implicit() {
            let params = if state.is_empty() { Params::default() } else { Params::default().with("state", state) };
            url.set_fragment(Some(&add(params).encode()));
        } else {
            // Replaces any `code` or `state` that the caller planted in the redirect URI's own query.
            url.set_query(Some(&add(Params::parse(url.query().unwrap_or_default())).with("state", state).encode()));
        }
        found(url.as_str())
    }
}

pub(super) async fn handle(call: Call) -> Response {
    call.answer(authorize(&call).await)
}

async fn authorize(call: &Call) -> Result<Response, Problem> {
    let request = Authorization::new(call, call.query.clone().joined(call.form.clone()))?;
    let terms = match request.terms() {
        Ok(terms) => terms,
        Err(problem) => {
            let reply = request.reply(&[("error", problem.code), ("error_description", &problem.description)]);
            return Ok(if request.params.get("error").is_some() { call.end_session(reply) } else { reply });
        }
    };
    let provider = chosen_provider(call, &request)?;
    let person = match call.authenticate(provider).await? {
        Attempt::Known(person) => person,
        // The one answer whose body `oc` shows is a 401 without a challenge.
        Attempt::Unmapped(fault) => return Ok((StatusCode::UNAUTHORIZED, fault.to_string()).into_response()),
        Attempt::Anonymous if request.client.respond_with_challenges => return Ok(challenge(call)),
        Attempt::Anonymous => return login::invite(call, provider, &request.resumption()),
    };
    if !consent::is_given(call, &request.client, &person, &terms.scopes).await? {
        return Ok(consent::ask(&request, &terms));
    }
    // As in OpenShift, a session serves one authorization, except the bootstrap administrator's.
    let ends_session = call.session().is_some_and(|person| !person.is_kubeadmin());
    let reply = grant(call, &request, terms, person).await?;
    Ok(if ends_session { call.end_session(reply) } else { reply })
}

pub(super) fn chosen_provider<'a>(
    call: &'a Call,
    request: &Authorization,
) -> Result<Option<&'a LoginProvider>, Problem> {
    let find =
        |name| call.settings.provider(name).ok_or_else(|| Problem::invalid_request("idp names no identity provider"));
    request.params.get("idp").map(find).transpose()
}

/// Without the custom header the caller may be a browser on another site, which must not be prompted for a password.
fn challenge(call: &Call) -> Response {
    let refusal = if call.settings.providers.is_empty() {
        login::NO_PROVIDERS
    } else if call.headers.get("x-csrf-token").is_none_or(|value| value.is_empty()) {
        NEEDS_CSRF_HEADER
    } else {
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Basic realm="openshift""#)]).into_response();
    };
    let link =
        call.settings.providers.is_empty().then_some([(header::LINK, r#"<../oauth/token/request>; rel="related""#)]);
    (StatusCode::UNAUTHORIZED, link, [(header::WARNING, format!(r#"199 Origin "{refusal}""#))], refusal).into_response()
}

async fn grant(call: &Call, request: &Authorization, terms: Terms, person: Person) -> Result<Response, Problem> {
    let grant = Grant::new(&request.client, person, terms.scopes, request.redirect_uri.to_string(), terms.pkce)?;
    if !request.is_implicit() {
        return Ok(request.reply(&[("code", &grant.seal(&call.settings)?)]));
    }
    let issued = grant.issue(call, &request.client, None).await?;
    Ok(request.reply(&[
        ("access_token", issued.access_token.expose()),
        ("expires_in", &issued.expires_in.to_string()),
        ("scope", &issued.scope),
        ("token_type", issued.token_type),
    ]))
}
