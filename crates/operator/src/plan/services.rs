//! The Services, and the Ingress, that lead to the replicas.

use super::Pass;
use super::pods::{API, APP_LABEL, GATEWAY, ISSUER};
use crate::object::{items, text};
use crate::snapshot::Key;
use portcullis_api::installation::{Attachment, Exposure, Origin, PortcullisSpec};
use portcullis_api::kinds;
use portcullis_api::well_known::{API_SERVICE, SERVER, SERVER_NAMESPACE};
use portcullis_health::Component::Services;
use serde_json::{Value, json};

/// The Secret that OpenShift's service CA fills for the `api` listener.
pub(super) const SERVICE_CERTIFICATE: &str = "portcullis-api-tls";
const INNER_PORTS: [u16; 2] = [443, 6443];

#[derive(Default)]
pub(super) struct Addresses<'a> {
    /// Of the `api` listeners' Service.
    pub cluster_ip: Option<&'a str>,
    pub load_balancer: Option<&'a str>,
}

pub(super) fn public_key() -> Key {
    Key::new(kinds::SERVICE, SERVER_NAMESPACE, SERVER)
}

pub(super) fn ingress_key() -> Key {
    Key::new(kinds::INGRESS, SERVER_NAMESPACE, SERVER)
}

pub(super) fn plan<'a>(pass: &mut Pass<'a>, spec: &PortcullisSpec) -> Addresses<'a> {
    if spec.exposure() == Some(Exposure::Ingress) {
        pass.keep(&ingress_key(), Services, ingress(spec));
    } else {
        pass.remove(&ingress_key(), Services);
    }
    if !spec.has_managed_services() {
        pass.remove(&public_key(), Services);
        return Addresses::default();
    }
    let api = pass.keep(&Key::new(kinds::SERVICE, SERVER_NAMESPACE, API_SERVICE), Services, api_service(spec));
    let public = pass.keep(&public_key(), Services, public_service(spec));
    let balancer = public.and_then(|service| items(service, "/status/loadBalancer/ingress").first());
    Addresses {
        cluster_ip: api.map(|service| text(service, "/spec/clusterIP")),
        load_balancer: balancer.and_then(|entry| entry["hostname"].as_str().or(entry["ip"].as_str())),
    }
}

fn service(kind: &str, ports: &[Value]) -> Value {
    json!({"spec": {"type": kind, "externalName": null, "selector": {APP_LABEL: SERVER}, "ports": ports}})
}

fn port(name: &str, number: u16) -> Value {
    json!({"name": name, "port": number, "targetPort": name})
}

fn api_service(spec: &PortcullisSpec) -> Value {
    let mut service = service("ClusterIP", &[port(API, spec.api_service_port)]);
    if spec.attachment == Attachment::OpenShift {
        let annotations = json!({"service.beta.openshift.io/serving-cert-secret-name": SERVICE_CERTIFICATE});
        json_patch::merge(&mut service, &json!({"metadata": {"annotations": annotations}}));
    }
    service
}

fn public_service(spec: &PortcullisSpec) -> Value {
    let ports = |[issuer, gateway]: [u16; 2]| [port(ISSUER, issuer), port(GATEWAY, gateway)];
    match spec.exposure() {
        None => service("ClusterIP", &ports(INNER_PORTS)[..1]),
        Some(Exposure::Ingress) => service("ClusterIP", &ports(INNER_PORTS)),
        Some(Exposure::LoadBalancer) => service("LoadBalancer", &ports(spec.ports())),
        Some(Exposure::NodePort) => {
            let mut ports = ports(INNER_PORTS);
            for (port, number) in ports.iter_mut().zip(spec.ports()) {
                json_patch::merge(port, &json!({"nodePort": number}));
            }
            service("NodePort", &ports)
        }
    }
}

/// Passthrough has no standard field, so it is asked for in each controller's own words.
fn ingress(spec: &PortcullisSpec) -> Value {
    let rule = |(url, listener): (&String, &str)| {
        let backend = json!({"service": {"name": SERVER, "port": {"name": listener}}});
        let host = Origin::parse(url).map(|origin| origin.host);
        json!({"host": host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}})
    };
    let mut ingress = json!({
        "metadata": {"annotations": {
            "nginx.ingress.kubernetes.io/ssl-passthrough": "true",
            "nginx.ingress.kubernetes.io/backend-protocol": "HTTPS",
            "haproxy.org/ssl-passthrough": "true",
            "haproxy-ingress.github.io/ssl-passthrough": "true",
            "ingress.cilium.io/tls-passthrough": "enabled",
        }},
        "spec": {"rules": ([(&spec.issuer, ISSUER), (&spec.gateway, GATEWAY)].map(rule))},
    });
    // Without one, the class that the cluster filled in stays.
    if let Some(class) = spec.workload().map(|workload| &workload.ingress_class_name).filter(|name| !name.is_empty()) {
        json_patch::merge(&mut ingress, &json!({"spec": {"ingressClassName": class}}));
    }
    ingress
}
