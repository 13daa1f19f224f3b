//! Drives the planner against a map of objects.

use super::*;
use crate::snapshot::{Observed, Probes, Proof, Which, secret_value};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::SignedDuration;
use portcullis_api::bundle::{Bundle, DATA_KEY, POINTER};
use portcullis_api::crd;
use portcullis_api::replica::ReplicaStatus;
use portcullis_api::well_known::*;
use serde_json::json;

const ALICE: &str = "alice:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=\n";
const ENFORCING: Proof = Proof::Authenticated { enforces_scopes: true };

struct World {
    objects: BTreeMap<Key, Value>,
    hidden: Option<Key>,
    proofs: Vec<Proof>,
    snapshot: Snapshot,
    memory: Memory,
    now: Timestamp,
}

impl World {
    fn new() -> Self {
        let (snapshot, memory) = Default::default();
        let mut world = Self {
            objects: BTreeMap::new(),
            hidden: None,
            proofs: vec![ENFORCING; 2],
            snapshot,
            memory,
            now: Timestamp::now(),
        };
        let endpoint = |name| json!({"name": name, "url": format!("https://{name}.example")});
        let spec = json!({"issuer": "https://login.example/", "gateway": "https://api.example:6443", "apiServicePort": 443,
            "apiServers": [endpoint("a0"), endpoint("a1")], "replicas": [endpoint("r0")]});
        world.set(installation::key(), json!({"spec": spec}));
        world.set(
            Key::core("Namespace", "namespaces", "", "kube-system"),
            json!({"metadata": {"creationTimestamp": "2026-01-01T00:00:00Z"}}),
        );
        world.set_providers(&[("staff", "staff")]);
        world.set_file("staff", ALICE);
        world
    }

    fn set(&mut self, key: Key, fields: Value) {
        json_patch::merge(self.objects.entry(key.clone()).or_insert(key.object(&json!({}))), &fields);
    }

    fn set_providers(&mut self, pairs: &[(&str, &str)]) {
        let provider = |(name, secret): &(&str, &str)| json!({"name": name, "type": "HTPasswd", "htpasswd": {"fileData": {"name": secret}}});
        self.set(
            Key::grouped(crd::OAUTH, CLUSTER),
            json!({"spec": {"identityProviders": pairs.iter().map(provider).collect::<Vec<_>>()}}),
        );
    }

    fn set_file(&mut self, name: &str, text: &str) {
        self.set(Key::secret(CONFIG_NAMESPACE, name), json!({"data": {"htpasswd": STANDARD.encode(text)}}));
    }

    /// One pass, which is cut short after `most` writes. Returns how many it planned.
    fn pass(&mut self, most: usize) -> usize {
        self.now += SignedDuration::from_secs(1);
        let plan = plan(&self.snapshot, &self.memory, self.now);
        for Write { key, action } in plan.writes.iter().take(most) {
            match action {
                Action::Put(object) | Action::PutStatus(object) => {
                    drop(self.objects.insert(key.clone(), object.clone()))
                }
                Action::Generate(object, material) => {
                    self.objects.insert(key.clone(), object.clone());
                    self.set(key.clone(), crate::apply::generate(material).unwrap());
                }
                Action::Delete { .. } => drop(self.objects.remove(key)),
            }
            if key.kind == "APIService" {
                self.set(key.clone(), json!({"status": {"conditions": [{"type": "Available", "status": "True"}]}}));
            }
            // Fails if the pointer dangles.
            self.bundle();
        }
        self.memory.onsets = plan.onsets;
        self.snapshot.observed = plan.watches.into_iter().map(|key| (key.clone(), self.observe(&key))).collect();
        if let Some(plan) = plan.probes {
            let replicas =
                vec![Ok(ReplicaStatus { version: VERSION.into(), bundle: plan.bundle.clone(), waiting_for: vec![] })];
            self.snapshot.probes = Some(Probes {
                plan,
                started: self.now,
                issuer: Ok(()),
                gateway: Ok(()),
                api_servers: self.proofs.clone(),
                replicas,
            });
        }
        plan.writes.len()
    }

    fn observe(&self, wanted: &Key) -> Observed {
        let selected = self.objects.iter().filter(|(key, object)| match wanted.which {
            Which::Named(_) => *key == wanted,
            Which::Labelled(label) => !object["metadata"]["labels"][label].is_null(),
        });
        let objects = selected.map(|(key, object)| (key.name().to_owned(), Arc::new(object.clone()))).collect();
        Observed { objects: (self.hidden.as_ref() != Some(wanted)).then_some(objects), error: None }
    }

    fn settle(&mut self) {
        for _ in 0..20 {
            self.pass(usize::MAX);
        }
        assert_eq!(self.pass(usize::MAX), 0, "the planner still writes at rest");
    }

    fn bundle(&self) -> Option<Bundle> {
        let pointer = self.objects.get(&Key::core("ConfigMap", "configmaps", SERVER_NAMESPACE, POINTER))?;
        let secret = &self.objects[&Key::secret(SERVER_NAMESPACE, pointer["data"]["name"].as_str().unwrap())];
        Some(Bundle::unpack(&secret_value(secret, DATA_KEY).unwrap()).unwrap())
    }

    fn status(&self) -> &Value {
        &self.objects[&Key::grouped(crd::CLUSTER_OPERATOR, CLUSTER_OPERATOR)]["status"]
    }

    /// Available, Progressing and Degraded.
    fn statuses(&self) -> [&str; 3] {
        [0, 1, 2].map(|position| self.status()["conditions"][position]["status"].as_str().unwrap())
    }

    fn degraded_message(&self) -> &str {
        self.status()["conditions"][2]["message"].as_str().unwrap()
    }
}

#[test]
fn it_converges_and_rests_even_if_every_pass_dies_after_one_write() {
    let mut world = World::new();
    for _ in 0..60 {
        world.pass(1);
    }
    assert_eq!(world.pass(1), 0);
    assert_eq!(world.statuses(), ["True", "False", "False"]);
    let bundle = world.bundle().unwrap();
    assert_eq!(
        (&*bundle.installation.issuer, bundle.scopes_enforced, bundle.token_max_age_seconds),
        ("https://login.example", true, 86_400)
    );
    assert_eq!(world.objects.keys().filter(|key| key.name().starts_with("portcullis-bundle-")).count(), 1);
}

#[test]
fn an_input_that_is_not_yet_known_changes_nothing() {
    let mut world = World::new();
    world.settle();
    let settled = world.objects.clone();
    for key in world.snapshot.observed.clone().into_keys() {
        world.hidden = Some(key.clone());
        for _ in 0..4 {
            world.pass(usize::MAX);
        }
        assert!(world.objects == settled, "hiding {key} caused a write");
    }
}

#[test]
fn available_versions_and_scopes_wait_for_every_api_server_once() {
    let mut world = World::new();
    world.proofs[1] = Proof::Down("refused".into());
    world.settle();
    assert_eq!((world.statuses(), world.bundle().unwrap().scopes_enforced), (["False", "True", "False"], false));
    assert_eq!(world.status()["versions"], json!([]));

    world.proofs[1] = ENFORCING;
    world.settle();
    world.proofs[1] = Proof::Down("refused".into());
    world.settle();
    assert_eq!((world.statuses(), world.bundle().unwrap().scopes_enforced), (["True", "True", "False"], true));

    world.proofs[1] = Proof::Authenticated { enforces_scopes: false };
    world.settle();
    assert_eq!((world.statuses(), world.bundle().unwrap().scopes_enforced), (["True", "False", "True"], false));
}

#[test]
fn a_broken_provider_keeps_its_last_good_settings_and_spares_the_others() {
    let mut world = World::new();
    world.settle();
    let staff = world.bundle().unwrap().providers.remove(0);
    world.set_file("guests", ALICE);
    world.set_providers(&[("staff", "typo"), ("guests", "guests"), ("new", "typo")]);
    world.settle();
    let providers = world.bundle().unwrap().providers;
    assert_eq!((providers.len(), &providers[0], &*providers[1].name), (2, &staff, "guests"));
    assert_eq!(world.statuses(), ["True", "False", "True"]);
    assert!(
        world
            .degraded_message()
            .starts_with(r#"identity provider "staff": Secret openshift-config/typo does not exist"#)
    );
}

#[test]
fn an_emptied_file_takes_effect_and_status_says_that_nobody_can_log_in() {
    let mut world = World::new();
    world.settle();
    world.set_file("staff", "");
    world.settle();
    assert_eq!(world.statuses(), ["False", "False", "True"]);
}

#[test]
fn token_settings_are_read_and_bad_ones_leave_the_last_good() {
    let mut world = World::new();
    for (age, timeout, degraded) in [(600, "1h30m", "False"), (-1, "299s", "True"), (-1, "soon", "True")] {
        let config = json!({"accessTokenMaxAgeSeconds": age, "accessTokenInactivityTimeout": timeout});
        world.set(Key::grouped(crd::OAUTH, CLUSTER), json!({"spec": {"tokenConfig": config}}));
        world.settle();
        let bundle = world.bundle().unwrap();
        assert_eq!(
            (bundle.token_max_age_seconds, bundle.inactivity_timeout_seconds, world.statuses()[2]),
            (600, 5400, degraded)
        );
    }
}

#[test]
fn a_late_or_weak_kubeadmin_secret_is_ignored() {
    let bcrypt = portcullis_providers::htpasswd::bcrypt_hash(&"password".into()).unwrap();
    for (created, hash, accepted) in
        [("00:59:00", bcrypt.expose(), true), ("01:01:00", bcrypt.expose(), false), ("00:59:00", "plain", false)]
    {
        let mut world = World::new();
        let metadata = json!({"creationTimestamp": format!("2026-01-01T{created}Z")});
        world.set(
            Key::secret("kube-system", KUBEADMIN),
            json!({"metadata": metadata, "data": {"kubeadmin": STANDARD.encode(hash)}}),
        );
        world.settle();
        assert_eq!(world.bundle().unwrap().kubeadmin.is_some(), accepted, "{created}");
    }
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
        let mut world = World::new();
        world.settle();
        let before = world.bundle().unwrap();
        match damage {
            Some(fields) => world.set(key.clone(), fields),
            None => drop(world.objects.remove(key)),
        }
        let damaged = world.objects.get(&authority).cloned();
        world.settle();
        assert_eq!(
            (world.statuses(), world.bundle().as_ref()),
            (["True", "False", "True"], Some(&before)),
            "{message}"
        );
        assert!(world.degraded_message().contains(message) && world.objects.get(&authority) == damaged.as_ref());

        world.proofs[1] = Proof::Down("rebooting".into());
        if *key == authority {
            world.set(installation::key(), json!({"spec": {"issuer": "https://uncovered.example"}}));
        }
        world.settle();
        assert_eq!(world.bundle().as_ref(), Some(&before), "{message}");

        world.set_file("staff", &ALICE.replace("alice", "bob"));
        world.proofs[0] = Proof::Authenticated { enforces_scopes: false };
        world.settle();
        assert!(world.bundle().is_some_and(|after| after.providers != before.providers && !after.scopes_enforced));
    }
}

#[test]
fn one_full_size_password_file_fits_and_a_second_holds_up_nothing_else() {
    let mut world = World::new();
    let digest = |n: usize| portcullis_pki::token::sha256_base64url(&n.to_le_bytes()).replace(['-', '_'], ".");
    let line =
        |n: usize| format!("u{n}:$6${}${}{}\n", digest(3 * n).split_at(16).0, digest(3 * n + 1), digest(3 * n + 2));
    let file: String = (0..9280).map(line).collect();
    assert!((1_040_000..=1024 * 1024).contains(&file.len()), "{}", file.len());
    world.set_file("staff", &file);
    for _ in 0..6 {
        world.pass(usize::MAX);
    }
    let portcullis_api::bundle::ProviderSettings::Htpasswd { file } = &world.bundle().unwrap().providers[0].settings;
    assert_eq!(file.expose().lines().count(), 9280);

    world.set_providers(&[("staff", "staff"), ("again", "staff")]);
    world.set(Key::grouped(crd::OAUTH, CLUSTER), json!({"spec": {"tokenConfig": {"accessTokenMaxAgeSeconds": 60}}}));
    for _ in 0..5 {
        world.pass(usize::MAX);
    }
    assert!(world.bundle().is_some_and(|bundle| bundle.providers.len() == 1 && bundle.token_max_age_seconds == 60));
    assert!(world.degraded_message().contains("larger than 1 MiB"));
}

#[test]
fn scopes_stay_refused_while_a_held_back_bundle_still_routes_to_a_server_that_ignores_them() {
    let mut world = World::new();
    world.proofs[1] = Proof::Authenticated { enforces_scopes: false };
    world.settle();
    world.objects.remove(&Key::secret(OPERATOR_NAMESPACE, CA_SECRET));
    let only_a0 = json!([{"name": "a0", "url": "https://a0.example"}]);
    world.set(installation::key(), json!({"spec": {"issuer": "https://uncovered.example", "apiServers": only_a0}}));
    world.settle();
    let bundle = world.bundle().unwrap();
    assert_eq!((bundle.installation.api_servers.len(), bundle.scopes_enforced), (2, false));
}
