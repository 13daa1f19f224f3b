//! The Keystone provider, for OpenStack's identity service. A password is right if Keystone issues a token for it.

use super::account::{is_safe_to_send, normalize_and_accept};
use super::http_client::{HttpClient, Response};
use super::limiter::Limiter;
use super::login_failures::{Cause, LoginFailures};
use super::urls::{append_path, origin, parse_https_url};
use crate::contract::{Account, Credentials, PasswordProvider, Pending, Provider, Verdict};
use http::{Method, StatusCode};
use portcullis_api::config::KeystoneConfig;
use portcullis_api::provider::{Egress, External};
use portcullis_api::provider_options::LetterCase;
use portcullis_clock::Clock;
use serde_json::{Value, json};
use url::Url;

/// Keystone adds this header to a 401 when the password was right, but the account needs a second factor too.
const RECEIPT_HEADER: &str = "openstack-auth-receipt";

pub(super) struct Keystone {
    api: Url,
    domain: String,
    case: LetterCase,
    http: HttpClient,
    limiter: Limiter,
    login_failures: LoginFailures,
}

impl Keystone {
    pub fn new(config: &KeystoneConfig, settings: &External, egress: &Egress, clock: &Clock) -> Result<Self, String> {
        let api = v3_api_url(parse_https_url("keystone.url", &config.remote.url)?);
        if config.domain_name.is_empty() {
            return Err("keystone.domainName is required".into());
        }
        Ok(Self {
            domain: config.domain_name.clone(),
            case: settings.extras.letter_case,
            http: HttpClient::new(settings, egress),
            limiter: Limiter::new(origin(&api)),
            login_failures: LoginFailures::new(clock),
            api,
        })
    }

    async fn log_in(&self, credentials: Credentials<'_>) -> Result<Verdict, String> {
        if !is_safe_to_send(credentials) {
            return Ok(Verdict::Refused);
        }
        let user = json!({"name": credentials.name, "password": credentials.password, "domain": {"name": self.domain}});
        let body = json!({"auth": {"identity": {"methods": ["password"], "password": {"user": user}}}});
        let url = append_path(&self.api, "auth/tokens");
        let response = self.http.send(Method::POST, &url, |request| request.json(&body)).await?;
        if response.status == StatusCode::UNAUTHORIZED {
            if response.headers.contains_key(RECEIPT_HEADER) {
                return Ok(Verdict::Denied("Keystone asks for a second factor, which cannot be given here".into()));
            }
            return Ok(Verdict::Refused);
        }
        // An error status is not recorded as a failure, because anyone can provoke one with an odd name.
        if !response.status.is_success() {
            return Err(response.unexpected_status());
        }
        let outcome = self.read_token(&response, credentials.name);
        self.login_failures.record_outcome(Cause::Account(credentials.name), &outcome);
        outcome
    }

    fn read_token(&self, response: &Response, typed_name: &str) -> Result<Verdict, String> {
        let token: Value = response.json()?;
        let id = token.pointer("/token/user/id").and_then(Value::as_str).unwrap_or_default();
        if id.is_empty() {
            return Err(response.error("its token names no user"));
        }
        // On MySQL, Keystone ignores case and accents when it looks for an account. The name that was typed could thus
        // be someone else's, so the name in the token is preferred.
        let name = token.pointer("/token/user/name").and_then(Value::as_str).unwrap_or(typed_name);
        let account = Account { id: id.to_owned(), preferred_username: name.to_owned(), ..Account::default() };
        Ok(normalize_and_accept(account, self.case))
    }
}

/// Returns the URL of version 3 of the API. The configured URL may name any version, or none.
fn v3_api_url(mut url: Url) -> Url {
    let before_version: Vec<&str> = url.path().split('/').take_while(|segment| !is_version(segment)).collect();
    url.set_path(&before_version.join("/"));
    url.set_query(None);
    append_path(&url, "v3")
}

/// Recognizes a path segment such as `v3` or `v2.0`.
fn is_version(segment: &str) -> bool {
    let Some(number) = segment.strip_prefix('v') else { return false };
    !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}

impl Provider for Keystone {
    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        Some(self)
    }

    fn probe(&self) -> Pending<'_, ()> {
        self.limiter.run_probe(async {
            self.http.get(&append_path(&self.api, "")).await?.json::<Value>()?;
            self.login_failures.check_health()
        })
    }
}

impl PasswordProvider for Keystone {
    fn check<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Verdict> {
        self.limiter.run(credentials.queue_rank, self.log_in(credentials))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_may_name_any_version_or_none() {
        for (path, api) in [("", "/v3"), ("/v3/", "/v3"), ("/v2.0", "/v3"), ("/vault/v3/auth?x", "/vault/v3")] {
            let url = v3_api_url(Url::parse(&format!("https://keystone.example{path}")).unwrap());
            assert_eq!(url.as_str(), format!("https://keystone.example{api}"));
        }
    }
}
