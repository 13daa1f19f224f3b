//! JSON patch, merge patch and strategic merge patch.

use crate::json_body::parse_json;
use http::StatusCode;
use json_patch::PatchOperation;
use portcullis_replica::Status;
use serde_json::{Map, Value};

const JSON: &str = "application/json-patch+json";
const MERGE: &str = "application/merge-patch+json";
const STRATEGIC: &str = "application/strategic-merge-patch+json";
/// Server-side apply has a module of its own.
pub(crate) const APPLY: &str = "application/apply-patch+yaml";
pub(crate) const MEDIA_TYPES: [&str; 4] = [JSON, MERGE, STRATEGIC, APPLY];

/// This limits the number of operations multiplied by the size in bytes, since each operation may shift a whole list.
const MAX_WORK: usize = 100_000_000;
/// Each copy can double the document, so copies share a budget.
const MAX_COPIED_BYTES: usize = 1024 * 1024;
/// No served object is half as deep. Without a bound, moves could nest a value until it overflows the stack.
const MAX_DEPTH: usize = 16;
const MAX_MERGED_ITEMS: usize = 1000;

pub(crate) fn unsupported() -> Status {
    Status::unsupported_media_type(format!("a patch must be one of {}", MEDIA_TYPES.join(", ")))
}

pub(crate) fn apply(media_type: &str, body: &[u8], mut target: Value) -> Result<Value, Status> {
    match media_type {
        JSON => apply_operations(&mut target, body)?,
        MERGE => json_patch::merge(&mut target, &parse_json(body)?),
        STRATEGIC => merge_strategically(&mut target, parse_json(body)?, Location::Root)?,
        _ => return Err(unsupported()),
    }
    Ok(target)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn apply_operations(target: &mut Value, body: &[u8]) -> Result<(), Status> {
    let operations: Vec<PatchOperation> = serde_json::from_value(parse_json(body)?)
        .map_err(|_| Status::bad_request("a JSON patch is a list of operations (RFC 6902)"))?;
    if operations.len().saturating_mul(body.len() + target.to_string().len()) > MAX_WORK {
        return Err(Status::too_large("this JSON patch has too many operations for its size; split it"));
    }
    let mut copied_bytes = 0;
    for (position, operation) in operations.iter().enumerate() {
        let size_and_depth_at =
            |from: &str| target.pointer(from).map_or((0, 0), |value| (value.to_string().len(), depth(value)));
        let (size, depth) = match operation {
            PatchOperation::Copy(copy) => size_and_depth_at(copy.from.as_str()),
            PatchOperation::Move(moved) => size_and_depth_at(moved.from.as_str()),
            PatchOperation::Add(add) => (0, depth(&add.value)),
            PatchOperation::Replace(replace) => (0, depth(&replace.value)),
            PatchOperation::Remove(_) | PatchOperation::Test(_) => (0, 0),
        };
        copied_bytes += size;
        if copied_bytes > MAX_COPIED_BYTES || operation.path().count() + depth > MAX_DEPTH {
            return Err(Status::too_large("a JSON patch may copy or move 1 MiB in all, and nest 16 levels deep"));
        }
        json_patch::patch_unsafe(target, std::slice::from_ref(operation)).map_err(|error| {
            Status::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "Invalid",
                format!("patch operation {position} failed: {}", error.kind),
            )
        })?;
    }
    Ok(())
}

/// Where a value is in the object, which decides how a strategic merge patch treats it.
///
/// Every list is replaced whole, except `finalizers`, `ownerReferences` and, if the patch asks, `redirectURIs`.
#[derive(Clone, Copy)]
enum Location {
    Root,
    Metadata,
    /// A list whose items are merged by value.
    Set,
    /// A list whose items are merged by UID.
    OwnerReferences,
    Elsewhere,
}

impl Location {
    fn child(self, key: &str) -> Self {
        match (self, key) {
            (Self::Root, "metadata") => Self::Metadata,
            (Self::Metadata, "finalizers") => Self::Set,
            (Self::Metadata, "ownerReferences") => Self::OwnerReferences,
            _ => Self::Elsewhere,
        }
    }
}

fn merge_strategically(target: &mut Value, patch: Value, location: Location) -> Result<(), Status> {
    match (patch, location) {
        (Value::Object(patch), _) => merge_fields(target, patch, location)?,
        (Value::Array(items), Location::Set) => merge_items(target, items, |item| Some(item))?,
        (Value::Array(items), Location::OwnerReferences) => merge_items(target, items, |item| item.get("uid"))?,
        (replacement, _) => *target = replacement,
    }
    Ok(())
}

fn merge_fields(target: &mut Value, mut patch: Map<String, Value>, location: Location) -> Result<(), Status> {
    let directive = patch.remove("$patch").unwrap_or_else(|| "merge".into());
    // Taking the target leaves null behind, which is how a field is deleted.
    let mut fields = match (directive.as_str(), target.take()) {
        (Some("delete"), _) => return Ok(()),
        (Some("merge"), Value::Object(fields)) => fields,
        (Some("merge" | "replace"), _) => Map::new(),
        _ => return Err(Status::bad_request("$patch must be merge, replace or delete")),
    };
    if let Some(Value::Array(kept)) = patch.remove("$retainKeys") {
        let kept: std::collections::HashSet<&str> = kept.iter().filter_map(Value::as_str).collect();
        fields.retain(|key, _| kept.contains(key.as_str()));
    }
    // A patch computed from OpenShift's Go types lists only the added URIs, and is recognised by this directive.
    let merges_redirect_uris = patch.contains_key("$setElementOrder/redirectURIs");
    for (key, value) in patch {
        if let Some(list) = key.strip_prefix("$deleteFromPrimitiveList/") {
            if let (Some(Value::Array(items)), Value::Array(unwanted)) = (fields.get_mut(list), limit_length(value)?) {
                items.retain(|item| !unwanted.contains(item));
            }
        } else if !key.starts_with("$setElementOrder/") {
            // Merged lists keep their stored order. A field set to null is dropped by the decoder.
            let inner =
                if merges_redirect_uris && key == "redirectURIs" { Location::Set } else { location.child(&key) };
            merge_strategically(fields.entry(key).or_insert(Value::Null), value, inner)?;
        }
    }
    *target = Value::Object(fields);
    Ok(())
}

fn limit_length(list: Value) -> Result<Value, Status> {
    if list.as_array().is_some_and(|items| items.len() > MAX_MERGED_ITEMS) {
        return Err(Status::too_large(format!("a patch may merge at most {MAX_MERGED_ITEMS} items into a list")));
    }
    Ok(list)
}

fn merge_items(target: &mut Value, patch: Vec<Value>, key: fn(&Value) -> Option<&Value>) -> Result<(), Status> {
    let Value::Array(patch) = limit_length(patch.into())? else { return Ok(()) };
    let has_directive = |item: &Value, directive: &str| item.get("$patch").is_some_and(|given| given == directive);
    let mut items = match target.take() {
        Value::Array(items) if !patch.iter().any(|item| has_directive(item, "replace")) => items,
        _ => Vec::new(),
    };
    for item in patch.into_iter().filter(|item| !has_directive(item, "replace")) {
        if has_directive(&item, "delete") {
            items.retain(|existing| key(existing) != key(&item));
        } else if let Some(existing) = items.iter_mut().find(|existing| key(existing) == key(&item)) {
            json_patch::merge(existing, &item);
        } else {
            items.push(item);
        }
    }
    *target = items.into();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn patched(media_type: &str, patch: Value) -> Result<Value, StatusCode> {
        let owners = json!([{"uid": "1", "name": "a"}, {"uid": "2", "name": "b"}]);
        let group = json!({"users": ["a"], "metadata": {"labels": {"a": "1"}, "finalizers": ["x", "y"], "ownerReferences": owners}});
        apply(media_type, patch.to_string().as_bytes(), group).map_err(|status| status.code)
    }

    #[test]
    fn a_strategic_patch_merges_two_lists_and_replaces_the_rest() {
        let patch = json!({"users": ["b"], "metadata": {
            "labels": {"$patch": "replace", "b": "2"},
            "$deleteFromPrimitiveList/finalizers": ["x"],
            "$setElementOrder/finalizers": ["y", "z"],
            "finalizers": ["y", "z"],
            "ownerReferences": [{"uid": "1", "$patch": "delete"}, {"uid": "2", "name": "c"}, {"uid": "3"}],
        }});
        let owners = json!([{"uid": "2", "name": "c"}, {"uid": "3"}]);
        let metadata = json!({"labels": {"b": "2"}, "finalizers": ["y", "z"], "ownerReferences": owners});
        assert_eq!(patched(STRATEGIC, patch), Ok(json!({"users": ["b"], "metadata": metadata})));
        assert_eq!(patched(STRATEGIC, json!({"$patch": 1})), Err(StatusCode::BAD_REQUEST));
    }

    #[test]
    fn redirect_addresses_are_merged_only_by_a_patch_that_expects_it() {
        let patched =
            |patch: Value| apply(STRATEGIC, patch.to_string().as_bytes(), json!({"redirectURIs": ["a", "b"]})).unwrap();
        assert_eq!(patched(json!({"redirectURIs": ["c"]})), json!({"redirectURIs": ["c"]}));
        let computed = json!({"$setElementOrder/redirectURIs": ["a", "c"], "$deleteFromPrimitiveList/redirectURIs": ["b"], "redirectURIs": ["c"]});
        assert_eq!(patched(computed), json!({"redirectURIs": ["a", "c"]}));
    }

    #[test]
    fn a_json_patch_cannot_grow_or_nest_without_bound() {
        let doubling = (0..40).map(|n| json!({"op": "copy", "from": "/metadata", "path": format!("/metadata/{n}")}));
        assert_eq!(patched(JSON, doubling.collect()), Err(StatusCode::PAYLOAD_TOO_LARGE));
        let inserts = (0..5000).map(|_| json!({"op": "add", "path": "/users/0", "value": "a"}));
        assert_eq!(patched(JSON, inserts.collect()), Err(StatusCode::PAYLOAD_TOO_LARGE));
        let wrap = [
            json!({"op": "add", "path": "/outer", "value": {}}),
            json!({"op": "move", "from": "/users", "path": "/outer/inner"}),
            json!({"op": "move", "from": "/outer", "path": "/users"}),
        ];
        assert_eq!(patched(JSON, wrap.into_iter().cycle().take(90).collect()), Err(StatusCode::PAYLOAD_TOO_LARGE));
    }

    #[test]
    fn a_failed_test_or_an_unknown_type_is_refused() {
        let test = json!([{"op": "test", "path": "/users/0", "value": "b"}]);
        assert_eq!(patched(JSON, test), Err(StatusCode::UNPROCESSABLE_ENTITY));
        assert_eq!(patched(JSON, json!({})), Err(StatusCode::BAD_REQUEST));
        assert_eq!(patched("application/apply-patch+cbor", json!({})), Err(StatusCode::UNSUPPORTED_MEDIA_TYPE));
    }

    #[test]
    fn fuzzed_patches_are_refused_as_bad_requests_or_give_a_bounded_object() {
        let seeds = [
            r#"[{"op":"add","path":"/users/-","value":{"a":[1]}},{"op":"move","from":"/metadata/labels","path":"/users/0"}]"#,
            r#"[{"op":"copy","from":"","path":"/a~1b"},{"op":"remove","path":"/users/0"},{"op":"replace","path":"","value":null}]"#,
            r#"{"metadata":{"labels":{"$patch":"replace","b":null},"ownerReferences":[{"uid":"1","$patch":"delete"},{"uid":"3"}]}}"#,
            r#"{"$retainKeys":["metadata"],"metadata":{"$deleteFromPrimitiveList/finalizers":["x"],"finalizers":["z"]}}"#,
        ];
        let words = r#"null|[]|{}|"a":{},|"$patch":"delete",|"$patch":"merge",|/0|/-|/metadata|~|move|copy|test"#;
        let group = patched(MERGE, json!({})).unwrap();
        portcullis_fuzz::fuzz(5000, &seeds, words, |body| {
            [JSON, MERGE, STRATEGIC].map(|media_type| match apply(media_type, body, group.clone()) {
                Ok(result) => {
                    assert!(result.to_string().len() <= 2 * MAX_COPIED_BYTES && depth(&result) <= 128);
                    assert!(media_type == JSON || apply(media_type, body, result.clone()).is_ok());
                    (depth(&result), result.as_object().map(Map::len))
                }
                Err(status) => {
                    assert!(status.code.is_client_error());
                    (status.code.as_u16().into(), None)
                }
            })
        });
    }
}
