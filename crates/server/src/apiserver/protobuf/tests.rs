use super::super::catalog::RESOURCES;
use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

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

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_body_is_refused_or_read_as_an_object(edits in prop::collection::vec((4..200usize, any::<u8>()), 1..4)) {
        let mut body = encode(&client()).unwrap();
        for (position, byte) in edits {
            let position = position % body.len();
            body[position] = byte;
        }
        prop_assert!(decode(&body, "OAuthClient").map_or_else(|status| status.code == 400, |value| value.is_object()));
    }
}
