//! Reads and checks `Portcullis/cluster`.

use super::api_servers;
use super::pass::Pass;
use crate::snapshot::Key;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::section;
use portcullis_api::installation::{Endpoint, PortcullisSpec, PortcullisStatus};
use portcullis_api::unknown_fields::{self, FieldPath};
use portcullis_api::{kinds, login_settings};
use portcullis_health::{Component, Finding, Reason};
use serde_json::Value;

pub(super) struct Installation<'a> {
    /// This is `None` if the object has been deleted, and for a guest, which has none.
    pub object: Option<&'a Value>,
    pub spec: PortcullisSpec,
    pub status: PortcullisStatus,
    /// The API servers that are expected, whether they were configured or discovered.
    pub api_servers: Vec<Endpoint>,
    /// The unknown fields in what the admin wrote. If any is outside a workload's rule, `spec` is the last good one.
    pub unknown_fields: Vec<FieldPath>,
}

pub(super) const WORKLOAD_RULES: &str = "workloadIdentities";

pub(super) fn key() -> Key {
    Key::singleton(kinds::PORTCULLIS)
}

/// While the object is missing or invalid, the spec in the `current` bundle is used, so that a typo here cannot hold
/// up the revocation of someone's access.
pub(super) fn read<'a>(pass: &mut Pass<'a>, current: Option<&Bundle>) -> Option<Installation<'a>> {
    let object = pass.read(&key(), Component::Installation).known()?;
    let mut unknown_fields = object.map(|object| unknown_fields::PORTCULLIS.unknown_in(object)).unwrap_or_default();
    // The login settings are checked with the providers.
    unknown_fields.retain(|field| field.after(&["spec"]).is_none_or(|name| !login_settings::FIELDS.contains(&name)));
    let spec = match parse_spec(object, &unknown_fields) {
        Ok(spec) => spec,
        Err(fault) => {
            let message = format!("{}: {fault}", key());
            let mut finding = Finding::invalid(Component::Installation, Reason::InstallationInvalid, message);
            // In a first install, the operator may just have started before the object was made.
            finding.needs_person = object.is_some() || current.is_some();
            pass.report(finding.blocking(current.is_none()));
            let mut last_good = current?.configured.clone()?;
            // A rule that has been removed or narrowed must not stay in force because of a fault elsewhere.
            if let Some(spec) = object.and_then(|object| object.get("spec")) {
                last_good.workload_identities = section(spec, WORKLOAD_RULES).unwrap_or_default();
            }
            last_good
        }
    };
    let status = match object {
        Some(object) => section(object, "status").unwrap_or_default(),
        None => status_from_bundle(current),
    };
    let api_servers = match api_servers::expected(pass, &spec) {
        Some(expected) => expected,
        None => current?.installation.api_servers.clone(),
    };
    Some(Installation { object, spec, status, api_servers, unknown_fields })
}

fn parse_spec(object: Option<&Value>, unknown_fields: &[FieldPath]) -> Result<PortcullisSpec, String> {
    let object = object.ok_or("it does not exist")?;
    // A workload's rule is refused by itself.
    if let Some(field) = unknown_fields.iter().find(|field| field.after(&["spec", WORKLOAD_RULES]).is_none()) {
        return Err(field.to_string());
    }
    section::<PortcullisSpec>(object, "spec").map_err(|error| format!("spec: {error}"))?.checked()
}

/// Without an object to hold status, the bundle still shows which API servers were found to enforce scopes.
pub(super) fn status_from_bundle(current: Option<&Bundle>) -> PortcullisStatus {
    let mut status = PortcullisStatus::default();
    if let Some(bundle) = current.filter(|bundle| bundle.scopes_enforced) {
        status.scopes_enforced_by.clone_from(&bundle.installation.api_servers);
    }
    status
}
