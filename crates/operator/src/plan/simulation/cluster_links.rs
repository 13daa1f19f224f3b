//! What status says of a hub's members, and of a member's hub.

use super::world::{Topology, World};
use crate::plan::installation;
use portcullis_api::clusters::{HubStatus, LinkState};
use serde_json::json;

fn set_link(world: &mut World, state: LinkState) {
    let (url, name) = ("https://hub.example".to_owned(), "prod".to_owned());
    world.peers.links.hub = Some(HubStatus { url, name, state, offline_seconds: 300, fault: "refused".to_owned() });
}

#[test]
fn a_hub_lists_its_members_and_names_those_that_are_silent() {
    let mut world = World::settled(Topology::Listed);
    world.peers.links.members = [("edge".to_owned(), false), ("prod".to_owned(), true)].into();
    assert_eq!(world.settle(), ["True", "False", "True"]);
    world.assert_headline_contains("will refuse its people: edge");
    let expected = json!([{"name": "edge", "connected": false}, {"name": "prod", "connected": true}]);
    assert_eq!(world.get(&installation::key())["status"]["members"], expected);

    world.peers.links.members.clear();
    assert_eq!(world.settle(), ["True", "False", "False"]);
    assert!(world.get(&installation::key())["status"]["members"].is_null());
}

#[test]
fn a_member_is_available_while_its_hub_or_its_own_accounts_let_people_in() {
    let mut world = World::settled(Topology::Listed);
    set_link(&mut world, LinkState::Lost);
    assert_eq!(world.settle(), ["True", "False", "True"]);
    world.assert_headline_contains("is lost, so its people are refused: refused");

    world.set_providers(&[]);
    for (state, expected) in [
        (LinkState::Connected, ["True", "False", "False"]),
        (LinkState::Unreachable, ["False", "False", "True"]),
        (LinkState::Lost, ["False", "False", "True"]),
        (LinkState::Connected, ["True", "False", "False"]),
    ] {
        set_link(&mut world, state);
        assert_eq!(world.settle(), expected, "{state}");
    }
}
