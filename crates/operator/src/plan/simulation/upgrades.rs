//! Upgrades from an earlier release.

use super::peers::FIRST_RELEASE;
use super::world::{Topology, World};
use crate::object::annotation;
use crate::plan::pods::SERVER_SELECTOR;
use crate::plan::workload::deployment_key;
use crate::snapshot::Key;
use base64::prelude::*;
use portcullis_api::bundle::{
    Bundle, DATA_KEY, FIRST_FORMAT, FORMAT, FORMAT_1_POINTER_KEY, LABEL, POINTER, POINTER_KEY,
};
use portcullis_api::kinds;
use portcullis_api::well_known::SERVER_NAMESPACE;
use serde_json::json;
use std::sync::Arc;

/// A change to the rendered Deployment restarts the replicas of every cluster at its next upgrade. Update these hashes if
/// that is meant.
#[test]
fn the_deployment_changes_only_on_purpose() {
    for (topology, hash) in [
        (Topology::Pods, "Nhdjt60N-Iy9JnGiob2TUQ4DM0CLQm_II3f48_6Hnck"),
        (Topology::OpenShift, "xvHlS3UgiPgkNg__LzrUDGRGb6xyjwZZMDdwsRDk81o"),
    ] {
        let mut world = World::settled(topology);
        // An existing install keeps this port.
        if topology == Topology::Pods {
            world.set_spec(json!({"deployment": {"apiPort": 8444}}));
            world.settle();
        }
        assert_eq!(annotation(world.get(&deployment_key()), "portcullis.dev/spec-hash"), Some(hash), "{topology:?}");
    }
}

/// The operator is new, and the replicas and the bundle are those of the first release.
fn half_upgraded(topology: Topology) -> World {
    let mut world = World::settled(topology);
    world.peers.listed_version = Some(FIRST_RELEASE.to_owned());
    if topology != Topology::Listed {
        world.set_spec(json!({"deployment": {"image": FIRST_RELEASE}}));
    }
    world.settle();
    let packed = Bundle { format: FIRST_FORMAT, ..world.bundle() }.pack().unwrap();
    let secret = json!({"metadata": {"labels": {LABEL: "true"}}, "data": {DATA_KEY: BASE64_STANDARD.encode(packed)}});
    world.set(&Key::secret(SERVER_NAMESPACE, "first"), secret);
    let pointer = json!({"data": {FORMAT_1_POINTER_KEY: "first", POINTER_KEY: null}, "binaryData": null});
    world.set(&Key::config_map(SERVER_NAMESPACE, POINTER), pointer);
    world.settle();
    world
}

#[test]
fn features_are_held_back_while_a_listed_replica_is_old_or_silent_and_never_again_after() {
    let mut world = half_upgraded(Topology::Listed);
    assert!(world.bundle().has_old_replicas());
    world.assert_headline_contains("it runs an earlier release");

    world.peers.listed_version = None;
    for _ in 0..10 {
        Arc::make_mut(world.snapshot.probes.as_mut().unwrap()).replicas.fill(Err("refused".into()));
        world.pass(usize::MAX);
        assert!(world.bundle().has_old_replicas());
    }
    world.settle();
    assert_eq!(world.bundle().format, FORMAT);

    world.peers.listed_version = Some(FIRST_RELEASE.to_owned());
    world.settle();
    assert_eq!(world.bundle().format, FORMAT);
}

#[test]
fn features_are_held_back_until_the_last_old_pod_has_gone() {
    let mut world = half_upgraded(Topology::Pods);
    world.set_spec(json!({"deployment": {"image": "1"}}));
    let pods = Key::selected(kinds::POD, SERVER_NAMESPACE, SERVER_SELECTOR);
    let stopping = Arc::new(json!({"metadata": {"deletionTimestamp": "2100-01-01T00:00:00Z"}}));
    for _ in 0..20 {
        let observed = world.snapshot.observed.get_mut(&pods).unwrap();
        observed.objects.as_mut().unwrap().insert("stopping".to_owned(), stopping.clone());
        world.pass(usize::MAX);
        assert!(world.bundle().has_old_replicas());
    }
    world.settle();
    assert_eq!(world.bundle().format, FORMAT);
}

#[test]
fn the_first_releases_key_in_the_pointer_is_kept_up_until_the_upgrade_ends_and_is_then_blocked() {
    let entries = |world: &World| {
        let pointer = world.get(&Key::config_map(SERVER_NAMESPACE, POINTER));
        json!([pointer["data"], pointer["binaryData"]])
    };
    let mut world = half_upgraded(Topology::Listed);
    world.set_spec(json!({"sessions": {"maxAgeSeconds": 900}}));
    world.settle();
    assert_ne!(world.bundle_name(), "first");
    assert_eq!(entries(&world), json!([{"name": world.bundle_name()}, null]));

    world.peers.listed_version = None;
    world.settle();
    assert_eq!(entries(&world), json!([{"current": world.bundle_name()}, {"name": ""}]));
}
