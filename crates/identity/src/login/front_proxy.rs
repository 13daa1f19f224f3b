//! A login on the word of a proxy in front of the issuer.

use super::method::Method;
use super::state::{Authenticated, complete};
use crate::context::Context;
use crate::provider::LoginProvider;
use crate::refusal::Refusal;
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

pub async fn with_front_proxy(context: &Context, assertion: FrontProxyAssertion<'_>) -> Result<Authenticated, Refusal> {
    complete(context, assertion.provider, Method::Header, Verdict::Accepted(assertion.account)).await
}
