//! Limits what a slow provider can cost: how many logins run at once, how many wait, and how long each may take.

use crate::contract::{Pending, ProviderError};
use crate::fair_semaphore::{FairSemaphore, QueueRank};
use std::time::Duration;
use tokio::time::timeout;

const MAX_IN_FLIGHT: usize = 32;
const MAX_WAITING: usize = 128;
const MAX_WAIT: Duration = Duration::from_secs(5);
const LOGIN_DEADLINE: Duration = Duration::from_secs(20);
const PROBE_DEADLINE: Duration = Duration::from_secs(5);

pub(super) struct Limiter {
    in_flight: FairSemaphore,
    /// The server's address, for error messages.
    server: String,
}

impl Limiter {
    pub fn new(server: String) -> Self {
        Self { in_flight: FairSemaphore::new(MAX_IN_FLIGHT, MAX_WAITING), server }
    }

    /// Runs a login or a recheck once there is room for it.
    pub fn run<'a, T>(
        &'a self,
        queue_rank: QueueRank,
        work: impl Future<Output = Result<T, String>> + Send + 'a,
    ) -> Pending<'a, T> {
        Box::pin(async move {
            let Ok(Some(_permit)) = timeout(MAX_WAIT, self.in_flight.acquire(queue_rank)).await else {
                return Err(ProviderError::Busy);
            };
            self.with_deadline(LOGIN_DEADLINE, work).await
        })
    }

    /// Runs a probe at once. It does not queue, so that a flood of logins cannot make the provider look down.
    pub fn run_probe<'a>(&'a self, work: impl Future<Output = Result<(), String>> + Send + 'a) -> Pending<'a, ()> {
        Box::pin(self.with_deadline(PROBE_DEADLINE, work))
    }

    async fn with_deadline<T>(
        &self,
        deadline: Duration,
        work: impl Future<Output = Result<T, String>>,
    ) -> Result<T, ProviderError> {
        let result = match timeout(deadline, work).await {
            Ok(result) => result,
            Err(_) => Err(format!("{} did not answer within {} s", self.server, deadline.as_secs())),
        };
        result.map_err(ProviderError::Failed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::future::join_all;
    use futures::poll;

    #[tokio::test]
    async fn logins_at_a_hanging_provider_do_not_pile_up() {
        let limiter = Limiter::new("here".into());
        let mut hanging: Vec<Pending<'_, ()>> = (0..MAX_IN_FLIGHT + MAX_WAITING)
            .map(|_| limiter.run(QueueRank::default(), std::future::pending()))
            .collect();
        for login in &mut hanging {
            assert!(poll!(login).is_pending());
        }
        assert_eq!(limiter.run(QueueRank::default(), async { Ok(()) }).await, Err(ProviderError::Busy));
        assert_eq!(limiter.run_probe(async { Ok(()) }).await, Ok(()));
        drop(hanging);
        assert_eq!(limiter.run(QueueRank::default(), async { Ok(()) }).await, Ok(()));
    }

    async fn answer_after(milliseconds: u64) -> Result<(), String> {
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
        Ok(())
    }

    /// Starts `count` logins at once, which each take this long. Returns how many succeed.
    async fn successes(count: usize, milliseconds: u64) -> usize {
        let limiter = Limiter::new("here".into());
        let logins = (0..count).map(|_| limiter.run(QueueRank::default(), answer_after(milliseconds)));
        join_all(logins).await.iter().filter(|outcome| outcome.is_ok()).count()
    }

    #[tokio::test(start_paused = true)]
    async fn beside_32_logins_another_128_can_wait_for_5_seconds() {
        assert_eq!(successes(33, 4_990).await, 33);
        assert_eq!(successes(33, 5_010).await, 32);
        assert_eq!(successes(161, 10).await, 160);
    }

    #[tokio::test(start_paused = true)]
    async fn a_login_may_take_20_seconds_and_a_probe_5() {
        assert_eq!(successes(1, 19_990).await, 1);
        assert_eq!(successes(1, 20_010).await, 0);
        let limiter = Limiter::new("here".into());
        assert!(limiter.run_probe(answer_after(4_990)).await.is_ok());
        assert!(limiter.run_probe(answer_after(5_010)).await.is_err());
    }
}
