//! Admission policies that refuse a mistaken write to the settings, whichever client makes it.

use crate::objects::{object, owned};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::unknown_fields::{self, KnownFields};
use serde_json::{Value, json};

/// An annotation on `Portcullis/cluster` in manifests that were printed without a look at the cluster.
pub(super) const PRINTED: &str = "portcullis.dev/printed";

pub(super) fn for_oauth() -> [Value; 2] {
    policy(kinds::OAUTH, &unknown_fields::OAUTH, None)
}

pub(super) fn for_installation() -> [Value; 2] {
    policy(kinds::PORTCULLIS, &unknown_fields::PORTCULLIS, Some(printed_manifests_remove_nothing()))
}

/// `kubectl apply` removes whatever the last `kubectl apply` set and this one lacks, even if that was another file.
fn printed_manifests_remove_nothing() -> Value {
    let is_printed = format!(
        "oldObject != null && '{PRINTED}' in object.metadata.?annotations.orValue({{}}) && \
         dyn(request.options).?fieldManager.orValue('') in ['kubectl', 'kubectl-client-side-apply']"
    );
    // To lose a field that holds its default is to lose nothing.
    let keeps = |section: &str| {
        format!(
            "dyn(oldObject).{section}.orValue({{}}).all(field, field in dyn(object).{section}.orValue({{}}) || \
             dyn(oldObject).{section}.value()[field] in [dyn(2), dyn('LoadBalancer'), dyn('webhook')])"
        )
    };
    json!({
        "expression": format!("!({is_printed}) || ({} && {})", keeps("?spec"), keeps("?spec.?deployment")),
        "message": "these printed manifests lack settings that Portcullis/cluster has, and would remove them; use \
                    `portcullis install` or `kubectl edit`, or put those settings in the file",
    })
}

/// With its binding.
fn policy(kind: ApiKind, known: &KnownFields, other_rule: Option<Value>) -> [Value; 2] {
    let name = format!("portcullis-{}", kind.plural);
    let rule = json!({
        "apiGroups": [kind.group],
        "apiVersions": ["v1"],
        "resources": [kind.plural],
        "operations": ["CREATE", "UPDATE"],
    });
    let no_unknown_field =
        json!({"expression": "variables.unknown == ''", "messageExpression": "'unknown field:' + variables.unknown"});
    let policy = json!({"spec": {
        "matchConstraints": {"resourceRules": [rule]},
        "variables": [{"name": "unknown", "expression": known.cel_expression()}],
        "validations": Vec::from_iter([no_unknown_field].into_iter().chain(other_rule)),
    }});
    let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
    [
        owned(object(kinds::ADMISSION_POLICY, "", &name, &policy)),
        owned(object(kinds::ADMISSION_POLICY_BINDING, "", &name, &binding)),
    ]
}
