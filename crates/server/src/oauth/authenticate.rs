//! Finds out who is at the issuer: by a front proxy's word, by password, or by the session that a login earned.

use super::Call;
use super::mapping::identity_name;
use super::mapping_fault::{MappingError, MappingFault};
use super::problem::Problem;
use crate::audit::{Decision, Event, Facts};
use crate::endings::Login;
use crate::groups;
use crate::login_provider::{LoginProvider, Yields};
use crate::net::credentials;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderMap;
use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_api::user::User;
use portcullis_api::well_known::KUBEADMIN_USER;
use portcullis_providers::{Account, MAX_RENEWAL_BYTES, Verdict};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A User, or the bootstrap administrator with its fingerprint as UID.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Person {
    pub name: String,
    pub uid: String,
    pub identity: String,
    /// What lets the provider check the account again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renewal: Option<Secret>,
    /// The fingerprint of the password that they gave.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub password: String,
    /// When they logged in, in seconds since the epoch.
    pub at: i64,
}

impl Person {
    pub fn is_kubeadmin(&self) -> bool {
        self.name == KUBEADMIN_USER
    }
}

pub(super) enum Attempt {
    Known(Person),
    Anonymous,
    /// The provider accepted them, but no User can be given.
    Unmapped(MappingFault),
    /// The provider knows them, and says why they may not come in.
    Denied(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Basic,
    Form,
    Redirect,
    Header,
}

impl Method {
    pub fn word(self) -> &'static str {
        match self {
            Self::Basic => "basic",
            Self::Form => "form",
            Self::Redirect => "redirect",
            Self::Header => "header",
        }
    }
}

/// The name and password in an HTTP Basic header, if there is one.
pub(super) fn basic_credentials(headers: &HeaderMap) -> Result<Option<(String, Secret)>, Problem> {
    let Some(encoded) = credentials(headers, "Basic") else { return Ok(None) };
    let decoded = STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok()).map(Secret::from);
    let pair =
        decoded.and_then(|text| text.expose().split_once(':').map(|(name, rest)| (name.to_owned(), rest.into())));
    pair.map(Some)
        .ok_or_else(|| Problem::invalid_request("Basic credentials must be name:password, in UTF-8 and base64"))
}

impl Call {
    /// Credentials, when present, decide alone: a wrong password never falls back on a session.
    pub(super) async fn authenticate(&self, only: Option<&LoginProvider>) -> Result<Attempt, Problem> {
        // First, since a proxy that takes passwords passes them on, and they are meant for nobody else.
        if let Some((provider, account)) = self.vouched_for() {
            return self.conclude(provider, Method::Header, Verdict::Accepted(account)).await;
        }
        if let Some((name, password)) = basic_credentials(&self.headers)? {
            return self.check_password(only, Method::Basic, &name, &password).await;
        }
        Ok(match self.session() {
            Some(person) if self.still_exists(&person).await? => Attempt::Known(person),
            _ => Attempt::Anonymous,
        })
    }

    /// The account that a front proxy names, if this request comes from one.
    pub(super) fn vouched_for(&self) -> Option<(&LoginProvider, Account)> {
        let chain = self.peer.as_ref()?.chain();
        let headers: Vec<_> = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
        let mut providers = self.settings.providers.iter();
        providers.find_map(|provider| Some((&**provider, provider.source.front_proxy()?.identify(chain, &headers)?)))
    }

    /// Acts on a provider's verdict, and records the decision.
    pub(super) async fn conclude(
        &self,
        provider: &LoginProvider,
        method: Method,
        verdict: Verdict,
    ) -> Result<Attempt, Problem> {
        let identity = match (&verdict, &provider.yields) {
            (Verdict::Accepted(account), Yields::Users(_)) => identity_name(&provider.name, account),
            _ => String::new(),
        };
        let attempt = match verdict {
            Verdict::Accepted(account) => self.admit(provider, account).await,
            Verdict::Refused => Ok(Attempt::Anonymous),
            Verdict::Denied(why) => Ok(Attempt::Denied(why)),
        };
        let (decision, user) = match &attempt {
            Ok(Attempt::Known(person)) => (Decision::Allow, person.name.as_str()),
            Ok(Attempt::Anonymous | Attempt::Denied(_)) => (Decision::Deny("provider_denied"), ""),
            Ok(Attempt::Unmapped(fault)) => {
                tracing::warn!(fault = ?fault.to_string(), "a login was refused after its provider accepted it");
                (Decision::Deny(fault.reason()), "")
            }
            Err(problem) => (Decision::Error(problem.code), ""),
        };
        let facts =
            Facts { user, identity: &identity, provider: &provider.name, method: method.word(), ..Facts::default() };
        self.audit(Event::Login, decision, facts);
        attempt.map_err(Problem::audited)
    }

    async fn admit(&self, provider: &LoginProvider, account: Account) -> Result<Attempt, Problem> {
        let at = Timestamp::now().as_second();
        let method = match &provider.yields {
            Yields::Users(method) => *method,
            Yields::Kubeadmin { fingerprint } => {
                let (name, uid) = (KUBEADMIN_USER.to_owned(), fingerprint.clone());
                return Ok(Attempt::Known(Person { name, uid, at, ..Person::default() }));
            }
        };
        if let Some(fault) = groups::too_many(&account) {
            return Ok(Attempt::Denied(fault));
        }
        let person = match self.issuer.mapper.person_for(self, &provider.name, method, &account).await {
            Ok(person) => person,
            Err(MappingError::Outage(outage)) => return Err(outage.into()),
            Err(MappingError::Fault(fault)) => return Ok(Attempt::Unmapped(fault)),
        };
        if let Some(claims) = &account.groups {
            groups::record(&self.issuer.replica, &self.settings, provider, &person.name, claims).await?;
        }
        let renewal = account.renewal.filter(|renewal| renewal.expose().len() <= MAX_RENEWAL_BYTES);
        Ok(Attempt::Known(Person { renewal, password: account.password, at, ..person }))
    }

    /// For someone who has already authenticated. Another replica may have made their User a moment ago.
    pub(super) async fn still_exists(&self, person: &Person) -> Result<bool, portcullis_store::Error> {
        if person.is_kubeadmin() {
            return Ok(self.settings.policy().kubeadmin == Some(&person.uid));
        }
        let is_theirs = |user: &Arc<User>| user.metadata.is_live() && user.metadata.uid == person.uid;
        let indexed = self.store().index()?.live::<User>(&person.name).filter(is_theirs);
        let user = match indexed {
            Some(user) => Some(user),
            None => self.store().fetch::<User>(&person.name).await?.filter(is_theirs),
        };
        let Some(user) = user else { return Ok(false) };
        let login = Login { identity: &person.identity, password: &person.password, at: person.at };
        let index = self.store().index()?;
        Ok(self.settings.sources.ending(login, Some(&user), Timestamp::now().as_second()).is_none()
            && !index.is_removed(&person.name)
            && !index.is_retired(&person.identity, &person.password))
    }
}
