//! Which members a replica hears from. This is kept in memory, so that a hub at rest writes nothing.
//!
//! Each replica hears only some members. The operator asks them all, and publishes the union when it changes.

use super::Call;
use super::joined_members;
use crate::context::Context;
use crate::core::Core;
use crate::error::{Error, Limit};
use crate::limits::{KeyedRateLimiter, RateLimiter};
use portcullis_api::clusters::{Member, MemberPhase, MemberState};
use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::Instant;

const LOGINS_PER_SECOND: NonZeroU32 = NonZeroU32::new(50).unwrap();
const LOGIN_BURST: NonZeroU32 = NonZeroU32::new(500).unwrap();
/// A member's replica starts at most five polls a second, and sends a report at most every two seconds.
const POLLS_PER_SECOND: NonZeroU32 = NonZeroU32::new(30).unwrap();
const POLL_BURST: NonZeroU32 = NonZeroU32::new(100).unwrap();
const REPORTS_READ_PER_SECOND: NonZeroU32 = NonZeroU32::new(1).unwrap();
const REPORTS_READ_BURST: NonZeroU32 = NonZeroU32::new(40).unwrap();
const REPORTS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(6).unwrap();
const REPORT_BURST: NonZeroU32 = NonZeroU32::new(30).unwrap();
const LOOKUPS_PER_SECOND: NonZeroU32 = NonZeroU32::new(20).unwrap();
const LOOKUP_BURST: NonZeroU32 = NonZeroU32::new(100).unwrap();
/// Each of a member's replicas has one poll open.
const MAX_OPEN_POLLS: usize = 32;
/// A member that is well starts its next poll within this time.
const MAX_SILENCE: Duration = Duration::from_secs(8);
/// What the operator has published counts only if it has asked this replica within this time.
const OPERATOR_SILENCE: Duration = Duration::from_secs(45);

pub(crate) struct Members {
    logins: KeyedRateLimiter,
    polls_begun: KeyedRateLimiter,
    reports_read: KeyedRateLimiter,
    /// A report that has changed is a large write.
    pub(super) reports: KeyedRateLimiter,
    /// A credential that the index lacks costs the cluster a read.
    pub(super) lookups: RateLimiter,
    /// The keys are the hashes of credentials, so that a later member of the same name starts afresh.
    polls: Mutex<HashMap<String, Polls>>,
    operator_asked_at: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Polls {
    open: usize,
    last_closed: Option<Instant>,
}

impl Polls {
    fn are_recent(&self) -> bool {
        self.open > 0 || self.last_closed.is_some_and(|at| at.elapsed() < MAX_SILENCE)
    }
}

impl Default for Members {
    fn default() -> Self {
        Self {
            logins: KeyedRateLimiter::new(LOGINS_PER_SECOND, LOGIN_BURST),
            polls_begun: KeyedRateLimiter::new(POLLS_PER_SECOND, POLL_BURST),
            reports_read: KeyedRateLimiter::new(REPORTS_READ_PER_SECOND, REPORTS_READ_BURST),
            reports: KeyedRateLimiter::per_minute(REPORTS_PER_MINUTE, REPORT_BURST),
            lookups: RateLimiter::new(LOOKUPS_PER_SECOND, LOOKUP_BURST),
            polls: Mutex::default(),
            operator_asked_at: Mutex::default(),
        }
    }
}

impl Members {
    pub(super) fn allowance(&self, call: Call) -> &KeyedRateLimiter {
        match call {
            Call::Poll => &self.polls_begun,
            Call::Login => &self.logins,
            Call::Report => &self.reports_read,
        }
    }

    fn polls(&self) -> MutexGuard<'_, HashMap<String, Polls>> {
        self.polls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn operator_asked_at(&self) -> MutexGuard<'_, Option<Instant>> {
        self.operator_asked_at.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The poll counts as open until the result is dropped.
    pub(super) fn open_poll<'a>(&'a self, member: &'a Member) -> Result<impl Sized + 'a, Error> {
        let key = member.credential_hash.expose();
        let mut all = self.polls();
        let polls = all.entry(key.to_owned()).or_default();
        if polls.open >= MAX_OPEN_POLLS {
            return Err(Error::RateLimited { limit: Limit::MemberCalls, wait: Duration::ZERO });
        }
        polls.open += 1;
        Ok(scopeguard::guard((), move |()| {
            if let Some(polls) = self.polls().get_mut(key) {
                polls.open -= 1;
                polls.last_closed = Some(Instant::now());
            }
        }))
    }

    fn hears(&self, member: &Member) -> bool {
        self.polls().get(member.credential_hash.expose()).is_some_and(Polls::are_recent)
    }
}

/// Tells the operator whether this replica hears from each member.
pub fn members_heard(core: &Core) -> BTreeMap<String, bool> {
    *core.members.operator_asked_at() = Some(Instant::now());
    core.members.polls().retain(|_, polls| polls.are_recent());
    let index = core.store.last_known_index();
    joined_members(&index).map(|member| (member.metadata.name.clone(), core.members.hears(&member))).collect()
}

/// The state of each of `members`, in order.
pub(crate) async fn states_of(context: &Context, members: &[Arc<Member>]) -> Vec<MemberState> {
    let core = &context.core;
    let operator_runs = core.members.operator_asked_at().is_some_and(|at| at.elapsed() < OPERATOR_SILENCE);
    let mut published = HashMap::new();
    if operator_runs && !members.is_empty() {
        let statuses = core.cluster.member_statuses().await.unwrap_or_default();
        published.extend(statuses.into_iter().map(|status| (status.name, status.connected)));
    }
    let state_of = |member: &Arc<Member>| match (member.phase, published.get(&member.metadata.name)) {
        (MemberPhase::Invited, _) if context.now() < member.invitation_expires_at => MemberState::Invited,
        (MemberPhase::Invited, _) => MemberState::InvitationExpired,
        _ if core.members.hears(member) => MemberState::Connected,
        (_, Some(true)) => MemberState::Connected,
        (_, Some(false)) => MemberState::Disconnected,
        (_, None) => MemberState::Unknown,
    };
    members.iter().map(state_of).collect()
}
