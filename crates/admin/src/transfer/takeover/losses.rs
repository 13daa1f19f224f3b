//! What the built-in server has no place for: second factors, suspensions, grants and chosen passwords.

use anyhow::{Result, anyhow};
use portcullis_api::access_grant::{AccessGrant, GrantPhase};
use portcullis_api::access_settings::Mfa;
use portcullis_api::names::decode_account;
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::user::User;
use portcullis_api::user_state::{ChosenPassword, UserState};
use portcullis_providers::htpasswd::PasswordFile;
use portcullis_store::Index;
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Losses {
    /// The built-in server would let these people log in again.
    pub suspended: Vec<String>,
    people_with_factors: usize,
    requires_factors: bool,
    open_grants: usize,
    invitations: usize,
    /// These must be written into the password files, or the passwords that they replaced would work again.
    pub passwords: Vec<ChosenPassword>,
}

impl Losses {
    pub fn find(index: &Index, mfa: &Mfa, now: i64) -> Self {
        let is_open = |grant: &AccessGrant| matches!(grant.phase_at(now), GrantPhase::Pending | GrantPhase::Active);
        let mut losses = Self {
            requires_factors: *mfa != Mfa::default(),
            open_grants: index.all::<AccessGrant>().filter(|grant| is_open(grant)).count(),
            ..Self::default()
        };
        for state in index.all::<UserState>() {
            let name = &state.metadata.name;
            losses.passwords.extend(state.passwords.iter().cloned());
            // A state without a User counts, because its person can come back by logging in.
            let is_anothers_name = index.live::<User>(name).is_some_and(|user| !state.belongs_to(&user));
            let is_removed = index.live::<RemovedUser>(name).is_some_and(|it| it.cause == RemovalCause::Removed);
            if is_anothers_name || is_removed {
                continue;
            }
            losses.suspended.extend(state.suspension.as_ref().map(|_| name.clone()));
            losses.people_with_factors += usize::from(!state.factors.is_empty());
            losses.invitations +=
                usize::from(state.invitation.as_ref().is_some_and(|it| it.expires_at.as_second() > now));
        }
        losses.suspended.sort();
        losses
    }

    pub fn describe(&self) -> Vec<String> {
        let mut lines: Vec<String> = (self.suspended.iter())
            .map(|name| format!("{name:?} is disabled, but the built-in server lets in whoever a provider does"))
            .collect();
        if self.people_with_factors > 0 || self.requires_factors {
            let count = self.people_with_factors;
            lines.push(format!("the built-in server asks nobody for a second factor (people who have one: {count})"));
        }
        for (count, consequence) in [
            (self.open_grants, "grants and requests for access end"),
            (self.invitations, "invitations stop working, and an account that waits for one leaves its password file"),
            (self.passwords.len(), "the passwords that people have chosen are written into the password files"),
        ] {
            lines.extend((count > 0).then(|| format!("{consequence} ({count})")));
        }
        lines
    }
}

/// Returns the password file of `provider`, with each chosen password in the line that it stands in for. A line goes
/// if no password works for it. So running this twice changes nothing more.
pub(super) fn with_chosen_passwords(file: &[u8], provider: &str, passwords: &[ChosenPassword]) -> Result<Vec<u8>> {
    let accounts = PasswordFile::parse(file);
    let mut hashes = BTreeMap::<_, Vec<_>>::new();
    for password in passwords {
        let Some((_, account)) = password.identity.split_once(':').filter(|(name, _)| *name == provider) else {
            continue;
        };
        let account = decode_account(account);
        if accounts.fingerprint(&account).as_ref() == Some(&password.replaces) {
            hashes.entry(account).or_default().push(&password.hash);
        }
    }
    let mut file = file.to_vec();
    for (account, hashes) in hashes {
        let edited = match hashes[..] {
            [hash] if !hash.is_empty() => PasswordFile::with_hash(&file, &account, hash),
            _ => PasswordFile::without(&file, &account),
        };
        file = edited.map_err(|fault| anyhow!("cannot edit the password file of provider {provider:?}: {fault}"))?;
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;
    use portcullis_api::Kind;
    use serde_json::json;

    fn hash(letter: &str) -> String {
        format!("{{SHA}}{}A=", letter.repeat(26))
    }

    #[test]
    fn no_replaced_password_is_left_in_a_file() {
        let line = |name: &str, letter: &str| format!("{name}:{}\n", hash(letter));
        let file =
            ["# staff\n".to_owned(), line("alice", "a"), line("bob", "b"), line("reset", "c"), line("moved", "d")]
                .concat();
        let chosen = |identity: &str, replaces: &str, new: String| ChosenPassword {
            identity: identity.to_owned(),
            replaces: PasswordFile::fingerprint_of(&hash(replaces)),
            hash: new.into(),
        };
        let passwords = [
            chosen("staff:alice", "a", hash("x")),
            // An admin has changed this line since.
            chosen("staff:bob", "z", hash("y")),
            chosen("guests:bob", "b", hash("y")),
            chosen("staff:reset", "c", String::new()),
            chosen("staff:moved", "d", hash("v")),
            chosen("staff:moved", "d", hash("w")),
        ];
        let edited = with_chosen_passwords(file.as_bytes(), "staff", &passwords).unwrap();
        assert_eq!(String::from_utf8_lossy(&edited), ["# staff\n", &line("alice", "x"), &line("bob", "b")].concat());
        assert_eq!(with_chosen_passwords(&edited, "staff", &passwords).unwrap(), edited);
    }

    #[test]
    fn whoever_would_be_let_back_in_is_named() {
        let mut index = Index::seeded();
        assert_eq!(Losses::find(&index, &Mfa::default(), 0).describe(), [""; 0]);
        for (name, uid) in [("alice", "user-1"), ("deleted", "user-2"), ("removed", "user-3")] {
            index.put(Kind::UserState, json!({"metadata": {"name": name}, "userUID": uid, "suspension": {}}));
        }
        index.put(Kind::RemovedUser, json!({"metadata": {"name": "removed"}, "cause": "Removed"}));
        let losses = Losses::find(&index, &Mfa { required: true, ..Mfa::default() }, 0);
        assert_eq!(losses.suspended, ["alice", "deleted"]);
        assert!(losses.describe()[2].contains("asks nobody for a second factor"));
    }
}
