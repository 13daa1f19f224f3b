//! Reads and checks `Portcullis/cluster`.

use super::Pass;
use crate::snapshot::{Input, Key};
use portcullis_api::bundle::Bundle;
use portcullis_api::config::{Endpoint, PortcullisSpec, PortcullisStatus, section};
use portcullis_api::well_known::{API_SERVICE, CLUSTER, DEFAULT_AUDIENCE, SERVER_NAMESPACE};
use portcullis_api::{crd, names};
use portcullis_health::{Component, Finding};
use serde_json::Value;
use std::collections::BTreeSet;
use url::{Host, Url};

pub(super) struct Installation<'a> {
    /// `None` if it has been deleted.
    pub object: Option<&'a Value>,
    /// With every URL reduced to its origin.
    pub spec: PortcullisSpec,
    pub status: PortcullisStatus,
    /// The names that the serving certificate must cover.
    pub hosts: BTreeSet<String>,
}

pub(super) fn key() -> Key {
    Key::grouped(crd::PORTCULLIS, CLUSTER)
}

/// While the object is missing or invalid, `last_good` stands in: a typo here must not hold up a revocation.
pub(super) fn read<'a>(pass: &mut Pass<'a>, last_good: Option<&Bundle>) -> Option<Installation<'a>> {
    let (object, spec) = match pass.read(&key(), Component::Installation) {
        Input::Unknown => return None,
        Input::Absent => (None, Err("it does not exist".to_owned())),
        Input::Present(object) => (Some(object), section(object, "spec").map_err(|error| format!("spec: {error}"))),
    };
    let fault = match spec.and_then(|spec| check(object, spec)) {
        Ok(installation) => return Some(installation),
        Err(fault) => fault,
    };
    let finding = Finding::invalid(Component::Installation, "InstallationInvalid", format!("{}: {fault}", key()));
    pass.report(finding.blocking(last_good.is_none()));
    let mut installation = check(object, last_good?.installation.clone()).ok()?;
    if object.is_none() && last_good?.scopes_enforced {
        installation.status.scopes_enforced_by.clone_from(&installation.spec.api_servers);
    }
    Some(installation)
}

impl Installation<'_> {
    pub fn needs_same_certificate_as(&self, other: &PortcullisSpec) -> bool {
        check(None, other.clone()).is_ok_and(|other| other.hosts == self.hosts)
    }
}

fn check(object: Option<&Value>, mut spec: PortcullisSpec) -> Result<Installation<'_>, String> {
    let mut hosts = BTreeSet::from([format!("{API_SERVICE}.{SERVER_NAMESPACE}.svc")]);
    hosts.insert(reduce_to_origin("spec.issuer", &mut spec.issuer)?);
    hosts.insert(reduce_to_origin("spec.gateway", &mut spec.gateway)?);
    hosts.extend(check_endpoints("spec.replicas", &mut spec.replicas)?);
    check_endpoints("spec.apiServers", &mut spec.api_servers)?;
    if spec.api_service_port == 0 {
        return Err("spec.apiServicePort is required".to_owned());
    }
    if spec.api_audiences.is_empty() {
        spec.api_audiences.push(DEFAULT_AUDIENCE.to_owned());
    }
    Ok(Installation {
        object,
        spec,
        status: object.and_then(|object| section(object, "status").ok()).unwrap_or_default(),
        hosts,
    })
}

fn check_endpoints(field: &str, endpoints: &mut [Endpoint]) -> Result<Vec<String>, String> {
    let distinct: BTreeSet<&String> = endpoints.iter().map(|endpoint| &endpoint.name).collect();
    if endpoints.is_empty()
        || distinct.len() < endpoints.len()
        || distinct.iter().any(|name| names::dns_subdomain(name).is_err())
    {
        return Err(format!("{field} needs at least one entry, each with a lower-case DNS name of its own"));
    }
    endpoints
        .iter_mut()
        .map(|endpoint| reduce_to_origin(&format!("{field}[{}].url", endpoint.name), &mut endpoint.url))
        .collect()
}

/// Returns the host.
fn reduce_to_origin(field: &str, text: &mut String) -> Result<String, String> {
    let is_bare =
        |url: &Url| url.scheme() == "https" && format!("{}/", url.origin().ascii_serialization()) == url.as_str();
    let url = Url::parse(text)
        .ok()
        .filter(is_bare)
        .ok_or_else(|| format!("{field} must be https://HOST or https://HOST:PORT"))?;
    *text = url.origin().ascii_serialization();
    Ok(match url.host() {
        Some(Host::Ipv6(address)) => address.to_string(),
        _ => url.host_str().unwrap_or_default().to_owned(),
    })
}
