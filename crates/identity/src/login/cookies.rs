//! The values of two cookies: the short session between a login and its authorization, and the mark of a browser that
//! has logged in before.

use super::state::{Authenticated, SavedLogin};
use crate::audit::Facts;
use crate::context::Context;
use crate::denial::Denial;
use crate::error::Error;
use crate::provider::LoginProvider;
use crate::refusal::Refusal;
use portcullis_pki::seal::Purpose;

pub const KNOWN_BROWSER_DAYS: i64 = 90;
/// The issuer carries this much in two cookies.
pub const MAX_SESSION_COOKIE_BYTES: usize = 8000;
const SESSION_SECONDS: i64 = 300;
const KUBEADMIN_SESSION_SECONDS: i64 = 3600;

/// Refuses a login that a browser could not keep, because the browser would be asked to log in over and over.
pub fn session_cookie(context: &Context, login: &Authenticated) -> Result<String, Refusal> {
    let saved = login.saved();
    let seconds = if saved.is_kubeadmin() { KUBEADMIN_SESSION_SECONDS } else { SESSION_SECONDS };
    let sealed = context.settings.sealer.seal(Purpose::Session, saved, context.now() + seconds);
    let sealed = sealed.map_err(|error| context.refuse(error))?;
    if sealed.len() > MAX_SESSION_COOKIE_BYTES {
        let detail = &format!("its cookies would take {} bytes, and {MAX_SESSION_COOKIE_BYTES} fit", sealed.len());
        let facts = Facts { user: login.user_name(), identity: login.identity(), detail, ..Facts::default() };
        return Err(context.refuse_with(Denial::TooLargeForCookies.into(), facts));
    }
    Ok(sealed)
}

/// Returns `None` if the cookie has expired, or its login has ended. The person is then asked to log in again.
pub async fn with_session_cookie(context: &Context, cookie: &str) -> Result<Option<Authenticated>, Refusal> {
    let Some(saved) = context.open::<SavedLogin>(Purpose::Session, cookie) else { return Ok(None) };
    match saved.resume(context).await {
        Ok(login) => Ok(Some(login)),
        Err(Error::LoginEnded) => Ok(None),
        Err(error) => Err(context.refuse(error)),
    }
}

/// As in OpenShift, a session serves one authorization, unless it is the bootstrap administrator's.
pub fn is_for_one_use(context: &Context, cookie: &str) -> bool {
    context.open::<SavedLogin>(Purpose::Session, cookie).is_some_and(|saved| !saved.is_kubeadmin())
}

/// This cookie grants nothing. It only gives the browser a count of wrong guesses of its own for that account.
pub fn known_browser_cookie(context: &Context, provider: &LoginProvider, account: &str) -> Result<String, Refusal> {
    let expires_at = context.now() + KNOWN_BROWSER_DAYS * 24 * 60 * 60;
    let sealed = context.settings.sealer.seal(Purpose::KnownBrowser, &(&provider.name, account), expires_at);
    sealed.map_err(|error| context.refuse(error))
}

/// The account at `provider` with which this browser last logged in.
pub(super) fn known_account(context: &Context, cookie: Option<&str>, provider: &LoginProvider) -> Option<String> {
    let (provider_name, account): (String, String) = context.open(Purpose::KnownBrowser, cookie?)?;
    (provider_name == provider.name).then_some(account)
}
