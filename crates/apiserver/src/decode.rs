//! Reads what a write request sends. Errors name a place and a type, never a value, which may be a secret.

use super::Call;
use super::catalog::Verb;
use super::{patch, protobuf, render};
use axum::Json;
use axum::response::{AppendHeaders, IntoResponse, Response};
use http::{StatusCode, header};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::{Kind, Object};
use portcullis_replica::{Status, drop_nulls};
use serde::de::DeserializeSeed;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Standard metadata that clients send back and that is not kept here.
const UNKEPT_METADATA: [&str; 4] = ["deletionGracePeriodSeconds", "generation", "namespace", "selfLink"];
const MAX_UNKNOWN_NAMED: usize = 10;
const MAX_PATH_CHARACTERS: usize = 100;

pub(super) struct Decoded<T> {
    pub object: T,
    warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) struct OfKind(pub Kind);

impl<'de> DeserializeSeed<'de> for OfKind {
    type Value = Object;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Object, D::Error> {
        Object::decode(self.0, input)
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct DeleteOptions {
    pub preconditions: Option<ObjectMeta>,
    dry_run: Vec<String>,
}

pub(super) fn require_json(media_type: &str) -> Result<(), Status> {
    let refusal = || Status::unsupported_media_type("the body must be application/json");
    matches!(media_type, "application/json" | "").then_some(()).ok_or_else(refusal)
}

/// The parser also bounds nesting, at 128 levels.
pub(super) fn parse_json(body: &[u8]) -> Result<Value, Status> {
    serde_json::from_slice(body).map_err(|error| Status::bad_request(format!("the body is not valid JSON: {error}")))
}

/// Fit for a header and a terminal.
fn printable(path: &str) -> String {
    let is_safe = |character: char| character.is_ascii_graphic() && !matches!(character, '"' | '\\');
    path.chars().take(MAX_PATH_CHARACTERS).map(|character| if is_safe(character) { character } else { '?' }).collect()
}

fn typed<S: DeserializeSeed<'static>>(
    mut value: Value,
    seed: S,
    unknown: &mut Vec<String>,
) -> Result<S::Value, Status> {
    if !value.is_object() {
        return Err(Status::bad_request("the body must be a JSON object"));
    }
    drop_nulls(&mut value);
    let mut note = |path: serde_ignored::Path<'_>| {
        if unknown.len() < MAX_UNKNOWN_NAMED {
            unknown.push(format!("unknown field \"{}\"", printable(&path.to_string())));
        }
    };
    let mut track = serde_path_to_error::Track::new();
    let input = serde_path_to_error::Deserializer::new(serde_ignored::Deserializer::new(value, &mut note), &mut track);
    seed.deserialize(input).map_err(|error| {
        let message = error.to_string();
        let expected = message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid "));
        let expected = expected.map_or("a well-formed value", |(_, expected)| expected);
        Status::bad_request(format!("{}: expected {expected}", printable(&track.path().to_string())))
    })
}

impl Call {
    /// The object in a create or an update.
    pub(super) fn sent<S: DeserializeSeed<'static>>(&self, seed: S) -> Result<Decoded<S::Value>, Status> {
        self.decode(self.parse_body(self.resource.kind)?, seed)
    }

    fn parse_body(&self, kind: &str) -> Result<Value, Status> {
        match self.media_type.as_str() {
            protobuf::MEDIA_TYPE => protobuf::decode(&self.body, kind),
            "application/json" | "" => parse_json(&self.body),
            _ => Err(Status::unsupported_media_type(format!(
                "the body must be application/json or {}",
                protobuf::MEDIA_TYPE
            ))),
        }
    }

    /// What an update or a patch makes of `current`.
    pub(super) fn edited<S: DeserializeSeed<'static>>(
        &self,
        verb: Verb,
        current: &impl Serialize,
        seed: S,
    ) -> Result<Decoded<S::Value>, Status> {
        match verb {
            Verb::Patch => {
                self.decode(patch::apply(&self.media_type, &self.body, render::whole(self.resource, current))?, seed)
            }
            _ => self.sent(seed),
        }
    }

    pub(super) fn decode<S: DeserializeSeed<'static>>(
        &self,
        value: Value,
        seed: S,
    ) -> Result<Decoded<S::Value>, Status> {
        self.decode_with(self.query.text("fieldValidation"), value, seed)
    }

    pub(super) fn decode_strictly<S: DeserializeSeed<'static>>(&self, value: Value, seed: S) -> Result<(), Status> {
        self.decode_with("Strict", value, seed).map(drop)
    }

    fn decode_with<S: DeserializeSeed<'static>>(
        &self,
        validation: &str,
        mut value: Value,
        seed: S,
    ) -> Result<Decoded<S::Value>, Status> {
        for (field, wanted) in [("apiVersion", self.resource.api_version().as_str()), ("kind", self.resource.kind)] {
            let given = value.as_object_mut().and_then(|fields| fields.remove(field));
            if given.is_some_and(|given| given != wanted && given != "" && !given.is_null()) {
                return Err(Status::bad_request(format!("{field} must be {wanted}")));
            }
        }
        if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
            metadata.retain(|key, _| !UNKEPT_METADATA.contains(&key.as_str()));
        }
        let mut warnings = Vec::new();
        let object = typed(value, seed, &mut warnings)?;
        match validation {
            "Strict" if !warnings.is_empty() => {
                Err(Status::bad_request(format!("strict decoding error: {}", warnings.join(", "))))
            }
            "Strict" | "Warn" | "" => Ok(Decoded { object, warnings }),
            "Ignore" => Ok(Decoded { object, warnings: Vec::new() }),
            _ => Err(Status::bad_request("fieldValidation must be Ignore, Warn or Strict")),
        }
    }

    /// A body that cannot be read is refused: it may have asked for a dry run.
    pub(super) fn delete_options(&self) -> Result<DeleteOptions, Status> {
        if self.body.is_empty() {
            return Ok(DeleteOptions::default());
        }
        typed(self.parse_body("DeleteOptions")?, std::marker::PhantomData, &mut Vec::new())
    }

    pub(super) fn is_dry_run(&self, options: Option<&DeleteOptions>) -> Result<bool, Status> {
        let in_body = options.into_iter().flat_map(|options| &options.dry_run).map(String::as_str);
        let values: Vec<&str> = self.query.all("dryRun").chain(in_body).collect();
        if values.iter().any(|value| *value != "All") {
            return Err(Status::bad_request("dryRun must be All"));
        }
        Ok(!values.is_empty())
    }
}

impl<T: Serialize> Decoded<T> {
    pub fn respond(self, call: &Call, code: StatusCode) -> Response {
        let warnings = self.warnings.iter().map(|warning| (header::WARNING, format!("299 - {warning:?}")));
        (code, AppendHeaders(warnings), Json(call.render(&self.object))).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_type_error_names_the_field_and_not_its_value() {
        for (client, message) in [
            (json!({"additionalSecrets": "s3cret, expected s3cret"}), "additionalSecrets: expected a sequence"),
            (json!({"secret": 31337}), "secret: expected a string"),
            (
                json!({"metadata": {"creationTimestamp": "s3cret"}}),
                "metadata.creationTimestamp: expected a well-formed value",
            ),
            (json!([]), "the body must be a JSON object"),
        ] {
            assert_eq!(typed(client, OfKind(Kind::OAuthClient), &mut Vec::new()).unwrap_err().message, message);
        }
    }
}
