//! The pages where a person gets a token to paste into a terminal.

use super::grant::{Grant, Proof};
use super::problem::Problem;
use super::{Call, found, pages};
use crate::net::params::Params;
use axum::response::Response;
use portcullis_api::oauth::OAuthClient;
use portcullis_api::well_known::{AUTHORIZE_PATH, BROWSER_CLIENT, TOKEN_DISPLAY_PATH};

pub(super) const IMPLICIT_LANDING: &str =
    "This address receives command-line logins. To get a token in a browser, open /oauth/token/request.\n";

pub(super) async fn request(call: Call) -> Response {
    let params = Params::default()
        .with("client_id", BROWSER_CLIENT)
        .with("redirect_uri", &display_url(&call))
        .with("response_type", "code");
    found(&format!("{AUTHORIZE_PATH}?{}", params.encode()))
}

/// Asks for a click first, so that a link preview or a prefetch does not spend the code.
pub(super) async fn offer(call: Call) -> Response {
    let code = call.query.get("code").ok_or_else(|| Problem::access_denied("the login did not finish"));
    call.answer(code.and_then(|code| call.form_page(|csrf| pages::render(&pages::TokenOffer { code, csrf }))))
}

pub(super) async fn display(call: Call) -> Response {
    call.answer(redeem(&call).await)
}

async fn redeem(call: &Call) -> Result<Response, Problem> {
    call.require_our_form()?;
    let client = call.store().index()?.live::<OAuthClient>(BROWSER_CLIENT);
    let client =
        client.ok_or_else(|| Problem::unauthorized_client("OAuthClient openshift-browser-client is missing"))?;
    let redirect_uri = display_url(call);
    let proof = Proof { redirect_uri: Some(&redirect_uri), verifier: None };
    let issued = Grant::redeem(call, &client, call.form.text("code"), proof).await?;
    let (user, token) = (&issued.user, issued.access_token.expose());
    Ok(pages::render(&pages::TokenDisplay { user, token, server: &call.settings.bundle.installation.gateway }))
}

fn display_url(call: &Call) -> String {
    format!("{}{TOKEN_DISPLAY_PATH}", call.settings.bundle.installation.issuer)
}
