//! Runs password hashes off the async threads, a bounded number at a time.

use crate::ProviderError;
use std::sync::Arc;
use tokio::sync::Semaphore;

const MAX_PENDING: usize = 512;

#[derive(Clone)]
pub struct HashPool {
    workers: Arc<Semaphore>,
    pending: Arc<Semaphore>,
}

impl HashPool {
    /// One worker for each core.
    pub fn for_this_machine() -> Self {
        Self::new(std::thread::available_parallelism().map_or(1, usize::from), MAX_PENDING)
    }

    fn new(workers: usize, pending: usize) -> Self {
        Self { workers: Arc::new(Semaphore::new(workers)), pending: Arc::new(Semaphore::new(pending)) }
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ProviderError> {
        let _place = self.pending.try_acquire().map_err(|_| ProviderError::Busy)?;
        let worker = self.workers.clone().acquire_owned().await.map_err(|_| ProviderError::Interrupted)?;
        // The job owns the permit: a client that hangs up must not free a worker that is still hashing.
        let holding_worker = move || (job(), worker).0;
        tokio::task::spawn_blocking(holding_worker).await.map_err(|_| ProviderError::Interrupted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::poll;

    #[tokio::test]
    async fn work_beyond_the_queue_is_refused_and_an_abandoned_job_keeps_its_worker() {
        let pool = HashPool::new(1, 2);
        let (release, released) = std::sync::mpsc::channel::<()>();
        let mut running = Box::pin(pool.run(move || released.recv()));
        let mut queued = Box::pin(pool.run(|| 2));
        assert!(poll!(&mut running).is_pending() && poll!(&mut queued).is_pending());
        assert_eq!(pool.run(|| 3).await, Err(ProviderError::Busy));

        drop(running);
        assert!(poll!(&mut queued).is_pending());
        release.send(()).unwrap();
        assert_eq!(queued.await, Ok(2));
    }
}
