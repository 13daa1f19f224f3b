//! The Services, and the Ingress, that lead to the replicas.

use super::pass::Pass;
use super::pods::{API, APP_LABEL, GATEWAY, ISSUER};
use crate::fields;
use crate::object::text;
use crate::snapshot::Key;
use k8s_openapi::api::core::v1::{LoadBalancerIngress, Service, ServicePort, ServiceSpec};
use k8s_openapi::api::networking::v1::{
    HTTPIngressPath, HTTPIngressRuleValue, Ingress, IngressBackend, IngressRule, IngressServiceBackend, IngressSpec,
    ServiceBackendPort,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use portcullis_api::installation::{Attachment, Exposure, Origin, PortcullisSpec};
use portcullis_api::kinds;
use portcullis_api::well_known::{API_SERVICE, SERVER, SERVER_NAMESPACE};
use portcullis_health::Component::Services;
use serde::Deserialize;
use serde_json::Value;
use std::net::IpAddr;

/// The Secret that OpenShift's service CA fills for the `api` listener.
pub(super) const SERVICE_CERTIFICATE: &str = "portcullis-api-tls";
/// The public Service's ports, unless a load balancer exposes them as they are.
const ISSUER_PORT: u16 = 443;
const GATEWAY_PORT: u16 = 6443;

#[derive(Default)]
pub(super) struct Addresses {
    /// The address of the Service in front of the `api` listeners.
    pub cluster_ip: Option<IpAddr>,
    /// The host name or IP address that a load balancer has given the public Service.
    pub load_balancer: Option<String>,
}

pub(super) fn public_key() -> Key {
    Key::new(kinds::SERVICE, SERVER_NAMESPACE, SERVER)
}

pub(super) fn ingress_key() -> Key {
    Key::new(kinds::INGRESS, SERVER_NAMESPACE, SERVER)
}

pub(super) fn plan(pass: &mut Pass<'_>, spec: &PortcullisSpec) -> Addresses {
    if spec.exposure() == Some(Exposure::Ingress) {
        pass.ensure_owned(&ingress_key(), Services, fields::of(&ingress(spec)));
    } else {
        pass.remove(&ingress_key(), Services);
    }
    if !spec.has_managed_services() {
        pass.remove(&public_key(), Services);
        return Addresses::default();
    }
    let api = pass.ensure_owned(&Key::new(kinds::SERVICE, SERVER_NAMESPACE, API_SERVICE), Services, api_service(spec));
    let public = pass.ensure_owned(&public_key(), Services, public_service(spec));
    Addresses {
        cluster_ip: api.and_then(|service| text(service, "/spec/clusterIP").parse().ok()),
        load_balancer: public.and_then(load_balancer_address),
    }
}

fn load_balancer_address(service: &Value) -> Option<String> {
    let first = LoadBalancerIngress::deserialize(service.pointer("/status/loadBalancer/ingress/0")?).ok()?;
    first.hostname.or(first.ip)
}

fn service_fields(metadata: ObjectMeta, service_type: &str, ports: Vec<ServicePort>) -> Value {
    let spec = ServiceSpec {
        type_: Some(service_type.to_owned()),
        selector: Some(fields::string_map(&[(APP_LABEL, SERVER)])),
        ports: Some(ports),
        ..ServiceSpec::default()
    };
    let mut service = fields::of(&Service { metadata, spec: Some(spec), status: None });
    fields::require_absent(&mut service, "/spec", &["externalName"]);
    service
}

fn port(listener: &str, number: u16) -> ServicePort {
    ServicePort {
        name: Some(listener.to_owned()),
        port: number.into(),
        target_port: Some(IntOrString::String(listener.to_owned())),
        ..ServicePort::default()
    }
}

fn api_service(spec: &PortcullisSpec) -> Value {
    let mut metadata = ObjectMeta::default();
    if spec.attachment == Attachment::OpenShift {
        metadata = fields::annotated(&[("service.beta.openshift.io/serving-cert-secret-name", SERVICE_CERTIFICATE)]);
    }
    service_fields(metadata, "ClusterIP", vec![port(API, spec.api_service_port)])
}

fn public_service(spec: &PortcullisSpec) -> Value {
    let [public_issuer_port, public_gateway_port] = spec.ports();
    let issuer = port(ISSUER, ISSUER_PORT);
    let gateway = port(GATEWAY, GATEWAY_PORT);
    let (service_type, ports) = match spec.exposure() {
        None => ("ClusterIP", vec![issuer]),
        Some(Exposure::Ingress) => ("ClusterIP", vec![issuer, gateway]),
        Some(Exposure::LoadBalancer) => {
            ("LoadBalancer", vec![port(ISSUER, public_issuer_port), port(GATEWAY, public_gateway_port)])
        }
        Some(Exposure::NodePort) => {
            let issuer = ServicePort { node_port: Some(public_issuer_port.into()), ..issuer };
            let gateway = ServicePort { node_port: Some(public_gateway_port.into()), ..gateway };
            ("NodePort", vec![issuer, gateway])
        }
    };
    service_fields(ObjectMeta::default(), service_type, ports)
}

fn ingress(spec: &PortcullisSpec) -> Ingress {
    // TLS passthrough has no standard field, so each controller is asked for it with its own annotation.
    let metadata = fields::annotated(&[
        ("nginx.ingress.kubernetes.io/ssl-passthrough", "true"),
        ("nginx.ingress.kubernetes.io/backend-protocol", "HTTPS"),
        ("haproxy.org/ssl-passthrough", "true"),
        ("haproxy-ingress.github.io/ssl-passthrough", "true"),
        ("ingress.cilium.io/tls-passthrough", "enabled"),
    ]);
    // If no class is configured, the one that the cluster filled in stays.
    let class = spec.workload().map(|workload| workload.ingress_class_name.clone()).filter(|name| !name.is_empty());
    let spec = IngressSpec {
        ingress_class_name: class,
        rules: Some(vec![ingress_rule(&spec.issuer, ISSUER), ingress_rule(&spec.gateway, GATEWAY)]),
        ..IngressSpec::default()
    };
    Ingress { metadata, spec: Some(spec), status: None }
}

fn ingress_rule(url: &str, listener: &str) -> IngressRule {
    let port = ServiceBackendPort { name: Some(listener.to_owned()), number: None };
    let service = IngressServiceBackend { name: SERVER.to_owned(), port: Some(port) };
    let path = HTTPIngressPath {
        path: Some("/".to_owned()),
        path_type: "Prefix".to_owned(),
        backend: IngressBackend { service: Some(service), resource: None },
    };
    IngressRule {
        host: Origin::parse(url).map(|origin| origin.host),
        http: Some(HTTPIngressRuleValue { paths: vec![path] }),
    }
}
