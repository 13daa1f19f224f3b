//! The controllers, API servers and replicas around the operator, each of which moves in its own time.

use super::World;
use super::inputs::{OTHER_AUTHORITY, SERVERS, Shape, issue, tls};
use crate::object::{number, text};
use crate::plan::openshift::route_key;
use crate::plan::services::{SERVICE_CERTIFICATE, public_key};
use crate::probes::{Canary, Document, ProbePlan, Probes, Proof};
use crate::snapshot::Key;
use portcullis_api::installation::Endpoint;
use portcullis_api::kinds;
use portcullis_api::replica::ReplicaStatus;
use portcullis_api::well_known::*;
use serde_json::{Value, json};

#[derive(Default)]
pub struct Neighbours {
    pub servers: [ApiServer; 3],
    /// The router or the load balancer's controller.
    pub ingress_runs: bool,
    pub service_ca_runs: bool,
    pub can_reach_replicas: bool,
    /// The bundle that the replicas have loaded.
    pub loaded: String,
    pub listed_version: Option<String>,
}

#[derive(Default)]
pub struct ApiServer {
    pub is_up: bool,
    /// It takes no new revision.
    pub is_stuck: bool,
    pub ignores_scopes: bool,
    pub has_webhook: bool,
    pub document: String,
}

pub fn deployment_key() -> Key {
    Key::new(kinds::DEPLOYMENT, SERVER_NAMESPACE, SERVER)
}

impl World {
    pub fn move_neighbours(&mut self) {
        let neighbours: [fn(&mut Self); 6] =
            [Self::roll_pods, Self::serve_services, Self::route, Self::sign, Self::aggregate, Self::roll_api_servers];
        for neighbour in neighbours {
            if !self.stalls() {
                neighbour(self);
            }
        }
        if !self.stalls() {
            self.neighbours.loaded = self.bundle_name().to_owned();
        }
    }

    fn set_if_present(&mut self, key: &Key, fields: Value) {
        if self.objects.contains_key(key) {
            self.set(key, fields);
        }
    }

    /// The version of each replica, by its name.
    pub fn replicas(&self) -> Vec<(String, String)> {
        if self.shape == Shape::Listed {
            return vec![("r0".to_owned(), self.neighbours.listed_version.clone().unwrap_or("1".to_owned()))];
        }
        let pods = self.objects.iter().filter(|(key, _)| key.kind == kinds::POD);
        pods.map(|(key, pod)| (key.name().to_owned(), text(pod, "/spec/image").to_owned())).collect()
    }

    /// One step: add a pod of the new image, or remove one that is not needed.
    fn roll_pods(&mut self) {
        if self.shape == Shape::Listed {
            return;
        }
        let deployment = self.get(&deployment_key()).clone();
        let (image, wanted) = (
            text(&deployment, "/spec/template/spec/containers/0/image"),
            number(&deployment, "/spec/replicas") as usize,
        );
        let (new, old): (Vec<_>, Vec<_>) = self.replicas().into_iter().partition(|(_, version)| version == image);
        if new.len() < wanted && new.len() + old.len() <= wanted {
            let status = json!({"phase": "Running", "podIP": format!("10.1.{}.{}", self.revision / 250, self.revision % 250),
                "conditions": [{"type": "Ready", "status": "True"}]});
            let pod = json!({"metadata": deployment["spec"]["template"]["metadata"], "spec": {"image": image}, "status": status});
            self.set(&Key::new(kinds::POD, SERVER_NAMESPACE, &format!("p{}", self.revision)), pod);
        } else if let Some((name, _)) = old.first().or(new.get(wanted)) {
            self.objects.remove(&Key::new(kinds::POD, SERVER_NAMESPACE, name));
            self.revision += 1;
        }
        let (all, updated) =
            (self.replicas().len(), self.replicas().iter().filter(|(_, version)| version == image).count());
        let status = json!({"observedGeneration": deployment["metadata"]["generation"], "replicas": all, "availableReplicas": all, "updatedReplicas": updated});
        self.set_if_present(&deployment_key(), json!({"status": status}));
    }

    fn serve_services(&mut self) {
        self.set_if_present(
            &Key::new(kinds::SERVICE, SERVER_NAMESPACE, API_SERVICE),
            json!({"spec": {"clusterIP": "10.96.0.9"}}),
        );
        if self.neighbours.ingress_runs && self.get(&public_key())["spec"]["type"] == "LoadBalancer" {
            self.set(&public_key(), json!({"status": {"loadBalancer": {"ingress": [{"hostname": "LB.example"}]}}}));
        }
    }

    fn route(&mut self) {
        if self.neighbours.ingress_runs {
            let entry = json!({"host": self.get(&route_key())["spec"]["host"], "conditions": [{"type": "Admitted", "status": "True"}]});
            self.set_if_present(&route_key(), json!({"status": {"ingress": [entry]}}));
        }
    }

    fn sign(&mut self) {
        let (service, secret) = (
            Key::new(kinds::SERVICE, SERVER_NAMESPACE, API_SERVICE),
            Key::secret(SERVER_NAMESPACE, SERVICE_CERTIFICATE),
        );
        if self.neighbours.service_ca_runs && self.objects.contains_key(&service) {
            let data = json!({"service-ca.crt": OTHER_AUTHORITY.certificate});
            self.set_if_present(&Key::config_map(SERVER_NAMESPACE, "portcullis-service-ca"), json!({"data": data}));
            if !self.objects.contains_key(&secret) {
                self.set(&secret, tls(&issue(&[API_SERVER_NAME], self.now)));
            }
        }
    }

    fn aggregate(&mut self) {
        for group in API_GROUPS {
            let available = json!({"status": {"conditions": [{"type": "Available", "status": "True"}]}});
            self.set_if_present(&Key::new(kinds::API_SERVICE, "", &format!("v1.{group}")), available);
        }
    }

    /// One server at a time takes what has been handed over. Elsewhere than on OpenShift, the admin set the flags.
    fn roll_api_servers(&mut self) {
        let config = self.get(&Key::singleton(kinds::AUTHENTICATION));
        let has_webhook = self.shape != Shape::OpenShift
            || !text(config, "/spec/webhookTokenAuthenticator/kubeConfig/name").is_empty();
        let source = Key::config_map(MANAGED_NAMESPACE, text(config, "/status/integratedOAuthMetadata/name"));
        let document = text(self.get(&source), "/data/oauthMetadata").to_owned();
        let is_behind = |server: &&mut ApiServer| {
            !server.is_stuck && (server.has_webhook, &server.document) != (has_webhook, &document)
        };
        if let Some(server) = self.neighbours.servers.iter_mut().find(is_behind) {
            (server.has_webhook, server.document) = (has_webhook, document);
            self.revision += 1;
        }
    }

    fn replica_serves(&self) -> bool {
        !self.neighbours.loaded.is_empty() && !self.replicas().is_empty()
    }

    pub fn issuer_answers(&self) -> bool {
        let is_routed = self.shape != Shape::OpenShift || !self.get(&route_key())["status"].is_null();
        self.replica_serves() && self.neighbours.can_reach_replicas && is_routed
    }

    pub fn probe(&self, plan: ProbePlan) -> Probes {
        let prove = |endpoint: &Endpoint| {
            let server = &self.neighbours.servers[SERVERS.iter().position(|name| *name == endpoint.name).unwrap_or(0)];
            let document = match serde_json::from_str::<Value>(&server.document) {
                Ok(served) if served == oauth_metadata(&plan.issuer) => Document::Current,
                Ok(_) => Document::Other,
                Err(_) => Document::Missing("it answers 404 Not Found".into()),
            };
            let canary = match server.has_webhook && self.replica_serves() {
                true => Canary::Accepted { enforces_scopes: !server.ignores_scopes },
                false => Canary::Refused("it answers 401 Unauthorized".into()),
            };
            if server.is_up && !endpoint.url.is_empty() {
                Proof::Up { document, canary }
            } else {
                Proof::Down("refused".into())
            }
        };
        let ask = |endpoint: &Endpoint| {
            let found = self.replicas().into_iter().find(|(name, _)| endpoint.name.trim_start_matches("pod ") == name);
            let (_, version) = found.filter(|_| self.replica_serves()).ok_or("refused")?;
            Ok(ReplicaStatus { version, bundle: self.neighbours.loaded.clone(), ..ReplicaStatus::default() })
        };
        let public = self.issuer_answers().then_some(()).ok_or("closed".into());
        Probes {
            started: self.now,
            issuer: public.clone(),
            issuer_answers_otherwise: false,
            gateway: public,
            api_servers: plan.api_servers.iter().map(prove).collect(),
            replicas: plan.replicas.iter().map(ask).collect(),
            plan,
        }
    }
}
