//! The history's newest entries, which wait in memory so that many are stored in one write.

use crate::audit::{Decision, Event, Line};
use portcullis_api::history::{ChangeEntry, LoginEntry};
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) const LOGINS_PER_USER: usize = 10;
/// While the store is down, few changes can be made, so this is reached only if it refuses nothing but the history.
const MAX_WAITING_CHANGES: usize = 10_000;

#[derive(Default)]
pub(crate) struct HistoryBuffer(Mutex<Waiting>);

#[derive(Default)]
pub(crate) struct Waiting {
    pub changes: VecDeque<ChangeEntry>,
    pub logins_by_user: BTreeMap<Box<str>, VecDeque<LoginEntry>>,
}

impl HistoryBuffer {
    /// Only what was allowed is kept, so a stranger cannot add to the history.
    pub fn note(&self, Line { time, event, decision, facts }: &Line<'_>) {
        match (event, decision) {
            (Event::Change(_), Decision::Allow) => {
                let mut waiting = self.lock();
                if waiting.changes.len() < MAX_WAITING_CHANGES {
                    waiting.changes.push_back(ChangeEntry {
                        time: *time,
                        event: event.as_str().into(),
                        actor: facts.actor.into(),
                        user: facts.user.into(),
                        group: facts.group.into(),
                        grant: facts.grant.into(),
                        detail: facts.detail.into(),
                    });
                }
            }
            (Event::Login, Decision::Allow) => {
                let method = match facts.factor {
                    "" => facts.method.into(),
                    factor => format!("{}+{factor}", facts.method).into(),
                };
                let (user, provider) = (facts.user.into(), facts.provider.into());
                let mut waiting = self.lock();
                let logins = waiting.logins_by_user.entry(facts.user.into()).or_default();
                if logins.len() == LOGINS_PER_USER {
                    logins.pop_front();
                }
                logins.push_back(LoginEntry { time: *time, user, provider, method, source: facts.source });
            }
            _ => {}
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
