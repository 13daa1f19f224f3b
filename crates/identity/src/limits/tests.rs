//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use crate::accounts::admin::check_new_password;
use crate::factors::{self, recovery_codes};
use crate::testing::World;
use portcullis_api::user_state::{Factor, FactorKey, UserState};
use std::time::Duration;

/// Asserts that a full bucket allows `burst` calls, and then `refill` more after `seconds`.
pub(crate) async fn assert_rate(what: &str, [burst, refill, seconds]: [u64; 3], try_acquire: impl Fn() -> bool) {
    let allowed = || (0..=burst).map(|_| u64::from(try_acquire())).sum::<u64>();
    assert_eq!(allowed(), burst, "the burst of {what}");
    tokio::time::advance(Duration::from_secs(seconds)).await;
    assert_eq!(allowed(), refill, "the rate of {what}");
}

#[tokio::test(start_paused = true)]
async fn rates() {
    let world = World::new().await;
    let (core, user) = (&world.replicas[0].core, "alice".to_owned());
    assert_rate("token lookups", [100, 50, 1], || core.token_lookups.try_acquire()).await;
    for (what, figures, limiter) in [
        ("refreshes", [200, 10, 1], &core.refreshes),
        ("exchanges", [200, 20, 1], &core.exchanges),
        ("exchanged tokens", [100, 5, 1], &core.exchanged_tokens),
        ("own changes", [30, 1, 1], &core.own_changes),
        ("lists of grants", [100, 5, 1], &core.grant_lists),
    ] {
        assert_rate(what, figures, || limiter.try_acquire(&user)).await;
    }
}

#[test]
fn factors_of_one_person() {
    let totp = FactorKey::Totp { sealed_secret: String::new(), last_step: 0 };
    let passkey = FactorKey::Passkey { user_handle: String::new(), credential: Default::default() };
    let (mut state, codes) = (UserState::default(), recovery_codes::generate().unwrap());
    for (key, most) in [(totp, 3), (passkey, 10)] {
        for number in state.factors.len()..=most {
            let (id, name, created_at) = (number.to_string(), String::new(), Default::default());
            let factor = Factor { id, name, created_at, last_used_at: None, key: key.clone() };
            assert_eq!(factors::add(&mut state, &factor, &codes).is_ok(), number < most, "{number}");
        }
    }
}

#[test]
fn a_new_passwords_length() {
    let is_accepted = |bytes: usize| check_new_password("alice", &format!("{:x<bytes$}", "a")).is_ok();
    assert_eq!([11, 12, 72, 73].map(is_accepted), [false, true, true, false]);
}
