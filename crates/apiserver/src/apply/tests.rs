use super::fields::{self, FieldSet};
use super::managed_fields::ManagedFields;
use super::ownership::{self, ApplyPatch};
use super::yaml::parse;
use jiff::Timestamp;
use portcullis_api::meta::{ManagedFieldsEntry, ObjectMeta};
use portcullis_api::oauth::OAuthClient;
use portcullis_replica::Status;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// A stored client, and a clock that moves with every request.
#[derive(Default)]
struct Stored {
    object: Value,
    seconds: i64,
}

fn without_nulls(mut value: Value) -> Value {
    let patch = value.take();
    json_patch::merge(&mut value, &patch);
    value
}

impl Stored {
    fn write(
        &mut self,
        new: Value,
        update_managed_fields: impl Fn(&Value, &Value, &mut ObjectMeta, Timestamp) -> Result<(), Status>,
    ) -> Result<(), String> {
        self.seconds += 1;
        let mut client: OAuthClient = serde_json::from_value(without_nulls(new)).unwrap();
        let mut public = json!(client);
        public["apiVersion"] = "v1".into();
        update_managed_fields(
            &self.object,
            &public,
            &mut client.metadata,
            Timestamp::from_second(self.seconds).unwrap(),
        )
        .map_err(|status| status.message)?;
        self.object = json!(client);
        Ok(())
    }

    fn apply(&mut self, manager: &str, force: bool, object: Value) -> Result<(), String> {
        let applied =
            ApplyPatch { manager: manager.to_owned(), force, fields: fields::mentioned_in(&object).unwrap(), object };
        self.write(applied.merged_into(&self.object), |live, new, meta, now| {
            applied.record_ownership(live, new, meta, now)
        })
    }

    fn update(&mut self, manager: &str, patch: Value) {
        let mut new = self.object.clone();
        json_patch::merge(&mut new, &patch);
        let update_managed_fields = |live: &_, new: &_, meta: &mut _, now| {
            ownership::record_update(manager, live, new, meta, now);
            Ok(())
        };
        self.write(new, update_managed_fields).unwrap();
    }

    fn managers(&self) -> Vec<&str> {
        let entries = self.object["metadata"]["managedFields"].as_array().into_iter().flatten();
        entries.map(|entry| entry["manager"].as_str().unwrap()).collect()
    }
}

#[test]
fn a_shared_field_conflicts_with_every_owner_and_goes_with_the_last() {
    let mut client = Stored::default();
    for manager in ["a", "b"] {
        client.apply(manager, false, json!({"secret": "s", "grantMethod": "auto"})).unwrap();
    }
    assert_eq!(
        client.apply("c", false, json!({"secret": "t"})).unwrap_err(),
        "Apply failed with 2 conflicts: conflicts with \"a\":\n- .secret\nconflicts with \"b\":\n- .secret"
    );
    assert_eq!(
        client.apply("a", false, json!({"secret": null})).unwrap_err(),
        "Apply failed with 1 conflict: conflict with \"b\": .secret"
    );
    client.apply("a", false, json!({"grantMethod": "auto"})).unwrap();
    assert_eq!(client.object["secret"], "s");
    client.apply("b", false, json!({})).unwrap();
    assert_eq!((client.object.get("secret"), client.managers()), (None, vec!["a"]));
}

#[test]
fn sets_and_owner_references_merge_by_item_and_other_lists_are_whole() {
    let mut client = Stored::default();
    let owner = |uid, name| json!({"ownerReferences": [{"uid": uid, "name": name}]});
    client
        .apply("a", false, json!({"redirectURIs": ["1", "2"], "additionalSecrets": ["x"], "metadata": owner("u", "n")}))
        .unwrap();
    client.apply("b", false, json!({"redirectURIs": ["3"], "metadata": owner("v", "n")})).unwrap();
    assert_eq!(
        client.apply("b", false, json!({"additionalSecrets": ["x", "y"], "metadata": owner("u", "m")})).unwrap_err(),
        "Apply failed with 2 conflicts: conflicts with \"a\":\n- .additionalSecrets\n- .metadata.ownerReferences[uid=\"u\"]"
    );
    client.apply("a", false, json!({"redirectURIs": ["4", "2"]})).unwrap();
    assert_eq!(client.object["redirectURIs"], json!(["4", "3", "2"]));
    assert_eq!(client.object["metadata"]["ownerReferences"].as_array().unwrap().len(), 1);
}

#[test]
fn an_applied_false_is_owned_although_it_is_not_stored() {
    let mut client = Stored::default();
    client.apply("a", false, json!({"respondWithChallenges": false})).unwrap();
    client.apply("b", false, json!({"respondWithChallenges": true})).unwrap_err();
    client.apply("b", true, json!({"respondWithChallenges": true})).unwrap();
    assert_eq!(client.managers(), ["b"]);
}

#[test]
fn updates_are_tracked_only_after_an_apply_and_until_a_reset() {
    let mut client = Stored::default();
    let entry = json!({"manager": "m", "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": {"f:secret": {}}});
    client.update("maker", json!({"secret": "s", "metadata": {"managedFields": [entry]}}));
    assert_eq!(client.object, json!({"metadata": {}, "secret": "s"}));
    assert!(client.apply("a", false, json!({"secret": "t"})).unwrap_err().contains("\"before-first-apply\" using v1"));
    client.apply("a", false, json!({"grantMethod": "auto"})).unwrap();
    client.update("editor", json!({"secret": "u", "metadata": {"managedFields": null}}));
    assert_eq!(client.managers(), ["a", "editor"]);
    for number in 0..20 {
        client.update(&format!("m{number}"), json!({"metadata": {"labels": {number.to_string(): "x"}}}));
    }
    assert_eq!(client.managers()[..3], ["a", "ancient-changes", "m11"]);
    assert_eq!(client.managers().len(), 11);
    client.update("editor", json!({"metadata": {"managedFields": [{}]}}));
    assert_eq!(client.managers(), [""; 0]);
}

#[test]
fn entries_written_by_openshift_are_understood() {
    let mut client = Stored::default();
    let fields = json!({"f:redirectURIs": {".": {}, r#"v:"?a\u0026b""#: {}}});
    let entry = json!({"manager": "a", "operation": "Apply", "fieldsType": "FieldsV1", "fieldsV1": fields});
    client.update("restore", json!({"redirectURIs": ["?a&b", "other"], "metadata": {"managedFields": [entry]}}));
    client.apply("a", false, json!({})).unwrap();
    assert_eq!(client.object["redirectURIs"], json!(["other"]));
}

fn all_fields(owners: &ManagedFields) -> FieldSet {
    owners.0.values().flat_map(|owned| owned.fields.iter().cloned()).collect()
}

#[test]
fn fuzzed_managed_fields_own_no_fixed_field_and_survive_being_stored() {
    let seeds = [
        r#"{"f:secret":{},"f:redirectURIs":{".":{},"v:\"?a\\u0026b\"":{}},"f:extra":{"f:a":{}},"f:kind":{}}"#,
        r#"{"f:metadata":{"f:name":{},"f:uid":{},"f:labels":{"f:team":{"f:a":{}}},"f:finalizers":{"v: \"x\"":{}}}}"#,
        r#"{"f:metadata":{"f:generateName":{},"f:ownerReferences":{"k:{\"uid\":\"u\"}":{".":{},"f:name":{}}}}}"#,
    ];
    let words =
        r#"f:|v:|k:|.|\"|"f:a":{},|"f:metadata":{"f:name":{}},|"f:apiVersion":{},|"v:[]":null,|{"f:labels":{}}"#;
    portcullis_fuzz::fuzz_text(20_000, &seeds, words, |text| {
        let entry = ManagedFieldsEntry {
            operation: "Apply".to_owned(),
            fields_type: "FieldsV1".to_owned(),
            fields_v1: serde_json::from_str(text).ok()?,
            ..ManagedFieldsEntry::default()
        };
        let owners = ManagedFields::read(&[entry]).unwrap();
        let owned = all_fields(&owners);
        // An apply removes what its manager owned before, so owning one of these would let it remove the field.
        let fixed = [".apiVersion", ".kind", ".metadata", ".metadata.name", ".metadata.uid", ".metadata.labels"];
        for path in &owned {
            assert!((1..=3).contains(&path.len()), "{path:?}");
            let has_dot = path.iter().any(|step| step.contains('.'));
            assert!(has_dot || !fixed.contains(&fields::display(path).as_str()), "{path:?}");
        }
        assert_eq!(owners.require_unowned(&owned, "v1").is_ok(), owned.is_empty());

        let mut meta = ObjectMeta::named("app");
        owners.write(&mut meta, "v1");
        let entries = meta.managed_fields.unwrap_or_default();
        let read_again = all_fields(&ManagedFields::read(&entries).unwrap());
        // serde_json may round a long number differently each time that it reads it.
        let has_no_digit = |path: &&Vec<String>| !path.concat().bytes().any(|byte| byte.is_ascii_digit());
        assert!(read_again.iter().filter(has_no_digit).eq(owned.iter().filter(has_no_digit)), "{read_again:?}");
        Some((owned.len().min(12), owned.iter().map(Vec::len).max()))
    });
}

#[test]
fn yaml_is_read_as_people_save_it_and_within_bounds() {
    let utf16: Vec<u8> = "\u{feff}a: &x [b]\r\nc: *x".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for body in [&utf16, "\u{feff}---\na: &x [b]\nc: *x".as_bytes()] {
        assert_eq!(parse(body).unwrap(), json!({"a": ["b"], "c": ["b"]}));
    }
    let doubling: String = (1..14).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    let long_aliases = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(50));
    for body in [
        format!("a0: &a0 x\n{doubling}"),
        long_aliases,
        "[".repeat(100_000),
        "a: s3cret\na: s3cret".into(),
        "a: 1\n---\nb: 2".into(),
    ] {
        let message = parse(body.as_bytes()).unwrap_err().message;
        assert!(message.contains("YAML") && !message.contains("s3cret"), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn applying_again_changes_nothing_and_a_set_is_the_union_of_what_is_applied(
        steps in prop::collection::vec((0..3usize, prop::sample::subsequence(vec!["1", "2", "3", "4"], 0..4).prop_shuffle()), 1..8),
    ) {
        let mut client = Stored::default();
        let mut wanted = [vec![], vec![], vec![]];
        for (manager, uris) in steps {
            wanted[manager] = uris;
            client.apply(&manager.to_string(), false, json!({"redirectURIs": wanted[manager]})).unwrap();
            let once = client.object.clone();
            client.apply(&manager.to_string(), false, json!({"redirectURIs": wanted[manager]})).unwrap();
            prop_assert_eq!(&client.object, &once);
            let mut present: Vec<String> = serde_json::from_value(once["redirectURIs"].clone()).unwrap_or_default();
            present.sort();
            prop_assert_eq!(present, Vec::from_iter(std::collections::BTreeSet::from_iter(wanted.concat())));
        }
    }
}
