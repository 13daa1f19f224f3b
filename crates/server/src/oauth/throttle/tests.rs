use super::*;
use futures::future::join_all;

fn address(number: u8) -> IpAddr {
    [192, 0, 2, number].into()
}

/// Guesses as fast as it is let, and returns how many were checked.
async fn guess_for(throttle: &Throttle, seconds: u64, name: &str, source: IpAddr) -> usize {
    let (end, mut checked) = (Instant::now() + Duration::from_secs(seconds), 0);
    while Instant::now() < end {
        checked += usize::from(throttle.turn(name, source, None).await.is_ok());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    checked
}

/// How long a right password had to wait.
async fn log_in(throttle: &Throttle, name: &str, source: IpAddr) -> Result<Duration, Duration> {
    let started = Instant::now();
    throttle.turn(name, source, None).await?.outcome = Outcome::Right;
    Ok(started.elapsed())
}

#[tokio::test(start_paused = true)]
async fn one_address_gets_a_guess_every_ten_seconds_however_it_spells_the_name_or_bursts() {
    let throttle = Throttle::default();
    let spellings = ["alice", "ALICE", " a lice", "ａlice", "al\u{ad}ice"];
    let guess = |seconds| join_all(spellings.map(|name| guess_for(&throttle, seconds, name, address(1))));
    guess(600).await;
    assert!((59..=66).contains(&guess(600).await.iter().sum::<usize>()));
}

#[tokio::test(start_paused = true)]
async fn a_stranger_keeps_nobody_out_for_long() {
    let throttle = Throttle::default();
    log_in(&throttle, "alice", address(2)).await.unwrap();
    tokio::join!(guess_for(&throttle, 600, "alice", address(1)), async {
        tokio::time::sleep(Duration::from_secs(500)).await;
        assert_eq!(log_in(&throttle, "alice", address(2)).await, Ok(Duration::ZERO));
        assert!(log_in(&throttle, "alice", address(3)).await.unwrap() <= ACCOUNT.longest_gap);
        let arrived = Instant::now();
        throttle.turn("alice", address(1), Some("staff")).await.unwrap().outcome = Outcome::Right;
        assert_eq!(arrived.elapsed(), Duration::ZERO, "her own browser waited behind the stranger's address");
        assert_eq!(log_in(&throttle, "bob", address(1)).await, Ok(Duration::ZERO));
    });
    tokio::time::sleep(PAIR.longest_gap).await;
    assert_eq!(log_in(&throttle, "alice", address(1)).await, Ok(Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn many_addresses_share_one_accounts_allowance_and_an_ipv6_network_is_one_address() {
    let throttle = Throttle::default();
    let checked = join_all((0..100).map(|number| guess_for(&throttle, 100, "alice", address(number)))).await;
    assert!(checked.iter().sum::<usize>() <= 30 + 8 + 52, "{checked:?}");
    assert_eq!(network("2001:db8::1".parse().unwrap()), network("2001:db8::2:2".parse().unwrap()));
    assert_eq!(network("::ffff:192.0.2.1".parse().unwrap()), address(1));
}

#[tokio::test(start_paused = true)]
async fn an_address_that_sprays_gets_one_quick_guess_per_account_and_its_office_still_logs_in() {
    let throttle = Throttle::default();
    for number in 0..200 {
        throttle.turn(&format!("user{number}"), address(1), None).await.unwrap();
    }
    assert_eq!(guess_for(&throttle, 2, "target", address(1)).await, 2);
    assert_eq!(log_in(&throttle, "colleague", address(1)).await, Ok(Duration::ZERO));
    let suspicion = async |name, source| throttle.turn(name, address(source), None).await.unwrap().suspicion;
    assert!(suspicion("new", 1).await > suspicion("colleague", 1).await.max(suspicion("other", 2).await));
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_right_passwords_is_all_let_in() {
    let throttle = Throttle::default();
    let slow_login = async || {
        let mut turn = throttle.turn("robot", address(1), None).await.unwrap();
        tokio::time::sleep(Duration::from_millis(100)).await;
        turn.outcome = Outcome::Right;
    };
    join_all((0..500).map(|_| slow_login())).await;
    assert_eq!(throttle.tallies().0.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_names_takes_bounded_memory_and_wipes_no_targets_record() {
    let throttle = Throttle::default();
    guess_for(&throttle, 300, "alice", address(1)).await;
    tokio::time::sleep(PAIR.longest_gap).await;
    throttle.turn("alice", address(1), None).await.unwrap();
    for number in 0..MAX_TALLIES {
        throttle.turn(&number.to_string(), address(2), None).await.unwrap();
    }
    assert!(throttle.tallies().0.len() <= MAX_TALLIES);
    assert!(throttle.turn("alice", address(1), None).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_look_alike_account_gains_no_trust_and_spoils_no_browsers_queue() {
    let throttle = Throttle::default();
    for _ in 0..100 {
        for (name, provider) in [("a.lice", "staff"), ("alice", "guests")] {
            throttle.turn(name, address(1), Some(provider)).await.ok();
        }
    }
    log_in(&throttle, "a.lice", address(2)).await.unwrap();
    throttle.turn("alice", address(3), None).await.unwrap();
    let arrived = Instant::now();
    throttle.turn("alice", address(1), Some("staff")).await.unwrap().outcome = Outcome::Right;
    assert_eq!(arrived.elapsed(), Duration::ZERO);
    assert!(log_in(&throttle, "alice", address(2)).await.unwrap() > Duration::ZERO);
}
