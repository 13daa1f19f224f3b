//! What can be wrong with the kubeconfigs, and the condition that reports it.

use portcullis_api::hosted::{ControlPlane, DISABLE_PKI, KUBECONFIGS_CONDITION};
use portcullis_api::meta::Condition;

/// The reasons of the condition. Their names are public: docs/hosted.md lists them, and doctor reads them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reason {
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

impl Reason {
    fn as_str(self) -> &'static str {
        match self {
            Self::AnnotationInvalid => "AnnotationInvalid",
            Self::AuthorityInvalid => "AuthorityInvalid",
            Self::Interrupted => "Interrupted",
            Self::KubeconfigExpired => "KubeconfigExpired",
            Self::KubeconfigExpiring => "KubeconfigExpiring",
            Self::KubeconfigInvalid => "KubeconfigInvalid",
            Self::KubeconfigMissing => "KubeconfigMissing",
            Self::KubeconfigUntrusted => "KubeconfigUntrusted",
            Self::OwnedByAnother => "OwnedByAnother",
        }
    }

    fn kubeconfig_still_works(self) -> bool {
        matches!(self, Self::KubeconfigExpiring | Self::OwnedByAnother)
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct Fault {
    pub reason: Reason,
    pub message: String,
}

impl Fault {
    pub fn interrupted(message: String) -> Self {
        Self { reason: Reason::Interrupted, message }
    }
}

/// The message has a line for each fault, and the reason is that of the first line.
pub(super) fn condition(control_plane: &ControlPlane, faults: &[Fault]) -> Condition {
    // Readers go by the reason, so a mere warning about one kubeconfig must not hide that another is broken.
    let mut faults: Vec<&Fault> = faults.iter().collect();
    faults.sort_by_key(|fault| fault.reason.kubeconfig_still_works());

    let (status, reason) = match faults.first() {
        Some(first) if first.reason == Reason::Interrupted => ("Unknown", first.reason.as_str()),
        Some(first) => ("False", first.reason.as_str()),
        None if control_plane.provider_owns_pki => ("True", "ProviderOwned"),
        None => return portcullis_health::condition(KUBECONFIGS_CONDITION, true, None),
    };
    let mut lines: Vec<String> = faults.iter().map(|fault| fault.message.clone()).collect();
    if control_plane.provider_owns_pki {
        lines.push(format!("The provider owns the PKI, by annotation {DISABLE_PKI}"));
    }
    Condition::new(KUBECONFIGS_CONDITION, status, reason, lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_kubeconfig_is_reported_before_one_that_still_works() {
        let faults = [
            Fault { reason: Reason::KubeconfigExpiring, message: "dns".to_owned() },
            Fault { reason: Reason::KubeconfigMissing, message: "ingress".to_owned() },
        ];
        let Condition { status, reason, message, .. } = condition(&ControlPlane::default(), &faults);
        assert_eq!([status, reason, message], ["False", "KubeconfigMissing", "ingress\ndns"]);
    }
}
