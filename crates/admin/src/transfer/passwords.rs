//! Merges the source's password file into this cluster's, account by account. This module does no I/O.

use portcullis_providers::htpasswd::PasswordFile;
use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct Merged {
    pub file: Vec<u8>,
    /// The accounts whose line is taken from the source.
    pub imported: BTreeSet<String>,
    /// The accounts that only the source has, and that stay out.
    pub withheld: BTreeSet<String>,
    /// The accounts that keep the password that they have here, which is not the source's.
    pub keep_own_password: BTreeSet<String>,
    /// The accounts that the source lacks, and that stay.
    pub only_here: BTreeSet<String>,
    /// The accounts that are deleted here, because the source has removed them.
    pub dropped: BTreeSet<String>,
}

impl Merged {
    pub fn changes_accounts(&self) -> bool {
        !self.imported.is_empty() || !self.dropped.is_empty()
    }
}

/// `may_import` is asked about each of the source's lines that differs, and is told whether the account exists here.
/// `must_drop` is asked about each account that the source lacks.
pub(super) fn merge(
    given: &[u8],
    here: Option<&[u8]>,
    may_import: impl Fn(&str, bool) -> bool,
    must_drop: impl Fn(&str) -> bool,
) -> Merged {
    let given_accounts = PasswordFile::parse(given).accounts();
    let accounts_here = PasswordFile::parse(here.unwrap_or_default()).accounts();
    let mut merged = Merged::default();
    for name in accounts_here.keys().filter(|name| !given_accounts.contains_key(*name)) {
        if must_drop(name) {
            merged.dropped.insert(name.clone());
        } else {
            merged.only_here.insert(name.clone());
        }
    }
    let mut imported_lines = String::new();
    for (name, hash) in &given_accounts {
        let hash_here = accounts_here.get(name);
        if hash_here == Some(hash) {
            continue;
        }
        if may_import(name, hash_here.is_some()) {
            merged.imported.insert(name.clone());
            imported_lines += &format!("{name}:{}\n", hash.expose());
        } else if hash_here.is_some() {
            merged.keep_own_password.insert(name.clone());
        } else {
            merged.withheld.insert(name.clone());
        }
    }
    merged.file = match here {
        None if merged.withheld.is_empty() => given.to_vec(),
        None => without_accounts(given, &merged.withheld).into_bytes(),
        Some(here) if !merged.changes_accounts() => here.to_vec(),
        Some(here) => {
            let outdated = merged.imported.union(&merged.dropped).cloned().collect();
            (without_accounts(here, &outdated) + &imported_lines).into_bytes()
        }
    };
    merged
}

/// This makes one pass over the file, because thousands of lines can go. The result is UTF-8, and keeps the comments.
fn without_accounts(file: &[u8], names: &BTreeSet<String>) -> String {
    let (text, _, _) = encoding_rs::UTF_8.decode(file);
    let mut kept = String::new();
    for line in text.replace("\r\n", "\n").split_terminator(['\n', '\r']) {
        if !PasswordFile::parse(line.as_bytes()).user_names().any(|name| names.contains(name)) {
            kept += line;
            kept.push('\n');
        }
    }
    kept
}
