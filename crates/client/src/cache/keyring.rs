//! Keeps the key to a session's file in the Keychain on macOS, and in the Credential Manager on Windows.
//!
//! The tokens themselves stay in the file, sealed. Windows takes at most 2,560 bytes for a credential, and a renewal
//! must replace both tokens and their times in one step.

use crate::desktop;
use anyhow::{Context, Result};
use keyring_core::{CredentialStore, Entry, Error};
use portcullis_api::Secret;
use portcullis_pki::seal::Sealer;
use portcullis_pki::token::random_text;
use std::collections::HashMap;
use std::sync::Arc;

const SERVICE: &str = "portcullis";

pub(super) struct Keyring(pub Arc<CredentialStore>);

pub(super) struct FileKey {
    /// The name of its entry in the keyring. It is random, so that no login can overwrite another's key.
    pub name: String,
    pub sealer: Sealer,
}

impl Keyring {
    /// Returns `None` on Linux and over SSH.
    pub fn of_this_system() -> Option<Self> {
        system_store().filter(|_| !desktop::is_remote()).map(Self)
    }

    pub fn create_key(&self) -> Result<FileKey> {
        let name = random_text()?;
        self.entry(&name)?.set_password(Secret::from(random_text()?).expose())?;
        // Reading it back finds a keyring that takes a key and will not give it out.
        self.key(&name)?.context("it did not keep the key")
    }

    /// Returns `None` only if the keyring answers, and has no such key.
    pub fn key(&self, name: &str) -> Result<Option<FileKey>> {
        let key = match self.entry(name)?.get_password() {
            Err(Error::NoEntry) => return Ok(None),
            result => Secret::from(result?),
        };
        Ok(Some(FileKey { name: name.to_owned(), sealer: Sealer::new(key.expose())? }))
    }

    /// A failure is ignored, because a key without its file opens nothing.
    pub fn delete_key(&self, name: &str) {
        self.entry(name).and_then(|entry| entry.delete_credential()).ok();
    }

    pub fn entry(&self, name: &str) -> Result<Entry, Error> {
        // By default, a credential follows a person to the other machines of a Windows domain.
        let is_windows = self.0.vendor().contains("Windows");
        let on_this_machine = is_windows.then(|| HashMap::from([("persistence", "Local")]));
        self.0.build(SERVICE, name, on_this_machine.as_ref())
    }
}

#[cfg(target_os = "macos")]
fn system_store() -> Option<Arc<CredentialStore>> {
    Some(apple_native_keyring_store::keychain::Store::new().ok()?)
}

#[cfg(windows)]
fn system_store() -> Option<Arc<CredentialStore>> {
    Some(windows_native_keyring_store::Store::new().ok()?)
}

#[cfg(not(any(target_os = "macos", windows)))]
fn system_store() -> Option<Arc<CredentialStore>> {
    None
}
