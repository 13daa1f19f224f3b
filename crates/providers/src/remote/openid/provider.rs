//! Probes an OpenID provider, and rechecks an account with its refresh token.

use super::claims::Claims;
use super::password::discover_password_support;
use super::relying_party::{OpenId, Renewal};
use crate::QueueRank;
use crate::contract::{PasswordProvider, Pending, Provider, RedirectProvider, RotatedRenewal, Verdict};
use crate::remote::account::{decode_renewal, encode_renewal};
use crate::remote::oauth_client::TokenResponse;
use portcullis_api::Secret;

impl Provider for OpenId {
    fn passwords(&self) -> Option<&dyn PasswordProvider> {
        if self.password_support.is_offered() { Some(self) } else { None }
    }

    fn redirects(&self) -> Option<&dyn RedirectProvider> {
        Some(self)
    }

    fn gives_groups(&self) -> bool {
        !self.claim_names.groups.is_empty()
    }

    fn probe(&self) -> Pending<'_, ()> {
        self.limiter.run_probe(async {
            let metadata = self.discovery.fetch_metadata(&self.http).await?;
            self.discovery.keys(&self.http, &metadata).await?;
            discover_password_support(self, &metadata).await;
            self.client.check_health()
        })
    }

    fn recheck<'a>(&'a self, renewal: &'a Secret, rotated: &'a RotatedRenewal) -> Pending<'a, Verdict> {
        self.limiter.run(QueueRank::default(), self.refresh(renewal, rotated))
    }
}

impl OpenId {
    async fn refresh(&self, renewal: &Secret, rotated: &RotatedRenewal) -> Result<Verdict, String> {
        let Some(Renewal { sub, token }) = decode_renewal(renewal) else { return Ok(Verdict::Refused) };
        let metadata = self.discovery.metadata(&self.http).await?;
        let mut tokens = match self.client.refresh(&self.http, &metadata.token_endpoint, &token).await? {
            TokenResponse::Issued(tokens) => tokens,
            TokenResponse::Rejected(rejection) if rejection.ends_refresh_token => return Ok(Verdict::Refused),
            TokenResponse::Rejected(rejection) => return Err(rejection.message),
        };
        match &tokens.refresh_token {
            // The old refresh token is spent. The caller gets the new one now, in case a later step fails.
            Some(new_token) if !new_token.is_empty() && *new_token != token => {
                if let Some(next_renewal) = encode_renewal(&Renewal { sub: sub.clone(), token: new_token.clone() }) {
                    rotated.get_or_init(|| next_renewal);
                }
            }
            _ => tokens.refresh_token = Some(token),
        }

        let Some(id_token) = &tokens.id_token else {
            return self.read_account(&metadata, tokens, Claims::with_subject(sub)).await;
        };
        let claims = self.verify_signature(&metadata, id_token).await?;
        self.check_claims(&metadata, &claims, None)?;
        if claims.text("sub") != sub {
            return Ok(Verdict::Refused);
        }
        self.verdict_for(&metadata, tokens, claims).await
    }
}
