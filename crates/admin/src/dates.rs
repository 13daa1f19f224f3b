//! Reads dates as people type them. A date is in the local time zone unless it names another.

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};
use portcullis_api::duration::parse_seconds;

const EXAMPLES: &str = "write it as 2027-01-05, \"2027-01-05 17:00\" or 2027-01-05T17:00:00+01:00";
const DATE_FORMATS: [&str; 7] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];
const TIME_FORMATS: [&str; 4] = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I %p"];
/// A smaller year is a day or a month in the wrong place, or has lost its century.
const FIRST_YEAR: i16 = 1970;

/// Which moment a date without a time stands for.
#[derive(Clone, Copy)]
enum DayBound {
    Start,
    End,
}

/// Reads the start of a period: a date, or a length of time that ends `now`.
pub(crate) fn parse_since(typed: &str, now: &Zoned) -> Result<Timestamp> {
    let text = typed.trim();
    let length = text.strip_suffix("ago").unwrap_or(text);
    let cause = match parse_seconds(length) {
        Ok(seconds) => {
            return now.timestamp().checked_sub(SignedDuration::from_secs(seconds)).context("it is too long");
        }
        Err(cause) => cause,
    };
    let is_meant_as_length = !text.contains(['-', '/', ':']) && text.split_whitespace().count() <= 2;
    match parse(text, DayBound::Start, now) {
        Err(_) if is_meant_as_length && text.matches('.').count() < 2 => bail!(cause),
        result => result,
    }
}

/// Reads the end of a period. A date without a time includes that whole day.
pub(crate) fn parse_until(typed: &str, now: &Zoned) -> Result<Timestamp> {
    parse(typed, DayBound::End, now)
}

fn parse(typed: &str, bound: DayBound, now: &Zoned) -> Result<Timestamp> {
    let text = typed.replace(',', " ").split_whitespace().collect::<Vec<_>>().join(" ");
    if let Ok(time) = text.parse::<Timestamp>() {
        return Ok(time);
    }
    if let Some((date, time)) = parse_civil(&text, now.date()) {
        return place(date, time, bound, now.time_zone());
    }
    if let Some((start, zone_name)) = text.rsplit_once(' ')
        && let Some((date, time)) = parse_civil(start, now.date())
    {
        if let Some(zone) = parse_zone(zone_name) {
            return place(date, time, bound, &zone);
        }
        // An abbreviation can mean several zones, so it counts only as the local one, which our own output shows.
        let local = place(date, time, bound, now.time_zone())?;
        ensure!(
            now.time_zone().to_offset_info(local).abbreviation().eq_ignore_ascii_case(zone_name),
            "its last word is neither a time such as 17:00, nor a clear time zone such as UTC, +01:00 or Europe/Berlin"
        );
        return Ok(local);
    }
    let first_word = text.split(' ').next().unwrap_or_default();
    match first_word.split(['/', '.', '-']).map(str::parse::<u16>).collect::<Result<Vec<_>, _>>().as_deref() {
        Ok([..=31, _, _]) => bail!("the order of its day, month and year is unclear; {EXAMPLES}"),
        _ => bail!("it is not a date, or the calendar has no such day or time; {EXAMPLES}"),
    }
}

/// Reads a date, and perhaps a time, that name no time zone.
fn parse_civil(text: &str, today: Date) -> Option<(Date, Option<Time>)> {
    let text = match text.to_lowercase().split(' ').collect::<Vec<_>>().as_slice() {
        ["yesterday", rest @ ..] => format!("{} {}", today.yesterday().ok()?, rest.join(" ")),
        ["today", rest @ ..] => format!("{today} {}", rest.join(" ")),
        ["tomorrow", rest @ ..] => format!("{} {}", today.tomorrow().ok()?, rest.join(" ")),
        _ => text.to_owned(),
    };
    let text = text.trim_end();
    if let Ok(pieces) = Pieces::parse(text) {
        let names_zone = pieces.offset().is_some() || pieces.time_zone_annotation().is_some();
        return (!names_zone).then(|| (pieces.date(), pieces.time()));
    }
    let read = |format: String| {
        let fields = strtime::parse(format, text).ok()?;
        Some((
            fields.to_date().ok().filter(|date| date.year() >= FIRST_YEAR)?,
            fields.hour().and(fields.to_time().ok()),
        ))
    };
    let with_times = |date| TIME_FORMATS.map(|time| format!("{date} {time}"));
    DATE_FORMATS.into_iter().map(str::to_owned).chain(DATE_FORMATS.into_iter().flat_map(with_times)).find_map(read)
}

fn parse_zone(name: &str) -> Option<TimeZone> {
    if ["utc", "gmt", "z"].contains(&name.to_lowercase().as_str()) {
        Some(TimeZone::UTC)
    } else if name.contains('/') {
        TimeZone::get(name).ok()
    } else {
        let offset = ["%:z", "%z", "%:::z"].into_iter().find_map(|format| strtime::parse(format, name).ok()?.offset());
        offset.map(TimeZone::fixed)
    }
}

fn place(date: Date, time: Option<Time>, bound: DayBound, zone: &TimeZone) -> Result<Timestamp> {
    match (time, bound) {
        (Some(time), _) => {
            let moment = zone.to_ambiguous_timestamp(date.to_datetime(time));
            ensure!(
                !moment.is_ambiguous(),
                "the clocks change then, so that time comes twice or not at all; add an offset, such as +01:00"
            );
            moment.unambiguous()
        }
        (None, DayBound::Start) => zone.to_timestamp(date.into()),
        (None, DayBound::End) => date.tomorrow().and_then(|next| zone.to_timestamp(next.into())),
    }
    .map_err(|_| anyhow!("it is too far from now"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It is noon on 4 January in Central Europe.
    fn now() -> Zoned {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        "2027-01-04T11:00:00Z".parse::<Timestamp>().unwrap().to_zoned(zone)
    }

    #[test]
    fn a_time_is_read_as_people_type_it() {
        for typed in [
            "2027-01-05 17:00",
            " 2027-1-5  17:00:00 ",
            "2027-01-05T17:00",
            "2027/01/05 5pm",
            "5 Jan 2027 5:00 PM",
            "January 5, 2027 17:00",
            "Tomorrow 17:00",
            "2027-01-05T16:00:00Z",
            "2027-01-05T11:00:00-05:00",
            "2027-01-05 16:00 utc",
            "2027-01-05 18:00 +0200",
            "2027-01-05 18:00:00 +02",
            "2027-01-05 17:00:00 CET",
        ] {
            for parse in [parse_since, parse_until] {
                let time = parse(typed, &now()).unwrap_or_else(|error| panic!("{typed}: {error}"));
                assert_eq!(time.to_string(), "2027-01-05T16:00:00Z", "{typed}");
            }
        }
    }

    #[test]
    fn a_period_includes_its_first_and_last_days() {
        let since = |typed| parse_since(typed, &now()).unwrap().to_string();
        let until = |typed| parse_until(typed, &now()).unwrap().to_string();
        assert_eq!(since("2027-07-05"), "2027-07-04T22:00:00Z");
        assert_eq!(until("2027-07-05"), "2027-07-05T22:00:00Z");
        assert_eq!(until("5 July 2027 UTC"), "2027-07-06T00:00:00Z");
        assert_eq!(since("yesterday"), "2027-01-02T23:00:00Z");
        assert_eq!(since("2h"), "2027-01-04T09:00:00Z");
        assert_eq!(since("3 days ago"), "2027-01-01T11:00:00Z");
    }

    #[test]
    fn an_unclear_date_is_refused_with_its_cause() {
        for (typed, cause) in [
            ("01/05/2027", "order of its day"),
            ("01/05/27 17:00", "order of its day"),
            ("05.01.2027", "order of its day"),
            ("27-01-05", "order of its day"),
            ("2027-02-30", "no such day"),
            ("17:00", "not a date"),
            ("2027-01-05 25:00", "neither a time"),
            ("2027-01-05 17:00 CST", "clear time zone"),
            ("2027-01-05 17:00 Europe/Nowhere", "clear time zone"),
            ("2027-03-28 02:30", "the clocks change"),
            ("2027-10-31 02:30", "the clocks change"),
            ("30", "no unit"),
            ("3 months", "differ in length"),
            ("", "not a length of time"),
        ] {
            let result = parse_since(typed, &now()).map_err(|error| error.to_string());
            assert!(result.as_ref().is_err_and(|error| error.contains(cause)), "{typed}: {result:?}");
        }
        assert!(parse_until("9999-12-31", &now()).is_err());
    }

    #[test]
    fn fuzzed_dates_never_end_before_they_start_and_survive_a_round_trip() {
        let seeds = [
            "2027-01-05",
            "2027-03-28T02:30:00+01:00",
            "January 5, 2027 5:00 PM",
            "tomorrow 17:00 CET",
            "5 Jul 2027 +0200",
            "9999-12-30 utc",
            "3 days ago",
        ];
        let now = now();
        portcullis_fuzz::fuzz_text(1500, &seeds, "T|Z|+|.|9|60| pm| ago|today|[UTC]", |text| {
            let [since, until] = [parse_since, parse_until].map(|parse| parse(text, &now).ok());
            for time in [since, until].into_iter().flatten() {
                assert_eq!(parse_until(&time.to_string(), &now).unwrap(), time);
            }
            let hours = since.zip(until).map(|(since, until)| until.duration_since(since).as_hours());
            assert!(matches!(hours, None | Some(0 | 23..=25)), "{hours:?}");
            (since.is_some(), until.is_some(), hours)
        });
    }
}
