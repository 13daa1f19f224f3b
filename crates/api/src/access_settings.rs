//! The fields of `Portcullis/cluster` that say who needs a second factor, who may ask for access, and what is audited.

use crate::config::NameReference;
use crate::defaults::is_default;
use crate::well_known::OAUTH_GROUP;
use crate::{duration, names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// No grant lasts longer. Access for longer than this belongs in a Group.
pub const MAX_GRANT_SECONDS: i64 = 90 * 24 * 60 * 60;

/// Who must have a second factor. Anyone who has one is always asked for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Mfa {
    /// Whether everyone but kubeadmin must have one.
    #[serde(skip_serializing_if = "is_default")]
    pub required: bool,
    /// The members of these groups must have one.
    #[serde(skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
}

/// Requests for membership of a group, for a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Access {
    /// Each names a group that can be asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub policies: Vec<AccessPolicy>,
    /// A Secret in `openshift-config` with the `url` of a chat channel's incoming webhook, and perhaps its `ca.crt`.
    #[serde(skip_serializing_if = "is_default")]
    pub webhook: Option<NameReference>,
}

/// Who may ask for one group, for how long, and who approves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AccessPolicy {
    /// The group that is asked for.
    pub group: String,
    /// The groups whose members may ask. `system:authenticated:oauth` is everyone who logs in.
    pub requesters: Vec<String>,
    /// The groups whose members may approve and deny.
    pub approvers: Vec<String>,
    /// The longest time that may be asked for, such as `2h`.
    pub max_duration: String,
}

/// What the audit log holds beside the replicas' own decisions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Audit {
    /// Whether the gateway logs each request that changes something, and each exec, attach and port-forward.
    #[serde(skip_serializing_if = "is_default")]
    pub requests: bool,
}

impl Mfa {
    pub fn covers_everyone(&self) -> bool {
        self.required || self.groups.iter().any(|group| group == OAUTH_GROUP)
    }

    /// Whether someone who has these groups must have a factor.
    pub fn covers(&self, groups: &[String]) -> bool {
        self.covers_everyone() || groups.iter().any(|group| self.groups.contains(group))
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        check_groups("spec.mfa.groups", &self.groups)
    }
}

impl Access {
    pub fn policy_for(&self, group: &str) -> Option<&AccessPolicy> {
        self.policies.iter().find(|policy| policy.group == group)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        if self.webhook.as_ref().is_some_and(|secret| names::dns_subdomain(&secret.name).is_err()) {
            return Err("spec.access.webhook.name must name a Secret in openshift-config".to_owned());
        }
        let mut groups = BTreeSet::new();
        for (position, policy) in self.policies.iter().enumerate() {
            let field = format!("spec.access.policies[{position}]");
            policy.check(&field)?;
            if !groups.insert(&policy.group) {
                return Err(format!("{field}.group has an earlier policy; give each group one"));
            }
        }
        Ok(())
    }
}

impl AccessPolicy {
    /// A duration that cannot be read allows nothing.
    pub fn max_seconds(&self) -> i64 {
        duration::parse_seconds(&self.max_duration).unwrap_or(0)
    }

    fn check(&self, field: &str) -> Result<(), String> {
        names::colon_free(&self.group).map_err(|rule| format!("{field}.group {rule}"))?;
        for (name, groups) in [("requesters", &self.requesters), ("approvers", &self.approvers)] {
            if groups.is_empty() {
                return Err(format!("{field}.{name} must list at least one group"));
            }
            check_groups(&format!("{field}.{name}"), groups)?;
        }
        match duration::parse_seconds(&self.max_duration) {
            Ok(..=MAX_GRANT_SECONDS) => Ok(()),
            Ok(_) => Err(format!("{field}.maxDuration must be at most 90d")),
            Err(cause) => Err(format!("{field}.maxDuration is unclear: {cause}")),
        }
    }
}

/// A name that no person's token can carry would silently match nobody.
fn check_groups(field: &str, groups: &[String]) -> Result<(), String> {
    for (position, group) in groups.iter().enumerate().filter(|(_, group)| *group != OAUTH_GROUP) {
        names::colon_free(group).map_err(|rule| format!("{field}[{position}] {rule}, unless it is {OAUTH_GROUP}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[test]
    fn a_policy_that_would_not_mean_what_it_says_is_refused_by_field() {
        let policy = |field: &str, value: Value| {
            let mut policy =
                json!({"group": "admins", "requesters": [OAUTH_GROUP], "approvers": ["leads"], "maxDuration": "2h"});
            policy[field] = value;
            policy
        };
        let check = |policies: Value| serde_json::from_value::<Access>(json!({"policies": policies})).unwrap().check();
        let good = policy("group", json!("admins"));
        assert_eq!(check(json!([good])), Ok(()));
        assert!(check(json!([good, good])).unwrap_err().starts_with("spec.access.policies[1].group"));
        for (field, value) in [
            ("group", json!("system:masters")),
            ("group", json!("")),
            ("requesters", json!([])),
            ("approvers", json!(["system:authenticated"])),
            ("maxDuration", json!("60")),
            ("maxDuration", json!("91d")),
        ] {
            let error = check(json!([policy(field, value)])).unwrap_err();
            assert!(error.starts_with(&format!("spec.access.policies[0].{field}")), "{error}");
        }
    }
}
