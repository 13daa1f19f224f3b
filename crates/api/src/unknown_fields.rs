//! Finds misspelt fields in `OAuth/cluster` and `Portcullis/cluster`.
//!
//! An API server prunes a field that its schema lacks, and `oc` does not ask to be told. So our CRDs keep every field,
//! an admission policy refuses the unknown ones, and the operator names any that were stored all the same.

use crate::config::OAuthSpec;
use crate::installation::PortcullisSpec;
use crate::schema;
use schemars::JsonSchema;
use serde_json::{Value, json};
use std::fmt;
use std::sync::LazyLock;

pub static OAUTH: LazyLock<KnownFields> = LazyLock::new(KnownFields::with_spec::<OAuthSpec>);
pub static PORTCULLIS: LazyLock<KnownFields> = LazyLock::new(KnownFields::with_spec::<PortcullisSpec>);

/// The schema of a whole object.
pub struct KnownFields(Value);

/// The keys and list positions that lead to a field.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldPath(Vec<String>);

impl FieldPath {
    /// The key or position that follows `prefix`, if the path starts with that.
    pub fn after(&self, prefix: &[&str]) -> Option<&str> {
        let (start, rest) = self.0.split_at_checked(prefix.len())?;
        rest.first().filter(|_| start == prefix).map(String::as_str)
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A hosted cluster has the same fields, but not under `spec`.
        let path = self.0.join(".");
        match path.strip_prefix("spec.") {
            Some(rest) => write!(formatter, "there is no field {rest:?}"),
            None => write!(formatter, "there is no field {path:?} beside spec"),
        }
    }
}

impl KnownFields {
    fn with_spec<Spec: JsonSchema>() -> Self {
        let spec = schema::of::<Spec>();
        Self(json!({"properties": {"apiVersion": {}, "kind": {}, "metadata": {}, "spec": spec, "status": {}}}))
    }

    pub fn unknown_in(&self, object: &Value) -> Vec<FieldPath> {
        let mut found = Vec::new();
        collect(&self.0, object, &mut Vec::new(), &mut found);
        found
    }

    /// The same search in CEL, for an admission policy. It yields each path after a space.
    pub fn cel_expression(&self) -> String {
        cel(&self.0, "dyn(object)", "", 0).unwrap_or_default()
    }
}

fn collect(schema: &Value, value: &Value, path: &mut Vec<String>, found: &mut Vec<FieldPath>) {
    if let Some(item_schema) = schema.get("items") {
        for (position, item) in value.as_array().into_iter().flatten().enumerate() {
            path.push(position.to_string());
            collect(item_schema, item, path, found);
            path.pop();
        }
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        path.push(key.clone());
        match (schema.get("properties").map(|known| known.get(key)), schema.get("additionalProperties")) {
            (Some(Some(field_schema)), _) | (None, Some(field_schema)) => collect(field_schema, field, path, found),
            (Some(None), _) => found.push(FieldPath(path.clone())),
            (None, None) => {}
        }
        path.pop();
    }
}

/// `None` if nothing under `schema` has named fields. `value` is an expression, and `depth` keeps variables apart.
fn cel(schema: &Value, value: &str, path: &str, depth: usize) -> Option<String> {
    let each = format!("v{depth}");
    let body = if let Some(item_schema) = schema.get("items") {
        cel(item_schema, &each, &format!("{path}*."), depth + 1)?
    } else if let Some(field_schema) = schema.get("additionalProperties") {
        cel(field_schema, &format!("{value}[{each}]"), &format!("{path}*."), depth + 1)?
    } else {
        let known = schema.get("properties")?.as_object()?;
        let nested = known.iter().filter_map(|(key, field_schema)| {
            let search = cel(field_schema, &format!("{value}[{each}]"), &format!("{path}{key}."), depth + 1)?;
            Some(format!("{each} == '{key}' ? {search} : "))
        });
        let keys = known.keys().map(|key| format!("'{key}'")).collect::<Vec<_>>().join(", ");
        format!("{}{each} in [{keys}] ? '' : ' {path}' + {each}", nested.collect::<String>())
    };
    Some(format!("{value}.map({each}, {body}).join()"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(known: &KnownFields, object: &Value) -> Vec<String> {
        let mut paths: Vec<_> = known.unknown_in(object).iter().map(|path| path.0.join(".")).collect();
        paths.sort();
        paths
    }

    #[test]
    fn a_misspelt_field_is_found_at_any_depth() {
        let providers = json!([
            {"name": "a", "mappingmethod": "lookup"},
            {"keystone": {"url": "https://a", "domain": "b", "ca": {"nmae": "c"}}},
        ]);
        assert_eq!(
            paths(&OAUTH, &json!({"tokenConfig": {}, "spec": {"identityProviders": providers}})),
            [
                "spec.identityProviders.0.mappingmethod",
                "spec.identityProviders.1.keystone.ca.nmae",
                "spec.identityProviders.1.keystone.domain",
                "tokenConfig"
            ]
        );
        let options = json!({"spec": {"providers": {"byName": {"corp": {"ldapGroups": {"filtre": "(a=b)"}}}}}});
        let found = PORTCULLIS.unknown_in(&options);
        assert_eq!(found[0].to_string(), r#"there is no field "providers.byName.corp.ldapGroups.filtre""#);
        assert_eq!(found[0].after(&["spec", "providers", "byName"]), Some("corp"));
        assert_eq!(found[0].after(&["spec", "sessions"]), None);
    }

    #[test]
    fn free_keys_metadata_and_values_of_the_wrong_type_are_not_unknown_fields() {
        let provider = json!({"openID": {"extraAuthorizeParameters": {"any": "thing"}, "ca": null}, "name": {"a": 1}});
        let spec = json!({"identityProviders": [provider, 7], "templates": {"login": {"name": "page"}}});
        assert_eq!(paths(&OAUTH, &json!({"metadata": {"labels": {}}, "status": {"a": 1}, "spec": spec})), [""; 0]);
    }
}
