//! Generates schemas from the types. They use only keywords that are valid in a CRD, in OpenAPI 2 and in OpenAPI 3.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::Value;

pub(crate) const PRESERVE_UNKNOWN_FIELDS: &str = "x-kubernetes-preserve-unknown-fields";

pub fn of<T: JsonSchema>() -> Value {
    generate::<T>().to_value()
}

/// Like [`of`], but the API server keeps fields that the schema does not list, instead of pruning them.
pub(crate) fn unpruned<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>();
    RecursiveTransform(preserve_unknown_fields).transform(&mut schema);
    schema.to_value()
}

fn generate<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(remove_unsupported_keywords)).into_generator();
    generator.into_root_schema_for::<T>()
}

fn preserve_unknown_fields(schema: &mut Schema) {
    if schema.get("properties").is_some() {
        schema.insert(PRESERVE_UNKNOWN_FIELDS.to_owned(), true.into());
    }
}

fn remove_unsupported_keywords(schema: &mut Schema) {
    // A `default` would make the API server write it into stored objects.
    for keyword in ["title", "nullable", "default"] {
        schema.remove(keyword);
    }
    // OpenAPI has no unsigned formats.
    if schema.get("format").and_then(Value::as_str).is_some_and(|format| format.starts_with("uint")) {
        schema.insert("format".to_owned(), "int32".into());
    }
}

// An object with any fields. This is not a doc comment, because that would become its description in every schema.
#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub(crate) struct AnyObject {}
