//! The uses of tokens that have yet to move their inactivity deadlines forward in the store.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TokenUse {
    /// Seconds since the epoch.
    pub at: i64,
    /// The inactivity timeout that was configured then, in seconds. 0 means none.
    pub timeout: i64,
}

impl TokenUse {
    pub fn deadline(self) -> i64 {
        self.at + self.timeout
    }

    /// A busy token is written once in each third of its timeout. Any other is written before its deadline is near.
    pub fn is_worth_a_write(self, stored_deadline: i64, now: i64) -> bool {
        let third = self.timeout / 3;
        self.deadline() - stored_deadline >= third || stored_deadline - now <= third
    }
}

#[derive(Default)]
pub(crate) struct TokenUses(Mutex<HashMap<String, TokenUse>>);

impl TokenUses {
    /// The latest use of each token, by the token's name.
    pub fn lock(&self) -> MutexGuard<'_, HashMap<String, TokenUse>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn use_is_written_seldom_but_always_before_the_stored_deadline() {
        let used = |at| TokenUse { at, timeout: 300 };
        assert!(!used(99).is_worth_a_write(300, 99));
        assert!(used(100).is_worth_a_write(300, 100));
        assert!(!used(10).is_worth_a_write(300, 199));
        assert!(used(10).is_worth_a_write(300, 200));
    }
}
