//! The console's objects and its ClusterOperator.

use super::world::{Topology, World};
use crate::object::text;
use crate::plan::console::{address_key, client_key};
use crate::snapshot::Key;
use portcullis_api::kinds;
use serde_json::json;

/// The status and reason of Available and Degraded.
fn console_conditions(world: &World) -> [[&str; 2]; 2] {
    let conditions = &world.get(&Key::new(kinds::CLUSTER_OPERATOR, "", "console"))["status"]["conditions"];
    [0, 2].map(|position| ["/status", "/reason"].map(|field| text(&conditions[position], field)))
}

#[test]
fn it_is_blocked_and_not_degraded_while_login_is_down() {
    let mut world = World::settled(Topology::Listed);
    let secret = world.get(&client_key())["secret"].clone();
    world.set_providers(&[]);
    world.settle();
    assert_eq!(console_conditions(&world), [["False", "BlockedByAuthentication"], ["False", "AsExpected"]]);
    world.set_providers(&[("staff", "staff")]);
    world.settle();
    assert_eq!(console_conditions(&world), [["True", "AsExpected"], ["False", "AsExpected"]]);
    assert!(secret.is_string() && world.get(&client_key())["secret"] == secret);
}

#[test]
fn another_consoles_objects_are_reported_and_left_alone_and_login_is_unaffected() {
    for key in [client_key(), address_key()] {
        let mut world = World::new(Topology::Listed);
        world.set(&key, json!({}));
        let theirs = world.get(&key).clone();
        assert_eq!(world.settle(), ["True", "False", "False"]);
        assert_eq!((console_conditions(&world)[1], world.get(&key)), (["True", "NameTaken"], &theirs));
    }
}
