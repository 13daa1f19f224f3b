//! The provider that checks passwords against a file in the format of Apache's `htpasswd`.

pub use crate::password_file::{HashFault, LineFault, PasswordFile, PasswordHash, bcrypt_hash};

use crate::QueueRank;
use crate::contract::{
    Account, Credentials, LocalAccounts, PasswordProvider, Pending, Provider, ProviderError, RotatedRenewal, Verdict,
};
use crate::hash_pool::HashPool;
use crate::password_file::CostClass;
use portcullis_api::Secret;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// The work of SHA-crypt grows with the square of a password's length. Apache's `htpasswd` accepts up to 255 bytes.
const MAX_PASSWORD_BYTES: usize = 256;

pub struct Htpasswd {
    checker: Arc<Checker>,
    pool: HashPool,
    /// How long the hashing took for the latest wrong password.
    refusal_micros: AtomicU64,
}

impl Htpasswd {
    pub fn new(file: &Secret, pool: HashPool) -> Self {
        let checker = Checker::new(PasswordFile::parse(file.expose().as_bytes()));
        Self { checker: Arc::new(checker), pool, refusal_micros: AtomicU64::new(0) }
    }

    async fn verify(&self, credentials: Credentials<'_>, hash: Option<PasswordHash>) -> Result<Verdict, ProviderError> {
        let Credentials { name, password, queue_rank } = credentials;
        let worker = self.pool.worker(queue_rank).await?;
        let account = self.account(name);

        // When other logins are waiting, an unknown name gives its worker back. It sleeps instead of hashing, so
        // that the delay still does not show whether the name exists.
        let refusal_time = Duration::from_micros(self.refusal_micros.load(Ordering::Relaxed));
        if account.is_none() && !refusal_time.is_zero() && self.pool.has_waiters() {
            drop(worker);
            tokio::time::sleep(refusal_time).await;
            return Ok(Verdict::Refused);
        }

        let will_be_hashed = has_allowed_length(password.expose().as_bytes());
        let checker = self.checker.clone();
        let password = password.clone();
        // This measures real work, so it uses the system's monotonic time and not a clock that a test can stop.
        let started = Instant::now();
        let check = move || checker.accepts(hash.as_ref(), password.expose().as_bytes(), PasswordHash::verify);
        if worker.run(check).await? {
            return Ok(account.map_or(Verdict::Refused, Verdict::Accepted));
        }
        if will_be_hashed {
            let micros = started.elapsed().as_micros().try_into().unwrap_or(0);
            self.refusal_micros.store(micros, Ordering::Relaxed);
        }
        Ok(Verdict::Refused)
    }
}

impl Provider for Htpasswd {
    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        Some(self)
    }

    fn recheck<'a>(&'a self, renewal: &'a Secret, _rotated: &'a RotatedRenewal) -> Pending<'a, Verdict> {
        let account = renewal.expose().split_once(':').and_then(|(name, _)| self.account(name));
        let verdict = match account {
            Some(account) if account.renewal.as_ref() == Some(renewal) => Verdict::Accepted(account),
            _ => Verdict::Refused,
        };
        Box::pin(async { Ok(verdict) })
    }

    fn password_file(&self) -> Option<&PasswordFile> {
        Some(&self.checker.file)
    }

    fn local_accounts(&self) -> Option<&dyn LocalAccounts> {
        Some(self)
    }
}

impl PasswordProvider for Htpasswd {
    fn check<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Verdict> {
        Box::pin(self.verify(credentials, self.checker.file.hashes.get(credentials.name).cloned()))
    }
}

impl LocalAccounts for Htpasswd {
    fn account(&self, name: &str) -> Option<Account> {
        let fingerprint = self.checker.file.fingerprint(name)?;
        // The renewal includes the fingerprint, so that a session ends when the password changes.
        let renewal = Secret::from(format!("{name}:{fingerprint}"));
        Some(Account {
            id: name.to_owned(),
            renewal: Some(renewal),
            password_fingerprint: fingerprint,
            ..Account::default()
        })
    }

    fn check_against<'a>(&'a self, credentials: Credentials<'a>, hash: &'a Secret) -> Pending<'a, Verdict> {
        Box::pin(self.verify(credentials, PasswordHash::parse(hash.expose()).ok()))
    }

    fn hash<'a>(&'a self, password: &'a Secret) -> Pending<'a, Secret> {
        Box::pin(async move {
            let password = password.clone();
            let hashed = self.pool.worker(QueueRank::default()).await?.run(move || bcrypt_hash(&password)).await?;
            hashed.map_err(|_| ProviderError::Interrupted)
        })
    }
}

fn has_allowed_length(password: &[u8]) -> bool {
    (1..=MAX_PASSWORD_BYTES).contains(&password.len())
}

/// Checks passwords so that every refusal takes the same time.
struct Checker {
    file: PasswordFile,
    /// One hash from the file for each cost that occurs in it. They are computed only to use up time.
    decoys: BTreeMap<CostClass, PasswordHash>,
}

impl Checker {
    fn new(file: PasswordFile) -> Self {
        let affordable = file.hashes.values().filter(|hash| hash.is_cheap_enough_for_decoy());
        let decoys = affordable.map(|hash| (hash.cost_class(), hash.clone())).collect();
        Self { file, decoys }
    }

    /// Every refusal computes one hash of each cost. Its duration therefore says nothing about the name, even if the
    /// file mixes formats.
    fn accepts(
        &self,
        account_hash: Option<&PasswordHash>,
        password: &[u8],
        mut verify: impl FnMut(&PasswordHash, &[u8]) -> bool,
    ) -> bool {
        if !has_allowed_length(password) {
            return false;
        }
        if account_hash.is_some_and(|hash| verify(hash, password)) {
            return true;
        }
        let already_computed = account_hash.map(PasswordHash::cost_class);
        for (class, decoy) in &self.decoys {
            if already_computed != Some(*class) {
                std::hint::black_box(verify(decoy, password));
            }
        }
        false
    }
}

#[cfg(test)]
mod tests;
