//! Turns probe results into findings. A result that is missing or old counts as a failure.

use super::bundle::Published;
use super::installation::Installation;
use super::management::Orders;
use super::workload::Fleet;
use super::{Duty, Pass, openshift};
use crate::probes::{Canary, Document, ProbeError, ProbePlan, Probes, Proof};
use jiff::SignedDuration;
use portcullis_api::installation::{Attachment, Endpoint};
use portcullis_api::provider::{Provider, ProviderSettings};
use portcullis_api::replica::{ReplicaStatus, StorageFault};
use portcullis_health::{Component, Finding, Reason};
use portcullis_pki::Trust;
use std::collections::BTreeSet;

const EVIDENCE_LIFETIME: SignedDuration = SignedDuration::from_secs(20);
const UNPROBED: &str = "it has not been probed lately";
/// A condition has 20 lines, and other findings need theirs.
const MAX_IGNORED_CLAIMS: usize = 10;
const PROBED: [Component; 3] = [Component::Issuer, Component::WellKnown, Component::Webhooks];

#[derive(Clone, Copy)]
pub(super) struct Health {
    pub replica_is_ready: bool,
    pub issuer_answers: bool,
}

pub(super) fn fresh<'a>(pass: &Pass<'a>) -> Option<&'a Probes> {
    pass.snapshot.probes.as_deref().filter(|probes| pass.now.duration_since(probes.started).abs() < EVIDENCE_LIFETIME)
}

fn result_for<'a, T>(wanted: &Endpoint, probed: &[Endpoint], results: &'a [T]) -> Option<&'a T> {
    results.get(probed.iter().position(|endpoint| endpoint == wanted)?)
}

pub(super) fn proof_for<'a>(pass: &Pass<'a>, server: &Endpoint) -> Option<&'a Proof> {
    fresh(pass).and_then(|probes| result_for(server, &probes.plan.api_servers, &probes.api_servers))
}

pub(super) fn status_of<'a>(pass: &Pass<'a>, replica: &Endpoint) -> Option<&'a Result<ReplicaStatus, ProbeError>> {
    fresh(pass).and_then(|probes| result_for(replica, &probes.plan.replicas, &probes.replicas))
}

/// An API server that cannot be reached keeps its standing, or one reboot would end every scoped session. OpenShift's
/// all have the same authorizer built in, so there a new one has the standing of its peers.
pub(super) fn scope_enforcers(pass: &Pass<'_>, installation: &Installation<'_>) -> Vec<Endpoint> {
    // The gateway enforces scopes by itself then, and its answers say nothing about the API servers.
    if installation.spec.attachment == Attachment::Impersonate {
        return Vec::new();
    }
    let is_direct = fresh(pass).is_some_and(|probes| !probes.plan.through_gateway);
    let shown = |server: &Endpoint| match proof_for(pass, server).filter(|_| is_direct) {
        Some(Proof::Up { canary: Canary::Accepted { enforces_scopes }, .. }) => Some(*enforces_scopes),
        _ => installation.status.scopes_enforced_by.contains(server).then_some(true),
    };
    let by_peers = installation.spec.attachment == Attachment::OpenShift
        && installation.api_servers.iter().filter_map(shown).min() == Some(true);
    installation.api_servers.iter().filter(|server| shown(server).unwrap_or(by_peers)).cloned().collect()
}

/// Whatever stands in the way of a bundle is the cause, and while it does, login cannot be shown to work.
pub(super) fn report_unprobed(pass: &mut Pass<'_>) {
    let in_the_way = |component| component == Component::Bundle || Component::Bundle.depends_on(component);
    pass.findings
        .iter_mut()
        .filter(|finding| in_the_way(finding.component))
        .for_each(|finding| finding.blocks_login = true);
    pass.report(Finding::waiting(Component::Replicas, Reason::NotProbed, "login cannot be probed yet").blocking(true));
    pass.components
        .extend(PROBED.into_iter().chain([Component::ApiServices, Component::Clients]).map(|node| (node, false)));
}

/// Asks for these probes from now on.
pub(super) fn request(pass: &mut Pass<'_>, plan: ProbePlan) {
    pass.plan.probes = Some(plan);
    pass.is_informed &= pass.snapshot.probes.is_some();
}

/// Plans the next probes and reports on the last.
pub(super) fn weigh(
    pass: &mut Pass<'_>,
    orders: &Orders<'_>,
    published: &Published,
    fleet: &Fleet,
    duty: Duty,
) -> Health {
    let (bundle, spec) = (&published.bundle, &published.bundle.installation);
    let is_openshift = spec.attachment == Attachment::OpenShift;
    let replica_trust = Trust::from_pem(&bundle.authority).unwrap_or_default();
    let public = bundle.public_certificate.as_ref().map(|public| Trust::from_pem(&public.chain).unwrap_or_default());
    let (proxy, proxy_trust) =
        if is_openshift { openshift::proxy::read(pass, &spec.issuer) } else { Default::default() };
    let plan = ProbePlan {
        bundle: published.name.clone(),
        issuer: spec.issuer.clone(),
        gateway: if is_openshift { String::new() } else { spec.gateway.clone() },
        through_gateway: spec.attachment == Attachment::Impersonate,
        public_trust: public.unwrap_or_else(|| replica_trust.clone()).and(&proxy_trust),
        proxy,
        api_servers: spec.api_servers.clone(),
        replicas: fleet.running.iter().map(|(replica, _)| replica.clone()).collect(),
        replica_trust,
        sealing_key: bundle.sealing_key.clone(),
    };
    pass.components.extend(PROBED.map(|component| (component, true)));
    let probes = fresh(pass).filter(|probes| probes.plan.issuer == plan.issuer && probes.plan.gateway == plan.gateway);
    let issuer_answers = probes.is_some_and(|probes| probes.issuer.is_ok() || probes.issuer_answers_otherwise);
    let replica_is_ready = weigh_replicas(pass, fleet, &published.name, issuer_answers);
    weigh_storage(pass, fleet);
    weigh_providers(pass, fleet, published);
    report_ignored_claims(pass, fleet);
    weigh_public_addresses(pass, &plan, probes, replica_is_ready);
    if duty == Duty::Serving {
        weigh_api_servers(pass, orders, &plan, probes.is_some());
    }
    request(pass, plan);
    Health { replica_is_ready, issuer_answers }
}

fn weigh_public_addresses(pass: &mut Pass<'_>, plan: &ProbePlan, probes: Option<&Probes>, replica_is_ready: bool) {
    let error =
        |result: Option<&Result<(), ProbeError>>| result.map_or(Some(UNPROBED.into()), |result| result.clone().err());
    match (error(probes.map(|probes| &probes.issuer)), probes.and_then(|probes| probes.plan.proxy.as_ref())) {
        (None, _) => {}
        (Some(error), Some(route)) if probes.is_some_and(|probes| probes.issuer_answers_otherwise) => {
            pass.report(openshift::proxy::wrong_way(route, &plan.issuer, &error.message));
        }
        (Some(ProbeError { message: error, reason }), _) => {
            let between = if plan.gateway.is_empty() { "the router" } else { "what leads to it" };
            let hint = format!("; a replica is ready, so look at {between}");
            let hint = if replica_is_ready && probes.is_some() { hint.as_str() } else { "" };
            let message = format!("waiting for the issuer {}: {error}{hint}", plan.issuer);
            pass.report(
                Finding::waiting(Component::Issuer, reason.unwrap_or(Reason::IssuerUnreachable), message)
                    .blocking(true),
            );
        }
    }
    if !plan.gateway.is_empty() {
        pass.components.insert(Component::Gateway, true);
        if let Some(ProbeError { message: error, reason }) = error(probes.map(|probes| &probes.gateway)) {
            let message = format!("waiting for the well-known document at {}: {error}", plan.gateway);
            pass.report(
                Finding::waiting(Component::Gateway, reason.unwrap_or(Reason::WellKnownNotServed), message)
                    .blocking(true),
            );
        }
    }
}

/// `is_of_this_issuer` says that the documents were compared with the one that is published now.
fn weigh_api_servers(pass: &mut Pass<'_>, orders: &Orders<'_>, plan: &ProbePlan, is_of_this_issuer: bool) {
    let (mut up, mut down) = (Vec::new(), Vec::new());
    for server in &plan.api_servers {
        match proof_for(pass, server) {
            Some(Proof::Up { document, canary }) => up.push((&server.name, document, canary)),
            Some(Proof::Down(error)) => down.push((&server.name, error.as_str())),
            None => down.push((&server.name, UNPROBED)),
        }
    }
    for (name, error) in down {
        let message = format!("waiting for {name}: {error}");
        pass.report(Finding::waiting(Component::ApiServers, Reason::APIServerDown, message).blocking(up.is_empty()));
    }
    let none_accepts = !up.iter().any(|(.., canary)| matches!(canary, Canary::Accepted { .. }));
    // Plain API servers serve no document. If one does, clients may be relying on all of them.
    let must_serve =
        plan.gateway.is_empty() || up.iter().any(|(_, document, _)| !matches!(document, Document::Missing(_)));
    let none_serves = plan.gateway.is_empty() && !up.iter().any(|(_, document, _)| **document == Document::Current);
    let overridden = &orders.authentication.oauth_metadata.name;
    for (name, document, canary) in up {
        let wrong_document = match document {
            _ if !must_serve => None,
            _ if !is_of_this_issuer => Some(UNPROBED.to_owned()),
            Document::Current => None,
            Document::Other if overridden.is_empty() => Some("it serves an old or different one".to_owned()),
            Document::Other => {
                Some(format!("spec.oauthMetadata of Authentication/cluster puts {overridden:?} in its place"))
            }
            Document::Missing(why) => Some(why.clone()),
        };
        if let Some(why) = wrong_document {
            let message = format!("waiting for {name} to serve the well-known document: {why}");
            pass.report(
                Finding::waiting(Component::WellKnown, Reason::WellKnownNotReady, message).blocking(none_serves),
            );
        }
        match canary {
            Canary::Accepted { enforces_scopes: true } => {}
            Canary::Accepted { enforces_scopes: false } => {
                let message = format!(
                    "{name} does not ask the scope webhook before RBAC, so scoped tokens are refused everywhere"
                );
                pass.report(Finding::invalid(Component::Webhooks, Reason::ScopesNotEnforced, message));
            }
            Canary::Refused(error) => {
                let way = if plan.through_gateway { "gateway" } else { "webhook" };
                let message = format!("waiting for {name} to accept a canary token through the {way}: {error}");
                pass.report(
                    Finding::waiting(Component::Webhooks, Reason::LoginNotProven, message).blocking(none_accepts),
                );
            }
        }
    }
}

/// The status of each replica that gave one.
fn answering<'a>(pass: &Pass<'a>, fleet: &Fleet) -> Vec<&'a ReplicaStatus> {
    fleet.running.iter().filter_map(|(replica, _)| status_of(pass, replica)?.as_ref().ok()).collect()
}

/// Replicas try the writes, since it is their rights and their way to the cluster that matter.
fn weigh_storage(pass: &mut Pass<'_>, fleet: &Fleet) {
    let statuses = answering(pass, fleet);
    pass.components.insert(Component::Storage, !statuses.is_empty());
    let is_blocked = |status: &&ReplicaStatus| status.storage_fault.as_ref().is_some_and(StorageFault::blocks_login);
    let blocks_every_replica = statuses.iter().all(is_blocked);
    for fault in statuses.iter().filter_map(|status| status.storage_fault.as_ref()) {
        pass.report(Finding::from(fault).blocking(blocks_every_replica));
    }
}

/// Sorted, so that status does not change with the replica that a login went to.
fn report_ignored_claims(pass: &mut Pass<'_>, fleet: &Fleet) {
    let claims: BTreeSet<&String> = answering(pass, fleet).iter().flat_map(|status| &status.ignored_claims).collect();
    for claim in claims.iter().take(MAX_IGNORED_CLAIMS) {
        pass.report(Finding::invalid(Component::Providers, Reason::GroupClaimIgnored, *claim));
    }
    if claims.len() > MAX_IGNORED_CLAIMS {
        pass.report(Finding::invalid(Component::Providers, Reason::GroupClaimIgnored, "more group claims are ignored"));
    }
}

/// Replicas probe the providers, since it is their way to each that matters.
fn weigh_providers(pass: &mut Pass<'_>, fleet: &Fleet, published: &Published) {
    let mut statuses = answering(pass, fleet);
    statuses.retain(|status| status.bundle == published.name);
    let providers = &published.bundle.providers;
    let is_useless = |provider: &Provider| {
        matches!(&provider.settings, ProviderSettings::Htpasswd { file } if file.is_empty())
            || statuses.iter().all(|status| status.providers_down.contains_key(&provider.name))
    };
    let leaves_nobody = published.bundle.kubeadmin.is_none() && providers.iter().all(is_useless);
    for Provider { name, .. } in providers {
        let Some(why) = statuses.iter().find_map(|status| status.providers_down.get(name)) else { continue };
        // Replicas refuse the settings that the operator refuses, in the same words.
        let refusal = format!("identity provider {name:?}: {why}");
        match pass.findings.iter_mut().find(|finding| finding.message.starts_with(&refusal)) {
            Some(reported) => reported.blocks_login |= leaves_nobody,
            None => {
                let message = format!("identity provider {name:?} is down: {why}");
                pass.report(
                    Finding::invalid(Component::Providers, Reason::IdentityProviderDown, message)
                        .blocking(leaves_nobody),
                );
            }
        }
    }
}

/// True if one is ready.
fn weigh_replicas(pass: &mut Pass<'_>, fleet: &Fleet, bundle: &str, issuer_answers: bool) -> bool {
    let (mut findings, release) = (Vec::new(), &pass.environment().release);
    for (replica, gets_traffic) in &fleet.running {
        let (reason, why) = match status_of(pass, replica) {
            None => (Reason::ReplicaDown, UNPROBED.to_owned()),
            Some(Err(error)) => (Reason::ReplicaDown, error.message.clone()),
            Some(Ok(status)) if !status.waiting_for.is_empty() => {
                (Reason::ReplicaNotReady, format!("it lacks {}", status.waiting_for.join(", ")))
            }
            Some(Ok(_)) if !gets_traffic => (Reason::ReplicaNotReady, "the kubelet has not marked it ready".to_owned()),
            Some(Ok(status)) => {
                pass.ready_replicas += 1;
                match (status.bundle == bundle, status.version == *release) {
                    (true, true) => continue,
                    (false, _) => (Reason::RollingOut, format!("it has not loaded {bundle}")),
                    (_, false) => (Reason::RollingOut, format!("it does not run version {release}")),
                }
            }
        };
        findings.push(Finding::waiting(Component::Replicas, reason, format!("waiting for {}: {why}", replica.name)));
    }
    findings.extend(fleet.awaited.iter().cloned());
    // A replica that is down explains a rollout that is slow.
    findings.sort_by_key(|finding| finding.reason != Reason::ReplicaDown);
    let is_outage = pass.ready_replicas == 0 && !issuer_answers;
    findings.into_iter().for_each(|finding| pass.report(finding.blocking(is_outage)));
    pass.ready_replicas > 0
}
