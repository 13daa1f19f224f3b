//! Deletes records that can never grant anything again. Every replica prunes, which is safe because deletes are
//! conditional.

use super::reasons::client_exists;
use crate::accounts::lookup::user_exists;
use crate::core::Core;
use crate::member;
use portcullis_api::clusters::HUB_USER_PREFIX;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::well_known::KUBEADMIN_USER;
use portcullis_api::{Kind, Object, Resource};
use portcullis_store::{Error, Index, needs_tombstone};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(5);
const MAX_DELETES_PER_ROUND: usize = 500;
/// Beyond this, a user's oldest tokens are revoked. Each record costs kube-apiserver memory.
const MAX_TOKENS_PER_USER: usize = 1000;
/// A token that has timed out stays listed for this many seconds, so that its owner can see what happened.
const TIMED_OUT_KEPT: i64 = 24 * 60 * 60;
/// A token may exist without its User for this many seconds, since a restore may create them in either order.
pub(super) const ORPHAN_GRACE: i64 = 60;

/// Never returns.
pub(crate) async fn keep_pruning(core: &Core) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        let prunable = core.store.index().map(|index| prunable(&index, core.now())).unwrap_or_default();
        for object in prunable {
            match core.store.delete(&object).await {
                Ok(()) | Err(Error::Conflict | Error::NotFound) => {}
                Err(error) => {
                    tracing::warn!(%error, "pruning failed");
                    break;
                }
            }
        }
    }
}

fn prunable(index: &Index, now: i64) -> Vec<Object> {
    let old_tombstones = index.tombstones().filter(|token| !needs_tombstone(token, now)).cloned();

    // Copying every token would be slow, so only those that might be dead are copied. An outline has no creation time,
    // and so is an orphan whenever one of its tokens is.
    let orphan_outlines: HashSet<_> = index
        .outlines(Kind::OAuthAccessToken)
        .filter(|outline| is_orphan(index, outline, now))
        .filter_map(|outline| OAuthAccessToken::within(&outline).map(Arc::as_ptr))
        .collect();
    let tokens = index
        .tokens()
        .filter(|token| token.has_ended(now) || orphan_outlines.contains(&Arc::as_ptr(&token.outline)))
        .map(|token| token.to_object());
    let dead = tokens
        .chain(index.objects(Kind::OAuthAuthorizeToken))
        .chain(index.objects(Kind::OAuthClientAuthorization))
        .filter(|object| is_dead(index, object, now));

    let over_limit =
        index.users_with_more_tokens_than(MAX_TOKENS_PER_USER).flat_map(|user| tokens_over_limit(index, user, now));
    old_tombstones
        .chain(dead)
        .chain(over_limit)
        .chain(index.unused_group_parts(tokio::time::Instant::now()))
        .take(MAX_DELETES_PER_ROUND)
        .collect()
}

fn tokens_over_limit(index: &Index, user: &str, now: i64) -> Vec<Object> {
    let own = index.tokens().filter(|token| token.outline.user_name == user).map(|token| token.to_object());
    let mut live: Vec<Object> = own.filter(|token| !is_dead(index, token, now)).collect();
    live.sort_by_key(|token| std::cmp::Reverse(token.meta().created_second()));
    live.into_iter().skip(MAX_TOKENS_PER_USER).collect()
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

/// Whether a token or a consent has lost its User or its client.
fn is_orphan(index: &Index, object: &Object, now: i64) -> bool {
    let Some(parties) = object.parties() else { return false };
    let needs_no_user = parties.user == KUBEADMIN_USER
        || OAuthAccessToken::within(object).is_some_and(|token| token.outsider().is_some())
        || (parties.user.starts_with(HUB_USER_PREFIX) && member::link(index).is_some());
    let has_user = needs_no_user || user_exists(index, parties.user, parties.user_uid);
    // An unreadable record may be the very User that seems to be missing.
    !index.has_unreadable_records()
        && now - object.meta().created_second() >= ORPHAN_GRACE
        && !(has_user && client_exists(index, parties.client, object.client_uid()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use portcullis_store::testing::token;
    use serde_json::json;

    fn names(index: &Index, now: i64) -> Vec<String> {
        prunable(index, now).iter().map(|object| object.name().to_owned()).collect()
    }

    #[test]
    fn each_kind_of_dead_token_goes_at_its_time_and_a_live_one_stays() {
        let mut index = Index::seeded();
        index.put(Kind::OAuthAccessToken, token("expired", 0, json!({"expiresIn": 10})));
        index.put(Kind::OAuthAccessToken, token("idle", 0, json!({"inactivityTimeoutSeconds": 300})));
        index.put(Kind::OAuthAccessToken, token("live", 0, json!({})));
        index.put(Kind::OAuthAccessToken, token("orphan", 0, json!({"userUID": "gone"})));
        index.put_tombstone(token("spent", 0, json!({"authorizeToken": "code"})));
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
