//! A login at a provider's own pages, from which the browser comes back to our callback.
//!
//! Nothing is stored meanwhile. `state` is sealed and tied to the browser's CSRF cookie, and the nonce and the PKCE
//! code verifier are derived from it.

use super::cookies::known_account;
use super::state::{Evidence, LoginStep, complete};
use crate::audit::Facts;
use crate::context::Context;
use crate::denial::Denial;
use crate::error::{Error, Limit};
use crate::provider::LoginProvider;
use crate::refusal::Refusal;
use portcullis_api::Secret;
use portcullis_api::login_method::Method;
use portcullis_api::network::network_of;
use portcullis_pki::seal::Purpose;
use portcullis_providers::QueueRank;
use portcullis_providers::{ProviderError, RedirectProvider, UpstreamLogin, Verdict};
use serde::{Deserialize, Serialize};
use url::Url;

/// This is long enough for a second factor, or for a forgotten password.
const STATE_SECONDS: i64 = 15 * 60;
const MAX_ERROR_BYTES: usize = 60;
const OFFLINE_ADVICE: &str = "if it refuses the scope offline_access, an administrator can allow that there, \
    or set the option offlineAccess to false";

/// What the `state` parameter holds.
#[derive(Clone, Serialize, Deserialize)]
struct State {
    /// This is derived from the browser's CSRF cookie and the provider's name.
    binding: Secret,
    /// Where the browser goes after the login.
    then: String,
    /// The provider refused offline access, and this is the one further try without it.
    #[serde(default)]
    is_second_try: bool,
    /// The admin who asked for this, if it is only a trial of the provider.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tested_by: Option<String>,
}

/// A sealed [`State`], and the values that are derived from it.
struct SealedState {
    text: String,
    nonce: String,
    code_verifier: Secret,
}

impl SealedState {
    fn seal(context: &Context, state: &State) -> Result<Self, portcullis_pki::Error> {
        let text = context.settings.sealer.seal(Purpose::UpstreamLogin, state, context.now() + STATE_SECONDS)?;
        Ok(Self::of_text(context, &text))
    }

    fn of_text(context: &Context, text: &str) -> Self {
        let derive = |label| context.settings.sealer.derive(Purpose::UpstreamLogin, &[label, text]);
        Self { text: text.to_owned(), nonce: derive("nonce"), code_verifier: derive("verifier").into() }
    }

    fn login<'a>(&'a self, context: &Context, redirect_uri: &'a str) -> UpstreamLogin<'a> {
        UpstreamLogin {
            redirect_uri,
            state: &self.text,
            nonce: &self.nonce,
            code_verifier: &self.code_verifier,
            queue_rank: QueueRank::of(context.source),
        }
    }
}

/// What follows a callback.
pub enum UpstreamStep {
    /// `then` is where the browser is to go next.
    Accepted { step: Box<LoginStep>, then: String },
    /// The browser is to go to the provider again, at this address.
    TryAgain(Url),
    /// This was a trial, and logs nobody in.
    Tested(Box<TrialAnswer>),
}

pub struct TrialAnswer {
    pub(crate) tested_by: String,
    /// The error says why the provider gave no verdict.
    pub(crate) verdict: Result<Verdict, String>,
}

/// How the provider answered.
enum Answer {
    Verdict(Verdict),
    OfflineAccessRefused,
    Failed(ProviderError),
}

/// The request with which a browser comes back from its provider.
pub struct Callback<'a> {
    pub provider: &'a LoginProvider,
    /// The callback's own address, as it was given to [`begin_upstream`].
    pub redirect_uri: &'a str,
    pub state: &'a str,
    pub code: Option<&'a str>,
    pub error: Option<&'a str>,
    /// The `iss` parameter of RFC 9207.
    pub issuer: Option<&'a str>,
    pub csrf_cookie: Option<&'a str>,
    pub known_browser_cookie: Option<&'a str>,
}

/// Returns the provider's address to send the browser to. [`finish_upstream`] gives `then` back.
pub async fn begin_upstream(
    context: &Context,
    provider: &LoginProvider,
    redirect_uri: &str,
    csrf_cookie: &str,
    then: String,
) -> Result<Url, Refusal> {
    let binding = binding(context, provider, csrf_cookie, false);
    begin(context, provider, redirect_uri, &State { binding, then, is_second_try: false, tested_by: None }).await
}

/// Like [`begin_upstream`], but the callback ends in [`UpstreamStep::Tested`].
pub(crate) async fn begin_trial(
    context: &Context,
    provider: &LoginProvider,
    redirect_uri: &str,
    csrf_cookie: &str,
    tested_by: String,
) -> Result<Url, Refusal> {
    let binding = binding(context, provider, csrf_cookie, true);
    let state = State { binding, then: String::new(), is_second_try: false, tested_by: Some(tested_by) };
    begin(context, provider, redirect_uri, &state).await
}

async fn begin(context: &Context, provider: &LoginProvider, redirect_uri: &str, state: &State) -> Result<Url, Refusal> {
    let steps = async {
        let state = SealedState::seal(context, state)?;
        let login = state.login(context, redirect_uri);
        redirects_of(provider)?.begin(login).await.map_err(|error| provider.report_failure(error).into())
    };
    context.audited(steps).await
}

/// A provider can list offline access, but refuse it to our client or to this account. OpenShift never asks for it, so
/// the login is then tried once more without.
pub async fn finish_upstream(context: &Context, callback: Callback<'_>) -> Result<UpstreamStep, Refusal> {
    let provider = callback.provider;
    let facts = Facts { provider: &provider.name, method: Method::Redirect.as_str(), ..Facts::default() };
    let refuse = |error: Error| context.refuse_with(error, facts);
    let redirects = redirects_of(provider).map_err(refuse)?;
    let is_this_browsers = |state: &State| {
        callback
            .csrf_cookie
            .is_some_and(|csrf| state.binding == binding(context, provider, csrf, state.tested_by.is_some()))
    };
    let state = context.open::<State>(Purpose::UpstreamLogin, callback.state).filter(is_this_browsers);
    let state = state.ok_or(Error::ForeignCallback).map_err(refuse)?;

    let ended = |why: &str| Err(format!("{} ended the login: {why}", provider.name));
    let (outcome, may_try_again) = match (callback.error, callback.code) {
        (None, Some(code)) => match exchange_code(context, redirects, &callback, code).await.map_err(refuse)? {
            Answer::Verdict(verdict) => (Ok(verdict), false),
            Answer::OfflineAccessRefused => (ended(&ProviderError::OfflineAccessRefused.to_string()), true),
            Answer::Failed(error) => {
                let Some(tested_by) = state.tested_by else {
                    return Err(refuse(Error::ProviderUnavailable(provider.report_failure(error))));
                };
                return Ok(UpstreamStep::Tested(Box::new(TrialAnswer { tested_by, verdict: Err(error.to_string()) })));
            }
        },
        (error, _) => {
            let why = explain_error(context, redirects, &state, error).await;
            (ended(&why), error == Some("invalid_scope"))
        }
    };
    if may_try_again
        && !state.is_second_try
        && let Some(url) = begin_second_try(context, redirects, &callback, &state).await.map_err(refuse)?
    {
        return Ok(UpstreamStep::TryAgain(url));
    }
    if let Some(tested_by) = state.tested_by {
        let verdict = Ok(outcome.unwrap_or_else(Verdict::Denied));
        return Ok(UpstreamStep::Tested(Box::new(TrialAnswer { tested_by, verdict })));
    }
    // An admin does not see the person's page, so the audit line has the same words.
    let deny =
        |why: String| context.refuse_with(Denial::ByProvider(why.clone()).into(), Facts { detail: &why, ..facts });
    let verdict = outcome.map_err(deny)?;
    let step = Box::new(complete(context, provider, Method::Redirect, verdict, Evidence::default()).await?);
    Ok(UpstreamStep::Accepted { step, then: state.then })
}

async fn begin_second_try(
    context: &Context,
    redirects: &dyn RedirectProvider,
    callback: &Callback<'_>,
    first: &State,
) -> Result<Option<Url>, Error> {
    let Callback { provider, redirect_uri, .. } = *callback;
    let state = SealedState::seal(context, &State { is_second_try: true, ..first.clone() })?;
    let login = state.login(context, redirect_uri);
    let url = redirects.begin_without_offline_access(login).await;
    url.map_err(|error| Error::ProviderUnavailable(provider.report_failure(error)))
}

async fn exchange_code(
    context: &Context,
    redirects: &dyn RedirectProvider,
    callback: &Callback<'_>,
    code: &str,
) -> Result<Answer, Error> {
    let Callback { provider, redirect_uri, state, .. } = *callback;
    let state = SealedState::of_text(context, state);
    let login = state.login(context, redirect_uri);
    // A browser that has logged in before is not counted together with the others at its address.
    let known = known_account(context, callback.known_browser_cookie, provider);
    let caller = format!("{} {}", known.unwrap_or_else(|| network_of(context.source).to_string()), provider.name);
    match context.core.callback_limiter.run(caller, redirects.finish(login, code, callback.issuer)).await {
        Ok(Ok(verdict)) => Ok(Answer::Verdict(verdict)),
        Ok(Err(ProviderError::OfflineAccessRefused)) => Ok(Answer::OfflineAccessRefused),
        Ok(Err(error)) => Ok(Answer::Failed(error)),
        Err(wait) => Err(Error::RateLimited { limit: Limit::FailedCallbacks, wait }),
    }
}

fn redirects_of(provider: &LoginProvider) -> Result<&dyn RedirectProvider, Error> {
    provider.upstream.redirects().ok_or(Error::UnknownProvider("this address"))
}

/// A trial has a binding of its own, so that a replica of an older release cannot take it for a login.
fn binding(context: &Context, provider: &LoginProvider, csrf_cookie: &str, is_trial: bool) -> Secret {
    let label = if is_trial { "trial" } else { "binding" };
    context.settings.sealer.derive(Purpose::UpstreamLogin, &[label, &provider.name, csrf_cookie]).into()
}

/// A provider's error does not say which scope it refuses, so the advice is given whenever it could be offline access.
async fn explain_error(
    context: &Context,
    redirects: &dyn RedirectProvider,
    state: &State,
    error: Option<&str>,
) -> String {
    let code = describe_error(error);
    let may_be_offline_access = matches!(code, "invalid_scope" | "access_denied")
        && !state.is_second_try
        && redirects.asks_for_offline_scope(QueueRank::of(context.source)).await.unwrap_or(false);
    if may_be_offline_access { format!("{code}; {OFFLINE_ADVICE}") } else { code.to_owned() }
}

/// Anyone can put text in a callback's address, so only what looks like an error code is repeated.
fn describe_error(error: Option<&str>) -> &str {
    let is_code = |error: &&str| {
        error.len() <= MAX_ERROR_BYTES && error.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    };
    error.filter(is_code).unwrap_or("it gave no reason")
}
