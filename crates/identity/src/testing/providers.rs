//! Real password files, and a remote provider whose accounts a test sets.
//!
//! The fake has no protocol. The real providers are tested against their servers end to end.

use crate::provider::{LoginProvider, LogsInAs};
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::ready;
use portcullis_api::Secret;
use portcullis_api::provider::MappingMethod;
use portcullis_providers::htpasswd::Htpasswd;
use portcullis_providers::{
    Account, Credentials, Directory, FrontProxy, HashPool, KnownAccount, Lookup, PasswordProvider, Pending, Provider,
    ProviderError, QueueRank, RedirectProvider, RotatedRenewal, UpstreamLogin, Verdict,
};
use rustls::pki_types::CertificateDer;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use url::Url;

/// A front proxy of [`Kind::FrontProxy`] is trusted if its certificate is these bytes.
pub const PROXY_CERTIFICATE: &[u8] = b"the front proxy";
pub const PROXY_USER_HEADER: &str = "x-remote-user";

/// A line for a password file. Its hash is the cheapest one, and has no salt.
pub fn line(name: &str, password: &str) -> String {
    format!("{name}:{{SHA}}{}\n", BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, password.as_bytes())))
}

pub fn htpasswd(lines: &str) -> Box<dyn Provider> {
    Box::new(Htpasswd::new(&lines.into(), HashPool::for_this_machine()))
}

pub fn password_file(name: &str, lines: &str) -> Arc<LoginProvider> {
    Arc::new(LoginProvider::new(name.to_owned(), htpasswd(lines), LogsInAs::Users(MappingMethod::Claim), String::new()))
}

pub fn in_force(name: &str, fake: FakeProvider) -> Arc<LoginProvider> {
    Arc::new(LoginProvider::new(name.to_owned(), Box::new(fake), LogsInAs::Users(MappingMethod::Claim), String::new()))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// It checks passwords and can be searched, as LDAP can.
    Directory,
    /// It only checks passwords, as Keystone does.
    Passwords,
    /// Browsers log in at its own pages, as with OpenID. The code that it returns is the account's ID.
    Redirects,
    RedirectsAndPasswords,
    FrontProxy,
    /// Its settings were refused.
    Unusable,
}

/// Clones share their accounts.
#[derive(Clone)]
pub struct FakeProvider {
    kind: Kind,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// The keys are account IDs.
    pub accounts: HashMap<String, FakeAccount>,
    pub is_down: bool,
    pub asks_for_offline_scope: bool,
    /// The names for which it has been sent a password.
    pub passwords_sent_for: Vec<String>,
    /// Refresh tokens are padded to this length.
    pub refresh_token_bytes: usize,
    /// The account of each refresh token that has not been spent.
    refresh_tokens: HashMap<String, String>,
    refresh_tokens_issued: usize,
}

#[derive(Clone, Default)]
pub struct FakeAccount {
    pub password: String,
    pub groups: Vec<String>,
    /// The user name to ask for, if it is not the ID.
    pub user_name: String,
    /// This tells the account from a later one with the same ID.
    pub origin: String,
    pub email: String,
    pub email_verified: Option<bool>,
}

impl FakeProvider {
    pub fn new(kind: Kind) -> Self {
        Self { kind, state: Arc::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn add_account(&self, id: &str, password: &str, groups: &[&str]) {
        let groups = groups.iter().map(|&group| group.to_owned()).collect();
        let account = FakeAccount { password: password.to_owned(), groups, ..FakeAccount::default() };
        self.state().accounts.insert(id.to_owned(), account);
    }

    fn answer<'a, T: Send + 'a>(&self, answer: impl FnOnce(&mut State) -> T) -> Pending<'a, T> {
        let mut state = self.state();
        let down = ProviderError::Failed("it is down".to_owned());
        Box::pin(ready(if state.is_down { Err(down) } else { Ok(answer(&mut state)) }))
    }

    fn account(&self, state: &mut State, id: &str) -> Option<Account> {
        let FakeAccount { password, groups, user_name, origin, email, email_verified } =
            state.accounts.get(id)?.clone();
        let mut account = Account {
            id: id.to_owned(),
            preferred_username: user_name,
            origin,
            email,
            email_verified,
            ..Account::default()
        };
        account.groups = self.gives_groups().then_some(groups);
        if self.kind == Kind::Directory {
            account.password_fingerprint = format!("fingerprint of {password}");
            account.renewal = Some(id.into());
        } else if self.redirects().is_some() {
            state.refresh_tokens_issued += 1;
            let refresh_token = format!("{:0>1$}", state.refresh_tokens_issued, state.refresh_token_bytes);
            state.refresh_tokens.insert(refresh_token.clone(), id.to_owned());
            account.renewal = Some(refresh_token.into());
        }
        Some(account)
    }

    fn verdict(&self, state: &mut State, id: &str) -> Verdict {
        self.account(state, id).map_or(Verdict::Refused, Verdict::Accepted)
    }

    fn check_password(&self, state: &mut State, credentials: Credentials<'_>) -> Verdict {
        let Credentials { name, password, .. } = credentials;
        state.passwords_sent_for.push(name.to_owned());
        let is_right = state.accounts.get(name).is_some_and(|account| account.password == password.expose());
        if is_right { self.verdict(state, name) } else { Verdict::Refused }
    }
}

impl Provider for FakeProvider {
    fn is_usable(&self) -> bool {
        self.kind != Kind::Unusable
    }

    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        matches!(self.kind, Kind::Directory | Kind::Passwords | Kind::RedirectsAndPasswords).then_some(self)
    }

    fn redirects(&self) -> Option<&dyn RedirectProvider> {
        matches!(self.kind, Kind::Redirects | Kind::RedirectsAndPasswords).then_some(self)
    }

    fn front_proxy(&self) -> Option<&dyn FrontProxy> {
        (self.kind == Kind::FrontProxy).then_some(self)
    }

    fn directory(&self) -> Option<&dyn Directory> {
        (self.kind == Kind::Directory).then_some(self)
    }

    fn gives_groups(&self) -> bool {
        matches!(self.kind, Kind::Directory | Kind::Redirects | Kind::RedirectsAndPasswords)
    }

    fn probe(&self) -> Pending<'_, ()> {
        self.answer(|_| ())
    }

    /// A refresh token works once, as it does at many OpenID providers.
    fn recheck<'a>(&'a self, renewal: &'a Secret, rotated: &'a RotatedRenewal) -> Pending<'a, Verdict> {
        self.answer(|state| {
            if self.kind == Kind::Directory {
                return self.verdict(state, renewal.expose());
            }
            let Some(id) = state.refresh_tokens.remove(renewal.expose()) else { return Verdict::Refused };
            let verdict = self.verdict(state, &id);
            if let Verdict::Accepted(Account { renewal: Some(successor), .. }) = &verdict {
                rotated.set(successor.clone()).unwrap();
            }
            verdict
        })
    }
}

impl PasswordProvider for FakeProvider {
    fn check<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Verdict> {
        self.answer(|state| self.check_password(state, credentials))
    }
}

impl Directory for FakeProvider {
    fn check_if_known<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Option<Verdict>> {
        self.answer(|state| {
            state.accounts.contains_key(credentials.name).then(|| self.check_password(state, credentials))
        })
    }

    fn look_up<'a>(&'a self, accounts: &'a [KnownAccount]) -> Pending<'a, Vec<Lookup>> {
        self.answer(|state| accounts.iter().map(|known| Ok(self.account(state, &known.id))).collect())
    }
}

impl RedirectProvider for FakeProvider {
    fn begin<'a>(&'a self, login: UpstreamLogin<'a>) -> Pending<'a, Url> {
        let query = [("state", login.state), ("redirect_uri", login.redirect_uri)];
        self.answer(|_| Url::parse_with_params("https://provider.example/login", query).unwrap())
    }

    fn asks_for_offline_scope(&self, _queue_rank: QueueRank) -> Pending<'_, bool> {
        self.answer(|state| state.asks_for_offline_scope)
    }

    fn finish<'a>(
        &'a self,
        _login: UpstreamLogin<'a>,
        code: &'a str,
        _issuer: Option<&'a str>,
    ) -> Pending<'a, Verdict> {
        self.answer(|state| self.verdict(state, code))
    }
}

impl FrontProxy for FakeProvider {
    fn authority(&self) -> &str {
        ""
    }

    fn identify(&self, chain: &[CertificateDer<'static>], headers: &[(&str, &[u8])]) -> Option<Account> {
        let (_, id) = headers.iter().find(|(name, _)| *name == PROXY_USER_HEADER)?;
        let is_trusted = chain.first()?.as_ref() == PROXY_CERTIFICATE;
        is_trusted.then(|| Account { id: String::from_utf8_lossy(id).into_owned(), ..Account::default() })
    }

    fn login_url(&self, _authorize: &Url) -> Option<Url> {
        Url::parse("https://proxy.example/login").ok()
    }

    fn challenge_url(&self, _authorize: &Url) -> Option<Url> {
        None
    }
}
