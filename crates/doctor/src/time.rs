//! Times as logs and tables give them, which is often without a year, or only as an age.

use crate::pattern;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

/// A leap year, so that any day is in it.
const STAND_IN_YEAR: i16 = 2000;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// Within one variant, later is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum When {
    At(Timestamp),
    Yearless(DateTime),
    /// Negative: so long before the input was captured.
    Age(SignedDuration),
}

impl When {
    /// The time at which a line of a log says that it was written.
    pub fn of_line(line: &str) -> Option<Self> {
        let number = |text: Option<regex::Match<'_>>| text?.as_str().parse::<i8>().ok();
        let dated = pattern!(
            r#"(?:^[^{]{0,40}?|"(?:ts|time|timestamp)": ?")([0-9]{4})[-/]([0-9]{1,2})[-/]([0-9]{1,2})[T ]([0-9]{2}):([0-9]{2}):([0-9]{2})(?:[.,][0-9]+)?(?: ?([-+][0-9]{2}):?([0-9]{2}))?"#
        );
        let head = line.get(..line.floor_char_boundary(160)).unwrap_or_default();
        if let Some(found) = dated.captures(head) {
            let [month, day, hour, minute, second, zone, zone_minutes] =
                [2, 3, 4, 5, 6, 7, 8].map(|group| number(found.get(group)));
            let local =
                DateTime::new(found.get(1)?.as_str().parse().ok()?, month?, day?, hour?, minute?, second?, 0).ok()?;
            let (zone, zone_minutes) = (i32::from(zone.unwrap_or(0)), i32::from(zone_minutes.unwrap_or(0)));
            let offset = Offset::from_seconds(zone * 3600 + zone.signum() * zone_minutes * 60).ok()?;
            return offset.to_timestamp(local).ok().map(Self::At);
        }
        let yearless = pattern!(
            r"(?:\b[IWEF]([0-9]{2})([0-9]{2})|^\s*([A-Z][a-z]{2}) +([0-9]{1,2})) ([0-9]{2}):([0-9]{2}):([0-9]{2})"
        );
        let found = yearless.captures(head)?;
        let named = || {
            (1..)
                .zip(MONTHS)
                .find(|(_, name)| found.get(3).is_some_and(|month| month.as_str() == *name))
                .map(|(month, _)| month)
        };
        let [month, day, other_day, hour, minute, second] = [1, 2, 4, 5, 6, 7].map(|group| number(found.get(group)));
        DateTime::new(STAND_IN_YEAR, month.or_else(named)?, day.or(other_day)?, hour?, minute?, second?, 0)
            .ok()
            .map(Self::Yearless)
    }

    /// An age such as `3h17m` or `2d`, as kubectl prints it.
    pub fn of_age(text: &str) -> Option<Self> {
        let (mut seconds, mut rest) = (0_i64, text);
        while let Some(end) = rest.find(|character: char| !character.is_ascii_digit()) {
            let (count, tail) = rest.split_at(end);
            let unit = match tail.chars().next()? {
                's' => 1,
                'm' => 60,
                'h' => 3600,
                'd' => 86_400,
                'y' => 365 * 86_400,
                _ => return None,
            };
            seconds += i64::from(count.parse::<u16>().ok()?) * unit;
            rest = tail.get(1..)?;
        }
        (rest.is_empty() && !text.is_empty() && text.len() < 16).then(|| Self::Age(SignedDuration::from_secs(-seconds)))
    }

    pub fn clock(self) -> u8 {
        match self {
            Self::At(_) => 0,
            Self::Yearless(_) => 1,
            Self::Age(_) => 2,
        }
    }
}

/// The latest times in some input, by which the others are dated.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Horizon {
    dated: Option<Timestamp>,
    yearless: Option<DateTime>,
}

impl Horizon {
    pub fn extend(&mut self, when: When) {
        match when {
            When::At(time) => self.dated = self.dated.max(Some(time)),
            When::Yearless(time) => self.yearless = self.yearless.max(Some(time)),
            When::Age(_) => {}
        }
    }

    /// The moment of capture, as far as the input shows it.
    pub fn now(&self) -> Timestamp {
        let yearless = self.yearless.map(|time| self.resolve(When::Yearless(time)));
        self.dated.max(yearless).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    pub fn show(&self, when: When) -> String {
        let has_year = self.dated.is_some() && matches!(when, When::Yearless(_));
        if has_year { When::At(self.resolve(when)) } else { when }.to_string()
    }

    /// A time without a year gets the year that puts it nearest to the dated ones.
    pub fn resolve(&self, when: When) -> Timestamp {
        match when {
            When::At(time) => time,
            When::Age(age) => self.now().checked_add(age).unwrap_or(Timestamp::MIN),
            When::Yearless(time) => {
                let in_year = |year: i16| Offset::UTC.to_timestamp(time.with().year(year).build().ok()?).ok();
                let nearest = self.dated.and_then(|dated| {
                    let year = Offset::UTC.to_datetime(dated).year();
                    (year - 1..=year + 1)
                        .filter_map(in_year)
                        .min_by_key(|candidate| candidate.duration_since(dated).abs())
                });
                nearest.or_else(|| in_year(STAND_IN_YEAR)).unwrap_or(Timestamp::UNIX_EPOCH)
            }
        }
    }
}

/// As the input gave it, so that no year or date is made up.
impl std::fmt::Display for When {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::At(time) => write!(formatter, "{}", time.strftime("%Y-%m-%dT%H:%M:%SZ")),
            Self::Yearless(time) => write!(formatter, "{}", time.strftime("%b %-d %H:%M:%S")),
            Self::Age(age) => write!(formatter, "{} ago", span(age.abs())),
        }
    }
}

pub(crate) fn span(length: SignedDuration) -> String {
    match length.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", length.as_mins()),
        7200..172_800 => format!("{} h", length.as_hours()),
        _ => format!("{} days", length.as_hours() / 24),
    }
}
