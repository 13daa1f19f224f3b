//! The rules that a token must pass, as a pure function of the index, the settings and the time.

use super::presented::{PresentedToken, Proof};
use crate::accounts::lookup::is_removed;
use crate::ending::{client_exists, ending_of_login};
use crate::groups::groups_of_token;
use crate::invalid_token::InvalidToken;
use crate::provider::LoginOrigin;
use crate::settings::Settings;
use portcullis_api::login_method::includes_factor;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::User;
use portcullis_api::well_known::{CLUSTER_ADMINS_GROUP, KUBEADMIN_USER, OAUTH_GROUP};
use portcullis_store::{Index, IndexedToken};
use std::sync::Arc;

pub(crate) struct ValidToken {
    pub token: Arc<IndexedToken>,
    pub groups: Vec<String>,
    /// When the token that was presented expires, in seconds since the epoch. Its session may last longer.
    pub expires_at: Option<i64>,
}

impl ValidToken {
    /// The user, the client and the scopes, without the cost of a copy. [`Index::outlines`] says what it lacks.
    pub fn outline(&self) -> &OAuthAccessToken {
        &self.token.outline
    }
}

pub(super) fn judge(
    index: &Index,
    settings: &Settings,
    presented: &PresentedToken,
    now: i64,
) -> Result<ValidToken, InvalidToken> {
    let token = index.token(&presented.object_name).filter(|token| token.outline.metadata.is_live());
    let token = token.ok_or(InvalidToken::Unknown)?;
    let access_token_expiry = match &presented.proof {
        // A session's name is made from a token that is never handed out.
        Proof::Token if token.renewal.is_some() => return Err(InvalidToken::Unknown),
        Proof::Token | Proof::Established => None,
        Proof::SessionAccessToken(hash) => Some(token.session_token(hash).ok_or(InvalidToken::Unknown)?.expires_at),
    };
    let expires_at = access_token_expiry.into_iter().chain(token.expires_at()).min();
    if expires_at.is_some_and(|end| now >= end) {
        return Err(InvalidToken::Expired);
    }
    if token.times_out_at().is_some_and(|end| now >= end) {
        return Err(InvalidToken::TimedOut);
    }
    if !client_exists(index, &token.outline.client_name, &token.outline.client_uid) {
        return Err(InvalidToken::ClientGone);
    }
    let groups = groups_of_holder(index, settings, token, now)?;
    Ok(ValidToken { token: token.clone(), groups, expires_at })
}

/// Fails unless the token's holder is still who they were when they logged in.
fn groups_of_holder(
    index: &Index,
    settings: &Settings,
    token: &IndexedToken,
    now: i64,
) -> Result<Vec<String>, InvalidToken> {
    let OAuthAccessToken { user_name, user_uid, identity, .. } = &*token.outline;
    if user_name == KUBEADMIN_USER {
        let is_current = settings.kubeadmin_fingerprint() == Some(user_uid);
        return if is_current { Ok(vec![CLUSTER_ADMINS_GROUP.to_owned()]) } else { Err(InvalidToken::UserGone) };
    }
    let user = index.live::<User>(user_name).filter(|user| user.metadata.uid == *user_uid);
    let user = user.filter(|_| !is_removed(index, user_name)).ok_or(InvalidToken::UserGone)?;
    if !identity.is_empty() && !user.identities.contains(identity) {
        return Err(InvalidToken::IdentityUnmapped);
    }
    let login = LoginOrigin::of(&token.outline, token.created_second());
    if let Some(ending) = ending_of_login(index, &settings.history, login, user_name, Some(&user), now) {
        return Err(ending.into());
    }
    let mut groups = groups_of_token(index, settings, &token.outline, now);
    if !includes_factor(&token.outline.source.methods) && settings.mfa().covers(&groups) {
        return Err(InvalidToken::FactorRequired);
    }
    groups.push(OAUTH_GROUP.to_owned());
    Ok(groups)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{bundle, settings};
    use portcullis_api::Kind;
    use portcullis_api::bundle::Kubeadmin;
    use portcullis_pki::token::object_name;
    use portcullis_store::testing::token;
    use serde_json::{Value, json};

    fn with_token(extra: Value) -> Index {
        let mut index = Index::seeded();
        index.put(Kind::OAuthAccessToken, token("t", 1000, extra));
        index
    }

    fn verdict(index: &Index, now: i64) -> Result<Vec<String>, InvalidToken> {
        let mut bundle = bundle();
        bundle.kubeadmin = Some(Kubeadmin { password_hash: "".into(), fingerprint: "print".to_owned() });
        judge(index, &settings(bundle), &PresentedToken::established("t"), now).map(|valid| valid.groups)
    }

    #[test]
    fn a_token_ends_exactly_at_its_expiry_or_timeout() {
        for (field, refusal) in
            [("expiresIn", InvalidToken::Expired), ("inactivityTimeoutSeconds", InvalidToken::TimedOut)]
        {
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
        let refusal =
            |presented: Option<PresentedToken>, now| judge(&index, &settings(bundle()), &presented.unwrap(), now).err();
        assert_eq!(refusal(PresentedToken::parse(&current), 1099), None);
        assert_eq!(refusal(PresentedToken::parse(&current), 1100), Some(InvalidToken::Expired));
        for wrong in [&own, &other, &session] {
            assert_eq!(refusal(PresentedToken::parse(wrong), 1000), Some(InvalidToken::Unknown));
        }
        assert_eq!(refusal(Some(PresentedToken::established(&session)), 1499), None);
        assert_eq!(refusal(Some(PresentedToken::established(&session)), 1500), Some(InvalidToken::Expired));
    }

    #[test]
    fn a_user_or_client_made_again_does_not_revive_tokens() {
        for (kind, name, refusal) in
            [(Kind::User, "alice", InvalidToken::UserGone), (Kind::OAuthClient, "app", InvalidToken::ClientGone)]
        {
            let mut index = with_token(json!({}));
            index.delete(kind, name);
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
        assert_eq!(verdict(&index, 1000), Err(InvalidToken::UserGone));
    }

    #[test]
    fn a_token_needs_its_identitys_mapping_and_a_password_that_is_not_retired() {
        let mut index = with_token(json!({"identity": "file:alice", "source": {"password": "first"}}));
        assert_eq!(verdict(&index, 1000), Err(InvalidToken::IdentityUnmapped));
        index.put(Kind::User, json!({"metadata": {"name": "alice", "uid": "user-1"}, "identities": ["file:alice"]}));
        index.put(Kind::RetiredPasswords, json!({"metadata": {"name": "file:alice"}, "fingerprints": ["older"]}));
        assert!(verdict(&index, 1000).is_ok());
        index.put(Kind::RetiredPasswords, json!({"metadata": {"name": "file:alice"}, "fingerprints": ["first"]}));
        assert_eq!(verdict(&index, 1000), Err(InvalidToken::PasswordChanged));
    }

    #[test]
    fn a_suspension_or_a_revocation_ends_a_token_before_it_is_deleted() {
        let mut index = with_token(json!({"source": {"revocations": 1}}));
        for (revocations, suspension, refusal) in [
            (1, json!(null), None),
            (1, json!({}), Some(InvalidToken::UserDisabled)),
            (2, json!(null), Some(InvalidToken::SessionsEnded)),
            (0, json!(null), Some(InvalidToken::SessionsEnded)),
        ] {
            let state = json!({"metadata": {"name": "alice"}, "userUID": "user-1", "revocations": revocations, "suspension": suspension});
            index.put(Kind::UserState, state);
            assert_eq!(verdict(&index, 1000).err(), refusal);
        }
    }

    #[test]
    fn a_state_that_cannot_be_read_may_hold_a_suspension() {
        let mut index = with_token(json!({}));
        index.put(Kind::UserState, json!({"metadata": {"name": "alice"}, "userUID": "user-1"}));
        assert!(verdict(&index, 1000).is_ok());
        index.damage(Kind::UserState, "alice");
        assert_eq!(verdict(&index, 1000), Err(InvalidToken::StateUnreadable));
    }

    #[test]
    fn kubeadmin_is_known_only_by_the_current_fingerprint() {
        let kubeadmin = |uid| with_token(json!({"userName": KUBEADMIN_USER, "userUID": uid}));
        assert_eq!(verdict(&kubeadmin("print"), 1000).unwrap(), [CLUSTER_ADMINS_GROUP]);
        assert_eq!(verdict(&kubeadmin("older"), 1000), Err(InvalidToken::UserGone));
        assert_eq!(
            judge(&kubeadmin(""), &settings(bundle()), &PresentedToken::established("t"), 1000).err(),
            Some(InvalidToken::UserGone)
        );
    }
}
