//! Sends a browser to a provider's own pages, and serves `/oauth2callback/NAME`, where it comes back.

use crate::authorize_params::AuthorizeParams;
use crate::request::Request;
use crate::response::found;
use crate::{cookies, paths, provider_trial, second_step};
use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use portcullis_identity::login::{self, Callback, UpstreamStep};
use portcullis_identity::{Error, LoginProvider, Refusal};
use portcullis_replica::Params;

const PARAMETERS: [&str; 4] = ["state", "code", "error", "iss"];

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

/// With `response_mode=form_post`, the provider's page posts its answer. A browser sends our cookies only with a GET
/// from another site, so it is told to make one.
pub(crate) async fn post(request: Request) -> Response {
    let answer = request.require_unrepeated(&request.form, &PARAMETERS).map(|()| {
        let given = PARAMETERS.into_iter().filter_map(|name| Some((name, request.form.get(name)?)));
        let query = given.fold(Params::default(), |query, (name, value)| query.with(name, value));
        Redirect::to(&format!("?{}", query.encode())).into_response()
    });
    request.respond(answer)
}

async fn finish_login(request: &Request, name: &str) -> Result<Response, Refusal> {
    let provider = request.settings().provider(name);
    let provider = provider.ok_or_else(|| request.refuse(Error::UnknownProvider("this address")))?;
    request.require_unrepeated(&request.query, &PARAMETERS)?;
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
    match login::finish_upstream(&request.context, callback).await? {
        UpstreamStep::TryAgain(url) => Ok(found(url.as_str())),
        UpstreamStep::Tested(answer) => provider_trial::show_steps(request, provider, *answer).await,
        UpstreamStep::Accepted { step, then } => {
            let then = AuthorizeParams::from_then(request, &then)?;
            let identity = step.identity().to_owned();
            second_step::continue_login(request, *step, provider, &identity, &then)
        }
    }
}
