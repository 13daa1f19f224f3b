//! The lock around the index.
//!
//! A writer that waits holds up new readers, so that no flood of reads can delay a revocation. With an ordinary lock, a
//! thread that read twice would then wait for the writer, which waits for that thread, and the replica would stop.

use crate::index::Index;
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::cell::Cell;
use std::ops::Deref;

thread_local! {
    /// A guard cannot move to another thread, so this count is exact.
    static GUARDS_HELD: Cell<usize> = const { Cell::new(0) };
}

#[derive(Default)]
pub(crate) struct IndexLock(RwLock<Index>);

impl IndexLock {
    /// If this thread holds a guard already, it does not queue behind a waiting writer.
    pub fn read(&self) -> IndexGuard<'_> {
        let guards_held = GUARDS_HELD.get();
        let guard = if guards_held > 0 { self.0.read_recursive() } else { self.0.read() };
        GUARDS_HELD.set(guards_held + 1);
        IndexGuard(guard)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, Index> {
        self.0.write()
    }
}

/// The index does not change while this is held.
pub struct IndexGuard<'a>(RwLockReadGuard<'a, Index>);

impl Deref for IndexGuard<'_> {
    type Target = Index;

    fn deref(&self) -> &Index {
        &self.0
    }
}

impl Drop for IndexGuard<'_> {
    fn drop(&mut self) {
        GUARDS_HELD.set(GUARDS_HELD.get() - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::{Arc, mpsc};
    use std::thread;
    use std::time::Duration;

    /// Returns once the writer waits. It will move the index to revision 7.
    fn start_writer(lock: &Arc<IndexLock>) {
        let for_writer = lock.clone();
        thread::spawn(move || for_writer.write().advance(7));
        while lock.0.try_read().is_some() {
            thread::yield_now();
        }
    }

    #[test]
    fn a_thread_that_is_reading_can_read_again_while_a_writer_waits() {
        let (sender, revisions) = mpsc::channel();
        thread::spawn(move || {
            let lock = Arc::<IndexLock>::default();
            let first = lock.read();
            start_writer(&lock);
            let during = lock.read().revision();
            drop(first);
            sender.send([during, lock.read().revision()]).unwrap();
        });
        assert_eq!(revisions.recv_timeout(Duration::from_secs(60)), Ok([0, 7]));
    }

    #[test]
    fn a_thread_that_has_stopped_reading_waits_its_turn_behind_a_writer() {
        let lock = Arc::<IndexLock>::default();
        drop([lock.read(), lock.read()]);
        let (sender, is_holding) = mpsc::channel();
        let for_holder = lock.clone();
        thread::spawn(move || {
            let _held = for_holder.read();
            start_writer(&for_holder);
            sender.send(()).unwrap();
            thread::sleep(Duration::from_millis(200));
        });
        is_holding.recv().unwrap();
        assert_eq!(lock.read().revision(), 7);
    }
}
