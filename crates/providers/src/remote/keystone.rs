//! OpenStack's identity service: a password is right if it yields an unscoped token.

use crate::remote::account::{accept, is_plausible};
use crate::remote::answers::{Answers, Subject};
use crate::remote::gate::Gate;
use crate::remote::http_client::{Answer, Remote, https_url, origin, under};
use crate::{Account, Credentials, PasswordProvider, Pending, Provider, Verdict};
use http::{Method, StatusCode};
use portcullis_api::config::KeystoneConfig;
use portcullis_api::provider::{Egress, External};
use portcullis_api::provider_options::LetterCase;
use serde_json::{Value, json};
use url::Url;

/// Marks a refusal in which the password was right, but is not enough.
const RECEIPT_HEADER: &str = "openstack-auth-receipt";

pub(crate) struct Keystone {
    api: Url,
    domain: String,
    case: LetterCase,
    remote: Remote,
    gate: Gate,
    answers: Answers,
}

impl Keystone {
    pub fn new(config: &KeystoneConfig, settings: &External, egress: &Egress) -> Result<Self, String> {
        let api = version_3(https_url("keystone.url", &config.remote.url)?);
        if config.domain_name.is_empty() {
            return Err("keystone.domainName is required".into());
        }
        let (remote, gate) = (Remote::new(settings, egress), Gate::new(origin(&api)));
        Ok(Self {
            api,
            domain: config.domain_name.clone(),
            case: settings.extras.letter_case,
            remote,
            gate,
            answers: Answers::default(),
        })
    }

    async fn ask(&self, credentials: Credentials<'_>) -> Result<Verdict, String> {
        if !is_plausible(credentials) {
            return Ok(Verdict::Refused);
        }
        let user = json!({"name": credentials.name, "password": credentials.password, "domain": {"name": self.domain}});
        let body = json!({"auth": {"identity": {"methods": ["password"], "password": {"user": user}}}});
        let answer = self.remote.send(Method::POST, &under(&self.api, "auth/tokens"), |post| post.json(&body)).await?;
        if answer.status == StatusCode::UNAUTHORIZED {
            return Ok(match answer.headers.contains_key(RECEIPT_HEADER) {
                true => Verdict::Denied("Keystone asks for a second factor, which cannot be given here".into()),
                false => Verdict::Refused,
            });
        }
        // A stranger can cause an error with an odd name, but never a success.
        if !answer.status.is_success() {
            return Err(answer.unexpected());
        }
        self.answers.note(Subject::Account(credentials.name), self.read_token(&answer, credentials.name))
    }

    fn read_token(&self, answer: &Answer, typed_name: &str) -> Result<Verdict, String> {
        let token: Value = answer.json()?;
        let id = token.pointer("/token/user/id").and_then(Value::as_str).filter(|id| !id.is_empty());
        let id = id.ok_or_else(|| answer.fault("its token names no user"))?.to_owned();
        // On MySQL, Keystone finds an account whatever the case and the accents, so what was typed may be another's name.
        let name = token.pointer("/token/user/name").and_then(Value::as_str).unwrap_or(typed_name);
        Ok(accept(Account { id, preferred_username: name.to_owned(), ..Account::default() }, self.case))
    }
}

/// The URL may end in any version of the API, or in none.
fn version_3(mut url: Url) -> Url {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let base: Vec<&str> =
        url.path().split('/').take_while(|part| !part.strip_prefix('v').is_some_and(is_number)).collect();
    url.set_path(&base.join("/"));
    url.set_query(None);
    under(&url, "v3")
}

impl Provider for Keystone {
    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        Some(self)
    }

    fn probe(&self) -> Pending<'_, ()> {
        self.gate.probe(async {
            self.remote.get(&under(&self.api, "")).await?.json::<Value>()?;
            self.answers.standing()
        })
    }
}

impl PasswordProvider for Keystone {
    fn check<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Verdict> {
        self.gate.login(credentials.suspicion, self.ask(credentials))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_may_name_any_version_or_none() {
        for (path, api) in [("", "/v3"), ("/v3/", "/v3"), ("/v2.0", "/v3"), ("/vault/v3/auth?x", "/vault/v3")] {
            let url = version_3(Url::parse(&format!("https://keystone.example{path}")).unwrap());
            assert_eq!(url.as_str(), format!("https://keystone.example{api}"));
        }
    }
}
