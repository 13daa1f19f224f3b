//! Sends a browser to a provider's own pages, and serves `/oauth2callback/NAME`, where it comes back.

use crate::authorize_params::AuthorizeParams;
use crate::request::Request;
use crate::response::found;
use crate::{cookies, paths};
use axum::extract::Path;
use axum::response::Response;
use portcullis_identity::login::{self, Callback};
use portcullis_identity::{Error, LoginProvider, Refusal};

pub(crate) async fn send_to_provider(
    request: &Request,
    provider: &LoginProvider,
    then: &AuthorizeParams,
) -> Result<Response, Refusal> {
    let csrf = cookies::csrf_token_or_new(request)?;
    let redirect_uri = paths::callback_url(request.settings(), provider);
    let url = login::begin_upstream(&request.context, provider, &redirect_uri, &csrf, then.url()).await?;
    Ok(cookies::set(request, cookies::CSRF, &csrf, found(url.as_str())))
}

pub(crate) async fn get(Path(name): Path<String>, request: Request) -> Response {
    request.respond(finish_login(&request, &name).await)
}

async fn finish_login(request: &Request, name: &str) -> Result<Response, Refusal> {
    let provider = request.settings().provider(name);
    let provider = provider.ok_or_else(|| request.refuse(Error::UnknownProvider("this address")))?;
    request.require_unrepeated(&request.query, &["state", "code", "iss"])?;
    let csrf = cookies::csrf_token(request);
    let known_browser = cookies::get(request, cookies::KNOWN_BROWSER);
    let callback = Callback {
        provider,
        redirect_uri: &paths::callback_url(request.settings(), provider),
        state: request.query.text("state"),
        code: request.query.get("code"),
        error: request.query.get("error"),
        issuer: request.query.get("iss"),
        csrf_cookie: csrf.as_deref(),
        known_browser_cookie: known_browser.as_deref(),
    };
    let (login, then) = login::finish_upstream(&request.context, callback).await?;
    let then = AuthorizeParams::from_then(request, &then)?;
    cookies::start_session(request, &login, provider, login.identity(), found(&then.url()))
}
