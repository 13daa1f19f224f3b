//! Decides when login is taken from the built-in server. `portcullis install` copies that server's data first.

use crate::object::{config_map_text, text};
use crate::plan::api_services;
use crate::plan::installation::Installation;
use crate::plan::login_checks::Readiness;
use crate::plan::pass::Pass;
use crate::plan::probe_results;
use crate::probes::{ApiServerResult, Canary};
use crate::snapshot::Key;
use portcullis_api::bundle::{Bundle, Takeover};
use portcullis_api::installation::Endpoint;
use portcullis_api::well_known::{API_GROUPS, BUILT_IN_NAMESPACE, OWNER, SERVER_NAMESPACE, TAKEOVER, TAKEOVER_HOLDER};
use portcullis_health::{Component, Finding, Reason};

/// The built-in stack works meanwhile, so it is replaced only by something that lets the same people in.
pub(in crate::plan) fn can_take_over(pass: &mut Pass<'_>, bundle: &Bundle, readiness: Readiness) -> bool {
    let lacks_copy = lacks_copy(pass);
    let is_ready = pass.has_all_inputs
        && readiness.replica_is_ready
        && bundle.public_certificate.is_some()
        && !pass.findings.iter().any(stands_in_the_way);
    // `install` waits for this reason, because its last copy stops all logins until we have taken over.
    if is_ready && lacks_copy == Some(true) {
        let message = "waiting for `portcullis install` to copy the built-in server's users, groups and tokens; \
                       if it is not running, run it again";
        pass.report(Finding::waiting(Component::Storage, Reason::AwaitingCopy, message).blocking(true));
    }
    is_ready && lacks_copy == Some(false)
}

fn stands_in_the_way(finding: &Finding) -> bool {
    match finding.component {
        Component::Providers => !matches!(
            finding.reason,
            Reason::HTPasswdLinesSkipped
                | Reason::IdentityProviderSettingTidied
                | Reason::TemplateInvalid
                | Reason::AccessWebhookInvalid
                | Reason::WorkloadIdentityInvalid
        ),
        Component::Bundle | Component::Storage => true,
        _ => false,
    }
}

/// Returns `None` while that is not known.
fn lacks_copy(pass: &mut Pass<'_>) -> Option<bool> {
    let marker = pass.read(&Key::config_map(SERVER_NAMESPACE, TAKEOVER), Component::ApiServices);
    let is_built_in = built_in_server_has_a_group(pass)?;
    let holder = marker.known()?.and_then(|marker| config_map_text(marker, TAKEOVER_HOLDER));
    Some(is_built_in && holder != Some(OWNER))
}

fn built_in_server_has_a_group(pass: &mut Pass<'_>) -> Option<bool> {
    let mut has_a_group = false;
    for api_service in API_GROUPS.map(|group| pass.read(&api_services::key(group), Component::ApiServices)) {
        has_a_group |=
            api_service.known()?.is_some_and(|found| text(found, "/spec/service/namespace") == BUILT_IN_NAMESPACE);
    }
    Some(has_a_group)
}

/// Returns `None` while that is not known.
///
/// A watch on the built-in server outlasts the switch, and its bookmarks go on counting etcd's revisions. It ends at
/// the latest when its API server restarts, which that server has done once it accepts our canary.
pub(super) fn progress(pass: &mut Pass<'_>, before: Takeover, installation: &Installation<'_>) -> Option<Takeover> {
    if built_in_server_has_a_group(pass)? {
        return Some(Takeover::Pending);
    }
    let has_restarted = |server: &Endpoint| {
        let result = probe_results::of_api_server(pass, server);
        matches!(result, Some(ApiServerResult::Up { canary: Canary::Accepted { .. }, .. }))
    };
    let is_done = before == Takeover::Done || installation.api_servers.iter().all(has_restarted);
    Some(if is_done { Takeover::Done } else { Takeover::Switched })
}
