//! The state of a simulated cluster, and of the operator that runs in it.

use crate::object::{condition, number, secret_value, text};
use crate::plan::Memory;
use crate::snapshot::{Environment, Key, Snapshot};
use jiff::Timestamp;
use portcullis_api::bundle::{Bundle, DATA_KEY, POINTER, POINTER_KEYS};
use portcullis_api::hosted::ControlPlane;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::meta::Condition;
use portcullis_api::replica::ReplicaStatus;
use portcullis_api::well_known::{CLUSTER_OPERATOR, SERVER_NAMESPACE};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Every simulation starts at this time, which is in June 2026.
pub const START: Timestamp = Timestamp::constant(1_781_000_000, 0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topology {
    /// The admin runs one replica, and lists it and the API servers.
    Listed,
    /// Pods behind a load balancer, and API servers on control-plane Nodes.
    Pods,
    OpenShift,
}

#[derive(Clone)]
pub struct World {
    pub topology: Topology,
    pub objects: BTreeMap<Key, Arc<Value>>,
    /// This is set if the cluster is a hosted control plane's guest.
    pub control_plane: Option<HostedControlPlane>,
    pub revision: u64,
    pub now: Timestamp,
    pub peers: Peers,
    /// How often a watch or a peer stands still, or the operator dies before a write.
    pub stall_percent: u8,
    pub random: fastrand::Rng,
    /// A key whose watch never delivers.
    pub hidden: Option<Key>,
    pub snapshot: Snapshot,
    pub memory: Memory,
    pub refusal: Option<String>,
    pub events: Vec<String>,
}

#[derive(Clone)]
pub struct HostedControlPlane {
    pub spec: ControlPlane,
    pub conditions: Vec<Condition>,
}

/// The controllers, API servers and replicas around the operator.
#[derive(Clone, Default)]
pub struct Peers {
    pub servers: [ApiServer; 3],
    /// The router or the load balancer's controller.
    pub ingress_runs: bool,
    pub service_ca_runs: bool,
    pub can_reach_replicas: bool,
    /// A firewall stands between the API servers and the replicas.
    pub api_port_is_closed: bool,
    /// The bundle that the replicas have loaded.
    pub loaded_bundle: String,
    pub listed_version: Option<String>,
    /// What each replica says of its links to other clusters.
    pub links: ReplicaStatus,
}

#[derive(Clone, Default)]
pub struct ApiServer {
    pub is_up: bool,
    /// It takes no new revision.
    pub is_stuck: bool,
    pub ignores_scopes: bool,
    pub has_webhook: bool,
    pub document: String,
}

pub const OPENSHIFT_KINDS: [ApiKind; 4] =
    [kinds::OAUTH, kinds::AUTHENTICATION, kinds::OPERATOR, kinds::CLUSTER_OPERATOR];

pub fn crd_key(kind: ApiKind) -> Key {
    Key::new(kinds::CRD, "", &kind.resource())
}

pub fn operator_key() -> Key {
    Key::new(kinds::CLUSTER_OPERATOR, "", CLUSTER_OPERATOR)
}

impl World {
    /// A cluster with no objects but OpenShift's CRDs.
    pub fn blank(topology: Topology) -> Self {
        let mut world = Self {
            topology,
            objects: BTreeMap::new(),
            control_plane: None,
            revision: 0,
            now: START,
            peers: Peers::default(),
            stall_percent: 0,
            random: fastrand::Rng::with_seed(0),
            hidden: None,
            snapshot: Snapshot::default(),
            memory: Memory::default(),
            refusal: None,
            events: Vec::new(),
        };
        world.restart("1");
        for kind in OPENSHIFT_KINDS {
            world.set(&crd_key(kind), json!({}));
        }
        world
    }

    pub fn restart(&mut self, release: &str) {
        let environment = Environment {
            release: release.into(),
            cluster_url: "https://managed.example".into(),
            is_guest: self.control_plane.is_some(),
            ..Default::default()
        };
        self.snapshot = Snapshot { environment: Arc::new(environment), ..Snapshot::default() };
        self.memory = Memory::default();
    }

    pub fn stalls(&mut self) -> bool {
        self.random.u8(0..100) < self.stall_percent
    }

    pub fn get(&self, key: &Key) -> &Value {
        self.objects.get(key).map_or(&Value::Null, |object| object)
    }

    pub fn store(&mut self, key: &Key, mut object: Value) {
        let old = self.objects.get(key).cloned().unwrap_or_default();
        if object == *old {
            return;
        }
        self.revision += 1;
        let generation = number(&old, "/metadata/generation") + i64::from(object["spec"] != old["spec"]);
        let uid = old["metadata"]["uid"].as_str().map_or_else(|| format!("uid-{}", self.revision), str::to_owned);
        let stamps = json!({"uid": uid, "generation": generation, "resourceVersion": self.revision.to_string()});
        json_patch::merge(&mut object, &json!({"metadata": stamps}));
        self.objects.insert(key.clone(), Arc::new(object));
    }

    pub fn set(&mut self, key: &Key, fields: Value) {
        let mut object = self.objects.get(key).map_or_else(|| key.object(&json!({})), |object| (**object).clone());
        json_patch::merge(&mut object, &fields);
        self.store(key, object);
    }

    pub fn bundle_name(&self) -> &str {
        let data = &self.get(&Key::config_map(SERVER_NAMESPACE, POINTER))["data"];
        POINTER_KEYS.into_iter().find_map(|key| data[key].as_str()).unwrap_or_default()
    }

    pub fn bundle(&self) -> Bundle {
        Bundle::unpack(&secret_value(self.get(&Key::secret(SERVER_NAMESPACE, self.bundle_name())), DATA_KEY).unwrap())
            .unwrap()
    }

    pub fn status(&self) -> &Value {
        let has_kind = self.objects.contains_key(&crd_key(kinds::CLUSTER_OPERATOR));
        &self.get(&if has_kind { operator_key() } else { Key::singleton(kinds::PORTCULLIS) })["status"]
    }

    pub fn statuses(&self) -> [&str; 3] {
        [0, 1, 2].map(|position| text(&self.status()["conditions"][position], "/status"))
    }

    #[track_caller]
    pub fn assert_headline_contains(&self, words: &str) {
        assert!(
            ["/extension/headline", "/message"].iter().any(|field| text(self.status(), field).contains(words)),
            "wanted {words:?} in {:#}",
            self.status()["conditions"]
        );
    }

    /// The status and reason of one node's condition.
    pub fn node(&self, kind: &str) -> [&str; 2] {
        let found = condition(self.get(&Key::singleton(kinds::OPERATOR)), "/status/conditions", kind);
        ["/status", "/reason"].map(|field| text(found.unwrap_or(&Value::Null), field))
    }
}
