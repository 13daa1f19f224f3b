//! Classifies a network error by how the request failed and by its target, whatever sentence the error is quoted in.

use super::table::Table;
use crate::cause::Cause;
use crate::pattern::Caseless;
use serde::Deserialize;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Failure {
    AtProxy,
    NotYetValid,
    Expired,
    /// The certificate names its host only in its Common Name.
    NoSan,
    WrongName,
    UnknownAuthority,
    /// The certificate has a weak signature, the wrong key usage or a bad encoding.
    BadCertificate,
    NoSuchHost,
    /// The name server answered with an error of its own.
    ServFail,
    /// The name server did not answer.
    NoResolver,
    Refused,
    NoRoute,
    Timeout,
    /// The other side does not speak TLS at that port.
    NotTls,
    /// The two sides share no version or cipher, or the server wants a client certificate.
    Handshake,
    Closed,
    /// Something answered, but had no server behind it.
    Unavailable,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Target {
    /// A hub, as the replicas of one of its members reach it.
    Hub,
    /// An OpenID provider, as kube-apiserver reaches it.
    OidcIssuer,
    TokenWebhook,
    /// The API server, as a pod reaches it through the Service `kubernetes`.
    KubernetesService,
    Provider,
    Etcd,
    Kubelet,
    WellKnown,
    Route,
    OauthService,
    AggregatedApi,
    ApiServer,
    /// The message does not show what was called.
    Unnamed,
}

/// Only the first pattern that matches counts.
pub(super) const FAILURES: [(Failure, &str); 17] = [
    // Go reports a proxy's refusal of CONNECT as the bare text of its status, which each proxy words in its own way.
    (
        Failure::AtProxy,
        r#"proxyconnect|(Get|Head|Post|well-known) "?https://\S+: ([a-z]+ ){0,3}(Unavailable|Forbidden|Bad (Gateway|Request)|Gateway Time-?out|URLBlocked|Access Denied|Not Allowed|authentication ?required|unknown status code)|from proxy after CONNECT|CONNECT tunnel failed"#,
    ),
    (Failure::NotYetValid, r"current time \S+ is before|is not valid (yet|before)|NotValidYet"),
    (Failure::Expired, r"certificate (has |is )?expired|CERT_DATE_INVALID"),
    (Failure::NoSan, r"legacy Common Name|not valid for any names"),
    (
        Failure::WrongName,
        r"certificate is valid for|not valid for name|doesn't contain any IP SANs|does not match its hostname|CERT_COMMON_NAME_INVALID|no alternative certificate subject name",
    ),
    (
        Failure::UnknownAuthority,
        r"signed by (an )?unknown authority|certificate is not trusted|UnknownIssuer|BadSignature|unable to get local issuer|self.signed certificate|CERT_AUTHORITY_INVALID|failed to load system roots|CERTIFICATE_VERIFY_FAILED",
    ),
    (
        Failure::BadCertificate,
        r"insecure algorithm|incompatible key usage|not authorized to sign|unhandled critical extension|negative serial number|x509: malformed|certificate is not (standards compliant|permitted for this usage)",
    ),
    (
        Failure::NoSuchHost,
        r"no such host|NXDOMAIN|Could not (resolve|find) host|Name or service not known|failed to lookup address|NAME_NOT_RESOLVED|IP address could not be found|nodename nor servname|getaddrinfow|No address associated with hostname",
    ),
    (Failure::ServFail, r"server misbehaving|SERVFAIL|Temporary failure in name resolution"),
    (Failure::NoResolver, r"lookup \S+( on \S+)?: .*(i/o timeout|connection refused|no route to host)"),
    (Failure::Refused, r"connection refused|was refused|CONNECTION_REFUSED|actively refused it"),
    (Failure::NoRoute, r"no route to host|network is unreachable|host is down"),
    (
        Failure::Timeout,
        r"i/o timeout|timed out|context deadline exceeded|Client\.Timeout|TLS handshake timeout|canceled while waiting for connection|did not properly respond|timeout awaiting response headers",
    ),
    (
        Failure::NotTls,
        r"first record does not look like a TLS|gave HTTP response to HTTPS|oversized record received|wrong version number",
    ),
    (
        Failure::Handshake,
        r"tls: (handshake failure|protocol version not supported|insufficient security|no cipher suite|server selected unsupported|bad certificate|certificate required|unknown certificate|no renegotiation|no application protocol)",
    ),
    (
        Failure::Closed,
        r": (unexpected )?EOF|reset by peer|SSL_ERROR_SYSCALL|tls: (internal error|unrecognized name|bad record MAC)|forcibly closed|CONNECTION_(CLOSED|RESET)|unexpected eof while reading|connection closed",
    ),
    (Failure::Unavailable, r#"(^|[ "'(=])50[234]($|[ "'),])"#),
];

/// Only the first pattern that matches counts.
const TARGETS: [(Target, &str); 12] = [
    // A hub's address can look like this cluster's own login address.
    (Target::Hub, r"the hub cannot be asked"),
    (
        Target::OidcIssuer,
        r"oidc authenticator: |invalid bearer token.*openid-configuration|oidc\.go:|oidc: verify token|oidc: authenticator for issuer|ExternalOIDC|distributed claim",
    ),
    (
        Target::TokenWebhook,
        r"webhook authenticator request|/oauth\.openshift\.io/v1/tokenreviews|invalid bearer token, Post ",
    ),
    (Target::KubernetesService, r"\b(172\.30|10\.96|10\.43)\.0\.1:443|kubernetes\.default\.svc"),
    (
        Target::Provider,
        r"\bIDP\b|identity provider|with provider|\bldaps?\b|AuthenticationError|Error getting access token|openid-configuration|open connector|failed to (get (provider|token)|login user|refresh token)|oidc discovery|/protocol/openid-connect/",
    ),
    (Target::Etcd, r":23(79|80)\b"),
    (Target::Kubelet, r":10250\b"),
    (Target::WellKnown, r"(oauth endpoint|GET well-known) https://"),
    (
        Target::Route,
        r"(oauth-openshift|console-openshift-console|openshift-ingress-canary|openshift-authentication-openshift-authentication)\.[a-z0-9*<$]|(//|lookup )oauth[-.]|/oauth/(authorize|token)|(lookup|host:?|find) \S+\.apps[.-]|GET route|route health|RouteHealth|Route(Check)?EndpointAccessible|OAuthVersionRoute|OAuth issuer endpoint|auth code with issuer|RouterCerts|CustomRouteController|canary HTTP",
    ),
    (Target::OauthService, r"Service(Endpoints)?(Check)?EndpointAccessible|https://[0-9.]+:(443|6443)/healthz"),
    (Target::AggregatedApi, r":8443/apis/(oauth|user|route)\.openshift\.io"),
    (
        Target::ApiServer,
        r"(//|lookup |server |host:? |host='|find |, not )api(-int)?\.|:6443\b|//[a-z][^ /]*/((version|apis?)\?timeout|apis/authorization\.k8s\.io|api/v1/namespaces)|Unable to connect to the server|The connection to the server|provided the correct host and port|The server (uses|is using) an? (invalid )?certificate",
    ),
];

static FAILURE_TABLE: LazyLock<Table<Failure>> = LazyLock::new(|| Table::new(&FAILURES));
static TARGET_TABLE: LazyLock<Table<Target>> = LazyLock::new(|| Table::new(&TARGETS));

#[derive(Clone, Copy)]
pub(super) struct NetworkError {
    pub target: Target,
    pub failure: Failure,
    /// The byte at which the failure is named.
    pub start: usize,
}

pub(super) fn error_in(clause: &Caseless<'_>) -> Option<NetworkError> {
    let (failure, start) = failure_in(clause.lowercase())?;
    Some(NetworkError { target: target_in(clause.lowercase()), failure, start })
}

/// Returns the cause of doctor's own request to the login address, which failed with `error`.
pub(crate) fn cause_at_issuer(error: &str) -> Cause {
    use Failure::*;
    match failure_in(&error.to_ascii_lowercase()) {
        Some((AtProxy, _)) => Cause::Proxy,
        Some((NotYetValid, _)) => Cause::ClockSkew,
        Some((Expired, _)) => Cause::CertificateExpired,
        Some((NoSan | WrongName | UnknownAuthority | BadCertificate, _)) => Cause::CertificateUntrusted,
        Some((NoSuchHost | ServFail | NoResolver, _)) => Cause::IngressDns,
        _ => Cause::IngressUnreachable,
    }
}

/// Returns the cause of doctor's own request to the API server, which failed with `error`.
pub(crate) fn cause_at_api_server(error: &str) -> Cause {
    match cause_at_issuer(error) {
        Cause::CertificateExpired => Cause::ClusterCertificate,
        Cause::IngressDns => Cause::ApiDns,
        Cause::IngressUnreachable => Cause::ApiServer,
        same => same,
    }
}

fn failure_in(clause: &str) -> Option<(Failure, usize)> {
    // If the request failed both with and without the proxy, the proxy is not to blame, so only the second error
    // counts.
    let start = clause.find("and without proxy(").unwrap_or(0);
    let (failure, offset) = FAILURE_TABLE.matches(clause.get(start..)?).next()?;
    Some((failure, start + offset))
}

fn target_in(clause: &str) -> Target {
    // The names that a certificate is valid for are not the request's target, so they are left out.
    let request = match (clause.split_once("certificate is valid for"), clause.rsplit_once(", not ")) {
        (Some((before, _)), Some((_, wanted_name))) => &format!("{before}, not {wanted_name}"),
        _ => clause,
    };
    TARGET_TABLE.matches(request).next().map_or(Target::Unnamed, |(target, _)| target)
}
