//! Writes what the pass found. Nothing is written until every input has been heard from.

mod cluster_operator;
mod cluster_version;
mod console_operator;

use super::bundle::Published;
use super::installation::{self, Installation};
use super::management::Orders;
use super::{Duty, Pass, console, evidence, stand_down};
use crate::object::number;
use crate::snapshot::Key;
use jiff::Timestamp;
use portcullis_api::config::section;
use portcullis_api::installation::PortcullisStatus;
use portcullis_api::kinds;
use portcullis_api::meta::whole_seconds;
use portcullis_api::status::{ClusterOperatorStatus, OperandVersion, OperatorStatus};
use portcullis_health::{Component, Finding, Observations};
use serde_json::json;

const OPERANDS: [&str; 3] = ["operator", "oauth-apiserver", "oauth-openshift"];

pub(super) fn plan(
    pass: &mut Pass<'_>,
    orders: &Orders<'_>,
    installation: Option<&Installation<'_>>,
    published: Option<&Published>,
    duty: Duty,
) {
    if let Some(installation) = installation.filter(|installation| installation.spec.cluster_version) {
        cluster_version::plan(pass, &installation.spec);
    }
    let runs_console = installation.is_some_and(|installation| console::is_ours_to_run(pass, &installation.spec));
    let console = runs_console.then(|| console_operator::read(pass, true)).flatten();
    let Some((object, previous)) = cluster_operator::read(pass) else { return };
    let previous_nodes = operator_status(orders);
    // Kept in two objects, so that deleting either does not make an outage of one missing API server.
    let proven_at = previous.extension.as_ref().and_then(|extension| extension.proven_at);
    let proven_at = installation.and_then(|installation| installation.status.proven_at).or(proven_at);

    let is_consoles = |finding: &Finding| finding.component == Component::Console;
    let (of_console, mut findings): (Vec<_>, Vec<_>) =
        std::mem::take(&mut pass.findings).into_iter().partition(is_consoles);
    pass.components.remove(&Component::Console);
    findings.iter_mut().for_each(|finding| finding.blocks_login &= duty == Duty::Serving);
    let probed = evidence::fresh(pass).filter(|_| pass.plan.probes.is_some()).map_or(pass.now, |probes| probes.started);
    let survey = Observations {
        findings: &findings,
        unsupported_overrides: &orders.overrides,
        was_proven: proven_at.is_some() || duty != Duty::Serving,
        previous_summary: &previous.conditions,
        previous_nodes: &previous_nodes.conditions,
        probed_at: probed,
        now: pass.now,
    };
    let verdict = survey.assess(&pass.memory.start_times);
    // A version is published only once every replica runs it.
    let at_this_release = |names: &[&str]| {
        let version = &pass.environment().release;
        names.iter().map(|&name| OperandVersion { name: name.to_owned(), version: version.clone() }).collect()
    };
    let (proven_at, versions) = match (duty, verdict.is_proven()) {
        (Duty::Serving, true) => (proven_at.or(Some(whole_seconds(pass.now))), at_this_release(&OPERANDS)),
        (Duty::StoodDown, true) => (None, at_this_release(&OPERANDS[..1])),
        (Duty::StoodDown, false) => (None, previous.versions.clone()),
        _ => (proven_at, previous.versions.clone()),
    };
    let mut conditions = verdict.summary();
    if let Some(available) = conditions.first_mut().filter(|_| duty == Duty::StoodDown) {
        stand_down::announce(orders, available);
    }
    let status = cluster_operator::status(conditions, versions, proven_at, installation, duty);

    // The details go first, so that whoever acts on the summary finds them.
    if let Some(installation) = installation {
        write_installation(pass, installation, published.filter(|_| duty != Duty::StoodDown), proven_at);
    }
    let version = status.version_of(OPERANDS[0]).unwrap_or_default().to_owned();
    let (conditions, ready_replicas) = (verdict.nodes(&pass.components), pass.ready_replicas);
    write_operator(pass, orders, OperatorStatus { conditions, ready_replicas, version, ..OperatorStatus::default() });
    if let Some(console) = console {
        console_operator::write(pass, console, &of_console, &status);
    }
    cluster_operator::write(pass, object, &previous, &status);
    pass.plan.memory.start_times = verdict.start_times;
    pass.plan.status_as_of = Some(probed);
}

pub(super) fn plan_unmanaged(pass: &mut Pass<'_>, orders: &Orders<'_>) {
    pass.plan.writes.clear();
    pass.plan.memory.start_times = Default::default();
    let console = console_operator::read(pass, false);
    let Some((object, previous)) = cluster_operator::read(pass) else { return };
    let nodes = operator_status(orders);
    let conditions = portcullis_health::unmanaged(&nodes.conditions, pass.now);
    write_operator(pass, orders, OperatorStatus { conditions, ..nodes });
    let conditions = portcullis_health::unmanaged(&previous.conditions, pass.now);
    let extension =
        cluster_operator::extension(&conditions, previous.extension.as_ref().and_then(|kept| kept.proven_at));
    let status = ClusterOperatorStatus { conditions, extension, ..previous.clone() };
    if let Some(console) = console {
        console_operator::write(pass, console, &[], &status);
    }
    cluster_operator::write(pass, object, &previous, &status);
    pass.plan.status_as_of = Some(pass.now);
}

fn operator_status(orders: &Orders<'_>) -> OperatorStatus {
    orders.operator.and_then(|object| section(object, "status").ok()).unwrap_or_default()
}

fn write_operator(pass: &mut Pass<'_>, orders: &Orders<'_>, status: OperatorStatus) {
    let Some(object) = orders.operator else { return };
    let status = OperatorStatus { observed_generation: number(object, "/metadata/generation"), ..status };
    if status != operator_status(orders) {
        // OpenShift's schema refuses to lose some of the built-in operator's fields.
        let mut merged = object["status"].clone();
        json_patch::merge(&mut merged, &json!({"version": null}));
        json_patch::merge(&mut merged, &json!(status));
        pass.write_status(&Key::singleton(kinds::OPERATOR), Component::Management, object, merged);
    }
}

fn write_installation(
    pass: &mut Pass<'_>,
    installation: &Installation<'_>,
    published: Option<&Published>,
    proven_at: Option<Timestamp>,
) {
    let in_force = published.map(|published| &published.bundle);
    let own_authority =
        in_force.filter(|bundle| bundle.public_certificate.is_none() && bundle.installation.exposure().is_some());
    let status = PortcullisStatus {
        issuer: in_force.map(|bundle| bundle.installation.issuer.clone()).unwrap_or_default(),
        gateway: in_force.map(|bundle| bundle.installation.gateway.clone()).unwrap_or_default(),
        certificate_authority: own_authority.map(|bundle| bundle.authority.clone()).unwrap_or_default(),
        expected_api_servers: installation.api_servers.iter().map(|server| server.name.clone()).collect(),
        scopes_enforced_by: evidence::scope_enforcers(pass, installation),
        proven_at,
    };
    if let Some(object) = installation.object.filter(|_| status != installation.status) {
        pass.write_status(&installation::key(), Component::Installation, object, json!(status));
    }
}
