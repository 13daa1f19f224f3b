//! How the replicas reach providers, the hub and the chat webhook: through which proxy, and trusting which further
//! authorities.

use super::faults::{Unusable, report};
use super::inputs::Entry;
use crate::plan::openshift::proxy;
use crate::plan::pass::Pass;
use portcullis_api::bundle::Bundle;
use portcullis_api::installation::{Attachment, PortcullisSpec};
use portcullis_api::kinds;
use portcullis_api::provider::{Egress, ProviderSettings};
use portcullis_api::provider_options::ProxyOptions;
use portcullis_health::Reason;
use portcullis_pki::proxy::Proxy;

/// Returns false if an input is not yet known.
pub(super) fn configure(pass: &mut Pass<'_>, bundle: &mut Bundle) -> bool {
    // The operator does not know whether the replicas have a hub to reach, so a proxy that is set always counts.
    let is_needed = bundle.chat_webhook.is_some()
        || !bundle.workload_rules.is_empty()
        || bundle.configured.as_ref().is_some_and(|spec| spec.providers.proxy.is_some())
        || bundle.providers.iter().any(|provider| matches!(provider.settings, ProviderSettings::External(_)));
    let egress = match &bundle.configured {
        Some(spec) if is_needed => read(pass, spec),
        _ => Ok(Egress::default()),
    };
    match egress {
        Ok(egress) => bundle.egress = egress,
        Err(Unusable::NotYetKnown) => return false,
        Err(Unusable::Invalid(fault)) => {
            report(pass, Reason::ProviderProxyInvalid, format!("{fault}; providers are reached as before"));
        }
    }
    true
}

/// OpenShift's cluster-wide settings take precedence over those in `Portcullis/cluster`.
fn read(pass: &mut Pass<'_>, spec: &PortcullisSpec) -> Result<Egress, Unusable> {
    let cluster_wide = match spec.attachment {
        Attachment::OpenShift => proxy::for_providers(pass).ok_or(Unusable::NotYetKnown)?,
        _ => ProxyOptions::default(),
    };
    let own = spec.providers.proxy.clone().unwrap_or_default();

    let (ca_field, ca_name) = match cluster_wide.trusted_ca.name.as_str() {
        "" => ("Portcullis cluster: spec.providers.proxy.trustedCA", own.trusted_ca.name.as_str()),
        name => ("Proxy cluster: spec.trustedCA", name),
    };
    let trusted_ca = match ca_name {
        "" => String::new(),
        name => Entry::read(pass, kinds::CONFIG_MAP, ca_field, name, proxy::CA_KEY)?.certificates()?,
    };

    let (url_field, options) = match cluster_wide.url.expose() {
        "" => ("Portcullis cluster: spec.providers.proxy.url", own),
        _ => ("Proxy cluster: status.httpsProxy", cluster_wide),
    };
    if !options.url.is_empty() {
        Proxy::parse(options.url.expose()).map_err(|error| format!("{url_field}: {error}"))?;
    }
    Ok(Egress { proxy: options.url, no_proxy: options.no_proxy, trusted_ca })
}
