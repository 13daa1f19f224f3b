//! Removes records that can never grant anything again. Every replica prunes; deletes are conditional, so that is safe.

use crate::tokens::Packed;
use crate::write::guards_a_code;
use crate::{Error, Index, Store};
use jiff::Timestamp;
use portcullis_api::well_known::KUBEADMIN_USER;
use portcullis_api::{Kind, Object};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(5);
const MAX_DELETES_PER_ROUND: usize = 500;
/// Beyond this, a user's oldest tokens are revoked. Each record costs kube-apiserver memory.
const MAX_TOKENS_PER_USER: usize = 1000;
/// Seconds for which a timed-out token stays listed, so that its owner can see what happened.
const TIMED_OUT_KEPT: i64 = 24 * 60 * 60;
/// Seconds for which a token may exist without its User, since a restore may create them in either order.
const ORPHAN_GRACE: i64 = 60;

impl Store {
    pub(crate) async fn prune(&self) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let doomed = self.index().map(|index| doomed(&index, Timestamp::now().as_second())).unwrap_or_default();
            for object in doomed {
                match self.delete(&object).await {
                    Ok(()) | Err(Error::Conflict | Error::NotFound) => {}
                    Err(error) => {
                        tracing::warn!(%error, "pruning failed");
                        break;
                    }
                }
            }
        }
    }
}

fn doomed(index: &Index, now: i64) -> Vec<Object> {
    let spent = index.tombstones.values().filter(|token| !guards_a_code(token, now)).cloned();
    // An outline has no creation time, so it is an orphan whenever one of its tokens is.
    let orphans =
        index.tokens.commons().filter(|&common| is_orphan(index, &Object::OAuthAccessToken(common.clone()), now));
    let orphans: HashSet<_> = orphans.map(Arc::as_ptr).collect();
    let is_suspect = |token: &&Arc<Packed>| token.has_lapsed(now) || orphans.contains(&Arc::as_ptr(&token.common));
    let suspects = index.tokens.after("").filter(is_suspect).map(|token| token.unpack());
    let others = [Kind::OAuthAuthorizeToken, Kind::OAuthClientAuthorization].map(|kind| index.objects(kind, ""));
    let dead = suspects.chain(others.into_iter().flatten()).filter(|object| is_dead(index, object, now));
    let surplus = index.tokens.users_with_more_than(MAX_TOKENS_PER_USER).flat_map(|user| surplus(index, user, now));
    spent.chain(dead).chain(surplus).take(MAX_DELETES_PER_ROUND).collect()
}

fn surplus(index: &Index, user: &str, now: i64) -> Vec<Object> {
    let own = index.tokens.after("").filter(|token| token.common.user_name == user).map(|token| token.unpack());
    let mut living: Vec<Object> = own.filter(|token| !is_dead(index, token, now)).collect();
    living.sort_by_key(|token| std::cmp::Reverse(token.meta().created_second()));
    living.into_iter().skip(MAX_TOKENS_PER_USER).collect()
}

fn is_dead(index: &Index, object: &Object, now: i64) -> bool {
    match object {
        Object::OAuthAuthorizeToken(code) => code.expires_at().is_some_and(|end| now >= end),
        Object::OAuthAccessToken(token) => {
            token.expires_at().is_some_and(|end| now >= end)
                || token.times_out_at().is_some_and(|end| now.saturating_sub(end) >= TIMED_OUT_KEPT)
                || is_orphan(index, object, now)
        }
        _ => is_orphan(index, object, now),
    }
}

fn is_orphan(index: &Index, object: &Object, now: i64) -> bool {
    let Some(parties) = object.parties() else { return false };
    let has_user = parties.user == KUBEADMIN_USER || index.has_user(parties.user, parties.user_uid);
    // An unreadable record may be the very User that seems to be missing.
    index.unreadable.is_empty()
        && now - object.meta().created_second() >= ORPHAN_GRACE
        && !(has_user && index.has_client(parties.client, object.client_uid()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::tests::token;
    use serde_json::json;

    fn names(index: &Index, now: i64) -> Vec<String> {
        doomed(index, now).iter().map(|object| object.name().to_owned()).collect()
    }

    #[test]
    fn each_kind_of_dead_token_goes_at_its_time_and_a_live_one_stays() {
        let mut index = Index::seeded();
        index.put(Kind::OAuthAccessToken, token("expired", 0, json!({"expiresIn": 10})));
        index.put(Kind::OAuthAccessToken, token("idle", 0, json!({"inactivityTimeoutSeconds": 300})));
        index.put(Kind::OAuthAccessToken, token("live", 0, json!({})));
        index.put(Kind::OAuthAccessToken, token("orphan", 0, json!({"userUID": "gone"})));
        index.bury(token("spent", 0, json!({"authorizeToken": "code"})));
        assert_eq!(names(&index, 9), [""; 0]);
        assert_eq!(names(&index, 59), ["expired"]);
        assert_eq!(names(&index, 419), ["expired", "orphan"]);
        assert_eq!(names(&index, 420), ["spent", "expired", "orphan"]);
        assert_eq!(names(&index, 300 + TIMED_OUT_KEPT), ["spent", "expired", "idle", "orphan"]);
    }

    #[test]
    fn tokens_outlive_a_user_that_this_release_cannot_read() {
        let mut index = Index::seeded();
        index.put(Kind::OAuthAccessToken, token("t", 0, json!({})));
        index.damage(Kind::User, "alice");
        assert_eq!(names(&index, 1000), [""; 0]);
    }

    #[test]
    fn the_oldest_tokens_beyond_the_cap_go() {
        let mut index = Index::seeded();
        for second in 0..1002 {
            index.put(Kind::OAuthAccessToken, token(&second.to_string(), second, json!({})));
        }
        assert_eq!(names(&index, 2000), ["1", "0"]);
    }
}
