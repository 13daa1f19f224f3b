//! Finds out whether a login's writes would succeed, without storing anything.
//!
//! A dry run meets authorization and admission, but never reaches etcd. A create of a name that is taken does: it is a
//! transaction with a put, which a full etcd refuses, and which a healthy one drops without a new revision.

use super::backend::{ClusterBackend, classify};
use crate::backend::Backend;
use crate::record::Record;
use crate::records::assign_uid;
use jiff::Timestamp;
use kube::core::params::PostParams;
use portcullis_api::Object;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClient};
use portcullis_api::replica::{StorageFault, StorageFaultKind};
use portcullis_api::well_known::{CANARY_USER, CHALLENGING_CLIENT};

/// The name never changes, so a refusal that quotes it reads the same each time.
const TOKEN_NAME: &str = "sha256~portcullis-write-probe";
const DRY_RUN: PostParams = PostParams { dry_run: true, field_manager: None };

impl ClusterBackend {
    /// `stored_client` is any OAuthClient that exists. Without one, only the creation of a token is tried.
    ///
    /// The caller sets the deadline.
    pub async fn probe_writes(&self, stored_client: Option<Object>, now: Timestamp) -> Result<(), StorageFault> {
        let token = OAuthAccessToken {
            metadata: ObjectMeta::named(TOKEN_NAME),
            client_name: CHALLENGING_CLIENT.to_owned(),
            user_name: CANARY_USER.to_owned(),
            ..OAuthAccessToken::default()
        };
        self.try_write(&token.into(), &DRY_RUN).await?;

        let Some(client) = stored_client else { return Ok(()) };
        self.try_write(&client, &DRY_RUN).await?;
        self.create_duplicate(client.name(), now).await
    }

    async fn create_duplicate(&self, client_name: &str, now: Timestamp) -> Result<(), StorageFault> {
        let mut duplicate = OAuthClient { metadata: ObjectMeta::named(client_name), ..OAuthClient::default() }.into();
        assign_uid(&mut duplicate, now);
        match self.try_write(&duplicate, &PostParams::default()).await {
            // The client was deleted a moment ago. This one has a new UID, so it revives no token, and the operator
            // would complete it if it stayed.
            Ok(Some(created)) => {
                self.delete(&created.metadata.name, &created.metadata.resource_version).await.ok();
                Ok(())
            }
            // Admission has already let a token pass, and a login does not need to create a client.
            Ok(None) | Err(StorageFault { kind: StorageFaultKind::AdmissionDenied, .. }) => Ok(()),
            Err(fault) => Err(fault),
        }
    }

    /// Returns `None` if the write got as far as finding that the stored object is not as expected.
    async fn try_write(&self, object: &Object, params: &PostParams) -> Result<Option<Record>, StorageFault> {
        let failing = |error: &(dyn std::error::Error + 'static)| {
            StorageFault::new(StorageFaultKind::Failing, portcullis_pki::explain(error))
        };
        let record = Record::new(object, false).map_err(|error| failing(&error))?;
        match self.write_once(&record, params).await {
            Ok(stored) => Ok(Some(stored)),
            Err(kube::Error::Api(status)) => {
                let fault = StorageFault::new(kind_of(status.code, &status.message), &status.message);
                if classify(kube::Error::Api(status)).is_lost_race() { Ok(None) } else { Err(fault) }
            }
            Err(error) => Err(failing(&error)),
        }
    }
}

/// kube-apiserver gives a full etcd and a refusal by RBAC no code of their own.
fn kind_of(code: u16, message: &str) -> StorageFaultKind {
    let is_from_authorizer = message.contains("is forbidden: User ") && message.contains(" cannot ");
    match code {
        _ if message.contains("database space exceeded") => StorageFaultKind::EtcdFull,
        403 if is_from_authorizer => StorageFaultKind::AccessDenied,
        400 | 403 | 413 | 422 => StorageFaultKind::AdmissionDenied,
        _ => StorageFaultKind::Failing,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use http::{Method, Request, Response};
    use kube::client::Body;
    use serde_json::json;
    use std::sync::{Arc, Mutex};

    #[tokio::test]
    async fn a_create_that_lands_because_its_name_has_just_come_free_is_undone() {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        let accepting = tower::service_fn(move |request: Request<Body>| {
            let log = log.clone();
            async move {
                let (parts, body) = request.into_parts();
                let body: serde_json::Value = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap();
                log.lock().unwrap().push((parts.method, body));
                let stored = json!({"metadata": {"name": "made", "resourceVersion": "9"}});
                Ok::<_, std::convert::Infallible>(Response::new(Body::from(stored.to_string().into_bytes())))
            }
        });
        let backend = ClusterBackend::new(kube::Client::new(accepting, ""));
        assert_eq!(backend.create_duplicate(CHALLENGING_CLIENT, Timestamp::UNIX_EPOCH).await, Ok(()));
        let undoing = (Method::DELETE, json!({"preconditions": {"resourceVersion": "9"}}));
        assert_eq!(requests.lock().unwrap()[1..], [undoing]);
    }
}
