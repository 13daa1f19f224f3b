//! The `openshift` attachment: Portcullis in the place of the built-in stack, among the same neighbours.

mod hand_off;
pub(super) mod ingress;
pub(super) mod proxy;
mod route;
pub(super) mod service_ca;

use super::evidence::Health;
use super::webhooks::Access;
use super::{Duty, Pass};
use crate::object::{is_ours, number};
use crate::snapshot::Key;
use portcullis_api::bundle::Bundle;
use portcullis_api::kinds;
use portcullis_api::well_known::{OPENSHIFT_OAUTH, SERVER_NAMESPACE};
use portcullis_health::{Component, Finding, Reason};
use serde_json::json;

pub(super) use route::key as route_key;

/// The built-in stack works meanwhile, so it is replaced only by something that lets the same people in.
pub(super) fn can_take_over(pass: &Pass<'_>, bundle: &Bundle, health: Health) -> bool {
    let stands_in_the_way = |finding: &Finding| match finding.component {
        Component::Providers => {
            ![Reason::HTPasswdLinesSkipped, Reason::IdentityProviderSettingTidied, Reason::TemplateInvalid]
                .contains(&finding.reason)
        }
        other => other == Component::Bundle,
    };
    pass.is_informed
        && health.replica_is_ready
        && bundle.public_certificate.is_some()
        && !pass.findings.iter().any(stands_in_the_way)
}

/// Its pods have a frozen copy of the passwords, and could still issue tokens into our store.
fn stop_built_in_server(pass: &mut Pass<'_>) {
    let key = Key::new(kinds::DEPLOYMENT, SERVER_NAMESPACE, OPENSHIFT_OAUTH);
    let has_our_route = pass.read(&route::key(), Component::Route).present().is_some_and(is_ours);
    let Some(deployment) = pass.read(&key, Component::Route).present().filter(|_| has_our_route) else { return };
    if pass.ensure(&key, Component::Route, &json!({"spec": {"replicas": 0}})).is_some()
        && number(deployment, "/status/replicas") > 0
    {
        pass.report(Finding::waiting(
            Component::Route,
            Reason::BuiltInServerRuns,
            format!("waiting for the pods of {key} to stop"),
        ));
    }
}

pub(super) fn attach(pass: &mut Pass<'_>, bundle: &Bundle, access: Option<Access<'_>>, health: Health, duty: Duty) {
    let is_admitted = route::plan(pass, bundle, health);
    stop_built_in_server(pass);
    route::report_to_ingress(pass, Some(bundle));
    if duty == Duty::Serving {
        hand_off::offer(pass, bundle, access.filter(|_| health.replica_is_ready), is_admitted);
    } else {
        hand_off::withdraw(pass);
    }
}

pub(super) fn detach(pass: &mut Pass<'_>) {
    if hand_off::withdraw(pass) {
        hand_off::remove(pass);
    }
    pass.remove(&route::key(), Component::Route);
    route::report_to_ingress(pass, None);
}
