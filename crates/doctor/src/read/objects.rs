//! What Kubernetes objects show, whether they come from a cluster, a dump or a paste that holds only part of one.

use super::conditions::{hosted, operator, status_change};
use super::fields::{at_line, either, items, text, time};
use super::members::{node_object, pod};
use crate::cause::Cause;
use crate::evidence::{Evidence, Party, Voice, Weight};
use crate::rules;
use serde_json::Value;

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
    let is_ours = |condition: &Value| text(condition, "/type").starts_with("Portcullis");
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
        "HostedControlPlane" if items(object, "/status/conditions").iter().any(is_ours) => {
            hosted(object, voice, evidence)
        }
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
