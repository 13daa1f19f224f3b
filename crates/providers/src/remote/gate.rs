//! Bounds what a slow provider can cost: logins in flight, logins waiting, and the time of each.

use crate::{HashPool, Pending, ProviderError};
use std::time::Duration;
use tokio::time::timeout;

const MAX_IN_FLIGHT: usize = 32;
const MAX_WAITING: usize = 128;
const MAX_WAIT: Duration = Duration::from_secs(5);
const LOGIN_DEADLINE: Duration = Duration::from_secs(20);
const PROBE_DEADLINE: Duration = Duration::from_secs(5);

pub(crate) struct Gate {
    turns: HashPool,
    /// The server, for messages.
    place: String,
}

impl Gate {
    pub fn new(place: String) -> Self {
        Self { turns: HashPool::new(MAX_IN_FLIGHT, MAX_WAITING), place }
    }

    pub fn login<'a, T>(
        &'a self,
        suspicion: u32,
        work: impl Future<Output = Result<T, String>> + Send + 'a,
    ) -> Pending<'a, T> {
        Box::pin(async move {
            let _turn = timeout(MAX_WAIT, self.turns.worker(suspicion)).await.map_err(|_| ProviderError::Busy)??;
            self.within(LOGIN_DEADLINE, work).await
        })
    }

    /// Takes no turn, so that a flood of logins does not make a provider look down.
    pub fn probe<'a>(&'a self, work: impl Future<Output = Result<(), String>> + Send + 'a) -> Pending<'a, ()> {
        Box::pin(self.within(PROBE_DEADLINE, work))
    }

    async fn within<T>(
        &self,
        deadline: Duration,
        work: impl Future<Output = Result<T, String>>,
    ) -> Result<T, ProviderError> {
        let late = |_| format!("{} did not answer within {} s", self.place, deadline.as_secs());
        Ok(timeout(deadline, work).await.map_err(late)??)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::poll;

    #[tokio::test]
    async fn logins_at_a_hanging_provider_do_not_pile_up() {
        let gate = Gate::new("here".into());
        let mut hanging: Vec<Pending<'_, ()>> =
            (0..MAX_IN_FLIGHT + MAX_WAITING).map(|_| gate.login(0, std::future::pending())).collect();
        for login in &mut hanging {
            assert!(poll!(login).is_pending());
        }
        assert_eq!(gate.login(0, async { Ok(()) }).await, Err(ProviderError::Busy));
        assert_eq!(gate.probe(async { Ok(()) }).await, Ok(()));
        drop(hanging);
        assert_eq!(gate.login(0, async { Ok(()) }).await, Ok(()));
    }
}
