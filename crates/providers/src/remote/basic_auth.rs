//! The BasicAuth provider: a server that checks an HTTP Basic header, and describes the account in JSON.

use super::account::{is_safe_to_send, normalize_name_or_id};
use super::http_client::HttpClient;
use super::limiter::Limiter;
use super::login_failures::{Cause, LoginFailures};
use super::message::quoted;
use super::urls::{origin, parse_https_url};
use crate::contract::{Account, Credentials, PasswordProvider, Pending, Provider, Verdict};
use http::{Method, StatusCode};
use portcullis_api::config::RemoteConfig;
use portcullis_api::provider::{Egress, External};
use portcullis_api::provider_options::LetterCase;
use portcullis_clock::Clock;
use serde_json::{Map, Value};
use url::Url;

pub(super) struct BasicAuth {
    url: Url,
    case: LetterCase,
    http: HttpClient,
    limiter: Limiter,
    login_failures: LoginFailures,
}

/// The server's JSON. Its keys match in any case, because these servers were written for a Go client, which allows
/// that.
struct Body(Map<String, Value>);

impl Body {
    fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    fn text(&self, key: &str) -> String {
        self.get(key).and_then(Value::as_str).unwrap_or_default().to_owned()
    }
}

impl BasicAuth {
    pub fn new(config: &RemoteConfig, settings: &External, egress: &Egress, clock: &Clock) -> Result<Self, String> {
        let url = parse_https_url("basicAuth.url", &config.url)?;
        Ok(Self {
            case: settings.extras.letter_case,
            http: HttpClient::new(settings, egress),
            limiter: Limiter::new(origin(&url)),
            login_failures: LoginFailures::new(clock),
            url,
        })
    }

    async fn log_in(&self, credentials: Credentials<'_>) -> Result<Verdict, String> {
        let Credentials { name, password, .. } = credentials;
        // If the name had a colon, the server would read the rest of the name as the start of the password.
        if !is_safe_to_send(credentials) || name.contains(':') {
            return Ok(Verdict::Refused);
        }
        let response =
            self.http.send(Method::GET, &self.url, |request| request.basic_auth(name, Some(password.expose()))).await?;
        if response.status == StatusCode::UNAUTHORIZED {
            return Ok(Verdict::Refused);
        }

        // The next two errors are not recorded as failures, because some servers answer a wrong password in these ways.
        let body = Body(response.json_of_any_status().unwrap_or_default());
        if body.get("error").is_some_and(|error| !error.is_null() && error != "") {
            let error = body.text("error").replace(password.expose(), "<hidden>");
            return Err(response.error(&format!("it reports the error {}", quoted(&error))));
        }
        if response.status != StatusCode::OK {
            return Err(response.unexpected_status());
        }

        let account = Account {
            id: body.text("sub"),
            preferred_username: body.text("preferred_username"),
            name: body.text("name"),
            email: body.text("email"),
            ..Account::default()
        };
        let outcome = if account.id.is_empty() {
            Err(response.error("its answer is not JSON with a string in sub"))
        } else {
            Ok(Verdict::Accepted(normalize_name_or_id(account, self.case)))
        };
        self.login_failures.record_outcome(Cause::Account(name), &outcome);
        outcome
    }
}

impl Provider for BasicAuth {
    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        Some(self)
    }

    fn probe(&self) -> Pending<'_, ()> {
        self.limiter.run_probe(async {
            let response = self.http.get(&self.url).await?;
            // Servers answer a request without credentials in many ways. Only these statuses surely mean "down".
            if matches!(response.status.as_u16(), 404 | 502..=504) {
                return Err(response.unexpected_status());
            }
            self.login_failures.check_health()
        })
    }
}

impl PasswordProvider for BasicAuth {
    fn check<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Verdict> {
        self.limiter.run(credentials.queue_rank, self.log_in(credentials))
    }
}
