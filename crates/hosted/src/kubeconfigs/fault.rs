//! What can be wrong with the kubeconfigs, and the condition that reports it.

use portcullis_api::hosted::{ControlPlane, DISABLE_PKI, KUBECONFIGS_CONDITION};
use portcullis_api::meta::Condition;
use portcullis_health::KubeconfigReason;

#[derive(Debug, PartialEq)]
pub(super) struct Fault {
    pub reason: KubeconfigReason,
    pub message: String,
}

impl Fault {
    pub fn interrupted(message: String) -> Self {
        Self { reason: KubeconfigReason::Interrupted, message }
    }
}

/// The message has a line for each fault, and the reason is that of the first line.
pub(super) fn condition(control_plane: &ControlPlane, faults: &[Fault]) -> Condition {
    // Readers go by the reason, so a mere warning about one kubeconfig must not hide that another is broken.
    let mut faults: Vec<&Fault> = faults.iter().collect();
    faults.sort_by_key(|fault| fault.reason.kubeconfig_still_works());

    let (status, reason) = match faults.first() {
        Some(first) if first.reason == KubeconfigReason::Interrupted => ("Unknown", first.reason.as_str()),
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
            Fault { reason: KubeconfigReason::KubeconfigExpiring, message: "dns".to_owned() },
            Fault { reason: KubeconfigReason::KubeconfigMissing, message: "ingress".to_owned() },
        ];
        let Condition { status, reason, message, .. } = condition(&ControlPlane::default(), &faults);
        assert_eq!([status, reason, message], ["False", "KubeconfigMissing", "ingress\ndns"]);
    }
}
