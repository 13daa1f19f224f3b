//! Chooses the certificate authorities that a provider's TLS certificate is checked against, and its proxy.

use portcullis_api::provider::Egress;
use portcullis_pki::Trust;
use portcullis_pki::proxy::{Proxy, ProxySettings};
use std::sync::LazyLock;

static SYSTEM_TRUST: LazyLock<Trust> = LazyLock::new(Trust::system);

/// How an HTTP server outside the cluster is reached. `ca` is empty if it has no CA bundle of its own.
pub fn trust_and_proxy(ca: &str, egress: &Egress) -> Result<(Trust, Option<ProxySettings>), String> {
    let proxy_settings = if egress.proxy.is_empty() {
        ProxySettings::from_environment().map_err(|error| format!("HTTPS_PROXY: {error}"))?
    } else {
        let proxy = Proxy::parse(egress.proxy.expose()).map_err(|error| format!("the proxy: {error}"))?;
        Some(ProxySettings { proxy, no_proxy: egress.no_proxy.clone() })
    };
    Ok((trust_for_provider(ca, egress, proxy_settings.is_some())?, proxy_settings))
}

/// As in OpenShift, a provider's own `ca` replaces the system's authorities.
///
/// The cluster's trusted CA bundle extends the system's authorities. It also extends a provider's own `ca` if there is
/// a proxy, because the proxy may intercept TLS.
pub(super) fn trust_for_provider(ca: &str, egress: &Egress, has_proxy: bool) -> Result<Trust, String> {
    let parse = |pem| Trust::from_pem(pem).map_err(|error| error.to_string());
    let mut trust = if ca.is_empty() { SYSTEM_TRUST.clone() } else { parse(ca)? };
    if !egress.trusted_ca.is_empty() && (ca.is_empty() || has_proxy) {
        trust = trust.and(&parse(&egress.trusted_ca)?);
    }
    Ok(trust)
}
