//! The custom resources that Portcullis installs.

use crate::config::{ClusterOperatorStatus, OAuthSpec, PortcullisSpec, PortcullisStatus};
use crate::{Kind, is_default, schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A cluster-scoped custom resource at version `v1`.
#[derive(Clone, Copy, Debug)]
pub struct CustomKind {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

pub const OAUTH: CustomKind = CustomKind { group: "config.openshift.io", kind: "OAuth", plural: "oauths" };
pub const CLUSTER_OPERATOR: CustomKind =
    CustomKind { group: "config.openshift.io", kind: "ClusterOperator", plural: "clusteroperators" };
pub const PORTCULLIS: CustomKind = CustomKind { group: "portcullis.dev", kind: "Portcullis", plural: "portcullises" };
pub const RECORD: CustomKind = CustomKind { group: "store.portcullis.dev", kind: "Record", plural: "records" };

/// Private storage of Portcullis. Use the user.openshift.io and oauth.openshift.io resources instead.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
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

impl CustomKind {
    pub fn api_version(&self) -> String {
        format!("{}/v1", self.group)
    }

    pub fn path(&self) -> String {
        format!("/apis/{}/v1/{}", self.group, self.plural)
    }

    fn definition(&self, schema: Value, columns: &[(&str, &str, &str)], short_names: &[&str]) -> Value {
        let has_status = schema.pointer("/properties/status").is_some();
        let columns: Vec<Value> =
            columns.iter().map(|(name, kind, path)| json!({"name": name, "type": kind, "jsonPath": path})).collect();
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{}", self.plural, self.group)},
            "spec": {
                "group": self.group,
                "scope": "Cluster",
                "names": {"kind": self.kind, "plural": self.plural, "shortNames": short_names},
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
}

pub fn definitions() -> Vec<Value> {
    let sections =
        |spec: Value, status: Value| json!({"type": "object", "properties": {"spec": spec, "status": status}});
    let empty = || json!({"type": "object"});
    let operator_columns = [
        ("Version", "string", r#".status.versions[?(@.name=="operator")].version"#),
        ("Available", "string", r#".status.conditions[?(@.type=="Available")].status"#),
        ("Progressing", "string", r#".status.conditions[?(@.type=="Progressing")].status"#),
        ("Degraded", "string", r#".status.conditions[?(@.type=="Degraded")].status"#),
        ("Since", "date", r#".status.conditions[?(@.type=="Available")].lastTransitionTime"#),
    ];
    vec![
        OAUTH.definition(sections(schema::of::<OAuthSpec>(), empty()), &[], &[]),
        CLUSTER_OPERATOR.definition(
            sections(empty(), schema::of::<ClusterOperatorStatus>()),
            &operator_columns,
            &["co"],
        ),
        PORTCULLIS.definition(
            sections(schema::of::<PortcullisSpec>(), schema::of::<PortcullisStatus>()),
            &[("Gateway", "string", ".spec.gateway"), ("Issuer", "string", ".spec.issuer")],
            &[],
        ),
        RECORD.definition(schema::of::<RecordBody>(), &[("Holds", "string", ".holds")], &[]),
    ]
}
