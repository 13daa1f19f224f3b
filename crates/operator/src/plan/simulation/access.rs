//! The settings for second factors and access requests, and the keys that seal TOTP secrets.

use super::world::{Topology, World};
use crate::snapshot::Key;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::well_known::{CONFIG_NAMESPACE, OPERATOR_NAMESPACE, SEALING_SECRET};
use serde_json::json;

const URL: &str = "https://chat.example/hooks/s3cret";

#[test]
fn the_last_four_sealing_keys_are_kept_newest_first() {
    let secret = Key::secret(OPERATOR_NAMESPACE, SEALING_SECRET);
    let mut world = World::settled(Topology::Listed);
    assert_eq!(world.bundle().previous_sealing_keys, []);
    let mut replaced = Vec::new();
    for _ in 0..5 {
        replaced.insert(0, world.bundle().sealing_key);
        world.objects.remove(&secret);
        world.restart("1");
        assert_eq!(world.settle(), ["True", "False", "False"]);
    }
    assert_eq!(world.bundle().previous_sealing_keys, replaced[..4]);

    // A key that comes back, as with an import, is no longer a previous one.
    let newest = world.bundle().sealing_key;
    let returning = replaced.remove(1);
    world.set(&secret, json!({"data": {"key": STANDARD.encode(returning.expose())}}));
    world.settle();
    assert_eq!(world.bundle().sealing_key, returning);
    assert_eq!(world.bundle().previous_sealing_keys, [&[newest], &replaced[..3]].concat());
}

#[test]
fn an_invalid_or_misspelt_rule_is_named_and_the_requirement_in_force_stays() {
    let policy = json!({"group": "admins", "requesters": ["dev"], "approvers": ["leads"], "maxDuration": "2h"});
    let good = json!({"mfa": {"required": true}, "access": {"policies": [policy]}, "audit": {"requests": true}});
    let mut settled = World::settled(Topology::Listed);
    settled.set_spec(good);
    assert_eq!(settled.settle(), ["True", "False", "False"]);
    let in_force = settled.bundle();
    assert!(in_force.newest_spec().mfa.required && in_force.newest_spec().audit.requests);

    for (mistake, named) in [
        (json!({"mfa": {"required": null, "requierd": true}}), r#"there is no field "mfa.requierd""#),
        (json!({"mfa": null, "MFA": {"required": true}}), r#"there is no field "MFA""#),
        (json!({"mfa": {"required": "yes"}}), "expected a boolean"),
        (json!({"mfa": {"required": null, "groups": ["system:masters"]}}), "spec.mfa.groups[0]"),
        (json!({"access": {"policies": [{"group": "admins", "approver": ["a"]}]}}), "access.policies.0.approver"),
        (json!({"access": {"policies": [{"group": "admins"}]}}), "spec.access.policies[0].requesters"),
        (json!({"audit": {"requests": null, "request": true}}), r#"there is no field "audit.request""#),
    ] {
        let mut world = settled.clone();
        world.set_spec(mistake);
        assert_eq!(world.settle(), ["True", "False", "True"], "{named}");
        world.assert_headline_contains(named);
        assert_eq!(world.bundle(), in_force, "{named}");
    }
}

#[test]
fn a_faulty_webhook_is_named_blocks_nothing_and_keeps_its_last_good_address() {
    let secret = Key::secret(CONFIG_NAMESPACE, "chat");
    let url_in_force = |world: &World| world.bundle().chat_webhook.map(|webhook| webhook.url.expose().to_owned());
    let mut world = World::settled(Topology::Listed);
    world.set_spec(json!({"access": {"webhook": {"name": "chat"}}, "mfa": {"required": true}}));
    assert_eq!(world.settle()[0], "True");
    world.assert_headline_contains("spec.access.webhook: Secret openshift-config/chat does not exist; no message");
    assert!(world.bundle().newest_spec().mfa.required);

    world.set(&secret, json!({"data": {"url": STANDARD.encode(format!("\u{feff}{URL}\r\n"))}}));
    assert_eq!(world.settle(), ["True", "False", "False"]);
    assert_eq!(url_in_force(&world).unwrap(), URL);

    for (key, content, named) in [
        ("ca.crt", "s3cret", "key ca.crt"),
        ("url", "http://chat.example/hooks/s3cret", "key url: it must be an https URL"),
    ] {
        world.set(&secret, json!({"data": {key: STANDARD.encode(content)}}));
        assert_eq!(world.settle()[0], "True");
        world.assert_headline_contains(named);
        assert!(!world.status().to_string().contains("s3cret"));
        assert_eq!(url_in_force(&world).unwrap(), URL);
    }

    world.set_spec(json!({"access": null}));
    assert_eq!(world.settle(), ["True", "False", "False"]);
    assert_eq!(url_in_force(&world), None);
}
