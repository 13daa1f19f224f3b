//! Whether the provider, the account and the password that a login came from are still in the configuration.
//!
//! Replicas take up a new bundle a moment apart. So a very young login that does not fit this replica's bundle is
//! refused only if this replica has itself seen the change that ends it.

use super::login_provider::LoginProvider;
use jiff::{SignedDuration, Timestamp};
use portcullis_api::names::{decode_account, encode_account};
use portcullis_api::oauth::{OAuthAccessToken, TokenSource};
use portcullis_api::user::{Identity, User};
use portcullis_providers::htpasswd::PasswordFile;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// A login younger than this may come from a replica with a newer bundle.
const ROLLOUT_SECONDS: i64 = 15;
/// This is far longer than any code or cookie lasts, and than it takes to delete the tokens.
const REMOVED_PASSWORD_MEMORY: SignedDuration = SignedDuration::from_hours(1);

/// Why a login no longer counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    /// Its tokens are kept, and work again if the provider comes back.
    ProviderAbsent,
    AccountRemoved,
    PasswordChanged,
    UserDisabled,
    SessionsEnded,
    /// Its tokens are kept, because a later release may be able to read the person's state.
    StateUnreadable,
}

/// What a token, a code or a cookie says of the login that it came from.
#[derive(Clone, Copy)]
pub(crate) struct LoginOrigin<'a> {
    /// This is empty for kubeadmin, and for what was imported or made through the API.
    pub identity: &'a str,
    /// This is empty if the password is not known.
    pub password_fingerprint: &'a str,
    /// Seconds since the epoch.
    pub at: i64,
    /// How many times the person's sessions had been ended by then.
    pub revocations: u32,
}

impl<'a> LoginOrigin<'a> {
    /// The creation time is separate, because a token's outline lacks it.
    pub fn of(token: &'a OAuthAccessToken, created: i64) -> Self {
        let TokenSource { password, revocations, .. } = &token.source;
        Self { identity: &token.identity, password_fingerprint: password, at: created, revocations: *revocations }
    }
}

/// A password that has left a password file, because its line was deleted or changed.
#[derive(Clone)]
pub(crate) struct RemovedPassword {
    pub fingerprint: String,
    pub at: Timestamp,
    /// The [`ProviderHistory::generation`] in which its line was deleted. This is `None` if the line was only changed.
    pub deleted_in: Option<u64>,
}

/// The usable providers, and what this replica has seen leave them.
#[derive(Default)]
pub(crate) struct ProviderHistory {
    /// How many bundles this replica has had. Unlike the time, this never goes back.
    pub generation: u64,
    providers: HashMap<String, Arc<LoginProvider>>,
    removed_providers: HashSet<String>,
    /// The keys are Identities, and each list has the oldest first.
    removed_passwords: HashMap<String, Vec<RemovedPassword>>,
}

impl ProviderHistory {
    /// The history once a bundle with `providers` has come into force.
    pub fn followed_by(&self, providers: &[Arc<LoginProvider>], now: Timestamp) -> Self {
        let usable = providers.iter().filter(|provider| provider.upstream.is_usable());
        let mut next = Self {
            generation: self.generation + 1,
            providers: usable.map(|provider| (provider.name.clone(), provider.clone())).collect(),
            removed_providers: self.providers.keys().chain(&self.removed_providers).cloned().collect(),
            removed_passwords: self.removed_passwords.clone(),
        };
        next.removed_providers.retain(|name| !next.providers.contains_key(name));
        next.removed_passwords.retain(|_, passwords| {
            passwords.retain(|password| now.duration_since(password.at) < REMOVED_PASSWORD_MEMORY);
            !passwords.is_empty()
        });

        // A provider that is absent may come back, so only one that is still listed can lose passwords.
        let empty_file = PasswordFile::default();
        for provider in providers {
            let Some(before) = self.file(&provider.name) else { continue };
            let after = provider.upstream.password_file().unwrap_or(&empty_file);
            for account in before.changed_in(after) {
                let identity = Identity::name_for(&provider.name, &encode_account(account));
                let fingerprint = before.fingerprint(account).unwrap_or_default();
                let deleted_in = after.fingerprint(account).is_none().then_some(next.generation);
                let removed = RemovedPassword { fingerprint, at: now, deleted_in };
                next.removed_passwords.entry(identity).or_default().push(removed);
            }
        }
        next
    }

    fn file(&self, provider: &str) -> Option<&PasswordFile> {
        self.providers.get(provider)?.upstream.password_file()
    }

    /// The fingerprint of this Identity's password, if a password file has a line for it.
    pub fn password_of(&self, identity: &str) -> Option<String> {
        let (provider, account) = identity.split_once(':')?;
        self.file(provider)?.fingerprint(&decode_account(account))
    }

    /// Whether this Identity's provider is a password file that has no line for it.
    pub fn lacks_line(&self, identity: &str) -> bool {
        let has_file = identity.split_once(':').is_some_and(|(provider, _)| self.file(provider).is_some());
        has_file && self.password_of(identity).is_none()
    }

    /// The Identities whose lines were deleted after `generation`, and have not come back.
    pub fn lines_deleted_since(&self, generation: u64) -> impl Iterator<Item = (&str, &RemovedPassword)> {
        self.removed_passwords
            .iter()
            .filter_map(|(identity, passwords)| Some((identity.as_str(), passwords.last()?)))
            .filter(move |(identity, latest)| {
                latest.deleted_in > Some(generation) && self.password_of(identity).is_none()
            })
    }

    /// `user` is needed only for a login that names no Identity.
    pub fn ending(&self, login: LoginOrigin<'_>, user: Option<&User>, now: i64) -> Option<Ending> {
        let is_past_rollout = now - login.at > ROLLOUT_SECONDS;
        let Some((provider_name, _)) = login.identity.split_once(':') else {
            return self.ending_of_any_identity(login, user?, is_past_rollout);
        };
        let Some(provider) = self.providers.get(provider_name) else {
            let is_certain = is_past_rollout || self.removed_providers.contains(provider_name);
            return is_certain.then_some(Ending::ProviderAbsent);
        };
        // Only files and directories give fingerprints, so such a login came from another provider of this name.
        let gives_fingerprints = provider.is_htpasswd() || provider.upstream.directory().is_some();
        if !gives_fingerprints && !login.password_fingerprint.is_empty() && is_past_rollout {
            return Some(Ending::ProviderAbsent);
        }
        let differs_from_file = match self.password_of(login.identity) {
            Some(current) if current == login.password_fingerprint => return None,
            Some(_) => !login.password_fingerprint.is_empty(),
            None => provider.is_htpasswd(),
        };
        let has_ended = (differs_from_file && is_past_rollout) || self.saw_password_removed(login);
        has_ended.then(|| self.ending_of_line(login.identity))
    }

    /// A login that names no Identity may have come from any of its User's.
    fn ending_of_any_identity(&self, login: LoginOrigin<'_>, user: &User, is_past_rollout: bool) -> Option<Ending> {
        for identity in &user.identities {
            if self.saw_password_removed(LoginOrigin { identity, ..login }) {
                return Some(self.ending_of_line(identity));
            }
        }
        let providers = || user.identities.iter().filter_map(|identity| Some(identity.split_once(':')?.0));
        let saw_one_removed = providers().any(|provider| self.removed_providers.contains(provider));
        let all_are_absent =
            !user.identities.is_empty() && !providers().any(|provider| self.providers.contains_key(provider));
        (saw_one_removed || (all_are_absent && is_past_rollout)).then_some(Ending::ProviderAbsent)
    }

    fn saw_password_removed(&self, login: LoginOrigin<'_>) -> bool {
        let ends_login = |removed: &RemovedPassword| match login.password_fingerprint {
            "" => login.at <= removed.at.as_second(),
            fingerprint => fingerprint == removed.fingerprint,
        };
        self.removed_passwords.get(login.identity).is_some_and(|passwords| passwords.iter().any(ends_login))
    }

    fn ending_of_line(&self, identity: &str) -> Ending {
        if self.password_of(identity).is_some() { Ending::PasswordChanged } else { Ending::AccountRemoved }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::providers::{FakeProvider, Kind, in_force, line, password_file};

    const NOW: i64 = 1_000_000;

    /// The history of a replica that has had these bundles, each with one file or none.
    fn after(bundles: &[Option<&str>]) -> ProviderHistory {
        let now = Timestamp::from_second(NOW).unwrap();
        let follow = |history: ProviderHistory, lines: &Option<&str>| {
            history.followed_by(&Vec::from_iter(lines.map(|lines| password_file("staff", lines))), now)
        };
        bundles.iter().fold(ProviderHistory::default(), follow)
    }

    fn fingerprint(lines: &str) -> String {
        PasswordFile::parse(lines.as_bytes()).fingerprint("alice").unwrap()
    }

    fn ending(history: &ProviderHistory, password: &str, age: i64) -> Option<Ending> {
        history.ending(
            LoginOrigin { identity: "staff:alice", password_fingerprint: password, at: NOW - age, revocations: 0 },
            None,
            NOW,
        )
    }

    #[test]
    fn a_login_ends_with_its_password_its_line_or_its_provider() {
        let first = line("alice", "first");
        let second = line("alice", "second");
        let password = fingerprint(&first);
        for (later, expected) in [
            (Some(&*second), Ending::PasswordChanged),
            (Some(""), Ending::AccountRemoved),
            (None, Ending::ProviderAbsent),
        ] {
            assert_eq!(ending(&after(&[Some(&first), later]), &password, 0), Some(expected));
            // This replica started after the change, so it cannot tell a young login from one at a newer replica.
            assert_eq!(ending(&after(&[later]), &password, ROLLOUT_SECONDS), None);
            assert_eq!(ending(&after(&[later]), &password, ROLLOUT_SECONDS + 1), Some(expected));
        }
        assert_eq!(ending(&after(&[Some(&first), Some(&second)]), &fingerprint(&second), 100), None);
    }

    #[test]
    fn a_provider_that_comes_back_brings_back_its_logins_but_not_a_changed_password() {
        let first = line("alice", "first");
        assert_eq!(ending(&after(&[Some(&first), None, Some(&first)]), &fingerprint(&first), 100), None);
        let changed = after(&[Some(&first), None, Some(&line("alice", "second"))]);
        assert_eq!(ending(&changed, &fingerprint(&first), 100), Some(Ending::PasswordChanged));
    }

    #[test]
    fn a_login_whose_password_is_not_known_ends_with_a_change_that_is_seen() {
        let first = line("alice", "first");
        let second = line("alice", "second");
        let changed = after(&[Some(&first), Some(&second)]);
        assert_eq!(ending(&after(&[Some(&first)]), "", 100), None);
        assert_eq!(ending(&changed, "", 100), Some(Ending::PasswordChanged));

        let user = User { identities: vec!["corp:1".to_owned(), "staff:alice".to_owned()], ..User::default() };
        let imported = |history: &ProviderHistory, at| {
            history.ending(LoginOrigin { identity: "", password_fingerprint: "", at, revocations: 0 }, Some(&user), NOW)
        };
        assert_eq!(imported(&changed, NOW - 100), Some(Ending::PasswordChanged));
        assert_eq!(imported(&changed, NOW + 1), None);
        assert_eq!(imported(&after(&[Some(&first), None]), NOW - 100), Some(Ending::ProviderAbsent));
        assert_eq!(imported(&after(&[None]), NOW - 100), Some(Ending::ProviderAbsent));
    }

    #[test]
    fn a_changed_password_is_no_deleted_line_even_once_its_provider_has_gone() {
        let (first, second) = (line("alice", "first"), line("alice", "second"));
        assert_eq!(after(&[Some(&first), Some(&second), None]).lines_deleted_since(0).count(), 0);
    }

    #[test]
    fn a_deleted_line_is_found_even_if_the_clock_has_not_moved_since_the_last() {
        let (alice, bob) = (line("alice", "first"), line("bob", "first"));
        let history = after(&[Some(&format!("{alice}{bob}")), Some(&bob), Some("")]);
        assert_eq!(history.lines_deleted_since(2).map(|(identity, _)| identity).collect::<Vec<_>>(), ["staff:bob"]);
    }

    #[test]
    fn a_provider_that_is_refused_or_of_another_type_now_counts_as_absent() {
        let only = |kind| {
            ProviderHistory::default().followed_by(&[in_force("staff", FakeProvider::new(kind))], Timestamp::MIN)
        };
        let refused = only(Kind::Unusable);
        assert_eq!(ending(&refused, "", 100), Some(Ending::ProviderAbsent));
        let remote = only(Kind::Passwords);
        assert_eq!(ending(&remote, "", 100), None);
        assert_eq!(ending(&remote, "changed:", 100), Some(Ending::ProviderAbsent));
    }
}
