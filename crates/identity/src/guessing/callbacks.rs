//! Anyone can begin a login at a provider and come back with a made-up code, and each costs a call to that provider.

use crate::limits::{KeyedSemaphore, RecentValues};
use portcullis_providers::Verdict;
use std::time::Duration;
use tokio::time::timeout;

/// A caller may bring this many codes that are not accepted, with under five seconds between them. After that, its
/// codes are checked one at a time.
const FREE_CODES: u32 = 10;
const MAX_COUNT: u32 = 10 * FREE_CODES;
const MAX_WAIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct CallbackLimiter {
    unaccepted_codes: RecentValues<String, u32>,
    queues: KeyedSemaphore,
}

impl CallbackLimiter {
    /// Runs `check` when it is the turn of `caller`, or fails with the time to wait before the next attempt.
    pub async fn run<E>(
        &self,
        caller: String,
        check: impl Future<Output = Result<Verdict, E>>,
    ) -> Result<Result<Verdict, E>, Duration> {
        let add_to_count = |change| {
            let add = |count: Option<u32>| count.unwrap_or(0).saturating_add_signed(change).min(MAX_COUNT);
            self.unaccepted_codes.update(caller.clone(), add)
        };
        let _permit = if add_to_count(1) > FREE_CODES {
            Some(timeout(MAX_WAIT, self.queues.acquire(&caller)).await.map_err(|_| MAX_WAIT)?)
        } else {
            None
        };
        let verdict = check.await;
        // A success takes off one more than it added, so that a busy office recovers.
        add_to_count(if matches!(verdict, Ok(Verdict::Accepted(_))) { -2 } else { 0 });
        Ok(verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::future::join_all;
    use std::cell::Cell;

    #[tokio::test(start_paused = true)]
    async fn made_up_codes_keep_few_calls_open_form_no_long_queue_and_delay_no_other_caller() {
        let limiter = CallbackLimiter::default();
        let calls_at_provider = Cell::new(0);
        let hang = async || {
            calls_at_provider.set(calls_at_provider.get() + 1);
            std::future::pending::<Result<Verdict, ()>>().await
        };
        let mut flood = Box::pin(join_all((0..25).map(|_| limiter.run("stranger".into(), hang()))));
        assert!(futures::poll!(&mut flood).is_pending());
        assert_eq!(calls_at_provider.get(), FREE_CODES + 1);
        let other = limiter.run("other".into(), async { Ok::<_, ()>(Verdict::Refused) });
        assert_eq!(other.await, Ok(Ok(Verdict::Refused)));
        assert_eq!(limiter.run("stranger".into(), hang()).await, Err(MAX_WAIT));
    }
}
