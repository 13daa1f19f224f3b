//! Reads a password file as people save it.

mod edit;

use super::hash::{HashFault, PasswordHash};
use portcullis_api::Secret;
use portcullis_pki::token::sha256_base64url;
use std::borrow::Cow;
use std::collections::BTreeMap;

const MAX_NAME_BYTES: usize = 255;
const MAX_LINES_NAMED: usize = 10;

/// Why a line was skipped. Never quotes the line: it may hold a password.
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
    pub(super) hashes: BTreeMap<String, PasswordHash>,
    /// Skipped lines, numbered from 1.
    pub faults: Vec<(usize, LineFault)>,
}

impl PasswordFile {
    /// Never fails: a bad line is noted and spoils no other. The last line for a name wins.
    pub fn parse(saved: &[u8]) -> Self {
        let mut file = Self::default();
        let text = to_utf8(saved);
        for (position, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
            if let Some(Err(fault)) = entry(line).map(|entry| file.add(entry)) {
                file.faults.push((position + 1, fault));
            }
        }
        file
    }

    fn add(&mut self, line: &str) -> Result<(), LineFault> {
        let mut fields = line.split(':').map(str::trim);
        let (name, hash) = fields.next().zip(fields.next()).ok_or(LineFault::NoColon)?;
        if name.contains(char::REPLACEMENT_CHARACTER) {
            return Err(LineFault::NotUtf8);
        }
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return Err(LineFault::BadName);
        }
        // Even a broken later line ends the earlier password: the admin meant to replace it.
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

    /// The hash of each account, by its name.
    pub fn accounts(&self) -> BTreeMap<String, Secret> {
        self.hashes.iter().map(|(name, hash)| (name.clone(), hash.text().into())).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.hashes.contains_key(name)
    }

    pub fn has_hash(&self, name: &str, hash: &Secret) -> bool {
        self.hashes.get(name).is_some_and(|held| held.text() == hash.expose())
    }

    /// It changes with the account's hash, and so with its password.
    pub fn fingerprint(&self, name: &str) -> Option<String> {
        Some(Self::fingerprint_of(self.hashes.get(name)?.text()))
    }

    pub fn fingerprint_of(hash: &str) -> String {
        sha256_base64url(hash.as_bytes())
    }

    /// The accounts that `later` lacks, or has with another hash.
    pub fn changed_in<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = &'a str> {
        let is_kept =
            |name: &str, hash: &PasswordHash| later.hashes.get(name).is_some_and(|it| it.text() == hash.text());
        self.hashes.iter().filter(move |(name, hash)| !is_kept(name, hash)).map(|(name, _)| name.as_str())
    }

    /// The valid entries alone, which parse to the same accounts.
    pub fn cleaned(&self) -> Secret {
        self.hashes.iter().map(|(name, hash)| format!("{name}:{}\n", hash.text())).collect::<String>().into()
    }

    /// The skipped lines in one sentence; `None` if there are none.
    pub fn describe_faults(&self) -> Option<String> {
        let named = self.faults.iter().take(MAX_LINES_NAMED);
        let mut parts: Vec<String> = named.map(|(line, fault)| format!("line {line} is skipped: {fault}")).collect();
        if self.faults.len() > MAX_LINES_NAMED {
            parts.push(format!("{} more lines are skipped", self.faults.len() - MAX_LINES_NAMED));
        }
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}

/// `None` for a blank line or a comment.
fn entry(line: &str) -> Option<&str> {
    // Concatenated files leave byte order marks in the middle.
    Some(line.trim_start_matches('\u{feff}').trim()).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// UTF-8, or UTF-16 with a byte order mark, which is what `>` writes in Windows PowerShell.
fn to_utf8(saved: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(saved).0
}
