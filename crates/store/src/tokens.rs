//! Tokens in memory. They outnumber everything else, so those of one user share the fields that they have in common.

use jiff::Timestamp;
use portcullis_api::Object;
use portcullis_api::oauth::{OAuthAccessToken, Renewal, SessionToken, deadline};
use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::mem::take;
use std::ops::Bound;
use std::sync::Arc;

const NO_TIME: Timestamp = Timestamp::MIN;

/// A token as the index holds it: the fields that are its own, and a pointer to those that it shares.
pub struct IndexedToken {
    /// The name, the UID, the resource version and the code's hash, in one allocation.
    text: Box<str>,
    /// Where the first three of those end.
    ends: [u32; 3],
    inactivity_timeout_seconds: i32,
    /// This is [`NO_TIME`] if the token has none. An `Option` would make every token larger.
    created: Timestamp,
    /// When the person proved who they are, in seconds since the epoch. It is 0 if that is not known.
    pub auth_time: i64,
    pub renewal: Option<Box<Renewal>>,
    /// The token with the fields above left empty. Tokens from similar logins share one outline.
    pub outline: Arc<OAuthAccessToken>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ByName(Arc<IndexedToken>);

#[derive(Default)]
pub(crate) struct Tokens {
    in_order: BTreeSet<ByName>,
    /// A review looks here, because each step through the tree would be a cache miss.
    by_name: HashSet<ByName>,
    by_user: HashMap<String, UserTokens>,
}

#[derive(Default)]
struct UserTokens {
    count: usize,
    /// Each outline, with the number of tokens that share it.
    outlines: Vec<(Arc<OAuthAccessToken>, usize)>,
}

impl IndexedToken {
    fn new(mut token: OAuthAccessToken, of_user: &mut UserTokens) -> Self {
        let meta = &mut token.metadata;
        let texts = [&mut meta.name, &mut meta.uid, &mut meta.resource_version, &mut token.authorize_token].map(take);
        let [name, uid, version, _] = texts.each_ref().map(|text| u32::try_from(text.len()).unwrap_or(u32::MAX));
        Self {
            text: texts.concat().into(),
            ends: [name, name.saturating_add(uid), name.saturating_add(uid).saturating_add(version)],
            inactivity_timeout_seconds: take(&mut token.inactivity_timeout_seconds),
            created: token.metadata.creation_timestamp.take().unwrap_or(NO_TIME),
            auth_time: take(&mut token.auth_time),
            renewal: token.renewal.take(),
            outline: of_user.add(token),
        }
    }

    fn texts(&self) -> [&str; 4] {
        let [name, uid, version] = self.ends.map(|end| end as usize);
        [0..name, name..uid, uid..version, version..self.text.len()].map(|part| self.text.get(part).unwrap_or_default())
    }

    pub fn name(&self) -> &str {
        self.text.get(..self.ends[0] as usize).unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.uid_and_version().0
    }

    pub(crate) fn uid_and_version(&self) -> (&str, &str) {
        let [_, uid, version, _] = self.texts();
        (uid, version)
    }

    pub fn created_second(&self) -> i64 {
        if self.created == NO_TIME { 0 } else { self.created.as_second() }
    }

    pub fn expires_at(&self) -> Option<i64> {
        deadline(self.created_second(), self.outline.expires_in)
    }

    pub fn times_out_at(&self) -> Option<i64> {
        deadline(self.created_second(), self.inactivity_timeout_seconds.into())
    }

    /// Whether it has expired or timed out.
    pub fn has_ended(&self, now: i64) -> bool {
        self.expires_at().into_iter().chain(self.times_out_at()).any(|end| now >= end)
    }

    pub fn session_token(&self, name: &str) -> Option<&SessionToken> {
        self.renewal.as_ref()?.access_tokens.iter().find(|token| token.name == name)
    }

    pub fn to_object(&self) -> Object {
        self.to_token().into()
    }

    pub fn to_token(&self) -> OAuthAccessToken {
        let mut token = OAuthAccessToken::clone(&self.outline);
        let meta = &mut token.metadata;
        [meta.name, meta.uid, meta.resource_version, token.authorize_token] = self.texts().map(str::to_owned);
        meta.creation_timestamp = Some(self.created).filter(|&time| time != NO_TIME);
        token.auth_time = self.auth_time;
        token.inactivity_timeout_seconds = self.inactivity_timeout_seconds;
        token.renewal.clone_from(&self.renewal);
        token
    }
}

impl UserTokens {
    fn add(&mut self, outline: OAuthAccessToken) -> Arc<OAuthAccessToken> {
        self.count += 1;
        if let Some((known, count)) = self.outlines.iter_mut().find(|(known, _)| **known == outline) {
            *count += 1;
            return known.clone();
        }
        let outline = Arc::new(outline);
        self.outlines.push((outline.clone(), 1));
        outline
    }

    fn remove(&mut self, outline: &Arc<OAuthAccessToken>) {
        self.count -= 1;
        self.outlines.retain_mut(|(known, count)| {
            *count -= usize::from(Arc::ptr_eq(known, outline));
            *count > 0
        });
    }
}

impl Tokens {
    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    pub fn count_of(&self, user: &str) -> usize {
        self.by_user.get(user).map_or(0, |of_user| of_user.count)
    }

    pub fn users_with_more_than(&self, most: usize) -> impl Iterator<Item = &str> {
        self.by_user.iter().filter(move |(_, of_user)| of_user.count > most).map(|(user, _)| user.as_str())
    }

    pub fn outlines(&self) -> impl Iterator<Item = &Arc<OAuthAccessToken>> {
        self.by_user.values().flat_map(|of_user| &of_user.outlines).map(|(outline, _)| outline)
    }

    pub fn outlines_of(&self, user: &str) -> &[(Arc<OAuthAccessToken>, usize)] {
        self.by_user.get(user).map_or(&[], |of_user| &of_user.outlines)
    }

    pub fn get(&self, name: &str) -> Option<&Arc<IndexedToken>> {
        self.by_name.get(name).map(|entry| &entry.0)
    }

    /// The tokens whose names sort after `name`, in order.
    pub fn after<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Arc<IndexedToken>> + use<'a> {
        self.in_order.range::<str, _>((Bound::Excluded(name), Bound::Unbounded)).map(|entry| &entry.0)
    }

    /// Returns the token that it replaces.
    pub fn insert(&mut self, token: &OAuthAccessToken) -> Option<Object> {
        let before = self.remove(&token.metadata.name);
        let of_user = self.by_user.entry(token.user_name.clone()).or_default();
        let entry = ByName(Arc::new(IndexedToken::new(token.clone(), of_user)));
        self.in_order.insert(entry.clone());
        self.by_name.insert(entry);
        before
    }

    pub fn remove(&mut self, name: &str) -> Option<Object> {
        let ByName(token) = self.by_name.take(name)?;
        self.in_order.remove(name);
        let user = &token.outline.user_name;
        if let Some(of_user) = self.by_user.get_mut(user) {
            of_user.remove(&token.outline);
        }
        if self.count_of(user) == 0 {
            self.by_user.remove(user);
        }
        Some(token.to_object())
    }
}

impl Borrow<str> for ByName {
    fn borrow(&self) -> &str {
        self.0.name()
    }
}

impl Ord for IndexedToken {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for IndexedToken {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for IndexedToken {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for IndexedToken {}

impl Hash for IndexedToken {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use std::collections::BTreeMap;

    fn random_token(random: &mut fastrand::Rng) -> OAuthAccessToken {
        let mut word = || random.choice(["", "a", "é", "bb"]).unwrap();
        let metadata = json!({"name": format!("t{}{}", word(), word()), "uid": word(), "resourceVersion": word(), "labels": {"l": word()}});
        let token = json!({"metadata": metadata, "userName": word(), "authorizeToken": word(), "scopes": [word()]});
        let mut token: OAuthAccessToken = serde_json::from_value(token).unwrap();
        token.client_uid = word().to_owned();
        token.metadata.creation_timestamp = jiff::Timestamp::from_second(random.i64(0..5)).ok();
        token.auth_time = random.i64(0..3);
        (token.expires_in, token.inactivity_timeout_seconds) = (random.i64(0..3), random.i32(0..3));
        token.renewal = random.bool().then(|| Box::new(Renewal { generation: random.i64(..), ..Renewal::default() }));
        token
    }

    #[test]
    fn indexed_tokens_behave_as_a_map_of_whole_ones() {
        let (mut random, mut tokens) = (fastrand::Rng::with_seed(1), Tokens::default());
        let mut model: BTreeMap<String, Object> = BTreeMap::new();
        for _ in 0..3000 {
            let token = random_token(&mut random);
            let (name, user) = (token.metadata.name.clone(), token.user_name.clone());
            if random.bool() {
                assert_eq!(tokens.remove(&name), model.remove(&name));
            } else {
                assert_eq!(tokens.insert(&token), model.insert(name.clone(), token.clone().into()));
                let has_ended = token.expires_at().into_iter().chain(token.times_out_at()).any(|end| end <= 3);
                assert_eq!(tokens.get(&name).unwrap().has_ended(3), has_ended);
            }
            assert!(tokens.after("").map(|token| token.to_object()).eq(model.values().cloned()));
            assert_eq!(tokens.count_of(&user), model.values().filter(|it| it.parties().unwrap().user == user).count());
            assert!(tokens.outlines().all(|outline| Arc::strong_count(outline) > 1));
        }
        model.keys().for_each(|name| drop(tokens.remove(name)));
        assert!(tokens.by_user.is_empty());
    }

    #[test]
    fn tokens_from_like_logins_keep_one_copy_of_what_they_have_in_common() {
        let mut tokens = Tokens::default();
        for number in 0..10 {
            let created = jiff::Timestamp::from_second(number).unwrap();
            let text = number.to_string();
            let metadata = json!({"name": text, "uid": text, "resourceVersion": text, "creationTimestamp": created});
            let token = json!({"metadata": metadata, "authTime": number, "authorizeToken": text, "inactivityTimeoutSeconds": number, "renewal": {"generation": number}});
            tokens.insert(&serde_json::from_value(token).unwrap());
        }
        assert_eq!((tokens.len(), tokens.outlines().count()), (10, 1));
        assert!(size_of::<IndexedToken>() <= 72, "{}", size_of::<IndexedToken>());
    }
}
