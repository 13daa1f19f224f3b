//! `clusteroperator/authentication`, and an Event for each change of its conditions.

use crate::plan::controls::Mode;
use crate::plan::installation::Installation;
use crate::plan::openshift::route;
use crate::plan::pass::Pass;
use crate::plan::write::Event;
use crate::snapshot::Key;
use jiff::Timestamp;
use portcullis_api::config::section;
use portcullis_api::installation::Attachment;
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_api::status::{ClusterOperatorStatus, Extension, RelatedObject};
use portcullis_api::well_known as known;
use portcullis_health::{AVAILABLE, Component, DEGRADED};
use serde_json::{Value, json};

fn key() -> Key {
    Key::new(kinds::CLUSTER_OPERATOR, "", known::CLUSTER_OPERATOR)
}

/// Returns the object and its status, or `None` while no status may be written.
pub(super) fn read<'a>(pass: &mut Pass<'a>) -> Option<(&'a Value, ClusterOperatorStatus)> {
    let object = pass.ensure(&key(), Component::Installation, &json!({"spec": {}}))?;
    if !pass.has_all_inputs {
        return None;
    }
    Some((object, section(object, "status").unwrap_or_default()))
}

pub(super) fn proven_at(status: &ClusterOperatorStatus) -> Option<Timestamp> {
    status.extension.as_ref()?.proven_at
}

pub(super) fn extension(conditions: &[Condition], proven_at: Option<Timestamp>) -> Extension {
    Extension { headline: portcullis_health::headline(conditions).unwrap_or_default(), proven_at }
}

pub(super) fn related_object(key: &Key) -> RelatedObject {
    RelatedObject {
        group: key.kind.group.to_owned(),
        resource: key.kind.plural.to_owned(),
        namespace: key.namespace.to_owned(),
        name: key.name().to_owned(),
    }
}

/// The objects that `oc adm must-gather` and `oc adm inspect` collect for us.
pub(super) fn related_objects(installation: Option<&Installation<'_>>, mode: Mode) -> Vec<RelatedObject> {
    let mut keys =
        Vec::from([kinds::OPERATOR, kinds::AUTHENTICATION, kinds::OAUTH, kinds::PORTCULLIS].map(Key::singleton));
    let mut namespaces = vec![known::CONFIG_NAMESPACE, known::SERVER_NAMESPACE, known::OPERATOR_NAMESPACE];
    if installation.is_some_and(|installation| installation.spec.attachment == Attachment::OpenShift) {
        keys.extend([kinds::INFRASTRUCTURE, kinds::INGRESS_CONFIG].map(Key::singleton));
        if mode != Mode::StoodDown {
            keys.push(route::key());
        }
        namespaces.extend([known::MANAGED_NAMESPACE, "openshift-ingress"]);
    }
    keys.extend(namespaces.into_iter().map(|name| Key::new(kinds::NAMESPACE, "", name)));
    keys.iter().map(related_object).collect()
}

pub(super) fn write(
    pass: &mut Pass<'_>,
    object: &Value,
    previous: &ClusterOperatorStatus,
    status: &ClusterOperatorStatus,
) {
    if status == previous {
        return;
    }
    let mut events: Vec<_> =
        status.conditions.iter().filter_map(|condition| change_event(previous, condition)).collect();
    if let Some(version) = status.version_of("operator")
        && previous.version_of("operator") != Some(version)
    {
        let message = format!("Version {version} is rolled out");
        events.push(Event { reason: "OperatorVersionChanged".to_owned(), message, is_warning: false });
    }
    pass.write_status(&key(), Component::Installation, object, json!(status)).events = events;
}

/// The Event also names the cause that has cleared, so that nobody acts on an older Event about it.
fn change_event(previous: &ClusterOperatorStatus, condition: &Condition) -> Option<Event> {
    let Condition { r#type: kind, status, reason, message, .. } = condition;
    let earlier = previous.conditions.iter().find(|earlier| earlier.r#type == *kind);
    let no_longer = match earlier {
        Some(earlier) if earlier.status == *status && earlier.reason == *reason => return None,
        Some(earlier) => format!(", and no longer {} ({})", earlier.status, earlier.reason),
        None => String::new(),
    };
    let first_line = message.lines().next().unwrap_or_default();
    let is_warning = match kind.as_str() {
        AVAILABLE => status == "False" && earlier.is_some_and(Condition::is_true),
        DEGRADED => condition.is_true(),
        _ => false,
    };
    let message = format!("{kind} is {status} ({reason}){no_longer}: {first_line}");
    Some(Event { reason: "OperatorStatusChanged".to_owned(), message, is_warning })
}
