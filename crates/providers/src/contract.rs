//! The interface between the server and an identity provider.
//!
//! To add a provider, implement [`Provider`] and at least one of [`PasswordProvider`], [`RedirectProvider`] and
//! [`FrontProxy`]. Then build it in `remote/factory.rs`.

use crate::fair_semaphore::QueueRank;
use crate::password_file::PasswordFile;
use futures::future::BoxFuture;
use portcullis_api::Secret;
use portcullis_api::provider::Egress;
use portcullis_api::workload_identity::WorkloadRule;
use rustls::pki_types::CertificateDer;
use std::sync::OnceLock;
use url::Url;

/// The most [`Account::groups`] with which someone can log in.
pub const MAX_GROUPS: usize = 1000;

/// The most bytes that the names of an account's Groups may have together. kube-apiserver sends each name to the `api`
/// listener in a header, and this leaves room in that listener's 256 KiB for the rest of [`MAX_GROUPS`] headers.
pub const MAX_GROUP_NAMES_BYTES: usize = 200_000;

/// The largest [`Account::renewal`]. Sealed together with the person's names, it must fit in a browser's cookies.
pub const MAX_RENEWAL_BYTES: usize = 2400;

/// The future that a provider's methods return.
pub type Pending<'a, T> = BoxFuture<'a, Result<T, ProviderError>>;

/// Receives the new [`Account::renewal`] when a provider rotates its refresh token during a recheck. The old token no
/// longer works, so the caller must store the new one even if the recheck then fails.
pub type RotatedRenewal = OnceLock<Secret>;

/// An account, as its provider describes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    /// The ID never changes, and is unique within the provider.
    pub id: String,
    /// The name that the account's User should get. If it is empty, the ID is used.
    pub preferred_username: String,
    pub name: String,
    pub email: String,
    /// Whether the provider has checked that `email` is this person's. `None` if it does not say.
    pub email_verified: Option<bool>,
    /// All of the account's groups, as the provider spells them. `None` if the provider is not set up to give groups.
    pub groups: Option<Vec<String>>,
    /// The value to pass to [`Provider::recheck`] later. `None` if the account can only be checked by a new login.
    pub renewal: Option<Secret>,
    /// A fingerprint that changes when the account's password does. It is empty if the provider gives no sign of that.
    pub password_fingerprint: String,
    /// Distinguishes this account from a different one that is later given the same ID. It is an LDAP entry's UUID, or
    /// the host of an OAuth server, and is empty for other providers.
    pub origin: String,
}

/// A provider's decision about a login or a recheck.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Accepted(Account),
    /// The name is unknown or the password is wrong. The two are deliberately not told apart.
    Refused,
    /// The provider knows the person, but they may not log in this way. They are shown this reason.
    Denied(String),
}

/// The provider could not reach a verdict. This must never be reported as a wrong password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProviderError {
    #[error("too many passwords are waiting to be checked")]
    Busy,
    #[error("the password check was interrupted")]
    Interrupted,
    /// The provider would not exchange a code, because this account may not have offline access.
    #[error("the provider refuses offline access; allow that there, or set the option offlineAccess to false")]
    OfflineAccessRefused,
    /// The message goes to the log and to status. It holds no secret, and stays the same while the fault lasts.
    #[error("{0}")]
    Failed(String),
}

impl From<String> for ProviderError {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

pub trait Provider: Send + Sync {
    /// Returns false if the provider's settings are invalid. Its tokens are then treated as if it had been removed.
    fn is_usable(&self) -> bool {
        true
    }

    /// Returns `Some` if the provider checks passwords. The result can change after a [`Provider::probe`], because a
    /// probe finds out whether an OpenID provider offers the password grant.
    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        None
    }

    /// Returns `Some` if browsers log in at the provider's own site. They then do so even if it also checks passwords.
    fn redirects(&self) -> Option<&dyn RedirectProvider> {
        None
    }

    fn front_proxy(&self) -> Option<&dyn FrontProxy> {
        None
    }

    /// Whether the provider fills in [`Account::groups`].
    fn gives_groups(&self) -> bool {
        false
    }

    /// Checks whether a login could work now, without using anybody's account.
    fn probe(&self) -> Pending<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Asks for the current state of an account that logged in earlier, given its [`Account::renewal`].
    fn recheck<'a>(&'a self, _renewal: &'a Secret, _rotated: &'a RotatedRenewal) -> Pending<'a, Verdict> {
        Box::pin(async { Ok(Verdict::Refused) })
    }

    /// Returns all of the provider's accounts, if it holds them in memory.
    fn password_file(&self) -> Option<&PasswordFile> {
        None
    }

    fn local_accounts(&self) -> Option<&dyn LocalAccounts> {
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
    pub queue_rank: QueueRank,
}

pub trait PasswordProvider: Send + Sync {
    fn check<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Verdict>;
}

/// A provider whose passwords are checked in this process, so that people can choose their own.
pub trait LocalAccounts: Send + Sync {
    fn account(&self, name: &str) -> Option<Account>;

    /// Checks a password against `hash`, in place of the account's own. A hash that is not valid matches nothing.
    fn check_against<'a>(&'a self, credentials: Credentials<'a>, hash: &'a Secret) -> Pending<'a, Verdict>;

    fn hash<'a>(&'a self, password: &'a Secret) -> Pending<'a, Secret>;
}

/// An account that has logged in before.
#[derive(Clone, Debug)]
pub struct KnownAccount {
    pub id: String,
    pub user_name: String,
}

/// The current state of an account, or `None` if it can no longer log in. An error means that the state is unknown.
pub type Lookup = Result<Option<Account>, String>;

/// A provider that can be asked about an account without its password.
pub trait Directory: Send + Sync {
    /// Checks a password. Returns `None`, without sending the password, if the directory has no account of that name.
    fn check_if_known<'a>(&'a self, credentials: Credentials<'a>) -> Pending<'a, Option<Verdict>>;

    /// Returns one result for each account, in the same order.
    fn look_up<'a>(&'a self, accounts: &'a [KnownAccount]) -> Pending<'a, Vec<Lookup>>;
}

/// The parameters of one authorization request to a provider. The server generates them, and keeps them until the
/// browser comes back.
#[derive(Clone, Copy)]
pub struct UpstreamLogin<'a> {
    pub redirect_uri: &'a str,
    pub state: &'a str,
    pub nonce: &'a str,
    /// The PKCE code verifier (RFC 7636).
    pub code_verifier: &'a Secret,
    pub queue_rank: QueueRank,
}

pub trait RedirectProvider: Send + Sync {
    /// Returns the URL to which the browser is redirected.
    fn begin<'a>(&'a self, login: UpstreamLogin<'a>) -> Pending<'a, Url>;

    /// Like [`RedirectProvider::begin`], for a second try after the provider refused offline access. Returns `None` if
    /// the first try did not ask for that, or if the settings require it.
    fn begin_without_offline_access<'a>(&'a self, _login: UpstreamLogin<'a>) -> Pending<'a, Option<Url>> {
        Box::pin(async { Ok(None) })
    }

    /// Whether [`RedirectProvider::begin`] asks for the scope `offline_access`.
    fn asks_for_offline_scope(&self, _queue_rank: QueueRank) -> Pending<'_, bool> {
        Box::pin(async { Ok(false) })
    }

    /// Exchanges the code that the browser came back with. `issuer` is the callback's `iss` parameter (RFC 9207). The
    /// caller must already have checked `state`.
    fn finish<'a>(&'a self, login: UpstreamLogin<'a>, code: &'a str, issuer: Option<&'a str>) -> Pending<'a, Verdict>;
}

/// An authenticating proxy, which names the person in request headers.
pub trait FrontProxy: Send + Sync {
    /// The CA of the proxy's client certificate, in PEM. The listener asks clients for a certificate from this CA.
    fn authority(&self) -> &str;

    /// Returns the account that the headers name, if the request really comes from the proxy.
    ///
    /// `chain` must come from a finished TLS handshake. This method checks who issued it. The names in `headers` are in
    /// lower case, and a header that was sent twice appears twice.
    fn identify(&self, chain: &[CertificateDer<'static>], headers: &[(&str, &[u8])]) -> Option<Account>;

    /// Where to redirect a browser that requested the URL `authorize` without going through the proxy.
    fn login_url(&self, authorize: &Url) -> Option<Url>;

    /// Like [`FrontProxy::login_url`], for a client that expects a `WWW-Authenticate` challenge.
    fn challenge_url(&self, authorize: &Url) -> Option<Url>;
}

/// Checks the signature of a job's ID token against the keys of a rule's issuer.
pub trait WorkloadVerifier: Send + Sync {
    /// Returns false if the token is malformed, or none of the keys has signed it. It checks no claim.
    fn is_signed<'a>(&'a self, token: &'a str, rule: &'a WorkloadRule, egress: &'a Egress) -> Pending<'a, bool>;
}
