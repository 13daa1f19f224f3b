//! The passwords that people set for their own accounts in a password file.
//!
//! Replicas may not write to the file, and an admin's tools may keep writing it. So a chosen password is kept in the
//! person's state, and stands in for one version of the account's line.

use crate::accounts::admin::check_new_password;
use crate::error::Error;
use crate::outage::Outage;
use crate::settings::Settings;
use crate::user_state;
use portcullis_api::names::decode_account;
use portcullis_api::user_state::{ChosenPassword, UserState};
use portcullis_api::{Kind, Secret};
use portcullis_store::Index;

/// The hash that counts in place of the line with this fingerprint, if one does. An empty hash matches no password.
pub(crate) fn hash_in_place_of(index: &Index, identity: &str, fingerprint: &str) -> Option<Secret> {
    let mut hashes =
        index.states_with(identity).filter_map(|state| Some(find(&state, identity, fingerprint)?.hash.clone()));
    let first = hashes.next();
    let account = identity.split_once(':').map_or("", |(_, account)| account);
    // If an admin has moved the Identity to another User, two states can have a password, and neither is known to be
    // the later one.
    if hashes.next().is_some() || index.is_unreadable(Kind::UserState, account) {
        Some(Secret::default())
    } else {
        first
    }
}

pub(crate) fn find<'a>(state: &'a UserState, identity: &str, fingerprint: &str) -> Option<&'a ChosenPassword> {
    state.passwords.iter().find(|password| password.identity == identity && password.replaces == fingerprint)
}

/// The Identity of the person's account that is waiting for an invitation to set its password, if one is.
pub(crate) fn awaited<'a>(state: &'a UserState, settings: &Settings) -> Option<&'a ChosenPassword> {
    state.passwords.iter().find(|password| {
        password.hash.is_empty()
            && settings.history.password_of(&password.identity).as_ref() == Some(&password.replaces)
    })
}

/// Checks a new password against the rules, and hashes it.
pub(crate) async fn hash(settings: &Settings, identity: &str, password: &Secret) -> Result<Secret, Error> {
    let account = decode_account(identity.split_once(':').map_or("", |(_, account)| account));
    check_new_password(&account, password.expose()).map_err(|fault| Error::Malformed(fault.to_string()))?;
    let accounts = settings.provider_of(identity).and_then(|provider| provider.upstream.local_accounts());
    Ok(accounts.ok_or(Outage::Unconfigured)?.hash(password).await.map_err(Outage::from)?)
}

/// Access ends with the password that it came from, so this ends every session.
pub(crate) fn set(state: &mut UserState, password: ChosenPassword, now: i64) {
    state.passwords.retain(|earlier| earlier.identity != password.identity);
    state.passwords.push(password);
    // Whoever guessed at the codes had the old password.
    state.wrong_codes = 0;
    user_state::end_sessions(state, now);
}
