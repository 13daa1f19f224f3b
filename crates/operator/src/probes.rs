//! What the planner wants probed, and what comes back.

use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_api::installation::Endpoint;
use portcullis_api::replica::ReplicaStatus;
use portcullis_health::Reason;
use portcullis_pki::Trust;
use portcullis_pki::proxy::Proxy;

/// What to probe, and what the answers are compared with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProbePlan {
    /// The name of the bundle that the replicas should have loaded.
    pub bundle: String,
    /// This is empty once Portcullis has stood down.
    pub issuer: String,
    /// This is empty where the API servers serve the well-known document themselves.
    pub gateway: String,
    /// Whether canary tokens go through the gateway, because the API servers know nothing of our tokens.
    pub through_gateway: bool,
    pub public_trust: Trust,
    pub proxy: Option<ProxyRoute>,
    pub api_servers: Vec<Endpoint>,
    pub replicas: Vec<Endpoint>,
    pub replica_trust: Trust,
    pub sealing_key: Secret,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProxyRoute {
    pub proxy: Proxy,
    /// `noProxy` covers the issuer.
    pub is_bypassed: bool,
}

#[derive(Clone, Debug)]
pub struct ProbeResults {
    pub plan: ProbePlan,
    pub started: Timestamp,
    pub issuer: Result<(), ProbeError>,
    /// The issuer failed through the proxy and answered directly, or the reverse if `noProxy` covers it.
    pub issuer_answers_by_other_route: bool,
    pub gateway: Result<(), ProbeError>,
    /// These two are in the same order as in the plan.
    pub api_servers: Vec<ApiServerResult>,
    pub replicas: Vec<Result<ReplicaStatus, ProbeError>>,
}

/// Why a request failed. The message stays the same while a fault lasts, so that status is not rewritten.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeError {
    pub message: String,
    /// This is set if the fault lies in the endpoint's name or certificate.
    pub reason: Option<Reason>,
}

impl From<String> for ProbeError {
    fn from(message: String) -> Self {
        Self { message, reason: None }
    }
}

impl From<&str> for ProbeError {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ApiServerResult {
    Down(String),
    Up { document: Document, canary: Canary },
}

/// The well-known OAuth document that a server gave, compared with the one that we publish.
#[derive(Clone, Debug, PartialEq)]
pub enum Document {
    Current,
    Different,
    Missing(String),
}

/// What an API server did with the canary token.
#[derive(Clone, Debug, PartialEq)]
pub enum Canary {
    Accepted { enforces_scopes: bool },
    Refused(String),
}
