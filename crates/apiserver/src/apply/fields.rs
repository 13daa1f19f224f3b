//! The parts of an object that can have an owner, and how an applied object is merged into the stored one.

use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Steps as `FieldsV1` spells them: `f:` a field, `v:` a set's member, `k:` a keyed item.
pub(super) type Path = Vec<String>;
pub(super) type FieldSet = BTreeSet<Path>;
pub(super) type Leaves<'a> = BTreeMap<Path, &'a Value>;

/// No owned field lies deeper. Entries that clients send are cut off here.
const MAX_DEPTH: usize = 3;

enum Shape {
    Fields,
    /// Each item has its own owners. This gives an item's step.
    Items(fn(&Value) -> String),
    Atomic,
    Unowned,
}

/// As OpenShift's types declare it.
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

fn below(path: &[String], step: String) -> Path {
    path.iter().cloned().chain([step]).collect()
}

fn visit<'a>(value: &'a Value, path: Path, found: &mut impl FnMut(Path, &'a Value)) {
    match shape(&path) {
        Shape::Fields => {
            for (name, field) in value.as_object().into_iter().flatten() {
                visit(field, below(&path, format!("f:{name}")), found);
            }
        }
        Shape::Items(step) => {
            value.as_array().into_iter().flatten().for_each(|item| found(below(&path, step(item)), item))
        }
        Shape::Atomic => found(path, value),
        Shape::Unowned => {}
    }
}

/// Every part that `object` mentions, even as null.
pub(super) fn mentioned(object: &Value) -> Result<FieldSet, Path> {
    let (mut set, mut repeated) = (FieldSet::new(), None);
    visit(object, Path::new(), &mut |path, _| repeated = set.replace(path).or(repeated.take()));
    repeated.map_or(Ok(set), Err)
}

/// Every part that has a value.
pub(super) fn leaves(object: &Value) -> Leaves<'_> {
    let mut leaves = Leaves::new();
    visit(object, Path::new(), &mut |path, value| leaves.extend((!value.is_null()).then_some((path, value))));
    leaves
}

/// What was added, changed or removed.
pub(super) fn differences(before: &Leaves<'_>, after: &Leaves<'_>) -> FieldSet {
    before.keys().chain(after.keys()).filter(|&path| before.get(path) != after.get(path)).cloned().collect()
}

/// `live` without what is `dropped`, and with all that is `applied`. Null stands for a removed field.
pub(super) fn merge(live: Option<&Value>, applied: Option<&Value>, path: &[String], dropped: &FieldSet) -> Value {
    match shape(path) {
        Shape::Fields => {
            let sides = [live, applied].map(|side| side.and_then(Value::as_object));
            let names: BTreeSet<&String> = sides.into_iter().flatten().flat_map(Map::keys).collect();
            let field = |name: &String| {
                let [live, applied] = sides.map(|side| side.and_then(|fields| fields.get(name)));
                (name.clone(), merge(live, applied, &below(path, format!("f:{name}")), dropped))
            };
            names.into_iter().map(field).collect::<Map<_, _>>().into()
        }
        Shape::Items(step) => {
            let [live, applied] =
                [live, applied].map(|side| side.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
            let kept = live.iter().filter(|item| !dropped.contains(&below(path, step(item))));
            merge_items(kept, applied, step)
        }
        Shape::Atomic | Shape::Unowned => {
            applied.or(live.filter(|_| !dropped.contains(path))).cloned().unwrap_or_default()
        }
    }
}

/// Applied items take their given order among the places that they fill, so two managers never reorder each other's.
fn merge_items<'a>(kept: impl Iterator<Item = &'a Value>, applied: &'a [Value], step: fn(&Value) -> String) -> Value {
    let applied_steps: HashSet<String> = applied.iter().map(step).collect();
    let (mut seen, mut in_order) = (HashSet::new(), applied.iter());
    let places = kept.chain(applied).filter(|item| seen.insert(step(item)));
    places
        .filter_map(|item| if applied_steps.contains(&step(item)) { in_order.next() } else { Some(item) })
        .cloned()
        .collect()
}

pub(super) fn to_fields_v1(set: &FieldSet) -> Map<String, Value> {
    let mut root = Map::new();
    for path in set {
        path.iter().try_fold(&mut root, |node, step| node.entry(step).or_insert(json!({})).as_object_mut());
    }
    root
}

/// A claim to a map or a list as such, which OpenShift records, is left out: only their members have owners here.
pub(super) fn from_fields_v1(node: &Map<String, Value>, path: &[String], set: &mut FieldSet) {
    for (step, children) in node.iter().filter(|(step, _)| *step != ".") {
        // Go escapes `&` and `<` in JSON.
        let respelled = step.split_once(':').filter(|(prefix, _)| *prefix != "f").and_then(|(prefix, json)| {
            serde_json::from_str::<Value>(json).ok().map(|value| format!("{prefix}:{value}"))
        });
        let path = below(path, respelled.unwrap_or_else(|| step.clone()));
        match (shape(&path), children) {
            (Shape::Atomic, _) => drop(set.insert(path)),
            (Shape::Fields | Shape::Items(_), Value::Object(children)) if path.len() < MAX_DEPTH => {
                from_fields_v1(children, &path, set);
            }
            _ => {}
        }
    }
}

/// As Kubernetes prints a path: `.metadata.labels.team`, `.redirectURIs[="https://a.example"]`.
pub(super) fn display(path: &[String]) -> String {
    let step = |step: &String| match step.split_once(':') {
        Some(("f", name)) => format!(".{name}"),
        Some(("v", value)) => format!("[={value}]"),
        _ => format!("[uid={}]", step.trim_start_matches(r#"k:{"uid":"#).trim_end_matches('}')),
    };
    path.iter().map(step).collect()
}
