//! `clusteroperator/console`. When login is down, it says that the console is blocked, and by what.

use super::cluster_operator::{extension, related_object};
use crate::object::is_ours;
use crate::plan::console;
use crate::plan::pass::Pass;
use crate::snapshot::{Input, Key};
use portcullis_api::config::section;
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_api::status::ClusterOperatorStatus;
use portcullis_api::well_known::CONSOLE;
use portcullis_health::{AVAILABLE, Component, DEGRADED, Finding, PROGRESSING, Reason, UPGRADEABLE, login_condition};
use serde_json::{Value, json};

fn key() -> Key {
    Key::new(kinds::CLUSTER_OPERATOR, "", CONSOLE)
}

/// Returns the object only if it is ours.
pub(super) fn read<'a>(pass: &mut Pass<'a>) -> Option<&'a Value> {
    pass.read(&key(), Component::Console).present().filter(|object| is_ours(object))
}

pub(super) fn read_or_create<'a>(pass: &mut Pass<'a>) -> Option<&'a Value> {
    if pass.read(&key(), Component::Console) == Input::Absent {
        return pass.ensure_owned(&key(), Component::Console, json!({"spec": {}}));
    }
    read(pass)
}

/// `findings` are the console's own, and `login` is the status of `clusteroperator/authentication`.
pub(super) fn write(pass: &mut Pass<'_>, object: &Value, findings: &[Finding], login: &ClusterOperatorStatus) {
    let previous: ClusterOperatorStatus = section(object, "status").unwrap_or_default();
    let with_time = |condition: Condition| condition.with_transition_time(&previous.conditions, pass.now);
    let conditions: Vec<_> = conditions(findings, login).into_iter().map(with_time).collect();
    let is_waiting = findings.iter().any(|finding| !finding.needs_person);
    // The console runs in the replicas, so it has the operator's version, which is listed first.
    let versions =
        if is_waiting { previous.versions.clone() } else { login.versions.iter().take(1).cloned().collect() };
    let status = ClusterOperatorStatus {
        extension: Some(extension(&conditions, None)),
        related_objects: vec![related_object(&console::client_key()), related_object(&console::address_key())],
        conditions,
        versions,
    };
    if status != previous {
        pass.write_status(&key(), Component::Console, object, json!(status));
    }
}

fn conditions(findings: &[Finding], login: &ClusterOperatorStatus) -> Vec<Condition> {
    let mut blocked = None;
    if let Some(available) = login.conditions.iter().find(|condition| condition.r#type == AVAILABLE) {
        if Reason::parse(&available.reason) == Some(Reason::StoodDown) || available.status == "Unknown" {
            return login.conditions.clone();
        }
        if !available.is_true() {
            let cause = available.message.lines().next().unwrap_or_default();
            blocked = Some((Reason::BlockedByAuthentication, format!("blocked by authentication: {cause}")));
        }
    }
    let first = |matches: fn(&Finding) -> bool| {
        let finding = findings.iter().find(|finding| matches(finding))?;
        Some((finding.reason, finding.line()))
    };
    vec![
        login_condition(AVAILABLE, true, blocked.clone().or(first(|finding| finding.blocks_login))),
        login_condition(PROGRESSING, false, blocked.or(first(|finding| !finding.needs_person))),
        login_condition(DEGRADED, false, first(|finding| finding.needs_person)),
        login_condition(UPGRADEABLE, true, None),
    ]
}
