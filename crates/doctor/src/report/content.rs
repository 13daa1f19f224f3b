//! What a report holds. Its JSON is a public interface: fields may be added, but never changed or removed.

use crate::cause::Cause;
use crate::redaction::redact;
use jiff::Timestamp;
use portcullis_health::LoginState;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Healthy,
    Unhealthy,
    Unknown,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub(crate) causes: Vec<Entry>,
    pub(crate) warnings: Vec<String>,
    pub(crate) cleared: Vec<Entry>,
    /// Commands that would gather more evidence. There are some only when the verdict is unknown.
    pub(crate) next: Vec<String>,
    #[serde(skip)]
    pub(crate) warning_causes: Vec<Cause>,
    #[serde(skip)]
    pub(crate) captured_at: Timestamp,
    #[serde(skip)]
    pub(crate) portcullis_state: Option<LoginState>,
}

/// One cause, either current or cleared.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    pub id: &'static str,
    /// Tells apart the causes that share an id.
    pub detail: &'static str,
    pub summary: String,
    pub evidence: Vec<Quotation>,
    pub symptoms: Vec<String>,
    pub next: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outlook: Option<Outlook>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_seen: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleared_by: Option<String>,
    #[serde(skip)]
    pub cause: Cause,
    #[serde(skip)]
    pub symptom_causes: Vec<Cause>,
    #[serde(skip)]
    pub period: Option<Period>,
}

/// The time for which a cause lasted, as the page's timeline draws it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Period {
    pub start: Timestamp,
    pub end: Timestamp,
}

#[derive(Debug, Serialize)]
pub(crate) struct Quotation {
    pub source: String,
    pub text: String,
}

/// Whether a fault that is normal during a rollout can be expected to end by itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outlook {
    Rolling,
    Stuck,
}

impl Report {
    pub(super) fn headline(&self) -> String {
        if let Some(first) = self.causes.first() {
            let is_degraded = matches!(self.portcullis_state, Some(LoginState::Degraded(_)));
            let state = if is_degraded { "degraded" } else { "failing" };
            return format!("Login is {state}: {} [{}]", first.summary, first.id);
        }
        match (self.verdict, &self.portcullis_state) {
            (Verdict::Healthy, Some(LoginState::StoodDown)) => "Portcullis has stood down.".to_owned(),
            (Verdict::Healthy, Some(LoginState::Progressing(cause))) => {
                format!("Login is healthy, and has not converged: {}", redact(cause))
            }
            (Verdict::Healthy, _) => "Login is healthy.".to_owned(),
            (_, Some(LoginState::Unknown(cause))) => format!("Unknown: {}.", redact(cause)),
            _ => "Unknown: there is too little evidence to say why login would fail.".to_owned(),
        }
    }
}

impl Entry {
    /// Says in words when the cause was seen.
    pub(super) fn when(&self) -> String {
        match (&self.first_seen, &self.last_seen) {
            (Some(first), Some(last)) if first != last => format!("{first} to {last}"),
            (_, Some(last)) => format!("at {last}"),
            (Some(first), None) => format!("since {first}"),
            (None, None) => "at an unknown time".to_owned(),
        }
    }
}
