use super::failures::MAX_COUNTS;
use super::passwords::{ACCOUNT, ACCOUNT_AT_ADDRESS};
use super::*;
use futures::future::join_all;
use std::net::IpAddr;
use std::time::Duration;
use tokio::time::Instant;

fn address(number: u8) -> IpAddr {
    [192, 0, 2, number].into()
}

/// Guesses as fast as the throttle allows, and returns how many were checked.
async fn guess_for(throttle: &PasswordThrottle, seconds: u64, name: &str, source: IpAddr) -> usize {
    let end = Instant::now() + Duration::from_secs(seconds);
    let mut checked = 0;
    while Instant::now() < end {
        checked += usize::from(throttle.acquire(name, source, None).await.is_ok());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    checked
}

/// How long a right password had to wait.
async fn log_in(throttle: &PasswordThrottle, name: &str, source: IpAddr) -> Result<Duration, Duration> {
    let started = Instant::now();
    throttle.acquire(name, source, None).await?.outcome = CheckOutcome::Right;
    Ok(started.elapsed())
}

#[tokio::test(start_paused = true)]
async fn one_address_gets_a_guess_every_ten_seconds_however_it_spells_the_name_or_bursts() {
    let throttle = PasswordThrottle::default();
    let spellings = ["alice", "ALICE", " a lice", "ａlice", "al\u{ad}ice"];
    let guess = |seconds| join_all(spellings.map(|name| guess_for(&throttle, seconds, name, address(1))));
    guess(600).await;
    assert!((59..=66).contains(&guess(600).await.iter().sum::<usize>()));
}

#[tokio::test(start_paused = true)]
async fn a_stranger_keeps_nobody_out_for_long() {
    let throttle = PasswordThrottle::default();
    log_in(&throttle, "alice", address(2)).await.unwrap();
    tokio::join!(guess_for(&throttle, 600, "alice", address(1)), async {
        tokio::time::sleep(Duration::from_secs(500)).await;
        assert_eq!(log_in(&throttle, "alice", address(2)).await, Ok(Duration::ZERO));
        assert!(log_in(&throttle, "alice", address(3)).await.unwrap() <= ACCOUNT.max_gap);
        let arrived = Instant::now();
        throttle.acquire("alice", address(1), Some("staff")).await.unwrap().outcome = CheckOutcome::Right;
        assert_eq!(arrived.elapsed(), Duration::ZERO, "her own browser waited behind the stranger's address");
        assert_eq!(log_in(&throttle, "bob", address(1)).await, Ok(Duration::ZERO));
    });
    tokio::time::sleep(ACCOUNT_AT_ADDRESS.max_gap).await;
    assert_eq!(log_in(&throttle, "alice", address(1)).await, Ok(Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn many_addresses_share_one_accounts_allowance_and_an_ipv6_network_is_one_address() {
    let throttle = PasswordThrottle::default();
    let checked = join_all((0..100).map(|number| guess_for(&throttle, 100, "alice", address(number)))).await;
    assert!(checked.iter().sum::<usize>() <= 30 + 8 + 52, "{checked:?}");
    assert_eq!(network_of("2001:db8::1".parse().unwrap()), network_of("2001:db8::2:2".parse().unwrap()));
    assert_eq!(network_of("::ffff:192.0.2.1".parse().unwrap()), address(1));
}

#[tokio::test(start_paused = true)]
async fn an_address_that_sprays_gets_one_quick_guess_per_account_and_its_office_still_logs_in() {
    let throttle = PasswordThrottle::default();
    for number in 0..200 {
        throttle.acquire(&format!("user{number}"), address(1), None).await.unwrap();
    }
    assert_eq!(guess_for(&throttle, 2, "target", address(1)).await, 2);
    assert_eq!(log_in(&throttle, "colleague", address(1)).await, Ok(Duration::ZERO));
    let queue_rank = async |name, source| throttle.acquire(name, address(source), None).await.unwrap().queue_rank;
    assert!(queue_rank("new", 1).await > queue_rank("colleague", 1).await.max(queue_rank("other", 2).await));
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_right_passwords_is_all_let_in() {
    let throttle = PasswordThrottle::default();
    let slow_login = async || {
        let mut permit = throttle.acquire("robot", address(1), None).await.unwrap();
        tokio::time::sleep(Duration::from_millis(100)).await;
        permit.outcome = CheckOutcome::Right;
    };
    join_all((0..500).map(|_| slow_login())).await;
    assert_eq!(throttle.counts().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_names_takes_bounded_memory_and_wipes_no_targets_record() {
    let throttle = PasswordThrottle::default();
    guess_for(&throttle, 300, "alice", address(1)).await;
    tokio::time::sleep(ACCOUNT_AT_ADDRESS.max_gap).await;
    throttle.acquire("alice", address(1), None).await.unwrap();
    // Each of these adds three counts.
    for number in 0..MAX_COUNTS as u32 / 2 {
        throttle.acquire(&number.to_string(), number.to_be_bytes().into(), None).await.unwrap();
    }
    assert!(throttle.counts().len() <= MAX_COUNTS);
    assert!(throttle.acquire("alice", address(1), None).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_look_alike_account_gains_no_trust_and_spoils_no_browsers_queue() {
    let throttle = PasswordThrottle::default();
    for _ in 0..100 {
        for (name, provider) in [("a.lice", "staff"), ("alice", "guests")] {
            throttle.acquire(name, address(1), Some(provider)).await.ok();
        }
    }
    log_in(&throttle, "a.lice", address(2)).await.unwrap();
    throttle.acquire("alice", address(3), None).await.unwrap();
    let arrived = Instant::now();
    throttle.acquire("alice", address(1), Some("staff")).await.unwrap().outcome = CheckOutcome::Right;
    assert_eq!(arrived.elapsed(), Duration::ZERO);
    assert!(log_in(&throttle, "alice", address(2)).await.unwrap() > Duration::ZERO);
}
