//! Taking over from the built-in stack, and giving way to another kind of login.

use super::inputs::{issue, router_certs_key, tls};
use super::world::{Topology, World, operator_key};
use crate::object::text;
use crate::plan::openshift::route;
use crate::request::RequestError;
use crate::snapshot::Key;
use jiff::SignedDuration;
use portcullis_api::bundle::Takeover;
use portcullis_api::kinds;
use portcullis_api::well_known::*;
use serde_json::json;

#[test]
fn the_built_in_stack_keeps_its_traffic_until_a_replica_can_take_it_and_its_status_proves_nothing() {
    let mut world = World::new(Topology::OpenShift);
    let users = Key::new(kinds::API_SERVICE, "", "v1.user.openshift.io");
    let injected = json!({"annotations": {"service.alpha.openshift.io/inject-cabundle": "true"}});
    world.set(
        &users,
        json!({"metadata": injected, "spec": {"service": {"namespace": "openshift-oauth-apiserver", "name": "api"}}}),
    );
    world.set(&route::key(), json!({"spec": {"to": {"name": OPENSHIFT_OAUTH}}}));
    let status = json!({"conditions": [{"type": "Available", "status": "True"}], "versions": [{"name": "oauth-openshift", "version": "4"}]});
    world.set(&operator_key(), json!({"spec": {}, "status": status}));
    let built_in = Key::new(kinds::DEPLOYMENT, SERVER_NAMESPACE, OPENSHIFT_OAUTH);
    world.set(&built_in, json!({"spec": {"replicas": 3}, "status": {"replicas": 3}}));
    let webhook = Key::secret(CONFIG_NAMESPACE, OPENSHIFT_WEBHOOK_SECRET);
    world.set(&webhook, json!({"data": {"kubeConfig": "theirs"}}));
    let root_ca = Key::config_map(SERVER_NAMESPACE, "kube-root-ca.crt");
    world.objects.remove(&root_ca);
    assert_eq!(world.settle(), ["False", "True", "False"]);
    world.assert_headline_contains("kube-root-ca.crt, which every pod mounts");
    assert_eq!(world.node("OAuthServerDeploymentAvailable"), ["False", "NoDeployment"]);
    let targets = |world: &World| {
        [text(world.get(&users), "/spec/service/name"), text(world.get(&route::key()), "/spec/to/name")].join(" ")
    };
    assert_eq!(targets(&world), "api oauth-openshift");

    world.set(&root_ca, json!({}));
    world.set_providers(&[("staff", "staff"), ("corp", "typo")]);
    assert_eq!(world.settle(), ["False", "True", "True"]);
    assert_eq!((&*targets(&world), &world.get(&built_in)["spec"]["replicas"]), ("api oauth-openshift", &json!(3)));
    assert_eq!(world.get(&webhook)["data"], json!({"kubeConfig": "theirs"}));

    assert_ne!(world.node("StorageDegraded")[1], "AwaitingCopy");

    // Nothing is taken over until `install` has copied the users and tokens.
    world.set_providers(&[("staff", "staff")]);
    let marker = Key::config_map(SERVER_NAMESPACE, TAKEOVER);
    for holder in [None, Some("built-in")] {
        if let Some(holder) = holder {
            world.set(&marker, json!({"data": {TAKEOVER_HOLDER: holder}}));
        }
        world.settle();
        assert_eq!(world.node("StorageDegraded"), ["Unknown", "AwaitingCopy"]);
        world.assert_headline_contains("waiting for `portcullis install` to copy");
        assert_eq!((&*targets(&world), &world.get(&built_in)["spec"]["replicas"]), ("api oauth-openshift", &json!(3)));
        assert_eq!(world.get(&webhook)["data"], json!({"kubeConfig": "theirs"}));
        assert_eq!(world.bundle().takeover, Takeover::Pending);
    }

    world.peers.servers[2].is_stuck = true;
    world.set(&marker, json!({"data": {TAKEOVER_HOLDER: OWNER}}));
    world.settle();
    assert_eq!(world.bundle().takeover, Takeover::Switched);
    world.peers.servers[2].is_stuck = false;
    world.settle();
    assert_eq!(world.bundle().takeover, Takeover::Done);
    world.assert_headline_contains(
        "waiting for the pods of Deployment openshift-authentication/oauth-openshift to stop",
    );
    assert_eq!(world.get(&built_in)["spec"]["replicas"], 0);
    world.set(&built_in, json!({"status": null}));
    assert_eq!(world.settle(), ["True", "False", "False"]);
    assert_eq!(
        (&*targets(&world), &world.get(&users)["metadata"]["annotations"]),
        ("portcullis-api portcullis", &json!({"portcullis.dev/was-available": "true"}))
    );
}

#[test]
fn a_router_certificate_that_goes_missing_or_bad_leaves_the_last_good_one() {
    let mut world = World::settled(Topology::OpenShift);
    let good = world.bundle().public_certificate;
    world.objects.remove(&router_certs_key());
    assert_eq!(world.settle(), ["True", "True", "False"]);
    assert_eq!(world.node("RouterCertsDegraded"), ["Unknown", "NoRouterCertSecret"]);
    world.set_router_certificate(&issue(&["*.elsewhere.example"], world.now));
    assert_eq!(world.settle(), ["True", "False", "True"]);
    assert_eq!(world.node("RouterCertsDegraded"), ["True", "InvalidServerCertRouterCerts"]);
    assert_eq!(world.bundle().public_certificate, good);

    // The ClusterOperator has the exact reason, and the node's condition has OpenShift's.
    world.set_router_certificate(&issue(&["*.apps.example"], world.now));
    world.now += SignedDuration::from_hours(24 * 366);
    world.settle();
    assert_eq!(world.status()["conditions"][2]["reason"], "RouterCertsExpired");
    assert_eq!(world.node("RouterCertsDegraded"), ["True", "InvalidServerCertRouterCerts"]);
}

#[test]
fn a_custom_host_takes_effect_only_with_a_certificate_that_covers_it() {
    let mut world = World::settled(Topology::OpenShift);
    world.set(&Key::secret(CONFIG_NAMESPACE, "custom"), tls(&issue(&["login.example"], world.now)));
    for (host, secret, in_force, degraded) in [
        ("login.example", "", "oauth-openshift.apps.example", "True"),
        ("Login.apps.example", "", "login.apps.example", "False"),
        ("login.example", "missing", "login.apps.example", "True"),
        ("login.example", "custom", "login.example", "False"),
        ("typo.example", "custom", "login.example", "True"),
        ("login.example/x", "custom", "login.example", "True"),
    ] {
        let entry = json!({"namespace": SERVER_NAMESPACE, "name": OPENSHIFT_OAUTH, "hostname": host, "servingCertKeyPairSecret": {"name": secret}});
        world.set(&Key::singleton(kinds::INGRESS_CONFIG), json!({"spec": {"componentRoutes": [entry]}}));
        assert_eq!(world.settle(), ["True", "False", degraded], "{host} {secret}");
        let reported = &world.get(&Key::singleton(kinds::INGRESS_CONFIG))["status"]["componentRoutes"][0];
        assert_eq!(
            [text(world.get(&route::key()), "/spec/host"), text(reported, "/currentHostnames/0")],
            [in_force; 2]
        );
        assert_eq!(reported["conditions"][1]["status"], degraded);
    }
}

#[test]
fn it_serves_until_the_last_api_server_has_let_go_and_leaves_another_webhook_alone() {
    let mut world = World::settled(Topology::OpenShift);
    let config = Key::singleton(kinds::AUTHENTICATION);
    world.peers.servers[2].is_stuck = true;
    world.set_type("OIDC");
    assert_eq!(world.settle(), ["True", "True", "False"]);
    world.assert_headline_contains("waiting for a2 to restart without the token webhook");
    assert!(!world.bundle().stood_down && world.get(&config)["spec"]["webhookTokenAuthenticator"].is_null());

    world.peers.servers[2].is_stuck = false;
    assert_eq!(world.settle(), ["True", "False", "False"]);
    assert!(world.bundle().stood_down && world.status()["versions"] == json!([{"name": "operator", "version": "1"}]));
    let theirs = json!({"type": "None", "webhookTokenAuthenticator": {"kubeConfig": {"name": "theirs"}}});
    world.set(&config, json!({"spec": theirs}));
    world.settle();
    assert_eq!(world.get(&config)["spec"], theirs);
}

#[test]
fn a_new_master_does_not_end_scoped_sessions() {
    let mut world = World::settled(Topology::OpenShift);
    let statuses = ["a0", "a1", "a2", "unborn"].map(|name| json!({"nodeName": name}));
    world.set(&Key::singleton(kinds::KUBE_API_SERVER), json!({"status": {"nodeStatuses": statuses}}));
    assert_eq!(world.settle(), ["True", "True", "False"]);
    assert!(world.bundle().scopes_enforced);
    world.peers.servers[0].ignores_scopes = true;
    world.settle();
    assert!(!world.bundle().scopes_enforced);
}

#[test]
fn the_tls_profile_is_followed_and_status_names_what_cannot_be() {
    let mut world = World::settled(Topology::OpenShift);
    let config = Key::singleton(kinds::API_SERVER_CONFIG);
    let custom = |version: &str, ciphers: &[&str]| json!({"type": "Custom", "custom": {"minTLSVersion": version, "ciphers": ciphers}});
    let ours = "ECDHE-RSA-AES256-GCM-SHA384";
    let cases = [
        (json!({"type": "Modern"}), Some(vec![]), ""),
        (json!({"type": "Intermediate"}), None, ""),
        (json!({"type": "Old"}), None, "TLS 1.0 and 1.1"),
        (json!({"type": "Future"}), Some(vec![]), "\"Future\" is not known"),
        (json!({"type": "Custom"}), Some(vec![]), "has no minTLSVersion"),
        (custom("VersionTLS13", &[ours, "AES128-SHA"]), Some(vec![]), ""),
        (custom("VersionTLS12", &[ours, "TLS_AES_128_GCM_SHA256", "DHE-RSA-AES128-GCM-SHA256"]), Some(vec![ours]), ""),
        (custom("VersionTLS12", &[ours, "AES128-SHA"]), Some(vec![ours]), "lacks the ciphers AES128-SHA"),
        (custom("VersionTLS11", &[ours]), Some(vec![ours]), "TLS 1.0 and 1.1"),
        (custom("VersionTLS12", &["DHE-RSA-AES128-GCM-SHA256"]), Some(vec![]), "only TLS 1.3"),
        (json!(null), None, ""),
    ];
    for (profile, ciphers, warning) in cases {
        world.objects.remove(&config);
        world.set(&config, json!({"spec": {"tlsSecurityProfile": profile}}));
        assert_eq!(world.settle(), ["True", "False", if warning.is_empty() { "False" } else { "True" }], "{profile}");
        assert_eq!(json!(world.bundle().tls_profile.tls12_ciphers), json!(ciphers), "{profile}");
        if !warning.is_empty() {
            assert_eq!(world.node("CertificatesDegraded"), ["True", "TLSProfileNotFollowed"]);
            world.assert_headline_contains(warning);
        }
    }
}

#[test]
fn the_consoles_address_reaches_the_replicas() {
    let mut world = World::settled(Topology::OpenShift);
    world
        .set(&Key::singleton(kinds::CONSOLE_CONFIG), json!({"status": {"consoleURL": "https://console.apps.example"}}));
    world.settle();
    assert_eq!(world.bundle().console_url, "https://console.apps.example");
}

#[test]
fn a_404_from_an_api_server_that_is_starting_does_not_drop_the_tls_profile() {
    let mut world = World::settled(Topology::OpenShift);
    let config = Key::singleton(kinds::API_SERVER_CONFIG);
    world.set(&config, json!({"spec": {"tlsSecurityProfile": {"type": "Modern"}}}));
    world.settle();
    for _ in 0..5 {
        let error = RequestError { code: Some(404), message: "not found".to_owned() };
        world.snapshot.observed.get_mut(&config).unwrap().error = Some(error);
        world.pass(usize::MAX);
        assert_eq!(world.bundle().tls_profile.tls12_ciphers, Some(Vec::new()));
    }
}
