//! What every provider offers the server. To add one, implement [`Provider`] and one or more ways in.

use crate::htpasswd::PasswordFile;
use futures::future::BoxFuture;
use portcullis_api::Secret;
use rustls::pki_types::CertificateDer;
use std::sync::OnceLock;
use url::Url;

/// Sealed and encoded, it must fit in a cookie, and those end at 4 KB.
pub const MAX_RENEWAL_BYTES: usize = 2400;

pub type Pending<'a, T> = BoxFuture<'a, Result<T, ProviderError>>;

/// The [`Account::renewal`] that replaces one which a provider has just spent. It must be kept even if the recheck fails.
pub type Rotated = OnceLock<Secret>;

/// An account, as its provider describes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    /// Stable, and unique within the provider.
    pub id: String,
    /// The user name to ask for. Empty means the ID.
    pub preferred_username: String,
    pub name: String,
    pub email: String,
    /// Every group, as the provider spells it. `None` if it is not set to give groups.
    pub groups: Option<Vec<String>>,
    /// What [`Provider::recheck`] needs. `None` if the account cannot be checked again without its owner.
    pub renewal: Option<Secret>,
    /// A fingerprint that changes with its password. Empty if the provider shows none.
    pub password: String,
    /// What tells it from another account that is later given its ID. Empty if the provider shows nothing of the kind.
    pub origin: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Accepted(Account),
    /// An unknown name and a wrong password alike.
    Refused,
    /// The provider knows the person, who still may not log in this way. They are shown why.
    Denied(String),
}

/// There is no verdict. This is never a reason to say that a password was wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProviderError {
    #[error("too many passwords are waiting to be checked")]
    Busy,
    #[error("the password check was interrupted")]
    Interrupted,
    /// For the log and for status: it holds no secret, and is worded the same for as long as the fault lasts.
    #[error("{0}")]
    Failed(String),
}

impl From<String> for ProviderError {
    fn from(fault: String) -> Self {
        Self::Failed(fault)
    }
}

pub trait Provider: Send + Sync {
    /// False if its settings are refused. Its tokens then count for no more than an absent provider's.
    fn is_usable(&self) -> bool {
        true
    }

    /// It can change after a [`Provider::probe`], which is how a password grant is discovered.
    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        None
    }

    /// Browsers take this way if there is one.
    fn redirects(&self) -> Option<&dyn RedirectProvider> {
        None
    }

    fn front_proxy(&self) -> Option<&dyn FrontProxy> {
        None
    }

    /// Whether its accounts come with [`Account::groups`].
    fn gives_groups(&self) -> bool {
        false
    }

    /// Whether a login could work now, found out without anybody's account.
    fn probe(&self) -> Pending<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// The account as it is now, from its [`Account::renewal`].
    fn recheck<'a>(&'a self, _renewal: &'a Secret, _rotated: &'a Rotated) -> Pending<'a, Verdict> {
        Box::pin(async { Ok(Verdict::Refused) })
    }

    /// All of its accounts, if it holds them in memory.
    fn password_file(&self) -> Option<&PasswordFile> {
        None
    }

    fn directory(&self) -> Option<&dyn Directory> {
        None
    }
}

#[derive(Clone, Copy)]
pub struct Credentials<'a> {
    pub name: &'a str,
    pub password: &'a Secret,
    /// Of checks that wait their turn, the least suspect goes first.
    pub suspicion: u32,
}

pub trait PasswordProvider: Send + Sync {
    fn check<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Verdict>;
}

/// An account that has logged in before.
#[derive(Clone, Debug)]
pub struct KnownAccount {
    pub id: String,
    pub user_name: String,
}

/// An account as it is now, or `None` if it can no longer log in. An error says nothing about it.
pub type Lookup = Result<Option<Account>, String>;

/// A provider that can be asked about an account without its password.
pub trait Directory: Send + Sync {
    /// `None` if it has no such name. The password has then not been sent.
    fn check_if_known<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Option<Verdict>>;

    /// One answer for each account, in order.
    fn look_up<'a>(&'a self, accounts: &'a [KnownAccount]) -> Pending<'a, Vec<Lookup>>;
}

/// One browser's trip to a provider and back. The server makes these values, and keeps them meanwhile.
#[derive(Clone, Copy)]
pub struct UpstreamLogin<'a> {
    pub redirect_uri: &'a str,
    pub state: &'a str,
    pub nonce: &'a str,
    /// PKCE's code verifier.
    pub code_verifier: &'a Secret,
}

pub trait RedirectProvider: Send + Sync {
    /// Where to send the browser.
    fn begin<'a>(&'a self, login: UpstreamLogin<'a>) -> Pending<'a, Url>;

    /// `issuer` is the callback's `iss` parameter (RFC 9207). The server has checked `state`.
    fn finish<'a>(&'a self, login: UpstreamLogin<'a>, code: &'a str, issuer: Option<&'a str>) -> Pending<'a, Verdict>;
}

/// A proxy that has authenticated the person, and says so in headers.
pub trait FrontProxy: Send + Sync {
    /// In PEM, so that the listener can ask for its certificates.
    fn authority(&self) -> &str;

    /// `chain` is from a finished handshake, and has not been checked against any authority. The names in `headers`
    /// are in lower case, and a header that was sent twice appears twice.
    fn identify(&self, chain: &[CertificateDer<'static>], headers: &[(&str, &[u8])]) -> Option<Account>;

    /// Where to send a browser that made the request `authorize` directly.
    fn login_url(&self, authorize: &Url) -> Option<Url>;

    /// The same for a client that expects a challenge.
    fn challenge_url(&self, authorize: &Url) -> Option<Url>;
}
