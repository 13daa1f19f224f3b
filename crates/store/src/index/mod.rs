//! The in-memory copy of every record, with enough recent history to serve watches.

mod changes;
mod counts;
mod groups;
mod keys;
mod logins;
#[cfg(test)]
mod tests;

use self::groups::Memberships;
use self::logins::LoginSources;
use crate::large_groups::Head;
use crate::record;
use crate::tokens::{IndexedToken, Tokens};
use portcullis_api::access_grant::AccessGrant;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user_state::UserState;
use portcullis_api::{Kind, Object, Resource};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;
use tokio::time::Instant;

/// This many changes are kept for each kind. A watcher that is further behind must list again.
const HISTORY_LENGTH: usize = 1024;

#[derive(Clone, Debug)]
pub struct Change {
    pub revision: u64,
    pub before: Option<Object>,
    pub after: Option<Object>,
}

/// An object that shares its memory with the index, and so is cheap to hold on to.
pub enum IndexedObject {
    Token(Arc<IndexedToken>),
    Other(Object),
}

impl IndexedObject {
    pub fn to_object(&self) -> Object {
        match self {
            Self::Token(token) => token.to_object(),
            Self::Other(object) => object.clone(),
        }
    }
}

#[derive(Default)]
struct Table {
    /// This stays empty for access tokens, which [`Tokens`] holds.
    by_name: BTreeMap<String, Object>,
    history: VecDeque<Change>,
    /// The revision of the last change that fell out of `history`.
    forgotten: u64,
}

#[derive(Default)]
pub struct Index {
    tables: BTreeMap<Kind, Table>,
    tokens: Tokens,
    /// The keys are record names.
    tombstones: BTreeMap<String, Object>,
    /// The names of the records that this release cannot read.
    unreadable: BTreeSet<String>,
    /// The heads of the large Groups, by record name. A Group's table has it only while all of its parts are there.
    heads: HashMap<String, Head>,
    /// When each part was first seen. Its own time of creation is by its writer's clock, which may be a laptop's.
    parts_seen_at: HashMap<String, Instant>,

    memberships: Memberships,
    login_sources: LoginSources,
    /// Identities by the name that their provider gave, where their User has another name.
    identities_by_alias: HashMap<String, BTreeSet<String>>,
    grants_by_user: HashMap<String, BTreeSet<String>>,
    /// The names of the UserStates that have each of the [`lookup_keys`].
    states_by_key: HashMap<String, BTreeSet<String>>,
    factor_holder_count: usize,
    group_count_by_annotation: HashMap<String, usize>,
    tombstone_count_by_user: HashMap<String, usize>,

    /// The revision of the list that this index started from.
    pub(crate) listed_at: u64,
    revision: u64,
    last_change_of_access: u64,
    /// The index holds every change that had been made by this time.
    pub(crate) current_as_of: Option<Instant>,
    /// Revisions that the backend had at these times, and that this index has yet to reach.
    expected: VecDeque<(u64, Instant)>,
    /// Changes strictly between these revisions cancelled each other out unseen, so no watch may resume there.
    skipped: (u64, u64),
    /// No watch may go on from an earlier revision, because its client may have got that from another server.
    resumable_from: u64,
}

/// Reads.
impl Index {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn count(&self, kind: Kind) -> usize {
        match kind {
            Kind::OAuthAccessToken => self.tokens.len(),
            _ => self.tables.get(&kind).map_or(0, |table| table.by_name.len()),
        }
    }

    pub fn object(&self, kind: Kind, name: &str) -> Option<Object> {
        match kind {
            Kind::OAuthAccessToken => self.tokens.get(name).map(|token| token.to_object()),
            _ => self.tables.get(&kind)?.by_name.get(name).cloned(),
        }
    }

    /// The object, unless it is absent or being deleted.
    pub fn live<R: Resource>(&self, name: &str) -> Option<Arc<R>> {
        let object = self.object(R::KIND, name).filter(|object| object.meta().is_live())?;
        R::within(&object).cloned()
    }

    /// Every object of a type in order of name, with those that are being deleted.
    pub fn all<R: Resource>(&self) -> impl Iterator<Item = Arc<R>> {
        self.objects(R::KIND).filter_map(|object| R::within(&object).cloned())
    }

    pub fn objects(&self, kind: Kind) -> impl Iterator<Item = Object> {
        self.select(kind, "", |_| true).map(|object| object.to_object())
    }

    /// The objects whose names sort after `after`, and whose [outline](Self::outlines) is wanted, in order of name.
    /// Skipping the others costs next to nothing.
    pub fn select<'a>(
        &'a self,
        kind: Kind,
        after: &'a str,
        is_wanted: impl Fn(&Object) -> bool + Copy,
    ) -> impl Iterator<Item = IndexedObject> {
        let others = self
            .tables
            .get(&kind)
            .into_iter()
            .flat_map(move |table| table.by_name.range::<str, _>((Bound::Excluded(after), Bound::Unbounded)))
            .filter(move |(_, object)| is_wanted(object))
            .map(|(_, object)| IndexedObject::Other(object.clone()));
        let tokens = self
            .tokens_if(kind)
            .into_iter()
            .flat_map(move |tokens| tokens.after(after))
            .filter(move |token| is_wanted(&Object::OAuthAccessToken(token.outline.clone())))
            .map(|token| IndexedObject::Token(token.clone()));
        others.chain(tokens)
    }

    /// A token's outline is the token without its name, UID, version, code, renewal, and times of creation, login and
    /// inactivity. One outline stands for many tokens, so scans look at outlines first. Any other object is its own.
    pub fn outlines(&self, kind: Kind) -> impl Iterator<Item = Object> {
        let others = self.tables.get(&kind).into_iter().flat_map(|table| table.by_name.values()).cloned();
        let tokens = self.tokens_if(kind).into_iter().flat_map(Tokens::outlines).cloned();
        others.chain(tokens.map(Object::OAuthAccessToken))
    }

    fn tokens_if(&self, kind: Kind) -> Option<&Tokens> {
        (kind == Kind::OAuthAccessToken).then_some(&self.tokens)
    }

    /// Finds a token without copying it.
    pub fn token(&self, name: &str) -> Option<&Arc<IndexedToken>> {
        self.tokens.get(name)
    }

    pub fn tokens(&self) -> impl Iterator<Item = &Arc<IndexedToken>> {
        self.tokens.after("")
    }

    pub fn users_with_more_tokens_than(&self, most: usize) -> impl Iterator<Item = &str> {
        self.tokens.users_with_more_than(most)
    }

    /// The [outlines](Self::outlines) of one user's tokens, each with the number of tokens that share it.
    pub fn token_outlines_of(&self, user: &str) -> &[(Arc<OAuthAccessToken>, usize)] {
        self.tokens.outlines_of(user)
    }

    /// The revision of the last change that could have ended a token, or changed its groups.
    pub fn last_change_of_access(&self) -> u64 {
        self.last_change_of_access.max(self.listed_at)
    }

    /// The session that has an access token of this name. This searches every token.
    pub fn session_with(&self, token_name: &str) -> Option<&Arc<IndexedToken>> {
        self.tokens().find(|token| token.session_token(token_name).is_some())
    }

    /// Whether a token of this name was deleted so recently that its record remains.
    pub fn is_tombstone(&self, token_name: &str) -> bool {
        self.tombstones.contains_key(&record::name(Kind::OAuthAccessToken, token_name))
    }

    pub fn tombstones(&self) -> impl Iterator<Item = &Object> {
        self.tombstones.values()
    }

    /// Tombstones are counted too, because they cost the cluster as much.
    pub(crate) fn token_record_count(&self, user: &str) -> usize {
        self.tokens.count_of(user) + self.tombstone_count_by_user.get(user).copied().unwrap_or(0)
    }

    pub fn has_unreadable_records(&self) -> bool {
        !self.unreadable.is_empty()
    }

    /// Whether this object has a record that this release cannot read.
    pub fn is_unreadable(&self, kind: Kind, name: &str) -> bool {
        self.has_unreadable_records() && self.unreadable.contains(&record::name(kind, name))
    }

    /// The grants and requests, in any phase, that name `user`.
    pub fn grants_of(&self, user: &str) -> impl Iterator<Item = Arc<AccessGrant>> {
        self.grants_by_user.get(user).into_iter().flatten().filter_map(|name| self.live(name))
    }

    /// The states that have a password for the Identity `key`, an invitation with the hash `key`, or a passkey with the
    /// user handle `key`. The caller checks which of these it is.
    pub fn states_with<'a>(&'a self, key: &str) -> impl Iterator<Item = Arc<UserState>> + use<'a> {
        self.states_by_key.get(key).into_iter().flatten().filter_map(|name| self.live(name))
    }

    pub fn anyone_has_a_factor(&self) -> bool {
        self.factor_holder_count > 0
    }

    /// The key of each [`crate::ProviderAnnotation`] that some Group carries.
    pub fn provider_annotations(&self) -> impl Iterator<Item = &String> {
        self.group_count_by_annotation.keys()
    }

    /// The Identities whose provider calls them `name`, although their User has another name.
    pub fn identities_with_alias(&self, name: &str) -> impl Iterator<Item = &String> {
        self.identities_by_alias.get(name).into_iter().flatten()
    }

    /// Every change after `revision`, oldest first. Returns `None` if some of them are no longer known.
    pub fn changes_since(&self, kind: Kind, revision: u64) -> Option<Vec<Change>> {
        let was_skipped = self.skipped.0 < revision && revision < self.skipped.1;
        if was_skipped || revision < self.listed_at.max(self.resumable_from) {
            return None;
        }
        let Some(table) = self.tables.get(&kind) else { return Some(Vec::new()) };
        let start = table.history.partition_point(|change| change.revision <= revision);
        (revision >= table.forgotten).then(|| table.history.range(start..).cloned().collect())
    }
}
