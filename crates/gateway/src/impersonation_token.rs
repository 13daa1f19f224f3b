//! Keeps a short-lived token of the service account that impersonates.
//!
//! The token comes from a TokenRequest and not from a volume, so that no pod has to wait for a mount.

use arc_swap::ArcSwapOption;
use http::HeaderValue;
use k8s_openapi::api::authentication::v1::TokenRequestSpec;
use portcullis_api::installation::Attachment;
use portcullis_api::well_known::{GATEWAY_ACCOUNT, SERVER_NAMESPACE};
use portcullis_api::{Secret, kinds};
use portcullis_identity::Outage;
use portcullis_replica::Replica;
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;

/// This is the shortest lifetime that kube-apiserver grants.
const LIFETIME_SECONDS: i64 = 600;
/// The token is renewed long before it expires, because it stops working if its account is deleted and made again.
const RENEW_AFTER: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Unlike k8s-openapi's type, this keeps the token in a [`Secret`].
#[derive(Deserialize)]
struct TokenRequestStatus {
    token: Secret,
}

/// Keeps an `Authorization` header in `credential` for as long as the gateway impersonates. Never returns.
pub(crate) async fn keep_renewing(replica: &Replica, credential: &ArcSwapOption<HeaderValue>) {
    let mut settings_changes = replica.core.settings_changes();
    let mut is_failing = false;
    loop {
        if replica.core.settings().is_ok_and(|settings| settings.attachment() == Attachment::Impersonate) {
            match request_token(replica).await {
                Ok(header) => {
                    credential.store(Some(Arc::new(header)));
                    is_failing = false;
                }
                Err(error) => {
                    if !is_failing {
                        let error = error.to_string();
                        tracing::warn!(?error, "the gateway cannot get a token to impersonate with");
                    }
                    is_failing = true;
                }
            }
        } else {
            credential.store(None);
        }
        let pause = if is_failing { RETRY_PAUSE } else { RENEW_AFTER };
        tokio::time::timeout(pause, settings_changes.changed()).await.ok();
    }
}

async fn request_token(replica: &Replica) -> Result<HeaderValue, Outage> {
    let path = format!("{}/{GATEWAY_ACCOUNT}/token", kinds::SERVICE_ACCOUNT.path(SERVER_NAMESPACE));
    let spec = TokenRequestSpec { expiration_seconds: Some(LIFETIME_SECONDS), ..TokenRequestSpec::default() };
    let status: TokenRequestStatus = replica.cluster.review(&path, &spec).await?;
    let mut header = HeaderValue::try_from(format!("Bearer {}", status.token.expose())).map_err(Outage::cluster)?;
    header.set_sensitive(true);
    Ok(header)
}
