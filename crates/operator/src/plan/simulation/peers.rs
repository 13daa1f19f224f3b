//! The controllers, API servers and replicas around the operator, each of which moves in its own time.

use super::inputs::{OTHER_AUTHORITY, SERVERS, issue, tls};
use super::world::{ApiServer, Topology, World};
use crate::object::{has_fields, number, text};
use crate::plan::openshift::route;
use crate::plan::services::{SERVICE_CERTIFICATE, public_key};
use crate::plan::workload::deployment_key;
use crate::probes::{ApiServerResult, Canary, Document, ProbePlan, ProbeResults};
use crate::snapshot::Key;
use portcullis_api::bundle::FORMAT;
use portcullis_api::installation::Endpoint;
use portcullis_api::kinds;
use portcullis_api::replica::ReplicaStatus;
use portcullis_api::well_known::*;
use serde_json::{Value, json};

/// A replica of this version reads only the first format of bundle.
pub const FIRST_RELEASE: &str = "0";

impl World {
    pub fn step_peers(&mut self) {
        let peers: [fn(&mut Self); 6] = [
            Self::roll_pods,
            Self::assign_service_addresses,
            Self::admit_route,
            Self::run_service_ca,
            Self::check_api_services,
            Self::roll_api_servers,
        ];
        for peer in peers {
            if !self.stalls() {
                peer(self);
            }
        }
        if !self.stalls() {
            self.peers.loaded_bundle = self.bundle_name().to_owned();
        }
    }

    fn set_if_present(&mut self, key: &Key, fields: Value) {
        if self.objects.get(key).is_some_and(|object| !has_fields(object, &fields)) {
            self.set(key, fields);
        }
    }

    /// The version of each replica, by its name.
    pub fn replicas(&self) -> Vec<(String, String)> {
        if self.topology == Topology::Listed {
            return vec![("r0".to_owned(), self.peers.listed_version.clone().unwrap_or("1".to_owned()))];
        }
        let pods = self.objects.iter().filter(|(key, _)| key.kind == kinds::POD);
        pods.map(|(key, pod)| (key.name().to_owned(), text(pod, "/spec/image").to_owned())).collect()
    }

    /// Takes one step of a rollout: adds a pod of the new image, or removes one that is not needed.
    fn roll_pods(&mut self) {
        if self.topology == Topology::Listed {
            return;
        }
        let deployment = self.objects.get(&deployment_key()).cloned().unwrap_or_default();
        let image = text(&deployment, "/spec/template/spec/containers/0/image");
        let wanted = number(&deployment, "/spec/replicas") as usize;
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
        let replicas = self.replicas();
        let all = replicas.len();
        let updated = replicas.iter().filter(|(_, version)| version == image).count();
        let status = json!({"observedGeneration": deployment["metadata"]["generation"], "replicas": all, "availableReplicas": all, "updatedReplicas": updated});
        self.set_if_present(&deployment_key(), json!({"status": status}));
    }

    fn assign_service_addresses(&mut self) {
        self.set_if_present(
            &Key::new(kinds::SERVICE, SERVER_NAMESPACE, API_SERVICE),
            json!({"spec": {"clusterIP": "10.96.0.9"}}),
        );
        if self.peers.ingress_runs && self.get(&public_key())["spec"]["type"] == "LoadBalancer" {
            self.set_if_present(
                &public_key(),
                json!({"status": {"loadBalancer": {"ingress": [{"hostname": "LB.example"}]}}}),
            );
        }
    }

    fn admit_route(&mut self) {
        if self.peers.ingress_runs {
            let entry = json!({"host": self.get(&route::key())["spec"]["host"], "conditions": [{"type": "Admitted", "status": "True"}]});
            self.set_if_present(&route::key(), json!({"status": {"ingress": [entry]}}));
        }
    }

    fn run_service_ca(&mut self) {
        let service = Key::new(kinds::SERVICE, SERVER_NAMESPACE, API_SERVICE);
        let secret = Key::secret(SERVER_NAMESPACE, SERVICE_CERTIFICATE);
        if self.peers.service_ca_runs && self.objects.contains_key(&service) {
            let data = json!({"service-ca.crt": OTHER_AUTHORITY.certificate});
            self.set_if_present(&Key::config_map(SERVER_NAMESPACE, "portcullis-service-ca"), json!({"data": data}));
            if !self.objects.contains_key(&secret) {
                self.set(&secret, tls(&issue(&[API_SERVER_NAME], self.now)));
            }
        }
    }

    fn check_api_services(&mut self) {
        for group in API_GROUPS {
            let condition = match self.peers.api_port_is_closed {
                false => json!({"type": "Available", "status": "True"}),
                true => json!({"type": "Available", "status": "False", "reason": "FailedDiscoveryCheck"}),
            };
            let available = json!({"status": {"conditions": [condition]}});
            self.set_if_present(&Key::new(kinds::API_SERVICE, "", &format!("v1.{group}")), available);
        }
    }

    /// On OpenShift, one API server at a time restarts with the webhook and the document that the operator has
    /// published. Elsewhere, the admin has given every API server the webhook.
    fn roll_api_servers(&mut self) {
        let config = self.get(&Key::singleton(kinds::AUTHENTICATION));
        let has_webhook = self.topology != Topology::OpenShift
            || !text(config, "/spec/webhookTokenAuthenticator/kubeConfig/name").is_empty();
        let source = Key::config_map(MANAGED_NAMESPACE, text(config, "/status/integratedOAuthMetadata/name"));
        let document = text(self.get(&source), "/data/oauthMetadata").to_owned();
        let is_behind = |server: &&mut ApiServer| {
            !server.is_stuck && (server.has_webhook, &server.document) != (has_webhook, &document)
        };
        if let Some(server) = self.peers.servers.iter_mut().find(is_behind) {
            server.has_webhook = has_webhook;
            server.document = document;
            self.revision += 1;
        }
    }

    fn replica_serves(&self) -> bool {
        !self.peers.loaded_bundle.is_empty() && !self.replicas().is_empty()
    }

    pub fn issuer_answers(&self) -> bool {
        let is_routed = self.topology != Topology::OpenShift || !self.get(&route::key())["status"].is_null();
        self.replica_serves() && self.peers.can_reach_replicas && is_routed
    }

    pub fn probe(&self, plan: ProbePlan) -> ProbeResults {
        let prove = |endpoint: &Endpoint| {
            let server = &self.peers.servers[SERVERS.iter().position(|name| *name == endpoint.name).unwrap_or(0)];
            let document = match serde_json::from_str::<Value>(&server.document) {
                Ok(served) if served == oauth_metadata(&plan.issuer) => Document::Current,
                Ok(_) => Document::Different,
                Err(_) => Document::Missing("it answers 404 Not Found".into()),
            };
            let canary = match server.has_webhook && self.replica_serves() {
                true => Canary::Accepted { enforces_scopes: !server.ignores_scopes },
                false => Canary::Refused("it answers 401 Unauthorized".into()),
            };
            if server.is_up && !endpoint.url.is_empty() {
                ApiServerResult::Up { document, canary }
            } else {
                ApiServerResult::Down("refused".into())
            }
        };
        let ask = |endpoint: &Endpoint| {
            let found = self.replicas().into_iter().find(|(name, _)| endpoint.name.trim_start_matches("pod ") == name);
            let (_, version) = found.filter(|_| self.replica_serves()).ok_or("refused")?;
            let bundle_format = if version == FIRST_RELEASE { 0 } else { FORMAT };
            Ok(ReplicaStatus {
                version,
                bundle_format,
                bundle: self.peers.loaded_bundle.clone(),
                ..self.peers.links.clone()
            })
        };
        let public = self.issuer_answers().then_some(()).ok_or("closed".into());
        ProbeResults {
            started: self.now,
            issuer: public.clone(),
            issuer_answers_by_other_route: false,
            gateway: public,
            api_servers: plan.api_servers.iter().map(prove).collect(),
            replicas: plan.replicas.iter().map(ask).collect(),
            plan,
        }
    }
}
