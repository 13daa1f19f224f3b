//! Checks that the account, password, provider and client behind a token, a code or a cookie are still valid. Reviews,
//! grants and sweeps all use these checks.

use crate::accounts::lookup::{is_removed, is_retired};
use crate::provider::{Ending, LoginOrigin, ProviderHistory};
use crate::user_state;
use portcullis_api::oauth::OAuthClient;
use portcullis_api::user::User;
use portcullis_api::{Kind, names};
use portcullis_store::Index;

/// Why a login of `user_name` no longer counts, if it does not. `user` is the User of that name.
pub(crate) fn ending_of_login(
    index: &Index,
    history: &ProviderHistory,
    login: LoginOrigin<'_>,
    user_name: &str,
    user: Option<&User>,
    now: i64,
) -> Option<Ending> {
    if is_removed(index, user_name) {
        Some(Ending::AccountRemoved)
    } else if is_retired(index, login.identity, login.password_fingerprint) {
        Some(Ending::PasswordChanged)
    } else {
        user.and_then(|user| ending_by_state(index, login, user)).or_else(|| history.ending(login, user, now))
    }
}

fn ending_by_state(index: &Index, login: LoginOrigin<'_>, user: &User) -> Option<Ending> {
    if index.is_unreadable(Kind::UserState, &user.metadata.name) {
        return Some(Ending::StateUnreadable);
    }
    let state = user_state::of(index, user);
    if state.as_ref().is_some_and(|state| state.suspension.is_some()) {
        return Some(Ending::UserDisabled);
    }
    // A count that has gone down was restored from a backup, and says nothing good about this login either.
    (login.revocations != state.map_or(0, |state| state.revocations)).then_some(Ending::SessionsEnded)
}

/// Service accounts are not in the index, so they count as existing here. The sweep deletes the tokens of one that has
/// gone.
pub(crate) fn client_exists(index: &Index, name: &str, uid: &str) -> bool {
    names::service_account(name).is_some()
        || index.live::<OAuthClient>(name).is_some_and(|client| client.metadata.uid == uid)
}
