//! Nodes and pods, of which login needs only some.

use super::fields::{at_line, items, text, time};
use crate::cause::Cause;
use crate::evidence::{Evidence, Party, Voice, Weight};
use crate::time::When;
use crate::{pattern, rules};
use serde_json::Value;

/// The cause that its failure is a sign of, and who speaks for it.
pub(super) struct Member(Cause, Party);

impl Member {
    pub fn of_pod(name: &str, party: Party) -> Option<Self> {
        let is = |prefix: &str| name.starts_with(prefix) && !name.contains("-operator-") && !name.contains("guard");
        Some(match () {
            () if is("router-default-") => Self(Cause::Router, Party::Ingress),
            () if is("oauth-openshift-") || is("portcullis-") => Self(Cause::OAuthPods, Party::OAuthServer),
            () if is("apiserver-") && party == Party::Authentication => Self(Cause::OAuthApiServer, Party::OAuthServer),
            () if is("kube-apiserver-") => Self(Cause::ApiServer, Party::KubeApiServer),
            () if is("etcd-") => Self(Cause::Etcd, Party::Etcd),
            () if is("ovnkube-node-") || is("sdn-") || is("dns-default-") => Self(Cause::Network, Party::Network),
            () => return None,
        })
    }

    /// `trouble` is `None` if it is well.
    pub fn record(&self, trouble: Option<&str>, voice: &Voice, evidence: &mut Evidence) {
        match trouble {
            None => drop(evidence.has_a_well_member.insert(self.0)),
            Some(text) => evidence.sight(
                self.0,
                Weight::OneOfSeveral,
                &Voice { party: self.1, is_status: true, ..voice.clone() },
                text,
                0,
            ),
        }
    }
}

pub(super) fn node(roles: &str, trouble: Option<&str>, voice: &Voice, evidence: &mut Evidence) {
    let is_control_plane = roles.contains("master") || roles.contains("control-plane");
    if is_control_plane {
        Member(Cause::ControlPlaneNode, Party::Nodes).record(trouble, voice, evidence);
    }
    if !is_control_plane || (roles.contains("worker") && trouble.is_none()) {
        Member(Cause::WorkerNode, Party::Nodes).record(trouble, voice, evidence);
        evidence.has_a_well_member.extend(trouble.is_none().then_some(Cause::PendingCsrs));
    }
}

/// True if `line` is a row of the conditions in a node's description, which has these roles.
pub(super) fn described_node(roles: &str, line: &str, voice: &Voice, evidence: &mut Evidence) -> bool {
    let row = (!roles.is_empty()).then(|| pattern!(r"^ +([A-Za-z]+) +(True|False|Unknown) ").captures(line)).flatten();
    let Some((_, [kind, status])) = row.map(|found| found.extract()) else { return false };
    if kind == "Ready" {
        node(roles, (status != "True").then_some(line), voice, evidence);
    }
    !line.contains("NetworkPluginNotReady")
}

pub(super) fn node_object(object: &Value, name: &str, voice: &Voice, evidence: &mut Evidence) {
    let labels =
        object.pointer("/metadata/labels").and_then(Value::as_object).into_iter().flat_map(|labels| labels.keys());
    let roles: String = labels.filter_map(|label| label.strip_prefix("node-role.kubernetes.io/")).collect();
    let Some(ready) = items(object, "/status/conditions").iter().find(|condition| condition["type"] == "Ready") else {
        return;
    };
    time(ready, &["/lastHeartbeatTime"]).inspect(|&time| evidence.horizon.extend(time));
    let voice = &Voice { party: Party::Nodes, since: time(ready, &["/lastTransitionTime"]), ..at_line(voice, ready) };
    let trouble = (ready["status"] != "True").then(|| format!("node {name} is not ready: {}", text(ready, "/message")));
    node(&roles, trouble.as_deref(), voice, evidence);
    if let Some(trouble) = trouble.filter(|trouble| trouble.contains("NetworkPluginNotReady")) {
        rules::apply(&trouble, voice, evidence);
    }
}

pub(super) fn pod(object: &Value, name: &str, voice: &Voice, evidence: &mut Evidence) {
    last_words(object, voice, evidence);
    let mut described = object["containers"].as_object().into_iter().flat_map(|containers| containers.values());
    let is_unready = object["status"] == "Pending"
        || (object["status"] == "Running" && described.any(|container| container["ready"] == "False"));
    if let Some(member) = Member::of_pod(name, voice.party).filter(|_| is_unready) {
        return member.record(
            Some(&format!("pod {name} is {}, and not ready", text(object, "/status"))),
            voice,
            evidence,
        );
    }
    let is_gone = !text(object, "/metadata/deletionTimestamp").is_empty()
        || matches!(text(object, "/status/phase"), "Succeeded" | "Failed" | "");
    let Some(member) = Member::of_pod(name, voice.party).filter(|_| !is_gone) else { return };
    let conditions = items(object, "/status/conditions");
    let failing = conditions.iter().find(|condition| {
        condition["status"] == "False" && matches!(text(condition, "/type"), "PodScheduled" | "Ready")
    });
    let lists = serde_json::json!({"phase": text(object, "/status/phase"), "conditions": conditions, "containerStatuses": items(object, "/status/containerStatuses")});
    let why = portcullis_health::pods::why_not_running(&serde_json::json!({"status": lists}))
        .or(failing.map(|condition| text(condition, "/message").to_owned()));
    let voice = failing.map_or(voice.clone(), |condition| Voice {
        since: time(condition, &["/lastTransitionTime"]),
        ..at_line(voice, condition)
    });
    member.record(why.map(|why| format!("pod {name}: {why}")).as_deref(), &voice, evidence);
}

/// The end of a container's log, which its pod keeps when it exits.
fn last_words(part: &Value, voice: &Voice, evidence: &mut Evidence) {
    match part {
        Value::Array(items) => items.iter().for_each(|item| last_words(item, voice, evidence)),
        Value::Object(fields) => {
            if let Some(message) = part["message"].as_str().filter(|_| !fields.contains_key("type")) {
                let time = When::of_line(message).or(time(part, &["/finishedAt"]));
                rules::apply(message, &Voice { time, ..at_line(voice, part) }, evidence);
            }
            fields.values().for_each(|field| last_words(field, voice, evidence));
        }
        _ => {}
    }
}
