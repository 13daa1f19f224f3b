//! Computes password hashes off the async threads, a limited number at a time.

use crate::contract::ProviderError;
use crate::fair_semaphore::{FairSemaphore, Permit, QueueRank};

const MAX_WAITING: usize = 512;

#[derive(Clone)]
pub struct HashPool(FairSemaphore);

/// Permission to compute one hash.
pub(crate) struct Worker(Permit);

impl HashPool {
    /// Makes a pool with one worker for each core.
    pub fn for_this_machine() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self::new(cores, MAX_WAITING)
    }

    pub(crate) fn new(workers: usize, max_waiting: usize) -> Self {
        Self(FairSemaphore::new(workers, max_waiting))
    }

    /// Waits for a free worker. If too many are waiting, the last in the queue fails with [`ProviderError::Busy`].
    pub(crate) async fn worker(&self, queue_rank: QueueRank) -> Result<Worker, ProviderError> {
        self.0.acquire(queue_rank).await.map(Worker).ok_or(ProviderError::Busy)
    }

    pub(crate) fn has_waiters(&self) -> bool {
        self.0.has_waiters()
    }
}

impl Worker {
    pub async fn run<T: Send + 'static>(self, job: impl FnOnce() -> T + Send + 'static) -> Result<T, ProviderError> {
        let Self(permit) = self;
        // The blocking task owns the permit, so a client that hangs up does not free a worker that is still hashing.
        let task = tokio::task::spawn_blocking(move || {
            let result = job();
            drop(permit);
            result
        });
        task.await.map_err(|_| ProviderError::Interrupted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::poll;

    #[tokio::test]
    async fn an_abandoned_job_keeps_its_worker() {
        let pool = HashPool::new(1, 1);
        let (release, released) = std::sync::mpsc::channel::<()>();
        let mut running = Box::pin(pool.worker(QueueRank::default()).await.unwrap().run(move || released.recv()));
        let mut queued = Box::pin(pool.worker(QueueRank::default()));
        assert!(poll!(&mut running).is_pending() && poll!(&mut queued).is_pending());
        assert_eq!(pool.worker(QueueRank::default()).await.err(), Some(ProviderError::Busy));

        drop(running);
        assert!(poll!(&mut queued).is_pending());
        release.send(()).unwrap();
        assert!(queued.await.is_ok());
    }

    #[tokio::test]
    async fn the_least_suspect_goes_first_and_the_most_suspect_makes_room() {
        let pool = HashPool::new(1, 3);
        let held = pool.worker(QueueRank::default()).await.unwrap();
        let [mut worst, mut suspect, mut gone, mut innocent] =
            [9, 5, 0, 1].map(|suspicion| Box::pin(pool.worker(QueueRank { suspicion, source: None })));
        for waiter in [&mut worst, &mut suspect, &mut gone, &mut innocent] {
            assert!(poll!(waiter).is_pending());
        }
        assert_eq!(worst.await.err(), Some(ProviderError::Busy));
        drop((gone, held));
        let first = innocent.await.unwrap();
        assert!(poll!(&mut suspect).is_pending());
        drop(first);
        assert!(suspect.await.is_ok());
    }
}
