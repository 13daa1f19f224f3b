//! Why a question has no answer just now.

use portcullis_providers::ProviderError;
use portcullis_store::Error as StoreError;

/// Every listener turns this into a 503 that may be retried. It must never be read as "no".
#[derive(Debug, thiserror::Error)]
pub enum Outage {
    #[error("this replica has no configuration yet")]
    Unconfigured,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Provider(#[from] ProviderError),
    #[error("identity provider {0:?} cannot be used just now")]
    ProviderDown(String),
    #[error("this cluster's hub cannot be asked just now")]
    Hub,
    #[error("the keys of the ID token's issuer cannot be fetched, and the replicas' log says why")]
    WorkloadIssuerDown,
    #[error("too many unknown tokens are being looked up")]
    TooManyLookups,
    #[error("too many requests of this kind are being made")]
    TooManyRequests,
    #[error(transparent)]
    Pki(#[from] portcullis_pki::Error),
    #[error("kube-apiserver could not be asked: {0}")]
    Cluster(String),
}

impl Outage {
    pub fn cluster(error: impl std::error::Error + 'static) -> Self {
        Self::Cluster(portcullis_pki::explain(&error))
    }

    /// What an unknown caller may be told.
    pub fn public_message(&self) -> String {
        if self.has_private_cause() {
            "the cluster's API could not be used; try again".to_owned()
        } else {
            format!("{self}; try again")
        }
    }

    /// Logs a cause that the caller is not told. The other outages come in floods, and are logged where they begin.
    pub fn log(&self) {
        if self.has_private_cause() {
            tracing::warn!(error = ?self.to_string(), "a request could not be answered");
        }
    }

    /// Whether the message can name inner hosts or records.
    fn has_private_cause(&self) -> bool {
        match self {
            Self::Unconfigured
            | Self::Provider(_)
            | Self::ProviderDown(_)
            | Self::Hub
            | Self::WorkloadIssuerDown
            | Self::TooManyLookups
            | Self::TooManyRequests
            | Self::Store(StoreError::Stale | StoreError::Overloaded | StoreError::TooManyTokens) => false,
            Self::Store(_) | Self::Pki(_) | Self::Cluster(_) => true,
        }
    }
}
