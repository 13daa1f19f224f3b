//! What the planner wants probed, and what comes back.

use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_api::installation::Endpoint;
use portcullis_api::replica::ReplicaStatus;
use portcullis_health::Reason;
use portcullis_pki::Trust;
use portcullis_pki::proxy::Proxy;

/// What to probe, and what the answers are held against.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProbePlan {
    pub bundle: String,
    /// Empty once Portcullis has stood down.
    pub issuer: String,
    /// Empty where the API servers serve the well-known document themselves.
    pub gateway: String,
    /// Canaries go through the gateway, since the API servers know nothing of our tokens.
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
pub struct Probes {
    pub plan: ProbePlan,
    pub started: Timestamp,
    pub issuer: Result<(), ProbeError>,
    /// The issuer failed on the way that the proxy's settings call for, and answered on the other.
    pub issuer_answers_otherwise: bool,
    pub gateway: Result<(), ProbeError>,
    /// In the order of the plan.
    pub api_servers: Vec<Proof>,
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

/// What one API server did.
#[derive(Clone, Debug, PartialEq)]
pub enum Proof {
    Down(String),
    Up { document: Document, canary: Canary },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Document {
    Current,
    Other,
    Missing(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Canary {
    Accepted { enforces_scopes: bool },
    Refused(String),
}
