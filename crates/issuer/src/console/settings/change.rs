//! One change to the settings, and the patch that makes it.

use crate::console::error::ConsoleError;
use portcullis_api::access_settings::{AccessPolicy, Mfa};
use portcullis_api::config::section;
use portcullis_api::installation::PortcullisSpec;
use portcullis_pki::token::sha256_base64url;
use serde::Serialize;
use serde_json::{Value, json};
use std::fmt;

pub(super) enum Change {
    Mfa(Mfa),
    AddPolicy(AccessPolicy),
    ReplacePolicy(AccessPolicy),
    RemovePolicy(String),
    LogRequests(bool),
}

pub(super) fn spec_of(object: &Value) -> Result<PortcullisSpec, ConsoleError> {
    if object.is_null() {
        return Err(ConsoleError::invalid("Portcullis/cluster is missing"));
    }
    section(object, "spec").map_err(|error| ConsoleError::Invalid(format!("Portcullis/cluster is invalid: {error}")))
}

/// A form carries this digest of the setting that it showed, so that it cannot undo a change that was made since.
pub(super) fn version_of(setting: &impl Serialize) -> String {
    sha256_base64url(json!(setting).to_string().as_bytes())
}

impl Change {
    /// Returns a merge patch for the spec of `object`, once the whole result has been found valid.
    pub fn patch_for(&self, object: &Value, version: &str) -> Result<Value, ConsoleError> {
        let mut spec = spec_of(object)?;
        let require_unchanged = |stored: Option<String>| match stored {
            Some(stored) if stored == version => Ok(()),
            _ => Err(ConsoleError::Conflict(
                "someone else has changed this setting since you opened the page; look at it, and save again"
                    .to_owned(),
            )),
        };
        let policies = &mut spec.access.policies;
        let patch = match self {
            Self::Mfa(mfa) => {
                require_unchanged(Some(version_of(&spec.mfa)))?;
                spec.mfa = mfa.clone();
                json!({"mfa": {"required": mfa.required, "groups": mfa.groups}})
            }
            Self::AddPolicy(policy) => {
                if policies.iter().any(|stored| stored.group == policy.group) {
                    return Err(ConsoleError::Conflict(format!("there is a policy for {}; edit that", policy.group)));
                }
                policies.push(policy.clone());
                json!({"access": {"policies": policies}})
            }
            Self::ReplacePolicy(policy) => {
                require_unchanged(policies.iter().find(|stored| stored.group == policy.group).map(version_of))?;
                for stored in policies.iter_mut().filter(|stored| stored.group == policy.group) {
                    stored.clone_from(policy);
                }
                json!({"access": {"policies": policies}})
            }
            Self::RemovePolicy(group) => {
                require_unchanged(policies.iter().find(|stored| stored.group == *group).map(version_of))?;
                policies.retain(|stored| stored.group != *group);
                json!({"access": {"policies": policies}})
            }
            Self::LogRequests(requests) => {
                require_unchanged(Some(version_of(&spec.audit)))?;
                json!({"audit": {"requests": requests}})
            }
        };
        spec.checked().map_err(ConsoleError::Invalid)?;
        Ok(patch)
    }
}

/// The history gets these words too.
impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mfa(Mfa { required: true, .. }) => write!(formatter, "everyone needs a second factor"),
            Self::Mfa(Mfa { groups, .. }) if groups.is_empty() => write!(formatter, "nobody needs a second factor"),
            Self::Mfa(Mfa { groups, .. }) => write!(formatter, "members of {} need a second factor", groups.join(", ")),
            Self::AddPolicy(policy) | Self::ReplacePolicy(policy) => write!(
                formatter,
                "{} may ask for {} for up to {}, approved by {}",
                policy.requesters.join(", "),
                policy.group,
                policy.max_duration,
                policy.approvers.join(", ")
            ),
            Self::RemovePolicy(group) => write!(formatter, "nobody may ask for {group}"),
            Self::LogRequests(true) => write!(formatter, "requests are logged"),
            Self::LogRequests(false) => write!(formatter, "requests are not logged"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(group: &str, longest: &str) -> AccessPolicy {
        let staff = vec!["staff".to_owned()];
        AccessPolicy { group: group.into(), requesters: staff.clone(), approvers: staff, max_duration: longest.into() }
    }

    fn patch(change: &Change, version: &str) -> Result<Value, String> {
        let access = json!({"policies": [policy("admins", "1h"), policy("editors", "1d")]});
        let spec = json!({"deployment": {"image": "i"}, "mfa": {"required": true}, "access": access});
        change.patch_for(&json!({"spec": spec}), version).map_err(|error| error.to_string())
    }

    #[test]
    fn a_change_leaves_the_other_settings_and_can_turn_its_own_off() {
        let replaced = patch(&Change::ReplacePolicy(policy("admins", "2h")), &version_of(&policy("admins", "1h")));
        assert_eq!(replaced, Ok(json!({"access": {"policies": [policy("admins", "2h"), policy("editors", "1d")]}})));
        let removed = patch(&Change::RemovePolicy("admins".into()), &version_of(&policy("admins", "1h")));
        assert_eq!(removed, Ok(json!({"access": {"policies": [policy("editors", "1d")]}})));
        let relaxed = patch(&Change::Mfa(Mfa::default()), &version_of(&Mfa { required: true, groups: Vec::new() }));
        assert_eq!(relaxed, Ok(json!({"mfa": {"required": false, "groups": []}})));
    }

    #[test]
    fn a_change_that_is_invalid_or_would_undo_another_is_refused() {
        for (change, version, cause) in [
            (Change::Mfa(Mfa::default()), version_of(&Mfa::default()), "someone else"),
            (Change::ReplacePolicy(policy("admins", "2h")), version_of(&policy("admins", "3h")), "someone else"),
            (Change::ReplacePolicy(policy("gone", "2h")), version_of(&policy("gone", "2h")), "someone else"),
            (Change::RemovePolicy("admins".into()), version_of(&policy("admins", "3h")), "someone else"),
            (Change::LogRequests(false), version_of(&json!({"requests": true})), "someone else"),
            (Change::AddPolicy(policy("admins", "2h")), String::new(), "there is a policy for admins"),
            (Change::AddPolicy(policy("viewers", "60")), String::new(), "no unit"),
        ] {
            assert!(patch(&change, &version).is_err_and(|error| error.contains(cause)), "{change}");
        }
    }
}
