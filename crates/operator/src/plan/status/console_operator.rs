//! `clusteroperator/console`. When login is down, it says that it is blocked, and by what.

use crate::object::is_ours;
use crate::plan::{Pass, console};
use crate::snapshot::Key;
use portcullis_api::config::section;
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_api::status::ClusterOperatorStatus;
use portcullis_api::well_known::{CONSOLE, STOOD_DOWN};
use portcullis_health::{Component, Finding, Reason};
use serde_json::{Value, json};

fn key() -> Key {
    Key::new(kinds::CLUSTER_OPERATOR, "", CONSOLE)
}

/// `None` if there is none of ours, in which case one is made if it `is_wanted`.
pub(super) fn read<'a>(pass: &mut Pass<'a>, is_wanted: bool) -> Option<&'a Value> {
    match pass.read(&key(), Component::Console).known()? {
        None if is_wanted => pass.keep(&key(), Component::Console, json!({"spec": {}})),
        found => found.filter(|object| is_ours(object)),
    }
}

/// `own` holds the console's findings, and `login` the status of authentication.
pub(super) fn write(pass: &mut Pass<'_>, object: &Value, own: &[Finding], login: &ClusterOperatorStatus) {
    let previous: ClusterOperatorStatus = section(object, "status").unwrap_or_default();
    let conditions: Vec<_> =
        conditions(own, login).into_iter().map(|it| it.with_transition_time(&previous.conditions, pass.now)).collect();
    let is_rolled_out = own.iter().all(|finding| finding.needs_person);
    let versions =
        if is_rolled_out { login.versions.iter().take(1).cloned().collect() } else { previous.versions.clone() };
    let status = ClusterOperatorStatus {
        extension: super::cluster_operator::extension(&conditions, None),
        related_objects: [console::client_key(), console::address_key()]
            .iter()
            .map(super::cluster_operator::related)
            .collect(),
        conditions,
        versions,
    };
    if status != previous {
        pass.write_status(&key(), Component::Console, object, json!(status));
    }
}

fn conditions(own: &[Finding], login: &ClusterOperatorStatus) -> Vec<Condition> {
    let available = login.conditions.iter().find(|condition| condition.r#type == "Available");
    if available.is_some_and(|available| available.reason == STOOD_DOWN || available.status == "Unknown") {
        return login.conditions.clone();
    }
    let blocked = available.filter(|available| !available.is_true()).map(|available| {
        (
            Reason::BlockedByAuthentication,
            format!("blocked by authentication: {}", available.message.lines().next().unwrap_or_default()),
        )
    });
    let first = |is_chosen: fn(&Finding) -> bool| own.iter().find(|it| is_chosen(it)).map(|it| (it.reason, it.line()));
    [
        ("Available", true, blocked.clone().or(first(|finding| finding.blocks_login))),
        ("Progressing", false, blocked.or(first(|finding| !finding.needs_person))),
        ("Degraded", false, first(|finding| finding.needs_person)),
        ("Upgradeable", true, None),
    ]
    .map(|(kind, healthy, trouble)| portcullis_health::login_condition(kind, healthy, trouble))
    .into()
}
