//! Runs password hashes off the async threads, a bounded number at a time, and the least suspect first.

use crate::ProviderError;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::oneshot;

const MAX_WAITING: usize = 512;

#[derive(Clone)]
pub struct HashPool(Arc<Mutex<Queue>>);

struct Queue {
    idle_workers: usize,
    room: usize,
    arrivals: u64,
    /// By suspicion, and then by arrival.
    waiting: BTreeMap<(u32, u64), oneshot::Sender<Worker>>,
}

/// The right to hash. Dropping it hands that on.
pub(crate) struct Worker(Option<HashPool>);

impl HashPool {
    /// One worker for each core.
    pub fn for_this_machine() -> Self {
        Self::new(std::thread::available_parallelism().map_or(1, usize::from), MAX_WAITING)
    }

    pub(crate) fn new(idle_workers: usize, room: usize) -> Self {
        Self(Arc::new(Mutex::new(Queue { idle_workers, room, arrivals: 0, waiting: BTreeMap::new() })))
    }

    /// A full queue turns away its most suspect member, who may be the newcomer.
    pub(crate) async fn worker(&self, suspicion: u32) -> Result<Worker, ProviderError> {
        let (sender, turn) = oneshot::channel();
        {
            let mut queue = self.queue();
            if queue.idle_workers > 0 {
                queue.idle_workers -= 1;
                return Ok(Worker(Some(self.clone())));
            }
            queue.arrivals += 1;
            let place = (suspicion, queue.arrivals);
            queue.waiting.insert(place, sender);
            if queue.waiting.len() > queue.room {
                queue.waiting.pop_last();
            }
        }
        turn.await.map_err(|_| ProviderError::Busy)
    }

    pub(crate) fn is_contended(&self) -> bool {
        !self.queue().waiting.is_empty()
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Worker {
    pub async fn run<T: Send + 'static>(self, job: impl FnOnce() -> T + Send + 'static) -> Result<T, ProviderError> {
        // The job owns the worker: a client that hangs up must not free one that is still hashing.
        tokio::task::spawn_blocking(move || (job(), self).0).await.map_err(|_| ProviderError::Interrupted)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let Some(pool) = self.0.take() else { return };
        loop {
            let mut queue = pool.queue();
            let Some((_, next)) = queue.waiting.pop_first() else {
                queue.idle_workers += 1;
                return;
            };
            drop(queue);
            match next.send(Self(Some(pool.clone()))) {
                Ok(()) => return,
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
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
        let mut running = Box::pin(pool.worker(0).await.unwrap().run(move || released.recv()));
        let mut queued = Box::pin(pool.worker(0));
        assert!(poll!(&mut running).is_pending() && poll!(&mut queued).is_pending());
        assert_eq!(pool.worker(0).await.err(), Some(ProviderError::Busy));

        drop(running);
        assert!(poll!(&mut queued).is_pending());
        release.send(()).unwrap();
        assert!(queued.await.is_ok());
    }

    #[tokio::test]
    async fn the_least_suspect_goes_first_and_the_most_suspect_makes_room() {
        let pool = HashPool::new(1, 3);
        let held = pool.worker(0).await.unwrap();
        let [mut worst, mut suspect, mut gone, mut innocent] = [9, 5, 0, 1].map(|rank| Box::pin(pool.worker(rank)));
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
