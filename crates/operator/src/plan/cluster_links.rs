//! Turns what the replicas say of a hub's members, or of a member's hub, into status and findings.

use super::pass::Pass;
use portcullis_api::clusters::{HubStatus, LinkState};
use portcullis_api::installation::MemberStatus;
use portcullis_api::replica::ReplicaStatus;
use portcullis_health::{Component, Finding, Reason};
use std::collections::BTreeMap;

/// A condition's line has room for this many names. `status.members` has them all.
const MAX_NAMES: usize = 15;

pub(super) fn check(pass: &mut Pass<'_>, statuses: &[&ReplicaStatus]) {
    check_members(pass, statuses);
    check_hub(pass, &statuses.iter().filter_map(|status| status.hub.as_ref()).collect::<Vec<_>>());
}

/// A member is connected if any replica hears from it.
fn check_members(pass: &mut Pass<'_>, statuses: &[&ReplicaStatus]) {
    let mut members: BTreeMap<&str, bool> = BTreeMap::new();
    for (name, is_heard) in statuses.iter().flat_map(|status| &status.members) {
        *members.entry(name).or_default() |= is_heard;
    }
    let silent: Vec<&str> = members.iter().filter(|(_, is_heard)| !**is_heard).map(|(name, _)| *name).collect();
    if !silent.is_empty() {
        let more =
            if silent.len() > MAX_NAMES { format!(" and {} more", silent.len() - MAX_NAMES) } else { String::new() };
        let names = silent.into_iter().take(MAX_NAMES).collect::<Vec<_>>().join(", ");
        let message = format!("these members do not reach this hub, and will refuse its people: {names}{more}");
        pass.report(Finding::invalid(Component::Providers, Reason::MemberDisconnected, message));
    }
    pass.members =
        members.into_iter().map(|(name, connected)| MemberStatus { name: name.to_owned(), connected }).collect();
}

fn check_hub(pass: &mut Pass<'_>, links: &[&HubStatus]) {
    if links.is_empty() {
        return;
    }
    // A member needs no provider of its own, so the findings which say that nobody can log in depend on the hub too.
    let has_no_own_login = pass.findings.iter().any(|it| it.component == Component::Providers && it.blocks_login);
    let hub_lets_people_in =
        links.iter().any(|link| matches!(link.state, LinkState::Connected | LinkState::Connecting));
    pass.findings.retain(|finding| finding.reason != Reason::NoIdentityProvider);
    if hub_lets_people_in {
        for finding in pass.findings.iter_mut().filter(|finding| finding.component == Component::Providers) {
            finding.blocks_login = false;
        }
    }

    let in_state = |state| links.iter().find(|link| link.state == state);
    let finding = if let Some(link) = in_state(LinkState::Lost) {
        Finding::invalid(Component::Providers, Reason::HubLost, link.meaning())
    } else if let Some(link) = in_state(LinkState::Unreachable) {
        Finding::invalid(Component::Providers, Reason::HubUnreachable, link.meaning())
    } else {
        return;
    };
    pass.report(finding.blocking(has_no_own_login && !hub_lets_people_in));
}
