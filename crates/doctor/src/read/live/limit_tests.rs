//! Each limit that the manual states for a live cluster, just under and just over.

use super::cluster::{note_truncated_lists, read_logs};
use super::probes::within_limit;
use super::requests::{Query, RequestError, Snapshot, get};
use crate::evidence::Evidence;
use http::Uri;
use kube::client::Body;
use portcullis_api::installation::Endpoint;
use portcullis_api::kinds;
use portcullis_api::well_known::OPENSHIFT_OAUTH;
use serde_json::json;
use std::convert::Infallible;
use std::time::Duration;

const ERROR_LINE: &str = "2031-05-06T10:00:00Z AuthenticationError: identity.user.uid (1) and user.uid (2) do not match for identity ldap:alice\n";
const OTHER_LINE: &str = "2031-05-06T10:00:00Z all is well\n";

fn fake_api_server<T: Into<Vec<u8>>>(delay: Duration, answer: impl Fn(&Uri) -> T + Send + 'static) -> kube::Client {
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let body = Body::from(Into::<Vec<u8>>::into(answer(request.uri())));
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
async fn evidence_in_logs(pods: usize, lines: usize) -> Evidence {
    let client = fake_api_server(Duration::ZERO, move |uri| {
        let is_last_pod = uri.path().ends_with(&format!("-{pods}/log"));
        let mut log = vec![OTHER_LINE; lines];
        if is_last_pod {
            log[0] = ERROR_LINE;
        }
        log[lines.saturating_sub(number_in_query(uri, "tailLines"))..].concat()
    });
    evidence_from(&client, pods).await
}

async fn evidence_from(client: &kube::Client, pods: usize) -> Evidence {
    let pod = |number: usize| json!({"metadata": {"name": format!("{OPENSHIFT_OAUTH}-{number}")}});
    let mut snapshot = Snapshot::default();
    snapshot.objects.insert(kinds::POD, (1..=pods).map(pod).collect());
    let mut evidence = Evidence::default();
    read_logs(client, &snapshot, &mut evidence).await;
    evidence
}

/// Returns the notes about a list of `sent` objects. `next_page` is the token for the rest, or empty if there is none.
async fn notes_on_list(query: Query, sent: usize, next_page: &'static str) -> Vec<String> {
    let client = fake_api_server(Duration::ZERO, move |_| {
        let objects = vec![json!({}); sent];
        json!({"metadata": {"continue": next_page}, "items": objects}).to_string()
    });
    let mut evidence = Evidence::default();
    note_truncated_lists(&Snapshot::fetch(&client, &[query]).await, &mut evidence);
    evidence.notes_to_show()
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
async fn a_list_gets_a_note_whether_the_server_or_doctor_truncates_it() {
    assert!(notes_on_list(Query::all(kinds::NODE, ""), 1000, "").await.is_empty());
    assert_eq!(
        notes_on_list(Query::all(kinds::NODE, ""), 1001, "").await,
        ["Only the first 1000 nodes in the cluster were read, so evidence may be missing"]
    );
    assert_eq!(
        notes_on_list(Query::all(kinds::EVENT, "openshift-ingress"), 1000, "more").await,
        ["Only the first 1000 events in openshift-ingress were read, so evidence may be missing"]
    );
}

#[tokio::test(start_paused = true)]
async fn the_last_500_lines_of_a_log_are_read() {
    for (lines, is_error_found) in [(500, true), (501, false)] {
        let evidence = evidence_in_logs(1, lines).await;
        assert_eq!(!evidence.signs.is_empty(), is_error_found, "{lines}");
        assert!(evidence.notes.is_empty(), "{:?}", evidence.notes);
    }
}

#[tokio::test(start_paused = true)]
async fn the_logs_of_6_pods_are_read_and_a_note_says_if_there_are_more() {
    let of_six = evidence_in_logs(6, 1).await;
    assert!(!of_six.signs.is_empty());
    assert!(of_six.notes.is_empty(), "{:?}", of_six.notes);

    let of_seven = evidence_in_logs(7, 1).await;
    assert!(of_seven.signs.is_empty());
    assert_eq!(
        of_seven.notes_to_show(),
        ["Only 6 of the 7 OAuth pods' logs were read; the first that was left out is oauth-openshift-7"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_log_that_is_cut_at_1_mb_gets_a_note_and_is_read_even_if_the_cut_splits_a_character() {
    let note = "The log of pod oauth-openshift-1 was cut at 1 MB, so its newest lines may be missing";
    for (bytes, is_cut) in [(999_999, false), (1_000_001, true)] {
        let client = fake_api_server(Duration::ZERO, move |uri| {
            let mut log = ERROR_LINE.as_bytes().to_vec();
            log.resize(bytes - "é".len(), b'\n');
            log.extend("é".bytes());
            log.truncate(number_in_query(uri, "limitBytes"));
            log
        });
        let evidence = evidence_from(&client, 1).await;
        assert!(!evidence.signs.is_empty(), "{bytes}");
        assert_eq!(evidence.notes_to_show(), Vec::from_iter(is_cut.then_some(note)));
    }
}

#[test]
fn nine_instances_are_probed_and_a_note_says_if_there_are_more() {
    let note = "Only 9 of the 10 replicas were probed; the first that was left out is server-10";
    for (count, notes) in [(9, vec![]), (10, vec![note])] {
        let replicas = (1..=count).map(|number| Endpoint { name: format!("server-{number}"), ..Endpoint::default() });
        let mut evidence = Evidence::default();
        assert_eq!(within_limit(replicas.collect(), "replicas", &mut evidence).len(), 9);
        assert_eq!(evidence.notes_to_show(), notes);
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_may_take_6_seconds() {
    let answering_after = |milliseconds| fake_api_server(Duration::from_millis(milliseconds), |_| "ok".to_owned());
    assert_eq!(get(&answering_after(5999), "/readyz").await.unwrap(), "ok");
    let late = get(&answering_after(6001), "/readyz").await;
    assert!(matches!(late, Err(RequestError::TimedOut)), "{late:?}");
}
