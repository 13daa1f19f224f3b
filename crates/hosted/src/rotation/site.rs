//! Everything that a rotation looks at: one namespace's Secrets and ConfigMaps, and how far their users have come.

use crate::kubeconfigs::Slot;
use crate::remote::Remote;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::bundle::{Bundle, DATA_KEY, POINTER, POINTER_KEY};
use portcullis_api::hosted::{self, ControlPlane, LOGIN_CONDITION, Names};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::meta::Condition;
use portcullis_api::well_known::{CA_SECRET, CLUSTER_OPERATOR, OPERATOR_NAMESPACE, ROTATION_SECRET, SERVER_NAMESPACE};
use portcullis_operator::guest::other_owner_for_provider;
use portcullis_operator::object::{config_map_text, is_ours, items, metadata, number, secret_value};
use serde_json::{Value, json};

/// An object that may hold certificates.
#[derive(Clone)]
pub(super) struct Holder {
    pub kind: ApiKind,
    pub object: Value,
    /// Who writes it, if we must not.
    pub writer: Option<String>,
    /// `spec.configuration` names it, so a tenant may have chosen its content, and may get to read it back.
    pub is_tenants: bool,
}

impl Holder {
    pub fn name(&self) -> &str {
        metadata(&self.object, "name")
    }

    pub fn is_secret(&self, name: &str) -> bool {
        self.kind == kinds::SECRET && self.name() == name
    }

    pub fn is_operators_kubeconfig(&self) -> bool {
        Slot::all(Names::Both).any(|slot| self.is_secret(&slot.name()))
    }
}

impl std::fmt::Display for Holder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}", self.kind.kind, self.name())
    }
}

const OPERATOR: &str = "Portcullis's operator";

#[derive(Clone, Default)]
pub(super) struct Site {
    pub namespace: String,
    /// `None` for a cluster's own Portcullis.
    pub control_plane: Option<ControlPlane>,
    pub record: Option<Value>,
    pub holders: Vec<Holder>,
    pub bundle: Option<Bundle>,
    /// Why login has not converged, if it has not.
    pub login_trouble: Option<String>,
    /// Deployments that still have pods of an earlier template.
    pub rolling: Vec<String>,
}

impl Site {
    pub async fn observe(remote: &Remote, hosted_in: Option<&str>) -> Result<Self, String> {
        let namespace = hosted_in.unwrap_or(OPERATOR_NAMESPACE);
        portcullis_api::names::dns_subdomain(namespace).map_err(|rule| format!("the namespace {rule}"))?;
        let list = async |kind: ApiKind| {
            let found = remote.list(&kind.path(namespace), "").await;
            found.map_err(|error| format!("cannot list the {} in {namespace}: {}", kind.plural, error.message))
        };
        let (mut secrets, config_maps) = (list(kinds::SECRET).await?, list(kinds::CONFIG_MAP).await?);
        let bundle = read_bundle(remote, hosted_in.unwrap_or(SERVER_NAMESPACE)).await?;
        let rolling = list(kinds::DEPLOYMENT).await?.into_iter().filter(is_rolling);
        let rolling = rolling.map(|deployment| metadata(&deployment, "name").to_owned()).collect();
        // Last: conditions are then at least as new as the objects, and so is the choice of their writer.
        let (control_plane, conditions, configuration) = read_status(remote, hosted_in).await?;

        let record = secrets.extract_if(.., |secret| metadata(secret, "name") == ROTATION_SECRET).next();
        let objects = secrets
            .into_iter()
            .map(|it| (kinds::SECRET, it))
            .chain(config_maps.into_iter().map(|it| (kinds::CONFIG_MAP, it)));
        let mut holders: Vec<_> = objects
            .map(|(kind, object)| Holder {
                is_tenants: names(&configuration, metadata(&object, "name")),
                kind,
                object,
                writer: None,
            })
            .collect();
        holders.iter_mut().for_each(|holder| holder.writer = writer_of(holder, control_plane.as_ref()));
        holders.extend(bundle.as_ref().map(as_holder));
        let login_trouble = portcullis_health::why_not_converged(&conditions);
        Ok(Self { namespace: namespace.to_owned(), control_plane, record, holders, bundle, login_trouble, rolling })
    }

    pub fn secret(&self, name: &str) -> Option<&Holder> {
        self.holders.iter().find(|holder| holder.is_secret(name))
    }
}

/// A reference is an object with nothing but a name.
fn names(configuration: &Value, name: &str) -> bool {
    match configuration {
        Value::Object(fields) if fields.len() == 1 && fields.get("name").is_some_and(|it| it == name) => true,
        Value::Object(fields) => fields.values().any(|field| names(field, name)),
        Value::Array(entries) => entries.iter().any(|entry| names(entry, name)),
        _ => false,
    }
}

fn writer_of(holder: &Holder, control_plane: Option<&ControlPlane>) -> Option<String> {
    let is_operators = match control_plane {
        _ if holder.is_secret(CA_SECRET) => false,
        None => is_ours(&holder.object),
        Some(it) if !it.is_managed => false,
        Some(it) if holder.is_operators_kubeconfig() => {
            let mut kept = it.kubeconfig_names().into_iter().flat_map(Slot::all);
            !it.provider_owns_pki && kept.any(|slot| holder.is_secret(&slot.name()))
        }
        Some(_) => is_ours(&holder.object),
    };
    other_owner_for_provider(&holder.object, control_plane).or_else(|| is_operators.then(|| OPERATOR.to_owned()))
}

/// A bundle is compressed, so its certificates are laid out for the same search as all others.
fn as_holder(bundle: &Bundle) -> Holder {
    let entries = [
        ("authority", &bundle.authority),
        ("callers", &bundle.webhook_authority),
        ("serving", &bundle.serving_certificate),
    ];
    let data: Value = entries.into_iter().map(|(name, pem)| (name, STANDARD.encode(pem))).collect();
    let object = json!({"metadata": {"name": format!("{POINTER}-*")}, "data": data});
    Holder { kind: kinds::SECRET, object, writer: Some(OPERATOR.to_owned()), is_tenants: false }
}

fn is_rolling(deployment: &Value) -> bool {
    number(deployment, "/status/observedGeneration") < number(deployment, "/metadata/generation")
        || number(deployment, "/status/updatedReplicas") < number(deployment, "/status/replicas")
}

async fn read_bundle(remote: &Remote, namespace: &str) -> Result<Option<Bundle>, String> {
    let read = async |kind: ApiKind, name: &str| {
        let found = remote.get(&format!("{}/{name}", kind.path(namespace))).await;
        found.map_err(|error| format!("cannot read {} {namespace}/{name}: {}", kind.kind, error.message))
    };
    let pointer = read(kinds::CONFIG_MAP, POINTER).await?;
    let Some(name) = pointer.as_ref().and_then(|pointer| config_map_text(pointer, POINTER_KEY)) else {
        return Ok(None);
    };
    let packed = read(kinds::SECRET, name).await?.and_then(|secret| secret_value(&secret, DATA_KEY));
    let bundle = packed.and_then(|packed| Bundle::unpack(&packed).ok());
    bundle.map(Some).ok_or_else(|| format!("cannot read the bundle in force, Secret {namespace}/{name}"))
}

/// With a control plane's `spec.configuration`.
async fn read_status(
    remote: &Remote,
    hosted_in: Option<&str>,
) -> Result<(Option<ControlPlane>, Vec<Condition>, Value), String> {
    let Some(namespace) = hosted_in else {
        let found = remote.get(&format!("{}/{CLUSTER_OPERATOR}", kinds::CLUSTER_OPERATOR.path(""))).await;
        let found =
            found.map_err(|error| format!("cannot read ClusterOperator {CLUSTER_OPERATOR}: {}", error.message))?;
        let conditions = found.iter().flat_map(|object| items(object, "/status/conditions"));
        return Ok((
            None,
            conditions.filter_map(|condition| serde_json::from_value(condition.clone()).ok()).collect(),
            Value::Null,
        ));
    };
    let (control_plane, object) = remote.control_plane_in(namespace).await?;
    let mut conditions = hosted::conditions(&object);
    conditions.iter_mut().for_each(|it| it.r#type = it.r#type.trim_start_matches(LOGIN_CONDITION).to_owned());
    Ok((Some(control_plane), conditions, object.pointer("/spec/configuration").cloned().unwrap_or_default()))
}
