//! Expected API servers, versions, and who may write.

use super::inputs::SERVERS;
use super::world::{Topology, World};
use crate::object::text;
use crate::plan::installation;
use crate::snapshot::Key;
use jiff::SignedDuration;
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_api::provider::ProviderSettings;
use portcullis_api::replica::{ReplicaStatus, StorageFault, StorageFaultKind};
use portcullis_api::well_known::*;
use serde_json::json;
use std::sync::Arc;

impl World {
    /// Runs for long enough to confirm an outage, while `edit` changes what each replica says, by its position.
    fn run_with_replica_status(&mut self, edit: impl Fn(usize, &mut ReplicaStatus)) -> [&str; 3] {
        for _ in 0..10 {
            let probes = Arc::make_mut(self.snapshot.probes.as_mut().unwrap());
            probes.replicas.iter_mut().flatten().enumerate().for_each(|(position, status)| edit(position, status));
            self.pass(usize::MAX);
        }
        self.statuses()
    }

    fn conditions(&self) -> Vec<Condition> {
        serde_json::from_value(self.status()["conditions"].clone()).unwrap()
    }
}

#[test]
fn login_is_unavailable_while_no_replica_can_store_one() {
    use StorageFaultKind::*;
    let mut world = World::settled(Topology::Pods);
    for (kind, replicas, statuses, reason) in [
        (EtcdFull, 2, ["False", "False", "True"], "EtcdFull"),
        (AdmissionDenied, 2, ["False", "False", "True"], "StorageAdmissionDenied"),
        (AccessDenied, 2, ["False", "False", "True"], "StorageAccessDenied"),
        (Failing, 2, ["False", "True", "False"], "StorageFailing"),
        (Failing, 1, ["True", "True", "False"], "StorageFailing"),
        (DeleteDenied, 2, ["True", "False", "True"], "StorageAccessDenied"),
    ] {
        let fault = StorageFault::new(kind, "the cluster's words");
        let observed = world.run_with_replica_status(|position, status| {
            status.storage_fault = (position < replicas).then(|| fault.clone())
        });
        assert_eq!(observed, statuses, "{kind:?}");
        assert_eq!(world.node("StorageDegraded")[1], reason);
        world.assert_headline_contains(&format!("{}: the cluster's words", fault.summary()));
        assert_eq!(world.settle(), ["True", "False", "False"]);
    }
}

#[test]
fn ignored_claims_are_warnings_that_are_told_once_each_and_bounded() {
    let mut world = World::settled(Topology::Pods);
    let statuses = world.run_with_replica_status(|position, status| {
        status.ignored_claims = vec![format!("of {position}"), "both".into()]
    });
    assert_eq!(statuses, ["True", "False", "True"]);
    let degraded = world.conditions().remove(2);
    assert_eq!((&*degraded.reason, &*degraded.message), ("GroupClaimIgnored", "both\nof 0\nof 1"));
    assert_eq!(portcullis_health::why_not_converged(&world.conditions()), None);

    world.run_with_replica_status(|_, status| {
        status.ignored_claims = (0..500).map(|number| format!("claim {number}")).collect()
    });
    let message = world.conditions().remove(2).message;
    assert_eq!((message.lines().count(), message.lines().last()), (11, Some("more group claims are ignored")));
    assert_eq!(world.settle(), ["True", "False", "False"]);
}

#[test]
fn an_open_provider_does_not_stay_in_force_once_its_permission_is_withdrawn() {
    let mut world = World::settled(Topology::Listed);
    let allow = |is_allowed| json!({"providers": {"byName": {"g": {"admitAnyoneOnTheInternet": is_allowed}}}});
    let in_force = |world: &World| match world.bundle().providers.remove(0).settings {
        ProviderSettings::External(settings) => settings,
        ProviderSettings::Htpasswd { .. } => panic!("it is not Google"),
    };
    let google = json!({"name": "g", "type": "Google", "google": {"clientID": "c", "clientSecret": {"name": "g"}}});
    world.set_spec(allow(true));
    world.set(&Key::secret(CONFIG_NAMESPACE, "g"), json!({"data": {"clientSecret": "c2VjcmV0"}}));
    world.set(&Key::singleton(kinds::OAUTH), json!({"spec": {"identityProviders": [google]}}));
    assert_eq!(world.settle(), ["True", "False", "False"]);
    assert_eq!(portcullis_providers::validate(&in_force(&world)), Ok(()));

    // A second fault must not bring the last good settings back.
    world.objects.remove(&Key::secret(CONFIG_NAMESPACE, "g"));
    world.set_spec(allow(false));
    world.settle();
    assert!(in_force(&world).secret.is_empty());
    let refusal = portcullis_providers::validate(&in_force(&world)).unwrap_err();
    let statuses =
        world.run_with_replica_status(|_, status| status.providers_down = [("g".to_owned(), refusal.clone())].into());
    assert_eq!(statuses, ["False", "False", "True"]);
    world.assert_headline_contains(
        r#"identity provider "g": it would admit every Google account; set google.hostedDomain"#,
    );
    assert_eq!(world.conditions()[2].message.lines().count(), 1);
}

#[test]
fn available_versions_and_scopes_wait_for_every_api_server_once() {
    let mut world = World::new(Topology::Listed);
    world.peers.servers[2].is_up = false;
    assert_eq!(world.settle(), ["False", "True", "False"]);
    assert_eq!((&world.status()["versions"], world.bundle().scopes_enforced), (&json!([]), false));

    world.peers.servers[2].is_up = true;
    world.settle();
    world.peers.servers[2].is_up = false;
    assert_eq!(world.settle(), ["True", "True", "False"]);
    world.now += SignedDuration::from_mins(20);
    assert_eq!(world.settle(), ["True", "True", "True"]);
    assert!(world.bundle().scopes_enforced);

    world.peers.servers[2].is_up = true;
    world.peers.servers[2].ignores_scopes = true;
    assert_eq!(world.settle(), ["True", "False", "True"]);
    assert!(!world.bundle().scopes_enforced);
}

#[test]
fn expected_api_servers_come_from_the_first_source_that_has_any() {
    let mut world = World::settled(Topology::Pods);
    let mut expected = |change: &dyn Fn(&mut World)| {
        change(&mut world);
        world.settle();
        let servers = world.bundle().installation.api_servers;
        let names: Vec<_> = servers.iter().map(|server| server.name.clone()).collect();
        assert_eq!(world.get(&installation::key())["status"]["expectedAPIServers"], json!(names));
        servers.iter().map(|server| format!("{}={}", server.name, server.url)).collect::<Vec<_>>().join(" ")
    };
    let slice = Key::new(kinds::ENDPOINT_SLICE, "default", "kubernetes");
    assert_eq!(
        expected(
            &|world| world.set(&slice, json!({"ports": [{"port": 8443}], "endpoints": [{"addresses": ["fd00::1"]}]}))
        ),
        "a0=https://[fd00::1]:8443 a1=https://[fd00::2]:8443 a2=https://[fd00::3]:8443"
    );
    let statuses = json!({"status": {"nodeStatuses": [{"nodeName": "a1"}, {"nodeName": "unborn"}]}});
    let operator = Key::singleton(kinds::KUBE_API_SERVER);
    assert_eq!(expected(&|world| world.set(&operator, statuses.clone())), "a1=https://[fd00::2]:8443 unborn=");
    assert_eq!(
        expected(&|world| world.set_spec(json!({"apiServers": [{"name": "a0", "url": "https://x"}]}))),
        "a0=https://x"
    );
    let manage = |world: &mut World| {
        world.set_spec(json!({"apiServers": null}));
        world.objects.retain(|key, _| *key != operator && !SERVERS.contains(&key.name()));
    };
    assert_eq!(expected(&manage), "kubernetes=https://managed.example");
}

#[test]
fn a_cluster_version_is_complete_only_when_every_operator_is_available_at_it() {
    let mut world = World::new(Topology::Listed);
    let version = Key::new(kinds::CLUSTER_VERSION, "", "version");
    let other = Key::new(kinds::CLUSTER_OPERATOR, "", "console");
    let see = |world: &mut World, available: &str, at: &str| {
        let status = json!({"conditions": [{"type": "Available", "status": available}], "versions": [{"name": "operator", "version": at}]});
        world.set(&other, json!({"status": status}));
        world.settle();
        ["/status/history/0/state", "/status/conditions/1/message"]
            .map(|field| text(world.get(&version), field).to_owned())
    };
    assert_eq!(see(&mut world, "False", "1"), ["Partial", "Working towards 1: waiting on console"]);
    assert_eq!(see(&mut world, "True", "0"), ["Partial", "Working towards 1: waiting on console"]);
    assert_eq!(see(&mut world, "True", "1"), ["Completed", "Cluster version is 1"]);
    assert_eq!(
        see(&mut world, "False", "1"),
        ["Completed", "Cluster version is 1, but operators are not available: console"]
    );
    world.restart("2");
    assert_eq!(see(&mut world, "True", "2"), ["Partial", "Working towards 2: waiting on authentication"]);
    world.peers.listed_version = Some("2".into());
    assert_eq!(see(&mut world, "True", "2"), ["Completed", "Cluster version is 2"]);
    assert_eq!(world.get(&version)["status"]["history"][1]["version"], "1");

    world.set(&version, json!({"metadata": {"labels": null}, "status": null}));
    assert_eq!(world.settle()[2], "True");
    assert!(world.get(&version)["status"].is_null(), "another operator's ClusterVersion was written");
}

#[test]
fn nothing_at_all_is_written_beside_the_built_in_operator() {
    let mut world = World::new(Topology::OpenShift);
    let built_in = Key::new(kinds::DEPLOYMENT, OPERATOR_NAMESPACE, BUILT_IN_OPERATOR);
    let revision = world.revision;
    for (step, (wanted, running)) in (1..).zip([(1, 0), (0, 1)]) {
        world.set(&built_in, json!({"spec": {"replicas": wanted}, "status": {"replicas": running}}));
        world.settle();
        assert!(world.refusal.is_some() && world.revision == revision + step);
    }
    world.set(&built_in, json!({"status": {"replicas": 0}}));
    assert_eq!(world.settle(), ["True", "False", "False"]);
}
