//! `/oauth/authorize`: checks the request, finds out who is asking, and sends the client a code or a token.

use crate::authenticate::authenticate;
use crate::authorize_params::AuthorizeParams;
use crate::hub_login;
use crate::request::Request;
use crate::response::found;
use crate::{consent, cookies, device, provider_choice, second_step, uncancelled};
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use portcullis_api::account::SECOND_FACTOR_HEADER;
use portcullis_api::oauth::OAuthClient;
use portcullis_api::well_known::KUBECTL_CLIENT;
use portcullis_identity::authorization::ClientRedirect;
use portcullis_identity::grant::{self, Authorized};
use portcullis_identity::login::{self, LoginStep};
use portcullis_identity::member;
use portcullis_identity::{Error, LoginProvider, Refusal};
use portcullis_replica::Params;
use portcullis_replica::headers::credentials;

/// This is the answer to a wrong password and to a wrong or missing code alike, for any name.
const WRONG_CREDENTIALS: &str = "Wrong name, password or code. If you have a second factor, type its six digits, or a \
    recovery code, right after your password; for a passkey, use oc login --web or portcullis login --browser. \
    Each code works once, and after five wrong ones you must wait. If you must have a factor and have none, ask an \
    administrator for a link to enrol one.";
const NEEDS_BROWSER: &str =
    "Your second factor cannot be given through this proxy. Log in with oc login --web, or portcullis login --browser.";

/// Devices and members' logins come here too, since this is the one path that a front proxy passes on.
pub(crate) async fn handle(request: Request) -> Response {
    if request.form.has(second_step::FIELD) {
        return uncancelled::run(async move { request.respond(second_step::submit(&request).await) }).await;
    }
    let params = AuthorizeParams(request.query.clone().joined(request.form.clone()));
    let lacks_client_for = |name| params.0.get(name).is_some() && params.0.get("client_id").is_none();
    let outcome = if lacks_client_for("user_code") {
        device::approve(&request, &params).await
    } else if lacks_client_for("member") {
        hub_login::authorize(&request, &params).await
    } else {
        authorize(&request, &params).await
    };
    request.respond(outcome)
}

async fn authorize(request: &Request, params: &AuthorizeParams) -> Result<Response, Refusal> {
    request.context.admit_login()?;
    let redirect = params.client_redirect(request).await?;
    let authorization = match params.authorization(request, &redirect) {
        Ok(authorization) => authorization,
        Err(refusal) => {
            let error = [("error", refusal.error().code().as_str()), ("error_description", &refusal.to_string())];
            let response = to_client(&redirect, params, &error);
            let consent_was_refused = params.0.get("error").is_some();
            return Ok(if consent_was_refused { cookies::remove_session(request, response) } else { response });
        }
    };

    let provider = params.chosen_provider(request)?;
    let login = match authenticate(request, provider).await {
        Ok(Some(LoginStep::Done(login))) => login,
        Ok(Some(LoginStep::NeedsFactor(_))) if wants_challenge(request, redirect.client()) => {
            request.refuse(Error::MissingFactor);
            return Ok((StatusCode::UNAUTHORIZED, NEEDS_BROWSER).into_response());
        }
        Ok(Some(LoginStep::NeedsFactor(identified))) => return second_step::ask(request, identified, "", params),
        Ok(None) if wants_challenge(request, redirect.client()) => return challenge(request, provider, params).await,
        Ok(None) => return provider_choice::send_to_login(request, provider, params).await,
        // The only answer whose body `oc` shows is a 401 without a challenge.
        Err(refusal) if matches!(refusal.error(), Error::LoginDenied(_)) => {
            return Ok((StatusCode::UNAUTHORIZED, refusal.to_string()).into_response());
        }
        Err(refusal) => return Err(refusal),
    };

    let response = match grant::authorize(&request.context, &authorization, login).await? {
        Authorized::NeedsConsent => return Ok(consent::send_to_page(&authorization, params)),
        Authorized::Code(code) => to_client(&redirect, params, &[("code", &code)]),
        Authorized::Token(token) => {
            let fields = [
                ("access_token", token.access_token.expose()),
                ("expires_in", &token.expires_in.to_string()),
                ("scope", &token.scope),
                ("token_type", token.token_type),
            ];
            to_client(&redirect, params, &fields)
        }
    };
    let session = cookies::session(request);
    let session_is_spent = session.is_some_and(|cookie| login::is_for_one_use(&request.context, &cookie));
    Ok(if session_is_spent { cookies::remove_session(request, response) } else { response })
}

/// Redirects to the client with `fields` and its own `state`: in the fragment for a token, and otherwise in the query.
fn to_client(redirect: &ClientRedirect, params: &AuthorizeParams, fields: &[(&str, &str)]) -> Response {
    let add_fields = |start: Params| fields.iter().fold(start, |all, (name, value)| all.with(name, value));
    let mut url = redirect.uri().clone();
    let state = params.0.text("state");
    if params.0.text("response_type") == "token" {
        let start = if state.is_empty() { Params::default() } else { Params::default().with("state", state) };
        url.set_fragment(Some(&add_fields(start).encode()));
    } else {
        // This replaces any `code` or `state` that the caller planted in the redirect URI's own query.
        let own_query = Params::parse(url.query().unwrap_or_default());
        url.set_query(Some(&add_fields(own_query).with("state", state).encode()));
    }
    found(url.as_str())
}

/// Our own command line uses one client for both ways, so it gets a challenge only once it has sent a password.
fn wants_challenge(request: &Request, client: &OAuthClient) -> bool {
    client.respond_with_challenges
        || (client.metadata.name == KUBECTL_CLIENT && credentials(&request.headers, "Basic").is_some())
}

/// Asks a command line for a password, or tells it why there is none to ask for.
async fn challenge(
    request: &Request,
    chosen: Option<&LoginProvider>,
    params: &AuthorizeParams,
) -> Result<Response, Refusal> {
    let providers = request.settings().providers_or(chosen);
    let proxy_url = providers
        .iter()
        .find_map(|provider| provider.upstream.front_proxy()?.challenge_url(&params.absolute_url(request)?));
    if let Some(url) = proxy_url {
        return Ok(found(url.as_str()));
    }
    if !login::takes_passwords(&request.context, &providers).await? {
        let has_no_login = providers.is_empty() && member::hub_url(&request.context).is_none();
        let refusal = request.refuse(if has_no_login { Error::NoProviders } else { Error::NoPasswordProvider });
        let token_page = [(header::LINK, r#"<../oauth/token/request>; rel="related""#)];
        return Ok((token_page, unauthorized_with_warning(&refusal)).into_response());
    }
    // Without this header the caller may be a browser on another site, which must not be prompted for a password.
    if request.headers.get("x-csrf-token").is_none_or(|value| value.is_empty()) {
        return Ok(unauthorized_with_warning(&request.refuse(Error::MissingCsrfHeader)));
    }
    // `oc` shows the body only if there is no challenge.
    if credentials(&request.headers, "Basic").is_some() && login::may_need_code(&request.context) {
        return Ok((StatusCode::UNAUTHORIZED, [(SECOND_FACTOR_HEADER, "totp")], WRONG_CREDENTIALS).into_response());
    }
    Ok((StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Basic realm="openshift""#)]).into_response())
}

fn unauthorized_with_warning(refusal: &Refusal) -> Response {
    let why = refusal.to_string();
    (StatusCode::UNAUTHORIZED, [(header::WARNING, format!(r#"199 Origin "{why}""#))], why).into_response()
}
