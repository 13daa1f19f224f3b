//! What every handler of a resource is given.

use crate::catalog::{ApiResource, Backing, Verb};
use crate::render::{self, Encoding, View};
use crate::selector;
use bytes::Bytes;
use portcullis_api::Object;
use portcullis_identity::api_writes;
use portcullis_identity::cluster::UserInfo;
use portcullis_replica::{Params, Replica, Status};
use portcullis_store::{Error as StoreError, Store};
use serde::Serialize;
use serde_json::Value;
use std::sync::Arc;

/// A request for a resource, which has been authenticated and authorized.
pub(crate) struct ResourceRequest {
    pub replica: Arc<Replica>,
    pub caller: UserInfo,
    pub verb: Verb,
    pub resource: &'static ApiResource,
    /// This is empty if the request is for the whole collection.
    pub name: String,
    pub query: Params,
    /// The media type of `body`.
    pub media_type: String,
    /// The field manager to record if the query names none.
    pub default_field_manager: String,
    pub body: Bytes,
    pub view: View,
    /// The encoding of the response.
    pub encoding: Encoding,
}

impl ResourceRequest {
    /// `before` is `None` for a new object.
    pub fn audit(&self, before: Option<&Object>, after: &Object) {
        api_writes::audit(&self.replica.core, &self.caller.username, before, after);
    }

    pub fn store(&self) -> &Store {
        &self.replica.core.store
    }

    /// Returns `object` in the form that the client asked for.
    pub fn render(&self, object: &impl Serialize) -> Value {
        self.view.one(self.resource, object, self.replica.core.clock.now())
    }

    /// Returns the whole object as clients see it, or null if there is none.
    pub fn public_json(&self, object: Option<&impl Serialize>) -> Value {
        object.map(|object| render::public_json(self.resource, object)).unwrap_or_default()
    }

    /// Whether the caller may know of `object` through this resource.
    pub fn can_see(&self, object: &Object) -> bool {
        self.resource.backing != Backing::OwnTokens || self.belongs_to_caller(object)
    }

    pub fn belongs_to_caller(&self, object: &Object) -> bool {
        selector::field(object, "userName") == self.caller.username
    }

    /// Reports a failed write of the object called `name`.
    pub fn status_for(&self, error: StoreError, name: &str) -> Status {
        match error {
            StoreError::NotFound => self.resource.not_found(name),
            StoreError::AlreadyExists => self.resource.already_exists(name),
            StoreError::Conflict => self.resource.conflict(name),
            other => other.into(),
        }
    }
}
