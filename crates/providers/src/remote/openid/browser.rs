//! Login in a browser, by the authorization code flow.

use super::relying_party::OpenId;
use crate::contract::{Pending, RedirectProvider, UpstreamLogin, Verdict};
use crate::remote::limiter::NO_SUSPICION;
use url::Url;

impl RedirectProvider for OpenId {
    fn begin<'a>(&'a self, login: UpstreamLogin<'a>) -> Pending<'a, Url> {
        self.limiter.run(NO_SUSPICION, async move {
            let metadata = self.discovery.metadata(&self.http).await?;
            let scope = self.login_scope(&metadata);
            // A later parameter replaces an earlier one of the same name.
            let mut parameters = vec![("scope", scope.as_str())];
            for (name, value) in &self.extra_authorize_parameters {
                parameters.push((name, value));
            }
            if self.offline_access != Some(false) {
                parameters.extend_from_slice(self.vendor.offline_parameters());
            }
            parameters.push(("nonce", login.nonce));
            Ok(self.client.authorization_url(&metadata.authorization_endpoint, login, parameters))
        })
    }

    fn finish<'a>(&'a self, login: UpstreamLogin<'a>, code: &'a str, issuer: Option<&'a str>) -> Pending<'a, Verdict> {
        self.limiter.run(NO_SUSPICION, async move {
            let metadata = self.discovery.metadata(&self.http).await?;
            metadata.check_callback_issuer(issuer)?;
            match self.client.exchange_code(&self.http, &metadata.token_endpoint, login, code).await? {
                Some(tokens) => self.log_in(&metadata, tokens, Some(login.nonce)).await,
                None => Ok(Verdict::Refused),
            }
        })
    }
}
