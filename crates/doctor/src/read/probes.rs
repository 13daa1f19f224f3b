//! Tries, from where doctor runs, what a person logging in would need. No credential is sent.

use super::cluster::Found;
use super::fields::{items, text};
use crate::cause::Cause;
use crate::evidence::{Evidence, Party, Voice, Weight};
use crate::rules;
use futures::future::join_all;
use portcullis_api::config::section;
use portcullis_api::installation::{Attachment, Endpoint, Origin, PortcullisSpec};
use portcullis_api::kinds;
use portcullis_api::replica::{ReplicaStatus, STATUS_PATH, StorageFault};
use portcullis_api::well_known::METADATA_PATH;
use portcullis_pki::proxy::Proxy;
use portcullis_pki::{Trust, explain, outbound};
use reqwest::Client;
use serde_json::Value;
use std::time::Duration;
use tokio::time::timeout;

const DEADLINE: Duration = Duration::from_secs(4);
const MAX_ANSWER_BYTES: usize = 64 * 1024;
const MOST_API_SERVERS: usize = 9;
/// A balancer may pick the one server that is down.
const ATTEMPTS: usize = 2;

/// What a probe found wrong, or with `None` that one of several is well.
struct Finding {
    probe: String,
    cause: Cause,
    fault: Option<(Weight, String)>,
}

/// Every authority that may have signed the issuer's certificate.
fn issuer_trust(found: &Found, cluster_trust: &Trust) -> Trust {
    let in_config_maps = found.all(kinds::CONFIG_MAP).iter().map(|map| text(map, "/data/ca-bundle.crt"));
    in_config_maps
        .chain([text(found.first(kinds::PORTCULLIS), "/status/certificateAuthority")])
        .filter_map(|pem| Trust::from_pem(pem).ok())
        .fold(Trust::system().and(cluster_trust), |all, more| all.and(&more))
}

/// What a replica of Portcullis says of its storage. `None` also if none can be reached from here.
pub(super) async fn storage_fault(found: &Found, cluster_trust: &Trust) -> Option<StorageFault> {
    let issuer = Origin::parse(text(found.first(kinds::PORTCULLIS), "/status/issuer"))?;
    let proxy = Proxy::from_environment(&issuer.host, issuer.port).unwrap_or_default();
    let client = outbound::unpooled(&issuer_trust(found, cluster_trust), proxy.as_ref(), DEADLINE);
    let (_, status) = get(client, &format!("{}{STATUS_PATH}", issuer.url())).await.ok()?;
    serde_json::from_value::<ReplicaStatus>(status).ok()?.storage_fault
}

pub(super) async fn run(found: &Found, document: &Value, cluster_trust: &Trust, evidence: &mut Evidence) {
    let portcullis = found.first(kinds::PORTCULLIS);
    let spec: PortcullisSpec = section(portcullis, "spec").unwrap_or_default();
    let routed = format!("https://{}", text(found.first(kinds::ROUTE), "/spec/host"));
    let issuer =
        [text(portcullis, "/status/issuer"), &routed, text(document, "/issuer")].into_iter().find_map(Origin::parse);
    let trust = issuer_trust(found, cluster_trust);
    // Only OpenShift's API servers serve the document themselves.
    let expected =
        issuer.as_ref().filter(|_| portcullis.is_null() || spec.attachment == Attachment::OpenShift).map(Origin::url);
    let servers = api_servers(found, &spec);
    let (at_issuer, at_servers, at_replicas) = tokio::join!(
        async { Some(try_issuer(issuer.as_ref()?, &trust).await) },
        join_all(servers.iter().map(|server| try_api_server(server, expected.as_deref(), cluster_trust))),
        join_all(spec.replicas.iter().take(MOST_API_SERVERS).map(try_replica)),
    );
    let issuer_answers = matches!(at_issuer, Some(None));
    let at_replicas = at_replicas
        .into_iter()
        .filter(|finding| !issuer_answers || finding.fault.as_ref().is_none_or(|(_, why)| why.contains("refused")));
    for Finding { probe, cause, fault } in
        at_servers.into_iter().flatten().chain(at_replicas).chain(at_issuer.flatten())
    {
        match fault {
            None => drop(evidence.has_a_well_member.insert(cause)),
            Some((Weight::Aside, why)) => evidence.note(&format!("{probe} was not possible from this machine: {why}")),
            Some((weight, why)) => evidence.sight(
                cause,
                weight,
                &Voice::new(probe.into(), Party::Client),
                &format!("from this machine: {why}"),
                0,
            ),
        }
    }
}

/// DNS, then TCP, then TLS and the route, so that the first step to fail is the one that is named.
async fn try_issuer(issuer: &Origin, trust: &Trust) -> Option<Finding> {
    let fail = |step: &str, cause, weight, why: String| {
        Some(Finding { probe: format!("{step} {}", issuer.url()), cause, fault: Some((weight, why)) })
    };
    let proxy = Proxy::from_environment(&issuer.host, issuer.port).unwrap_or_default();
    if proxy.is_none() {
        let addresses: Vec<_> = match settle(tokio::net::lookup_host((issuer.host.as_str(), issuer.port))).await {
            Ok(addresses) => addresses.collect(),
            Err(why) => return fail("DNS lookup for", Cause::IngressDns, Weight::Blocking, why),
        };
        if let Err(why) = settle(tokio::net::TcpStream::connect(addresses.as_slice())).await {
            return fail(
                "TCP connection to",
                Cause::IngressUnreachable,
                Weight::Blocking,
                format!("{addresses:?}: {why}"),
            );
        }
    }
    let mut why = String::new();
    for _ in 0..ATTEMPTS {
        why = match get(outbound::unpooled(trust, proxy.as_ref(), DEADLINE), &format!("{}/healthz", issuer.url())).await
        {
            Ok((200, _)) => return None,
            Ok((status, _)) => format!("it answers {status}"),
            Err(error) => error,
        };
    }
    match rules::cause_at_issuer(&why) {
        // People may well have been given a CA that this machine lacks.
        cause @ Cause::CertificateUntrusted => fail("TLS handshake with", cause, Weight::Partial, why),
        Cause::IngressUnreachable if proxy.is_some() && why.contains("tunnel") => {
            fail("GET through this machine's proxy to", Cause::Proxy, Weight::Blocking, why)
        }
        cause => fail("GET", cause, Weight::Blocking, why),
    }
}

fn api_servers(found: &Found, spec: &PortcullisSpec) -> Vec<Endpoint> {
    let is_control_plane = |node: &&Value| {
        ["control-plane", "master"]
            .iter()
            .any(|role| node.pointer(&format!("/metadata/labels/node-role.kubernetes.io~1{role}")).is_some())
            || items(found.first(kinds::KUBE_API_SERVER), "/status/nodeStatuses")
                .iter()
                .any(|listed| text(listed, "/nodeName") == text(node, "/metadata/name"))
    };
    let of_node = |node: &Value| {
        let address = items(node, "/status/addresses").iter().find(|address| address["type"] == "InternalIP")?;
        let url = Origin { host: text(address, "/address").to_owned(), port: 6443 }.url();
        Some(Endpoint {
            name: text(node, "/metadata/name").to_owned(),
            url,
            server_name: "kubernetes.default.svc".to_owned(),
        })
    };
    let discovered = found
        .all(kinds::NODE)
        .iter()
        .filter(|_| spec.api_servers.is_empty())
        .filter(is_control_plane)
        .filter_map(of_node);
    spec.api_servers.iter().cloned().chain(discovered).take(MOST_API_SERVERS).collect()
}

async fn try_api_server(server: &Endpoint, issuer: Option<&str>, trust: &Trust) -> Vec<Finding> {
    let Some(Origin { host, port }) = Origin::parse(&server.url) else { return Vec::new() };
    let url =
        Origin { host: if server.server_name.is_empty() { host.clone() } else { server.server_name.clone() }, port }
            .url();
    let ask = async |path: &str| get(outbound::pinned_to(&host, trust, DEADLINE), &format!("{url}{path}")).await;
    let finding = |cause, fault| Finding { probe: format!("GET {} ({})", server.url, server.name), cause, fault };
    let down = match ask("/readyz").await {
        Ok((500.., _)) => Some((Weight::OneOfSeveral, format!("{} is not ready", server.name))),
        Ok(_) => None,
        Err(why) if why.contains("refused") => {
            Some((Weight::OneOfSeveral, format!("{} refuses connections", server.name)))
        }
        // Nodes' own addresses are often closed to the outside.
        Err(why) => Some((Weight::Aside, why)),
    };
    let Some(issuer) = issuer.filter(|_| down.is_none()) else { return vec![finding(Cause::ApiServer, down)] };
    let wrong = match ask(METADATA_PATH).await {
        Ok((200, document))
            if Origin::parse(text(&document, "/issuer")).is_some_and(|served| served.url() == issuer) =>
        {
            None
        }
        Ok((200, document)) => {
            Some((Weight::OneOfSeveral, format!("its document has the issuer {:?}", text(&document, "/issuer"))))
        }
        Ok((404, _)) => Some((Weight::OneOfSeveral, "it answers 404 for the well-known document".to_owned())),
        Ok((status, _)) => Some((Weight::Aside, format!("it answers {status}"))),
        Err(why) => Some((Weight::Aside, why)),
    };
    vec![finding(Cause::ApiServer, None), finding(Cause::WellKnown, wrong)]
}

async fn try_replica(replica: &Endpoint) -> Finding {
    let origin = Origin::parse(&replica.url).unwrap_or(Origin { host: String::new(), port: 0 });
    let fault = settle(tokio::net::TcpStream::connect((origin.host.as_str(), origin.port))).await.err();
    let fault = fault.map(|why| {
        (if why.contains("refused") { Weight::OneOfSeveral } else { Weight::Aside }, format!("{}: {why}", replica.name))
    });
    Finding { probe: format!("TCP connection to {}", replica.url), cause: Cause::OAuthPods, fault }
}

async fn settle<T>(step: impl Future<Output = std::io::Result<T>>) -> Result<T, String> {
    timeout(DEADLINE, step).await.map_err(|_| "no answer in time".to_owned())?.map_err(|error| error.to_string())
}

async fn get(client: Result<Client, portcullis_pki::Error>, url: &str) -> Result<(u16, Value), String> {
    let response = client
        .map_err(|error| explain(&error))?
        .get(url)
        .send()
        .await
        .map_err(|error| explain(&error.without_url()))?;
    let status = response.status().as_u16();
    let body = outbound::read_body(response, MAX_ANSWER_BYTES, drop).await.unwrap_or_default();
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}
