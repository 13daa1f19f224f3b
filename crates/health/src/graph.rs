//! What login depends on, and how a cause is told from its symptoms.

/// Listed deepest first: each depends only on ones above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    Installation,
    ApiServers,
    Certificates,
    Providers,
    Bundle,
    Replicas,
    Issuer,
    Gateway,
    Webhooks,
    Clients,
}

impl Component {
    fn needs(self) -> &'static [Self] {
        match self {
            Self::Installation | Self::Providers => &[],
            Self::ApiServers | Self::Certificates => &[Self::Installation],
            Self::Bundle => &[Self::Certificates],
            Self::Replicas => &[Self::Bundle, Self::ApiServers],
            Self::Issuer | Self::Gateway | Self::Webhooks | Self::Clients => &[Self::Replicas],
        }
    }

    fn depends_on(self, other: Self) -> bool {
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

    /// Whether an outage deeper in the graph is enough to explain this one.
    pub(crate) fn is_symptom_among(&self, all: &[Self]) -> bool {
        !self.needs_person && all.iter().any(|other| other.blocks_login && self.component.depends_on(other.component))
    }
}
