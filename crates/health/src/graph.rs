//! The components that login depends on, and how they depend on each other.

/// A node of the graph. Each depends only on those listed above it. Doctor checks them all, and the operator some.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    ClusterCertificates,
    /// The DNS names of the API, for people and for nodes.
    ApiDns,
    Etcd,
    /// What a node needs before it can be ready: its certificates, and the network plugin.
    NodeSetup,
    ControlPlaneNodes,
    WorkerNodes,
    Network,
    Management,
    Installation,
    ApiServers,
    /// The cluster lets the replicas read and write records.
    Storage,
    IngressConfig,
    Router,
    RouterCerts,
    CustomRoute,
    Services,
    ServiceCa,
    Certificates,
    PublicCertificate,
    Providers,
    Bundle,
    /// The aggregated API server through which OpenShift's own OAuth server stores everything.
    OAuthApiServer,
    Replicas,
    Route,
    Proxy,
    AppsDns,
    Issuer,
    Gateway,
    Metadata,
    WellKnown,
    Webhooks,
    ApiServices,
    Clients,
    Console,
}

impl Component {
    fn direct_dependencies(self) -> &'static [Self] {
        match self {
            Self::ClusterCertificates | Self::Management | Self::Installation => &[],
            Self::Providers | Self::Proxy | Self::ApiDns | Self::AppsDns => &[],
            Self::Etcd => &[Self::ClusterCertificates],
            Self::NodeSetup => &[Self::ClusterCertificates, Self::ApiDns],
            Self::ControlPlaneNodes | Self::WorkerNodes => &[Self::NodeSetup],
            Self::Network => &[Self::ControlPlaneNodes],
            Self::ApiServers => &[Self::Installation, Self::Etcd, Self::ControlPlaneNodes],
            Self::IngressConfig | Self::Services | Self::Certificates | Self::PublicCertificate => {
                &[Self::Installation]
            }
            Self::Router => &[Self::WorkerNodes, Self::Network, Self::ApiServers],
            Self::RouterCerts => &[Self::IngressConfig, Self::Network, Self::ApiServers],
            Self::CustomRoute => &[Self::IngressConfig],
            Self::ServiceCa => &[Self::Services],
            Self::Bundle => &[Self::IngressConfig, Self::ServiceCa, Self::Certificates],
            Self::OAuthApiServer => &[Self::Network, Self::ApiServers],
            Self::Storage => &[Self::ApiServers],
            Self::Replicas => &[Self::Bundle, Self::OAuthApiServer, Self::Storage],
            // The operator that publishes the router's certificates also runs the router.
            Self::Route => &[Self::Bundle, Self::Router, Self::RouterCerts],
            Self::Issuer => {
                &[Self::Replicas, Self::Route, Self::CustomRoute, Self::PublicCertificate, Self::Proxy, Self::AppsDns]
            }
            Self::Gateway => &[Self::Replicas, Self::PublicCertificate],
            Self::Metadata => &[Self::Route],
            Self::WellKnown => &[Self::Metadata],
            Self::Webhooks | Self::ApiServices => &[Self::Replicas],
            Self::Clients => &[Self::ApiServices],
            Self::Console => &[Self::Issuer, Self::WellKnown, Self::Webhooks, Self::Providers],
        }
    }

    pub fn depends_on(self, other: Self) -> bool {
        self.direct_dependencies().iter().any(|&direct| direct == other || direct.depends_on(other))
    }

    /// The type of the condition that reports on this component.
    pub(crate) fn degraded_type(self) -> &'static str {
        match self {
            Self::Management => "ManagementStateDegraded",
            Self::Installation => "InstallationDegraded",
            Self::ApiServers => "KubeAPIServersDegraded",
            Self::Storage => "StorageDegraded",
            Self::IngressConfig => "IngressConfigDegraded",
            Self::RouterCerts => "RouterCertsDegraded",
            Self::CustomRoute => "CustomRouteControllerDegraded",
            Self::Services => "OAuthServiceDegraded",
            Self::ServiceCa => "SystemServiceCAConfigDegraded",
            Self::Certificates => "CertificatesDegraded",
            Self::PublicCertificate => "ServingCertificateDegraded",
            Self::Providers => "OAuthServerConfigObservationDegraded",
            Self::Bundle => "OAuthConfigDegraded",
            Self::Replicas => "OAuthServerDeploymentDegraded",
            Self::Route => "OAuthConfigRouteDegraded",
            Self::Proxy => "ProxyConfigControllerDegraded",
            Self::Issuer => "OAuthServerRouteEndpointAccessibleControllerDegraded",
            Self::Gateway => "GatewayDegraded",
            Self::Metadata => "OAuthSystemMetadataDegraded",
            Self::WellKnown => "WellKnownReadyControllerDegraded",
            Self::Webhooks => "WebhookAuthenticatorControllerDegraded",
            Self::ApiServices => "APIServicesDegraded",
            Self::Clients => "OAuthClientsControllerDegraded",
            // Only doctor looks at the rest.
            _ => "PrerequisitesDegraded",
        }
    }
}
