//! Turns a bearer token into a user. The webhook, the gateway and the API listener all decide here.

use crate::replica::{Outage, Replica};
use crate::settings::Settings;
use jiff::Timestamp;
use portcullis_api::scope;
use portcullis_api::well_known::{CANARY_USER, KUBEADMIN_USER, SCOPES_EXTRA};
use portcullis_pki::seal::{CANARY_PREFIX, Purpose};
use portcullis_pki::token::object_name;
use portcullis_store::{Refusal, Session};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub(crate) const STOOD_DOWN: &str = "the cluster's built-in login is turned off";

/// A user, as Kubernetes' reviews spell one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct UserInfo {
    pub username: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    pub groups: Vec<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Rejection {
    #[error(transparent)]
    Token(#[from] Refusal),
    #[error("scoped tokens are refused until every API server is shown to enforce scopes")]
    ScopesUnenforced,
    #[error("{STOOD_DOWN}")]
    StoodDown,
}

impl Replica {
    pub async fn review(&self, token: &str) -> Result<Result<UserInfo, Rejection>, Outage> {
        let settings = self.settings()?;
        if settings.bundle.stood_down {
            return Ok(Err(Rejection::StoodDown));
        }
        if let Some(sealed) = token.strip_prefix(CANARY_PREFIX) {
            // A canary proves that real tokens would work, so it fails when they would.
            drop(self.store.index()?);
            let opened = settings.sealer.open::<()>(Purpose::Canary, sealed, Timestamp::now());
            return Ok(opened.map(|()| canary()).ok_or(Refusal::Unknown.into()));
        }
        let Some(name) = object_name(token) else { return Ok(Err(Refusal::Unknown.into())) };
        let verdict = self.store.review(&name, settings.policy()).await?;
        Ok(admit(&settings, verdict).map(user_of))
    }

    /// Whether a token that was good still is, by its object's name. When that cannot be known, it is not.
    pub fn is_still_good(&self, name: &str) -> bool {
        self.settings().is_ok_and(|settings| {
            self.store.review_known(name, settings.policy()).is_ok_and(|verdict| admit(&settings, verdict).is_ok())
        })
    }
}

fn admit(settings: &Settings, verdict: Result<Session, Refusal>) -> Result<Session, Rejection> {
    let session = verdict?;
    if settings.bundle.stood_down {
        return Err(Rejection::StoodDown);
    }
    // An API server without the scope webhook would give a scoped token all of its user's rights.
    if scope::is_restricted(&session.token.scopes) && !settings.bundle.scopes_enforced {
        return Err(Rejection::ScopesUnenforced);
    }
    Ok(session)
}

fn user_of(Session { token, groups }: Session) -> UserInfo {
    let uid = if token.user_name == KUBEADMIN_USER { String::new() } else { token.user_uid.clone() };
    let extra = BTreeMap::from([(SCOPES_EXTRA.to_owned(), token.scopes.clone())]);
    UserInfo { username: token.user_name.clone(), uid, groups, extra }
}

fn canary() -> UserInfo {
    let extra = BTreeMap::from([(SCOPES_EXTRA.to_owned(), vec![scope::INFO.to_owned()])]);
    UserInfo { username: CANARY_USER.to_owned(), extra, ..UserInfo::default() }
}
