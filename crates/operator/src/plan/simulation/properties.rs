//! Seeded runs with inputs in any order, stale views, and an operator that dies between writes. A failure names its
//! seed. Only a few seeds run by default. After a change to the planner, run many with `PORTCULLIS_SEEDS=300`.

use super::inputs::{self, ALICE};
use super::world::{Topology, World};
use crate::object::text;
use crate::snapshot::Key;
use portcullis_api::kinds;
use serde_json::json;
use std::panic::{AssertUnwindSafe, catch_unwind};

const HEALTHY: [&str; 3] = ["True", "False", "False"];

fn for_seeds(default_count: u64, start: &World, run: fn(&mut World)) {
    let topology = start.topology;
    for seed in 0..std::env::var("PORTCULLIS_SEEDS").map_or(default_count, |count| count.parse().unwrap()) {
        let mut world = start.clone();
        world.random.seed(seed);
        let outcome = catch_unwind(AssertUnwindSafe(|| run(&mut world)));
        assert!(outcome.is_ok(), "{topology:?}, seed {seed}: {:#}\n{:#?}", world.status(), world.events);
    }
}

impl World {
    fn run_some_passes(&mut self, most_passes: usize, check: impl Fn(&Self)) {
        for _ in 0..self.random.usize(0..=most_passes) {
            self.pass(usize::MAX);
            check(self);
        }
    }

    /// Restarts the operator, which then has nothing but the cluster to go by, and expects it to change nothing.
    fn assert_at_rest(&mut self) {
        let revision = self.revision;
        self.restart(&self.snapshot.environment.release.clone());
        self.settle();
        assert_eq!(self.revision, revision, "a second pass changed something");
    }
}

fn install(world: &mut World) {
    let mut inputs = inputs::all(world.topology);
    world.random.shuffle(&mut inputs);
    world.stall_percent = world.random.u8(0..50);
    for add_input in inputs {
        world.run_some_passes(3, |world| assert_ne!(world.statuses()[2], "True", "Degraded while installing"));
        add_input(world);
    }
    world.run_some_passes(8, |_| ());
    assert_eq!(world.settle(), HEALTHY);
    world.assert_at_rest();
}

fn change(world: &mut World) {
    let available = world.status()["conditions"][0].clone();
    let mut changes: Vec<fn(&mut World)> = vec![
        |world| world.set_file("staff", &ALICE.replace("alice", "bob")),
        |world| world.set_file("staff", ALICE),
        |world| world.set_file("staff", &ALICE.replace("alice", "bob")),
        |world| world.set_file("staff", ALICE),
        |world| world.peers.servers[world.random.usize(0..3)].is_up = false,
        |world| world.restart("2"),
        |world| world.set_spec(json!({"deployment": {"image": "2"}})),
        |world| world.set_spec(json!({"deployment": {"replicas": 3}})),
    ];
    world.random.shuffle(&mut changes);
    world.stall_percent = world.random.u8(0..50);
    for change in changes {
        change(world);
        world.run_some_passes(5, |world| {
            assert_eq!((&world.status()["conditions"][0], world.statuses()[2]), (&available, "False"))
        });
    }
    world.peers.servers.iter_mut().for_each(|server| server.is_up = true);
    assert_eq!(world.settle(), HEALTHY);
    assert_eq!((&world.status()["conditions"][0], text(world.status(), "/versions/0/version")), (&available, "2"));
    world.assert_at_rest();
}

fn stand_down_and_return(world: &mut World) {
    world.add_all_inputs();
    world.stall_percent = world.random.u8(0..50);
    world.run_some_passes(30, |_| ());
    world.set_type("OIDC");
    world.run_some_passes(10, |_| ());
    assert_eq!(world.settle(), HEALTHY);
    let left = [kinds::DEPLOYMENT, kinds::POD, kinds::API_SERVICE, kinds::ROUTE];
    assert_eq!(world.objects.keys().find(|key| left.contains(&key.kind)), None::<&Key>);
    world.set_type("");
    world.stall_percent = world.random.u8(0..50);
    world.run_some_passes(10, |_| ());
    assert_eq!(world.settle(), HEALTHY);
    assert!(!world.bundle().stood_down && world.status()["conditions"][0]["reason"] == "AsExpected");
}

#[test]
fn listed_replicas_install_in_any_order() {
    for_seeds(32, &World::empty(Topology::Listed), install);
}

#[test]
fn pods_install_in_any_order() {
    for_seeds(48, &World::empty(Topology::Pods), install);
}

#[test]
fn openshift_installs_in_any_order() {
    for_seeds(48, &World::empty(Topology::OpenShift), install);
}

#[test]
fn available_stays_true_through_changes_an_upgrade_and_a_lost_api_server() {
    for_seeds(16, &World::settled(Topology::Pods), change);
    for_seeds(12, &World::settled(Topology::OpenShift), change);
}

#[test]
fn it_can_stand_down_at_any_moment_and_return() {
    for_seeds(12, &World::empty(Topology::Pods), stand_down_and_return);
    for_seeds(12, &World::empty(Topology::OpenShift), stand_down_and_return);
}

#[test]
fn it_converges_even_if_every_pass_dies_after_one_write() {
    for topology in [Topology::Listed, Topology::Pods, Topology::OpenShift] {
        let mut world = World::new(topology);
        for _ in 0..100 {
            world.pass(1);
        }
        assert_eq!((world.pass(1), world.statuses()), (0, HEALTHY));
        assert_eq!(world.objects.keys().filter(|key| key.name().starts_with("portcullis-bundle-")).count(), 1);
    }
}

#[test]
fn an_input_that_is_not_yet_known_changes_nothing() {
    for topology in [Topology::Listed, Topology::Pods, Topology::OpenShift] {
        let mut world = World::settled(topology);
        let (revision, count) = (world.revision, world.objects.len());
        for key in world.snapshot.observed.clone().into_keys() {
            world.hidden = Some(key.clone());
            world.settle();
            assert_eq!(
                (world.revision, world.objects.len()),
                (revision, count),
                "hiding {key} caused {:?}",
                world.events.last()
            );
        }
    }
}
