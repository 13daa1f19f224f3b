//! Changes to the index, which only the watcher makes.

use super::counts::add_to_count;
use super::keys::{alias, grantee, has_factor, lookup_keys};
use super::{Change, HISTORY_LENGTH, Index};
use crate::provider_annotation::keys_on;
use crate::record::{self, Entry, Record};
use portcullis_api::{Kind, Object};
use std::collections::{BTreeSet, HashMap};
use tokio::time::Instant;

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
    pub(crate) fn replace_with(&mut self, mut listed: Self, at: Instant) {
        let revision = listed.listed_at;
        let is_unchanged = (1..=revision).contains(&self.revision)
            && self.unreadable == listed.unreadable
            && self.versions().eq(listed.versions());
        if is_unchanged {
            self.listed_at = self.listed_at.max(self.skipped.1);
            self.skipped = (self.revision, revision);
        } else {
            for (part, seen_at) in &mut listed.parts_seen_at {
                *seen_at = self.parts_seen_at.get(part).copied().unwrap_or(*seen_at);
            }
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
        self.heads.remove(record_name);
        if let Some(head) = record.open_head() {
            if is_deleted {
                self.set(Kind::Group, &head.group.metadata.name, None, revision);
            } else {
                self.heads.insert(record_name.clone(), head);
                self.assemble_group(record_name, revision);
            }
            return self.advance(revision);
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

    pub(super) fn set(&mut self, kind: Kind, name: &str, after: Option<Object>, revision: u64) {
        let table = self.tables.entry(kind).or_default();
        let before = match &after {
            Some(Object::OAuthAccessToken(token)) => self.tokens.insert(token),
            None if kind == Kind::OAuthAccessToken => self.tokens.remove(name),
            Some(object) => table.by_name.insert(name.to_owned(), object.clone()),
            None => table.by_name.remove(name),
        };
        self.memberships.update(name, before.as_ref(), after.as_ref());
        self.login_sources.update(before.as_ref(), after.as_ref());
        move_name(&mut self.identities_by_alias, name, alias(before.as_ref()), alias(after.as_ref()));
        move_name(&mut self.grants_by_user, name, grantee(before.as_ref()), grantee(after.as_ref()));
        move_name(&mut self.states_by_key, name, &lookup_keys(before.as_ref()), &lookup_keys(after.as_ref()));
        self.factor_holder_count += usize::from(has_factor(after.as_ref()));
        self.factor_holder_count -= usize::from(has_factor(before.as_ref()));
        self.count_annotations(before.as_ref(), -1);
        self.count_annotations(after.as_ref(), 1);
        if let Some(Object::GroupPart(part)) = after.as_ref().or(before.as_ref()) {
            return self.follow_part(part, revision);
        }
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
