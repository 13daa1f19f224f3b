//! Gathers evidence from a cluster's API: its readiness, its objects and the OAuth server's logs.

use super::probes;
use super::requests::{MAX_OBJECTS_PER_LIST, Query, RequestError, Snapshot, get, get_json};
use crate::cause::Cause;
use crate::evidence::Evidence;
use crate::platform::Feature;
use crate::read::objects::fields::text;
use crate::read::objects::{self, portcullis};
use crate::read::text::TextFile;
use crate::reporter::Reporter;
use crate::rules;
use crate::severity::Severity;
use crate::source::Source;
use crate::time::InputTime;
use futures::future::join_all;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::replica::StorageFault;
use portcullis_api::well_known::{
    BUILT_IN_NAMESPACE, CLUSTER, CLUSTER_OPERATOR, MANAGED_NAMESPACE, METADATA_PATH, OPENSHIFT_OAUTH, OPERATOR,
    OPERATOR_NAMESPACE, SERVER_NAMESPACE,
};
use portcullis_clock::Clock;
use portcullis_health::{Heartbeat, LoginState};
use portcullis_pki::Trust;
use std::collections::BTreeMap;

const MAX_LOGS: usize = 6;
const MAX_LOG_BYTES: usize = 1_000_000;
const CSR: ApiKind =
    ApiKind { group: "certificates.k8s.io", kind: "CertificateSigningRequest", plural: "certificatesigningrequests" };

pub async fn read_cluster(config: kube::Config, clock: &Clock, evidence: &mut Evidence) -> Result<(), kube::Error> {
    let url = config.cluster_url.to_string();
    let cluster_trust = Trust::of_cluster(config.root_cert.clone());
    let client = portcullis_store::connect(config)?;
    evidence.times.include(InputTime::Dated(clock.now()));

    let queries = all_queries();
    let (readiness, well_known, snapshot) = tokio::join!(
        get(&client, "/readyz?verbose"),
        get_json(&client, METADATA_PATH),
        Snapshot::fetch(&client, &queries),
    );
    if let Err(error) = readiness {
        record_unready_api_server(&url, &error, &snapshot, evidence);
    }
    record_hanging_etcd(&url, &snapshot, evidence);
    note_failed_reads(&snapshot, evidence);
    note_truncated_lists(&snapshot, evidence);

    let stale_state = state_if_status_is_stale(&client, &snapshot, clock, evidence).await;
    read_objects(&snapshot, stale_state.is_some(), evidence);
    if stale_state.is_some() {
        evidence.portcullis_state = stale_state;
    }
    if evidence.portcullis_state.as_ref().is_some_and(LoginState::is_unknown)
        && let Some(fault) = probes::storage_fault(&snapshot, &cluster_trust).await
    {
        portcullis::read_storage_fault(&fault, evidence);
    }
    read_logs(&client, &snapshot, evidence).await;
    probes::run(&snapshot, &well_known.unwrap_or_default(), &cluster_trust, evidence).await;
    Ok(())
}

/// Asks a replica, at the issuer's address, whether it could store a login. No credential is sent there.
pub async fn ask_for_storage_fault(client: &kube::Client, cluster_trust: &Trust) -> Option<StorageFault> {
    let snapshot = Snapshot::fetch(client, &issuer_queries()).await;
    probes::storage_fault(&snapshot, cluster_trust).await
}

/// These objects give the issuer's address, and the authorities that may have signed its certificate.
fn issuer_queries() -> Vec<Query> {
    vec![
        Query::one(kinds::PORTCULLIS, "", CLUSTER),
        Query::one(kinds::CONFIG_MAP, MANAGED_NAMESPACE, "default-ingress-cert"),
        Query::one(kinds::CONFIG_MAP, MANAGED_NAMESPACE, "oauth-serving-cert"),
    ]
}

fn lease_query() -> Query {
    Query::one(kinds::LEASE, OPERATOR_NAMESPACE, OPERATOR)
}

fn all_queries() -> Vec<Query> {
    let mut queries = issuer_queries();
    queries.extend([
        Query::one(kinds::OPERATOR, "", CLUSTER),
        Query::one(kinds::KUBE_API_SERVER, "", CLUSTER),
        Query::one(kinds::INGRESS_CONFIG, "", CLUSTER),
        Query::one(kinds::INFRASTRUCTURE, "", CLUSTER),
        Query::one(kinds::OAUTH, "", CLUSTER),
        Query::all(kinds::CLUSTER_OPERATOR, ""),
        Query::all(kinds::NODE, ""),
        Query::all(CSR, ""),
        Query::one(kinds::API_SERVICE, "", "v1.oauth.openshift.io"),
        Query::one(kinds::API_SERVICE, "", "v1.user.openshift.io"),
        Query::one(kinds::ROUTE, SERVER_NAMESPACE, OPENSHIFT_OAUTH),
        lease_query(),
        Query::all(kinds::POD, SERVER_NAMESPACE),
        Query::all(kinds::POD, OPERATOR_NAMESPACE),
        Query::all(kinds::POD, BUILT_IN_NAMESPACE),
        Query::all(kinds::POD, "openshift-ingress"),
        Query::all(kinds::POD, "openshift-kube-apiserver"),
        Query::all(kinds::POD, "openshift-etcd"),
        Query::all(kinds::EVENT, SERVER_NAMESPACE),
        Query::all(kinds::EVENT, OPERATOR_NAMESPACE),
        Query::all(kinds::EVENT, "openshift-ingress"),
    ]);
    queries
}

/// `error` is that of the request for `/readyz`.
fn record_unready_api_server(url: &str, error: &RequestError, snapshot: &Snapshot, evidence: &mut Evidence) {
    let source = Source::new(format!("GET {}/readyz", url.trim_end_matches('/')), Reporter::Client);
    match error {
        RequestError::Transport(_) | RequestError::TimedOut if !snapshot.has_any_answer() => {
            let error = error.to_string();
            let host = url.parse::<http::Uri>().ok().and_then(|url| url.host().map(str::to_owned)).unwrap_or_default();
            let cause = rules::cause_at_api_server(&error);
            evidence.add_sign_about(cause, Severity::Blocking, &source, &error, &[("api_host", &host)]);
        }
        RequestError::Status { code: 500.., message } => {
            let failed_checks: Vec<&str> = message.lines().filter(|line| line.starts_with("[-]")).collect();
            let causes = rules::apply(&failed_checks.join("\n"), &source, evidence);
            if causes.is_empty() {
                let message = format!("it is not ready: {}", failed_checks.join(", "));
                evidence.add_sign(Cause::ApiServer, Severity::Partial, &source, &message);
            }
        }
        _ => {}
    }
}

/// Every cluster stores these three kinds. If only the requests that need no storage are answered, etcd hangs.
fn record_hanging_etcd(url: &str, snapshot: &Snapshot, evidence: &mut Evidence) {
    let timed_out =
        |kind| snapshot.errors.iter().any(|(failed, error)| *failed == kind && matches!(error, RequestError::TimedOut));
    if snapshot.has_any_answer() && [kinds::NODE, kinds::API_SERVICE, kinds::LEASE].into_iter().all(timed_out) {
        let source = Source::new(format!("GET {url}"), Reporter::Client);
        let message =
            "the API server answers at once for kinds that it does not have, and never for objects that it stores";
        evidence.add_sign(Cause::Etcd, Severity::Blocking, &source, message);
    }
}

/// Adds one note for each reason, which lists the resources that could not be read for that reason.
fn note_failed_reads(snapshot: &Snapshot, evidence: &mut Evidence) {
    let mut resources_by_reason: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (kind, error) in &snapshot.errors {
        let reason = match error {
            RequestError::Status { code: 404, .. } => continue,
            RequestError::Status { code: 401, .. } => {
                "the cluster does not accept this kubeconfig's credentials".to_owned()
            }
            RequestError::Status { code: 403, .. } => "this user may not read them".to_owned(),
            RequestError::Status { code, .. } => format!("their API answers {code}"),
            RequestError::Transport(_) | RequestError::TimedOut => error.to_string(),
        };
        let resources = resources_by_reason.entry(reason).or_default();
        if !resources.contains(&kind.plural) {
            resources.push(kind.plural);
        }
    }
    for (reason, resources) in resources_by_reason {
        evidence.note(&format!("Some evidence is missing, because {reason}: {}", resources.join(", ")));
    }
}

pub(super) fn note_truncated_lists(snapshot: &Snapshot, evidence: &mut Evidence) {
    for (kind, namespace) in &snapshot.truncated_lists {
        let resources = kind.plural;
        let place = if namespace.is_empty() { "the cluster" } else { namespace.as_str() };
        evidence.note(&format!(
            "Only the first {MAX_OBJECTS_PER_LIST} {resources} in {place} were read, so evidence may be missing"
        ));
    }
}

/// Portcullis's status is current only while its operator renews its Lease. If that cannot be confirmed, this returns
/// the state to report in place of the status. It returns `None` on a cluster without Portcullis.
async fn state_if_status_is_stale(
    client: &kube::Client,
    snapshot: &Snapshot,
    clock: &Clock,
    evidence: &mut Evidence,
) -> Option<LoginState> {
    let has_our_status = [kinds::CLUSTER_OPERATOR, kinds::PORTCULLIS]
        .into_iter()
        .flat_map(|kind| snapshot.all(kind))
        .any(portcullis::wrote_status);
    if snapshot.error(kinds::LEASE).is_some_and(|error| !error.is_not_found()) {
        return has_our_status.then(LoginState::lease_unreadable);
    }
    let lease = snapshot.first(kinds::LEASE);
    let is_installed = !lease.is_null() || (has_our_status && !snapshot.first(kinds::PORTCULLIS).is_null());
    let first = Heartbeat::in_lease(lease);
    if !is_installed || first.is_some_and(|heartbeat| heartbeat.is_recent(clock.now())) {
        return None;
    }
    // The operator's clock may differ from ours, so a Lease that looks old is read again to see whether it is renewed.
    tokio::time::sleep(Heartbeat::RECHECK_AFTER).await;
    let second = Heartbeat::in_lease(Snapshot::fetch(client, &[lease_query()]).await.first(kinds::LEASE));
    if Heartbeat::was_renewed(first, second) {
        return None;
    }
    let message = match text(lease, "/spec/renewTime") {
        "" => "nobody holds it".to_owned(),
        renewed => format!("last renewed at {renewed}"),
    };
    let source = Source::new(format!("leases/{OPERATOR}"), Reporter::Client);
    evidence.add_sign(Cause::Operator, Severity::Warning, &source, &message);
    Some(LoginState::unreported())
}

fn read_objects(snapshot: &Snapshot, status_is_stale: bool, evidence: &mut Evidence) {
    let has_cluster_operator =
        snapshot.all(kinds::CLUSTER_OPERATOR).iter().any(|object| text(object, "/metadata/name") == CLUSTER_OPERATOR);
    if !snapshot.first(kinds::PORTCULLIS).is_null() {
        evidence.platform.add(Feature::Portcullis);
    }
    if !status_is_stale {
        objects::members::read_members(snapshot.first(kinds::PORTCULLIS), evidence);
    }
    for (kind, of_kind) in &snapshot.objects {
        // `Portcullis/cluster` has the same conditions as the ClusterOperator, so only one of the two is quoted.
        if [kinds::CONFIG_MAP, kinds::LEASE].contains(kind) || (*kind == kinds::PORTCULLIS && has_cluster_operator) {
            continue;
        }
        for object in of_kind {
            let name = text(object, "/metadata/name");
            // A fault that a stopped operator last saw may have ended long ago. If it has not, the probes will find it.
            let is_stale_fault = status_is_stale
                && (name == CLUSTER_OPERATOR || *kind == kinds::PORTCULLIS)
                && matches!(portcullis::login_state(object), LoginState::Down(_) | LoginState::Degraded(_));
            if !is_stale_fault {
                let source = Source::new(format!("{}/{name}", kind.plural), Reporter::Unknown);
                objects::read(object, kind.kind, &source, evidence);
            }
        }
    }
}

/// OpenShift reports an identity provider's errors only in the OAuth server's own log.
pub(super) async fn read_logs(client: &kube::Client, snapshot: &Snapshot, evidence: &mut Evidence) {
    let pods = snapshot.all(kinds::POD).iter().map(|pod| text(pod, "/metadata/name"));
    let oauth_pods: Vec<&str> = pods.filter(|name| name.starts_with(OPENSHIFT_OAUTH)).collect();
    if let Some(left_out) = oauth_pods.get(MAX_LOGS) {
        let count = oauth_pods.len();
        evidence.note(&format!(
            "Only {MAX_LOGS} of the {count} OAuth pods' logs were read; the first that was left out is {left_out}"
        ));
    }
    let fetch_log = async |pod| {
        let collection = kinds::POD.path(SERVER_NAMESPACE);
        let path = format!("{collection}/{pod}/log?timestamps=true&tailLines=500&limitBytes={MAX_LOG_BYTES}");
        (pod, get(client, &path).await)
    };
    for (pod, answer) in join_all(oauth_pods.into_iter().take(MAX_LOGS).map(fetch_log)).await {
        match answer {
            Ok(log) => {
                // The kubelet keeps the oldest of the lines that were asked for.
                if log.len() >= MAX_LOG_BYTES {
                    evidence.note(&format!("The log of pod {pod} was cut at 1 MB, so its newest lines may be missing"));
                }
                let name = format!("logs/{pod}");
                let file = TextFile::log(&name, Reporter::OAuthServer, 1);
                // This fails only for an empty log, which is no fault.
                crate::read::text::read(&mut log.as_bytes(), &file, evidence).ok();
            }
            Err(error) => evidence.note(&format!("The log of pod {pod} could not be read: {error}")),
        }
    }
}
