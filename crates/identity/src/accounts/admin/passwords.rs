//! `portcullis user passwd`, and how long an old password stays retired.
//!
//! Replicas run with a copy of the password file that lags behind its Secret. So when a password is changed or its
//! account removed, its fingerprint is retired: every replica then refuses it and its tokens, whatever file it holds.

use super::cluster::{AccountFile, Admin};
use super::error::CommandError;
use super::records::AdminRecords;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::private::RetiredPasswords;
use portcullis_api::user::Identity;
use portcullis_api::{Object, Secret};
use portcullis_providers::htpasswd::PasswordFile;

/// The file has the new password.
#[must_use]
pub struct PasswordChanged {
    /// A failure here is not the command's, because replicas that have the new file end the old password themselves.
    /// So the command also works for someone who may edit the Secret but not the records.
    pub old_password_ended: Result<(), CommandError>,
}

/// `accounts` are those that `file` holds now.
pub fn require_account(file: &impl AccountFile, accounts: &PasswordFile, account: &str) -> Result<(), CommandError> {
    if file.is_configured() && accounts.has(account) {
        return Ok(());
    }
    Err(CommandError::NoSuchAccount { provider: file.provider().to_owned(), account: account.to_owned() })
}

pub async fn change_password<C>(
    admin: &Admin<C>,
    file: &impl AccountFile,
    account: &str,
    hash: &Secret,
) -> Result<PasswordChanged, CommandError> {
    let old_fingerprints = fingerprints(file, account).await?;
    file.set_hash(account, hash, |accounts| require_account(file, accounts, account)).await?;
    let old_password_ended = end_old_password(&admin.records, &file.identity_name(account), &old_fingerprints).await;
    Ok(PasswordChanged { old_password_ended })
}

async fn end_old_password(records: &AdminRecords, identity: &str, fingerprints: &[String]) -> Result<(), CommandError> {
    retire(records, identity, fingerprints).await?;
    let user = records.get::<Identity>(identity).await?.map(|identity| identity.user.name);
    for token in records.find(|object| may_be_from_old_password(object, identity, user.as_deref())).await? {
        records.delete(&token).await?;
    }
    Ok(())
}

/// Replicas delete the tokens that name a retired password. This returns true for a token that names no password, and
/// may have come from the account with this `identity`, which is mapped to `user`.
fn may_be_from_old_password(object: &Object, identity: &str, user: Option<&str>) -> bool {
    let Object::OAuthAccessToken(token) = object else { return false };
    if token.identity.is_empty() {
        user == Some(token.user_name.as_str())
    } else {
        token.identity == identity && token.source.password.is_empty()
    }
}

/// Call this once every replica has `hash`. None then holds an earlier password, so those need not stay retired.
///
/// If `hash` is itself retired, a later command has replaced it, and it stays retired.
pub async fn forget_earlier_passwords<C>(admin: &Admin<C>, file: &impl AccountFile, account: &str, hash: &Secret) {
    let in_force = PasswordFile::fingerprint_of(hash.expose());
    let forget_earlier = |retired: &mut Vec<String>| retired.retain(|fingerprint| *fingerprint == in_force);
    // A failure is harmless, because the earlier passwords then just stay refused.
    edit_retired(&admin.records, &file.identity_name(account), forget_earlier).await.ok();
}

/// Returns the fingerprints of the account's password in the Secret, and in the bundle if the caller may read that.
pub(super) async fn fingerprints(file: &impl AccountFile, account: &str) -> Result<Vec<String>, CommandError> {
    let in_secret = file.accounts().await?.fingerprint(account);
    let in_force = file.fingerprint_in_force(account).await.unwrap_or_default();
    Ok(in_secret.into_iter().chain(in_force).collect())
}

pub(super) async fn retire(
    records: &AdminRecords,
    identity: &str,
    fingerprints: &[String],
) -> Result<(), CommandError> {
    let add = |retired: &mut Vec<String>| {
        retired.extend_from_slice(fingerprints);
        retired.sort();
        retired.dedup();
    };
    edit_retired(records, identity, add).await
}

/// The record is deleted when its last fingerprint is.
pub(super) async fn edit_retired(
    records: &AdminRecords,
    identity: &str,
    change: impl Fn(&mut Vec<String>),
) -> Result<(), CommandError> {
    let change = |stored: Option<RetiredPasswords>| {
        let new = || RetiredPasswords { metadata: ObjectMeta::named(identity), fingerprints: Vec::new() };
        let mut retired = stored.unwrap_or_else(new);
        change(&mut retired.fingerprints);
        (!retired.fingerprints.is_empty()).then_some(retired)
    };
    records.edit(identity, change).await
}
