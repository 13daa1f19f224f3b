//! Why an account that its provider has accepted gets no User.

use crate::error_code::ErrorCode;
use portcullis_api::names::shell_word;
use portcullis_api::user::Identity;

/// Only someone who has proved who they are sees this, so it may name their Identity.
#[derive(Debug, thiserror::Error)]
pub enum MappingFault {
    #[error(
        "Identity {identity:?} is left over from a User {user:?} that was deleted. \
         To let you in again, an administrator can run: oc delete identity {}", shell_word(.identity)
    )]
    Leftover { identity: String, user: String },
    #[error(
        "Identity {identity:?} is not mapped to a User. \
         An administrator can run: oc create useridentitymapping {} USER", shell_word(.identity)
    )]
    Unmapped { identity: String },
    #[error(
        "Identity {identity:?} does not exist, and its provider's mappingMethod is lookup. An administrator can run: \
         oc create identity {0}; oc create user USER; oc create useridentitymapping {0} USER", shell_word(.identity)
    )]
    Unknown { identity: String },
    #[error(
        "User {user:?} already belongs to another identity, so {identity:?} cannot claim it. If both are the same \
         person, an administrator can run: oc create identity {0}; oc create useridentitymapping {0} {1}",
        shell_word(.identity), shell_word(.user)
    )]
    Taken { identity: String, user: String },
    #[error(
        "The name {user:?} belongs to an account of provider {owner:?}, so {identity:?} cannot claim it. If both are the \
         same person, log in there first; an administrator can then run: oc create identity {0}; \
         oc create useridentitymapping {0} {1}", shell_word(.identity), shell_word(.user)
    )]
    InPasswordFile { identity: String, user: String, owner: String },
    #[error(
        "The name {user:?} is reserved, because its last holder has been removed. \
         An administrator can run: portcullis user release {}", shell_word(.user)
    )]
    Reserved { user: String },
    #[error(
        "The name {user:?} is a workload's. An administrator can give its rule in spec.workloadIdentities another."
    )]
    Workload { user: String },
    #[error(
        "Identity {identity:?} was made for another directory entry, or at another server, so its User {user:?} may be \
         someone else. If it is yours, an administrator can run: oc annotate identity {} {}-; otherwise: \
         portcullis user remove {2}; portcullis user release {2}",
        shell_word(.identity), Identity::ORIGIN, shell_word(.user)
    )]
    Reissued { identity: String, user: String },
    #[error("The provider gives this account an ID or a user name that is empty or longer than 1,024 bytes.")]
    Unnameable,
}

impl MappingFault {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Taken { .. }
            | Self::Workload { .. }
            | Self::InPasswordFile { .. }
            | Self::Reserved { .. }
            | Self::Reissued { .. } => ErrorCode::MappingClaimError,
            Self::Leftover { .. } | Self::Unmapped { .. } | Self::Unknown { .. } | Self::Unnameable => {
                ErrorCode::MappingLookupError
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_in_the_suggested_command() {
        let fault = MappingFault::Unmapped { identity: "idp:o'brien; reboot".to_owned() };
        assert!(fault.to_string().ends_with(r"useridentitymapping 'idp:o'\''brien; reboot' USER"), "{fault}");
    }
}
