use super::envelope::{MAGIC, decode, encode, message_of, wrap_in_envelope};
use super::{messages, wire};
use crate::catalog::RESOURCES;
use serde_json::{Value, json};

fn client() -> Value {
    let manager =
        json!({"manager": "m", "operation": "Apply", "time": "2026-01-02T03:04:05Z", "fieldsV1": {"f:secret": {}}});
    json!({"apiVersion": "oauth.openshift.io/v1", "kind": "OAuthClient",
        "metadata": {"name": "é", "labels": {"empty": ""}, "ownerReferences": [{"uid": "1", "controller": false}], "managedFields": [manager]},
        "additionalSecrets": ["", "b"], "accessTokenMaxAgeSeconds": 0, "accessTokenInactivityTimeoutSeconds": -1,
        "scopeRestrictions": [{"literals": ["a"]}, {"clusterRole": {"roleNames": ["r"], "allowEscalation": true}}]})
}

#[test]
fn every_served_kind_has_a_message_whose_fields_exist() {
    for resource in RESOURCES {
        let message = messages::of_kind(resource.kind).unwrap();
        if let Some(properties) = (resource.schema)().get("properties") {
            assert!(message.iter().all(|field| properties.get(field.1).is_some()), "{}", resource.kind);
        }
    }
}

#[test]
fn empty_zero_and_negative_values_survive_a_round_trip() {
    assert_eq!(decode(&encode(&client()).unwrap(), "OAuthClient").unwrap(), client());
}

#[test]
fn what_go_writes_for_unset_fields_is_unset_and_unknown_fields_are_skipped() {
    let group =
        b"k8s\0\x12\x1a\x0a\x0b\x0a\x01g\x12\0\x1a\0\x38\0\x42\0\x12\x03\x0a\x01a\x7d1234\x78\x96\x01\x1a\0\x22\0";
    assert_eq!(decode(group, "Group").unwrap(), json!({"metadata": {"name": "g"}, "users": ["a"]}));
}

#[test]
fn another_kind_a_cut_body_and_a_mistyped_field_are_refused() {
    let body = encode(&client()).unwrap();
    assert_eq!(decode(&body, "Group").unwrap_err().message, "kind must be Group");
    for bad in [&body[..body.len() - 1], b"{}", b"k8s\0\x12\x02\x10\x01", b"k8s\0\x12\x03\x12\x01\xff", b"k8s\0\x0b"] {
        assert!(decode(bad, "OAuthClient").unwrap_err().message.contains("protobuf encoding"));
    }
}

#[test]
fn fuzzed_bodies_are_refused_or_survive_a_round_trip() {
    let mut content = Vec::new();
    wire::write(&mut content, message_of(&client()).unwrap(), &client());
    portcullis_fuzz::fuzz(2000, &[content], "\x0a\0|\x12\x02|\x08|\x7f|\x0b|\x0d", |content| {
        let whole = decode(&[MAGIC, content].concat(), "OAuthClient").is_ok();
        let as_each_kind = RESOURCES.iter().map(|resource| {
            let decoded = decode(&wrap_in_envelope(&json!({"kind": resource.kind}), content), resource.kind);
            let object = decoded.inspect_err(|status| assert_eq!(status.code, 400)).ok()?;
            let once = decode(&encode(&object).unwrap(), resource.kind).unwrap();
            assert_eq!(decode(&encode(&once).unwrap(), resource.kind).unwrap(), once);
            Some((object.as_object().unwrap().len(), object["metadata"].as_object().map(|fields| fields.len())))
        });
        (whole, as_each_kind.collect::<Vec<_>>())
    });
}
