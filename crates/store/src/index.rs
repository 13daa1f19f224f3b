//! The in-memory copy of every record, with enough recent history to serve watches.

use crate::groups::marks_on;
use crate::record::{self, Entry, Record};
use crate::tokens::{Packed, Tokens};
use portcullis_api::{Kind, Object, Resource};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Instant;

/// Changes kept for each kind. A watcher further behind must list again.
const HISTORY_LENGTH: usize = 1024;

#[derive(Clone, Debug)]
pub struct Change {
    pub revision: u64,
    pub before: Option<Object>,
    pub after: Option<Object>,
}

/// An object as it was, which shares its memory with the index.
pub struct Handle(Held);

enum Held {
    Whole(Object),
    Packed(Arc<Packed>),
}

impl Handle {
    pub fn object(&self) -> Object {
        match &self.0 {
            Held::Whole(object) => object.clone(),
            Held::Packed(token) => token.unpack(),
        }
    }
}

#[derive(Default)]
struct Table {
    /// Empty for access tokens, which are kept packed.
    by_name: BTreeMap<String, Object>,
    history: VecDeque<Change>,
    /// The revision of the last change that fell out of `history`.
    forgotten: u64,
}

#[derive(Default)]
pub struct Index {
    tables: BTreeMap<Kind, Table>,
    pub(crate) tokens: Tokens,
    groups_by_user: HashMap<String, BTreeSet<String>>,
    /// How many Groups carry each provider's mark.
    pub(crate) groups_by_mark: BTreeMap<String, usize>,
    /// Identities by the name that their provider gave, where their User has another.
    pub(crate) identities_by_alias: HashMap<String, BTreeSet<String>>,
    pub(crate) tombstones: BTreeMap<String, Object>,
    pub(crate) unreadable: BTreeSet<String>,
    /// The revision of the list that this index started from.
    pub(crate) listed_at: u64,
    pub(crate) revision: u64,
    pub(crate) current_as_of: Option<Instant>,
    /// Revisions that the cluster had at these times, and that this index has yet to reach.
    expected: VecDeque<(u64, Instant)>,
    /// Changes strictly between these revisions cancelled out unseen, so no watch may resume there.
    skipped: (u64, u64),
    tombstones_by_user: HashMap<String, usize>,
}

impl Index {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.tokens_if(kind).map_or(0, Tokens::len) + self.tables.get(&kind).map_or(0, |table| table.by_name.len())
    }

    pub fn object(&self, kind: Kind, name: &str) -> Option<Object> {
        match self.tokens_if(kind) {
            Some(tokens) => tokens.get(name).map(|token| token.unpack()),
            None => self.tables.get(&kind)?.by_name.get(name).cloned(),
        }
    }

    /// The object, unless it is absent or being deleted.
    pub fn live<R: Resource>(&self, name: &str) -> Option<Arc<R>> {
        self.object(R::KIND, name).filter(|object| object.meta().is_live()).as_ref().and_then(R::within).cloned()
    }

    /// In order of name, starting after the one given.
    pub fn objects<'a>(&'a self, kind: Kind, after: &'a str) -> impl Iterator<Item = Object> {
        self.objects_like(kind, after, |_| true)
    }

    /// The same for those whose [outline](Self::outlines) is wanted. The rest cost next to nothing.
    pub fn objects_like<'a>(
        &'a self,
        kind: Kind,
        after: &'a str,
        is_wanted: impl Fn(&Object) -> bool + Copy,
    ) -> impl Iterator<Item = Object> {
        self.handles_like(kind, after, is_wanted).map(|handle| handle.object())
    }

    pub fn handles_like<'a>(
        &'a self,
        kind: Kind,
        after: &'a str,
        is_wanted: impl Fn(&Object) -> bool + Copy,
    ) -> impl Iterator<Item = Handle> {
        let tail = move |table: &'a Table| table.by_name.range::<str, _>((Bound::Excluded(after), Bound::Unbounded));
        let whole = self.tables.get(&kind).into_iter().flat_map(tail).map(|(_, object)| object);
        let packed = self.tokens_if(kind).into_iter().flat_map(move |tokens| tokens.after(after));
        let packed = packed.filter(move |token| is_wanted(&Object::OAuthAccessToken(token.common.clone())));
        let whole = whole.filter(move |object| is_wanted(object)).cloned().map(Held::Whole);
        whole.chain(packed.cloned().map(Held::Packed)).map(Handle)
    }

    /// A token's outline lacks its name, UID, version, code, renewal, creation time and inactivity deadline, so one
    /// stands for many tokens. Any other object is its own outline.
    pub fn outlines(&self, kind: Kind) -> impl Iterator<Item = Object> {
        let whole = self.tables.get(&kind).into_iter().flat_map(|table| table.by_name.values()).cloned();
        whole.chain(self.tokens_if(kind).into_iter().flat_map(Tokens::commons).cloned().map(Object::OAuthAccessToken))
    }

    fn tokens_if(&self, kind: Kind) -> Option<&Tokens> {
        (kind == Kind::OAuthAccessToken).then_some(&self.tokens)
    }

    pub fn groups_of(&self, user: &str) -> Vec<String> {
        self.groups_by_user.get(user).into_iter().flatten().cloned().collect()
    }

    /// Every change after `revision`, oldest first; `None` if some are no longer known.
    pub fn changes_since(&self, kind: Kind, revision: u64) -> Option<Vec<Change>> {
        if self.skipped.0 < revision && revision < self.skipped.1 {
            return None;
        }
        let Some(table) = self.tables.get(&kind) else { return (revision >= self.listed_at).then(Vec::new) };
        let start = table.history.partition_point(|change| change.revision <= revision);
        (revision >= self.listed_at.max(table.forgotten)).then(|| table.history.range(start..).cloned().collect())
    }

    /// Tombstones count: they cost the cluster as much.
    pub(crate) fn token_records_of(&self, user: &str) -> usize {
        self.tokens.count_of(user) + self.tombstones_by_user.get(user).copied().unwrap_or(0)
    }

    /// Notes that the cluster was at `revision` at the time `at`.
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

    /// Takes over a list that began at `at`. If nothing was missed, history is kept, and watchers are not disturbed.
    pub(crate) fn adopt(&mut self, listed: Self, at: Instant) {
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

    fn versions(&self) -> impl Iterator<Item = (&str, &str)> {
        let objects = self.tables.values().flat_map(|table| table.by_name.values()).chain(self.tombstones.values());
        let whole = objects.map(|object| (object.meta().uid.as_str(), object.meta().resource_version.as_str()));
        whole.chain(self.tokens.after("").map(|token| token.uid_and_version()))
    }

    /// Takes in a record that was listed, written, or (with `deleted`) removed.
    pub(crate) fn absorb(&mut self, record: &Record, deleted: bool) {
        let (record_name, revision) = (&record.metadata.name, record.revision());
        let was_unreadable = self.unreadable.remove(record_name);
        let buried = self.tombstones.remove(record_name);
        self.count_tombstone(buried.as_ref(), -1);
        match record.open() {
            Ok(Entry { object, tombstone }) => {
                if tombstone && !deleted {
                    self.count_tombstone(Some(&object), 1);
                    self.tombstones.insert(record_name.clone(), object.clone());
                }
                self.set(object.kind(), object.name(), (!deleted && !tombstone).then(|| object.clone()), revision);
            }
            Err(error) => {
                if !deleted {
                    tracing::error!(%error, "ignoring a record");
                    self.unreadable.insert(record_name.clone());
                }
                // What it held before must not go on granting anything. The search is slow, so it runs only if needed.
                if !was_unreadable
                    && revision > self.listed_at
                    && let Some(earlier) = self.held_by(record_name)
                {
                    self.set(earlier.kind(), earlier.name(), None, revision);
                }
            }
        }
        self.advance(revision);
    }

    fn held_by(&self, record_name: &str) -> Option<Object> {
        let &kind = self.tables.keys().find(|&&kind| record_name.starts_with(&record::prefix(kind)))?;
        self.objects(kind, "").find(|object| record::name(kind, object.name()) == record_name)
    }

    fn count_tombstone(&mut self, object: Option<&Object>, change: isize) {
        let Some(Object::OAuthAccessToken(token)) = object else { return };
        match self.tombstones_by_user.get(&token.user_name).unwrap_or(&0).saturating_add_signed(change) {
            0 => self.tombstones_by_user.remove(&token.user_name),
            count => self.tombstones_by_user.insert(token.user_name.clone(), count),
        };
    }

    fn count_marks(&mut self, object: Option<&Object>, change: isize) {
        let Some(Object::Group(group)) = object else { return };
        for mark in marks_on(group) {
            match self.groups_by_mark.get(mark).unwrap_or(&0).saturating_add_signed(change) {
                0 => self.groups_by_mark.remove(mark),
                count => self.groups_by_mark.insert(mark.clone(), count),
            };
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
        relist(&mut self.groups_by_user, name, members(before.as_ref()), members(after.as_ref()));
        relist(&mut self.identities_by_alias, name, alias(before.as_ref()), alias(after.as_ref()));
        self.count_marks(before.as_ref(), -1);
        self.count_marks(after.as_ref(), 1);
        if revision > self.listed_at && (before.is_some() || after.is_some()) {
            let table = self.tables.entry(kind).or_default();
            table.history.push_back(Change { revision, before, after });
            if table.history.len() > HISTORY_LENGTH {
                table.forgotten = table.history.pop_front().map_or(table.forgotten, |oldest| oldest.revision);
            }
        }
    }
}

/// Moves `name` from the keys under which it was listed to those under which it is now.
fn relist(lists: &mut HashMap<String, BTreeSet<String>>, name: &str, before: &[String], after: &[String]) {
    for key in before {
        if lists.get_mut(key).is_some_and(|names| names.remove(name) && names.is_empty()) {
            lists.remove(key);
        }
    }
    for key in after {
        lists.entry(key.clone()).or_default().insert(name.to_owned());
    }
}

fn alias(object: Option<&Object>) -> &[String] {
    let Some(Object::Identity(identity)) = object else { return &[] };
    let given = identity.extra.get("preferred_username").filter(|name| **name != identity.user.name);
    given.map_or(&[], std::slice::from_ref)
}

fn members(object: Option<&Object>) -> &[String] {
    match object {
        Some(Object::Group(group)) if group.metadata.is_live() => &group.users,
        _ => &[],
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use serde_json::{Value, json};

    impl Index {
        fn next_record(&self, kind: Kind, value: Value, tombstone: bool) -> Record {
            let mut object = Object::decode(kind, value).unwrap();
            object.meta_mut().resource_version = (self.revision + 1).to_string();
            object.bind_to_client("client-1");
            Record::new(&object, tombstone).unwrap()
        }

        pub fn put(&mut self, kind: Kind, value: Value) {
            self.absorb(&self.next_record(kind, value, false), false);
        }

        pub fn bury(&mut self, value: Value) {
            self.absorb(&self.next_record(Kind::OAuthAccessToken, value, true), false);
        }

        pub fn take(&mut self, kind: Kind, name: &str) {
            self.absorb(&self.next_record(kind, json!({"metadata": {"name": name}}), false), true);
        }

        pub fn damage(&mut self, kind: Kind, name: &str) {
            let metadata =
                json!({"name": record::name(kind, name), "resourceVersion": (self.revision + 1).to_string()});
            self.absorb(&serde_json::from_value(json!({"metadata": metadata, "format": 2})).unwrap(), false);
        }

        /// With User alice and client app.
        pub fn seeded() -> Self {
            let mut index = Self::default();
            index.put(Kind::User, json!({"metadata": {"name": "alice", "uid": "user-1"}}));
            index.put(Kind::OAuthClient, json!({"metadata": {"name": "app", "uid": "client-1"}}));
            index
        }
    }

    /// Alice's token for app, created `created` seconds after the epoch.
    pub fn token(name: &str, created: i64, extra: Value) -> Value {
        let metadata = json!({"name": name, "creationTimestamp": jiff::Timestamp::from_second(created).unwrap()});
        let mut token = json!({"metadata": metadata, "clientName": "app", "userName": "alice", "userUID": "user-1"});
        token.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        token
    }

    #[test]
    fn membership_follows_edits_deletion_and_damage() {
        let mut index = Index::default();
        for name in ["a", "b", "c", "d", "e"] {
            index.put(Kind::Group, json!({"metadata": {"name": name}, "users": ["alice", "alice", "bob"]}));
        }
        index.put(Kind::Group, json!({"metadata": {"name": "a"}, "users": ["bob"]}));
        index.take(Kind::Group, "b");
        index.damage(Kind::Group, "c");
        let terminating = json!({"name": "d", "deletionTimestamp": "2026-01-01T00:00:00Z"});
        index.put(Kind::Group, json!({"metadata": terminating, "users": ["alice"]}));
        assert_eq!(index.groups_of("alice"), ["e"]);
        assert_eq!(index.groups_of("bob"), ["a", "e"]);
    }

    #[test]
    fn a_token_whose_record_is_damaged_is_gone() {
        let mut index = Index::seeded();
        index.put(Kind::OAuthAccessToken, token("t", 0, json!({})));
        index.damage(Kind::OAuthAccessToken, "t");
        assert_eq!((index.object(Kind::OAuthAccessToken, "t"), index.count(Kind::OAuthAccessToken)), (None, 0));
    }

    #[test]
    fn history_is_complete_or_absent() {
        let mut index = Index { listed_at: 10, revision: 10, ..Index::default() };
        assert!(index.changes_since(Kind::User, 9).is_none());
        for count in 0..HISTORY_LENGTH + 2 {
            index.put(Kind::User, json!({"metadata": {"name": count.to_string()}}));
        }
        assert!(index.changes_since(Kind::User, 11).is_none());
        assert_eq!(index.changes_since(Kind::User, 12).unwrap().len(), HISTORY_LENGTH);
        assert_eq!(index.changes_since(Kind::Group, 10).unwrap().len(), 0);
    }

    #[test]
    fn a_tombstone_reads_as_one_deletion() {
        let mut index = Index::default();
        index.put(Kind::OAuthAccessToken, token("t", 0, json!({})));
        index.bury(token("t", 0, json!({})));
        assert!(index.object(Kind::OAuthAccessToken, "t").is_none());
        assert_eq!(index.token_records_of("alice"), 1);
        index.take(Kind::OAuthAccessToken, "t");
        assert_eq!(index.changes_since(Kind::OAuthAccessToken, 1).unwrap().len(), 1);
        assert!(index.tombstones.is_empty() && index.tombstones_by_user.is_empty());
    }

    #[test]
    fn the_index_is_current_only_as_of_a_revision_that_it_has_reached() {
        let (mut index, first) = (Index::seeded(), Instant::now());
        let second = first + std::time::Duration::from_secs(3);
        index.expect(10, first);
        index.expect(20, second);
        index.advance(9);
        assert_eq!(index.current_as_of, None);
        index.advance(19);
        assert_eq!(index.current_as_of, Some(first));
        index.put(Kind::User, json!({"metadata": {"name": "bob"}}));
        assert_eq!(index.current_as_of, Some(second));
    }

    #[test]
    fn a_new_list_keeps_history_only_if_nothing_was_missed() {
        let mut index = Index::seeded();
        index.adopt(Index { listed_at: 50, ..Index::seeded() }, Instant::now());
        assert_eq!((index.revision, index.changes_since(Kind::User, 0).unwrap().len()), (50, 1));
        assert!(index.changes_since(Kind::User, 49).is_none() && index.changes_since(Kind::User, 50).is_some());
        index.adopt(Index { listed_at: 60, ..Index::default() }, Instant::now());
        assert!(index.changes_since(Kind::User, 50).is_none() && !index.has_user("alice", "user-1"));
    }
}
