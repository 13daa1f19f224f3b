//! Derives from a HostedControlPlane what other clusters have in `Portcullis/cluster` and their `Authentication`
//! objects.

use super::prerequisites::Prerequisites;
use super::replicas::Token;
use crate::object::annotation;
use crate::plan::bundle::StoredBundles;
use crate::plan::controls::Controls;
use crate::plan::installation::{Installation, status_from_bundle};
use crate::plan::pass::Pass;
use jiff::Timestamp;
use portcullis_api::config::AuthenticationSpec;
use portcullis_api::hosted::{ControlPlane, LOGIN_ANNOTATION};
use portcullis_api::installation::{Attachment, PortcullisSpec, PortcullisStatus};
use portcullis_api::meta::Condition;
use portcullis_api::unknown_fields::{self, FieldPath};
use portcullis_health::{Component, Finding, Reason};
use serde_json::{Map, Value, json};

/// A guest has no status object to hold this time, so it is an annotation on the bundle's pointer.
pub(super) const PROVEN_AT: &str = "portcullis.dev/proven-at";

/// What the planner needs to know of a guest, besides the snapshot.
pub struct Guest<'a> {
    pub control_plane: &'a ControlPlane,
    /// The replicas' image, unless the login annotation names another.
    pub image: &'a str,
    pub prerequisites: &'a Prerequisites,
    /// Our login conditions, as they stand on the HostedControlPlane.
    pub reported: &'a [Condition],
    /// The result of the token request that an earlier plan's `wants_token` asked for.
    pub token: Option<&'a Result<Token, String>>,
}

pub(super) fn controls(control_plane: &ControlPlane) -> Controls<'static> {
    Controls {
        are_known: true,
        built_in_operator_is_off: true,
        is_unmanaged: false,
        replicas_are_verbose: false,
        unsupported_overrides: Vec::new(),
        operator: None,
        authentication: AuthenticationSpec { r#type: control_plane.authentication_type.clone(), ..Default::default() },
    }
}

pub(super) fn proven_at(pointer: Option<&Value>) -> Option<Timestamp> {
    annotation(pointer?, PROVEN_AT)?.parse().ok()
}

/// While the login annotation is invalid, the spec in the current bundle is used, so that a typo cannot hold up the
/// revocation of someone's access.
pub(super) fn installation(
    pass: &mut Pass<'_>,
    guest: &Guest<'_>,
    bundles: &StoredBundles<'_>,
) -> Option<Installation<'static>> {
    let current = bundles.current();
    let annotation = guest.control_plane.login.as_deref().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let unknown_fields = unknown_fields::PORTCULLIS.unknown_in(&json!({"spec": annotation}));
    let spec = match spec(guest, &unknown_fields) {
        Ok(spec) => spec,
        Err(fault) => {
            let finding = Finding::invalid(Component::Installation, Reason::InstallationInvalid, fault);
            pass.report(finding.blocking(current.is_none()));
            current?.configured.clone()?
        }
    };
    let status = PortcullisStatus { proven_at: proven_at(bundles.pointer), ..status_from_bundle(current) };
    Some(Installation { object: None, api_servers: spec.api_servers.clone(), spec, status, unknown_fields })
}

fn spec(guest: &Guest<'_>, unknown_fields: &[FieldPath]) -> Result<PortcullisSpec, String> {
    let control_plane = guest.control_plane;
    let audiences = if control_plane.audience.is_empty() { vec![] } else { vec![&control_plane.audience] };
    let defaults = json!({
        "deployment": {"image": guest.image, "replicas": if control_plane.is_single_replica { 1 } else { 2 }},
        "apiServers": [control_plane.endpoint()?],
        "apiAudiences": audiences,
    });
    apply_annotation(defaults, control_plane.login.as_deref().unwrap_or("{}"), unknown_fields)
        .map_err(|why| format!("annotation {LOGIN_ANNOTATION}: {why}"))
}

/// The annotation is a merge patch of the default spec.
fn apply_annotation(mut spec: Value, annotation: &str, unknown_fields: &[FieldPath]) -> Result<PortcullisSpec, String> {
    let patch: Map<String, Value> = serde_json::from_str(annotation).map_err(|error| error.to_string())?;
    json_patch::merge(&mut spec, &patch.into());
    let spec: PortcullisSpec = serde_json::from_value(spec).map_err(|error| error.to_string())?;
    if let Some(field) = unknown_fields.first() {
        return Err(field.to_string());
    }
    if spec.attachment != Attachment::Webhook || spec.cluster_version || spec.api_servers.is_empty() {
        return Err("a guest is attached by webhook, needs apiServers, and has no clusterVersion of ours".to_owned());
    }
    spec.checked()
}
