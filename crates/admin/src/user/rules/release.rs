//! When a reserved name may be released.

use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::user::User;

/// What has become of the User that last held a reserved name.
#[derive(PartialEq)]
pub(crate) enum LastHolder {
    /// The name may be released. Without `--inherit`, it must also have no groups or roles left.
    Gone,
    /// The next login would get this User's UID and consents, so only `--inherit` may release the name.
    StillExists,
    /// The name must stay reserved, because the reservation is all that keeps this User's tokens from working.
    RemovalUnfinished,
}

/// `stored` is the User that has the reserved name now.
pub(crate) fn last_holder(reservation: &RemovedUser, stored: Option<&User>) -> LastHolder {
    if stored.is_none_or(|user| user.metadata.uid != reservation.user_uid) {
        LastHolder::Gone
    } else if reservation.cause == RemovalCause::Removed {
        LastHolder::RemovalUnfinished
    } else {
        LastHolder::StillExists
    }
}
