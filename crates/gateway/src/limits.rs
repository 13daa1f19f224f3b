//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use crate::proxy::TOO_MANY_REQUESTS;
use crate::testing::{FakeApiServer, TestGateway};
use axum::body::{Body, to_bytes};
use axum::response::Response;
use futures::future::join_all;
use portcullis_identity::limits::{Claimant, Place};
use std::sync::atomic::Ordering;
use std::time::Duration;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

/// Reads the whole answer, and returns its status and its text.
async fn read(answer: JoinHandle<Response>) -> (u16, String) {
    let response = answer.await.unwrap();
    let status = response.status().as_u16();
    let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
    (status, String::from_utf8(body.to_vec()).unwrap())
}

/// Takes all of a user's turns with lists that have been answered, and not read.
async fn four_unread_lists(test: &TestGateway, token: &str) -> Vec<Response> {
    let answers = join_all((0..4).map(|_| test.list_projects(token))).await;
    let lists: Vec<Response> = answers.into_iter().map(Result::unwrap).collect();
    assert!(lists.iter().all(|list| list.status().is_success()));
    lists
}

fn take_places(test: &TestGateway, claimant: &Claimant, count: usize) -> Vec<Place> {
    (0..count).map(|_| test.gateway.acquire_permit(claimant.clone()).unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_list_may_have_10_000_projects() {
    for (namespaces, status, text) in [(10_000, 200, r#""n9999""#), (10_001, 413, "more than 10000 projects")] {
        let test = TestGateway::new(FakeApiServer { namespaces, allows_get: true, ..FakeApiServer::default() }).await;
        let token = test.add_user("alice").await;
        let (code, answer) = read(test.list_projects(&token)).await;
        assert_eq!((code, answer.contains(text)), (status, true), "{namespaces}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_persons_bindings_may_point_to_2000_namespaces() {
    for (bindings, status, text) in [(2000, 200, "ProjectList"), (2001, 413, "more than 2000 namespaces")] {
        let test = TestGateway::new(FakeApiServer { bindings, ..FakeApiServer::default() }).await;
        let token = test.add_user("alice").await;
        let (code, answer) = read(test.list_projects(&token)).await;
        assert!(code == status && answer.contains(text), "{code}: {answer}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_copy_of_the_bindings_is_reused_for_a_second_for_each_full_thousand() {
    for (bindings, milliseconds, reads) in [(999, 10, 2), (1000, 990, 1), (1999, 1010, 2), (2000, 1990, 1)] {
        let server = FakeApiServer { bindings, ..FakeApiServer::default() };
        let test = TestGateway::new(server.clone()).await;
        let token = test.add_user("bob").await;
        assert_eq!(read(test.list_projects(&token)).await.0, 200);
        sleep(Duration::from_millis(milliseconds)).await;
        assert_eq!(read(test.list_projects(&token)).await.0, 200);
        assert_eq!(server.reads_of_bindings.load(Ordering::Relaxed), reads, "{bindings}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_user_gets_four_lists_at_once_and_a_replica_makes_sixteen() {
    let server = FakeApiServer { allows_get: true, delay: Duration::from_secs(1), ..FakeApiServer::default() };
    let test = TestGateway::new(server).await;
    let mut tokens = Vec::new();
    for name in ["a", "b", "c", "d", "e"] {
        tokens.push(test.add_user(name).await);
    }
    // The lists are spread evenly over the users.
    for (users, lists, seconds) in [(1, 4, 1), (1, 5, 2), (5, 16, 1), (5, 17, 2)] {
        let start = Instant::now();
        let answers = join_all((0..lists).map(|number: usize| read(test.list_projects(&tokens[number % users])))).await;
        assert!(answers.iter().all(|(status, _)| *status == 200), "{answers:?}");
        assert_eq!(start.elapsed().as_secs(), seconds, "{lists} lists of {users} users");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_waits_30_seconds_for_its_users_lists_to_be_read() {
    let test = TestGateway::new(FakeApiServer::default()).await;
    let token = test.add_user("alice").await;
    for (milliseconds, status) in [(29_990, 200), (30_010, 504)] {
        let unread = four_unread_lists(&test, &token).await;
        let waiting = test.list_projects(&token);
        sleep(Duration::from_millis(milliseconds)).await;
        drop(unread);
        assert_eq!(read(waiting).await.0, status);
    }
}

#[tokio::test(start_paused = true)]
async fn of_16_384_requests_with_a_token_the_newest_makes_room_for_another_user() {
    let test = TestGateway::new(FakeApiServer::default()).await;
    let alice = test.add_user("alice").await;
    let bob = test.add_user("bob").await;
    let _unread = four_unread_lists(&test, &alice).await;
    let _in_progress = take_places(&test, &Claimant::user("alice"), 16_383);
    let last = test.list_projects(&alice);
    sleep(Duration::from_secs(1)).await;
    assert!(!last.is_finished());

    let (status, answer) = read(test.list_projects(&alice)).await;
    assert!(status == 503 && answer.contains(TOO_MANY_REQUESTS), "{status}: {answer}");
    assert_eq!(read(test.list_projects(&bob)).await.0, 200);
    assert_eq!(read(last).await.0, 502);
}

#[tokio::test(start_paused = true)]
async fn requests_without_a_token_have_1024_places_of_their_own() {
    let test = TestGateway::new(FakeApiServer::default()).await;
    let token = test.add_user("alice").await;
    // A request that gets a place fails later, because this gateway has no server to forward to.
    for (taken, message) in [(1023, "no API server can be reached"), (1024, TOO_MANY_REQUESTS)] {
        let _in_progress = take_places(&test, &Claimant::at(None), taken);
        let version = http::Request::get("/version").body(Body::empty()).unwrap();
        let refusal = test.gateway.forward(version).await.unwrap_err();
        assert_eq!((refusal.code.as_u16(), refusal.message.as_str()), (503, message));
        assert_eq!(read(test.list_projects(&token)).await.0, 200);
    }
}
