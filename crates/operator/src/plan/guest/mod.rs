//! Login for a hosted control plane's guest: the usual planner, with the HostedControlPlane in place of the
//! configuration objects.
//!
//! Keys keep their usual namespaces. All of those stand for the control plane's namespace on the management cluster.
//! What is cluster-scoped, or in a namespace that starts with [`GUEST_PREFIX`], is in the guest.

mod kubeconfig;
mod ownership;
mod prerequisites;
mod replicas;

pub use kubeconfig::{KUBECONFIG_KEY, KubeconfigCredentials};
pub use ownership::{other_owner, other_owner_for_provider};
pub use prerequisites::Prerequisites;
pub use replicas::{Token, admin_kubeconfig_key, service_account_key};

use super::bundle::{self, Shelf};
use super::installation::Installation;
use super::management::Orders;
use super::{
    Action, Duty, Memory, Pass, Plan, clients, evidence, front, keys, services, stand_down, webhooks, workload,
};
use crate::snapshot::{Key, Snapshot};
use jiff::Timestamp;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::AuthenticationSpec;
use portcullis_api::hosted::{ControlPlane, LOGIN_ANNOTATION, LOGIN_CONDITION};
use portcullis_api::installation::{Attachment, PortcullisSpec, PortcullisStatus};
use portcullis_api::kinds;
use portcullis_api::meta::{Condition, whole_seconds};
use portcullis_api::unknown_fields::{self, FieldPath};
use portcullis_api::well_known::{API_SERVICE, CONFIG_NAMESPACE, OPERATOR_NAMESPACE, SERVER_NAMESPACE};
use portcullis_health::{Component, Finding, Observations, Reason};
use serde_json::{Value, json};

pub const GUEST_PREFIX: &str = "guest:";
pub const CONTROL_PLANE_NAMESPACES: [&str; 3] = [CONFIG_NAMESPACE, OPERATOR_NAMESPACE, SERVER_NAMESPACE];
const GUEST_SERVER_NAMESPACE: &str = "guest:openshift-authentication";
/// An annotation on the bundle's pointer.
const PROVEN_AT: &str = "portcullis.dev/proven-at";

pub struct Guest<'a> {
    pub control_plane: &'a ControlPlane,
    pub image: &'a str,
    pub prerequisites: &'a Prerequisites,
    pub reported: &'a [Condition],
    /// The answer to `wants_token`.
    pub token: Option<&'a Result<Token, String>>,
}

pub struct GuestPlan {
    pub plan: Plan,
    pub wants_token: bool,
    /// `None` until every input and probe has been heard from.
    pub conditions: Option<Vec<Condition>>,
    pub is_proven: bool,
}

pub fn plan(snapshot: &Snapshot, memory: &Memory, guest: &Guest<'_>, now: Timestamp) -> GuestPlan {
    let mut pass = Pass { is_rationed: true, ..Pass::new(snapshot, memory, now) };
    let authentication =
        AuthenticationSpec { r#type: guest.control_plane.authentication_type.clone(), ..Default::default() };
    let orders = Orders {
        are_known: true,
        has_no_rival: true,
        is_unmanaged: false,
        replicas_are_verbose: false,
        overrides: Vec::new(),
        operator: None,
        authentication,
    };
    let (shelf, mut wants_token) = (bundle::read(&mut pass), false);
    match shelf.as_ref().and_then(|shelf| Some((installation(&mut pass, guest, shelf)?, shelf))) {
        Some((installation, shelf)) if orders.stand_down() => {
            stand_down::plan(&mut pass, &orders, &installation, shelf);
            // Their kubeconfig follows the guest's root even now, or its rotation would wait for ever.
            replicas::credentials(&mut pass, guest, false);
        }
        Some((installation, shelf)) => wants_token = serve(&mut pass, guest, &orders, &installation, shelf),
        None => evidence::report_unprobed(&mut pass),
    }
    // Standing down needs both too: the way into the guest, and a last bundle for the replicas.
    pass.read(&admin_kubeconfig_key(), Component::Installation);
    shelf.iter().for_each(|shelf| replicas::allow_bundles(&mut pass, guest.control_plane, shelf));
    yield_to_rivals(&mut pass);
    let (conditions, is_proven) = weigh(&mut pass, guest, &orders, shelf.as_ref().and_then(|shelf| shelf.pointer));
    GuestPlan { conditions: Some(conditions).filter(|_| pass.is_informed), plan: pass.plan, wants_token, is_proven }
}

fn unknown_fields(guest: &Guest<'_>) -> Vec<FieldPath> {
    let given = guest.control_plane.login.as_deref().and_then(|text| serde_json::from_str::<Value>(text).ok());
    unknown_fields::PORTCULLIS.unknown_in(&json!({"spec": given}))
}

fn configured(guest: &Guest<'_>, unknown_fields: &[FieldPath]) -> Result<PortcullisSpec, String> {
    let control_plane = guest.control_plane;
    let mut spec = json!({
        "deployment": {"image": guest.image, "replicas": if control_plane.is_single_replica { 1 } else { 2 }},
        "apiServers": [control_plane.endpoint()?],
        "apiAudiences": Vec::from_iter(Some(&control_plane.audience).filter(|audience| !audience.is_empty())),
    });
    let fault = |why: String| format!("annotation {LOGIN_ANNOTATION}: {why}");
    let given = serde_json::from_str::<serde_json::Map<_, _>>(control_plane.login.as_deref().unwrap_or("{}"));
    json_patch::merge(&mut spec, &given.map_err(|error| fault(error.to_string()))?.into());
    let spec: PortcullisSpec = serde_json::from_value(spec).map_err(|error| fault(error.to_string()))?;
    match unknown_fields.first() {
        Some(field) => Err(field.to_string()),
        None if spec.attachment != Attachment::Webhook || spec.cluster_version || spec.api_servers.is_empty() => {
            Err("a guest is attached by webhook, needs apiServers, and has no clusterVersion of ours".to_owned())
        }
        None => spec.checked(),
    }
    .map_err(fault)
}

fn proven_at(pointer: Option<&Value>) -> Option<Timestamp> {
    pointer?.pointer("/metadata/annotations")?.get(PROVEN_AT)?.as_str()?.parse().ok()
}

/// While the annotation is invalid the last good one stands in, so that it cannot hold up a revocation.
fn installation<'a>(pass: &mut Pass<'a>, guest: &Guest<'_>, shelf: &Shelf<'_>) -> Option<Installation<'a>> {
    let in_force = shelf.published.as_ref().map(|published| &published.bundle);
    let unknown_fields = unknown_fields(guest);
    let spec = configured(guest, &unknown_fields).map(Some).unwrap_or_else(|fault| {
        pass.report(
            Finding::invalid(Component::Installation, Reason::InstallationInvalid, fault).blocking(in_force.is_none()),
        );
        in_force?.configured.clone()
    })?;
    let enforcers =
        in_force.filter(|bundle| bundle.scopes_enforced).map(|bundle| bundle.installation.api_servers.clone());
    let status = PortcullisStatus {
        scopes_enforced_by: enforcers.unwrap_or_default(),
        proven_at: proven_at(shelf.pointer),
        ..Default::default()
    };
    Some(Installation { object: None, api_servers: spec.api_servers.clone(), spec, status, unknown_fields })
}

/// True if the replicas need a new token.
fn serve<'a>(
    pass: &mut Pass<'a>,
    guest: &Guest<'_>,
    orders: &Orders<'a>,
    installation: &Installation<'a>,
    shelf: &Shelf<'a>,
) -> bool {
    let (spec, published) = (&installation.spec, shelf.published.as_deref());
    let addresses = services::plan(pass, spec);
    let front = front::choose(pass, installation, addresses.load_balancer, published.map(|it| &it.bundle));
    let keys = keys::plan(pass, spec, front.as_ref());
    bundle::plan(pass, shelf, orders, installation, front, &keys);
    let guest_answers = guest.prerequisites.lay(pass);
    let credentials = replicas::credentials(pass, guest, guest_answers);
    let can_start = published.is_some() && credentials.trust_hash.is_some();
    let fleet = workload::plan(pass, spec, can_start, |workload, _| {
        replicas::pods(guest.control_plane, workload, &credentials)
    });
    let Some(published) = published else {
        evidence::report_unprobed(pass);
        return credentials.wants_token;
    };
    let (bundle, caller) = (&published.bundle, keys.webhook_caller.as_ref());
    let health = evidence::weigh(pass, orders, published, &fleet, Duty::Serving);
    let host = api_host(guest.control_plane, bundle);
    if guest_answers {
        let external = json!({"spec": {"type": "ExternalName", "externalName": host}});
        pass.keep(&Key::new(kinds::SERVICE, GUEST_SERVER_NAMESPACE, API_SERVICE), Component::Services, external);
        clients::plan(pass, bundle, health.replica_is_ready);
    }
    webhooks::publish(pass, webhooks::Access::at(bundle, host, caller));
    credentials.wants_token
}

/// Where the guest's API server finds the replicas. It runs in a pod, and so can use the management cluster's DNS.
fn api_host(control_plane: &ControlPlane, bundle: &Bundle) -> String {
    let service = || format!("{API_SERVICE}.{}.svc", control_plane.namespace);
    bundle.installation.replicas.first().map_or_else(service, |replica| front::host_of(&replica.url))
}

fn yield_to_rivals(pass: &mut Pass<'_>) {
    for write in std::mem::take(&mut pass.plan.writes) {
        let key = &write.key;
        let existing = pass.snapshot.observed.get(key).and_then(|observed| observed.objects.as_ref()?.get(key.name()));
        let Some(rival) = existing.and_then(|object| other_owner(object)) else {
            pass.plan.writes.push(write);
            continue;
        };
        pass.findings.retain(|finding| !finding.message.starts_with(&format!("{key} is being ")));
        let message = format!("{key} belongs to {rival}, and is left alone");
        pass.report(Finding::invalid(write.component, Reason::OwnedByAnother, message).blocking(true));
    }
}

/// Says where an object really is.
pub fn with_real_locations(message: &str, namespace: &str) -> String {
    let text = message
        .replace("OAuth cluster: spec.", "spec.configuration.oauth.")
        .replace("OAuth cluster", "spec.configuration.oauth");
    CONTROL_PLANE_NAMESPACES.iter().fold(text, |text, usual| {
        text.replace(&format!(" {usual}/"), &format!(" {namespace}/"))
            .replace(&format!(" in {usual}"), &format!(" in {namespace}"))
    })
}

fn weigh(
    pass: &mut Pass<'_>,
    guest: &Guest<'_>,
    orders: &Orders<'_>,
    pointer: Option<&Value>,
) -> (Vec<Condition>, bool) {
    let mut findings = std::mem::take(&mut pass.findings);
    for finding in &mut findings {
        finding.message = with_real_locations(&finding.message, &guest.control_plane.namespace);
        finding.blocks_login &= !orders.stand_down();
    }
    let bare =
        |it: &Condition| Condition { r#type: it.r#type.trim_start_matches(LOGIN_CONDITION).to_owned(), ..it.clone() };
    let previous: Vec<_> = guest.reported.iter().map(bare).collect();
    let survey = Observations {
        findings: &findings,
        unsupported_overrides: &[],
        was_proven: proven_at(pointer).is_some() || orders.stand_down(),
        previous_summary: &previous,
        previous_nodes: &[],
        probed_at: evidence::fresh(pass).map_or(pass.now, |probes| probes.started),
        now: pass.now,
    };
    let verdict = survey.assess(&pass.memory.start_times);
    let (mut conditions, is_proven) = (verdict.summary(), verdict.is_proven() && pass.is_informed);
    conditions.retain(|condition| condition.r#type != "Upgradeable");
    if let Some(available) = conditions.first_mut().filter(|_| orders.stand_down()) {
        stand_down::announce(orders, available);
    }
    conditions.iter_mut().for_each(|condition| condition.r#type.insert_str(0, LOGIN_CONDITION));
    if let Some(mut pointer) = pointer.filter(|_| is_proven && !survey.was_proven).cloned() {
        json_patch::merge(&mut pointer, &json!({"metadata": {"annotations": {PROVEN_AT: whole_seconds(pass.now)}}}));
        pass.write(&bundle::pointer_key(), Component::Bundle, Action::Put(pointer));
    }
    pass.plan.memory.start_times = verdict.start_times;
    (conditions, is_proven)
}
