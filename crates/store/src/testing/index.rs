//! Fills an index by hand, for tests of functions that only read one.

use crate::index::Index;
use crate::record::{self, Record};
use portcullis_api::{Kind, Object};
use serde_json::{Value, json};

impl Index {
    /// An index with the User `alice` and the client `app`.
    pub fn seeded() -> Self {
        let mut index = Self::default();
        index.put(Kind::User, json!({"metadata": {"name": "alice", "uid": "user-1"}}));
        index.put(Kind::OAuthClient, json!({"metadata": {"name": "app", "uid": "client-1"}}));
        index
    }

    pub fn put(&mut self, kind: Kind, object: Value) {
        self.insert(&self.next_record(kind, object, false));
    }

    pub fn put_tombstone(&mut self, token: Value) {
        self.insert(&self.next_record(Kind::OAuthAccessToken, token, true));
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        self.remove(&self.next_record(kind, json!({"metadata": {"name": name}}), false));
    }

    /// Replaces an object's record with one that this release cannot read.
    pub fn damage(&mut self, kind: Kind, name: &str) {
        let metadata = json!({"name": record::name(kind, name), "resourceVersion": self.next_version()});
        self.insert(&serde_json::from_value(json!({"metadata": metadata, "format": 2})).unwrap());
    }

    fn next_version(&self) -> String {
        (self.revision() + 1).to_string()
    }

    fn next_record(&self, kind: Kind, object: Value, tombstone: bool) -> Record {
        let mut object = Object::decode(kind, object).unwrap();
        object.meta_mut().resource_version = self.next_version();
        object.bind_to_client("client-1");
        Record::new(&object, tombstone).unwrap()
    }
}

/// A token of `alice` for `app`, created `created` seconds after the epoch, with any `extra` fields.
pub fn token(name: &str, created: i64, extra: Value) -> Value {
    let metadata = json!({"name": name, "creationTimestamp": jiff::Timestamp::from_second(created).unwrap()});
    let mut token = json!({"metadata": metadata, "clientName": "app", "userName": "alice", "userUID": "user-1"});
    token.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    token
}
