//! Whether the operator may act at all, and which kind of login the cluster is to have.

use super::Pass;
use crate::object::number;
use crate::snapshot::{Input, Key};
use portcullis_api::config::{AuthenticationSpec, OperatorSpec, section};
use portcullis_api::kinds;
use portcullis_api::well_known::{BUILT_IN_OPERATOR, OPERATOR_NAMESPACE};
use portcullis_health::{Component, Finding, Reason};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(super) struct Orders<'a> {
    /// Until they are, the rest holds defaults, and nothing is changed.
    pub are_known: bool,
    pub has_no_rival: bool,
    pub is_unmanaged: bool,
    pub replicas_are_verbose: bool,
    /// The keys in `unsupportedConfigOverrides`.
    pub overrides: Vec<String>,
    pub operator: Option<&'a Value>,
    pub authentication: AuthenticationSpec,
}

impl Orders<'_> {
    /// Any type that we do not know counts too: it is not ours to serve.
    pub fn stand_down(&self) -> bool {
        !matches!(self.authentication.r#type.as_str(), "" | "IntegratedOAuth")
    }
}

/// Why Portcullis must not start, given the Deployment of OpenShift's own operator. Setting that operator to
/// Unmanaged is not enough: it then still writes the Route, the clients, the document and the webhook.
pub fn built_in_operator_refusal(deployment: &Value) -> Option<String> {
    (number(deployment, "/spec/replicas") > 0 || number(deployment, "/status/replicas") > 0).then(|| {
        format!(
            "the built-in operator, Deployment {OPERATOR_NAMESPACE}/{BUILT_IN_OPERATOR}, still manages login here; \
             mark it and ClusterOperator authentication unmanaged in the overrides of ClusterVersion/version, and scale it to 0"
        )
    })
}

pub(super) fn read<'a>(pass: &mut Pass<'a>) -> Orders<'a> {
    let rival_key = Key::new(kinds::DEPLOYMENT, OPERATOR_NAMESPACE, BUILT_IN_OPERATOR);
    let [operator_key, authentication_key] = [kinds::OPERATOR, kinds::AUTHENTICATION].map(Key::singleton);
    let rival = pass.read(&rival_key, Component::Management);
    pass.plan.refusal = rival.present().and_then(built_in_operator_refusal);
    let (operator, spec) = read_spec::<OperatorSpec>(pass, &operator_key);
    let (_, authentication) = read_spec::<AuthenticationSpec>(pass, &authentication_key);
    let has_no_rival = rival != Input::Unknown && pass.plan.refusal.is_none();
    let are_known = has_no_rival && spec.is_some() && authentication.is_some();
    let (spec, authentication) = (spec.unwrap_or_default(), authentication.unwrap_or_default());
    let unsupported = match spec.management_state.as_str() {
        "" | "Managed" | "Force" | "Unmanaged" => None,
        "Removed" => {
            Some((Reason::Removed, "Removed is not supported; set the authentication type to None, or uninstall"))
        }
        _ => Some((Reason::Unknown, "must be Managed or Unmanaged")),
    };
    if let Some((reason, rule)) = unsupported {
        let message = format!("{operator_key}: spec.managementState {rule}");
        pass.report(Finding::invalid(Component::Management, reason, message));
    }
    let is_verbose = |level: &str| !matches!(level, "" | "Normal");
    pass.plan.is_verbose = is_verbose(&spec.operator_log_level);
    Orders {
        are_known,
        has_no_rival,
        is_unmanaged: spec.management_state == "Unmanaged",
        replicas_are_verbose: is_verbose(&spec.log_level),
        overrides: spec.unsupported_config_overrides.unwrap_or_default().into_keys().collect(),
        operator,
        authentication,
    }
}

/// The spec is `None` if it is not known what it says. A missing object is made, so that admins can patch it.
fn read_spec<'a, T: Default + DeserializeOwned>(pass: &mut Pass<'a>, key: &Key) -> (Option<&'a Value>, Option<T>) {
    match pass.read(key, Component::Management) {
        Input::Unknown => (None, None),
        Input::Absent => {
            let spec = if key.kind == kinds::OPERATOR { json!({"managementState": "Managed"}) } else { json!({}) };
            pass.ensure(key, Component::Management, &json!({"spec": spec}));
            (None, Some(T::default()))
        }
        Input::Present(object) => {
            let invalid = |error: &serde_json::Error| {
                pass.report(Finding::invalid(
                    Component::Management,
                    Reason::SpecInvalid,
                    format!("{key}: spec: {error}"),
                ));
            };
            (Some(object), section(object, "spec").inspect_err(invalid).ok())
        }
    }
}
