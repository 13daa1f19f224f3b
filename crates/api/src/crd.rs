//! The custom resources that Portcullis installs.

use crate::config::{AnyObject, AuthenticationSpec, OAuthSpec, OperatorSpec};
use crate::installation::{PortcullisSpec, PortcullisStatus};
use crate::kinds::{self, ApiKind};
use crate::status::{ClusterOperatorStatus, ClusterVersionStatus, OperatorStatus};
use crate::{Kind, is_default, schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Private storage of Portcullis. Use the user.openshift.io and oauth.openshift.io resources instead.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
// An atomic object has no fields to own, so kube-apiserver keeps no `managedFields`, which are a third of its cost.
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct RecordBody {
    /// The version of this layout.
    pub format: u32,
    /// The kind of the stored object.
    #[schemars(with = "String")]
    pub holds: Kind,
    /// The object as JSON text, which costs kube-apiserver far less memory than nested fields.
    pub data: String,
    /// The UID of the OAuthClient that the object is bound to.
    #[serde(rename = "clientUID", default, skip_serializing_if = "is_default")]
    pub client_uid: String,
    /// The object is deleted. The record remains so that the code that yielded it stays spent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tombstone: bool,
}

fn definition(kind: ApiKind, schema: Value, columns: &[(&str, &str, String)]) -> Value {
    let has_status = schema.pointer("/properties/status").is_some();
    let columns: Vec<Value> =
        columns.iter().map(|(name, kind, path)| json!({"name": name, "type": kind, "jsonPath": path})).collect();
    let short_names: &[&str] = if kind == kinds::CLUSTER_OPERATOR { &["co"] } else { &[] };
    json!({
        "apiVersion": kinds::CRD.api_version(),
        "kind": kinds::CRD.kind,
        "metadata": {"name": kind.resource()},
        "spec": {
            "group": kind.group,
            "scope": "Cluster",
            "names": {"kind": kind.kind, "plural": kind.plural, "shortNames": short_names},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
                "subresources": if has_status { json!({"status": {}}) } else { json!({}) },
                "additionalPrinterColumns": columns,
            }],
        },
    })
}

fn sections<Spec: JsonSchema, Status: JsonSchema>() -> Value {
    json!({"type": "object", "properties": {"spec": schema::of::<Spec>(), "status": schema::of::<Status>()}})
}

/// For what admins write. See [`crate::unknown_fields`] for why nothing in it is pruned.
fn settings<Spec: JsonSchema, Status: JsonSchema>() -> Value {
    let properties = json!({"spec": schema::unpruned::<Spec>(), "status": schema::of::<Status>()});
    json!({"type": "object", "properties": properties, schema::PRESERVE_UNKNOWN_FIELDS: true})
}

fn condition(kind: &str, field: &str) -> String {
    format!(r#".status.conditions[?(@.type=="{kind}")].{field}"#)
}

/// Ours, which no cluster has of its own.
pub fn own_definitions() -> [Value; 2] {
    let addresses =
        [("Gateway", "string", ".status.gateway".to_owned()), ("Issuer", "string", ".status.issuer".to_owned())];
    [
        definition(kinds::PORTCULLIS, settings::<PortcullisSpec, PortcullisStatus>(), &addresses),
        definition(kinds::RECORD, schema::of::<RecordBody>(), &[("Holds", "string", ".holds".to_owned())]),
    ]
}

/// OpenShift's, for a cluster that lacks them.
pub fn openshift_definitions() -> [Value; 4] {
    let columns = [
        ("Version", "string", r#".status.versions[?(@.name=="operator")].version"#.to_owned()),
        ("Available", "string", condition("Available", "status")),
        ("Progressing", "string", condition("Progressing", "status")),
        ("Degraded", "string", condition("Degraded", "status")),
        ("Since", "date", condition("Available", "lastTransitionTime")),
        ("Message", "string", ".status.extension.headline".to_owned()),
    ];
    [
        definition(kinds::OAUTH, settings::<OAuthSpec, AnyObject>(), &[]),
        definition(kinds::AUTHENTICATION, sections::<AuthenticationSpec, AnyObject>(), &[]),
        definition(kinds::OPERATOR, sections::<OperatorSpec, OperatorStatus>(), &[]),
        definition(kinds::CLUSTER_OPERATOR, sections::<AnyObject, ClusterOperatorStatus>(), &columns),
    ]
}

/// Only on request: other operators take this kind for a sign of OpenShift.
pub fn cluster_version_definition() -> Value {
    let columns = [
        ("Version", "string", r#".status.history[?(@.state=="Completed")].version"#.to_owned()),
        ("Available", "string", condition("Available", "status")),
        ("Progressing", "string", condition("Progressing", "status")),
        ("Since", "date", condition("Progressing", "lastTransitionTime")),
        ("Status", "string", condition("Progressing", "message")),
    ];
    definition(kinds::CLUSTER_VERSION, sections::<AnyObject, ClusterVersionStatus>(), &columns)
}
