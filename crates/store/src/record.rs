//! The stored format. See docs/architecture.md before changing anything here: released data must always open.

use crate::error::Error;
use crate::large_groups::{self, Head};
use portcullis_api::crd::RecordBody;
use portcullis_api::kinds::RECORD;
use portcullis_api::{Kind, Object};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const FORMAT: u32 = 1;
/// The format of a large Group's [`Head`]. Release 0.1.0 would lose the parts if it could read and write one.
const HEAD_FORMAT: u32 = 2;
const MAX_DATA_BYTES: usize = 1024 * 1024;

/// A record as the cluster holds it. The body stays untyped so that one bad record cannot fail a whole list.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub metadata: RecordMeta,
    #[serde(flatten)]
    body: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RecordMeta {
    pub name: String,
    pub resource_version: String,
}

/// What a record holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub object: Object,
    /// The object is a deleted token. Its record stays so that its code cannot be exchanged again.
    pub tombstone: bool,
}

impl Entry {
    /// Reads a record as a backup holds it.
    pub fn open(record: &Value) -> Result<Self, Error> {
        let damaged = |_| Error::Unreadable { record: "without a name".to_owned(), why: "it is damaged".to_owned() };
        Record::deserialize(record).map_err(damaged)?.open()
    }

    /// Returns the record as a backup holds it. There, a Group of any size is one record.
    pub fn to_record(&self) -> Result<Value, Error> {
        Ok(serde_json::json!(Record::of_any_size(&self.object, self.tombstone)?))
    }

    /// Returns the name of the record that holds an object. That name can be read even if the record is damaged.
    pub fn record_name(kind: Kind, object_name: &str) -> String {
        name(kind, object_name)
    }

    pub fn check_size(&self) -> Result<(), Error> {
        match &self.object {
            Object::Group(group) => large_groups::check_size(group),
            object => Record::new(object, self.tombstone).map(drop),
        }
    }
}

/// Public names need not be valid custom resource names, so a record is named by a hash.
pub(crate) fn name(kind: Kind, object_name: &str) -> String {
    prefix(kind) + &portcullis_pki::token::sha256_hex(object_name.as_bytes())
}

pub(crate) fn prefix(kind: Kind) -> String {
    kind.name().to_ascii_lowercase() + "-"
}

/// Resource versions are etcd revisions. Anything else sorts first, and so is never taken as current.
pub(crate) fn revision(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}

impl Record {
    pub fn new(object: &Object, tombstone: bool) -> Result<Self, Error> {
        Self::of_any_size(object, tombstone)?.within_limit()
    }

    fn of_any_size(object: &Object, tombstone: bool) -> Result<Self, Error> {
        let mut payload = object.clone();
        payload.meta_mut().resource_version.clear();
        Self::holding(object, FORMAT, &payload, tombstone)
    }

    pub(crate) fn of_head(head: &Head) -> Result<Self, Error> {
        let mut payload = head.clone();
        payload.group.metadata.resource_version.clear();
        Self::holding(&head.group.clone().into(), HEAD_FORMAT, &payload, false)?.within_limit()
    }

    /// The record has the name and the version of `object`, and `payload` as its data.
    fn holding(object: &Object, format: u32, payload: &impl Serialize, tombstone: bool) -> Result<Self, Error> {
        let record_name = name(object.kind(), object.name());
        let unwritable = |_| Error::Unreadable { record: record_name.clone(), why: "it cannot be encoded".to_owned() };
        let data = serde_json::to_string(payload).map_err(unwritable)?;
        let client_uid = object.client_uid().to_owned();
        let body = RecordBody { format, holds: object.kind(), data, client_uid, tombstone };
        let mut body: Map<String, Value> =
            serde_json::to_value(body).and_then(serde_json::from_value).map_err(unwritable)?;
        body.insert("apiVersion".to_owned(), RECORD.api_version().into());
        body.insert("kind".to_owned(), RECORD.kind.into());
        let resource_version = object.meta().resource_version.clone();
        Ok(Self { metadata: RecordMeta { name: record_name, resource_version }, body })
    }

    fn within_limit(self) -> Result<Self, Error> {
        if self.data().len() > MAX_DATA_BYTES { Err(Error::TooLarge) } else { Ok(self) }
    }

    fn data(&self) -> &str {
        self.body.get("data").and_then(Value::as_str).unwrap_or_default()
    }

    fn has_format(&self, format: u32) -> bool {
        self.body.get("format").and_then(Value::as_u64) == Some(format.into())
    }

    /// Returns `None` unless this is the undamaged head of a large Group. [`Self::open`] refuses such a record.
    pub(crate) fn open_head(&self) -> Option<Head> {
        if !self.has_format(HEAD_FORMAT) {
            return None;
        }
        let mut head: Head = serde_json::from_str(self.data()).ok()?;
        head.group.metadata.resource_version.clone_from(&self.metadata.resource_version);
        (name(Kind::Group, &head.group.metadata.name) == self.metadata.name).then_some(head)
    }

    pub fn revision(&self) -> u64 {
        revision(&self.metadata.resource_version)
    }

    /// Whether both hold the same object, whatever their versions.
    pub fn has_same_content(&self, other: &Self) -> bool {
        ["data", "clientUID", "tombstone"].iter().all(|&field| self.body.get(field) == other.body.get(field))
    }

    /// Parser messages are left out of errors, because they can quote a client's secret.
    pub fn open(&self) -> Result<Entry, Error> {
        let unreadable = |why: &str| Error::Unreadable { record: self.metadata.name.clone(), why: why.to_owned() };
        if !self.has_format(FORMAT) {
            return Err(unreadable("its format is not 1; a later release may have written it"));
        }
        let body = RecordBody::deserialize(&self.body).map_err(|_| unreadable("its fields are damaged"))?;
        let mut object = Object::decode(body.holds, &mut serde_json::Deserializer::from_str(&body.data))
            .map_err(|_| unreadable("its data is damaged"))?;
        if name(body.holds, object.name()) != self.metadata.name {
            return Err(unreadable("its name does not match its data"));
        }
        object.meta_mut().resource_version.clone_from(&self.metadata.resource_version);
        object.bind_to_client(&body.client_uid);
        Ok(Entry { object, tombstone: body.tombstone })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// Records of each kind, which set every field between them. These files never change: later releases must open them.
    const FORMAT_1: [&str; 4] = [
        include_str!("../fixtures/format-1.jsonl"),
        include_str!("../fixtures/format-1-session.jsonl"),
        include_str!("../fixtures/format-1-people.jsonl"),
        include_str!("../fixtures/format-1-clusters.jsonl"),
    ];

    fn fixture() -> impl Iterator<Item = Value> {
        FORMAT_1.into_iter().flat_map(str::lines).map(|line| serde_json::from_str(line).unwrap())
    }

    #[test]
    fn format_1_opens_whole() {
        assert_eq!(fixture().count(), 19);
        for saved in fixture() {
            let stored = Record::deserialize(&saved).unwrap().open().unwrap();
            let mut written = json!(Record::new(&stored.object, stored.tombstone).unwrap());
            let data = |record: &Value| serde_json::from_str::<Value>(record["data"].as_str().unwrap()).unwrap();
            assert_eq!(data(&written), data(&saved));
            written["data"] = saved["data"].clone();
            assert_eq!(written, saved);
        }
    }

    #[test]
    fn a_later_damaged_or_renamed_record_is_refused_without_quoting_it() {
        let changes = [
            ("/format", json!(2)),
            ("/holds", json!("Marker")),
            ("/data", json!(r#"{"identities": "Marker"}"#)),
            ("/metadata/name", json!("user-copy")),
        ];
        for (pointer, value) in changes {
            let mut saved = fixture().next().unwrap();
            *saved.pointer_mut(pointer).unwrap() = value;
            let error = Record::deserialize(&saved).unwrap().open().err().unwrap();
            assert!(matches!(error, Error::Unreadable { .. }) && !error.to_string().contains("Marker"), "{error}");
        }
    }
}
