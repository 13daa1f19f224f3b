use super::Guesser;
use super::failures::MAX_COUNTS;
use super::passwords::ADDRESS;
use super::passwords::{ACCOUNT, ACCOUNT_AT_ADDRESS};
use super::*;
use futures::future::join_all;
use std::net::IpAddr;
use std::time::Duration;
use tokio::time::Instant;

fn address(number: u8) -> IpAddr {
    [192, 0, 2, number].into()
}

fn guesser(name: &str, source: IpAddr) -> Guesser<'_> {
    Guesser { name, password: None, source, known_at: None, is_expected: false, replicas: 1 }
}

/// Guesses as fast as the throttle allows, and returns how many were checked.
async fn guess_for(throttle: &PasswordThrottle, seconds: u64, name: &str, source: IpAddr) -> usize {
    let end = Instant::now() + Duration::from_secs(seconds);
    let mut checked = 0;
    while Instant::now() < end {
        checked += usize::from(throttle.acquire(guesser(name, source)).await.is_ok());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    checked
}

/// How long a right password had to wait.
async fn log_in(throttle: &PasswordThrottle, name: &str, source: IpAddr) -> Result<Duration, Duration> {
    let started = Instant::now();
    throttle.acquire(guesser(name, source)).await?.outcome = CheckOutcome::Right;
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
        throttle.acquire(Guesser { known_at: Some("staff"), ..guesser("alice", address(1)) }).await.unwrap().outcome =
            CheckOutcome::Right;
        assert_eq!(arrived.elapsed(), Duration::ZERO, "her own browser waited behind the stranger's address");
        assert_eq!(log_in(&throttle, "bob", address(1)).await, Ok(Duration::ZERO));
    });
    tokio::time::sleep(ACCOUNT_AT_ADDRESS.max_gap).await;
    assert_eq!(log_in(&throttle, "alice", address(1)).await, Ok(Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn many_addresses_share_one_accounts_allowance() {
    let throttle = PasswordThrottle::default();
    let checked = join_all((0..100).map(|number| guess_for(&throttle, 100, "alice", address(number)))).await;
    assert!(checked.iter().sum::<usize>() <= 30 + 8 + 52, "{checked:?}");
}

#[tokio::test(start_paused = true)]
async fn one_address_tries_few_accounts_at_once_and_its_office_still_logs_in() {
    let throttle = PasswordThrottle::default();
    log_in(&throttle, "colleague", address(1)).await.unwrap();
    let spray = async |number| {
        let name = format!("user{number}");
        let permit = throttle.acquire(guesser(&name, address(1))).await;
        tokio::time::sleep(Duration::from_millis(100)).await;
        permit.is_ok()
    };
    let checked = join_all((0..500).map(spray)).await.into_iter().filter(|is_checked| *is_checked).count();
    assert!((100..=102).contains(&checked), "{checked}");

    assert_eq!(log_in(&throttle, "colleague", address(1)).await, Ok(Duration::ZERO));
    assert_eq!(log_in(&throttle, "user1", address(2)).await, Ok(Duration::ZERO));
    assert!(log_in(&throttle, "newcomer", address(1)).await.unwrap() <= ADDRESS.max_gap);
    let suspicion = async |guesser| throttle.acquire(guesser).await.unwrap().queue_rank.suspicion;
    assert!(suspicion(guesser("new", address(1))).await > 0);
    let arrived = Instant::now();
    assert_eq!(suspicion(Guesser { is_expected: true, ..guesser("old", address(1)) }).await, 0);
    assert_eq!(arrived.elapsed(), Duration::ZERO);
}

/// Guesses for half an hour at every replica at once. `target` gives the name and the address of each attempt.
async fn guesses_in_cluster(replicas: u32, target: impl Fn(u32) -> (String, IpAddr)) -> usize {
    let end = Instant::now() + Duration::from_secs(1800);
    let at_one_replica = async |_| {
        let throttle = PasswordThrottle::default();
        let mut checked = 0;
        for number in (0..).take_while(|_| Instant::now() < end) {
            let (name, source) = target(number);
            checked += usize::from(throttle.acquire(Guesser { replicas, ..guesser(&name, source) }).await.is_ok());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        checked
    };
    join_all((0..replicas).map(at_one_replica)).await.into_iter().sum()
}

#[tokio::test(start_paused = true)]
async fn more_replicas_allow_no_more_guesses() {
    let one_pair: fn(u32) -> (String, IpAddr) = |_| ("alice".to_owned(), address(1));
    let one_account = |number: u32| ("alice".to_owned(), number.to_be_bytes().into());
    let one_address = |number| (format!("user{number}"), address(1));
    for (target, most) in [(one_pair, 220), (one_account, 950), (one_address, 1020)] {
        for replicas in [1, 2, 5] {
            let guesses = guesses_in_cluster(replicas, target).await;
            assert!((most * 3 / 4..=most).contains(&guesses), "{guesses} at {replicas} replicas, and at most {most}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn guessers_at_many_addresses_leave_the_owner_a_turn_at_a_new_one() {
    let throttle = PasswordThrottle::default();
    tokio::join!(join_all((0..20).map(|number| guess_for(&throttle, 200, "alice", address(number)))), async {
        tokio::time::sleep(Duration::from_secs(150)).await;
        for new_address in 100..110 {
            assert!(log_in(&throttle, "alice", address(new_address)).await.unwrap() <= ACCOUNT.max_gap);
            tokio::time::sleep(Duration::from_millis(1700)).await;
        }
    });
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_right_passwords_is_all_let_in() {
    let throttle = PasswordThrottle::default();
    let slow_login = async || {
        let mut permit = throttle.acquire(guesser("robot", address(1))).await.unwrap();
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
    throttle.acquire(guesser("alice", address(1))).await.unwrap();
    // Each of these adds three counts.
    for number in 0..MAX_COUNTS as u32 / 2 {
        throttle.acquire(guesser(&number.to_string(), number.to_be_bytes().into())).await.unwrap();
    }
    assert!(throttle.counts().len() <= MAX_COUNTS);
    assert!(throttle.acquire(guesser("alice", address(1))).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_look_alike_account_gains_no_trust_and_spoils_no_browsers_queue() {
    let throttle = PasswordThrottle::default();
    for _ in 0..100 {
        for (name, provider) in [("a.lice", "staff"), ("alice", "guests")] {
            throttle.acquire(Guesser { known_at: Some(provider), ..guesser(name, address(1)) }).await.ok();
        }
    }
    log_in(&throttle, "a.lice", address(2)).await.unwrap();
    throttle.acquire(guesser("alice", address(3))).await.unwrap();
    let arrived = Instant::now();
    throttle.acquire(Guesser { known_at: Some("staff"), ..guesser("alice", address(1)) }).await.unwrap().outcome =
        CheckOutcome::Right;
    assert_eq!(arrived.elapsed(), Duration::ZERO);
    assert!(log_in(&throttle, "alice", address(2)).await.unwrap() > Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn one_password_is_tried_on_few_accounts_known_or_not_and_holds_up_no_newcomer() {
    let sprayed = "Winter2027".into();
    for is_expected in [false, true] {
        let throttle = PasswordThrottle::default();
        let end = Instant::now() + Duration::from_secs(600);
        let spray = async |worker| {
            let mut checked = 0;
            for number in (0..).take_while(|_| Instant::now() < end) {
                let name = format!("user{worker}x{number}");
                let guesser = Guesser { password: Some(&sprayed), is_expected, ..guesser(&name, address(1)) };
                checked += usize::from(throttle.acquire(guesser).await.is_ok());
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            checked
        };
        let (checked, ()) = tokio::join!(join_all((0..8).map(spray)), async {
            tokio::time::sleep(Duration::from_secs(300)).await;
            assert_eq!(log_in(&throttle, "newcomer", address(1)).await, Ok(Duration::ZERO));
        });
        assert!((60..=85).contains(&checked.iter().sum::<usize>()), "{checked:?}");
    }
}
