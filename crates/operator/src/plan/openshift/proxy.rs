//! The cluster-wide proxy. The console and other pods reach the issuer by its rules, so the operator's probe does too.

use crate::object::{config_map_text, text};
use crate::plan::pass::Pass;
use crate::probes::ProxyRoute;
use crate::snapshot::Key;
use portcullis_api::config::NameReference;
use portcullis_api::installation::Origin;
use portcullis_api::provider_options::ProxyOptions;
use portcullis_api::well_known::CONFIG_NAMESPACE;
use portcullis_api::{kinds, names};
use portcullis_health::{Component, Finding, Reason};
use portcullis_pki::Trust;
use portcullis_pki::inspect::Fault;
use portcullis_pki::proxy::{Proxy, is_bypassed};
use serde_json::Value;

pub(in crate::plan) const CA_KEY: &str = "ca-bundle.crt";

fn key() -> Key {
    Key::singleton(kinds::PROXY)
}

/// The status holds what the network operator has checked, with the cluster's own networks added to `noProxy`.
fn options(config: &Value) -> ProxyOptions {
    ProxyOptions {
        url: text(config, "/status/httpsProxy").into(),
        no_proxy: text(config, "/status/noProxy").to_owned(),
        trusted_ca: NameReference { name: text(config, "/spec/trustedCA/name").to_owned() },
    }
}

/// Returns the settings for reaching identity providers, or `None` while they are not known.
pub(in crate::plan) fn for_providers(pass: &mut Pass<'_>) -> Option<ProxyOptions> {
    let config = pass.read_if_served(&key(), Component::Proxy).known()?;
    Some(config.map(options).unwrap_or_default())
}

/// Returns the proxy, if there is one, and the further authorities to trust when probing `issuer`.
pub(in crate::plan) fn for_issuer(pass: &mut Pass<'_>, issuer: &str) -> (Option<ProxyRoute>, Trust) {
    let Some(config) = pass.read(&key(), Component::Proxy).present() else { return (None, Trust::default()) };
    let options = options(config);
    let trust = trusted_ca(pass, &options.trusted_ca.name).unwrap_or_else(|fault| {
        report_invalid(pass, fault);
        Trust::default()
    });
    match route_to(pass, &options, issuer) {
        Some(route) => (Some(route), trust.and(&pass.environment().system_trust)),
        None => (None, trust),
    }
}

fn route_to(pass: &mut Pass<'_>, options: &ProxyOptions, issuer: &str) -> Option<ProxyRoute> {
    if options.url.is_empty() {
        return None;
    }
    let proxy = match Proxy::parse(options.url.expose()) {
        Ok(proxy) => proxy,
        Err(error) => {
            report_invalid(pass, format!("{}: status.httpsProxy: {error}", key()));
            return None;
        }
    };
    let Origin { host, port } = Origin::parse(issuer)?;
    Some(ProxyRoute { proxy, is_bypassed: is_bypassed(&options.no_proxy, &host, port) })
}

fn report_invalid(pass: &mut Pass<'_>, fault: String) {
    pass.report(Finding::invalid(Component::Proxy, Reason::ProxyConfigInvalid, fault));
}

fn trusted_ca(pass: &mut Pass<'_>, name: &str) -> Result<Trust, String> {
    if name.is_empty() {
        return Ok(Trust::default());
    }
    names::dns_subdomain(name).map_err(|_| "Proxy cluster: spec.trustedCA.name must name a ConfigMap")?;
    let key = Key::config_map(CONFIG_NAMESPACE, name);
    let Some(found) = pass.read(&key, Component::Proxy).known() else { return Ok(Trust::default()) };
    let config_map = found.ok_or_else(|| format!("the proxy's trusted CA, {key}, does not exist"))?;
    let pem = config_map_text(config_map, CA_KEY).ok_or_else(|| format!("{key} has no key {CA_KEY}"))?;
    Trust::from_pem(pem).map_err(|_| format!("{key}, key {CA_KEY}: {}", Fault::MalformedCertificate))
}

/// The issuer answers, but not on the route that the proxy's settings call for. People outside the cluster can still
/// log in, so this does not block login, although the console cannot reach the issuer.
pub(in crate::plan) fn wrong_route_finding(route: &ProxyRoute, issuer: &str, error: &str) -> Finding {
    let proxy = &route.proxy;
    let message = if route.is_bypassed {
        format!("{issuer} answers through the proxy {proxy}, but not directly: {error}; take its host out of noProxy")
    } else {
        format!(
            "{issuer} answers directly, but not through the proxy {proxy}: {error}; add its host to noProxy, or mend the proxy or its trusted CA"
        )
    };
    Finding::waiting(Component::Proxy, Reason::ProxyUnusable, message)
}
