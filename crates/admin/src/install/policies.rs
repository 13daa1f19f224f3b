//! Admission policies that refuse a mistaken write to the settings, whichever client makes it.

use crate::objects::{NOT_IN_SCHEMA, metadata, to_dynamic};
use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::{
    MatchResources, NamedRuleWithOperations, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
    ValidatingAdmissionPolicyBindingSpec, ValidatingAdmissionPolicySpec, Validation, Variable,
};
use kube::api::DynamicObject;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::unknown_fields::{self, KnownFields};

/// `Portcullis/cluster` has this annotation in manifests that were printed without a look at the cluster.
pub(super) const PRINTED_ANNOTATION: &str = "portcullis.dev/printed";

pub(super) fn for_oauth() -> Result<[DynamicObject; 2]> {
    against_unknown_fields(kinds::OAUTH, &unknown_fields::OAUTH, Vec::new())
}

pub(super) fn for_installation() -> Result<[DynamicObject; 2]> {
    against_unknown_fields(
        kinds::PORTCULLIS,
        &unknown_fields::PORTCULLIS_WITH_LOGIN,
        vec![printed_manifests_remove_nothing()],
    )
}

/// The first write of release 0.1.0's `install` is its CRD of `Portcullis`. Under that schema, every newer setting would
/// be erased, such as the need for a second factor.
pub(super) fn against_downgrade() -> Result<[DynamicObject; 2]> {
    let rule = NamedRuleWithOperations { resource_names: Some(vec![kinds::PORTCULLIS.resource()]), ..rule(kinds::CRD) };
    let has_mfa = |object: &str| {
        format!("dyn({object}).spec.versions.exists(v, has(v.schema.openAPIV3Schema.properties.spec.properties.mfa))")
    };
    let message = "this CRD is from an earlier release of Portcullis, and would erase settings; \
                   CHANGELOG.md says how to go back";
    let validation = Validation {
        expression: format!("oldObject == null || !{} || {}", has_mfa("oldObject"), has_mfa("object")),
        message: Some(message.to_owned()),
        ..Validation::default()
    };
    policy_and_binding("portcullis-no-downgrade", rule, None, vec![validation])
}

/// Whether our own CRD or policy refuses a field as unknown. For a spec that this release has checked, that means that
/// the one in force is still an older release's.
pub(super) fn is_refusal_by_older_release(message: &str) -> bool {
    let by_crd = message.contains(kinds::PORTCULLIS.group) && message.contains(NOT_IN_SCHEMA);
    let by_policy =
        message.contains(&format!("'portcullis-{}'", kinds::PORTCULLIS.plural)) && message.contains("unknown field:");
    by_crd || by_policy
}

/// `kubectl apply` removes whatever the last `kubectl apply` set and this one lacks, even if that was another file.
fn printed_manifests_remove_nothing() -> Validation {
    let is_printed = format!(
        "oldObject != null && '{PRINTED_ANNOTATION}' in object.metadata.?annotations.orValue({{}}) && \
         dyn(request.options).?fieldManager.orValue('') in ['kubectl', 'kubectl-client-side-apply']"
    );
    // A field may be removed if it holds one of the default values, because nothing is lost then.
    let keeps_fields_of = |section: &str| {
        format!(
            "dyn(oldObject).{section}.orValue({{}}).all(field, field in dyn(object).{section}.orValue({{}}) || \
             dyn(oldObject).{section}.value()[field] in [dyn(2), dyn('LoadBalancer'), dyn('webhook')])"
        )
    };
    let sections =
        ["?spec", "?spec.?deployment", "?spec.?deployment.?service", "?spec.?deployment.?service.?annotations"];
    let keeps_all = sections.map(keeps_fields_of).join(" && ");
    let message = "these printed manifests lack settings that Portcullis/cluster has, and would remove them; use \
                   `portcullis install` or `kubectl edit`, or put those settings in the file";
    Validation {
        expression: format!("!({is_printed}) || ({keeps_all})"),
        message: Some(message.to_owned()),
        ..Validation::default()
    }
}

/// The policy refuses unknown fields, and whatever fails one of the `other_validations`.
fn against_unknown_fields(
    kind: ApiKind,
    known: &KnownFields,
    other_validations: Vec<Validation>,
) -> Result<[DynamicObject; 2]> {
    let mut validations = vec![Validation {
        expression: "variables.unknown == ''".to_owned(),
        message_expression: Some("'unknown field:' + variables.unknown".to_owned()),
        ..Default::default()
    }];
    validations.extend(other_validations);
    let variables = vec![Variable { name: "unknown".to_owned(), expression: known.cel_expression() }];
    policy_and_binding(&format!("portcullis-{}", kind.plural), rule(kind), Some(variables), validations)
}

fn rule(kind: ApiKind) -> NamedRuleWithOperations {
    NamedRuleWithOperations {
        api_groups: Some(vec![kind.group.to_owned()]),
        api_versions: Some(vec!["v1".to_owned()]),
        resources: Some(vec![kind.plural.to_owned()]),
        operations: Some(vec!["CREATE".to_owned(), "UPDATE".to_owned()]),
        ..Default::default()
    }
}

fn policy_and_binding(
    name: &str,
    rule: NamedRuleWithOperations,
    variables: Option<Vec<Variable>>,
    validations: Vec<Validation>,
) -> Result<[DynamicObject; 2]> {
    let policy = ValidatingAdmissionPolicy {
        metadata: metadata("", name),
        spec: Some(ValidatingAdmissionPolicySpec {
            match_constraints: Some(MatchResources { resource_rules: Some(vec![rule]), ..Default::default() }),
            variables,
            validations: Some(validations),
            ..Default::default()
        }),
        status: None,
    };
    let binding = ValidatingAdmissionPolicyBinding {
        metadata: metadata("", name),
        spec: Some(ValidatingAdmissionPolicyBindingSpec {
            policy_name: Some(name.to_owned()),
            validation_actions: Some(vec!["Deny".to_owned()]),
            ..Default::default()
        }),
    };
    Ok([to_dynamic(&policy)?, to_dynamic(&binding)?])
}
