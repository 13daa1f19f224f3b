//! The `reason` of the condition that reports on a hosted control plane's kubeconfigs.

use crate::reasons_macro::reasons;

reasons! {
    /// What is wrong with a kubeconfig. The variants' names are public, and docs/hosted.md lists them.
    KubeconfigReason:

    AnnotationInvalid,
    AuthorityInvalid,
    /// A read or a write has failed, and will be tried again.
    Interrupted,
    KubeconfigExpired,
    KubeconfigExpiring,
    KubeconfigInvalid,
    KubeconfigMissing,
    KubeconfigUntrusted,
    OwnedByAnother,
}

impl KubeconfigReason {
    pub fn kubeconfig_still_works(self) -> bool {
        matches!(self, Self::KubeconfigExpiring | Self::OwnedByAnother)
    }
}
