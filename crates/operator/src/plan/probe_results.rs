//! Asks for probes, and looks up their results. A result that is too old is treated as missing.

use super::installation::Installation;
use super::pass::Pass;
use crate::probes::{ApiServerResult, Canary, ProbeError, ProbePlan, ProbeResults};
use jiff::SignedDuration;
use portcullis_api::installation::{Attachment, Endpoint};
use portcullis_api::replica::ReplicaStatus;
use portcullis_health::{Component, Finding, Reason};

pub(super) const NOT_PROBED: &str = "it has not been probed lately";
const MAX_AGE: SignedDuration = SignedDuration::from_secs(20);
/// The components that only a probe can check.
pub(super) const PROBED_COMPONENTS: [Component; 3] = [Component::Issuer, Component::WellKnown, Component::Webhooks];

/// Asks for these probes from now on.
pub(super) fn request(pass: &mut Pass<'_>, plan: ProbePlan) {
    pass.plan.probes = Some(plan);
    pass.has_all_inputs &= pass.snapshot.probes.is_some();
}

pub(super) fn recent<'a>(pass: &Pass<'a>) -> Option<&'a ProbeResults> {
    pass.snapshot.probes.as_deref().filter(|results| pass.now.duration_since(results.started).abs() < MAX_AGE)
}

pub(super) fn of_api_server<'a>(pass: &Pass<'a>, server: &Endpoint) -> Option<&'a ApiServerResult> {
    let results = recent(pass)?;
    let position = results.plan.api_servers.iter().position(|probed| probed == server)?;
    results.api_servers.get(position)
}

pub(super) fn of_replica<'a>(pass: &Pass<'a>, replica: &Endpoint) -> Option<&'a Result<ReplicaStatus, ProbeError>> {
    let results = recent(pass)?;
    let position = results.plan.replicas.iter().position(|probed| probed == replica)?;
    results.replicas.get(position)
}

/// The API servers that are known to enforce scopes.
///
/// If an API server cannot be reached, its last result counts. Otherwise one reboot would end every scoped session.
/// OpenShift's API servers all have the same authorizer built in, so there a new one is assumed to enforce scopes if
/// the others do.
pub(super) fn scope_enforcers(pass: &Pass<'_>, installation: &Installation<'_>) -> Vec<Endpoint> {
    // With impersonation the gateway enforces scopes itself, and its answers say nothing about the API servers.
    if installation.spec.attachment == Attachment::Impersonate {
        return Vec::new();
    }
    let was_probed_directly = recent(pass).is_some_and(|results| !results.plan.through_gateway);
    let last_result = |server: &Endpoint| match of_api_server(pass, server) {
        Some(ApiServerResult::Up { canary: Canary::Accepted { enforces_scopes }, .. }) if was_probed_directly => {
            Some(*enforces_scopes)
        }
        _ if installation.status.scopes_enforced_by.contains(server) => Some(true),
        _ => None,
    };
    let known: Vec<bool> = installation.api_servers.iter().filter_map(last_result).collect();
    let assumed = installation.spec.attachment == Attachment::OpenShift && !known.is_empty() && !known.contains(&false);
    installation.api_servers.iter().filter(|server| last_result(server).unwrap_or(assumed)).cloned().collect()
}

/// Reports that there is no bundle to probe with. Whatever stands in the way of the bundle then blocks login.
pub(super) fn report_not_probed(pass: &mut Pass<'_>) {
    for finding in &mut pass.findings {
        if finding.component == Component::Bundle || Component::Bundle.depends_on(finding.component) {
            finding.blocks_login = true;
        }
    }
    pass.report(Finding::waiting(Component::Replicas, Reason::NotProbed, "login cannot be probed yet").blocking(true));
    for component in PROBED_COMPONENTS.into_iter().chain([Component::ApiServices, Component::Clients]) {
        pass.mark_unchecked(component);
    }
}
