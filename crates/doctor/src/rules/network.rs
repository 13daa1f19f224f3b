//! Classifies a network error by how the request failed and by its target, whatever sentence the error is quoted in.

use super::table::{Sign, Table};
use crate::cause::Cause;
use crate::severity::Severity;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Failure {
    AtProxy,
    NotYetValid,
    Expired,
    Untrusted,
    NoSuchHost,
    /// The name server itself did not answer.
    NoResolver,
    Refused,
    /// The request timed out, or there is no route to the host.
    NoAnswer,
    Closed,
    /// Something answered, but had no server behind it.
    Unavailable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Target {
    Provider,
    Etcd,
    Kubelet,
    WellKnown,
    Route,
    OAuthService,
    AggregatedApi,
    /// The API server, as a pod reaches it through the Service `kubernetes`.
    KubernetesService,
    ApiServer,
}

/// Only the first pattern that matches counts.
pub(super) const FAILURES: &[(Failure, &str)] = &[
    // Go reports a proxy's refusal of CONNECT as the bare text of its status.
    (
        Failure::AtProxy,
        r#"proxyconnect|(Get|Head|Post) "?https://\S+: (Service Unavailable|Forbidden|Bad Gateway|Gateway Time-?out|URLBlocked|authenticationrequired)"#,
    ),
    (Failure::NotYetValid, r"current time \S+ is before|is not valid (yet|before)|NotValidYet"),
    (Failure::Expired, r"certificate (has |is )?expired|CERT_DATE_INVALID"),
    (
        Failure::Untrusted,
        r"signed by unknown authority|certificate is valid for|not valid for (any )?name|legacy Common Name|doesn't contain any IP SANs|certificate is not trusted|UnknownIssuer|BadSignature|unable to get local issuer|self.signed certificate|CERT_AUTHORITY_INVALID",
    ),
    (
        Failure::NoSuchHost,
        r"no such host|server misbehaving|NXDOMAIN|Could not resolve host|Name or service not known|failed to lookup address|NAME_NOT_RESOLVED|IP address could not be found",
    ),
    (Failure::NoResolver, r"lookup \S+( on \S+)?: .*(i/o timeout|connection refused|no route to host)"),
    (Failure::Refused, r"connection refused|was refused|CONNECTION_REFUSED"),
    (
        Failure::NoAnswer,
        r"no route to host|network is unreachable|i/o timeout|timed out|context deadline exceeded|Client\.Timeout|TLS handshake timeout",
    ),
    (
        Failure::Closed,
        r": (unexpected )?EOF|reset by peer|SSL_ERROR_SYSCALL|first record does not look like a TLS|gave HTTP response to HTTPS|tls: internal error",
    ),
    (Failure::Unavailable, r"\b50[23]\b"),
];

/// Only the first pattern that matches counts.
const TARGETS: &[(Target, &str)] = &[
    (
        Target::Provider,
        r"\bIDP\b|identity provider|with provider|\bldaps?\b|AuthenticationError|Error getting access token|openid-configuration",
    ),
    (Target::Etcd, r":23(79|80)\b"),
    (Target::Kubelet, r":10250\b"),
    (Target::WellKnown, r"(oauth endpoint|GET well-known) https://"),
    (
        Target::Route,
        r"(oauth-openshift|console-openshift-console|openshift-ingress-canary|openshift-authentication-openshift-authentication)\.[a-z0-9*<$]|GET route|route health|RouteHealth|Route(Check)?EndpointAccessible|OAuth issuer endpoint|RouterCerts|canary HTTP",
    ),
    (Target::OAuthService, r"Service(Endpoints)?(Check)?EndpointAccessible|https://[0-9.]+:(443|6443)/healthz"),
    (Target::AggregatedApi, r":8443/apis/(oauth|user|route)\.openshift\.io"),
    (Target::KubernetesService, r"\b(172\.30|10\.96)\.0\.1:443|kubernetes\.default\.svc"),
    (Target::ApiServer, r"(//|lookup |server |host:? )api(-int)?\.|:6443\b|Unable to connect to the server"),
];

static FAILURE_RULES: LazyLock<Table<Failure>> = LazyLock::new(|| Table::new(FAILURES.iter().copied()));
static TARGET_RULES: LazyLock<Table<Target>> = LazyLock::new(|| Table::new(TARGETS.iter().copied()));

/// Returns the cause of a request to the login address that failed with `error`.
pub(crate) fn cause_at_issuer(error: &str) -> Cause {
    sign_for_target(error, Target::Route).map_or(Cause::IngressUnreachable, |sign| sign.cause)
}

/// Returns the cause of a request to the API server that failed with `error`.
pub(crate) fn cause_at_api_server(error: &str) -> Cause {
    sign_for_target(error, Target::ApiServer).map_or(Cause::ApiServer, |sign| sign.cause)
}

/// Finds a network error in a clause that also names the request's target.
pub(super) fn sign_in(clause: &str) -> Option<Sign> {
    let (failure, match_start) = failure_in(clause)?;
    let (cause, severity) = meaning(target_in(clause)?, failure)?;
    Some(Sign { cause, severity, match_start })
}

/// Finds a network error in a clause, when the request's target is already known.
pub(super) fn sign_for_target(clause: &str, target: Target) -> Option<Sign> {
    let (failure, match_start) = failure_in(clause)?;
    let (cause, severity) = meaning(target, failure)?;
    Some(Sign { cause, severity, match_start })
}

/// Returns the failure, and the byte at which it is named.
fn failure_in(clause: &str) -> Option<(Failure, usize)> {
    // If the request failed both with and without the proxy, the proxy is not to blame, so only the second error
    // counts.
    let start = clause.find("and without proxy(").unwrap_or(0);
    let (failure, offset) = FAILURE_RULES.matches(clause.get(start..)?).next()?;
    Some((failure, start + offset))
}

fn target_in(clause: &str) -> Option<Target> {
    // The names that a certificate is valid for are not the request's target, so the text before them is tried first.
    let request = clause.split_once("certificate is valid for").map_or(clause, |(before, _)| before);
    let (target, _) = TARGET_RULES.matches(request).next().or_else(|| TARGET_RULES.matches(clause).next())?;
    Some(target)
}

fn meaning(target: Target, failure: Failure) -> Option<(Cause, Severity)> {
    use Failure::*;
    use Severity::{Blocking, Partial, Symptom};
    Some(match (target, failure) {
        (Target::Provider, AtProxy) => (Cause::Proxy, Blocking),
        (Target::Provider, NoResolver) => (Cause::Network, Blocking),
        (Target::Provider, _) => (Cause::IdentityProvider, Blocking),
        (_, NotYetValid) => (Cause::ClockSkew, Blocking),
        (Target::Route | Target::OAuthService | Target::WellKnown | Target::KubernetesService, AtProxy) => {
            (Cause::Proxy, Blocking)
        }
        (Target::Route, Expired) => (Cause::CertificateExpired, Blocking),
        (_, Expired) => (Cause::ClusterCertificate, Blocking),
        (Target::Route, Untrusted) => (Cause::CertificateUntrusted, Blocking),
        (Target::Route, NoSuchHost) => (Cause::IngressDns, Blocking),
        (Target::Route, NoResolver) | (Target::KubernetesService, NoResolver | NoSuchHost) => {
            (Cause::Network, Blocking)
        }
        (Target::Route, Refused | NoAnswer | Closed) => (Cause::IngressUnreachable, Blocking),
        (Target::Route, Unavailable) => (Cause::IngressUnreachable, Symptom),
        // A Service without endpoints refuses connections. Only a broken network leaves them unanswered.
        (Target::OAuthService, Refused | Unavailable) => (Cause::OAuthPods, Symptom),
        (Target::OAuthService | Target::AggregatedApi | Target::KubernetesService, NoAnswer) => {
            (Cause::Network, Partial)
        }
        (Target::AggregatedApi, Refused | Unavailable) => (Cause::OAuthApiServer, Partial),
        (Target::Etcd, Refused | NoAnswer) => (Cause::Etcd, Partial),
        (Target::Kubelet, Closed) => (Cause::PendingCsrs, Partial),
        (Target::WellKnown, Refused) => (Cause::ApiServer, Partial),
        (Target::KubernetesService, Refused) | (Target::ApiServer, Refused | NoAnswer | Closed | NoSuchHost) => {
            (Cause::ApiServer, Blocking)
        }
        (Target::ApiServer, Untrusted) => (Cause::CertificateUntrusted, Symptom),
        _ => return None,
    })
}
