//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use crate::{BundleSource, ClusterClient, Status, body};
use axum::body::Body;
use futures::future::join_all;
use futures::stream;
use portcullis_identity::Outage;
use portcullis_identity::cluster::Cluster;
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::sleep;

/// Sends `count` tokens at once to a cluster that needs `milliseconds` for each. Returns how many were turned away.
async fn refused_reviews(count: usize, milliseconds: u64) -> usize {
    let answer = move |_: http::Request<kube::client::Body>| async move {
        sleep(Duration::from_millis(milliseconds)).await;
        Ok::<_, Infallible>(http::Response::new(Body::from(r#"{"status": {"authenticated": false}}"#)))
    };
    let client = kube::Client::new(tower::service_fn(answer), "");
    let cluster = ClusterClient::new(client.clone(), BundleSource { client, namespace: String::new() });
    let outcomes = join_all((0..count).map(|_| cluster.review_token("token", &[], None))).await;
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Ok(None) | Err(Outage::TooManyRequests))));
    outcomes.iter().filter(|outcome| outcome.is_err()).count()
}

#[tokio::test(start_paused = true)]
async fn eight_tokens_of_other_issuers_are_reviewed_at_once_and_the_next_waits_two_seconds() {
    assert_eq!(refused_reviews(8, 2010).await, 0);
    assert_eq!(refused_reviews(9, 2010).await, 1);
    assert_eq!(refused_reviews(9, 1990).await, 0);
}

#[tokio::test(start_paused = true)]
async fn at_most_512_tokens_of_other_issuers_wait() {
    assert_eq!(refused_reviews(8 + 512, 10).await, 0);
    assert_eq!(refused_reviews(8 + 513, 10).await, 1);
}

/// Reads a body of unannounced size, of which 100 bytes are allowed. Returns its size, or the status of its refusal.
async fn read(bytes: usize, milliseconds: u64) -> Result<usize, u16> {
    let chunks = stream::once(async move {
        sleep(Duration::from_millis(milliseconds)).await;
        Ok::<_, Infallible>("a".repeat(bytes))
    });
    let outcome = body::read(Body::from_stream(chunks), 100).await;
    outcome.map(|read| read.len()).map_err(|error| Status::from(error).code.as_u16())
}

#[tokio::test(start_paused = true)]
async fn a_body_may_take_ten_seconds_and_reach_its_size() {
    assert_eq!(read(100, 9990).await, Ok(100));
    assert_eq!(read(100, 10_010).await, Err(408));
    assert_eq!(read(101, 0).await, Err(413));
}
