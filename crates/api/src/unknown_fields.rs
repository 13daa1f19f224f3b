//! Finds misspelt fields in `OAuth/cluster` and `Portcullis/cluster`.
//!
//! An API server silently prunes a field that is not in the schema, and `oc` does not ask it for a warning. So our CRDs
//! keep every field, an admission policy refuses unknown ones, and the operator reports any that were stored anyway.

use crate::config::OAuthSpec;
use crate::installation::PortcullisSpec;
use crate::login_settings::WholeSpec;
use crate::schema;
use schemars::JsonSchema;
use serde_json::{Value, json};
use std::fmt;
use std::sync::LazyLock;

pub static OAUTH: LazyLock<KnownFields> = LazyLock::new(KnownFields::with_spec::<OAuthSpec>);
/// All of `Portcullis/cluster`, with its login settings.
pub static PORTCULLIS_WITH_LOGIN: LazyLock<KnownFields> = LazyLock::new(KnownFields::with_spec::<WholeSpec>);
pub static PORTCULLIS: LazyLock<KnownFields> = LazyLock::new(KnownFields::with_spec::<PortcullisSpec>);

/// The schema of a whole object.
pub struct KnownFields(Value);

/// The keys and list positions that lead to a field.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldPath(Vec<String>);

impl FieldPath {
    /// Returns the key or position that follows `prefix`, or `None` if the path does not start with `prefix`.
    pub fn after(&self, prefix: &[&str]) -> Option<&str> {
        let (start, rest) = self.0.split_at_checked(prefix.len())?;
        if start == prefix { rest.first().map(String::as_str) } else { None }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The message leaves `spec.` out, because a hosted cluster has the same fields in another place.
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
        find_unknown(&self.0, object, &mut Vec::new(), &mut found);
        found
    }

    /// Returns a CEL expression that does the same search, for an admission policy. Its value is a string with each
    /// unknown path after a space.
    pub fn cel_expression(&self) -> String {
        cel_search(&self.0, "dyn(object)", "", 0).unwrap_or_default()
    }
}

fn find_unknown(schema: &Value, value: &Value, path: &mut Vec<String>, found: &mut Vec<FieldPath>) {
    if let Some(item_schema) = schema.get("items") {
        for (position, item) in value.as_array().into_iter().flatten().enumerate() {
            path.push(position.to_string());
            find_unknown(item_schema, item, path, found);
            path.pop();
        }
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        path.push(key.clone());
        if let Some(known_fields) = schema.get("properties") {
            match known_fields.get(key) {
                Some(field_schema) => find_unknown(field_schema, field, path, found),
                None => found.push(FieldPath(path.clone())),
            }
        } else if let Some(value_schema) = schema.get("additionalProperties") {
            // This is a map, in which any key is allowed.
            find_unknown(value_schema, field, path, found);
        }
        path.pop();
    }
}

/// Returns CEL that searches the expression `value` for unknown fields. `depth` gives each level a loop variable of its
/// own. Returns `None` if nothing under `schema` has a fixed set of fields.
fn cel_search(schema: &Value, value: &str, path: &str, depth: usize) -> Option<String> {
    // CEL's `map` binds this to each item of a list, but to each key of a map or an object.
    let variable = format!("v{depth}");
    let field = format!("{value}[{variable}]");
    let body = if let Some(item_schema) = schema.get("items") {
        cel_search(item_schema, &variable, &format!("{path}*."), depth + 1)?
    } else if let Some(value_schema) = schema.get("additionalProperties") {
        cel_search(value_schema, &field, &format!("{path}*."), depth + 1)?
    } else {
        let known_fields = schema.get("properties")?.as_object()?;
        let mut nested_searches = String::new();
        for (key, field_schema) in known_fields {
            if let Some(search) = cel_search(field_schema, &field, &format!("{path}{key}."), depth + 1) {
                nested_searches.push_str(&format!("{variable} == '{key}' ? {search} : "));
            }
        }
        let keys = known_fields.keys().map(|key| format!("'{key}'")).collect::<Vec<_>>().join(", ");
        format!("{nested_searches}{variable} in [{keys}] ? '' : ' {path}' + {variable}")
    };
    Some(format!("{value}.map({variable}, {body}).join()"))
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

    #[test]
    fn fuzzed_objects_have_no_unknown_field_once_the_reported_ones_are_removed() {
        let seeds = [
            r#"{"spec":{"identityProviders":[{"name":"a","ldap":{"url":"b","ca":{"nmae":"c"}}},{"x":1}]},"y":{"z":1}}"#,
            r#"{"metadata":{"a":1},"spec":{"templates":{"login":{"name":"a"}},"tokenConfig":{"b":[]}}}"#,
        ];
        portcullis_fuzz::fuzz_text(4000, &seeds, r#""a":1,|"ca":{},|"name":[{"a":1}],|{},|null|.|~"#, |text| {
            let mut object: Value = serde_json::from_str(text).ok()?;
            let found = OAUTH.unknown_in(&object);
            for path in &found {
                // The message goes into a status, and from there to a terminal.
                assert!(!path.to_string().contains(char::is_control));
                let (field, parents) = path.0.split_last().unwrap();
                let escape = |step: &String| format!("/{}", step.replace('~', "~0").replace('/', "~1"));
                let parent = object.pointer_mut(&parents.iter().map(escape).collect::<String>()).unwrap();
                assert!(parent.as_object_mut().unwrap().remove(field).is_some());
            }
            assert_eq!(OAUTH.unknown_in(&object), []);
            Some(found.iter().map(|path| path.0.len()).take(4).collect::<Vec<_>>())
        });
    }
}
