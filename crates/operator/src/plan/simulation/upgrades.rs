//! A change to the rendered Deployment restarts the replicas of every cluster at its next upgrade. These hashes make
//! sure that it is never changed by accident. Update them if it is meant to change.

use super::world::{Topology, World};
use crate::object::annotation;
use crate::plan::workload::deployment_key;

#[test]
fn the_deployment_changes_only_on_purpose() {
    for (topology, hash) in [
        (Topology::Pods, "Nhdjt60N-Iy9JnGiob2TUQ4DM0CLQm_II3f48_6Hnck"),
        (Topology::OpenShift, "xvHlS3UgiPgkNg__LzrUDGRGb6xyjwZZMDdwsRDk81o"),
    ] {
        let mut world = World::settled(topology);
        // An existing install keeps this port.
        if topology == Topology::Pods {
            world.set_spec(serde_json::json!({"deployment": {"apiPort": 8444}}));
            world.settle();
        }
        assert_eq!(annotation(world.get(&deployment_key()), "portcullis.dev/spec-hash"), Some(hash), "{topology:?}");
    }
}
