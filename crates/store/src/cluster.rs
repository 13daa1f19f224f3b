//! Requests for records, each with a deadline.

use crate::Error;
use crate::record::Record;
use futures::stream::{BoxStream, StreamExt};
use http::{Method, Request, header};
use kube::core::WatchEvent;
use kube::core::params::{ListParams, PostParams, WatchParams};
use portcullis_api::kinds::RECORD;
use portcullis_api::{Kind, Object};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};

const DEADLINE: Duration = Duration::from_secs(10);
/// Enough to get past one API server that dies with a request in flight.
const ATTEMPTS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// Each holds a connection. More at once would only slow a cluster that is already the bottleneck.
const PARALLEL_REQUESTS: usize = 128;
const TURN_PATIENCE: Duration = Duration::from_secs(2);
/// Each page costs the cluster a pass over all the records after it, and this replica a few MiB while it is read.
const PAGE_SIZE: u32 = 2000;

pub(crate) struct Cluster {
    client: kube::Client,
    urls: kube::core::Request,
    /// Lists and watches take no turn: the index must stay current under any load.
    turns: Semaphore,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Run {
    /// It passes authorization and admission, and stops short of etcd.
    Dry,
    Real,
}

#[derive(Deserialize)]
struct Page {
    metadata: PageMeta,
    items: Vec<Record>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PageMeta {
    resource_version: String,
    r#continue: String,
}

impl Cluster {
    pub fn new(client: kube::Client) -> Self {
        Self { client, urls: kube::core::Request::new(RECORD.path("")), turns: Semaphore::new(PARALLEL_REQUESTS) }
    }

    /// `None` also for a tombstone.
    pub async fn object(&self, kind: Kind, name: &str) -> Result<Option<Object>, Error> {
        let _turn = self.turn().await?;
        let entry = self.get(&crate::record::name(kind, name)).await?.map(|record| record.open()).transpose()?;
        Ok(entry.filter(|entry| !entry.tombstone).map(|entry| entry.object))
    }

    async fn get(&self, name: &str) -> Result<Option<Record>, Error> {
        match self.call(Method::GET, &self.url_of(name), None).await {
            Err(Error::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn create(&self, record: &Record) -> Result<Record, Error> {
        self.write(Method::POST, &self.urls.url_path, record).await
    }

    /// Conditional on the record's resource version.
    pub async fn replace(&self, record: &Record) -> Result<Record, Error> {
        self.write(Method::PUT, &self.url_of(&record.metadata.name), record).await
    }

    pub async fn delete(&self, name: &str, resource_version: &str) -> Result<(), Error> {
        let _turn = self.turn().await?;
        let options = json!({"preconditions": {"resourceVersion": resource_version}});
        self.call::<IgnoredAny>(Method::DELETE, &self.url_of(name), Some(options.to_string())).await.map(drop)
    }

    /// One attempt to create the record, or to replace it if it has a resource version. It takes no turn, so that a
    /// flood of logins does not pass for a fault of the cluster, and has no deadline of its own.
    pub async fn trial(&self, record: &Record, run: Run) -> Result<Record, kube::Error> {
        let params = PostParams { dry_run: run == Run::Dry, field_manager: None };
        let body = serde_json::to_vec(record).map_err(kube::Error::SerdeError)?;
        let request = match record.metadata.resource_version.as_str() {
            "" => self.urls.create(&params, body),
            _ => self.urls.replace(&record.metadata.name, &params, body),
        };
        let answer = self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await?;
        serde_json::from_str(&answer).map_err(kube::Error::SerdeError)
    }

    /// Gives `take` every record as of one revision, a page at a time, with that revision.
    pub async fn pages<E: From<Error>>(
        &self,
        mut take: impl FnMut(u64, Vec<Record>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut params = ListParams::default().limit(PAGE_SIZE);
        loop {
            let Page { metadata, items } = self.list(&params).await?;
            take(crate::record::revision(&metadata.resource_version), items)?;
            if metadata.r#continue.is_empty() {
                return Ok(());
            }
            params.continue_token = Some(metadata.r#continue);
        }
    }

    /// The cluster's revision, by a read that only an API server in touch with etcd can answer.
    pub async fn current_revision(&self) -> Result<u64, Error> {
        let page = self.list(&ListParams::default().fields("metadata.name=none")).await?;
        Ok(crate::record::revision(&page.metadata.resource_version))
    }

    pub async fn watch(
        &self,
        from: u64,
        seconds: u32,
    ) -> Result<BoxStream<'static, Result<WatchEvent<Record>, Error>>, Error> {
        let request = self.urls.watch(&WatchParams::default().timeout(seconds), &from.to_string()).map_err(failure)?;
        Ok(self.client.request_events(request).await.map_err(classify)?.map(|event| event.map_err(classify)).boxed())
    }

    async fn list(&self, params: &ListParams) -> Result<Page, Error> {
        self.call(Method::GET, &self.urls.list(params).map_err(failure)?.uri().to_string(), None).await
    }

    async fn turn(&self) -> Result<SemaphorePermit<'_>, Error> {
        let turn = tokio::time::timeout(TURN_PATIENCE, self.turns.acquire()).await;
        turn.ok().and_then(Result::ok).ok_or(Error::Overloaded)
    }

    fn url_of(&self, name: &str) -> String {
        format!("{}/{name}", self.urls.url_path)
    }

    async fn write(&self, method: Method, url: &str, record: &Record) -> Result<Record, Error> {
        let _turn = self.turn().await?;
        let body = Some(serde_json::to_string(record).map_err(failure)?);
        match self.attempt(method.clone(), url, body.clone()).await {
            Err(Error::Cluster(_)) => {}
            settled => return settled,
        }
        // The first try may have landed unseen, in which case the second collides with our own write.
        match self.call(method, url, body).await {
            Err(collision @ (Error::AlreadyExists | Error::Conflict)) => {
                self.get(&record.metadata.name).await?.filter(|found| found.same_content(record)).ok_or(collision)
            }
            other => other,
        }
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, url: &str, body: Option<String>) -> Result<T, Error> {
        let started = std::time::Instant::now();
        for _ in 1..ATTEMPTS {
            match self.attempt(method.clone(), url, body.clone()).await {
                Err(Error::Cluster(_)) if started.elapsed() < DEADLINE => tokio::time::sleep(RETRY_PAUSE).await,
                settled => return settled,
            }
        }
        self.attempt(method, url, body).await
    }

    async fn attempt<T: DeserializeOwned>(&self, method: Method, url: &str, body: Option<String>) -> Result<T, Error> {
        let request = Request::builder().method(method).uri(url).header(header::CONTENT_TYPE, "application/json");
        let request = request.body(body.unwrap_or_default().into_bytes()).map_err(failure)?;
        let answer = tokio::time::timeout(DEADLINE, self.client.request_text(request)).await;
        let text = answer.map_err(|_| Error::Cluster("no answer within 10 s".to_owned()))?.map_err(classify)?;
        serde_json::from_str(&text).map_err(|_| Error::Cluster("its answer was not the expected JSON".to_owned()))
    }
}

fn failure(error: impl std::error::Error + 'static) -> Error {
    Error::Cluster(portcullis_pki::explain(&error))
}

pub(crate) fn classify(error: kube::Error) -> Error {
    let kube::Error::Api(status) = error else { return failure(error) };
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

    #[tokio::test(start_paused = true)]
    async fn requests_beyond_what_a_stalled_cluster_holds_are_shed_and_the_index_is_still_fed() {
        let stalled = tower::service_fn(async |request: Request<kube::client::Body>| {
            if request.uri().query().is_none() {
                std::future::pending::<()>().await;
            }
            let page = json!({"metadata": {"resourceVersion": "7"}, "items": []}).to_string().into_bytes();
            Ok::<_, std::convert::Infallible>(http::Response::new(kube::client::Body::from(page)))
        });
        let (cluster, started) = (Cluster::new(kube::Client::new(stalled, "")), tokio::time::Instant::now());
        let read = async |_| (cluster.object(Kind::User, "alice").await, started.elapsed());
        let proof = async { (cluster.current_revision().await.unwrap(), started.elapsed()) };
        let (reads, proof) = tokio::join!(futures::future::join_all((0..PARALLEL_REQUESTS + 50).map(read)), proof);
        let shed = reads.iter().filter(|(outcome, _)| matches!(outcome, Err(Error::Overloaded)));
        assert_eq!(shed.map(|(_, after)| *after).collect::<Vec<_>>(), [TURN_PATIENCE; 50]);
        assert_eq!(proof, (7, Duration::ZERO));
    }
}
