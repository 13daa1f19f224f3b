//! The pages where a person gets a token to paste into a terminal.

use crate::request::Request;
use crate::response::found;
use crate::{cookies, pages};
use axum::response::Response;
use portcullis_api::well_known::{AUTHORIZE_PATH, BROWSER_CLIENT, TOKEN_DISPLAY_PATH};
use portcullis_identity::grant::{self, CodeExchange};
use portcullis_identity::{Error, Refusal, clients};
use portcullis_replica::Params;

pub(crate) const IMPLICIT_LANDING: &str =
    "This address receives command-line logins. To get a token in a browser, open /oauth/token/request.\n";

pub(crate) async fn request_token(request: Request) -> Response {
    let query = Params::default()
        .with("client_id", BROWSER_CLIENT)
        .with("redirect_uri", &display_url(&request))
        .with("response_type", "code");
    found(&format!("{AUTHORIZE_PATH}?{}", query.encode()))
}

/// This asks for a click first, so that a link preview or a prefetch does not spend the code.
pub(crate) async fn offer(request: Request) -> Response {
    request.respond(match request.query.get("code") {
        Some(code) => cookies::page_with_form(&request, |csrf| pages::render(&pages::TokenOffer { code, csrf })),
        None => Err(request.refuse(Error::LoginUnfinished)),
    })
}

pub(crate) async fn display(request: Request) -> Response {
    request.respond(exchange_and_show(&request).await)
}

async fn exchange_and_show(request: &Request) -> Result<Response, Refusal> {
    cookies::require_own_form(request)?;
    let client = clients::token_page(&request.context)?;
    let redirect_uri = display_url(request);
    let exchange =
        CodeExchange { code: Some(request.form.text("code")), redirect_uri: Some(&redirect_uri), code_verifier: None };
    let issued = grant::exchange_code(&request.context, &client, exchange).await?;
    Ok(pages::render(&pages::TokenDisplay {
        user: &issued.user_name,
        token: issued.access_token.expose(),
        server: &request.settings().bundle.installation.gateway,
    }))
}

fn display_url(request: &Request) -> String {
    format!("{}{TOKEN_DISPLAY_PATH}", request.settings().issuer())
}
