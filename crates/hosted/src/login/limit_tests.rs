//! How many guests are reconciled at a time, and when a slow one makes room for another.

use super::clusters::Clusters;
use crate::api_client::ApiClient;
use crate::leader::MAX_GUESTS_AT_ONCE;
use crate::shared::Shared;
use kube::client::Body;
use portcullis_clock::Clock;
use portcullis_operator::Key;
use portcullis_operator::guest::{GUEST_PREFIX, Prerequisites};
use portcullis_pki::Trust;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

fn shared() -> Shared {
    let never_answer = |_: http::Request<Body>| std::future::pending::<Result<http::Response<Body>, Infallible>>();
    Shared {
        management: ApiClient::new(kube::Client::new(tower::service_fn(never_answer), "")),
        clock: Clock::system(),
        release: String::new(),
        image: String::new(),
        namespace: String::new(),
        prerequisites: Prerequisites::new(Vec::new()),
        system_trust: Trust::default(),
        guest_permits: Arc::new(Semaphore::new(MAX_GUESTS_AT_ONCE)),
        key_permits: Semaphore::new(1),
    }
}

/// Returns `None` if the guest is still waiting for its turn after a minute.
async fn start_guest(shared: &Shared) -> Option<Clusters<'_>> {
    let mut guest = Clusters::new(shared);
    timeout(Duration::from_secs(60), guest.acquire_permit()).await.ok()?;
    Some(guest)
}

async fn start_24_guests(shared: &Shared) -> Vec<Clusters<'_>> {
    let mut guests = Vec::new();
    for _ in 0..24 {
        guests.push(start_guest(shared).await.unwrap());
    }
    guests
}

/// One of 24 guests makes a request about `key`, which takes `milliseconds`. Returns the whole seconds that a 25th guest
/// waits for its turn, if it gets one.
async fn seconds_until_next_turn(key: Key, milliseconds: u64) -> Option<u64> {
    let shared = shared();
    let mut guests = start_24_guests(&shared).await;
    let started = Instant::now();
    let request = async {
        sleep(Duration::from_millis(milliseconds)).await;
        "the answer"
    };
    let next_turn = async { start_guest(&shared).await.map(|_| started.elapsed().as_secs()) };
    let (answer, waited) = tokio::join!(guests[0].await_request(&key, request), next_turn);
    assert_eq!(answer, "the answer");
    waited
}

#[tokio::test(start_paused = true)]
async fn a_25th_guest_waits_until_another_is_done() {
    let shared = shared();
    let mut guests = start_24_guests(&shared).await;
    assert!(start_guest(&shared).await.is_none());
    guests[0].release_permit();
    assert!(start_guest(&shared).await.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_guest_stops_counting_after_a_second_and_still_gets_its_answer() {
    for (milliseconds, expected) in [(999, None), (1001, Some(1)), (30_000, Some(1))] {
        let waited = seconds_until_next_turn(Key::secret(GUEST_PREFIX, "a"), milliseconds).await;
        assert_eq!(waited, expected, "{milliseconds} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_management_cluster_lets_no_further_guest_start() {
    assert_eq!(seconds_until_next_turn(Key::secret("control-plane", "a"), 30_000).await, None);
}
