//! A member's calls to its hub.

use crate::core::Core;
use crate::error_code::ErrorCode;
use crate::text::one_line;
use futures::future::BoxFuture;
use portcullis_api::Secret;
use portcullis_api::clusters::{Address, HubLink};
use portcullis_api::provider::Egress;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A call has this long, beside the time for which a poll asks the hub to wait.
pub(super) const DEADLINE: Duration = Duration::from_secs(10);
const MAX_MESSAGE_CHARACTERS: usize = 300;

/// A replica does this over https.
pub trait HubTransport: Send + Sync {
    /// Returns the body of a successful answer.
    fn post<'a>(&'a self, call: HubCall<'a>) -> BoxFuture<'a, Result<Vec<u8>, HubError>>;
}

pub struct HubCall<'a> {
    pub hub: &'a Address,
    pub egress: &'a Egress,
    pub path: &'static str,
    pub bearer: Secret,
    pub body: Vec<u8>,
    pub deadline: Duration,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum HubError {
    /// There was no answer, or one that decides nothing.
    #[error("{0}")]
    Unreachable(String),
    #[error("the hub does not know this member; remove the link here, and join again")]
    UnknownMember,
    #[error("the hub has removed this member")]
    Removed,
    #[error("the hub says: {0}")]
    Refused(String),
}

impl HubError {
    /// Reads the body of an answer that is no success. `status` is for a body that is not the hub's own.
    pub fn of_answer(status: u16, body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Answer {
            error: String,
            error_description: String,
        }
        let Ok(answer) = serde_json::from_slice::<Answer>(body) else {
            return Self::Unreachable(format!("the hub's address answers with status {status}"));
        };
        let description: String = one_line(&answer.error_description).chars().take(MAX_MESSAGE_CHARACTERS).collect();
        match answer.error.as_str() {
            code if code == ErrorCode::UnauthorizedClient.as_str() => Self::UnknownMember,
            code if code == ErrorCode::MemberRemoved.as_str() => Self::Removed,
            code if code == ErrorCode::InvalidRequest.as_str() => Self::Refused(description),
            _ => Self::Unreachable(format!("the hub cannot answer: {description}")),
        }
    }
}

/// Calls the hub with the link's credential. `wait` is how long the hub may hold the call.
pub(super) async fn call<T: DeserializeOwned>(
    core: &Core,
    link: &HubLink,
    path: &'static str,
    body: &impl Serialize,
    wait: Duration,
) -> Result<T, HubError> {
    let settings = core.settings().map_err(|outage| HubError::Unreachable(outage.to_string()))?;
    let call = HubCall {
        hub: &link.hub,
        egress: &settings.bundle.egress,
        path,
        bearer: format!("{}.{}", link.member, link.credential.expose()).into(),
        body: serde_json::to_vec(body).unwrap_or_default(),
        deadline: DEADLINE + wait,
    };
    let answer = core.hub.transport.post(call).await?;
    serde_json::from_slice(&answer).map_err(|_| HubError::Unreachable("the hub's answer cannot be read".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_refusals_are_one_short_line_and_remove_a_member_only_by_name() {
        let removed = ErrorCode::MemberRemoved.as_str();
        let seeds = [removed, "unauthorized_client", "invalid_request"]
            .map(|code| format!(r#"{{"error":"{code}","error_description":"{}"}}"#, "a b\\n".repeat(20)));
        portcullis_fuzz::fuzz(3000, &seeds, r"\u001b|\r|\u202e|\u0085", |body| {
            let error = HubError::of_answer(400, body);
            let shown = error.to_string();
            assert!(shown.chars().count() <= MAX_MESSAGE_CHARACTERS + "the hub cannot answer: ".len());
            assert!(!shown.contains(char::is_control) && !shown.contains('\u{202e}'));
            assert!(error != HubError::Removed || String::from_utf8_lossy(body).contains(removed));
            (std::mem::discriminant(&error), shown.len() / 64)
        });
    }
}
