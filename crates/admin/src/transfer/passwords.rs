//! Merges two password files, account by account. No I/O.

use portcullis_providers::htpasswd::PasswordFile;
use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct Merged {
    pub file: Vec<u8>,
    /// Accounts whose line now is the source's.
    pub taken: BTreeSet<String>,
    /// Accounts that only the source has, and that stay out.
    pub removed: BTreeSet<String>,
    /// Accounts that keep another password than the source's.
    pub changed: BTreeSet<String>,
    /// Accounts that the source lacks. They stay.
    pub only_here: BTreeSet<String>,
    /// Accounts that go, because the source has removed them.
    pub dropped: BTreeSet<String>,
}

impl Merged {
    pub fn changes_ours(&self) -> bool {
        !self.taken.is_empty() || !self.dropped.is_empty()
    }
}

/// `may_take` is given an account's name, and whether its line would replace one of ours. `must_drop` is given
/// each that the source lacks.
pub(super) fn merge(
    theirs: &[u8],
    ours: Option<&[u8]>,
    may_take: impl Fn(&str, bool) -> bool,
    must_drop: impl Fn(&str) -> bool,
) -> Merged {
    let their_accounts = PasswordFile::parse(theirs).accounts();
    let our_accounts = PasswordFile::parse(ours.unwrap_or_default()).accounts();
    let mut merged = Merged::default();
    let only_ours = our_accounts.keys().filter(|name| !their_accounts.contains_key(*name));
    (merged.dropped, merged.only_here) = only_ours.cloned().partition(|name| must_drop(name));
    for (name, hash) in &their_accounts {
        let outcome = match our_accounts.get(name) {
            Some(ours) if ours == hash => continue,
            ours if may_take(name, ours.is_some()) => &mut merged.taken,
            Some(_) => &mut merged.changed,
            None => &mut merged.removed,
        };
        outcome.insert(name.clone());
    }
    merged.file = match ours {
        None if merged.removed.is_empty() => theirs.to_vec(),
        None => without(theirs, &merged.removed).into_bytes(),
        Some(ours) if !merged.changes_ours() => ours.to_vec(),
        Some(ours) => {
            let taken = their_accounts.iter().filter(|(name, _)| merged.taken.contains(*name));
            let lines: String = taken.map(|(name, hash)| format!("{name}:{}\n", hash.expose())).collect();
            (without(ours, &(&merged.taken | &merged.dropped)) + &lines).into_bytes()
        }
    };
    merged
}

/// In one pass, since thousands of lines can go. The result is UTF-8, and comments stay.
fn without(saved: &[u8], names: &BTreeSet<String>) -> String {
    let text = encoding_rs::UTF_8.decode(saved).0.replace("\r\n", "\n");
    let stays = |line: &&str| !PasswordFile::parse(line.as_bytes()).user_names().any(|name| names.contains(name));
    text.split_terminator(['\n', '\r']).filter(stays).map(|line| format!("{line}\n")).collect()
}
