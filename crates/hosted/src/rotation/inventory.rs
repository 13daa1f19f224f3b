//! Everything that a rotation looks at: one namespace's Secrets and ConfigMaps, and the state of what uses them.

use crate::api_client::ApiClient;
use crate::kubeconfigs::KubeconfigSecret;
use crate::secrets::secret_fields;
use k8s_openapi::api::apps::v1::DeploymentStatus;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use portcullis_api::bundle::{Bundle, DATA_KEY, POINTER, POINTER_KEYS};
use portcullis_api::hosted::{self, ControlPlane, LOGIN_CONDITION, Names};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::meta::Condition;
use portcullis_api::well_known::{CA_SECRET, CLUSTER_OPERATOR, OPERATOR_NAMESPACE, ROTATION_SECRET, SERVER_NAMESPACE};
use portcullis_operator::guest::other_owner_for_provider;
use portcullis_operator::object::{config_map_text, is_ours, items, metadata, number, secret_value};
use serde::Deserialize;
use serde_json::Value;
use std::fmt;

const OUR_OPERATOR: &str = "Portcullis's operator";

/// A Secret or a ConfigMap, which may hold certificates.
#[derive(Clone)]
pub(super) struct Resource {
    pub kind: ApiKind,
    pub object: Value,
    /// The controller that writes this object, if there is one. A rotation waits for it, and does not write itself.
    pub controller: Option<String>,
    /// The control plane's `spec.configuration` refers to this object. So a tenant may have chosen its content, and may
    /// be able to read it back.
    pub is_tenant_supplied: bool,
}

impl Resource {
    pub fn name(&self) -> &str {
        metadata(&self.object, "name")
    }

    pub fn is_secret_named(&self, name: &str) -> bool {
        self.kind == kinds::SECRET && self.name() == name
    }

    /// Whether this is the kubeconfig of the DNS or the Ingress operator, under one of these names.
    pub fn is_operator_kubeconfig(&self, names: Names) -> bool {
        self.kind == kinds::SECRET && KubeconfigSecret::is_among(names, self.name())
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind.kind, self.name())
    }
}

#[derive(Clone)]
pub(super) struct Inventory {
    pub namespace: String,
    /// This is `None` when the authority is that of the cluster's own Portcullis.
    pub control_plane: Option<ControlPlane>,
    /// The Secret that holds the rotation's record, if one is under way. It is not among the resources.
    pub record_secret: Option<Value>,
    pub resources: Vec<Resource>,
    /// The bundle that the replicas are meant to run.
    pub bundle: Option<Bundle>,
    pub why_login_has_not_converged: Option<String>,
    /// The names of the Deployments that still have pods of an earlier template.
    pub deployments_rolling_out: Vec<String>,
}

impl Inventory {
    /// `hosted_namespace` is that of a control plane, or `None` for the cluster's own Portcullis.
    pub async fn read(client: &ApiClient, hosted_namespace: Option<&str>) -> Result<Self, String> {
        let namespace = hosted_namespace.unwrap_or(OPERATOR_NAMESPACE);
        portcullis_api::names::dns_subdomain(namespace).map_err(|rule| format!("the namespace {rule}"))?;
        let mut secrets = list(client, kinds::SECRET, namespace).await?;
        let config_maps = list(client, kinds::CONFIG_MAP, namespace).await?;
        let bundle = read_bundle(client, hosted_namespace.unwrap_or(SERVER_NAMESPACE)).await?;
        let deployments = list(client, kinds::DEPLOYMENT, namespace).await?;
        // This is read last, so that the conditions, and the annotation that says who writes what, are at least as new
        // as the objects.
        let StatusObject { control_plane, login_conditions, configuration } = match hosted_namespace {
            Some(namespace) => read_control_plane(client, namespace).await?,
            None => read_cluster_operator(client).await?,
        };

        let record_secret = secrets.extract_if(.., |secret| metadata(secret, "name") == ROTATION_SECRET).next();
        let mut resources = Vec::new();
        for (kind, objects) in [(kinds::SECRET, secrets), (kinds::CONFIG_MAP, config_maps)] {
            for object in objects {
                let is_tenant_supplied = refers_to(&configuration, metadata(&object, "name"));
                let mut resource = Resource { kind, object, controller: None, is_tenant_supplied };
                resource.controller = controller_of(&resource, control_plane.as_ref());
                resources.push(resource);
            }
        }
        resources.extend(bundle.as_ref().map(bundle_as_resource));
        let rolling_out = deployments.iter().filter(|deployment| is_rolling_out(deployment));
        Ok(Self {
            namespace: namespace.to_owned(),
            control_plane,
            record_secret,
            resources,
            bundle,
            why_login_has_not_converged: portcullis_health::why_not_converged(&login_conditions),
            deployments_rolling_out: rolling_out.map(|deployment| metadata(deployment, "name").to_owned()).collect(),
        })
    }

    pub fn secret(&self, name: &str) -> Option<&Resource> {
        self.resources.iter().find(|resource| resource.is_secret_named(name))
    }
}

/// Whether `configuration` has a reference to `name` at any depth. A reference is a map whose only field is `name`.
fn refers_to(configuration: &Value, name: &str) -> bool {
    match configuration {
        Value::Object(fields) => {
            let is_reference = fields.len() == 1 && configuration["name"] == name;
            is_reference || fields.values().any(|field| refers_to(field, name))
        }
        Value::Array(entries) => entries.iter().any(|entry| refers_to(entry, name)),
        _ => false,
    }
}

fn controller_of(resource: &Resource, control_plane: Option<&ControlPlane>) -> Option<String> {
    if let Some(other) = other_owner_for_provider(&resource.object, control_plane) {
        return Some(other);
    }
    is_written_by_our_operator(resource, control_plane).then(|| OUR_OPERATOR.to_owned())
}

fn is_written_by_our_operator(resource: &Resource, control_plane: Option<&ControlPlane>) -> bool {
    // The operator creates its own authority, but leaves it to a rotation to replace it.
    if resource.is_secret_named(CA_SECRET) {
        return false;
    }
    let Some(control_plane) = control_plane else { return is_ours(&resource.object) };
    if !control_plane.is_managed {
        return false;
    }
    // A kubeconfig has our label even if `portcullis hosted kubeconfigs` wrote it, so the label does not decide.
    if resource.is_operator_kubeconfig(Names::Both) {
        let is_maintained = control_plane.kubeconfig_names().is_ok_and(|names| resource.is_operator_kubeconfig(names));
        return is_maintained && !control_plane.provider_owns_pki;
    }
    is_ours(&resource.object)
}

/// A bundle is compressed. This presents its certificates as a Secret, so that they are searched like all others.
fn bundle_as_resource(bundle: &Bundle) -> Resource {
    let metadata = ObjectMeta { name: Some(format!("{POINTER}-*")), ..ObjectMeta::default() };
    let certificates = [
        ("authority", bundle.authority.as_str()),
        ("callers", bundle.webhook_authority.as_str()),
        ("serving", bundle.serving_certificate.as_str()),
    ];
    Resource {
        kind: kinds::SECRET,
        object: secret_fields(metadata, certificates),
        controller: Some(OUR_OPERATOR.to_owned()),
        is_tenant_supplied: false,
    }
}

fn is_rolling_out(deployment: &Value) -> bool {
    let status = DeploymentStatus::deserialize(&deployment["status"]).unwrap_or_default();
    status.observed_generation.unwrap_or(0) < number(deployment, "/metadata/generation")
        || status.updated_replicas.unwrap_or(0) < status.replicas.unwrap_or(0)
}

async fn list(client: &ApiClient, kind: ApiKind, namespace: &str) -> Result<Vec<Value>, String> {
    let listed = client.list(&kind.path(namespace), "").await;
    listed.map_err(|error| format!("cannot list the {} in {namespace}: {}", kind.plural, error.message))
}

/// Returns `None` if no bundle has been published.
async fn read_bundle(client: &ApiClient, namespace: &str) -> Result<Option<Bundle>, String> {
    let read = async |kind: ApiKind, name: &str| {
        let found = client.get_named(kind, namespace, name).await;
        found.map_err(|error| format!("cannot read {} {namespace}/{name}: {}", kind.kind, error.message))
    };
    let Some(pointer) = read(kinds::CONFIG_MAP, POINTER).await? else { return Ok(None) };
    let Some(name) = POINTER_KEYS.into_iter().find_map(|key| config_map_text(&pointer, key)) else { return Ok(None) };
    let packed = read(kinds::SECRET, name).await?.and_then(|secret| secret_value(&secret, DATA_KEY));
    match packed.and_then(|packed| Bundle::unpack(&packed).ok()) {
        Some(bundle) => Ok(Some(bundle)),
        None => Err(format!("cannot read the bundle in force, Secret {namespace}/{name}")),
    }
}

/// What a rotation needs of the object that reports on login: the HostedControlPlane, or else the ClusterOperator.
struct StatusObject {
    control_plane: Option<ControlPlane>,
    /// The conditions have the types Available, Progressing and Degraded.
    login_conditions: Vec<Condition>,
    /// The control plane's `spec.configuration`, or null.
    configuration: Value,
}

async fn read_control_plane(client: &ApiClient, namespace: &str) -> Result<StatusObject, String> {
    let (control_plane, object) = client.control_plane_in(namespace).await?;
    let mut login_conditions = hosted::conditions(&object);
    for condition in &mut login_conditions {
        condition.r#type = condition.r#type.trim_start_matches(LOGIN_CONDITION).to_owned();
    }
    let configuration = object.pointer("/spec/configuration").cloned().unwrap_or_default();
    Ok(StatusObject { control_plane: Some(control_plane), login_conditions, configuration })
}

async fn read_cluster_operator(client: &ApiClient) -> Result<StatusObject, String> {
    let object = client
        .get_named(kinds::CLUSTER_OPERATOR, "", CLUSTER_OPERATOR)
        .await
        .map_err(|error| format!("cannot read ClusterOperator {CLUSTER_OPERATOR}: {}", error.message))?
        .unwrap_or_default();
    let conditions = items(&object, "/status/conditions").iter();
    let login_conditions = conditions.filter_map(|condition| Condition::deserialize(condition).ok()).collect();
    Ok(StatusObject { control_plane: None, login_conditions, configuration: Value::Null })
}
