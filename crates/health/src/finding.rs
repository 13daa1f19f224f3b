//! One thing that is wrong with one component.

use crate::graph::Component;
use crate::reason::Reason;
use portcullis_api::replica::{StorageFault, StorageFaultKind};

const MAX_LINE_CHARACTERS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub component: Component,
    pub reason: Reason,
    pub message: String,
    /// The object or provider concerned, where a later step must find this finding again. It is not published.
    pub subject: Option<String>,
    /// Waiting will not fix it.
    pub needs_person: bool,
    /// Nobody can log in while it lasts.
    pub blocks_login: bool,
}

impl Finding {
    /// Something that should resolve by itself.
    pub fn waiting(component: Component, reason: Reason, message: impl Into<String>) -> Self {
        Self { component, reason, message: message.into(), subject: None, needs_person: false, blocks_login: false }
    }

    /// Something that a person must fix.
    pub fn invalid(component: Component, reason: Reason, message: impl Into<String>) -> Self {
        Self { needs_person: true, ..Self::waiting(component, reason, message) }
    }

    #[must_use]
    pub fn blocking(self, blocks_login: bool) -> Self {
        Self { blocks_login, ..self }
    }

    #[must_use]
    pub fn about(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    /// Login counts as proven only when it works and nothing is awaited.
    pub(crate) fn prevents_proof(&self) -> bool {
        self.blocks_login || !self.needs_person
    }

    /// Whether `other` is a wait that follows from this outage, deeper in the graph.
    pub(crate) fn explains(&self, other: &Self) -> bool {
        self.blocks_login && !other.needs_person && other.component.depends_on(self.component)
    }

    /// The message as one line of bounded length. Messages quote names and errors from outside and end up in
    /// terminals, so control characters are replaced.
    pub fn line(&self) -> String {
        let printable = |character: char| if character.is_control() { ' ' } else { character };
        self.message.chars().take(MAX_LINE_CHARACTERS).map(printable).collect()
    }
}

impl From<&StorageFault> for Finding {
    fn from(fault: &StorageFault) -> Self {
        let message = match fault.detail.as_str() {
            "" => fault.summary().to_owned(),
            detail => format!("{}: {detail}", fault.summary()),
        };
        let finding = match fault.kind {
            StorageFaultKind::EtcdFull => Self::invalid(Component::Storage, Reason::EtcdFull, message),
            StorageFaultKind::AccessDenied | StorageFaultKind::DeleteDenied => {
                Self::invalid(Component::Storage, Reason::StorageAccessDenied, message)
            }
            StorageFaultKind::AdmissionDenied => {
                Self::invalid(Component::Storage, Reason::StorageAdmissionDenied, message)
            }
            StorageFaultKind::Failing => Self::waiting(Component::Storage, Reason::StorageFailing, message),
        };
        finding.blocking(fault.blocks_login())
    }
}
