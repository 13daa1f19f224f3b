//! Why a person who has proved who they are may still not log in.

use crate::audit::Reason;
use crate::error_code::ErrorCode;
use crate::mapping_fault::MappingFault;

/// The person is shown the message, and the audit log gets a `login` line that says `deny`. For `Unmapped`, the login
/// form shows a shorter text of its own.
#[derive(Debug, thiserror::Error)]
pub enum Denial {
    /// The provider knows the person, and this says why they may not log in.
    #[error("{0}")]
    ByProvider(String),
    #[error(transparent)]
    Unmapped(MappingFault),
    #[error("Your account was removed or changed during the login. Try again.")]
    AccountChanged,
    #[error("Your account is disabled. Ask an administrator to enable it.")]
    Disabled,
    #[error("You must have a second factor, and have none. Ask an administrator for a link with which to enrol one.")]
    FactorRequired,
    #[error("Your names and your provider's token are too long for a browser's cookies. Tell an administrator.")]
    TooLargeForCookies,
}

impl Denial {
    pub(crate) fn code(&self) -> ErrorCode {
        match self {
            Self::Unmapped(fault) => fault.code(),
            _ => ErrorCode::AccessDenied,
        }
    }

    /// docs/monitoring.md lists the reasons.
    pub(crate) fn audit_reason(&self) -> Reason {
        match self {
            Self::ByProvider(_) => Reason::ProviderDenied,
            Self::Disabled => Reason::Disabled,
            Self::FactorRequired => Reason::FactorRequired,
            _ => Reason::Code(self.code()),
        }
    }
}
