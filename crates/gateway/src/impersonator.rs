//! Keeps a short-lived token of the account that impersonates. It is asked for, not mounted, so no pod waits on it.

use arc_swap::ArcSwapOption;
use http::HeaderValue;
use portcullis_api::installation::Attachment;
use portcullis_api::well_known::{GATEWAY_ACCOUNT, SERVER_NAMESPACE};
use portcullis_api::{Secret, kinds};
use portcullis_identity::Outage;
use portcullis_replica::Replica;
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

/// The shortest that kube-apiserver grants.
const LIFE_SECONDS: u32 = 600;
/// Often, since the token dies early if its account is made anew.
const RENEW_AFTER: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Never returns.
pub(super) async fn keep_token(replica: &Replica, credential: &ArcSwapOption<HeaderValue>) {
    let (mut swaps, mut is_failing) = (replica.core.settings_changes(), false);
    loop {
        if replica.core.settings().is_ok_and(|settings| settings.attachment() == Attachment::Impersonate) {
            let outcome = request(replica).await.map(|header| credential.store(Some(Arc::new(header))));
            if let (Err(error), false) = (&outcome, is_failing) {
                tracing::warn!(error = ?error.to_string(), "the gateway cannot get a token to impersonate with");
            }
            is_failing = outcome.is_err();
        } else {
            credential.store(None);
        }
        tokio::time::timeout(if is_failing { RETRY_PAUSE } else { RENEW_AFTER }, swaps.changed()).await.ok();
    }
}

async fn request(replica: &Replica) -> Result<HeaderValue, Outage> {
    #[derive(Deserialize)]
    struct Granted {
        token: Secret,
    }
    let path = format!("{}/{GATEWAY_ACCOUNT}/token", kinds::SERVICE_ACCOUNT.path(SERVER_NAMESPACE));
    let granted: Granted = replica.cluster.review(&path, &json!({"expirationSeconds": LIFE_SECONDS})).await?;
    let mut header = HeaderValue::try_from(format!("Bearer {}", granted.token.expose())).map_err(Outage::cluster)?;
    header.set_sensitive(true);
    Ok(header)
}
