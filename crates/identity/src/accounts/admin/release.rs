//! `portcullis user release`.

use super::cluster::{AccountFile, Admin, AdminCluster};
use super::error::CommandError;
use super::passwords::edit_retired;
use super::person::accounts_of;
use super::rights::rights_of;
use crate::accounts::user_names::is_last_holders_user;
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::user::User;

/// Lets a login take the name `user` again. Returns false if it was not reserved.
///
/// Only with `inherit` may the next holder get the last one's rights or User.
pub async fn release<C: AdminCluster>(admin: &Admin<C>, user: &str, inherit: bool) -> Result<bool, CommandError> {
    let Some(reservation) = admin.records.get::<RemovedUser>(user).await? else { return Ok(false) };
    let stored = admin.records.get::<User>(user).await?;
    let user_still_exists = stored.is_some_and(|stored| is_last_holders_user(&reservation, &stored));
    if user_still_exists && reservation.cause == RemovalCause::Removed {
        return Err(CommandError::RemovalUnfinished { user: user.to_owned() });
    }
    if !inherit {
        if let Some(rights) = rights_of(admin, user).await? {
            return Err(CommandError::LoginWouldInherit(rights));
        }
        if user_still_exists {
            return Err(CommandError::UserStillExists { user: user.to_owned() });
        }
    }
    forget_retired_passwords(admin, &reservation).await?;
    admin.records.delete(&reservation.into()).await?;
    Ok(true)
}

/// An account's passwords stay retired only while its line is gone from the Secret but still in force. Otherwise an
/// admin has put the line back, or may do so.
async fn forget_retired_passwords<C: AdminCluster>(
    admin: &Admin<C>,
    reservation: &RemovedUser,
) -> Result<(), CommandError> {
    let files = admin.cluster.password_files().await?;
    for (provider, account) in accounts_of(&reservation.identities) {
        let Some(file) = files.iter().find(|file| file.provider() == provider) else { continue };
        // The bundle is read only if it matters, because the caller may lack the right to read it.
        if file.has_line(&account).await? || file.fingerprint_in_force(&account).await?.is_none() {
            edit_retired(&admin.records, &file.identity_name(&account), Vec::clear).await?;
        }
    }
    Ok(())
}
