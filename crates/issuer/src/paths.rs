//! The issuer's own paths. Those that other crates need too are in `portcullis_api::well_known`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use portcullis_identity::{LoginProvider, Settings};

pub(crate) const KEYS: &str = "/oauth/jwks";
pub(crate) const USERINFO: &str = portcullis_api::well_known::USERINFO_PATH;
pub(crate) const REVOKE: &str = "/oauth/revoke";
pub(crate) const INTROSPECT: &str = "/oauth/introspect";
pub(crate) const DEVICE_AUTHORIZATION: &str = "/oauth/device/code";
pub(crate) const DEVICE_PAGE: &str = "/oauth/device";
pub(crate) const PASSKEY_LOGIN: &str = "/passkey";
pub(crate) const CONSENT: &str = "/oauth/authorize/approve";

/// This escapes a path as Go does.
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b':')
    .remove(b'~')
    .remove(b'@')
    .remove(b'&')
    .remove(b'+')
    .remove(b'=')
    .remove(b'$');

pub(crate) fn callback_url(settings: &Settings, provider: &LoginProvider) -> String {
    portcullis_api::well_known::callback_url(settings.issuer(), &provider.name)
}

/// As in OpenShift, the path names the provider only if several have a form.
pub(crate) fn login_form(settings: &Settings, provider: &LoginProvider) -> String {
    match only_provider_with_form(settings) {
        Some(_) => "/login".to_owned(),
        None => format!("/login/{}", utf8_percent_encode(&provider.name, ESCAPED_IN_PATH)),
    }
}

pub(crate) fn only_provider_with_form(settings: &Settings) -> Option<&LoginProvider> {
    let mut with_form = settings.providers.iter().filter(|provider| provider.has_login_form());
    match (with_form.next(), with_form.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}
