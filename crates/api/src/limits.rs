//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use crate::workload_identity::WorkloadIdentity;
use crate::{Kind, Object, clusters, redirect, scope, validate};
use portcullis_fuzz::assert_limit;
use serde_json::{Value, json};

fn numbered(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number}")).collect()
}

#[test]
fn an_objects_metadata() {
    let is_valid = |metadata: Value| {
        validate::object(&Object::decode(Kind::User, json!({"metadata": metadata})).unwrap(), None).is_empty()
    };
    assert_limit(1024, |bytes| is_valid(json!({"name": "a".repeat(bytes)})));
    assert_limit(256 << 10, |bytes| is_valid(json!({"name": "a", "annotations": {"k": "v".repeat(bytes - 1)}})));
    assert_limit(100, |count| is_valid(json!({"name": "a", "finalizers": numbered("example.com/f", count)})));
}

#[test]
fn scopes_and_redirect_uris() {
    assert_limit(32, |count| scope::parse_list(&numbered("role:view:n", count).join(" ")).is_ok());
    assert_limit(256, |bytes| scope::parse_list(&format!("role:{}:n", "r".repeat(bytes - 7))).is_ok());
    assert_limit(2048, |bytes| redirect::parse(&format!("{:a<bytes$}", "https://app.example/")).is_ok());
    // The last letter takes six bytes once it is encoded.
    assert_limit(2048, |bytes| redirect::parse(&format!("{:a<1$}é", "https://app.example/", bytes - 6)).is_ok());
}

#[test]
fn a_members_name_and_a_workloads_groups() {
    assert_limit(40, |bytes| clusters::check_name(&"a".repeat(bytes)).is_ok());
    assert_limit(32, |count| {
        let groups = numbered("g", count);
        let rule = json!({"name": "a", "issuer": "https://ci.example", "match": {"sub": "a"}, "groups": groups});
        serde_json::from_value::<WorkloadIdentity>(rule).unwrap().check().is_ok()
    });
}

#[test]
fn a_workloads_claims() {
    assert_limit(32, |count| {
        let names = numbered("claim", count - 1).into_iter().chain(["sub".to_owned()]);
        let claims: serde_json::Map<String, Value> = names.map(|name| (name, json!("a"))).collect();
        let rule = json!({"name": "a", "issuer": "https://ci.example", "match": claims});
        serde_json::from_value::<WorkloadIdentity>(rule).unwrap().check().is_ok()
    });
}
