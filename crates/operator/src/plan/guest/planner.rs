//! The steps of one pass for a guest.

use super::config::{self, Guest};
use super::locations::{GUEST_SERVER_NAMESPACE, admin_kubeconfig_key};
use super::ownership::other_owner;
use super::{replicas, status};
use crate::fields;
use crate::plan::bundle::{self, StoredBundles};
use crate::plan::controls::{Controls, Mode};
use crate::plan::endpoints::host_of;
use crate::plan::installation::Installation;
use crate::plan::memory::Memory;
use crate::plan::pass::{Pass, Plan};
use crate::plan::webhooks::{self, WebhookEndpoint};
use crate::plan::{clients, login_checks, probe_results, server_config, services, stand_down, workload};
use crate::snapshot::{Key, Snapshot};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Service, ServiceSpec};
use portcullis_api::bundle::Bundle;
use portcullis_api::hosted::ControlPlane;
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_api::well_known::API_SERVICE;
use portcullis_health::{Component, Finding, Reason};

pub struct GuestPlan {
    pub plan: Plan,
    /// The caller should request a token for the replicas' service account, and plan again with the result.
    pub wants_token: bool,
    /// This is `None` until every input and probe has given a first result.
    pub conditions: Option<Vec<Condition>>,
    pub is_proven: bool,
}

pub fn plan(snapshot: &Snapshot, memory: &Memory, guest: &Guest<'_>, now: Timestamp) -> GuestPlan {
    let mut pass = Pass { has_tenant_limits: true, ..Pass::new(snapshot, memory, now) };
    let controls = config::controls(guest.control_plane);
    let bundles = bundle::read(&mut pass);
    let mut wants_token = false;
    if let Some(bundles) = &bundles
        && let Some(installation) = config::installation(&mut pass, guest, bundles)
    {
        if controls.must_stand_down() {
            stand_down::plan(&mut pass, &controls, &installation, bundles);
            // The replicas' kubeconfig must still follow the guest's root CA, or a rotation would wait for it for ever.
            replicas::plan_credentials(&mut pass, guest.control_plane, guest.token, false);
        } else {
            wants_token = serve(&mut pass, guest, &controls, &installation, bundles);
        }
    } else {
        probe_results::report_not_probed(&mut pass);
    }
    // These two are needed even to stand down: we must reach the guest, and the replicas must read one last bundle.
    pass.read(&admin_kubeconfig_key(), Component::Installation);
    if let Some(bundles) = &bundles {
        replicas::allow_reading_bundles(&mut pass, guest.control_plane, bundles);
    }
    drop_writes_to_others_objects(&mut pass);

    let pointer = bundles.as_ref().and_then(|bundles| bundles.pointer);
    let (conditions, is_proven) = status::plan(&mut pass, guest, &controls, pointer);
    GuestPlan { conditions: pass.has_all_inputs.then_some(conditions), plan: pass.plan, wants_token, is_proven }
}

/// Returns true if the replicas need a new token.
fn serve(
    pass: &mut Pass<'_>,
    guest: &Guest<'_>,
    controls: &Controls<'_>,
    installation: &Installation<'_>,
    bundles: &StoredBundles<'_>,
) -> bool {
    let control_plane = guest.control_plane;
    let addresses = services::plan(pass, &installation.spec);
    let keys = server_config::plan(pass, controls, installation, bundles, addresses.load_balancer.as_deref());
    let guest_is_ready = guest.prerequisites.plan(pass);
    let credentials = replicas::plan_credentials(pass, control_plane, guest.token, guest_is_ready);
    let can_start = bundles.published.is_some() && credentials.trust_hash.is_some();
    let replicas = workload::plan(pass, &installation.spec, can_start, |workload| {
        let trust_hash = credentials.trust_hash.as_deref().unwrap_or_default();
        replicas::deployment_spec(&control_plane.namespace, workload, trust_hash)
    });
    let Some(published) = bundles.published.as_deref() else {
        probe_results::report_not_probed(pass);
        return credentials.wants_token;
    };

    let bundle = &published.bundle;
    let readiness = login_checks::check(pass, controls, published, &replicas, Mode::Serving);
    let host = api_host(control_plane, bundle);
    if guest_is_ready {
        let key = Key::new(kinds::SERVICE, GUEST_SERVER_NAMESPACE, API_SERVICE);
        pass.ensure_owned(&key, Component::Services, fields::of(&external_name_service(&host)));
        clients::plan(pass, bundle, readiness.replica_is_ready);
    }
    webhooks::publish(pass, WebhookEndpoint::new(bundle, host, keys.webhook_caller.as_ref()));
    credentials.wants_token
}

/// Where the guest's API server finds the replicas. It runs in a pod, and so can use the management cluster's DNS.
fn api_host(control_plane: &ControlPlane, bundle: &Bundle) -> String {
    match bundle.installation.replicas.first() {
        Some(listed) => host_of(&listed.url),
        None => format!("{API_SERVICE}.{}.svc", control_plane.namespace),
    }
}

/// An APIService must name a Service in its own cluster, so the guest gets one that points outside.
fn external_name_service(host: &str) -> Service {
    let spec = ServiceSpec {
        type_: Some("ExternalName".to_owned()),
        external_name: Some(host.to_owned()),
        ..ServiceSpec::default()
    };
    Service { spec: Some(spec), ..Service::default() }
}

fn drop_writes_to_others_objects(pass: &mut Pass<'_>) {
    for write in std::mem::take(&mut pass.plan.writes) {
        let key = &write.key;
        let existing = pass.snapshot.observed.get(key).and_then(|observed| observed.objects.as_ref()?.get(key.name()));
        let Some(owner) = existing.and_then(|object| other_owner(object)) else {
            pass.plan.writes.push(write);
            continue;
        };
        // The write will not be made, so it must not be reported as in progress.
        let subject = Some(key.to_string());
        pass.findings.retain(|finding| finding.subject != subject);
        let message = format!("{key} belongs to {owner}, and is left alone");
        pass.report(Finding::invalid(write.component, Reason::OwnedByAnother, message).blocking(true));
    }
}
