//! The result, as JSON, as text for a terminal, and as a page.

mod html;
mod redaction;
mod text;

pub(crate) use redaction::{plain, redact};

use crate::cause::Cause;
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

/// Its JSON is public: add fields, and never change or remove one.
#[derive(Debug, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub(crate) causes: Vec<Entry>,
    pub(crate) warnings: Vec<String>,
    pub(crate) cleared: Vec<Entry>,
    /// Commands that would gather more, when the verdict is unknown.
    pub(crate) next: Vec<String>,
    #[serde(skip)]
    pub(crate) warned: Vec<Cause>,
    #[serde(skip)]
    pub(crate) now: Timestamp,
    #[serde(skip)]
    pub(crate) own_state: Option<LoginState>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    pub id: &'static str,
    /// Which of the causes with this id it is.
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
    pub interval: Option<(Timestamp, Timestamp)>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Quotation {
    pub source: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outlook {
    Rolling,
    Stuck,
}

impl Report {
    fn headline(&self) -> String {
        match (self.causes.first(), self.verdict, &self.own_state) {
            (Some(first), _, Some(LoginState::Degraded(_))) => {
                format!("Login is degraded: {} [{}]", first.summary, first.id)
            }
            (Some(first), ..) => format!("Login is failing: {} [{}]", first.summary, first.id),
            (None, Verdict::Healthy, Some(LoginState::StoodDown)) => "Portcullis has stood down.".to_owned(),
            (None, Verdict::Healthy, Some(LoginState::Progressing(cause))) => {
                format!("Login is healthy, and has not converged: {}", redact(cause))
            }
            (None, Verdict::Healthy, _) => "Login is healthy.".to_owned(),
            (None, _, Some(LoginState::Unknown(cause))) => format!("Unknown: {}.", redact(cause)),
            (None, ..) => "Unknown: there is too little evidence to say why login would fail.".to_owned(),
        }
    }
}

impl Entry {
    fn period(&self) -> String {
        match (&self.first_seen, &self.last_seen) {
            (Some(first), Some(last)) if first != last => format!("{first} to {last}"),
            (_, Some(last)) => format!("at {last}"),
            (Some(first), None) => format!("since {first}"),
            (None, None) => "at an unknown time".to_owned(),
        }
    }
}

pub(crate) fn gathering_commands(is_portcullis: bool) -> Vec<String> {
    let openshift = [
        "oc get clusteroperators,nodes,csr -o yaml | portcullis doctor -",
        "oc -n openshift-authentication logs deployment/oauth-openshift --tail=200 | portcullis doctor -",
        "oc adm must-gather --dest-dir=must-gather && portcullis doctor must-gather",
    ];
    let commands = ["portcullis doctor --kubeconfig ADMIN_KUBECONFIG"]
        .into_iter()
        .chain(openshift.into_iter().filter(|_| !is_portcullis));
    commands.map(str::to_owned).collect()
}
