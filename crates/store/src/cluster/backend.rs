//! Requests to kube-apiserver for records, each with a deadline.

use crate::backend::{Backend, Page, Pending, WatchEvent, WatchStream};
use crate::error::Error;
use crate::record::{self, Record};
use crate::records::Records;
use futures::StreamExt;
use http::{Method, Request, header};
use kube::core::params::{ListParams, PostParams, WatchParams};
use portcullis_api::kinds::RECORD;
use portcullis_clock::Clock;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, timeout};

const DEADLINE: Duration = Duration::from_secs(10);
/// This many attempts get past one API server that dies with a request in flight.
const ATTEMPTS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// Each request holds a connection. More at once would only slow a cluster that is already the bottleneck.
const PARALLEL_REQUESTS: usize = 128;
const PERMIT_TIMEOUT: Duration = Duration::from_secs(2);
/// Each page costs the cluster a pass over all the records after it, and this replica a few MiB while it is read.
const PAGE_SIZE: u32 = 2000;

pub struct ClusterBackend {
    client: kube::Client,
    urls: kube::core::Request,
    /// Lists and watches need no permit, because the index must stay current under any load.
    permits: Semaphore,
}

#[derive(Deserialize)]
struct RecordList {
    metadata: ListMeta,
    items: Vec<Record>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ListMeta {
    resource_version: String,
    r#continue: String,
}

impl Backend for ClusterBackend {
    fn get<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Record>> {
        Box::pin(async move {
            let _permit = self.acquire_permit().await?;
            self.read(name).await
        })
    }

    fn create<'a>(&'a self, record: &'a Record) -> Pending<'a, Record> {
        Box::pin(self.write(Method::POST, self.urls.url_path.clone(), record))
    }

    fn replace<'a>(&'a self, record: &'a Record) -> Pending<'a, Record> {
        Box::pin(self.write(Method::PUT, self.url_of(&record.metadata.name), record))
    }

    fn delete<'a>(&'a self, name: &'a str, resource_version: &'a str) -> Pending<'a, ()> {
        Box::pin(async move {
            let _permit = self.acquire_permit().await?;
            let options = json!({"preconditions": {"resourceVersion": resource_version}}).to_string();
            self.send_with_retries::<IgnoredAny>(Method::DELETE, &self.url_of(name), &options).await?;
            Ok(())
        })
    }

    fn list(&self, continue_token: Option<String>) -> Pending<'_, Page> {
        Box::pin(self.list_with(ListParams { continue_token, ..ListParams::default().limit(PAGE_SIZE) }))
    }

    /// Only an API server that is in touch with etcd can answer a list without a resource version.
    fn current_revision(&self) -> Pending<'_, u64> {
        Box::pin(async { Ok(self.list_with(ListParams::default().fields("metadata.name=none")).await?.revision) })
    }

    fn watch(&self, from: u64, duration: Duration) -> Pending<'_, WatchStream> {
        Box::pin(async move {
            let params = WatchParams::default().timeout(duration.as_secs().try_into().map_err(cluster_error)?);
            let request = self.urls.watch(&params, &from.to_string()).map_err(cluster_error)?;
            let events = self.client.request_events(request).await.map_err(classify)?;
            Ok(events.map(|event| watch_event(event.map_err(classify)?)).boxed())
        })
    }
}

impl Records {
    pub fn in_cluster(client: &kube::Client, clock: &Clock) -> Self {
        Self::new(Arc::new(ClusterBackend::new(client.clone())), clock.clone())
    }
}

impl ClusterBackend {
    pub fn new(client: kube::Client) -> Self {
        Self { client, urls: kube::core::Request::new(RECORD.path("")), permits: Semaphore::new(PARALLEL_REQUESTS) }
    }

    /// Makes one attempt to create the record, or to replace it if it has a resource version.
    ///
    /// It needs no permit, so that a flood of logins is not taken for a fault of the cluster. It has no deadline.
    pub(super) async fn write_once(&self, record: &Record, params: &PostParams) -> Result<Record, kube::Error> {
        let body = serde_json::to_vec(record).map_err(kube::Error::SerdeError)?;
        let request = match record.metadata.resource_version.as_str() {
            "" => self.urls.create(params, body),
            _ => self.urls.replace(&record.metadata.name, params, body),
        };
        let answer = self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await?;
        serde_json::from_str(&answer).map_err(kube::Error::SerdeError)
    }

    async fn acquire_permit(&self) -> Result<SemaphorePermit<'_>, Error> {
        match timeout(PERMIT_TIMEOUT, self.permits.acquire()).await {
            Ok(Ok(permit)) => Ok(permit),
            _ => Err(Error::Overloaded),
        }
    }

    fn url_of(&self, name: &str) -> String {
        format!("{}/{name}", self.urls.url_path)
    }

    async fn read(&self, name: &str) -> Result<Option<Record>, Error> {
        match self.send_with_retries(Method::GET, &self.url_of(name), "").await {
            Err(Error::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }

    async fn list_with(&self, params: ListParams) -> Result<Page, Error> {
        let url = self.urls.list(&params).map_err(cluster_error)?.uri().to_string();
        let RecordList { metadata, items } = self.send_with_retries(Method::GET, &url, "").await?;
        Ok(Page {
            revision: record::revision(&metadata.resource_version),
            records: items,
            continue_token: Some(metadata.r#continue).filter(|token| !token.is_empty()),
        })
    }

    async fn write(&self, method: Method, url: String, record: &Record) -> Result<Record, Error> {
        let _permit = self.acquire_permit().await?;
        let body = serde_json::to_string(record).map_err(cluster_error)?;
        // Looking for unknown fields would cost kube-apiserver a second pass over a record that never has any.
        let url = url + "?fieldValidation=Ignore";
        match self.send(method.clone(), &url, &body).await {
            Err(Error::Cluster(_)) => {}
            outcome => return outcome,
        }
        // The first attempt may have been stored without our hearing of it. The next then collides with our own write.
        // A lost race is not reported then, because the caller would make its change a second time.
        let in_doubt = || Error::Cluster("it is unknown whether a write whose answer was lost was stored".to_owned());
        match self.send_with_retries(method, &url, &body).await {
            // The content includes the UID, which is random unless the object is being restored.
            Err(Error::AlreadyExists) => {
                let stored = self.read(&record.metadata.name).await?;
                stored.filter(|stored| stored.has_same_content(record)).ok_or_else(in_doubt)
            }
            // Equal content proves nothing here: two replicas that spend one TOTP code write the same record.
            Err(error) if error.is_lost_race() => Err(in_doubt()),
            outcome => outcome,
        }
    }

    async fn send_with_retries<T: DeserializeOwned>(&self, method: Method, url: &str, body: &str) -> Result<T, Error> {
        let started = Instant::now();
        for _ in 1..ATTEMPTS {
            match self.send(method.clone(), url, body).await {
                Err(Error::Cluster(_)) if started.elapsed() < DEADLINE => sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
        self.send(method, url, body).await
    }

    async fn send<T: DeserializeOwned>(&self, method: Method, url: &str, body: &str) -> Result<T, Error> {
        let request = Request::builder().method(method).uri(url).header(header::CONTENT_TYPE, "application/json");
        let request = request.body(body.as_bytes().to_vec()).map_err(cluster_error)?;
        let answer = timeout(DEADLINE, self.answer_to(request)).await;
        let json = answer.map_err(|_| Error::Cluster("no answer within 10 s".to_owned()))??;
        serde_json::from_slice(&json).map_err(|_| Error::Cluster("its answer was not the expected JSON".to_owned()))
    }

    /// kube's `request_text` would hold three copies of a page at once, and the allocator would keep that memory.
    async fn answer_to(&self, request: Request<Vec<u8>>) -> Result<Vec<u8>, Error> {
        let body = self.client.request_stream(request).await.map_err(classify)?;
        let mut answer = Vec::new();
        futures::io::copy_buf(body, &mut answer).await.map_err(cluster_error)?;
        Ok(answer)
    }
}

fn watch_event(event: kube::core::WatchEvent<Record>) -> Result<WatchEvent, Error> {
    use kube::core::WatchEvent as Sent;
    match event {
        Sent::Added(record) | Sent::Modified(record) => Ok(WatchEvent::Written(record)),
        Sent::Deleted(record) => Ok(WatchEvent::Deleted(record)),
        Sent::Bookmark(bookmark) => Ok(WatchEvent::Bookmark(record::revision(&bookmark.metadata.resource_version))),
        Sent::Error(status) => Err(classify(kube::Error::Api(status))),
    }
}

fn cluster_error(error: impl std::error::Error + 'static) -> Error {
    Error::Cluster(portcullis_pki::explain(&error))
}

pub(super) fn classify(error: kube::Error) -> Error {
    let kube::Error::Api(status) = error else { return cluster_error(error) };
    // An API server that is starting, or lacks the CRD, also answers 404. Only one that names the record means "no".
    let names_a_record = status.details.as_ref().is_some_and(|details| !details.name.is_empty());
    match status.code {
        404 if names_a_record => Error::NotFound,
        404 => Error::Cluster(format!("it does not serve {}.{}", RECORD.plural, RECORD.group)),
        409 if status.is_already_exists() => Error::AlreadyExists,
        409 => Error::Conflict,
        410 => Error::WatchExpired,
        413 => Error::TooLarge,
        code => Error::Cluster(format!("{code}: {}", status.message)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_resource_type_is_an_outage_and_not_a_missing_record() {
        let answer = |status| classify(kube::Error::Api(serde_json::from_value(status).unwrap()));
        assert!(matches!(answer(json!({"code": 404, "details": {"name": "user-1"}})), Error::NotFound));
        assert!(matches!(answer(json!({"code": 404, "details": {}})), Error::Cluster(_)));
        assert!(matches!(answer(json!({"code": 404})), Error::Cluster(_)));
    }

    /// The first request gets 503, and the second a 409 with this reason. A read then finds `stored`.
    fn cluster_that_loses_an_answer(reason: &'static str, stored: &Record) -> ClusterBackend {
        let conflict = json!({"status": "Failure", "code": 409, "reason": reason});
        let mut answers = [(503, json!({"code": 503})), (409, conflict), (200, json!(stored))].into_iter();
        let answer = move |_: Request<kube::client::Body>| {
            let (status, body) = answers.next().unwrap();
            let body = kube::client::Body::from(body.to_string().into_bytes());
            std::future::ready(http::Response::builder().status(status).body(body))
        };
        ClusterBackend::new(kube::Client::new(tower::service_fn(answer), ""))
    }

    #[tokio::test]
    async fn a_write_whose_answer_was_lost_succeeds_only_if_nobody_else_could_have_made_it() {
        let [ours, theirs] = ["1", "2"]
            .map(|uid| serde_json::from_value::<Record>(json!({"metadata": {"name": "user-1"}, "data": uid})).unwrap());
        assert!(cluster_that_loses_an_answer("AlreadyExists", &ours).create(&ours).await.is_ok());
        let created = cluster_that_loses_an_answer("AlreadyExists", &theirs).create(&ours).await;
        assert!(matches!(created, Err(Error::Cluster(_))), "{created:?}");
        for stored in [&ours, &theirs] {
            let replaced = cluster_that_loses_an_answer("Conflict", stored).replace(&ours).await;
            assert!(matches!(replaced, Err(Error::Cluster(why)) if why.contains("answer was lost")));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn requests_beyond_what_a_stalled_cluster_holds_are_shed_and_the_index_is_still_fed() {
        let stalled = tower::service_fn(async |request: Request<kube::client::Body>| {
            if request.uri().query().is_none() {
                std::future::pending::<()>().await;
            }
            let page = json!({"metadata": {"resourceVersion": "7"}, "items": []}).to_string().into_bytes();
            Ok::<_, std::convert::Infallible>(http::Response::new(kube::client::Body::from(page)))
        });
        let cluster = ClusterBackend::new(kube::Client::new(stalled, ""));
        let started = Instant::now();
        let read = async |_| (cluster.get("user-1").await, started.elapsed());
        let proof = async { (cluster.current_revision().await.unwrap(), started.elapsed()) };
        let (reads, proof) = tokio::join!(futures::future::join_all((0..PARALLEL_REQUESTS + 50).map(read)), proof);
        let shed = reads.iter().filter(|(outcome, _)| matches!(outcome, Err(Error::Overloaded)));
        assert_eq!(shed.map(|(_, after)| *after).collect::<Vec<_>>(), [PERMIT_TIMEOUT; 50]);
        assert_eq!(proof, (7, Duration::ZERO));
    }
}
