//! The issuer's host and certificate on OpenShift: the router's wildcard, or what `componentRoutes` says.

use crate::object::{config_map_text, items, secret_text, text};
use crate::plan::certificates::{self, CertificateError};
use crate::plan::endpoints::{PublicEndpoints, fall_back, host_of};
use crate::plan::pass::Pass;
use crate::snapshot::Key;
use portcullis_api::bundle::PublicCertificate;
use portcullis_api::installation::{Origin, PortcullisSpec};
use portcullis_api::well_known::{CONFIG_NAMESPACE, MANAGED_NAMESPACE, OPENSHIFT_OAUTH, SERVER_NAMESPACE};
use portcullis_api::{kinds, names};
use portcullis_health::Component::{CustomRoute, IngressConfig, RouterCerts};
use portcullis_health::{Finding, Reason};
use portcullis_pki::Trust;
use portcullis_pki::certificate::KeyedCertificate;
use portcullis_pki::inspect::Fault;
use serde_json::Value;

const CA_KEY: &str = "ca-bundle.crt";

pub(super) fn config_key() -> Key {
    Key::singleton(kinds::INGRESS_CONFIG)
}

fn router_secret_key() -> Key {
    Key::secret(MANAGED_NAMESPACE, "router-certs")
}

fn router_ca_key() -> Key {
    Key::config_map(MANAGED_NAMESPACE, "default-ingress-cert")
}

pub(super) fn default_host(config: &Value) -> Option<String> {
    let host = format!("{OPENSHIFT_OAUTH}.{}", text(config, "/spec/domain").to_ascii_lowercase());
    is_host(&host).then_some(host)
}

fn is_host(name: &str) -> bool {
    names::dns_subdomain(name).is_ok()
        && Origin::parse(&format!("https://{name}")).is_some_and(|origin| origin.host == name)
}

/// Whether an entry of `componentRoutes` is the one for the issuer.
pub(super) fn is_our_entry(entry: &Value) -> bool {
    entry["namespace"] == SERVER_NAMESPACE && entry["name"] == OPENSHIFT_OAUTH
}

/// Returns `None` to keep the `current` endpoints.
pub(in crate::plan) fn choose_endpoints(
    pass: &mut Pass<'_>,
    spec: &PortcullisSpec,
    current: Option<&PublicEndpoints>,
) -> Option<PublicEndpoints> {
    // Each input is read before any is waited for, so that all are watched from the first pass.
    let gateway = api_url(pass, spec);
    let (config, default_host) = read_config(pass)?;
    let router_secret = pass.read(&router_secret_key(), RouterCerts);
    let router_ca = pass.read(&router_ca_key(), RouterCerts);
    let domain = text(config, "/spec/domain");
    let wildcard = router_certificate(pass, router_secret.known()?, router_ca.known()?, domain, &default_host);
    let gateway = gateway?;

    // Clients on OpenShift do not trust our own authority, so only a certificate from elsewhere can be fallen back on.
    let fallback = current.filter(|current| current.certificate.is_some());
    let mut host = default_host;
    let mut certificate = wildcard;
    pass.mark_checked(CustomRoute);
    if let Some(entry) = items(config, "/spec/componentRoutes").iter().find(|entry| is_our_entry(entry)) {
        let custom_host = text(entry, "/hostname").to_ascii_lowercase();
        match custom_certificate(pass, entry, &custom_host, certificate.as_ref().ok())? {
            Ok(custom) => {
                host = custom_host;
                if let Some(custom) = custom {
                    certificate = Ok(custom);
                }
            }
            Err(error) => {
                let mut finding = custom_route_finding(&error);
                if fallback.is_some_and(|fallback| host_of(&fallback.issuer) != host) {
                    // A custom host is in force, and a typo must not move login away from it.
                    return fall_back(pass, finding, fallback);
                }
                finding.message.push_str("; the usual host and certificate serve");
                pass.report(finding);
            }
        }
    }
    let wanted = PublicEndpoints { issuer: format!("https://{host}"), gateway, certificate: None };
    match certificate {
        Ok(certificate) => Some(PublicEndpoints { certificate: Some(certificate), ..wanted }),
        Err(finding) => Some(fall_back(pass, finding, fallback).unwrap_or(wanted)),
    }
}

/// Returns `Ingress/cluster`, and the issuer's default host under its domain.
fn read_config<'a>(pass: &mut Pass<'a>) -> Option<(&'a Value, String)> {
    let key = config_key();
    let Some(config) = pass.read(&key, IngressConfig).known()? else {
        pass.report(Finding::waiting(IngressConfig, Reason::NoIngressConfig, format!("waiting for {key}")));
        return None;
    };
    let Some(host) = default_host(config) else {
        let message = format!("{key}: spec.domain must be a DNS name");
        pass.report(Finding::invalid(IngressConfig, Reason::NoIngressDomain, message));
        return None;
    };
    Some((config, host))
}

/// The address for `oc login`, which the token page shows.
fn api_url(pass: &mut Pass<'_>, spec: &PortcullisSpec) -> Option<String> {
    if !spec.gateway.is_empty() {
        return Some(spec.gateway.clone());
    }
    let infrastructure = pass.read(&Key::singleton(kinds::INFRASTRUCTURE), IngressConfig).known()?;
    match infrastructure.and_then(|object| Origin::parse(text(object, "/status/apiServerURL"))) {
        Some(origin) => Some(origin.url()),
        None => Some(pass.environment().cluster_url.clone()),
    }
}

fn custom_route_finding(error: &CertificateError) -> Finding {
    let reason = if error.is_expired { Reason::CustomRouteCertificateExpired } else { Reason::CustomRouteError };
    Finding::invalid(CustomRoute, reason, format!("{}, spec.componentRoutes: {}", config_key(), error.message))
}

/// Checks our entry in `componentRoutes`. Returns `None` while its Secret is unknown, and `Ok(None)` if it relies on
/// the router's `wildcard` and that is unusable, which is not the entry's fault.
fn custom_certificate(
    pass: &mut Pass<'_>,
    entry: &Value,
    host: &str,
    wildcard: Option<&PublicCertificate>,
) -> Option<Result<Option<PublicCertificate>, CertificateError>> {
    let invalid = |message: &str| Some(Err(CertificateError::new(message)));
    if !is_host(host) {
        return invalid("hostname must be a DNS name");
    }
    let secret_name = text(entry, "/servingCertKeyPairSecret/name");
    if secret_name.is_empty() {
        let Some(wildcard) = wildcard else { return Some(Ok(None)) };
        return match certificates::check(pass, &certificates::to_pair(wildcard), &[host], None) {
            Ok(certificate) => Some(Ok(Some(certificate))),
            Err(fault) => {
                invalid(&format!("servingCertKeyPairSecret is needed, since the router's will not do: {fault}"))
            }
        };
    }
    if names::dns_subdomain(secret_name).is_err() {
        return invalid("servingCertKeyPairSecret must name a Secret");
    }
    let key = Key::secret(CONFIG_NAMESPACE, secret_name);
    match pass.read(&key, CustomRoute).known()? {
        None => invalid(&format!("{key} does not exist")),
        Some(secret) => Some(certificates::check_secret(pass, &key, secret, &[host]).map(Some)),
    }
}

/// What the ingress operator has yet to publish is a wait. What it has published wrongly needs a person.
fn router_certificate(
    pass: &Pass<'_>,
    secret: Option<&Value>,
    ca: Option<&Value>,
    domain: &str,
    host: &str,
) -> Result<PublicCertificate, Finding> {
    let key = router_secret_key();
    let ca_key = router_ca_key();
    let wait = |reason, what: String| {
        Finding::waiting(RouterCerts, reason, format!("waiting for the ingress operator to publish {what}"))
    };
    let secret = secret.ok_or_else(|| wait(Reason::NoRouterCertSecret, key.to_string()))?;
    let pem = secret_text(secret, domain)
        .filter(|pem| !pem.is_empty())
        .ok_or_else(|| wait(Reason::MissingRouterCertsPEM, format!("key {domain} in {key}")))?;
    let ca = ca.ok_or_else(|| wait(Reason::NoDefaultIngressCAConfigMap, ca_key.to_string()))?;
    let ca_pem = config_map_text(ca, CA_KEY)
        .ok_or_else(|| wait(Reason::MissingIngressCACerts, format!("key {CA_KEY} in {ca_key}")))?;
    let roots = Trust::from_pem(ca_pem).map_err(|_| {
        let message = format!("{ca_key}, key {CA_KEY}: {}", Fault::MalformedCertificate);
        Finding::invalid(RouterCerts, Reason::MalformedIngressCACertsPem, message)
    })?;
    // The ingress operator puts the certificates and the key in one entry.
    let pair = KeyedCertificate { certificate: pem.clone(), key: pem };
    certificates::check(pass, &pair, &[host], Some(&roots)).map_err(|fault| {
        let reason = match fault {
            Fault::MalformedCertificate | Fault::MalformedKey => Reason::MalformedRouterCertsPEM,
            Fault::Expired(..) => Reason::RouterCertsExpired,
            _ => Reason::InvalidServerCertRouterCerts,
        };
        Finding::invalid(RouterCerts, reason, format!("{key}, key {domain}: {fault}"))
    })
}
