//! Lengths of time, as people type them.

use jiff::{Span, SpanRelativeTo};

const UNITS: [(i64, &str); 4] = [(86_400, "d"), (3600, "h"), (60, "m"), (1, "s")];
/// This is the most days that jiff reads, so a longer time could not be read again once it is written in days.
const MAX_SECONDS: i64 = 7_304_484 * 86_400;

/// Reads text such as `10m`, `1h30m`, `1.5 hours` or `2 Days` as seconds. The error says why the text is unclear.
pub fn parse_seconds(typed: &str) -> Result<i64, &'static str> {
    let text = typed.trim();
    if text.parse::<f64>().is_ok() {
        return Err("it has no unit; write it as 30m, 2h or 1d");
    }
    if text.strip_suffix('M').is_some_and(|count| count.trim().parse::<f64>().is_ok()) && !text.contains('P') {
        return Err("M could mean minutes or months; write m for minutes, or count in days");
    }
    let span: Span = text.to_lowercase().parse().map_err(|_| "it is not a length of time such as 30m, 1h30m or 2d")?;
    if span.get_years() != 0 || span.get_months() != 0 {
        return Err("months and years differ in length; count in days or weeks");
    }
    match span.to_duration(SpanRelativeTo::days_are_24_hours()).map(|duration| duration.as_secs()) {
        Ok(seconds @ 1..=MAX_SECONDS) => Ok(seconds),
        Ok(1..) => Err("it is too long"),
        _ => Err("it must be at least one second"),
    }
}

/// Writes seconds in the form that [`parse_seconds`] reads, such as `1h30m`.
pub fn format_seconds(seconds: i64) -> String {
    let mut text = String::new();
    let mut left = seconds;
    for (length, unit) in UNITS {
        if left >= length {
            text.push_str(&format!("{}{unit}", left / length));
            left %= length;
        }
    }
    if text.is_empty() { "0s".to_owned() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_read_as_people_type_it() {
        for (typed, seconds) in [
            ("10m", 600),
            (" 10 min ", 600),
            ("1h30m", 5400),
            ("1H 30M", 5400),
            ("1.5 hours", 5400),
            ("2 Days", 172_800),
            ("1w", 604_800),
            ("PT10M", 600),
        ] {
            assert_eq!(parse_seconds(typed), Ok(seconds), "{typed}");
            assert_eq!(parse_seconds(&format_seconds(seconds)), Ok(seconds));
        }
    }

    #[test]
    fn an_unclear_duration_is_refused_with_its_cause() {
        for (typed, cause) in [
            ("10", "no unit"),
            ("3M", "minutes or months"),
            ("1 month", "differ in length"),
            ("0m", "at least one second"),
            ("-5m", "at least one second"),
            ("2h ago", "at least one second"),
            ("soon", "not a length of time"),
            ("", "not a length of time"),
            ("99999999999999999999d", "not a length of time"),
        ] {
            assert!(parse_seconds(typed).is_err_and(|error| error.contains(cause)), "{typed}");
        }
    }

    #[test]
    fn a_duration_that_could_not_be_read_again_is_refused() {
        for typed in ["P1W2DT21748364810M", "0:21474836148:000", "7304484d 1s"] {
            assert!(parse_seconds(typed).is_err(), "{typed}");
        }
        assert_eq!(parse_seconds(&format_seconds(MAX_SECONDS)), Ok(MAX_SECONDS));
    }

    #[test]
    fn fuzzed_durations_are_positive_and_survive_a_round_trip() {
        let seeds = ["1h30m", "1.5 hours", "2 Days, 3 min", "P1W2DT10M", "01:30:00", "3M"];
        portcullis_fuzz::fuzz_text(10_000, &seeds, "w|d|h|m|s|ms|M|y| ago|.|+|9|99999", |text| {
            let seconds = parse_seconds(text)?;
            assert!(seconds > 0 && !text.trim().starts_with('-'));
            assert_eq!(parse_seconds(&format_seconds(seconds)), Ok(seconds));
            Ok::<_, &str>(seconds.ilog2())
        });
    }
}
