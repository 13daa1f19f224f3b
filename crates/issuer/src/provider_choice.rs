//! Sends a browser that is not logged in to its provider, or lets the person choose among several.

use crate::authorize_params::AuthorizeParams;
use crate::request::Request;
use crate::response::found;
use crate::{callback, login_form, pages};
use axum::response::Response;
use portcullis_identity::{Error, LoginProvider, Refusal};

pub(crate) async fn send_to_login(
    request: &Request,
    chosen: Option<&LoginProvider>,
    then: &AuthorizeParams,
) -> Result<Response, Refusal> {
    let proxy_url = |provider: &LoginProvider| provider.upstream.front_proxy()?.login_url(&then.absolute_url(request)?);
    let mut providers = request.settings().providers_or(chosen);
    providers.retain(|provider| {
        provider.has_login_form() || provider.upstream.redirects().is_some() || proxy_url(provider).is_some()
    });
    match providers.as_slice() {
        [] if request.settings().providers.is_empty() => Err(request.refuse(Error::NoProviders)),
        [] => Err(request.refuse(Error::NoLoginPage)),
        [provider] if provider.upstream.redirects().is_some() => {
            callback::send_to_provider(request, provider, then).await
        }
        [provider] => Ok(match proxy_url(provider) {
            Some(url) => found(url.as_str()),
            None => login_form::send_to_form(request, provider, then, None),
        }),
        several => Ok(chooser(request, several, then)),
    }
}

fn chooser(request: &Request, providers: &[&LoginProvider], then: &AuthorizeParams) -> Response {
    let choices = providers.iter().map(|provider| (provider.name.as_str(), then.with("idp", &provider.name).url()));
    let page = pages::Chooser { choices: choices.collect() };
    request.issuer.custom_pages.load().chooser(&page, &request.headers).unwrap_or_else(|| pages::render(&page))
}
