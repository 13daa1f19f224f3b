//! Turns probe results into findings. A result that is missing or old counts as a failure.

use super::Pass;
use super::bundle::Published;
use super::installation::Installation;
use crate::snapshot::{ProbePlan, Probes, Proof};
use jiff::SignedDuration;
use portcullis_api::config::Endpoint;
use portcullis_api::well_known::VERSION;
use portcullis_health::{Component, Finding};

const EVIDENCE_LIFETIME: SignedDuration = SignedDuration::from_secs(20);
const UNPROBED: &str = "it has not been probed lately";

fn fresh<'a>(pass: &Pass<'a>) -> Option<&'a Probes> {
    pass.snapshot.probes.as_ref().filter(|probes| pass.now.duration_since(probes.started).abs() < EVIDENCE_LIFETIME)
}

fn result_for<'a, T>(wanted: &Endpoint, probed: &[Endpoint], results: &'a [T]) -> Option<&'a T> {
    results.get(probed.iter().position(|endpoint| endpoint == wanted)?)
}

fn proof_for<'a>(pass: &Pass<'a>, server: &Endpoint) -> Option<&'a Proof> {
    fresh(pass).and_then(|probes| result_for(server, &probes.plan.api_servers, &probes.api_servers))
}

/// An API server that cannot be reached keeps its standing, or one reboot would end every scoped session.
pub(super) fn scope_enforcers(pass: &Pass<'_>, installation: &Installation<'_>) -> Vec<Endpoint> {
    let enforces = |server: &&Endpoint| match proof_for(pass, server) {
        Some(Proof::Authenticated { enforces_scopes }) => *enforces_scopes,
        _ => installation.status.scopes_enforced_by.contains(server),
    };
    installation.spec.api_servers.iter().filter(enforces).cloned().collect()
}

/// Plans the next probes and reports on the last. True if a replica is ready.
pub(super) fn weigh(pass: &mut Pass<'_>, published: Option<&Published>) -> bool {
    let Some(published) = published else {
        // Whatever stands in the way is the cause, and while it does, login cannot be shown to work.
        let in_the_way =
            |finding: &&mut Finding| matches!(finding.component, Component::Certificates | Component::Bundle);
        pass.findings.iter_mut().filter(in_the_way).for_each(|finding| finding.blocks_login = true);
        pass.report(Finding::waiting(Component::Replicas, "NotProbed", "login cannot be probed yet").blocking(true));
        return false;
    };
    let spec = &published.bundle.installation;
    pass.plan.probes = Some(ProbePlan {
        bundle: published.name.clone(),
        issuer: spec.issuer.clone(),
        gateway: spec.gateway.clone(),
        api_servers: spec.api_servers.clone(),
        replicas: spec.replicas.clone(),
        authority: published.bundle.authority.clone(),
        sealing_key: published.bundle.sealing_key.clone(),
    });
    pass.plan.is_informed &= pass.snapshot.probes.is_some();

    let current = fresh(pass).filter(|probes| probes.plan.issuer == spec.issuer && probes.plan.gateway == spec.gateway);
    for (component, reason, what, result) in [
        (
            Component::Issuer,
            "IssuerUnreachable",
            format!("the issuer {}", spec.issuer),
            current.map(|probes| &probes.issuer),
        ),
        (
            Component::Gateway,
            "WellKnownNotServed",
            format!("the well-known document at {}", spec.gateway),
            current.map(|probes| &probes.gateway),
        ),
    ] {
        if let Some(error) = result.map_or(Some(UNPROBED), |result| result.as_ref().err().map(String::as_str)) {
            pass.report(Finding::waiting(component, reason, format!("waiting for {what}: {error}")).blocking(true));
        }
    }
    weigh_api_servers(pass, &spec.api_servers);
    weigh_replicas(pass, &spec.replicas, &published.name)
}

fn weigh_api_servers(pass: &mut Pass<'_>, servers: &[Endpoint]) {
    let unprobed = Proof::Down(UNPROBED.to_owned());
    let proofs: Vec<(&str, &Proof)> =
        servers.iter().map(|server| (&*server.name, proof_for(pass, server).unwrap_or(&unprobed))).collect();
    let all_down = proofs.iter().all(|(_, proof)| matches!(proof, Proof::Down(_)));
    let none_proven = !proofs.iter().any(|(_, proof)| matches!(proof, Proof::Authenticated { .. }));
    for (name, proof) in proofs {
        pass.report(match proof {
            Proof::Authenticated { enforces_scopes: true } => continue,
            Proof::Authenticated { enforces_scopes: false } => {
                let message = format!(
                    "{name} does not ask the scope webhook before RBAC, so scoped tokens are refused everywhere"
                );
                Finding::invalid(Component::Webhooks, "ScopesNotEnforced", message)
            }
            Proof::NotAuthenticated(error) => {
                let message = format!("waiting for {name} to accept a canary token through the webhook: {error}");
                Finding::waiting(Component::Webhooks, "LoginNotProven", message).blocking(none_proven)
            }
            Proof::Down(error) => {
                Finding::waiting(Component::ApiServers, "APIServerDown", format!("waiting for {name}: {error}"))
                    .blocking(all_down)
            }
        });
    }
}

fn weigh_replicas(pass: &mut Pass<'_>, replicas: &[Endpoint], bundle: &str) -> bool {
    let (mut findings, mut any_ready) = (Vec::new(), false);
    for replica in replicas {
        let (reason, why) =
            match fresh(pass).and_then(|probes| result_for(replica, &probes.plan.replicas, &probes.replicas)) {
                None => ("ReplicaDown", UNPROBED.to_owned()),
                Some(Err(error)) => ("ReplicaDown", error.clone()),
                Some(Ok(status)) if !status.waiting_for.is_empty() => {
                    ("ReplicaNotReady", format!("it lacks {}", status.waiting_for.join(", ")))
                }
                Some(Ok(status)) => {
                    any_ready = true;
                    match (status.bundle == bundle, status.version == VERSION) {
                        (true, true) => continue,
                        (false, _) => ("RollingOut", format!("it has not loaded {bundle}")),
                        (_, false) => ("RollingOut", format!("it does not run version {VERSION}")),
                    }
                }
            };
        findings.push(Finding::waiting(Component::Replicas, reason, format!("waiting for {}: {why}", replica.name)));
    }
    pass.findings.extend(findings.into_iter().map(|finding| finding.blocking(!any_ready)));
    any_ready
}
