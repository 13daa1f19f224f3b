//! Reads the flags that take a length of time.

use jiff::SignedDuration;
use std::time::Duration;

/// A bare number is a number of seconds.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a duration such as 90s, 5m or 1h30m";
    let signed: SignedDuration = text.parse().or_else(|_| format!("{text}s").parse()).map_err(|_| EXPECTED)?;
    signed.try_into().map_err(|_| EXPECTED)
}
