//! `spec.workloadIdentities`: which jobs may exchange their own ID token for a cluster token, and as whom.

use crate::config::NameReference;
use crate::defaults::is_default;
use crate::names;
use crate::well_known::DEFAULT_AUDIENCE;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use url::Url;

pub const MAX_RULES: usize = 200;
const MAX_CLAIMS: usize = 32;
const MAX_GROUPS: usize = 32;
const USER_PREFIX: &str = "workload:";
/// Names with these prefixes are those of Kubernetes, of kubeadmin, of a person, or of a hub's person.
const RESERVED_PREFIXES: [&str; 4] = ["system:", "kube:", "b64:", crate::clusters::HUB_USER_PREFIX];

/// Issuers that serve everybody, each with the claims that name one customer for good. A name such as `repository` is
/// not among them, because someone else can register it once it is free.
const SHARED_ISSUERS: [(&str, &[&str]); 5] = [
    ("token.actions.githubusercontent.com", &["repository_id", "repository_owner_id", "enterprise_id"]),
    ("gitlab.com", &["project_id", "namespace_id"]),
    ("accounts.google.com", &["sub"]),
    ("agent.buildkite.com", &["organization_id", "pipeline_id"]),
    ("app.terraform.io", &["terraform_organization_id", "terraform_workspace_id"]),
];

/// Any other issuer may serve many customers too, so a rule needs one of these claims, which say whose a job is.
const OWNER_CLAIMS: [&str; 18] = [
    "sub",
    "email",
    // GitHub
    "enterprise_id",
    "repository",
    "repository_id",
    "repository_owner",
    "repository_owner_id",
    "workflow_ref",
    // GitLab
    "namespace_id",
    "namespace_path",
    "project_id",
    "project_path",
    // Kubernetes
    "kubernetes.io/namespace",
    "kubernetes.io/serviceaccount/uid",
    // Buildkite and Terraform
    "organization_id",
    "organization_slug",
    "terraform_organization_id",
    "terraform_workspace_id",
];

/// Lets the jobs whose ID token has these claims log in, with no stored secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct WorkloadIdentity {
    /// The rule's name, for status and the audit log.
    pub name: String,
    /// The `iss` of the ID tokens, such as `https://token.actions.githubusercontent.com`.
    pub issuer: String,
    /// Where the issuer's keys are. Absent means that its discovery document says.
    #[serde(rename = "jwksURL", skip_serializing_if = "is_default")]
    pub jwks_url: String,
    /// A ConfigMap in `openshift-config` whose `ca.crt` verifies the issuer. Absent means the system's authorities.
    #[serde(skip_serializing_if = "is_default")]
    pub ca: NameReference,
    /// The `aud` that a token must have. Absent means this cluster's issuer URL.
    #[serde(skip_serializing_if = "is_default")]
    pub audience: String,
    /// Claims, and the exact value that each must have. A `/` leads into a nested claim.
    pub r#match: BTreeMap<String, ClaimValue>,
    /// The job's user name in the cluster. Absent means `workload:` and the rule's name.
    #[serde(skip_serializing_if = "is_default")]
    pub user: String,
    /// The job's groups in the cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
}

/// Text. A number, `true` or `false` needs no quotes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct ClaimValue(pub Value);

/// A rule that has been checked, as a bundle holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WorkloadRule {
    pub spec: WorkloadIdentity,
    /// The contents of the ConfigMap that the rule names, in PEM.
    pub ca: String,
}

/// Returns `None` for a list, an object or null. Issuers differ in whether they quote numbers and flags.
pub fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

impl WorkloadIdentity {
    pub fn user_name(&self) -> String {
        if self.user.is_empty() { format!("{USER_PREFIX}{}", self.name) } else { self.user.clone() }
    }

    /// The error describes the first fault, and names its field.
    pub fn check(&self) -> Result<(), String> {
        names::dns_subdomain(&self.name).map_err(|rule| format!("name {rule}"))?;
        let issuer = https_url("issuer", &self.issuer)?;
        if !self.jwks_url.is_empty() {
            https_url("jwksURL", &self.jwks_url)?;
        }
        self.check_audience()?;
        self.check_match(&issuer)?;
        check_name("user", &self.user_name())?;
        if self.groups.len() > MAX_GROUPS {
            return Err(format!("groups must list at most {MAX_GROUPS}"));
        }
        self.groups.iter().try_for_each(|group| check_name("each of groups", group))
    }

    /// Every other service that is given the issuer's default tokens could use them here.
    fn check_audience(&self) -> Result<(), String> {
        let is_issuers_default = self.audience == self.issuer
            || self.audience.starts_with(DEFAULT_AUDIENCE)
            || self.audience.starts_with("https://github.com/");
        if is_issuers_default {
            return Err("audience is one that tokens for other services have too; leave it out".to_owned());
        }
        Ok(())
    }

    fn check_match(&self, issuer: &Url) -> Result<(), String> {
        if self.r#match.len() > MAX_CLAIMS {
            return Err(format!("match must have at most {MAX_CLAIMS} claims"));
        }
        for (claim, ClaimValue(value)) in &self.r#match {
            match scalar_text(value) {
                Some(text) if text.contains('*') => {
                    return Err(format!("match has a * for {claim:?}, but values are compared exactly"));
                }
                Some(text) if !text.is_empty() => {}
                _ => return Err(format!("match must give {claim:?} one value that is not empty")),
            }
        }
        let host = issuer.host_str().unwrap_or_default().trim_end_matches('.');
        // GitHub gives an enterprise an issuer of its own, as a path on the shared host.
        let shared = SHARED_ISSUERS.iter().find(|(shared_host, _)| *shared_host == host && issuer.path() == "/");
        match shared {
            Some((_, ids)) if !ids.iter().any(|id| self.r#match.contains_key(*id)) => Err(format!(
                "it could admit other customers of {host}; add {} to match, because only an ID stays with its owner",
                ids.join(" or ")
            )),
            None if !OWNER_CLAIMS.iter().any(|claim| self.r#match.contains_key(*claim)) => {
                Err("it could admit everyone who can get a token from its issuer; add a claim to match that names the \
                 owner, such as repository_id, project_id or sub"
                    .to_owned())
            }
            _ => Ok(()),
        }
    }
}

fn https_url(field: &str, text: &str) -> Result<Url, String> {
    let is_plain = |url: &Url| url.scheme() == "https" && url.username().is_empty() && url.password().is_none();
    let url = Url::parse(text).ok().filter(|url| is_plain(url) && text.trim() == text);
    url.ok_or_else(|| format!("{field} must be an https URL"))
}

fn check_name(field: &str, name: &str) -> Result<(), String> {
    names::path_segment(name).map_err(|rule| format!("{field} {rule}"))?;
    match RESERVED_PREFIXES.iter().find(|prefix| name.starts_with(**prefix)) {
        Some(prefix) => Err(format!("{field} must not start with {prefix:?}")),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    const GITHUB: &str = "https://token.actions.githubusercontent.com";

    fn check(issuer: &str, claims: Value, more: Value) -> Result<(), String> {
        let mut rule = json!({"name": "deploy", "issuer": issuer, "match": claims});
        rule.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        serde_json::from_value::<WorkloadIdentity>(rule).unwrap().check()
    }

    #[test]
    fn a_rule_must_name_one_customer_of_its_issuer() {
        for (issuer, claims, fault) in [
            (GITHUB, json!({}), "other customers"),
            (GITHUB, json!({"ref": "refs/heads/main", "environment": "production"}), "other customers"),
            (GITHUB, json!({"repository": "acme/shop"}), "add repository_id or"),
            ("https://TOKEN.actions.githubusercontent.com.:443/", json!({"sub": "x"}), "other customers"),
            ("https://gitlab.com", json!({"project_path": "acme/shop"}), "add project_id or namespace_id"),
            ("https://gitlab.example", json!({}), "admit everyone"),
            ("https://gitlab.example", json!({"ref_protected": true, "aud": "x"}), "admit everyone"),
            ("https://ci.example", json!({"pipeline_slug": "deploy", "build_branch": "main"}), "admit everyone"),
            ("https://agent.buildkite.com", json!({"organization_slug": "acme"}), "add organization_id or"),
            ("https://app.terraform.io", json!({"terraform_run_phase": "apply"}), "other customers"),
            (GITHUB, json!({"repository_id": ""}), "not empty"),
            (GITHUB, json!({"repository_id": null}), "not empty"),
            (GITHUB, json!({"repository_id": [1, 2]}), "one value"),
            (GITHUB, json!({"repository_id": "*"}), "compared exactly"),
            ("http://gitlab.example", json!({"project_id": 7}), "issuer must be an https URL"),
        ] {
            let error = check(issuer, claims.clone(), Value::Null).unwrap_err();
            assert!(error.contains(fault), "{issuer} {claims}: {error}");
        }
        for (issuer, claims) in [
            (GITHUB, json!({"repository_id": 74, "ref": "refs/heads/main"})),
            ("https://token.actions.githubusercontent.com/acme", json!({"repository": "acme/shop"})),
            ("https://gitlab.com", json!({"namespace_id": "72"})),
            ("https://cluster.example:6443", json!({"sub": "system:serviceaccount:ci:deployer"})),
        ] {
            assert_eq!(check(issuer, claims, Value::Null), Ok(()), "{issuer}");
        }
    }

    #[test]
    fn a_rule_gives_no_reserved_name_and_takes_no_default_audience() {
        for (fields, fault) in [
            (json!({"user": "system:admin"}), "user must not start"),
            (json!({"user": "kube:admin"}), "user must not start"),
            (json!({"user": "hub:alice"}), "user must not start"),
            (json!({"groups": ["system:masters"]}), "groups must not start"),
            (json!({"groups": [" system:masters"]}), "white space"),
            (json!({"audience": "https://github.com/acme"}), "other services"),
            (json!({"audience": "https://kubernetes.default.svc.cluster.local"}), "other services"),
            (json!({"audience": GITHUB}), "other services"),
            (json!({"jwksURL": "http://keys.example"}), "jwksURL must be"),
        ] {
            let error = check(GITHUB, json!({"repository_id": 74}), fields.clone()).unwrap_err();
            assert!(error.contains(fault), "{fields}: {error}");
        }
    }

    #[test]
    fn fuzzed_rules_name_an_owner_and_give_no_reserved_name() {
        // Each line is one field: the issuer, a claim, its value, the user and a group.
        let seeds = ["https://gitlab.com\nproject_id\n7\nci\ndeployers", "https://gitlab.com.example\nsub\njob\n\nops"];
        portcullis_fuzz::fuzz_text(5000, &seeds, "system:|kube:|hub:|b64:|*|.|.example|:443|@|sub|?", |text| {
            let [issuer, claim, value, user, group] = text.splitn(5, '\n').collect::<Vec<_>>().try_into().ok()?;
            let verdict = check(issuer, json!({claim: value}), json!({"user": user, "groups": [group]}));
            if verdict.is_ok() {
                let url = Url::parse(issuer).unwrap();
                assert!(url.scheme() == "https" && url.username().is_empty());
                assert!(!value.is_empty() && !value.contains('*'));
                if url.host_str().unwrap().trim_end_matches('.') == "gitlab.com" && url.path() == "/" {
                    assert!(["project_id", "namespace_id"].contains(&claim));
                }
                for name in [user, group] {
                    assert!(!RESERVED_PREFIXES.iter().any(|prefix| name.trim().starts_with(prefix)));
                    assert!(!name.contains(char::is_control));
                }
            }
            Some(verdict.map_err(|fault| fault.chars().take(20).collect::<String>()))
        });
    }
}
