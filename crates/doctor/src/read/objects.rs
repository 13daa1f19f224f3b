//! What Kubernetes objects show, whether they come from a cluster, a dump or a paste that holds only part of one.

use super::lines::unescape;
use super::outline::LINE;
use crate::cause::Cause;
use crate::evidence::{Evidence, Party, Quote, Report, Voice, Weight};
use crate::time::When;
use crate::{pattern, rules};
use serde_json::Value;

/// An operator's own resource has dozens of conditions. Fewer than this is an excerpt.
const WHOLE_OPERATOR_CONDITIONS: usize = 8;

pub(super) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The items at `pointer`, where a list of one may have been read as its item.
pub(super) fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    match object.pointer(pointer) {
        Some(Value::Array(items)) => items,
        Some(item @ Value::Object(_)) => std::slice::from_ref(item),
        _ => &[],
    }
}

pub(super) fn truth(status: &str) -> Option<bool> {
    status.to_ascii_lowercase().parse().ok()
}

fn time(object: &Value, pointers: &[&str]) -> Option<When> {
    pointers.iter().find_map(|pointer| When::of_line(text(object, pointer)))
}

fn at_line(voice: &Voice, object: &Value) -> Voice {
    let line = object.get(LINE).and_then(Value::as_u64).and_then(|line| line.try_into().ok());
    Voice { line: line.unwrap_or(voice.line), ..voice.clone() }
}

fn either<'a>(object: &'a Value, pointers: &[&str]) -> &'a str {
    pointers.iter().map(|pointer| text(object, pointer)).find(|found| !found.is_empty()).unwrap_or_default()
}

/// False for JSON that is better read as a line of a log.
pub(super) fn is_structured(object: &Value) -> bool {
    object.is_array()
        || ["kind", "items", "metadata", "status", "conditions"].iter().any(|field| object.get(field).is_some())
}

/// `usual_kind` is for an object that does not give its own.
pub(super) fn read(object: &Value, usual_kind: &str, voice: &Voice, evidence: &mut Evidence) {
    let list = object.as_array().map_or(items(object, "/items"), Vec::as_slice);
    list.iter().for_each(|item| read(item, usual_kind, voice, evidence));
    let (name, namespace) =
        (either(object, &["/metadata/name", "/name"]), either(object, &["/metadata/namespace", "/namespace"]));
    let has = |field: &str| object.get(field).is_some();
    let kind = match text(object, "/kind") {
        "" if has("involvedObject") || has("regarding") => "Event",
        "" if has("roles") || object.pointer("/status/nodeInfo").is_some() => "Node",
        "" if has("containers")
            || has("controlledBy")
            || (has("namespace") && object["status"].is_string())
            || object.pointer("/status/phase").is_some() =>
        {
            "Pod"
        }
        "" => usual_kind,
        kind => kind,
    };
    let party = if namespace.is_empty() { voice.party } else { Party::of_namespace(namespace) };
    let voice = &Voice { party, ..at_line(voice, object) };
    match kind {
        "Event" => event(object, voice, evidence),
        "Node" => node_object(object, name, voice, evidence),
        "Pod" => pod(object, name, voice, evidence),
        "Route" => route(object, name, voice, evidence),
        "APIService" => api_service(object, name, voice, evidence),
        "CertificateSigningRequest" if items(object, "/status/conditions").is_empty() => {
            let [signer, user] = ["/spec/signerName", "/spec/username"].map(|field| text(object, field));
            rules::apply(
                &format!("{name} {signer} {user} Pending"),
                &Voice { party: Party::Nodes, ..voice.clone() },
                evidence,
            );
        }
        "Ingress" if name == "cluster" => apps_domain(text(object, "/spec/domain"), voice, evidence),
        "Portcullis" => evidence.is_portcullis = true,
        "Secret" | "ConfigMap" | "OAuthClient" | "Deployment" | "ReplicaSet" | "DaemonSet" => {}
        _ => {
            let party = match kind {
                "Authentication" | "Console" | "Etcd" | "Network" => Party::of_operator(&kind.to_ascii_lowercase()),
                "KubeAPIServer" => Party::KubeApiServer,
                "IngressController" if name == "default" => Party::Ingress,
                "IngressController" => return,
                "ClusterOperator" if !name.is_empty() => Party::of_operator(name),
                _ => Some(Party::of_operator(name)).filter(|party| *party != Party::Bystander).unwrap_or(party),
            };
            operator(object, &Voice { party, is_status: true, ..voice.clone() }, evidence);
        }
    }
}

/// Anything with conditions, or just with a message.
pub(super) fn operator(object: &Value, voice: &Voice, evidence: &mut Evidence) {
    let found = ["/status/conditions", "/conditions"]
        .map(|pointer| items(object, pointer))
        .into_iter()
        .find(|found| !found.is_empty());
    let conditions = found.unwrap_or(std::slice::from_ref(object));
    let by_type = |kind: &str| conditions.iter().find(|condition| condition["type"] == kind);
    let is_summary = by_type("Available").is_some() && by_type("Degraded").or(by_type("Failing")).is_some();
    let is_ours = voice.party == Party::Authentication
        && (object
            .pointer("/status/extension")
            .is_some_and(|extension| extension.get("provenAt").or(extension.get("headline")).is_some())
            || by_type("KubeAPIServersDegraded").is_some());
    evidence.is_portcullis |= is_ours;
    for entry in conditions {
        let [kind, status, reason, message] =
            ["/type", "/status", "/reason", "/message"].map(|field| text(entry, field));
        let since = time(entry, &["/lastTransitionTime"]);
        since.inspect(|&since| evidence.horizon.extend(since));
        let is_bad =
            truth(status) == Some(kind.ends_with("Degraded") || kind.ends_with("Progressing") || kind == "Failing");
        let voice = &Voice { since: since.filter(|_| is_bad), ..at_line(voice, entry) };
        if is_ours {
            portcullis_condition(kind, is_bad, reason, message, voice, evidence);
        } else if !kind.ends_with("Upgradeable") {
            let record = if is_summary { status_sign } else { condition };
            record(kind, status, voice, &format!("{kind}={status} {message}"), evidence);
            // An operator's own resource has the type beside the message, where the ClusterOperator has it in front.
            let typed = if kind.len() > "Progressing".len() && !message.is_empty() {
                format!("{kind}: {message}")
            } else {
                message.to_owned()
            };
            let has_signs = !rules::apply(&typed, voice, evidence).is_empty();
            if is_bad && !has_signs {
                rules::apply(reason, voice, evidence);
            }
        }
    }
    let state = |kind| by_type(kind).and_then(|entry| truth(text(entry, "/status")));
    if is_summary || (!is_ours && conditions.len() >= WHOLE_OPERATOR_CONDITIONS) {
        let lead =
            by_type("Degraded").filter(|_| state("Degraded") == Some(true)).or(by_type("Available")).unwrap_or(object);
        let words = ["/type", "/status", "/message"].map(|field| text(lead, field)).join(" ");
        // Placed at its start, so that it does not count as later than its own messages.
        let quote = Quote::new(&at_line(voice, conditions.first().unwrap_or(object)), &words, 0);
        evidence.report(Report {
            quote,
            is_available: state("Available"),
            is_degraded: state("Degraded"),
            is_whole: true,
        });
    }
}

/// Portcullis has already ranked its findings, so only the first line of each summary condition is taken.
fn portcullis_condition(kind: &str, is_bad: bool, reason: &str, message: &str, voice: &Voice, evidence: &mut Evidence) {
    let first_line = message.lines().next().unwrap_or_default();
    if kind == "Available" && matches!(reason, "Unmanaged" | portcullis_api::well_known::STOOD_DOWN) {
        evidence.sight(Cause::Portcullis, Weight::Aside, voice, first_line, 0);
    } else if is_bad && matches!(kind, "Available" | "Progressing" | "Degraded") {
        let weight =
            if kind == "Available" || reason == "IdentityProviderInvalid" { Weight::Blocking } else { Weight::Aside };
        let line = first_line.trim_start_matches("symptom: ");
        evidence.sight(rules::cause_of_portcullis(reason, line), weight, voice, line, 0);
        rules::note_rollout(message, voice, evidence);
    }
}

/// One condition that stands alone, as the installer and events give them.
pub(super) fn condition(kind: &str, status: &str, voice: &Voice, quoted: &str, evidence: &mut Evidence) {
    status_sign(kind, status, voice, quoted, evidence);
    let [is_available, is_degraded] = ["Available", "Degraded"].map(|wanted| truth(status).filter(|_| kind == wanted));
    if is_available.or(is_degraded).is_some() {
        evidence.report(Report { quote: Quote::new(voice, quoted, 0), is_available, is_degraded, is_whole: false });
    }
}

/// What a condition's status shows, whatever its message.
pub(super) fn status_sign(kind: &str, status: &str, voice: &Voice, quoted: &str, evidence: &mut Evidence) {
    let sign = match (voice.party, kind, truth(status)) {
        (Party::Etcd, "Available", Some(false)) => Some((Cause::Etcd, Weight::Blocking)),
        (Party::KubeApiServer, "Available", Some(false)) => Some((Cause::ApiServer, Weight::Blocking)),
        (Party::Network, "Available", Some(false)) => Some((Cause::NetworkPlugin, Weight::Blocking)),
        (Party::Dns, "Available", Some(false)) | (Party::Network, "Degraded", Some(true)) => {
            Some((Cause::Network, Weight::Partial))
        }
        (Party::Ingress, "Available", Some(false)) => Some((Cause::Router, Weight::Partial)),
        (Party::OpenShiftApiServer, "Available", Some(false)) => Some((Cause::OAuthApiServer, Weight::Symptom)),
        (Party::Console, "Available", Some(false)) => Some((Cause::Console, Weight::Aside)),
        _ => None,
    };
    if let Some((cause, weight)) = sign {
        evidence.sight(cause, weight, voice, quoted, 0);
    }
}

/// An event that quotes a status before and after. What is only in the earlier one has ended.
pub(super) fn status_change(message: &str, voice: &Voice, evidence: &mut Evidence) -> bool {
    let Some((_, [name, changes])) = pattern!(r"(?s)Status for clusteroperator/([a-z-]+) changed: (.*)")
        .captures(message)
        .map(|found| found.extract())
    else {
        return false;
    };
    let voice = &Voice { party: Party::of_operator(name), is_status: true, ..voice.clone() };
    for change in rules::split_before(
        changes,
        pattern!(r"\b(Degraded|Available|Progressing|Upgradeable|Failing) (message changed from|changed from|set to) "),
    ) {
        let (change, kind) = (unescape(change), change.split(' ').next().unwrap_or_default());
        if let Some((_, [status])) = pattern!(r"^[A-Za-z]+ (?:changed from [A-Za-z]+|set) to ([A-Za-z]+)")
            .captures(&change)
            .map(|found| found.extract())
        {
            condition(kind, status, voice, &change, evidence);
        }
        let (before, after) =
            change.split_once("\" to \"").filter(|_| change.contains(" message changed ")).unwrap_or(("", &change));
        let mut earlier = rules::apply(before, voice, evidence);
        let present = rules::apply(after, voice, evidence);
        earlier.extend(
            evidence
                .last_said
                .insert((voice.party, kind == "Available", kind == "Degraded"), present)
                .unwrap_or_default(),
        );
        earlier.retain(|cause| {
            !evidence.last_said.iter().any(|((party, ..), causes)| *party == voice.party && causes.contains(cause))
        });
        earlier.into_iter().for_each(|cause| evidence.end(cause, voice, &change));
    }
    true
}

fn event(object: &Value, voice: &Voice, evidence: &mut Evidence) {
    let fields = [
        "/series/lastObservedTime",
        "/lastTimestamp",
        "/deprecatedLastTimestamp",
        "/eventTime",
        "/metadata/creationTimestamp",
    ];
    let (Some(time), message) = (time(object, &fields), either(object, &["/message", "/note"])) else { return };
    evidence.horizon.extend(time);
    let voice = &Voice {
        time: Some(time),
        since: self::time(object, &["/firstTimestamp", "/deprecatedFirstTimestamp"]),
        ..voice.clone()
    };
    if !status_change(message, voice, evidence)
        && text(object, "/source/component") != portcullis_api::well_known::OPERATOR
    {
        let subject = [["/involvedObject/kind", "/regarding/kind"], ["/involvedObject/name", "/regarding/name"]]
            .map(|fields| either(object, &fields));
        rules::apply(
            &format!("{} {} {message}", subject.join("/").to_ascii_lowercase(), text(object, "/reason")),
            voice,
            evidence,
        );
    }
}

/// One of several of its kind, of which login needs only some.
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

fn node_object(object: &Value, name: &str, voice: &Voice, evidence: &mut Evidence) {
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

fn pod(object: &Value, name: &str, voice: &Voice, evidence: &mut Evidence) {
    last_words(object, voice, evidence);
    if let Some(member) = Member::of_pod(name, voice.party).filter(|_| object["status"] == "Pending") {
        return member.record(Some(&format!("pod {name} is Pending")), voice, evidence);
    }
    let is_gone = !text(object, "/metadata/deletionTimestamp").is_empty()
        || matches!(text(object, "/status/phase"), "Succeeded" | "Failed" | "");
    let Some(member) = Member::of_pod(name, voice.party).filter(|_| !is_gone) else { return };
    let conditions = items(object, "/status/conditions");
    let failing = conditions.iter().find(|condition| {
        condition["status"] == "False" && matches!(text(condition, "/type"), "PodScheduled" | "Ready")
    });
    let lists = serde_json::json!({"phase": text(object, "/status/phase"), "conditions": conditions, "containerStatuses": items(object, "/status/containerStatuses")});
    let why = portcullis_health::pods::trouble(&serde_json::json!({"status": lists}))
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

fn route(object: &Value, name: &str, voice: &Voice, evidence: &mut Evidence) {
    let verdicts: Vec<&Value> =
        items(object, "/status/ingress").iter().flat_map(|router| items(router, "/conditions")).collect();
    // Without its host, this is only a piece of a Route.
    if name == "oauth-openshift"
        && !text(object, "/spec/host").is_empty()
        && !verdicts.iter().any(|verdict| verdict["type"] == "Admitted" && verdict["status"] == "True")
    {
        let why = verdicts.first().map_or("no router has reported on it".to_owned(), |verdict| {
            format!("{}: {}", text(verdict, "/reason"), text(verdict, "/message"))
        });
        evidence.sight(
            Cause::Route,
            Weight::Blocking,
            &Voice { is_status: true, ..voice.clone() },
            &format!("Route {name} is not admitted: {why}"),
            0,
        );
    }
}

fn api_service(object: &Value, name: &str, voice: &Voice, evidence: &mut Evidence) {
    let is_ours = text(object, "/spec/service/name") == portcullis_api::well_known::API_SERVICE;
    for failing in
        items(object, "/status/conditions").iter().filter(|condition| condition["status"] == "False" && !is_ours)
    {
        let voice = Voice {
            party: Party::OAuthServer,
            is_status: true,
            since: time(failing, &["/lastTransitionTime"]),
            ..at_line(voice, failing)
        };
        if name.ends_with(".oauth.openshift.io") || name.ends_with(".user.openshift.io") {
            rules::apply(&format!("APIService {name}: not available: {}", text(failing, "/message")), &voice, evidence);
        }
    }
}

/// OpenShift's schema for host names wants a last label of letters alone.
fn apps_domain(domain: &str, voice: &Voice, evidence: &mut Evidence) {
    let is_valid = portcullis_api::names::dns_subdomain(domain).is_ok()
        && domain.rsplit('.').next().is_some_and(|last| last.bytes().all(|byte| byte.is_ascii_lowercase()));
    if !is_valid && !domain.is_empty() {
        evidence.sight(Cause::AppsDomain, Weight::Partial, voice, &format!("spec.domain: {domain}"), 0);
    }
}
