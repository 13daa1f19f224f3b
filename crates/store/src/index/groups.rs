//! Which Groups each user is in, and how the index puts a large Group together.

use super::Index;
use crate::large_groups::Head;
use crate::record;
use portcullis_api::members::Chunk;
use portcullis_api::private::GroupPart;
use portcullis_api::{Kind, Object};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// A part that its Group has dropped stays until this replica has known it for this long.
const UNUSED_PART_AGE: Duration = Duration::from_secs(10 * 60);
/// Without a Group, nothing but its age shows that a part's writer has given up.
const PART_WITHOUT_GROUP_AGE: Duration = Duration::from_secs(60 * 60);

/// For each user, their Groups in order of name, and how many times each lists them.
#[derive(Default)]
pub(super) struct Memberships(HashMap<Box<str>, Vec<(Arc<str>, usize)>>);

impl Memberships {
    /// Looks only at the chunks that the two versions do not share.
    pub fn update(&mut self, group: &str, before: Option<&Object>, after: Option<&Object>) {
        let (before, after) = (chunks_of(before), chunks_of(after));
        if before.is_empty() && after.is_empty() {
            return;
        }
        let mut change_by_chunk: HashMap<*const [String], (&Chunk, isize)> = HashMap::new();
        for (chunks, change) in [(before, -1), (after, 1)] {
            for chunk in chunks {
                change_by_chunk.entry(Arc::as_ptr(chunk)).or_insert((chunk, 0)).1 += change;
            }
        }
        let group = Arc::from(group);
        for (chunk, change) in change_by_chunk.into_values().filter(|(_, change)| *change != 0) {
            for user in chunk.iter() {
                self.count(user, &group, change);
            }
        }
    }

    fn count(&mut self, user: &str, group: &Arc<str>, change: isize) {
        let groups = self.0.entry(user.into()).or_insert_with(|| Vec::with_capacity(1));
        let position = groups.partition_point(|(name, _)| name < group);
        match groups.get_mut(position).filter(|(name, _)| name == group) {
            Some((_, count)) if count.saturating_add_signed(change) > 0 => *count = count.saturating_add_signed(change),
            Some(_) => drop(groups.remove(position)),
            None => groups.insert(position, (group.clone(), change.unsigned_abs())),
        }
        if groups.is_empty() {
            self.0.remove(user);
        }
    }
}

fn chunks_of(object: Option<&Object>) -> &[Chunk] {
    match object {
        Some(Object::Group(group)) if group.metadata.is_live() => group.users.chunks(),
        _ => &[],
    }
}

impl Index {
    /// The names of the Groups that list `user`.
    pub fn groups_of(&self, user: &str) -> Vec<String> {
        self.memberships.0.get(user).into_iter().flatten().map(|(group, _)| String::from(&**group)).collect()
    }

    pub(crate) fn head_of(&self, group: &str) -> Option<&Head> {
        self.heads.get(&record::name(Kind::Group, group))
    }

    /// The parts that no Group names, and that no write in progress can still come to name.
    pub fn unused_group_parts(&self, now: Instant) -> impl Iterator<Item = Object> {
        let in_use: HashSet<&String> = self.heads.values().flat_map(|head| &head.parts).collect();
        let is_unused = move |part: &Arc<GroupPart>| {
            if in_use.contains(&part.metadata.name) || self.is_unreadable(Kind::Group, &part.group) {
                return false;
            }
            let age = self.parts_seen_at.get(&part.metadata.name).map_or(Duration::ZERO, |&seen| now - seen);
            let Some(group) = self.object(Kind::Group, &part.group) else { return age >= PART_WITHOUT_GROUP_AGE };
            // The part's writer expected an earlier version of the Group, so it can no longer succeed.
            let has_changed_since =
                record::revision(&group.meta().resource_version) > record::revision(&part.metadata.resource_version);
            has_changed_since && age >= UNUSED_PART_AGE
        };
        self.all::<GroupPart>().filter(is_unused).map(Object::GroupPart)
    }

    /// Call this when a part has come or gone. In a list, or in a restore, parts come after their head.
    pub(super) fn follow_part(&mut self, part: &GroupPart, revision: u64) {
        let name = &part.metadata.name;
        if self.object(Kind::GroupPart, name).is_some() {
            self.parts_seen_at.insert(name.clone(), Instant::now());
        } else {
            self.parts_seen_at.remove(name);
        }
        if self.head_of(&part.group).is_some_and(|head| head.parts.contains(name)) {
            self.assemble_group(&record::name(Kind::Group, &part.group), revision);
        }
    }

    /// A Group that lacks a part counts as unreadable, and so grants nothing.
    pub(super) fn assemble_group(&mut self, record_name: &str, revision: u64) {
        let Some(head) = self.heads.get(record_name) else { return };
        let name = head.group.metadata.name.clone();
        let group = head.assemble(|part| self.live(part));
        if group.is_some() {
            self.unreadable.remove(record_name);
        } else if self.unreadable.insert(record_name.to_owned()) && revision > self.listed_at {
            tracing::error!(record = record_name, "ignoring a Group, because one of its parts is missing");
        }
        self.set(Kind::Group, &name, group.map(Object::from), revision);
    }
}
