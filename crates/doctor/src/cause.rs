//! Every cause that doctor can name, and how each bears on the others.

mod description;

use crate::evidence::Party;

/// Deepest first. Several can share an id, where the same fault has different remedies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    ClockSkew,
    ClusterCertificate,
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
    IdentityProvider,
    Operator,
    Console,
}

use Cause::*;

pub(crate) const ALL: [Cause; 33] = [
    ClockSkew,
    ClusterCertificate,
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
    IdentityProvider,
    Operator,
    Console,
];

impl Cause {
    /// It needs a person, whatever else is wrong, and so is never just a symptom.
    pub fn stands_alone(self) -> bool {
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
                | IdentityProvider
        )
    }

    /// Who reports it while it lasts.
    pub fn watcher(self) -> Party {
        match self {
            Etcd => Party::Etcd,
            NetworkPlugin => Party::Network,
            PendingCsrs | ControlPlaneNode | WorkerNode => Party::Nodes,
            ApiServer => Party::KubeApiServer,
            Router => Party::Ingress,
            Console => Party::Console,
            _ => Party::Authentication,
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

    pub fn passes_in_a_rollout(self) -> bool {
        matches!(
            self,
            WorkerNode | ApiServer | Router | RouterCerts | Route | OAuthApiServer | OAuthPods | WellKnown | Webhook
        )
    }
}
