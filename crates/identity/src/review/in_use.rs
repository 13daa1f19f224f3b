//! A stream, a child token or a member can keep a session in use although nobody refreshes it.

use super::judge::is_overdue;
use crate::core::Core;
use crate::settings::Settings;
use portcullis_store::IndexedToken;
use std::sync::PoisonError;

/// Has the session's account asked about, which otherwise only a refresh does. Returns false once it has gone without a
/// refresh for too long. A token that is no session needs neither.
pub(crate) fn keep_session_in_use(core: &Core, settings: &Settings, token: &IndexedToken) -> bool {
    let now = core.now();
    let Some(renewal) = token.renewal.as_ref().filter(|renewal| renewal.has_lapsed(now)) else { return true };
    match token.outline.hub_login() {
        Some(login) => core.hub.keep_asking_about(&login.handle, now),
        None => {
            core.streaming_sessions.lock().unwrap_or_else(PoisonError::into_inner).insert(token.name().to_owned());
        }
    }
    !is_overdue(renewal, settings, now)
}
