//! Turns the probes of each API server into findings. A missing result counts as a failure.

use super::controls::Controls;
use super::pass::Pass;
use super::probe_results::{self, NOT_PROBED};
use crate::probes::{ApiServerResult, Canary, Document, ProbePlan};
use portcullis_health::{Component, Finding, Reason};

struct RunningApiServer<'a> {
    name: &'a str,
    document: &'a Document,
    canary: &'a Canary,
}

/// `documents_were_compared` says that the results are for the issuer that is published now.
pub(super) fn check(pass: &mut Pass<'_>, controls: &Controls<'_>, plan: &ProbePlan, documents_were_compared: bool) {
    let mut running = Vec::new();
    let mut down = Vec::new();
    for server in &plan.api_servers {
        let name = server.name.as_str();
        match probe_results::of_api_server(pass, server) {
            Some(ApiServerResult::Up { document, canary }) => running.push(RunningApiServer { name, document, canary }),
            Some(ApiServerResult::Down(why)) => down.push(format!("waiting for {name}: {why}")),
            None => down.push(format!("waiting for {name}: {NOT_PROBED}")),
        }
    }
    for message in down {
        let finding = Finding::waiting(Component::ApiServers, Reason::APIServerDown, message);
        pass.report(finding.blocking(running.is_empty()));
    }
    check_documents(pass, controls, plan, &running, documents_were_compared);
    check_canaries(pass, plan, &running);
}

fn check_documents(
    pass: &mut Pass<'_>,
    controls: &Controls<'_>,
    plan: &ProbePlan,
    servers: &[RunningApiServer<'_>],
    were_compared: bool,
) {
    // Our tokens work only at the gateway then, so a document that an API server has is about another login.
    if plan.through_gateway {
        return;
    }
    // Plain API servers serve no document, and need not, given a gateway. If one does, clients may rely on them all.
    let has_gateway = !plan.gateway.is_empty();
    if has_gateway && servers.iter().all(|server| matches!(server.document, Document::Missing(_))) {
        return;
    }
    let nothing_serves_it = !has_gateway && !servers.iter().any(|server| *server.document == Document::Current);
    let replacement = &controls.authentication.oauth_metadata.name;
    for server in servers {
        let why = match server.document {
            _ if !were_compared => NOT_PROBED.to_owned(),
            Document::Current => continue,
            Document::Different if replacement.is_empty() => "it serves an old or different one".to_owned(),
            Document::Different => {
                format!("spec.oauthMetadata of Authentication/cluster puts {replacement:?} in its place")
            }
            Document::Missing(why) => why.clone(),
        };
        let message = format!("waiting for {} to serve the well-known document: {why}", server.name);
        let finding = Finding::waiting(Component::WellKnown, Reason::WellKnownNotReady, message);
        pass.report(finding.blocking(nothing_serves_it));
    }
}

fn check_canaries(pass: &mut Pass<'_>, plan: &ProbePlan, servers: &[RunningApiServer<'_>]) {
    let none_accepts = servers.iter().all(|server| matches!(server.canary, Canary::Refused(_)));
    for RunningApiServer { name, canary, .. } in servers {
        match canary {
            Canary::Accepted { enforces_scopes: true } => {}
            Canary::Accepted { enforces_scopes: false } => {
                let message = format!(
                    "{name} does not ask the scope webhook before RBAC, so scoped tokens are refused everywhere"
                );
                pass.report(Finding::invalid(Component::Webhooks, Reason::ScopesNotEnforced, message));
            }
            Canary::Refused(why) => {
                let route = if plan.through_gateway { "gateway" } else { "webhook" };
                let message = format!("waiting for {name} to accept a canary token through the {route}: {why}");
                let finding = Finding::waiting(Component::Webhooks, Reason::LoginNotProven, message);
                pass.report(finding.blocking(none_accepts));
            }
        }
    }
}
