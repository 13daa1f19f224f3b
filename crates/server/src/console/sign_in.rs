//! The console as an OAuth client: the code flow, with a PKCE verifier that is tied to the browser's cookie.

use super::Page;
use super::visitor::{Trouble, Visitor};
use crate::net::params::Params;
use crate::oauth::{Call, Grant, Problem, Proof, found, render};
use askama::Template;
use axum::response::Response;
use jiff::Timestamp;
use portcullis_api::oauth::OAuthClient;
use portcullis_api::well_known::{AUTHORIZE_PATH, CONSOLE, CONSOLE_CALLBACK_PATH};
use portcullis_api::{Secret, scope};
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::{object_name, random_text, sha256_base64url};
use std::sync::Arc;

const COOKIE: &str = "console";

#[derive(Template)]
#[template(path = "console/signed_out.html")]
struct SignedOut;

pub(super) fn token(call: &Call) -> Option<Secret> {
    call.settings.sealer.open(Purpose::Console, &call.cookie(COOKIE)?, Timestamp::now())
}

pub(super) fn redirect_uri(call: &Call) -> String {
    format!("{}{CONSOLE_CALLBACK_PATH}", call.settings.issuer())
}

pub(super) fn client(call: &Call) -> Result<Arc<OAuthClient>, Problem> {
    let client = call.store().index()?.live::<OAuthClient>(CONSOLE);
    let refusal = || Problem::unavailable("OAuthClient console is missing, or is another application's");
    client.filter(|client| client.redirect_uris.contains(&redirect_uri(call))).ok_or_else(refusal)
}

fn verifier(call: &Call, csrf: &str, state: &str) -> String {
    call.settings.sealer.derive(Purpose::Console, &[csrf, state])
}

pub(super) fn begin(call: &Call, page: Page) -> Result<Response, Problem> {
    if let Err(problem) = client(call) {
        return Ok(super::down(&problem.description));
    }
    let (csrf, state) = (call.csrf_value()?, format!("{}{}", random_text()?, page.path()));
    let params = Params::default()
        .with("client_id", CONSOLE)
        .with("response_type", "code")
        .with("redirect_uri", &redirect_uri(call))
        .with("scope", scope::FULL)
        .with("code_challenge", &sha256_base64url(verifier(call, &csrf, &state).as_bytes()))
        .with("code_challenge_method", "S256")
        .with("state", &state);
    Ok(call.with_csrf(&csrf, found(&format!("{AUTHORIZE_PATH}?{}", params.encode()))))
}

pub(super) async fn callback(call: Call) -> Response {
    call.answer(finish(&call).await)
}

async fn finish(call: &Call) -> Result<Response, Problem> {
    let (code, csrf) = call
        .query
        .get("code")
        .zip(call.csrf_cookie())
        .ok_or_else(|| Problem::access_denied("the login did not finish, or was started in another browser"))?;
    let state = call.query.text("state");
    let (redirect_uri, verifier) = (redirect_uri(call), verifier(call, &csrf, state));
    let proof = Proof { redirect_uri: Some(&redirect_uri), verifier: Some(&verifier) };
    let issued = Grant::redeem(call, &*client(call)?, code, proof).await?;
    // The token's own end is checked on every request.
    let sealed = call.settings.sealer.seal(Purpose::Console, &issued.access_token, i64::MAX)?;
    let page = Page::ALL.into_iter().find(|page| state.ends_with(page.path())).unwrap_or(Page::Home);
    Ok(call.with_cookie(COOKIE, &sealed, found(page.path())))
}

/// Ends the console's own token, and no other session.
pub(super) async fn logout(call: Call) -> Response {
    let outcome = async {
        call.require_our_form()?;
        match Visitor::of(&call).await {
            Err(Trouble::SignedOut) => {}
            visitor => {
                let visitor = visitor?;
                super::home::end_session(&visitor, &object_name(visitor.token.expose()).unwrap_or_default()).await?;
            }
        }
        Ok(signed_out(&call))
    };
    call.answer(outcome.await)
}

/// A page and not a redirect, which a provider with single sign-on would answer by signing them in again.
pub(super) fn signed_out(call: &Call) -> Response {
    call.end_session(call.with_cookie(COOKIE, "", render(&SignedOut)))
}
