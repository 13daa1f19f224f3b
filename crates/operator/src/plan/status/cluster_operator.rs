//! `clusteroperator/authentication`, and an Event for each change of its conditions.

use crate::plan::installation::Installation;
use crate::plan::{Duty, Event, Pass, openshift};
use crate::snapshot::Key;
use jiff::Timestamp;
use portcullis_api::config::section;
use portcullis_api::installation::Attachment;
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_api::status::{ClusterOperatorStatus, Extension, OperandVersion, RelatedObject};
use portcullis_api::well_known as known;
use portcullis_health::Component;
use serde_json::{Value, json};

fn key() -> Key {
    Key::new(kinds::CLUSTER_OPERATOR, "", known::CLUSTER_OPERATOR)
}

/// `None` unless status may be written.
pub(super) fn read<'a>(pass: &mut Pass<'a>) -> Option<(&'a Value, ClusterOperatorStatus)> {
    let object = pass.ensure(&key(), Component::Installation, &json!({"spec": {}})).filter(|_| pass.is_informed)?;
    Some((object, section(object, "status").unwrap_or_default()))
}

pub(super) fn extension(conditions: &[Condition], proven_at: Option<Timestamp>) -> Option<Extension> {
    Some(Extension { headline: portcullis_health::headline(conditions).unwrap_or_default(), proven_at })
}

pub(super) fn related(key: &Key) -> RelatedObject {
    let [group, resource, namespace, name] =
        [key.kind.group, key.kind.plural, key.namespace, key.name()].map(str::to_owned);
    RelatedObject { group, resource, namespace, name }
}

pub(super) fn status(
    conditions: Vec<Condition>,
    versions: Vec<OperandVersion>,
    proven_at: Option<Timestamp>,
    installation: Option<&Installation<'_>>,
    duty: Duty,
) -> ClusterOperatorStatus {
    let mut related =
        Vec::from([kinds::OPERATOR, kinds::AUTHENTICATION, kinds::OAUTH, kinds::PORTCULLIS].map(Key::singleton));
    let mut namespaces = vec![known::CONFIG_NAMESPACE, known::SERVER_NAMESPACE, known::OPERATOR_NAMESPACE];
    if installation.is_some_and(|installation| installation.spec.attachment == Attachment::OpenShift) {
        related.extend([kinds::INFRASTRUCTURE, kinds::INGRESS_CONFIG].map(Key::singleton));
        related.extend((duty != Duty::StoodDown).then(openshift::route_key));
        namespaces.extend([known::MANAGED_NAMESPACE, "openshift-ingress"]);
    }
    related.extend(namespaces.into_iter().map(|name| Key::new(kinds::NAMESPACE, "", name)));
    ClusterOperatorStatus {
        extension: extension(&conditions, proven_at),
        conditions,
        versions,
        related_objects: related.iter().map(self::related).collect(),
    }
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
    let mut events: Vec<Event> = status.conditions.iter().filter_map(|condition| change(previous, condition)).collect();
    if let Some(version) =
        status.version_of("operator").filter(|&version| Some(version) != previous.version_of("operator"))
    {
        let message = format!("Version {version} is rolled out");
        events.push(Event { reason: "OperatorVersionChanged".to_owned(), message, is_warning: false });
    }
    pass.write_status(&key(), Component::Installation, object, json!(status)).events = events;
}

/// It names the cause that has cleared, so that nobody acts on the older Event.
fn change(previous: &ClusterOperatorStatus, condition: &Condition) -> Option<Event> {
    let Condition { r#type: kind, status, reason, message, .. } = condition;
    let earlier = previous.conditions.iter().find(|earlier| earlier.r#type == *kind);
    let was = match earlier {
        Some(earlier) if earlier.status == *status && earlier.reason == *reason => return None,
        Some(earlier) => format!(", and no longer {} ({})", earlier.status, earlier.reason),
        None => String::new(),
    };
    Some(Event {
        reason: "OperatorStatusChanged".to_owned(),
        message: format!("{kind} is {status} ({reason}){was}: {}", message.lines().next().unwrap_or_default()),
        is_warning: match kind.as_str() {
            "Available" => status == "False" && earlier.is_some_and(Condition::is_true),
            other => other == "Degraded" && status == "True",
        },
    })
}
