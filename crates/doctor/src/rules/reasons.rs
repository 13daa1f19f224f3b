//! What the reasons in Portcullis's own conditions mean. Doctor quotes their messages, but never matches their words.

use crate::cause::Cause;
use crate::severity::Severity;
use portcullis_health::{KubeconfigReason, Reason};

/// Returns `None` for a reason that does not say which part is at fault.
///
/// The match has no wildcard, so that a new reason does not compile until it is given a meaning here.
pub(crate) fn cause_of_reason(reason: Reason) -> Option<Cause> {
    use Reason::*;
    Some(match reason {
        EndpointCertificateNotYetValid => Cause::ClockSkew,
        EtcdFull => Cause::EtcdFull,
        APIServerDown => Cause::ApiServer,
        StorageAccessDenied | StorageAdmissionDenied | StorageFailing => Cause::Storage,
        NoIngressConfig | NoIngressDomain => Cause::AppsDomain,

        APIServiceTaken
        | APIServiceWithdrawn
        | AccessWebhookInvalid
        | AuthorityInvalid
        | AwaitingCopy
        | BuiltInServerRuns
        | ClientNotReady
        | ClusterVersionTaken
        | GeneratingKeys
        | InstallationInvalid
        | NameTaken
        | NoPassthrough
        | OwnedByAnother
        | PortInUse
        | Publishing
        | SpecInvalid
        | StandingDown
        | TLSProfileNotFollowed
        | WorkloadIdentityInvalid => Cause::Portcullis,

        HubLost | HubUnreachable | MemberDisconnected => Cause::ClusterLink,

        MalformedIngressCACertsPem
        | MalformedRouterCertsPEM
        | MissingIngressCACerts
        | MissingRouterCertsPEM
        | NoDefaultIngressCAConfigMap
        | NoRouterCertSecret => Cause::RouterCerts,

        CustomRouteCertificateExpired | EndpointCertificateExpired | RouterCertsExpired | ServingCertificateExpired => {
            Cause::CertificateExpired
        }

        CustomRouteError
        | EndpointCertificateUntrusted
        | InvalidServerCertRouterCerts
        | NoServingCertificate
        | ServingCertificateInvalid => Cause::CertificateUntrusted,

        NotTakenOver | RouteNotAdmitted => Cause::Route,
        ProviderProxyInvalid | ProxyConfigInvalid | ProxyUnusable => Cause::Proxy,
        EndpointHostNotFound => Cause::IngressDns,

        APIServiceUnavailable
        | MissingCA
        | MissingSystemServingCert
        | NewGeneration
        | NoDeployment
        | NoPod
        | NotProbed
        | PodsUpdating
        | ReplicaDown
        | ReplicaNotReady
        | RollingOut
        | UnavailablePod => Cause::OAuthPods,

        EndpointUnavailable | ErrorReachingOutToService | IssuerUnreachable | NoLoadBalancer | WellKnownNotServed => {
            Cause::IngressUnreachable
        }

        WellKnownNotReady => Cause::WellKnown,
        LoginNotProven | ScopesNotEnforced => Cause::Webhook,

        BundleTooLarge
        | GroupClaimIgnored
        | HTPasswdLinesSkipped
        | IdentityProviderDown
        | IdentityProviderInvalid
        | IdentityProviderSettingTidied
        | KubeadminInvalid
        | LoginSettingsIgnored
        | NoIdentityProvider
        | OAuthInvalid
        | TemplateInvalid
        | TokenConfigInvalid => Cause::IdentityProvider,

        // Any part can have these reasons, and other operators use many of them too.
        BlockedByAuthentication
        | Error
        | InputUnreadable
        | NotReady
        | PreconditionNotFulfilled
        | PreconditionNotReady
        | PrereqsNotReady
        | Removed
        | Removing
        | ResourceNotFound
        | Unknown
        | Unmanaged
        | WriteFailed
        | WriteRefused
        | Writing => return None,

        // These do not report a fault of login.
        AsExpected | NoUnsupportedConfigOverrides | StoodDown | UnsupportedConfigOverridesSet => return None,
    })
}

/// Returns the cause and the severity for a reason in a HostedControlPlane's condition about its kubeconfigs.
pub(crate) fn meaning_of_kubeconfig_reason(reason: &str) -> (Cause, Severity) {
    use KubeconfigReason::*;
    match KubeconfigReason::parse(reason) {
        Some(AuthorityInvalid) => (Cause::HostedAuthority, Severity::Blocking),
        Some(KubeconfigUntrusted) => (Cause::HostedMismatch, Severity::Blocking),
        Some(KubeconfigExpiring) => (Cause::HostedKubeconfig, Severity::Warning),
        Some(OwnedByAnother) => (Cause::HostedWriters, Severity::Warning),
        Some(AnnotationInvalid | Interrupted | KubeconfigExpired | KubeconfigInvalid | KubeconfigMissing) => {
            (Cause::HostedKubeconfig, Severity::Blocking)
        }
        // A later release may have written the condition.
        None => (Cause::HostedKubeconfig, Severity::Blocking),
    }
}

/// The reason that Portcullis's operator usually gives for this cause. Its remedy is used if no status has a reason.
pub(crate) fn usual_reason(cause: Cause) -> Option<Reason> {
    Some(match cause {
        Cause::ClockSkew => Reason::EndpointCertificateNotYetValid,
        Cause::EtcdFull => Reason::EtcdFull,
        Cause::ApiServer => Reason::APIServerDown,
        Cause::CertificateExpired => Reason::EndpointCertificateExpired,
        Cause::CertificateUntrusted => Reason::EndpointCertificateUntrusted,
        Cause::IngressDns => Reason::EndpointHostNotFound,
        // The replicas serve the API groups too.
        Cause::OAuthApiServer | Cause::OAuthPods => Reason::ReplicaDown,
        Cause::IngressUnreachable => Reason::IssuerUnreachable,
        Cause::IdentityProvider => Reason::IdentityProviderDown,
        _ => return None,
    })
}
