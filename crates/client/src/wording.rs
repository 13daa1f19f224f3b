//! Puts times, factors and grants into words, in the same way for a person's commands and for an admin's.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use portcullis_api::people::{FactorSummary, Grant};

/// A machine that has no time zone, as in a container, runs on UTC.
pub fn local_zone() -> TimeZone {
    TimeZone::try_system().unwrap_or(TimeZone::UTC)
}

/// The flags that take a date read this form too.
pub fn local_time(time: Timestamp) -> String {
    time.to_zoned(local_zone()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

pub fn time_or_never(time: Option<Timestamp>) -> String {
    time.map_or("never".to_owned(), local_time)
}

/// `noun` must make its plural with an s.
pub fn count(number: usize, noun: &str) -> String {
    if number == 1 { format!("1 {noun}") } else { format!("{number} {noun}s") }
}

pub fn describe_factor(factor: &FactorSummary) -> String {
    format!("{} \"{}\" ({})", factor.r#type, factor.name, factor.id)
}

pub fn describe_grant(grant: &Grant) -> String {
    let end = grant.ends_at.map(|end| format!(" until {}", local_time(end))).unwrap_or_default();
    format!("{}{end} ({}): {}", grant.group, grant.id, grant.reason)
}
