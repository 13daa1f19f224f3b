//! Finds out who is at the issuer: by password, or by the session that a password earned.

use super::Call;
use super::mapping::{MappingError, MappingFault};
use super::problem::Problem;
use crate::net::credentials;
use crate::replica::Outage;
use crate::settings::{LoginProvider, Yields};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderMap;
use portcullis_api::Secret;
use portcullis_api::user::User;
use portcullis_api::well_known::KUBEADMIN_USER;
use serde::{Deserialize, Serialize};

/// As in OpenShift: the one account that is always cluster-admin cannot have a short password.
const MIN_KUBEADMIN_PASSWORD: usize = 23;

/// A User, or the bootstrap administrator with its fingerprint as UID.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Person {
    pub name: String,
    pub uid: String,
}

impl Person {
    pub fn is_kubeadmin(&self) -> bool {
        self.name == KUBEADMIN_USER
    }
}

pub(super) enum Attempt {
    Known(Person),
    Anonymous,
    /// The password was right, but no User can be given.
    Unmapped(MappingFault),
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
    /// Basic credentials, when present, decide alone: a wrong password never falls back on a session.
    pub(super) async fn authenticate(&self, only: Option<&LoginProvider>) -> Result<Attempt, Problem> {
        if let Some((name, password)) = basic_credentials(&self.headers)? {
            let providers = only.map_or(self.settings.providers.as_slice(), std::slice::from_ref);
            return Ok(self.check_password(providers, &name, &password).await?);
        }
        Ok(match self.session() {
            Some(person) if self.still_exists(&person).await? => Attempt::Known(person),
            _ => Attempt::Anonymous,
        })
    }

    pub(super) async fn check_password(
        &self,
        providers: &[LoginProvider],
        name: &str,
        password: &Secret,
    ) -> Result<Attempt, Outage> {
        for provider in providers {
            if matches!(provider.yields, Yields::Kubeadmin { .. }) && password.expose().len() < MIN_KUBEADMIN_PASSWORD {
                continue;
            }
            let Some(passwords) = provider.source.passwords() else { continue };
            let credentials = portcullis_providers::Credentials { name, password, suspicion: 0 };
            let portcullis_providers::Verdict::Accepted(account) = passwords.check(credentials).await? else {
                continue;
            };
            let mapped = match &provider.yields {
                Yields::Kubeadmin { fingerprint } => {
                    Ok(Person { name: KUBEADMIN_USER.to_owned(), uid: fingerprint.clone() })
                }
                Yields::Users(method) => {
                    self.issuer.mapper.person_for(self.store(), &provider.name, *method, &account).await
                }
            };
            return match mapped {
                Ok(person) => Ok(Attempt::Known(person)),
                Err(MappingError::Store(error)) => Err(error.into()),
                Err(MappingError::Fault(fault)) => {
                    tracing::warn!(fault = ?fault.to_string(), "a login was refused after the right password");
                    Ok(Attempt::Unmapped(fault))
                }
            };
        }
        // The name is not logged: people type passwords into the wrong field.
        tracing::debug!("a password was refused");
        Ok(Attempt::Anonymous)
    }

    /// For someone who has already authenticated. Another replica may have made their User a moment ago.
    pub(super) async fn still_exists(&self, person: &Person) -> Result<bool, portcullis_store::Error> {
        if person.is_kubeadmin() {
            return Ok(self.settings.policy().kubeadmin == Some(&person.uid));
        }
        if self.store().index()?.has_user(&person.name, &person.uid) {
            return Ok(true);
        }
        let user = self.store().fetch::<User>(&person.name).await?;
        Ok(user.is_some_and(|user| user.metadata.is_live() && user.metadata.uid == person.uid))
    }
}
