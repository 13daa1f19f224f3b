//! What a report holds. Its JSON is a public interface: fields may be added, but never changed or removed.

use crate::cause::Cause;
use crate::quote::Quote;
use crate::redaction::redact;
use jiff::Timestamp;
use portcullis_api::clusters::MemberState;
use portcullis_health::LoginState;
use portcullis_health::remedy::Step;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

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
    pub(crate) unrecognised: Vec<Unrecognised>,
    #[serde(flatten, serialize_with = "texts_and_remedies")]
    pub(crate) warnings: Vec<Warning>,
    pub(crate) cleared: Vec<Entry>,
    /// Commands that would gather more evidence. There are some only when the verdict is unknown.
    #[serde(serialize_with = "one_line_each")]
    pub(crate) next: Vec<Step>,
    /// At a hub, each member and its state.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) members: BTreeMap<String, MemberState>,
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
    /// The headline, the remarks and the note on access, as one text.
    pub summary: String,
    /// The rule that the remedy is from, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<Alternative>,
    pub evidence: Vec<Quotation>,
    pub symptoms: Vec<String>,
    /// How to reach the cluster while login is down.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_one_line")]
    pub access: Option<Step>,
    #[serde(serialize_with = "one_line_each")]
    pub next: Vec<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outlook: Option<Outlook>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_seen: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleared_by: Option<String>,
    #[serde(skip)]
    pub headline: &'static str,
    /// What is wrong in this cluster, and how sure that is.
    #[serde(skip)]
    pub remarks: Vec<String>,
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

impl From<&Quote> for Quotation {
    fn from(quote: &Quote) -> Self {
        Self { source: quote.source.location(), text: quote.text.clone() }
    }
}

/// Another cause that fits the same evidence.
#[derive(Debug, Serialize)]
pub(crate) struct Alternative {
    pub id: &'static str,
    pub detail: &'static str,
}

impl From<Cause> for Alternative {
    fn from(cause: Cause) -> Self {
        Self { id: cause.id(), detail: cause.detail() }
    }
}

/// An error that concerns login, and that no rule explains.
#[derive(Debug, Serialize)]
pub(crate) struct Unrecognised {
    pub component: &'static str,
    #[serde(flatten)]
    pub quotation: Quotation,
    #[serde(serialize_with = "one_line_each")]
    pub next: Vec<Step>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Warning {
    #[serde(rename = "warning")]
    pub text: String,
    /// This is empty for a warning about the input itself.
    #[serde(serialize_with = "one_line_each")]
    pub next: Vec<Step>,
}

impl From<String> for Warning {
    fn from(text: String) -> Self {
        Self { text, next: Vec::new() }
    }
}

/// Scripts read `warnings` as a list of texts, so the remedies have a field of their own.
fn texts_and_remedies<S: Serializer>(warnings: &[Warning], serializer: S) -> Result<S::Ok, S::Error> {
    let texts: Vec<_> = warnings.iter().map(|warning| &warning.text).collect();
    let with_steps: Vec<_> = warnings.iter().filter(|warning| !warning.next.is_empty()).collect();
    let mut fields = serializer.serialize_map(Some(2))?;
    fields.serialize_entry("warnings", &texts)?;
    fields.serialize_entry("warningRemedies", &with_steps)?;
    fields.end()
}

fn one_line_each<S: Serializer>(steps: &[Step], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(steps.iter().map(Step::to_string))
}

fn as_one_line<S: Serializer>(step: &Option<Step>, serializer: S) -> Result<S::Ok, S::Error> {
    step.as_ref().map(Step::to_string).serialize(serializer)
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
            return format!("Login is {state}: {} [{}]", first.headline, first.id);
        }
        match (self.verdict, &self.portcullis_state) {
            (Verdict::Healthy, Some(LoginState::StoodDown)) => "Portcullis has stood down.".to_owned(),
            (Verdict::Healthy, Some(LoginState::Progressing(cause))) => {
                format!("Login is healthy, and has not converged: {}", redact(&cause.message))
            }
            (Verdict::Healthy, _) => "Login is healthy.".to_owned(),
            (_, Some(LoginState::Unknown(cause))) => format!("Unknown: {}.", redact(&cause.message)),
            _ if !self.unrecognised.is_empty() => {
                "Unknown: there is an error that doctor does not recognise.".to_owned()
            }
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
