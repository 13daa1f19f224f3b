//! What is put on a cluster before the operator can run. The operator makes the rest.

use super::last_good::LastGood;
use super::policies;
use crate::objects::{self, object, owned};
use anyhow::{Context, Result};
use portcullis_api::config::FIRST_ACCOUNTS_SECRET;
use portcullis_api::installation::{Attachment, PortcullisSpec, Workload};
use portcullis_api::well_known::{
    CLUSTER, CONFIG_NAMESPACE, HTPASSWD_KEY, MANAGED_NAMESPACE, OPERATOR, OPERATOR_NAMESPACE, SERVER_NAMESPACE,
};
use portcullis_api::{crd, kinds};
use portcullis_client::terminal::note;
use serde_json::{Value, json};

const BASE: &str = include_str!("../../../../deploy/base.yaml");
const OPENSHIFT: &str = include_str!("../../../../deploy/openshift.yaml");
const CONSOLE: &str = include_str!("../../../../deploy/console.yaml");
const IMPERSONATE: &str = include_str!("../../../../deploy/impersonate.yaml");
const FIRST_ACCOUNTS: &str = include_str!("../../../../deploy/first-accounts.yaml");
const IMPERSONATION_BINDING: &str = "portcullis:gateway";
const CLUSTER_VERSION: &str = include_str!("../../../../deploy/cluster-version.yaml");
/// One stands by, so that status stays true when the other's node is lost.
const MOST_OPERATORS: u8 = 2;

pub struct Foundation {
    definitions: Vec<Value>,
    /// Made if they are missing, and never changed.
    namespaces: Vec<Value>,
    access: Vec<Value>,
    policies: Vec<Value>,
    /// OpenShift has its own.
    needs_oauth: bool,
}

impl Foundation {
    pub fn new(spec: &PortcullisSpec) -> Result<Self> {
        let mut definitions = Vec::from(crd::own_definitions());
        let mut policies = Vec::from(policies::for_installation());
        let mut namespaces = Vec::new();
        let mut files = vec![BASE];
        if spec.attachment == Attachment::OpenShift {
            files.push(OPENSHIFT);
        } else {
            files.push(CONSOLE);
            files.extend((spec.attachment == Attachment::Impersonate).then_some(IMPERSONATE));
            definitions.extend(crd::openshift_definitions());
            let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
            let names = [CONFIG_NAMESPACE, MANAGED_NAMESPACE, SERVER_NAMESPACE, OPERATOR_NAMESPACE];
            namespaces.extend(names.map(|name| owned(object(kinds::NAMESPACE, "", name, &restricted))));
            policies.extend(policies::for_oauth());
        }
        if spec.cluster_version {
            definitions.push(crd::cluster_version_definition());
            files.push(CLUSTER_VERSION);
        }
        let mut access = Vec::new();
        for file in files {
            access.extend(items_of(file)?);
        }
        Ok(Self {
            definitions: definitions.into_iter().map(owned).collect(),
            namespaces,
            access,
            policies,
            needs_oauth: spec.attachment != Attachment::OpenShift,
        })
    }

    /// Without `OAuth/cluster`: applied over the admin's, even an empty one would remove its providers.
    pub fn into_objects(self) -> Vec<Value> {
        [self.definitions, self.policies, self.namespaces, self.access].concat()
    }

    pub async fn lay(&self, client: &kube::Client, last_good: &LastGood) -> Result<()> {
        for definition in &self.definitions {
            let name = portcullis_client::json::text(definition, "/metadata/name");
            match objects::get(client, kinds::CRD, "", name).await? {
                Some(existing) if !objects::is_ours(&existing) && !name.ends_with(".portcullis.dev") => {
                    note(format!("CRD {name} is not ours, and is left as it is"));
                }
                _ => objects::apply(client, definition).await?,
            }
        }
        for namespace in &self.namespaces {
            objects::create(client, namespace).await?;
        }
        last_good.restore_settings(client).await?;
        if self.needs_oauth && objects::get(client, kinds::OAUTH, "", CLUSTER).await?.is_none() {
            objects::create(client, &object(kinds::OAUTH, "", CLUSTER, &json!({"spec": {}}))).await?;
        }
        for object in self.policies.iter().chain(&self.access) {
            objects::apply(client, object).await?;
        }
        // The right to be anyone must not outlast the attachment that needs it.
        if !self
            .access
            .iter()
            .any(|object| portcullis_client::json::text(object, "/metadata/name") == IMPERSONATION_BINDING)
        {
            objects::delete(client, kinds::CLUSTER_ROLE_BINDING, "", IMPERSONATION_BINDING).await?;
        }
        Ok(())
    }
}

fn items_of(file: &str) -> Result<Vec<Value>> {
    let list: Value = serde_saphyr::from_str(file).context("the built-in manifests are damaged")?;
    Ok(list.get("items").and_then(Value::as_array).into_iter().flatten().cloned().map(owned).collect())
}

/// Printed manifests cannot merge `file` with the accounts that a cluster has. So they leave it for the operator, which
/// uses it only when it makes the first `OAuth/cluster`.
pub fn first_accounts(file: &[u8]) -> Result<Vec<Value>> {
    let mut items = items_of(FIRST_ACCOUNTS)?;
    items.push(owned(objects::secret(OPERATOR_NAMESPACE, FIRST_ACCOUNTS_SECRET, &[(HTPASSWD_KEY, file)])));
    Ok(items)
}

/// For a hosted control plane's guest. Its operator, its bundles and its kubeadmin are not there.
pub fn for_guests() -> Result<Vec<Value>> {
    let is_needed = |object: &Value| match portcullis_client::json::text(object, "/metadata/name") {
        "portcullis:server" => portcullis_client::json::text(object, "/metadata/namespace") != SERVER_NAMESPACE,
        name => ["portcullis", "portcullis:self", "portcullis:own-tokens", &kinds::RECORD.resource()].contains(&name),
    };
    Ok(Foundation::new(&PortcullisSpec::default())?.into_objects().into_iter().filter(is_needed).collect())
}

pub fn installation(spec: &Value) -> Value {
    object(kinds::PORTCULLIS, "", CLUSTER, &json!({"spec": spec}))
}

pub fn operator(workload: &Workload, attachment: Attachment) -> Value {
    let pod_name = json!({"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let container = json!({"image": workload.image, "args": ["operator", "--identity=$(POD_NAME)"], "env": [pod_name]});
    let spec =
        portcullis_operator::deployment_spec(OPERATOR, workload.replicas.min(MOST_OPERATORS), attachment, &container);
    owned(object(kinds::DEPLOYMENT, OPERATOR_NAMESPACE, OPERATOR, &json!({"spec": spec})))
}
