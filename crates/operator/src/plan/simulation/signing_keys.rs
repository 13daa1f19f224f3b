//! The keys that sign ID tokens, over time.

use super::world::{Topology, World};
use crate::snapshot::Key;
use jiff::SignedDuration;
use portcullis_api::well_known::OPERATOR_NAMESPACE;
use serde_json::json;

/// For each published key, whether its time to sign has come.
fn after_hours(world: &mut World, hours: i64) -> Vec<bool> {
    world.now += SignedDuration::from_hours(hours);
    assert_eq!(world.settle(), ["True", "False", "False"]);
    world.bundle().signing_keys.iter().map(|key| key.signs_from <= world.now.as_second()).collect()
}

#[test]
fn a_key_is_published_a_day_before_it_signs_and_stays_an_hour_after() {
    let mut world = World::settled(Topology::Listed);
    assert_eq!(after_hours(&mut world, 28 * 24), [true]);
    assert_eq!(after_hours(&mut world, 25), [true, false]);
    assert_eq!(after_hours(&mut world, 23), [true, false]);
    assert_eq!(after_hours(&mut world, 1), [true, true]);
    assert_eq!(after_hours(&mut world, 1), [true]);
}

#[test]
fn a_damaged_key_is_replaced() {
    let mut world = World::settled(Topology::Listed);
    let name = world.bundle().signing_keys[0].signs_from.to_string();
    world.set(&Key::secret(OPERATOR_NAMESPACE, "portcullis-signing-keys"), json!({"data": {&name: "AAAA"}}));
    assert_eq!(after_hours(&mut world, 1), [true]);
    assert_ne!(world.bundle().signing_keys[0].signs_from.to_string(), name);
}

#[test]
fn deleting_the_secret_withdraws_its_keys() {
    let mut world = World::settled(Topology::Listed);
    let leaked = world.bundle().signing_keys[0].signs_from;
    world.objects.remove(&Key::secret(OPERATOR_NAMESPACE, "portcullis-signing-keys"));
    assert_eq!(after_hours(&mut world, 1), [true]);
    assert_ne!(world.bundle().signing_keys[0].signs_from, leaked);
}
