//! The console as an OAuth client: the code flow, with a PKCE code verifier that is tied to the browser's cookie.

use super::frame::login_is_down_page;
use super::page::Page;
use super::visitor::Visitor;
use crate::cookies;
use crate::request::Request;
use crate::response::found;
use axum::response::Response;
use portcullis_api::scope;
use portcullis_api::well_known::{AUTHORIZE_PATH, CONSOLE, CONSOLE_CALLBACK_PATH};
use portcullis_identity::clients::{self, AuthenticatedClient};
use portcullis_identity::grant::{self, CodeExchange};
use portcullis_identity::{Error, Refusal, console_session};
use portcullis_pki::token::{RANDOM_LENGTH, random_text, sha256_base64url};
use portcullis_replica::Params;

fn redirect_uri(request: &Request) -> String {
    format!("{}{CONSOLE_CALLBACK_PATH}", request.settings().issuer())
}

pub(super) fn client(request: &Request) -> Result<AuthenticatedClient, Refusal> {
    clients::console(&request.context, &redirect_uri(request))
}

/// Sends the browser to log in, and then to come back to the page at `address`.
pub(super) fn begin(request: &Request, address: &str) -> Result<Response, Refusal> {
    if let Err(refusal) = client(request) {
        return Ok(login_is_down_page(&refusal.to_string()));
    }
    let csrf = cookies::csrf_token_or_new(request)?;
    let state = random_text().map_err(|error| request.refuse(error))? + address;
    let code_verifier = console_session::code_verifier(&request.context, &csrf, &state);
    let query = Params::default()
        .with("client_id", CONSOLE)
        .with("response_type", "code")
        .with("redirect_uri", &redirect_uri(request))
        .with("scope", scope::FULL)
        .with("code_challenge", &sha256_base64url(code_verifier.as_bytes()))
        .with("code_challenge_method", "S256")
        .with("state", &state);
    Ok(cookies::set(request, cookies::CSRF, &csrf, found(&format!("{AUTHORIZE_PATH}?{}", query.encode()))))
}

/// A login that this browser still remembers is forgotten first, so that the person has to prove who they are.
pub(super) async fn again(request: Request) -> Response {
    let begun = begin(&request, &Page::checked_address(request.query.text("then")));
    request.respond(begun.map(|response| cookies::remove_session(&request, response)))
}

pub(super) async fn callback(request: Request) -> Response {
    request.respond(finish(&request).await)
}

async fn finish(request: &Request) -> Result<Response, Refusal> {
    let (Some(code), Some(csrf)) = (request.query.get("code"), cookies::csrf_token(request)) else {
        return Err(request.refuse(Error::LoginUnfinished));
    };
    let state = request.query.text("state");
    let redirect_uri = redirect_uri(request);
    let code_verifier = console_session::code_verifier(&request.context, &csrf, state);
    let exchange =
        CodeExchange { code: Some(code), redirect_uri: Some(&redirect_uri), code_verifier: Some(&code_verifier) };
    let issued = grant::exchange_code(&request.context, &client(request)?, exchange).await?;
    let cookie = console_session::cookie_for(&request.context, &issued.access_token)?;
    // The browser is about to lose the token that it had. If that cannot be deleted, it stays in the list of sessions.
    if let Ok(earlier) = Visitor::of(request).await {
        earlier.delete_token(&earlier.token_name()).await.ok();
    }
    let address = Page::checked_address(state.get(RANDOM_LENGTH..).unwrap_or_default());
    Ok(cookies::set(request, cookies::CONSOLE, &cookie, found(&address)))
}
