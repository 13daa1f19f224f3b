//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use crate::apply::parse_yaml;
use crate::json_body::parse_json;
use crate::selector::Selector;
use crate::{catalog, patch};
use portcullis_fuzz::assert_limit;
use portcullis_replica::Params;
use serde_json::{Value, json};

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

fn can_patch(media_type: &str, patch: &str, target: Value) -> bool {
    patch::apply(&format!("application/{media_type}-patch+json"), patch.as_bytes(), target).is_ok()
}

#[test]
fn json_and_selectors() {
    assert_limit(127, |levels| parse_json(nested(levels).as_bytes()).is_ok());
    let (users, _) = catalog::locate("/apis/user.openshift.io/v1/users").unwrap();
    assert_limit(100, |terms| {
        let query = format!("fieldSelector=metadata.name%3Da&labelSelector={}", vec!["a"; terms - 1].join(","));
        Selector::parse(&Params::parse(&query), users).is_ok()
    });
}

#[test]
fn patches() {
    assert_limit(16, |levels| {
        can_patch("json", &format!(r#"[{{"op": "add", "path": "/a", "value": {}}}]"#, nested(levels - 1)), json!({}))
    });
    assert_limit(1 << 20, |bytes| {
        can_patch("json", r#"[{"op": "copy", "from": "/a", "path": "/b"}]"#, json!({"a": "a".repeat(bytes - 2)}))
    });
    // A thousand operations may work on 100,000 bytes, of which the target `{}` has two.
    let operations = json!(vec![json!({"op": "add", "path": "/a", "value": 1}); 1000]).to_string();
    assert_limit(100_000, |bytes| {
        can_patch("json", &(" ".repeat(bytes - 2 - operations.len()) + &operations), json!({}))
    });
    assert_limit(1000, |count| {
        let patch = json!({"metadata": {"finalizers": vec!["a"; count]}});
        can_patch("strategic-merge", &patch.to_string(), json!({}))
    });
}

#[test]
fn yaml_nesting() {
    assert_limit(16, |levels| parse_yaml(format!("a: {}", nested(levels - 1)).as_bytes()).is_ok());
}

#[test]
fn yaml_text_from_aliases() {
    // The three keys have a byte each, and `a` and its aliases have 3,071 KiB.
    let start = format!("a: &a {}\nb: [{}]\nc: ", "x".repeat(83 << 10), "*a, ".repeat(36));
    assert_limit(3 << 20, |bytes| {
        parse_yaml((start.clone() + &"x".repeat(bytes - 3 - (3071 << 10))).as_bytes()).is_ok()
    });
}

#[test]
fn yaml_values_from_aliases() {
    // The map, its three keys and the lists `b` and `c` are six values. `a` and its aliases have 1,000 each.
    let start = format!("a: &a [{}]\nb: [{}]\n", "x, ".repeat(999), "*a, ".repeat(198));
    assert_limit(200_000, |values| {
        parse_yaml(format!("{start}c: [{}]", "x, ".repeat(values - 199_006)).as_bytes()).is_ok()
    });
}
