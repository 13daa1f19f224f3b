//! The rules that a token must pass, as a pure function of the index, the settings, the hub's last word and the time.

use super::presented::{PresentedToken, Proof};
use crate::accounts::lookup::is_removed;
use crate::ending::{client_exists, ending_of_login};
use crate::groups::groups_of_user;
use crate::invalid_token::InvalidToken;
use crate::member::{self, HubView};
use crate::provider::LoginOrigin;
use crate::settings::Settings;
use crate::workloads;
use portcullis_api::login_method::{Method, includes_factor};
use portcullis_api::oauth::{OAuthAccessToken, Outsider, Renewal};
use portcullis_api::user::User;
use portcullis_api::well_known::{CLUSTER_ADMINS_GROUP, KUBEADMIN_USER, OAUTH_GROUP};
use portcullis_store::{Index, IndexedToken};
use std::sync::Arc;

/// A login's token can have children, grandchildren and great-grandchildren.
pub const MAX_CHILD_DEPTH: usize = 3;

pub(crate) struct ValidToken {
    pub token: Arc<IndexedToken>,
    /// The token that a login made. It differs from `token` only for a child.
    pub root: Arc<IndexedToken>,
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

pub(crate) fn judge(
    index: &Index,
    settings: &Settings,
    hub: &HubView,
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
    check_record(index, token, now)?;
    let root = root_of(index, settings, token, now)?;
    let groups = match root.outline.outsider() {
        None => groups_of_holder(index, settings, root, now)?,
        Some(Outsider::Workload(_)) => workloads::of_token(index, settings, &root.outline)?.rule.spec.groups.clone(),
        Some(Outsider::Hub(login)) => {
            let session = hub.session(index, login, now)?;
            with_factor_rule(settings, &session.methods, member::groups_at(index, session, now))?
        }
    };
    Ok(ValidToken { token: token.clone(), root: root.clone(), groups, expires_at })
}

fn check_record(index: &Index, token: &IndexedToken, now: i64) -> Result<(), InvalidToken> {
    if token.times_out_at().is_some_and(|end| now >= end) {
        return Err(InvalidToken::TimedOut);
    }
    if !client_exists(index, &token.outline.client_name, &token.outline.client_uid) {
        return Err(InvalidToken::ClientGone);
    }
    Ok(())
}

/// Follows a child to the token that a login made. Every token on the way must be in force.
fn root_of<'a>(
    index: &'a Index,
    settings: &Settings,
    mut token: &'a Arc<IndexedToken>,
    now: i64,
) -> Result<&'a Arc<IndexedToken>, InvalidToken> {
    for _ in 0..=MAX_CHILD_DEPTH {
        if !token.outline.is_child() {
            return Ok(token);
        }
        let is_in_force = |parent: &&Arc<IndexedToken>| {
            parent.outline.metadata.is_live()
                && parent.uid() == &*token.outline.source.parent_uid
                && parent.outline.user_uid == token.outline.user_uid
                && !parent.has_ended(now)
                && !parent.renewal.as_ref().is_some_and(|renewal| is_overdue(renewal, settings, now))
        };
        token = index.token(&token.outline.parent).filter(is_in_force).ok_or(InvalidToken::ParentEnded)?;
    }
    Err(InvalidToken::ParentEnded)
}

/// Some accounts cannot be rechecked. So without a refresh, whatever depends on a session lasts no longer than a plain
/// token would.
pub(crate) fn is_overdue(renewal: &Renewal, settings: &Settings, now: i64) -> bool {
    let token_max_age = i64::from(settings.bundle.token_max_age_seconds);
    token_max_age > 0 && now >= renewal.renewed_at + token_max_age && renewal.has_lapsed(now)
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
    with_factor_rule(settings, &token.outline.source.methods, groups_of_user(index, settings, user_name, user_uid, now))
}

/// Returns a person's groups in the cluster, unless one of them needs a factor that the login lacked.
fn with_factor_rule(
    settings: &Settings,
    methods: &[Method],
    mut groups: Vec<String>,
) -> Result<Vec<String>, InvalidToken> {
    if !includes_factor(methods) && settings.mfa().covers(&groups) {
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
        judge(index, &settings(bundle), &HubView::default(), &PresentedToken::established("t"), now)
            .map(|valid| valid.groups)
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
        let refusal = |presented: Option<PresentedToken>, now| {
            judge(&index, &settings(bundle()), &HubView::default(), &presented.unwrap(), now).err()
        };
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
            judge(&kubeadmin(""), &settings(bundle()), &HubView::default(), &PresentedToken::established("t"), 1000)
                .err(),
            Some(InvalidToken::UserGone)
        );
    }

    #[test]
    fn a_session_that_stops_renewing_keeps_its_streams_only_as_long_as_a_plain_token_would() {
        let access_tokens = vec![portcullis_api::oauth::SessionToken { name: String::new(), expires_at: 1900 }];
        let renewal = Renewal { renewed_at: 1000, access_tokens, ..Renewal::default() };
        for (max_age, now, expected) in [(3600, 4599, false), (3600, 4600, true), (60, 1899, false), (0, 9999, false)] {
            let settings = settings(portcullis_api::bundle::Bundle { token_max_age_seconds: max_age, ..bundle() });
            assert_eq!(is_overdue(&renewal, &settings, now), expected, "{max_age} {now}");
        }
    }
}
