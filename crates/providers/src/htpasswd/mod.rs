//! Accounts from a password file.

mod file;
mod hash;
mod md5_crypt;

pub use file::{LineFault, PasswordFile};
pub use hash::{HashFault, PasswordHash, bcrypt_hash};

use crate::{Account, HashPool, PasswordProvider, ProviderError};
use futures::future::BoxFuture;
use hash::CostClass;
use portcullis_api::Secret;
use std::collections::BTreeMap;
use std::sync::Arc;

/// SHA-crypt's work grows with the square of a password's length. Apache's `htpasswd` stops at 255.
const MAX_PASSWORD_BYTES: usize = 256;

pub(crate) struct Htpasswd {
    checker: Arc<Checker>,
    pool: HashPool,
}

impl Htpasswd {
    pub(crate) fn new(file: &Secret, pool: HashPool) -> Self {
        Self { checker: Arc::new(Checker::new(PasswordFile::parse(file.expose().as_bytes()))), pool }
    }
}

impl PasswordProvider for Htpasswd {
    fn check<'a>(
        &'a self,
        name: &'a str,
        password: &'a Secret,
    ) -> BoxFuture<'a, Result<Option<Account>, ProviderError>> {
        let (checker, name, password) = (self.checker.clone(), name.to_owned(), password.clone());
        Box::pin(self.pool.run(move || {
            let accepted = checker.accepts(&name, password.expose().as_bytes(), PasswordHash::verify);
            accepted.then(|| Account { id: name.clone(), preferred_username: name })
        }))
    }
}

struct Checker {
    hashes: BTreeMap<String, PasswordHash>,
    /// One hash of each cost in the file.
    decoys: BTreeMap<CostClass, PasswordHash>,
}

impl Checker {
    fn new(file: PasswordFile) -> Self {
        let affordable = file.hashes.values().filter(|hash| hash.suits_as_decoy());
        Self { decoys: affordable.map(|hash| (hash.cost_class(), hash.clone())).collect(), hashes: file.hashes }
    }

    /// Every refusal computes one hash of each cost, so its duration says nothing about the name, even in a file that
    /// mixes formats.
    fn accepts(&self, name: &str, password: &[u8], mut verify: impl FnMut(&PasswordHash, &[u8]) -> bool) -> bool {
        if password.is_empty() || password.len() > MAX_PASSWORD_BYTES {
            return false;
        }
        let own = self.hashes.get(name);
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
