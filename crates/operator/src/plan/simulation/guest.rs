//! Login for a hosted control plane's guest.

use super::inputs::OTHER_AUTHORITY;
use super::world::{HostedControlPlane, Topology, World};
use crate::object::secret_text;
use crate::plan::guest::{
    self, Guest, Prerequisites, Token, admin_kubeconfig_key, api_service_route, network_policy, settings_key,
};
use crate::plan::pass::Plan;
use crate::plan::workload::deployment_key;
use crate::plan::{api_services, clients};
use crate::snapshot::Key;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::SignedDuration;
use portcullis_api::hosted::{ControlPlane, GUEST_KUBECONFIG, HYPERSHIFT_OAUTH_API, SETTINGS};
use portcullis_api::installation::Attachment;
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_api::well_known::{
    API_GROUPS, CHALLENGING_CLIENT, CONFIG_NAMESPACE, SERVER, SERVER_NAMESPACE, USER_API, oauth_metadata,
};
use portcullis_pki::kubeconfig;
use serde_json::{Value, json};
use std::sync::Arc;

impl World {
    fn of_guest() -> Self {
        let mut world = Self::new(Topology::Pods);
        let spec = ControlPlane::of(&json!({"metadata": {"namespace": "clusters-red", "name": "red"}}));
        world.control_plane = Some(HostedControlPlane { spec, conditions: Vec::new() });
        world.restart("1");
        let server = kubeconfig::Server { url: "https://red.example", name: None, ca: &OTHER_AUTHORITY.certificate };
        let admin = kubeconfig::with_certificate("admin", &server, &OTHER_AUTHORITY);
        world.set(&admin_kubeconfig_key(), json!({"data": {"kubeconfig": STANDARD.encode(admin.to_string())}}));
        world
    }

    /// Returns `None` unless this is a guest. Every request for a token succeeds.
    pub fn plan_guest(&mut self) -> Option<Plan> {
        let control_plane = self.control_plane.as_mut()?;
        let account = json!({"kind": "ServiceAccount", "metadata": {"name": SERVER, "namespace": SERVER_NAMESPACE}});
        let gateway = json!({"kind": "ClusterRoleBinding", "metadata": {"name": gateway_binding().name()}});
        let settings = self.snapshot.observed.get(&settings_key()).and_then(|it| it.objects.as_ref()?.get(SETTINGS));
        let token = Ok(Token { text: "a-token".to_owned(), renew_at: self.now + SignedDuration::from_hours(1) });
        let guest = Guest {
            control_plane: &control_plane.spec.clone().with_settings(settings.map(Arc::as_ref)),
            image: "1",
            operator_namespace: "operators",
            prerequisites: &Prerequisites::new(vec![account, gateway]),
            reported: &control_plane.conditions,
            token: Some(&token),
        };
        let planned = guest::plan(&self.snapshot, &self.memory, &guest, self.now);
        if let Some(conditions) = planned.conditions {
            control_plane.conditions = conditions;
        }
        Some(planned.plan)
    }

    /// A guest as unmodified HyperShift runs it, before its APIServices are registered.
    fn beside_hypershift() -> Self {
        let mut world = Self::of_guest();
        world.set(&Key::new(kinds::SERVICE, SERVER_NAMESPACE, HYPERSHIFT_OAUTH_API), json!({}));
        world
    }

    fn register_hypershifts_api_services(&mut self) {
        for key in API_GROUPS.map(api_services::key) {
            self.set(&key, json!({"spec": {"service": {"namespace": "default", "name": HYPERSHIFT_OAUTH_API}}}));
        }
    }

    fn set_login(&mut self, login: Value) {
        self.set(&settings_key(), json!({"data": {"login": login.to_string()}}));
    }

    fn has(&self, key: &Key) -> bool {
        self.objects.contains_key(key)
    }

    /// Returns Available, Progressing and Degraded.
    fn settle_guest(&mut self) -> Vec<Condition> {
        self.settle();
        self.control_plane.as_ref().unwrap().conditions.clone()
    }
}

fn gateway_binding() -> Key {
    Key::new(kinds::CLUSTER_ROLE_BINDING, "", "portcullis:gateway")
}

fn statuses(conditions: &[Condition]) -> Vec<&str> {
    conditions.iter().map(|condition| condition.status.as_str()).collect()
}

#[test]
fn a_guests_replicas_get_a_token_and_may_read_only_their_bundle() {
    let mut world = World::of_guest();
    assert_eq!(statuses(&world.settle_guest()), ["True", "False", "False"]);
    let credentials = world.get(&Key::secret(SERVER_NAMESPACE, GUEST_KUBECONFIG));
    assert_eq!(secret_text(credentials, "token").unwrap(), "a-token");
    let role = world.get(&Key::new(kinds::ROLE, SERVER_NAMESPACE, SERVER));
    assert_eq!(role["rules"][1]["resourceNames"], json!([world.bundle_name()]));

    world.control_plane.as_mut().unwrap().spec.authentication_type = "OIDC".to_owned();
    assert_eq!(world.settle_guest()[0].reason, "StoodDown");
    assert!(world.get(&deployment_key()).is_null());
}

#[test]
fn an_object_that_another_controller_owns_is_reported_once_and_left_alone() {
    let mut world = World::of_guest();
    world.settle();
    let owner = json!({"kind": "HostedControlPlane", "name": "red", "controller": true});
    world.set(&deployment_key(), json!({"metadata": {"ownerReferences": [owner]}, "spec": {"minReadySeconds": 9}}));
    let conditions = world.settle_guest();
    assert_eq!(statuses(&conditions), ["False", "False", "True"]);
    assert_eq!(
        conditions[2].message,
        "Deployment clusters-red/portcullis belongs to the controller of HostedControlPlane red, and is left alone"
    );
    assert_eq!(world.get(&deployment_key())["spec"]["minReadySeconds"], 9);
}

#[test]
fn beside_hypershift_the_gateway_impersonates_and_no_api_service_is_ever_written() {
    for seed in 0..5 {
        let mut world = World::beside_hypershift();
        (world.stall_percent, world.random) = (30, fastrand::Rng::with_seed(seed));
        for _ in 0..20 {
            world.pass(usize::MAX);
        }
        assert_eq!(statuses(&world.settle_guest()), ["True", "False", "False"]);
        world.register_hypershifts_api_services();
        assert_eq!(statuses(&world.settle_guest()), ["True", "False", "False"]);
        assert!(world.bundle().beside_another_login);
        assert!(world.has(&gateway_binding()) && world.has(&clients::key(CHALLENGING_CLIENT)));
        assert_eq!(world.events.iter().find(|event| event.contains("APIService")), None);
    }
}

#[test]
fn hypershifts_own_well_known_document_is_no_fault() {
    let mut world = World::beside_hypershift();
    world.peers.servers[0].document = oauth_metadata("https://hypershift.example").to_string();
    world.peers.servers[0].has_webhook = true;
    world.peers.servers[0].is_stuck = true;
    assert_eq!(statuses(&world.settle_guest()), ["True", "False", "False"]);
}

#[test]
fn a_guest_with_our_webhook_keeps_it_until_another_server_takes_the_api_services() {
    let mut world = World::of_guest();
    world.settle();
    // The provider's HyperShift may still have the Service. Nor does an outage or a deletion change anything.
    world.set(&Key::new(kinds::SERVICE, SERVER_NAMESPACE, HYPERSHIFT_OAUTH_API), json!({}));
    world.hidden = Some(api_services::key(USER_API));
    world.settle();
    world.hidden = None;
    world.objects.retain(|key, _| key.kind != kinds::API_SERVICE);
    assert_eq!(statuses(&world.settle_guest()), ["True", "False", "False"]);
    assert_eq!(world.bundle().installation.attachment, Attachment::Webhook);
    assert_eq!(world.events.iter().find(|event| event.contains("portcullis:gateway")), None);

    world.register_hypershifts_api_services();
    assert_eq!(statuses(&world.settle_guest()), ["True", "False", "False"]);
    assert!(world.bundle().beside_another_login && !world.has(&api_service_route::key(kinds::SERVICE)));
}

#[test]
fn a_chosen_attachment_counts_and_the_right_to_impersonate_ends_with_the_need_for_it() {
    let mut world = World::beside_hypershift();
    world.register_hypershifts_api_services();
    world.set_login(json!({"attachment": null}));
    world.settle();
    assert!(world.has(&gateway_binding()));

    world.set_login(json!({"attachment": "webhook"}));
    assert_eq!(world.settle_guest()[2].reason, "APIServiceTaken");
    assert!(!world.has(&gateway_binding()) && !world.bundle().beside_another_login);

    world.set_login(json!({"attachment": "impersonate"}));
    world.settle();
    assert!(world.has(&gateway_binding()));
    world.set_login(json!({"attachment": "openshift"}));
    let message = &world.settle_guest()[2].message;
    assert!(message.starts_with("key login of ConfigMap clusters-red/portcullis-settings: a guest's"), "{message}");

    world.control_plane.as_mut().unwrap().spec.authentication_type = "OIDC".to_owned();
    world.settle();
    assert!(!world.has(&gateway_binding()) && !world.has(&network_policy::key()));
}

#[test]
fn settings_that_cannot_be_read_or_are_misspelt_do_not_bring_back_the_defaults() {
    let mut world = World::of_guest();
    world.set_login(json!({"deployment": {"replicas": 3}}));
    world.settle();
    world.hidden = Some(settings_key());
    world.settle();
    assert_eq!(world.get(&deployment_key())["spec"]["replicas"], 3);

    world.hidden = None;
    world.set(&settings_key(), json!({"data": {"login": null, "logon": "{}"}}));
    assert!(world.settle_guest()[2].message.contains("unknown key \"logon\""));
    assert_eq!(world.get(&deployment_key())["spec"]["replicas"], 3);
}

#[test]
fn a_guest_takes_the_rules_for_factors_and_access_and_keeps_them_through_a_typo() {
    let mut world = World::of_guest();
    let url = "https://chat.example/hooks/a";
    world.set(&Key::secret(CONFIG_NAMESPACE, "chat"), json!({"data": {"url": STANDARD.encode(url)}}));
    let access = json!({"webhook": {"name": "chat"}});
    world.set_login(json!({"mfa": {"required": true}, "access": access, "audit": {"requests": true}}));
    assert_eq!(statuses(&world.settle_guest()), ["True", "False", "False"]);
    let in_force = world.bundle();
    assert!(in_force.newest_spec().mfa.required && in_force.newest_spec().audit.requests);
    assert_eq!(in_force.chat_webhook.as_ref().unwrap().url.expose(), url);

    world.set_login(json!({"mfa": {"require": true}}));
    assert!(world.settle_guest()[2].message.contains(r#"there is no field "mfa.require""#));
    assert_eq!(world.bundle(), in_force);
}

#[test]
fn an_api_server_that_refuses_an_external_name_gets_endpoints_and_keeps_them() {
    let mut world = World::of_guest();
    world.settle();
    let service = api_service_route::key(kinds::SERVICE);
    assert_eq!(world.get(&service)["spec"]["externalName"], "portcullis-api.clusters-red.svc");

    let message = r#"failing or missing response: unsupported service type "ExternalName""#;
    let refusal = json!({"type": "Available", "status": "False", "reason": "FailedDiscoveryCheck", "message": message});
    let api_service = api_services::key(USER_API);
    world.set(&api_service, json!({"status": {"conditions": [refusal]}}));
    let seen = [(api_service.name().to_owned(), world.objects[&api_service].clone())];
    world.snapshot.observed.get_mut(&api_service).unwrap().objects = Some(seen.into());
    assert_eq!(statuses(&world.settle_guest()), ["True", "False", "False"]);
    assert_eq!(world.get(&service)["spec"], json!({"type": "ClusterIP", "ports": [{"name": "api", "port": 443}]}));
    assert_eq!(world.get(&api_service_route::key(kinds::ENDPOINTS))["subsets"][0]["addresses"][0]["ip"], "10.96.0.9");
    assert_eq!(world.get(&api_service_route::key(kinds::ENDPOINT_SLICE))["endpoints"][0]["addresses"][0], "10.96.0.9");
}
