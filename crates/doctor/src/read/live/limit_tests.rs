//! Each limit that the manual states for a live cluster, just under and just over.

use super::cluster::read_logs;
use super::requests::{Query, RequestError, Snapshot, get};
use crate::evidence::Evidence;
use http::Uri;
use kube::client::Body;
use portcullis_api::kinds;
use portcullis_api::well_known::OPENSHIFT_OAUTH;
use serde_json::json;
use std::convert::Infallible;
use std::time::Duration;

const ERROR_LINE: &str = "2031-05-06T10:00:00Z AuthenticationError: identity.user.uid (1) and user.uid (2) do not match for identity ldap:alice\n";
const OTHER_LINE: &str = "2031-05-06T10:00:00Z all is well\n";

fn fake_api_server(delay: Duration, answer: impl Fn(&Uri) -> String + Send + 'static) -> kube::Client {
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let body = Body::from(answer(request.uri()).into_bytes());
        async move {
            tokio::time::sleep(delay).await;
            Ok::<_, Infallible>(http::Response::new(body))
        }
    });
    kube::Client::new(service, "")
}

fn number_in_query(uri: &Uri, name: &str) -> usize {
    let mut pairs = uri.query().unwrap().split('&').filter_map(|pair| pair.split_once('='));
    pairs.find(|(key, _)| *key == name).unwrap().1.parse().unwrap()
}

/// The last of the pods has an error in the first line of its log. The other pods have no error.
async fn is_error_found(pods: usize, lines: usize) -> bool {
    let client = fake_api_server(Duration::ZERO, move |uri| {
        let is_last_pod = uri.path().ends_with(&format!("-{pods}/log"));
        let mut log = vec![OTHER_LINE; lines];
        if is_last_pod {
            log[0] = ERROR_LINE;
        }
        log[lines.saturating_sub(number_in_query(uri, "tailLines"))..].concat()
    });
    let pod = |number: usize| json!({"metadata": {"name": format!("{OPENSHIFT_OAUTH}-{number}")}});
    let mut snapshot = Snapshot::default();
    snapshot.objects.insert(kinds::POD, (1..=pods).map(pod).collect());
    let mut evidence = Evidence::default();
    read_logs(&client, &snapshot, &mut evidence).await;
    assert!(evidence.notes.is_empty(), "{:?}", evidence.notes);
    !evidence.signs.is_empty()
}

#[tokio::test(start_paused = true)]
async fn a_list_gives_1000_objects_even_if_the_server_sends_more() {
    for (sent, kept) in [(999, 999), (1000, 1000), (1001, 1000)] {
        let client = fake_api_server(Duration::ZERO, move |uri| {
            assert_eq!(number_in_query(uri, "limit"), 1000);
            let nodes = vec![json!({}); sent];
            json!({"items": nodes}).to_string()
        });
        let snapshot = Snapshot::fetch(&client, &[Query::all(kinds::NODE, "")]).await;
        assert_eq!(snapshot.all(kinds::NODE).len(), kept);
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_500_lines_of_a_log_are_read() {
    assert!(is_error_found(1, 500).await);
    assert!(!is_error_found(1, 501).await);
}

#[tokio::test(start_paused = true)]
async fn the_logs_of_6_pods_are_read() {
    assert!(is_error_found(6, 1).await);
    assert!(!is_error_found(7, 1).await);
}

#[tokio::test(start_paused = true)]
async fn a_read_may_take_6_seconds() {
    let answering_after = |milliseconds| fake_api_server(Duration::from_millis(milliseconds), |_| "ok".to_owned());
    assert_eq!(get(&answering_after(5999), "/readyz").await.unwrap(), "ok");
    let late = get(&answering_after(6001), "/readyz").await;
    assert!(matches!(late, Err(RequestError::TimedOut)), "{late:?}");
}
