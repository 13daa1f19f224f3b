//! A semaphore with a bounded queue, in which the waiter with the lowest rank goes first.
//!
//! Tokio's semaphore serves waiters in order of arrival, so a flood of guessed passwords would delay real logins.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::oneshot;

#[derive(Clone)]
pub(crate) struct PrioritySemaphore(Arc<Mutex<State>>);

struct State {
    free_permits: usize,
    max_waiting: usize,
    /// Counts the waiters so far, so that those of equal rank keep their order.
    arrivals: u64,
    /// The key is the waiter's rank and its number in `arrivals`.
    waiting: BTreeMap<(u32, u64), oneshot::Sender<Permit>>,
}

/// Dropping a permit passes it to the next waiter.
pub(crate) struct Permit {
    /// `None` if dropping this value must not release anything.
    semaphore: Option<PrioritySemaphore>,
}

impl PrioritySemaphore {
    pub fn new(permits: usize, max_waiting: usize) -> Self {
        let state = State { free_permits: permits, max_waiting, arrivals: 0, waiting: BTreeMap::new() };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Waits for a permit. When the queue overflows, the waiter with the highest rank gets `None`, whether that is the
    /// new waiter or an earlier one.
    pub async fn acquire(&self, rank: u32) -> Option<Permit> {
        let (sender, receiver) = oneshot::channel();
        {
            let mut state = self.state();
            if state.free_permits > 0 {
                state.free_permits -= 1;
                return Some(Permit { semaphore: Some(self.clone()) });
            }
            state.arrivals += 1;
            let position = (rank, state.arrivals);
            state.waiting.insert(position, sender);
            if state.waiting.len() > state.max_waiting {
                state.waiting.pop_last();
            }
        }
        receiver.await.ok()
    }

    pub fn has_waiters(&self) -> bool {
        !self.state().waiting.is_empty()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let Some(semaphore) = self.semaphore.take() else { return };
        loop {
            let mut state = semaphore.state();
            let Some((_, waiter)) = state.waiting.pop_first() else {
                state.free_permits += 1;
                return;
            };
            drop(state);
            match waiter.send(Self { semaphore: Some(semaphore.clone()) }) {
                Ok(()) => return,
                // That waiter has given up. This loop tries the next one, so the returned permit must not do so too.
                Err(mut returned) => returned.semaphore = None,
            }
        }
    }
}
