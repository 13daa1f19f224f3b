//! What admins and other operators put in a cluster.

use super::world::{START, Topology, World};
use crate::plan::installation;
use crate::snapshot::Key;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use portcullis_api::kinds;
use portcullis_api::well_known::*;
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject};
use serde_json::{Value, json};
use std::sync::LazyLock;

pub const ALICE: &str = "alice:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=\n";
pub const SERVERS: [&str; 3] = ["a0", "a1", "a2"];
pub const DOMAIN: &str = "apps.example";
pub static OTHER_AUTHORITY: LazyLock<KeyedCertificate> = LazyLock::new(|| Authority::generate("other", START).unwrap());

pub fn issue(hosts: &[&str], now: Timestamp) -> KeyedCertificate {
    let hosts = hosts.iter().map(|&host| host.to_owned()).collect();
    Authority::load(&OTHER_AUTHORITY).unwrap().issue(Subject::Server(&hosts), now).unwrap()
}

pub fn tls(pair: &KeyedCertificate) -> Value {
    json!({"data": {"tls.crt": STANDARD.encode(&pair.certificate), "tls.key": STANDARD.encode(&pair.key)}})
}

pub fn router_certs_key() -> Key {
    Key::secret(MANAGED_NAMESPACE, "router-certs")
}

/// Everything that login needs from outside. Each input can arrive at any time.
pub fn all(topology: Topology) -> Vec<fn(&mut World)> {
    let mut inputs: Vec<fn(&mut World)> = vec![
        World::install,
        |world| {
            world.set_file("staff", ALICE);
            world.set_providers(&[("staff", "staff")]);
        },
        |world| world.peers.servers[0].is_up = true,
        |world| world.peers.servers[1].is_up = true,
        |world| world.peers.servers[2].is_up = true,
        |world| world.peers.can_reach_replicas = true,
    ];
    if topology != Topology::Listed {
        inputs.push(|world| world.set(&Key::new(kinds::SERVICE_ACCOUNT, SERVER_NAMESPACE, SERVER), json!({})));
        inputs.push(|world| world.set(&Key::config_map(SERVER_NAMESPACE, "kube-root-ca.crt"), json!({})));
        inputs.push(|world| world.peers.ingress_runs = true);
    }
    if topology == Topology::OpenShift {
        inputs.push(|world| world.set(&Key::config_map(SERVER_NAMESPACE, "openshift-service-ca.crt"), json!({})));
        inputs.push(|world| world.set(&Key::singleton(kinds::INGRESS_CONFIG), json!({"spec": {"domain": DOMAIN}})));
        inputs.push(|world| world.set_router_certificate(&issue(&["*.apps.example"], world.now)));
        inputs.push(|world| world.publish_ingress_trust(&OTHER_AUTHORITY.certificate));
        inputs.push(|world| world.peers.service_ca_runs = true);
    }
    inputs
}

impl World {
    pub fn create_nodes(&mut self) {
        let created = json!({"metadata": {"creationTimestamp": "2026-01-01T00:00:00Z"}});
        self.set(&Key::new(kinds::NAMESPACE, "", "kube-system"), created);
        for (number, name) in SERVERS.into_iter().enumerate() {
            let labels = if self.topology == Topology::Pods {
                json!({"node-role.kubernetes.io/control-plane": ""})
            } else {
                json!({})
            };
            let addresses = json!([{"type": "Hostname", "address": name}, {"type": "InternalIP", "address": format!("fd00::{}", number + 1)}]);
            self.set(
                &Key::new(kinds::NODE, "", name),
                json!({"metadata": {"labels": labels}, "status": {"addresses": addresses}}),
            );
        }
        if self.topology == Topology::OpenShift {
            let statuses = SERVERS.map(|name| json!({"nodeName": name}));
            self.set(&Key::singleton(kinds::KUBE_API_SERVER), json!({"status": {"nodeStatuses": statuses}}));
        }
    }

    fn install(&mut self) {
        let endpoint = |name| json!({"name": name, "url": format!("https://{name}.example")});
        self.set_spec(match self.topology {
            Topology::Listed => {
                json!({"issuer": "https://login.example/", "gateway": "https://api.example:6443", "apiServicePort": 443,
                "apiServers": SERVERS.map(endpoint), "replicas": [endpoint("r0")], "clusterVersion": true})
            }
            Topology::Pods => json!({"deployment": {"image": "1"}, "clusterVersion": true}),
            Topology::OpenShift => json!({"deployment": {"image": "1"}, "attachment": "openshift"}),
        });
    }

    pub fn set_spec(&mut self, spec: Value) {
        self.set(&installation::key(), json!({"spec": spec}));
    }

    pub fn set_providers(&mut self, pairs: &[(&str, &str)]) {
        let provider = |(name, secret): &(&str, &str)| json!({"name": name, "type": "HTPasswd", "htpasswd": {"fileData": {"name": secret}}});
        self.set(
            &Key::singleton(kinds::OAUTH),
            json!({"spec": {"identityProviders": pairs.iter().map(provider).collect::<Vec<_>>()}}),
        );
    }

    pub fn set_file(&mut self, name: &str, text: &str) {
        self.set(&Key::secret(CONFIG_NAMESPACE, name), json!({"data": {"htpasswd": STANDARD.encode(text)}}));
    }

    pub fn set_type(&mut self, kind: &str) {
        self.set(&Key::singleton(kinds::AUTHENTICATION), json!({"spec": {"type": kind}}));
    }

    pub fn set_router_certificate(&mut self, pair: &KeyedCertificate) {
        self.set(
            &router_certs_key(),
            json!({"data": {DOMAIN: STANDARD.encode(format!("{}{}", pair.certificate, pair.key))}}),
        );
    }

    pub fn publish_ingress_trust(&mut self, pem: &str) {
        self.set(&Key::config_map(MANAGED_NAMESPACE, "default-ingress-cert"), json!({"data": {"ca-bundle.crt": pem}}));
    }
}
