//! The RequestHeader provider: an authenticating proxy names the person in request headers. The headers are believed
//! only on a connection that presented the proxy's client certificate.

use super::account::normalize_name_or_id;
use super::urls::form_encode;
use crate::contract::{Account, FrontProxy, Provider};
use http::HeaderName;
use portcullis_api::config::RequestHeaderConfig;
use portcullis_api::provider::External;
use portcullis_api::provider_options::LetterCase;
use portcullis_clock::Clock;
use portcullis_pki::tls::ProxyAuthority;
use rustls::pki_types::CertificateDer;
use url::{Position, Url};

pub(super) struct RequestHeader {
    config: RequestHeaderConfig,
    ca: String,
    authority: ProxyAuthority,
    id_headers: Vec<HeaderName>,
    username_headers: Vec<HeaderName>,
    name_headers: Vec<HeaderName>,
    email_headers: Vec<HeaderName>,
    case: LetterCase,
    clock: Clock,
}

impl RequestHeader {
    pub fn new(config: &RequestHeaderConfig, settings: &External, clock: &Clock) -> Result<Self, String> {
        if settings.ca.is_empty() {
            return Err("requestHeader.ca is required: without it, anybody could send the headers".into());
        }
        let authority = ProxyAuthority::from_pem(&settings.ca).map_err(|_| "requestHeader.ca holds no certificate")?;
        let example = Url::parse("https://issuer.invalid/oauth/authorize").map_err(|error| error.to_string())?;
        for (field, template) in [("loginURL", &config.login_url), ("challengeURL", &config.challenge_url)] {
            if !template.is_empty() && expand(template, &example).is_none() {
                return Err(format!("requestHeader.{field} must be an http or https URL"));
            }
        }
        let id_headers = parse_header_names("headers", &config.headers)?;
        if id_headers.is_empty() {
            return Err("requestHeader.headers must name a header".into());
        }
        Ok(Self {
            config: config.clone(),
            ca: settings.ca.clone(),
            authority,
            id_headers,
            username_headers: parse_header_names("preferredUsernameHeaders", &config.preferred_username_headers)?,
            name_headers: parse_header_names("nameHeaders", &config.name_headers)?,
            email_headers: parse_header_names("emailHeaders", &config.email_headers)?,
            case: settings.extras.letter_case,
            clock: clock.clone(),
        })
    }
}

fn parse_header_names(field: &str, names: &[String]) -> Result<Vec<HeaderName>, String> {
    let parse = |name: &str| name.parse().map_err(|_| format!("requestHeader.{field}: {name:?} is not a header name"));
    names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).map(parse).collect()
}

/// Returns the value of the first of `names` that has one, or an empty value if none has.
///
/// Returns `None` if a header has two different values. The proxy has then added its own header to one that the caller
/// sent, and there is no telling which is which.
fn first_value<'a>(headers: &[(&str, &'a [u8])], names: &[HeaderName]) -> Option<&'a [u8]> {
    for name in names {
        let mut values = headers.iter().filter(|(sent, _)| *sent == name.as_str()).map(|&(_, value)| value);
        let Some(first) = values.next() else { continue };
        if values.any(|other| other != first) {
            return None;
        }
        if !first.is_empty() {
            return Some(first);
        }
    }
    Some(&[])
}

/// Fills in the placeholders in the query of `loginURL` or `challengeURL`. `authorize` is the URL that was requested.
fn expand(template: &str, authorize: &Url) -> Option<Url> {
    if template.is_empty() {
        return None;
    }
    let mut url = authorize.join(template).ok()?;
    if !matches!(url.scheme(), "http" | "https") {
        return None;
    }
    if let Some(query) = url.query() {
        // `${query}` is inserted without encoding. It goes last, so that placeholders inside it are not expanded.
        let expanded = query
            .replace("${url}", &form_encode(authorize.as_str()))
            .replace("${server-relative-url}", &form_encode(&authorize[Position::BeforePath..]))
            .replace("${query}", authorize.query().unwrap_or_default());
        url.set_query(Some(&expanded));
    }
    Some(url)
}

impl Provider for RequestHeader {
    fn front_proxy(&self) -> Option<&dyn FrontProxy> {
        Some(self)
    }
}

impl FrontProxy for RequestHeader {
    fn authority(&self) -> &str {
        &self.ca
    }

    fn identify(&self, chain: &[CertificateDer<'static>], headers: &[(&str, &[u8])]) -> Option<Account> {
        if !self.authority.accepts(chain, &self.config.client_common_names, self.clock.now()) {
            return None;
        }
        // The ID and the user name must be valid UTF-8. Replacing invalid bytes could give two people the same name.
        let id = str::from_utf8(first_value(headers, &self.id_headers)?).ok()?;
        let username = str::from_utf8(first_value(headers, &self.username_headers)?).ok()?;
        if id.is_empty() {
            return None;
        }
        let for_display = |names| String::from_utf8_lossy(first_value(headers, names).unwrap_or_default()).into_owned();
        let account = Account {
            id: id.to_owned(),
            preferred_username: username.to_owned(),
            name: for_display(&self.name_headers),
            email: for_display(&self.email_headers),
            ..Account::default()
        };
        Some(normalize_name_or_id(account, self.case))
    }

    fn login_url(&self, authorize: &Url) -> Option<Url> {
        expand(&self.config.login_url, authorize)
    }

    fn challenge_url(&self, authorize: &Url) -> Option<Url> {
        expand(&self.config.challenge_url, authorize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_query_of_a_url_is_filled_in_and_only_once() {
        let authorize = Url::parse("https://a.example/oauth/authorize?x=1&y=${url}").unwrap();
        for (template, expected) in [
            ("https://p.example/in?${query}", "https://p.example/in?x=1&y=${url}"),
            (
                "/in?to=${server-relative-url}",
                "https://a.example/in?to=%2Foauth%2Fauthorize%3Fx%3D1%26y%3D%24%7Burl%7D",
            ),
            (
                "https://p.example/?to=${url}",
                "https://p.example/?to=https%3A%2F%2Fa.example%2Foauth%2Fauthorize%3Fx%3D1%26y%3D%24%7Burl%7D",
            ),
            ("https://p.example/${query}", "https://p.example/$%7Bquery%7D"),
        ] {
            assert_eq!(expand(template, &authorize).unwrap().as_str(), expected);
        }
        assert_eq!((expand("", &authorize), expand("javascript:alert(1)", &authorize)), (None, None));
    }
}
