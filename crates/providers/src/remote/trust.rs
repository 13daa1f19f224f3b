//! Chooses the certificate authorities that a provider's TLS certificate is checked against.

use portcullis_api::provider::Egress;
use portcullis_pki::Trust;
use std::sync::LazyLock;

static SYSTEM_TRUST: LazyLock<Trust> = LazyLock::new(Trust::system);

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
