//! The in-memory copy of every record, with enough recent history to serve watches.

mod keys;
#[cfg(test)]
mod tests;

use self::keys::{alias, grantee, has_factor, lookup_keys, members};
use crate::provider_annotation::keys_on;
use crate::record::{self, Entry, Record};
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

    groups_by_user: HashMap<String, BTreeSet<String>>,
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

    /// The names of the Groups that list `user`.
    pub fn groups_of(&self, user: &str) -> Vec<String> {
        self.groups_by_user.get(user).into_iter().flatten().cloned().collect()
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

/// Changes, which only the watcher makes.
impl Index {
    /// Notes that the backend was at `revision` at the time `at`.
    pub(crate) fn expect(&mut self, revision: u64, at: Instant) {
        self.expected.push_back((revision, at));
        self.advance(self.revision);
    }

    pub(crate) fn advance(&mut self, revision: u64) {
        self.revision = self.revision.max(revision);
        while let Some((_, at)) = self.expected.pop_front_if(|(expected, _)| *expected <= self.revision) {
            self.current_as_of = Some(at);
        }
    }

    /// A watch that has reached the present ends too. New watches work again with the next change or bookmark.
    pub(crate) fn forget_history(&mut self) {
        self.resumable_from = self.revision + 1;
    }

    /// Takes over a list that began at `at`. If nothing was missed, history is kept, and watchers are not disturbed.
    pub(crate) fn replace_with(&mut self, listed: Self, at: Instant) {
        let revision = listed.listed_at;
        let is_unchanged = (1..=revision).contains(&self.revision)
            && self.unreadable == listed.unreadable
            && self.versions().eq(listed.versions());
        if is_unchanged {
            self.listed_at = self.listed_at.max(self.skipped.1);
            self.skipped = (self.revision, revision);
        } else {
            *self = listed;
        }
        self.expected.clear();
        self.revision = revision;
        self.current_as_of = Some(at);
    }

    /// The UID and resource version of every object.
    fn versions(&self) -> impl Iterator<Item = (&str, &str)> {
        let objects = self.tables.values().flat_map(|table| table.by_name.values()).chain(self.tombstones.values());
        let others = objects.map(|object| (object.meta().uid.as_str(), object.meta().resource_version.as_str()));
        others.chain(self.tokens().map(|token| token.uid_and_version()))
    }

    /// Takes in a record that was listed or written.
    pub(crate) fn insert(&mut self, record: &Record) {
        self.apply(record, false);
    }

    pub(crate) fn remove(&mut self, record: &Record) {
        self.apply(record, true);
    }

    fn apply(&mut self, record: &Record, is_deleted: bool) {
        let record_name = &record.metadata.name;
        let revision = record.revision();
        let was_unreadable = self.unreadable.remove(record_name);
        if let Some(tombstone) = self.tombstones.remove(record_name) {
            self.count_tombstone(&tombstone, -1);
        }
        match record.open() {
            Ok(Entry { object, tombstone }) => {
                if tombstone && !is_deleted {
                    self.count_tombstone(&object, 1);
                    self.tombstones.insert(record_name.clone(), object.clone());
                }
                let exists = !is_deleted && !tombstone;
                self.set(object.kind(), object.name(), exists.then(|| object.clone()), revision);
            }
            Err(error) => {
                if !is_deleted {
                    tracing::error!(%error, "ignoring a record");
                    self.unreadable.insert(record_name.clone());
                }
                // What it held before must not go on granting anything. The search is slow, so it runs only if needed.
                if !was_unreadable
                    && revision > self.listed_at
                    && let Some(earlier) = self.object_in_record(record_name)
                {
                    self.set(earlier.kind(), earlier.name(), None, revision);
                }
            }
        }
        self.advance(revision);
    }

    fn object_in_record(&self, record_name: &str) -> Option<Object> {
        let &kind = self.tables.keys().find(|&&kind| record_name.starts_with(&record::prefix(kind)))?;
        self.objects(kind).find(|object| record::name(kind, object.name()) == record_name)
    }

    fn count_tombstone(&mut self, object: &Object, change: isize) {
        if let Object::OAuthAccessToken(token) = object {
            add_to_count(&mut self.tombstone_count_by_user, &token.user_name, change);
        }
    }

    fn count_annotations(&mut self, object: Option<&Object>, change: isize) {
        if let Some(Object::Group(group)) = object {
            for key in keys_on(group) {
                add_to_count(&mut self.group_count_by_annotation, key, change);
            }
        }
    }

    fn set(&mut self, kind: Kind, name: &str, after: Option<Object>, revision: u64) {
        let table = self.tables.entry(kind).or_default();
        let before = match &after {
            Some(Object::OAuthAccessToken(token)) => self.tokens.insert(token),
            None if kind == Kind::OAuthAccessToken => self.tokens.remove(name),
            Some(object) => table.by_name.insert(name.to_owned(), object.clone()),
            None => table.by_name.remove(name),
        };
        move_name(&mut self.groups_by_user, name, members(before.as_ref()), members(after.as_ref()));
        move_name(&mut self.identities_by_alias, name, alias(before.as_ref()), alias(after.as_ref()));
        move_name(&mut self.grants_by_user, name, grantee(before.as_ref()), grantee(after.as_ref()));
        move_name(&mut self.states_by_key, name, &lookup_keys(before.as_ref()), &lookup_keys(after.as_ref()));
        self.factor_holder_count += usize::from(has_factor(after.as_ref()));
        self.factor_holder_count -= usize::from(has_factor(before.as_ref()));
        self.count_annotations(before.as_ref(), -1);
        self.count_annotations(after.as_ref(), 1);
        // Nobody watches these, and their old versions would be large.
        let is_bulky = matches!(kind, Kind::History | Kind::Member);
        let is_login_or_renewal = kind == Kind::OAuthAccessToken && after.is_some();
        if !is_bulky && !is_login_or_renewal {
            self.last_change_of_access = revision;
        }
        if !is_bulky && revision > self.listed_at && (before.is_some() || after.is_some()) {
            let table = self.tables.entry(kind).or_default();
            table.history.push_back(Change { revision, before, after });
            if table.history.len() > HISTORY_LENGTH
                && let Some(oldest) = table.history.pop_front()
            {
                table.forgotten = oldest.revision;
            }
        }
    }
}

fn add_to_count(counts: &mut HashMap<String, usize>, key: &str, change: isize) {
    match counts.get(key).unwrap_or(&0).saturating_add_signed(change) {
        0 => counts.remove(key),
        count => counts.insert(key.to_owned(), count),
    };
}

/// Moves `name` from the keys under which it was listed to those under which it is listed now.
fn move_name(lists: &mut HashMap<String, BTreeSet<String>>, name: &str, before: &[String], after: &[String]) {
    for key in before {
        if lists.get_mut(key).is_some_and(|names| names.remove(name) && names.is_empty()) {
            lists.remove(key);
        }
    }
    for key in after {
        lists.entry(key.clone()).or_default().insert(name.to_owned());
    }
}
