//! The passthrough Route, its admission, and our entry in the status of `Ingress/cluster`.

use super::ingress::{config_key, default_host, is_our_entry};
use crate::object::{condition, items, text};
use crate::plan::endpoints::host_of;
use crate::plan::pass::Pass;
use crate::plan::pods::ISSUER;
use crate::snapshot::Key;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::section;
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_api::well_known::{OPENSHIFT_OAUTH, OPERATOR, OPERATOR_NAMESPACE, SERVER, SERVER_NAMESPACE};
use portcullis_health::{Component, DEGRADED, Finding, PROGRESSING, Reason, login_condition};
use serde_json::{Value, json};

pub(in crate::plan) fn key() -> Key {
    Key::new(kinds::ROUTE, SERVER_NAMESPACE, OPENSHIFT_OAUTH)
}

/// Returns true if a router has admitted the Route for the issuer's host. Until then login is blocked, unless the
/// issuer answers all the same.
pub(super) fn plan(pass: &mut Pass<'_>, bundle: &Bundle, issuer_answers: bool) -> bool {
    let host = host_of(&bundle.installation.issuer);
    let spec = json!({
        "host": host,
        "to": {"kind": "Service", "name": SERVER},
        "port": {"targetPort": ISSUER},
        "tls": {"termination": "passthrough", "insecureEdgeTerminationPolicy": "Redirect"},
        "alternateBackends": null,
    });
    let Some(route) = pass.ensure_owned(&key(), Component::Route, json!({"spec": spec})) else {
        for finding in &mut pass.findings {
            if finding.component == Component::Route {
                finding.blocks_login = !issuer_answers;
            }
        }
        return false;
    };
    let Err(finding) = check_admission(route, &host) else { return true };
    pass.report(finding.blocking(!issuer_answers));
    false
}

/// Each router reports for itself, and one that admits the Route is enough.
fn check_admission(route: &Value, host: &str) -> Result<(), Finding> {
    let key = key();
    let routers = items(route, "/status/ingress").iter().filter(|router| router["host"] == host);
    let admissions: Vec<_> = routers.filter_map(|router| condition(router, "/conditions", "Admitted")).collect();
    if admissions.iter().any(|admission| admission["status"] == "True") {
        return Ok(());
    }
    if let Some(refusal) = admissions.iter().find(|admission| admission["status"] == "False") {
        let why = format!("{}: {}", text(refusal, "/reason"), text(refusal, "/message"));
        let message = format!("the router refuses {key} for {host}: {why}");
        return Err(Finding::invalid(Component::Route, Reason::RouteNotAdmitted, message));
    }
    let message = format!("waiting for a router to admit {key} for {host}");
    Err(Finding::waiting(Component::Route, Reason::RouteNotAdmitted, message))
}

/// The ingress operator accepts an entry of `spec.componentRoutes` only if the status lists it. Without a `bundle`,
/// our entry is removed.
pub(super) fn update_ingress_status(pass: &mut Pass<'_>, bundle: Option<&Bundle>) {
    let Some(config) = pass.read(&config_key(), Component::IngressConfig).present() else { return };
    if !pass.has_all_inputs {
        return;
    }
    let mut entries = items(config, "/status/componentRoutes").to_vec();
    let position = entries.iter().position(is_our_entry);
    let previous = position.map(|position| entries.remove(position));
    let wanted = bundle.and_then(|bundle| status_entry(pass, bundle, config, previous.as_ref()));
    if wanted == previous {
        return;
    }
    entries.extend(wanted);
    let mut status = config["status"].clone();
    json_patch::merge(&mut status, &json!({"componentRoutes": entries}));
    pass.write_status(&config_key(), Component::IngressConfig, config, status);
}

fn status_entry(pass: &Pass<'_>, bundle: &Bundle, config: &Value, previous: Option<&Value>) -> Option<Value> {
    let earlier: Vec<Condition> = previous.and_then(|entry| section(entry, "conditions").ok()).unwrap_or_default();
    let conditions = conditions(&pass.findings).map(|condition| condition.with_transition_time(&earlier, pass.now));
    let route = json!({
        "group": kinds::ROUTE.group,
        "resource": kinds::ROUTE.plural,
        "namespace": SERVER_NAMESPACE,
        "name": OPENSHIFT_OAUTH,
    });
    Some(json!({
        "namespace": SERVER_NAMESPACE,
        "name": OPENSHIFT_OAUTH,
        "defaultHostname": default_host(config)?,
        "currentHostnames": [host_of(&bundle.installation.issuer)],
        "consumingUsers": [format!("system:serviceaccount:{OPERATOR_NAMESPACE}:{OPERATOR}")],
        "relatedObjects": [route],
        "conditions": conditions,
    }))
}

fn conditions(findings: &[Finding]) -> [Condition; 2] {
    let problem_with = |component: Component, reason: Reason| {
        let finding = findings.iter().find(|finding| finding.component == component)?;
        Some((reason, finding.line()))
    };
    let awaited = problem_with(Component::Route, Reason::RouteNotAdmitted)
        .or_else(|| problem_with(Component::Issuer, Reason::ErrorReachingOutToService));
    let fault = problem_with(Component::CustomRoute, Reason::CustomRouteError);
    [login_condition(PROGRESSING, false, awaited), login_condition(DEGRADED, false, fault)]
}
