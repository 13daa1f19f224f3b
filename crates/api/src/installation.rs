//! `Portcullis/cluster`, which says where Portcullis runs and how it is reached. OpenShift's resources have no fields
//! for that.

use crate::access_settings::{Access, Audit, Mfa};
use crate::config::NameReference;
use crate::defaults::is_default;
use crate::meta::Condition;
use crate::names;
use crate::network::ProxyProtocol;
use crate::origin::DEFAULT_PORT;
use crate::provider_options::ProviderOptions;
use crate::workload_identity::WorkloadIdentity;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use url::Host;

pub use crate::origin::Origin;
pub use crate::workload::{Exposure, MAX_REPLICAS, PUBLIC_POD_PORTS, PublicService, Workload};

const DEFAULT_SESSION_SECONDS: i64 = 7 * 24 * 60 * 60;
/// A new load balancer's ports for the issuer and the gateway. Some load balancers take their ports on every node, where
/// an ingress controller has 443 and kube-apiserver has 443, 6443 or 8443.
pub const LOAD_BALANCER_PORTS: [u16; 2] = [7443, 7444];

/// Where Portcullis runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PortcullisSpec {
    /// How Portcullis attaches to kube-apiserver.
    #[serde(skip_serializing_if = "is_default")]
    pub attachment: Attachment,
    /// The public https URL of the OAuth server. A load balancer or OpenShift's ingress can supply it.
    #[serde(skip_serializing_if = "is_default")]
    pub issuer: String,
    /// The public https URL of the gateway: the address for `oc login`. A load balancer can supply it.
    #[serde(skip_serializing_if = "is_default")]
    pub gateway: String,
    /// Whether the gateway also forwards anonymous requests and other tokens, such as service accounts'. Whoever can
    /// reach the gateway then reaches kube-apiserver, however private that is. Absent means false.
    #[serde(skip_serializing_if = "is_default")]
    pub gateway_forwards_all_requests: Option<bool>,
    /// The port of Service `openshift-authentication/portcullis-api`, which leads to the replicas' `api` listeners.
    #[serde(skip_serializing_if = "is_default")]
    pub api_service_port: u16,
    /// Every kube-apiserver through which login must work. Absent means that they are discovered.
    #[serde(skip_serializing_if = "is_default")]
    pub api_servers: Vec<Endpoint>,
    /// kube-apiserver's `--api-audiences`. Absent means those of the operator's own token.
    #[serde(skip_serializing_if = "is_default")]
    pub api_audiences: Vec<String>,
    /// The `api` listener of each replica that you run yourself. If any is listed, `deployment` is not used.
    #[serde(skip_serializing_if = "is_default")]
    pub replicas: Vec<Endpoint>,
    /// The pods that the operator runs.
    #[serde(skip_serializing_if = "is_default")]
    pub deployment: Option<Workload>,
    /// A Secret in `openshift-config` with `tls.crt` and `tls.key` for the issuer and the gateway. Absent means a
    /// certificate from Portcullis's own authority.
    #[serde(skip_serializing_if = "is_default")]
    pub serving_certificate: Option<NameReference>,
    /// Whether to keep `ClusterVersion/version`. Other operators take that kind for a sign of OpenShift.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_version: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub providers: ProviderOptions,
    #[serde(skip_serializing_if = "is_default")]
    pub sessions: Sessions,
    #[serde(skip_serializing_if = "is_default")]
    pub mfa: Mfa,
    #[serde(skip_serializing_if = "is_default")]
    pub access: Access,
    /// The jobs that may log in with their own ID token.
    #[serde(skip_serializing_if = "is_default")]
    pub workload_identities: Vec<WorkloadIdentity>,
    #[serde(skip_serializing_if = "is_default")]
    pub audit: Audit,
    #[serde(skip_serializing_if = "is_default")]
    pub proxy_protocol: ProxyProtocol,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Attachment {
    #[default]
    Webhook,
    OpenShift,
    Impersonate,
}

/// Sessions that renew by a refresh token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Sessions {
    /// How long after its login a session ends. Absent or 0 means seven days.
    pub max_age_seconds: u32,
}

impl Sessions {
    /// Returns the lifetime of a session, in seconds.
    pub fn max_age(&self) -> i64 {
        if self.max_age_seconds == 0 { DEFAULT_SESSION_SECONDS } else { self.max_age_seconds.into() }
    }
}

/// One process, and where it listens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Endpoint {
    /// The name under which it appears in status.
    pub name: String,
    /// An https URL.
    pub url: String,
    /// The name in its certificate, if that is not the URL's host.
    #[serde(skip_serializing_if = "is_default")]
    pub server_name: String,
}

/// What the operator has established.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PortcullisStatus {
    /// The OAuth server's URL.
    #[serde(skip_serializing_if = "is_default")]
    pub issuer: String,
    /// The address for `oc login`.
    #[serde(skip_serializing_if = "is_default")]
    pub gateway: String,
    /// What `oc login --certificate-authority` needs, in PEM, while the certificate is from Portcullis's own authority.
    #[serde(skip_serializing_if = "is_default")]
    pub certificate_authority: String,
    /// The API servers through which the operator tests login.
    #[serde(rename = "expectedAPIServers")]
    pub expected_api_servers: Vec<String>,
    /// The API servers that enforced token scopes when last reached.
    pub scopes_enforced_by: Vec<Endpoint>,
    /// When login was first proven through every expected API server.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub proven_at: Option<Timestamp>,
    /// Available, Progressing, Degraded and Upgradeable.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    /// The root cause, while there is one.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// A condition for each part that login depends on.
    #[serde(skip_serializing_if = "is_default")]
    pub parts: Vec<Condition>,
    /// At a hub, each member and whether a replica hears from it.
    #[serde(skip_serializing_if = "is_default")]
    pub members: Vec<MemberStatus>,
    /// The version that is fully rolled out.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MemberStatus {
    pub name: String,
    pub connected: bool,
}

impl PortcullisSpec {
    /// Returns the Deployment that the operator runs, or `None` if the admin runs the replicas.
    pub fn workload(&self) -> Option<&Workload> {
        self.deployment.as_ref().filter(|_| self.replicas.is_empty())
    }

    /// How many replicas there are meant to be. It is at least 1.
    pub fn replica_count(&self) -> usize {
        self.workload().map_or(self.replicas.len(), |workload| workload.replicas.into()).max(1)
    }

    /// Returns how the operator exposes the issuer and the gateway. It is `None` on OpenShift, and if the admin runs
    /// the replicas.
    pub fn exposure(&self) -> Option<Exposure> {
        self.workload().filter(|_| self.attachment != Attachment::OpenShift).map(|workload| workload.exposure)
    }

    /// Whether the operator makes the replicas' Services.
    pub fn has_managed_services(&self) -> bool {
        self.workload().is_some() || self.attachment == Attachment::OpenShift
    }

    /// The public ports of the issuer and the gateway. A URL that is not set has its port in `defaults`.
    pub fn ports(&self, [issuer_default, gateway_default]: [u16; 2]) -> [u16; 2] {
        [port_of(&self.issuer).unwrap_or(issuer_default), port_of(&self.gateway).unwrap_or(gateway_default)]
    }

    /// Validates the spec, normalizes its URLs and fills in the default port. The error describes the first fault, and
    /// names its field.
    pub fn checked(mut self) -> Result<Self, String> {
        let is_openshift = self.attachment == Attachment::OpenShift;
        if is_openshift && (self.serving_certificate.is_some() || self.cluster_version || !self.issuer.is_empty()) {
            return Err("spec.issuer, spec.servingCertificate and spec.clusterVersion are not for OpenShift, where \
                        componentRoutes of Ingress/cluster sets a host and a certificate"
                .to_owned());
        }
        let is_discoverable = is_openshift || self.exposure() == Some(Exposure::LoadBalancer);
        for (field, url) in [("spec.issuer", &mut self.issuer), ("spec.gateway", &mut self.gateway)] {
            if url.is_empty() && is_discoverable {
                continue;
            }
            normalize_url(field, url)?;
        }
        self.mfa.check()?;
        self.access.check()?;
        self.proxy_protocol.check()?;
        check_endpoints("spec.replicas", &mut self.replicas)?;
        check_endpoints("spec.apiServers", &mut self.api_servers)?;
        if self.serving_certificate.as_ref().is_some_and(|secret| names::dns_subdomain(&secret.name).is_err()) {
            return Err("spec.servingCertificate.name must name a Secret in openshift-config".to_owned());
        }
        match self.workload() {
            Some(workload) => self.check_workload(workload)?,
            None if self.replicas.is_empty() => return Err("spec.deployment or spec.replicas is required".to_owned()),
            None => {}
        }
        if self.api_service_port == 0 {
            if !self.has_managed_services() {
                return Err("spec.apiServicePort is required".to_owned());
            }
            self.api_service_port = DEFAULT_PORT;
        }
        Ok(self)
    }

    fn check_workload(&self, workload: &Workload) -> Result<(), String> {
        workload.check(self.exposure())?;
        // The port of a URL that is not set depends on the cluster, so the operator checks that one.
        let have_same_port = !self.issuer.is_empty() && port_of(&self.issuer) == port_of(&self.gateway);
        match self.exposure() {
            Some(Exposure::Ingress) => {
                let issuer = dns_name_in(&self.issuer);
                let gateway = dns_name_in(&self.gateway);
                if issuer.is_none() || gateway.is_none() || issuer == gateway {
                    let fault =
                        "an Ingress tells spec.issuer from spec.gateway by host, so each needs a DNS name of its own";
                    return Err(fault.to_owned());
                }
            }
            Some(Exposure::LoadBalancer | Exposure::NodePort) if have_same_port => {
                let fault = "one Service carries spec.issuer and spec.gateway, so each needs a port of its own";
                return Err(fault.to_owned());
            }
            _ => {}
        }
        Ok(())
    }
}

fn port_of(url: &str) -> Option<u16> {
    Origin::parse(url).map(|origin| origin.port)
}

/// Returns the URL's host, if that is a DNS name.
fn dns_name_in(url: &str) -> Option<String> {
    let host = Origin::parse(url)?.host;
    if matches!(Host::parse(&host), Ok(Host::Domain(_))) && names::dns_subdomain(&host).is_ok() {
        Some(host)
    } else {
        None
    }
}

fn check_endpoints(field: &str, endpoints: &mut [Endpoint]) -> Result<(), String> {
    let distinct: BTreeSet<&String> = endpoints.iter().map(|endpoint| &endpoint.name).collect();
    if distinct.len() < endpoints.len() || distinct.iter().any(|name| names::dns_subdomain(name).is_err()) {
        return Err(format!("each entry of {field} needs a lower-case DNS name of its own"));
    }
    for Endpoint { name, url, server_name } in endpoints {
        if !server_name.is_empty() && names::dns_subdomain(server_name).is_err() {
            return Err(format!("{field}[{name}].serverName must be a lower-case DNS name"));
        }
        normalize_url(&format!("{field}[{name}].url"), url)?;
    }
    Ok(())
}

fn normalize_url(field: &str, url: &mut String) -> Result<(), String> {
    let origin = Origin::parse(url).ok_or_else(|| format!("{field} must be https://HOST or https://HOST:PORT"))?;
    *url = origin.url();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn checked(spec: Value) -> Result<PortcullisSpec, String> {
        serde_json::from_value::<PortcullisSpec>(spec).unwrap().checked()
    }

    #[test]
    fn an_origin_is_https_with_nothing_else() {
        for (text, url) in
            [("HTTPS://A.example:443/", "https://a.example"), ("https://[fd00:0::1]:1", "https://[fd00::1]:1")]
        {
            assert_eq!(Origin::parse(text).unwrap().url(), url);
        }
        for text in [
            "",
            "a.example",
            "http://a.example",
            "http://a:443",
            "https://a/b",
            "https://u@a",
            "https://a?b",
            "https://a#",
        ] {
            assert_eq!(Origin::parse(text), None, "{text}");
        }
    }

    #[test]
    fn each_way_of_running_needs_its_own_fields() {
        let exposed = |exposure: &str, issuer: &str, gateway: &str| {
            let deployment = json!({"image": "i", "exposure": exposure});
            json!({"issuer": issuer, "gateway": gateway, "deployment": deployment})
        };
        let with_service = |exposure: &str, service: Value| {
            let deployment = json!({"image": "i", "exposure": exposure, "service": service});
            json!({"issuer": "https://a:1", "gateway": "https://a:2", "deployment": deployment})
        };
        assert_eq!(checked(exposed("LoadBalancer", "https://a", "")).unwrap().ports([1, 2]), [443, 2]);
        assert_eq!(checked(exposed("LoadBalancer", "", "")).unwrap().api_service_port, 443);
        assert!(checked(exposed("Ingress", "https://a", "https://b")).is_ok());
        assert!(checked(json!({"attachment": "openshift", "deployment": {"image": "i"}})).is_ok());
        for (spec, fault) in [
            (exposed("NodePort", "", ""), "spec.issuer must be"),
            (exposed("LoadBalancer", "https://a", "https://b"), "a port of its own"),
            (json!({"deployment": {"image": "i", "apiPort": 443}}), "1024 or more"),
            (json!({"deployment": {"image": "i", "apiPort": 8443}}), "neither 8443 nor 8445"),
            (json!({"attachment": "openshift", "deployment": {"image": "i", "apiPort": 9443}}), "not for OpenShift"),
            (with_service("LoadBalancer", json!({"loadBalancerSourceRanges": ["192.0.2.1"]})), "is not one"),
            (with_service("NodePort", json!({"loadBalancerSourceRanges": ["::/0"]})), "restricts only a load balancer"),
            (with_service("NodePort", json!({"loadBalancerClass": "a/b"})), "only for a load balancer"),
            (exposed("Ingress", "https://a", "https://a:6443"), "a DNS name of its own"),
            (exposed("Ingress", "https://a", "https://b`)"), "a DNS name of its own"),
            (exposed("Ingress", "https://a", "https://10.0.0.1"), "a DNS name of its own"),
            (json!({"deployment": {"image": "a b"}}), "must name a container image"),
            (json!({"deployment": {"image": "i", "replicas": 0}}), "from 1 to 50"),
            (json!({"deployment": {"image": "i"}, "servingCertificate": {"name": "a/b"}}), "must name a Secret"),
            (json!({"attachment": "openshift", "clusterVersion": true}), "not for OpenShift"),
            (json!({"attachment": "openshift"}), "spec.deployment or spec.replicas"),
        ] {
            assert!(checked(spec.clone()).is_err_and(|error| error.contains(fault)), "{spec}");
        }
    }
}
