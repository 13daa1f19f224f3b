//! Why the operator stopped.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the kubeconfig")]
    Kubeconfig(#[from] kube::Error),
    #[error("{0}")]
    Refused(String),
    #[error("a background task died")]
    TaskDied,
}
