//! Schemas generated from the types, in the dialect that CRDs and both OpenAPI versions accept.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::Value;

pub(crate) const PRESERVE_UNKNOWN_FIELDS: &str = "x-kubernetes-preserve-unknown-fields";

pub fn of<T: JsonSchema>() -> Value {
    generate::<T>().to_value()
}

/// The same, but the API server stores the fields that it does not list.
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
    let generator = settings.with_transform(RecursiveTransform(drop_foreign_keywords)).into_generator();
    generator.into_root_schema_for::<T>()
}

fn preserve_unknown_fields(schema: &mut Schema) {
    if schema.get("properties").is_some() {
        schema.insert(PRESERVE_UNKNOWN_FIELDS.to_owned(), true.into());
    }
}

fn drop_foreign_keywords(schema: &mut Schema) {
    // A `default` would make the API server write it into stored objects.
    for keyword in ["title", "nullable", "default"] {
        schema.remove(keyword);
    }
    if schema.get("format").and_then(Value::as_str).is_some_and(|format| format.starts_with("uint")) {
        schema.insert("format".to_owned(), "int32".into());
    }
}
