//! `/oauth/authorize`: checks the request, finds out who is asking, and sends the client a code or a token.

use super::authenticate::{Attempt, Person};
use super::grant::{Grant, Pkce};
use super::problem::Problem;
use super::{Call, consent, device, found, login};
use crate::clients;
use crate::login_provider::LoginProvider;
use crate::net::credentials;
use crate::net::params::Params;
use crate::replica::Outage;
use axum::response::{IntoResponse, Response};
use futures::future::join_all;
use http::{StatusCode, header};
use portcullis_api::oauth::OAuthClient;
use portcullis_api::well_known::{AUTHORIZE_PATH, KUBECTL_CLIENT};
use portcullis_api::{names, redirect, scope, validate};
use std::sync::Arc;
use url::Url;

const PARAMETERS: [&str; 9] = [
    "client_id",
    "response_type",
    "redirect_uri",
    "scope",
    "state",
    "code_challenge",
    "code_challenge_method",
    "idp",
    "nonce",
];
const MAX_NONCE_BYTES: usize = 512;
const NO_PASSWORDS: &str =
    "No identity provider takes a password here. Log in with oc login --web, or portcullis login.";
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

    pub fn absolute(&self, call: &Call) -> Option<Url> {
        Url::parse(&format!("{}{}", call.settings.issuer(), self.url())).ok()
    }
}

impl Authorization {
    pub async fn new(call: &Call, params: Params) -> Result<Self, Problem> {
        if let Some(name) = params.repeated(&PARAMETERS) {
            return Err(Problem::repeated(name));
        }
        // OpenShift's code for this case, where RFC 6749 has `invalid_request`.
        let name = params.get("client_id").ok_or_else(|| Problem::new("server_error", "client_id is missing"))?;
        let client = clients::find(&call.issuer.replica, name).await?;
        let client =
            client.ok_or_else(|| Problem::unauthorized_client("there is no OAuthClient with this client_id"))?;
        if client.redirect_uris.is_empty() && names::service_account(name).is_some() {
            let advice =
                format!("the service account has no redirect URI; annotate it with {}NAME", clients::REDIRECT_URI);
            return Err(Problem::new("server_error", advice));
        }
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
        let mut scopes = permitted_scopes(&self.client, self.params.text("scope"))?;
        // A refresh token must not pass through a browser.
        scopes.retain(|scope| !self.is_implicit() || scope != scope::OFFLINE_ACCESS);
        if self.params.text("nonce").len() > MAX_NONCE_BYTES {
            return Err(Problem::invalid_request("nonce must be at most 512 bytes"));
        }
        if scope::includes(&scopes, scope::OPENID) && self.params.text("prompt") == "none" {
            return Err(Problem::new("login_required", "no login is remembered from one application to the next"));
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

pub(super) fn permitted_scopes(client: &OAuthClient, requested: &str) -> Result<Vec<String>, Problem> {
    let scopes = scope::parse_list(requested).map_err(|rule| Problem::new("invalid_scope", rule))?;
    let refusal = || Problem::access_denied("a requested scope is outside the client's scopeRestrictions");
    scope::client_allows(client, &scopes).then_some(scopes).ok_or_else(refusal)
}

/// Devices are approved here too, since this is the one path that a front proxy passes on.
pub(super) async fn handle(call: Call) -> Response {
    let params = call.query.clone().joined(call.form.clone());
    let is_for_device = params.get("user_code").is_some() && params.get("client_id").is_none();
    call.answer(if is_for_device { device::approve(&call, params).await } else { authorize(&call, params).await })
}

async fn authorize(call: &Call, params: Params) -> Result<Response, Problem> {
    let request = Authorization::new(call, params).await?;
    let terms = match request.terms() {
        Ok(terms) => terms,
        Err(problem) => {
            call.audit_problem(&problem);
            let reply = request.reply(&[("error", problem.code), ("error_description", &problem.description)]);
            return Ok(if request.params.get("error").is_some() { call.end_session(reply) } else { reply });
        }
    };
    let provider = chosen_provider(call, &request.params)?;
    let wants_challenge = request.client.respond_with_challenges
        || (request.client.metadata.name == KUBECTL_CLIENT && credentials(&call.headers, "Basic").is_some());
    let person = match call.authenticate(provider).await? {
        Attempt::Known(person) => person,
        // The one answer whose body `oc` shows is a 401 without a challenge.
        Attempt::Unmapped(fault) => return Ok((StatusCode::UNAUTHORIZED, fault.to_string()).into_response()),
        Attempt::Denied(why) => return Ok((StatusCode::UNAUTHORIZED, why).into_response()),
        Attempt::Anonymous if wants_challenge => return challenge(call, provider, &request.resumption()).await,
        Attempt::Anonymous => return login::invite(call, provider, &request.resumption()).await,
    };
    if !consent::is_given(call, &request.client, &person, &terms.scopes).await? {
        return Ok(consent::ask(&request, &terms));
    }
    // As in OpenShift, a session serves one authorization, except the bootstrap administrator's.
    let ends_session = call.session().is_some_and(|person| !person.is_kubeadmin());
    let reply = grant(call, &request, terms, person).await?;
    Ok(if ends_session { call.end_session(reply) } else { reply })
}

pub(super) fn chosen_provider<'a>(call: &'a Call, params: &Params) -> Result<Option<&'a LoginProvider>, Problem> {
    let find =
        |name| call.settings.provider(name).ok_or_else(|| Problem::invalid_request("idp names no identity provider"));
    params.get("idp").map(find).transpose()
}

async fn challenge(call: &Call, chosen: Option<&LoginProvider>, then: &Resumption) -> Result<Response, Problem> {
    let all = call.settings.providers.iter().map(AsRef::as_ref);
    let candidates: Vec<&LoginProvider> = chosen.map_or_else(|| all.collect(), |provider| vec![provider]);
    let at_proxy = |provider: &&LoginProvider| provider.source.front_proxy()?.challenge_url(&then.absolute(call)?);
    if let Some(url) = candidates.iter().find_map(at_proxy) {
        return Ok(found(url.as_str()));
    }
    let takes_passwords = candidates.iter().any(|provider| provider.source.passwords().is_some())
        || join_all(candidates.iter().map(|provider| provider.passwords())).await.iter().any(Option::is_some);
    let refusal = match candidates.iter().find(|provider| provider.fault().is_some()) {
        _ if candidates.is_empty() => login::NO_PROVIDERS,
        // Whether it takes passwords cannot be known.
        Some(down) if !takes_passwords => return Err(Outage::ProviderDown(down.name.clone()).into()),
        _ if !takes_passwords => NO_PASSWORDS,
        // Without this header the caller may be a browser on another site, which must not be prompted for a password.
        _ if call.headers.get("x-csrf-token").is_none_or(|value| value.is_empty()) => NEEDS_CSRF_HEADER,
        _ => {
            return Ok(
                (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Basic realm="openshift""#)]).into_response()
            );
        }
    };
    let link = (!takes_passwords).then_some([(header::LINK, r#"<../oauth/token/request>; rel="related""#)]);
    Ok((StatusCode::UNAUTHORIZED, link, [(header::WARNING, format!(r#"199 Origin "{refusal}""#))], refusal)
        .into_response())
}

async fn grant(call: &Call, request: &Authorization, terms: Terms, person: Person) -> Result<Response, Problem> {
    let mut grant = Grant::new(&request.client, person, terms.scopes, request.redirect_uri.to_string(), terms.pkce)?;
    grant.nonce = request.params.get("nonce").map(str::to_owned);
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
