//! Reads the flags that take a length of time.

use jiff::SignedDuration;
use std::time::Duration;

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<SignedDuration>().or_else(|_| format!("{text}s").parse()).ok();
    parsed.and_then(|signed| signed.try_into().ok()).ok_or("expected a duration such as 90s, 5m or 1h30m")
}
