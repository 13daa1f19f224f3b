//! Reads and checks `Portcullis/cluster`.

use super::{Pass, api_servers};
use crate::snapshot::Key;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::section;
use portcullis_api::installation::{Endpoint, PortcullisSpec, PortcullisStatus};
use portcullis_api::kinds;
use portcullis_api::unknown_fields::{self, FieldPath};
use portcullis_health::{Component, Finding, Reason};
use serde_json::Value;

pub(super) struct Installation<'a> {
    /// `None` if it has been deleted.
    pub object: Option<&'a Value>,
    pub spec: PortcullisSpec,
    pub status: PortcullisStatus,
    /// Those that are expected, whether configured or discovered.
    pub api_servers: Vec<Endpoint>,
    /// In what the admin wrote. If there are any, `spec` is the last good one.
    pub unknown_fields: Vec<FieldPath>,
}

pub(super) fn key() -> Key {
    Key::singleton(kinds::PORTCULLIS)
}

/// While the object is missing or invalid, `last_good` stands in: a typo here must not hold up a revocation.
pub(super) fn read<'a>(pass: &mut Pass<'a>, last_good: Option<&Bundle>) -> Option<Installation<'a>> {
    let object = pass.read(&key(), Component::Installation).known()?;
    let unknown_fields = object.map(|object| unknown_fields::PORTCULLIS.unknown_in(object)).unwrap_or_default();
    let parse = |object| match unknown_fields.first() {
        Some(field) => Err(field.to_string()),
        None => section::<PortcullisSpec>(object, "spec").map_err(|error| format!("spec: {error}")),
    };
    let spec = object.map_or_else(|| Err("it does not exist".to_owned()), parse).and_then(PortcullisSpec::checked);
    let spec = spec.map(Some).unwrap_or_else(|fault| {
        let finding =
            Finding::invalid(Component::Installation, Reason::InstallationInvalid, format!("{}: {fault}", key()));
        // In a first install, the operator may just have started before the object was made.
        let needs_person = object.is_some() || last_good.is_some();
        pass.report(Finding { needs_person, ..finding.blocking(last_good.is_none()) });
        last_good?.configured.clone()
    })?;
    let mut status: PortcullisStatus = object.and_then(|object| section(object, "status").ok()).unwrap_or_default();
    let in_force = last_good.map(|bundle| &bundle.installation.api_servers);
    if object.is_none() && last_good?.scopes_enforced {
        status.scopes_enforced_by.clone_from(in_force?);
    }
    let api_servers = api_servers::expected(pass, &spec).or_else(|| in_force.cloned())?;
    Some(Installation { object, spec, status, api_servers, unknown_fields })
}
