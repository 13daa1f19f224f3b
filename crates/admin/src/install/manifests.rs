//! The objects that a cluster needs before the operator can run. The operator creates the rest.

use super::policies;
use crate::last_good::LastGood;
use crate::login_settings;
use crate::objects::{self, mark_as_ours, to_dynamic};
use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, EnvVar, EnvVarSource, Namespace, ObjectFieldSelector};
use kube::api::{DynamicObject, ResourceExt};
use portcullis_api::config::FIRST_ACCOUNTS_SECRET;
use portcullis_api::installation::{Attachment, PortcullisSpec, Workload};
use portcullis_api::well_known::{
    CLUSTER, CONFIG_NAMESPACE, HTPASSWD_KEY, MANAGED_NAMESPACE, OPERATOR, OPERATOR_NAMESPACE, SERVER_NAMESPACE,
};
use portcullis_api::{crd, kinds};
use portcullis_client::terminal::note;
use serde::Deserialize;
use serde_json::{Value, json};

// The ServiceAccounts, RBAC rules and FlowSchemas are YAML files, because the Helm chart uses them too.
const BASE: &str = include_str!("../../../../deploy/base.yaml");
const OPENSHIFT: &str = include_str!("../../../../deploy/openshift.yaml");
const CONSOLE: &str = include_str!("../../../../deploy/console.yaml");
const IMPERSONATE: &str = include_str!("../../../../deploy/impersonate.yaml");
const FIRST_ACCOUNTS: &str = include_str!("../../../../deploy/first-accounts.yaml");
const CLUSTER_VERSION: &str = include_str!("../../../../deploy/cluster-version.yaml");

const IMPERSONATION_BINDING: &str = "portcullis:gateway";
/// A second operator stands by, so that the status stays true when the first one's node is lost.
const MAX_OPERATOR_REPLICAS: u8 = 2;

pub struct Prerequisites {
    crds: Vec<DynamicObject>,
    /// These are created if they are missing, and never changed.
    namespaces: Vec<DynamicObject>,
    rbac: Vec<DynamicObject>,
    admission_policies: Vec<DynamicObject>,
    /// This is false without OpenShift's kinds, and on OpenShift, which has an `OAuth/cluster` of its own.
    needs_oauth: bool,
}

impl Prerequisites {
    /// `openshift_config` adds OpenShift's kinds for configuration and status, which ClusterVersion needs too.
    pub fn new(spec: &PortcullisSpec, openshift_config: bool) -> Result<Self> {
        let is_openshift = spec.attachment == Attachment::OpenShift;
        let mut crds = Vec::from(crd::own_definitions());
        let mut admission_policies = Vec::from(policies::for_installation()?);
        admission_policies.extend(policies::against_downgrade()?);
        let mut namespaces = Vec::new();
        let mut rbac = parse_list(BASE)?;
        if is_openshift {
            rbac.extend(parse_list(OPENSHIFT)?);
        } else {
            rbac.extend(parse_list(CONSOLE)?);
            admission_policies.extend(policies::for_oauth()?);
            for name in [CONFIG_NAMESPACE, MANAGED_NAMESPACE, SERVER_NAMESPACE, OPERATOR_NAMESPACE] {
                namespaces.push(our_object(&restricted_namespace(name))?);
            }
        }
        let needs_oauth = !is_openshift && (openshift_config || spec.cluster_version);
        if needs_oauth {
            crds.extend(crd::openshift_definitions());
        }
        if spec.attachment == Attachment::Impersonate {
            rbac.extend(parse_list(IMPERSONATE)?);
        }
        if spec.cluster_version {
            crds.push(crd::cluster_version_definition());
            rbac.extend(parse_list(CLUSTER_VERSION)?);
        }
        let crds = crds.iter().map(our_object).collect::<Result<_>>()?;
        let admission_policies = admission_policies.into_iter().map(mark_as_ours).collect();
        Ok(Self { crds, namespaces, rbac, admission_policies, needs_oauth })
    }

    /// This leaves out `OAuth/cluster`. Applied over the admin's, even an empty one would remove its providers.
    pub fn into_objects(self) -> Vec<DynamicObject> {
        [self.crds, self.admission_policies, self.namespaces, self.rbac].concat()
    }

    /// Returns the objects that [`Self::apply`] would write to this cluster.
    pub(super) async fn writes(&self, client: &kube::Client) -> Result<Vec<DynamicObject>> {
        let mut writes = Vec::new();
        for crd in &self.crds {
            if !is_foreign(client, crd).await? {
                writes.push(crd.clone());
            }
        }
        for namespace in &self.namespaces {
            if objects::get(client, kinds::NAMESPACE, "", &namespace.name_any()).await?.is_none() {
                writes.push(namespace.clone());
            }
        }
        writes.extend(self.admission_policies.iter().chain(&self.rbac).cloned());
        Ok(writes)
    }

    pub async fn apply(&self, client: &kube::Client, last_good: &LastGood) -> Result<()> {
        for crd in &self.crds {
            if is_foreign(client, crd).await? {
                note(format!("CRD {} is not ours, and is left as it is", crd.name_any()));
            } else {
                objects::apply(client, crd).await?;
            }
        }
        for namespace in &self.namespaces {
            objects::create_if_missing(client, namespace).await?;
        }
        last_good.restore_settings(client).await?;
        for object in self.admission_policies.iter().chain(&self.rbac) {
            objects::apply(client, object).await?;
        }
        if self.needs_oauth {
            login_settings::move_to_oauth(client).await?;
        }
        // The right to impersonate anyone must not outlast the attachment that needs it.
        if !self.rbac.iter().any(|object| object.name_any() == IMPERSONATION_BINDING) {
            objects::delete(client, kinds::CLUSTER_ROLE_BINDING, "", IMPERSONATION_BINDING).await?;
        }
        Ok(())
    }
}

/// Whether someone else has made a CRD of this name.
async fn is_foreign(client: &kube::Client, crd: &DynamicObject) -> Result<bool> {
    let name = crd.name_any();
    let existing = objects::get(client, kinds::CRD, "", &name).await?;
    Ok(existing.is_some_and(|existing| !objects::is_ours(&existing)) && !name.ends_with(".portcullis.dev"))
}

fn our_object(object: &impl serde::Serialize) -> Result<DynamicObject> {
    Ok(mark_as_ours(to_dynamic(object)?))
}

fn parse_list(yaml: &str) -> Result<Vec<DynamicObject>> {
    #[derive(Deserialize)]
    struct List {
        items: Vec<Value>,
    }
    let list: List = serde_saphyr::from_str(yaml).context("the built-in manifests are damaged")?;
    list.items.iter().map(our_object).collect()
}

fn restricted_namespace(name: &str) -> Namespace {
    let mut namespace = Namespace { metadata: objects::metadata("", name), ..Namespace::default() };
    namespace.labels_mut().insert("pod-security.kubernetes.io/enforce".to_owned(), "restricted".to_owned());
    namespace
}

/// Printed manifests cannot merge `file` with the accounts that a cluster has. So they leave it for the operator, which
/// uses it only if the cluster has had no login settings before.
pub(super) fn first_accounts(file: &[u8]) -> Result<Vec<DynamicObject>> {
    let mut items = parse_list(FIRST_ACCOUNTS)?;
    items.push(our_object(&objects::new_secret(OPERATOR_NAMESPACE, FIRST_ACCOUNTS_SECRET, &[(HTPASSWD_KEY, file)]))?);
    Ok(items)
}

/// Returns what the guest cluster of a hosted control plane needs. That is little, because the operator, the bundles
/// and kubeadmin are not in the guest.
pub fn for_guests() -> Result<Vec<Value>> {
    let is_needed = |object: &DynamicObject| match object.name_any().as_str() {
        "portcullis:server" => object.namespace().as_deref() != Some(SERVER_NAMESPACE),
        "portcullis" | "portcullis-reviews" | "portcullis:self" | "portcullis:own-tokens" => true,
        "portcullis:auditor" | "portcullis:helpdesk" => true,
        // The operator gives these only to a guest whose gateway impersonates.
        "portcullis-gateway" | IMPERSONATION_BINDING => true,
        name => name == kinds::RECORD.resource(),
    };
    let spec = PortcullisSpec { attachment: Attachment::Impersonate, ..PortcullisSpec::default() };
    let objects = Prerequisites::new(&spec, false)?.into_objects();
    Ok(objects.into_iter().filter(is_needed).map(|object| json!(object)).collect())
}

pub fn installation(spec: &Value) -> DynamicObject {
    objects::custom(kinds::PORTCULLIS, CLUSTER, spec)
}

pub(super) fn operator(
    workload: &Workload,
    attachment: Attachment,
    has_control_plane_nodes: bool,
) -> Result<DynamicObject> {
    let pod_name = ObjectFieldSelector { field_path: "metadata.name".to_owned(), api_version: None };
    let container = Container {
        name: OPERATOR.to_owned(),
        image: Some(workload.image.clone()),
        args: Some(vec!["operator".to_owned(), "--identity=$(POD_NAME)".to_owned()]),
        env: Some(vec![EnvVar {
            name: "POD_NAME".to_owned(),
            value: None,
            value_from: Some(EnvVarSource { field_ref: Some(pod_name), ..EnvVarSource::default() }),
        }]),
        ..Container::default()
    };
    let replicas = workload.replicas.min(MAX_OPERATOR_REPLICAS);
    let mut spec = portcullis_operator::deployment_spec(OPERATOR, replicas, attachment, container);
    if !has_control_plane_nodes {
        portcullis_operator::drop_node_affinity(&mut spec);
    }
    our_object(&Deployment {
        metadata: objects::metadata(OPERATOR_NAMESPACE, OPERATOR),
        spec: Some(spec),
        status: None,
    })
}
