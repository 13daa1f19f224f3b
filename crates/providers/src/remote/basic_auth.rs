//! A server that takes a Basic header, and answers with the account in JSON.

use crate::remote::account::{is_plausible, with_typed_id};
use crate::remote::answers::{Answers, Subject};
use crate::remote::gate::Gate;
use crate::remote::http_client::{Remote, https_url, origin, quoted};
use crate::{Account, Credentials, PasswordProvider, Pending, Provider, Verdict};
use http::{Method, StatusCode};
use portcullis_api::config::RemoteConfig;
use portcullis_api::provider::{Egress, External};
use portcullis_api::provider_options::LetterCase;
use serde_json::{Map, Value};
use url::Url;

pub(crate) struct BasicAuth {
    url: Url,
    case: LetterCase,
    remote: Remote,
    gate: Gate,
    answers: Answers,
}

impl BasicAuth {
    pub fn new(config: &RemoteConfig, settings: &External, egress: &Egress) -> Result<Self, String> {
        let url = https_url("basicAuth.url", &config.url)?;
        let (remote, gate) = (Remote::new(settings, egress), Gate::new(origin(&url)));
        Ok(Self { url, case: settings.extras.letter_case, remote, gate, answers: Answers::default() })
    }

    async fn ask(&self, credentials: Credentials<'_>) -> Result<Verdict, String> {
        let Credentials { name, password, .. } = credentials;
        // The server would take what follows the colon for the start of the password.
        if !is_plausible(credentials) || name.contains(':') {
            return Ok(Verdict::Refused);
        }
        let answer =
            self.remote.send(Method::GET, &self.url, |get| get.basic_auth(name, Some(password.expose()))).await?;
        if answer.status == StatusCode::UNAUTHORIZED {
            return Ok(Verdict::Refused);
        }
        let fields: Map<String, Value> = answer.parse().unwrap_or_default();
        // Servers were written against Go, which ignores the case of JSON keys.
        let value = |wanted: &str| fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted)).map(|field| field.1);
        let text = |wanted| value(wanted).and_then(Value::as_str).unwrap_or_default().to_owned();
        if value("error").is_some_and(|error| !error.is_null() && error != "") {
            let error = text("error").replace(password.expose(), "<hidden>");
            return Err(answer.fault(&format!("it reports the error {}", quoted(&error))));
        }
        if answer.status != StatusCode::OK {
            return Err(answer.unexpected());
        }
        let account = Account {
            id: text("sub"),
            preferred_username: text("preferred_username"),
            name: text("name"),
            email: text("email"),
            ..Account::default()
        };
        // The faults above are not counted, since some servers answer a stranger's wrong password in those ways.
        let outcome = match account.id.is_empty() {
            true => Err(answer.fault("its answer is not JSON with a string in sub")),
            false => Ok(Verdict::Accepted(with_typed_id(account, self.case))),
        };
        self.answers.note(Subject::Account(name), outcome)
    }
}

impl Provider for BasicAuth {
    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        Some(self)
    }

    /// Servers answer a request without credentials in many ways, so only a sure sign counts as down.
    fn probe(&self) -> Pending<'_, ()> {
        self.gate.probe(async {
            let answer = self.remote.get(&self.url).await?;
            if matches!(answer.status.as_u16(), 404 | 502..=504) {
                Err(answer.unexpected())
            } else {
                self.answers.standing()
            }
        })
    }
}

impl PasswordProvider for BasicAuth {
    fn check<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Verdict> {
        self.gate.login(credentials.suspicion, self.ask(credentials))
    }
}
