//! The parts of an object that can have an owner, and how an applied object is merged into the stored one.

use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// The path to a field, in the notation of `FieldsV1`. Each step starts with `f:` for a field, `v:` for a member of a
/// set, or `k:` for a list item that has a key.
pub(super) type Path = Vec<String>;
pub(super) type FieldSet = BTreeSet<Path>;
/// The value of each part of an object that can have an owner.
pub(super) type Leaves<'a> = BTreeMap<Path, &'a Value>;

/// No owned field lies deeper. Entries that clients send are cut off here.
const MAX_DEPTH: usize = 3;

/// How the value at a path is owned and merged.
enum Shape {
    /// A map or a struct, each of whose fields has its own owners.
    Fields,
    /// A list, each of whose items has its own owners. The function returns an item's step in a path.
    Items(fn(&Value) -> String),
    /// A value that is owned and replaced as a whole.
    Atomic,
    Unowned,
}

/// This follows the merge strategies that OpenShift's types declare.
fn shape(path: &[String]) -> Shape {
    match path.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        [] | ["f:metadata" | "f:extra"] | ["f:metadata", "f:labels" | "f:annotations"] => Shape::Fields,
        ["f:redirectURIs"] | ["f:metadata", "f:finalizers"] => Shape::Items(|item| format!("v:{item}")),
        ["f:metadata", "f:ownerReferences"] => Shape::Items(|item| format!("k:{}", json!({"uid": item.get("uid")}))),
        ["f:metadata", "f:generateName"] => Shape::Atomic,
        ["f:apiVersion" | "f:kind"] | ["f:metadata", _] => Shape::Unowned,
        _ => Shape::Atomic,
    }
}

fn child_path(path: &[String], step: String) -> Path {
    path.iter().cloned().chain([step]).collect()
}

/// Calls `found` for each part of `value` that can have an owner.
fn visit<'a>(value: &'a Value, path: Path, found: &mut impl FnMut(Path, &'a Value)) {
    match shape(&path) {
        Shape::Fields => {
            for (name, field) in value.as_object().into_iter().flatten() {
                visit(field, child_path(&path, format!("f:{name}")), found);
            }
        }
        Shape::Items(step) => {
            for item in value.as_array().into_iter().flatten() {
                found(child_path(&path, step(item)), item);
            }
        }
        Shape::Atomic => found(path, value),
        Shape::Unowned => {}
    }
}

/// Returns every part that `object` mentions, even as null. Fails with the path of a list item that is repeated.
pub(super) fn mentioned_in(object: &Value) -> Result<FieldSet, Path> {
    let mut set = FieldSet::new();
    let mut repeated = None;
    visit(object, Path::new(), &mut |path, _| {
        if let Some(earlier) = set.replace(path) {
            repeated = Some(earlier);
        }
    });
    repeated.map_or(Ok(set), Err)
}

/// Returns every part of `object` that has a value.
pub(super) fn leaves(object: &Value) -> Leaves<'_> {
    let mut leaves = Leaves::new();
    visit(object, Path::new(), &mut |path, value| {
        if !value.is_null() {
            leaves.insert(path, value);
        }
    });
    leaves
}

/// Returns the parts that were added, changed or removed.
pub(super) fn differences(before: &Leaves<'_>, after: &Leaves<'_>) -> FieldSet {
    before.keys().chain(after.keys()).filter(|&path| before.get(path) != after.get(path)).cloned().collect()
}

/// Returns `live` without the `dropped` fields, and with everything in `applied`. A removed field becomes null.
pub(super) fn merge(live: Option<&Value>, applied: Option<&Value>, path: &[String], dropped: &FieldSet) -> Value {
    match shape(path) {
        Shape::Fields => {
            let live = live.and_then(Value::as_object);
            let applied = applied.and_then(Value::as_object);
            let names: BTreeSet<&String> = live.into_iter().chain(applied).flat_map(Map::keys).collect();
            let mut merged = Map::new();
            for name in names {
                let live_field = live.and_then(|fields| fields.get(name));
                let applied_field = applied.and_then(|fields| fields.get(name));
                let field_path = child_path(path, format!("f:{name}"));
                merged.insert(name.clone(), merge(live_field, applied_field, &field_path, dropped));
            }
            merged.into()
        }
        Shape::Items(step) => {
            let live = live.and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
            let applied = applied.and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
            let kept = live.iter().filter(|item| !dropped.contains(&child_path(path, step(item))));
            merge_items(kept, applied, step)
        }
        Shape::Atomic | Shape::Unowned => {
            applied.or(live.filter(|_| !dropped.contains(path))).cloned().unwrap_or_default()
        }
    }
}

/// Items that are not applied keep their positions, and the applied items fill the other positions in the order given.
/// So two managers never reorder each other's items.
fn merge_items<'a>(kept: impl Iterator<Item = &'a Value>, applied: &'a [Value], step: fn(&Value) -> String) -> Value {
    let applied_steps: HashSet<String> = applied.iter().map(step).collect();
    let mut applied_in_order = applied.iter();
    let mut seen = HashSet::new();
    let mut merged = Vec::new();
    for item in kept.chain(applied).filter(|item| seen.insert(step(item))) {
        if applied_steps.contains(&step(item)) {
            merged.extend(applied_in_order.next().cloned());
        } else {
            merged.push(item.clone());
        }
    }
    merged.into()
}

pub(super) fn to_fields_v1(set: &FieldSet) -> Map<String, Value> {
    let mut root = Map::new();
    for path in set {
        path.iter().try_fold(&mut root, |node, step| node.entry(step).or_insert(json!({})).as_object_mut());
    }
    root
}

/// Adds the fields that `node` lists to `set`.
///
/// OpenShift also records who owns a map or a list itself, as `.`. That is left out, since only members have owners
/// here.
pub(super) fn from_fields_v1(node: &Map<String, Value>, path: &[String], set: &mut FieldSet) {
    for (step, children) in node.iter().filter(|(step, _)| *step != ".") {
        // Go escapes `&` and `<` in JSON, so the JSON in a step is written again in our own spelling.
        let normalized = step.split_once(':').filter(|(prefix, _)| *prefix != "f").and_then(|(prefix, json)| {
            serde_json::from_str::<Value>(json).ok().map(|value| format!("{prefix}:{value}"))
        });
        let path = child_path(path, normalized.unwrap_or_else(|| step.clone()));
        match (shape(&path), children) {
            (Shape::Atomic, _) => drop(set.insert(path)),
            (Shape::Fields | Shape::Items(_), Value::Object(children)) if path.len() < MAX_DEPTH => {
                from_fields_v1(children, &path, set);
            }
            _ => {}
        }
    }
}

/// Prints a path as Kubernetes does: `.metadata.labels.team`, `.redirectURIs[="https://a.example"]`.
pub(super) fn display(path: &[String]) -> String {
    let step = |step: &String| match step.split_once(':') {
        Some(("f", name)) => format!(".{name}"),
        Some(("v", value)) => format!("[={value}]"),
        _ => format!("[uid={}]", step.trim_start_matches(r#"k:{"uid":"#).trim_end_matches('}')),
    };
    path.iter().map(step).collect()
}
