//! Remembers what the files given to `--htpasswd` have said about each account.
//!
//! With this history, a new file changes only what an earlier file wrote, and an old file undoes nothing.

use anyhow::{Result, anyhow};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use portcullis_api::Secret;
use portcullis_pki::token::sha256_base64url;
use portcullis_providers::htpasswd::PasswordFile;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

/// Twelve characters are 72 bits. They tell one account's hashes apart, and keep the history of a full file within a Secret.
const DIGEST_LENGTH: usize = 12;
const MAX_UNPACKED_BYTES: u64 = 64 * 1024 * 1024;

/// This is a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct History {
    /// The digest of the last file.
    last_file: String,
    accounts: BTreeMap<String, Account>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Account {
    /// The digest of every hash that a file has had for it.
    offered: BTreeSet<String>,
    /// The digest of the hash that a file last put in the Secret.
    written: Option<String>,
    /// True if the account was removed from the Secret because a file no longer had it.
    is_dropped: bool,
}

pub(super) struct Merged {
    pub file: Vec<u8>,
    pub history: History,
    /// The accounts that were changed in the cluster, and so still differ from the file.
    pub left_alone: Vec<String>,
}

fn digest(bytes: &[u8]) -> String {
    sha256_base64url(bytes).chars().take(DIGEST_LENGTH).collect()
}

fn hashes(file: &[u8]) -> BTreeMap<String, Secret> {
    PasswordFile::parse(file).accounts()
}

impl Account {
    fn record_written(&mut self, digest: &str) {
        self.written = Some(digest.to_owned());
        self.is_dropped = false;
    }

    /// Returns whether a file may put the hash `offered` in place of `stored`, which is what the Secret has.
    fn accepts(&self, offered: &str, stored: Option<&str>) -> bool {
        let is_new = !self.offered.contains(offered);
        match stored {
            Some(_) => is_new && !self.is_dropped && stored == self.written.as_deref(),
            // If a wrong file dropped the account, the right file brings it back.
            None if self.is_dropped => is_new || self.written.as_deref() == Some(offered),
            // If a file has named it before, someone has removed it since.
            None => self.offered.is_empty(),
        }
    }
}

impl History {
    /// Returns the history of a Secret to which only `file` has been written.
    pub fn of(file: &[u8]) -> Self {
        let mut accounts = BTreeMap::new();
        for (name, hash) in hashes(file) {
            let digest = digest(hash.expose().as_bytes());
            accounts
                .insert(name, Account { offered: [digest.clone()].into(), written: Some(digest), is_dropped: false });
        }
        Self { last_file: digest(file), accounts }
    }

    pub fn ends_with(&self, file: &[u8]) -> bool {
        self.last_file == digest(file)
    }

    /// Applies what is new in the file `given` to `current`, which is the file in the Secret.
    pub fn merge(mut self, current: &[u8], given: &[u8]) -> Result<Merged> {
        let stored = hashes(current);
        let offered = hashes(given);
        let stored_digest = |name: &str| stored.get(name).map(|hash| digest(hash.expose().as_bytes()));
        let mut changes = Vec::new();
        let mut left_alone = Vec::new();
        for (name, hash) in &offered {
            let account = self.accounts.entry(name.clone()).or_default();
            let new = digest(hash.expose().as_bytes());
            let old = stored_digest(name);
            if old.as_ref() == Some(&new) {
                account.record_written(&new);
            } else if account.accepts(&new, old.as_deref()) {
                account.record_written(&new);
                changes.push((name.clone(), Some(hash)));
            } else {
                left_alone.push(name.clone());
            }
            account.offered.insert(new);
        }
        // An account that the file no longer has is removed, unless someone has changed it in the cluster.
        for (name, account) in &mut self.accounts {
            if offered.contains_key(name) || !stored.contains_key(name) {
                continue;
            }
            if stored_digest(name) == account.written && !account.is_dropped {
                account.is_dropped = true;
                changes.push((name.clone(), None));
            } else {
                left_alone.push(name.clone());
            }
        }

        let is_unedited = self.last_file == digest(current);
        let file = if is_unedited && left_alone.is_empty() { given.to_vec() } else { edit(current, changes)? };
        self.last_file = digest(given);
        Ok(Merged { file, history: self, left_alone })
    }

    pub fn pack(&self) -> Result<Vec<u8>> {
        let mut packed = Vec::new();
        GzEncoder::new(serde_json::to_vec(self)?.as_slice(), Compression::default()).read_to_end(&mut packed)?;
        Ok(packed)
    }

    pub fn unpack(packed: &[u8]) -> Option<Self> {
        let mut json = Vec::new();
        GzDecoder::new(packed).take(MAX_UNPACKED_BYTES).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }
}

/// A change without a hash removes the account.
fn edit(file: &[u8], changes: Vec<(String, Option<&Secret>)>) -> Result<Vec<u8>> {
    let mut file = file.to_vec();
    for (name, hash) in changes {
        let edited = match hash {
            Some(hash) => PasswordFile::with_hash(&file, &name, hash),
            None => PasswordFile::without(&file, &name),
        };
        file = edited.map_err(|error| anyhow!("--htpasswd: cannot write account {name:?} to the Secret: {error}"))?;
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Builds a file from words such as `a1`, which is account `a` with its first password.
    fn file(accounts: &str) -> Vec<u8> {
        let line = |word: &str| {
            let (name, version) = word.split_at(1);
            format!("{name}:{{SHA}}{}=\n", version.to_owned() + &"A".repeat(26))
        };
        accounts.split_whitespace().map(line).collect::<String>().into_bytes()
    }

    /// Each step is a file that is installed, or after `=` what someone makes of the Secret. Each file is given twice.
    fn outcome(steps: &[&str]) -> (BTreeMap<String, Secret>, Vec<String>) {
        let mut state = Merged { file: file(steps[0]), history: History::of(&file(steps[0])), left_alone: Vec::new() };
        for step in &steps[1..] {
            if let Some(edited) = step.strip_prefix('=') {
                state.file = file(edited);
                continue;
            }
            let history = History::unpack(&state.history.pack().unwrap()).unwrap();
            state = history.merge(&state.file, &file(step)).unwrap();
            assert_eq!(state.history.clone().merge(&state.file, &file(step)).unwrap().file, state.file, "{steps:?}");
        }
        (hashes(&state.file), state.left_alone)
    }

    #[test]
    fn a_file_changes_only_what_a_file_wrote() {
        for (case, steps, accounts, left_alone) in [
            ("a file adds, changes and drops its own", ["a1 b1", "a2 c1"].as_slice(), "a2 c1", ""),
            ("an added account stays", &["a1 b1", "=a1 b1 x1", "a2 c1"], "a2 c1 x1", ""),
            ("a file does not take an added account", &["a1", "=a1 x1", "a1 x2"], "a1 x1", "x"),
            ("a removed account stays out", &["a1 b1", "=a1", "a1 b1"], "a1", "b"),
            ("even with a new password", &["a1 b1", "=a1", "a1 b2"], "a1", "b"),
            ("even after a file without it", &["a1 b1", "=a1", "a1", "a1 b1"], "a1", "b"),
            ("a changed password stays", &["a1", "=a2", "a1"], "a2", "a"),
            ("even against a new one", &["a1", "=a2", "a3"], "a2", "a"),
            ("and against a file without the account", &["a1 b1", "=a1 b2", "a1"], "a1 b2", "b"),
            ("an old file brings back no old password", &["a1", "a2", "a1"], "a2", "a"),
            ("even for an account that was dropped", &["a1 b1", "a2 b1", "b1", "a1 b1"], "b1", "a"),
            ("the right file undoes a wrong one", &["a1 b1", "z1", "a1 b1"], "a1 b1", ""),
        ] {
            let expected = hashes(&file(accounts));
            assert_eq!(expected.len(), accounts.split(' ').count(), "{case}");
            assert_eq!(
                outcome(steps),
                (expected, left_alone.split_whitespace().map(str::to_owned).collect()),
                "{case}"
            );
        }
    }

    #[test]
    fn a_run_that_ended_before_it_wrote_the_history_is_finished_by_the_next() {
        let before = History::of(&file("a1 b1"));
        let interrupted = before.clone().merge(&file("a1 b1"), &file("a2 c1")).unwrap();
        let finished = before.merge(&interrupted.file, &file("a2 c1")).unwrap();
        assert!(finished.left_alone.is_empty());
        assert_eq!(finished.history.merge(&finished.file, &file("a3")).unwrap().file, file("a3"));
    }

    #[test]
    fn an_admins_comment_stays() {
        let edited = [b"# on leave\n".as_slice(), &file("a1")].concat();
        let merged = History::of(&file("a1")).merge(&edited, &file("a2")).unwrap();
        assert_eq!(merged.file, [b"# on leave\n".as_slice(), &file("a2")].concat());
    }
}
