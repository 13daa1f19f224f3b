//! The audit log: one JSON line on standard output for each decision. docs/monitoring.md lists its words.

use crate::replica::Replica;
use jiff::Timestamp;
use portcullis_api::oauth::OAuthAccessToken;
use serde::Serialize;
use std::io::Write;
use std::net::IpAddr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Event {
    Login,
    Consent,
    DeviceApproval,
    TokenIssued,
    TokenRefreshed,
    RefreshRepeated,
    TokenRevoked,
    Impersonation,
    /// A request that its token's scopes do not cover.
    Scope,
    /// Any other request to the issuer that ends in an OAuth error.
    Request,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Decision {
    Allow,
    /// Each with its reason.
    Deny(&'static str),
    Error(&'static str),
}

/// Who and what a decision was about. A name that was only typed does not belong here: it may be a password.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Facts<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    pub user: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub identity: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub provider: &'a str,
    /// How the person proved who they are.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub method: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub client: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub scopes: &'a [String],
    /// The name of the OAuthAccessToken, which does not work as one.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub token: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub impersonated_user: &'a str,
    /// What the user tried to do in the cluster.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub action: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<IpAddr>,
}

impl<'a> Facts<'a> {
    pub fn of(token: &'a OAuthAccessToken) -> Self {
        Self {
            user: &token.user_name,
            identity: &token.identity,
            client: &token.client_name,
            scopes: &token.scopes,
            token: &token.metadata.name,
            ..Self::default()
        }
    }
}

impl Event {
    pub fn word(self) -> &'static str {
        match self {
            Self::Login => "login",
            Self::Consent => "consent",
            Self::DeviceApproval => "device_approval",
            Self::TokenIssued => "token_issued",
            Self::TokenRefreshed => "token_refreshed",
            Self::RefreshRepeated => "refresh_repeated",
            Self::TokenRevoked => "token_revoked",
            Self::Impersonation => "impersonation",
            Self::Scope => "scope",
            Self::Request => "request",
        }
    }
}

impl Replica {
    pub fn audit(&self, event: Event, decision: Decision, facts: Facts<'_>) {
        match decision {
            Decision::Allow => self.write_line(event, "allow", None, facts),
            Decision::Deny(reason) => self.write_line(event, "deny", Some(reason), facts),
            Decision::Error(reason) => self.write_line(event, "error", Some(reason), facts),
        }
    }

    pub fn audit_revocation(&self, token: &OAuthAccessToken, reason: &'static str, source: Option<IpAddr>) {
        self.write_line(Event::TokenRevoked, "allow", Some(reason), Facts { source, ..Facts::of(token) });
    }

    fn write_line(&self, event: Event, decision: &str, reason: Option<&str>, facts: Facts<'_>) {
        #[derive(Serialize)]
        struct Line<'a> {
            time: Timestamp,
            event: &'a str,
            decision: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            reason: Option<&'a str>,
            #[serde(flatten)]
            facts: Facts<'a>,
        }
        self.metrics.count_decision(event.word(), decision, reason.unwrap_or_default());
        let line = Line { time: Timestamp::now(), event: event.word(), decision, reason, facts };
        // One write, so that no log line can land in the middle of it.
        let written = serde_json::to_string(&line).map(|line| std::io::stdout().write_all((line + "\n").as_bytes()));
        if !matches!(written, Ok(Ok(()))) {
            self.metrics.audit_failures.inc();
        }
    }
}
