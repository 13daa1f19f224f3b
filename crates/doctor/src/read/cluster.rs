//! A live cluster. Only reads are made, all at once, and one that fails just leaves a note.

use super::fields::{items, text};
use super::{objects, own_status, probes, text::Source};
use crate::cause::Cause;
use crate::evidence::{Evidence, Party, Voice, Weight};
use crate::rules;
use crate::time::When;
use futures::future::join_all;
use jiff::Timestamp;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::replica::StorageFault;
use portcullis_api::well_known::{self as known, MANAGED_NAMESPACE, OPERATOR_NAMESPACE, SERVER_NAMESPACE};
use portcullis_health::{Heartbeat, LoginState};
use portcullis_pki::{Trust, explain};
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(6);
const TOO_SLOW: &str = "no answer in time";
const MOST_ITEMS: usize = 1000;
const MOST_LOGS: usize = 6;
/// Where OpenShift publishes the authorities of the login address.
const TRUST_CONFIG_MAPS: [&str; 2] = ["default-ingress-cert", "oauth-serving-cert"];
const CSR: ApiKind =
    ApiKind { group: "certificates.k8s.io", kind: "CertificateSigningRequest", plural: "certificatesigningrequests" };
const WATCHED_NAMESPACES: [&str; 5] =
    [SERVER_NAMESPACE, "openshift-oauth-apiserver", "openshift-ingress", "openshift-kube-apiserver", "openshift-etcd"];

/// What the cluster answered, by kind.
#[derive(Default)]
pub(super) struct Found(BTreeMap<ApiKind, Vec<Value>>);

impl Found {
    pub fn all(&self, kind: ApiKind) -> &[Value] {
        self.0.get(&kind).map_or(&[], Vec::as_slice)
    }

    pub fn first(&self, kind: ApiKind) -> &Value {
        self.all(kind).first().unwrap_or(&Value::Null)
    }
}

enum Failure {
    Refused(u16, String),
    Transport(String),
}

async fn get(client: &kube::Client, path: &str) -> Result<String, Failure> {
    let request = http::Request::get(path).body(Vec::new()).map_err(|error| Failure::Transport(explain(&error)))?;
    match tokio::time::timeout(DEADLINE, client.request_text(request)).await {
        Ok(Ok(body)) => Ok(body),
        Ok(Err(kube::Error::Api(status))) => Err(Failure::Refused(status.code, status.message)),
        Ok(Err(error)) => Err(Failure::Transport(explain(&error))),
        Err(_) => Err(Failure::Transport(TOO_SLOW.to_owned())),
    }
}

/// Null if it cannot be read.
async fn get_object(client: &kube::Client, kind: ApiKind, namespace: &str, name: &str) -> Value {
    let body = get(client, &format!("{}/{name}", kind.path(namespace))).await.ok();
    body.and_then(|body| serde_json::from_str(&body).ok()).unwrap_or_default()
}

/// Asks a replica, at the issuer's address, whether it could store a login. No credential is sent there.
pub async fn ask_for_storage_fault(client: &kube::Client, cluster_trust: &Trust) -> Option<StorageFault> {
    let (portcullis, config_maps) = tokio::join!(
        get_object(client, kinds::PORTCULLIS, "", known::CLUSTER),
        join_all(TRUST_CONFIG_MAPS.map(|name| get_object(client, kinds::CONFIG_MAP, MANAGED_NAMESPACE, name))),
    );
    let found = Found([(kinds::PORTCULLIS, vec![portcullis]), (kinds::CONFIG_MAP, config_maps)].into());
    probes::storage_fault(&found, cluster_trust).await
}

fn wanted() -> Vec<(ApiKind, &'static str, &'static str)> {
    let singletons = [kinds::PORTCULLIS, kinds::OPERATOR, kinds::KUBE_API_SERVER, kinds::INGRESS_CONFIG]
        .map(|kind| (kind, "", known::CLUSTER));
    let lists = [kinds::CLUSTER_OPERATOR, kinds::NODE, CSR].map(|kind| (kind, "", ""));
    let named = [
        (kinds::API_SERVICE, "", "v1.oauth.openshift.io"),
        (kinds::API_SERVICE, "", "v1.user.openshift.io"),
        (kinds::ROUTE, SERVER_NAMESPACE, known::OPENSHIFT_OAUTH),
        (kinds::LEASE, OPERATOR_NAMESPACE, known::OPERATOR),
    ];
    let pods = WATCHED_NAMESPACES.map(|namespace| (kinds::POD, namespace, ""));
    let events =
        [SERVER_NAMESPACE, OPERATOR_NAMESPACE, "openshift-ingress"].map(|namespace| (kinds::EVENT, namespace, ""));
    let trust = TRUST_CONFIG_MAPS.map(|name| (kinds::CONFIG_MAP, MANAGED_NAMESPACE, name));
    [&singletons[..], &lists, &named, &trust, &pods, &events].concat()
}

pub async fn read_cluster(config: kube::Config, evidence: &mut Evidence) -> Result<(), kube::Error> {
    let (url, trust) = (config.cluster_url.to_string(), Trust::of_cluster(config.root_cert.clone()));
    let client = kube::Client::try_from(config)?;
    evidence.horizon.extend(When::At(Timestamp::now()));
    let fetch = async |(kind, namespace, name): (ApiKind, &'static str, &'static str)| {
        let path = if name.is_empty() {
            format!("{}?limit={MOST_ITEMS}", kind.path(namespace))
        } else {
            format!("{}/{name}", kind.path(namespace))
        };
        (kind, get(&client, &path).await)
    };
    let (readiness, document, answers) = tokio::join!(
        get(&client, "/readyz?verbose"),
        get(&client, known::METADATA_PATH),
        join_all(wanted().into_iter().map(fetch))
    );
    let is_reachable = answers.iter().any(|(_, answer)| !matches!(answer, Err(Failure::Transport(_))));
    weigh_readiness(&url, readiness, is_reachable, evidence);
    let hangs = |kind| {
        answers
            .iter()
            .any(|(asked, answer)| *asked == kind && matches!(answer, Err(Failure::Transport(why)) if why == TOO_SLOW))
    };
    if is_reachable && [kinds::NODE, kinds::API_SERVICE, kinds::LEASE].into_iter().all(hangs) {
        let what =
            "the API server answers at once for kinds that it does not have, and never for objects that it stores";
        evidence.sight(Cause::Etcd, Weight::Blocking, &Voice::new(format!("GET {url}").into(), Party::Client), what, 0);
    }

    let lease_is_unreadable = answers
        .iter()
        .any(|(kind, answer)| *kind == kinds::LEASE && !matches!(answer, Ok(_) | Err(Failure::Refused(404, _))));
    let (mut found, mut missed) = (Found::default(), BTreeMap::<String, Vec<String>>::new());
    for (kind, answer) in answers {
        let why = match answer.map(|body| serde_json::from_str::<Value>(&body).unwrap_or_default()) {
            Ok(object) => {
                let listed = object.get("items").map_or(std::slice::from_ref(&object), |_| items(&object, "/items"));
                found.0.entry(kind).or_default().extend_from_slice(listed);
                continue;
            }
            Err(Failure::Refused(404, _)) => continue,
            Err(Failure::Refused(401, _)) => "the cluster does not accept this kubeconfig's credentials".to_owned(),
            Err(Failure::Refused(403, _)) => "this user may not read them".to_owned(),
            Err(Failure::Refused(code, _)) => format!("their API answers {code}"),
            Err(Failure::Transport(error)) => error,
        };
        let names = missed.entry(why).or_default();
        names.extend(Some(kind.plural.to_owned()).filter(|name| !names.contains(name)));
    }
    for (why, names) in missed {
        evidence.note(&format!("Some evidence is missing, because {why}: {}", names.join(", ")));
    }
    let doubt = doubt_about_status(&client, &found, lease_is_unreadable, evidence).await;
    read_objects(&found, doubt.is_some(), evidence);
    evidence.own_state = doubt.or(evidence.own_state.take());
    if evidence.own_state.as_ref().is_some_and(LoginState::is_unknown)
        && let Some(fault) = probes::storage_fault(&found, &trust).await
    {
        own_status::take_replicas_word(&fault, evidence);
    }
    read_logs(&client, &found, evidence).await;
    let document = document.ok().and_then(|body| serde_json::from_str(&body).ok()).unwrap_or_default();
    probes::run(&found, &document, &trust, evidence).await;
    Ok(())
}

fn weigh_readiness(url: &str, readiness: Result<String, Failure>, is_reachable: bool, evidence: &mut Evidence) {
    let voice = Voice::new(format!("GET {}/readyz", url.trim_end_matches('/')).into(), Party::Client);
    match readiness {
        Err(Failure::Transport(error)) if !is_reachable => {
            evidence.sight(rules::cause_at_api_server(&error), Weight::Blocking, &voice, &error, 0)
        }
        Err(Failure::Refused(500.., body)) => {
            let failed: Vec<&str> = body.lines().filter(|line| line.starts_with("[-]")).collect();
            if rules::apply(&failed.join("\n"), &voice, evidence).is_empty() {
                evidence.sight(
                    Cause::ApiServer,
                    Weight::Partial,
                    &voice,
                    &format!("it is not ready: {}", failed.join(", ")),
                    0,
                );
            }
        }
        _ => {}
    }
}

/// Why Portcullis's status cannot be believed, unless a running operator vouches for it or the cluster has none.
async fn doubt_about_status(
    client: &kube::Client,
    found: &Found,
    lease_is_unreadable: bool,
    evidence: &mut Evidence,
) -> Option<LoginState> {
    let lease = found.first(kinds::LEASE);
    let has_our_status = found.all(kinds::CLUSTER_OPERATOR).iter().any(own_status::is_ours);
    if lease_is_unreadable {
        return has_our_status.then(|| LoginState::Unknown(LoginState::LEASE_UNREADABLE.to_owned()));
    }
    let first = Heartbeat::in_lease(lease);
    let is_installed = !lease.is_null() || (has_our_status && !found.first(kinds::PORTCULLIS).is_null());
    if !is_installed || first.is_some_and(|heartbeat| heartbeat.is_recent(Timestamp::now())) {
        return None;
    }
    tokio::time::sleep(Heartbeat::SECOND_LOOK_AFTER).await;
    let second = Heartbeat::in_lease(&get_object(client, kinds::LEASE, OPERATOR_NAMESPACE, known::OPERATOR).await);
    if Heartbeat::has_moved(first, second) {
        return None;
    }
    let words = match text(lease, "/spec/renewTime") {
        "" => "nobody holds it".to_owned(),
        renewed => format!("last renewed at {renewed}"),
    };
    let voice = Voice::new(format!("leases/{}", known::OPERATOR).into(), Party::Client);
    evidence.sight(Cause::Operator, Weight::Aside, &voice, &words, 0);
    Some(LoginState::unreported())
}

fn read_objects(found: &Found, status_is_in_doubt: bool, evidence: &mut Evidence) {
    for (kind, objects) in found.0.iter().filter(|(kind, _)| ![kinds::CONFIG_MAP, kinds::LEASE].contains(kind)) {
        for object in objects {
            let name = text(object, "/metadata/name");
            // A fault that a dead operator last saw may be long over, and the probes will find one that is not.
            let tells_of_a_fault =
                || matches!(own_status::state(object), LoginState::Down(_) | LoginState::Degraded(_));
            if !(status_is_in_doubt && name == known::CLUSTER_OPERATOR && tells_of_a_fault()) {
                objects::read(
                    object,
                    kind.kind,
                    &Voice::new(format!("{}/{name}", kind.plural).into(), Party::Unknown),
                    evidence,
                );
            }
        }
    }
}

/// A provider's errors are only in the OAuth server's own log.
async fn read_logs(client: &kube::Client, found: &Found, evidence: &mut Evidence) {
    let names = found
        .all(kinds::POD)
        .iter()
        .map(|pod| text(pod, "/metadata/name"))
        .filter(|name| name.starts_with(known::OPENSHIFT_OAUTH));
    let fetch = async |name| {
        let path = format!(
            "{}/{name}/log?timestamps=true&tailLines=500&limitBytes=1000000",
            kinds::POD.path(SERVER_NAMESPACE)
        );
        (name, get(client, &path).await)
    };
    for (name, answer) in join_all(names.take(MOST_LOGS).map(fetch)).await {
        match answer {
            Ok(log) => {
                let source =
                    Source { file: format!("logs/{name}").into(), party: Party::OAuthServer, kind: "", first_line: 1 };
                super::text::read(&mut log.as_bytes(), source, evidence).ok();
            }
            Err(Failure::Refused(_, why) | Failure::Transport(why)) => {
                evidence.note(&format!("The log of pod {name} could not be read: {why}"))
            }
        }
    }
}
