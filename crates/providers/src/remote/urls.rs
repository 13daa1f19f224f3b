//! Checks and builds the URLs of providers.

use url::{Url, form_urlencoded};

/// `field` is the name of the setting, for the error message.
pub(super) fn parse_https_url(field: &str, text: &str) -> Result<Url, String> {
    let has_user = |url: &Url| !url.username().is_empty() || url.password().is_some();
    match Url::parse(text) {
        Ok(url) if url.scheme() == "https" && !has_user(&url) && url.fragment().is_none() => Ok(url),
        _ => Err(format!("{field} must be an https URL, without a user or a fragment")),
    }
}

/// Unlike [`Url::join`], this keeps the last segment of the base's path.
pub(super) fn append_path(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

pub(super) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub(super) fn form_encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
