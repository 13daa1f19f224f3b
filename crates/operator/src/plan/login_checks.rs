//! Turns the results of probes into findings. A missing result counts as a failure.

use super::api_server_checks;
use super::cluster_links;
use super::controls::{Controls, Mode};
use super::memory::PublishedBundle;
use super::openshift::proxy;
use super::pass::Pass;
use super::probe_results::{self, NOT_PROBED, PROBED_COMPONENTS};
use super::providers;
use super::workload::Replicas;
use crate::probes::{ProbeError, ProbePlan, ProbeResults};
use portcullis_api::bundle::FORMAT;
use portcullis_api::installation::Attachment;
use portcullis_api::provider::{Provider, ProviderSettings};
use portcullis_api::replica::{ReplicaStatus, StorageFault};
use portcullis_health::{Component, Finding, Reason};
use portcullis_pki::Trust;
use std::collections::BTreeSet;

/// A condition has 20 lines, and other findings need some of them.
const MAX_IGNORED_CLAIMS: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Readiness {
    pub replica_is_ready: bool,
    pub issuer_answers: bool,
}

/// Reports on the last round of probes, and plans the next.
pub(super) fn check(
    pass: &mut Pass<'_>,
    controls: &Controls<'_>,
    published: &PublishedBundle,
    replicas: &Replicas,
    mode: Mode,
) -> Readiness {
    let plan = probe_plan(pass, published, replicas);
    for component in PROBED_COMPONENTS {
        pass.mark_checked(component);
    }
    // Results for other public URLs say nothing about these.
    let results = probe_results::recent(pass)
        .filter(|results| results.plan.issuer == plan.issuer && results.plan.gateway == plan.gateway);
    let issuer_answers = results.is_some_and(|results| results.issuer.is_ok() || results.issuer_answers_by_other_route);
    let replica_is_ready = check_replicas(pass, replicas, &published.name, issuer_answers);

    let mut statuses = Vec::new();
    for replica in &replicas.running {
        if let Some(Ok(status)) = probe_results::of_replica(pass, &replica.endpoint) {
            statuses.push(status);
        }
    }
    check_storage(pass, &statuses);
    check_providers(pass, &statuses, published);
    report_ignored_claims(pass, &statuses);
    cluster_links::check(pass, &statuses);
    check_issuer(pass, &plan, results, replica_is_ready);
    check_gateway(pass, &plan, results);
    if mode == Mode::Serving {
        api_server_checks::check(pass, controls, &plan, results.is_some());
    }
    probe_results::request(pass, plan);
    Readiness { replica_is_ready, issuer_answers }
}

fn probe_plan(pass: &mut Pass<'_>, published: &PublishedBundle, replicas: &Replicas) -> ProbePlan {
    let bundle = &published.bundle;
    let spec = &bundle.installation;
    let is_openshift = spec.attachment == Attachment::OpenShift;
    let replica_trust = Trust::from_pem(&bundle.authority).unwrap_or_default();
    let public_trust = match &bundle.public_certificate {
        Some(certificate) => Trust::from_pem(&certificate.chain).unwrap_or_default(),
        None => replica_trust.clone(),
    };
    let (proxy, proxy_trust) = if is_openshift { proxy::for_issuer(pass, &spec.issuer) } else { Default::default() };
    ProbePlan {
        bundle: published.name.clone(),
        issuer: spec.issuer.clone(),
        gateway: if is_openshift { String::new() } else { spec.gateway.clone() },
        through_gateway: spec.attachment == Attachment::Impersonate,
        public_trust: public_trust.and(&proxy_trust),
        proxy,
        api_servers: spec.api_servers.clone(),
        replicas: replicas.running.iter().map(|replica| replica.endpoint.clone()).collect(),
        replica_trust,
        sealing_key: bundle.sealing_key.clone(),
    }
}

/// Returns true if at least one replica is ready.
fn check_replicas(pass: &mut Pass<'_>, replicas: &Replicas, bundle_name: &str, issuer_answers: bool) -> bool {
    let release = &pass.environment().release;
    let mut findings = Vec::new();
    for replica in &replicas.running {
        let (reason, why) = match probe_results::of_replica(pass, &replica.endpoint) {
            None => (Reason::ReplicaDown, NOT_PROBED.to_owned()),
            Some(Err(error)) => (Reason::ReplicaDown, error.message.clone()),
            Some(Ok(status)) if !status.waiting_for.is_empty() => {
                (Reason::ReplicaNotReady, format!("it lacks {}", status.waiting_for.join(", ")))
            }
            Some(Ok(_)) if !replica.gets_traffic => {
                (Reason::ReplicaNotReady, "the kubelet has not marked it ready".to_owned())
            }
            Some(Ok(status)) => {
                pass.ready_replicas += 1;
                if status.bundle_format < FORMAT {
                    (
                        Reason::RollingOut,
                        "it runs an earlier release, which enforces no second factor or suspension".to_owned(),
                    )
                } else if status.bundle != bundle_name {
                    (Reason::RollingOut, format!("it has not loaded {bundle_name}"))
                } else if status.version != *release {
                    (Reason::RollingOut, format!("it does not run version {release}"))
                } else {
                    continue;
                }
            }
        };
        let message = format!("waiting for {}: {why}", replica.endpoint.name);
        findings.push(Finding::waiting(Component::Replicas, reason, message));
    }
    findings.extend(replicas.awaited.iter().cloned());
    // A replica that is down explains a slow rollout, so it is named first.
    findings.sort_by_key(|finding| finding.reason != Reason::ReplicaDown);
    let is_outage = pass.ready_replicas == 0 && !issuer_answers;
    for finding in findings {
        pass.report(finding.blocking(is_outage));
    }
    pass.ready_replicas > 0
}

/// The replicas try the writes themselves, since it is their rights and their connection to the cluster that matter.
fn check_storage(pass: &mut Pass<'_>, statuses: &[&ReplicaStatus]) {
    if statuses.is_empty() {
        pass.mark_unchecked(Component::Storage);
        return;
    }
    pass.mark_checked(Component::Storage);
    let blocks_every_replica =
        statuses.iter().all(|status| status.storage_fault.as_ref().is_some_and(StorageFault::blocks_login));
    for fault in statuses.iter().filter_map(|status| status.storage_fault.as_ref()) {
        pass.report(Finding::from(fault).blocking(blocks_every_replica));
    }
}

/// The replicas probe the providers themselves, since it is their connection to each that matters.
fn check_providers(pass: &mut Pass<'_>, statuses: &[&ReplicaStatus], published: &PublishedBundle) {
    let statuses: Vec<_> = statuses.iter().filter(|status| status.bundle == published.name).collect();
    let lets_someone_in = |provider: &Provider| {
        providers::may_have_accounts(provider)
            && statuses.iter().any(|status| !status.providers_down.contains_key(&provider.name))
    };
    let bundle = &published.bundle;
    let nobody_can_log_in = bundle.kubeadmin.is_none() && !bundle.providers.iter().any(lets_someone_in);
    for provider in &bundle.providers {
        let Some(why) = statuses.iter().find_map(|status| status.providers_down.get(&provider.name)) else { continue };
        let label = providers::label(&provider.name);
        // Replicas refuse the same settings as the operator does, and such a fault is reported only once.
        if let ProviderSettings::External(settings) = &provider.settings
            && let Some(reported) = pass.findings.iter_mut().find(|finding| finding.subject.as_ref() == Some(&label))
            && portcullis_providers::validate(settings).is_err()
        {
            reported.blocks_login |= nobody_can_log_in;
            continue;
        }
        let message = format!("{label} is down: {why}");
        let finding = Finding::invalid(Component::Providers, Reason::IdentityProviderDown, message);
        pass.report(finding.blocking(nobody_can_log_in));
    }
}

fn report_ignored_claims(pass: &mut Pass<'_>, statuses: &[&ReplicaStatus]) {
    // They are sorted, so that status does not depend on which replica a login went to.
    let claims: BTreeSet<&String> = statuses.iter().flat_map(|status| &status.ignored_claims).collect();
    for claim in claims.iter().take(MAX_IGNORED_CLAIMS) {
        pass.report(Finding::invalid(Component::Providers, Reason::GroupClaimIgnored, *claim));
    }
    if claims.len() > MAX_IGNORED_CLAIMS {
        pass.report(Finding::invalid(Component::Providers, Reason::GroupClaimIgnored, "more group claims are ignored"));
    }
}

fn check_issuer(pass: &mut Pass<'_>, plan: &ProbePlan, results: Option<&ProbeResults>, replica_is_ready: bool) {
    let result = results.map_or(Err(NOT_PROBED.into()), |results| results.issuer.clone());
    let Err(ProbeError { message: why, reason }) = result else { return };
    if let Some(results) = results
        && let Some(route) = &results.plan.proxy
        && results.issuer_answers_by_other_route
    {
        pass.report(proxy::wrong_route_finding(route, &plan.issuer, &why));
        return;
    }
    let mut message = format!("waiting for the issuer {}: {why}", plan.issuer);
    if replica_is_ready && results.is_some() {
        let suspect = if plan.gateway.is_empty() { "the router" } else { "what leads to it" };
        message.push_str(&format!("; a replica is ready, so look at {suspect}"));
    }
    let reason = reason.unwrap_or(Reason::IssuerUnreachable);
    pass.report(Finding::waiting(Component::Issuer, reason, message).blocking(true));
}

fn check_gateway(pass: &mut Pass<'_>, plan: &ProbePlan, results: Option<&ProbeResults>) {
    if plan.gateway.is_empty() {
        return;
    }
    pass.mark_checked(Component::Gateway);
    if let Err(error) = results.map_or(Err(NOT_PROBED.into()), |results| results.gateway.clone()) {
        let message = format!("waiting for the well-known document at {}: {}", plan.gateway, error.message);
        let reason = error.reason.unwrap_or(Reason::WellKnownNotServed);
        pass.report(Finding::waiting(Component::Gateway, reason, message).blocking(true));
    }
}
