//! What a replica's storage probe has found, as a finding.

use crate::{Component, Finding};
use portcullis_api::replica::{StorageFault, StorageFaultKind};

impl From<&StorageFault> for Finding {
    fn from(fault: &StorageFault) -> Self {
        let message = match fault.detail.as_str() {
            "" => fault.summary().to_owned(),
            detail => format!("{}: {detail}", fault.summary()),
        };
        let finding = match fault.kind {
            StorageFaultKind::EtcdFull => Self::invalid(Component::Storage, "EtcdFull", message),
            StorageFaultKind::AccessDenied | StorageFaultKind::DeleteDenied => {
                Self::invalid(Component::Storage, "StorageAccessDenied", message)
            }
            StorageFaultKind::AdmissionDenied => Self::invalid(Component::Storage, "StorageAdmissionDenied", message),
            StorageFaultKind::Failing => Self::waiting(Component::Storage, "StorageFailing", message),
        };
        finding.blocking(fault.blocks_login())
    }
}
