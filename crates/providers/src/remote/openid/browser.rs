//! Login in a browser, by the authorization code flow.

use super::discovery::{Metadata, OFFLINE_SCOPE};
use super::relying_party::OpenId;
use crate::contract::{Pending, ProviderError, RedirectProvider, UpstreamLogin, Verdict};
use crate::fair_semaphore::QueueRank;
use crate::remote::oauth_client::TokenResponse;
use url::Url;

impl RedirectProvider for OpenId {
    fn begin<'a>(&'a self, login: UpstreamLogin<'a>) -> Pending<'a, Url> {
        self.limiter.run(login.queue_rank, async move {
            let metadata = self.discovery.metadata(&self.http).await?;
            Ok(self.authorization_url(&metadata, login, &self.login_scope(&metadata)))
        })
    }

    fn begin_without_offline_access<'a>(&'a self, login: UpstreamLogin<'a>) -> Pending<'a, Option<Url>> {
        self.limiter.run(login.queue_rank, async move {
            let metadata = self.discovery.metadata(&self.http).await?;
            let is_optional = self.offline_access.is_none() && !self.scopes.contains(OFFLINE_SCOPE);
            let may_do_without = is_optional && self.login_scope(&metadata) != self.scope(None);
            Ok(may_do_without.then(|| self.authorization_url(&metadata, login, &self.scope(None))))
        })
    }

    fn asks_for_offline_scope(&self, queue_rank: QueueRank) -> Pending<'_, bool> {
        self.limiter.run(queue_rank, async move {
            let metadata = self.discovery.metadata(&self.http).await?;
            Ok(self.login_scope(&metadata).split(' ').any(|scope| scope == OFFLINE_SCOPE))
        })
    }

    fn finish<'a>(&'a self, login: UpstreamLogin<'a>, code: &'a str, issuer: Option<&'a str>) -> Pending<'a, Verdict> {
        let exchange = self.limiter.run(login.queue_rank, async move {
            let metadata = self.discovery.metadata(&self.http).await?;
            metadata.check_callback_issuer(issuer)?;
            match self.client.exchange_code(&self.http, &metadata.token_endpoint, login, code).await? {
                TokenResponse::Issued(tokens) => self.log_in(&metadata, tokens, Some(login.nonce)).await.map(Some),
                TokenResponse::Rejected(rejection) if rejection.refuses_offline_access() => Ok(None),
                TokenResponse::Rejected(rejection) => rejection.into_verdict_on_code().map(Some),
            }
        });
        Box::pin(async { exchange.await?.ok_or(ProviderError::OfflineAccessRefused) })
    }
}

impl OpenId {
    fn authorization_url(&self, metadata: &Metadata, login: UpstreamLogin<'_>, scope: &str) -> Url {
        // A later parameter replaces an earlier one of the same name.
        let mut parameters = vec![("scope", scope)];
        for (name, value) in &self.extra_authorize_parameters {
            parameters.push((name, value));
        }
        if self.offline_access != Some(false) {
            parameters.extend_from_slice(self.vendor.offline_parameters());
        }
        parameters.push(("nonce", login.nonce));
        self.client.authorization_url(&metadata.authorization_endpoint, login, parameters)
    }
}
