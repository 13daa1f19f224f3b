//! Turns a bearer token into a user. The webhook, the gateway and the API listener all decide here.

use crate::endings::{Ending, Login};
use crate::replica::{Outage, Replica};
use crate::settings::Settings;
use jiff::Timestamp;
use portcullis_api::installation::Attachment;
use portcullis_api::oauth::{OAuthAccessToken, Renewal};
use portcullis_api::scope;
use portcullis_api::well_known::{CANARY_USER, KUBEADMIN_USER, SCOPES_EXTRA};
use portcullis_pki::seal::{CANARY_PREFIX, Purpose};
use portcullis_store::{Claim, Refusal, Session};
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
    #[error("it was revoked, or has expired")]
    Revoked,
    #[error(transparent)]
    Ended(#[from] Ending),
    #[error("the token was given to an application, and is not meant for the cluster")]
    NotForCluster,
    #[error("{STOOD_DOWN}")]
    StoodDown,
}

/// Who will hold a request to the token's scopes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Enforcer {
    ApiServer,
    ThisReplica,
}

impl Settings {
    pub fn is_canary(&self, token: &str) -> bool {
        let sealed = token.strip_prefix(CANARY_PREFIX);
        sealed.and_then(|sealed| self.sealer.open::<()>(Purpose::Canary, sealed, Timestamp::now())).is_some()
    }

    /// For what passes through the gateway.
    pub fn enforcer(&self) -> Enforcer {
        if self.attachment() == Attachment::Impersonate { Enforcer::ThisReplica } else { Enforcer::ApiServer }
    }

    fn admit(&self, verdict: Result<Session, Refusal>) -> Result<Session, Rejection> {
        let session = verdict?;
        if self.bundle.stood_down {
            return Err(Rejection::StoodDown);
        }
        let login = Login::of(session.outline(), session.created_second());
        match self.sources.ending(login, session.user.as_deref(), Timestamp::now().as_second()) {
            Some(ending) => Err(ending.into()),
            None => Ok(session),
        }
    }

    fn admit_to_cluster(&self, session: Session, enforcer: Enforcer) -> Result<Session, Rejection> {
        let scopes = &session.outline().scopes;
        scope::for_cluster(scopes).next().ok_or(Rejection::NotForCluster)?;
        // An API server without the scope webhook would give a scoped token all of its user's rights.
        if scope::is_restricted(scopes) && enforcer == Enforcer::ApiServer && !self.bundle.scopes_enforced {
            return Err(Rejection::ScopesUnenforced);
        }
        Ok(session)
    }
}

impl Replica {
    /// As a credential for the cluster.
    pub async fn review(&self, token: &str, enforcer: Enforcer) -> Result<Result<UserInfo, Rejection>, Outage> {
        let settings = self.settings()?;
        if settings.bundle.stood_down {
            return Ok(Err(Rejection::StoodDown));
        }
        if settings.is_canary(token) {
            // A canary proves that real tokens would work, so it fails when they would.
            drop(self.store.index()?);
            return Ok(Ok(canary()));
        }
        let outcome = self.session(&settings, Claim::of(token)).await;
        let outcome = outcome.map(|verdict| Ok(user_of(settings.admit_to_cluster(verdict?, enforcer)?)));
        self.metrics.count_review(&outcome);
        outcome
    }

    /// For the issuer, whatever the token is meant for.
    pub async fn session(
        &self,
        settings: &Settings,
        claim: Option<Claim>,
    ) -> Result<Result<Session, Rejection>, Outage> {
        let Some(claim) = claim else { return Ok(Err(Refusal::Unknown.into())) };
        Ok(settings.admit(self.store.review(&claim, settings.policy()).await?))
    }

    /// Whether a token that was good still is, by its object's name. When that cannot be known, it is not.
    pub fn is_still_good(&self, name: &str) -> bool {
        self.settings().is_ok_and(|settings| {
            let verdict = self.store.review_known(&Claim::established(name), settings.policy());
            let Some(session) = verdict.ok().and_then(|verdict| settings.admit(verdict).ok()) else { return false };
            let token = session.token();
            let now = Timestamp::now().as_second();
            self.streaming_sessions.note(&token, now);
            !is_overdue(&token, settings.bundle.token_max_age_seconds.into(), now)
                && settings.admit_to_cluster(session, settings.enforcer()).is_ok()
        })
    }
}

/// Some accounts cannot be checked again. Without a refresh, a session's streams last no longer than a plain token's.
fn is_overdue(token: &OAuthAccessToken, longest: i64, now: i64) -> bool {
    let end = |renewal: &Renewal| {
        renewal.access_tokens.iter().map(|it| it.expires_at).fold(renewal.renewed_at + longest, i64::max)
    };
    longest > 0 && token.renewal.as_deref().is_some_and(|renewal| now >= end(renewal))
}

impl UserInfo {
    /// `None` unless the user came with a token that carries less than their rights.
    pub fn restricting_scopes(&self) -> Option<&[String]> {
        self.extra.get(SCOPES_EXTRA).map(Vec::as_slice).filter(|scopes| scope::is_restricted(scopes))
    }
}

fn user_of(session: Session) -> UserInfo {
    let token = session.outline();
    let uid = if token.user_name == KUBEADMIN_USER { String::new() } else { token.user_uid.clone() };
    let extra = BTreeMap::from([(SCOPES_EXTRA.to_owned(), scope::for_cluster(&token.scopes).cloned().collect())]);
    UserInfo { username: token.user_name.clone(), uid, extra, groups: session.groups }
}

fn canary() -> UserInfo {
    let extra = BTreeMap::from([(SCOPES_EXTRA.to_owned(), vec![scope::INFO.to_owned()])]);
    UserInfo { username: CANARY_USER.to_owned(), extra, ..UserInfo::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use portcullis_api::oauth::SessionToken;

    #[test]
    fn a_session_that_stops_renewing_keeps_its_streams_only_as_long_as_a_plain_token_would() {
        let access_tokens = vec![SessionToken { name: String::new(), expires_at: 1900 }];
        let renewal = Some(Box::new(Renewal { renewed_at: 1000, access_tokens, ..Renewal::default() }));
        let session = OAuthAccessToken { renewal, ..OAuthAccessToken::default() };
        for (longest, now, expected) in [(3600, 4599, false), (3600, 4600, true), (60, 1899, false), (0, 9999, false)] {
            assert_eq!(is_overdue(&session, longest, now), expected, "{longest} {now}");
        }
        assert!(!is_overdue(&OAuthAccessToken::default(), 3600, 9999));
    }
}
