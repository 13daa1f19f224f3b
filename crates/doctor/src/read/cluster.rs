//! A live cluster. Only reads are made, all at once, and one that fails just leaves a note.

use super::fields::{items, text};
use super::objects;
use super::{probes, text::Source};
use crate::cause::Cause;
use crate::evidence::{Evidence, Party, Voice, Weight};
use crate::rules;
use crate::time::When;
use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::well_known::{self as known, MANAGED_NAMESPACE, OPERATOR_NAMESPACE, SERVER_NAMESPACE};
use portcullis_pki::{Trust, explain};
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(6);
const TOO_SLOW: &str = "no answer in time";
const MOST_ITEMS: usize = 1000;
const MOST_LOGS: usize = 6;
/// The lease lasts this long.
const STALE_AFTER: SignedDuration = SignedDuration::from_secs(15);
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

fn wanted() -> Vec<(ApiKind, &'static str, &'static str)> {
    let singletons = [kinds::PORTCULLIS, kinds::OPERATOR, kinds::KUBE_API_SERVER, kinds::INGRESS_CONFIG]
        .map(|kind| (kind, "", known::CLUSTER));
    let lists = [kinds::CLUSTER_OPERATOR, kinds::NODE, CSR].map(|kind| (kind, "", ""));
    let named = [
        (kinds::API_SERVICE, "", "v1.oauth.openshift.io"),
        (kinds::API_SERVICE, "", "v1.user.openshift.io"),
        (kinds::ROUTE, SERVER_NAMESPACE, known::OPENSHIFT_OAUTH),
        (kinds::CONFIG_MAP, MANAGED_NAMESPACE, "default-ingress-cert"),
        (kinds::CONFIG_MAP, MANAGED_NAMESPACE, "oauth-serving-cert"),
        (kinds::LEASE, OPERATOR_NAMESPACE, known::OPERATOR),
    ];
    let pods = WATCHED_NAMESPACES.map(|namespace| (kinds::POD, namespace, ""));
    let events =
        [SERVER_NAMESPACE, OPERATOR_NAMESPACE, "openshift-ingress"].map(|namespace| (kinds::EVENT, namespace, ""));
    [&singletons[..], &lists, &named, &pods, &events].concat()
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
    read_objects(&found, evidence);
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

fn read_objects(found: &Found, evidence: &mut Evidence) {
    let renewed = text(found.first(kinds::LEASE), "/spec/renewTime").parse::<Timestamp>().ok();
    let is_stale = !found.first(kinds::LEASE).is_null()
        && renewed.is_none_or(|at| Timestamp::now().duration_since(at) > STALE_AFTER);
    if is_stale {
        let voice = Voice::new(format!("leases/{}", known::OPERATOR).into(), Party::Client);
        evidence.sight(
            Cause::Operator,
            Weight::Aside,
            &voice,
            &renewed.map_or("nobody holds it".to_owned(), |at| format!("last renewed at {at}")),
            0,
        );
    }
    for (kind, objects) in found.0.iter().filter(|(kind, _)| ![kinds::CONFIG_MAP, kinds::LEASE].contains(kind)) {
        for object in objects {
            let name = text(object, "/metadata/name");
            // A fault that a dead operator last saw may be long over, and the probes will find one that is not.
            let says_available = items(object, "/status/conditions")
                .iter()
                .any(|entry| entry["type"] == "Available" && entry["status"] == "True");
            if !(is_stale && name == known::CLUSTER_OPERATOR && !says_available) {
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
