//! The passthrough Route, its admission, and our entry in the status of `Ingress/cluster`.

use super::ingress::{config_key, default_host, is_our_entry};
use crate::object::{condition, items, text};
use crate::plan::Pass;
use crate::plan::evidence::Health;
use crate::plan::front::host_of;
use crate::plan::pods::ISSUER;
use crate::snapshot::Key;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::section;
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_api::well_known::{OPENSHIFT_OAUTH, OPERATOR, OPERATOR_NAMESPACE, SERVER, SERVER_NAMESPACE};
use portcullis_health::{Component, Finding, Reason};
use serde_json::{Value, json};

pub(in crate::plan) fn key() -> Key {
    Key::new(kinds::ROUTE, SERVER_NAMESPACE, OPENSHIFT_OAUTH)
}

/// True if a router has admitted it for the issuer's host.
pub(super) fn plan(pass: &mut Pass<'_>, bundle: &Bundle, health: Health) -> bool {
    let (key, host) = (key(), host_of(&bundle.installation.issuer));
    let spec = json!({
        "host": host,
        "to": {"kind": "Service", "name": SERVER},
        "port": {"targetPort": ISSUER},
        "tls": {"termination": "passthrough", "insecureEdgeTerminationPolicy": "Redirect"},
        "alternateBackends": null,
    });
    let Some(route) = pass.keep(&key, Component::Route, json!({"spec": spec})) else {
        let in_the_way = pass.findings.iter_mut().filter(|finding| finding.component == Component::Route);
        in_the_way.for_each(|finding| finding.blocks_login = !health.issuer_answers);
        return false;
    };
    let entries = items(route, "/status/ingress").iter().filter(|entry| entry["host"] == *host);
    let verdicts: Vec<_> = entries.filter_map(|entry| condition(entry, "/conditions", "Admitted")).collect();
    if verdicts.iter().any(|verdict| verdict["status"] == "True") {
        return true;
    }
    let finding = match verdicts.iter().find(|verdict| verdict["status"] == "False") {
        Some(refusal) => {
            let (reason, why) = (text(refusal, "/reason"), text(refusal, "/message"));
            Finding::invalid(
                Component::Route,
                Reason::RouteNotAdmitted,
                format!("the router refuses {key} for {host}: {reason}: {why}"),
            )
        }
        None => Finding::waiting(
            Component::Route,
            Reason::RouteNotAdmitted,
            format!("waiting for a router to admit {key} for {host}"),
        ),
    };
    pass.report(finding.blocking(!health.issuer_answers));
    false
}

/// The ingress operator takes a `componentRoutes` entry for valid only if it is listed here. `None` removes ours.
pub(super) fn report_to_ingress(pass: &mut Pass<'_>, bundle: Option<&Bundle>) {
    let Some(config) = pass.read(&config_key(), Component::IngressConfig).present().filter(|_| pass.is_informed) else {
        return;
    };
    let mut entries = items(config, "/status/componentRoutes").to_vec();
    let position = entries.iter().position(is_our_entry);
    let previous = position.map(|position| entries.remove(position));
    let ours = bundle.zip(default_host(config)).map(|(bundle, default_host)| {
        let earlier: Vec<Condition> = previous.as_ref().and_then(|entry| section(entry, "conditions").ok()).unwrap_or_default();
        json!({
            "namespace": SERVER_NAMESPACE,
            "name": OPENSHIFT_OAUTH,
            "defaultHostname": default_host,
            "currentHostnames": [host_of(&bundle.installation.issuer)],
            "consumingUsers": [format!("system:serviceaccount:{OPERATOR_NAMESPACE}:{OPERATOR}")],
            "relatedObjects": [{"group": kinds::ROUTE.group, "resource": kinds::ROUTE.plural, "namespace": SERVER_NAMESPACE, "name": OPENSHIFT_OAUTH}],
            "conditions": conditions(&pass.findings).map(|condition| condition.with_transition_time(&earlier, pass.now)),
        })
    });
    if ours != previous {
        entries.extend(ours);
        let mut status = json!({});
        json_patch::merge(&mut status, config.get("status").unwrap_or(&json!({})));
        json_patch::merge(&mut status, &json!({"componentRoutes": Value::from(entries)}));
        pass.write_status(&config_key(), Component::IngressConfig, config, status);
    }
}

fn conditions(findings: &[Finding]) -> [Condition; 2] {
    let first = |kind, causes: &[(Component, Reason)]| {
        let found = causes.iter().find_map(|&(component, reason)| {
            let finding = findings.iter().find(|finding| finding.component == component)?;
            Some((reason, finding.line()))
        });
        portcullis_health::login_condition(kind, false, found)
    };
    [
        first(
            "Progressing",
            &[(Component::Route, Reason::RouteNotAdmitted), (Component::Issuer, Reason::ErrorReachingOutToService)],
        ),
        first("Degraded", &[(Component::CustomRoute, Reason::CustomRouteError)]),
    ]
}
