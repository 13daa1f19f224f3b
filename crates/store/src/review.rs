//! Decides whether a token is good, from the index alone.

use crate::tokens::Packed;
use crate::{Error, Index, ProviderMark, Store, record};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClient};
use portcullis_api::user::User;
use portcullis_api::well_known::{CLUSTER_ADMINS_GROUP, KUBEADMIN_USER, OAUTH_GROUP};
use portcullis_api::{Kind, Object, names};
use portcullis_pki::token::{object_name, session_of};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

const LOOKUPS_PER_SECOND: NonZeroU32 = NonZeroU32::new(50).unwrap();
const LOOKUP_BURST: NonZeroU32 = NonZeroU32::new(100).unwrap();
/// With no lookup to spare, a token that was just issued still arrives through the watch.
const WATCH_PATIENCE: Duration = Duration::from_secs(1);

/// What a review needs from configuration.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy<'a> {
    /// Seconds, for clients that set none; 0 for none.
    pub inactivity_timeout: i32,
    /// The fingerprint of the bootstrap administrator's Secret, if there is one.
    pub kubeadmin: Option<&'a str>,
    /// The providers in force that give groups.
    pub vouching: &'a [ProviderMark],
}

/// What a caller holds.
#[derive(Clone, Debug)]
pub struct Claim {
    /// The name of the OAuthAccessToken.
    pub object: String,
    proof: Proof,
}

#[derive(Clone, Debug)]
enum Proof {
    /// The token that the object is named after.
    Own,
    /// One of a session's access tokens, by its hash.
    OfSession(String),
    /// It was shown earlier, or in another way.
    Established,
}

impl Claim {
    /// `None` if the token is not in our form.
    pub fn of(token: &str) -> Option<Self> {
        let name = object_name(token)?;
        Some(match session_of(token) {
            Some(session) => Self { object: session.to_owned(), proof: Proof::OfSession(name) },
            None => Self { object: name, proof: Proof::Own },
        })
    }

    /// For an open stream or a refresh token, which outlast any one access token of their session.
    pub fn established(object: &str) -> Self {
        Self { object: object.to_owned(), proof: Proof::Established }
    }
}

/// A good token, and its user's groups.
pub struct Session {
    token: Arc<Packed>,
    /// `None` for kubeadmin.
    pub user: Option<Arc<User>>,
    pub groups: Vec<String>,
    /// Of the token that was presented, in seconds since the epoch.
    pub expires_at: Option<i64>,
}

impl Session {
    /// Enough for a review, and free. See [`Index::outlines`] for what it lacks.
    pub fn outline(&self) -> &OAuthAccessToken {
        &self.token.common
    }

    pub fn created_second(&self) -> i64 {
        self.token.created_second()
    }

    pub fn token(&self) -> OAuthAccessToken {
        self.token.whole()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("token lookup failed")]
    Unknown,
    #[error("token is expired")]
    Expired,
    #[error("token timed out")]
    TimedOut,
    #[error("the token's user no longer exists")]
    UserGone,
    #[error("the token's Identity no longer leads to its user")]
    IdentityUnmapped,
    #[error("the password that the token came from has been changed")]
    PasswordRetired,
    #[error("the token's client no longer exists")]
    ClientGone,
}

pub(crate) fn lookup_budget() -> DefaultDirectRateLimiter {
    RateLimiter::direct(Quota::per_second(LOOKUPS_PER_SECOND).allow_burst(LOOKUP_BURST))
}

impl Store {
    /// Judges a token. An `Err` means that there is no answer, and must not be read as "no".
    ///
    /// Only a token that the index lacks causes a request, because another replica may have just issued it.
    pub async fn review(&self, claim: &Claim, policy: Policy<'_>) -> Result<Result<Session, Refusal>, Error> {
        match self.review_known(claim, policy)? {
            // Boxed, so that the usual review does not carry the state of a request to the cluster.
            Err(Refusal::Unknown) => Box::pin(self.look_up(claim, policy)).await,
            verdict => Ok(verdict),
        }
    }

    async fn look_up(&self, claim: &Claim, policy: Policy<'_>) -> Result<Result<Session, Refusal>, Error> {
        let name = &claim.object;
        if self.index()?.is_tombstone(name) {
            return Ok(Err(Refusal::Unknown));
        }
        if self.lookups.check().is_ok() {
            let Some(token) = self.fetch::<OAuthAccessToken>(name).await? else { return Ok(Err(Refusal::Unknown)) };
            if !self.reaches(record::revision(&token.metadata.resource_version)).await {
                return Err(Error::Stale);
            }
        } else {
            // A sleep, not a subscription: a flood of these must not wake on every change to the index.
            tokio::time::sleep(WATCH_PATIENCE).await;
            if let Err(Refusal::Unknown) = self.review_known(claim, policy)? {
                return Err(Error::LookupsExhausted);
            }
        }
        self.review_known(claim, policy)
    }

    /// The same for a token that this replica has already seen. Counts as use.
    pub fn review_known(&self, claim: &Claim, policy: Policy<'_>) -> Result<Result<Session, Refusal>, Error> {
        let now = Timestamp::now().as_second();
        let index = self.index()?;
        let verdict = judge(&index, claim, policy, now);
        if let Ok(Session { token, .. }) = &verdict
            && token.times_out_at().is_some()
            && let Some(client) = index.live::<OAuthClient>(&token.common.client_name)
        {
            self.activity.note_use(&claim.object, now, client.inactivity_timeout(policy.inactivity_timeout));
        }
        Ok(verdict)
    }
}

fn judge(index: &Index, claim: &Claim, policy: Policy<'_>, now: i64) -> Result<Session, Refusal> {
    let token =
        index.tokens.get(&claim.object).filter(|token| token.common.metadata.is_live()).ok_or(Refusal::Unknown)?;
    let own_end = match &claim.proof {
        Proof::Own if token.renewal.is_some() => return Err(Refusal::Unknown),
        Proof::Own | Proof::Established => None,
        Proof::OfSession(name) => Some(token.session_token(name).ok_or(Refusal::Unknown)?.expires_at),
    };
    let expires_at = own_end.into_iter().chain(token.expires_at()).min();
    if expires_at.is_some_and(|end| now >= end) {
        return Err(Refusal::Expired);
    }
    if token.times_out_at().is_some_and(|end| now >= end) {
        return Err(Refusal::TimedOut);
    }
    let OAuthAccessToken { client_name, client_uid, user_name, user_uid, identity, source, .. } = &*token.common;
    if !index.has_client(client_name, client_uid) {
        return Err(Refusal::ClientGone);
    }
    if user_name == KUBEADMIN_USER && policy.kubeadmin == Some(user_uid) {
        let groups = vec![CLUSTER_ADMINS_GROUP.to_owned()];
        return Ok(Session { token: token.clone(), user: None, groups, expires_at });
    }
    let user = index.live::<User>(user_name).filter(|user| user.metadata.uid == *user_uid);
    let user = user.filter(|_| user_name != KUBEADMIN_USER && !index.is_removed(user_name)).ok_or(Refusal::UserGone)?;
    if !identity.is_empty() && !user.identities.contains(identity) {
        return Err(Refusal::IdentityUnmapped);
    }
    if index.is_retired(identity, &source.password) {
        return Err(Refusal::PasswordRetired);
    }
    let mut groups = index.groups_in_force(user_name, policy.vouching);
    groups.push(OAUTH_GROUP.to_owned());
    Ok(Session { token: token.clone(), user: Some(user), groups, expires_at })
}

impl Index {
    /// Whether this very User exists, and not merely one of the same name.
    pub fn has_user(&self, name: &str, uid: &str) -> bool {
        self.live::<User>(name).is_some_and(|user| user.metadata.uid == uid)
    }

    /// Whether a token of this name was deleted so recently that its record remains.
    pub fn is_tombstone(&self, token_name: &str) -> bool {
        self.tombstones.contains_key(&record::name(Kind::OAuthAccessToken, token_name))
    }

    /// The session that has an access token of this name. This searches every token.
    pub fn session_with(&self, token_name: &str) -> Option<Object> {
        self.tokens.after("").find(|token| token.session_token(token_name).is_some()).map(|token| token.unpack())
    }

    /// Service accounts are not in the index. The server deletes the tokens of one that has gone.
    pub(crate) fn has_client(&self, name: &str, uid: &str) -> bool {
        names::service_account(name).is_some()
            || self.live::<OAuthClient>(name).is_some_and(|client| client.metadata.uid == uid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::tests::token;
    use serde_json::{Value, json};

    fn with_token(extra: Value) -> Index {
        let mut index = Index::seeded();
        index.put(Kind::OAuthAccessToken, token("t", 1000, extra));
        index
    }

    fn verdict(index: &Index, now: i64) -> Result<Vec<String>, Refusal> {
        judge(index, &Claim::established("t"), Policy { kubeadmin: Some("print"), ..Policy::default() }, now)
            .map(|session| session.groups)
    }

    #[test]
    fn a_token_ends_exactly_at_its_expiry_or_timeout() {
        for (field, refusal) in [("expiresIn", Refusal::Expired), ("inactivityTimeoutSeconds", Refusal::TimedOut)] {
            let index = with_token(json!({field: 300}));
            assert_eq!(verdict(&index, 1299).unwrap(), [OAUTH_GROUP]);
            assert_eq!(verdict(&index, 1300), Err(refusal));
        }
        assert!(verdict(&with_token(json!({})), i64::MAX).is_ok());
        assert!(verdict(&with_token(json!({"expiresIn": i64::MAX})), 2000).is_ok());
    }

    #[test]
    fn a_session_takes_only_its_current_access_tokens() {
        let own = portcullis_pki::token::new_token().unwrap();
        let session = object_name(&own).unwrap();
        let [current, other] = ["a", "b"].map(|letter| format!("{session}.{}", letter.repeat(43)));
        let renewal = json!({"accessTokens": [{"name": object_name(&current), "expiresAt": 1100}]});
        let mut index = Index::seeded();
        index.put(Kind::OAuthAccessToken, token(&session, 1000, json!({"expiresIn": 500, "renewal": renewal})));
        let refusal = |claim: Option<Claim>, now| judge(&index, &claim.unwrap(), Policy::default(), now).err();
        assert_eq!(refusal(Claim::of(&current), 1099), None);
        assert_eq!(refusal(Claim::of(&current), 1100), Some(Refusal::Expired));
        for wrong in [&own, &other, &session] {
            assert_eq!(refusal(Claim::of(wrong), 1000), Some(Refusal::Unknown));
        }
        assert_eq!(refusal(Some(Claim::established(&session)), 1499), None);
        assert_eq!(refusal(Some(Claim::established(&session)), 1500), Some(Refusal::Expired));
    }

    #[test]
    fn a_user_or_client_made_again_does_not_revive_tokens() {
        for (kind, name, refusal) in
            [(Kind::User, "alice", Refusal::UserGone), (Kind::OAuthClient, "app", Refusal::ClientGone)]
        {
            let mut index = with_token(json!({}));
            index.take(kind, name);
            assert_eq!(verdict(&index, 1000), Err(refusal));
            index.put(kind, json!({"metadata": {"name": name, "uid": "another"}}));
            assert_eq!(verdict(&index, 1000), Err(refusal));
        }
    }

    #[test]
    fn a_removal_ends_tokens_before_their_user_is_deleted() {
        let mut index = with_token(json!({}));
        index.put(Kind::RemovedUser, json!({"metadata": {"name": "alice"}, "cause": "UserDeleted"}));
        assert!(verdict(&index, 1000).is_ok());
        index.put(Kind::RemovedUser, json!({"metadata": {"name": "alice"}, "cause": "Removed"}));
        assert_eq!(verdict(&index, 1000), Err(Refusal::UserGone));
    }

    #[test]
    fn a_token_needs_its_identitys_mapping_and_a_password_that_is_not_retired() {
        let mut index = with_token(json!({"identity": "file:alice", "source": {"password": "first"}}));
        assert_eq!(verdict(&index, 1000), Err(Refusal::IdentityUnmapped));
        index.put(Kind::User, json!({"metadata": {"name": "alice", "uid": "user-1"}, "identities": ["file:alice"]}));
        index.put(Kind::RetiredPasswords, json!({"metadata": {"name": "file:alice"}, "fingerprints": ["older"]}));
        assert!(verdict(&index, 1000).is_ok());
        index.put(Kind::RetiredPasswords, json!({"metadata": {"name": "file:alice"}, "fingerprints": ["first"]}));
        assert_eq!(verdict(&index, 1000), Err(Refusal::PasswordRetired));
    }

    #[test]
    fn kubeadmin_is_known_only_by_the_current_fingerprint() {
        let kubeadmin = |uid| with_token(json!({"userName": KUBEADMIN_USER, "userUID": uid}));
        assert_eq!(verdict(&kubeadmin("print"), 1000).unwrap(), [CLUSTER_ADMINS_GROUP]);
        assert_eq!(verdict(&kubeadmin("older"), 1000), Err(Refusal::UserGone));
        assert_eq!(
            judge(&kubeadmin(""), &Claim::established("t"), Policy::default(), 1000).err(),
            Some(Refusal::UserGone)
        );
    }
}
