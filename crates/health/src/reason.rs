//! The `reason` of a finding, and of each condition that reports on login.

use crate::reasons_macro::reasons;
use std::fmt;

reasons! {
    /// The variants' names are published in conditions and Events, so renaming one changes the public interface. Many
    /// of them are OpenShift's.
    Reason:

    // Any component.
    AsExpected,
    /// OpenShift's reason for invalid input of several kinds.
    Error,
    InputUnreadable,
    /// Someone else controls an object that a guest's login needs.
    OwnedByAnother,
    PreconditionNotFulfilled,
    PreconditionNotReady,
    PrereqsNotReady,
    Removing,
    WriteFailed,
    WriteRefused,
    Writing,

    // Management, and the installation.
    ClusterVersionTaken,
    InstallationInvalid,
    NoUnsupportedConfigOverrides,
    /// `managementState` is `Removed`, which is not supported.
    Removed,
    SpecInvalid,
    StandingDown,
    StoodDown,
    /// `managementState` has a value that is not known.
    Unknown,
    Unmanaged,
    UnsupportedConfigOverridesSet,

    // The API servers, and storage.
    APIServerDown,
    EtcdFull,
    StorageAccessDenied,
    StorageAdmissionDenied,
    StorageFailing,

    // OpenShift's ingress.
    /// All is ready for the takeover, but `install` has yet to copy the built-in server's users and tokens.
    AwaitingCopy,
    BuiltInServerRuns,
    CustomRouteCertificateExpired,
    CustomRouteError,
    ErrorReachingOutToService,
    InvalidServerCertRouterCerts,
    MalformedIngressCACertsPem,
    MalformedRouterCertsPEM,
    MissingIngressCACerts,
    MissingRouterCertsPEM,
    NoDefaultIngressCAConfigMap,
    NoIngressConfig,
    NoIngressDomain,
    NoRouterCertSecret,
    /// An object stays with OpenShift's built-in server for now.
    NotTakenOver,
    ProxyConfigInvalid,
    ProxyUnusable,
    RouteNotAdmitted,
    RouterCertsExpired,

    // Services, certificates and keys.
    AuthorityInvalid,
    GeneratingKeys,
    /// The service CA has not injected its own certificate yet.
    MissingCA,
    MissingSystemServingCert,
    NoLoadBalancer,
    /// The ingress controller cannot be asked to pass TLS through.
    NoPassthrough,
    NoServingCertificate,
    /// The public Service would have one port twice, or take kube-apiserver's port on the nodes.
    PortInUse,
    ServingCertificateExpired,
    ServingCertificateInvalid,
    TLSProfileNotFollowed,

    // Identity providers, and the rest of the bundle.
    /// The Secret of `spec.access.webhook` cannot be used.
    AccessWebhookInvalid,
    BundleTooLarge,
    GroupClaimIgnored,
    HTPasswdLinesSkipped,
    IdentityProviderDown,
    IdentityProviderInvalid,
    IdentityProviderSettingTidied,
    KubeadminInvalid,
    /// Both `OAuth/cluster` and `Portcullis/cluster` have login settings.
    LoginSettingsIgnored,
    NoIdentityProvider,
    OAuthInvalid,
    ProviderProxyInvalid,
    Publishing,
    TemplateInvalid,
    TokenConfigInvalid,
    WorkloadIdentityInvalid,

    // A hub and its members.
    /// The member refuses its hub's people.
    HubLost,
    /// The hub's people go on for now.
    HubUnreachable,
    MemberDisconnected,

    // The replicas.
    NewGeneration,
    NoDeployment,
    NoPod,
    NotProbed,
    PodsUpdating,
    ReplicaDown,
    ReplicaNotReady,
    RollingOut,
    UnavailablePod,

    // The public endpoints, which are the issuer and the gateway.
    EndpointCertificateExpired,
    EndpointCertificateNotYetValid,
    /// The endpoint's certificate has an unknown issuer, or is for another name.
    EndpointCertificateUntrusted,
    EndpointHostNotFound,
    EndpointUnavailable,
    /// The issuer's probe fails, and none of the more exact reasons above applies.
    IssuerUnreachable,
    ResourceNotFound,
    /// The gateway's probe fails, and none of the more exact reasons above applies.
    WellKnownNotServed,

    // What the API servers do with our document, our tokens and our API groups.
    APIServiceTaken,
    APIServiceUnavailable,
    /// kube-apiserver never reached the replicas, so the API groups are unregistered for now.
    APIServiceWithdrawn,
    ClientNotReady,
    /// An API server does not accept the canary token.
    LoginNotProven,
    NotReady,
    ScopesNotEnforced,
    WellKnownNotReady,

    // The console.
    BlockedByAuthentication,
    NameTaken,
}

impl Reason {
    /// Faults that leave the whole configuration in force, the most serious first.
    pub const TOLERATED: [Self; 8] = [
        Self::IdentityProviderDown,
        Self::HubUnreachable,
        Self::MemberDisconnected,
        Self::HTPasswdLinesSkipped,
        Self::IdentityProviderSettingTidied,
        Self::GroupClaimIgnored,
        Self::TLSProfileNotFollowed,
        Self::AccessWebhookInvalid,
    ];

    /// Whether the fault is only a warning, which does not keep a cluster from converging.
    pub fn is_tolerated(self) -> bool {
        Self::TOLERATED.contains(&self)
    }

    /// Whether new pods are replacing old ones, or the first pods are yet to start.
    pub fn is_rollout(self) -> bool {
        matches!(self, Self::RollingOut | Self::PodsUpdating | Self::NewGeneration | Self::NoDeployment)
    }

    /// The reason to publish on a component's own condition, where OpenShift has one reason for several of ours. The
    /// ClusterOperator's conditions keep the exact one.
    pub(crate) fn in_openshift_terms(self) -> Self {
        match self {
            Self::IdentityProviderInvalid | Self::OAuthInvalid | Self::TokenConfigInvalid => Self::Error,
            Self::ReplicaDown | Self::ReplicaNotReady => Self::UnavailablePod,
            Self::RollingOut => Self::PodsUpdating,
            Self::NotProbed => Self::PreconditionNotFulfilled,
            Self::RouterCertsExpired => Self::InvalidServerCertRouterCerts,
            Self::CustomRouteCertificateExpired => Self::CustomRouteError,
            other => other,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reason_is_read_back_from_its_text() {
        for &reason in Reason::ALL {
            assert_eq!(Reason::parse(reason.as_str()), Some(reason));
        }
        assert_eq!(Reason::parse("OAuthServerDeployment_NoPod"), None);
    }
}
