//! Providers, tokens and keys.

use super::inputs::{ALICE, OTHER_AUTHORITY, tls};
use super::world::{Topology, World};
use crate::plan::installation;
use crate::snapshot::Key;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::SignedDuration;
use portcullis_api::kinds;
use portcullis_api::provider::ProviderSettings;
use portcullis_api::well_known::*;
use portcullis_pki::certificate::KeyedCertificate;
use serde_json::json;

#[test]
fn a_broken_provider_keeps_its_last_good_settings_and_spares_the_others() {
    let mut world = World::settled(Topology::Listed);
    let staff = world.bundle().providers.remove(0);
    world.set_file("guests", ALICE);
    world.set_providers(&[("staff", "typo"), ("guests", "guests"), ("new", "typo")]);
    assert_eq!(world.settle(), ["True", "False", "True"]);
    let providers = world.bundle().providers;
    assert_eq!((providers.len(), &providers[0], &*providers[1].name), (2, &staff, "guests"));
    world.assert_headline_contains(r#"identity provider "staff": Secret openshift-config/typo does not exist"#);
}

#[test]
fn without_accounts_an_install_waits_and_a_running_cluster_is_degraded() {
    let mut world = World::new(Topology::Listed);
    world.set_providers(&[]);
    assert_eq!(world.settle(), ["False", "True", "False"]);
    world.assert_headline_contains("nobody can log in");
    world.set_providers(&[("staff", "staff")]);
    world.settle();
    world.set_file("staff", "");
    assert_eq!(world.settle(), ["False", "False", "True"]);
}

#[test]
fn token_settings_are_read_and_bad_ones_leave_the_last_good() {
    let mut world = World::settled(Topology::Listed);
    assert_eq!(world.bundle().token_max_age_seconds, 86_400);
    for (age, timeout, degraded) in [(600, "1h30m", "False"), (-1, "299s", "True"), (-1, "soon", "True")] {
        let config = json!({"accessTokenMaxAgeSeconds": age, "accessTokenInactivityTimeout": timeout});
        world.set(&Key::singleton(kinds::OAUTH), json!({"spec": {"tokenConfig": config}}));
        assert_eq!(world.settle()[2], degraded);
        assert_eq!((world.bundle().token_max_age_seconds, world.bundle().inactivity_timeout_seconds), (600, 5400));
    }
}

#[test]
fn a_late_or_weak_kubeadmin_secret_is_ignored() {
    let bcrypt = portcullis_providers::htpasswd::bcrypt_hash(&"password".into()).unwrap();
    for (created, hash, accepted) in
        [("00:59:00", bcrypt.expose(), true), ("01:01:00", bcrypt.expose(), false), ("00:59:00", "plain", false)]
    {
        let mut world = World::new(Topology::Listed);
        let metadata = json!({"creationTimestamp": format!("2026-01-01T{created}Z")});
        world.set(
            &Key::secret("kube-system", KUBEADMIN),
            json!({"metadata": metadata, "data": {"kubeadmin": STANDARD.encode(hash)}}),
        );
        world.settle();
        assert_eq!(world.bundle().kubeadmin.is_some(), accepted, "{created}");
    }
}

#[test]
fn our_certificate_is_renewed_before_it_expires_and_the_webhooks_files_outlast_it() {
    let mut world = World::settled(Topology::Pods);
    let files = Key::secret(OPERATOR_NAMESPACE, WEBHOOK_SECRET);
    let first = world.bundle();
    let copied = world.get(&files)["data"].clone();
    for (days, is_renewed) in [(270, false), (10, true)] {
        world.now += SignedDuration::from_hours(24 * days);
        assert_eq!(world.settle(), ["True", "False", "False"]);
        assert_eq!(world.bundle().serving_certificate != first.serving_certificate, is_renewed);
    }
    assert_eq!((world.bundle().authority, &world.get(&files)["data"]), (first.authority, &copied));
    assert!(copied.is_object());
}

#[test]
fn a_key_in_the_file_of_an_admins_authority_is_not_published() {
    let mut world = World::new(Topology::Pods);
    let certificate = format!("{}{}", OTHER_AUTHORITY.certificate, OTHER_AUTHORITY.key);
    world.set(
        &Key::secret(OPERATOR_NAMESPACE, CA_SECRET),
        tls(&KeyedCertificate { certificate, ..OTHER_AUTHORITY.clone() }),
    );
    world.settle();
    assert_eq!(world.get(&installation::key())["status"]["certificateAuthority"], OTHER_AUTHORITY.certificate);
}

#[test]
fn a_broken_authority_or_installation_is_named_and_holds_up_nothing_else() {
    let authority = Key::secret(OPERATOR_NAMESPACE, CA_SECRET);
    for (key, damage, message) in [
        (
            &authority,
            Some(json!({"data": {"tls.key": "anVuaw=="}})),
            "keys tls.crt and tls.key: no valid PEM private key",
        ),
        (&authority, None, "portcullis-ca is missing"),
        (&installation::key(), Some(json!({"spec": {"issuer": "http://typo"}})), "spec.issuer must be https://HOST"),
        (&installation::key(), None, "Portcullis cluster: it does not exist"),
    ] {
        let mut world = World::settled(Topology::Listed);
        let before = world.bundle();
        match damage {
            Some(fields) => world.set(key, fields),
            None => drop(world.objects.remove(key)),
        }
        assert_eq!(world.settle(), ["True", "False", "True"], "{message}");
        assert_eq!(world.bundle(), before, "{message}");
        world.assert_headline_contains(message);

        world.peers.servers[1].is_up = false;
        if *key == authority {
            world.set_spec(json!({"issuer": "https://uncovered.example"}));
        }
        assert_eq!(world.settle()[0], "True");
        assert_eq!(
            (world.bundle().installation, world.bundle().scopes_enforced),
            (before.installation, true),
            "{message}"
        );

        world.set_file("staff", &ALICE.replace("alice", "bob"));
        world.peers.servers[0].ignores_scopes = true;
        world.settle();
        assert!(world.bundle().providers != before.providers && !world.bundle().scopes_enforced);
    }
}

#[test]
fn one_full_size_password_file_fits_beside_everything_else_and_a_second_holds_up_nothing() {
    let mut world = World::settled(Topology::OpenShift);
    let digest = |n: usize| portcullis_pki::token::sha256_base64url(&n.to_le_bytes()).replace(['-', '_'], ".");
    let line =
        |n: usize| format!("u{n}:$6${}${}{}\n", digest(3 * n).split_at(16).0, digest(3 * n + 1), digest(3 * n + 2));
    let file: String = (0..9280).map(line).collect();
    assert!((1_040_000..=1024 * 1024).contains(&file.len()), "{}", file.len());
    world.set_file("staff", &file);
    world.settle();
    let ProviderSettings::Htpasswd { file } = &world.bundle().providers[0].settings else { panic!("not htpasswd") };
    assert_eq!(file.expose().lines().count(), 9280);

    world.set_providers(&[("staff", "staff"), ("again", "staff")]);
    world.set(&Key::singleton(kinds::OAUTH), json!({"spec": {"tokenConfig": {"accessTokenMaxAgeSeconds": 60}}}));
    world.settle();
    assert_eq!((world.bundle().providers.len(), world.bundle().token_max_age_seconds), (1, 60));
    world.assert_headline_contains("larger than 1 MiB");
}

#[test]
fn scopes_stay_refused_while_a_held_back_bundle_still_routes_to_a_server_that_ignores_them() {
    let mut world = World::new(Topology::Listed);
    world.peers.servers[1].ignores_scopes = true;
    world.settle();
    world.objects.remove(&Key::secret(OPERATOR_NAMESPACE, CA_SECRET));
    world.set_spec(
        json!({"issuer": "https://uncovered.example", "apiServers": [{"name": "a0", "url": "https://a0.example"}]}),
    );
    world.settle();
    assert_eq!((world.bundle().installation.api_servers.len(), world.bundle().scopes_enforced), (3, false));
}
