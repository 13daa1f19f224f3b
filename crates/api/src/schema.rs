//! Schemas generated from the types, in the dialect that CRDs and both OpenAPI versions accept.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(drop_foreign_keywords)).into_generator();
    generator.into_root_schema_for::<T>().to_value()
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
