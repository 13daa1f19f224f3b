//! Accounts from a password file.

mod file;
mod hash;
mod md5_crypt;

pub use file::{LineFault, PasswordFile};
pub use hash::{HashFault, PasswordHash, bcrypt_hash};

use crate::{Account, Credentials, HashPool, PasswordProvider, Pending, Provider, Rotated, Verdict};
use hash::CostClass;
use portcullis_api::Secret;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// SHA-crypt's work grows with the square of a password's length. Apache's `htpasswd` stops at 255.
const MAX_PASSWORD_BYTES: usize = 256;

pub struct Htpasswd {
    checker: Arc<Checker>,
    pool: HashPool,
    /// How long the latest refusal hashed for.
    refusal_micros: AtomicU64,
}

impl Htpasswd {
    pub fn new(file: &Secret, pool: HashPool) -> Self {
        let checker = Arc::new(Checker::new(PasswordFile::parse(file.expose().as_bytes())));
        Self { checker, pool, refusal_micros: AtomicU64::new(0) }
    }

    /// Its renewal depends on the hash, so a session does not outlive a change of password.
    fn account(&self, name: &str) -> Option<Account> {
        let password = self.checker.file.fingerprint(name)?;
        let renewal = Some(format!("{name}:{password}").into());
        Some(Account { id: name.to_owned(), renewal, password, ..Account::default() })
    }
}

impl Provider for Htpasswd {
    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        Some(self)
    }

    fn recheck<'a>(&'a self, renewal: &'a Secret, _rotated: &'a Rotated) -> Pending<'a, Verdict> {
        let account = renewal.expose().split_once(':').and_then(|(name, _)| self.account(name));
        let unchanged = account.filter(|account| account.renewal.as_ref() == Some(renewal));
        Box::pin(async { Ok(unchanged.map_or(Verdict::Refused, Verdict::Accepted)) })
    }

    fn password_file(&self) -> Option<&PasswordFile> {
        Some(&self.checker.file)
    }
}

impl PasswordProvider for Htpasswd {
    fn check<'a>(&'a self, Credentials { name, password, suspicion }: Credentials<'a>) -> Pending<'a, Verdict> {
        Box::pin(async move {
            let (worker, account) = (self.pool.worker(suspicion).await?, self.account(name));
            // While others wait, an unknown name takes as long as a known one, but not a worker.
            let usual = Duration::from_micros(self.refusal_micros.load(Ordering::Relaxed));
            if account.is_none() && !usual.is_zero() && self.pool.is_contended() {
                drop(worker);
                tokio::time::sleep(usual).await;
                return Ok(Verdict::Refused);
            }
            let is_hashed = is_plausible(password.expose().as_bytes());
            let (checker, name, password) = (self.checker.clone(), name.to_owned(), password.clone());
            let started = Instant::now();
            if worker.run(move || checker.accepts(&name, password.expose().as_bytes(), PasswordHash::verify)).await? {
                return Ok(account.map_or(Verdict::Refused, Verdict::Accepted));
            }
            if is_hashed {
                self.refusal_micros.store(started.elapsed().as_micros().try_into().unwrap_or(0), Ordering::Relaxed);
            }
            Ok(Verdict::Refused)
        })
    }
}

fn is_plausible(password: &[u8]) -> bool {
    (1..=MAX_PASSWORD_BYTES).contains(&password.len())
}

struct Checker {
    file: PasswordFile,
    /// One hash of each cost in the file.
    decoys: BTreeMap<CostClass, PasswordHash>,
}

impl Checker {
    fn new(file: PasswordFile) -> Self {
        let affordable = file.hashes.values().filter(|hash| hash.suits_as_decoy());
        Self { decoys: affordable.map(|hash| (hash.cost_class(), hash.clone())).collect(), file }
    }

    /// Every refusal computes one hash of each cost, so its duration says nothing about the name, even in a file that
    /// mixes formats.
    fn accepts(&self, name: &str, password: &[u8], mut verify: impl FnMut(&PasswordHash, &[u8]) -> bool) -> bool {
        if !is_plausible(password) {
            return false;
        }
        let own = self.file.hashes.get(name);
        if own.is_some_and(|hash| verify(hash, password)) {
            return true;
        }
        for (class, decoy) in &self.decoys {
            if own.map(PasswordHash::cost_class) != Some(*class) {
                std::hint::black_box(verify(decoy, password));
            }
        }
        false
    }
}

#[cfg(test)]
mod tests;
