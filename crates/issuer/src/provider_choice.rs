//! Sends a browser that is not logged in to its provider, or lets the person choose among several.

use crate::authorize_params::AuthorizeParams;
use crate::hub_login;
use crate::request::Request;
use crate::response::found;
use crate::{callback, login_form, pages};
use axum::response::Response;
use portcullis_identity::member;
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
    let hub = member::hub_url(&request.context).filter(|_| chosen.is_none());
    match providers.as_slice() {
        _ if then.0.get("idp") == Some(hub_login::IDP) => hub_login::send_to_hub(request, then),
        [] if hub.is_some() => hub_login::send_to_hub(request, then),
        own if hub.is_some() => Ok(chooser(request, hub.as_deref(), own, then)),
        [] if request.settings().providers.is_empty() => Err(request.refuse(Error::NoProviders)),
        [] => Err(request.refuse(Error::NoLoginPage)),
        [provider] if provider.upstream.redirects().is_some() => {
            callback::send_to_provider(request, provider, then).await
        }
        [provider] => Ok(match proxy_url(provider) {
            Some(url) => found(url.as_str()),
            None => login_form::send_to_form(request, provider, then, None),
        }),
        several => Ok(chooser(request, None, several, then)),
    }
}

/// A member offers its hub first, and then its own providers.
fn chooser(request: &Request, hub: Option<&str>, providers: &[&LoginProvider], then: &AuthorizeParams) -> Response {
    let hub_label = hub.map(|url| format!("Your account at {}", url.trim_start_matches("https://")));
    let of_hub = hub_label.iter().map(|label| (label.as_str(), hub_login::IDP));
    let own = providers.iter().map(|provider| (provider.name.as_str(), provider.name.as_str()));
    let choices = of_hub.chain(own).map(|(label, idp)| (label, then.with("idp", idp).url()));
    let page = pages::Chooser { choices: choices.collect() };
    request.issuer.custom_pages.load().chooser(&page, &request.headers).unwrap_or_else(|| pages::render(&page))
}
