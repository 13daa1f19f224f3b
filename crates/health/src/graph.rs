//! What login depends on, and how a cause is told from its symptoms.

const MAX_LINE_CHARACTERS: usize = 1000;

/// Listed deepest first: each depends only on ones above it. The operator checks some, and doctor all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    ClusterCertificates,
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
    /// OpenShift's own, which its OAuth server stores everything through.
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
    fn needs(self) -> &'static [Self] {
        match self {
            Self::ClusterCertificates | Self::Management | Self::Installation => &[],
            Self::Providers | Self::Proxy | Self::AppsDns => &[],
            Self::Etcd | Self::NodeSetup => &[Self::ClusterCertificates],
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
        self.needs().iter().any(|&need| need == other || need.depends_on(other))
    }
}

/// Something that is not as it should be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub component: Component,
    pub reason: &'static str,
    pub message: String,
    /// Waiting will not mend it.
    pub needs_person: bool,
    /// Nobody can log in while it lasts.
    pub blocks_login: bool,
}

impl Finding {
    pub fn waiting(component: Component, reason: &'static str, message: impl Into<String>) -> Self {
        Self { component, reason, message: message.into(), needs_person: false, blocks_login: false }
    }

    pub fn invalid(component: Component, reason: &'static str, message: impl Into<String>) -> Self {
        Self { needs_person: true, ..Self::waiting(component, reason, message) }
    }

    #[must_use]
    pub fn blocking(self, blocks_login: bool) -> Self {
        Self { blocks_login, ..self }
    }

    pub(crate) fn prevents_proof(&self) -> bool {
        self.blocks_login || !self.needs_person
    }

    /// Whether this is an outage deeper in the graph, and so enough to explain `other`.
    pub fn explains(&self, other: &Self) -> bool {
        self.blocks_login && !other.needs_person && other.component.depends_on(self.component)
    }

    pub(crate) fn is_symptom_among(&self, all: &[Self]) -> bool {
        all.iter().any(|other| other.explains(self))
    }

    /// Messages quote names and errors from outside, and end up in terminals.
    pub fn line(&self) -> String {
        let plain = |character: char| if character.is_control() { ' ' } else { character };
        self.message.chars().take(MAX_LINE_CHARACTERS).map(plain).collect()
    }
}
