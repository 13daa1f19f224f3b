//! Decides what an import makes of a person's state, of a grant and of the history. This module does no I/O.
//!
//! These records change as they are used: a code is spent, a person is suspended, a grant is ended. So an import may
//! take access away with them, but never turns one back.

use super::import::{Entries, find_live, share_an_identity};
use crate::chosen_passwords;
use crate::history::BATCH_PREFIX;
use crate::user_state::end_sessions;
use portcullis_api::Resource;
use portcullis_api::access_grant::{AccessGrant, GrantPhase};
use portcullis_api::history::{ChangeEntry, History, LoginEntry};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::User;
use portcullis_api::user_state::{Suspension, UserState};
use portcullis_pki::token::sha256_hex;
use serde_json::json;
use std::collections::BTreeSet;

/// What becomes of the source's state of one person.
#[derive(Debug, PartialEq)]
pub enum StateImport {
    Create(UserState),
    Unchanged,
    /// The state here differs, and stays.
    Keep,
    /// The state here stays, but takes a suspension that it has never had.
    Suspend(UserState),
    /// The name has a state here that did not come from the source's. Each field is what to write for that choice.
    Conflict {
        overwritten: Box<UserState>,
        kept: Option<Box<UserState>>,
    },
}

/// `here` is the state that the name has in this cluster. `was_here` says whether `given` itself has been here.
pub fn plan_state(given: &UserState, here: Option<&UserState>, was_here: bool, now: i64) -> StateImport {
    let mut given = given.clone();
    if was_here {
        // Each of these works once, and may have been used here since.
        given.invitation = None;
        given.recovery_codes.clear();
    }
    let Some(here) = here else { return StateImport::Create(given) };
    let is_same_record = here.metadata.uid == given.metadata.uid;
    let is_same_person = here.user_uid == given.user_uid || share_an_identity(&here.identities, &given.identities);
    let is_unknown_here =
        |suspension: &&Suspension| suspension.at.as_second() > here.enabled_at || (!is_same_record && !was_here);
    let suspension = given.suspension.as_ref().filter(is_unknown_here);
    let suspended = suspension.filter(|_| is_same_person && here.suspension.is_none()).map(|suspension| {
        let mut state = UserState { suspension: Some(suspension.clone()), ..here.clone() };
        end_sessions(&mut state, now.max(suspension.at.as_second()));
        state
    });
    if is_same_record || (is_same_person && was_here) {
        return match suspended {
            Some(state) => StateImport::Suspend(state),
            None if protects_alike(&given, here) => StateImport::Unchanged,
            None => StateImport::Keep,
        };
    }

    let mut kept = suspended.unwrap_or_else(|| here.clone());
    given.metadata.resource_version.clone_from(&here.metadata.resource_version);
    if is_same_person {
        given.suspension = given.suspension.or_else(|| here.suspension.clone());
        take_factors_if_none(&mut kept, &given);
        take_factors_if_none(&mut given, here);
        take_missing_passwords(&mut kept, &given);
    }
    take_missing_passwords(&mut given, here);
    // The two counts are unrelated, so a revoked token of either cluster could match the other's.
    given.revocations = given.revocations.max(here.revocations);
    end_sessions(&mut given, now);
    StateImport::Conflict { overwritten: Box::new(given), kept: (kept != *here).then(|| Box::new(kept)) }
}

/// Whichever state wins a conflict, a person who had a factor in either cluster still has one.
fn take_factors_if_none(winner: &mut UserState, loser: &UserState) {
    if winner.factors.is_empty() {
        winner.factors.clone_from(&loser.factors);
        winner.recovery_codes.clone_from(&loser.recovery_codes);
    }
}

/// If a chosen password were dropped, the line that it replaced would work again.
fn take_missing_passwords(winner: &mut UserState, loser: &UserState) {
    for password in &loser.passwords {
        if chosen_passwords::find(winner, &password.identity, &password.replaces).is_none() {
            winner.passwords.push(password.clone());
        }
    }
}

/// Compares what an admin would want to hear of, and not what changes at each login.
fn protects_alike(left: &UserState, right: &UserState) -> bool {
    left.suspension == right.suspension
        && left.passwords == right.passwords
        && left.factors.iter().map(|factor| &factor.id).eq(right.factors.iter().map(|factor| &factor.id))
}

/// Stands in for a state that cannot be read. Without it, its person would have lost their factors and any suspension.
pub fn in_place_of_damaged(user: &User) -> UserState {
    let reason = "their record in the backup was damaged; reset their password and factors before you enable them";
    UserState {
        metadata: ObjectMeta::named(&user.metadata.name),
        user_uid: user.metadata.uid.clone(),
        identities: user.identities.clone(),
        suspension: Some(Suspension { by: "import".to_owned(), reason: reason.to_owned(), ..Suspension::default() }),
        // No token has this count.
        revocations: u32::MAX / 2,
        ..UserState::default()
    }
}

/// Whether all of the holder's sessions have been ended since this token's login. `here` has the planned writes.
pub fn is_from_before_a_revocation(token: &OAuthAccessToken, here: &Entries) -> bool {
    let Some(user) = find_live::<User>(here, &token.user_name) else { return false };
    let state = find_live::<UserState>(here, &token.user_name).filter(|state| state.belongs_to(user));
    let (revocations, revoked_at) = state.map_or((0, 0), |state| (state.revocations, state.revoked_at));
    // Two clusters can each have come to the same count by a revocation of their own.
    token.source.revocations != revocations || token.metadata.created_second() < revoked_at
}

/// Returns the grant here with the source's end, if someone has ended or denied it there. It takes no other change.
pub fn ended_as_in_source(given: &AccessGrant, here: &AccessGrant) -> Option<AccessGrant> {
    let is_open_here = matches!(here.phase, GrantPhase::Pending | GrantPhase::Active);
    let is_closed_there = matches!(given.phase, GrantPhase::Denied | GrantPhase::Ended);
    (given.metadata.uid == here.metadata.uid && is_open_here && is_closed_there)
        .then(|| AccessGrant { metadata: here.metadata.clone(), ..given.clone() })
}

/// The entries of this cluster's history, whichever records they are in by now.
pub struct KnownHistory<'a> {
    here: &'a Entries,
    changes: BTreeSet<&'a ChangeEntry>,
    logins: BTreeSet<&'a LoginEntry>,
}

impl<'a> KnownHistory<'a> {
    pub fn of(here: &'a Entries) -> Self {
        let records = || here.values().filter_map(|entry| History::within(&entry.object));
        let changes = records().flat_map(|record| &record.changes).collect();
        Self { here, changes, logins: records().flat_map(|record| &record.logins).collect() }
    }

    /// Returns a new record with what this cluster lacks of `given`, or `None` if it lacks nothing. No record here is
    /// changed, because the replicas write those. They fold a batch into them later.
    pub fn record_to_add(&self, given: &History) -> Option<History> {
        let mut missing = given.clone();
        missing.changes.retain(|change| !self.changes.contains(change));
        missing.logins.retain(|login| !self.logins.contains(login));
        if find_live::<History>(self.here, &given.metadata.name).is_some() {
            let digest = sha256_hex(json!([missing.changes, missing.logins]).to_string().as_bytes());
            missing.metadata.name = format!("{BATCH_PREFIX}{digest}");
        }
        (!missing.changes.is_empty() || !missing.logins.is_empty()).then_some(missing)
    }
}
