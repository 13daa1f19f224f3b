//! OpenShift's ResourceAccessReview and LocalResourceAccessReview, which `oc adm policy who-can` sends.
//!
//! Every request here is made as the caller, so the answer holds nothing that they could not find out themselves.

use super::action::{Action, namespace_of};
use super::caller::Caller;
use super::lists::Reader;
use super::rbac::{Binding, Role, Subject, rule_allows};
use super::route::AUTHORIZATION_VERSION;
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use portcullis_api::kinds;
use portcullis_api::well_known::SUPERUSERS_GROUP;
use portcullis_replica::{Params, RequestAttributes, Status};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// A subject whose role the caller cannot read costs one review.
const MAX_REVIEWS: usize = 500;
/// This bounds the names that are kept from one list of bindings.
const MAX_NAME_BYTES: usize = 2 * 1024 * 1024;
const NO_CLUSTER_BINDINGS: &str = "you may not list ClusterRoleBindings, so those whom they name are left out";
const NO_ROLES: &str = "you may not list some roles, so those who are bound to them are left out";

pub(super) async fn create(caller: &Caller<'_>, namespace_in_path: &str, body: &[u8]) -> Result<Response, Status> {
    let action = caller.parse_json::<Action>(body)?.into_attributes(namespace_in_path)?;
    let namespace = namespace_of(&action);
    let mut search = Search {
        cluster_roles: roles_that_allow(caller, &kinds::CLUSTER_ROLE.path(""), &action).await?,
        allowed: BTreeSet::from([Subject::Group(SUPERUSERS_GROUP.to_owned())]),
        ..Search::default()
    };
    let mut omissions = Vec::new();
    let cluster_wide = search.read_bindings(caller, &kinds::CLUSTER_ROLE_BINDING.path("")).await;
    if namespace.is_empty() {
        cluster_wide?;
    } else {
        search.roles = roles_that_allow(caller, &kinds::ROLE.path(namespace), &action).await?;
        search.read_bindings(caller, &kinds::ROLE_BINDING.path(namespace)).await?;
        if unless_forbidden(cluster_wide)?.is_none() {
            omissions.push(NO_CLUSTER_BINDINGS);
        }
    }
    if unless_forbidden(search.review_undecided(caller, &action).await)?.is_none() {
        omissions.push(NO_ROLES);
    }

    let (mut users, mut groups) = (Vec::new(), Vec::new());
    for subject in search.allowed {
        match subject {
            Subject::User(name) => users.push(name),
            Subject::Group(name) => groups.push(name),
        }
    }
    let answer = json!({
        "apiVersion": AUTHORIZATION_VERSION,
        "kind": "ResourceAccessReviewResponse",
        "namespace": namespace,
        "users": users,
        "groups": groups,
        // This is how OpenShift spells the field.
        "evalutionError": omissions.join("; "),
    });
    Ok((StatusCode::CREATED, Json(answer)).into_response())
}

#[derive(Default)]
struct Search {
    /// The names of the ClusterRoles that allow the action, or `None` if the caller may not list them.
    cluster_roles: Option<BTreeSet<String>>,
    /// The same for the namespace's Roles.
    roles: Option<BTreeSet<String>>,
    allowed: BTreeSet<Subject>,
    /// These are bound to a role that the caller may not list.
    undecided: BTreeSet<Subject>,
}

impl Search {
    async fn read_bindings(&mut self, caller: &Caller<'_>, path: &str) -> Result<(), Status> {
        let mut name_bytes = 0;
        let visit = |binding: Binding| self.add(&binding, &mut name_bytes);
        Reader::Caller(caller).list(path, Params::default(), visit).await.map(drop)
    }

    /// `name_bytes` counts what has been kept from the binding's list.
    fn add(&mut self, binding: &Binding, name_bytes: &mut usize) -> Result<(), Status> {
        let kept = match if binding.is_to_cluster_role() { &self.cluster_roles } else { &self.roles } {
            Some(roles) if roles.contains(&binding.role_ref.name) => &mut self.allowed,
            Some(_) => return Ok(()),
            None => &mut self.undecided,
        };
        *name_bytes += binding.subjects().map(|subject| subject.name().len()).sum::<usize>();
        if *name_bytes > MAX_NAME_BYTES {
            return Err(Status::too_large("the bindings hold more than 2 MiB of users' and groups' names"));
        }
        kept.extend(binding.subjects());
        Ok(())
    }

    fn subjects_to_review(&self) -> Result<Vec<Subject>, Status> {
        let undecided: Vec<Subject> = self.undecided.difference(&self.allowed).cloned().collect();
        if undecided.len() > MAX_REVIEWS {
            return Err(Status::too_large(format!(
                "more than {MAX_REVIEWS} users and groups are bound to roles that you may not list"
            )));
        }
        Ok(undecided)
    }

    /// A namespace's admin cannot read ClusterRoles, but may ask kube-apiserver about each subject.
    async fn review_undecided(&mut self, caller: &Caller<'_>, action: &RequestAttributes) -> Result<(), Status> {
        let undecided = self.subjects_to_review()?;
        let path = match namespace_of(action) {
            "" => "/apis/authorization.k8s.io/v1/subjectaccessreviews".to_owned(),
            namespace => format!("/apis/authorization.k8s.io/v1/namespaces/{namespace}/localsubjectaccessreviews"),
        };
        let RequestAttributes { resource_attributes, non_resource_attributes } = action;
        for subject in undecided {
            let (user, groups) = match &subject {
                Subject::User(name) => (Some(name), None),
                Subject::Group(name) => (None, Some([name])),
            };
            let spec = json!({
                "user": user,
                "groups": groups,
                "resourceAttributes": resource_attributes,
                "nonResourceAttributes": non_resource_attributes,
            });
            let review = caller.post(&path, &json!({"spec": spec})).await?;
            if review.pointer("/status/allowed") == Some(&Value::Bool(true)) {
                self.allowed.insert(subject);
            }
        }
        Ok(())
    }
}

/// Returns `None` if the caller may not list the roles at `path`.
async fn roles_that_allow(
    caller: &Caller<'_>,
    path: &str,
    action: &RequestAttributes,
) -> Result<Option<BTreeSet<String>>, Status> {
    let mut names = BTreeSet::new();
    let visit = |role: Role| {
        if role.rules.iter().flatten().any(|rule| rule_allows(rule, action)) {
            names.insert(role.metadata.name);
        }
        Ok(())
    };
    let listed = Reader::Caller(caller).list(path, Params::default(), visit).await;
    Ok(unless_forbidden(listed)?.map(|_| names))
}

fn unless_forbidden<T>(outcome: Result<T, Status>) -> Result<Option<T>, Status> {
    match outcome {
        Err(status) if status.code == StatusCode::FORBIDDEN => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use portcullis_fuzz::assert_limit;

    fn binding_of(name: &str) -> Binding {
        let binding =
            json!({"metadata": {}, "roleRef": {"kind": "Role"}, "subjects": [{"kind": "User", "name": name}]});
        serde_json::from_value(binding).unwrap()
    }

    fn fits<T>(outcome: Result<T, Status>) -> bool {
        outcome.inspect_err(|status| assert_eq!(status.code, StatusCode::PAYLOAD_TOO_LARGE)).is_ok()
    }

    #[test]
    fn one_list_of_bindings_may_hold_2_mib_of_names() {
        assert_limit(2 << 20, |bytes| {
            let mut search = Search::default();
            let mut name_bytes = 0;
            search.add(&binding_of(&"a".repeat(1 << 20)), &mut name_bytes).unwrap();
            fits(search.add(&binding_of(&"b".repeat(bytes - (1 << 20))), &mut name_bytes))
        });
    }

    #[test]
    fn at_most_500_subjects_are_asked_about() {
        assert_limit(500, |count| {
            let mut search = Search::default();
            for number in 0..count {
                search.add(&binding_of(&number.to_string()), &mut 0).unwrap();
            }
            fits(search.subjects_to_review())
        });
    }
}
