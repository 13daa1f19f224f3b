//! What `portcullis provider test` asks a replica, and what it is told.

use crate::Secret;
use serde::{Deserialize, Serialize};

/// The resource, below [`crate::people::API_PATH`], to which a request is posted.
pub const PROVIDER_TESTS: &str = "providertests";
/// The issuer's page at which a browser starts a trial.
pub const TRIAL_PATH: &str = "/oauth/provider-test";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TrialRequest {
    pub provider: String,
    /// The name to log in with. If it is empty, no password is tried.
    pub user: String,
    pub password: Secret,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Trial {
    pub provider: String,
    pub steps: Vec<Step>,
    /// These three are what a login would give, as far as the trial came.
    pub identity: String,
    pub user: String,
    pub groups: Vec<String>,
    /// Where a browser goes on with the trial, if people log in at the provider's own pages.
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub step: StepName,
    pub result: StepResult,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StepName {
    InForce,
    Reachable,
    Password,
    /// The login at the provider's own pages, which stands in place of `Password`.
    Login,
    Account,
    Identity,
    User,
    Groups,
    Suspension,
    SecondFactor,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum StepResult {
    Passed,
    Failed,
    Skipped,
}

impl Trial {
    pub fn failed_step(&self) -> Option<StepName> {
        self.steps.iter().find(|step| step.result == StepResult::Failed).map(|step| step.step)
    }
}
