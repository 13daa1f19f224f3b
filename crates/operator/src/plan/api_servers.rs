//! Which API servers are expected. Never from Endpoints: those cannot show one that is absent.

use super::Pass;
use crate::object::{items, metadata, text};
use crate::snapshot::Key;
use portcullis_api::installation::{Endpoint, Origin, PortcullisSpec};
use portcullis_api::{kinds, names};
use portcullis_health::Component::ApiServers;
use serde_json::Value;
use std::collections::BTreeMap;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const USUAL_PORT: u16 = 6443;
/// Every API server's certificate has this name, which not all have for their node's address.
const SERVER_NAME: &str = "kubernetes.default.svc";

/// `None` while that is not known. One whose address is not known has an empty URL.
pub(super) fn expected(pass: &mut Pass<'_>, spec: &PortcullisSpec) -> Option<Vec<Endpoint>> {
    pass.components.insert(ApiServers, true);
    if !spec.api_servers.is_empty() {
        return Some(spec.api_servers.clone());
    }
    let slice = pass.read(&Key::new(kinds::ENDPOINT_SLICE, "default", "kubernetes"), ApiServers);
    let nodes = nodes(pass)?;
    if nodes.is_empty() {
        let environment = pass.environment();
        let (url, server_name) = (environment.cluster_url.clone(), environment.cluster_server_name.clone());
        return Some(vec![Endpoint { name: "kubernetes".to_owned(), url, server_name }]);
    }
    let port = slice.known()?.and_then(|slice| slice.pointer("/ports/0/port")?.as_u64()?.try_into().ok());
    let endpoint = |(name, node): (&str, Option<&Value>)| {
        let addresses = node.map_or(&[][..], |node| items(node, "/status/addresses"));
        let internal = addresses.iter().find(|address| address["type"] == "InternalIP");
        let address = internal.and_then(|address| text(address, "/address").parse::<std::net::IpAddr>().ok());
        let url = address.map(|address| Origin { host: address.to_string(), port: port.unwrap_or(USUAL_PORT) }.url());
        Endpoint { name: name.to_owned(), url: url.unwrap_or_default(), server_name: SERVER_NAME.to_owned() }
    };
    Some(nodes.into_iter().map(endpoint).collect())
}

/// By name. OpenShift lists a node before it has an API server, and even before its Node exists.
fn nodes<'a>(pass: &mut Pass<'a>) -> Option<BTreeMap<&'a str, Option<&'a Value>>> {
    let operator = pass.read_if_served(&Key::singleton(kinds::KUBE_API_SERVER), ApiServers).known()?;
    let listed = operator.map_or(&[][..], |operator| items(operator, "/status/nodeStatuses"));
    let listed =
        listed.iter().map(|status| text(status, "/nodeName")).filter(|name| names::dns_subdomain(name).is_ok());
    // All are read before any is waited for, so that all are watched.
    let nodes: Vec<_> = listed.map(|name| (name, pass.read(&Key::new(kinds::NODE, "", name), ApiServers))).collect();
    if !nodes.is_empty() {
        return nodes.into_iter().map(|(name, node)| Some((name, node.known()?))).collect();
    }
    let labelled = pass.read_all(&Key::selected(kinds::NODE, "", CONTROL_PLANE), ApiServers)?;
    Some(labelled.values().map(|node| (metadata(node, "name"), Some(&**node))).collect())
}
