//! The replicas' way out to providers: a proxy, and more authorities to trust.

use super::inputs::Saved;
use super::{Pass, Unusable, invalid};
use crate::plan::openshift::proxy::{CA_KEY, for_providers};
use portcullis_api::bundle::Bundle;
use portcullis_api::installation::{Attachment, PortcullisSpec};
use portcullis_api::kinds;
use portcullis_api::provider::{Egress, ProviderSettings};
use portcullis_api::provider_options::ProxyOptions;
use portcullis_health::Reason;
use portcullis_pki::proxy::Proxy;

/// False if an input is not yet known.
pub(super) fn configure(pass: &mut Pass<'_>, bundle: &mut Bundle) -> bool {
    let is_needed = bundle.providers.iter().any(|provider| matches!(provider.settings, ProviderSettings::External(_)));
    match bundle.configured.as_ref().filter(|_| is_needed).map_or(Ok(Egress::default()), |spec| read(pass, spec)) {
        Ok(egress) => bundle.egress = egress,
        Err(Unusable::NotYetKnown) => return false,
        Err(Unusable::Invalid(fault)) => {
            invalid(pass, Reason::ProviderProxyInvalid, format!("{fault}; providers are reached as before"));
        }
    }
    true
}

fn read(pass: &mut Pass<'_>, spec: &PortcullisSpec) -> Result<Egress, Unusable> {
    let cluster_wide = match spec.attachment {
        Attachment::OpenShift => for_providers(pass).ok_or(Unusable::NotYetKnown)?,
        _ => ProxyOptions::default(),
    };
    let own = spec.providers.proxy.clone().unwrap_or_default();
    let (field, ca) = match cluster_wide.trusted_ca.name.as_str() {
        "" => ("Portcullis cluster: spec.providers.proxy.trustedCA", &own.trusted_ca.name),
        _ => ("Proxy cluster: spec.trustedCA", &cluster_wide.trusted_ca.name),
    };
    let trusted_ca = match ca.as_str() {
        "" => String::new(),
        name => Saved::read(pass, kinds::CONFIG_MAP, field, name, CA_KEY)?.certificates()?,
    };
    let (field, ProxyOptions { url, no_proxy, .. }) = match cluster_wide.url.expose() {
        "" => ("Portcullis cluster: spec.providers.proxy.url", own),
        _ => ("Proxy cluster: status.httpsProxy", cluster_wide),
    };
    if !url.is_empty() {
        Proxy::parse(url.expose()).map_err(|error| format!("{field}: {error}"))?;
    }
    Ok(Egress { proxy: url, no_proxy, trusted_ca })
}
