//! The in-memory copy of every record, with enough recent history to serve watches.

use crate::record::{self, Record, Stored};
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

#[derive(Default)]
struct Table {
    by_name: BTreeMap<String, Object>,
    history: VecDeque<Change>,
    /// The revision of the last change that fell out of `history`.
    forgotten: u64,
}

#[derive(Default)]
pub struct Index {
    tables: BTreeMap<Kind, Table>,
    groups_by_user: HashMap<String, BTreeSet<String>>,
    pub(crate) tombstones: BTreeMap<String, Object>,
    pub(crate) unreadable: BTreeSet<String>,
    /// The revision of the list that this index started from.
    pub(crate) listed_at: u64,
    pub(crate) revision: u64,
    pub(crate) current_as_of: Option<Instant>,
}

impl Index {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn object(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.tables.get(&kind)?.by_name.get(name)
    }

    /// The object, unless it is absent or being deleted.
    pub fn live<R: Resource>(&self, name: &str) -> Option<&Arc<R>> {
        self.object(R::KIND, name).filter(|object| object.meta().is_live()).and_then(R::within)
    }

    /// In order of name, starting after the one given.
    pub fn objects<'a>(&'a self, kind: Kind, after: &'a str) -> impl Iterator<Item = &'a Object> {
        let tail = move |table: &'a Table| table.by_name.range::<str, _>((Bound::Excluded(after), Bound::Unbounded));
        self.tables.get(&kind).into_iter().flat_map(tail).map(|(_, object)| object)
    }

    pub(crate) fn groups_of(&self, user: &str) -> Vec<String> {
        self.groups_by_user.get(user).into_iter().flatten().cloned().collect()
    }

    /// Every change after `revision`, oldest first; `None` if some are no longer known.
    pub fn changes_since(&self, kind: Kind, revision: u64) -> Option<Vec<Change>> {
        let Some(table) = self.tables.get(&kind) else { return (revision >= self.listed_at).then(Vec::new) };
        let start = table.history.partition_point(|change| change.revision <= revision);
        (revision >= self.listed_at.max(table.forgotten)).then(|| table.history.range(start..).cloned().collect())
    }

    /// Takes in a record that was listed, written, or (with `deleted`) removed.
    pub(crate) fn absorb(&mut self, record: &Record, deleted: bool) {
        let record_name = &record.metadata.name;
        self.unreadable.remove(record_name);
        match record.open() {
            Ok(Stored { object, tombstone }) => {
                if tombstone && !deleted {
                    self.tombstones.insert(record_name.clone(), object.clone());
                } else {
                    self.tombstones.remove(record_name);
                }
                let present = (!deleted && !tombstone).then(|| object.clone());
                self.set(object.kind(), object.name(), present, record.revision());
            }
            Err(error) => {
                if !deleted {
                    tracing::error!(%error, "ignoring a record");
                    self.unreadable.insert(record_name.clone());
                }
                self.tombstones.remove(record_name);
                // What it held before must not go on granting anything.
                if let Some(earlier) = self.held_by(record_name) {
                    self.set(earlier.kind(), earlier.name(), None, record.revision());
                }
            }
        }
        self.revision = self.revision.max(record.revision());
    }

    fn held_by(&self, record_name: &str) -> Option<Object> {
        let mut all = self.tables.values().flat_map(|table| table.by_name.values());
        all.find(|object| record::name(object.kind(), object.name()) == record_name).cloned()
    }

    fn set(&mut self, kind: Kind, name: &str, after: Option<Object>, revision: u64) {
        let table = self.tables.entry(kind).or_default();
        let before = match &after {
            Some(object) => table.by_name.insert(name.to_owned(), object.clone()),
            None => table.by_name.remove(name),
        };
        for member in members(before.as_ref()) {
            if self.groups_by_user.get_mut(member).is_some_and(|groups| groups.remove(name) && groups.is_empty()) {
                self.groups_by_user.remove(member);
            }
        }
        for member in members(after.as_ref()) {
            self.groups_by_user.entry(member.clone()).or_default().insert(name.to_owned());
        }
        if revision > self.listed_at && (before.is_some() || after.is_some()) {
            table.history.push_back(Change { revision, before, after });
            if table.history.len() > HISTORY_LENGTH {
                table.forgotten = table.history.pop_front().map_or(table.forgotten, |oldest| oldest.revision);
            }
        }
    }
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
        index.take(Kind::OAuthAccessToken, "t");
        assert_eq!(index.changes_since(Kind::OAuthAccessToken, 1).unwrap().len(), 1);
        assert!(index.tombstones.is_empty());
    }
}
