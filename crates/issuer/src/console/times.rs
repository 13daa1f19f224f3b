//! Lengths of time in words. A page cannot know its reader's time zone, so most times are shown relative to now.

use super::error::ConsoleError;
use portcullis_api::duration;

pub(super) fn rough_duration(seconds: i64) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    match units.into_iter().find(|(length, _)| seconds >= 2 * length) {
        Some((length, unit)) => format!("{} {unit}s", (seconds + length / 2) / length),
        None => "a moment".to_owned(),
    }
}

/// A negative number of seconds is in the past.
pub(super) fn relative(seconds: i64) -> String {
    if seconds > 0 { format!("in {}", rough_duration(seconds)) } else { format!("{} ago", rough_duration(-seconds)) }
}

pub(super) fn parse_duration(typed: &str) -> Result<i64, ConsoleError> {
    duration::parse_seconds(typed).map_err(|cause| ConsoleError::Invalid(format!("the time is unclear: {cause}")))
}
