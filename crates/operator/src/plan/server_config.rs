//! Gathers everything that the replicas need into a bundle, and publishes it.

use super::bundle::{self, StoredBundles};
use super::controls::Controls;
use super::endpoints::{self, PublicEndpoints};
use super::installation::Installation;
use super::keys::{self, Keys};
use super::pass::Pass;
use super::{openshift, probe_results, providers, signing_keys, status, workload};
use portcullis_api::Secret;
use portcullis_api::bundle::{Bundle, FORMAT};
use portcullis_api::installation::{Attachment, PortcullisSpec};
use portcullis_api::well_known::DEFAULT_AUDIENCE;

const MAX_PREVIOUS_SEALING_KEYS: usize = 4;

/// Returns the keys, which kube-apiserver's webhook files need too.
pub(super) fn plan(
    pass: &mut Pass<'_>,
    controls: &Controls<'_>,
    installation: &Installation<'_>,
    bundles: &StoredBundles<'_>,
    load_balancer: Option<&str>,
) -> Keys {
    let current = bundles.current();
    let current_endpoints = current.map(PublicEndpoints::in_bundle);
    let new_endpoints = if installation.spec.attachment == Attachment::OpenShift {
        openshift::ingress::choose_endpoints(pass, &installation.spec, current_endpoints.as_ref())
    } else {
        endpoints::choose(pass, installation, load_balancer, current_endpoints.as_ref())
    };
    let endpoints = new_endpoints.or(current_endpoints);
    let keys = keys::plan(pass, &installation.spec, endpoints.as_ref());
    if let Some(bundle) = build(pass, controls, installation, current, endpoints, &keys) {
        bundle::publish(pass, bundles, bundle);
    }
    keys
}

/// Starts from the `current` bundle, so that whatever is broken keeps its last good value. Returns `None` while
/// something that a replica needs is missing.
fn build(
    pass: &mut Pass<'_>,
    controls: &Controls<'_>,
    installation: &Installation<'_>,
    current: Option<&Bundle>,
    endpoints: Option<PublicEndpoints>,
    keys: &Keys,
) -> Option<Bundle> {
    let mut bundle = current.cloned().unwrap_or_default();
    if !bundle.has_old_replicas() || workload::all_are_upgraded(pass, &installation.spec) {
        bundle.format = FORMAT;
    }
    bundle.configured = Some(installation.spec.clone());
    bundle.stood_down = false;
    bundle.verbose = controls.replicas_are_verbose;
    // These steps come before any early return, so that their inputs are watched from the first pass.
    let providers_are_known = providers::configure(pass, &mut bundle, installation);
    providers::name_the_source(pass, &bundle);
    if let Some(has_kinds) = status::has_openshift_kinds(pass) {
        bundle.lacks_status_kinds = !has_kinds;
    }
    if let Some(signing_keys) = signing_keys::plan(pass) {
        bundle.signing_keys = signing_keys;
    }
    let openshift_is_known = openshift::configure(pass, &mut bundle, installation);
    set_sealing_key(&mut bundle, keys.sealing.clone()?);

    let PublicEndpoints { issuer, gateway, certificate } = endpoints?;
    let resolved_spec = PortcullisSpec {
        issuer,
        gateway,
        deployment: workload::with_api_port(pass, &installation.spec, current),
        api_servers: installation.api_servers.clone(),
        api_audiences: audiences(pass, controls, &installation.spec),
        ..installation.spec.clone()
    };
    // New addresses wait for a certificate that covers them. One that cannot be renewed holds up nothing else.
    let hosts = |spec: &PortcullisSpec| keys::serving_hosts(spec, &spec.issuer, &spec.gateway);
    if keys.serving.is_some() || hosts(&resolved_spec) == hosts(&bundle.installation) {
        bundle.installation = resolved_spec;
        bundle.public_certificate = certificate;
    }
    bundle.beside_another_login =
        pass.environment().is_guest && bundle.installation.attachment == Attachment::Impersonate;
    if let Some(serving) = &keys.serving {
        bundle.authority.clone_from(&serving.authority);
        bundle.serving_certificate.clone_from(&serving.pair.certificate);
        bundle.serving_key = serving.pair.key.as_str().into();
    }
    if let Some(caller) = &keys.webhook_caller {
        bundle.webhook_authority.clone_from(&caller.authority);
    } else if !keys::issues_webhook_caller(pass, &installation.spec) {
        bundle.webhook_authority.clear();
    }
    // Only the expected API servers have been checked, and the bundle may have kept its old list above.
    let enforcers = probe_results::scope_enforcers(pass, installation);
    bundle.scopes_enforced = enforcers == installation.api_servers && enforcers == bundle.installation.api_servers;

    let is_complete = providers_are_known && openshift_is_known && !bundle.serving_key.is_empty();
    is_complete.then_some(bundle)
}

/// TOTP secrets are sealed too, so the replicas need the old key until they have sealed those again.
fn set_sealing_key(bundle: &mut Bundle, key: Secret) {
    let old_key = std::mem::replace(&mut bundle.sealing_key, key);
    let previous = &mut bundle.previous_sealing_keys;
    previous.insert(0, old_key);
    previous.retain(|key| !key.is_empty() && *key != bundle.sealing_key);
    previous.truncate(MAX_PREVIOUS_SEALING_KEYS);
}

fn audiences(pass: &Pass<'_>, controls: &Controls<'_>, spec: &PortcullisSpec) -> Vec<String> {
    if !spec.api_audiences.is_empty() {
        return spec.api_audiences.clone();
    }
    let mut audiences = pass.environment().audiences.clone();
    if audiences.is_empty() {
        audiences.push(DEFAULT_AUDIENCE.to_owned());
    }
    // While OpenShift changes its service account issuer, an API server may ask for the old one or the new.
    let issuer = &controls.authentication.service_account_issuer;
    if !issuer.is_empty() && !audiences.contains(issuer) {
        audiences.push(issuer.clone());
    }
    audiences
}
