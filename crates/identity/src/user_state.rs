//! Reads and changes what is kept about a person beside their User.

use crate::core::Core;
use crate::error::Error;
use portcullis_api::bundle::HELD_BACK;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::user::User;
use portcullis_api::user_state::UserState;
use portcullis_store::{Error as StoreError, Index};
use std::sync::Arc;

const ATTEMPTS: usize = 10;

/// Returns `None` if the person has none. What the last holder of their name has left is not theirs.
pub(crate) fn of(index: &Index, user: &User) -> Option<Arc<UserState>> {
    index.live::<UserState>(&user.metadata.name).filter(|state| state.belongs_to(user))
}

pub(crate) fn revocations(index: &Index, user: &User) -> u32 {
    of(index, user).map_or(0, |state| state.revocations)
}

pub(crate) fn has_factor(index: &Index, user: &User) -> bool {
    of(index, user).is_some_and(|state| !state.factors.is_empty())
}

pub(crate) fn is_disabled(index: &Index, user: &User) -> bool {
    of(index, user).is_some_and(|state| state.suspension.is_some())
}

/// Ends every token, code and cookie that the person has.
pub(crate) fn end_sessions(state: &mut UserState, now: i64) {
    state.revocations = state.revocations.wrapping_add(1);
    state.revoked_at = now;
}

/// Stores what `change` makes of the person's state, and returns its result once the index shows that.
///
/// `change` runs again whenever someone else has written first, so its result holds across all replicas. If it fails,
/// nothing is stored. The usual case is one write and no read.
pub(crate) async fn edit<T>(
    core: &Core,
    user: &User,
    change: impl Fn(&mut UserState) -> Result<T, Error>,
) -> Result<T, Error> {
    let name = &user.metadata.name;
    let _lock = core.user_locks.acquire(name).await;
    let mut stored = core.store.index()?.live::<UserState>(name);
    for attempt in 0..ATTEMPTS {
        let before = starting_point(stored.as_deref(), user);
        let mut state = before.clone();
        let outcome = change(&mut state);
        if outcome.is_ok() && state != before {
            // An old replica reads no state, so it would let the person past whatever this one says.
            if stored.is_none() && core.settings()?.bundle.has_old_replicas() {
                return Err(Error::Conflict(HELD_BACK.to_owned()));
            }
            let written =
                if stored.is_some() { core.store.update(state).await } else { core.store.create(state).await };
            match written {
                Ok(written) => {
                    core.store.wait_for_write(&written).await;
                    return outcome;
                }
                Err(error) if error.is_lost_race() => {}
                Err(error) => return Err(error.into()),
            }
        } else if attempt > 0 {
            // No write has shown that the index was current, so only a result from a fresh read is believed.
            return outcome;
        }
        stored = core.store.fetch(name).await?;
    }
    Err(StoreError::Conflict.into())
}

fn starting_point(stored: Option<&UserState>, user: &User) -> UserState {
    let state = match stored {
        Some(stored) if stored.belongs_to(user) => stored.clone(),
        // A chosen password belongs to its account. If it were dropped, the one that it replaced would work again.
        Some(stored) => {
            UserState { metadata: stored.metadata.clone(), passwords: stored.passwords.clone(), ..UserState::default() }
        }
        None => UserState { metadata: ObjectMeta::named(&user.metadata.name), ..UserState::default() },
    };
    UserState { user_uid: user.metadata.uid.clone(), identities: user.identities.clone(), ..state }
}
