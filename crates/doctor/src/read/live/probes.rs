//! Tries, from the machine where doctor runs, the requests that a login needs. No credential is sent.

use super::requests::{Snapshot, TIMED_OUT};
use crate::cause::Cause;
use crate::evidence::Evidence;
use crate::read::objects::fields::{items, text};
use crate::reporter::Reporter;
use crate::rules;
use crate::severity::Severity;
use crate::source::Source;
use futures::future::join_all;
use portcullis_api::config::section;
use portcullis_api::installation::{Attachment, Endpoint, Origin, PortcullisSpec};
use portcullis_api::kinds;
use portcullis_api::replica::{ReplicaStatus, STATUS_PATH, StorageFault};
use portcullis_api::well_known::METADATA_PATH;
use portcullis_pki::proxy::Proxy;
use portcullis_pki::{Trust, explain, outbound};
use serde_json::Value;
use std::time::Duration;
use tokio::net::{TcpStream, lookup_host};

const DEADLINE: Duration = Duration::from_secs(4);
const MAX_ANSWER_BYTES: usize = 64 * 1024;
/// At most this many API servers are probed, and at most this many replicas.
const MAX_INSTANCES: usize = 9;
/// The issuer is asked twice, because a load balancer may pick the one replica that is down.
const ISSUER_ATTEMPTS: usize = 2;

struct Probe {
    /// Describes the request, as the source of the evidence.
    request: String,
    /// The cause that a failure is a sign of.
    cause: Cause,
    outcome: Outcome,
}

enum Outcome {
    Healthy,
    Failed(Severity, String),
    /// The probe shows nothing, because the addresses of nodes and pods are often closed to the outside.
    Inconclusive(String),
}

impl Probe {
    fn record(self, evidence: &mut Evidence) {
        let Self { request, cause, outcome } = self;
        match outcome {
            Outcome::Healthy => {
                evidence.has_healthy_instance.insert(cause);
            }
            Outcome::Failed(severity, why) => {
                let source = Source::new(request, Reporter::Client);
                evidence.add_sign(cause, severity, &source, &format!("from this machine: {why}"));
            }
            Outcome::Inconclusive(why) => {
                evidence.note(&format!("{request} was not possible from this machine: {why}"))
            }
        }
    }
}

/// Probes the issuer, each API server and each replica. `well_known` is the OAuth metadata that the cluster serves.
pub(super) async fn run(snapshot: &Snapshot, well_known: &Value, cluster_trust: &Trust, evidence: &mut Evidence) {
    let portcullis = snapshot.first(kinds::PORTCULLIS);
    let spec: PortcullisSpec = section(portcullis, "spec").unwrap_or_default();
    let issuer = issuer_origin(snapshot, well_known);
    if let Some(issuer) = &issuer {
        evidence.platform.add_host("login_host", &issuer.host);
    }
    let issuer_trust = issuer_trust(snapshot, cluster_trust);
    // Only OpenShift's API servers serve the well-known document themselves.
    let is_openshift = portcullis.is_null() || spec.attachment == Attachment::OpenShift;
    let expected_issuer = issuer.as_ref().filter(|_| is_openshift).map(Origin::url);
    let servers = within_limit(api_servers(snapshot, &spec), "API servers", evidence);
    let replicas = within_limit(spec.replicas, "replicas", evidence);

    let (issuer_result, server_probes, replica_probes) = tokio::join!(
        async { Some(probe_issuer(issuer.as_ref()?, &issuer_trust).await) },
        join_all(servers.iter().map(|server| probe_api_server(server, expected_issuer.as_deref(), cluster_trust))),
        join_all(replicas.iter().map(probe_replica)),
    );

    for probe in server_probes.into_iter().flatten() {
        probe.record(evidence);
    }
    let issuer_answers = matches!(issuer_result, Some(Ok(())));
    for probe in replica_probes {
        // While the issuer answers, it does not matter that a replica cannot be reached directly.
        if !(issuer_answers && matches!(probe.outcome, Outcome::Inconclusive(_))) {
            probe.record(evidence);
        }
    }
    if let Some(Err(failure)) = issuer_result {
        failure.record(evidence);
    }
}

/// Returns the first `MAX_INSTANCES`, and adds a note if there are more.
pub(super) fn within_limit(mut instances: Vec<Endpoint>, plural: &str, evidence: &mut Evidence) -> Vec<Endpoint> {
    if let Some(Endpoint { name, .. }) = instances.get(MAX_INSTANCES) {
        let count = instances.len();
        evidence.note(&format!(
            "Only {MAX_INSTANCES} of the {count} {plural} were probed; the first that was left out is {name}"
        ));
    }
    instances.truncate(MAX_INSTANCES);
    instances
}

/// Asks a replica of Portcullis about its storage. Returns `None` if it has no fault, or cannot be reached from here.
pub(super) async fn storage_fault(snapshot: &Snapshot, cluster_trust: &Trust) -> Option<StorageFault> {
    let issuer = Origin::parse(text(snapshot.first(kinds::PORTCULLIS), "/status/issuer"))?;
    let (_, status) = get_from_issuer(&issuer, &issuer_trust(snapshot, cluster_trust), STATUS_PATH).await.ok()?;
    serde_json::from_value::<ReplicaStatus>(status).ok()?.storage_fault
}

fn issuer_origin(snapshot: &Snapshot, well_known: &Value) -> Option<Origin> {
    let of_portcullis = text(snapshot.first(kinds::PORTCULLIS), "/status/issuer");
    let of_route = format!("https://{}", text(snapshot.first(kinds::ROUTE), "/spec/host"));
    [of_portcullis, &of_route, text(well_known, "/issuer")].into_iter().find_map(Origin::parse)
}

/// Trusts every authority that may have signed the issuer's certificate.
fn issuer_trust(snapshot: &Snapshot, cluster_trust: &Trust) -> Trust {
    let of_openshift = snapshot.all(kinds::CONFIG_MAP).iter().map(|map| text(map, "/data/ca-bundle.crt"));
    let of_portcullis = text(snapshot.first(kinds::PORTCULLIS), "/status/certificateAuthority");
    let mut trust = Trust::system().and(cluster_trust);
    for pem in of_openshift.chain([of_portcullis]) {
        if let Ok(more) = Trust::from_pem(pem) {
            trust = trust.and(&more);
        }
    }
    trust
}

/// Tries DNS, then TCP, then TLS and HTTP. The error is the first step that failed.
async fn probe_issuer(issuer: &Origin, trust: &Trust) -> Result<(), Probe> {
    let failure = |step: &str, cause, severity, why| Probe {
        request: format!("{step} {}", issuer.url()),
        cause,
        outcome: Outcome::Failed(severity, why),
    };
    let uses_proxy = proxy_for(issuer).is_some();
    if !uses_proxy {
        let addresses: Vec<_> = with_deadline(lookup_host((issuer.host.as_str(), issuer.port)))
            .await
            .map_err(|why| failure("DNS lookup for", Cause::IngressDns, Severity::Blocking, why))?
            .collect();
        if let Err(why) = with_deadline(TcpStream::connect(addresses.as_slice())).await {
            let why = format!("{addresses:?}: {why}");
            return Err(failure("TCP connection to", Cause::IngressUnreachable, Severity::Blocking, why));
        }
    }
    let mut why = String::new();
    for _ in 0..ISSUER_ATTEMPTS {
        why = match get_from_issuer(issuer, trust, "/healthz").await {
            Ok((200, _)) => return Ok(()),
            Ok((status, _)) => format!("it answers {status}"),
            Err(error) => error,
        };
    }
    Err(match rules::cause_at_issuer(&why) {
        // People may have been given a CA that this machine lacks, so this need not block their logins.
        cause @ Cause::CertificateUntrusted => failure("TLS handshake with", cause, Severity::Partial, why),
        Cause::IngressUnreachable if uses_proxy && why.contains("tunnel") => {
            failure("GET through this machine's proxy to", Cause::Proxy, Severity::Blocking, why)
        }
        cause => failure("GET", cause, Severity::Blocking, why),
    })
}

/// Returns the API servers that `Portcullis/cluster` lists, or else one for each control-plane node.
fn api_servers(snapshot: &Snapshot, spec: &PortcullisSpec) -> Vec<Endpoint> {
    if !spec.api_servers.is_empty() {
        return spec.api_servers.clone();
    }
    let control_plane = snapshot.all(kinds::NODE).iter().filter(|node| runs_api_server(node, snapshot));
    control_plane.filter_map(api_server_on).collect()
}

fn runs_api_server(node: &Value, snapshot: &Snapshot) -> bool {
    let labels = node.pointer("/metadata/labels").unwrap_or(&Value::Null);
    let has_role = |role: &str| labels.get(format!("node-role.kubernetes.io/{role}")).is_some();
    let mut listed_by_openshift = items(snapshot.first(kinds::KUBE_API_SERVER), "/status/nodeStatuses").iter();
    has_role("control-plane")
        || has_role("master")
        || listed_by_openshift.any(|listed| text(listed, "/nodeName") == text(node, "/metadata/name"))
}

fn api_server_on(node: &Value) -> Option<Endpoint> {
    let address = items(node, "/status/addresses").iter().find(|address| address["type"] == "InternalIP")?;
    Some(Endpoint {
        name: text(node, "/metadata/name").to_owned(),
        url: Origin { host: text(address, "/address").to_owned(), port: 6443 }.url(),
        server_name: "kubernetes.default.svc".to_owned(),
    })
}

/// Probes the server's readiness. If it is ready and an issuer is expected, this probes its well-known document too.
async fn probe_api_server(server: &Endpoint, expected_issuer: Option<&str>, trust: &Trust) -> Vec<Probe> {
    let Some(address) = Origin::parse(&server.url) else { return Vec::new() };
    // The URL has the name in the server's certificate, while the connection goes to the server's own address.
    let tls_name = if server.server_name.is_empty() { &address.host } else { &server.server_name };
    let url = Origin { host: tls_name.clone(), port: address.port }.url();
    let get_path =
        async |path: &str| get(outbound::pinned_to(&address.host, trust, DEADLINE), &format!("{url}{path}")).await;
    let probe = |cause, outcome| Probe { request: format!("GET {} ({})", server.url, server.name), cause, outcome };
    let failed = |why| Outcome::Failed(Severity::OneOfSeveral, why);

    let readiness = match get_path("/readyz").await {
        Ok((500.., _)) => failed(format!("{} is not ready", server.name)),
        Ok(_) => Outcome::Healthy,
        Err(why) if why.contains("refused") => failed(format!("{} refuses connections", server.name)),
        Err(why) => Outcome::Inconclusive(why),
    };
    let (Outcome::Healthy, Some(expected_issuer)) = (&readiness, expected_issuer) else {
        return vec![probe(Cause::ApiServer, readiness)];
    };
    let well_known = match get_path(METADATA_PATH).await {
        Ok((200, document)) => {
            let issuer = text(&document, "/issuer");
            if Origin::parse(issuer).is_some_and(|issuer| issuer.url() == expected_issuer) {
                Outcome::Healthy
            } else {
                failed(format!("its document has the issuer {issuer:?}"))
            }
        }
        Ok((404, _)) => failed("it answers 404 for the well-known document".to_owned()),
        Ok((status, _)) => Outcome::Inconclusive(format!("it answers {status}")),
        Err(why) => Outcome::Inconclusive(why),
    };
    vec![probe(Cause::ApiServer, readiness), probe(Cause::WellKnown, well_known)]
}

async fn probe_replica(replica: &Endpoint) -> Probe {
    let address = Origin::parse(&replica.url).unwrap_or(Origin { host: String::new(), port: 0 });
    let outcome = match with_deadline(TcpStream::connect((address.host.as_str(), address.port))).await {
        Ok(_) => Outcome::Healthy,
        Err(why) if why.contains("refused") => {
            Outcome::Failed(Severity::OneOfSeveral, format!("{}: {why}", replica.name))
        }
        Err(why) => Outcome::Inconclusive(format!("{}: {why}", replica.name)),
    };
    Probe { request: format!("TCP connection to {}", replica.url), cause: Cause::OAuthPods, outcome }
}

async fn with_deadline<T>(step: impl Future<Output = std::io::Result<T>>) -> Result<T, String> {
    match tokio::time::timeout(DEADLINE, step).await {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err(TIMED_OUT.to_owned()),
    }
}

fn proxy_for(issuer: &Origin) -> Option<Proxy> {
    Proxy::from_environment(&issuer.host, issuer.port).unwrap_or_default()
}

/// Reaches the issuer as a person on this machine would: on a new connection, and through this machine's proxy.
async fn get_from_issuer(issuer: &Origin, trust: &Trust, path: &str) -> Result<(u16, Value), String> {
    let client = outbound::unpooled(trust, proxy_for(issuer).as_ref(), DEADLINE);
    get(client, &format!("{}{path}", issuer.url())).await
}

/// Returns the status code and the body, which is null unless it is JSON.
async fn get(client: Result<reqwest::Client, portcullis_pki::Error>, url: &str) -> Result<(u16, Value), String> {
    let client = client.map_err(|error| explain(&error))?;
    let response = client.get(url).send().await.map_err(|error| explain(&error.without_url()))?;
    let status = response.status().as_u16();
    let body = outbound::read_body(response, MAX_ANSWER_BYTES, drop).await.unwrap_or_default();
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}
