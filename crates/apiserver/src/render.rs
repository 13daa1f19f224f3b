//! Objects as a client asked to see them: whole, as a table, or as metadata alone.

use super::catalog::ApiResource;
use super::{protobuf, table};
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use jiff::Timestamp;
use portcullis_replica::Params;
use portcullis_replica::Status;
use serde::Serialize;
use serde_json::{Value, json};

const META_V1: &str = "meta.k8s.io/v1";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum View {
    Whole,
    Metadata,
    Table(RowObject),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    /// Protobuf only for a client that takes nothing else: Go's clients read whichever comes, and JSON holds every field.
    pub fn negotiate(accept: &str) -> Self {
        let is_offered = |encoding: Self| accept.split(',').any(|offer| encoding.suits(offer));
        if is_offered(Self::Protobuf) && !is_offered(Self::Json) { Self::Protobuf } else { Self::Json }
    }

    fn suits(self, offer: &str) -> bool {
        let media = offer.split(';').next().unwrap_or_default().trim();
        match self {
            Self::Json => matches!(media, "application/json" | "application/*" | "*/*" | ""),
            Self::Protobuf => media == protobuf::MEDIA_TYPE,
        }
    }
}

/// What a table's rows carry beside their cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RowObject {
    None,
    Metadata,
    Whole,
}

/// An object in its public form.
pub(super) fn whole(resource: &ApiResource, object: &impl Serialize) -> Value {
    let mut value = json!(object);
    if let Some(fields) = value.as_object_mut() {
        fields.insert("apiVersion".to_owned(), resource.api_version().into());
        fields.insert("kind".to_owned(), resource.kind.into());
        // OpenShift sends these two even when they are empty.
        match resource.kind {
            "User" => drop(fields.entry("groups").or_insert(Value::Null)),
            "Group" => drop(fields.entry("users").or_insert(Value::Null)),
            // It could help to guess a password.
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
    /// The first form in `accept` that can be served.
    pub fn negotiate(accept: &str, encoding: Encoding, query: &Params) -> Result<Self, Status> {
        let rows = match query.text("includeObject") {
            "None" => RowObject::None,
            "Object" => RowObject::Whole,
            "Metadata" | "" => RowObject::Metadata,
            _ => return Err(Status::bad_request("includeObject must be None, Metadata or Object")),
        };
        let view = accept.split(',').filter(|offer| encoding.suits(offer)).find_map(|offer| {
            let parts: Vec<&str> = offer.split(';').map(str::trim).collect();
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
        json_patch::merge(&mut table, &json!({"rows": [item]}));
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
        text.pop();
        text.push_str(if matches!(self, Self::Table(_)) { r#","rows":["# } else { r#","items":["# });
        for (position, object) in objects.iter().enumerate() {
            text.push_str(if position == 0 { "" } else { "," });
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

    fn envelope(self, resource: &ApiResource, metadata: Value) -> Value {
        match self {
            Self::Whole => {
                json!({"apiVersion": resource.api_version(), "kind": format!("{}List", resource.kind), "metadata": metadata})
            }
            Self::Metadata => json!({"apiVersion": META_V1, "kind": "PartialObjectMetadataList", "metadata": metadata}),
            Self::Table(_) => {
                json!({"apiVersion": META_V1, "kind": "Table", "metadata": metadata, "columnDefinitions": table::columns(resource)})
            }
        }
    }

    fn item(self, resource: &ApiResource, object: &impl Serialize, now: Timestamp) -> Value {
        let whole = whole(resource, object);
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
