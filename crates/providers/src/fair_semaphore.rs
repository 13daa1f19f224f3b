//! A semaphore with a bounded queue, in which the sources of requests take turns, and suspected guesses go last.
//!
//! Tokio's semaphore serves waiters in order of arrival, so one address's flood would delay everyone else's logins.

use portcullis_api::network::network_of;
use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::time::Instant;

/// What decides a request's place in a queue. The default is for work that no request has asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct QueueRank {
    /// How much the request looks like password guessing. The lowest goes first.
    pub suspicion: u32,
    pub source: Option<IpAddr>,
}

impl QueueRank {
    /// The rank of a request that checks no password, and so cannot be a guess.
    pub fn of(source: IpAddr) -> Self {
        Self { suspicion: 0, source: Some(network_of(source)) }
    }
}

#[derive(Clone)]
pub struct FairSemaphore(Arc<Mutex<State>>);

/// Waiters are served in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    suspicion: u32,
    /// Each source has one waiter in each round.
    round: u64,
    arrival: u64,
}

struct Waiter {
    rank: QueueRank,
    since: Instant,
    sender: oneshot::Sender<Permit>,
}

#[derive(Default)]
struct State {
    free_permits: usize,
    max_waiting: usize,
    arrivals: u64,
    current_round: u64,
    /// The round of each source's last waiter. A source is forgotten once that round has begun.
    last_rounds: HashMap<Option<IpAddr>, u64>,
    waiting: BTreeMap<Position, Waiter>,
}

/// Dropping a permit passes it to the next waiter.
pub struct Permit {
    /// `None` if dropping this value must not release anything.
    semaphore: Option<FairSemaphore>,
}

/// What a new waiter would find.
pub struct Backlog {
    /// How many would be served before it.
    pub ahead: usize,
    /// How long the first of those has waited.
    pub delay: Duration,
}

impl State {
    fn next_position(&self, rank: QueueRank) -> Position {
        let last_round = self.last_rounds.get(&rank.source).copied().unwrap_or(0);
        Position { suspicion: rank.suspicion, round: last_round.max(self.current_round) + 1, arrival: self.arrivals }
    }

    fn enqueue(&mut self, rank: QueueRank, sender: oneshot::Sender<Permit>) {
        let position = self.next_position(rank);
        self.arrivals += 1;
        self.last_rounds.insert(rank.source, position.round);
        self.waiting.insert(position, Waiter { rank, since: Instant::now(), sender });
        // A source gets back the turn of a waiter that is refused. Otherwise it would fall behind for good.
        if self.waiting.len() > self.max_waiting
            && let Some((_, refused)) = self.waiting.pop_last()
        {
            self.last_rounds.entry(refused.rank.source).and_modify(|round| *round -= 1);
        }
        if self.last_rounds.len() > 2 * self.max_waiting {
            self.last_rounds.retain(|_, round| *round > self.current_round);
        }
    }

    fn dequeue(&mut self) -> Option<Waiter> {
        let Some((position, waiter)) = self.waiting.pop_first() else {
            self.last_rounds.clear();
            return None;
        };
        self.current_round = self.current_round.max(position.round);
        Some(waiter)
    }
}

impl FairSemaphore {
    pub fn new(permits: usize, max_waiting: usize) -> Self {
        Self(Arc::new(Mutex::new(State { free_permits: permits, max_waiting, ..State::default() })))
    }

    /// Waits for a permit. When the queue overflows, the waiter that would be served last gets `None`, whether that is the
    /// new waiter or an earlier one.
    pub async fn acquire(&self, rank: QueueRank) -> Option<Permit> {
        let receiver = {
            let mut state = self.state();
            if state.free_permits > 0 {
                state.free_permits -= 1;
                return Some(Permit { semaphore: Some(self.clone()) });
            }
            let (sender, receiver) = oneshot::channel();
            state.enqueue(rank, sender);
            receiver
        };
        receiver.await.ok()
    }

    pub fn has_waiters(&self) -> bool {
        !self.state().waiting.is_empty()
    }

    pub fn backlog(&self, rank: QueueRank) -> Backlog {
        let state = self.state();
        let delay = state.waiting.values().next().map(|first| first.since.elapsed()).unwrap_or_default();
        Backlog { ahead: state.waiting.range(..state.next_position(rank)).count(), delay }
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
            let Some(waiter) = state.dequeue() else {
                state.free_permits += 1;
                return;
            };
            drop(state);
            match waiter.sender.send(Self { semaphore: Some(semaphore.clone()) }) {
                Ok(()) => return,
                // That waiter has given up. This loop tries the next one, so the returned permit must not do so too.
                Err(mut returned) => returned.semaphore = None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::future::join_all;
    use std::cell::RefCell;

    fn from(number: u8) -> QueueRank {
        QueueRank::of([192, 0, 2, number].into())
    }

    /// Queues one request for each of `sources` while the only permit is taken. Returns them as they were served.
    async fn served(max_waiting: usize, sources: &[u8]) -> Vec<u8> {
        let semaphore = FairSemaphore::new(1, max_waiting);
        let held = semaphore.acquire(from(0)).await;
        let order = RefCell::new(Vec::new());
        let request = async |&source: &u8| {
            if semaphore.acquire(from(source)).await.is_some() {
                order.borrow_mut().push(source);
            }
        };
        tokio::join!(biased; join_all(sources.iter().map(request)), async { drop(held) });
        order.into_inner()
    }

    #[tokio::test]
    async fn sources_take_turns_and_the_one_that_asks_most_makes_room() {
        assert_eq!(served(10, &[1, 1, 1, 1, 2, 2, 3]).await, [1, 2, 3, 1, 2, 1, 1]);
        assert_eq!(served(4, &[1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1]).await, [1, 2, 1, 2]);
    }

    #[tokio::test]
    async fn an_office_behind_one_address_gets_the_whole_queue_when_nobody_else_wants_it() {
        assert_eq!(served(20, &[1; 21]).await.len(), 20);
    }

    #[tokio::test]
    async fn refused_sources_are_forgotten() {
        let semaphore = FairSemaphore::new(0, 4);
        let mut waiters: Vec<_> = (0..=255).map(|number| Box::pin(semaphore.acquire(from(number)))).collect();
        for waiter in &mut waiters {
            drop(futures::poll!(waiter));
        }
        assert!(semaphore.state().last_rounds.len() <= 8);
        assert_eq!(semaphore.backlog(from(200)).ahead, 4);
    }
}
