//! Whether the provider, the account and the password that a login came from are still in force.
//!
//! Replicas take up a new bundle a moment apart. So a very young login that does not fit this replica's bundle is
//! refused only if this replica has itself seen the change that ends it.

use crate::login_provider::LoginProvider;
use jiff::{SignedDuration, Timestamp};
use portcullis_api::names::{decode_account, encode_account};
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::{Identity, User};
use portcullis_providers::htpasswd::PasswordFile;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// A login younger than this may come from a replica with a newer bundle.
const ROLLOUT_SECONDS: i64 = 15;
/// Far longer than any code or cookie lasts, and than it takes to delete the tokens.
const DEPARTURE_MEMORY: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Ending {
    /// The token is kept, and works again if the provider comes back.
    #[error("the token's identity provider is not configured")]
    ProviderAbsent,
    #[error("the token's account has been removed")]
    AccountRemoved,
    #[error("the password that the token came from has been changed")]
    PasswordChanged,
}

/// What a token, a code or a cookie says of the login that it came from.
#[derive(Clone, Copy)]
pub(crate) struct Login<'a> {
    /// Empty for kubeadmin, and for what was imported or made through the API.
    pub identity: &'a str,
    /// The fingerprint of its password; empty if that is not known.
    pub password: &'a str,
    /// Seconds since the epoch.
    pub at: i64,
}

impl<'a> Login<'a> {
    pub fn of(token: &'a OAuthAccessToken, created: i64) -> Self {
        Self { identity: &token.identity, password: &token.source.password, at: created }
    }
}

/// A password that has left a password file, with its account or for another.
#[derive(Clone)]
pub(crate) struct Departure {
    pub password: String,
    pub at: Timestamp,
}

/// The providers in force, and what this replica has seen leave them.
#[derive(Default)]
pub(crate) struct Sources {
    files: HashMap<String, Arc<LoginProvider>>,
    providers: HashSet<String>,
    /// Those of `providers` whose logins never name a password.
    passwordless: HashSet<String>,
    departed_providers: HashSet<String>,
    /// By Identity, oldest first.
    departures: HashMap<String, Vec<Departure>>,
}

impl Sources {
    /// Those of the bundle that follows this one.
    pub fn followed_by(&self, providers: &[Arc<LoginProvider>], now: Timestamp) -> Self {
        let usable = || providers.iter().filter(|provider| provider.source.is_usable());
        let files = usable().filter(|provider| provider.is_local());
        let passwordless = usable().filter(|provider| !provider.is_local() && provider.source.directory().is_none());
        let mut next = Self {
            files: files.map(|provider| (provider.name.clone(), provider.clone())).collect(),
            providers: usable().map(|provider| provider.name.clone()).collect(),
            passwordless: passwordless.map(|provider| provider.name.clone()).collect(),
            departed_providers: HashSet::new(),
            departures: self.departures.clone(),
        };
        let known = self.providers.union(&self.departed_providers);
        next.departed_providers = known.filter(|name| !next.providers.contains(*name)).cloned().collect();
        next.departures.retain(|_, departures| {
            departures.retain(|departure| now.duration_since(departure.at) < DEPARTURE_MEMORY);
            !departures.is_empty()
        });
        let no_accounts = PasswordFile::default();
        for name in self.files.keys().filter(|name| providers.iter().any(|provider| provider.name == **name)) {
            let Some(before) = self.file(name) else { continue };
            let later = next.files.get(name).and_then(|provider| provider.source.password_file());
            for account in before.changed_in(later.unwrap_or(&no_accounts)) {
                let departure = Departure { password: before.fingerprint(account).unwrap_or_default(), at: now };
                next.departures.entry(Identity::name_for(name, &encode_account(account))).or_default().push(departure);
            }
        }
        next
    }

    fn file(&self, provider: &str) -> Option<&PasswordFile> {
        self.files.get(provider)?.source.password_file()
    }

    /// The fingerprint of this Identity's password, if a password file lists it.
    fn password_of(&self, identity: &str) -> Option<String> {
        let (provider, account) = identity.split_once(':')?;
        self.file(provider)?.fingerprint(&decode_account(account))
    }

    /// Whether this Identity's provider is a password file that lacks its account.
    pub fn lacks(&self, identity: &str) -> bool {
        let is_a_files = identity.split_once(':').is_some_and(|(provider, _)| self.files.contains_key(provider));
        is_a_files && self.password_of(identity).is_none()
    }

    /// Whether this is the fingerprint of the Identity's password in its file.
    pub fn has_password(&self, identity: &str, password: &str) -> bool {
        self.password_of(identity).is_some_and(|current| current == password)
    }

    /// The Identities whose lines have gone since `time`, and have not come back.
    pub fn left_since(&self, time: Timestamp) -> impl Iterator<Item = (&str, &Departure)> {
        let latest = self.departures.iter().filter_map(|(identity, all)| Some((identity.as_str(), all.last()?)));
        latest.filter(move |(identity, departure)| departure.at > time && self.password_of(identity).is_none())
    }

    /// `user` is needed only for a login that names no Identity.
    pub fn ending(&self, login: Login<'_>, user: Option<&User>, now: i64) -> Option<Ending> {
        let is_settled = now - login.at > ROLLOUT_SECONDS;
        let Some((provider, _)) = login.identity.split_once(':') else {
            return self.ending_of_any(login, user?, is_settled);
        };
        if !self.providers.contains(provider) {
            return (is_settled || self.departed_providers.contains(provider)).then_some(Ending::ProviderAbsent);
        }
        let has_changed_type = self.passwordless.contains(provider) && !login.password.is_empty();
        if has_changed_type && is_settled {
            return Some(Ending::ProviderAbsent);
        }
        let current = self.password_of(login.identity);
        let is_wrong = match current.as_deref() {
            Some(current) if current == login.password => return None,
            Some(_) => !login.password.is_empty(),
            None => self.files.contains_key(provider),
        };
        ((is_wrong && is_settled) || self.saw_end(login)).then(|| ending_by(current.is_some()))
    }

    /// Such a login may have come from any of its User's Identities.
    fn ending_of_any(&self, login: Login<'_>, user: &User, is_settled: bool) -> Option<Ending> {
        if let Some(identity) = user.identities.iter().find(|identity| self.saw_end(Login { identity, ..login })) {
            return Some(ending_by(self.password_of(identity).is_some()));
        }
        let providers = || user.identities.iter().filter_map(|identity| Some(identity.split_once(':')?.0));
        let saw_one_go = providers().any(|provider| self.departed_providers.contains(provider));
        let has_none = !user.identities.is_empty() && !providers().any(|provider| self.providers.contains(provider));
        (saw_one_go || (has_none && is_settled)).then_some(Ending::ProviderAbsent)
    }

    fn saw_end(&self, login: Login<'_>) -> bool {
        let ends_it = |departure: &Departure| match login.password {
            "" => login.at <= departure.at.as_second(),
            password => password == departure.password,
        };
        self.departures.get(login.identity).is_some_and(|departures| departures.iter().any(ends_it))
    }
}

fn ending_by(is_listed: bool) -> Ending {
    if is_listed { Ending::PasswordChanged } else { Ending::AccountRemoved }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::login_provider::tests::{external, file, line};
    use serde_json::json;

    const NOW: i64 = 1_000_000;

    /// The sources of a replica that has had these bundles, each with one file or none.
    fn after(bundles: &[Option<&str>]) -> Sources {
        let now = Timestamp::from_second(NOW).unwrap();
        let follow = |sources: Sources, lines: &Option<&str>| {
            sources.followed_by(&Vec::from_iter(lines.map(|lines| file("staff", lines))), now)
        };
        bundles.iter().fold(Sources::default(), follow)
    }

    fn fingerprint(lines: &str) -> String {
        PasswordFile::parse(lines.as_bytes()).fingerprint("alice").unwrap()
    }

    fn ending(sources: &Sources, password: &str, age: i64) -> Option<Ending> {
        sources.ending(Login { identity: "staff:alice", password, at: NOW - age }, None, NOW)
    }

    #[test]
    fn a_login_ends_with_its_password_its_line_or_its_provider() {
        let first = line("alice", 'A');
        let second = line("alice", 'Q');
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
        let first = line("alice", 'A');
        assert_eq!(ending(&after(&[Some(&first), None, Some(&first)]), &fingerprint(&first), 100), None);
        let changed = after(&[Some(&first), None, Some(&line("alice", 'Q'))]);
        assert_eq!(ending(&changed, &fingerprint(&first), 100), Some(Ending::PasswordChanged));
    }

    #[test]
    fn a_login_whose_password_is_not_known_ends_with_a_change_that_is_seen() {
        let first = line("alice", 'A');
        let second = line("alice", 'Q');
        let changed = after(&[Some(&first), Some(&second)]);
        assert_eq!(ending(&after(&[Some(&first)]), "", 100), None);
        assert_eq!(ending(&changed, "", 100), Some(Ending::PasswordChanged));

        let user = User { identities: vec!["corp:1".to_owned(), "staff:alice".to_owned()], ..User::default() };
        let imported =
            |sources: &Sources, at| sources.ending(Login { identity: "", password: "", at }, Some(&user), NOW);
        assert_eq!(imported(&changed, NOW - 100), Some(Ending::PasswordChanged));
        assert_eq!(imported(&changed, NOW + 1), None);
        assert_eq!(imported(&after(&[Some(&first), None]), NOW - 100), Some(Ending::ProviderAbsent));
        assert_eq!(imported(&after(&[None]), NOW - 100), Some(Ending::ProviderAbsent));
    }

    #[test]
    fn a_provider_that_is_refused_or_of_another_type_now_counts_as_absent() {
        let only = |config| Sources::default().followed_by(&[external("staff", config)], Timestamp::MIN);
        let open = only(json!({"type": "Google", "google": {"clientID": "c"}}));
        assert_eq!(ending(&open, "", 100), Some(Ending::ProviderAbsent));
        let remote = only(json!({"type": "BasicAuth", "basicAuth": {"url": "https://127.0.0.1"}}));
        assert_eq!(ending(&remote, "", 100), None);
        assert_eq!(ending(&remote, "changed:", 100), Some(Ending::ProviderAbsent));
    }
}
