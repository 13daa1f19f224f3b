//! The rules of `spec.workloadIdentities`.

use super::inputs::issue;
use super::world::{Topology, World};
use crate::snapshot::Key;
use portcullis_api::well_known::CONFIG_NAMESPACE;
use serde_json::{Value, json};

fn rule(name: &str, changes: &Value) -> Value {
    let issuer = "https://token.actions.githubusercontent.com";
    let mut rule = json!({"name": name, "issuer": issuer, "match": {"repository_id": 7, "ref": "refs/heads/main"}});
    json_patch::merge(&mut rule, changes);
    rule
}

fn in_force(world: &World) -> Vec<String> {
    world.bundle().workload_rules.into_iter().map(|rule| rule.spec.name).collect()
}

#[test]
fn a_rule_that_becomes_invalid_is_named_and_admits_nobody_while_the_others_go_on() {
    let mut settled = World::settled(Topology::Listed);
    settled.set_spec(json!({"workloadIdentities": [rule("first", &json!({})), rule("second", &json!({}))]}));
    assert_eq!(settled.settle(), ["True", "False", "False"]);
    assert_eq!(in_force(&settled), ["first", "second"]);

    for (mistake, named) in [
        (json!({"match": {"repository_id": null, "repository": "shop/web"}}), "could admit other customers"),
        (json!({"user": "system:admin"}), "must not start with"),
        (json!({"name": "first"}), "an earlier rule has its name"),
        (json!({"ca": {"name": "absent"}}), "does not exist"),
        (json!({"audiense": "narrow"}), "audiense"),
    ] {
        let mut world = settled.clone();
        world.set_spec(json!({"workloadIdentities": [rule("first", &json!({})), rule("second", &mistake)]}));
        assert_eq!(world.settle(), ["True", "False", "True"], "{named}");
        world.assert_headline_contains(named);
        assert_eq!(in_force(&world), ["first"], "{named}");
    }
}

#[test]
fn a_fault_elsewhere_does_not_keep_a_rule_that_has_been_removed() {
    let mut world = World::settled(Topology::Listed);
    world.set_spec(json!({"workloadIdentities": [rule("first", &json!({})), rule("second", &json!({}))]}));
    world.settle();
    world.set_spec(json!({"workloadIdentities": [rule("second", &json!({}))], "mfa": {"requierd": true}}));
    assert_eq!(world.settle(), ["True", "False", "True"]);
    assert_eq!(in_force(&world), ["second"]);
}

#[test]
fn a_rule_follows_its_config_map() {
    let config_map = Key::config_map(CONFIG_NAMESPACE, "ci");
    let mut world = World::settled(Topology::Listed);
    let authority = issue(&["ci.example"], world.now).certificate;
    world.set(&config_map, json!({"data": {"ca.crt": authority}}));
    world.set_spec(json!({"workloadIdentities": [rule("deploy", &json!({"ca": {"name": "ci"}}))]}));
    assert_eq!(world.settle(), ["True", "False", "False"]);
    assert_eq!(world.bundle().workload_rules[0].ca.trim(), authority.trim());

    world.objects.remove(&config_map);
    world.settle();
    assert_eq!(in_force(&world), [""; 0]);
}

#[test]
fn there_can_be_200_rules_and_a_further_one_is_refused() {
    let rules: Vec<_> = (0..201).map(|number| rule(&format!("r{number}"), &json!({}))).collect();
    let mut world = World::settled(Topology::Listed);
    world.set_spec(json!({"workloadIdentities": rules}));
    assert_eq!(world.settle(), ["True", "False", "True"]);
    world.assert_headline_contains(r#"("r200") is refused: there may be at most 200 rules"#);
    assert_eq!(in_force(&world), Vec::from_iter((0..200).map(|number| format!("r{number}"))));
}
