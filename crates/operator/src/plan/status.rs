//! Writes what the pass found to `clusteroperator/authentication` and `Portcullis/cluster`.

use super::installation::{self, Installation};
use super::{Action, Pass, evidence};
use crate::snapshot::{Input, Key};
use portcullis_api::config::{ClusterOperatorStatus, OperandVersion, PortcullisStatus, section};
use portcullis_api::crd;
use portcullis_api::meta::whole_seconds;
use portcullis_api::well_known::{CLUSTER_OPERATOR, VERSION};
use portcullis_health::{Component, assess};
use serde_json::{Value, json};

const OPERANDS: [&str; 3] = ["operator", "oauth-apiserver", "oauth-openshift"];

pub(super) fn plan(pass: &mut Pass<'_>, installation: Option<&Installation<'_>>) {
    let key = Key::grouped(crd::CLUSTER_OPERATOR, CLUSTER_OPERATOR);
    let current = pass.read(&key, Component::Installation);
    let Input::Present(object) = current else {
        pass.ensure(&key, current, &json!({"spec": {}}));
        pass.plan.is_informed = false;
        return;
    };
    if !pass.plan.is_informed {
        return;
    }
    let previous: ClusterOperatorStatus = section(object, "status").unwrap_or_default();
    let proven_at = installation.and_then(|installation| installation.status.proven_at);
    // Versions are published only with a proof, so they keep the fact if `Portcullis/cluster` is deleted.
    let was_proven = proven_at.is_some() || !previous.versions.is_empty();
    let assessment = assess(&pass.findings, was_proven, &previous.conditions, &pass.plan.onsets, pass.now);
    pass.plan.onsets = assessment.onsets;

    if let Some(installation @ Installation { object: Some(object), .. }) = installation {
        let status = PortcullisStatus {
            expected_api_servers: installation.spec.api_servers.iter().map(|server| server.name.clone()).collect(),
            scopes_enforced_by: evidence::scope_enforcers(pass, installation),
            proven_at: proven_at.or(assessment.is_proven.then(|| whole_seconds(pass.now))),
        };
        if status != installation.status {
            put_status(pass, &installation::key(), object, &json!(status));
        }
    }
    // A version is published only once every replica runs it.
    let ours = OPERANDS.map(|name| OperandVersion { name: name.to_owned(), version: VERSION.to_owned() });
    let versions = if assessment.is_proven { ours.into() } else { previous.versions.clone() };
    let status = ClusterOperatorStatus { conditions: assessment.conditions, versions };
    if status != previous {
        put_status(pass, &key, object, &json!(status));
    }
}

fn put_status(pass: &mut Pass<'_>, key: &Key, object: &Value, status: &Value) {
    let mut object = object.clone();
    json_patch::merge(&mut object, &json!({"status": status}));
    pass.write(key, Action::PutStatus(object));
}
