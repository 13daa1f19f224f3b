//! A network error is classified by its kind and by whom it was aimed at, whatever sentence it comes in.

use crate::cause::Cause;
use crate::evidence::Weight;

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
    /// A time-out, or no route.
    Lost,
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
    /// By the cluster's own Service, from a pod.
    InnerApiServer,
    ApiServer,
}

/// The first that matches counts.
pub(super) const FAILURES: &[(Failure, &str)] = &[
    // Go reports a proxy's refusal of CONNECT as the bare text of its status.
    (
        Failure::AtProxy,
        r#"proxyconnect|(Get|Head|Post) "?https://\S+: (Service Unavailable|Forbidden|Bad Gateway|Gateway Time-?out|URLBlocked|authenticationrequired)"#,
    ),
    (Failure::NotYetValid, r"current time \S+ is before|is not valid (yet|before)|NotValidYet"),
    (Failure::Expired, r"certificate (has |is )?expired|certificate .* expired at|CERT_DATE_INVALID"),
    (
        Failure::Untrusted,
        r"signed by unknown authority|certificate is valid for|not valid for (any )?name|legacy Common Name|doesn't contain any IP SANs|certificate (that )?is not trusted|UnknownIssuer|BadSignature|unable to get local issuer|self.signed certificate|CERT_AUTHORITY_INVALID",
    ),
    (
        Failure::NoSuchHost,
        r"no such host|server misbehaving|NXDOMAIN|Could not resolve host|Name or service not known|failed to lookup address|NAME_NOT_RESOLVED|IP address could not be found",
    ),
    (Failure::NoResolver, r"lookup \S+( on \S+)?: .*(i/o timeout|connection refused|no route to host)"),
    (Failure::Refused, r"connection refused|was refused|CONNECTION_REFUSED"),
    (
        Failure::Lost,
        r"no route to host|network is unreachable|i/o timeout|timed out|context deadline exceeded|Client\.Timeout|TLS handshake timeout|no answer in time",
    ),
    (
        Failure::Closed,
        r": (unexpected )?EOF|reset by peer|SSL_ERROR_SYSCALL|closed without an answer|first record does not look like a TLS|gave HTTP response to HTTPS|tls: internal error",
    ),
    (Failure::Unavailable, r"\b50[23]\b"),
];

/// The first that matches counts.
pub(super) const TARGETS: &[(Target, &str)] = &[
    (
        Target::Provider,
        r"\bIDP\b|identity provider|with provider|\bldaps?\b|AuthenticationError|Error getting access token|openid-configuration",
    ),
    (Target::Etcd, r":23(79|80)\b"),
    (Target::Kubelet, r":10250\b"),
    (Target::WellKnown, r"(oauth endpoint|GET well-known) https://"),
    (
        Target::Route,
        r"(oauth-openshift|console-openshift-console|openshift-ingress-canary|openshift-authentication-openshift-authentication)\.[a-z0-9*<$]|GET route|route health|RouteHealth|Route(Check)?EndpointAccessible|OAuth issuer endpoint|RouterCerts|canary HTTP|waiting for the issuer",
    ),
    (Target::OAuthService, r"Service(Endpoints)?(Check)?EndpointAccessible|https://[0-9.]+:(443|6443)/healthz"),
    (Target::AggregatedApi, r":8443/apis/(oauth|user|route)\.openshift\.io"),
    (Target::InnerApiServer, r"\b(172\.30|10\.96)\.0\.1:443|kubernetes\.default\.svc"),
    (Target::ApiServer, r"(//|lookup |server |host:? )api(-int)?\.|:6443\b|Unable to connect to the server"),
];

pub(super) fn meaning(target: Target, failure: Failure) -> Option<(Cause, Weight)> {
    use Failure::*;
    use Weight::{Blocking, Partial, Symptom};
    Some(match (target, failure) {
        (Target::Provider, AtProxy) => (Cause::Proxy, Blocking),
        (Target::Provider, NoResolver) => (Cause::Network, Blocking),
        (Target::Provider, _) => (Cause::IdentityProvider, Blocking),
        (_, NotYetValid) => (Cause::ClockSkew, Blocking),
        (Target::Route | Target::OAuthService | Target::WellKnown | Target::InnerApiServer, AtProxy) => {
            (Cause::Proxy, Blocking)
        }
        (Target::Route, Expired) => (Cause::CertificateExpired, Blocking),
        (_, Expired) => (Cause::ClusterCertificate, Blocking),
        (Target::Route, Untrusted) => (Cause::CertificateUntrusted, Blocking),
        (Target::Route, NoSuchHost) => (Cause::IngressDns, Blocking),
        (Target::Route, NoResolver) | (Target::InnerApiServer, NoResolver | NoSuchHost) => (Cause::Network, Blocking),
        (Target::Route, Refused | Lost | Closed) => (Cause::IngressUnreachable, Blocking),
        (Target::Route, Unavailable) => (Cause::IngressUnreachable, Symptom),
        // A Service without endpoints refuses; only a broken network loses packets.
        (Target::OAuthService, Refused | Unavailable) => (Cause::OAuthPods, Symptom),
        (Target::OAuthService | Target::AggregatedApi | Target::InnerApiServer, Lost) => (Cause::Network, Partial),
        (Target::AggregatedApi, Refused | Unavailable) => (Cause::OAuthApiServer, Partial),
        (Target::Etcd, Refused | Lost) => (Cause::Etcd, Partial),
        (Target::Kubelet, Closed) => (Cause::PendingCsrs, Partial),
        (Target::WellKnown, Refused) => (Cause::ApiServer, Partial),
        (Target::InnerApiServer, Refused) | (Target::ApiServer, Refused | Lost | Closed | NoSuchHost) => {
            (Cause::ApiServer, Blocking)
        }
        (Target::ApiServer, Untrusted) => (Cause::CertificateUntrusted, Symptom),
        _ => return None,
    })
}
