//! Objects as a client asked to see them: whole, as a table, or as metadata alone.

use crate::catalog::ApiResource;
use crate::{protobuf, table};
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use jiff::Timestamp;
use portcullis_replica::{Params, Status};
use serde::Serialize;
use serde_json::{Value, json};

const META_V1: &str = "meta.k8s.io/v1";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum View {
    Whole,
    Metadata,
    Table(RowObject),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    /// Chooses protobuf only for a client that accepts nothing else. Go's clients read either, and only JSON holds
    /// every field.
    pub fn negotiate(accept: &str) -> Self {
        let is_accepted = |encoding: Self| accept.split(',').any(|media_range| encoding.satisfies(media_range));
        if is_accepted(Self::Protobuf) && !is_accepted(Self::Json) { Self::Protobuf } else { Self::Json }
    }

    fn satisfies(self, media_range: &str) -> bool {
        let media = media_range.split(';').next().unwrap_or_default().trim();
        match self {
            Self::Json => matches!(media, "application/json" | "application/*" | "*/*" | ""),
            Self::Protobuf => media == protobuf::MEDIA_TYPE,
        }
    }
}

/// What a table's rows carry beside their cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RowObject {
    None,
    Metadata,
    Whole,
}

/// Returns the whole object as clients see it: with its type, and without its private fields.
pub(crate) fn public_json(resource: &ApiResource, object: &impl Serialize) -> Value {
    let mut value = json!(object);
    if let Some(fields) = value.as_object_mut() {
        fields.insert("apiVersion".to_owned(), resource.api_version().into());
        fields.insert("kind".to_owned(), resource.kind.into());
        // OpenShift sends these two even when they are empty.
        match resource.kind {
            "User" => drop(fields.entry("groups").or_insert(Value::Null)),
            "Group" => drop(fields.entry("users").or_insert(Value::Null)),
            // `source` holds a fingerprint of the password, which could help someone to guess it.
            "OAuthAccessToken" | "UserOAuthAccessToken" => drop(fields.remove("source")),
            _ => {}
        }
    }
    value
}

fn metadata_only(whole: &Value) -> Value {
    json!({"apiVersion": META_V1, "kind": "PartialObjectMetadata", "metadata": whole.get("metadata")})
}

impl View {
    /// Chooses the first form in `accept` that can be served.
    pub fn negotiate(accept: &str, encoding: Encoding, query: &Params) -> Result<Self, Status> {
        let rows = match query.text("includeObject") {
            "None" => RowObject::None,
            "Object" => RowObject::Whole,
            "Metadata" | "" => RowObject::Metadata,
            _ => return Err(Status::bad_request("includeObject must be None, Metadata or Object")),
        };
        let view = accept.split(',').filter(|media_range| encoding.satisfies(media_range)).find_map(|media_range| {
            let parts: Vec<&str> = media_range.split(';').map(str::trim).collect();
            match parts.iter().find_map(|part| part.strip_prefix("as=")) {
                None => Some(Self::Whole),
                Some(_) if !parts.contains(&"v=v1") => None,
                Some("Table") if encoding == Encoding::Json => Some(Self::Table(rows)),
                Some("PartialObjectMetadata" | "PartialObjectMetadataList") => Some(Self::Metadata),
                Some(_) => None,
            }
        });
        view.ok_or_else(|| {
            let message =
                format!("only application/json and, except for tables, {} can be served", protobuf::MEDIA_TYPE);
            Status::new(StatusCode::NOT_ACCEPTABLE, "NotAcceptable", message)
        })
    }

    pub fn one(self, resource: &ApiResource, object: &impl Serialize, now: Timestamp) -> Value {
        let item = self.item(resource, object, now);
        if !matches!(self, Self::Table(_)) {
            return item;
        }
        let version = json!(object).pointer("/metadata/resourceVersion").cloned();
        let mut table = self.envelope(resource, json!({"resourceVersion": version}));
        if let Some(fields) = table.as_object_mut() {
            fields.insert("rows".to_owned(), Value::Array(vec![item]));
        }
        table
    }

    /// Encodes one object at a time, so that a long list is never held as a tree.
    pub fn list(
        self,
        resource: &ApiResource,
        encoding: Encoding,
        objects: &[impl Serialize],
        metadata: Value,
        now: Timestamp,
    ) -> Response {
        let envelope = self.envelope(resource, metadata);
        if encoding == Encoding::Protobuf {
            let list = protobuf::encode_list(&envelope, objects.iter().map(|object| self.item(resource, object, now)));
            return ([(header::CONTENT_TYPE, protobuf::MEDIA_TYPE)], list).into_response();
        }
        let mut text = envelope.to_string();
        // Remove the envelope's closing brace, in order to append the items.
        text.pop();
        text.push_str(if matches!(self, Self::Table(_)) { r#","rows":["# } else { r#","items":["# });
        for (position, object) in objects.iter().enumerate() {
            if position > 0 {
                text.push(',');
            }
            text.push_str(&self.item(resource, object, now).to_string());
        }
        ([(header::CONTENT_TYPE, "application/json")], text + "]}").into_response()
    }

    pub fn bookmark(self, resource: &ApiResource, metadata: Value) -> Value {
        match self {
            Self::Whole => json!({"apiVersion": resource.api_version(), "kind": resource.kind, "metadata": metadata}),
            Self::Metadata => metadata_only(&json!({"metadata": metadata})),
            Self::Table(_) => self.envelope(resource, metadata),
        }
    }

    /// A list or a table, without its items.
    fn envelope(self, resource: &ApiResource, metadata: Value) -> Value {
        match self {
            Self::Whole => {
                let kind = format!("{}List", resource.kind);
                json!({"apiVersion": resource.api_version(), "kind": kind, "metadata": metadata})
            }
            Self::Metadata => json!({"apiVersion": META_V1, "kind": "PartialObjectMetadataList", "metadata": metadata}),
            Self::Table(_) => {
                let columns = table::columns(resource);
                json!({"apiVersion": META_V1, "kind": "Table", "metadata": metadata, "columnDefinitions": columns})
            }
        }
    }

    fn item(self, resource: &ApiResource, object: &impl Serialize, now: Timestamp) -> Value {
        let whole = public_json(resource, object);
        match self {
            Self::Whole => whole,
            Self::Metadata => metadata_only(&whole),
            Self::Table(rows) => {
                let cells = table::cells(resource, &whole, now);
                match rows {
                    RowObject::None => json!({"cells": cells}),
                    RowObject::Metadata => json!({"cells": cells, "object": metadata_only(&whole)}),
                    RowObject::Whole => json!({"cells": cells, "object": whole}),
                }
            }
        }
    }
}
