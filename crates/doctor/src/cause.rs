//! Every cause that doctor can name, and how each relates to the others.

mod description;

use crate::reporter::Reporter;
use serde::Deserialize;
use strum::VariantArray;

/// The order matters: a cause comes before those that it can produce. Causes share an id where the same fault has
/// different remedies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, VariantArray)]
#[serde(try_from = "String")]
pub(crate) enum Cause {
    ClockSkew,
    ClusterCertificate,
    ApiDns,
    HostedAuthority,
    HostedMismatch,
    HostedKubeconfig,
    HostedWriters,
    HostedLogin,
    EtcdFull,
    Etcd,
    NetworkPlugin,
    PendingCsrs,
    ControlPlaneNode,
    WorkerNode,
    Network,
    ApiServer,
    Storage,
    AppsDomain,
    OperatorConfig,
    Portcullis,
    Router,
    RouterCerts,
    CertificateExpired,
    CertificateUntrusted,
    Route,
    Proxy,
    IngressDns,
    OAuthApiServer,
    OAuthPods,
    IngressUnreachable,
    WellKnown,
    Webhook,
    ClusterLink,
    IdentityMapping,
    IdentityProvider,
    ApiServerOidc,
    /// `oc get co` shows that Portcullis's operator reports an outage, but has no column for the reason.
    ReasonNotShown,
    Operator,
    Console,
}

use Cause::*;

/// The rules name a cause by its `detail`.
impl TryFrom<String> for Cause {
    type Error = String;

    fn try_from(detail: String) -> Result<Self, String> {
        let found = Self::VARIANTS.iter().find(|cause| cause.detail() == detail);
        found.copied().ok_or_else(|| format!("there is no cause {detail:?}"))
    }
}

impl Cause {
    /// Whether a person must fix this, whatever else is wrong. Such a cause is never listed as a symptom of another.
    pub fn needs_a_person(self) -> bool {
        matches!(
            self,
            ClockSkew
                | ClusterCertificate
                | EtcdFull
                | AppsDomain
                | Portcullis
                | CertificateExpired
                | CertificateUntrusted
                | Proxy
                | IngressDns
                | ApiDns
                | OperatorConfig
        ) || self.shows_only_at_login()
    }

    /// Whether the fault can go unnoticed until somebody tries to log in, so that silence does not show it to be over.
    pub fn shows_only_at_login(self) -> bool {
        matches!(self, IdentityMapping | IdentityProvider | ApiServerOidc)
    }

    /// The operator that reports this cause while it lasts.
    pub fn reported_by(self) -> Reporter {
        match self {
            Etcd => Reporter::Etcd,
            NetworkPlugin => Reporter::Network,
            PendingCsrs | ControlPlaneNode | WorkerNode => Reporter::Nodes,
            ApiServer => Reporter::KubeApiServer,
            Router => Reporter::Ingress,
            Console => Reporter::Console,
            _ => Reporter::Authentication,
        }
    }

    /// The outages that even a partial fault of this kind usually explains.
    pub fn leads_to(self) -> &'static [Self] {
        match self {
            ClockSkew => &[Etcd, ApiServer],
            PendingCsrs => &[WorkerNode, ControlPlaneNode, Router, Route, WellKnown],
            ControlPlaneNode => &[ApiServer, WellKnown, OAuthApiServer, OAuthPods, Network, IngressUnreachable],
            WorkerNode => &[Router, Route, IngressUnreachable],
            Etcd => &[ApiServer, OAuthApiServer],
            Network => &[OAuthApiServer, IngressUnreachable],
            ApiServer => &[WellKnown],
            Router => &[Route],
            _ => &[],
        }
    }

    /// Whether a normal rollout shows this fault for a while.
    pub fn is_normal_in_a_rollout(self) -> bool {
        matches!(
            self,
            WorkerNode | ApiServer | Router | RouterCerts | Route | OAuthApiServer | OAuthPods | WellKnown | Webhook
        )
    }
}
