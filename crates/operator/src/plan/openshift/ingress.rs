//! The issuer's host and certificate: the router's wildcard, or what `componentRoutes` says.

use crate::object::{config_map_text, items, secret_text, text};
use crate::plan::Pass;
use crate::plan::front::{self, CertificateError, Front, host_of, judge, judge_secret, pair_of};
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

pub(super) fn default_host(config: &Value) -> Option<String> {
    let host = format!("{OPENSHIFT_OAUTH}.{}", text(config, "/spec/domain").to_ascii_lowercase());
    is_host(&host).then_some(host)
}

fn is_host(name: &str) -> bool {
    names::dns_subdomain(name).is_ok()
        && Origin::parse(&format!("https://{name}")).is_some_and(|origin| origin.host == name)
}

pub(super) fn is_our_entry(entry: &Value) -> bool {
    entry["namespace"] == SERVER_NAMESPACE && entry["name"] == OPENSHIFT_OAUTH
}

/// `None` to keep what is in force.
pub(in crate::plan) fn front(pass: &mut Pass<'_>, spec: &PortcullisSpec, in_force: Option<&Front>) -> Option<Front> {
    let (key, gateway) = (config_key(), api_url(pass, spec));
    let Some(config) = pass.read(&key, IngressConfig).known()? else {
        pass.report(Finding::waiting(IngressConfig, Reason::NoIngressConfig, format!("waiting for {key}")));
        return None;
    };
    let Some(usual_host) = default_host(config) else {
        pass.report(Finding::invalid(
            IngressConfig,
            Reason::NoIngressDomain,
            format!("{key}: spec.domain must be a DNS name"),
        ));
        return None;
    };
    let router = router_certificate(pass, text(config, "/spec/domain"), &usual_host);
    let (router, gateway) = (router?, gateway?);
    let at =
        |host: &str, certificate| Front { issuer: format!("https://{host}"), gateway: gateway.clone(), certificate };
    pass.components.insert(CustomRoute, true);
    if let Some(entry) = items(config, "/spec/componentRoutes").iter().find(|entry| is_our_entry(entry)) {
        let host = text(entry, "/hostname").to_ascii_lowercase();
        match custom_certificate(pass, entry, &host, &router)? {
            Ok(certificate) => return Some(front::settle(pass, at(&host, None), certificate, in_force, false)),
            Err(fault) => {
                let reason =
                    if fault.is_expired { Reason::CustomRouteCertificateExpired } else { Reason::CustomRouteError };
                let finding =
                    Finding::invalid(CustomRoute, reason, format!("{key}, spec.componentRoutes: {}", fault.message));
                if in_force.is_some_and(|front| front.certificate.is_some() && host_of(&front.issuer) != usual_host) {
                    return Some(front::settle(pass, at(&usual_host, None), Err(finding), in_force, false));
                }
                pass.report(Finding {
                    message: format!("{}; the usual host and certificate serve", finding.message),
                    ..finding
                });
            }
        }
    }
    Some(front::settle(pass, at(&usual_host, None), router, in_force, false))
}

/// The address for `oc login`, which the token page shows.
fn api_url(pass: &mut Pass<'_>, spec: &PortcullisSpec) -> Option<String> {
    if !spec.gateway.is_empty() {
        return Some(spec.gateway.clone());
    }
    let infrastructure = pass.read(&Key::singleton(kinds::INFRASTRUCTURE), IngressConfig).known()?;
    let published = infrastructure.and_then(|object| Origin::parse(text(object, "/status/apiServerURL")));
    Some(published.map_or_else(|| pass.environment().cluster_url.clone(), |origin| origin.url()))
}

type Judged = Result<PublicCertificate, Finding>;

/// `None` while unknown. The outer error is the entry's own fault; the inner is the router's.
fn custom_certificate(
    pass: &mut Pass<'_>,
    entry: &Value,
    host: &str,
    router: &Judged,
) -> Option<Result<Judged, CertificateError>> {
    let hosts = [host.to_owned()];
    Some(match (text(entry, "/servingCertKeyPairSecret/name"), router) {
        _ if !is_host(host) => Err("hostname must be a DNS name".to_owned().into()),
        ("", Err(_)) => Ok(router.clone()),
        ("", Ok(wildcard)) => judge(pass, &pair_of(wildcard), &hosts, None).map(Ok).map_err(|fault| {
            format!("servingCertKeyPairSecret is needed, since the router's will not do: {fault}").into()
        }),
        (name, _) if names::dns_subdomain(name).is_err() => {
            Err("servingCertKeyPairSecret must name a Secret".to_owned().into())
        }
        (name, _) => {
            let key = Key::secret(CONFIG_NAMESPACE, name);
            match pass.read(&key, CustomRoute).known()? {
                None => Err(format!("{key} does not exist").into()),
                Some(secret) => judge_secret(pass, &key, secret, &hosts).map(Ok),
            }
        }
    })
}

/// `None` while unknown. What the ingress operator has yet to publish is a wait; what it published wrongly is a fault.
fn router_certificate(pass: &mut Pass<'_>, domain: &str, host: &str) -> Option<Judged> {
    let (key, ca_key) =
        (Key::secret(MANAGED_NAMESPACE, "router-certs"), Key::config_map(MANAGED_NAMESPACE, "default-ingress-cert"));
    let (secret, ca) = (pass.read(&key, RouterCerts), pass.read(&ca_key, RouterCerts));
    let (secret, ca) = (secret.known()?, ca.known()?);
    let wait = |reason, what: String| {
        Finding::waiting(RouterCerts, reason, format!("waiting for the ingress operator to publish {what}"))
    };
    let judged = || {
        let secret = secret.ok_or_else(|| wait(Reason::NoRouterCertSecret, key.to_string()))?;
        let pem = secret_text(secret, domain).filter(|pem| !pem.is_empty());
        let pem = pem.ok_or_else(|| wait(Reason::MissingRouterCertsPEM, format!("key {domain} in {key}")))?;
        let ca = ca.ok_or_else(|| wait(Reason::NoDefaultIngressCAConfigMap, ca_key.to_string()))?;
        let ca = config_map_text(ca, CA_KEY)
            .ok_or_else(|| wait(Reason::MissingIngressCACerts, format!("key {CA_KEY} in {ca_key}")))?;
        let published = Trust::from_pem(ca).map_err(|_| {
            let message = format!("{ca_key}, key {CA_KEY}: {}", Fault::MalformedCertificate);
            Finding::invalid(RouterCerts, Reason::MalformedIngressCACertsPem, message)
        })?;
        let pair = KeyedCertificate { certificate: pem.clone(), key: pem };
        judge(pass, &pair, &[host.to_owned()], Some(&published)).map_err(|fault| {
            let reason = match fault {
                Fault::MalformedCertificate | Fault::MalformedKey => Reason::MalformedRouterCertsPEM,
                Fault::Expired(..) => Reason::RouterCertsExpired,
                _ => Reason::InvalidServerCertRouterCerts,
            };
            Finding::invalid(RouterCerts, reason, format!("{key}, key {domain}: {fault}"))
        })
    };
    Some(judged())
}
