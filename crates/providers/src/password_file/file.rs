//! Reads a password file in any of the forms in which people save one.

use super::hash::{HashFault, PasswordHash};
use portcullis_api::Secret;
use portcullis_pki::token::sha256_base64url;
use std::collections::BTreeMap;

pub(super) const MAX_NAME_BYTES: usize = 255;
const MAX_FAULTS_DESCRIBED: usize = 10;

/// Why a line was skipped. The message never quotes the line, which may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LineFault {
    #[error("it has no ':' between a name and a hash")]
    NoColon,
    #[error("its name is empty, longer than 255 bytes or holds control characters")]
    BadName,
    #[error("its name is not UTF-8; save the file as UTF-8")]
    NotUtf8,
    #[error("it holds two entries; a line break is missing")]
    Joined,
    #[error(transparent)]
    Hash(#[from] HashFault),
}

#[derive(Default)]
pub struct PasswordFile {
    pub(crate) hashes: BTreeMap<String, PasswordHash>,
    /// The lines that were skipped. Line numbers start at 1.
    pub faults: Vec<(usize, LineFault)>,
}

impl PasswordFile {
    /// Never fails: a bad line is recorded in `faults`, and does not affect the others. If a name has several lines,
    /// the last one counts.
    pub fn parse(saved: &[u8]) -> Self {
        // This also reads UTF-16 with a byte order mark, which is what `>` writes in Windows PowerShell.
        let (text, _, _) = encoding_rs::UTF_8.decode(saved);
        let mut file = Self::default();
        for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
            let Some(entry) = entry_in(line) else { continue };
            if let Err(fault) = file.add(entry) {
                file.faults.push((index + 1, fault));
            }
        }
        file
    }

    pub(super) fn add(&mut self, entry: &str) -> Result<(), LineFault> {
        let mut fields = entry.split(':').map(str::trim);
        let name = fields.next().ok_or(LineFault::NoColon)?;
        let hash = fields.next().ok_or(LineFault::NoColon)?;
        if name.contains(char::REPLACEMENT_CHARACTER) {
            return Err(LineFault::NotUtf8);
        }
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return Err(LineFault::BadName);
        }
        // The earlier password stops working even if this line is broken, because the admin meant to replace it.
        self.hashes.remove(name);
        let hash = PasswordHash::parse(hash).map_err(|fault| {
            let holds_another_hash = fields.any(|field| PasswordHash::parse(field).is_ok());
            if holds_another_hash { LineFault::Joined } else { fault.into() }
        })?;
        self.hashes.insert(name.to_owned(), hash);
        Ok(())
    }

    pub fn user_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.hashes.keys().map(String::as_str)
    }

    /// Maps the name of each account to its hash.
    pub fn accounts(&self) -> BTreeMap<String, Secret> {
        self.hashes.iter().map(|(name, hash)| (name.clone(), hash.text().clone())).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.hashes.contains_key(name)
    }

    pub fn has_hash(&self, name: &str, hash: &Secret) -> bool {
        self.hashes.get(name).is_some_and(|stored| stored.text() == hash)
    }

    /// Returns a value that changes whenever the account's hash does, and so whenever its password does.
    pub fn fingerprint(&self, name: &str) -> Option<String> {
        Some(Self::fingerprint_of(self.hashes.get(name)?.text().expose()))
    }

    pub fn fingerprint_of(hash: &str) -> String {
        sha256_base64url(hash.as_bytes())
    }

    /// Returns the names of the accounts that `later` no longer has, or has with a different hash.
    pub fn changed_in<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = &'a str> {
        let changed = self.hashes.iter().filter(|(name, hash)| !later.has_hash(name, hash.text()));
        changed.map(|(name, _)| name.as_str())
    }

    /// Returns a file with only the valid entries. It parses to the same accounts.
    pub fn cleaned(&self) -> Secret {
        let lines = self.hashes.iter().map(|(name, hash)| format!("{name}:{}\n", hash.text().expose()));
        Secret::from(lines.collect::<String>())
    }

    /// Describes the skipped lines in one sentence. Returns `None` if no line was skipped.
    pub fn describe_faults(&self) -> Option<String> {
        if self.faults.is_empty() {
            return None;
        }
        let mut parts = Vec::new();
        for (line, fault) in self.faults.iter().take(MAX_FAULTS_DESCRIBED) {
            parts.push(format!("line {line} is skipped: {fault}"));
        }
        if self.faults.len() > MAX_FAULTS_DESCRIBED {
            parts.push(format!("{} more lines are skipped", self.faults.len() - MAX_FAULTS_DESCRIBED));
        }
        Some(parts.join("; "))
    }
}

/// Returns the line without the white space around it, or `None` for a blank line or a comment.
pub(super) fn entry_in(line: &str) -> Option<&str> {
    // Joining two files with `cat` can leave a byte order mark at the start of any line.
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() || line.starts_with('#') { None } else { Some(line) }
}
