//! The lifetime and the inactivity timeout of tokens. An invalid value leaves the last good one in force.

use super::faults::report;
use crate::plan::pass::Pass;
use jiff::SignedDuration;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::TokenConfig;
use portcullis_api::oauth::MIN_INACTIVITY_TIMEOUT;
use portcullis_health::Reason;

const DEFAULT_MAX_AGE_SECONDS: i32 = 86_400;

pub(super) fn configure(pass: &mut Pass<'_>, config: &TokenConfig, bundle: &mut Bundle) {
    let mut refuse =
        |rule: &str| report(pass, Reason::TokenConfigInvalid, format!("OAuth cluster: spec.tokenConfig.{rule}"));
    if config.access_token_max_age_seconds < 0 {
        refuse("accessTokenMaxAgeSeconds must not be negative");
    } else {
        bundle.token_max_age_seconds = config.access_token_max_age_seconds;
    }
    // In the spec, 0 asks for the default. In a bundle it would mean tokens that never expire.
    if bundle.token_max_age_seconds == 0 {
        bundle.token_max_age_seconds = DEFAULT_MAX_AGE_SECONDS;
    }
    match parse_inactivity_timeout(config.access_token_inactivity_timeout.as_deref().unwrap_or_default()) {
        Some(seconds) => bundle.inactivity_timeout_seconds = seconds,
        None => refuse("accessTokenInactivityTimeout must be a duration of at least 5m, such as 10m or 1h30m"),
    }
}

/// Returns seconds, where 0 means that there is no timeout.
fn parse_inactivity_timeout(text: &str) -> Option<i32> {
    if matches!(text, "" | "0") {
        return Some(0);
    }
    let duration: SignedDuration = text.parse().ok()?;
    let seconds = i32::try_from(duration.as_secs()).ok()?;
    (duration.is_zero() || seconds >= MIN_INACTIVITY_TIMEOUT).then_some(seconds)
}

#[test]
fn a_timeout_of_under_a_second_is_a_fault_and_does_not_turn_the_timeout_off() {
    let parsed = ["0s", "300ms", "-300ms", "299s", "300m"].map(parse_inactivity_timeout);
    assert_eq!(parsed, [Some(0), None, None, None, Some(18_000)]);
}
