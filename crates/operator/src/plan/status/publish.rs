//! Assesses the findings, and writes the result to each object that holds a part of our status.

use super::{cluster_operator, cluster_version, console_operator, events};
use crate::object::number;
use crate::plan::controls::{Controls, Mode};
use crate::plan::installation::{self, Installation};
use crate::plan::memory::PublishedBundle;
use crate::plan::pass::Pass;
use crate::plan::write::Event;
use crate::plan::{console, probe_results, stand_down};
use crate::snapshot::Key;
use portcullis_api::config::section;
use portcullis_api::installation::PortcullisStatus;
use portcullis_api::kinds;
use portcullis_api::meta::whole_seconds;
use portcullis_api::status::{ClusterOperatorStatus, OperandVersion, OperatorStatus};
use portcullis_health::{Component, Finding, Observations, StartTimes};
use serde_json::{Value, json};

/// The status that is published now. It is read from OpenShift's kinds if the cluster has them, because they outlast the
/// deletion of `Portcullis/cluster`.
struct Published<'a> {
    cluster_operator: Option<&'a Value>,
    summary: ClusterOperatorStatus,
    details: OperatorStatus,
}

/// Whether the cluster has both of OpenShift's kinds for status, or `None` while that is unknown.
pub(in crate::plan) fn has_openshift_kinds(pass: &mut Pass<'_>) -> Option<bool> {
    let [summary, details] =
        [kinds::CLUSTER_OPERATOR, kinds::OPERATOR].map(|kind| pass.has_crd(kind, Component::Management));
    Some(summary? && details?)
}

fn has_cluster_operators(pass: &mut Pass<'_>) -> Option<bool> {
    pass.has_crd(kinds::CLUSTER_OPERATOR, Component::Management)
}

/// Returns `None` while no status may be written.
fn read_published<'a>(pass: &mut Pass<'a>, controls: &Controls<'_>, own: &PortcullisStatus) -> Option<Published<'a>> {
    let mut published = Published {
        cluster_operator: None,
        summary: ClusterOperatorStatus { conditions: own.conditions.clone(), ..ClusterOperatorStatus::default() },
        details: OperatorStatus { conditions: own.parts.clone(), ..OperatorStatus::default() },
    };
    if !own.version.is_empty() {
        published.summary.versions.push(OperandVersion { name: "operator".to_owned(), version: own.version.clone() });
    }
    if has_cluster_operators(pass)? {
        let object = cluster_operator::read_or_create(pass)?;
        pass.plan.has_cluster_operator = true;
        published.cluster_operator = Some(object);
        published.summary = section(object, "status").unwrap_or_default();
    }
    if let Some(operator) = controls.operator {
        published.details = section(operator, "status").unwrap_or_default();
    }
    pass.has_all_inputs.then_some(published)
}

pub(in crate::plan) fn plan(
    pass: &mut Pass<'_>,
    controls: &Controls<'_>,
    installation: Option<&Installation<'_>>,
    published: Option<&PublishedBundle>,
    mode: Mode,
) {
    let mut console = None;
    if has_cluster_operators(pass) == Some(true)
        && let Some(installation) = installation
    {
        if installation.spec.cluster_version {
            cluster_version::plan(pass, &installation.spec);
        }
        if console::is_ours_to_run(pass, &installation.spec) {
            console = console_operator::read_or_create(pass);
        }
    }
    let object = match installation {
        Some(installation) => installation.object,
        None => pass.read(&installation::key(), Component::Installation).present(),
    };
    let own = own_status(object);
    let Some(Published { cluster_operator, summary: previous, details: previous_details }) =
        read_published(pass, controls, &own)
    else {
        return;
    };
    // This time is kept in two objects. If it were lost with one of them, the rules of a first install would apply
    // again, and a single missing API server would count as an outage.
    let mut proven_at = own.proven_at.or(cluster_operator::proven_at(&previous));

    let console_findings = take_console_findings(pass);
    let mut findings = std::mem::take(&mut pass.findings);
    if mode != Mode::Serving {
        for finding in &mut findings {
            finding.blocks_login = false;
        }
    }
    let probed_at = match probe_results::recent(pass) {
        Some(results) if pass.plan.probes.is_some() => results.started,
        _ => pass.now,
    };
    let observations = Observations {
        findings: &findings,
        unsupported_overrides: &controls.unsupported_overrides,
        was_proven: proven_at.is_some() || mode != Mode::Serving,
        previous_summary: &previous.conditions,
        previous_nodes: &previous_details.conditions,
        probed_at,
        now: pass.now,
    };
    let assessment = observations.assess(&pass.memory.start_times);

    let mut conditions = assessment.summary();
    if mode == Mode::StoodDown {
        stand_down::explain_in_conditions(controls, &mut conditions);
        proven_at = None;
    } else if mode == Mode::Serving && assessment.is_proven() {
        proven_at.get_or_insert(whole_seconds(pass.now));
    }
    // A version is published only once every replica runs it.
    let versions = match mode {
        Mode::Serving if assessment.is_proven() => {
            at_this_release(pass, &["operator", "oauth-apiserver", "oauth-openshift"])
        }
        Mode::StoodDown if assessment.is_proven() => at_this_release(pass, &["operator"]),
        _ => previous.versions.clone(),
    };
    let summary = ClusterOperatorStatus {
        extension: Some(cluster_operator::extension(&conditions, proven_at)),
        conditions,
        versions,
        related_objects: cluster_operator::related_objects(installation, mode),
    };
    let details = OperatorStatus {
        conditions: assessment.nodes(&pass.components),
        ready_replicas: pass.ready_replicas,
        version: summary.version_of("operator").unwrap_or_default().to_owned(),
        ..OperatorStatus::default()
    };

    let established = match installation {
        Some(installation) => {
            let serving = if mode == Mode::StoodDown { None } else { published };
            PortcullisStatus { proven_at, members: pass.members.clone(), ..established(pass, installation, serving) }
        }
        None => own.clone(),
    };
    let events = if cluster_operator.is_some() { Vec::new() } else { events::of(&previous, &summary) };
    // The ClusterOperator's summary is written last, so that whoever acts on it finds the details already there.
    write_own(pass, object, &own, with_conditions(established, &summary, &details), events);
    write_operator(pass, controls, &previous_details, details);
    if let Some(console) = console {
        console_operator::write(pass, console, &console_findings, &summary);
    }
    if let Some(object) = cluster_operator {
        cluster_operator::write(pass, object, &previous, &summary);
    }
    pass.plan.memory.start_times = assessment.start_times;
    pass.plan.status_as_of = Some(probed_at);
}

/// Turns every condition Unknown, and changes nothing else.
pub(in crate::plan) fn plan_unmanaged(pass: &mut Pass<'_>, controls: &Controls<'_>) {
    pass.plan.writes.clear();
    pass.plan.memory.start_times = StartTimes::default();
    let console = if has_cluster_operators(pass) == Some(true) { console_operator::read(pass) } else { None };
    let object = pass.read(&installation::key(), Component::Installation).present();
    let own = own_status(object);
    let Some(Published { cluster_operator, summary: previous, details: previous_details }) =
        read_published(pass, controls, &own)
    else {
        return;
    };

    let conditions = portcullis_health::unmanaged(&previous_details.conditions, pass.now);
    let details = OperatorStatus { conditions, ..previous_details.clone() };
    let conditions = portcullis_health::unmanaged(&previous.conditions, pass.now);
    let extension = Some(cluster_operator::extension(&conditions, cluster_operator::proven_at(&previous)));
    let summary = ClusterOperatorStatus { conditions, extension, ..previous.clone() };

    write_own(pass, object, &own, with_conditions(own.clone(), &summary, &details), Vec::new());
    write_operator(pass, controls, &previous_details, details);
    if let Some(console) = console {
        console_operator::write(pass, console, &[], &summary);
    }
    if let Some(object) = cluster_operator {
        cluster_operator::write(pass, object, &previous, &summary);
    }
    pass.plan.status_as_of = Some(pass.now);
}

/// The console has a ClusterOperator of its own, so its findings do not count for login.
fn take_console_findings(pass: &mut Pass<'_>) -> Vec<Finding> {
    pass.components.remove(&Component::Console);
    pass.findings.extract_if(.., |finding| finding.component == Component::Console).collect()
}

fn at_this_release(pass: &Pass<'_>, operands: &[&str]) -> Vec<OperandVersion> {
    let release = &pass.environment().release;
    operands.iter().map(|&name| OperandVersion { name: name.to_owned(), version: release.clone() }).collect()
}

fn own_status(object: Option<&Value>) -> PortcullisStatus {
    object.and_then(|object| section(object, "status").ok()).unwrap_or_default()
}

fn write_operator(pass: &mut Pass<'_>, controls: &Controls<'_>, previous: &OperatorStatus, mut status: OperatorStatus) {
    let Some(object) = controls.operator else { return };
    status.observed_generation = number(object, "/metadata/generation");
    if status == *previous {
        return;
    }
    // OpenShift's schema refuses to lose some of the built-in operator's fields, so ours are merged into what is there.
    // An empty version is not serialized, so the old one is removed first.
    let mut merged = object["status"].clone();
    json_patch::merge(&mut merged, &json!({"version": null}));
    json_patch::merge(&mut merged, &json!(status));
    pass.write_status(&Key::singleton(kinds::OPERATOR), Component::Management, object, merged);
}

fn established(
    pass: &Pass<'_>,
    installation: &Installation<'_>,
    serving: Option<&PublishedBundle>,
) -> PortcullisStatus {
    let mut status = PortcullisStatus {
        expected_api_servers: installation.api_servers.iter().map(|server| server.name.clone()).collect(),
        scopes_enforced_by: probe_results::scope_enforcers(pass, installation),
        ..PortcullisStatus::default()
    };
    if let Some(PublishedBundle { bundle, .. }) = serving {
        status.issuer.clone_from(&bundle.installation.issuer);
        status.gateway.clone_from(&bundle.installation.gateway);
        let clients_need_our_authority =
            bundle.public_certificate.is_none() && bundle.installation.exposure().is_some();
        if clients_need_our_authority {
            status.certificate_authority.clone_from(&bundle.authority);
        }
    }
    status
}

fn with_conditions(
    own: PortcullisStatus,
    summary: &ClusterOperatorStatus,
    details: &OperatorStatus,
) -> PortcullisStatus {
    PortcullisStatus {
        conditions: summary.conditions.clone(),
        message: portcullis_health::headline(&summary.conditions).unwrap_or_default(),
        parts: details.conditions.clone(),
        version: summary.version_of("operator").unwrap_or_default().to_owned(),
        ..own
    }
}

fn write_own(
    pass: &mut Pass<'_>,
    object: Option<&Value>,
    previous: &PortcullisStatus,
    status: PortcullisStatus,
    events: Vec<Event>,
) {
    if let Some(object) = object
        && status != *previous
    {
        pass.write_status(&installation::key(), Component::Installation, object, json!(status)).events = events;
    }
}
