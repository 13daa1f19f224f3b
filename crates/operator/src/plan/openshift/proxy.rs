//! The cluster's proxy. The console and other pods reach the issuer by its rules, so the operator's probe does too.

use crate::object::{config_map_text, text};
use crate::plan::Pass;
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

pub(in crate::plan) const CA_KEY: &str = "ca-bundle.crt";

/// How to reach `issuer`, and whom else to trust on the way.
pub(in crate::plan) fn read(pass: &mut Pass<'_>, issuer: &str) -> (Option<ProxyRoute>, Trust) {
    let key = Key::singleton(kinds::PROXY);
    let Some(config) = pass.read(&key, Component::Proxy).present() else { return Default::default() };
    let invalid = |fault: String| Finding::invalid(Component::Proxy, Reason::ProxyConfigInvalid, fault);
    let trust = trusted_ca(pass, text(config, "/spec/trustedCA/name")).map_err(|fault| pass.report(invalid(fault)));
    // The status holds what the network operator has checked, with the cluster's own networks added to noProxy.
    let route = Some(text(config, "/status/httpsProxy")).filter(|url| !url.is_empty()).and_then(|url| {
        let proxy =
            Proxy::parse(url).map_err(|error| pass.report(invalid(format!("{key}: status.httpsProxy: {error}"))));
        let Origin { host, port } = Origin::parse(issuer)?;
        Some(ProxyRoute { proxy: proxy.ok()?, is_bypassed: is_bypassed(text(config, "/status/noProxy"), &host, port) })
    });
    let system = route.as_ref().map(|_| pass.environment().system_trust.clone()).unwrap_or_default();
    (route, trust.unwrap_or_default().and(&system))
}

/// What `Proxy/cluster` says of the way out, with the name of its trusted CA. `None` while that is not known.
pub(in crate::plan) fn for_providers(pass: &mut Pass<'_>) -> Option<ProxyOptions> {
    let config = pass.read_if_served(&Key::singleton(kinds::PROXY), Component::Proxy).known()?;
    Some(config.map_or_else(ProxyOptions::default, |config| ProxyOptions {
        url: text(config, "/status/httpsProxy").into(),
        no_proxy: text(config, "/status/noProxy").to_owned(),
        trusted_ca: NameReference { name: text(config, "/spec/trustedCA/name").to_owned() },
    }))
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

/// People outside can still log in; the console cannot.
pub(in crate::plan) fn wrong_way(route: &ProxyRoute, issuer: &str, error: &str) -> Finding {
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
