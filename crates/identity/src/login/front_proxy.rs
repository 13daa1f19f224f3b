//! A login on the word of a proxy in front of the issuer.

use super::state::{Authenticated, Evidence, LoginStep, complete};
use crate::accounts::mapping::identity_name;
use crate::context::Context;
use crate::provider::LoginProvider;
use crate::refusal::Refusal;
use portcullis_api::login_method::{Method, includes_factor};
use portcullis_providers::{Account, Verdict};
use rustls::pki_types::CertificateDer;

/// An account that a trusted proxy has named.
pub struct FrontProxyAssertion<'a> {
    provider: &'a LoginProvider,
    account: Account,
}

impl<'a> FrontProxyAssertion<'a> {
    /// `chain` is the caller's certificate chain, not yet verified. The names in `headers` are in lower case.
    pub fn find(context: &'a Context, chain: &[CertificateDer<'static>], headers: &[(&str, &[u8])]) -> Option<Self> {
        context.settings.providers.iter().find_map(|provider| {
            let account = provider.upstream.front_proxy()?.identify(chain, headers)?;
            Some(Self { provider, account })
        })
    }
}

/// A proxy names the person in every request. `session` is the login in the browser's cookie, which counts if it is
/// the same account's and has passed the second step.
pub async fn with_front_proxy(
    context: &Context,
    FrontProxyAssertion { provider, account }: FrontProxyAssertion<'_>,
    session: Option<Authenticated>,
) -> Result<LoginStep, Refusal> {
    let identity = identity_name(&provider.name, &account);
    match session.filter(|login| login.identity() == identity && includes_factor(login.methods())) {
        Some(login) => Ok(LoginStep::Done(login)),
        None => complete(context, provider, Method::Header, Verdict::Accepted(account), Evidence::default()).await,
    }
}
