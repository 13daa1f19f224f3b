//! A proxy in front that names the person in headers. They count only with the proxy's client certificate.

use crate::remote::account::with_typed_id;
use crate::{Account, FrontProxy, Provider};
use http::HeaderName;
use portcullis_api::config::RequestHeaderConfig;
use portcullis_api::provider::External;
use portcullis_api::provider_options::LetterCase;
use portcullis_clock::Clock;
use portcullis_pki::tls::ProxyAuthority;
use rustls::pki_types::CertificateDer;
use url::{Position, Url, form_urlencoded};

pub(crate) struct RequestHeader {
    config: RequestHeaderConfig,
    ca: String,
    authority: ProxyAuthority,
    id: Vec<HeaderName>,
    preferred_username: Vec<HeaderName>,
    name: Vec<HeaderName>,
    email: Vec<HeaderName>,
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
        let id = header_names("headers", &config.headers)?;
        if id.is_empty() {
            return Err("requestHeader.headers must name a header".into());
        }
        Ok(Self {
            config: config.clone(),
            ca: settings.ca.clone(),
            authority,
            id,
            preferred_username: header_names("preferredUsernameHeaders", &config.preferred_username_headers)?,
            name: header_names("nameHeaders", &config.name_headers)?,
            email: header_names("emailHeaders", &config.email_headers)?,
            case: settings.extras.letter_case,
            clock: clock.clone(),
        })
    }
}

fn header_names(field: &str, names: &[String]) -> Result<Vec<HeaderName>, String> {
    let parse = |name: &str| name.parse().map_err(|_| format!("requestHeader.{field}: {name:?} is not a header name"));
    names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).map(parse).collect()
}

/// The first of these headers that has a value. `None` if it has two: the proxy has then added its own to a caller's.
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

fn expand(template: &str, authorize: &Url) -> Option<Url> {
    let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let mut url =
        authorize.join(template).ok().filter(|url| !template.is_empty() && matches!(url.scheme(), "http" | "https"))?;
    // The caller's own text goes in last, so that nothing in it is expanded.
    let query = url.query().map(|query| {
        query
            .replace("${url}", &escape(authorize.as_str()))
            .replace("${server-relative-url}", &escape(&authorize[Position::BeforePath..]))
            .replace("${query}", authorize.query().unwrap_or_default())
    });
    url.set_query(query.as_deref());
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
        if !self.authority.vouches_for(chain, &self.config.client_common_names, self.clock.now()) {
            return None;
        }
        // Replacing bytes that are not UTF-8 could give two people one name.
        let exact = |names| String::from_utf8(first_value(headers, names)?.to_vec()).ok();
        let loose = |names| String::from_utf8_lossy(first_value(headers, names).unwrap_or_default()).into_owned();
        let account = Account {
            id: exact(&self.id).filter(|id| !id.is_empty())?,
            preferred_username: exact(&self.preferred_username)?,
            name: loose(&self.name),
            email: loose(&self.email),
            ..Account::default()
        };
        Some(with_typed_id(account, self.case))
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
