//! Stores a large Group as a head and parts, so that a change of one member writes a few kilobytes.
//!
//! The head is the Group's record. It holds the metadata and the last members, and names the parts that hold the others.
//! Parts never change. A write first creates the parts that it needs, and then replaces the head in one conditional
//! request. So a Group changes in one step, and has one resource version. Replicas prune the parts that are left over.

mod layout;
#[cfg(test)]
mod tests;

use self::layout::{Layout, Piece};
use crate::error::Error;
use crate::record::{self, Record};
use crate::records::{Records, assign_uid};
use futures::{StreamExt, TryStreamExt};
use jiff::SignedDuration;
use portcullis_api::members::{Chunk, Members};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::private::GroupPart;
use portcullis_api::user::Group;
use portcullis_api::{Kind, Object, Resource};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::Arc;

const MAX_MEMBER_BYTES: usize = 8 * 1024 * 1024;
const PARALLEL_REQUESTS: usize = 8;
/// A writer that has taken longer, such as a laptop that slept, cannot be sure that its first parts have not been pruned.
const MAX_WRITE_TIME: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Head {
    /// It lists only the members that follow those of the parts.
    pub group: Group,
    pub parts: Vec<String>,
}

impl Head {
    /// Returns the whole Group, or `None` if `find` lacks one of its parts.
    pub fn assemble(&self, find: impl Fn(&str) -> Option<Arc<GroupPart>>) -> Option<Group> {
        let mut chunks = Vec::new();
        for name in &self.parts {
            chunks.push(find(name).filter(|part| part.group == self.group.metadata.name)?.users.clone());
        }
        chunks.extend_from_slice(self.group.users.chunks());
        Some(Group { metadata: self.group.metadata.clone(), users: Members::from_chunks(chunks) })
    }
}

pub(crate) fn check_size(group: &Group) -> Result<(), Error> {
    if layout::bytes(group.users.iter()) > MAX_MEMBER_BYTES {
        return Err(Error::TooLarge);
    }
    Record::new(&Group { metadata: group.metadata.clone(), users: Members::default() }.into(), false).map(drop)
}

impl Records {
    /// Returns the whole Group, or `None` if it has been deleted since `head` was read.
    pub(crate) async fn read_group(&self, mut head: Head) -> Result<Option<Object>, Error> {
        let record_name = record::name(Kind::Group, &head.group.metadata.name);
        loop {
            let parts = self.read_parts(&head).await?;
            let by_name: HashMap<_, _> = parts.into_iter().map(|part| (part.metadata.name.clone(), part)).collect();
            if let Some(group) = head.assemble(|name| by_name.get(name).cloned()) {
                return Ok(Some(group.into()));
            }
            // A part may have been pruned after a change that came since the head was read.
            let Some(newer) = self.backend.get(&record_name).await? else { return Ok(None) };
            if newer.metadata.resource_version == head.group.metadata.resource_version {
                let why = "a part of its Group is missing".to_owned();
                return Err(Error::Unreadable { record: record_name, why });
            }
            match newer.open_head() {
                Some(newer) => head = newer,
                None => return Ok(Some(newer.open()?.object)),
            }
        }
    }

    /// Returns those of the head's parts that exist, in order.
    async fn read_parts(&self, head: &Head) -> Result<Vec<Arc<GroupPart>>, Error> {
        let reads = futures::stream::iter(head.parts.clone()).map(|name| self.read_part(name));
        let parts: Vec<_> = reads.buffered(PARALLEL_REQUESTS).try_collect().await?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// A part never changes, so the index's copy is as good as the cluster's.
    async fn read_part(&self, name: String) -> Result<Option<Arc<GroupPart>>, Error> {
        if let Some(part) = self.index.as_ref().and_then(|index| index.read().live(&name)) {
            return Ok(Some(part));
        }
        let Some(record) = self.backend.get(&record::name(Kind::GroupPart, &name)).await? else { return Ok(None) };
        Ok(GroupPart::within(&record.open()?.object).cloned())
    }

    /// Returns the record to write for `group`, after creating any parts that it names.
    pub(crate) async fn prepare_group(&self, group: &Group) -> Result<Record, Error> {
        check_size(group)?;
        let whole = || Record::new(&group.clone().into(), false);
        if layout::fits_in_head(&group.users) {
            return whole();
        }
        let stored = self.stored_head(group).await?;
        if stored.is_none() && !self.may_split_groups() {
            return whole();
        }
        let stored_parts = match &stored {
            Some(head) => self.read_parts(head).await?,
            None => Vec::new(),
        };
        let Layout { pieces, rest } = Layout::of(&group.users, &stored_parts);
        let started = self.clock.now();
        let writes = futures::stream::iter(pieces).map(|piece| self.store_piece(group, piece));
        let parts = writes.buffered(PARALLEL_REQUESTS).try_collect().await?;
        if self.clock.now().duration_since(started) > MAX_WRITE_TIME {
            return Err(Error::Cluster("it took too long to store the members of a Group".to_owned()));
        }
        Record::of_head(&Head { group: Group { metadata: group.metadata.clone(), users: rest }, parts })
    }

    /// Returns the head that `group` replaces, if it replaces one. Only that head's parts are sure not to be pruned.
    async fn stored_head(&self, group: &Group) -> Result<Option<Head>, Error> {
        let ObjectMeta { name, resource_version, .. } = &group.metadata;
        let indexed = self.index.as_ref().and_then(|index| index.read().head_of(name).cloned());
        if let Some(head) = indexed.filter(|head| head.group.metadata.resource_version == *resource_version) {
            return Ok(Some(head));
        }
        // A write that is bound to fail is refused here, before it has made any parts.
        match self.backend.get(&record::name(Kind::Group, name)).await? {
            None if resource_version.is_empty() => Ok(None),
            None => Err(Error::NotFound),
            Some(_) if resource_version.is_empty() => Err(Error::AlreadyExists),
            Some(stored) if stored.metadata.resource_version == *resource_version => Ok(stored.open_head()),
            Some(_) => Err(Error::Conflict),
        }
    }

    /// Returns the name of the part.
    async fn store_piece(&self, group: &Group, piece: Piece) -> Result<String, Error> {
        let users: Chunk = match piece {
            Piece::Stored(part) => return Ok(part.metadata.name.clone()),
            Piece::New(users) => users,
        };
        let name = format!("{:.20}", uuid::Uuid::new_v4().simple().to_string());
        let mut part =
            GroupPart { metadata: ObjectMeta::named(&name), group: group.metadata.name.clone(), users }.into();
        assign_uid(&mut part, self.clock.now());
        self.backend.create(&Record::new(&part, false)?).await?;
        Ok(name)
    }
}
