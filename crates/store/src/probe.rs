//! Finds out whether a login's writes would succeed, without storing anything.
//!
//! A dry run meets authorization and admission, but never reaches etcd. A create of a name that is taken does: it is a
//! transaction with a put, which a full etcd refuses, and which a healthy one drops without a new revision.

use crate::Store;
use crate::cluster::Run;
use crate::record::Record;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClient};
use portcullis_api::replica::{StorageFault, StorageFaultKind};
use portcullis_api::well_known::{BROWSER_CLIENT, CANARY_USER, CHALLENGING_CLIENT, KUBECTL_CLIENT};
use portcullis_api::{Kind, Object};

/// It is always the same, so that a refusal which quotes it is too.
const TOKEN_NAME: &str = "sha256~portcullis-write-probe";

impl Store {
    /// The caller sets the deadline.
    pub async fn probe_writes(&self) -> Result<(), StorageFault> {
        let mut token = OAuthAccessToken {
            client_name: CHALLENGING_CLIENT.to_owned(),
            user_name: CANARY_USER.to_owned(),
            ..OAuthAccessToken::default()
        };
        TOKEN_NAME.clone_into(&mut token.metadata.name);
        self.try_write(&token.into(), Run::Dry).await?;

        // Until the operator has made these, nobody can log in, and status says so.
        let Some(client) = self.default_client() else { return Ok(()) };
        self.try_write(&client, Run::Dry).await?;
        self.reach_etcd(client.name()).await
    }

    fn default_client(&self) -> Option<Object> {
        let index = self.index().ok()?;
        [CHALLENGING_CLIENT, BROWSER_CLIENT, KUBECTL_CLIENT]
            .iter()
            .find_map(|name| index.object(Kind::OAuthClient, name))
    }

    async fn reach_etcd(&self, taken_name: &str) -> Result<(), StorageFault> {
        let mut blank = OAuthClient::default();
        taken_name.clone_into(&mut blank.metadata.name);
        let mut blank = blank.into();
        crate::stamp_new(&mut blank, jiff::Timestamp::now());
        match self.try_write(&blank, Run::Real).await {
            // The client was deleted a moment ago. This one has a new UID, so it revives no token, and the operator
            // would complete it if it stayed.
            Ok(Some(made)) => {
                self.cluster.delete(&made.metadata.name, &made.metadata.resource_version).await.ok();
                Ok(())
            }
            // Admission has let a token pass, and a login makes no client.
            Ok(None) | Err(StorageFault { kind: StorageFaultKind::AdmissionDenied, .. }) => Ok(()),
            Err(fault) => Err(fault),
        }
    }

    /// `None` if the write got as far as finding that the stored object is not as expected.
    async fn try_write(&self, object: &Object, run: Run) -> Result<Option<Record>, StorageFault> {
        let failing = |error: &(dyn std::error::Error + 'static)| {
            StorageFault::new(StorageFaultKind::Failing, portcullis_pki::explain(error))
        };
        let record = Record::new(object, false).map_err(|error| failing(&error))?;
        match self.cluster.trial(&record, run).await {
            Ok(stored) => Ok(Some(stored)),
            Err(kube::Error::Api(status)) => {
                let fault = StorageFault::new(kind_of(status.code, &status.message), &status.message);
                let is_lost_race = crate::cluster::classify(kube::Error::Api(status)).is_lost_race();
                if is_lost_race { Ok(None) } else { Err(fault) }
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
        assert_eq!(Store::new(kube::Client::new(accepting, "")).reach_etcd(CHALLENGING_CLIENT).await, Ok(()));
        let undoing = (Method::DELETE, json!({"preconditions": {"resourceVersion": "9"}}));
        assert_eq!(requests.lock().unwrap()[1..], [undoing]);
    }
}
